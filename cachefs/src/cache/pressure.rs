//! Keeps the memory tier to memory that nothing else wants.
//!
//! Its ceiling follows what is idle. Above the ceiling, splits that are neither open nor pinned move
//! to disk, or are dropped when there is no time for that.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::fetch::Fetcher;
use super::memory::Gauge;
use super::shared::Shared;
use super::state::{Attempt, Tier};

const INTERVAL: Duration = Duration::from_millis(50);
const SHRINKING_INTERVAL: Duration = Duration::from_millis(5);
/// While nothing can be given back, looking for something is not worth doing often.
const STUCK_INTERVAL: Duration = Duration::from_millis(500);

/// Never returns. `spill` is given the bytes that the cache itself could not give back.
pub async fn yield_memory<F: Future<Output = ()> + Send + 'static>(
    shared: Arc<Shared>,
    fetcher: Arc<Fetcher>,
    spill: impl Fn(u64) -> F,
) {
    let (gauge, mut spilling) = (Gauge::find(), None::<JoinHandle<()>>);
    loop {
        let Some(tightest) = gauge.pools().min_by_key(|pool| pool.spare()) else {
            sleep(STUCK_INTERVAL).await;
            continue;
        };
        let is_urgent = tightest.available < tightest.reserve() / 4 * 3;
        let (shrunk, excess) = shared.with(|state| {
            let resident = state.used(Tier::Memory).saturating_sub(fetcher.unfilled());
            let ceiling = resident.saturating_add_signed(tightest.spare());
            (state.shrink_memory(ceiling, is_urgent), state.memory_excess())
        });
        match shrunk {
            Attempt::Done(()) => sleep(INTERVAL).await,
            Attempt::Pending => sleep(SHRINKING_INTERVAL).await,
            Attempt::Refused if spilling.as_ref().is_some_and(|its| !its.is_finished()) => {
                sleep(INTERVAL).await;
            }
            Attempt::Refused => {
                // As a task of its own, since it waits for the disk.
                let spill = spill(excess);
                spilling = Some(tokio::spawn(async {
                    spill.await;
                    sleep(STUCK_INTERVAL).await;
                }));
            }
        }
    }
}
