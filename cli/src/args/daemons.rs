//! The flags of the commands that go on running, and of those that end or restart a mount.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use memloop_net::listen::Listen;

use super::{AccessArgs, DEFAULT_COORDINATOR, HdfsArgs, SecretArgs, StateArgs};
use crate::units;

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct MountArgs {
    /// hdfs://HOST:PORT/PATH, viewfs://TABLE/PATH, or a directory [default: the configuration file's `store`]
    pub store: Option<PathBuf>,
    /// An empty directory [default: the configuration file's `mountpoint`]
    pub mountpoint: Option<PathBuf>,
    /// The memory tier's limit [default: 4GiB, or a quarter of a smaller machine]
    #[arg(long, value_name = "SIZE", value_parser = units::size, allow_hyphen_values = true)]
    pub memory: Option<u64>,
    /// The disk tier's limit; 0 turns it off. More disks follow as in 50g,/data2/memloop=200g
    /// [default: 50GiB, or half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = units::disks, allow_hyphen_values = true)]
    pub disk: Option<units::Disks>,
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
    /// The exact host name that this node's NodeManager uses [default: the machine's canonical name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub node_name: Option<String>,
    /// Serve Prometheus metrics at /metrics on this address [default: none]
    #[arg(long, value_name = "HOST:PORT", value_parser = units::listen)]
    pub metrics_listen: Option<Listen>,
    /// Stay in the foreground, and log to stderr
    #[arg(long)]
    pub foreground: bool,
    #[command(flatten)]
    pub access: AccessArgs,
    #[command(flatten)]
    pub hdfs: HdfsArgs,
}

#[derive(Args)]
pub struct UnmountArgs {
    pub mountpoint: PathBuf,
    /// Unmount even if files are open; bytes that have not been flushed are lost
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct RestartArgs {
    /// [default: the configuration file's `mountpoint`]
    pub mountpoint: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct CoordinatorArgs {
    /// The address for gRPC and HTTP
    #[arg(long, default_value = DEFAULT_COORDINATOR, value_name = "HOST:PORT")]
    #[arg(value_parser = units::listen)]
    pub listen: Listen,
    /// Allow an address other than loopback without a secret
    #[arg(long)]
    pub insecure: bool,
    /// How long a node may be silent before it is dropped; nodes report every second
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = units::node_timeout)]
    pub node_timeout: Duration,
    /// Where rules and the history are stored [default: systemd's state directory; else there can be no rules]
    #[arg(long, alias = "state-dir", value_name = "DIR")]
    pub coordinator_state_dir: Option<PathBuf>,
    /// Serve TLS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM file with that certificate's private key
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub secret: SecretArgs,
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
    pub access: AccessArgs,
}
