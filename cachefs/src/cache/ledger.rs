//! The cache's policy: what fits, and what must give way. No I/O.
//!
//! Invariants: nothing is charged to a tier beyond its ceiling, and Variant's memory never exceeds
//! its share. Only an Invariant split that is neither open nor pinned gives way to a claim.

mod window;

use std::collections::HashMap;

use lru::LruCache;
use memloop_proto::{Region, Tier};

use super::scans::Extent;

/// The hits on disk that bring a split back to memory.
const HITS_TO_PROMOTE: usize = 2;
/// The same, where they may be a scan's. Its maps read a split twice in a pass, once for the end of
/// the line before, so this many hits span a whole pass in any order.
const HITS_TO_PROMOTE_IN_SCAN: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory: u64,
    pub disk: u64,
    /// The part of each tier that Variant may claim from Invariant.
    pub variant_share: f64,
}

impl Limits {
    fn of(&self, tier: Tier) -> u64 {
        match tier {
            Tier::Memory => self.memory,
            Tier::Disk => self.disk,
        }
    }

    pub fn variant(&self, tier: Tier) -> u64 {
        (self.of(tier) as f64 * self.variant_share) as u64
    }
}

/// One cached version, or one that is being written. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlotId {
    pub entry: EntryId,
    pub index: u32,
}

/// A request for space, and then the record of it.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub region: Region,
    pub tier: Tier,
    pub bytes: u64,
    /// The data must not be lost: a running loop needs it again, or it is `scratch/`'s only copy.
    pub held: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub claim: Claim,
    pub leases: u32,
    pub pinned: bool,
    /// The CRC-32C of its bytes, while they are on disk.
    pub checksum: u32,
    /// On the ledger's own clock.
    pub last_used: u64,
    /// It is among the first to give way to a repeated scan.
    pub in_window: bool,
    /// Its last move was to memory, or was back from there after few hits.
    was_promoted: bool,
    /// When its last hits in this tier were, the latest first; 0 for none.
    hits: [u64; HITS_TO_PROMOTE_IN_SCAN],
}

impl Slot {
    fn new(claim: Claim) -> Self {
        Slot {
            claim,
            leases: 0,
            pinned: false,
            checksum: 0,
            last_used: 0,
            in_window: false,
            was_promoted: false,
            hits: Default::default(),
        }
    }

    /// Whether it stays or leaves by how it is read.
    pub fn is_under_lru(&self) -> bool {
        self.claim.region == Region::Invariant && !self.pinned && !self.claim.held
    }

    pub fn is_due_for_memory(&self) -> bool {
        self.claim.tier == Tier::Disk && self.hits[HITS_TO_PROMOTE - 1] > 0
    }

    pub fn move_to(&mut self, tier: Tier, checksum: u32) {
        self.was_promoted = tier == Tier::Memory || (self.was_promoted && self.hits.contains(&0));
        (self.claim.tier, self.checksum) = (tier, checksum);
        (self.hits, self.in_window) = (Default::default(), false);
    }
}

/// Slots in the order of their last use, and the sum of their bytes.
struct Queue {
    slots: LruCache<SlotId, ()>,
    bytes: u64,
}

impl Default for Queue {
    fn default() -> Self {
        Queue { slots: LruCache::unbounded(), bytes: 0 }
    }
}

impl Queue {
    fn push(&mut self, id: SlotId, bytes: u64) {
        self.slots.put(id, ());
        self.bytes += bytes;
    }

    fn remove(&mut self, id: SlotId, bytes: u64) {
        self.bytes -= self.slots.pop(&id).map_or(0, |()| bytes);
    }

