//! Making room: carries out the ledger's choice of victims. Memory moves to disk, disk leaves.

use std::sync::Arc;

use memloop_proto::Tier;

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

    fn displace(&self, slot: SlotId) {
        if !self.move_to_disk(slot) {
            let mut index = self.index.lock();
            if index.is_movable(slot) {
                index.free(slot);
            }
        }
    }

    /// Copies a split from memory to disk, and frees its memory unless it was opened meanwhile.
    pub(super) fn move_to_disk(&self, id: SlotId) -> bool {
        let mut index = self.index.lock();
        let Some(slot) = index.ledger.get(id).copied() else { return false };
        let claim = Claim { tier: Tier::Disk, ..slot.claim };
        let wanted = !matches!(index.progress(id), Some(Progress::Condemned));
        if slot.claim.tier != Tier::Memory || !wanted || !index.is_movable(id) {
            return false;
        }
        let Some(victims) = index.victims(claim) else { return false };
        victims.into_iter().for_each(|victim| index.free(victim));
        let Ok(from) = index.file(id.entry, Tier::Memory) else { return false };
        let Ok(to) = index.enter(id.entry, Tier::Disk) else { return false };
        let range = index.entry(id.entry).layout.range(id.index);
        index.ledger.reserve(claim);
        index.ledger.add_leases(id, 1);

        drop(index);
        let copied = tiers::copy(&from, &to, range)
            .inspect_err(|error| tracing::warn!("cannot write to the disk tier: {error}"));
        let mut index = self.index.lock();

        index.ledger.add_leases(id, -1);
        index.ledger.unreserve(claim);
        let moved = copied.is_ok() && index.is_movable(id);
        if moved {
            index.ledger.update(id, |slot| slot.claim.tier = Tier::Disk);
            index.report(id);
        }
        index.leave(id, if moved { Tier::Memory } else { Tier::Disk });
        index.reap(id);
        moved
    }
}

impl Index {
    fn victims(&self, claim: Claim) -> Option<Vec<SlotId>> {
        self.ledger.victims(claim, |slot| self.is_mapped(slot.entry))
    }

    fn is_movable(&self, id: SlotId) -> bool {
        self.ledger.get(id).is_some_and(|slot| !slot.pinned) && !self.is_in_use(id)
    }
}
