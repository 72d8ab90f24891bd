//! The cache's policy: what fits, and what must give way. No I/O.
//!
//! Invariants: the bytes charged to a tier never exceed its limit, and Variant's memory never
//! exceeds its share. Only an Invariant split that is neither open nor pinned ever gives way.

use std::collections::HashMap;

use lru::LruCache;
use memloop_proto::{Region, Tier};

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
    /// A running loop needs this data again.
    pub held: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub claim: Claim,
    pub leases: u32,
    pub pinned: bool,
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
    slots: HashMap<SlotId, Slot>,
    totals: Totals,
    /// The slots that may give way: by tier, then by whether they are held.
    queues: [[LruCache<SlotId, ()>; 2]; 2],
}

impl Ledger {
    pub fn new(limits: Limits) -> Self {
        let queues = [(); 2].map(|()| [(); 2].map(|()| LruCache::unbounded()));
        Ledger { limits, slots: HashMap::new(), totals: Totals::default(), queues }
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn get(&self, id: SlotId) -> Option<&Slot> {
        self.slots.get(&id)
    }

    fn used(&self, tier: Tier) -> u64 {
        self.totals.bytes.iter().map(|by_tier| by_tier[tier as usize]).sum()
    }

    fn shortfall(&self, claim: Claim) -> u64 {
        (self.used(claim.tier) + claim.bytes).saturating_sub(self.limits.of(claim.tier))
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
        if self.exceeds_share(claim) || claim.bytes > self.limits.of(claim.tier) {
            return None;
        }
        let reach = if claim.region == Region::Variant { 2 } else { 1 };
        let queues = self.queues[claim.tier as usize][..reach].iter();
        let (mut victims, mut short) = (Vec::new(), self.shortfall(claim));
        for (&id, ()) in queues.flat_map(|queue| queue.iter().rev()) {
            let slot = &self.slots[&id];
            if slot.leases == 0 && !in_use(id) {
                victims.push(id);
                short = short.saturating_sub(slot.claim.bytes);
                if short == 0 {
                    return Some(victims);
                }
            }
        }
        None
    }

    /// Opens or enlarges a slot. The claim must fit.
    pub fn charge(&mut self, id: SlotId, claim: Claim) {
        debug_assert!(self.fits(claim));
        let slot = match self.remove(id) {
            Some(old) => {
                Slot { claim: Claim { bytes: old.claim.bytes + claim.bytes, ..claim }, ..old }
            }
            None => Slot { claim, leases: 0, pinned: false },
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
        self.queue(slot.claim).pop(&id);
        Some(slot)
    }

    fn insert(&mut self, id: SlotId, slot: Slot) {
        *self.bytes_mut(slot.claim) += slot.claim.bytes;
        self.totals.splits[slot.claim.region as usize] += 1;
        self.totals.pinned += if slot.pinned { slot.claim.bytes } else { 0 };
        if slot.claim.region == Region::Invariant && !slot.pinned {
            self.queue(slot.claim).put(id, ());
        }
        self.slots.insert(id, slot);
    }

    fn bytes_mut(&mut self, claim: Claim) -> &mut u64 {
        &mut self.totals.bytes[claim.region as usize][claim.tier as usize]
    }

    fn queue(&mut self, claim: Claim) -> &mut LruCache<SlotId, ()> {
        &mut self.queues[claim.tier as usize][usize::from(claim.held)]
    }
}

#[cfg(test)]
mod tests {
    use Region::{Invariant, Variant};
    use proptest::prelude::*;

    use super::*;

    const LIMITS: Limits = Limits { memory: 40, disk: 40, variant_share: 0.5 };

    fn id(index: u32) -> SlotId {
        SlotId { entry: EntryId(1), index }
    }

    fn memory(region: Region, bytes: u64) -> Claim {
        Claim { region, tier: Tier::Memory, bytes, held: false }
    }

    fn full_of(claim: Claim) -> Ledger {
        let mut ledger = Ledger::new(LIMITS);
        (0..4).for_each(|index| ledger.charge(id(index), claim));
        ledger
    }

    fn victims(ledger: &Ledger, claim: Claim) -> Option<Vec<u32>> {
        Some(ledger.victims(claim, |_| false)?.iter().map(|id| id.index).collect())
    }

    #[test]
    fn the_least_recently_used_gives_way_first() {
        let mut ledger = full_of(memory(Invariant, 10));
        ledger.update(id(0), |_| ());
        assert_eq!(victims(&ledger, memory(Invariant, 15)), Some(vec![1, 2]));
    }

    #[test]
    fn open_pinned_and_mapped_splits_stay_and_nothing_leaves_in_vain() {
        let mut ledger = full_of(memory(Invariant, 10));
        ledger.add_leases(id(0), 1);
        ledger.update(id(1), |slot| slot.pinned = true);
        assert_eq!(ledger.victims(memory(Invariant, 10), |id| id.index == 2), Some(vec![id(3)]));
        assert_eq!(victims(&ledger, memory(Invariant, 21)), None);
    }

    #[test]
    fn variant_takes_back_its_share_and_no_more() {
        let ledger = full_of(memory(Invariant, 10));
        assert_eq!(victims(&ledger, memory(Variant, 20)), Some(vec![0, 1]));
        assert_eq!(victims(&ledger, memory(Variant, 21)), None);
    }

    #[test]
    fn variant_is_never_displaced() {
        let ledger = full_of(Claim { tier: Tier::Disk, ..memory(Variant, 10) });
        for region in [Variant, Invariant] {
            assert_eq!(victims(&ledger, Claim { tier: Tier::Disk, ..memory(region, 1) }), None);
        }
    }

    #[test]
    fn a_loop_does_not_evict_its_own_data() {
        let held = Claim { held: true, ..memory(Invariant, 10) };
        let mut ledger = full_of(held);
        assert_eq!(victims(&ledger, held), None);
        ledger.update(id(3), |slot| slot.claim.held = false);
        assert_eq!(victims(&ledger, held), Some(vec![3]));
        assert_eq!(victims(&ledger, memory(Variant, 20)), Some(vec![3, 0]));
    }

    proptest! {
        #[test]
        fn limits_hold_and_totals_balance(
            steps in prop::collection::vec((any::<[bool; 4]>(), 1..25u64), 1..60),
        ) {
            let mut ledger = Ledger::new(LIMITS);
            for (index, &([variant, disk, held, open], bytes)) in (0..).zip(&steps) {
                let region = if variant { Variant } else { Invariant };
                let tier = if disk { Tier::Disk } else { Tier::Memory };
                let claim = Claim { region, tier, bytes, held };
                let Some(victims) = ledger.victims(claim, |_| false) else { continue };
                for victim in victims {
                    let slot = ledger.remove(victim).unwrap();
                    prop_assert_eq!((slot.leases, slot.claim.region), (0, Invariant));
                }
                ledger.charge(id(index), claim);
                ledger.add_leases(id(index), open.into());
                prop_assert!(ledger.used(Tier::Memory) <= 40 && ledger.used(Tier::Disk) <= 40);
                prop_assert!(ledger.totals.bytes[Variant as usize][Tier::Memory as usize] <= 20);
            }
            (0..60).for_each(|index| _ = ledger.remove(id(index)));
            prop_assert_eq!(ledger.totals(), Totals::default());
        }
    }
}