    fn oldest_first(&self) -> impl Iterator<Item = SlotId> {
        self.slots.iter().rev().map(|(&id, ())| id)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// By region, then by tier.
    pub bytes: [[u64; 2]; 2],
    /// By region.
    pub splits: [u64; 2],
    pub pinned: u64,
}

pub struct Ledger {
    limits: Limits,
    /// What each tier may hold just now.
    ceilings: [u64; 2],
    clock: u64,
    slots: HashMap<SlotId, Slot>,
    totals: Totals,
    /// The slots that may give way: by tier, then by whether they are held.
    queues: [[Queue; 2]; 2],
    /// By tier, those of them that are in its window.
    windows: [Queue; 2],
}

impl Ledger {
    pub fn new(limits: Limits) -> Self {
        Ledger {
            limits,
            ceilings: [limits.memory, limits.disk],
            clock: 0,
            slots: HashMap::new(),
            totals: Totals::default(),
            queues: Default::default(),
            windows: Default::default(),
        }
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn get(&self, id: SlotId) -> Option<&Slot> {
        self.slots.get(&id)
    }

    pub fn ceiling(&self, tier: Tier) -> u64 {
        self.ceilings[tier as usize]
    }

    /// At most the tier's limit. What is above it stays until it is freed.
    pub fn set_ceiling(&mut self, tier: Tier, bytes: u64) {
        self.ceilings[tier as usize] = bytes.min(self.limits.of(tier));
    }

    pub fn excess(&self, tier: Tier) -> u64 {
        self.used(tier).saturating_sub(self.ceiling(tier))
    }

    pub fn used(&self, tier: Tier) -> u64 {
        self.totals.bytes.iter().map(|by_tier| by_tier[tier as usize]).sum()
    }

    pub fn extent(&self) -> Extent {
        let capacity = self.capacity(Tier::Memory) + self.capacity(Tier::Disk);
        Extent { now: self.clock, capacity, splits: self.slots.len() }
    }

    /// What Variant, pins and holds leave of a tier.
    fn capacity(&self, tier: Tier) -> u64 {
        self.ceiling(tier).saturating_sub(self.used(tier) - self.unheld(tier).bytes)
    }

    fn unheld(&self, tier: Tier) -> &Queue {
        &self.queues[tier as usize][0]
    }

    fn shortfall(&self, claim: Claim) -> u64 {
        (self.used(claim.tier) + claim.bytes).saturating_sub(self.ceiling(claim.tier))
    }

    fn exceeds_share(&self, claim: Claim) -> bool {
        let used = self.totals.bytes[Region::Variant as usize][claim.tier as usize];
        claim.region == Region::Variant && used + claim.bytes > self.limits.variant(claim.tier)
    }

    /// Beyond its share, Variant may still use disk that is free.
    pub fn fits(&self, claim: Claim) -> bool {
        self.shortfall(claim) == 0 && !(claim.tier == Tier::Memory && self.exceeds_share(claim))
    }

    /// The slots whose leaving would make `claim` fit, least recently used first; or `None`, so
    /// that nothing leaves in vain.
    ///
    /// Held data gives way only to Variant taking back its share. Were it to give way to other
    /// Invariant data, a loop larger than the tier would evict each split just before its reuse.
    pub fn victims(&self, claim: Claim, in_use: impl Fn(SlotId) -> bool) -> Option<Vec<SlotId>> {
        if self.fits(claim) {
            return Some(Vec::new());
        }
        let is_only_copy_on_disk = claim.held && claim.tier == Tier::Disk;
        if (self.exceeds_share(claim) && !is_only_copy_on_disk)
            || claim.bytes > self.ceiling(claim.tier)
        {
            return None;
        }
        let even_held = claim.region == Region::Variant;
        let (victims, short) = self.oldest(claim.tier, even_held, self.shortfall(claim), in_use);
        (short == 0).then_some(victims)
    }

    /// As many slots as can leave toward bringing a tier under its ceiling.
    pub fn surplus(&self, tier: Tier, in_use: impl Fn(SlotId) -> bool) -> Vec<SlotId> {
        self.oldest(tier, true, self.excess(tier), in_use).0
    }

    /// Slots that may give way and add up to `bytes`, and the bytes still missing.
    fn oldest(
        &self,
        tier: Tier,
        even_held: bool,
        bytes: u64,
        in_use: impl Fn(SlotId) -> bool,
    ) -> (Vec<SlotId>, u64) {
        let queues = self.queues[tier as usize][..=usize::from(even_held)].iter();
        self.first_of(queues.flat_map(Queue::oldest_first), bytes, in_use)
    }

    fn first_of(
        &self,
        candidates: impl Iterator<Item = SlotId>,
        mut bytes: u64,
        in_use: impl Fn(SlotId) -> bool,
    ) -> (Vec<SlotId>, u64) {
        let mut victims = Vec::new();
        for id in candidates {
            let slot = &self.slots[&id];
            if bytes == 0 {
                break;
            } else if slot.leases == 0 && !in_use(id) {
                victims.push(id);
                bytes = bytes.saturating_sub(slot.claim.bytes);
            }
        }
        (victims, bytes)
    }

    /// The victims, if a split on disk should return to memory. They must have lain unread between
    /// its last hits, or a scan that is larger than memory would move every split every time. More
    /// hits count while a scan is recognised, and after a promotion that was of little use.
    pub fn promotion(
        &self,
        id: SlotId,
        in_scan: bool,
        in_use: impl Fn(SlotId) -> bool,
    ) -> Option<Vec<SlotId>> {
        let slot = self.get(id).filter(|slot| slot.is_due_for_memory())?;
        let victims = self.victims(Claim { tier: Tier::Memory, ..slot.claim }, in_use)?;
        let hits =
            if in_scan || slot.was_promoted { HITS_TO_PROMOTE_IN_SCAN } else { HITS_TO_PROMOTE };
        let since = slot.hits[hits - 1];
        victims.iter().all(|victim| self.slots[victim].last_used < since).then_some(victims)
    }

    /// Opens or enlarges a slot. The claim must fit.
    pub fn charge(&mut self, id: SlotId, claim: Claim) {
        debug_assert!(self.fits(claim));
        let slot = match self.remove(id) {
            Some(old) => {
                Slot { claim: Claim { bytes: old.claim.bytes + claim.bytes, ..claim }, ..old }
            }
            None => Slot::new(claim),
        };
        self.insert(id, slot);
    }

    /// Counts space that belongs to no slot yet: the far end of a move. The claim must fit.
    pub fn reserve(&mut self, claim: Claim) {
        debug_assert!(self.fits(claim));
        *self.bytes_mut(claim) += claim.bytes;
    }

    pub fn unreserve(&mut self, claim: Claim) {
        *self.bytes_mut(claim) -= claim.bytes;
    }

    /// Changes a slot, and makes it the most recently used.
    pub fn update(&mut self, id: SlotId, change: impl FnOnce(&mut Slot)) {
        if let Some(mut slot) = self.remove(id) {
            change(&mut slot);
            self.insert(id, slot);
        }
    }

    /// Notes a use of a slot.
    pub fn touch(&mut self, id: SlotId, is_hit: bool) {
        let now = self.clock + 1;
        self.update(id, |slot| {
            if is_hit {
                slot.hits.rotate_right(1);
                slot.hits[0] = now;
            }
        });
    }

    /// Changes the count of leases alone, which is no use of the data.
    pub fn add_leases(&mut self, id: SlotId, count: i32) {
        if let Some(slot) = self.slots.get_mut(&id) {
            slot.leases = slot.leases.strict_add_signed(count);
        }
    }

    pub fn remove(&mut self, id: SlotId) -> Option<Slot> {
        let slot = self.slots.remove(&id)?;
        self.unreserve(slot.claim);
        self.totals.splits[slot.claim.region as usize] -= 1;
        self.totals.pinned -= if slot.pinned { slot.claim.bytes } else { 0 };
        self.queue(slot.claim).remove(id, slot.claim.bytes);
        self.windows[slot.claim.tier as usize].remove(id, slot.claim.bytes);
        Some(slot)
    }

    fn insert(&mut self, id: SlotId, mut slot: Slot) {
        self.clock += 1;
        slot.last_used = self.clock;
        *self.bytes_mut(slot.claim) += slot.claim.bytes;
        self.totals.splits[slot.claim.region as usize] += 1;
        self.totals.pinned += if slot.pinned { slot.claim.bytes } else { 0 };
        if slot.claim.region == Region::Invariant && !slot.pinned {
            self.queue(slot.claim).push(id, slot.claim.bytes);
        }
        slot.in_window &= slot.is_under_lru();
        if slot.in_window {
            self.windows[slot.claim.tier as usize].push(id, slot.claim.bytes);
        }
        self.slots.insert(id, slot);
    }

    fn bytes_mut(&mut self, claim: Claim) -> &mut u64 {
        &mut self.totals.bytes[claim.region as usize][claim.tier as usize]
    }

    fn queue(&mut self, claim: Claim) -> &mut Queue {
        &mut self.queues[claim.tier as usize][usize::from(claim.held)]
    }
}

#[cfg(test)]
mod tests;
