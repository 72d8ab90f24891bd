//! What the kernel has open.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dashmap::DashMap;
use tokio::sync::Mutex;

use super::backing::Backing;
use super::control::{Exchange, Ticket};
use super::listing::Cursor;
use super::status::Status;
use super::view::{Follower, View};
use super::writer::Writing;
use crate::{Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HandleId(pub u64);

pub(super) enum Handle {
    Read(Arc<View>, Follower),
    Write(Writing),
    Directory(Mutex<Cursor>),
    Control(Mutex<Exchange>),
    Ticket(Arc<Ticket>),
}

impl Handle {
    fn is_file(&self) -> bool {
        !matches!(self, Handle::Control(_) | Handle::Directory(_))
    }
}

/// How the kernel should carry out a handle's reads and writes.
pub enum Route {
    /// By passthrough.
    Kernel(Arc<Backing>),
    /// Through the page cache, which the open empties unless the pages are known to be right.
    PageCache { is_kept: bool },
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

pub(super) struct Handles {
    all: DashMap<HandleId, Arc<Handle>>,
    pub last_id: AtomicU64,
    status: Arc<Status>,
}

impl Handles {
    pub fn new(status: &Arc<Status>) -> Self {
        Handles { all: DashMap::new(), last_id: AtomicU64::new(0), status: status.clone() }
    }

    pub fn all(&self) -> Vec<(HandleId, Arc<Handle>)> {
        self.all.iter().map(|its| (*its.key(), its.value().clone())).collect()
    }

    pub fn add(&self, handle: Handle) -> HandleId {
        self.add_as(HandleId(self.last_id.fetch_add(1, Relaxed)), handle)
    }

    pub fn add_as(&self, id: HandleId, handle: Handle) -> HandleId {
        self.status.open_files.fetch_add(handle.is_file().into(), Relaxed);
        self.all.insert(id, Arc::new(handle));
        id
    }

    pub fn open(&self, handle: Handle, route: Route) -> Opened {
        Opened { handle: self.add(handle), route }
    }

    pub fn get(&self, id: HandleId) -> Result<Arc<Handle>> {
        Ok(self.all.get(&id).ok_or(Kind::BadHandle)?.clone())
    }

    pub fn remove(&self, id: HandleId) -> Result<Arc<Handle>> {
        let (_, handle) = self.all.remove(&id).ok_or(Kind::BadHandle)?;
        self.status.open_files.fetch_sub(handle.is_file().into(), Relaxed);
        Ok(handle)
    }
}
