//! The disk tier as a whole: its health, what it holds across a restart, and its checksums.

use std::ops::Range;

use memloop_proto::{ContentKey, Region, SplitId, Tier};

use super::effects::Grant;
use super::entries::Origin;
use super::health::{Fault, Health};
use super::index::Index;
use super::ledger::{Claim, Phase, SlotId, allocated};
use crate::store::Layout;

/// A whole split on disk, as the next start needs to know it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    pub file: u64,
    pub key: ContentKey,
    pub layout: Layout,
    pub index: u32,
    pub checksum: u32,
    /// The only uid that may read it, if it was handed in.
    pub private_to: Option<u32>,
}

pub struct Disk<'a> {
    pub(super) index: &'a mut Index,
    pub(super) health: &'a mut Health,
}

impl Disk<'_> {
    pub fn set_health(&mut self, health: Health) {
        let ceiling = if health == Health::Healthy { u64::MAX } else { 0 };
        self.index.ledger.set_ceiling(Tier::Disk, ceiling);
        let effects = &mut self.index.effects;
        effects.has_disk_failed |= matches!(health, Health::OutOfUse { .. });
        effects.has_progressed |= health != *self.health;
        *self.health = health;
    }

    pub fn note_fault(&mut self, tier: Tier, fault: Fault) {
        match (tier, fault) {
            (Tier::Disk, Fault::Full(why)) => {
                self.set_health(Health::OutOfUse { why, is_full: true })
            }
            (Tier::Disk, Fault::Failed(why)) => {
                self.set_health(Health::OutOfUse { why, is_full: false });
            }
            _ => {}
        }
    }

    /// Drops the copies of a disk that is out of use.
    pub fn clear(&mut self) {
        let Health::OutOfUse { is_full, .. } = *self.health else { return };
        let doomed = self.index.ledger.slots_after(None).filter(|(_, slot)| {
            slot.tier == Tier::Disk && slot.phase.is_whole() && !(slot.pinned && is_full)
        });
        let doomed = Vec::from_iter(doomed.map(|(id, _)| id));
        doomed.into_iter().for_each(|id| self.index.condemn(id));
    }

    /// Takes in a split that an earlier daemon left on disk. It must fit.
    pub fn restore(&mut self, stored: Stored, origin: Origin, may_be_mapped: bool) {
        let Stored { file, key, layout, index, checksum, private_to } = stored;
        let entries = &mut self.index.entries;
        let entry = entries.find(key).unwrap_or_else(|| {
            let entry = entries.add(layout, Region::Invariant, origin);
            entries.set_key(entry, Some(key));
            entry
        });
        entries[entry].private_to = entries[entry].private_to.or(private_to);
        entries.enter_restored(entry, file);
        let (id, bytes) = (entry.slot(index), allocated(layout.split_len(index)));
        let claim = Claim { region: Region::Invariant, tier: Tier::Disk, bytes, held: false };
        self.index.ledger.charge(id, claim);
        self.index.ledger.update(id, |slot| {
            (slot.phase, slot.checksum) = (Phase::Unverified, checksum);
            slot.is_private = private_to.is_some();
        });
        if may_be_mapped {
            self.index.expose(entry);
        }
    }

    /// Looks at up to `most` splits after `cursor`, which becomes `None` at the end. Returns those that
    /// are whole on disk, each with the time of its last use.
    pub fn list(&self, cursor: &mut Option<SlotId>, most: usize) -> Vec<(Stored, u64)> {
        let slots = Vec::from_iter(self.index.ledger.slots_after(*cursor).take(most));
        *cursor = slots.get(most - 1).map(|(id, _)| *id);
        let whole = slots.iter().filter(|(_, its)| its.tier == Tier::Disk && its.phase.is_whole());
        let described = whole.filter_map(|&(id, slot)| {
            let (entry, file) = (&self.index.entries[id.entry], self.index.file(id).id.number);
            let (key, layout) = (entry.key()?, entry.layout);
            let (index, checksum) = (id.index, slot.checksum);
            let private_to = entry.private_to.filter(|_| slot.is_private);
            Some((Stored { file, key, layout, index, checksum, private_to }, slot.last_used))
        });
        described.collect()
    }

    fn find_slot(&self, split: SplitId) -> Option<SlotId> {
        let id = self.index.entries.find(split.key)?.slot(split.index);
        self.index.ledger.get(id).map(|_| id)
    }

    pub fn is_unverified(&self, split: SplitId) -> bool {
        self.find_slot(split).is_some_and(|id| self.index.slot(id).phase == Phase::Unverified)
    }

    /// A version that is only discarded, and so has no key, keeps its bytes for those who read it.
    pub fn is_sound(&self, grant: &Grant, bytes: Range<u64>) -> bool {
        let is_dropped = |index| self.index.slot(grant.entry.slot(index)).phase == Phase::Condemned;
        let entry = &self.index.entries[grant.entry];
        let (is_current, layout) = (entry.key().is_some(), entry.layout);
        let last = layout.index_of(bytes.end.min(layout.len).saturating_sub(1));
        let mut indexes =
            layout.index_of(bytes.start).max(grant.indexes.start)..grant.indexes.end.min(last + 1);
        self.health.serves(Tier::Disk) && !(is_current && indexes.any(is_dropped))
    }

    /// Grants a whole split on disk, with its range, for its checksum to be compared. That is no read.
    pub fn open_to_verify(&mut self, split: SplitId) -> Option<(Grant, Range<u64>)> {
        let id = self.find_slot(split).filter(|_| self.health.serves(Tier::Disk))?;
        let (slot, range) =
            (self.index.slot(id), self.index.entries[id.entry].layout.range(id.index));
        let is_wanted = slot.tier == Tier::Disk && slot.phase.is_whole();
        let grant = is_wanted.then(|| self.index.grant(id.entry, id.index..id.index + 1))?;
        Some((Grant { least_len: 0, ..grant }, range))
    }

    /// `checksum` is `None` if the split's bytes are not all there. Returns whether it is sound.
    pub fn verified(&mut self, id: SlotId, checksum: Option<u32>) -> bool {
        let slot = self.index.slot(id);
        let is_sound = checksum == Some(slot.checksum);
        match slot.phase {
            _ if !is_sound => self.index.condemn(id),
            Phase::Unverified => self.index.ledger.update(id, |its| its.phase = Phase::Complete),
            _ => {}
        }
        is_sound
    }
}
