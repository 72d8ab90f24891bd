//! The inodes that the kernel holds, and the names that lead to them. No I/O.
//!
//! Invariant: all readers of one inode read one version, since they share the kernel's page cache
//! or backing file. When a file changes under its readers, its name gets a new inode.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Instant;

use memloop_proto::ContentKey;

use super::Backing;
use super::writer::Writer;
use crate::store::{Attr, Version};
use crate::{Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ino(pub u64);

impl Ino {
    pub const ROOT: Ino = Ino(1);
    pub const DATA: Ino = Ino(2);
    pub const HIDDEN: Ino = Ino(3);
    pub const CONTROL: Ino = Ino(4);
    /// In a listing, for an entry that has not been looked up.
    pub const UNKNOWN: Ino = Ino(0xffff_ffff);
    /// Tickets are numbered from here.
    pub const FIRST_TICKET: Ino = Ino(1 << 62);

    pub fn is_in_store(self) -> bool {
        self == Ino::DATA || (Ino::CONTROL.0 + 1..Ino::FIRST_TICKET.0).contains(&self.0)
    }
}

pub struct Readers {
    pub key: ContentKey,
    pub count: usize,
    /// Set if they read by passthrough. The kernel allows no mix of the two ways.
    pub backing: Option<Arc<Backing>>,
}

pub struct Inode {
    /// `None` once the name is gone, or leads elsewhere.
    link: Option<(Ino, OsString)>,
    lookups: u64,
    pub attr: Attr,
    pub readers: Option<Readers>,
    pub writer: Weak<Writer>,
    /// The last open that the store allowed: who, when, and of what.
    pub allowed: Option<(u32, Instant, Version)>,
}

pub struct Inodes {
    inodes: HashMap<Ino, Inode>,
    children: HashMap<(Ino, OsString), Ino>,
    last: u64,
}

impl Inode {
    fn new(link: Option<(Ino, OsString)>, attr: Attr) -> Self {
        Inode { link, lookups: 0, attr, readers: None, writer: Weak::new(), allowed: None }
    }

    /// Whether `attr`, just read from the store, can be of this same inode.
    fn admits(&self, attr: &Attr) -> bool {
        let unchanged = (attr.len, attr.mtime) == (self.attr.len, self.attr.mtime);
        attr.kind == self.attr.kind
            && (unchanged || self.readers.is_none() || self.writer.strong_count() > 0)
    }

    /// Takes in the store's attributes, and adds what has been written since its last commit.
    pub fn refresh(&mut self, attr: Attr) -> Attr {
        if (attr.len, attr.mtime, attr.mode) != (self.attr.len, self.attr.mtime, self.attr.mode) {
            self.allowed = None;
        }
        let written = self.writer.upgrade().and_then(|writer| writer.uncommitted_len());
        self.attr = Attr { len: written.unwrap_or(attr.len), ..attr };
        self.attr
    }
}

impl Inodes {
    pub fn new(root: Attr) -> Self {
        let inodes = HashMap::from([(Ino::DATA, Inode::new(None, root))]);
        Inodes { inodes, children: HashMap::new(), last: Ino::CONTROL.0 }
    }

    pub fn get(&mut self, ino: Ino) -> Result<&mut Inode> {
        self.inodes.get_mut(&ino).ok_or_else(|| Kind::Stale.into())
    }

    pub fn child(&self, parent: Ino, name: &OsStr) -> Option<Ino> {
        self.children.get(&(parent, name.to_owned())).copied()
    }

    pub fn path(&self, mut ino: Ino) -> Result<PathBuf> {
        let mut names = Vec::new();
        while ino != Ino::DATA {
            let link = self.inodes.get(&ino).and_then(|inode| inode.link.as_ref());
            let (parent, name) = link.ok_or(Kind::Stale)?;
            names.push(name);
            ino = *parent;
        }
        Ok(names.iter().rev().collect())
    }

    /// Counts one reference by the kernel to the inode that has this name.
    pub fn remember(&mut self, parent: Ino, name: &OsStr, attr: Attr) -> (Ino, Attr) {
        let known = self.child(parent, name).filter(|ino| self.inodes[ino].admits(&attr));
        let ino = known.unwrap_or_else(|| {
            self.unlink(parent, name);
            self.last += 1;
            self.children.insert((parent, name.to_owned()), Ino(self.last));
            Ino(self.last)
        });
        let new = || Inode::new(Some((parent, name.to_owned())), attr);
        let inode = self.inodes.entry(ino).or_insert_with(new);
        inode.lookups += 1;
        (ino, inode.refresh(attr))
    }

    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        let Some(inode) = self.inodes.get_mut(&ino).filter(|_| ino != Ino::DATA) else { return };
        inode.lookups = inode.lookups.saturating_sub(lookups);
        if inode.lookups == 0 {
            self.detach(ino);
            self.inodes.remove(&ino);
        }
    }

    /// Parts an inode from its name, so that the next lookup makes a new one.
    pub fn detach(&mut self, ino: Ino) {
        if let Some(inode) = self.inodes.get_mut(&ino)
            && let Some(link) = inode.link.take()
        {
            inode.allowed = None;
            self.children.remove(&link);
        }
    }

    pub fn unlink(&mut self, parent: Ino, name: &OsStr) {
        if let Some(ino) = self.child(parent, name) {
            self.detach(ino);
        }
    }

    pub fn rename(&mut self, from: (Ino, &OsStr), to: (Ino, &OsStr)) {
        self.unlink(to.0, to.1);
        let Some(ino) = self.child(from.0, from.1) else { return };
        self.detach(ino);
        self.children.insert((to.0, to.1.to_owned()), ino);
        self.inodes.entry(ino).and_modify(|inode| inode.link = Some((to.0, to.1.to_owned())));
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::time::UNIX_EPOCH;

    use super::*;
    use crate::store::FileKind;

    fn attr(kind: FileKind, len: u64) -> Attr {
        Attr { kind, len, mode: 0o644, uid: 0, gid: 0, mtime: UNIX_EPOCH, atime: UNIX_EPOCH }
    }

    #[test]
    fn a_path_follows_the_rename_of_its_directory() {
        let mut inodes = Inodes::new(attr(FileKind::Directory, 0));
        let (dir, _) = inodes.remember(Ino::DATA, "a".as_ref(), attr(FileKind::Directory, 0));
        let (file, _) = inodes.remember(dir, "f".as_ref(), attr(FileKind::File, 1));
        inodes.rename((Ino::DATA, "a".as_ref()), (Ino::DATA, "b".as_ref()));
        assert_eq!(inodes.path(file).unwrap(), Path::new("b/f"));
        inodes.forget(file, 1);
        assert_eq!(inodes.child(dir, "f".as_ref()), None);
    }

    #[test]
    fn a_file_that_changes_under_its_readers_gets_a_new_inode() {
        let mut inodes = Inodes::new(attr(FileKind::Directory, 0));
        let look_up = |inodes: &mut Inodes, len| {
            inodes.remember(Ino::DATA, "f".as_ref(), attr(FileKind::File, len)).0
        };
        let first = look_up(&mut inodes, 1);
        assert_eq!(look_up(&mut inodes, 2), first);
        let readers = Readers { key: ContentKey::of("v2"), count: 1, backing: None };
        inodes.get(first).unwrap().readers = Some(readers);
        assert_ne!(look_up(&mut inodes, 3), first);
        assert_eq!(inodes.path(first).unwrap_err().kind, Kind::Stale);
    }
}
