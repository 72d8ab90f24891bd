//! A store in memory, for tests. It keeps HDFS's rules: a file grows only at its end, has one
//! writer at a time, keeps its key through a rename, and loses its bytes when it is deleted.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use memloop_proto::ContentKey;
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::Access;

use super::{
    Attr, Changes, FileKind, Layout, Listed, Listing, NewMode, Sink, Source, Store, Target, Usage,
    Version,
};
use crate::{Caller, Kind, Result};

/// Several to a block, so that a fetch can be caught in its middle.
const CHUNK_BYTES: usize = 3000;

fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

struct Node {
    version: Version,
    bytes: Vec<u8>,
    has_writer: bool,
    is_deleted: bool,
}

impl Node {
    fn shared(who: &Caller, kind: FileKind, mode: u16, block_size: u64) -> Shared {
        let (uid, gid) = (who.uid, who.gid);
        let attr = Attr { kind, len: 0, mode, uid, gid, mtime: UNIX_EPOCH, atime: UNIX_EPOCH };
        let (key, layout) = (ContentKey::of(""), Layout { len: 0, block_size });
        let version = Version { key, file_id: next_number(), layout, cacheable: true, attr };
        let mut node = Node { version, bytes: Vec::new(), has_writer: false, is_deleted: false };
        node.note_change();
        Shared(Arc::new(node.into()))
    }

    fn note_change(&mut self) {
        let (number, version) = (next_number(), &mut self.version);
        version.key = ContentKey::of(&number.to_string());
        version.layout.len = self.bytes.len() as u64;
        version.attr.len = version.layout.len;
        version.attr.mtime = UNIX_EPOCH + Duration::from_secs(number);
    }

    /// Nobody is in a file's group, and the daemon's user is the superuser.
    fn allow(&self, who: &Caller, access: Access) -> Result<()> {
        let Attr { mode, uid, .. } = self.version.attr;
        let granted =
            Access::from_bits_truncate((mode >> if uid == who.uid { 6 } else { 0 }).into());
        (who.is_operator() || granted.contains(access)).then_some(()).ok_or(Kind::Denied.into())
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Node>>);

impl Shared {
    fn alive(&self) -> Result<MutexGuard<'_, Node>> {
        Some(self.0.lock()).filter(|node| !node.is_deleted).ok_or(Kind::Stale.into())
    }

    fn attr(&self) -> Attr {
        self.0.lock().version.attr
    }

    fn source(&self) -> Result<Arc<dyn Source>> {
        let node = self.alive()?;
        let version = Version { cacheable: !node.has_writer, ..node.version.clone() };
        Ok(Arc::new(MemorySource { node: self.clone(), version }))
    }

    fn sink(&self) -> MemorySink {
        let Version { file_id, layout, key, .. } = self.0.lock().version;
        MemorySink {
            node: self.clone(),
            target: Target { file_id, layout },
            unsent: None,
            own: key,
        }
    }
}

#[derive(Default)]
struct Tree(BTreeMap<PathBuf, Shared>);

impl Tree {
    fn find(&self, who: &Caller, path: &Path, access: Access) -> Result<&Shared> {
        let node = self.0.get(path).ok_or(Kind::NotFound)?;
        node.0.lock().allow(who, access).map(|()| node)
    }

    fn file(&self, who: &Caller, path: &Path, access: Access) -> Result<&Shared> {
        let node = self.find(who, path, access)?;
        (node.attr().kind == FileKind::File).then_some(node).ok_or(Kind::IsDirectory.into())
    }

    fn check_parent(&self, who: &Caller, path: &Path) -> Result<()> {
        let parent = self.find(who, path.parent().ok_or(Kind::Invalid)?, Access::WRITE_OK)?;
        (parent.attr().kind == FileKind::Directory).then_some(()).ok_or(Kind::NotDirectory.into())
    }

