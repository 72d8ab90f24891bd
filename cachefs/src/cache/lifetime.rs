//! How cached data leaves other than by LRU, and how it is kept from leaving.

use std::sync::Arc;
use std::time::Duration;

use memloop_proto::{ContentKey, Moved, Region};

use super::ledger::SlotId;
use super::{Cache, Lease};
use crate::store::Source;

const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
/// Bounds the calls that one node makes to the NameNode to find deleted files.
const CHECKS_PER_SWEEP: usize = 32;

impl Cache {
    /// Forgets a version that the store no longer has, pinned or not.
    pub fn discard(&self, key: ContentKey) {
        let mut index = self.index.lock();
        if let Some(entry) = index.find(key) {
            index.discard(entry);
        }
    }

    /// Keeps the cached copy of a file whose key has changed though its bytes have not.
    pub fn rekey(&self, old: ContentKey, new: ContentKey) {
        let mut index = self.index.lock();
        if let (Some(entry), None) = (index.find(old), index.find(new)) {
            index.set_key(entry, Some(new));
        }
    }

    /// Frees whatever of a version is neither pinned nor open.
    pub fn evict(&self, key: ContentKey, moved: &mut Moved) {
        let mut index = self.index.lock();
        for id in index.find(key).map_or_else(Vec::new, |entry| index.slots(entry)) {
            let bytes = index.entry(id.entry).layout.split_len(id.index);
            if index.ledger.get(id).is_some_and(|slot| slot.pinned) {
                moved.pinned_bytes += bytes;
            } else if index.is_in_use(id) {
                moved.open_bytes += bytes;
            } else {
                moved.bytes += bytes;
                index.free(id);
            }
        }
    }

    pub fn pin(&self, lease: &Lease, source: &Arc<dyn Source>) {
        let mut index = self.index.lock();
        if lease.region == Region::Variant {
            index.set_region(lease.entry, Region::Invariant);
        }
        index.entry(lease.entry).watch = Some(source.clone());
        for id in lease.indexes.clone().map(|index| SlotId { entry: lease.entry, index }) {
            index.ledger.update(id, |slot| slot.pinned = true);
            index.report(id);
        }
    }

    pub fn unpin(&self, key: ContentKey, moved: &mut Moved) {
        let mut index = self.index.lock();
        for id in index.find(key).map_or_else(Vec::new, |entry| index.slots(entry)) {
            if index.ledger.get(id).is_some_and(|slot| slot.pinned) {
                moved.bytes += index.entry(id.entry).layout.split_len(id.index);
                index.entry(id.entry).watch = None;
                index.ledger.update(id, |slot| slot.pinned = false);
                index.report(id);
            }
        }
    }

    /// For ever: frees idle Variant data, data whose file is gone, and what was waiting for a
    /// mapping to end.
    pub(super) async fn sweep(self: Arc<Self>, variant_ttl: Duration) {
        let mut unchecked = Vec::new();
        loop {
            tokio::time::sleep(SWEEP_INTERVAL.min(variant_ttl)).await;
            self.expire(variant_ttl);
            if unchecked.is_empty() {
                let index = self.index.lock();
                let watched = index.entries.values().filter(|entry| entry.watch.is_some());
                unchecked.extend(watched.filter_map(|entry| entry.key));
            }
            for key in unchecked.split_off(unchecked.len().saturating_sub(CHECKS_PER_SWEEP)) {
                let watch = {
                    let index = self.index.lock();
                    index.find(key).and_then(|entry| index.entries[&entry].watch.clone())
                };
                if let Some(source) = watch
                    && source.is_gone().await
                {
                    self.discard(key);
                }
            }
        }
    }

    fn expire(&self, variant_ttl: Duration) {
        let mut index = self.index.lock();
        let (mut idle, mut unkeyed) = (Vec::new(), Vec::new());
        for (&id, entry) in &index.entries {
            match entry.key {
                None => unkeyed.extend(index.slots(id)),
                Some(key)
                    if entry.region == Region::Invariant || index.held.dependent.contains(&key) => {
                }
                Some(_) => idle.extend((entry.last_used.elapsed() > variant_ttl).then_some(id)),
            }
        }
        unkeyed.into_iter().for_each(|slot| index.reap(slot));
        for entry in idle {
            if !index.slots(entry).into_iter().any(|slot| index.is_in_use(slot)) {
                index.discard(entry);
            }
        }
    }
}
