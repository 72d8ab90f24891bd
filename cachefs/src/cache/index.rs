//! What is cached: entries, their splits and their files, kept in step with the ledger.
//!
//! Invariants: a split is in an entry exactly if it has a slot in the ledger. A range is freed
//! only when nothing leases it and nothing outside the daemon has its file open or mapped.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Instant;

use memloop_proto::{ContentKey, Region, Residence, SplitId, SplitState, Tier};
use tokio::sync::{Notify, watch};

use super::disk::DiskFault;
use super::history::History;
use super::holds::Held;
use super::ledger::{Claim, EntryId, Ledger, Limits, SlotId};
use super::scans::Scans;
use super::tiers::{self, Tiers};
use crate::store::{Layout, Source};
use crate::sys;

pub enum Progress {
    /// The sender says how far into the file the checked bytes reach, and goes when the fill ends.
    Filling(watch::Receiver<u64>),
    Complete,
    /// On disk since before this start, and not to be read until its checksum has been compared.
    Unchecked,
    /// To be freed as soon as nothing uses it.
    Condemned,
}

impl Progress {
    pub fn is_whole(&self) -> bool {
        matches!(self, Progress::Complete | Progress::Unchecked)
    }
}

pub struct Entry {
    /// `None` while it is being written, and once it is discarded.
    pub key: Option<ContentKey>,
    pub layout: Layout,
    pub region: Region,
    pub splits: BTreeMap<u32, Progress>,
    /// The uid that handed this copy in, if the daemon has only its word for the bytes.
    pub supplier: Option<u32>,
    pub first_job: Option<String>,
    pub last_used: Instant,
    /// Asked now and then whether the file is gone, where LRU would never free the entry.
    pub watch: Option<Arc<dyn Source>>,
    /// A file of this entry has been open in passthrough. A mapping outlives that handle.
    pub exposed: bool,
    /// By tier: how many splits the file holds, and the one descriptor that the daemon has on it.
    files: [(u32, Weak<File>); 2],
}

pub struct Index {
    pub ledger: Ledger,
    pub tiers: Tiers,
    pub entries: HashMap<EntryId, Entry>,
    pub held: Held,
    by_key: HashMap<ContentKey, EntryId>,
    last_entry: u64,
    /// Splits that have changed since the last heartbeat; `None` while nobody listens.
    pub unreported: Option<HashSet<SplitId>>,
    pub signals: Arc<Signals>,
    pub history: History,
    pub scans: Scans,
    /// Set while the disk tier is out of use.
    pub disk_fault: Option<DiskFault>,
    /// Splits on disk that have been read again.
    pub risers: HashSet<SlotId>,
}

/// Each wakes a task that has something to do.
#[derive(Default)]
pub struct Signals {
    pub report: Notify,
    pub roll: Notify,
    pub promote: Notify,
    pub disk: Notify,
}

impl Index {
    pub fn new(limits: Limits, tiers: Tiers, signals: Arc<Signals>) -> Self {
        Index {
            ledger: Ledger::new(limits),
            tiers,
            entries: HashMap::new(),
            held: Held::default(),
            by_key: HashMap::new(),
            last_entry: 0,
            unreported: None,
            signals,
            history: History::default(),
            scans: Scans::default(),
            disk_fault: None,
            risers: HashSet::new(),
        }
    }

    pub fn find(&self, key: ContentKey) -> Option<EntryId> {
        self.by_key.get(&key).copied()
    }

    pub fn entry(&mut self, id: EntryId) -> &mut Entry {
        self.entries.get_mut(&id).expect("an entry outlives its slots and its draft")
    }

    pub fn slots(&self, entry: EntryId) -> Vec<SlotId> {
        let indexes = self.entries.get(&entry).into_iter().flat_map(|entry| entry.splits.keys());
        indexes.map(|&index| SlotId { entry, index }).collect()
    }

    pub fn add_entry(&mut self, layout: Layout, region: Region) -> EntryId {
        self.add_entry_as(EntryId(self.last_entry + 1), layout, region)
    }

