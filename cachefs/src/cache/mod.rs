//! The cache: two regions over two tiers, by content key and by split.
//!
//! `state` knows and decides, `tier` has the files and their threads, and `shared` joins the two.
//! What is read enters Invariant (`fetch`), and what is written enters Variant (`draft`). The cache
//! never asks who may read: callers come with a version that the store has just let them open.

mod bypass;
mod disk;
mod draft;
mod fetch;
mod fill;
mod guard;
mod handover;
mod intake;
mod memory;
mod pins;
mod pressure;
mod promote;
mod roll;
mod served;
mod shared;
mod space;
mod split_locks;
mod state;
mod sweep;
mod tier;
mod verify;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{join_all, try_join_all};
use memloop_net::metrics::Latencies;
use memloop_proto::{ContentKey, Holds, Miss, Moved, NodeStatus, SplitState};
use memloop_text::small_file;
use tokio::sync::Notify;

use self::bypass::Bypass;
pub use self::draft::Draft;
use self::fetch::Fetcher;
use self::guard::Granted;
pub use self::guard::{Guard, SavedGuard};
pub use self::handover::SavedCache;
pub use self::intake::Intake;
pub use self::memory::memory_within_reach;
pub use self::pins::{PinRecord, Pins, forget_pins};
use self::roll::Roll;
use self::served::Served;
use self::shared::Shared;
pub use self::space::Space;
pub use self::split_locks::SplitLocks;
use self::state::{Grant, Held, Request, State};
pub use self::state::{
    Limits, MOST_DISKS, Origin, PAGE, Quota, Reading, Supplier, Taker, Tenant, Tier, Treatment,
    allocated,
};
use self::sweep::Sweeper;
use self::tier::{Directory, Tiers};
#[cfg(test)]
pub use self::tier::{DiskExecutors, faulty::FaultyTier};
pub use self::tier::{
    Executors, Inherited, TierFile, failure_of, left_on_disk, pieces, punch, read,
};
use self::verify::Verifier;
use crate::store::{Content, Layout, Source, Unopened};
use crate::{Error, Kind, Result};

/// At exit, the longest wait for the disk.
const CLOSING_DEADLINE: Duration = Duration::from_secs(10);

pub struct Cache {
    limits: Limits,
    shared: Arc<Shared>,
    fetcher: Arc<Fetcher>,
    verifier: Arc<Verifier>,
    sweeper: Arc<Sweeper>,
    rolls: Vec<Arc<Roll>>,
    pins: Arc<Pins>,
    /// Held while a note is written.
    noting: Arc<parking_lot::Mutex<()>>,
    bypass: Arc<Bypass>,
    served: Served,
}

impl Cache {
    /// `cache_dirs` has one for each of the limits' disks. What an earlier daemon left there gets the
    /// origin `restored`.
    pub fn open(
        limits: Limits,
        cache_dirs: &[PathBuf],
        restored: Origin,
        executors: Executors,
    ) -> Result<Self> {
        let (directory, mut state) =
            (Directory::lock(cache_dirs, limits.memory)?, State::new(limits.clone()));
        for (disk, dir) in limits.disk_tiers().zip(cache_dirs) {
            roll::restore(&directory, &mut state, (disk, limits.of(disk)), restored).map_err(
                |error| {
                    Error::from(error).during(format_args!("the disk tier in {}", dir.display()))
                },
            )?;
        }
        Ok(Cache::on(directory, state, limits, executors))
    }

    fn on(directory: Directory, state: State, limits: Limits, executors: Executors) -> Self {
        let bypass = Bypass::as_left_in(directory.cache_dir(Tier::FIRST_DISK));
        let shared = Shared::new(state, Tiers { directory: Arc::new(directory), executors });
        let pins = Pins::new(&shared);
        Cache {
            fetcher: Fetcher::new(&shared),
            verifier: Verifier::new(&shared),
            sweeper: Sweeper::new(&shared, &pins),
            rolls: limits.disk_tiers().map(|disk| Roll::new(&shared, disk)).collect(),
            served: Served::default(),
            noting: Arc::default(),
            limits,
            bypass,
            pins,
            shared,
        }
    }

    /// Starts what the cache does unasked.
    pub fn start_background_tasks(&self, variant_ttl: Duration) {
        tokio::spawn(self.sweeper.clone().expire(variant_ttl));
        tokio::spawn(self.sweeper.clone().free_deleted());
        tokio::spawn(sweep::probe_mappings(self.shared.clone()));
        tokio::spawn(self.verifier.clone().scrub());
        tokio::spawn(promote::promote(self.shared.clone()));
        for (disk, roll) in self.limits.disk_tiers().zip(&self.rolls) {
            tokio::spawn(roll.clone().keep());
            tokio::spawn(disk::watch_deadlines(self.shared.clone(), disk));
            tokio::spawn(disk::watch_errors(self.shared.clone(), disk, self.limits.of(disk)));
        }
    }

