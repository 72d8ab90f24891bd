//! `memloop hadoop-conf`.

use std::collections::BTreeMap;

use crate::args::HadoopConfArgs;
use crate::output;

pub fn run(args: HadoopConfArgs) -> anyhow::Result<()> {
    let mut settings = BTreeMap::from([
        ("fs.hdfs.impl", "io.memloop.hadoop.MemLoopFileSystem".to_owned()),
        ("mapreduce.framework.name", "memloop".to_owned()),
        ("memloop.coordinator", args.cluster.coordinator),
        ("memloop.mountpoint", args.mountpoint),
    ]);
    if let Some(file) = args.cluster.secret.secret_file {
        settings.insert("memloop.secret.file", std::path::absolute(file)?.display().to_string());
    }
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
