//! What the readers of one inode see. They share the kernel's one length and one page cache, or one
//! backing file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use memloop_proto::ContentKey;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::backing::Backing;
use super::lineage::Lineage;
use super::reader::{Reader, SavedReader};
use super::saved::{Parts, Ref};
use super::stragglers::Stragglers;
use crate::cache::{Guard, SavedGuard, Tenant, allocated};
use crate::store::{Layout, Version};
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
    /// Whose hits its reads are.
    pub tenant: Tenant,
    /// Of the version that was opened, or of a later one in its lineage.
    pub reader: Mutex<Option<Arc<Reader>>>,
    /// Without passthrough: the version that was opened, if it is wholly cached, and its length.
    pub cached: Option<(Guard, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedFollower {
    who: Caller,
    tenant: Tenant,
    reader: Option<SavedReader>,
    cached: Option<(SavedGuard, u64)>,
}

impl SavedFollower {
    /// Without its reader or its guard, a follower opens the file by name, if that is still its own.
    pub async fn restore(self, backend: &Arc<Backend>) -> Follower {
        let reader = async { self.reader?.restore(backend).await }.await;
        let cached = async {
            let (guard, len) = self.cached?;
            Some((backend.cache.restore_guard(guard).await?, len))
        };
        Follower { cached: cached.await, tenant: self.tenant, ..Follower::new(&self.who, reader) }
    }
}

impl Follower {
    pub fn save(&self) -> SavedFollower {
        SavedFollower {
            who: self.who.clone(),
            tenant: self.tenant,
            reader: self.reader.lock().as_ref().map(|reader| reader.save()),
            cached: self.cached.as_ref().map(|(guard, len)| (guard.save(), *len)),
        }
    }

    pub fn new(who: &Caller, reader: Option<Reader>) -> Self {
        let reader = reader.map(Arc::new).into();
        Follower { who: who.clone(), tenant: Tenant::NONE, reader, cached: None }
    }
}

pub fn changed() -> Error {
    Kind::Stale.because("the file changed while it was open")
}

#[derive(Serialize, Deserialize)]
pub struct SavedView {
    lineage: Ref,
    backing: Option<Ref>,
    len: u64,
    is_stale: bool,
    key: ContentKey,
    kept_bytes: u64,
    paged_bytes: u64,
}

impl SavedView {
    pub fn restore(self, parts: &Parts) -> Option<Arc<View>> {
        let backing = self.backing.and_then(|backing| parts.backings.get(backing));
        // The kernel reads on from its file, but no other reader may join.
        let is_stale = self.is_stale || backing.is_some() != self.backing.is_some();
        let lineage = parts.lineages.get(self.lineage)?;
        let layout = Layout { len: self.len, ..lineage.tip().version.layout };
        let version = Version { key: self.key, layout, ..lineage.tip().version };
        let view = View::new(lineage, backing, &version, self.kept_bytes);
        view.is_stale.store(is_stale, SeqCst);
        view.paged_bytes.store(self.paged_bytes, SeqCst);
        Some(view)
    }
}

impl View {
    pub fn save(&self, parts: &mut Parts) -> SavedView {
        SavedView {
            lineage: parts.lineages.add(&self.lineage),
            backing: self.backing.as_ref().map(|backing| parts.backings.add(backing)),
            len: self.len(),
            is_stale: self.is_stale(),
            key: self.key,
            kept_bytes: self.kept_bytes,
            paged_bytes: self.paged_bytes.load(SeqCst),
        }
    }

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