    fn add(&mut self, who: &Caller, path: &Path, node: Shared) -> Result<()> {
        self.check_parent(who, path)?;
        if self.0.contains_key(path) {
            return Err(Kind::Exists.into());
        }
        self.0.insert(path.into(), node);
        Ok(())
    }

    fn delete(&mut self, path: &Path) -> Result<()> {
        if self.0.keys().any(|other| other.parent() == Some(path)) {
            return Err(Kind::NotEmpty.into());
        }
        self.0.remove(path).ok_or(Kind::NotFound)?.0.lock().is_deleted = true;
        Ok(())
    }
}

pub struct MemoryStore {
    tree: Mutex<Tree>,
    block_size: u64,
}

impl MemoryStore {
    pub fn new(block_size: u64) -> Self {
        let root = Node::shared(Caller::this_process(), FileKind::Directory, 0o777, block_size);
        MemoryStore { tree: Tree([(PathBuf::new(), root)].into()).into(), block_size }
    }

    /// As another client would: a new file takes the name.
    pub fn put(&self, path: &str, bytes: &[u8]) {
        let node = Node::shared(Caller::this_process(), FileKind::File, 0o644, self.block_size);
        if let Some(old) = self.tree.lock().0.insert(path.into(), node) {
            old.0.lock().is_deleted = true;
        }
        self.append(path, bytes);
    }

    /// As another client would.
    pub fn append(&self, path: &str, bytes: &[u8]) {
        let tree = self.tree.lock();
        let mut node = tree.0[Path::new(path)].0.lock();
        node.bytes.extend(bytes);
        node.note_change();
    }

    /// What another client would read.
    pub fn get(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.tree.lock().0.get(Path::new(path))?.0.lock().bytes.clone())
    }
}

#[async_trait]
impl Store for MemoryStore {
    fn uri(&self) -> &str {
        "memory"
    }

    fn root(&self) -> &Path {
        Path::new("/")
    }

    fn keys_survive_rename(&self) -> bool {
        true
    }

    async fn stat(&self, who: &Caller, path: &Path) -> Result<Attr> {
        Ok(self.tree.lock().find(who, path, Access::EXISTS)?.attr())
    }

    async fn check_access(&self, who: &Caller, path: &Path, access: Access) -> Result<()> {
        self.tree.lock().find(who, path, access).map(drop)
    }

    async fn read_link(&self, _: &Caller, _: &Path) -> Result<PathBuf> {
        Err(Kind::Invalid.into())
    }

    async fn list(&self, who: &Caller, path: &Path) -> Result<Listing> {
        let tree = self.tree.lock();
        tree.find(who, path, Access::READ_OK)?;
        let children = tree.0.iter().filter(|(child, _)| child.parent() == Some(path));
        let entries = children.filter_map(|(child, node)| {
            Some(Ok(Listed {
                name: child.file_name()?.into(),
                kind: node.attr().kind,
                stamp: None,
            }))
        });
        Ok(stream::iter(entries.collect::<Vec<_>>()).boxed())
    }

    async fn usage(&self) -> Result<Usage> {
        Ok(Usage { total_bytes: 0, free_bytes: 0 })
    }

    async fn open(&self, who: &Caller, path: &Path) -> Result<Arc<dyn Source>> {
        self.tree.lock().file(who, path, Access::READ_OK)?.source()
    }

    async fn open_sink(&self, who: &Caller, path: &Path) -> Result<Box<dyn Sink>> {
        Ok(Box::new(self.tree.lock().file(who, path, Access::WRITE_OK)?.sink()))
    }

