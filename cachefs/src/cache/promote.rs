//! Brings a split that has been read from disk again back to memory, once its readers have left.

use std::sync::Arc;
use std::time::Duration;

use memloop_proto::Tier;

use super::Cache;
use super::ledger::SlotId;

/// The kernel lets go of a passthrough file a moment after the daemon hears of the close.
const SETTLE: Duration = Duration::from_millis(50);

impl Cache {
    /// Never returns.
    pub(super) async fn promote(self: Arc<Self>) {
        loop {
            self.signals.promote.notified().await;
            tokio::time::sleep(SETTLE).await;
            let mut risers = Vec::from_iter(std::mem::take(&mut self.index.lock().risers));
            risers.sort_by_key(|slot| (slot.entry.0, slot.index));
            for slot in risers {
                let (_turn, cache) = (self.making_room.lock().await, self.clone());
                // A panic has been logged, and the split stays where it is.
                let _ = tokio::task::spawn_blocking(move || cache.raise(slot)).await;
            }
        }
    }

    fn raise(&self, slot: SlotId) {
        let mut index = self.index.lock();
        let in_scan = index.scans.is_recognised();
        let victims = index.ledger.promotion(slot, in_scan, |victim| index.is_mapped(victim.entry));
        let Some(victims) = victims.filter(|_| !index.is_in_use(slot)) else { return };
        // Or a victim might take this very split's place on disk.
        index.ledger.add_leases(slot, 1);
        drop(index);
        victims.into_iter().for_each(|victim| self.displace(victim));
        {
            let mut index = self.index.lock();
            index.ledger.add_leases(slot, -1);
            index.reap(slot);
        }
        self.relocate(slot, Tier::Memory);
    }
}
