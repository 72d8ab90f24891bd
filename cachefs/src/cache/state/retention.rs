//! How cached data leaves other than by LRU, and how it is kept from leaving.
//!
//! What may be exposed counts as in use, so `probe` it before `evict` or `expire`.

use std::collections::HashMap;
use std::time::Duration;

use memloop_proto::{ContentKey, Moved, Region};

use super::entries::Exposure;
use super::eviction;
use super::index::Index;
use super::ledger::{Quota, SlotId, Tenant};
use super::lifetimes::{Held, Lifetimes};

pub struct Retention<'a> {
    pub(super) index: &'a mut Index,
    pub(super) lifetimes: &'a mut Lifetimes,
}

impl Retention<'_> {
    /// Forgets a version that the store no longer has, pinned or not.
    pub fn discard(&mut self, key: ContentKey) {
        if let Some(entry) = self.index.entries.find(key) {
            self.index.discard(entry);
        }
    }

    /// Keeps the cached copy of a file whose key has changed though its bytes have not.
    pub fn rekey(&mut self, old: ContentKey, new: ContentKey) {
        if let (Some(entry), None) = (self.index.entries.find(old), self.index.entries.find(new)) {
            self.index.set_key(entry, Some(new));
            self.lifetimes.rekey(old, new);
        }
    }

    /// Frees whatever of a version is neither pinned nor in use.
    pub fn evict(&mut self, key: ContentKey, moved: &mut Moved) {
        for id in self.index.slots_with(key) {
            let (slot, entry) = (self.index.slot(id), &self.index.entries[id.entry]);
            let bytes = entry.layout.split_len(id.index);
            if slot.pinned {
                moved.pinned_bytes += bytes;
            } else if slot.is_in_use() || entry.exposure != Exposure::None {
                moved.open_bytes += bytes;
            } else {
                moved.bytes += bytes;
                self.index.condemn(id);
            }
        }
    }

    pub fn pin(&mut self, id: SlotId) {
        if self.index.entries[id.entry].region == Region::Variant {
            self.index.set_region(id.entry, Region::Invariant);
        }
        self.index.ledger.refresh(id, |slot| slot.pinned = true);
        self.index.report(id);
    }

    pub fn unpin(&mut self, key: ContentKey, moved: &mut Moved) {
        for id in self.index.slots_with(key) {
            if self.index.slot(id).pinned {
                moved.bytes += self.index.entries[id.entry].layout.split_len(id.index);
                self.index.ledger.refresh(id, |slot| slot.pinned = false);
                self.index.report(id);
            }
        }
    }

    pub fn set_held(&mut self, held: Held) {
        for key in self.lifetimes.set_held(held) {
            let Some(entry) = self.index.entries.find(key) else { continue };
            let is_held = self.lifetimes.is_held_invariant(key);
            self.index.set_region(entry, Region::Invariant);
            for slot in self.index.slots(entry) {
                self.index.ledger.update(slot, |slot| slot.held = is_held);
            }
        }
    }

    /// Whether the version is cached in a way that LRU would never end.
    pub fn outlasts_lru(&self, key: ContentKey) -> bool {
        self.index.entries.find(key).is_some_and(|id| {
            self.index.entries[id].region == Region::Variant
                || self.index.ledger.slots_of(id).any(|(_, slot)| slot.pinned)
        })
    }

    /// The Variant data that has not been read for `ttl`.
    pub fn expired(&mut self, ttl: Duration) -> Vec<ContentKey> {
        let entries = &self.index.entries;
        let in_variant =
            |key| entries.find(key).is_some_and(|id| entries[id].region == Region::Variant);
        self.lifetimes.expired(ttl, in_variant)
    }

    /// What a rule wants to be gone by now.
    pub fn overdue(&mut self) -> Vec<ContentKey> {
        let entries = &self.index.entries;
        self.lifetimes.overdue(|key| entries.find(key).is_some())
    }

    pub fn set_quotas(&mut self, quotas: HashMap<Tenant, Quota>) {
        self.index.ledger.quotas.set(quotas);
        self.trim_to_quotas();
    }

    pub fn trim_to_quotas(&mut self) {
        eviction::trim_to_quotas(self.index);
    }

    /// The indexes of a version's pinned splits.
    pub fn pinned(&self, key: ContentKey) -> Vec<u32> {
        let slots = self.index.slots_with(key).into_iter();
        slots.filter(|&id| self.index.slot(id).pinned).map(|id| id.index).collect()
    }

    pub fn expire(&mut self, key: ContentKey, ttl: Duration) {
        let Some(id) = self.index.entries.find(key) else { return };
        let entry = &self.index.entries[id];
        if self.lifetimes.has_expired(key, ttl)
            && (entry.region, entry.exposure) == (Region::Variant, Exposure::None)
            && self.index.ledger.slots_of(id).all(|(_, slot)| !slot.is_in_use())
        {
            self.index.discard(id);
        }
    }

    /// Starts to find out whether a process still has the version mapped.
    pub fn probe(&mut self, key: ContentKey) {
        if let Some(entry) = self.index.entries.find(key) {
            self.index.probe_unless_open(entry);
        }
    }

    pub fn is_probing(&self, key: ContentKey) -> bool {
        let exposure = self.index.entries.find(key).map(|id| self.index.entries[id].exposure);
        matches!(exposure, Some(Exposure::Probing | Exposure::ProbingInVain))
    }

    /// How many files were mapped when they were last probed.
    pub fn mapped_files(&self) -> usize {
        self.index.mapped_files()
    }

    /// Probes up to `most` of those again.
    pub fn probe_mapped(&mut self, most: usize) {
        self.index.probe_mapped(most);
    }

    pub fn is_probing_any(&self) -> bool {
        self.index.is_probing()
    }
}
