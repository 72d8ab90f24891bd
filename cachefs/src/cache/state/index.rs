//! Keeps the entries, the ledger and the files in step: a split is added, moved and freed here.
//!
//! Invariants: a range is freed only when nothing refers to it and its entry is not exposed. No split
//! enters a range that an earlier write or free may still reach. An entry lasts while it has a file
//! or is a draft.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use lru::LruCache;
use memloop_proto::{ContentKey, Region, Residence, SplitId, SplitState};

use super::effects::{Effects, FileId, FileSpec, Filling, Free, Grant, Io, Move, Probe};
use super::entries::{Entries, Exposure};
use super::history::History;
use super::ledger::{Claim, EntryId, Ledger, Phase, Slot, SlotId};
use super::tiers::{Limits, Tier};

pub struct Index {
    pub ledger: Ledger,
    pub entries: Entries,
    pub history: History,
    pub effects: Effects,
    /// The progress of each split that is being fetched.
    pub fills: HashMap<SlotId, Filling>,
    /// By file and split index, the ranges that are being moved into or freed.
    unsettled: HashSet<(FileId, u32)>,
    /// Entries that a probe has found mapped, in the order in which they will be probed again.
    mapped: LruCache<EntryId, ()>,
    probes: usize,
    /// Splits that have changed since the last heartbeat; `None` while nobody listens.
    unreported: Option<HashSet<SplitId>>,
}

impl Index {
    pub fn new(limits: Limits) -> Self {
        Index {
            ledger: Ledger::new(limits),
            entries: Entries::default(),
            history: History::default(),
            effects: Effects::default(),
            fills: HashMap::new(),
            unsettled: HashSet::new(),
            mapped: LruCache::unbounded(),
            probes: 0,
            unreported: None,
        }
    }

    pub fn slots(&self, entry: EntryId) -> Vec<SlotId> {
        self.ledger.slots_of(entry).map(|(id, _)| id).collect()
    }

    pub fn slots_with(&self, key: ContentKey) -> Vec<SlotId> {
        self.entries.find(key).map_or_else(Vec::new, |entry| self.slots(entry))
    }

    /// Of a slot that something keeps alive.
    pub fn slot(&self, id: SlotId) -> Slot {
        *self.ledger.get(id).expect("a slot outlives what refers to it")
    }

    pub fn file(&self, id: SlotId) -> FileSpec {
        self.entries[id.entry].file(self.slot(id).tier).expect("a slot is in a file")
    }

    pub fn set_key(&mut self, id: EntryId, key: Option<ContentKey>) {
        for slot in self.slots(id) {
            self.note_left(slot);
        }
        self.entries.set_key(id, key);
        self.slots(id).into_iter().for_each(|slot| self.report(slot));
    }

    pub fn set_region(&mut self, id: EntryId, region: Region) {
        self.entries[id].region = region;
        for slot in self.slots(id) {
            self.ledger.refresh(slot, |slot| slot.region = region);
            self.report(slot);
        }
    }

    /// The disk to which `bytes` more of an entry would go.
    pub fn disk_for(&self, entry: Option<EntryId>, bytes: u64) -> Tier {
        entry.and_then(|id| self.entries[id].disk()).unwrap_or_else(|| self.ledger.best_disk(bytes))
    }

    /// Whether a split must wait before it enters a tier.
    pub fn is_unsettled(&self, id: SlotId, tier: Tier) -> bool {
        let file = self.entries[id.entry].file(tier);
        file.is_some_and(|file| self.unsettled.contains(&(file.id, id.index)))
    }

    /// Whether no range is being moved into or freed.
    pub fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    pub fn add_split(&mut self, id: SlotId, claim: Claim, phase: Phase) {
        self.entries.enter(id.entry, claim.tier);
        self.ledger.charge(id, claim);
        self.ledger.update(id, |slot| slot.phase = phase);
    }

    pub fn grant(&mut self, entry: EntryId, indexes: Range<u32>) -> Grant {
        indexes.clone().for_each(|index| self.add_ref(entry.slot(index)));
        let (last, its) = (entry.slot(indexes.end - 1), &self.entries[entry]);
        let is_whole = self.slot(last).phase.is_whole();
        Grant {
            file: self.file(last),
            region: its.region,
            least_len: if is_whole { its.layout.range(last.index).end } else { 0 },
            filling: self.fills.get(&last).cloned(),
            entry,
            indexes,
        }
    }

    pub fn add_ref(&mut self, id: SlotId) {
        self.ledger.update(id, |slot| slot.refs += 1);
    }

