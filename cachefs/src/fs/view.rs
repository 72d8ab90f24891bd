//! What the readers of one inode see. They share the kernel's one length and one page cache, or one
//! backing file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;

use super::backing::Backing;
use super::lineage::Lineage;
use super::reader::Reader;
use crate::{Caller, Error, Kind, Result};

pub struct View {
    pub lineage: Arc<Lineage>,
    /// Set if they read by passthrough. The kernel allows no mix of the two ways.
    pub backing: Option<Arc<Backing>>,
    /// Each only grows, and `readable` first.
    pub readable: AtomicU64,
    pub shown: AtomicU64,
    /// Held while the kernel's pages are brought into line with a new length.
    pub resizing: tokio::sync::Mutex<()>,
    /// Set once a writer has made the inode that of another version.
    is_stale: AtomicBool,
}

/// One handle's way to the bytes of a view that has no backing file.
pub struct Follower {
    pub who: Caller,
    /// Of the version that was opened, or of a later one in its lineage.
    pub reader: Mutex<Option<Arc<Reader>>>,
}

impl Follower {
    pub fn new(who: &Caller, reader: Option<Reader>) -> Self {
        Follower { who: who.clone(), reader: reader.map(Arc::new).into() }
    }
}

pub fn changed() -> Error {
    Kind::Stale.because("the file changed while it was open")
}

impl View {
    pub fn new(lineage: Arc<Lineage>, backing: Option<Arc<Backing>>, len: u64) -> Arc<Self> {
        let (readable, shown) = (len.into(), len.into());
        let (resizing, is_stale) = Default::default();
        Arc::new(View { lineage, backing, readable, shown, resizing, is_stale })
    }

    /// The length that the kernel may be told.
    pub fn len(&self) -> u64 {
        self.shown.load(SeqCst)
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.load(SeqCst)
    }

    /// Returns whether it was not stale before.
    pub fn make_stale(&self) -> bool {
        !self.is_stale.swap(true, SeqCst)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_stale() { Err(changed()) } else { Ok(()) }
    }
}
