//! What running loops still need, as the coordinator tells it.
//!
//! A held invariant file is in Invariant, and does not give way to other Invariant data. A held
//! dependent file stays in Variant, however many jobs read it and however long it waits.

use std::collections::HashSet;

use memloop_proto::{ContentKey, Holds, Moved, Region};

use super::Cache;

#[derive(Default)]
pub struct Held {
    pub invariant: HashSet<ContentKey>,
    pub dependent: HashSet<ContentKey>,
}

fn parse(keys: &[String]) -> HashSet<ContentKey> {
    keys.iter().filter_map(|key| key.parse().ok()).collect()
}

impl Cache {
    /// Replaces all holds, and frees what has been released.
    pub fn set_holds(&self, holds: &Holds) {
        let held = Held { invariant: parse(&holds.invariant), dependent: parse(&holds.dependent) };
        let mut index = self.index.lock();
        let changed = &index.held.invariant ^ &held.invariant;
        for key in changed {
            let Some(entry) = index.find(key) else { continue };
            let is_held = held.invariant.contains(&key);
            index.set_region(entry, Region::Invariant);
            for slot in index.slots(entry) {
                index.ledger.update(slot, |slot| slot.claim.held = is_held);
            }
        }
        index.held = held;
        drop(index);
        parse(&holds.release).into_iter().for_each(|key| self.evict(key, &mut Moved::default()));
    }
}
