//! The cache: two regions over two tiers, by content key and by split.
//!
//! What is read enters Invariant (`fill`), and what is written enters Variant (`draft`). The
//! `ledger` decides, with word from `scans`; the `index` records, and `tiers` stores. The cache never
//! asks who may read: callers come with a version that the store has just let them open.

mod bypass;
mod disk;
mod draft;
mod fill;
mod heads;
mod history;
mod holds;
mod index;
mod lease;
mod ledger;
mod lifetime;
mod memory;
mod pressure;
mod promote;
mod roll;
mod room;
mod scans;
mod space;
mod tiers;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use memloop_proto::metrics::Latencies;
use memloop_proto::{ContentKey, Miss, NodeStatus, Region, RegionUse, Regions, SplitState, Tier};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use self::bypass::Bypass;
pub use self::draft::Draft;
pub use self::heads::Head;
use self::heads::Heads;
use self::index::{Index, Signals};
pub use self::lease::Lease;
use self::ledger::EntryId;
pub use self::ledger::Limits;
pub use self::memory::memory_within_reach;
pub use self::space::Space;
use self::tiers::Tiers;
pub use self::tiers::{PAGE, left_on_disk, punch, scan};
use crate::store::Version;
use crate::{Error, Result};

/// Each fetch buffers a few MiB, which the limits do not count.
const CONCURRENT_FETCHES: usize = 16;

/// Who is reading, as far as that matters to the cache.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    /// Set if the bytes reach this uid alone, so that it may be given a copy that it handed in.
    pub private_to: Option<u32>,
    pub job: Option<&'a str>,
}

pub struct Cache {
    limits: Limits,
    index: Mutex<Index>,
    making_room: tokio::sync::Mutex<()>,
    fetching: Semaphore,
    store_bytes_read: AtomicU64,
    /// What readers have missed, and what they have hit.
    served: [AtomicU64; 2],
    pub fetches: Latencies,
    pub bypass: Bypass,
    /// The part of the memory tier's claims whose bytes are still on their way.
    unfilled: AtomicU64,
    /// What `scratch/` has, by tier.
    scratch_bytes: [AtomicU64; 2],
    pub heads: Heads,
    /// One turn for each split whose checksum is being compared.
    checking: Heads,
    writing_roll: Mutex<()>,
    pub signals: Arc<Signals>,
}

impl Index {
    /// The entry that this reader may use.
    fn entry_for(&mut self, version: &Version, reading: Reading<'_>) -> Option<EntryId> {
        let id = self.find(version.key)?;
        let is_dependent = self.held.dependent.contains(&version.key);
        let entry = self.entry(id);
        // A directory's files are split anew when it is mounted with another --block-size.
        if entry.layout != version.layout
            || entry.supplier.is_some_and(|supplier| reading.private_to != Some(supplier))
        {
            self.discard(id);
            return None;
        }
        // What a second job reads is no longer one job's output for the next.
        if let Some(job) = reading.job
            && entry.region == Region::Variant
            && !is_dependent
            && entry.first_job.get_or_insert_with(|| job.to_owned()) != job
        {
            entry.watch = None;
            self.set_region(id, Region::Invariant);
        }
        Some(id)
    }
}

impl Cache {
    pub fn open(limits: Limits, cache_dir: &Path) -> Result<Arc<Cache>> {
        let signals = Arc::new(Signals::default());
        let mut index = Index::new(limits, Tiers::open(cache_dir, limits.memory)?, signals.clone());
        roll::restore(&mut index).map_err(|error| {
            Error::from(error).during(format_args!("the disk tier in {}", cache_dir.display()))
        })?;
        Ok(Arc::new(Cache {
            limits,
            index: Mutex::new(index),
            making_room: Default::default(),
            fetching: Semaphore::new(CONCURRENT_FETCHES),
            store_bytes_read: AtomicU64::new(0),
            served: Default::default(),
            fetches: Latencies::default(),
            bypass: Bypass::as_left_in(cache_dir),
            unfilled: AtomicU64::new(0),
            scratch_bytes: Default::default(),
            heads: Heads::default(),
            checking: Heads::default(),
            writing_roll: Mutex::new(()),
            signals,
        }))
    }

    /// Starts what the cache does unasked.
    pub fn tend(self: &Arc<Self>, variant_ttl: Duration) {
        tokio::spawn(self.clone().sweep(variant_ttl));
        tokio::spawn(self.clone().keep_roll());
        tokio::spawn(self.clone().promote());
        tokio::spawn(self.clone().watch_disk());
    }

    /// At exit: lists the disk tier for the next start, and deletes the rest.
    pub fn close(&self) {
        self.write_roll();
        self.index.lock().tiers.clear();
    }

