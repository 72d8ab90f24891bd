//! One HDFS file, and reading it.
//!
//! On a NameNode an open file is addressed by its inode id, so a rename does not disturb it. A Router
//! would send that address to its default namespace, where the id is another file's. There, and in a
//! snapshot, the file is addressed by its path. Either address can come to mean another file: the
//! NameNode turns an id into a path, also for a deleted file that a snapshot keeps. So a read checks
//! the key afterwards, and a change checks the id first.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use hdfs_native::file::FileReader;
use memloop_proto::ContentKey;
use serde::{Deserialize, Serialize};

use super::attr_of;
use super::blocks::{Block, Blocks};
use super::locations::Locations;
use super::paths::{Address, OpenPath};
use super::session::{Connections, Session};
use super::webhdfs::Status;
use crate::store::{Bookmark, FileKind, Layout, Source, Version};
use crate::{Error, Kind, Result};

#[derive(Clone)]
pub struct HdfsFile {
    pub session: Session,
    pub id: u64,
    pub by_path: bool,
    path: Arc<OpenPath>,
}

/// What a bookmark needs besides the path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    user: String,
    by_path: bool,
    pub is_striped: bool,
    growing: Option<Growing>,
}

/// For a file that is open, "not found" means that it has been deleted or replaced.
pub fn gone(error: Error) -> Error {
    match error.kind {
        Kind::NotFound => Kind::Stale.because("the file was deleted or replaced while it was open"),
        _ => error,
    }
}

impl HdfsFile {
    pub fn new(session: Session, id: u64, path: &str, by_path: bool) -> Self {
        let path = Arc::new(session.connections.paths.follow(path));
        HdfsFile { session, id, by_path, path }
    }

    pub async fn find(session: Session, path: &str) -> Result<(Self, Status)> {
        let status = session.web().status(&session.user, path).await?;
        if attr_of(&status).await.kind != FileKind::File {
            return Err(Kind::IsDirectory.into());
        }
        // An inode id leads to the live file, never to its snapshot.
        let by_path = session.connections.is_router() || path.contains("/.snapshot/");
        Ok((HdfsFile::new(session, status.file_id, path, by_path), status))
    }

    /// The version that is at `path` now. Its blocks are asked for by that path, which the audit log
    /// records. They may be another file's than the status, unless their key has been seen with its id.
    pub async fn open(session: Session, path: &str) -> Result<Arc<dyn Source>> {
        let (file, status) = HdfsFile::find(session, path).await?;
        let by_path = file.blocks_at(path, 0..1).await;
        let owner =
            |blocks: &Blocks| file.session.connections.ids.lock().get(&blocks.key()).copied();
        let blocks = match by_path {
            Ok(blocks) if owner(&blocks) == Some(file.id) => blocks,
            Err(error) if error.kind != Kind::Stale => return Err(error),
            _ => file.blocks(0..1).await?,
        };
        file.into_source(&status, blocks).await
    }

    pub fn bookmark(&self, is_striped: bool) -> Bookmark {
        let (user, store) =
            (self.session.user.clone(), self.session.connections.authority().into());
        let mark = Mark { user, by_path: self.by_path, is_striped, growing: None };
        Bookmark { store, path: self.path().into(), hdfs: Some(mark) }
    }

