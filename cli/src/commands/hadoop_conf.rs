//! `memloop hadoop-conf`.

use memloop_cachefs::SCRATCH_DIR;

use crate::args::HadoopConfArgs;
use crate::hadoop::{self, Settings};
use crate::{Usage, output};

fn for_scratch(mountpoint: &str) -> anyhow::Result<Settings> {
    if mountpoint.contains("${env.NM_HOST}") || mountpoint.contains(',') {
        let why = "a NodeManager has no NM_HOST, and splits its directories at commas; give this node's own --mountpoint";
        return Err(Usage(why.into()).into());
    }
    Ok(Settings::from([
        ("yarn.nodemanager.local-dirs", format!("{mountpoint}/{SCRATCH_DIR}/nm-local-dir")),
        (
            "mapreduce.cluster.local.dir",
            format!("{mountpoint}/{SCRATCH_DIR}/mapred-${{user.name}}"),
        ),
    ]))
}

pub fn run(args: HadoopConfArgs) -> anyhow::Result<()> {
    let settings = match args.scratch {
        true => for_scratch(&args.mountpoint)?,
        false => hadoop::switched_on(&args.cluster, &args.mountpoint)?,
    };
    output::report(args.json, &settings, |settings| match args.flags {
        true => settings.iter().map(flag).collect::<Vec<_>>().join(" "),
        false => format!("<configuration>\n{}</configuration>", hadoop::as_properties(settings)),
    })
}

fn flag((key, value): (&&str, &String)) -> String {
    format!("-D '{key}={}'", value.replace('\'', r"'\''"))
}
