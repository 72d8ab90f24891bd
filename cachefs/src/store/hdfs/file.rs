//! Reading and writing one HDFS file.
//!
//! A file is addressed by its inode id once it is open, so a rename does not disturb it and a
//! replacement cannot slip in.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use hdfs_native::file::FileWriter;
use memloop_proto::ContentKey;

use super::session::{Session, in_time};
use super::webhdfs::{Blocks, Status};
use super::{DEADLINE, attr_of, closing};
use crate::store::{FileKind, Layout, Sink, Source, Target, Version};
use crate::{Error, Kind, Result};

const RECOVERY_POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct HdfsFile {
    session: Session,
    address: String,
}

/// For a file that is open, "not found" means that it has been deleted or replaced.
fn gone(error: Error) -> Error {
    error.reading(Kind::NotFound, Kind::Stale)
}

fn key_of(blocks: &Blocks) -> ContentKey {
    match blocks.last_located_block.as_ref().map(|last| &last.block) {
        Some(b) => ContentKey::of_hdfs(
            &b.block_pool_id,
            b.block_id,
            b.generation_stamp,
            blocks.file_length,
        ),
        None => ContentKey::of("empty"),
    }
}

impl HdfsFile {
    pub async fn find(session: Session, path: &str) -> Result<(Self, Status)> {
        let status = session.web().status(&session.user, path).await?;
        if attr_of(&status).kind != FileKind::File {
            return Err(Kind::IsDirectory.into());
        }
        // An inode id leads to the live file, never to its snapshot.
        let in_snapshot = path.contains("/.snapshot/");
        let by_id = format!("/.reserved/.inodes/{}", status.file_id);
        let address = if in_snapshot { path.to_owned() } else { by_id };
        Ok((HdfsFile { session, address }, status))
    }

    async fn status(&self) -> Result<Status> {
        self.session.web().status(&self.session.user, &self.address).await.map_err(gone)
    }

    async fn blocks(&self, length: u64) -> Result<Blocks> {
        self.session.web().blocks(&self.session.user, &self.address, length).await.map_err(gone)
    }

    pub async fn check_writable(&self) -> Result<()> {
        self.session.web().check_access(&self.session.user, &self.address, "-w-").await
    }

    pub async fn into_source(self, status: &Status) -> Result<Arc<dyn Source>> {
        let blocks = self.blocks(1).await?;
        let len = blocks.file_length;
        let version = Version {
            key: key_of(&blocks),
            file_id: status.file_id,
            layout: Layout { len, block_size: status.block_size },
            cacheable: !blocks.is_under_construction && !status.enc_bit,
            attr: crate::store::Attr { len, ..attr_of(status) },
        };
        Ok(Arc::new(HdfsSource { file: self, version, growing: blocks.is_under_construction }))
    }

    pub fn into_sink(self, status: &Status, writer: Option<FileWriter>) -> Box<dyn Sink> {
        let layout = Layout { len: status.length, block_size: status.block_size };
        Box::new(HdfsSink {
            file: self,
            target: Target { file_id: status.file_id, layout },
            writer,
            begun_at: layout.len,
            len: layout.len,
        })
    }
}

struct HdfsSource {
    file: HdfsFile,
    version: Version,
    growing: bool,
}

#[async_trait]
impl Source for HdfsSource {
    fn version(&self) -> &Version {
        &self.version
    }

    /// Opens a new reader each time: one never forgets a failed DataNode or renews its tokens.
    async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        let HdfsFile { session, address } = &self.file;
        let reader = session.rpc(async |client| client.read(address).await).await.map_err(gone)?;
        // The library panics on a read past the end.
        if (reader.file_length() as u64) < range.end {
            return Err(Kind::Stale.because("the file was shortened while it was open"));
        }
        let chunks =
            reader.read_range_stream(range.start as usize, (range.end - range.start) as usize);
        let timed = stream::try_unfold(chunks.boxed(), async |mut chunks| {
            Ok(in_time(chunks.try_next()).await?.map(|chunk| (chunk, chunks)))
        });
        Ok(timed.boxed())
    }

    async fn check(&self) -> Result<()> {
        let now = self.file.blocks(1).await?;
        let same = match self.growing {
            true => now.file_length >= self.version.layout.len,
            false => key_of(&now) == self.version.key,
        };
        if same { Ok(()) } else { Err(Kind::Stale.because("the file changed while it was open")) }
    }

    async fn replica_hosts(&self) -> Result<Vec<Vec<String>>> {
        let layout = self.version.layout;
        let blocks = self.file.blocks(layout.len.max(1)).await?.located_blocks;
        let hosts = |index| {
            let after = blocks.partition_point(|b| b.start_offset <= layout.range(index).start);
            let locations = blocks[..after].last().into_iter().flat_map(|block| &block.locations);
            locations.map(|node| node.host_name.clone()).collect()
        };
        Ok(layout.splits().map(hosts).collect())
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
        let HdfsFile { session, address } = &self.file;
        let writer = session.rpc(async |client| client.append(address).await).await;
        // The library reports another client's lease as a file that exists.
        self.writer = Some(writer.map_err(|error| gone(error).reading(Kind::Exists, Kind::Busy))?);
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
                let now = file.blocks(1).await;
                now.is_ok_and(|now| !now.is_under_construction && now.file_length == len)
            };
            in_time(closing::close(writer, is_committed, is_complete)).await.map_err(gone)?;
            self.writer = None;
        }
        Ok(())
    }

    /// A dropped writer would keep its lease, and with it every other writer out.
    async fn abandon(&mut self) {
        let HdfsFile { session, address } = &self.file;
        if self.writer.take().is_some()
            && let Err(error) = session.rpc(async |c| c.recover_lease(address).await).await
        {
            tracing::warn!("cannot give up the lease on {address}: {error}");
        }
    }

    async fn truncate(&mut self, len: u64) -> Result<()> {
        let HdfsFile { session, address } = &self.file;
        let started = Instant::now();
        let mut ready = session.web().truncate(&session.user, address, len).await.map_err(gone)?;
        while !ready {
            if started.elapsed() > DEADLINE {
                return Err(Kind::TimedOut.because("HDFS has not finished truncating the file"));
            }
            tokio::time::sleep(RECOVERY_POLL).await;
            ready = !self.file.blocks(1).await?.is_under_construction;
        }
        Ok(())
    }

    async fn source(&self) -> Result<Arc<dyn Source>> {
        self.file.clone().into_source(&self.file.status().await?).await
    }
}
