//! The `memloop` command. Results go to stdout and messages to stderr; the exit status is 0 when
//! done, 1 on failure and 2 on wrong usage.

mod args;
mod commands;
mod config;
mod file_system;
mod files;
mod glob;
mod hadoop;
mod loop_file;
mod node_name;
mod nodes;
mod output;
mod places;
mod pools;
mod text_file;
mod units;
mod waits;

use std::process::ExitCode;

use args::{Cli, Command};
use commands::residency::Release;

/// A mistake in how the command was called.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

async fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Mount(args) => commands::mount::run(args).await,
        Command::Unmount(args) => commands::unmount::run(args).await,
        Command::Restart(args) => commands::restart::run(args).await,
        Command::Coordinator(args) => commands::coordinator::run(args).await,
        Command::Status(args) => commands::status::run(args).await,
        Command::Ls(args) => commands::ls::run(args).await,
        Command::Place(args) => commands::place::run(args).await,
        Command::Warm(args) => commands::residency::warm(args, false).await,
        Command::Pin(args) => commands::residency::warm(args, true).await,
        Command::Pins(args) => commands::pins::run(args).await,
        Command::Rule(command) => commands::rule::run(command).await,
        Command::Unpin(args) => commands::residency::release(args, Release::Unpin).await,
        Command::Evict(args) => commands::residency::release(args, Release::Evict).await,
        Command::Run(args) => commands::run::run(args),
        Command::Pool(args) => commands::pool::run(args).await,
        Command::Level(args) => commands::level::run(args).await,
        Command::Timeline(args) => commands::timeline::run(args).await,
        Command::HadoopConf(args) => commands::hadoop_conf::run(args),
        Command::Bypass(args) => commands::bypass::bypass(args).await,
        Command::Drain(args) => commands::bypass::drain(args).await,
        Command::Doctor(args) => commands::doctor::run(args).await,
        Command::Explain(args) => commands::explain::run(args).await,
        Command::Compare(args) => commands::compare::run(args).await,
        Command::Completions { shell } => commands::manual::completions(shell),
        Command::Man { directory } => commands::manual::man_pages(&directory),
    }
}

fn main() -> ExitCode {
    let outcome = config::parse_command_line().and_then(|cli| {
        let mut builder = match cli.command {
            // Handing its reports between threads would be a good part of its CPU time.
            Command::Level(_) => tokio::runtime::Builder::new_current_thread(),
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = builder.enable_all().build()?;
        let outcome = runtime.block_on(run(cli));
        // A thread may be stuck in a call to a frozen mount or store.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) => {
            output::say(format_args!("{error:#}"));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}
