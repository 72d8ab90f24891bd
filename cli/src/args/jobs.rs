//! The flags of the commands that set up, run or look at jobs.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{ClusterArgs, DEFAULT_MOUNTPOINT, JarArgs, LevelerArgs};
use crate::units;

#[derive(Args)]
pub struct RunArgs {
    /// The loop's file; its commands run in its directory
    #[arg(value_name = "LOOP.toml")]
    pub file: PathBuf,
    /// Give one of the file's [vars] another value; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = units::assignment)]
    pub set: Vec<(String, String)>,
    /// Check the loop and print what it would run
    #[arg(long)]
    pub dry_run: bool,
    /// Go on after the last finished iteration of an earlier run
    #[arg(long)]
    pub resume: bool,
    /// Print each iteration as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Also copy the steps' output to standard error, as it comes
    #[arg(long)]
    pub follow: bool,
    /// Where the steps' output is kept [default: memloop/logs in $XDG_STATE_HOME or ~/.local/state]
    #[arg(long, value_name = "DIR")]
    pub log_dir: Option<PathBuf>,
    /// How much is kept there, of all runs together [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::log_limit)]
    pub log_limit: Option<u64>,
    /// Write how the loop has ended to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    #[command(flatten)]
    pub jar: JarArgs,
}

#[derive(Args)]
pub struct PoolArgs {
    #[command(subcommand)]
    pub action: PoolAction,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub jar: JarArgs,
}

#[derive(Subcommand)]
pub enum PoolAction {
    /// Show your pools, with their workers and jobs
    Ls,
    /// Let your pools finish their running jobs, and wait until they have ended
    Stop {
        /// A pool's id, as `pool ls` shows it [default: all of yours]
        #[arg(value_name = "APPLICATION", value_parser = units::application)]
        applications: Vec<String>,
    },
}

#[derive(Args)]
pub struct TimelineArgs {
    /// A job's or an application's id
    #[arg(value_parser = units::job)]
    pub job: String,
    /// Print the tasks as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub leveler: LevelerArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Args)]
pub struct HadoopConfArgs {
    /// Where each node has its mount; may hold ${env.NM_HOST}
    #[arg(long, default_value = DEFAULT_MOUNTPOINT, value_name = "PATH")]
    pub mountpoint: String,
    /// Print instead the NodeManager's settings that put its local directories on scratch/. That
    /// pays only where the disks are slow, and a crash of the mount then fails the node's tasks
    #[arg(long, conflicts_with = "flags")]
    pub scratch: bool,
    /// Print the settings that switch MemLoop on for every MapReduce job, and for no other program
    #[arg(long, conflicts_with = "scratch")]
    pub mapred_site: bool,
    /// Also print the settings that run jobs in a pool of warm JVMs, and shorten clients' sleeps
    #[arg(long, conflicts_with = "scratch")]
    pub pool: bool,
    /// Print -D flags for one job, quoted for a shell, and not XML
    #[arg(long)]
    pub flags: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "flags")]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// A job's or an application's id
    #[arg(value_parser = units::job)]
    pub job: String,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Args)]
pub struct CompareArgs {
    /// How often to run it each way
    #[arg(long, default_value = "3", value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100))]
    pub runs: u32,
    /// A shell command to run untimed before each run, such as one that removes the output
    #[arg(long, value_name = "COMMAND")]
    pub before: Option<OsString>,
    /// Check that both sides write the same to this path, in which {run} is replaced; may be repeated
    #[arg(long, value_name = "PATH")]
    pub same_output: Vec<String>,
    /// Where each node has its mount [default: Hadoop's memloop.mountpoint, else as in hadoop-conf]
    #[arg(long, value_name = "PATH")]
    pub mountpoint: Option<String>,
    /// Give each job with MemLoop a YARN application of its own, and not a pool of warm JVMs
    #[arg(long)]
    pub no_pool: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub jar: JarArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// The command; {run} in it becomes off-1, on-1, off-2 and so on
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}