    /// Whether the version may be read from the cache and added to it.
    pub fn takes(&self, version: &Version) -> bool {
        version.cacheable && !self.bypass.is_on()
    }

    pub fn count_served(&self, is_hit: bool, bytes: u64) {
        self.served[usize::from(is_hit)].fetch_add(bytes, Relaxed);
    }

    pub fn note_version(&self, path: &str, key: ContentKey) {
        self.index.lock().history.note_version(path, key);
    }

    /// Why the split would be a miss, if it is one.
    pub fn why_missing(&self, path: &str, version: &Version, split: u32) -> Miss {
        match self.takes(version) {
            true => self.index.lock().history.why_missing(path, version.key.split(split)),
            false => Miss::Bypassed,
        }
    }

    /// Leases a split that is cached or on its way.
    pub async fn lease(
        self: &Arc<Self>,
        version: &Version,
        split: u32,
        reading: Reading<'_>,
    ) -> Option<Lease> {
        self.takes(version).then_some(())?;
        self.check(version.key.split(split)).await;
        let mut index = self.index.lock();
        let entry = index.entry_for(version, reading)?;
        Lease::take(self, &mut index, entry, split..split + 1)
    }

    /// Leases a file that is complete in one tier, for the kernel to read and map by itself.
    pub fn expose(self: &Arc<Self>, version: &Version) -> Option<Lease> {
        self.takes(version).then_some(())?;
        let (lease, usable) = {
            let mut index = self.index.lock();
            let entry = index.entry_for(version, Reading::default())?;
            let lease = Lease::take(self, &mut index, entry, version.layout.splits())?;
            let usable = lease.is_hit() && index.tiers.can_expose(lease.tier);
            index.entry(entry).exposed |= usable;
            (lease, usable)
        };
        usable.then_some(lease)
    }

    /// The complete splits of a version.
    pub fn cached(&self, version: &Version) -> Vec<SplitState> {
        let (index, key) = (self.index.lock(), version.key);
        let entry = index.find(key).filter(|entry| index.entries[entry].layout == version.layout);
        let slots = entry.map_or_else(Vec::new, |entry| index.slots(entry));
        let states = slots.iter().map(|slot| index.state(key.split(slot.index)));
        states.filter(|state| state.residence.is_some()).collect()
    }

    /// Fills in the cache's part of the node's status.
    pub fn describe(&self, status: &mut NodeStatus) {
        let index = self.index.lock();
        let totals = index.ledger.totals();
        let [memory_bytes, disk_bytes] =
            self.scratch_bytes.each_ref().map(|bytes| bytes.load(Relaxed));
        status.scratch = Some(RegionUse { memory_bytes, disk_bytes, splits: 0 });
        status.memory_usable_bytes = index.ledger.ceiling(Tier::Memory);
        let used = |region: Region| RegionUse {
            memory_bytes: totals.bytes[region as usize][Tier::Memory as usize],
            disk_bytes: totals.bytes[region as usize][Tier::Disk as usize],
            splits: totals.splits[region as usize],
        };
        let (variant, invariant) = (Some(used(Region::Variant)), Some(used(Region::Invariant)));
        status.memory_limit_bytes = self.limits.memory;
        status.variant_limit_bytes = self.limits.variant(Tier::Memory);
        status.disk_limit_bytes = self.limits.disk;
        status.regions = Some(Regions { variant, invariant });
        status.pinned_bytes = totals.pinned;
        status.store_bytes_read = self.store_bytes_read.load(Relaxed);
        [status.miss_bytes, status.hit_bytes] = self.served.each_ref().map(|n| n.load(Relaxed));
        status.bypassed = self.bypass.is_on();
        status.disk_fault =
            index.disk_fault.as_ref().map(|its| its.why.clone()).unwrap_or_default();
    }

    /// Starts a report to a coordinator that knows nothing, or stops reporting.
    pub fn set_reporting(&self, on: bool) {
        let mut index = self.index.lock();
        let keyed = index.entries.values().filter_map(|entry| Some((entry.key?, &entry.splits)));
        let splits = keyed.flat_map(|(key, splits)| splits.keys().map(move |&i| key.split(i)));
        index.unreported = on.then(|| splits.collect());
    }

    /// The present state of up to `most` splits that have changed.
    pub fn take_changes(&self, most: usize) -> Vec<SplitState> {
        let mut index = self.index.lock();
        let Some(unreported) = &mut index.unreported else { return Vec::new() };
        let splits: Vec<_> = unreported.extract_if(|_| true).take(most).collect();
        if !unreported.is_empty() {
            self.signals.report.notify_one();
        }
        splits.into_iter().map(|split| index.state(split)).collect()
    }
}