    pub fn add_entry_as(&mut self, id: EntryId, layout: Layout, region: Region) -> EntryId {
        self.last_entry = self.last_entry.max(id.0);
        let entry = Entry {
            key: None,
            layout,
            region,
            splits: BTreeMap::new(),
            supplier: None,
            first_job: None,
            last_used: Instant::now(),
            watch: None,
            exposed: false,
            files: Default::default(),
        };
        self.entries.insert(id, entry);
        id
    }

    /// Gives an entry a key that no other has, or takes its key away.
    pub fn set_key(&mut self, id: EntryId, key: Option<ContentKey>) {
        self.slots(id).into_iter().for_each(|slot| self.report(slot));
        if let Some(old) = std::mem::replace(&mut self.entry(id).key, key) {
            self.by_key.remove(&old);
            self.slots(id)
                .into_iter()
                .for_each(|slot| self.history.note_left(old.split(slot.index)));
        }
        self.by_key.extend(key.map(|key| (key, id)));
        self.slots(id).into_iter().for_each(|slot| self.report(slot));
    }

    pub fn set_region(&mut self, id: EntryId, region: Region) {
        self.entry(id).region = region;
        for slot in self.slots(id) {
            self.ledger.update(slot, |slot| slot.claim.region = region);
            self.report(slot);
        }
    }

    /// The entry's file in a tier, made if no split is there yet.
    pub fn file(&mut self, id: EntryId, tier: Tier) -> io::Result<Arc<File>> {
        let Entry { layout, files, .. } = &self.entries[&id];
        let (splits, descriptor) = &files[tier as usize];
        if let Some(file) = descriptor.upgrade() {
            return Ok(file);
        }
        let opened = self.tiers.file(id, tier, layout.block_size, *splits == 0).and_then(|file| {
            // Huge pages are used only within the file's size.
            if *splits == 0 { file.set_len(layout.len).map(|()| file) } else { Ok(file) }
        });
        let file = Arc::new(opened.inspect_err(|error| self.note_error(tier, error))?);
        self.entry(id).files[tier as usize].1 = Arc::downgrade(&file);
        Ok(file)
    }

    /// Counts one more split in the entry's file in a tier, and returns that file.
    pub fn enter(&mut self, id: EntryId, tier: Tier) -> io::Result<Arc<File>> {
        let file = self.file(id, tier)?;
        self.entry(id).files[tier as usize].0 += 1;
        Ok(file)
    }

    /// Undoes `enter`, and frees the split's bytes in that tier.
    pub fn leave(&mut self, slot: SlotId, tier: Tier) {
        let entry = self.entry(slot.entry);
        let block_size = entry.layout.block_size;
        let freed = if entry.files[tier as usize].0 == 1 {
            entry.files[tier as usize] = Default::default();
            self.tiers.unlink(slot.entry, tier, block_size)
        } else {
            let start = u64::from(slot.index) * block_size;
            let file = self.file(slot.entry, tier);
            self.entry(slot.entry).files[tier as usize].0 -= 1;
            file.and_then(|file| tiers::punch(&file, start..start + block_size))
        };
        if let Err(error) = freed {
            tracing::warn!("cannot free a split in the {} tier: {error}", tier.name());
        }
    }

    pub fn add_split(
        &mut self,
        slot: SlotId,
        claim: Claim,
        state: Progress,
    ) -> io::Result<Arc<File>> {
        let file = self.enter(slot.entry, claim.tier)?;
        self.ledger.charge(slot, claim);
        self.entry(slot.entry).splits.insert(slot.index, state);
        Ok(file)
    }

    /// Takes in a split whose bytes are in the disk tier already.
    pub fn adopt_split(&mut self, slot: SlotId, claim: Claim, checksum: u32) {
        self.ledger.charge(slot, claim);
        self.ledger.update(slot, |slot| slot.checksum = checksum);
        let entry = self.entry(slot.entry);
        entry.files[Tier::Disk as usize].0 += 1;
        entry.splits.insert(slot.index, Progress::Unchecked);
    }

    /// Notes a read of a split that is cached or on its way.
    pub fn touch(&mut self, id: SlotId, is_hit: bool) {
        self.ledger.touch(id, is_hit);
        if is_hit
            && let Some(slot) = self.ledger.get(id).filter(|slot| slot.is_under_lru())
            && let Some(key) = self.entries[&id.entry].key
        {
            self.scans.note_read(key.split(id.index), slot.claim.bytes, true, self.ledger.extent());
        }
    }

