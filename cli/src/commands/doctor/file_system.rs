//! The check that a job's paths lead to MemLoop's file system, and that nothing else is harmed.

use serde::Deserialize;

use super::{Check, Finding};

const FILE_SYSTEM: Check = Check("file-system");
const SWITCH_ON: &str = "put what `memloop hadoop-conf --mapred-site` prints in mapred-site.xml";

/// The adapter's `FileSystemSurvey`.
#[derive(Deserialize)]
pub struct FileSystem {
    /// `fs.defaultFS`.
    uri: String,
    /// The setting that is to name MemLoop's class at this site.
    key: String,
    /// Its value in a job.
    class: Option<String>,
    /// The site file in which it names MemLoop's class.
    named_in: Option<String>,
    reaches_adapter: bool,
    /// MemLoop's class has the place of one that would follow the site's mount table.
    hides_mount_table: bool,
    /// Why the default file system could not be made.
    error: Option<String>,
}

pub fn examine(found: Option<&FileSystem>, is_on: bool) -> Finding {
    let Some(found @ FileSystem { uri, key, .. }) = found else {
        return FILE_SYSTEM.skip("it needs Hadoop, and a jar of this version");
    };
    let class = found.class.as_deref().unwrap_or("not set");
    if let Some(why) = &found.error {
        FILE_SYSTEM.fail(
            format_args!("Hadoop cannot open {uri}: {why}"),
            format_args!("check fs.defaultFS and {key} in HADOOP_CONF_DIR"),
        )
    } else if found.hides_mount_table {
        FILE_SYSTEM.fail(
            format_args!("{uri} has a mount table, which is ignored because {key} is MemLoop's"),
            format_args!(
                "set {key} back to org.apache.hadoop.hdfs.ViewDistributedFileSystem, and {SWITCH_ON}"
            ),
        )
    } else if is_on && !found.reaches_adapter {
        FILE_SYSTEM.warn(
            format_args!("MemLoop is on, but jobs read {uri} past the cache; {key} is {class}"),
            format_args!(
                "remove any other or final value of fs.hdfs.impl unless it serves a mount table, and {SWITCH_ON}"
            ),
        )
    } else if let Some(file) = &found.named_in {
        FILE_SYSTEM.warn(
            format_args!(
                "{file} names MemLoop's class, so a program that reads it without the jar, such as Spark, fails"
            ),
            format_args!("if such programs share it, remove {key} there, and {SWITCH_ON}"),
        )
    } else if is_on {
        FILE_SYSTEM.ok(format_args!("jobs read {uri} through the cache"))
    } else {
        FILE_SYSTEM.skip("MemLoop is not on for every job")
    }
}
