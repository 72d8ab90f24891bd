//! The MemLoop node: a cache in front of a store, served as a filesystem.
//!
//! The layers depend one way: `fuse` (translation) → `fs` and `scratch` (semantics) → `cache`
//! (regions and tiers) → `store` (HDFS or a directory). `daemon` puts them together.

mod cache;
pub mod control_client;
pub mod daemon;
mod error;
mod fs;
mod fuse;
pub mod handover;
mod heartbeat;
mod metrics;
pub mod mounts;
mod rules;
mod saving;
mod scratch;
pub mod store;
mod sys;
#[cfg(test)]
mod unmounted;
mod users;

pub use cache::{Limits, MOST_DISKS, forget_pins, left_on_disk, memory_within_reach};
pub use error::{Error, Kind, Result};
pub use users::{Caller, user_name};

/// The store's tree, under a mountpoint.
pub const DATA_DIR: &str = "data";
/// Node-local temporary space, under a mountpoint.
pub const SCRATCH_DIR: &str = "scratch";
/// The hidden directory that holds the control file and tickets.
const HIDDEN_DIR: &str = ".memloop";
const CONTROL_FILE: &str = "control";
