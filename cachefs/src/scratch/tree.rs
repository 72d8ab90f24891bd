//! The names of `scratch/`. No I/O, and no permission checks.
//!
//! A node's bytes last while it has a name or an open handle, and the node itself while it has a
//! name or the kernel remembers it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::time::SystemTime;

use rustix::fs::FileType;

use super::node::{Body, Entries, Node, NodeId, SharedContent, Stat};
use crate::{Caller, Kind, Result};

/// Bounds the daemon's own memory, which is some 500 bytes a name.
pub const MOST_NAMES: u64 = 2_000_000;
const LONGEST_NAME: usize = 255;

pub struct Tree {
    pub nodes: HashMap<NodeId, Node>,
    pub names: u64,
    pub last: NodeId,
}

/// Bytes that have lost their last user. Freeing them is I/O, so drop this with the tree unlocked.
pub type Orphan = Option<SharedContent>;

impl Tree {
    pub fn new() -> Self {
        let stat = Stat::new(NodeId::ROOT, FileType::Directory, 0o1777, Caller::this_process());
        let body = Body::Directory { parent: NodeId::ROOT, entries: Entries::new() };
        let root = Node { stat, body, lookups: 0, opens: 0 };
        Tree { nodes: HashMap::from([(NodeId::ROOT, root)]), names: 0, last: NodeId::ROOT }
    }

    pub fn next_id(&mut self) -> NodeId {
        self.last.0 += 1;
        self.last
    }

    pub fn node(&mut self, id: NodeId) -> Result<&mut Node> {
        self.nodes.get_mut(&id).ok_or_else(|| Kind::Stale.into())
    }

    pub fn stat(&mut self, id: NodeId) -> Result<&mut Stat> {
        Ok(&mut self.node(id)?.stat)
    }

    /// A directory's parent and entries.
    pub fn directory(&mut self, id: NodeId) -> Result<(&mut NodeId, &mut Entries)> {
        match &mut self.node(id)?.body {
            Body::Directory { parent, entries } => Ok((parent, entries)),
            _ => Err(Kind::NotDirectory.into()),
        }
    }

    pub fn find(&mut self, directory: NodeId, name: &OsStr) -> Result<Option<Stat>> {
        if name.len() > LONGEST_NAME {
            return Err(Kind::NameTooLong.into());
        }
        let found = self.directory(directory)?.1.get(name).copied();
        found.map(|id| self.stat(id).copied()).transpose()
    }

    pub fn check_vacant(&mut self, directory: NodeId, name: &OsStr) -> Result<()> {
        match self.find(directory, name)? {
            Some(_) => Err(Kind::Exists.into()),
            None if self.names >= MOST_NAMES => {
                Err(Kind::NoSpace.because("scratch/ has too many names"))
            }
            None => Ok(()),
        }
    }

    pub fn check_empty(&mut self, entry: &Stat) -> Result<()> {
        let is_full = entry.is_directory() && !self.directory(entry.id)?.1.is_empty();
        if is_full { Err(Kind::NotEmpty.into()) } else { Ok(()) }
    }

    /// Counts one reference by the kernel.
    pub fn remember(&mut self, id: NodeId) -> Result<Stat> {
        let node = self.node(id)?;
        node.lookups += 1;
        Ok(node.stat)
    }

    pub fn forget(&mut self, id: NodeId, lookups: u64) {
        let Ok(node) = self.node(id) else { return };
        node.lookups = node.lookups.saturating_sub(lookups);
        self.reclaim(id);
    }

    /// Puts a vacant name on a node. The node's own count of links is the caller's business.
    pub fn attach(&mut self, directory: NodeId, name: &OsStr, id: NodeId) -> Result<()> {
        self.directory(directory)?.1.insert(name.to_owned(), id);
        let is_directory = self.directory(id).map(|(parent, _)| *parent = directory).is_ok();
        self.stat(id)?.ctime = SystemTime::now();
        let stat = self.stat(directory)?;
        stat.links += u32::from(is_directory);
        stat.touch();
        self.names += 1;
        Ok(())
    }

    /// Undoes `attach`.
    pub fn detach(&mut self, directory: NodeId, name: &OsStr) -> Result<NodeId> {
        let id = self.directory(directory)?.1.remove(name).ok_or(Kind::NotFound)?;
        self.stat(id)?.ctime = SystemTime::now();
        let is_directory = self.stat(id)?.is_directory();
        let stat = self.stat(directory)?;
        stat.links -= u32::from(is_directory);
        stat.touch();
        self.names -= 1;
        Ok(id)
    }

    pub fn unlink(&mut self, directory: NodeId, name: &OsStr) -> Result<Orphan> {
        let id = self.detach(directory, name)?;
        let stat = self.stat(id)?;
        stat.links = if stat.is_directory() { 0 } else { stat.links - 1 };
        Ok(self.reclaim(id))
    }

    /// Frees as much of a node as has no user left.
    pub fn reclaim(&mut self, id: NodeId) -> Orphan {
        let node = self.node(id).ok().filter(|node| node.stat.links == 0 && node.opens == 0)?;
        let orphan =
            if let Body::File(content) = &node.body { Some(content.clone()) } else { None };
        if node.lookups == 0 {
            self.nodes.remove(&id);
        } else if orphan.is_some() {
            node.body = Body::Nothing;
        }
        orphan
    }
}
