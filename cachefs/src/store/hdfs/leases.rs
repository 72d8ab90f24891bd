//! Ending leases that a failure or a crash has left. Until one ends, nobody else can write its
//! file, and the mount cannot read the file's last block.
//!
//! `writing-1/` in the cache directory has an entry for each file that is being written: its name
//! is the inode id, and its content the HDFS user. Nothing is synced, and HDFS ends any lease that
//! is missed here within its hard limit.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use super::file::HdfsFile;
use super::session::in_time;
use crate::{Kind, Result};

const DIRECTORY: &str = "writing-1";
const RETRY: Duration = Duration::from_secs(2);
/// Hadoop's default hard limit.
const PATIENCE: Duration = Duration::from_secs(20 * 60);

#[derive(Default)]
pub struct Leases {
    directory: OnceLock<PathBuf>,
}

impl Leases {
    /// Starts keeping the list. Returns the ids and users that an earlier daemon left in it.
    pub fn keep_in(&self, cache_dir: &Path) -> Result<Vec<(u64, String)>> {
        let directory = self.directory.get_or_init(|| cache_dir.join(DIRECTORY));
        fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let left = |entry: fs::DirEntry| {
            Some((
                entry.file_name().to_str()?.parse().ok()?,
                fs::read_to_string(entry.path()).ok()?,
            ))
        };
        Ok(fs::read_dir(directory)?.flatten().filter_map(left).collect())
    }

    // A cache disk that has failed must not fail a write, so neither of these reports anything.
    pub fn note(&self, file_id: u64, user: &str) {
        self.directory.get().inspect(|list| _ = fs::write(list.join(file_id.to_string()), user));
    }

    pub fn forget(&self, file_id: u64) {
        self.directory.get().inspect(|list| _ = fs::remove_file(list.join(file_id.to_string())));
    }
}

/// Repeats `attempt` until it says that the lease has ended, or the file is gone.
async fn persist<F: Future<Output = Result<bool>>>(file: &HdfsFile, attempt: impl Fn() -> F) {
    let attempts = async {
        loop {
            match attempt().await {
                Ok(true) => return,
                Err(error) if matches!(error.kind, Kind::Stale | Kind::Denied) => return,
                Ok(false) | Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    };
    if tokio::time::timeout(PATIENCE, attempts).await.is_err() {
        tracing::warn!("cannot end the lease on {}", file.address);
    }
    file.session.connections.leases.forget(file.id);
}

/// Ends this daemon's own lease, which it would otherwise go on renewing. If HDFS cannot be told
/// now, it is told later.
pub async fn give_up(file: HdfsFile) {
    async fn recover(file: &HdfsFile) -> Result<bool> {
        // Once recovery has begun HDFS sees it through, and asking again would restart it.
        file.session.rpc(async |client| client.recover_lease(&file.address).await).await?;
        Ok(true)
    }
    if recover(&file).await.is_ok() {
        return file.session.connections.leases.forget(file.id);
    }
    tokio::spawn(async move {
        let attempt = || async { Ok(file.is_closed().await? || recover(&file).await?) };
        persist(&file, attempt).await;
    });
}

/// Ends the lease of a daemon that has crashed. The file may have a new writer by now, so this only
/// asks to append, which recovers a lease no sooner than a minute after its last renewal.
pub async fn end_left_over(file: HdfsFile) {
    let attempt = || async {
        if !file.is_closed().await? {
            let append = file.session.rpc(async |client| client.append(&file.address).await);
            in_time(append.await?.close()).await?;
        }
        Ok(true)
    };
    persist(&file, attempt).await;
}