    /// Notes a read that has begun a fetch, or has found no room.
    pub fn note_miss(&mut self, split: SplitId, bytes: u64) {
        if !self.held.invariant.contains(&split.key) {
            self.scans.note_read(split, bytes, false, self.ledger.extent());
        }
    }

    /// Whether something outside the daemon may still read the entry's files.
    pub fn is_mapped(&self, id: EntryId) -> bool {
        let entry = &self.entries[&id];
        let in_use = |tier: Tier| {
            let (splits, descriptor) = &entry.files[tier as usize];
            let open = || self.tiers.file(id, tier, entry.layout.block_size, false).map(Arc::new);
            *splits > 0
                && self.tiers.can_expose(tier)
                && match descriptor.upgrade().map_or_else(open, Ok) {
                    Ok(file) => sys::open_elsewhere(&file).unwrap_or(true),
                    // A mapping of a file on a failed disk reads nothing anyway.
                    Err(error) => {
                        error.kind() != io::ErrorKind::NotFound
                            && error.raw_os_error() != Some(libc::EIO)
                    }
                }
        };
        entry.exposed && (in_use(Tier::Memory) || in_use(Tier::Disk))
    }

    pub fn is_in_use(&self, slot: SlotId) -> bool {
        self.ledger.get(slot).is_some_and(|slot| slot.leases > 0) || self.is_mapped(slot.entry)
    }

    /// Frees a split of a draft, whose entry must stay.
    pub fn remove_split(&mut self, id: SlotId) {
        let Some(slot) = self.ledger.remove(id) else { return };
        self.report(id);
        if let Some(key) = self.entry(id.entry).key {
            self.history.note_left(key.split(id.index));
        }
        self.leave(id, slot.claim.tier);
        self.entry(id.entry).splits.remove(&id.index);
    }

    /// Frees a split that is not in use, and its entry with the last one.
    pub fn free(&mut self, slot: SlotId) {
        self.remove_split(slot);
        self.free_if_empty(slot.entry);
    }

    pub fn free_if_empty(&mut self, id: EntryId) {
        if self.entries.get(&id).is_some_and(|entry| entry.splits.is_empty()) {
            self.set_key(id, None);
            self.entries.remove(&id);
        }
    }

    /// Hides a split at once, and frees it when it can be.
    pub fn condemn(&mut self, slot: SlotId) {
        self.entry(slot.entry).splits.insert(slot.index, Progress::Condemned);
        self.report(slot);
        self.reap(slot);
    }

    pub fn reap(&mut self, slot: SlotId) {
        if matches!(self.progress(slot), Some(Progress::Condemned)) && !self.is_in_use(slot) {
            self.free(slot);
        }
    }

    pub fn discard(&mut self, id: EntryId) {
        self.set_key(id, None);
        self.entry(id).watch = None;
        self.slots(id).into_iter().for_each(|slot| self.condemn(slot));
        self.free_if_empty(id);
    }

    pub fn progress(&self, slot: SlotId) -> Option<&Progress> {
        self.entries.get(&slot.entry)?.splits.get(&slot.index)
    }

    /// Notes that the coordinator should hear of this split again, and the roll too.
    pub fn report(&mut self, slot: SlotId) {
        if self.entries[&slot.entry].files[Tier::Disk as usize].0 > 0 {
            self.signals.roll.notify_one();
        }
        if let Some(unreported) = &mut self.unreported
            && let Some(key) = self.entries[&slot.entry].key
        {
            unreported.insert(key.split(slot.index));
            self.signals.report.notify_one();
        }
    }

    /// A split counts as cached only when it is complete.
    pub fn state(&self, split: SplitId) -> SplitState {
        let id = self.find(split.key).map(|entry| SlotId { entry, index: split.index });
        let complete = id.filter(|&id| self.progress(id).is_some_and(Progress::is_whole));
        let residence = complete.and_then(|id| self.ledger.get(id)).map(|slot| Residence {
            region: slot.claim.region.into(),
            tier: slot.claim.tier.into(),
            pinned: slot.pinned,
        });
        SplitState { split: Some(split.into()), residence }
    }
}
