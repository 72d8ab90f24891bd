//! The order in which slots give way. One that is in use is in no order, so that finding a victim
//! takes no longer when many files are open.

use std::collections::BTreeMap;

use memloop_proto::Region;

use super::slot::{Slot, SlotId};
use crate::cache::state::tiers::{ByTier, Tier};

/// A pinned slot is of no class.
#[derive(Clone, Copy)]
pub enum Class {
    Unheld,
    Held,
    Variant,
    /// Those unheld slots that are in the tier's window too.
    Window,
}

#[derive(Default)]
pub struct Queue {
    /// By the time of their last use.
    idle: BTreeMap<u64, SlotId>,
    idle_bytes: u64,
    bytes: u64,
}

impl Queue {
    /// Of all slots of its class, idle or not.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn idle_bytes(&self) -> u64 {
        self.idle_bytes
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = SlotId> {
        self.idle.values().copied()
    }

    /// When the first of those was last used.
    pub fn oldest_use(&self) -> Option<u64> {
        self.idle.keys().next().copied()
    }

    /// Adds a slot if `sign` is 1. With -1 it takes one away, which must be just as it was added.
    pub fn count(&mut self, id: SlotId, slot: &Slot, sign: i64) {
        let bytes = sign * slot.bytes as i64;
        self.bytes = self.bytes.strict_add_signed(bytes);
        if slot.is_idle() {
            self.idle_bytes = self.idle_bytes.strict_add_signed(bytes);
            match sign > 0 {
                true => self.idle.insert(slot.last_used, id),
                false => self.idle.remove(&slot.last_used),
            };
        }
    }
}

/// By tier, then by class.
#[derive(Default)]
pub struct Queues(ByTier<[Queue; 4]>);

fn classes_of(slot: &Slot) -> &'static [Class] {
    match slot.region {
        _ if slot.pinned => &[],
        Region::Variant => &[Class::Variant],
        Region::Invariant if slot.held => &[Class::Held],
        Region::Invariant if slot.in_window => &[Class::Unheld, Class::Window],
        Region::Invariant => &[Class::Unheld],
    }
}

impl Queues {
    pub fn of(&self, tier: Tier, class: Class) -> &Queue {
        &self.0[tier.index()][class as usize]
    }

    pub fn count(&mut self, id: SlotId, slot: &Slot, sign: i64) {
        for &class in classes_of(slot) {
            self.0[slot.tier.index()][class as usize].count(id, slot, sign);
        }
    }
}
