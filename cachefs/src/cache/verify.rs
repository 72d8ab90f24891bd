//! Compares splits on disk with their checksums: one from before this start at its first use, and
//! all of them now and then in a slow *scrub*, since the kernel reads hits without the daemon.

use std::sync::Arc;
use std::time::Duration;

use memloop_proto::SplitId;
use tokio::time::{Instant, sleep, sleep_until};

use super::guard::Granted;
use super::shared::Shared;
use super::split_locks::SplitLocks;
use super::state::{Fault, allocated};
use super::tier;

const FIRST_SCRUB: Duration = Duration::from_secs(60);
/// From the start of one pass to the start of the next, if it is done by then.
const SCRUB_INTERVAL: Duration = Duration::from_secs(3600);
const SCRUB_BYTES_PER_SECOND: f64 = (8 << 20) as f64;
/// A small split costs the disk a seek, so it counts as this much.
const LEAST_SCRUB_BYTES: u64 = 64 << 10;
const LISTED_AT_ONCE: usize = 1024;

pub struct Verifier {
    shared: Arc<Shared>,
    locks: SplitLocks<()>,
}

impl Verifier {
    pub fn new(shared: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Verifier { shared: shared.clone(), locks: SplitLocks::default() })
    }

    /// Does nothing unless the split is from before this start.
    pub async fn before_first_use(&self, split: SplitId) {
        let is_unverified = || self.shared.with(|state| state.disk().is_unverified(split));
        if is_unverified() {
            let _lock = self.locks.of(split).lock_owned().await;
            if is_unverified() {
                self.verify(split).await;
            }
        }
    }

    /// Never returns.
    pub async fn scrub(self: Arc<Self>) {
        sleep(FIRST_SCRUB).await;
        loop {
            let (began, mut cursor) = (Instant::now(), None);
            loop {
                let listed =
                    self.shared.with(|state| state.disk().list(&mut cursor, LISTED_AT_ONCE));
                for (stored, ..) in listed {
                    self.verify(stored.key.split(stored.index)).await;
                    let bytes =
                        allocated(stored.layout.split_len(stored.index)).max(LEAST_SCRUB_BYTES);
                    sleep(Duration::from_secs_f64(bytes as f64 / SCRUB_BYTES_PER_SECOND)).await;
                }
                if cursor.is_none() {
                    break;
                }
                tokio::task::yield_now().await;
            }
            sleep_until(began + SCRUB_INTERVAL).await;
        }
    }

    async fn verify(&self, split: SplitId) {
        let opened = self.shared.with(|state| state.disk().open_to_verify(split));
        let Some((grant, range)) = opened else { return };
        let granted = Granted::new(&self.shared, grant);
        let sum = async {
            let (guard, mut checksum) = (granted.clone().open().await?, 0);
            for piece in tier::pieces(range) {
                let read = guard.call(move |file| match tier::read(file, piece) {
                    // A file that is cut may still have sound splits before this one.
                    Err(error) if Fault::from(&error) == Fault::OfFile => Ok(None),
                    read => Ok(Some(crc32c::crc32c_append(checksum, &read?))),
                });
                let Some(so_far) = read.await? else { return Ok(None) };
                checksum = so_far;
            }
            std::io::Result::Ok(Some(checksum))
        };
        if let Ok(found) = sum.await
            && !self.shared.with(|state| state.disk().verified(granted.last_slot(), found))
        {
            tracing::warn!("a split on disk is damaged, and will be fetched again");
        }
    }
}
