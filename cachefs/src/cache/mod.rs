//! The cache: two regions over two tiers, by content key and by split.
//!
//! What is read enters Invariant (`fill`), and what is written enters Variant (`draft`). The
//! `ledger` decides, the `index` records, and `tiers` stores. The cache never asks who may read:
//! callers come with a version that the store has just let them open.

mod draft;
mod fill;
mod heads;
mod holds;
mod index;
mod lease;
mod ledger;
mod lifetime;
mod room;
mod tiers;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memloop_proto::{ContentKey, NodeStatus, Region, RegionUse, Regions, SplitState, Tier};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

pub use self::draft::Draft;
pub use self::heads::Head;
use self::heads::Heads;
use self::index::Index;
pub use self::lease::Lease;
use self::ledger::EntryId;
pub use self::ledger::Limits;
use self::tiers::Tiers;
use crate::Result;
use crate::store::Version;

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
    pub heads: Heads,
    /// Woken when there is something to report.
    pub changed: Arc<Notify>,
}

impl Index {
    /// The entry that this reader may use.
    fn entry_for(&mut self, key: ContentKey, reading: Reading<'_>) -> Option<EntryId> {
        let id = self.find(key)?;
        let is_dependent = self.held.dependent.contains(&key);
        let entry = self.entry(id);
        if entry.supplier.is_some_and(|supplier| reading.private_to != Some(supplier)) {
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
        let changed = Arc::new(Notify::new());
        let tiers = Tiers::open(cache_dir, limits.memory)?;
        Ok(Arc::new(Cache {
            limits,
            index: Mutex::new(Index::new(limits, tiers, changed.clone())),
            making_room: Default::default(),
            fetching: Semaphore::new(CONCURRENT_FETCHES),
            store_bytes_read: AtomicU64::new(0),
            heads: Heads::default(),
            changed,
        }))
    }

    /// Deletes the cache's files, at exit.
    pub fn close(&self) {
        self.index.lock().tiers.clear();
    }

    /// Leases a split that is cached or on its way.
    pub fn lease(
        self: &Arc<Self>,
        version: &Version,
        split: u32,
        reading: Reading,
    ) -> Option<Lease> {
        let mut index = self.index.lock();
        let entry = index.entry_for(version.key, reading).filter(|_| version.cacheable)?;
        Lease::take(self, &mut index, entry, split..split + 1)
    }

    /// Leases a file that is complete in one tier, for the kernel to read and map by itself.
    pub fn expose(self: &Arc<Self>, version: &Version) -> Option<Lease> {
        let (lease, usable) = {
            let mut index = self.index.lock();
            let entry = index.entry_for(version.key, Reading::default())?;
            let lease = Lease::take(self, &mut index, entry, version.layout.splits())?;
            let usable = version.cacheable && lease.is_hit() && index.tiers.can_expose(lease.tier);
            index.entry(entry).exposed |= usable;
            (lease, usable)
        };
        usable.then_some(lease)
    }

    /// The complete splits of a version.
    pub fn cached(&self, key: ContentKey) -> Vec<SplitState> {
        let index = self.index.lock();
        let slots = index.find(key).map_or_else(Vec::new, |entry| index.slots(entry));
        let states = slots.iter().map(|slot| index.state(key.split(slot.index)));
        states.filter(|state| state.residence.is_some()).collect()
    }

    /// Fills in the cache's part of the node's status.
    pub fn describe(&self, status: &mut NodeStatus) {
        let totals = self.index.lock().ledger.totals();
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
            self.changed.notify_one();
        }
        splits.into_iter().map(|split| index.state(split)).collect()
    }
}
