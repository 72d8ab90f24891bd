//! The right to read cached splits. While a lease lasts they neither move nor leave.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Instant;

use memloop_proto::{Region, Tier};
use tokio::sync::watch;

use super::index::{Index, Progress};
use super::ledger::{Claim, EntryId, SlotId};
use super::{Cache, tiers};
use crate::{Kind, Result};

pub struct Lease {
    cache: Arc<Cache>,
    pub(super) entry: EntryId,
    pub(super) indexes: Range<u32>,
    filling: Option<watch::Receiver<u64>>,
    pub file: Arc<File>,
    pub tier: Tier,
    pub region: Region,
}

impl Lease {
    /// Leases splits that are all in one tier. The caller must unlock before it drops the result.
    pub(super) fn take(
        cache: &Arc<Cache>,
        index: &mut Index,
        entry: EntryId,
        indexes: Range<u32>,
    ) -> Option<Lease> {
        let slots = || indexes.clone().map(|index| SlotId { entry, index });
        let tier = index.ledger.get(slots().next()?)?.claim.tier;
        let mut filling = None;
        for slot in slots() {
            match index.progress(slot)? {
                Progress::Complete if index.ledger.get(slot)?.claim.tier == tier => {}
                Progress::Filling(progress) if indexes.len() == 1 => {
                    filling = Some(progress.clone())
                }
                _ => return None,
            }
        }
        let end = index.entry(entry).layout.range(indexes.end - 1).end;
        let whole = |file: Arc<File>| match filling.is_some() || file.metadata()?.len() >= end {
            true => Ok(file),
            false => Err(std::io::Error::other("it has been cut short")),
        };
        let file = match index.file(entry, tier).and_then(whole) {
            Ok(file) => file,
            Err(error) => {
                tracing::warn!("a cached file is unusable and will be fetched again: {error}");
                index.note_error(tier, &error);
                index.discard(entry);
                return None;
            }
        };
        for slot in slots() {
            index.touch(slot, filling.is_none());
            index.ledger.add_leases(slot, 1);
        }
        index.entry(entry).last_used = Instant::now();
        let region = index.entry(entry).region;
        Some(Lease { cache: cache.clone(), entry, indexes, filling, file, tier, region })
    }

    /// Whether the bytes were all there when the lease began.
    pub fn is_hit(&self) -> bool {
        self.filling.is_none()
    }

    /// Waits until the bytes before `end` have arrived. Fails if their fetch does.
    pub async fn reach(&self, end: u64) -> Result<()> {
        let Some(mut progress) = self.filling.clone() else { return Ok(()) };
        let reached = progress.wait_for(|&reached| reached >= end).await;
        reached.map(drop).map_err(|_| Kind::Store.because("the split could not be fetched"))
    }

    pub async fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.reach(offset + buffer.len() as u64).await?;
        self.noted(self.file.read_exact_at(buffer, offset))
    }

    /// Adds to the end of a whole file that has been discarded, for those who still read it by
    /// passthrough. The bytes count toward its last split, and leave with it.
    pub async fn append(&self, end: u64, data: &[u8]) -> Result<()> {
        let slot = SlotId { entry: self.entry, index: self.indexes.end - 1 };
        let last = {
            let index = self.cache.index.lock();
            let is_discarded = matches!(index.progress(slot), Some(Progress::Condemned));
            index.ledger.get(slot).copied().filter(|last| is_discarded && last.leases == 1)
        };
        let last = last.ok_or_else(|| Kind::Busy.because("others read the cached file too"))?;
        let bytes = tiers::allocated(end + data.len() as u64) - tiers::allocated(end);
        let claim = Claim { bytes, ..last.claim };
        let charge =
            |index: &mut Index| index.ledger.fits(claim).then(|| index.ledger.charge(slot, claim));
        self.cache.with_room(claim, charge).await.ok_or(Kind::NoSpace)?;
        self.noted(self.file.write_all_at(data, end))
    }

    pub(super) fn noted<T>(&self, outcome: std::io::Result<T>) -> Result<T> {
        Ok(outcome.inspect_err(|error| self.cache.index.lock().note_error(self.tier, error))?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut index = self.cache.index.lock();
        for slot in self.indexes.clone().map(|index| SlotId { entry: self.entry, index }) {
            index.ledger.add_leases(slot, -1);
            if index.ledger.get(slot).is_some_and(|its| its.leases == 0 && its.is_due_for_memory())
            {
                index.risers.insert(slot);
                self.cache.signals.promote.notify_one();
            }
            index.reap(slot);
        }
    }
}
