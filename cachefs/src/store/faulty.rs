//! A wrapper for tests, which counts a store's calls, and fails, stalls or reorders them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use rustix::fs::Access;
use tokio::sync::watch;

use super::{
    Attr, Changes, FileKind, Listing, NewMode, Sink, Source, Store, Target, Usage, Version,
};
use crate::{Caller, Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Stat,
    Open,
    Rename,
    /// The start of a range's bytes.
    Read,
    /// Each piece of them.
    Chunk,
    Check,
    Write,
    Commit,
    Other,
}

/// A call is stalled either before the store has heard of it, or after it has taken effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    Before(Call),
    After(Call),
}

struct Plan {
    random: fastrand::Rng,
    most_yields: u32,
    /// The share of such calls that fail, and how.
    failures: HashMap<Call, (f64, Kind)>,
    /// The next call to reach each of these stalls, until the sender is dropped.
    stalls: HashMap<Point, watch::Sender<()>>,
    counts: HashMap<Point, usize>,
    stalled: HashSet<Point>,
    /// How long each call takes before the store hears of it.
    delay: Duration,
}

pub struct Faults(Mutex<Plan>);

impl Faults {
    pub fn new(seed: u64) -> Arc<Self> {
        let (failures, stalls, counts, stalled, delay) = Default::default();
        let random = fastrand::Rng::with_seed(seed);
        Arc::new(Faults(
            Plan { random, most_yields: 0, failures, stalls, counts, stalled, delay }.into(),
        ))
    }

    /// From now on other tasks may overtake each call, on its way there and on its way back.
    pub fn reorder(&self) {
        self.0.lock().most_yields = 6;
    }

    pub fn fail(&self, call: Call, share: f64, kind: Kind) {
        self.0.lock().failures.insert(call, (share, kind));
    }

    pub fn delay(&self, delay: Duration) {
        self.0.lock().delay = delay;
    }

    pub fn heal(&self) {
        self.0.lock().failures.clear();
    }

    pub fn count(&self, call: Call) -> usize {
        self.0.lock().counts.get(&Point::Before(call)).copied().unwrap_or(0)
    }

    /// Runs `first` up to `point`, then `meanwhile`, and then the rest of `first`.
    pub async fn interleave<A, B>(
        &self,
        first: impl Future<Output = A>,
        point: Point,
        meanwhile: impl Future<Output = B>,
    ) -> (A, B) {
        self.0.lock().stalls.insert(point, watch::Sender::new(()));
        let second = async {
            while !self.0.lock().stalled.contains(&point) {
                tokio::task::yield_now().await;
            }
            let outcome = meanwhile.await;
            let mut plan = self.0.lock();
            plan.stalls.remove(&point);
            plan.stalled.remove(&point);
            outcome
        };
        tokio::join!(first, second)
    }

    async fn pass(&self, point: Point) {
        let (yields, stall) = {
            let plan = &mut *self.0.lock();
            *plan.counts.entry(point).or_default() += 1;
            let stall = plan.stalls.get(&point).filter(|_| plan.stalled.insert(point));
            (plan.random.u32(..=plan.most_yields), stall.map(watch::Sender::subscribe))
        };
        for _ in 0..yields {
            tokio::task::yield_now().await;
        }
        if let Some(mut stall) = stall {
            let _ = stall.changed().await;
        }
    }

    async fn around<T>(&self, call: Call, real: impl Future<Output = Result<T>>) -> Result<T> {
        let delay = self.0.lock().delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        self.pass(Point::Before(call)).await;
        let failure = {
            let plan = &mut *self.0.lock();
            plan.failures.get(&call).copied().filter(|(share, _)| plan.random.f64() < *share)
        };
        if let Some((_, kind)) = failure {
            return Err(kind.because(format_args!("{call:?} was made to fail")));
        }
        let outcome = real.await;
        self.pass(Point::After(call)).await;
        outcome
    }
}

/// A store, a source or a sink.
pub struct Faulty<T> {
    pub inner: T,
    pub faults: Arc<Faults>,
}

impl<T> Faulty<T> {
    fn wrap<U>(&self, inner: U) -> Faulty<U> {
        Faulty { inner, faults: self.faults.clone() }
    }
}

