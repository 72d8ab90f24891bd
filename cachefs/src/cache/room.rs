//! Making room: carries out the ledger's choice of victims. Memory moves to disk, disk leaves.

use std::sync::Arc;

use memloop_proto::{Region, Tier};
use parking_lot::MutexGuard;

use super::index::{Index, Progress};
use super::ledger::{Claim, SlotId};
use super::{Cache, tiers};

/// Others may take the room that has just been made, but not for ever.
const ATTEMPTS: usize = 8;

impl Cache {
    /// Calls `attempt` until it succeeds, making room for `claim` in between.
    pub(super) async fn with_room<T>(
        self: &Arc<Self>,
        claim: Claim,
        mut attempt: impl FnMut(&mut Index) -> Option<T>,
    ) -> Option<T> {
        if let Some(done) = attempt(&mut self.index.lock()) {
            return Some(done);
        }
        // One at a time, so that two misses on one split do not both evict for it.
        let _turn = self.making_room.lock().await;
        for _ in 0..ATTEMPTS {
            let victims = {
                let mut index = self.index.lock();
                if let Some(done) = attempt(&mut index) {
                    return Some(done);
                }
                index.victims(claim)?
            };
            let cache = self.clone();
            let displace = move || victims.into_iter().for_each(|slot| cache.displace(slot));
            tokio::task::spawn_blocking(displace).await.ok()?;
        }
        None
    }

    pub(super) fn displace(&self, slot: SlotId) {
        if !self.relocate(slot, Tier::Disk) {
            self.index.lock().free_if_movable(slot);
        }
    }

    /// A split that was chosen may since have become part of a draft, which alone may move it.
    pub(super) fn relocate(&self, id: SlotId, to: Tier) -> bool {
        let index = self.index.lock();
        !index.is_drafted(id) && Cache::transfer(index, id, to)
    }

    /// Copies a split to the other tier, and frees its old place unless it was opened meanwhile.
    /// Room is made on disk, but not in memory.
    pub(super) fn transfer(mut index: MutexGuard<Index>, id: SlotId, to: Tier) -> bool {
        let Some(slot) = index.ledger.get(id).copied() else { return false };
        let (from, claim) = (slot.claim.tier, Claim { tier: to, ..slot.claim });
        let may_move = |index: &Index| match to {
            Tier::Disk => index.is_movable(id),
            Tier::Memory => !index.is_in_use(id),
        };
        let is_complete = |index: &Index| matches!(index.progress(id), Some(Progress::Complete));
        if from == to || !is_complete(&index) || !may_move(&index) {
            return false;
        }
        let victims = index.victims(claim).filter(|victims| to == Tier::Disk || victims.is_empty());
        let Some(victims) = victims else { return false };
        victims.into_iter().for_each(|victim| index.free(victim));
        let Ok(old) = index.file(id.entry, from) else { return false };
        let Ok(new) = index.enter(id.entry, to) else { return false };
        let range = index.entry(id.entry).layout.range(id.index);
        index.ledger.reserve(claim);
        index.ledger.add_leases(id, 1);

        let copied = MutexGuard::unlocked(&mut index, || tiers::scan(&old, Some(&new), range))
            .inspect_err(|error| {
                tracing::warn!("cannot move a split to {}: {error}", to.name());
                // Memory can be full too, but has no other fault.
                if to == Tier::Disk || error.kind() != std::io::ErrorKind::StorageFull {
                    index.note_error(Tier::Disk, error);
                }
            });

        index.ledger.add_leases(id, -1);
        index.ledger.unreserve(claim);
        let sound =
            copied.ok().filter(|checksum| from == Tier::Memory || *checksum == slot.checksum);
        let moved = sound.filter(|_| is_complete(&index) && may_move(&index));
        if let Some(checksum) = moved {
            index.ledger.update(id, |slot| slot.move_to(to, checksum));
            index.report(id);
        }
        index.leave(id, if moved.is_some() { from } else { to });
        if from == Tier::Disk && sound.is_none() {
            tracing::warn!("a split on disk is damaged, and will be fetched again");
            index.condemn(id);
        }
        index.reap(id);
        moved.is_some()
    }
}

impl Index {
    fn victims(&self, claim: Claim) -> Option<Vec<SlotId>> {
        self.ledger.victims(claim, |slot| self.is_mapped(slot.entry))
    }

    pub(super) fn free_if_movable(&mut self, id: SlotId) {
        if self.is_movable(id) && !self.is_drafted(id) {
            self.free(id);
        }
    }

    fn is_drafted(&self, id: SlotId) -> bool {
        matches!(self.progress(id), Some(Progress::Complete))
            && self.entries[&id.entry].key.is_none()
    }

    fn is_movable(&self, id: SlotId) -> bool {
        self.ledger.get(id).is_some_and(|slot| !slot.pinned) && !self.is_in_use(id)
    }

    /// Published Variant splits in a tier that could leave and add up to `bytes`, the oldest first.
    /// No claim of the cache's own displaces them, but they are only copies.
    pub(super) fn spare_variant(&self, tier: Tier, mut bytes: u64) -> Vec<SlotId> {
        let published = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.region == Region::Variant && entry.key.is_some());
        let slots = published.flat_map(|(&id, _)| self.slots(id));
        let mut slots: Vec<_> = slots.filter_map(|id| Some((id, self.ledger.get(id)?))).collect();
        slots.sort_by_key(|(_, slot)| slot.last_used);
        let spare =
            slots.into_iter().filter(|(id, slot)| slot.claim.tier == tier && self.is_movable(*id));
        let needed = spare.take_while(|(_, slot)| {
            let missing = bytes;
            bytes = bytes.saturating_sub(slot.claim.bytes);
            missing > 0
        });
        needed.map(|(id, _)| id).collect()
    }
}
