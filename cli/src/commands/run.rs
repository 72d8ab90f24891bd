//! `memloop run`: checks a loop's file, and then becomes the driver, which is in the adapter jar.

use std::convert::Infallible;
use std::fs::File;
use std::io::Seek;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::anyhow;
use memloop_proto::{LoopOrder, Variable};
use rustix::fs::MemfdFlags;
use serde_json::json;

use crate::args::RunArgs;
use crate::text_file::TextFile;
use crate::{Usage, hadoop, loop_file};

const DRIVER: &str = "io.memloop.hadoop.loop.CommandLoop";

/// Java takes the encoding of file names and of its output from the locale, and has ASCII without
/// one. A loop's file is UTF-8, so the driver runs in this locale, and its commands in the user's.
const LOCALE_VARIABLE: &str = "LC_ALL";
const DRIVER_LOCALE: &str = "C.UTF-8";

/// Empty for no path.
fn absolute_text(path: Option<&Path>) -> anyhow::Result<String> {
    let path = path.map(std::path::absolute).transpose()?.unwrap_or_default();
    Ok(path.to_str().ok_or_else(|| anyhow!("{}: the path is not UTF-8", path.display()))?.into())
}

/// An earlier jar passes over fields that it does not know, but refuses a version.
fn version_for(order: &LoopOrder) -> u32 {
    let has_ends = order.setup_step.is_some() || order.final_step.is_some() || order.must_converge;
    let has_files = !order.log_dir.is_empty() || !order.summary.is_empty();
    if has_ends || has_files || order.log_limit > 0 || order.follow { 2 } else { 1 }
}

/// The driver writes the summary at its end. Until then, an earlier run's must not pass for it.
pub fn run(args: RunArgs) -> anyhow::Result<()> {
    let summary = args.summary.clone().filter(|_| !args.dry_run);
    let note = |outcome: &str, error: Option<String>| {
        let Some(path) = &summary else { return Ok(()) };
        let written =
            std::fs::write(path, format!("{}\n", json!({"outcome": outcome, "error": error})));
        written.map_err(|error| Usage(format!("cannot write {}: {error}", path.display())))
    };
    note("running", None)?;
    let Err(error) = become_driver(args);
    note(if error.is::<Usage>() { "refused" } else { "failed" }, Some(format!("{error:#}")))?;
    Err(error)
}

fn become_driver(args: RunArgs) -> anyhow::Result<Infallible> {
    let declared = loop_file::read(&TextFile::read(&args.file)?, &args.set)?;
    let file = std::path::absolute(&args.file)?;
    let locale =
        Variable { name: LOCALE_VARIABLE.into(), value: std::env::var(LOCALE_VARIABLE).ok() };
    let mut order = LoopOrder {
        directory: absolute_text(file.parent())?,
        log_dir: absolute_text(args.log_dir.as_deref())?,
        log_limit: args.log_limit.unwrap_or_default(),
        follow: args.follow,
        summary: absolute_text(args.summary.as_deref())?,
        user_environment: vec![locale],
        resume: args.resume,
        dry_run: args.dry_run,
        json: args.json,
        ..declared
    };
    order.version = version_for(&order);

    let mut input = File::from(rustix::fs::memfd_create("loop", MemfdFlags::CLOEXEC)?);
    serde_json::to_writer(&input, &order)?;
    input.rewind()?;
    let error = hadoop::with_jar("hadoop", args.jar.find()?.as_deref())
        .arg(DRIVER)
        .env(LOCALE_VARIABLE, DRIVER_LOCALE)
        .stdin(input)
        .exec();
    Err(anyhow!("cannot run `hadoop`: {error}; put Hadoop's bin directory on PATH"))
}
