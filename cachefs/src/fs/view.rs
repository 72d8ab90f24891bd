//! What the readers of one inode see. They share the kernel's one length and one page cache, or one
//! backing file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use memloop_proto::ContentKey;
use parking_lot::Mutex;

use super::backing::Backing;
use super::lineage::Lineage;
use super::reader::Reader;
use super::stragglers::Stragglers;
use crate::cache::{Guard, allocated};
use crate::store::Version;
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
    pub stragglers: Stragglers,
    first_len: u64,
    /// Set once a writer has made the inode that of another version.
    is_stale: AtomicBool,
    /// Of the version that it began with.
    key: ContentKey,
    /// How much of that version the kernel's pages held already.
    pub kept_bytes: u64,
    /// What its readers have brought into the pages since.
    pub paged_bytes: AtomicU64,
}

/// One handle's way to the bytes of a view that has no backing file.
pub struct Follower {
    pub who: Caller,
    /// Of the version that was opened, or of a later one in its lineage.
    pub reader: Mutex<Option<Arc<Reader>>>,
    /// Without passthrough: the version that was opened, if it is wholly cached, and its length.
    pub cached: Option<(Guard, u64)>,
}

impl Follower {
    pub fn new(who: &Caller, reader: Option<Reader>) -> Self {
        Follower { who: who.clone(), reader: reader.map(Arc::new).into(), cached: None }
    }
}

pub fn changed() -> Error {
    Kind::Stale.because("the file changed while it was open")
}

impl View {
    pub fn new(
        lineage: Arc<Lineage>,
        backing: Option<Arc<Backing>>,
        version: &Version,
        kept_bytes: u64,
    ) -> Arc<Self> {
        Arc::new(View {
            lineage,
            backing,
            readable: version.layout.len.into(),
            shown: version.layout.len.into(),
            resizing: Default::default(),
            stragglers: Default::default(),
            first_len: version.layout.len,
            is_stale: false.into(),
            key: version.key,
            kept_bytes,
            paged_bytes: 0.into(),
        })
    }

    /// The version that all the inode's pages are of, if that is certain, and how much they hold. A
    /// read shows that an open has got far enough for the kernel to drop any older ones.
    pub fn pages(&self) -> Option<(ContentKey, u64)> {
        let (tip, bytes) = (self.lineage.tip(), self.kept_bytes + self.paged_bytes.load(SeqCst));
        let is_untouched = tip.writer.is_none() && !tip.has_ended && !self.is_stale();
        (is_untouched && bytes > 0).then(|| (self.key, allocated(bytes.min(self.len()))))
    }

    /// The length that the kernel may be told.
    pub fn len(&self) -> u64 {
        self.shown.load(SeqCst)
    }

    /// If so, each read at the end must ask for the length, so that `stragglers` knows its thread.
    pub fn is_growing_in_pages(&self) -> bool {
        self.backing.is_none() && self.readable.load(SeqCst) > self.first_len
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
