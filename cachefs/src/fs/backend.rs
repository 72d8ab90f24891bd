//! What readers and writers work on.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::readahead::Readahead;
use crate::Caller;
use crate::cache::{Cache, Draft, Origin};
use crate::rules::Rules;
use crate::store::{HdfsUri, Source, Store, StoreId};

pub struct Backend {
    pub store: Arc<dyn Store>,
    pub cache: Arc<Cache>,
    pub rules: Arc<Rules>,
    pub(super) readahead: Arc<Readahead>,
    pub(super) store_bytes_written: AtomicU64,
    store_id: StoreId,
}

impl Backend {
    pub fn new(store: Arc<dyn Store>, cache: Arc<Cache>) -> Self {
        let (readahead, store_bytes_written) = Default::default();
        let rules = Rules::new(&store, &cache);
        Backend { store_id: store.id(), store, cache, rules, readahead, store_bytes_written }
    }

    /// Of a file that `who` reads or writes. Its place is asked for only if a rule may depend on it.
    pub async fn origin(&self, who: &Caller, place: impl FnOnce() -> HdfsUri) -> Origin {
        let treatment = self.rules.treatment(who, place).await;
        Origin { owner: who.uid, store: self.store_id, treatment }
    }

    /// Returns whether the draft has become the cached copy of `source`.
    pub fn publish(
        &self,
        draft: Draft,
        source: &Arc<dyn Source>,
        origin: Origin,
        is_private: bool,
    ) -> bool {
        let is_published = self.cache.publish(draft, &**source, origin, is_private);
        if is_published && self.store.keys_survive_rename() {
            self.cache.watch(source);
        }
        is_published
    }
}
