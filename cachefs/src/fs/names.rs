//! Finds inodes by name. It keeps only their numbers, since each inode has its own name.

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

use super::ino::Ino;

/// A directory, and a name in it.
pub type Link = (Ino, Box<OsStr>);

#[derive(Default)]
pub struct Names {
    table: HashTable<Ino>,
    hasher: RandomState,
}

impl Names {
    /// Every inode that has the name, and perhaps a few others.
    pub fn candidates(&self, link: (Ino, &OsStr)) -> impl Iterator<Item = Ino> + use<'_> {
        self.table.iter_hash(self.hasher.hash_one(link)).copied()
    }

    pub fn add<'a>(&mut self, ino: Ino, link_of: impl Fn(Ino) -> &'a Link) {
        let hash_of = |ino: &Ino| self.hasher.hash_one(link_of(*ino));
        self.table.insert_unique(hash_of(&ino), ino, hash_of);
    }

    pub fn remove(&mut self, link: &Link, ino: Ino) {
        if let Ok(found) = self.table.find_entry(self.hasher.hash_one(link), |other| *other == ino)
        {
            found.remove();
        }
    }
}
