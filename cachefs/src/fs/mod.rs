//! What the filesystem's operations mean. Nothing here knows `fuser`.
//!
//! `FileSystem` has one method for each request of the kernel: those on names in `namespace`, on
//! attributes in `attributes`, and on handles in `files`. It keeps nothing but its parts.
//!
//! `docs/semantics.md` states the promises; the one that shapes this module is that every open
//! asks the store, as the caller, for permission and for the current version.

mod admission;
mod attributes;
mod backend;
mod backing;
mod control;
mod files;
mod following;
mod handles;
mod ino;
mod inodes;
mod kept_pages;
mod kernel;
mod kernel_len;
mod lineage;
mod listing;
mod names;
mod namespace;
mod opens;
mod paths;
mod pins;
mod readahead;
mod reader;
mod reopens;
mod retries;
mod saved;
mod spool;
mod status;
mod stragglers;
mod view;
mod writer;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use memloop_net::metrics::Latencies;
use memloop_proto::NodeStatus;
use parking_lot::Mutex;

pub use self::backend::Backend;
pub use self::control::Control;
use self::following::Following;
use self::handles::{Handle, Handles};
pub use self::handles::{HandleId, Opened, Route};
pub use self::ino::Ino;
use self::inodes::Inodes;
pub use self::inodes::Stat;
pub use self::kernel::{Kernel, Registration};
use self::opens::Opens;
use self::paths::Paths;
pub use self::pins::pin_again;
pub use self::saved::SavedFileSystem;
pub use self::status::Restart;
use self::status::Status;
use self::writer::Writer;
use crate::store::{Attr, Store};

const KEPT_PAGES_INTERVAL: Duration = Duration::from_millis(500);

pub struct FileSystem {
    pub backend: Arc<Backend>,
    pub status: Arc<Status>,
    pub control: Arc<Control>,
    pub metadata_ttl: Duration,
    /// Unset until the mount is made.
    pub notifier: OnceLock<Box<dyn Kernel>>,
    pub operations: Latencies,
    /// Each request that is waiting for something has a clone.
    pub under_way: Arc<()>,
    pub started: SystemTime,
    inodes: Arc<Mutex<Inodes>>,
    paths: Paths,
    handles: Handles,
}

impl FileSystem {
    pub fn new(backend: Backend, root: Attr, identity: NodeStatus, metadata_ttl: Duration) -> Self {
        let (backend, inodes) = (Arc::new(backend), Arc::new(Mutex::new(Inodes::new(root))));
        let status = Status::new(&backend, identity);
        FileSystem {
            control: Control::new(&backend, &status),
            paths: Paths::new(&inodes),
            handles: Handles::new(&status),
            notifier: OnceLock::new(),
            operations: Latencies::default(),
            under_way: Arc::default(),
            started: SystemTime::now(),
            backend,
            status,
            metadata_ttl,
            inodes,
        }
    }

    fn store(&self) -> &dyn Store {
        &*self.backend.store
    }

    fn following(&self) -> Following<'_> {
        let FileSystem { backend, inodes, paths, notifier, .. } = self;
        Following { backend, inodes, paths, kernel: notifier.get().map(|kernel| &**kernel) }
    }

    fn opens(&self) -> Opens<'_> {
        let FileSystem { status, handles, metadata_ttl, .. } = self;
        Opens { following: self.following(), status, handles, metadata_ttl: *metadata_ttl }
    }

    /// Never returns.
    pub async fn tend_kept_pages(self: Arc<Self>) {
        loop {
            tokio::time::sleep(KEPT_PAGES_INTERVAL).await;
            self.opens().review_kept_pages();
        }
    }

    pub fn kernel(&self, tell: impl FnOnce(&dyn Kernel)) {
        if let Some(kernel) = self.notifier.get() {
            tell(&**kernel);
        }
    }

    fn writer_of(&self, ino: Ino) -> Option<Arc<Writer>> {
        self.inodes.lock().get(ino).ok()?.writer.upgrade()
    }
}
