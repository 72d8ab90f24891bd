//! The space of `scratch/`, which is part of Variant's.

use serde::{Deserialize, Serialize};

use super::effects::{Attempt, FileId, Free};
use super::eviction;
use super::health::{Health, Healths};
use super::index::Index;
use super::ledger::{Claim, Tenant};
use super::tiers::Tier;
use crate::store::Usage;

/// On whose account a file of `scratch/` takes space.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Taker {
    pub tenant: Tenant,
    /// The disk that has its pages, once any has.
    pub disk: Option<Tier>,
}

pub struct ScratchSpace<'a> {
    pub(super) index: &'a mut Index,
    pub(super) health: &'a Healths,
    /// In memory, and on disk.
    pub(super) bytes: &'a mut [u64; 2],
}

impl ScratchSpace<'_> {
    pub fn new_file_number(&mut self) -> u64 {
        self.index.entries.new_file_number()
    }

    fn disk_for(&self, taker: Taker, bytes: u64) -> Tier {
        taker.disk.unwrap_or_else(|| self.index.ledger.best_disk(bytes))
    }

    /// In memory, else on disk. Copies in memory give way sooner than a doubtful disk is used.
    pub fn take(&mut self, taker: Taker, bytes: u64) -> Attempt<Tier> {
        let disk = self.disk_for(taker, bytes);
        let mut room =
            |tiers: &[Tier]| eviction::make_scratch_room(self.index, tiers, bytes, taker.tenant);
        let room = match self.health.of(disk) {
            Health::Healthy => room(&[Tier::Memory, disk]),
            Health::OutOfUse { is_full: false, .. } => room(&[Tier::Memory]),
            _ => room(&[Tier::Memory]).or_else(|| room(&[disk])),
        };
        room.map(|tier| self.reserve(taker, tier, bytes))
    }

    /// Whether a refusal is owed to the tenant's quota.
    pub fn is_past_quota(&self, taker: Taker, bytes: u64) -> bool {
        let claim = |tier| Claim::for_scratch(tier, bytes, taker.tenant);
        let ledger = &self.index.ledger;
        ledger.is_past_quota(claim(Tier::FIRST_DISK))
            || (ledger.limits().all_disks() == 0 && ledger.is_past_quota(claim(Tier::Memory)))
    }

    /// For bytes that have a place in memory, and so need not trust a doubtful disk.
    pub fn take_to_spill(&mut self, taker: Taker, bytes: u64) -> Attempt<Tier> {
        let disk = self.disk_for(taker, bytes);
        if *self.health.of(disk) != Health::Healthy {
            return Attempt::Refused;
        }
        let room = eviction::make_room(self.index, Claim::for_scratch(disk, bytes, taker.tenant));
        room.map(|()| self.reserve(taker, disk, bytes))
    }

    /// Whether there is room or not.
    pub fn reserve(&mut self, taker: Taker, tier: Tier, bytes: u64) -> Tier {
        self.index.ledger.reserve(Claim::for_scratch(tier, bytes, taker.tenant));
        self.bytes[tier.kind() as usize] += bytes;
        tier
    }

    /// For bytes that no file holds any more.
    pub fn give_back(&mut self, taker: Taker, tier: Tier, bytes: u64) {
        self.index.ledger.unreserve(Claim::for_scratch(tier, bytes, taker.tenant));
        self.bytes[tier.kind() as usize] -= bytes;
        self.index.effects.has_progressed = true;
    }

    pub fn remove(&mut self, taker: Taker, file: FileId, bytes: u64) {
        self.give_back(taker, file.tier, bytes);
        self.index.free(Free { file, part: None, bytes });
    }

    /// Cached copies count as free: a NodeManager shuns a directory that looks nine tenths full.
    pub fn usage(&self) -> Usage {
        let limits = self.index.ledger.limits();
        let total_bytes = limits.variant(Tier::Memory) + limits.all_disks();
        let used = self.bytes.iter().sum::<u64>() + self.index.ledger.totals().pinned;
        Usage { total_bytes, free_bytes: total_bytes.saturating_sub(used) }
    }
}
