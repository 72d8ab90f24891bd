//! What readers and writers work on.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::readahead::Readahead;
use crate::cache::{Cache, Draft, Origin};
use crate::store::{Source, Store, StoreId};

pub struct Backend {
    pub store: Arc<dyn Store>,
    pub cache: Arc<Cache>,
    pub(super) readahead: Arc<Readahead>,
    pub(super) store_bytes_written: AtomicU64,
    store_id: StoreId,
}

impl Backend {
    pub fn new(store: Arc<dyn Store>, cache: Arc<Cache>) -> Self {
        let (readahead, store_bytes_written) = Default::default();
        Backend { store_id: store.id(), store, cache, readahead, store_bytes_written }
    }

    /// Of what this uid reads or writes.
    pub fn origin(&self, owner: u32) -> Origin {
        Origin { owner, store: self.store_id }
    }

    /// Returns whether the draft has become the cached copy of `source`.
    pub fn publish(&self, draft: Draft, source: &Arc<dyn Source>, is_private: bool) -> bool {
        let is_published = self.cache.publish(draft, &**source, is_private);
        if is_published && self.store.keys_survive_rename() {
            self.cache.watch(source);
        }
        is_published
    }
}
