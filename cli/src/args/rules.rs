//! The flags of `memloop rule`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};

use super::ClusterArgs;
use crate::units;

#[derive(Subcommand)]
pub enum RuleCommand {
    /// Add a rule, and print its number
    #[command(subcommand)]
    Add(NewRule),
    /// Show the rules, and how much of each kept tree is cached
    Ls(RuleArgs),
    /// Remove a rule; what it has kept then ages like any other data
    Rm {
        /// Its number, as `rule ls` shows it
        id: u32,
        #[command(flatten)]
        common: RuleArgs,
    },
}

#[derive(Args)]
pub struct RuleArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Args)]
pub struct TreeArgs {
    /// An hdfs:// or viewfs:// URI, an absolute path of the store, or a path in a mount
    pub path: PathBuf,
    #[command(flatten)]
    pub common: RuleArgs,
}

#[derive(Subcommand)]
pub enum NewRule {
    /// Keep every file below PATH cached, new and rewritten ones too
    Keep {
        #[command(flatten)]
        tree: TreeArgs,
        /// How much the whole cluster may fetch for it in a second
        #[arg(long, default_value = "100MiB", value_name = "SIZE", value_parser = units::rate)]
        rate: u64,
    },
    /// Never cache a file below PATH
    Never(TreeArgs),
    /// Drop the copy of a file below PATH some time after it was made
    Expire {
        #[command(flatten)]
        tree: TreeArgs,
        /// How long a copy may stay
        #[arg(long, value_name = "TIME", value_parser = units::lifetime)]
        after: Duration,
    },
    /// Limit what the files below PATH, or one user's, take on each node
    #[command(group(ArgGroup::new("tenant").args(["path", "user"]).required(true)))]
    Quota {
        /// An hdfs:// or viewfs:// URI, an absolute path of the store, or a path in a mount
        path: Option<PathBuf>,
        /// An HDFS user, in place of PATH; it counts that user's scratch/ too
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// The most in memory [default: no limit]
        #[arg(long, value_name = "SIZE", value_parser = units::size, allow_hyphen_values = true)]
        in_memory: Option<u64>,
        /// The most on disk [default: no limit]
        #[arg(long, value_name = "SIZE", value_parser = units::size, allow_hyphen_values = true)]
        on_disk: Option<u64>,
        #[command(flatten)]
        common: RuleArgs,
    },
}
