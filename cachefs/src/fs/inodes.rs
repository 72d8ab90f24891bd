//! The inodes that the kernel holds, and the names that lead to them. No I/O.
//!
//! Invariant: all readers of one inode share one view of the file, since they share the kernel's
//! page cache or backing file. When that view will not do for a newcomer, the inode is retired: it
//! keeps its name, but the next lookup makes a successor, which has the same writer and lineage.

mod saved;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Instant;

use indexmap::IndexMap;

pub use self::saved::SavedInodes;
use super::ino::Ino;
use super::kept_pages::KeptPages;
use super::kernel_len::KernelLen;
use super::lineage::Lineage;
use super::names::{Link, Names};
use super::retries::Retries;
use super::view::View;
use super::writer::Writer;
use crate::store::{Attr, Version};
use crate::{Kind, Result};

/// What the kernel is told of an inode.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub attr: Attr,
    /// For `st_ino`, which an append does not change even if it takes a new inode.
    pub number: Ino,
    pub is_unlinked: bool,
    /// Set if the file can change through another inode, or grows under its readers, so that the
    /// kernel must keep none of this, nor that the name leads here.
    pub is_volatile: bool,
}

pub struct Readers {
    pub view: Arc<View>,
    pub count: usize,
}

pub struct Inode {
    /// `None` once the name is gone, or leads elsewhere.
    link: Option<Link>,
    is_retired: bool,
    lookups: u64,
    pub attr: Attr,
    /// The store's `stamp` when the name was last known to lead to the writer's file.
    pub stored: u64,
    pub readers: Option<Readers>,
    pub writer: Weak<Writer>,
    pub lineage: Weak<Lineage>,
    pub kernel_len: KernelLen,
    /// The last open that the store allowed: who, when, and of what.
    pub allowed: Option<Box<(u32, Instant, Version)>>,
}

pub struct Inodes {
    inodes: IndexMap<Ino, Inode>,
    /// Of a name's inodes, all but the newest are retired.
    names: Names,
    last: u64,
    pub retries: Retries,
    pub kept_pages: KeptPages,
}

impl Inode {
    fn new(attr: Attr) -> Self {
        Inode {
            link: None,
            is_retired: false,
            lookups: 0,
            attr,
            stored: attr.stamp(),
            readers: None,
            writer: Weak::new(),
            lineage: Weak::new(),
            kernel_len: KernelLen::default(),
            allowed: None,
        }
    }

    /// A weak reference keeps its target's memory, and most inodes lie idle.
    pub fn tidy(&mut self) {
        if self.lineage.strong_count() == 0 {
            self.lineage = Weak::new();
        }
    }

    pub fn view(&self) -> Option<Arc<View>> {
        self.readers.as_ref().map(|readers| readers.view.clone())
    }

    /// The kernel's length must not fall below this. It ends `sendfile` and `copy_file_range` at its
    /// length without asking, so readers would take a shorter one for the end of their version.
    pub fn readers_len(&self) -> u64 {
        self.readers.as_ref().map_or(0, |readers| readers.view.len())
    }

    fn uncommitted_len(&self) -> Option<u64> {
        self.writer.upgrade()?.uncommitted_len()
    }

    /// Whether the inode's readers, if any, see the file that has `attr` in the store.
    fn shows(&self, attr: &Attr) -> bool {
        let Some(Readers { view, .. }) = &self.readers else { return true };
        let tip = view.lineage.tip();
        let known = [(view.len(), self.attr.mtime), (tip.len, tip.version.attr.mtime)];
        !tip.has_ended
            && (known.contains(&(attr.len, attr.mtime)) || self.uncommitted_len().is_some())
    }

    /// Takes in the store's attributes, and adds what has been written since its last commit.
    pub fn refresh(&mut self, attr: Attr) {
        if (attr.len, attr.mtime, attr.mode) != (self.attr.len, self.attr.mtime, self.attr.mode) {
            self.allowed = None;
        }
        self.attr = Attr { len: self.uncommitted_len().unwrap_or(attr.len), ..attr };
    }
}

impl Inodes {
    pub fn new(root: Attr) -> Self {
        let inodes = IndexMap::from([(Ino::DATA, Inode::new(root))]);
        Inodes {
            inodes,
            names: Names::default(),
            last: Ino::CONTROL.0,
            retries: Retries::default(),
            kept_pages: KeptPages::default(),
        }
    }

    pub fn get(&mut self, ino: Ino) -> Result<&mut Inode> {
        self.inodes.get_mut(&ino).ok_or_else(|| Kind::Stale.into())
    }

    pub fn child(&self, parent: Ino, name: &OsStr) -> Option<Ino> {
        self.namesakes((parent, name)).max_by_key(|ino| ino.0)
    }

