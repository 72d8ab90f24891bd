//! Hadoop as a client sees it: its command, and the settings that switch MemLoop on.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use crate::args::ClusterArgs;
use crate::output;

pub type Settings = BTreeMap<&'static str, String>;

pub const FILE_SYSTEM_KEY: &str = "fs.hdfs.impl";
pub const FRAMEWORK_KEY: &str = "mapreduce.framework.name";
pub const MOUNTPOINT_KEY: &str = "memloop.mountpoint";
pub const SITE_FILES: [&str; 4] =
    ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];

pub fn switched_on(cluster: &ClusterArgs, mountpoint: &str) -> std::io::Result<Settings> {
    let mut settings = Settings::from([
        (FILE_SYSTEM_KEY, "io.memloop.hadoop.MemLoopFileSystem".to_owned()),
        (FRAMEWORK_KEY, "memloop".to_owned()),
        ("memloop.coordinator", cluster.coordinator.clone()),
        (MOUNTPOINT_KEY, mountpoint.to_owned()),
    ]);
    let access = &cluster.access;
    for (key, file) in
        [("memloop.secret.file", &access.secret.secret_file), ("memloop.tls.ca", &access.tls_ca)]
    {
        if let Some(file) = file {
            settings.insert(key, std::path::absolute(file)?.display().to_string());
        }
    }
    Ok(settings)
}

pub fn as_properties(settings: &Settings) -> String {
    let property = |(key, value): (&&str, &String)| {
        let value = output::markup(value);
        format!("  <property>\n    <name>{key}</name>\n    <value>{value}</value>\n  </property>\n")
    };
    settings.iter().map(property).collect()
}

/// A command whose Hadoop clients have the jar on their class path, after whatever is there.
pub fn with_jar(program: &str, jar: Option<&Path>) -> Command {
    let mut command = Command::new(program);
    if let Some(jar) = jar {
        let mut class_path = std::env::var_os("HADOOP_CLASSPATH").unwrap_or_default();
        class_path.push(if class_path.is_empty() { "" } else { ":" });
        class_path.push(jar);
        command.env("HADOOP_CLASSPATH", class_path);
    }
    command
}
