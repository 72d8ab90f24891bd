//! Adding to the end of one HDFS file.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use hdfs_native::file::FileWriter;

use super::file::{HdfsFile, gone};
use super::session::in_time;
use super::webhdfs::Status;
use super::{DEADLINE, closing, leases};
use crate::store::{Layout, Sink, Source, Target};
use crate::{Kind, Result};

const RECOVERY_POLL: Duration = Duration::from_millis(100);

impl HdfsFile {
    pub fn into_sink(self, status: &Status, writer: Option<FileWriter>) -> Box<dyn Sink> {
        let layout = Layout { len: status.length, block_size: status.block_size };
        if writer.is_some() {
            self.session.connections.leases.note(self.id, &self.session.user);
        }
        Box::new(HdfsSink {
            file: self,
            target: Target { file_id: status.file_id, layout },
            writer,
            begun_at: layout.len,
            len: layout.len,
        })
    }
}

struct HdfsSink {
    file: HdfsFile,
    target: Target,
    writer: Option<FileWriter>,
    /// The length when the sink began, and with what it has written since.
    begun_at: u64,
    len: u64,
}

#[async_trait]
impl Sink for HdfsSink {
    fn target(&self) -> Target {
        self.target
    }

    async fn begin(&mut self) -> Result<u64> {
        let HdfsFile { session, address, id } = &self.file;
        let writer = session.rpc(async |client| client.append(address).await).await;
        // The library reports another client's lease as a file that exists.
        self.writer = Some(writer.map_err(|error| gone(error).reading(Kind::Exists, Kind::Busy))?);
        session.connections.leases.note(*id, &session.user);
        self.len = self.file.status().await?.length;
        self.begun_at = self.len;
        Ok(self.len)
    }

    async fn write(&mut self, data: Bytes) -> Result<()> {
        let writer = self.writer.as_mut().ok_or(Kind::BadHandle)?;
        self.len += data.len() as u64;
        in_time(writer.write_bytes(data)).await.map(drop).map_err(gone)
    }

    async fn commit(&mut self, durable: bool) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            if durable {
                in_time(writer.hsync()).await.map_err(gone)?;
            }
            // The length shows the commit, unless a sync has set it or nothing was written.
            let (file, len) = (&self.file, self.len);
            let shows = !durable && len > self.begun_at;
            let is_committed =
                || async move { shows && file.status().await.is_ok_and(|now| now.length == len) };
            let is_complete = async {
                let now = file.blocks(0..1).await;
                now.is_ok_and(|now| !now.is_under_construction && now.file_length == len)
            };
            in_time(closing::close(writer, is_committed, is_complete)).await.map_err(gone)?;
            self.writer = None;
            file.session.connections.leases.forget(file.id);
        }
        Ok(())
    }

    async fn abandon(&mut self) {
        if self.writer.take().is_some() {
            leases::give_up(self.file.clone()).await;
        }
    }

    async fn truncate(&mut self, len: u64) -> Result<()> {
        let HdfsFile { session, address, .. } = &self.file;
        let started = Instant::now();
        let mut ready = session.web().truncate(&session.user, address, len).await.map_err(gone)?;
        while !ready {
            if started.elapsed() > DEADLINE {
                return Err(Kind::TimedOut.because("HDFS has not finished truncating the file"));
            }
            tokio::time::sleep(RECOVERY_POLL).await;
            ready = self.file.is_closed().await?;
        }
        Ok(())
    }

    async fn source(&self) -> Result<Arc<dyn Source>> {
        self.file.clone().into_source(&self.file.status().await?).await
    }
}