    fn namesakes(&self, link: (Ino, &OsStr)) -> impl Iterator<Item = Ino> {
        let has_link = move |ino: &Ino| {
            self.inodes[ino].link.as_ref().is_some_and(|(parent, name)| (*parent, &**name) == link)
        };
        self.names.candidates(link).filter(has_link)
    }

    /// With the inode itself, unless it has no name.
    fn namesakes_of(&self, ino: Ino) -> impl Iterator<Item = Ino> {
        let link = self.inodes.get(&ino).and_then(|inode| inode.link.as_ref());
        link.into_iter().flat_map(|(parent, name)| self.namesakes((*parent, name)))
    }

    fn set_link(&mut self, ino: Ino, link: Option<Link>) {
        let Some(inode) = self.inodes.get_mut(&ino) else { return };
        inode.allowed = None;
        if let Some(old) = std::mem::replace(&mut inode.link, link) {
            self.names.remove(&old, ino);
        }
        if self.inodes[&ino].link.is_some() {
            self.names.add(ino, |ino| self.inodes[&ino].link.as_ref().expect("it has a name"));
        }
    }

    pub fn path(&self, mut ino: Ino) -> Result<PathBuf> {
        let mut names = Vec::new();
        while ino != Ino::DATA {
            let link = self.inodes.get(&ino).and_then(|inode| inode.link.as_ref());
            let (parent, name) = link.ok_or(Kind::Stale)?;
            names.push(&**name);
            ino = *parent;
        }
        Ok(names.iter().rev().collect())
    }

    /// The path for opening or changing the file. A retired inode's may lead to another file by
    /// now, which only a writer would have noticed.
    pub fn own_path(&self, ino: Ino) -> Result<PathBuf> {
        match self.inodes.get(&ino) {
            Some(inode) if inode.is_retired && inode.writer.strong_count() == 0 => {
                Err(Kind::Stale.into())
            }
            _ => self.path(ino),
        }
    }

    /// What the kernel is about to be told.
    pub fn stat(&mut self, ino: Ino) -> Result<Stat> {
        let namesakes = self.namesakes_of(ino).count();
        let inode = self.get(ino)?;
        let mut attr = inode.attr;
        if let Some(view) = inode.view().filter(|view| !view.is_stale()) {
            let newest = view.lineage.tip().version.attr;
            if attr.len != view.len() {
                attr.mtime = newest.mtime;
            }
            attr.len = view.len();
        }
        inode.kernel_len.tell(attr.len);
        let lineage = inode.lineage.upgrade().filter(|lineage| !lineage.has_ended());
        let number = lineage.map_or(ino, |lineage| lineage.number);
        Ok(Stat {
            attr,
            number,
            is_unlinked: inode.link.is_none() && inode.writer.strong_count() > 0,
            is_volatile: inode.is_retired
                || namesakes > 1
                || number != ino
                || inode.view().is_some_and(|view| view.is_growing_in_pages()),
        })
    }

    /// Counts one reference by the kernel to the inode that has this name.
    pub fn remember(&mut self, parent: Ino, name: &OsStr, attr: Attr) -> Result<(Ino, Stat)> {
        if self.child(parent, name).is_some_and(|ino| self.inodes[&ino].attr.kind != attr.kind) {
            self.unlink(parent, name);
        }
        let ino = match self.child(parent, name) {
            Some(ino) if !self.inodes[&ino].is_retired && self.inodes[&ino].shows(&attr) => ino,
            predecessor => self.add((parent, name.into()), attr, predecessor),
        };
        let inode = self.get(ino)?;
        inode.lookups += 1;
        inode.refresh(attr);
        Ok((ino, self.stat(ino)?))
    }

