//! What the filesystem's operations mean. Nothing here knows `fuser`.
//!
//! `docs/semantics.md` states the promises; the one that shapes this module is that every open
//! asks the store, as the caller, for permission and for the current version.

mod accounts;
mod attributes;
mod control;
mod files;
mod inodes;
mod kernel_len;
mod lineage;
mod listing;
mod namespace;
mod paths;
mod reader;
mod retries;
mod spool;
mod tickets;
mod view;
mod writer;

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use dashmap::DashMap;
use memloop_proto::metrics::Latencies;
use memloop_proto::{MapReport, NodeStatus, Read};
use parking_lot::Mutex;
use procfs::Current;
use tokio::task::JoinHandle;

use self::inodes::Inodes;
pub use self::inodes::{Ino, Stat};
use self::paths::Paths;
use self::tickets::{Ticket, Tickets};
use self::view::{Follower, View};
use self::writer::{Writer, Writing};
use crate::cache::{Cache, Lease};
use crate::store::{Attr, Store};
use crate::{Kind, Result};

/// What the filesystem may tell the kernel unasked.
pub trait Kernel: Send + Sync {
    fn forget_attributes(&self, ino: Ino);
    /// Puts bytes into the page cache, and lengthens the file to hold them.
    fn store(&self, ino: Ino, offset: u64, data: Vec<u8>) -> JoinHandle<()>;
    /// Drops the pages from the one that holds byte `from`. This goes on if nobody waits for it.
    fn forget_pages(&self, ino: Ino, from: u64) -> JoinHandle<()>;
}

pub struct Backend {
    pub store: Arc<dyn Store>,
    pub cache: Arc<Cache>,
    pub store_bytes_written: AtomicU64,
}

/// Cached bytes that the kernel can read without the daemon.
pub struct Backing {
    /// The kernel's id for the file, which is the FUSE layer's business. It ends before the lease.
    pub registration: OnceLock<Box<dyn Any + Send + Sync>>,
    pub lease: Lease,
    /// Where its bytes end. They grow if its readers follow a writer.
    len: tokio::sync::Mutex<u64>,
}

impl Backing {
    fn new(lease: Lease, len: u64) -> Arc<Self> {
        Arc::new(Backing { registration: OnceLock::new(), lease, len: len.into() })
    }

    /// For when the kernel has refused the file after all.
    async fn read(&self, within: Range<u64>, size: u32) -> Result<Vec<u8>> {
        let mut data = vec![0; within.end.saturating_sub(within.start).min(size.into()) as usize];
        self.lease.read(within.start, &mut data).await.map(|()| data)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HandleId(pub u64);

enum Handle {
    Read(Arc<View>, Follower),
    Write(Writing),
    Directory(tokio::sync::Mutex<listing::Cursor>),
    Control(tokio::sync::Mutex<control::Exchange>),
    Ticket(Arc<Ticket>),
}

/// How the kernel should carry out a handle's reads and writes.
pub enum Route {
    /// By passthrough.
    Kernel(Arc<Backing>),
    PageCache,
    /// Each call comes to the daemon as it is.
    Direct,
    /// The same, and each close too.
    Write,
    /// The same as `Direct`, with no position.
    Stream,
}

pub struct Opened {
    pub handle: HandleId,
    pub route: Route,
}

pub struct FileSystem {
    pub backend: Arc<Backend>,
    pub metadata_ttl: Duration,
    pub passthrough: AtomicBool,
    pub notifier: OnceLock<Box<dyn Kernel>>,
    pub operations: Latencies,
    unreported_reads: Mutex<Vec<Read>>,
    unreported_maps: Mutex<Vec<MapReport>>,
    /// The parts of the status that never change.
    identity: NodeStatus,
    started: SystemTime,
    inodes: Mutex<Inodes>,
    paths: Paths,
    handles: DashMap<HandleId, Arc<Handle>>,
    last_handle: AtomicU64,
    tickets: Tickets,
    passthrough_opens: AtomicU64,
    daemon_opens: AtomicU64,
}

impl FileSystem {
    pub fn new(backend: Backend, root: Attr, identity: NodeStatus, metadata_ttl: Duration) -> Self {
        FileSystem {
            backend: Arc::new(backend),
            metadata_ttl,
            passthrough: AtomicBool::new(false),
            notifier: OnceLock::new(),
            operations: Latencies::default(),
            unreported_reads: Mutex::default(),
            unreported_maps: Mutex::default(),
            identity,
            started: SystemTime::now(),
            inodes: Mutex::new(Inodes::new(root)),
            paths: Paths::default(),
            handles: DashMap::new(),
            last_handle: AtomicU64::new(0),
            tickets: Tickets::default(),
            passthrough_opens: AtomicU64::new(0),
            daemon_opens: AtomicU64::new(0),
        }
    }

    pub fn status(&self) -> NodeStatus {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runnable = procfs::LoadAverage::current().map_or(0.0, |load| load.one);
        let mut status = NodeStatus {
            passthrough: self.passthrough.load(Relaxed),
            load: f64::from(runnable) / cores as f64,
            store_bytes_written: self.backend.store_bytes_written.load(Relaxed),
            passthrough_opens: self.passthrough_opens.load(Relaxed),
            daemon_opens: self.daemon_opens.load(Relaxed),
            ..self.identity.clone()
        };
        self.backend.cache.describe(&mut status);
        status
    }

    fn store(&self) -> &dyn Store {
        &*self.backend.store
    }

    pub fn kernel(&self, tell: impl FnOnce(&dyn Kernel)) {
        if let Some(kernel) = self.notifier.get() {
            tell(&**kernel);
        }
    }

    fn writer_of(&self, ino: Ino) -> Option<Arc<Writer>> {
        self.inodes.lock().get(ino).ok()?.writer.upgrade()
    }

    /// The files and tickets that are open.
    fn open_files(&self) -> u64 {
        let is_file =
            |handle: &Handle| !matches!(handle, Handle::Control(_) | Handle::Directory(_));
        self.handles.iter().filter(|handle| is_file(handle)).count() as u64
    }

    fn add_handle(&self, handle: Handle) -> HandleId {
        let id = HandleId(self.last_handle.fetch_add(1, Relaxed));
        self.handles.insert(id, Arc::new(handle));
        id
    }

    fn opened(&self, handle: Handle, route: Route) -> Opened {
        Opened { handle: self.add_handle(handle), route }
    }

    fn handle(&self, id: HandleId) -> Result<Arc<Handle>> {
        Ok(self.handles.get(&id).ok_or(Kind::BadHandle)?.clone())
    }
}
