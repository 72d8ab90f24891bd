//! The flags of the commands that look at the cache, or change what it does.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::{ClusterArgs, HdfsArgs, JarArgs, LevelerArgs};
use crate::units;

#[derive(Args)]
pub struct StatusArgs {
    /// The node to show [default: the whole cluster]
    #[arg(conflicts_with = "local")]
    pub mountpoint: Option<PathBuf>,
    /// Refresh every second until interrupted
    #[arg(long)]
    pub watch: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub leveler: LevelerArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Args)]
pub struct PathArgs {
    /// An hdfs:// or viewfs:// URI (the whole cluster) or a path in a mount (that node); a directory stands for
    /// every file below it, and a glob for all that it matches
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub hdfs: HdfsArgs,
}

#[derive(Args)]
pub struct NodesArgs {
    /// A node's name, or a mountpoint with a / in it [default: every node]
    #[arg(value_name = "NODE")]
    pub nodes: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Switch {
    /// Read and write HDFS alone
    On,
    /// Use the cache again
    Off,
}

#[derive(Args)]
pub struct BypassArgs {
    pub switch: Switch,
    #[command(flatten)]
    pub nodes: NodesArgs,
}

#[derive(Args)]
pub struct DrainArgs {
    /// A node's name, or a mountpoint with a / in it
    pub node: String,
    /// How long to wait for its open files to be closed
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = units::time)]
    pub drain_timeout: Duration,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// The mount to check [default: every one on this machine]
    pub mountpoint: Option<PathBuf>,
    /// The store to check [default: the mount's, else fs.defaultFS]
    #[arg(long, value_name = "STORE")]
    pub store: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub jar: JarArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub hdfs: HdfsArgs,
}