    fn add(&mut self, link: Link, attr: Attr, predecessor: Option<Ino>) -> Ino {
        let mut inode = Inode::new(attr);
        if let Some(ino) = predecessor {
            self.retire(ino);
            let old = &self.inodes[&ino];
            (inode.writer, inode.lineage) = (old.writer.clone(), old.lineage.clone());
        }
        self.last += 1;
        self.inodes.insert(Ino(self.last), inode);
        self.set_link(Ino(self.last), Some(link));
        Ino(self.last)
    }

    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        let Some(inode) = self.inodes.get_mut(&ino).filter(|_| ino != Ino::DATA) else { return };
        inode.lookups = inode.lookups.saturating_sub(lookups);
        if inode.lookups == 0 {
            self.set_link(ino, None);
            self.inodes.swap_remove(&ino);
            self.kept_pages.take(ino);
        }
    }

    pub fn link(&mut self, ino: Ino) -> Result<Link> {
        self.get(ino)?.link.clone().ok_or_else(|| Kind::Stale.into())
    }

    /// Those of the inode, and of the others that have its name.
    pub fn lineages(&self, ino: Ino) -> Vec<Arc<Lineage>> {
        self.namesakes_of(ino).filter_map(|its| self.inodes[&its].lineage.upgrade()).collect()
    }

    /// Whether the inode has a writer, or its name is about to get one.
    pub fn is_written(&self, ino: Ino) -> bool {
        self.inodes.get(&ino).is_some_and(|inode| {
            inode.writer.strong_count() > 0
                || inode.link.as_ref().is_some_and(|link| self.retries.is_expected(link))
        })
    }

    pub fn is_retired(&self, ino: Ino) -> bool {
        self.inodes.get(&ino).is_some_and(|inode| inode.is_retired)
    }

    pub fn retire(&mut self, ino: Ino) {
        if let Some(inode) = self.inodes.get_mut(&ino) {
            (inode.is_retired, inode.allowed) = (true, None);
        }
    }

    /// Parts an inode from its name, which leads to another file now.
    pub fn detach(&mut self, ino: Ino) {
        if let Some((parent, name)) = self.inodes.get(&ino).and_then(|inode| inode.link.clone()) {
            self.unlink(parent, &name);
        }
    }

    /// The same, unless the inode has been renamed since it was at `path`.
    pub fn detach_from(&mut self, ino: Ino, path: &Path) {
        if self.path(ino).is_ok_and(|now| now == path) {
            self.detach(ino);
        }
    }

    pub fn unlink(&mut self, parent: Ino, name: &OsStr) {
        self.relink((parent, name), None);
    }

    pub fn rename(&mut self, from: (Ino, &OsStr), to: (Ino, &OsStr)) {
        self.unlink(to.0, to.1);
        self.relink(from, Some((to.0, to.1.into())));
    }

    fn relink(&mut self, from: (Ino, &OsStr), to: Option<Link>) {
        for ino in Vec::from_iter(self.namesakes(from)) {
            self.set_link(ino, to.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use memloop_proto::ContentKey;

    use super::*;
    use crate::store::{FileKind, Layout};

    fn attr(kind: FileKind, len: u64) -> Attr {
        Attr { kind, len, mode: 0o644, uid: 0, gid: 0, mtime: UNIX_EPOCH, atime: UNIX_EPOCH }
    }

    fn look_up(inodes: &mut Inodes, len: u64) -> Ino {
        inodes.remember(Ino::DATA, "f".as_ref(), attr(FileKind::File, len)).unwrap().0
    }

    fn add_reader(inodes: &mut Inodes, ino: Ino, len: u64) -> Arc<Lineage> {
        let version = Version {
            key: ContentKey::of("v"),
            file_id: 1,
            layout: Layout { len, block_size: 4096 },
            cacheable: true,
            attr: attr(FileKind::File, len),
        };
        let (lineage, inode) = (Lineage::starting_at(&version, ino), inodes.get(ino).unwrap());
        inode.lineage = Arc::downgrade(&lineage);
        inode.readers =
            Some(Readers { view: View::new(lineage.clone(), None, &version, 0), count: 1 });
        lineage
    }

    #[test]
    fn a_path_follows_the_rename_of_its_directory() {
        let directory = attr(FileKind::Directory, 0);
        let mut inodes = Inodes::new(directory);
        let (dir, _) = inodes.remember(Ino::DATA, "a".as_ref(), directory).unwrap();
        let (file, _) = inodes.remember(dir, "f".as_ref(), attr(FileKind::File, 1)).unwrap();
        inodes.rename((Ino::DATA, "a".as_ref()), (Ino::DATA, "b".as_ref()));
        assert_eq!(inodes.path(file).unwrap(), Path::new("b/f"));
        inodes.forget(file, 1);
        assert_eq!(inodes.child(dir, "f".as_ref()), None);
    }

    #[test]
    fn a_file_that_changes_under_its_readers_gets_a_new_inode() {
        let mut inodes = Inodes::new(attr(FileKind::Directory, 0));
        let first = look_up(&mut inodes, 1);
        assert_eq!(look_up(&mut inodes, 2), first);
        add_reader(&mut inodes, first, 2);
        assert_ne!(look_up(&mut inodes, 3), first);
        assert_eq!(inodes.own_path(first).unwrap_err().kind, Kind::Stale);
        inodes.get(first).unwrap().refresh(attr(FileKind::File, 0));
        assert_eq!(inodes.stat(first).unwrap().attr.len, 2);
    }

    #[test]
    fn a_successor_has_the_same_number_while_the_lineage_lasts() {
        let mut inodes = Inodes::new(attr(FileKind::Directory, 0));
        let first = look_up(&mut inodes, 1);
        let lineage = add_reader(&mut inodes, first, 1);
        inodes.retire(first);
        let second = look_up(&mut inodes, 1);
        assert_eq!(inodes.stat(second).unwrap().number, first);
        lineage.end();
        assert_ne!(inodes.stat(second).unwrap().number, first);
        inodes.rename((Ino::DATA, "f".as_ref()), (Ino::DATA, "g".as_ref()));
        assert_eq!([first, second].map(|ino| inodes.path(ino).unwrap()), [Path::new("g"); 2]);
    }
}
