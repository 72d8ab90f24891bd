//! The state as one daemon hands it to the next. The tiers' files stay as they are.
//!
//! What is still arriving is left out, and so is what the next daemon learns again: holds, scans and
//! the disks' health.

use std::num::NonZeroU32;

use memloop_proto::{ContentKey, Region};
use serde::{Deserialize, Serialize};

use super::State;
use super::entries::{Entries, Entry, Exposure, FileRecord, Origin};
use super::ledger::{Claim, EntryId, Phase, SlotId, Tenant};
use super::tiers::Tier;
use crate::store::Layout;

#[derive(Serialize, Deserialize)]
pub struct SavedState {
    last_file: u64,
    entries: Vec<SavedEntry>,
}

#[derive(Serialize, Deserialize)]
struct SavedEntry {
    id: u32,
    key: Option<ContentKey>,
    layout: Layout,
    region: Region,
    origin: Origin,
    private_to: Option<u32>,
    is_exposed: bool,
    seconds_left: Option<NonZeroU32>,
    files: [FileRecord; 2],
    disk: Tier,
    slots: Vec<SavedSlot>,
}

#[derive(Serialize, Deserialize)]
struct SavedSlot {
    index: u32,
    tier: Tier,
    bytes: u64,
    tenant: Tenant,
    pinned: bool,
    is_private: bool,
    phase: Phase,
    checksum: u32,
    last_used: u64,
}

impl State {
    /// Whether no split is being moved or freed.
    pub fn is_at_rest(&self) -> bool {
        let totals = self.index.ledger.totals();
        totals.moving.iter().chain(&totals.freeing).all(|&bytes| bytes == 0)
            && self.index.is_settled()
    }

    /// `None` unless it is at rest.
    pub fn save(&self) -> Option<SavedState> {
        let (ledger, entries) = (&self.index.ledger, &self.index.entries);
        self.is_at_rest().then_some(())?;
        let saved = entries.all().map(|(id, entry)| SavedEntry {
            id: id.0,
            key: entry.key(),
            layout: entry.layout,
            region: entry.region,
            origin: entry.origin,
            private_to: entry.private_to,
            is_exposed: entry.exposure != Exposure::None,
            seconds_left: entry.key().and_then(|key| self.lifetimes.seconds_left(key)),
            files: entry.files,
            disk: entry.disk,
            slots: Vec::from_iter(ledger.slots_of(id).map(|(id, slot)| SavedSlot {
                index: id.index,
                tier: slot.tier,
                bytes: slot.bytes,
                tenant: slot.tenant,
                pinned: slot.pinned,
                is_private: slot.is_private,
                phase: if slot.phase.is_whole() { slot.phase } else { Phase::Condemned },
                checksum: slot.checksum,
                last_used: slot.last_used,
            })),
        });
        let saved = saved.filter(|entry| !entry.slots.is_empty());
        Some(SavedState { last_file: entries.last_file(), entries: saved.collect() })
    }

    /// Into a state that is empty. Returns the condemned slots, which stay until they are given to
    /// `settle`, so that open files can get their guards back first.
    pub fn restore(&mut self, saved: SavedState) -> Vec<SlotId> {
        let entries = saved.entries.iter().map(|saved| {
            let mut entry = Entry::new(saved.layout, saved.region, saved.origin);
            (entry.files, entry.disk, entry.private_to) =
                (saved.files, saved.disk, saved.private_to);
            entry.exposure = if saved.is_exposed { Exposure::Possible } else { Exposure::None };
            (EntryId(saved.id), entry)
        });
        self.index.entries = Entries::restored(entries, saved.last_file);
        let mut condemned = Vec::new();
        for SavedEntry { id, key, region, seconds_left, slots, .. } in saved.entries {
            self.index.entries.set_key(EntryId(id), key);
            if let Some(key) = key {
                self.lifetimes.limit(key, seconds_left);
                (region == Region::Variant).then(|| self.lifetimes.note_written(key));
            }
            for saved in slots {
                let (id, is_condemned) =
                    (EntryId(id).slot(saved.index), saved.phase == Phase::Condemned);
                let claim =
                    Claim { tenant: saved.tenant, ..Claim::of(region, saved.tier, saved.bytes) };
                self.index.ledger.restore(id, claim, saved.last_used);
                self.index.ledger.update(id, |slot| {
                    (slot.pinned, slot.is_private) = (saved.pinned, saved.is_private);
                    (slot.phase, slot.checksum) = (saved.phase, saved.checksum);
                    slot.refs = is_condemned.into();
                });
                condemned.extend(is_condemned.then_some(id));
            }
        }
        condemned
    }

    pub fn settle(&mut self, condemned: Vec<SlotId>) {
        condemned.into_iter().for_each(|id| self.index.drop_ref(id));
    }
}
