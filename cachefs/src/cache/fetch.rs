//! Fetching from the store. However many readers miss a split, it is fetched once, and each is
//! served as soon as its own bytes have arrived and the version has been checked again.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use futures::stream::{FuturesOrdered, StreamExt, TryStreamExt};
use memloop_net::metrics::Latencies;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::timeout;

use super::fill::{Fill, Target};
use super::guard::{Granted, Guard};
use super::intake::{self, Intake};
use super::shared::{PATIENCE, Shared};
use super::state::{FetchGrants, Request, Supplier};
use crate::store::{Source, Unopened};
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
    handed_in: Arc<AtomicU64>,
    /// The part of the memory tier's claims whose bytes are still on their way.
    unfilled: Arc<AtomicU64>,
    pub latencies: Latencies,
}

impl Fetcher {
    pub fn new(shared: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Fetcher {
            shared: shared.clone(),
            fetching: Semaphore::new(CONCURRENT_FETCHES),
            reading: Semaphore::new(CONCURRENT_READS),
            bytes_read: AtomicU64::new(0),
            handed_in: Arc::default(),
            unfilled: Arc::default(),
            latencies: Latencies::default(),
        })
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    pub fn handed_in(&self) -> u64 {
        self.handed_in.load(Relaxed)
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

    /// The reader's grant, and the fill if the split is neither cached nor on its way.
    async fn admit(
        &self,
        mut request: Request<'_>,
    ) -> Result<(Option<Arc<Granted>>, Option<Fill>)> {
        let admitted = self.shared.with_room(PATIENCE, |state| state.reads().admit(&mut request));
        let Some(FetchGrants { reader, fill }) = admitted.await else {
            self.shared.with(|state| state.reads().note_uncached(&request));
            let full = "no room: the cache or a quota is too small, or full of pinned, open and Variant data";
            return Err(Kind::NoSpace.because(full));
        };
        let range = request.content.layout.range(request.split);
        let reader = reader.map(|grant| Granted::new(&self.shared, grant));
        Ok((reader, fill.map(|fill| Fill::new(&self.shared, fill, range))))
    }

    /// Opens the split, and starts its fetch unless it is cached or on its way. `prefix` is its start,
    /// if the caller has read that already.
    pub async fn fetch(
        self: &Arc<Self>,
        source: &Arc<dyn Source>,
        request: Request<'_>,
        prefix: Bytes,
    ) -> Result<Guard> {
        let (reader, fill) = self.admit(request).await?;
        if let Some(fill) = fill {
            let (fetcher, source) = (self.clone(), source.clone());
            tokio::spawn(async move {
                let fetch = async {
                    let mut target = fill.open(&fetcher.unfilled).await?;
                    target.put(prefix).await?;
                    fetcher.fetch_rest(source, target).await
                };
                let checksum = fetch.await;
                fill.end(checksum);
            });
        }
        let busy = "its old copy is still open, or is on a disk that does not answer";
        Ok(reader.ok_or_else(|| Kind::Busy.because(busy))?.open().await?)
    }

    /// Makes room for a split that its reader will hand in. `None` if it is there or on its way.
    pub async fn receive(
        self: &Arc<Self>,
        file: Arc<dyn Unopened>,
        request: Request<'_>,
    ) -> Result<Option<Intake>> {
        let is_shared = request.supplier == Supplier::Operator;
        let (_, Some(fill)) = self.admit(request).await? else { return Ok(None) };
        let (fetcher, (issue, issued)) = (self.clone(), oneshot::channel());
        // On a task of its own, since a fill must end even if its caller is interrupted.
        tokio::spawn(async move {
            let target = fill.open(&fetcher.unfilled).await;
            let (intake, back) = intake::lend(target, fill.filling(), fetcher.handed_in.clone());
            drop(issue.send(intake));
            let checksum = async { fetcher.complete(&*file, back.await?, is_shared).await }.await;
            fill.end(checksum);
        });
        Ok(issued.await.ok())
    }

    /// Checks what has been handed in, and fetches what has not.
    async fn complete(&self, file: &dyn Unopened, target: Target, is_shared: bool) -> Result<u32> {
        match target.rest.is_empty() {
            // After a truncation a DataNode sends the new version's bytes, as it would to any of the
            // user's streams of the old one. Only `data/` promises more.
            true if !is_shared => Ok(target.checksum),
            true => file.check().await.map(|()| target.checksum),
            false => self.fetch_rest(file.open().await?, target).await,
        }
    }

    /// What the target has already must have been checked. Returns its checksum.
    async fn fetch_rest(&self, source: Arc<dyn Source>, mut target: Target) -> Result<u32> {
        let _timed =
            scopeguard::guard(Instant::now(), |began| self.latencies.observe("fetch", began));
        target.release(target.rest.start);
        let _permit = self.permit(&self.fetching).await?;
        let mut chunks = source.read(target.rest.clone()).await?;
        let (source, mut released, mut step) = (&*source, target.rest.start, FIRST_STEP);
        // The bytes keep coming while the version is being checked.
        let mut checks = FuturesOrdered::new();
        loop {
            tokio::select! {
                biased;
                Some(reached) = checks.next() => target.release(reached?),
                chunk = chunks.try_next() => {
                    let Some(chunk) = chunk? else { break };
                    self.bytes_read.fetch_add(chunk.len() as u64, Relaxed);
                    target.put(chunk).await?;
                    let offset = target.rest.start;
                    if offset >= released + step && !target.rest.is_empty() {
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
