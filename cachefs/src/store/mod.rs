//! The store: where files really live.
//!
//! Every call is made as the caller, so the store alone decides who may do what. Paths are
//! relative to the store's root. Every call ends within a deadline.

mod dir;
#[cfg(test)]
pub(crate) mod faulty;
mod hdfs;
pub(crate) mod lost;
#[cfg(test)]
pub(crate) mod memory;
mod view;

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
pub use hdfs::{HadoopConf, HdfsStore, HdfsUri, Limit};
pub use memloop_proto::Layout;
use memloop_proto::{ContentKey, FileInfo, FileRef};
use rustix::fs::Access;
use serde::{Deserialize, Serialize};
pub use view::{Link, MountTable};

use crate::{Caller, Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Directory,
    Symlink,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attr {
    pub kind: FileKind,
    pub len: u64,
    pub mode: u16,
    pub uid: u32,
    pub gid: u32,
    #[serde(with = "crate::saving::time")]
    pub mtime: SystemTime,
    #[serde(with = "crate::saving::time")]
    pub atime: SystemTime,
}

impl Attr {
    /// Differs once the file's length or time does.
    pub fn stamp(&self) -> u64 {
        stamp_of(self.len, self.mtime)
    }
}

/// The same in every release, since one daemon hands it to the next.
fn stamp_of(len: u64, mtime: SystemTime) -> u64 {
    let since = mtime.duration_since(UNIX_EPOCH).unwrap_or_else(|before| before.duration());
    (since.as_nanos() as u64).rotate_left(32) ^ len
}

/// All that the cache needs to know of a version.
#[derive(Clone, Copy, Debug)]
pub struct Content {
    pub key: ContentKey,
    pub layout: Layout,
    pub cacheable: bool,
}

/// What a store can say of a file's current version in one call. The file may be encrypted.
pub struct Located {
    pub key: ContentKey,
    /// `None` if only `Store::open` can tell.
    pub layout: Option<Layout>,
    pub is_closed: bool,
    /// The store's own answer, if Hadoop's client could read the file from it as the caller's alias.
    pub blocks: Option<String>,
}

/// One version of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub key: ContentKey,
    pub file_id: u64,
    pub layout: Layout,
    /// False for a file that is still being written, or is encrypted.
    pub cacheable: bool,
    pub attr: Attr,
}

impl Version {
    pub fn content(&self) -> Content {
        Content { key: self.key, layout: self.layout, cacheable: self.cacheable }
    }

    /// How to name this version to a node, for `user`.
    pub fn info(&self, at: HdfsUri, user: &str) -> FileInfo {
        let (store, path) = (at.authority, at.path.to_string_lossy().into_owned());
        FileInfo {
            file: Some(FileRef { path, key: self.key.to_string(), user: user.to_owned(), store }),
            length: self.layout.len,
            block_size: self.layout.block_size,
            cacheable: self.cacheable,
            cached: Vec::new(),
        }
    }
}

/// The mode that a caller wants for something new.
#[derive(Clone, Copy, Debug)]
pub struct NewMode {
    pub wanted: u16,
    /// It does not apply in a directory that has a default ACL.
    pub umask: u16,
}

impl NewMode {
    pub fn masked(self) -> u16 {
        self.wanted & !self.umask
    }
}

/// Attributes to set; `None` leaves one alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Changes {
    pub mode: Option<u16>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mtime: Option<SystemTime>,
    pub atime: Option<SystemTime>,
}

impl Changes {
    pub fn applied_to(self, attr: Attr) -> Attr {
        Attr {
            mode: self.mode.unwrap_or(attr.mode),
            uid: self.uid.unwrap_or(attr.uid),
            gid: self.gid.unwrap_or(attr.gid),
            mtime: self.mtime.unwrap_or(attr.mtime),
            atime: self.atime.unwrap_or(attr.atime),
            ..attr
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

pub type Listing = BoxStream<'static, Result<Listed>>;

pub struct Listed {
    pub name: OsString,
    pub kind: FileKind,
    /// As `Attr::stamp`, if the listing tells at no cost.
    pub stamp: Option<u64>,
}

/// How a later daemon finds a file again that this one has open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bookmark {
    /// The namespace; empty for a directory.
    pub store: String,
    /// Absolute in that.
    #[serde(with = "crate::saving::name")]
    pub path: PathBuf,
    hdfs: Option<hdfs::Mark>,
}

/// One of the HDFS namespaces below a mount table.
pub struct Namespace {
    /// All that mean it in a URI, with its usual one first.
    pub names: Vec<String>,
    /// Whose root is the namespace's own.
    pub store: Arc<dyn Store>,
}

impl Namespace {
    pub fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|its| memloop_proto::is_same_store(its, name))
    }
}

