//! What Hadoop's own client knows of the cluster. The adapter's `Survey` asks it, and so any
//! Kerberos or high availability of YARN needs nothing here.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::file_system::FileSystem;
use crate::hadoop;

const CLASS: &str = "io.memloop.hadoop.submit.Survey";
const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub struct Jar {
    pub path: String,
    pub version: String,
}

#[derive(Deserialize)]
pub struct NodeManager {
    pub host: String,
    pub memory_bytes: u64,
}

#[derive(Default, Deserialize)]
pub struct Survey {
    /// Whether the configuration sends every job through MemLoop.
    pub is_on: bool,
    /// The adapter's jars on a task's class path, as that is on this machine.
    pub task_jars: Vec<Jar>,
    /// An earlier release's jar does not tell.
    pub file_system: Option<FileSystem>,
    pub node_managers: Vec<NodeManager>,
    /// Why those could not be listed.
    pub yarn_error: Option<String>,
}

impl Survey {
    pub async fn take(jar: Option<&Path>) -> Result<Self> {
        let mut command = tokio::process::Command::from(hadoop::with_jar("hadoop", jar));
        let running = command.arg(CLASS).stdin(Stdio::null()).kill_on_drop(true).output();
        let done = tokio::time::timeout(DEADLINE, running).await.context("`hadoop` did not end")?;
        let done = done.context("cannot run `hadoop`")?;
        let [said, complaint] =
            [&done.stdout, &done.stderr].map(|text| String::from_utf8_lossy(text));
        let survey = said.lines().rev().find_map(|line| serde_json::from_str(line).ok());
        survey.with_context(|| {
            let why = complaint.lines().rfind(|line| !line.starts_with(char::is_whitespace));
            format!("`hadoop {CLASS}` failed: {}", why.unwrap_or("it said nothing"))
        })
    }
}
