//! The latest records of one kind, by name. Each has a revision, which changes when it may have.

use std::num::NonZeroUsize;

use lru::LruCache;

pub struct Recent<T> {
    records: LruCache<String, (u64, T)>,
    last_revision: u64,
}

impl<T: Default> Recent<T> {
    pub fn new(most: NonZeroUsize) -> Self {
        Recent { records: LruCache::new(most), last_revision: 0 }
    }

    /// Makes it the latest, and makes it first if it is not there.
    pub fn change(&mut self, name: &str) -> &mut T {
        self.last_revision += 1;
        let (revision, record) = self.records.get_or_insert_mut_ref(name, Default::default);
        *revision = self.last_revision;
        record
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.records.peek(name).map(|(_, record)| record)
    }

    /// The one that has changed last comes first.
    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.records.iter().map(|(_, (_, record))| record)
    }

    pub fn revisions(&self) -> impl Iterator<Item = (&String, u64)> {
        self.records.iter().map(|(name, (revision, _))| (name, *revision))
    }
}