/// Tells the stores of one node apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoreId(u32);

#[async_trait]
pub trait Store: Send + Sync {
    fn uri(&self) -> &str;
    fn id(&self) -> StoreId {
        StoreId(crc32c::crc32c(self.uri().as_bytes()))
    }
    /// Where the root is in the store's own namespace.
    fn root(&self) -> &Path;
    /// Where a file really is. The namespace is named only if the store has several.
    fn uri_of(&self, path: &Path) -> HdfsUri {
        HdfsUri { authority: String::new(), path: self.root().join(path) }
    }
    /// None unless the store is a mount table.
    fn namespaces(&self) -> &[Namespace] {
        &[]
    }
    /// The user that the store takes the caller for.
    async fn user_of(&self, who: &Caller) -> String {
        who.with_alias("").hdfs_name().await
    }
    /// False if rename and chmod give a file a new key.
    fn keys_survive_rename(&self) -> bool;
    /// Lets the store keep notes in the cache directory, and tidy up after a daemon that crashed.
    fn resume(&self, _cache_dir: &Path) {}

    async fn stat(&self, who: &Caller, path: &Path) -> Result<Attr>;
    async fn check_access(&self, who: &Caller, path: &Path, access: Access) -> Result<()>;
    async fn read_link(&self, who: &Caller, path: &Path) -> Result<PathBuf>;
    async fn list(&self, who: &Caller, path: &Path) -> Result<Listing>;
    async fn usage(&self) -> Result<Usage>;

