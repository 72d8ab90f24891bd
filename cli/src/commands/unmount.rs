//! `memloop unmount`.

use std::time::{Duration, Instant};

use anyhow::Context;
use memloop_cachefs::Kind;

use crate::args::UnmountArgs;
use crate::{nodes, output};

/// The kernel tells the daemon of a close a moment after the closing process has gone on.
const BUSY_GRACE: Duration = Duration::from_millis(300);
const EXIT_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(10);

pub async fn run(args: UnmountArgs) -> anyhow::Result<()> {
    let mount = nodes::mount_at(&args.mountpoint)?;
    let daemon = procfs::process::Process::new(mount.pid as i32).ok();
    let started = Instant::now();
    loop {
        match mount.unmount(args.force) {
            Err(error) if error.kind == Kind::Busy && started.elapsed() < BUSY_GRACE => {}
            other => {
                break other.with_context(|| format!("cannot unmount {}", mount.path.display()))?;
            }
        }
        tokio::time::sleep(POLL).await;
    }
    // Its cache directory is locked until it has gone.
    let running = |stat: procfs::process::Stat| stat.state != 'Z' || stat.num_threads > 1;
    while daemon.as_ref().is_some_and(|daemon| daemon.stat().is_ok_and(running)) {
        if started.elapsed() > EXIT_TIME {
            output::say(format_args!(
                "unmounted, but the daemon (pid {}) has not ended",
                mount.pid
            ));
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
