//! `memloop run`: checks a loop's file, and then becomes the driver, which is in the adapter jar.

use std::fs::File;
use std::io::Seek;
use std::os::unix::process::CommandExt;

use anyhow::anyhow;
use memloop_proto::{LoopOrder, Variable};
use rustix::fs::MemfdFlags;

use crate::args::RunArgs;
use crate::text_file::TextFile;
use crate::{hadoop, loop_file};

const DRIVER: &str = "io.memloop.hadoop.loop.CommandLoop";

/// Java takes the encoding of file names and of its output from the locale, and has ASCII without
/// one. A loop's file is UTF-8, so the driver runs in this locale, and its commands in the user's.
const LOCALE_VARIABLE: &str = "LC_ALL";
const DRIVER_LOCALE: &str = "C.UTF-8";

pub fn run(args: RunArgs) -> anyhow::Result<()> {
    let declared = loop_file::read(&TextFile::read(&args.file)?, &args.set)?;
    let file = std::path::absolute(&args.file)?;
    let directory = file.parent().and_then(|directory| directory.to_str());
    let locale =
        Variable { name: LOCALE_VARIABLE.into(), value: std::env::var(LOCALE_VARIABLE).ok() };
    let order = LoopOrder {
        directory: directory
            .ok_or_else(|| anyhow!("{}: the path is not UTF-8", file.display()))?
            .into(),
        user_environment: vec![locale],
        resume: args.resume,
        dry_run: args.dry_run,
        json: args.json,
        ..declared
    };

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