    /// Starts giving memory back when others want it. `spill` is given the bytes that the cache
    /// itself cannot.
    pub fn yield_memory<F: Future<Output = ()> + Send + 'static>(
        &self,
        spill: impl Fn(u64) -> F + Send + 'static,
    ) {
        tokio::spawn(pressure::yield_memory(self.shared.clone(), self.fetcher.clone(), spill));
    }

    /// At exit: lists the disk tier for the next start, and deletes the rest, the pins too.
    pub async fn close(&self) {
        let tiers = &self.shared.tiers;
        let clear = self.limits.disk_tiers().chain([Tier::Memory]).map(|tier| {
            let directory = tiers.directory.clone();
            tiers.call_patiently(tier, move || directory.clear(tier))
        });
        let rolls = join_all(self.rolls.iter().map(Roll::write));
        let closing = async { tokio::join!(try_join_all(clear), rolls, self.pins.remove(None)).0 };
        if let Err(error) = async { tokio::time::timeout(CLOSING_DEADLINE, closing).await? }.await {
            tracing::warn!("cannot tidy the cache directory: {error}");
        }
    }

    /// Keeps one of the node's small files in the cache directory, in the background.
    pub fn note(&self, name: &'static str, content: impl FnOnce() -> Vec<u8> + Send + 'static) {
        let tiers = &self.shared.tiers;
        let (path, turn) =
            (tiers.directory.cache_dir(Tier::FIRST_DISK).join(name), self.noting.clone());
        tiers.executors.slow(Tier::FIRST_DISK).submit(Box::new(move || {
            let _turn = turn.lock();
            if let Err(error) = small_file::replace(&path, &content()) {
                tracing::warn!("cannot write {name} in the cache directory: {error}");
            }
        }));
    }

    pub fn space(&self) -> Space {
        Space(self.shared.clone())
    }

    /// Whether the version may be read from the cache and added to it.
    pub fn takes(&self, content: Content, origin: Origin) -> bool {
        content.cacheable && !origin.treatment.is_never_cached && !self.is_bypassed()
    }

    pub fn is_bypassed(&self) -> bool {
        self.bypass.is_on()
    }

    /// Takes effect even if it fails.
    pub async fn set_bypassed(&self, on: bool) -> Result<()> {
        let switched = self.bypass.set(on, &self.shared.tiers).await;
        self.report_signal().notify_one();
        switched
    }

    /// Opens a split that is cached or on its way.
    pub async fn get(&self, content: Content, split: u32, reading: Reading<'_>) -> Option<Guard> {
        self.takes(content, reading.origin).then_some(())?;
        self.verifier.before_first_use(content.key.split(split)).await;
        self.open_granted(|state| state.reads().open(content, split, reading)).await
    }

    /// Opens a file that is complete in one tier, for the kernel to read and map by itself.
    pub async fn expose(&self, content: Content, origin: Origin) -> Option<Guard> {
        let is_fit = |tier| self.shared.tiers.directory.is_exposable(tier);
        self.takes(content, origin).then_some(())?;
        self.open_granted(|state| state.reads().expose(content, origin, is_fit)).await
    }

    /// The same, for the daemon to read.
    pub async fn get_whole(&self, content: Content, origin: Origin) -> Option<Guard> {
        self.takes(content, origin).then_some(())?;
        self.open_granted(|state| state.reads().open_whole(content, origin, |_| true)).await
    }

    async fn open_granted(&self, grant: impl FnOnce(&mut State) -> Option<Grant>) -> Option<Guard> {
        Granted::new(&self.shared, self.shared.with(grant)?).open().await.ok()
    }

    /// Opens a split, fetching it if need be. `prefix` is its start, if the caller has read that
    /// already. `None` if neither tier has room, as for most splits of a repeated scan.
    pub async fn fetch(
        &self,
        source: &Arc<dyn Source>,
        split: u32,
        reading: Reading<'_>,
        prefix: Bytes,
    ) -> Option<Guard> {
        self.admit(source, Request::new(source.version().content(), split, reading, false), prefix)
            .await
            .ok()
    }

    /// Whether `supplier` may hand in the version's missing splits.
    pub fn accepts(&self, content: Content, reading: Reading, supplier: Supplier) -> bool {
        self.takes(content, reading.origin)
            && self.shared.with(|state| state.reads().accepts(content.key, reading, supplier))
    }

    /// Makes room for a missing split, which its reader will hand in. It fails as `warm` does, and
    /// gives `None` if another reader has come first.
    pub async fn receive(
        &self,
        file: Arc<dyn Unopened>,
        (content, split): (Content, u32),
        reading: Reading<'_>,
        supplier: Supplier,
    ) -> Result<Option<Intake>> {
        let request = Request::new(content, split, reading, false).supplied_by(supplier);
        self.fetcher.receive(file, request).await
    }

    /// Like `fetch`, for a split that has not been asked for yet. It must be a small part of memory,
    /// and a repeated scan has no room to spare.
    pub async fn fetch_ahead(
        &self,
        source: &Arc<dyn Source>,
        split: u32,
        origin: Origin,
        prefix: Bytes,
    ) -> Option<Guard> {
        let content = source.version().content();
        let is_small = content.layout.split_len(split) <= self.limits.memory / 8;
        (is_small && !self.shared.with(|state| state.is_scanned())).then_some(())?;
        let request = Request::new(content, split, origin.into(), false).ahead();
        self.admit(source, request, prefix).await.ok()
    }

    /// Like `fetch`, but it displaces even what a repeated scan keeps, and says why it cannot.
    pub async fn warm(
        &self,
        source: &Arc<dyn Source>,
        split: u32,
        origin: Origin,
    ) -> Result<Guard> {
        let request = Request::new(source.version().content(), split, origin.into(), true);
        self.admit(source, request, Bytes::new()).await
    }

    async fn admit(
        &self,
        source: &Arc<dyn Source>,
        request: Request<'_>,
        prefix: Bytes,
    ) -> Result<Guard> {
        if !request.content.cacheable {
            return Err(Kind::Busy.because("it is being written or is encrypted, so is not cached"));
        } else if request.reading.origin.treatment.is_never_cached {
            return Err(
                Kind::Busy.because("a rule keeps it out of the cache; see `memloop rule ls`")
            );
        } else if self.is_bypassed() {
            return Err(Kind::Busy.because("the cache is bypassed; run `memloop bypass off`"));
        }
        self.verifier.before_first_use(request.content.key.split(request.split)).await;
        self.fetcher.fetch(source, request, prefix).await
    }

    /// Reads a range straight from the store, and caches nothing.
    pub async fn read_through(&self, source: &dyn Source, range: Range<u64>) -> Result<Bytes> {
        self.fetcher.read_through(source, range).await
    }

    pub fn draft(&self, layout: Layout, origin: Origin) -> Draft {
        Draft::begin(&self.shared, &self.bypass, layout, origin, None)
    }

    /// A draft that appends to the version `previous`, and takes over its copy or discards it.
    pub async fn draft_after(&self, previous: ContentKey, layout: Layout, origin: Origin) -> Draft {
        self.shared.probe(previous).await;
        self.shared.wait_while(tier::DEADLINE, |state| state.has_moving(previous)).await;
        Draft::begin(&self.shared, &self.bypass, layout, origin, Some(previous))
    }

    /// Makes a draft the cached copy of `source`, if it is of the same shape and is the first. It
    /// `is_private` unless the daemon itself sent these bytes to the store.
    pub fn publish(
        &self,
        mut draft: Draft,
        source: &dyn Source,
        origin: Origin,
        is_private: bool,
    ) -> bool {
        draft.end(
            Some(source.version().content()).filter(|&its| self.takes(its, origin)),
            is_private,
            origin.treatment,
        )
    }

    /// Has the copy freed once its file is gone from the store.
    pub fn watch(&self, source: &Arc<dyn Source>) {
        self.sweeper.watch(source.version().key, source);
    }

    /// Starts to ask the store which of the watched files are gone.
    pub fn look_for_deleted(&self) {
        self.sweeper.look_for_deleted();
    }

    pub async fn pin(&self, guard: &Guard, source: &Arc<dyn Source>) {
        let slot = guard.granted.last_slot();
        self.shared.with(|state| state.retention().pin(slot));
        self.watch(source);
        self.pins.add(&**source, slot.index).await;
    }

    pub fn pins(&self) -> &Arc<Pins> {
        &self.pins
    }

    /// The indexes of the version's splits that are pinned now.
    pub fn pinned(&self, key: ContentKey) -> Vec<u32> {
        self.shared.with(|state| state.retention().pinned(key))
    }

    pub async fn unpin(&self, keys: &[ContentKey]) -> Moved {
        self.pins.remove(Some(keys.into())).await;
        let mut moved = Moved::default();
        for &key in keys {
            self.shared.with(|state| state.retention().unpin(key, &mut moved));
            self.sweeper.review(key);
        }
        moved
    }

    /// Frees whatever of these versions is neither pinned nor open.
    pub async fn evict(&self, keys: &[ContentKey]) -> Moved {
        let mut moved = Moved::default();
        for &key in keys {
            self.shared.probe(key).await;
            self.shared.with(|state| state.retention().evict(key, &mut moved));
            tokio::task::consume_budget().await;
        }
        self.shared.wait_while(tier::DEADLINE, |state| state.is_freeing()).await;
        moved
    }

    /// Frees all that is not open, pinned or not.
    pub async fn empty(&self) -> Moved {
        let keys = self.shared.with(|state| state.keys());
        self.pins.remove(None).await;
        self.unpin(&keys).await;
        self.evict(&keys).await
    }

    /// Forgets a version that the store no longer has, pinned or not.
    pub fn discard(&self, key: ContentKey) {
        self.sweeper.discard(key);
    }

    /// Keeps the cached copy of a file whose key has changed though its bytes have not.
    pub fn rekey(&self, old: ContentKey, new: ContentKey) {
        self.shared.with(|state| state.retention().rekey(old, new));
        self.sweeper.rekey(old, new);
    }

    /// Replaces all holds, and starts to free what has been released.
    pub fn set_holds(self: &Arc<Self>, holds: &Holds) {
        fn parse<C: FromIterator<ContentKey>>(keys: &[String]) -> C {
            keys.iter().filter_map(|key| key.parse().ok()).collect()
        }
        let held = Held { invariant: parse(&holds.invariant), dependent: parse(&holds.dependent) };
        self.shared.with(|state| state.retention().set_held(held));
        let (cache, released): (_, Vec<_>) = (self.clone(), parse(&holds.release));
        tokio::spawn(async move { cache.evict(&released).await });
    }

    /// The whole splits of a version.
    pub fn cached(&self, content: Content) -> Vec<SplitState> {
        self.shared.with(|state| state.cached(content))
    }

    /// That of the cached copy which this reader could be given, if there is one.
    pub fn layout_for(&self, key: ContentKey, reading: Reading) -> Option<Layout> {
        self.shared.with(|state| state.layout_for(key, reading))
    }

    pub fn has_all(&self, key: ContentKey) -> bool {
        self.shared.with(|state| state.has_all(key))
    }

    /// Memory that the tier may use, and does not.
    pub fn free_memory(&self) -> u64 {
        self.shared.with(|state| state.free_memory())
    }

    pub fn note_version(&self, path: &str, key: ContentKey) {
        self.shared.with(|state| state.note_version(path, key));
    }

    /// Why the split would be a miss, if it is one.
    pub fn why_missing(&self, path: &str, content: Content, split: u32, origin: Origin) -> Miss {
        match self.takes(content, origin) {
            true => self.shared.with(|state| state.why_missing(path, content.key.split(split))),
            false => Miss::Bypassed,
        }
    }

    /// For an open whose reads the kernel serves by itself.
    pub fn assume_served(&self, tenant: Tenant, bytes: u64) {
        self.served.assume(tenant, bytes);
    }

    pub fn count_served(&self, tenant: Tenant, is_hit: bool, bytes: u64) {
        self.served.count(tenant, is_hit, bytes);
    }

    pub fn set_quotas(&self, quotas: HashMap<Tenant, Quota>) {
        self.shared.with(|state| state.retention().set_quotas(quotas));
    }

    /// What a tenant has in memory and on disk, and what it has missed and hit.
    pub fn use_by(&self, tenant: Tenant) -> ([u64; 2], [u64; 2]) {
        (self.shared.with(|state| state.used_by(tenant)), self.served.to(tenant))
    }

    pub fn fetch_latencies(&self) -> &Latencies {
        &self.fetcher.latencies
    }

    /// Fills in the cache's part of the node's status.
    pub fn describe(&self, status: &mut NodeStatus) {
        self.shared.with(|state| state.describe(status));
        status.handed_in_bytes = self.fetcher.handed_in();
        status.store_bytes_read = self.fetcher.bytes_read() + status.handed_in_bytes;
        [status.miss_bytes, status.hit_bytes] = self.served.in_all();
        status.assumed_hit_bytes = self.served.assumed();
        for (disk, described) in self.limits.disk_tiers().zip(&mut status.disks) {
            described.directory = self.shared.tiers.directory.cache_dir(disk).display().to_string();
        }
        status.bypassed = self.is_bypassed();
    }

    /// Wakes whoever reports to the coordinator.
    pub fn report_signal(&self) -> &Notify {
        &self.shared.signals.report
    }

    /// Starts a report to a coordinator that knows nothing, or stops reporting.
    pub fn set_reporting(&self, on: bool) {
        self.shared.with(|state| state.set_reporting(on));
    }

    /// The present state of up to `most` splits that have changed.
    pub fn take_changes(&self, most: usize) -> Vec<SplitState> {
        self.shared.with(|state| state.take_changes(most))
    }
}
