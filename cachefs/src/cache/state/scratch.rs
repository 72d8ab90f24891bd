//! The space of `scratch/`, which is part of Variant's.

use memloop_proto::Tier;

use super::effects::{Attempt, FileId, Free};
use super::eviction;
use super::health::Health;
use super::index::Index;
use super::ledger::Claim;
use crate::store::Usage;

pub struct ScratchSpace<'a> {
    pub(super) index: &'a mut Index,
    pub(super) health: &'a Health,
    /// By tier.
    pub(super) bytes: &'a mut [u64; 2],
}

impl ScratchSpace<'_> {
    pub fn new_file_number(&mut self) -> u64 {
        self.index.entries.new_file_number()
    }

    /// In memory, else on disk. Copies in memory give way sooner than a doubtful disk is used.
    pub fn take(&mut self, bytes: u64) -> Attempt<Tier> {
        let mut room = |tiers: &[Tier]| eviction::make_scratch_room(self.index, tiers, bytes);
        let room = match self.health {
            Health::Healthy => room(&[Tier::Memory, Tier::Disk]),
            Health::OutOfUse { is_full: false, .. } => room(&[Tier::Memory]),
            _ => room(&[Tier::Memory]).or_else(|| room(&[Tier::Disk])),
        };
        room.map(|tier| self.reserve(tier, bytes))
    }

    /// For bytes that have a place in memory, and so need not trust a doubtful disk.
    pub fn take_to_spill(&mut self, bytes: u64) -> Attempt<Tier> {
        if *self.health != Health::Healthy {
            return Attempt::Refused;
        }
        let room = eviction::make_room(self.index, Claim::for_scratch(Tier::Disk, bytes));
        room.map(|()| self.reserve(Tier::Disk, bytes))
    }

    fn reserve(&mut self, tier: Tier, bytes: u64) -> Tier {
        self.index.ledger.reserve(Claim::for_scratch(tier, bytes));
        self.bytes[tier as usize] += bytes;
        tier
    }

    /// For bytes that no file holds any more.
    pub fn give_back(&mut self, tier: Tier, bytes: u64) {
        self.index.ledger.unreserve(Claim::for_scratch(tier, bytes));
        self.bytes[tier as usize] -= bytes;
        self.index.effects.has_progressed = true;
    }

    pub fn remove(&mut self, file: FileId, bytes: u64) {
        self.give_back(file.tier, bytes);
        self.index.free(Free { file, part: None, bytes });
    }

    /// Cached copies count as free: a NodeManager shuns a directory that looks nine tenths full.
    pub fn usage(&self) -> Usage {
        let limits = self.index.ledger.limits();
        let total_bytes = limits.variant(Tier::Memory) + limits.disk;
        let used = self.bytes.iter().sum::<u64>() + self.index.ledger.totals().pinned;
        Usage { total_bytes, free_bytes: total_bytes.saturating_sub(used) }
    }
}