    pub fn drop_ref(&mut self, id: SlotId) {
        self.ledger.update(id, |slot| slot.refs -= 1);
        self.reap(id);
    }

    /// Hides a split at once, and frees it as soon as it can be.
    pub fn condemn(&mut self, id: SlotId) {
        self.ledger.update(id, |slot| slot.phase = Phase::Condemned);
        self.note_left(id);
        self.reap(id);
    }

    pub fn discard(&mut self, id: EntryId) {
        self.set_key(id, None);
        self.entries[id].is_draft = false;
        let slots = self.slots(id);
        self.remove_if_empty(id);
        slots.into_iter().for_each(|slot| self.condemn(slot));
    }

    pub fn remove_if_empty(&mut self, id: EntryId) {
        if self.entries[id].is_empty() && !self.entries[id].is_draft {
            self.entries.remove(id);
        }
    }

    fn reap(&mut self, id: SlotId) {
        let is_due = |slot: &Slot| slot.phase == Phase::Condemned && !slot.is_in_use();
        if self.ledger.get(id).is_some_and(is_due)
            && !self.probe_if_exposed(id.entry)
            && let Some(slot) = self.ledger.remove(id)
        {
            self.vacate(id, slot.tier, slot.bytes);
        }
    }

    /// Frees a split's range in a tier's file, or the file with its last one.
    fn vacate(&mut self, id: SlotId, tier: Tier, bytes: u64) {
        let entry = &mut self.entries[id.entry];
        let file = entry.file(tier).expect("the split is counted in it").id;
        let start = u64::from(id.index) * entry.layout.block_size;
        let part = (id.index, start..start + entry.layout.block_size);
        let part = (!entry.leave(tier)).then_some(part);
        match part {
            Some(_) => self.unsettled.insert((file, id.index)),
            None => self.unsettled.remove(&(file, id.index)),
        };
        self.free(Free { file, part, bytes });
        self.remove_if_empty(id.entry);
    }

    pub fn free(&mut self, free: Free) {
        self.ledger.begin_freeing(free.file.tier, free.bytes);
        self.effects.io.push(Io::Free(free));
    }

    pub fn freed(&mut self, Free { file, part, bytes }: Free) {
        self.ledger.end_freeing(file.tier, bytes);
        if let Some((index, _)) = part {
            self.unsettled.remove(&(file, index));
        }
        self.effects.has_progressed = true;
    }

    /// The other tier must have room, and be settled.
    pub fn begin_move(&mut self, id: SlotId, tier: Tier) {
        let (from, reserved) = (self.file(id), self.slot(id).claim_in(tier));
        let to = self.entries.enter(id.entry, tier);
        self.unsettled.insert((to.id, id.index));
        self.ledger.reserve(reserved);
        self.ledger.update(id, |slot| slot.is_moving = true);
        let range = self.entries[id.entry].layout.range(id.index);
        self.effects.io.push(Io::Move(Move { slot: id, from, to, range, reserved }));
    }

    /// Takes the copy, if there is one and the split has not been put to use meanwhile.
    pub fn end_move(&mut self, step: &Move, checksum: Option<u32>) -> bool {
        let (id, to) = (step.slot, step.to.id);
        self.ledger.update(id, |slot| slot.is_moving = false);
        self.effects.has_progressed = true;
        let slot = self.slot(id);
        let may_move = slot.phase != Phase::Condemned
            && !slot.is_in_use()
            && self.entries[id.entry].exposure == Exposure::None
            && !(slot.pinned && to.tier.is_disk());
        let Some(checksum) = checksum.filter(|_| may_move) else {
            self.reap(id);
            return false;
        };
        self.unsettled.remove(&(to, id.index));
        self.entries[id.entry].note_made(to.tier);
        self.ledger.unreserve(step.reserved);
        self.ledger.relocate(id, to.tier, checksum);
        self.report(id);
        self.vacate(id, slot.tier, slot.bytes);
        true
    }

    pub fn abandon(&mut self, step: &Move) {
        self.ledger.unreserve(step.reserved);
        self.vacate(step.slot, step.reserved.tier, step.reserved.bytes);
    }

    /// Call when the kernel is about to be given the entry's file, under a guard of all its splits.
    pub fn expose(&mut self, id: EntryId) {
        self.entries[id].exposure = match self.entries[id].exposure {
            Exposure::None | Exposure::Possible => Exposure::Possible,
            Exposure::Probing | Exposure::ProbingInVain => Exposure::ProbingInVain,
        };
        self.note_unmapped(id);
    }

