//! Appending in a new block, which `hdfs-native` cannot ask for. The bytes go to a hidden file beside
//! the real one, and HDFS's `concat` then moves that file's blocks to the real one's end.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use hdfs_native::WriteOptions;

use super::file::{HdfsFile, gone};
use super::sink::HdfsSink;
use crate::store::Sink;
use crate::{Kind, Result};

pub struct Sequel {
    sink: Box<HdfsSink>,
    is_empty: bool,
}

impl Sequel {
    pub async fn begin(file: &HdfsFile) -> Result<Self> {
        let (status, path) = (file.status().await?, file.own_path().await?.to_owned());
        // WebHDFS would take it for two paths.
        if path.contains(',') {
            return Err(Kind::Unsupported.because(
                "the file has checksums of an unusual size and a comma in its path; append with Hadoop's own client",
            ));
        }
        let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let options = WriteOptions::default()
            .block_size(status.block_size)
            .replication(status.replication)
            .permission(0o600)
            .create_parent(false);
        let hidden = format!("{directory}/.memloop-append-{}-{now}", file.id);
        let sink = HdfsSink::create(file.session.clone(), &hidden, &options).await?;
        Ok(Sequel { sink: Box::new(sink), is_empty: true })
    }

    pub async fn write(&mut self, data: Bytes) -> Result<()> {
        self.is_empty &= data.is_empty();
        self.sink.write(data).await
    }

    pub async fn join(&mut self, file: &HdfsFile) -> Result<()> {
        self.sink.commit(false).await?;
        if self.is_empty {
            return self.sink.file().delete().await;
        }
        let (session, target) = (&file.session, file.own_path().await?);
        session.web().concat(&session.user, &target, &self.sink.file().path()).await.map_err(gone)
    }

    pub async fn abandon(mut self) {
        if self.sink.file().delete().await.is_err() {
            tracing::warn!("cannot remove {}", self.sink.file().path());
        }
        self.sink.abandon().await;
    }
}
