//! Appending in a new block, which `hdfs-native` cannot ask for. The bytes go to a hidden file beside
//! the real one, and HDFS's `concat` then moves that file's blocks to the real one's end.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use hdfs_native::WriteOptions;
use hdfs_native::file::FileWriter;

use super::file::{HdfsFile, gone};
use super::session::in_time;
use crate::store::Sink;
use crate::{Kind, Result};

pub struct SideFile {
    hidden: HdfsFile,
    sink: Box<dyn Sink>,
    is_empty: bool,
    /// It writes nothing, and keeps other writers from the real file.
    holder: Box<FileWriter>,
}

/// A name in the directory of `path`. WebHDFS would take one with a comma for two.
fn beside(path: &str, name: &str) -> Result<String> {
    let hidden = format!("{}/{name}", path.rsplit_once('/').unwrap_or_default().0);
    Some(hidden).filter(|hidden| !hidden.contains(',')).ok_or_else(|| {
        Kind::Unsupported.because(
            "the file has checksums of an unusual size and a comma in its directory's path; append with Hadoop's own client",
        )
    })
}

impl SideFile {
    /// The path and the options with which to make the hidden file.
    pub async fn plan(file: &HdfsFile) -> Result<(String, WriteOptions)> {
        let (path, status) = file.own_path().await.map(|(path, its)| (path.to_owned(), its))?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let options = WriteOptions::default()
            .block_size(status.block_size)
            .replication(status.replication)
            .permission(0o600)
            .create_parent(false);
        Ok((beside(&path, &format!(".memloop-append-{}-{now}", file.id))?, options))
    }

    pub fn new(hidden: HdfsFile, sink: Box<dyn Sink>, holder: Box<FileWriter>) -> Self {
        SideFile { hidden, sink, is_empty: true, holder }
    }

    pub async fn write(&mut self, data: Bytes) -> Result<()> {
        self.is_empty &= data.is_empty();
        self.sink.write(data).await
    }

    pub async fn join(&mut self, file: &HdfsFile) -> Result<()> {
        self.sink.commit(false).await?;
        in_time(self.holder.close()).await.map_err(gone)?;
        if self.is_empty {
            return self.hidden.delete().await;
        }
        // The file may have been moved, and the two must be in one directory.
        let (session, old) = (&file.session, self.hidden.path());
        let hidden = beside(&file.path(), old.rsplit('/').next().unwrap_or_default())?;
        if hidden != old {
            let rename = session.rpc(async |client| client.rename(&old, &hidden, false).await);
            session.connections.paths.renaming((&old, &hidden), false, rename).await?;
        }
        session.web().concat(&session.user, &file.own_path().await?.0, &hidden).await.map_err(gone)
    }

    pub async fn abandon(mut self) {
        if self.hidden.delete().await.is_err() {
            tracing::warn!("cannot remove {}", self.hidden.path());
        }
        self.sink.abandon().await;
    }
}
