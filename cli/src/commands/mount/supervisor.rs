//! The process that lasts as long as the mount, and mounts again when its daemon has crashed.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::{Pin, pin};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::FusedFuture;
use memloop_cachefs::mounts::{self, Mount};
use rustix::io::Errno;
use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::launcher::Launcher;
use crate::commands::{announce_ready, stop_signal};
use crate::output;

/// Before it mounts again. It doubles while daemons fail to start.
const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(16);
const POLL: Duration = Duration::from_millis(50);

/// Waits until no child is left, and returns how the last one ended. A daemon's successor becomes a
/// child when the daemon ends.
fn reap_all() -> ExitStatus {
    let mut last = ExitStatus::default();
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((_, status))) => last = ExitStatus::from_raw(status.as_raw()),
            Ok(None) | Err(Errno::INTR) => {}
            Err(_) => return last,
        }
    }
}

/// Runs a daemon and its successors to their end. Calls `ready` when one of them starts to serve.
async fn run(
    mut command: Command,
    mut stop: Pin<&mut impl FusedFuture<Output = ()>>,
    mut ready: impl FnMut() -> Result<()>,
) -> Result<ExitStatus> {
    let (ours, theirs) = UnixStream::pair()?;
    command.env(super::SUPERVISOR, std::process::id().to_string());
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
    drop(command);
    ours.set_nonblocking(true)?;
    let (mut link, mut outcome) = (tokio::net::UnixStream::from_std(ours)?, Ok(()));
    loop {
        tokio::select! {
            heard = link.read_u8() => match heard {
                Ok(_) if outcome.is_ok() => outcome = ready(),
                Ok(_) => {}
                Err(_) => break,
            },
            () = &mut stop => {}
        }
        if stop.is_terminated() || outcome.is_err() {
            let _ = link.shutdown().await;
        }
    }
    let status = tokio::task::spawn_blocking(reap_all).await?;
    outcome.map(|()| status)
}

/// The mount that a daemon of this supervisor has made, unless somebody has ended or replaced it.
fn own_mount() -> Result<Option<Mount>> {
    Ok(mounts::list()?.into_iter().find(|mount| mount.pid == std::process::id()))
}

/// `log` is set if it is to leave its terminal.
pub async fn supervise(launcher: Launcher, cache_dir: &Path, log: Option<&Path>) -> Result<()> {
    set_child_subreaper(Some(getpid()))?;
    let (mut stop, mut logging) = (pin!(stop_signal()?.fuse()), None);
    let first_ready = || {
        if logging.is_none() {
            if let Some(log) = log {
                super::detach(log)?;
                output::print("mounted")?;
                rustix::stdio::dup2_stdout(File::create("/dev/null")?)?;
            }
            logging = Some(output::start_logging());
            announce_ready();
        }
        Ok(())
    };
    let status = run(launcher.running()?, stop.as_mut(), first_ready).await?;
    if logging.is_none() {
        return Err(super::end_like(status));
    }
    if own_mount()?.is_none() {
        anyhow::ensure!(status.success(), "the daemon has failed: {status}");
        return Ok(());
    }
    mount_again(&launcher, status, stop).await?;
    memloop_cachefs::forget_pins(cache_dir);
    Ok(())
}

/// Returns once the mount has been ended, or replaced by another's.
async fn mount_again(
    launcher: &Launcher,
    mut status: ExitStatus,
    mut stop: Pin<&mut impl FusedFuture<Output = ()>>,
) -> Result<()> {
    let mut delay = FIRST_DELAY;
    while own_mount()?.is_some() {
        tracing::warn!("the daemon has ended ({status}); mounting again in {delay:?}");
        for _ in 0..delay.div_duration_f64(POLL) as u32 {
            let _ = tokio::time::timeout(POLL, &mut stop).await;
            match own_mount()? {
                Some(mount) if stop.is_terminated() => return Ok(mount.unmount(true)?),
                Some(_) => {}
                None => return Ok(()),
            }
        }
        delay = LONGEST_DELAY.min(2 * delay);
        let ready = || {
            delay = FIRST_DELAY;
            Ok(())
        };
        let mut command = launcher.installed();
        command.env(super::COMEBACK, "1");
        match run(command, stop.as_mut(), ready).await {
            Ok(ended) => status = ended,
            Err(error) => tracing::warn!("cannot start the daemon: {error}"),
        }
    }
    Ok(())
}
