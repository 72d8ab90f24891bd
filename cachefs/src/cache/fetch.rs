//! Fetching from the store. However many readers miss a split, it is fetched once, and each is
//! served as soon as its own bytes have arrived and the version has been checked again.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Bytes, BytesMut};
use futures::stream::{FuturesOrdered, StreamExt, TryStreamExt};
use memloop_net::metrics::Latencies;
use memloop_proto::Tier;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::timeout;

use super::guard::{Granted, Guard};
use super::shared::{PATIENCE, Shared};
use super::state::{FetchGrants, Request};
use crate::store::Source;
use crate::{Error, Kind, Result};

/// Each buffers a few MiB, which the tiers' limits do not count.
const CONCURRENT_FETCHES: usize = 16;
/// The same, for reads that are not cached.
const CONCURRENT_READS: usize = 32;
/// The first bytes are released early for latency; later ones in larger steps, since each step
/// costs a call to the NameNode.
const FIRST_STEP: u64 = 1 << 20;
const LARGEST_STEP: u64 = 16 << 20;

pub struct Fetcher {
    shared: Arc<Shared>,
    fetching: Semaphore,
    reading: Semaphore,
    bytes_read: AtomicU64,
    /// The part of the memory tier's claims whose bytes are still on their way.
    unfilled: AtomicU64,
    pub latencies: Latencies,
}

/// Where a fetch's bytes go.
struct Target<'a> {
    guard: Guard,
    rest: Range<u64>,
    checksum: u32,
    /// Counts `rest`, if that is memory.
    unfilled: Option<&'a AtomicU64>,
}

impl<'a> Target<'a> {
    fn new(unfilled: &'a AtomicU64, guard: Guard, rest: Range<u64>) -> Self {
        let unfilled = (guard.tier() == Tier::Memory).then_some(unfilled);
        unfilled.inspect(|count| _ = count.fetch_add(rest.end - rest.start, Relaxed));
        Target { guard, rest, checksum: 0, unfilled }
    }

    async fn put(&mut self, bytes: Bytes) -> Result<()> {
        let len = bytes.len() as u64;
        if len > self.rest.end - self.rest.start {
            return Err(Kind::Store.because("the store sent more bytes than were asked for"));
        }
        self.checksum = self.guard.write(self.rest.start, bytes, self.checksum).await?;
        self.rest.start += len;
        self.unfilled.inspect(|count| _ = count.fetch_sub(len, Relaxed));
        Ok(())
    }
}

impl Drop for Target<'_> {
    fn drop(&mut self) {
        self.unfilled
            .inspect(|count| _ = count.fetch_sub(self.rest.end - self.rest.start, Relaxed));
    }
}

impl Fetcher {
    pub fn new(shared: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Fetcher {
            shared: shared.clone(),
            fetching: Semaphore::new(CONCURRENT_FETCHES),
            reading: Semaphore::new(CONCURRENT_READS),
            bytes_read: AtomicU64::new(0),
            unfilled: AtomicU64::new(0),
            latencies: Latencies::default(),
        })
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    pub fn unfilled(&self) -> u64 {
        self.unfilled.load(Relaxed)
    }

    /// Waits only while the store is sending something to those that are ahead.
    async fn permit<'a>(&self, permits: &'a Semaphore) -> Result<SemaphorePermit<'a>> {
        let mut permit = std::pin::pin!(permits.acquire());
        loop {
            let before = self.bytes_read();
            if let Ok(permit) = timeout(PATIENCE, &mut permit).await {
                return Ok(permit.expect("it is never closed"));
            } else if self.bytes_read() == before {
                let why = format!("the store has sent nothing for {} s", PATIENCE.as_secs());
                return Err(Kind::TimedOut.because(why));
            }
        }
    }

    /// Opens the split, and starts its fetch unless it is cached or on its way. `prefix` is its start,
    /// if the caller has read that already.
    pub async fn fetch(
        self: &Arc<Self>,
        source: &Arc<dyn Source>,
        mut request: Request<'_>,
        prefix: Bytes,
    ) -> Result<Guard> {
        let admitted = self.shared.with_room(PATIENCE, |state| state.reads().admit(&mut request));
        let Some(FetchGrants { reader, fill }) = admitted.await else {
            self.shared.with(|state| state.reads().note_uncached(&request));
            let full = "no room: the cache is too small, or full of pinned, open and Variant data";
            return Err(Kind::NoSpace.because(full));
        };
        if let Some((grant, progress)) = fill {
            let granted = Granted::new(&self.shared, grant);
            tokio::spawn(self.clone().fill(source.clone(), granted, progress, prefix));
        }
        let busy = "its old copy is still open, or is on a disk that does not answer";
        let reader = reader.ok_or_else(|| Kind::Busy.because(busy))?;
        Ok(Granted::new(&self.shared, reader).open().await?)
    }

    async fn fill(
        self: Arc<Self>,
        source: Arc<dyn Source>,
        granted: Arc<Granted>,
        progress: watch::Sender<u64>,
        prefix: Bytes,
    ) {
        let (slot, began) = (granted.last_slot(), std::time::Instant::now());
        let range = source.version().layout.range(slot.index);
        let copied = self.copy(&*source, granted.clone(), range.clone(), prefix, &progress).await;
        self.latencies.observe("fetch", began);
        let checksum = copied.inspect_err(|error| tracing::warn!("a fetch failed: {error}")).ok();
        self.shared.with(|state| state.reads().filled(slot, checksum));
        // A reader that gets the last byte may at once expect a hit, or evict it.
        drop((granted, source));
        if checksum.is_some() {
            progress.send_replace(range.end);
        }
    }

    /// Returns the checksum, if the bytes have gone to disk.
    async fn copy(
        &self,
        source: &dyn Source,
        granted: Arc<Granted>,
        range: Range<u64>,
        prefix: Bytes,
        progress: &watch::Sender<u64>,
    ) -> Result<u32> {
        let mut target = Target::new(&self.unfilled, granted.open().await?, range.clone());
        target.put(prefix).await?;
        progress.send_replace(target.rest.start);
        let _permit = self.permit(&self.fetching).await?;
        let mut chunks = source.read(target.rest.clone()).await?;
        let (mut released, mut step) = (target.rest.start, FIRST_STEP);
        // The bytes keep coming while the version is being checked.
        let mut checks = FuturesOrdered::new();
        loop {
            tokio::select! {
                biased;
                Some(reached) = checks.next() => {
                    progress.send_replace(reached?);
                }
                chunk = chunks.try_next() => {
                    let Some(chunk) = chunk? else { break };
                    self.bytes_read.fetch_add(chunk.len() as u64, Relaxed);
                    target.put(chunk).await?;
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
        let _permit = self.permit(&self.reading).await?;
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
        self.bytes_read.fetch_add(data.len() as u64, Relaxed);
        if data.len() == wanted { Ok(data.freeze()) } else { Err(cut_short()) }
    }
}

fn cut_short() -> Error {
    Kind::Store.because("the store sent fewer bytes than the file has")
}
