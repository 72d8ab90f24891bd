//! Fetching from the store. However many readers miss a split, it is fetched once, and each is
//! served as soon as its own bytes have arrived and the version has been checked again.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Bytes, BytesMut};
use futures::stream::{FuturesOrdered, StreamExt, TryStreamExt};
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

/// Where a fetch's bytes go.
struct Target<'a> {
    lease: &'a Lease,
    rest: Range<u64>,
    checksum: u32,
    /// Counts `rest`, if that is memory.
    unfilled: Option<&'a AtomicU64>,
}

impl<'a> Target<'a> {
    fn new(cache: &'a Cache, lease: &'a Lease, rest: Range<u64>) -> Self {
        let unfilled = (lease.tier == Tier::Memory).then_some(&cache.unfilled);
        unfilled.inspect(|count| _ = count.fetch_add(rest.end - rest.start, Relaxed));
        Target { lease, rest, checksum: 0, unfilled }
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() as u64 > self.rest.end - self.rest.start {
            return Err(Kind::Store.because("the store sent more bytes than were asked for"));
        }
        self.lease.noted(self.lease.file.write_all_at(bytes, self.rest.start))?;
        self.rest.start += bytes.len() as u64;
        match self.unfilled {
            Some(count) => _ = count.fetch_sub(bytes.len() as u64, Relaxed),
            None => self.checksum = crc32c::crc32c_append(self.checksum, bytes),
        }
        Ok(())
    }
}

impl Drop for Target<'_> {
    fn drop(&mut self) {
        self.unfilled
            .inspect(|count| _ = count.fetch_sub(self.rest.end - self.rest.start, Relaxed));
    }
}

/// A reader's lease, unless the split cannot be cached just now; and the fetch, if it is the first.
type Joined = (Option<Lease>, Option<Fill>);

fn claim_for(source: &dyn Source, split: u32, tier: Tier) -> Claim {
    let bytes = tiers::allocated(source.version().layout.split_len(split));
    Claim { region: Region::Invariant, tier, bytes, held: false }
}

impl Cache {
    /// Like `fetch`, but it displaces even what a repeated scan keeps.
    pub async fn warm(self: &Arc<Self>, source: &Arc<dyn Source>, split: u32) -> Option<Lease> {
        self.takes(source.version()).then_some(())?;
        self.check(source.version().key.split(split)).await;
        let joined = self.join_by_lru(source, split, Reading::default()).await;
        let lease = self.launch(source, split, joined, Bytes::new())?;
        let slot = SlotId { entry: lease.entry, index: split };
        self.index.lock().ledger.update(slot, |slot| slot.in_window = false);
        Some(lease)
    }

    /// Leases a split, fetching it if need be. `head` is its start, if the caller has read that
    /// already. `None` if neither tier has room, as for most splits of a repeated scan.
    pub async fn fetch(
        self: &Arc<Self>,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
        head: Bytes,
    ) -> Option<Lease> {
        self.takes(source.version()).then_some(())?;
        let id = source.version().key.split(split);
        self.check(id).await;
        let stale_until = {
            let index = self.index.lock();
            index.scans.stale_until(id).filter(|_| !index.held.invariant.contains(&id.key))
        };
        let joined = match stale_until {
            Some(until) => self.join_in_scan(source, split, reading, until),
            None => self.join_by_lru(source, split, reading).await,
        };
        self.launch(source, split, joined, head)
    }

    async fn join_by_lru(
        self: &Arc<Self>,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
    ) -> Option<Joined> {
        for tier in [Tier::Memory, Tier::Disk] {
            let claim = claim_for(&**source, split, tier);
            let attempt =
                |index: &mut Index| self.join_or_begin(index, source, split, reading, claim);
            if let Some(joined) = self.with_room(claim, attempt).await {
                return Some(joined);
            }
        }
        None
    }

