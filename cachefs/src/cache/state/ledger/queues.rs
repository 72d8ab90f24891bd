//! The order in which slots give way. One that is in use is in no order, so that finding a victim
//! takes no longer when many files are open.

use std::collections::BTreeMap;

use memloop_proto::{Region, Tier};

use super::slot::{Slot, SlotId};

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
}

/// By tier, then by class.
#[derive(Default)]
pub struct Queues([[Queue; 4]; 2]);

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
        &self.0[tier as usize][class as usize]
    }

    pub fn add(&mut self, id: SlotId, slot: &Slot) {
        for &class in classes_of(slot) {
            let queue = &mut self.0[slot.tier as usize][class as usize];
            queue.bytes += slot.bytes;
            if slot.is_idle() {
                queue.idle.insert(slot.last_used, id);
                queue.idle_bytes += slot.bytes;
            }
        }
    }

    /// `slot` must be just as it was when it was added.
    pub fn remove(&mut self, slot: &Slot) {
        for &class in classes_of(slot) {
            let queue = &mut self.0[slot.tier as usize][class as usize];
            queue.bytes -= slot.bytes;
            if slot.is_idle() {
                queue.idle.remove(&slot.last_used);
                queue.idle_bytes -= slot.bytes;
            }
        }
    }
}
