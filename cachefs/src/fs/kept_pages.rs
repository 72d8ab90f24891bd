//! Without passthrough, the kernel's pages of a wholly cached file are kept after its last close, so
//! that the next reader does not come to the daemon. No I/O.
//!
//! They hold the file's bytes a second time, so they get only room that the memory tier is not using.

use lru::LruCache;
use memloop_proto::ContentKey;

use super::ino::Ino;

const MOST_FILES: usize = 10_000;

pub struct KeptPages {
    /// By inode: the version that its pages are of, and at most how many bytes they hold.
    files: LruCache<Ino, (ContentKey, u64)>,
    bytes: u64,
}

impl Default for KeptPages {
    fn default() -> Self {
        KeptPages { files: LruCache::unbounded(), bytes: 0 }
    }
}

impl KeptPages {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn keep(&mut self, ino: Ino, key: ContentKey, bytes: u64) {
        self.take(ino);
        self.files.put(ino, (key, bytes));
        self.bytes += bytes;
    }

    pub fn take(&mut self, ino: Ino) -> Option<(ContentKey, u64)> {
        self.files.pop(&ino).inspect(|(_, bytes)| self.bytes -= bytes)
    }

    /// Those that were closed longest ago first.
    pub fn all(&self) -> Vec<(Ino, ContentKey, u64)> {
        self.files.iter().rev().map(|(ino, (key, bytes))| (*ino, *key, *bytes)).collect()
    }

    /// Returns the inodes whose pages must be dropped for the rest to fit.
    pub fn fit(&mut self, room: u64) -> Vec<Ino> {
        let oldest = || {
            (self.bytes > room || self.files.len() > MOST_FILES).then_some(())?;
            let (ino, (_, bytes)) = self.files.pop_lru()?;
            self.bytes -= bytes;
            Some(ino)
        };
        std::iter::from_fn(oldest).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_that_were_closed_longest_ago_give_way() {
        let (mut kept, key) = (KeptPages::default(), ContentKey::of("v"));
        [1, 2, 3, 1].into_iter().for_each(|ino| kept.keep(Ino(ino), key, 10));
        assert_eq!((kept.fit(30), kept.bytes()), (vec![], 30));
        assert_eq!((kept.fit(15), kept.bytes()), (vec![Ino(2), Ino(3)], 10));
        assert_eq!((kept.take(Ino(1)), kept.bytes()), (Some((key, 10)), 0));
    }
}
