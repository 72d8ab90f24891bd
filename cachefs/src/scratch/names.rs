//! Looking up, making, removing, renaming and listing.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{Access, FileType};
use serde::{Deserialize, Serialize};

use super::Scratch;
use super::content::Content;
use super::node::{Body, Entries, GROUP_EXECUTE, Node, NodeId, SET_GID, Stat};
use crate::{Caller, Kind, Result};

pub enum New<'a> {
    Directory,
    Symlink(&'a Path),
    /// Of any other type, with its device number.
    Node(FileType, u32),
    /// A regular file, with one open handle.
    OpenFile,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Renaming {
    Replace,
    NoReplace,
    Exchange,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    #[serde(with = "crate::saving::name")]
    pub name: OsString,
    pub id: NodeId,
    #[serde(with = "super::saved::file_type")]
    pub kind: FileType,
}

impl Scratch {
    pub fn lookup(&self, who: &Caller, directory: NodeId, name: &OsStr) -> Result<Stat> {
        let mut tree = self.tree.lock();
        let parent = *tree.stat(directory)?;
        parent.check(who, Access::EXEC_OK)?;
        let found = tree.find(directory, name)?.ok_or(Kind::NotFound)?;
        // The kernel opens these without asking, so this is the only place to keep a stranger out.
        if matches!(found.kind, FileType::Fifo | FileType::Socket)
            && found.check_owner(who).is_err()
        {
            let uses =
                found.check(who, Access::READ_OK).or_else(|_| found.check(who, Access::WRITE_OK));
            uses.or_else(|denied| parent.check_removable(who, &found).map_err(|_| denied))?;
        }
        tree.remember(found.id)
    }

    pub fn stat(&self, id: NodeId) -> Result<Stat> {
        self.tree.lock().stat(id).copied()
    }

    pub fn read_link(&self, id: NodeId) -> Result<PathBuf> {
        match &self.tree.lock().node(id)?.body {
            Body::Symlink(target) => Ok(target.clone()),
            _ => Err(Kind::Invalid.into()),
        }
    }

    pub fn make(
        &self,
        who: &Caller,
        directory: NodeId,
        name: &OsStr,
        mode: u16,
        new: New,
    ) -> Result<Stat> {
        let mut tree = self.tree.lock();
        let parent = *tree.stat(directory)?;
        parent.check_changeable(who)?;
        tree.check_vacant(directory, name)?;
        let id = tree.next_id();
        let (kind, body) = match new {
            New::Directory => (
                FileType::Directory,
                Body::Directory { parent: directory, entries: Entries::new() },
            ),
            New::Symlink(target) => (FileType::Symlink, Body::Symlink(target.to_owned())),
            New::OpenFile | New::Node(FileType::RegularFile, _) => {
                let content = Content::new(self.space.clone(), self.rules.tenant_of(who.uid));
                (FileType::RegularFile, Body::File(Arc::new(content.into())))
            }
            New::Node(kind, _) => (kind, Body::Nothing),
        };
        let mut stat = Stat::new(id, kind, mode, who);
        match new {
            New::Symlink(target) => stat.len = target.as_os_str().len() as u64,
            New::Node(_, device) => stat.device = device,
            New::Directory | New::OpenFile => {}
        }
        if parent.mode & SET_GID != 0 {
            stat.gid = parent.gid;
            if stat.is_directory() {
                stat.mode |= SET_GID;
            } else if mode & GROUP_EXECUTE != 0 && !stat.may_keep_set_gid(who) {
                stat.mode &= !SET_GID;
            }
        }
        let opens = u32::from(matches!(new, New::OpenFile));
        tree.nodes.insert(id, Node { stat, body, lookups: 0, opens });
        tree.attach(directory, name, id)?;
        tree.remember(id)
    }

    pub fn link(&self, who: &Caller, id: NodeId, directory: NodeId, name: &OsStr) -> Result<Stat> {
        let mut tree = self.tree.lock();
        tree.stat(directory)?.check_changeable(who)?;
        tree.check_vacant(directory, name)?;
        let stat = tree.stat(id)?;
        // As with `fs.protected_hardlinks`, which the kernel cannot apply here.
        let may_use =
            |refusal| stat.check(who, Access::READ_OK | Access::WRITE_OK).map_err(|_| refusal);
        stat.check_owner(who).or_else(may_use)?;
        if stat.links == 0 {
            return Err(Kind::NotFound.into());
        }
        stat.links += 1;
        tree.attach(directory, name, id)?;
        tree.remember(id)
    }

    /// The kernel has checked that the entry is of the kind that the caller means.
    pub fn remove(&self, who: &Caller, directory: NodeId, name: &OsStr) -> Result<()> {
        let mut tree = self.tree.lock();
        let entry = tree.find(directory, name)?.ok_or(Kind::NotFound)?;
        tree.stat(directory)?.check_removable(who, &entry)?;
        tree.check_empty(&entry)?;
        let _orphan = tree.unlink(directory, name)?;
        drop(tree);
        Ok(())
    }

    /// The kernel has checked the kinds, and that no directory goes below itself.
    pub fn rename(
        &self,
        who: &Caller,
        from: (NodeId, &OsStr),
        to: (NodeId, &OsStr),
        how: Renaming,
    ) -> Result<()> {
        let mut tree = self.tree.lock();
        let moving = tree.find(from.0, from.1)?.ok_or(Kind::NotFound)?;
        let there = tree.find(to.0, to.1)?;
        tree.stat(from.0)?.check_removable(who, &moving)?;
        match (&there, how) {
            (Some(_), Renaming::NoReplace) => return Err(Kind::Exists.into()),
            (Some(there), _) if there.id == moving.id => return Ok(()),
            (Some(there), _) => tree.stat(to.0)?.check_removable(who, there)?,
            (None, Renaming::Exchange) => return Err(Kind::NotFound.into()),
            (None, _) => tree.stat(to.0)?.check_changeable(who)?,
        }
        let returning = there.filter(|_| how == Renaming::Exchange);
        // A directory that changes its parent has its `..` rewritten.
        for entry in [Some(moving), returning].into_iter().flatten() {
            if entry.is_directory() && from.0 != to.0 {
                entry.check(who, Access::WRITE_OK)?;
            }
        }
        let _orphan = match there {
            Some(_) if returning.is_some() => tree.detach(to.0, to.1).map(|_| None)?,
            Some(there) => tree.check_empty(&there).and_then(|()| tree.unlink(to.0, to.1))?,
            None => None,
        };
        tree.detach(from.0, from.1)?;
        tree.attach(to.0, to.1, moving.id)?;
        returning.map_or(Ok(()), |entry| tree.attach(from.0, from.1, entry.id))?;
        drop(tree);
        Ok(())
    }

    pub fn open_directory(&self, who: &Caller, id: NodeId) -> Result<u64> {
        self.stat(id)?.check(who, Access::READ_OK)?;
        Ok(self.last_listing.fetch_add(1, Relaxed))
    }

    /// Gives `take` the entries from `offset` on.
    pub fn list(
        &self,
        id: NodeId,
        handle: u64,
        offset: usize,
        take: impl FnOnce(&[Listed]),
    ) -> Result<()> {
        if offset == 0 || !self.listings.contains_key(&handle) {
            let mut tree = self.tree.lock();
            let (parent, entries) = tree.directory(id)?;
            let dots = [(".".into(), id), ("..".into(), *parent)];
            let named: Vec<_> = dots.into_iter().chain(entries.clone()).collect();
            let kind = |id| tree.nodes.get(&id).map_or(FileType::Directory, |node| node.stat.kind);
            let listed = named.into_iter().map(|(name, id)| Listed { name, id, kind: kind(id) });
            self.listings.insert(handle, listed.collect());
        }
        let listing = self.listings.get(&handle).ok_or(Kind::BadHandle)?;
        take(listing.get(offset..).unwrap_or_default());
        Ok(())
    }

    pub fn close_directory(&self, handle: u64) {
        self.listings.remove(&handle);
    }
}
