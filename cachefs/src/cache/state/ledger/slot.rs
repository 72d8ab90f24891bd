//! The ledger's record of one split.

use memloop_proto::Region;
use serde::{Deserialize, Serialize};

use super::quotas::Tenant;
use crate::cache::state::tiers::Tier;

pub const PAGE: u64 = 4096;

/// The space that `bytes` take up.
pub fn allocated(bytes: u64) -> u64 {
    bytes.next_multiple_of(PAGE)
}

/// One cached version, or one that is being written. Its number is used again once it is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId(pub u32);

impl EntryId {
    pub fn slot(self, index: u32) -> SlotId {
        SlotId { entry: self, index }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId {
    pub entry: EntryId,
    pub index: u32,
}

/// A request for space.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub region: Region,
    pub tier: Tier,
    pub bytes: u64,
    /// The data must not be lost: a running loop needs it again, or it is `scratch/`'s only copy.
    pub held: bool,
    pub tenant: Tenant,
}

impl Claim {
    /// For a copy that no loop holds, and that is of no tenant.
    pub fn of(region: Region, tier: Tier, bytes: u64) -> Claim {
        Claim { region, tier, bytes, held: false, tenant: Tenant::NONE }
    }

    pub fn for_scratch(tier: Tier, bytes: u64, tenant: Tenant) -> Claim {
        Claim { region: Region::Variant, tier, bytes, held: true, tenant }
    }

    pub fn is_only_copy(self) -> bool {
        self.region == Region::Variant && self.held
    }

    pub fn is_only_copy_on_disk(self) -> bool {
        self.is_only_copy() && self.tier.is_disk()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// Its bytes are arriving from the store.
    Filling,
    /// Part of a file that is still being written.
    Drafted,
    Complete,
    /// On disk since before this start, and not to be read until its checksum has been compared.
    Unverified,
    /// Hidden, and to be freed as soon as nothing uses it.
    Condemned,
}

impl Phase {
    pub fn is_whole(self) -> bool {
        matches!(self, Phase::Complete | Phase::Unverified)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub region: Region,
    pub tier: Tier,
    pub bytes: u64,
    pub held: bool,
    pub tenant: Tenant,
    pub pinned: bool,
    /// The daemon has only a user's word for its bytes, so nobody else may read them.
    pub is_private: bool,
    pub phase: Phase,
    /// One for each guard, and one while a process is known to have its file mapped.
    pub refs: u32,
    /// It is being copied to the other tier.
    pub is_moving: bool,
    /// The CRC-32C of its bytes, while they are on disk.
    pub checksum: u32,
    /// It is among the first to give way to a repeated scan.
    pub in_window: bool,
    /// On the ledger's clock, which gives no two slots the same time.
    pub last_used: u64,
    /// Its last move was to memory, or was back from there after few hits.
    pub(super) was_promoted: bool,
    /// In this tier.
    pub(super) hits: u8,
}

impl Slot {
    pub(super) fn new(Claim { region, tier, bytes, held, tenant }: Claim, now: u64) -> Self {
        Slot {
            region,
            tier,
            bytes,
            held,
            tenant,
            pinned: false,
            is_private: false,
            phase: Phase::Complete,
            refs: 0,
            is_moving: false,
            checksum: 0,
            in_window: false,
            last_used: now,
            was_promoted: false,
            hits: 0,
        }
    }

    /// What it would need in a tier.
    pub fn claim_in(&self, tier: Tier) -> Claim {
        Claim { region: self.region, tier, bytes: self.bytes, held: self.held, tenant: self.tenant }
    }

    /// Whether it stays or leaves by how it is read.
    pub fn is_under_lru(&self) -> bool {
        self.region == Region::Invariant && !self.pinned && !self.held
    }

    pub fn is_in_use(&self) -> bool {
        self.refs > 0 || self.is_moving
    }

    pub fn is_idle(&self) -> bool {
        self.phase.is_whole() && !self.is_in_use()
    }
}
