//! The cached versions, by id and by key, and the file that each has in each tier.

use std::hash::{BuildHasher, RandomState};
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use memloop_proto::{ContentKey, Region, Tier};
use slab::Slab;

use super::effects::{Contents, FileId, FileSpec};
use super::ledger::EntryId;
use crate::store::{Layout, StoreId};

/// Whose an entry is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Origin {
    /// The uid that first read or wrote it.
    pub owner: u32,
    pub store: StoreId,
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

#[derive(Clone, Copy, Default)]
struct FileRecord {
    number: u64,
    /// With those on their way in. A file with none has been given up.
    splits: u32,
    is_made: bool,
}

pub struct Entry {
    /// `None` while it is being written, and once it is discarded.
    key: Option<ContentKey>,
    files: [FileRecord; 2],
    pub layout: Layout,
    pub region: Region,
    pub origin: Origin,
    /// The one uid that has handed in splits of it. Those are private to that uid.
    pub private_to: Option<u32>,
    pub is_draft: bool,
    pub exposure: Exposure,
}

impl Entry {
    pub fn key(&self) -> Option<ContentKey> {
        self.key
    }

    pub fn file(&self, tier: Tier) -> Option<FileSpec> {
        let FileRecord { number, splits, is_made } = self.files[tier as usize];
        let contents = Contents::Splits { block_size: self.layout.block_size };
        let create = (!is_made).then_some(self.layout.len);
        (splits > 0).then_some(FileSpec { id: FileId { tier, number, contents }, create })
    }

    pub fn is_empty(&self) -> bool {
        self.files.iter().all(|file| file.splits == 0)
    }

    pub fn note_made(&mut self, tier: Tier) {
        self.files[tier as usize].is_made = true;
    }

    /// Counts one split less in a tier's file. Returns whether that was its last.
    pub fn leave(&mut self, tier: Tier) -> bool {
        self.files[tier as usize].splits -= 1;
        self.files[tier as usize].splits == 0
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
        let entry = Entry {
            key: None,
            files: Default::default(),
            layout,
            region,
            origin,
            private_to: None,
            is_draft: false,
            exposure: Exposure::None,
        };
        EntryId(self.all.insert(entry) as u32)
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
            let number = self.new_file_number();
            self[id].files[tier as usize] = FileRecord { number, ..FileRecord::default() };
        }
        self[id].files[tier as usize].splits += 1;
        self[id].file(tier).expect("it has a split")
    }

    /// The same, for a file that an earlier daemon left on disk.
    pub fn enter_restored(&mut self, id: EntryId, number: u64) {
        self.last_file = self.last_file.max(number);
        let file = &mut self[id].files[Tier::Disk as usize];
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
