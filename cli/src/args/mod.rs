//! The command line. Each flag here is also a key of the configuration file.

mod cache;
mod daemons;
mod jobs;
mod rules;
mod shared;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

pub use self::cache::*;
pub use self::daemons::*;
pub use self::jobs::*;
pub use self::rules::*;
pub use self::shared::*;

pub const DEFAULT_COORDINATOR: &str = "127.0.0.1:7480";
pub const DEFAULT_MOUNTPOINT: &str = "${hadoop.tmp.dir}/memloop";

/// A cache filesystem that makes iterative Hadoop jobs fast without changing them.
#[derive(Parser)]
#[command(name = "memloop", version)]
pub struct Cli {
    /// A TOML file with a key for any flag [default: /etc/memloop/memloop.toml, if it exists]
    #[arg(long, global = true, env = "MEMLOOP_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Mount a cache in front of HDFS or a directory
    Mount(Box<MountArgs>),
    /// Unmount, and wait for the daemon to end
    Unmount(UnmountArgs),
    /// Start the installed binary on a live mount, keeping its open files and its cache
    Restart(RestartArgs),
    /// Run the catalog and the scheduler
    Coordinator(CoordinatorArgs),
    /// Show one node, or the cluster
    Status(StatusArgs),
    /// Show where files are cached
    Ls(PathArgs),
    /// Show where the scheduler would run each split, and why
    Place(PathArgs),
    /// Fetch files into the cache
    Warm(PathArgs),
    /// Fetch files, and keep them until `unpin` or unmount
    Pin(PathArgs),
    /// Show the files that are pinned
    Pins(NodesArgs),
    /// Let pinned files be evicted again
    Unpin(PathArgs),
    /// Drop files from the cache; the store is not touched
    Evict(PathArgs),
    /// Keep a tree cached, keep it out, expire it, or give it or a user a quota
    #[command(subcommand)]
    Rule(RuleCommand),
    /// Take the cache out of the data path of some nodes or all, or put it back
    Bypass(BypassArgs),
    /// Bypass a node, wait until its files are closed, and empty its cache
    Drain(DrainArgs),
    /// Run a loop of jobs that a TOML file declares
    Run(RunArgs),
    /// Show or end your pools, the YARN applications that run jobs in warm JVMs
    Pool(PoolArgs),
    /// Even out the progress of this node's YARN tasks, with cgroups
    Level(LevelArgs),
    /// Draw a job's tasks by phase, as SVG
    Timeline(TimelineArgs),
    /// Print the Hadoop settings that switch MemLoop on
    HadoopConf(HadoopConfArgs),
    /// Check this machine and the cluster, and say how to fix what is wrong
    Doctor(DoctorArgs),
    /// Show where a job's bytes came from, and why its misses missed
    Explain(ExplainArgs),
    /// Run a job with MemLoop off and on in turn, and report times and bytes
    Compare(CompareArgs),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages
    #[command(hide = true)]
    Man { directory: PathBuf },
}
