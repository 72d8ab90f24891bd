//! One inode of `scratch/`, and POSIX's rules on who may do what to it. No I/O.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use rustix::fs::{Access, FileType};
use serde::{Deserialize, Serialize};

use super::content::Content;
use crate::{Caller, Kind, Result};

pub const SET_UID: u16 = 0o4000;
pub const SET_GID: u16 = 0o2000;
const STICKY: u16 = 0o1000;
pub const GROUP_EXECUTE: u16 = 0o010;

/// Its number is also the kernel's, in a range that the store's inodes never reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u64);

impl NodeId {
    pub const ROOT: NodeId = NodeId(1 << 63);

    pub fn of(ino: u64) -> Option<NodeId> {
        (ino >= NodeId::ROOT.0).then_some(NodeId(ino))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stat {
    pub id: NodeId,
    #[serde(with = "super::saved::file_type")]
    pub kind: FileType,
    pub mode: u16,
    pub uid: u32,
    pub gid: u32,
    pub links: u32,
    pub device: u32,
    pub len: u64,
    pub allocated: u64,
    #[serde(with = "crate::saving::time")]
    pub atime: SystemTime,
    #[serde(with = "crate::saving::time")]
    pub mtime: SystemTime,
    #[serde(with = "crate::saving::time")]
    pub ctime: SystemTime,
}

pub type Entries = BTreeMap<OsString, NodeId>;
pub type SharedContent = Arc<tokio::sync::Mutex<Content>>;

pub enum Body {
    File(SharedContent),
    Directory {
        parent: NodeId,
        entries: Entries,
    },
    Symlink(PathBuf),
    /// A FIFO, socket or device, which the kernel serves; or a file that is gone but for its inode.
    Nothing,
}

pub struct Node {
    pub stat: Stat,
    pub body: Body,
    /// The kernel's references, and its open handles.
    pub lookups: u64,
    pub opens: u32,
}

impl Stat {
    pub fn new(id: NodeId, kind: FileType, mode: u16, who: &Caller) -> Self {
        let (now, uid, gid) = (SystemTime::now(), who.uid, who.gid);
        let links = if kind == FileType::Directory { 2 } else { 1 };
        Stat {
            id,
            kind,
            mode,
            uid,
            gid,
            links,
            device: 0,
            len: 0,
            allocated: 0,
            atime: now,
            mtime: now,
            ctime: now,
        }
    }

    pub fn is_directory(&self) -> bool {
        self.kind == FileType::Directory
    }

    pub fn touch(&mut self) {
        self.ctime = SystemTime::now();
        self.mtime = self.ctime;
    }

    pub fn check(&self, who: &Caller, access: Access) -> Result<()> {
        let wanted = access.bits() as u16;
        let grants = |shift: u16| (self.mode >> shift) & wanted == wanted;
        let allowed = if who.uid == 0 {
            !access.contains(Access::EXEC_OK) || self.is_directory() || self.mode & 0o111 != 0
        } else if who.uid == self.uid {
            grants(6)
        } else {
            // The caller's groups cost a read of /proc, and seldom matter.
            grants(if grants(3) != grants(0) && who.is_in_group(self.gid) { 3 } else { 0 })
        };
        if allowed { Ok(()) } else { Err(Kind::Denied.into()) }
    }

    pub fn check_owner(&self, who: &Caller) -> Result<()> {
        if who.uid == 0 || who.uid == self.uid { Ok(()) } else { Err(Kind::NotPermitted.into()) }
    }

    /// For a directory in which `who` would make or remove a name.
    pub fn check_changeable(&self, who: &Caller) -> Result<()> {
        if self.links == 0 {
            return Err(Kind::NotFound.into());
        }
        self.check(who, Access::WRITE_OK | Access::EXEC_OK)
    }

    /// For a directory from which `who` would take `entry`.
    pub fn check_removable(&self, who: &Caller, entry: &Stat) -> Result<()> {
        self.check_changeable(who)?;
        if self.mode & STICKY == 0 {
            Ok(())
        } else {
            self.check_owner(who).or(entry.check_owner(who))
        }
    }

    pub fn may_keep_set_gid(&self, who: &Caller) -> bool {
        who.uid == 0 || who.is_in_group(self.gid)
    }

    /// As after a write or a change of owner. Returns whether the mode has changed.
    pub fn drop_privileges(&mut self) -> bool {
        let bits = SET_UID | if self.mode & GROUP_EXECUTE == 0 { 0 } else { SET_GID };
        let had = self.mode & bits != 0;
        self.mode &= !bits;
        had
    }
}
