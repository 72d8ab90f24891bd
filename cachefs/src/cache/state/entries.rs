//! The cached versions, by id and by key, and the file that each has in each tier.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use memloop_proto::{ContentKey, Region};
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::effects::{Contents, FileId, FileSpec};
use super::ledger::{EntryId, Tenant};
use super::tiers::Tier;
use crate::store::{Layout, StoreId};

/// Whose an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The uid that first read or wrote it.
    pub owner: u32,
    pub store: StoreId,
    pub treatment: Treatment,
}

/// What the rules say of a file and its user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Treatment {
    pub tenant: Tenant,
    /// The tenant is the file's path, and so has even the copies that others have brought in.
    pub is_by_path: bool,
    /// Set for a copy from before a remount, which goes to the tenant of its next reader.
    pub is_unknown: bool,
    pub is_never_cached: bool,
    /// How many seconds a copy may stay.
    pub lifetime: Option<NonZeroU32>,
}

/// Whether something outside the daemon may read an entry's file. A mapping outlives the handle
/// through which the kernel was given the file, so only a probe can tell that it has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exposure {
    None,
    Possible,
    Probing,
    /// The kernel was given the file again during the probe, whose answer is therefore void.
    ProbingInVain,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FileRecord {
    number: u64,
    /// With those on their way in. A file with none has been given up.
    splits: u32,
    is_made: bool,
}

pub struct Entry {
    /// `None` while it is being written, and once it is discarded.
    key: Option<ContentKey>,
    /// In memory, and on disk.
    pub(super) files: [FileRecord; 2],
    /// The one disk that has all its splits there, while it has any.
    pub(super) disk: Tier,
    pub layout: Layout,
    pub region: Region,
    pub origin: Origin,
    /// The one uid that has handed in splits of it. Those are private to that uid.
    pub private_to: Option<u32>,
    pub is_draft: bool,
    pub exposure: Exposure,
}

impl Entry {
    pub fn new(layout: Layout, region: Region, origin: Origin) -> Self {
        Entry {
            key: None,
            files: Default::default(),
            disk: Tier::FIRST_DISK,
            layout,
            region,
            origin,
            private_to: None,
            is_draft: false,
            exposure: Exposure::None,
        }
    }

    pub fn key(&self) -> Option<ContentKey> {
        self.key
    }

    pub fn file(&self, tier: Tier) -> Option<FileSpec> {
        let FileRecord { number, splits, is_made } = self.files[tier.kind() as usize];
        let contents = Contents::Splits { block_size: self.layout.block_size };
        let create = (!is_made).then_some(self.layout.len);
        let is_there = splits > 0 && (!tier.is_disk() || tier == self.disk);
        is_there.then_some(FileSpec { id: FileId { tier, number, contents }, create })
    }

    pub fn disk(&self) -> Option<Tier> {
        self.file(self.disk).map(|_| self.disk)
    }

    pub fn is_empty(&self) -> bool {
        self.files.iter().all(|file| file.splits == 0)
    }

    pub fn note_made(&mut self, tier: Tier) {
        self.files[tier.kind() as usize].is_made = true;
    }

    /// Counts one split less in a tier's file. Returns whether that was its last.
    pub fn leave(&mut self, tier: Tier) -> bool {
        self.files[tier.kind() as usize].splits -= 1;
        self.files[tier.kind() as usize].splits == 0
    }
}

#[derive(Default)]
pub struct Entries {
    all: Slab<Entry>,
    by_key: HashTable<EntryId>,
    hasher: RandomState,
    last_file: u64,
}

impl Entries {
    pub fn find(&self, key: ContentKey) -> Option<EntryId> {
        let key = Some(key);
        self.by_key.find(self.hasher.hash_one(key), |&id| self[id].key == key).copied()
    }

    pub fn keys(&self) -> impl Iterator<Item = ContentKey> {
        self.all.iter().filter_map(|(_, entry)| entry.key)
    }

    pub fn add(&mut self, layout: Layout, region: Region, origin: Origin) -> EntryId {
        EntryId(self.all.insert(Entry::new(layout, region, origin)) as u32)
    }

    pub fn all(&self) -> impl Iterator<Item = (EntryId, &Entry)> {
        self.all.iter().map(|(id, entry)| (EntryId(id as u32), entry))
    }

    pub fn last_file(&self) -> u64 {
        self.last_file
    }

    /// With the ids that an earlier daemon gave them, and without their keys.
    pub fn restored(all: impl Iterator<Item = (EntryId, Entry)>, last_file: u64) -> Self {
        let all = all.map(|(id, entry)| (id.0 as usize, entry)).collect();
        Entries { all, last_file, ..Entries::default() }
    }

    pub fn remove(&mut self, id: EntryId) {
        self.set_key(id, None);
        self.all.remove(id.0 as usize);
    }

    /// Gives an entry a key that no other has, or takes its key away.
    pub fn set_key(&mut self, id: EntryId, key: Option<ContentKey>) {
        let old = std::mem::replace(&mut self[id].key, key);
        let Entries { all, by_key, hasher, .. } = self;
        if let Ok(found) = by_key.find_entry(hasher.hash_one(old), |&other| other == id) {
            found.remove();
        }
        if key.is_some() {
            let hash_of = |id: &EntryId| hasher.hash_one(all[id.0 as usize].key);
            by_key.insert_unique(hash_of(&id), id, hash_of);
        }
    }

    pub fn new_file_number(&mut self) -> u64 {
        self.last_file += 1;
        self.last_file
    }

    /// Counts one more split in the entry's file in a tier, which is a new one if it had none.
    pub fn enter(&mut self, id: EntryId, tier: Tier) -> FileSpec {
        if self[id].file(tier).is_none() {
            assert!(!tier.is_disk() || self[id].disk().is_none(), "it is on another disk");
            let number = self.new_file_number();
            if tier.is_disk() {
                self[id].disk = tier;
            }
            self[id].files[tier.kind() as usize] = FileRecord { number, ..FileRecord::default() };
        }
        self[id].files[tier.kind() as usize].splits += 1;
        self[id].file(tier).expect("it has a split")
    }

    /// The same, for a file that an earlier daemon left on disk.
    pub fn enter_restored(&mut self, id: EntryId, disk: Tier, number: u64) {
        self.last_file = self.last_file.max(number);
        self[id].disk = disk;
        let file = &mut self[id].files[disk.kind() as usize];
        *file = FileRecord { number, splits: file.splits + 1, is_made: true };
    }
}

impl Index<EntryId> for Entries {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.all[id.0 as usize]
    }
}

impl IndexMut<EntryId> for Entries {
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.all[id.0 as usize]
    }
}
