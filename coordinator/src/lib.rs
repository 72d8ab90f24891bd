//! The coordinator: which node caches which split, and where each task should run.
//!
//! All of its state is soft. Nodes report everything again when they reconnect, so a restart
//! loses nothing, and no read or write ever waits for it.

mod catalog;
mod cluster;
mod grpc;
mod loops;
mod scheduler;
mod server;
mod tasks;

pub use server::{Options, ServeError, Server};
