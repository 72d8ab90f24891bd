//! Fetching from the store. However many readers miss a split, it is fetched once, and each is
//! served as soon as its own bytes have arrived and the version has been checked again.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use memloop_proto::{Region, Tier};
use tokio::sync::watch;

use super::index::{Index, Progress};
use super::ledger::{Claim, SlotId};
use super::{Cache, Lease, Reading, tiers};
use crate::store::Source;
use crate::{Error, Kind, Result};

/// The first bytes are released early for latency; later ones in larger steps, since each step
/// costs a call to the NameNode.
const FIRST_STEP: u64 = 1 << 20;
const LARGEST_STEP: u64 = 16 << 20;

/// A fetch that has space but has not begun.
struct Fill {
    lease: Lease,
    progress: watch::Sender<u64>,
}

impl Cache {
    /// Leases a split, fetching it if need be. `head` is its start, if the caller has read that
    /// already. `None` if neither tier has room.
    pub async fn fetch(
        self: &Arc<Self>,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
        head: Bytes,
    ) -> Option<Lease> {
        let version = source.version();
        if !version.cacheable {
            return None;
        }
        for tier in [Tier::Memory, Tier::Disk] {
            let bytes = tiers::allocated(version.layout.split_len(split));
            let claim = Claim { region: Region::Invariant, tier, bytes, held: false };
            let attempt =
                |index: &mut Index| self.join_or_begin(index, source, split, reading, claim);
            if let Some((lease, fill)) = self.with_room(claim, attempt).await {
                if let Some(fill) = fill {
                    tokio::spawn(self.clone().complete(source.clone(), fill, head));
                }
                return lease;
            }
        }
        None
    }

    /// `None` if room is needed. No lease if the split cannot be cached just now.
    fn join_or_begin(
        self: &Arc<Self>,
        index: &mut Index,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
        claim: Claim,
    ) -> Option<(Option<Lease>, Option<Fill>)> {
        let version = source.version();
        let known = index.entry_for(version.key, reading);
        if let Some(entry) = known
            && index.progress(SlotId { entry, index: split }).is_some()
        {
            return Some((Lease::take(self, index, entry, split..split + 1), None));
        }
        if !index.ledger.fits(claim) {
            return None;
        }
        let entry = known.unwrap_or_else(|| {
            let entry = index.add_entry(version.layout, Region::Invariant);
            index.set_key(entry, Some(version.key));
            entry
        });
        let claim = Claim { held: index.held.invariant.contains(&version.key), ..claim };
        let (progress, watcher) = watch::channel(0);
        let slot = SlotId { entry, index: split };
        let Ok(_open) = index.add_split(slot, claim, Progress::Filling(watcher)) else {
            index.free_if_empty(entry);
            return Some((None, None));
        };
        let mut lease = || Lease::take(self, index, entry, split..split + 1);
        Some((lease(), lease().map(|lease| Fill { lease, progress })))
    }

    async fn complete(self: Arc<Self>, source: Arc<dyn Source>, fill: Fill, head: Bytes) {
        let slot = SlotId { entry: fill.lease.entry, index: fill.lease.indexes.start };
        let range = source.version().layout.range(slot.index);
        let copied =
            self.copy(&*source, range.clone(), head, &fill.lease.file, &fill.progress).await;
        let copied = copied.inspect_err(|error| tracing::warn!("a fetch failed: {error}"));
        {
            let mut index = self.index.lock();
            if copied.is_ok() && matches!(index.progress(slot), Some(Progress::Filling(_))) {
                index.entry(slot.entry).splits.insert(slot.index, Progress::Complete);
                index.report(slot);
            } else {
                index.condemn(slot);
            }
        }
        // A reader that gets the last byte may at once expect a hit, or evict it.
        drop(fill.lease);
        if copied.is_ok() {
            fill.progress.send_replace(range.end);
        }
    }

    async fn copy(
        &self,
        source: &dyn Source,
        range: Range<u64>,
        head: Bytes,
        file: &File,
        progress: &watch::Sender<u64>,
    ) -> Result<()> {
        file.write_all_at(&head, range.start)?;
        let mut offset = range.start + head.len() as u64;
        progress.send_replace(offset);
        let _turn = self.fetching.acquire().await;
        let mut chunks = source.read(offset..range.end).await?;
        let (mut released, mut step) = (offset, FIRST_STEP);
        while let Some(chunk) = chunks.try_next().await? {
            self.store_bytes_read.fetch_add(chunk.len() as u64, Relaxed);
            file.write_all_at(&chunk, offset)?;
            offset += chunk.len() as u64;
            if offset >= released + step && offset < range.end {
                source.check().await?;
                progress.send_replace(offset);
                (released, step) = (offset, LARGEST_STEP.min(step * 4));
            }
        }
        source.check().await?;
        if offset == range.end { Ok(()) } else { Err(cut_short()) }
    }

    /// Reads a range straight from the store, and caches nothing.
    pub async fn read_through(&self, source: &dyn Source, range: Range<u64>) -> Result<Bytes> {
        let wanted = (range.end - range.start) as usize;
        let read = async {
            let chunks = source.read(range).await?;
            let gather = async |mut all: BytesMut, chunk: Bytes| {
                all.extend_from_slice(&chunk);
                Ok(all)
            };
            chunks.try_fold(BytesMut::with_capacity(wanted), gather).await
        };
        let data = read.await;
        // First, because a file that has changed explains any failure to read it.
        source.check().await?;
        let data = data?;
        self.store_bytes_read.fetch_add(data.len() as u64, Relaxed);
        if data.len() == wanted { Ok(data.freeze()) } else { Err(cut_short()) }
    }
}

fn cut_short() -> Error {
    Kind::Store.because("the store sent fewer bytes than the file has")
}
