//! What fits in each tier, and what must give way.
//!
//! Invariants: nothing is charged to a tier beyond its ceiling, and Variant's memory never exceeds
//! its share, nor a tenant its quota. Bytes count until they have really been freed. Only an Invariant split that is neither
//! in use nor pinned gives way to a claim.

mod queues;
mod quotas;
mod slot;
mod window;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use memloop_proto::Region;

use self::queues::{Class, Queue, Queues};
use self::quotas::Quotas;
pub use self::quotas::{Quota, Tenant};
pub use self::slot::{Claim, EntryId, PAGE, Phase, Slot, SlotId, allocated};
pub use self::window::Place;
use super::scans::Extent;
use super::tiers::{ByTier, Limits, Tier};

/// The hits on disk that bring a split back to memory.
const HITS_TO_PROMOTE: usize = 2;
/// The same, where they may be a scan's. Its maps read a split twice in a pass, once for the end of
/// the line before, so this many hits span a whole pass in any order.
const HITS_TO_PROMOTE_IN_SCAN: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// By region, then by tier.
    pub bytes: [ByTier<u64>; 2],
    /// By region.
    pub splits: [u64; 2],
    pub pinned: u64,
    /// By tier: the part of `bytes` that is being copied to the other tier.
    pub moving: ByTier<u64>,
    /// By tier: bytes of no region any more, which their files still hold.
    pub freeing: ByTier<u64>,
}

pub struct Ledger {
    limits: Limits,
    /// What each tier may hold just now.
    ceilings: ByTier<u64>,
    clock: u64,
    slots: BTreeMap<SlotId, Slot>,
    totals: Totals,
    queues: Queues,
    pub quotas: Quotas,
    /// When a slot's last hits on disk were, the latest first; 0 for none.
    disk_hits: HashMap<SlotId, [u64; HITS_TO_PROMOTE_IN_SCAN]>,
}

