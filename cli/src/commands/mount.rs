//! `memloop mount`.
//!
//! Without `--foreground` the command runs itself again as the daemon, and waits for one line from
//! it. Until then the daemon shares the command's stderr, so its refusals reach the user.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use memloop_cachefs::daemon::{Daemon, Options};
use memloop_cachefs::store::{Location, StoreOptions};
use memloop_cachefs::{Limits, left_on_disk, memory_within_reach};
use procfs::Current;
use tokio::io::AsyncReadExt;

use crate::args::MountArgs;
use crate::{Usage, node_name, output, places};

const DEFAULT_MEMORY: u64 = 4 << 30;
const DEFAULT_DISK: u64 = 50 << 30;
/// Set for the second run of the command, which is the daemon.
const DETACHED: &str = "MEMLOOP_DETACHED";
const LOG_FILE: &str = "memloop.log";

pub async fn run(args: Box<MountArgs>) -> Result<()> {
    let detached = std::env::var_os(DETACHED).is_some();
    let foreground = args.foreground;
    let options = options(*args)?;
    if !foreground && !detached {
        return start_daemon().await;
    }
    let (log, mountpoint) = (options.cache_dir.join(LOG_FILE), options.mountpoint.clone());
    super::raise_file_limit();
    let stop = super::stop_signal()?;
    let daemon = Daemon::start(options).await?;
    if detached && let Err(error) = detach(&log) {
        daemon.serve_until(async {}).await?;
        return Err(error);
    }
    let _log = output::start_logging();
    tracing::info!("mounted on {}", output::plain(mountpoint.display()));
    super::announce_ready();
    Ok(daemon.serve_until(stop).await?)
}

async fn start_daemon() -> Result<()> {
    let mut daemon = tokio::process::Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(DETACHED, "1")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut said = Vec::new();
    daemon.stdout.take().context("no pipe from the daemon")?.read_to_end(&mut said).await?;
    if !said.is_empty() {
        return Ok(());
    }
    let status = daemon.wait().await?;
    match status.code() {
        // It has said why.
        Some(code) => std::process::exit(code),
        None => anyhow::bail!("the daemon ended before it had mounted: {status}"),
    }
}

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
    std::env::set_current_dir("/")?;
    output::print("mounted")?;
    rustix::stdio::dup2_stderr(&log)?;
    Ok(rustix::stdio::dup2_stdout(File::create("/dev/null")?)?)
}

/// The disk tier's own files count as free, or each restart would drop half of them.
fn default_disk(cache_dir: &Path) -> u64 {
    let disk = cache_dir.ancestors().find_map(|dir| rustix::fs::statvfs(dir).ok());
    match disk.map_or(0, |disk| disk.f_bavail * disk.f_frsize) / 2 {
        DEFAULT_DISK.. => DEFAULT_DISK,
        half => DEFAULT_DISK.min(half + left_on_disk(cache_dir) / 2),
    }
}

fn options(args: MountArgs) -> Result<Options> {
    let Some((store, mountpoint)) = args.store.zip(args.mountpoint) else {
        let advice =
            "give STORE and MOUNTPOINT, or set store and mountpoint in the configuration file";
        return Err(Usage(advice.into()).into());
    };
    let store = Location::parse(&store).map_err(|error| Usage(error.to_string()))?;
    let cache_dir = match args.cache_dir {
        Some(dir) => std::path::absolute(dir)?,
        None => places::cache(&mountpoint)?,
    };
    let machine = procfs::Meminfo::current()?.mem_total;
    let memory = args.memory.unwrap_or(DEFAULT_MEMORY.min(memory_within_reach() / 4));
    if memory > machine {
        let [asked, there] = [memory, machine].map(output::bytes);
        return Err(Usage(format!("--memory is {asked}, but this machine has {there}")).into());
    }
    let disk = args.disk.unwrap_or_else(|| default_disk(&cache_dir));
    Ok(Options {
        store,
        store_options: StoreOptions { block_size: args.block_size, ..args.hdfs.options() },
        mountpoint,
        cache_dir,
        limits: Limits { memory, disk, variant_share: args.variant_share },
        metadata_ttl: args.metadata_ttl,
        variant_ttl: args.variant_ttl,
        host_name: if args.node_name.is_some() { String::new() } else { node_name::host_name()? },
        node_name: node_name::choose(args.node_name, args.coordinator.is_some())?,
        coordinator: args.coordinator.map(|address| args.access.contact(&address)).transpose()?,
        metrics: args.metrics_listen,
    })
}
