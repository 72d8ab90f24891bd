//! Keeps the memory tier to memory that nothing else wants.
//!
//! Its ceiling follows what is idle. Above the ceiling, splits that are neither open nor pinned move
//! to disk, or are dropped when there is no time for that.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use memloop_proto::Tier;

use super::Cache;
use super::ledger::SlotId;
use super::memory::Gauge;

const INTERVAL: Duration = Duration::from_millis(50);
/// While nothing can be given back, looking for something is not worth doing often.
const STUCK_INTERVAL: Duration = Duration::from_millis(500);

impl Cache {
    /// Never returns. `spill` is given the bytes that the cache itself could not give back.
    pub async fn yield_memory<F: Future<Output = ()>>(self: Arc<Self>, spill: impl Fn(u64) -> F) {
        let gauge = Gauge::find();
        loop {
            let is_urgent = self.follow(&gauge);
            let surplus = self.surplus();
            let excess = self.index.lock().ledger.excess(Tier::Memory);
            if surplus.is_empty() && excess > 0 {
                spill(excess).await;
                tokio::time::sleep(STUCK_INTERVAL).await;
            } else if surplus.is_empty() {
                tokio::time::sleep(INTERVAL).await;
            } else {
                let cache = self.clone();
                // A panic has been logged, and the next round tries again.
                let _ =
                    tokio::task::spawn_blocking(move || cache.give_back(surplus, is_urgent)).await;
            }
        }
    }

    /// Sets the ceiling. Returns whether a quarter of some reserve has been eaten into.
    fn follow(&self, gauge: &Gauge) -> bool {
        let Some(tightest) = gauge.pools().min_by_key(|pool| pool.spare()) else { return false };
        let mut index = self.index.lock();
        let resident = index.ledger.used(Tier::Memory).saturating_sub(self.unfilled.load(Relaxed));
        index.ledger.set_ceiling(Tier::Memory, resident.saturating_add_signed(tightest.spare()));
        tightest.available < tightest.reserve() / 4 * 3
    }

    fn surplus(&self) -> Vec<SlotId> {
        let index = self.index.lock();
        let excess = index.ledger.excess(Tier::Memory);
        match index.ledger.surplus(Tier::Memory, |slot| index.is_mapped(slot.entry)) {
            none if none.is_empty() && excess > 0 => index.spare_variant(Tier::Memory, excess),
            invariant => invariant,
        }
    }

    /// Stops in time for the next look at the gauge.
    fn give_back(&self, surplus: Vec<SlotId>, is_urgent: bool) {
        let began = std::time::Instant::now();
        for slot in surplus.into_iter().take_while(|_| began.elapsed() < INTERVAL) {
            if is_urgent { self.index.lock().free_if_movable(slot) } else { self.displace(slot) }
        }
    }
}
