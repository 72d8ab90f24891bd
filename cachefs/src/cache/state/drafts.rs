//! Copies of files that are being written.

use memloop_proto::{ContentKey, Region};

use super::effects::{Attempt, Grant};
use super::entries::{Exposure, Origin, Treatment};
use super::eviction;
use super::index::Index;
use super::ledger::{Claim, EntryId, Phase, SlotId, allocated};
use super::lifetimes::Lifetimes;
use super::tiers::Tier;
use crate::store::{Content, Layout};

pub struct Drafts<'a> {
    pub(super) index: &'a mut Index,
    pub(super) lifetimes: &'a mut Lifetimes,
}

impl Drafts<'_> {
    /// A draft that continues a file of `layout`. If that is `previous`, and is in Variant and
    /// unused, the draft takes over its splits; otherwise they are discarded.
    pub fn begin(
        &mut self,
        layout: Layout,
        origin: Origin,
        previous: Option<ContentKey>,
    ) -> EntryId {
        let index = &mut *self.index;
        let can_continue = |&id: &EntryId| {
            let entry = &index.entries[id];
            let mut slots = index.ledger.slots_of(id);
            (entry.layout, entry.private_to, entry.exposure) == (layout, None, Exposure::None)
                && slots.all(|(_, slot)| slot.is_idle() && slot.region == Region::Variant)
                && entry.region == Region::Variant
        };
        let old = previous.and_then(|key| index.entries.find(key));
        let id = old.filter(can_continue).unwrap_or_else(|| {
            old.inspect(|&old| index.discard(old));
            index.entries.add(layout, Region::Variant, origin)
        });
        index.set_key(id, None);
        (index.entries[id].is_draft, index.entries[id].origin) = (true, origin);
        for slot in index.slots(id) {
            index.ledger.update(slot, |its| {
                (its.phase, its.tenant) = (Phase::Drafted, origin.treatment.tenant)
            });
        }
        id
    }

    /// Grants space for `more` bytes after the first `filled` of a draft's split: in memory, else on
    /// disk, to which the split then moves. The grant comes with the split's checksum so far. Call
    /// `wrote` afterwards, whatever the answer.
    pub fn grow(&mut self, id: SlotId, filled: u64, more: u64) -> Attempt<(Grant, u32)> {
        let bytes = allocated(filled + more) - allocated(filled);
        let index = &mut *self.index;
        let tenant = index.entries[id.entry].origin.treatment.tenant;
        let claim = |tier| Claim { tenant, ..Claim::of(Region::Variant, tier, bytes) };
        let disk = index.disk_for(Some(id.entry), allocated(filled + more));
        let room = match index.ledger.get(id).copied() {
            None if filled > 0 => Attempt::Refused,
            None => {
                let mut room =
                    |tier| eviction::make_room_for(index, id, claim(tier)).map(|()| tier);
                let tier = room(Tier::Memory).or_else(|| room(disk));
                tier.map(|tier| index.add_split(id, claim(tier), Phase::Drafted))
            }
            Some(slot) if slot.phase == Phase::Condemned => Attempt::Refused,
            Some(slot) if slot.is_moving => Attempt::Pending,
            Some(slot) => eviction::make_room(index, claim(slot.tier))
                .map(|()| index.ledger.charge(id, claim(slot.tier)))
                .or_else(|| match slot.tier {
                    Tier::Disk(_) => Attempt::Refused,
                    Tier::Memory => {
                        eviction::relocate(index, id, disk).and_then(|()| Attempt::Pending)
                    }
                }),
        };
        room.map(|()| (index.grant(id.entry, id.index..id.index + 1), index.slot(id).checksum))
    }

    /// Notes the draft's new length. Without a `checksum` the bytes were not written, and their split
    /// is left out.
    pub fn wrote(&mut self, id: SlotId, len: u64, checksum: Option<u32>) {
        self.index.entries[id.entry].layout.len = len;
        match (self.index.ledger.get(id), checksum) {
            (Some(slot), Some(checksum)) => {
                self.index.entries[id.entry].note_made(slot.tier);
                self.index.ledger.update(id, |slot| slot.checksum = checksum);
            }
            (Some(_), None) => self.index.condemn(id),
            (None, _) => {}
        }
    }

    /// Ends a draft, which becomes the cached copy of `content` if it is of the same shape and is the
    /// first. Returns whether it has.
    pub fn publish(
        &mut self,
        id: EntryId,
        content: Option<Content>,
        is_private: bool,
        treatment: Treatment,
    ) -> bool {
        let entries = &mut self.index.entries;
        let is_wanted =
            |its: &Content| its.layout == entries[id].layout && entries.find(its.key).is_none();
        let Some(content) = content.filter(is_wanted) else {
            self.index.discard(id);
            return false;
        };
        entries[id].private_to = is_private.then_some(entries[id].origin.owner);
        entries[id].is_draft = false;
        for slot in self.index.slots(id) {
            if self.index.slot(slot).phase == Phase::Drafted {
                self.index.ledger.update(slot, |its| {
                    (its.phase, its.is_private, its.tenant) =
                        (Phase::Complete, is_private, treatment.tenant)
                });
            }
        }
        self.index.set_key(id, Some(content.key));
        self.index.remove_if_empty(id);
        self.lifetimes.note_written(content.key);
        self.lifetimes.limit(content.key, treatment.lifetime);
        true
    }

    /// Adds to the last split of a discarded file, of which the caller has the only guard.
    pub fn grow_discarded(&mut self, id: SlotId, bytes: u64) -> Attempt<()> {
        let slot = self.index.slot(id);
        if slot.phase != Phase::Condemned || slot.refs > 1 || slot.is_moving {
            return Attempt::Refused;
        }
        let claim = Claim { bytes, ..slot.claim_in(slot.tier) };
        eviction::make_room(self.index, claim).map(|()| self.index.ledger.charge(id, claim))
    }
}
