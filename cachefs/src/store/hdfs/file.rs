//! One HDFS file, and reading it.
//!
//! A file is addressed by its inode id once it is open, so a rename does not disturb it and a
//! replacement cannot slip in.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use memloop_proto::ContentKey;

use super::attr_of;
use super::session::{Session, in_time};
use super::webhdfs::{Block, Blocks, Status};
use crate::store::{FileKind, Layout, Source, Version};
use crate::{Error, Kind, Result};

#[derive(Clone)]
pub struct HdfsFile {
    pub session: Session,
    pub id: u64,
    pub address: String,
}

/// For a file that is open, "not found" means that it has been deleted or replaced.
pub fn gone(error: Error) -> Error {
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
    pub fn by_id(session: Session, id: u64) -> Self {
        HdfsFile { session, id, address: format!("/.reserved/.inodes/{id}") }
    }

    pub async fn find(session: Session, path: &str) -> Result<(Self, Status)> {
        let status = session.web().status(&session.user, path).await?;
        if attr_of(&status).kind != FileKind::File {
            return Err(Kind::IsDirectory.into());
        }
        // An inode id leads to the live file, never to its snapshot.
        let mut file = HdfsFile::by_id(session, status.file_id);
        if path.contains("/.snapshot/") {
            path.clone_into(&mut file.address);
        }
        Ok((file, status))
    }

    pub async fn status(&self) -> Result<Status> {
        self.session.web().status(&self.session.user, &self.address).await.map_err(gone)
    }

    pub async fn blocks(&self, range: Range<u64>) -> Result<Blocks> {
        self.session.web().blocks(&self.session.user, &self.address, range).await.map_err(gone)
    }

    pub async fn is_closed(&self) -> Result<bool> {
        Ok(!self.blocks(0..1).await?.is_under_construction)
    }

    async fn block_at(&self, offset: u64) -> Result<Option<Block>> {
        let found = self.blocks(offset..offset + 1).await?.located_blocks;
        Ok(found.into_iter().next().map(|located| located.block))
    }

    pub async fn check_writable(&self) -> Result<()> {
        self.session.web().check_access(&self.session.user, &self.address, "-w-").await
    }

    pub async fn into_source(self, status: &Status) -> Result<Arc<dyn Source>> {
        let blocks = self.blocks(0..1).await?;
        let (mut len, mut growing) = (blocks.file_length, None);
        if blocks.is_under_construction {
            let last = len.saturating_sub(1);
            let block = if len == 0 { None } else { self.block_at(last).await? };
            growing = Some(Growing { readable: len, block });
            len = len.max(status.length);
        }
        let version = Version {
            key: key_of(&blocks),
            file_id: status.file_id,
            layout: Layout { len, block_size: status.block_size },
            cacheable: !blocks.is_under_construction && !status.enc_bit,
            attr: crate::store::Attr { len, ..attr_of(status) },
        };
        Ok(Arc::new(HdfsSource { file: self, version, growing, is_encrypted: status.enc_bit }))
    }
}

struct HdfsSource {
    file: HdfsFile,
    version: Version,
    growing: Option<Growing>,
    is_encrypted: bool,
}

/// A file that was being written when it was opened.
struct Growing {
    /// Where its unfinished block starts, which the library cannot read.
    readable: u64,
    /// The block before that. Truncating the file below `readable` would change it.
    block: Option<Block>,
}

pub fn encrypted() -> Error {
    Kind::Unsupported.because(
        "the file is in an encryption zone, which the mount neither reads nor writes; use Hadoop's own client",
    )
}

#[async_trait]
impl Source for HdfsSource {
    fn version(&self) -> &Version {
        &self.version
    }

    fn check_readable(&self) -> Result<()> {
        if self.is_encrypted { Err(encrypted()) } else { Ok(()) }
    }

    /// Opens a new reader each time: one never forgets a failed DataNode or renews its tokens.
    async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        if self.growing.as_ref().is_some_and(|growing| range.end > growing.readable) {
            return Err(Kind::Busy.because(
                "the file is still being written; its last block can be read once it is closed",
            ));
        }
        let HdfsFile { session, address, .. } = &self.file;
        let reader = session.ask(async |client| client.read(address).await).await.map_err(gone)?;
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
        let same = match &self.growing {
            Some(Growing { readable: 0, .. }) => true,
            Some(Growing { readable, block }) => self.file.block_at(readable - 1).await? == *block,
            None => key_of(&self.file.blocks(0..1).await?) == self.version.key,
        };
        if same { Ok(()) } else { Err(Kind::Stale.because("the file changed while it was open")) }
    }

    async fn replica_hosts(&self) -> Result<Vec<Vec<String>>> {
        let layout = self.version.layout;
        let blocks = self.file.blocks(0..layout.len.max(1)).await?.located_blocks;
        let hosts = |index| {
            let after = blocks.partition_point(|b| b.start_offset <= layout.range(index).start);
            let locations = blocks[..after].last().into_iter().flat_map(|block| &block.locations);
            locations.map(|node| node.host_name.clone()).collect()
        };
        Ok(layout.splits().map(hosts).collect())
    }
}
