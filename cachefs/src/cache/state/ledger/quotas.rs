//! What each tenant has, and may have. For a quota all disks count as one.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::queues::Queue;
use super::slot::{Claim, Slot, SlotId};

/// A path or a user that has a quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tenant(pub u16);

impl Tenant {
    pub const NONE: Tenant = Tenant(0);
}

/// For memory and for disk.
pub type Quota = [Option<u64>; 2];

/// A tenant's part of memory, or of the disks.
#[derive(Default)]
struct Share {
    bytes: u64,
    /// The part of `bytes` that is on its way to the other tier.
    moving: u64,
    /// What gives way to its other copies, and what only to its `scratch/`.
    queues: [Queue; 2],
}

#[derive(Default)]
pub struct Quotas {
    limits: HashMap<Tenant, Quota>,
    shares: HashMap<Tenant, [Share; 2]>,
}

impl Quotas {
    pub fn set(&mut self, limits: HashMap<Tenant, Quota>) {
        self.limits = limits;
    }

    pub fn limited(&self) -> Vec<Tenant> {
        self.limits.keys().copied().collect()
    }

    pub fn used(&self, tenant: Tenant) -> [u64; 2] {
        self.shares.get(&tenant).map_or([0; 2], |shares| shares.each_ref().map(|its| its.bytes))
    }

    fn share(&self, claim: Claim) -> Option<&Share> {
        Some(&self.shares.get(&claim.tenant)?[claim.tier.kind() as usize])
    }

    fn excess(&self, claim: Claim, used: impl Fn(&Share) -> u64) -> u64 {
        let limit = self.limits.get(&claim.tenant).and_then(|its| its[claim.tier.kind() as usize]);
        limit.map_or(0, |most| {
            (self.share(claim).map_or(0, used) + claim.bytes).saturating_sub(most)
        })
    }

    pub fn allows(&self, claim: Claim) -> bool {
        self.excess(claim, |share| share.bytes) == 0
    }

    /// The tenant's own bytes that have yet to start leaving for `claim` to be allowed.
    pub fn shortfall(&self, claim: Claim) -> u64 {
        self.excess(claim, |share| share.bytes - share.moving)
    }

    /// The tenant's slots that may give way to `claim`.
    pub fn queues(&self, claim: Claim) -> &[Queue] {
        self.share(claim)
            .map_or(&[], |share| &share.queues[..1 + usize::from(claim.is_only_copy())])
    }

    /// `sign` is 1, or -1 to take the claim's bytes away again.
    pub fn count_bytes(&mut self, claim: Claim, sign: i64) {
        if let Some(share) = self.share_mut(claim) {
            share.bytes = share.bytes.strict_add_signed(sign * claim.bytes as i64);
        }
    }

    pub fn count_slot(&mut self, id: SlotId, slot: &Slot, sign: i64) {
        let claim = slot.claim_in(slot.tier);
        self.count_bytes(claim, sign);
        let Some(share) = self.share_mut(claim) else { return };
        let moving = if slot.is_moving { slot.bytes as i64 } else { 0 };
        share.moving = share.moving.strict_add_signed(sign * moving);
        if !slot.pinned {
            share.queues[usize::from(!slot.is_under_lru())].count(id, slot, sign);
        }
    }

    fn share_mut(&mut self, claim: Claim) -> Option<&mut Share> {
        let (tenant, kind) = (claim.tenant, claim.tier.kind() as usize);
        (tenant != Tenant::NONE).then(|| &mut self.shares.entry(tenant).or_default()[kind])
    }
}
