//! All that the cache knows, as plain data. Nothing here does I/O or waits.
//!
//! A change leaves its I/O in `Effects`, which the caller takes and carries out once it has released
//! the lock. Each piece of I/O ends in another change that records its outcome. A change that needs
//! room answers `Pending`, and is simply tried again.
//!
//! `State` owns the parts. Each kind of change is made through a view that borrows only the parts
//! that it needs: `Reads`, `Drafts`, `Retention`, `Disk` and `ScratchSpace`.

mod disk;
mod drafts;
mod effects;
mod entries;
mod eviction;
mod health;
mod history;
mod index;
#[cfg(test)]
mod interleavings;
mod ledger;
mod lifetimes;
mod reads;
mod retention;
mod saved;
mod scans;
mod scratch;
mod tiers;

use std::collections::BTreeSet;
use std::ops::Range;

use memloop_proto::{
    ContentKey, DiskStatus, Miss, NodeStatus, Region, RegionUse, Regions, SplitId, SplitState,
};

use self::disk::Disk;
pub use self::disk::Stored;
use self::drafts::Drafts;
pub use self::effects::{
    Attempt, Contents, Effects, FileId, FileSpec, Filling, Free, Grant, Io, Move, Probe,
};
use self::entries::Exposure;
pub use self::entries::{Origin, Treatment};
use self::health::Healths;
pub use self::health::{Fault, Health};
use self::index::Index;
pub use self::ledger::{EntryId, PAGE, Quota, SlotId, Tenant, allocated};
pub use self::lifetimes::Held;
use self::lifetimes::Lifetimes;
use self::reads::Reads;
pub use self::reads::{FetchGrants, Reading, Request, Supplier};
use self::retention::Retention;
pub use self::saved::SavedState;
use self::scans::Scans;
use self::scratch::ScratchSpace;
pub use self::scratch::Taker;
pub use self::tiers::{ByTier, Limits, MOST_DISKS, Tier};
use crate::store::{Content, Layout};

pub struct State {
    index: Index,
    lifetimes: Lifetimes,
    scans: Scans,
    health: Healths,
    /// Splits on disk that have been read again.
    promotable: BTreeSet<SlotId>,
    /// What `scratch/` has in memory, and on disk.
    scratch_bytes: [u64; 2],
}

impl State {
    pub fn new(limits: Limits) -> Self {
        State {
            index: Index::new(limits),
            lifetimes: Lifetimes::default(),
            scans: Scans::default(),
            health: Healths::default(),
            promotable: BTreeSet::new(),
            scratch_bytes: [0; 2],
        }
    }

