//! The command line. Each flag here is also a key of the configuration file.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use memloop_proto::client::{Contact, Secret};

use crate::{places, units};

pub const DEFAULT_COORDINATOR: &str = "127.0.0.1:7480";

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
    /// Let pinned files be evicted again
    Unpin(PathArgs),
    /// Drop files from the cache; the store is not touched
    Evict(PathArgs),
    /// Run a loop of jobs that a TOML file declares
    Run(RunArgs),
    /// Even out the progress of this node's YARN tasks, with cgroups
    Level(LevelArgs),
    /// Draw a job's tasks by phase, as SVG
    Timeline(TimelineArgs),
    /// Print the Hadoop settings that switch MemLoop on
    HadoopConf(HadoopConfArgs),
}

#[derive(Args)]
pub struct SecretArgs {
    /// A file with the coordinator's shared secret
    #[arg(long, env = "MEMLOOP_SECRET_FILE", value_name = "FILE")]
    pub secret_file: Option<PathBuf>,
}

impl SecretArgs {
    pub fn read(&self) -> anyhow::Result<Option<Secret>> {
        Ok(self.secret_file.as_deref().map(Secret::read).transpose()?)
    }

    pub fn contact(&self, address: &str) -> anyhow::Result<Contact> {
        Ok(Contact::new(address, self.read()?)?)
    }
}

#[derive(Args)]
pub struct ClusterArgs {
    /// The coordinator's address
    #[arg(long, env = "MEMLOOP_COORDINATOR", default_value = DEFAULT_COORDINATOR)]
    #[arg(value_name = "HOST:PORT", value_parser = units::address)]
    pub coordinator: String,
    #[command(flatten)]
    pub secret: SecretArgs,
}

#[derive(Args)]
pub struct WebHdfsArgs {
    /// The NameNode's HTTP address [default: from HADOOP_CONF_DIR, else its host and port 9870]
    #[arg(long, value_name = "HOST:PORT", value_parser = units::address)]
    pub webhdfs: Option<String>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct MountArgs {
    /// hdfs://HOST:PORT/PATH, or a directory
    pub store: PathBuf,
    /// An empty directory
    pub mountpoint: PathBuf,
    /// The memory tier's limit [default: 4GiB, or a quarter of a smaller machine]
    #[arg(long, value_name = "SIZE", value_parser = units::size, allow_hyphen_values = true)]
    pub memory: Option<u64>,
    /// The disk tier's limit; 0 turns it off [default: 50GiB, or half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = units::size, allow_hyphen_values = true)]
    pub disk: Option<u64>,
    /// Where the disk tier and the log go [default: under /var/cache/memloop or ~/.cache/memloop]
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// The part of --memory that the Variant region may claim, scratch/ included
    #[arg(long, default_value = "0.5", value_name = "SHARE", value_parser = units::share)]
    pub variant_share: f64,
    /// How long Variant data that nobody reads is kept
    #[arg(long, default_value = "1h", value_name = "TIME", value_parser = units::positive_time)]
    pub variant_ttl: Duration,
    /// How long names, attributes and a user's permission are trusted without asking the store
    #[arg(long, default_value = "0s", value_name = "TIME", value_parser = units::time)]
    pub metadata_ttl: Duration,
    /// The split size of new HDFS files [default: dfs.blocksize] or of a directory [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::block_size)]
    pub block_size: Option<u64>,
    /// The coordinator to report to [default: none]
    #[arg(long, value_name = "HOST:PORT", value_parser = units::address)]
    pub coordinator: Option<String>,
    /// The exact host name that this node's NodeManager uses [default: the machine's]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub node_name: Option<String>,
    /// Stay in the foreground, and log to stderr
    #[arg(long)]
    pub foreground: bool,
    #[command(flatten)]
    pub secret: SecretArgs,
    #[command(flatten)]
    pub hdfs: WebHdfsArgs,
}

#[derive(Args)]
pub struct UnmountArgs {
    pub mountpoint: PathBuf,
    /// Unmount even if files are open; bytes that have not been flushed are lost
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct CoordinatorArgs {
    /// The address for gRPC and HTTP
    #[arg(long, default_value = DEFAULT_COORDINATOR, value_name = "HOST:PORT")]
    #[arg(value_parser = units::socket_address)]
    pub listen: SocketAddr,
    /// Allow an address other than loopback without a secret
    #[arg(long)]
    pub insecure: bool,
    /// How long a node may be silent before it is dropped; nodes report every second
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = units::node_timeout)]
    pub node_timeout: Duration,
    #[command(flatten)]
    pub secret: SecretArgs,
}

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
    /// An hdfs:// URI (the whole cluster) or a path in a mount (that node); a directory stands for
    /// every file below it
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub hdfs: WebHdfsArgs,
}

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
}

#[derive(Args)]
pub struct StateArgs {
    /// The leveler's journal and profiles [default: /var/lib/memloop or ~/.local/state/memloop]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

impl StateArgs {
    pub fn directory(&self) -> anyhow::Result<PathBuf> {
        Ok(self.state_dir.clone().map_or_else(places::state, Ok)?)
    }
}

#[derive(Args)]
pub struct LevelerArgs {
    /// Ask this machine's leveler for its tasks, and not the coordinator
    #[arg(long)]
    pub local: bool,
    #[command(flatten)]
    pub state: StateArgs,
}

#[derive(Args)]
pub struct LevelArgs {
    /// Print what would be changed, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Undo what a leveler that has crashed left changed, and end
    #[arg(long, conflicts_with = "dry_run")]
    pub restore: bool,
    /// How often tasks are looked at
    #[arg(long, default_value = "300ms", value_name = "TIME", value_parser = units::interval)]
    pub interval: Duration,
    /// The coordinator to compare tasks through [default: none]
    #[arg(long, value_name = "HOST:PORT", value_parser = units::address)]
    pub coordinator: Option<String>,
    /// Level only the containers of the NodeManager with this host name [default: all]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub node_name: Option<String>,
    /// Print each change as one line of JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub state: StateArgs,
    #[command(flatten)]
    pub secret: SecretArgs,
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
    #[arg(long, default_value = "${hadoop.tmp.dir}/memloop", value_name = "PATH")]
    pub mountpoint: String,
    /// Print instead the NodeManager's settings that put its local directories on scratch/. That
    /// pays only where the disks are slow, and a crash of the mount then fails the node's tasks
    #[arg(long, conflicts_with = "flags")]
    pub scratch: bool,
    /// Print -D flags for one job, quoted for a shell, and not XML
    #[arg(long)]
    pub flags: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "flags")]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}
