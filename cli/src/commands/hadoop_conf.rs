//! `memloop hadoop-conf`.

use std::collections::BTreeMap;

use memloop_cachefs::SCRATCH_DIR;

use crate::args::HadoopConfArgs;
use crate::{Usage, output};

type Settings = BTreeMap<&'static str, String>;

fn for_jobs(args: &HadoopConfArgs) -> anyhow::Result<Settings> {
    let mut settings = BTreeMap::from([
        ("fs.hdfs.impl", "io.memloop.hadoop.MemLoopFileSystem".to_owned()),
        ("mapreduce.framework.name", "memloop".to_owned()),
        ("memloop.coordinator", args.cluster.coordinator.clone()),
        ("memloop.mountpoint", args.mountpoint.clone()),
    ]);
    if let Some(file) = &args.cluster.secret.secret_file {
        settings.insert("memloop.secret.file", std::path::absolute(file)?.display().to_string());
    }
    Ok(settings)
}

fn for_scratch(mountpoint: &str) -> anyhow::Result<Settings> {
    if mountpoint.contains("${env.NM_HOST}") || mountpoint.contains(',') {
        let why = "a NodeManager has no NM_HOST, and splits its directories at commas; give this node's own --mountpoint";
        return Err(Usage(why.into()).into());
    }
    Ok(BTreeMap::from([
        ("yarn.nodemanager.local-dirs", format!("{mountpoint}/{SCRATCH_DIR}/nm-local-dir")),
        (
            "mapreduce.cluster.local.dir",
            format!("{mountpoint}/{SCRATCH_DIR}/mapred-${{user.name}}"),
        ),
    ]))
}

pub fn run(args: HadoopConfArgs) -> anyhow::Result<()> {
    let settings = if args.scratch { for_scratch(&args.mountpoint) } else { for_jobs(&args) }?;
    output::report(args.json, &settings, |settings| {
        let line = if args.flags { flag } else { property };
        let lines: Vec<_> = settings.iter().map(|(key, value)| line(key, value)).collect();
        match args.flags {
            true => lines.join(" "),
            false => format!("<configuration>\n{}\n</configuration>", lines.join("\n")),
        }
    })
}

fn flag(key: &str, value: &str) -> String {
    format!("-D '{key}={}'", value.replace('\'', r"'\''"))
}

fn property(key: &str, value: &str) -> String {
    let value = output::markup(value);
    format!("  <property>\n    <name>{key}</name>\n    <value>{value}</value>\n  </property>")
}