    /// Returns whether the entry is exposed. Some split of it must have no guard, or the kernel might
    /// be given the file just after the probe.
    pub fn probe_if_exposed(&mut self, id: EntryId) -> bool {
        if self.entries[id].exposure == Exposure::Possible {
            let (first, _) = self.ledger.slots_of(id).next().expect("it is exposed, so not freed");
            self.effects.io.push(Io::Probe(Probe { entry: id, file: self.file(first) }));
            self.entries[id].exposure = Exposure::Probing;
            self.probes += 1;
        }
        self.entries[id].exposure != Exposure::None
    }

    /// The same, for an entry that may well be open, or known to be mapped.
    pub fn probe_unless_open(&mut self, id: EntryId) {
        let own_refs = u32::from(self.mapped.contains(&id));
        if self.ledger.slots_of(id).any(|(_, slot)| slot.refs == own_refs) {
            self.probe_if_exposed(id);
        }
    }

    pub fn mapped_files(&self) -> usize {
        self.mapped.len()
    }

    pub fn probe_mapped(&mut self, most: usize) {
        let due = Vec::from_iter(self.mapped.iter().rev().take(most).map(|(&id, ())| id));
        for id in due {
            self.mapped.promote(&id);
            self.probe_if_exposed(id);
        }
    }

    pub fn is_probing(&self) -> bool {
        self.probes > 0
    }

    pub fn probed(&mut self, id: EntryId, is_mapped: bool) {
        self.probes -= 1;
        self.effects.has_progressed = true;
        let counts = self.entries[id].exposure == Exposure::Probing;
        self.entries[id].exposure =
            if counts && !is_mapped { Exposure::None } else { Exposure::Possible };
        if counts && is_mapped {
            return self.note_mapped(id);
        }
        let slots = self.slots(id);
        self.note_unmapped(id);
        slots.into_iter().for_each(|slot| self.reap(slot));
    }

    /// A reference takes its splits out of the order of eviction.
    fn note_mapped(&mut self, id: EntryId) {
        if !self.mapped.contains(&id) {
            self.mapped.put(id, ());
            // Most often it has only just been closed, so it is the first to be probed again.
            self.mapped.demote(&id);
            self.effects.has_new_mapping = true;
            self.slots(id).into_iter().for_each(|slot| self.add_ref(slot));
        }
    }

    fn note_unmapped(&mut self, id: EntryId) {
        if self.mapped.pop(&id).is_some() {
            self.slots(id).into_iter().for_each(|slot| self.drop_ref(slot));
        }
    }

    fn note_left(&mut self, id: SlotId) {
        if let Some(key) = self.entries[id.entry].key() {
            self.history.note_left(key.split(id.index));
        }
        self.report(id);
    }

    /// Notes that the coordinator should hear of this split again, and the roll too.
    pub fn report(&mut self, id: SlotId) {
        let entry = &self.entries[id.entry];
        self.effects.has_disk_changed |= entry.disk().is_some();
        if let (Some(unreported), Some(key)) = (&mut self.unreported, entry.key()) {
            unreported.insert(key.split(id.index));
            self.effects.has_report = true;
        }
    }

    /// Starts a report to a coordinator that knows nothing, or stops reporting.
    pub fn set_reporting(&mut self, on: bool) {
        let split = |(id, _): (SlotId, _)| Some(self.entries[id.entry].key()?.split(id.index));
        self.unreported = on.then(|| self.ledger.slots_after(None).filter_map(split).collect());
    }

    pub fn take_changes(&mut self, most: usize) -> Vec<SplitState> {
        let Some(unreported) = &mut self.unreported else { return Vec::new() };
        let splits: Vec<_> = unreported.extract_if(|_| true).take(most).collect();
        match unreported.is_empty() {
            true => unreported.shrink_to(most),
            false => self.effects.has_report = true,
        }
        splits.into_iter().map(|split| self.describe(split)).collect()
    }

    /// A split counts as cached only when it is whole.
    pub fn describe(&self, split: SplitId) -> SplitState {
        let entry = self.entries.find(split.key);
        let slot = entry.and_then(|entry| self.ledger.get(entry.slot(split.index)));
        let residence = slot.filter(|slot| slot.phase.is_whole()).map(|slot| Residence {
            region: slot.region.into(),
            tier: slot.tier.kind().into(),
            pinned: slot.pinned,
        });
        SplitState { split: Some(split.into()), residence }
    }
}
