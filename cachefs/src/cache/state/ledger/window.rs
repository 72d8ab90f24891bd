//! Where a split of a repeated scan may go without displacing what the scan will read again.
//!
//! It takes room that is free or stale. Failing that it passes through a tier's *window*, a small
//! part in which the scan's splits displace each other. The window lets a split be fetched as one
//! stream, and be shared by readers that are close together.

use memloop_proto::Region;

use super::queues::Class;
use super::{Claim, Ledger, SlotId};
use crate::cache::state::tiers::Tier;

/// A window grows to one part in so many of its tier.
const WINDOW_PARTS: u64 = 16;

#[derive(Debug, PartialEq)]
pub struct Place {
    pub tier: Tier,
    /// They leave the cache: on disk they would displace the scan's splits in turn.
    pub victims: Vec<SlotId>,
    pub in_window: bool,
}

impl Ledger {
    /// `None` if the split should be read uncached. Slots last used up to `stale_until` are stale.
    pub fn place_in_scan(&self, bytes: u64, disk: Tier, stale_until: u64) -> Option<Place> {
        let claim = |tier| {
            let claim = Claim::of(Region::Invariant, tier, bytes);
            (bytes <= self.ceiling(tier)).then_some(claim)
        };
        // Stale data leaves the disk before it leaves memory, as under LRU.
        [(Tier::Memory, 0), (disk, stale_until), (Tier::Memory, stale_until)]
            .into_iter()
            .find_map(|(tier, until)| self.over_stale(claim(tier)?, until))
            .or_else(|| self.through_window(claim(Tier::Memory)?))
            .or_else(|| self.through_window(claim(disk)?))
    }

    fn over_stale(&self, claim: Claim, until: u64) -> Option<Place> {
        let oldest = self.queues.of(claim.tier, Class::Unheld).oldest_first();
        let stale = oldest.take_while(|id| self.slots[id].last_used <= until);
        let (victims, short) = self.first_of(stale, self.shortfall(claim));
        // Or splits of uneven sizes would wear the window away, and it would grow at the scan's cost.
        let in_window = self.window_has_room(claim.tier, claim.bytes);
        (short == 0).then_some(Place { tier: claim.tier, victims, in_window })
    }

    fn through_window(&self, claim: Claim) -> Option<Place> {
        let tier = claim.tier;
        let free = self.ceiling(tier).saturating_sub(self.staying(tier));
        let may_grow = self.window_has_room(tier, free + claim.bytes);
        let queue = self.queues.of(tier, if may_grow { Class::Unheld } else { Class::Window });
        let (victims, short) = self.first_of(queue.oldest_first(), self.shortfall(claim));
        (short == 0).then_some(Place { tier, victims, in_window: true })
    }

    fn window_has_room(&self, tier: Tier, bytes: u64) -> bool {
        self.queues.of(tier, Class::Window).bytes() + bytes <= self.capacity(tier) / WINDOW_PARTS
    }
}
