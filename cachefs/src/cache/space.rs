//! Space for `scratch/`, within the Variant region. It holds the only copy of its data, so every
//! cached copy that is neither open nor pinned gives way before it is refused.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use memloop_proto::{Region, Tier};

use super::Cache;
use super::index::Index;
use super::ledger::Claim;
use crate::store::Usage;

#[derive(Clone)]
pub struct Space(pub Arc<Cache>);

fn claim(tier: Tier, bytes: u64) -> Claim {
    Claim { region: Region::Variant, tier, bytes, held: true }
}

impl Space {
    /// In memory, else on disk. `None` if both are full.
    pub async fn take(&self, bytes: u64) -> Option<Tier> {
        for tier in [Tier::Memory, Tier::Disk] {
            if self.take_in(tier, bytes).await {
                return Some(tier);
            }
        }
        for tier in [Tier::Disk, Tier::Memory] {
            {
                let mut index = self.0.index.lock();
                index.spare_variant(tier, bytes).into_iter().for_each(|slot| index.free(slot));
            }
            if self.take_in(tier, bytes).await {
                return Some(tier);
            }
        }
        None
    }

    pub async fn take_in(&self, tier: Tier, bytes: u64) -> bool {
        let claim = claim(tier, bytes);
        let attempt =
            |index: &mut Index| index.ledger.fits(claim).then(|| index.ledger.reserve(claim));
        let taken = self.0.with_room(claim, attempt).await.is_some();
        self.0.scratch_bytes[tier as usize].fetch_add(if taken { bytes } else { 0 }, Relaxed);
        taken
    }

    pub fn give_back(&self, tier: Tier, bytes: u64) {
        self.0.index.lock().ledger.unreserve(claim(tier, bytes));
        self.0.scratch_bytes[tier as usize].fetch_sub(bytes, Relaxed);
    }

    pub fn path(&self, number: u64, tier: Tier) -> PathBuf {
        self.0.index.lock().tiers.scratch_path(number, tier)
    }

    /// Cached copies count as free: a NodeManager shuns a directory that looks nine tenths full.
    pub fn usage(&self) -> Usage {
        let total_bytes = self.0.limits.variant(Tier::Memory) + self.0.limits.disk;
        let used: u64 = self.0.scratch_bytes.iter().map(|bytes| bytes.load(Relaxed)).sum();
        let pinned = self.0.index.lock().ledger.totals().pinned;
        Usage { total_bytes, free_bytes: total_bytes.saturating_sub(used + pinned) }
    }
}