    /// Needs no turn at making room, since its victims are freed at once and not copied.
    fn join_in_scan(
        self: &Arc<Self>,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
        stale_until: u64,
    ) -> Option<Joined> {
        let mut index = self.index.lock();
        if let Some(joined) = self.join(&mut index, source, split, reading) {
            return Some(joined);
        }
        let claim = claim_for(&**source, split, Tier::Memory);
        let in_use = |slot: SlotId| index.is_mapped(slot.entry);
        let place = index.ledger.place_in_scan(claim.bytes, stale_until, in_use)?;
        place.victims.into_iter().for_each(|victim| index.free_if_movable(victim));
        let claim = Claim { tier: place.tier, ..claim };
        let joined = self.join_or_begin(&mut index, source, split, reading, claim)?;
        if let Some(lease) = &joined.0 {
            let slot = SlotId { entry: lease.entry, index: split };
            index.ledger.update(slot, |slot| slot.in_window = place.in_window);
        }
        Some(joined)
    }

    /// Starts the fetch, if there is one to start, and notes a miss.
    fn launch(
        self: &Arc<Self>,
        source: &Arc<dyn Source>,
        split: u32,
        joined: Option<Joined>,
        head: Bytes,
    ) -> Option<Lease> {
        let id = source.version().key.split(split);
        let bytes = claim_for(&**source, split, Tier::Memory).bytes;
        let Some((lease, fill)) = joined else {
            let mut index = self.index.lock();
            index.note_miss(id, bytes);
            index.history.note_left(id);
            return None;
        };
        if let Some(fill) = fill {
            self.index.lock().note_miss(id, bytes);
            tokio::spawn(self.clone().complete(source.clone(), fill, head));
        }
        lease
    }

    /// `None` unless the cache has the split, or is fetching it.
    fn join(
        self: &Arc<Self>,
        index: &mut Index,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
    ) -> Option<Joined> {
        let entry = index.entry_for(source.version(), reading)?;
        index.progress(SlotId { entry, index: split })?;
        Some((Lease::take(self, index, entry, split..split + 1), None))
    }

    /// `None` if room is needed.
    fn join_or_begin(
        self: &Arc<Self>,
        index: &mut Index,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
        claim: Claim,
    ) -> Option<Joined> {
        if let Some(joined) = self.join(index, source, split, reading) {
            return Some(joined);
        }
        if !index.ledger.fits(claim) {
            return None;
        }
        let version = source.version();
        let entry = index.find(version.key).unwrap_or_else(|| {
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
        let began = std::time::Instant::now();
        let copied = self.copy(&*source, range.clone(), head, &fill).await;
        self.fetches.observe("fetch", began);
        let copied = copied.inspect_err(|error| tracing::warn!("a fetch failed: {error}"));
        {
            let mut index = self.index.lock();
            if let (Ok(checksum), Some(Progress::Filling(_))) = (&copied, index.progress(slot)) {
                index.ledger.update(slot, |slot| slot.checksum = *checksum);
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

    /// Returns the checksum, if the bytes have gone to disk.
    async fn copy(
        &self,
        source: &dyn Source,
        range: Range<u64>,
        head: Bytes,
        fill: &Fill,
    ) -> Result<u32> {
        let mut target = Target::new(self, &fill.lease, range.clone());
        target.put(&head)?;
        fill.progress.send_replace(target.rest.start);
        let _turn = self.fetching.acquire().await;
        let mut chunks = source.read(target.rest.clone()).await?;
        let (mut released, mut step) = (target.rest.start, FIRST_STEP);
        // The bytes keep coming while the version is being checked.
        let mut checks = FuturesOrdered::new();
        loop {
            tokio::select! {
                Some(reached) = checks.next() => {
                    fill.progress.send_replace(reached?);
                }
                chunk = chunks.try_next() => {
                    let Some(chunk) = chunk? else { break };
                    self.store_bytes_read.fetch_add(chunk.len() as u64, Relaxed);
                    target.put(&chunk)?;
                    let offset = target.rest.start;
                    if offset >= released + step && offset < range.end {
                        checks.push_back(async move { source.check().await.map(|()| offset) });
                        (released, step) = (offset, LARGEST_STEP.min(step * 4));
                    }
                }
            }
        }
        source.check().await?;
        if target.rest.is_empty() { Ok(target.checksum) } else { Err(cut_short()) }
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
