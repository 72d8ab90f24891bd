//! How cached data leaves other than by LRU, and how it is kept from leaving.

use std::sync::Arc;
use std::time::Duration;

use memloop_proto::{ContentKey, Moved, Region};

use super::index::{Entry, Progress};
use super::ledger::{EntryId, SlotId};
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

    /// Frees all that is not open, pinned or not.
    pub fn empty(&self) -> Moved {
        let keys: Vec<_> = self.index.lock().entries.values().filter_map(|its| its.key).collect();
        let mut moved = Moved::default();
        for key in keys {
            self.unpin(key, &mut Moved::default());
            self.evict(key, &mut moved);
        }
        moved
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
        let is_idle = |(&id, entry): (&EntryId, &Entry)| {
            let is_held = entry.key.is_none_or(|key| index.held.dependent.contains(&key));
            let is_old = entry.region == Region::Variant && entry.last_used.elapsed() > variant_ttl;
            let is_open = || index.slots(id).into_iter().any(|slot| index.is_in_use(slot));
            (is_old && !is_held && !is_open()).then_some(id)
        };
        let idle: Vec<_> = index.entries.iter().filter_map(is_idle).collect();
        idle.into_iter().for_each(|entry| index.discard(entry));
        let condemned = index.entries.iter().flat_map(|(&entry, its)| {
            let splits =
                its.splits.iter().filter(|(_, state)| matches!(state, Progress::Condemned));
            splits.map(move |(&index, _)| SlotId { entry, index })
        });
        condemned.collect::<Vec<_>>().into_iter().for_each(|slot| index.reap(slot));
    }
}
