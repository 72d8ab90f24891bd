//! The setting that names the class which talks to HDFS, and so is to name MemLoop's.

use memloop_cachefs::store::HadoopConf;

use crate::hadoop::{FILE_SYSTEM_KEY, Settings};
use crate::output;

const STOCK: &str = "org.apache.hadoop.hdfs.DistributedFileSystem";
const BELOW_MOUNT_TABLE_KEY: &str = "fs.viewfs.overload.scheme.target.hdfs.impl";
/// These lay a mount table over `hdfs://`. Replacing one would change what paths mean.
const MOUNT_TABLES: [&str; 2] = [
    "org.apache.hadoop.hdfs.ViewDistributedFileSystem",
    "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
];

fn key(site: &HadoopConf) -> &'static str {
    match site.get(FILE_SYSTEM_KEY) {
        Some(class) if MOUNT_TABLES.contains(&class.trim()) => BELOW_MOUNT_TABLE_KEY,
        _ => FILE_SYSTEM_KEY,
    }
}

/// Moves MemLoop's class in `on` to the key that suits this site. Returns that key, and the class
/// that it names with MemLoop off.
pub fn fit_to_site(on: &mut Settings, site: &HadoopConf) -> (&'static str, String) {
    let (key, ours) = (key(site), on.remove(FILE_SYSTEM_KEY).unwrap_or_default());
    let theirs = site.get(key).map(|class| class.trim().to_owned()).filter(|class| *class != ours);
    let off = theirs.unwrap_or_else(|| STOCK.to_owned());
    if off != STOCK {
        output::say(format_args!(
            "this site's {key} is {off}, which MemLoop's class replaces; jobs lose what it adds"
        ));
    }
    on.insert(key, ours);
    (key, off)
}
