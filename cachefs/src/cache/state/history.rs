//! What the cache once had, to say why a split is missing.

use std::hash::{BuildHasher, Hash, RandomState};

use lru::LruCache;
use memloop_proto::{ContentKey, Miss, SplitId};

/// Of splits, and of paths. What is forgotten counts as cold.
const REMEMBERED: usize = 100_000;

pub struct History {
    left: LruCache<SplitId, ()>,
    /// By a hash of the path: the last version seen, and whether another came before it.
    versions: LruCache<u64, (ContentKey, bool)>,
    hasher: RandomState,
}

fn remember<K: Hash + Eq, V>(memory: &mut LruCache<K, V>, key: K, value: V) {
    memory.put(key, value);
    if memory.len() > REMEMBERED {
        memory.pop_lru();
    }
}

impl Default for History {
    fn default() -> Self {
        let (left, versions) = (LruCache::unbounded(), LruCache::unbounded());
        History { left, versions, hasher: RandomState::new() }
    }
}

impl History {
    /// The split has left, or has found no room.
    pub fn note_left(&mut self, split: SplitId) {
        remember(&mut self.left, split, ());
    }

    pub fn note_version(&mut self, path: &str, key: ContentKey) {
        let path = self.hasher.hash_one(path);
        let changed = self.versions.peek(&path).is_some_and(|last| last.1 || last.0 != key);
        remember(&mut self.versions, path, (key, changed));
    }

    pub fn why_missing(&self, path: &str, split: SplitId) -> Miss {
        match self.versions.peek(&self.hasher.hash_one(path)) {
            _ if self.left.contains(&split) => Miss::Evicted,
            Some((_, true)) => Miss::Changed,
            _ => Miss::Cold,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_miss_is_explained_by_the_latest_thing_that_befell_the_split() {
        let (mut history, [old, new]) = (History::default(), ["old", "new"].map(ContentKey::of));
        history.note_version("/f", old);
        history.note_version("/f", old);
        assert_eq!(history.why_missing("/f", old.split(0)), Miss::Cold);
        history.note_version("/f", new);
        history.note_version("/f", new);
        history.note_left(new.split(1));
        let why = [0, 1].map(|index| history.why_missing("/f", new.split(index)));
        assert_eq!(why, [Miss::Changed, Miss::Evicted]);
    }
}