    pub fn bookmarked<'a>(
        connections: &Arc<Connections>,
        bookmark: &'a Bookmark,
        id: u64,
    ) -> Result<(Self, &'a Mark)> {
        let mark = bookmark.hdfs.as_ref().ok_or(Kind::Stale)?;
        let session = Session { connections: connections.clone(), user: mark.user.clone() };
        Ok((HdfsFile::new(session, id, &bookmark.path.to_string_lossy(), mark.by_path), mark))
    }

    /// Makes no call.
    pub fn source_of(self, version: Version, mark: &Mark) -> Arc<dyn Source> {
        let (growing, locations) = (mark.growing.clone(), Locations::default());
        Arc::new(HdfsSource { file: self, version, growing, is_encrypted: false, locations })
    }

    /// Where it was opened, or where this mount has moved it since.
    pub fn path(&self) -> String {
        self.path.now()
    }

    /// For a call whose answer shows which file it came from.
    pub async fn address(&self) -> Address {
        if self.by_path { self.path.address().await } else { Address::of_inode(self.id) }
    }

    /// For any other call. Fails with `Stale` if the address has come to mean another file.
    pub async fn own_address(&self) -> Result<(Address, Status)> {
        let address = self.address().await;
        self.status_at(&address).await.map(|status| (address, status))
    }

    /// The same, for a call that takes no inode id.
    pub async fn own_path(&self) -> Result<(Address, Status)> {
        let path = self.path.address().await;
        self.status_at(&path).await.map(|status| (path, status))
    }

    async fn status_at(&self, address: &str) -> Result<Status> {
        match self.session.web().status(&self.session.user, address).await.map_err(gone)? {
            status if status.file_id == self.id => Ok(status),
            _ => Err(Kind::Stale.because("another file has taken the open file's name")),
        }
    }

    pub async fn status(&self) -> Result<Status> {
        Ok(self.own_address().await?.1)
    }

    pub async fn blocks(&self, range: Range<u64>) -> Result<Blocks> {
        let address = self.address().await;
        let blocks = self.blocks_at(&address, range).await?;
        if self.by_path {
            self.status_at(&address).await?;
        }
        Ok(blocks)
    }

    async fn blocks_at(&self, address: &str, range: Range<u64>) -> Result<Blocks> {
        self.session.web().blocks(&self.session.user, address, range).await.map_err(gone)
    }

    pub async fn is_closed(&self) -> Result<bool> {
        Ok(!self.blocks(0..1).await?.is_under_construction)
    }

    /// Starts taking the lease from whoever has it.
    pub async fn recover_lease(&self) -> Result<()> {
        let (address, _) = self.own_address().await?;
        let started = self.session.rpc(async |client| client.recover_lease(&address).await);
        started.await.map(drop).map_err(gone)
    }

    pub async fn set_mode(&self, mode: u16) -> Result<()> {
        let ((address, _), mode) = (self.own_address().await?, mode.into());
        self.session.rpc(async |client| client.set_permission(&address, mode).await).await
    }

    pub async fn delete(&self) -> Result<()> {
        let (address, _) = self.own_address().await?;
        self.session.rpc(async |client| client.delete(&address, false).await).await.map(drop)
    }

    async fn block_at(&self, offset: u64) -> Result<Option<Block>> {
        let found = self.blocks(offset..offset + 1).await?.located_blocks;
        Ok(found.into_iter().next().map(|located| located.block))
    }

    pub async fn check_writable(&self) -> Result<()> {
        self.session.web().check_access(&self.session.user, &self.address().await, "-w-").await
    }

    /// The version that the file has now.
    pub async fn source(&self) -> Result<Arc<dyn Source>> {
        let (status, blocks) = if self.by_path {
            let address = self.address().await;
            let blocks = self.blocks_at(&address, 0..1).await?;
            (self.status_at(&address).await?, blocks)
        } else {
            tokio::try_join!(self.status(), self.blocks(0..1))?
        };
        self.clone().into_source(&status, blocks).await
    }

    /// The key that a file which is being written will have if it is closed at `len`.
    pub async fn key_at(&self, len: u64) -> Result<ContentKey> {
        Ok(Blocks { file_length: len, ..self.blocks(0..1).await? }.key())
    }

    /// `blocks` must be this file's own.
    async fn into_source(self, status: &Status, blocks: Blocks) -> Result<Arc<dyn Source>> {
        let (mut len, mut growing) = (blocks.file_length, None);
        if blocks.is_under_construction {
            let last = len.saturating_sub(1);
            let block = if len == 0 { None } else { self.block_at(last).await? };
            growing = Some(Growing { readable: len, block });
            len = len.max(status.length);
        }
        self.session.connections.ids.lock().put(blocks.key(), self.id);
        let version = Version {
            key: blocks.key(),
            file_id: status.file_id,
            layout: Layout { len, block_size: status.block_size },
            cacheable: !blocks.is_under_construction && !status.enc_bit,
            attr: crate::store::Attr { len, ..attr_of(status).await },
        };
        let (is_encrypted, locations) = (status.enc_bit, Locations::default());
        Ok(Arc::new(HdfsSource { file: self, version, growing, is_encrypted, locations }))
    }
}

struct HdfsSource {
    file: HdfsFile,
    version: Version,
    growing: Option<Growing>,
    is_encrypted: bool,
    locations: Locations,
}

impl HdfsSource {
    async fn ask_for_locations(&self) -> Result<FileReader> {
        let (session, address) = (&self.file.session, self.file.address().await);
        let reader = session.ask(async |client| client.read(&address).await).await.map_err(gone)?;
        drop(address);
        // Another file could stand at the path for just the time that the call takes.
        if self.file.by_path {
            self.check().await?;
        }
        Ok(reader)
    }
}

/// A file that was being written when it was opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

    fn bookmark(&self) -> Bookmark {
        let mut bookmark = self.file.bookmark(false);
        bookmark.hdfs.iter_mut().for_each(|mark| mark.growing = self.growing.clone());
        bookmark
    }

    fn check_readable(&self) -> Result<()> {
        if self.is_encrypted { Err(encrypted()) } else { Ok(()) }
    }

    async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        if self.growing.as_ref().is_some_and(|growing| range.end > growing.readable) {
            return Err(Kind::Busy.because(
                "the file is still being written; its last block can be read once it is closed",
            ));
        }
        self.locations.read(range, self.ask_for_locations()).await
    }

    async fn check(&self) -> Result<()> {
        let same = match &self.growing {
            Some(Growing { readable: 0, .. }) => true,
            Some(Growing { readable, block }) => self.file.block_at(readable - 1).await? == *block,
            None => self.file.blocks(0..1).await?.key() == self.version.key,
        };
        if same { Ok(()) } else { Err(Kind::Stale.because("the file changed while it was open")) }
    }

    /// A path that leads nowhere may only have been renamed, as a job's output is when it commits.
    async fn is_gone(&self) -> bool {
        let is_there = !self.file.by_path || self.file.status().await.is_ok();
        is_there && self.check().await.is_err_and(|error| error.kind == Kind::Stale)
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
