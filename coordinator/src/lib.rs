//! The coordinator: which node caches which split, and where each task should run.
//!
//! It stores only the operators' rules and its history. Nodes report the rest again when they
//! reconnect, so a restart loses nothing, and no read or write ever waits for it.

mod archivist;
mod catalog;
mod cluster;
mod grpc;
mod history;
mod http;
mod loops;
mod outbox;
mod page;
mod recognise;
mod repeats;
mod rights;
mod rules;
mod scheduler;
mod server;
mod tasks;
pub mod timeline;
mod views;

pub use rights::Secrets;
pub use server::{Options, ServeError, Server, Tls};

fn epoch_millis() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