    /// The current version, if `who` may read it.
    async fn open(&self, who: &Caller, path: &Path) -> Result<Arc<dyn Source>>;
    /// The same in one call, with the blocks of the first `listed_bytes`. `None` if the store has no
    /// cheaper way than `open`.
    async fn locate(&self, _: &Caller, _: &Path, _listed_bytes: u64) -> Result<Option<Located>> {
        Ok(None)
    }
    /// An existing file, if `who` may write it. Nothing changes until the sink is used.
    async fn open_sink(&self, who: &Caller, path: &Path) -> Result<Box<dyn Sink>>;
    /// A new, empty file. Its sink has begun.
    async fn create(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<Box<dyn Sink>>;

    /// What an earlier daemon had open. Nobody's permission is asked, nor whether it has changed.
    async fn reopen(&self, _: &Bookmark, _: Version) -> Result<Arc<dyn Source>> {
        Err(Kind::Unsupported.into())
    }
    /// The same, for a sink that had not begun.
    async fn reopen_sink(&self, _: &Caller, _: &Bookmark, _: Target) -> Result<Box<dyn Sink>> {
        Err(Kind::Unsupported.into())
    }

    async fn mkdir(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<()>;
    async fn remove(&self, who: &Caller, path: &Path, kind: FileKind) -> Result<()>;
    async fn rename(&self, who: &Caller, from: &Path, to: &Path, replace: bool) -> Result<()>;
    async fn change(&self, who: &Caller, path: &Path, changes: Changes) -> Result<()>;
}

/// A version that is open for reading. It follows the file through a rename.
#[async_trait]
pub trait Source: Send + Sync {
    fn version(&self) -> &Version;
    fn bookmark(&self) -> Bookmark {
        Bookmark::default()
    }
    /// Fails if the version can only be described.
    fn check_readable(&self) -> Result<()> {
        Ok(())
    }
    /// The bytes of `range`. They belong to this version only if a later `check` passes.
    async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>>;
    /// Fails with `Stale` if the file has changed.
    async fn check(&self) -> Result<()>;
    /// Whether the file has changed or has been deleted. False when the store does not say.
    async fn is_gone(&self) -> bool {
        self.check().await.is_err_and(|error| error.kind == Kind::Stale)
    }
    /// Whether it keeps one of the daemon's file descriptors open.
    fn holds_descriptor(&self) -> bool {
        false
    }
    /// For each split, the hosts that store it.
    async fn replica_hosts(&self) -> Result<Vec<Vec<String>>> {
        Ok(Vec::new())
    }
}

/// A version that is known by its path and key, and has not been opened.
#[async_trait]
pub trait Unopened: Send + Sync {
    /// Fails with `Stale` unless the path still leads to it.
    async fn check(&self) -> Result<()>;
    /// The same, and opens it.
    async fn open(&self) -> Result<Arc<dyn Source>>;
}

/// What a sink knew of its file when it was opened.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Target {
    pub file_id: u64,
    pub layout: Layout,
}

/// A file that is open for adding to its end. It follows the file through a rename.
#[async_trait]
pub trait Sink: Send + Sync {
    fn target(&self) -> Target;
    fn bookmark(&self) -> Bookmark {
        Bookmark::default()
    }
    /// Takes the right to append, until `commit` or `abandon`. Returns the file's length.
    /// If that is not `expected_len`, a store may have to change the file's time to go on.
    async fn begin(&mut self, expected_len: u64) -> Result<u64>;
    async fn write(&mut self, data: Bytes) -> Result<()>;
    /// After this, every other client reads what was written. `durable` also syncs the disks.
    async fn commit(&mut self, durable: bool) -> Result<()>;
    /// Gives up the right to append after a failure.
    async fn abandon(&mut self);
    /// Shortens a file on which the sink has not begun.
    async fn truncate(&mut self, len: u64) -> Result<()>;
    async fn source(&self) -> Result<Arc<dyn Source>>;
    /// Whether `version` is the file just as this sink found it at `begin`, or else left it at
    /// `commit`, with no other client's change in between. The caller compares the length.
    fn vouches_for(&self, version: &Version) -> bool;
}

#[derive(Clone, Debug)]
pub enum Location {
    Hdfs(HdfsUri),
    /// A ViewFs mount table, named by the URI's authority.
    View(HdfsUri),
    Directory(PathBuf),
}

#[derive(Clone, Debug, Default)]
pub struct StoreOptions {
    /// The NameNode's HTTP address, where Hadoop's configuration does not give it.
    pub webhdfs: Option<String>,
    /// The certificates to trust for that address.
    pub webhdfs_ca: Option<PathBuf>,
    /// Under Kerberos. Without it, the login is `kinit`'s.
    pub keytab: Option<PathBuf>,
    /// Without it, the keytab's first.
    pub principal: Option<String>,
    /// For new HDFS files, and for every file of a directory.
    pub block_size: Option<u64>,
}

impl Location {
    pub fn parse(text: &Path) -> Result<Location> {
        match text.to_str().filter(|text| text.contains("://") || text.starts_with("hdfs:")) {
            Some(uri) if uri.starts_with("viewfs://") => {
                uri.replacen("viewfs", "hdfs", 1).parse().map(Location::View).map_err(|_| {
                    Kind::Invalid.because(format_args!("'{uri}' is not as in viewfs://TABLE/PATH"))
                })
            }
            Some(uri) => uri.parse().map(Location::Hdfs),
            None => Ok(Location::Directory(text.to_owned())),
        }
    }

    /// Connects, and checks that the root is a directory.
    pub async fn connect(&self, options: &StoreOptions) -> Result<Arc<dyn Store>> {
        let store: Arc<dyn Store> = match self {
            Location::Hdfs(uri) => Arc::new(HdfsStore::connect(uri, options).await?),
            Location::View(uri) => Arc::new(view::ViewStore::connect(uri, options).await?),
            Location::Directory(path) => Arc::new(dir::DirStore::new(path, options)?),
        };
        let root = store.stat(Caller::this_process(), Path::new("")).await;
        match root.map_err(|error| error.during(format_args!("the store {}", store.uri())))?.kind {
            FileKind::Directory => Ok(store),
            _ => Err(Kind::NotDirectory
                .because(format_args!("the store {} is not a directory", store.uri()))),
        }
    }
}