#[async_trait]
impl Store for Faulty<Arc<dyn Store>> {
    fn uri(&self) -> &str {
        self.inner.uri()
    }

    fn root(&self) -> &Path {
        self.inner.root()
    }

    fn keys_survive_rename(&self) -> bool {
        self.inner.keys_survive_rename()
    }

    async fn stat(&self, who: &Caller, path: &Path) -> Result<Attr> {
        self.faults.around(Call::Stat, self.inner.stat(who, path)).await
    }

    async fn check_access(&self, who: &Caller, path: &Path, access: Access) -> Result<()> {
        self.faults.around(Call::Other, self.inner.check_access(who, path, access)).await
    }

    async fn read_link(&self, who: &Caller, path: &Path) -> Result<PathBuf> {
        self.faults.around(Call::Other, self.inner.read_link(who, path)).await
    }

    async fn list(&self, who: &Caller, path: &Path) -> Result<Listing> {
        self.faults.around(Call::Other, self.inner.list(who, path)).await
    }

    async fn usage(&self) -> Result<Usage> {
        self.faults.around(Call::Other, self.inner.usage()).await
    }

    async fn open(&self, who: &Caller, path: &Path) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.wrap(self.faults.around(Call::Open, self.inner.open(who, path)).await?)))
    }

    async fn open_sink(&self, who: &Caller, path: &Path) -> Result<Box<dyn Sink>> {
        let sink = self.faults.around(Call::Other, self.inner.open_sink(who, path)).await?;
        Ok(Box::new(self.wrap(sink)))
    }

    async fn create(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<Box<dyn Sink>> {
        let sink = self.faults.around(Call::Other, self.inner.create(who, path, mode)).await?;
        Ok(Box::new(self.wrap(sink)))
    }

    async fn mkdir(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<()> {
        self.faults.around(Call::Other, self.inner.mkdir(who, path, mode)).await
    }

    async fn remove(&self, who: &Caller, path: &Path, kind: FileKind) -> Result<()> {
        self.faults.around(Call::Other, self.inner.remove(who, path, kind)).await
    }

    async fn rename(&self, who: &Caller, from: &Path, to: &Path, replace: bool) -> Result<()> {
        self.faults.around(Call::Rename, self.inner.rename(who, from, to, replace)).await
    }

    async fn change(&self, who: &Caller, path: &Path, changes: Changes) -> Result<()> {
        self.faults.around(Call::Other, self.inner.change(who, path, changes)).await
    }
}

#[async_trait]
impl Source for Faulty<Arc<dyn Source>> {
    fn version(&self) -> &Version {
        self.inner.version()
    }

    fn check_readable(&self) -> Result<()> {
        self.inner.check_readable()
    }

    async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        let chunks = self.wrap(self.faults.around(Call::Read, self.inner.read(range)).await?);
        let next = |mut chunks: Faulty<BoxStream<'static, Result<Bytes>>>| async move {
            let chunk = chunks.faults.around(Call::Chunk, chunks.inner.try_next()).await?;
            Ok(chunk.map(|chunk| (chunk, chunks)))
        };
        Ok(stream::try_unfold(chunks, next).boxed())
    }

    async fn check(&self) -> Result<()> {
        self.faults.around(Call::Check, self.inner.check()).await
    }
}

#[async_trait]
impl Sink for Faulty<Box<dyn Sink>> {
    fn target(&self) -> Target {
        self.inner.target()
    }

    async fn begin(&mut self, expected_len: u64) -> Result<u64> {
        self.faults.around(Call::Other, self.inner.begin(expected_len)).await
    }

    async fn write(&mut self, data: Bytes) -> Result<()> {
        self.faults.around(Call::Write, self.inner.write(data)).await
    }

    async fn commit(&mut self, durable: bool) -> Result<()> {
        self.faults.around(Call::Commit, self.inner.commit(durable)).await
    }

    async fn abandon(&mut self) {
        self.inner.abandon().await;
    }

    async fn truncate(&mut self, len: u64) -> Result<()> {
        self.faults.around(Call::Other, self.inner.truncate(len)).await
    }

    async fn source(&self) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.wrap(self.faults.around(Call::Other, self.inner.source()).await?)))
    }

    fn vouches_for(&self, version: &Version) -> bool {
        self.inner.vouches_for(version)
    }
}
