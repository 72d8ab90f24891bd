//! `memloop completions` and `memloop man`, both made from the command line's own definition.

use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::args::Cli;
use crate::output;

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "memloop", &mut script);
    output::print(String::from_utf8(script)?)
}

pub fn man_pages(directory: &Path) -> Result<()> {
    let written = clap_mangen::generate_to(Cli::command(), directory);
    written.with_context(|| format!("cannot write to {}", directory.display()))
}