impl Ledger {
    pub fn new(limits: Limits) -> Self {
        let mut ceilings = ByTier::default();
        for tier in limits.disk_tiers().chain([Tier::Memory]) {
            ceilings[tier.index()] = limits.of(tier);
        }
        Ledger {
            limits,
            ceilings,
            clock: 0,
            slots: BTreeMap::new(),
            totals: Totals::default(),
            queues: Queues::default(),
            quotas: Quotas::default(),
            disk_hits: HashMap::new(),
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    pub fn get(&self, id: SlotId) -> Option<&Slot> {
        self.slots.get(&id)
    }

    pub fn slots_of(&self, entry: EntryId) -> impl Iterator<Item = (SlotId, &Slot)> {
        let all = entry.slot(0)..=entry.slot(u32::MAX);
        self.slots.range(all).map(|(&id, slot)| (id, slot))
    }

    /// In the order of their ids.
    pub fn slots_after(&self, after: Option<SlotId>) -> impl Iterator<Item = (SlotId, &Slot)> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.slots.range((start, Bound::Unbounded)).map(|(&id, slot)| (id, slot))
    }

    pub fn ceiling(&self, tier: Tier) -> u64 {
        self.ceilings[tier.index()]
    }

    /// At most the tier's limit. What is above it stays until it is freed.
    pub fn set_ceiling(&mut self, tier: Tier, bytes: u64) {
        self.ceilings[tier.index()] = bytes.min(self.limits.of(tier));
    }

    /// A disk that takes no more copies still takes what has no other place.
    fn ceiling_for(&self, claim: Claim) -> u64 {
        if claim.is_only_copy_on_disk() {
            self.limits.of(claim.tier)
        } else {
            self.ceiling(claim.tier)
        }
    }

    pub fn used(&self, tier: Tier) -> u64 {
        self.charged(tier) + self.totals.freeing[tier.index()]
    }

    fn charged(&self, tier: Tier) -> u64 {
        self.totals.bytes.iter().map(|by_tier| by_tier[tier.index()]).sum()
    }

    /// What will be in use once the frees and moves that are under way have ended.
    fn staying(&self, tier: Tier) -> u64 {
        self.charged(tier) - self.totals.moving[tier.index()]
    }

    pub fn excess(&self, tier: Tier) -> u64 {
        self.charged(tier).saturating_sub(self.ceiling(tier))
    }

    pub fn extent(&self) -> Extent {
        let capacity =
            self.limits.disk_tiers().chain([Tier::Memory]).map(|its| self.capacity(its)).sum();
        Extent { now: self.clock, capacity, splits: self.slots.len() }
    }

    /// What Variant, pins and holds leave of a tier.
    fn capacity(&self, tier: Tier) -> u64 {
        let others = self.charged(tier) - self.queues.of(tier, Class::Unheld).bytes();
        self.ceiling(tier).saturating_sub(others)
    }

    /// The bytes that have yet to start leaving for `claim` to fit.
    fn shortfall(&self, claim: Claim) -> u64 {
        (self.staying(claim.tier) + claim.bytes).saturating_sub(self.ceiling_for(claim))
    }

    fn exceeds_share(&self, claim: Claim) -> bool {
        let used = self.totals.bytes[Region::Variant as usize][claim.tier.index()];
        claim.region == Region::Variant && used + claim.bytes > self.limits.variant(claim.tier)
    }

    /// Beyond its share, Variant may still use disk that is free.
    pub fn fits(&self, claim: Claim) -> bool {
        self.used(claim.tier) + claim.bytes <= self.ceiling_for(claim)
            && !(claim.tier == Tier::Memory && self.exceeds_share(claim))
            && self.quotas.allows(claim)
    }

    /// Where `bytes` cost least: the disk with most room, or else the one whose data is stalest.
    pub fn best_disk(&self, bytes: u64) -> Tier {
        let merit = |&tier: &Tier| {
            let free = self.ceiling(tier).saturating_sub(self.staying(tier));
            let unheld = self.queues.of(tier, Class::Unheld);
            let can_take = bytes <= self.ceiling(tier) && bytes <= free + unheld.idle_bytes();
            (
                free * u64::from(free >= bytes),
                can_take,
                self.ceiling(tier) > 0,
                self.limits.of(tier) > 0,
                Reverse(unheld.oldest_use()),
            )
        };
        self.limits.disk_tiers().max_by_key(merit).unwrap_or(Tier::FIRST_DISK)
    }

    /// The tenant's own slots whose leaving would bring `claim` within its quota, or as many as can.
    /// Also the bytes still missing.
    pub fn own_victims(&self, claim: Claim) -> (Vec<SlotId>, u64) {
        let own = self.quotas.queues(claim).iter().flat_map(Queue::oldest_first);
        self.first_of(own, self.quotas.shortfall(claim))
    }

    /// Whether the tenant's quota leaves no way for `claim`.
    pub fn is_past_quota(&self, claim: Claim) -> bool {
        let idle = self.quotas.queues(claim).iter().map(Queue::idle_bytes);
        idle.sum::<u64>() < self.quotas.shortfall(claim)
    }

    /// The slots whose leaving would make `claim` fit, least recently used first; or `None`, so
    /// that nothing leaves in vain. None are needed if enough is leaving already.
    ///
    /// Held data gives way only to Variant taking back its share. Were it to give way to other
    /// Invariant data, a loop larger than the tier would evict each split just before its reuse.
    /// A tenant at its quota first displaces its own, and the question is then asked again.
    pub fn victims(&self, claim: Claim) -> Option<Vec<SlotId>> {
        let shortfall = self.shortfall(claim);
        let may_exceed_share =
            claim.tier.is_disk() && (shortfall == 0 || claim.is_only_copy_on_disk());
        if (self.exceeds_share(claim) && !may_exceed_share) || self.is_past_quota(claim) {
            return None;
        } else if self.quotas.shortfall(claim) > 0 {
            return Some(self.own_victims(claim).0);
        }
        let classes: &[_] = match claim.region {
            Region::Variant => &[Class::Unheld, Class::Held],
            Region::Invariant => &[Class::Unheld],
        };
        let idle = classes.iter().map(|&class| self.queues.of(claim.tier, class).idle_bytes());
        (idle.sum::<u64>() >= shortfall).then(|| self.oldest(claim.tier, classes, shortfall))
    }

    /// Slots that can leave toward freeing `bytes`, and Variant's only if no others can.
    pub fn surplus(&self, tier: Tier, bytes: u64) -> Vec<SlotId> {
        match self.oldest(tier, &[Class::Unheld, Class::Held], bytes) {
            none if none.is_empty() => self.spare_variant(tier, bytes),
            invariant => invariant,
        }
    }

    /// No claim of the cache's own displaces these, but they are only copies.
    pub fn spare_variant(&self, tier: Tier, bytes: u64) -> Vec<SlotId> {
        self.oldest(tier, &[Class::Variant], bytes)
    }

    fn oldest(&self, tier: Tier, classes: &[Class], bytes: u64) -> Vec<SlotId> {
        let queues = classes.iter().map(|&class| self.queues.of(tier, class));
        self.first_of(queues.flat_map(Queue::oldest_first), bytes).0
    }

    /// The first candidates that add up to `bytes`, and the bytes still missing.
    fn first_of(&self, all: impl Iterator<Item = SlotId>, mut bytes: u64) -> (Vec<SlotId>, u64) {
        let needed = all.take_while(|id| {
            let is_needed = bytes > 0;
            bytes = bytes.saturating_sub(self.slots[id].bytes);
            is_needed
        });
        (needed.collect(), bytes)
    }

    pub fn is_due_for_memory(&self, id: SlotId) -> bool {
        self.disk_hits.get(&id).is_some_and(|hits| hits[HITS_TO_PROMOTE - 1] > 0)
    }

    /// The victims, if a split on disk should return to memory. They must have lain unread between
    /// its last hits, or a scan that is larger than memory would move every split every time. More
    /// hits count while a scan is recognised, and after a promotion that was of little use.
    pub fn promotion(&self, id: SlotId, in_scan: bool) -> Option<Vec<SlotId>> {
        let slot = self.get(id).filter(|_| self.is_due_for_memory(id))?;
        let victims = self.victims(slot.claim_in(Tier::Memory))?;
        let hits =
            if in_scan || slot.was_promoted { HITS_TO_PROMOTE_IN_SCAN } else { HITS_TO_PROMOTE };
        let since = self.disk_hits[&id][hits - 1];
        victims.iter().all(|victim| self.slots[victim].last_used < since).then_some(victims)
    }

    /// Opens or enlarges a slot. The claim must fit.
    pub fn charge(&mut self, id: SlotId, claim: Claim) {
        debug_assert!(self.fits(claim));
        if self.slots.contains_key(&id) {
            return self.refresh(id, |slot| slot.bytes += claim.bytes);
        }
        self.clock += 1;
        let slot = Slot::new(claim, self.clock);
        self.count(id, &slot, 1);
        self.slots.insert(id, slot);
    }

    /// Takes in a slot of an earlier daemon's, whether it fits or not.
    pub fn restore(&mut self, id: SlotId, claim: Claim, last_used: u64) {
        self.clock = self.clock.max(last_used);
        let slot = Slot::new(claim, last_used);
        self.count(id, &slot, 1);
        self.slots.insert(id, slot);
    }

    /// Counts space that belongs to no slot: `scratch/`'s, or the far end of a move.
    pub fn reserve(&mut self, claim: Claim) {
        self.totals.bytes[claim.region as usize][claim.tier.index()] += claim.bytes;
        self.quotas.count_bytes(claim, 1);
    }

    pub fn unreserve(&mut self, claim: Claim) {
        self.totals.bytes[claim.region as usize][claim.tier.index()] -= claim.bytes;
        self.quotas.count_bytes(claim, -1);
    }

    pub fn begin_freeing(&mut self, tier: Tier, bytes: u64) {
        self.totals.freeing[tier.index()] += bytes;
    }

    pub fn end_freeing(&mut self, tier: Tier, bytes: u64) {
        self.totals.freeing[tier.index()] -= bytes;
    }

    /// Changes a slot, and leaves its place in the order of use.
    pub fn update(&mut self, id: SlotId, change: impl FnOnce(&mut Slot)) {
        let Some(slot) = self.slots.get_mut(&id) else { return };
        let old = *slot;
        change(slot);
        slot.in_window &= slot.is_under_lru();
        let new = *slot;
        self.count(id, &old, -1);
        self.count(id, &new, 1);
    }

    /// Changes a slot, and makes it the most recently used.
    pub fn refresh(&mut self, id: SlotId, change: impl FnOnce(&mut Slot)) {
        self.clock += 1;
        let now = self.clock;
        self.update(id, |slot| {
            change(slot);
            slot.last_used = now;
        });
    }

    /// Notes a read of a slot.
    pub fn touch(&mut self, id: SlotId, is_hit: bool) {
        self.refresh(id, |slot| slot.hits = slot.hits.saturating_add(is_hit.into()));
        if is_hit && self.get(id).is_some_and(|slot| slot.tier.is_disk()) {
            let hits = self.disk_hits.entry(id).or_default();
            hits.rotate_right(1);
            hits[0] = self.clock;
        }
    }

    /// Notes that a slot's bytes are now in the other tier.
    pub fn relocate(&mut self, id: SlotId, tier: Tier, checksum: u32) {
        self.disk_hits.remove(&id);
        self.refresh(id, |slot| {
            let had_few_hits = usize::from(slot.hits) < HITS_TO_PROMOTE_IN_SCAN;
            slot.was_promoted = tier == Tier::Memory || (slot.was_promoted && had_few_hits);
            (slot.tier, slot.checksum, slot.hits, slot.in_window) = (tier, checksum, 0, false);
        });
    }

    pub fn remove(&mut self, id: SlotId) -> Option<Slot> {
        let slot = self.slots.remove(&id)?;
        self.count(id, &slot, -1);
        self.disk_hits.remove(&id);
        Some(slot)
    }

    /// Adds a slot to the totals and queues, or takes it out of them if `sign` is -1.
    fn count(&mut self, id: SlotId, slot: &Slot, sign: i64) {
        let add = |sum: &mut u64, amount: u64| *sum = sum.strict_add_signed(sign * amount as i64);
        let (region, tier) = (slot.region as usize, slot.tier.index());
        add(&mut self.totals.bytes[region][tier], slot.bytes);
        add(&mut self.totals.splits[region], 1);
        add(&mut self.totals.pinned, slot.bytes * u64::from(slot.pinned));
        add(&mut self.totals.moving[tier], slot.bytes * u64::from(slot.is_moving));
        self.queues.count(id, slot, sign);
        self.quotas.count_slot(id, slot, sign);
    }
}

#[cfg(test)]
mod tests;
