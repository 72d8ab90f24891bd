//! The leveler: shifts CPU and disk between a node's running tasks of one phase, so that they end
//! together.
//!
//! `read` observes, `policy` decides without I/O, `cgroup` acts, and `engine` joins them. Only the
//! processes of YARN's containers are touched, and no change is made before its undoing is on disk.

mod cgroup;
mod daemon;
mod engine;
mod error;
mod handle;
mod policy;
mod profiles;
mod read;
mod state_dir;
mod task;
mod turn;
mod wave;
mod worker;

pub use daemon::{Leveler, Options, restore, tasks_of};
pub use error::Error;
pub use wave::Change;

/// Fails if this process could level nothing.
pub fn check_cgroups() -> Result<(), Error> {
    cgroup::Cgroups::find()?.check()
}

/// A sample of what the first release stored.
#[cfg(test)]
fn released(name: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released/5d33629").join(name)
}
