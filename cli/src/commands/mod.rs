//! One module for each command, or for commands that differ in one word.

pub mod bypass;
pub mod compare;
pub mod coordinator;
pub mod doctor;
pub mod explain;
pub mod hadoop_conf;
pub mod level;
pub mod ls;
pub mod manual;
pub mod mount;
pub mod pins;
pub mod place;
pub mod pool;
pub mod residency;
pub mod restart;
pub mod rule;
pub mod run;
pub mod status;
pub mod timeline;
pub mod unmount;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Takes over SIGINT and SIGTERM at once, and ends when one arrives.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Tells systemd, if that has started this process, that it is serving.
fn announce_ready() {
    if let Err(error) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
        tracing::warn!("cannot tell systemd: {error}");
    }
}

/// Each daemon has a descriptor open for every cached file, task or node.
fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        crate::output::say(format_args!("cannot raise the limit on open files: {error}"));
    }
}