    pub fn reads(&mut self) -> Reads<'_> {
        let State { index, lifetimes, scans, promotable, health, .. } = self;
        Reads { index, lifetimes, scans, promotable, health }
    }

    pub fn drafts(&mut self) -> Drafts<'_> {
        Drafts { index: &mut self.index, lifetimes: &mut self.lifetimes }
    }

    pub fn retention(&mut self) -> Retention<'_> {
        Retention { index: &mut self.index, lifetimes: &mut self.lifetimes }
    }

    pub fn disk(&mut self) -> Disk<'_> {
        Disk { index: &mut self.index, health: &mut self.health }
    }

    pub fn scratch(&mut self) -> ScratchSpace<'_> {
        ScratchSpace {
            index: &mut self.index,
            health: &self.health,
            bytes: &mut self.scratch_bytes,
        }
    }

    pub fn take_effects(&mut self) -> Effects {
        std::mem::take(&mut self.index.effects)
    }

    pub fn freed(&mut self, free: Free) {
        self.index.freed(free);
    }

    pub fn probed(&mut self, probe: Probe, is_mapped: bool) {
        self.index.probed(probe.entry, is_mapped);
    }

    /// `copied` is the bytes' checksum, or the tier that failed. Returns whether the copy is taken.
    pub fn moved(&mut self, step: &Move, copied: Result<u32, (Tier, Fault)>) -> bool {
        let (id, from) = (step.slot, step.from.id.tier);
        let (slot, exposure) = (self.index.slot(id), self.index.entries[id.entry].exposure);
        let must_go = match &copied {
            Ok(checksum) => from.is_disk() && *checksum != slot.checksum,
            Err((tier, Fault::OfFile)) if *tier == from => true,
            // It was on its way out of memory because its room is needed.
            Err(_) => {
                from == Tier::Memory && !slot.pinned && slot.refs == 0 && exposure == Exposure::None
            }
        };
        if must_go {
            self.index.condemn(id);
        }
        let checksum = copied.map_err(|(tier, fault)| self.disk().note_fault(tier, fault)).ok();
        self.index.end_move(step, checksum)
    }

    pub fn abandon(&mut self, step: &Move) {
        self.index.abandon(step);
    }

    /// For an error of a file that has been granted.
    pub fn note_file_fault(&mut self, id: SlotId, fault: Fault) {
        let tier = self.index.slot(id).tier;
        if fault == Fault::OfFile && !self.index.entries[id.entry].is_draft {
            self.index.discard(id.entry);
        }
        self.disk().note_fault(tier, fault);
    }

    pub fn is_freeing(&self) -> bool {
        let ledger = &self.index.ledger;
        let mut tiers = ledger.limits().disk_tiers().chain([Tier::Memory]);
        tiers.any(|tier| ledger.totals().freeing[tier.index()] > 0 && self.health.serves(tier))
    }

    pub fn shrink_memory(&mut self, ceiling: u64, is_urgent: bool) -> Attempt<()> {
        self.index.ledger.set_ceiling(Tier::Memory, ceiling);
        eviction::shrink_memory(&mut self.index, is_urgent)
    }

    pub fn memory_excess(&self) -> u64 {
        self.index.ledger.excess(Tier::Memory)
    }

    pub fn take_promotable(&mut self) -> BTreeSet<SlotId> {
        std::mem::take(&mut self.promotable)
    }

    /// Starts to bring a split back to memory, if it has earned that.
    pub fn promote(&mut self, id: SlotId) -> Attempt<()> {
        let ledger = &self.index.ledger;
        if !ledger.get(id).is_some_and(|slot| slot.is_idle() && self.health.serves(slot.tier))
            || ledger.promotion(id, self.scans.is_recognised()).is_none()
        {
            return Attempt::Refused;
        }
        let probed = Attempt::pending_if(self.index.probe_if_exposed(id.entry));
        probed.and_then(|()| eviction::relocate(&mut self.index, id, Tier::Memory))
    }

    /// Whether a repeated scan is recognised.
    pub fn is_scanned(&self) -> bool {
        self.scans.is_recognised()
    }

    pub fn is_moving(&self, id: SlotId) -> bool {
        self.index.ledger.get(id).is_some_and(|slot| slot.is_moving)
    }

    pub fn has_moving(&self, key: ContentKey) -> bool {
        let entry = self.index.entries.find(key);
        entry.is_some_and(|id| self.index.ledger.slots_of(id).any(|(_, slot)| slot.is_moving))
    }

    pub fn health(&self, disk: Tier) -> &Health {
        self.health.of(disk)
    }

    /// In memory, and on disk.
    pub fn used_by(&self, tenant: Tenant) -> [u64; 2] {
        self.index.ledger.quotas.used(tenant)
    }

    /// Grants again what an earlier daemon had granted.
    pub fn regrant(&mut self, entry: EntryId, indexes: Range<u32>) -> Grant {
        self.index.grant(entry, indexes)
    }

    pub fn used(&self, tier: Tier) -> u64 {
        self.index.ledger.used(tier)
    }

    pub fn keys(&self) -> Vec<ContentKey> {
        self.index.entries.keys().collect()
    }

    /// The whole splits of a version.
    pub fn cached(&self, content: Content) -> Vec<SplitState> {
        let slots = self.index.slots_with(content.key).into_iter();
        let slots =
            slots.filter(|id| self.index.entries[id.entry].layout.divides_like(content.layout));
        let states = slots.map(|id| self.index.describe(content.key.split(id.index)));
        states.filter(|state| state.residence.is_some()).collect()
    }

    /// That of the cached copy which this reader could be given, if there is one.
    pub fn layout_for(&self, key: ContentKey, reading: Reading) -> Option<Layout> {
        let id = self.index.entries.find(key)?;
        let (entry, mut slots) = (&self.index.entries[id], self.index.ledger.slots_of(id));
        slots.any(|(_, slot)| reading.may_read(entry, slot)).then_some(entry.layout)
    }

    pub fn has_all(&self, key: ContentKey) -> bool {
        self.index.entries.find(key).is_some_and(|id| {
            let whole = self.index.ledger.slots_of(id).filter(|(_, slot)| slot.phase.is_whole());
            whole.count() == self.index.entries[id].layout.splits().len()
        })
    }

    /// Memory that the tier may use, and does not.
    pub fn free_memory(&self) -> u64 {
        self.index.ledger.ceiling(Tier::Memory).saturating_sub(self.used(Tier::Memory))
    }

    pub fn note_version(&mut self, path: &str, key: ContentKey) {
        self.index.history.note_version(path, key);
    }

    pub fn why_missing(&self, path: &str, split: SplitId) -> Miss {
        self.index.history.why_missing(path, split)
    }

    pub fn set_reporting(&mut self, on: bool) {
        self.index.set_reporting(on);
    }

    /// The present state of up to `most` splits that have changed.
    pub fn take_changes(&mut self, most: usize) -> Vec<SplitState> {
        self.index.take_changes(most)
    }

    pub fn describe(&self, status: &mut NodeStatus) {
        let (limits, totals) = (self.index.ledger.limits(), self.index.ledger.totals());
        let used = |region: Region| {
            let [memory_bytes, on_disks @ ..] = totals.bytes[region as usize];
            let disk_bytes = on_disks.iter().sum();
            Some(RegionUse { memory_bytes, disk_bytes, splits: totals.splits[region as usize] })
        };
        let [memory_bytes, disk_bytes] = self.scratch_bytes;
        status.scratch = Some(RegionUse { memory_bytes, disk_bytes, splits: 0 });
        status.regions =
            Some(Regions { variant: used(Region::Variant), invariant: used(Region::Invariant) });
        status.memory_usable_bytes = self.index.ledger.ceiling(Tier::Memory);
        status.memory_limit_bytes = limits.memory;
        status.variant_limit_bytes = limits.variant(Tier::Memory);
        status.disk_limit_bytes = limits.all_disks();
        status.pinned_bytes = totals.pinned;
        let healths = || limits.disk_tiers().map(|disk| self.health.of(disk));
        let out_of_use = healths().find(|health| matches!(health, Health::OutOfUse { .. }));
        let worst = out_of_use.or_else(|| healths().find(|health| **health == Health::Suspect));
        status.disk_is_suspect = worst == Some(&Health::Suspect);
        status.disk_fault = worst.map_or("", Health::complaint).to_owned();
        status.disks = Vec::from_iter(limits.disk_tiers().map(|disk| DiskStatus {
            directory: String::new(),
            limit_bytes: limits.of(disk),
            used_bytes: self.used(disk),
            fault: self.health.of(disk).complaint().to_owned(),
        }));
    }
}
