//! The disks: their health, what they hold across a restart, and their checksums.

use std::ops::Range;

use memloop_proto::{ContentKey, Region, SplitId};

use super::effects::Grant;
use super::entries::Origin;
use super::health::{Fault, Health, Healths};
use super::index::Index;
use super::ledger::{Claim, Phase, SlotId, allocated};
use super::tiers::Tier;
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
    pub(super) health: &'a mut Healths,
}

impl Disk<'_> {
    pub fn set_health(&mut self, disk: Tier, health: Health) {
        let ceiling = if health == Health::Healthy { u64::MAX } else { 0 };
        self.index.ledger.set_ceiling(disk, ceiling);
        let effects = &mut self.index.effects;
        effects.has_disk_failed |= matches!(health, Health::OutOfUse { .. });
        effects.has_progressed |= health != *self.health.of(disk);
        self.health.set(disk, health);
    }

    pub fn note_fault(&mut self, tier: Tier, fault: Fault) {
        let is_full = matches!(fault, Fault::Full(_));
        if let (Tier::Disk(_), Fault::Full(why) | Fault::Failed(why)) = (tier, fault) {
            self.set_health(tier, Health::OutOfUse { why, is_full });
        }
    }

    /// Drops the copies of a disk that is out of use.
    pub fn clear(&mut self, disk: Tier) {
        let Health::OutOfUse { is_full, .. } = *self.health.of(disk) else { return };
        let doomed = self.index.ledger.slots_after(None).filter(|(_, slot)| {
            slot.tier == disk && slot.phase.is_whole() && !(slot.pinned && is_full)
        });
        let doomed = Vec::from_iter(doomed.map(|(id, _)| id));
        doomed.into_iter().for_each(|id| self.index.condemn(id));
    }

    pub fn has(&self, key: ContentKey) -> bool {
        self.index.entries.find(key).is_some()
    }

    /// Takes in a split that an earlier daemon left on disk. It must fit.
    pub fn restore(&mut self, disk: Tier, stored: Stored, origin: Origin, may_be_mapped: bool) {
        let Stored { file, key, layout, index, checksum, private_to } = stored;
        let entries = &mut self.index.entries;
        let entry = entries.find(key).unwrap_or_else(|| {
            let entry = entries.add(layout, Region::Invariant, origin);
            entries.set_key(entry, Some(key));
            entry
        });
        entries[entry].private_to = entries[entry].private_to.or(private_to);
        entries.enter_restored(entry, disk, file);
        let (id, bytes) = (entry.slot(index), allocated(layout.split_len(index)));
        self.index.ledger.charge(id, Claim::of(Region::Invariant, disk, bytes));
        self.index.ledger.update(id, |slot| {
            (slot.phase, slot.checksum) = (Phase::Unverified, checksum);
            slot.is_private = private_to.is_some();
        });
        if may_be_mapped {
            self.index.expose(entry);
        }
    }

    /// Looks at up to `most` splits after `cursor`, which becomes `None` at the end. Returns those that
    /// are whole on disk, each with that disk and the time of its last use.
    pub fn list(&self, cursor: &mut Option<SlotId>, most: usize) -> Vec<(Stored, Tier, u64)> {
        let slots = Vec::from_iter(self.index.ledger.slots_after(*cursor).take(most));
        *cursor = slots.get(most - 1).map(|(id, _)| *id);
        let whole = slots.iter().filter(|(_, its)| its.tier.is_disk() && its.phase.is_whole());
        let described = whole.filter_map(|&(id, slot)| {
            let (entry, file) = (&self.index.entries[id.entry], self.index.file(id).id.number);
            let (key, layout) = (entry.key()?, entry.layout);
            let (index, checksum) = (id.index, slot.checksum);
            let private_to = entry.private_to.filter(|_| slot.is_private);
            Some((
                Stored { file, key, layout, index, checksum, private_to },
                slot.tier,
                slot.last_used,
            ))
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
        self.health.serves(grant.file.id.tier) && !(is_current && indexes.any(is_dropped))
    }

    /// Grants a whole split on disk, with its range, for its checksum to be compared. That is no read.
    pub fn open_to_verify(&mut self, split: SplitId) -> Option<(Grant, Range<u64>)> {
        let id = self.find_slot(split)?;
        let (slot, range) =
            (self.index.slot(id), self.index.entries[id.entry].layout.range(id.index));
        let is_wanted =
            slot.tier.is_disk() && slot.phase.is_whole() && self.health.serves(slot.tier);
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