    async fn create(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<Box<dyn Sink>> {
        let node = Node::shared(who, FileKind::File, mode.masked(), self.block_size);
        self.tree.lock().add(who, path, node.clone())?;
        let mut sink = node.sink();
        sink.begin(0).await?;
        Ok(Box::new(sink))
    }

    async fn mkdir(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<()> {
        let node = Node::shared(who, FileKind::Directory, mode.masked(), self.block_size);
        self.tree.lock().add(who, path, node)
    }

    async fn remove(&self, who: &Caller, path: &Path, _: FileKind) -> Result<()> {
        let mut tree = self.tree.lock();
        tree.check_parent(who, path)?;
        tree.delete(path)
    }

    async fn rename(&self, who: &Caller, from: &Path, to: &Path, replace: bool) -> Result<()> {
        let mut tree = self.tree.lock();
        tree.check_parent(who, from)?;
        tree.check_parent(who, to)?;
        tree.find(who, from, Access::EXISTS)?;
        match tree.0.contains_key(to) {
            true if replace => tree.delete(to)?,
            true => return Err(Kind::Exists.into()),
            false => {}
        }
        let moved =
            |path: PathBuf| path.strip_prefix(from).map_or(path.clone(), |its| to.join(its));
        tree.0 = std::mem::take(&mut tree.0).into_iter().map(|(at, it)| (moved(at), it)).collect();
        Ok(())
    }

    async fn change(&self, who: &Caller, path: &Path, changes: Changes) -> Result<()> {
        let tree = self.tree.lock();
        let attr = &mut tree.find(who, path, Access::EXISTS)?.0.lock().version.attr;
        if attr.uid != who.uid && !who.is_operator() {
            return Err(Kind::NotPermitted.into());
        }
        *attr = changes.applied_to(*attr);
        Ok(())
    }
}

struct MemorySource {
    node: Shared,
    version: Version,
}

#[async_trait]
impl Source for MemorySource {
    fn version(&self) -> &Version {
        &self.version
    }

    /// Each chunk has what the file holds when it is asked for, which may be another version.
    async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        let (node, range) = (self.node.clone(), range.start as usize..range.end as usize);
        let chunks = range.clone().step_by(CHUNK_BYTES).map(move |start| {
            let node = node.alive()?;
            let chunk = node.bytes.get(start..range.end.min(start + CHUNK_BYTES));
            chunk.map(Bytes::copy_from_slice).ok_or(Kind::Store.because("the block is shorter"))
        });
        Ok(stream::iter(chunks).boxed())
    }

    async fn check(&self) -> Result<()> {
        (self.node.alive()?.version.key == self.version.key).then_some(()).ok_or(Kind::Stale.into())
    }
}

struct MemorySink {
    node: Shared,
    target: Target,
    /// Present from `begin` to `commit`, before which nobody else sees it.
    unsent: Option<Vec<u8>>,
    own: ContentKey,
}

#[async_trait]
impl Sink for MemorySink {
    fn target(&self) -> Target {
        self.target
    }

    async fn begin(&mut self, _: u64) -> Result<u64> {
        let mut node = self.node.alive()?;
        if std::mem::replace(&mut node.has_writer, true) {
            return Err(Kind::Busy.into());
        }
        (self.unsent, self.own) = (Some(Vec::new()), node.version.key);
        Ok(node.version.layout.len)
    }

    async fn write(&mut self, data: Bytes) -> Result<()> {
        self.unsent.as_mut().expect("a sink is written only once it has begun").extend(data);
        Ok(())
    }

    async fn commit(&mut self, _: bool) -> Result<()> {
        let Some(unsent) = self.unsent.take() else { return Ok(()) };
        let mut node = self.node.alive()?;
        node.has_writer = false;
        if !unsent.is_empty() {
            node.bytes.extend(unsent);
            node.note_change();
        }
        self.own = node.version.key;
        Ok(())
    }

    async fn abandon(&mut self) {
        self.node.0.lock().has_writer &= self.unsent.take().is_none();
    }

    async fn truncate(&mut self, len: u64) -> Result<()> {
        let mut node = self.node.alive()?;
        if node.has_writer {
            return Err(Kind::Busy.into());
        }
        if len < node.version.layout.len {
            node.bytes.truncate(len as usize);
            node.note_change();
        }
        Ok(())
    }

    async fn source(&self) -> Result<Arc<dyn Source>> {
        self.node.source()
    }

    fn vouches_for(&self, version: &Version) -> bool {
        self.own == version.key
    }
}
