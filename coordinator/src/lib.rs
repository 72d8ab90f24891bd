//! The coordinator: which node caches which split, and where each task should run.
//!
//! All of its state is soft. Nodes report everything again when they reconnect, so a restart
//! loses nothing, and no read or write ever waits for it.

mod catalog;
mod cluster;
mod grpc;
mod http;
mod jobs;
mod loops;
mod outbox;
mod page;
mod recognise;
mod repeats;
mod samples;
mod scheduler;
mod server;
mod tasks;
pub mod timeline;

pub use server::{Options, ServeError, Server, Tls};

fn epoch_millis() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
