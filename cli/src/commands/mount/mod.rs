//! `memloop mount`, which runs itself again in two roles.
//!
//! The supervisor lasts as long as the mount, and is the process that `--foreground` keeps. It starts
//! the daemon, which serves; a restart or a crash replaces only that. Without `--foreground` the
//! command waits for one line from the supervisor. Until then all three share its stderr, so refusals
//! reach the user.

mod launcher;
mod link;
mod options;
mod supervisor;

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
use memloop_cachefs::daemon::{Daemon, Options};
use memloop_cachefs::handover;
use tokio::io::AsyncReadExt;

use self::launcher::Launcher;
use self::link::ToSupervisor;
use crate::args::MountArgs;
use crate::output;

/// Set for a supervisor that is to leave its terminal, and so for its daemons.
const DETACHED: &str = "MEMLOOP_DETACHED";
/// Set for a daemon, to its supervisor's pid.
const SUPERVISOR: &str = "MEMLOOP_SUPERVISOR";
/// Set for a daemon that follows one that has crashed.
const COMEBACK: &str = "MEMLOOP_COMEBACK";
const LOG_FILE: &str = "memloop.log";

pub async fn run(args: Box<MountArgs>) -> Result<()> {
    let (is_detached, is_foreground) = (std::env::var_os(DETACHED).is_some(), args.foreground);
    let supervisor = std::env::var(SUPERVISOR).ok().and_then(|pid| pid.parse().ok());
    let options = options::options(*args, supervisor.unwrap_or(std::process::id()))?;
    let (launcher, log) = (Launcher::of_this_process()?, options.cache_dirs[0].join(LOG_FILE));
    let log = is_detached.then_some(&*log);
    match supervisor {
        Some(_) => serve(options, launcher, log).await,
        None if is_foreground || is_detached => {
            supervisor::supervise(launcher, &options.cache_dirs[0], log).await
        }
        None => start_supervisor(launcher).await,
    }
}

async fn serve(options: Options, launcher: Launcher, log: Option<&Path>) -> Result<()> {
    super::raise_file_limit();
    let (signalled, link) = (super::stop_signal()?, ToSupervisor::on_stdin()?);
    let (mountpoint, handover) = (options.mountpoint.clone(), std::env::var(handover::VARIABLE));
    let daemon = match &handover {
        Ok(version) => Daemon::succeed(options, version).await?,
        Err(_) => Daemon::start(options).await?,
    };
    let successor = || launcher.installed();
    // A successor has its predecessor's log and session, but not its working directory.
    let leave = |log| if handover.is_ok() { leave_directory() } else { detach(log) };
    if let Some(Err(error)) = log.map(leave) {
        daemon.serve_until(async {}, successor).await?;
        return Err(error);
    }
    let _log = output::start_logging();
    let verb = if handover.is_ok() { "restarted" } else { "mounted" };
    tracing::info!("{verb} on {}", output::plain(mountpoint.display()));
    let told = link.announce_ready();
    let stop = async {
        tokio::select! {
            () = signalled => {}
            _ = told => {}
        }
    };
    Ok(daemon.serve_until(stop, successor).await?)
}

async fn start_supervisor(launcher: Launcher) -> Result<()> {
    let mut command = tokio::process::Command::from(launcher.running()?);
    let mut supervisor =
        command.env(DETACHED, "1").stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let mut said = Vec::new();
    supervisor.stdout.take().context("no pipe from the daemon")?.read_to_end(&mut said).await?;
    if !said.is_empty() {
        return Ok(());
    }
    Err(end_like(supervisor.wait().await?))
}

/// For a child that has not mounted. One that has ended by itself has said why, so this only exits.
fn end_like(status: ExitStatus) -> anyhow::Error {
    status.code().inspect(|&code| std::process::exit(code));
    anyhow::anyhow!("the daemon ended before it had mounted: {status}")
}

fn leave_directory() -> Result<()> {
    Ok(std::env::set_current_dir("/")?)
}

/// Leaves the terminal and the working directory.
fn detach(log: &Path) -> Result<()> {
    let mut how = OpenOptions::new();
    let log = match how.append(true).create(true).mode(0o600).open(log) {
        Err(error) if error.kind() == std::io::ErrorKind::StorageFull => {
            output::say(format_args!("there will be no log: {}: {error}", log.display()));
            File::create("/dev/null")?
        }
        opened => opened.context("cannot open the log")?,
    };
    rustix::process::setsid()?;
    leave_directory()?;
    Ok(rustix::stdio::dup2_stderr(&log)?)
}
