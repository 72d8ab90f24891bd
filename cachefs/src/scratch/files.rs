//! Opening, reading and writing, and changing attributes.

use std::ops::Range;
use std::time::SystemTime;

use bytes::Bytes;
use rustix::fs::Access;

use super::Scratch;
use super::content::Content;
use super::node::{Body, NodeId, SET_GID, SharedContent, Stat};
use crate::{Caller, Kind, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Now,
    At(SystemTime),
}

/// Attributes to set; `None` leaves one alone.
pub struct Update {
    pub mode: Option<u16>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub len: Option<u64>,
    pub atime: Option<When>,
    pub mtime: Option<When>,
    /// The caller has the file open for writing, which settles its right to truncate.
    pub through_handle: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Allocation {
    Extend,
    KeepSize,
    Punch,
}

impl Update {
    fn check(&self, who: &Caller, stat: &Stat) -> Result<()> {
        let times = [self.atime, self.mtime];
        if self.len.is_some() {
            return if self.through_handle { Ok(()) } else { stat.check(who, Access::WRITE_OK) };
        } else if self.mode.is_none()
            && self.uid.is_none()
            && self.gid.is_none()
            && times == [Some(When::Now); 2]
        {
            return stat.check_owner(who).or_else(|_| stat.check(who, Access::WRITE_OK));
        } else if self.mode.is_some()
            || self.uid.is_some()
            || self.gid.is_some()
            || times != [None; 2]
        {
            stat.check_owner(who)?;
        }
        let gives_away = self.uid.is_some_and(|uid| uid != stat.uid)
            || self.gid.is_some_and(|gid| gid != stat.gid && who.uid != 0 && !who.is_in_group(gid));
        if gives_away && who.uid != 0 { Err(Kind::NotPermitted.into()) } else { Ok(()) }
    }

    fn apply(&self, who: &Caller, stat: &mut Stat) {
        stat.ctime = SystemTime::now();
        let time = |when, old, now| match when {
            Some(When::At(time)) => time,
            Some(When::Now) => now,
            None => old,
        };
        (stat.atime, stat.mtime) =
            (time(self.atime, stat.atime, stat.ctime), time(self.mtime, stat.mtime, stat.ctime));
        if (self.uid.is_some() || self.gid.is_some()) && !stat.is_directory() {
            stat.drop_privileges();
        }
        (stat.uid, stat.gid) = (self.uid.unwrap_or(stat.uid), self.gid.unwrap_or(stat.gid));
        if let Some(mode) = self.mode {
            let keeps_all = mode & SET_GID == 0 || stat.may_keep_set_gid(who);
            stat.mode = if keeps_all { mode } else { mode & !SET_GID };
        }
    }
}

impl Scratch {
    fn content(&self, id: NodeId) -> Result<SharedContent> {
        match &self.tree.lock().node(id)?.body {
            Body::File(content) => Ok(content.clone()),
            // It was removed between the kernel's lookup and this call.
            _ => Err(Kind::NotFound.into()),
        }
    }

    /// Changes a file's bytes, and its attributes with them. Returns whether its mode has changed.
    async fn change(
        &self,
        who: &Caller,
        id: NodeId,
        change: impl AsyncFnOnce(&mut Content) -> Result<()>,
    ) -> Result<bool> {
        let mut content = self.content(id)?.lock_owned().await;
        content.changes += 1;
        let outcome = change(&mut content).await;
        let mut tree = self.tree.lock();
        let node = tree.node(id)?;
        (node.stat.len, node.stat.allocated) = (content.len, content.allocated);
        if node.opens == 0 {
            content.close_files();
        }
        outcome?;
        node.stat.touch();
        Ok(who.uid != 0 && node.stat.drop_privileges())
    }

    pub fn open(&self, who: &Caller, id: NodeId, access: Access) -> Result<()> {
        let mut tree = self.tree.lock();
        let node = tree.node(id)?;
        node.stat.check(who, access)?;
        if !matches!(node.body, Body::File(_)) {
            return Err(Kind::NotFound.into());
        }
        node.opens += 1;
        Ok(())
    }

    /// Returns the file's length if this was its last handle.
    pub async fn release(&self, id: NodeId) -> Result<Option<u64>> {
        let content = self.content(id)?;
        {
            let mut tree = self.tree.lock();
            let node = tree.node(id)?;
            node.opens -= 1;
            if node.opens > 0 {
                return Ok(None);
            }
            tree.reclaim(id);
        }
        let mut content = content.lock().await;
        content.close_files();
        Ok(Some(content.len))
    }

    pub async fn read(&self, id: NodeId, offset: u64, size: u32) -> Result<Vec<u8>> {
        self.content(id)?.lock().await.read(offset, size).await
    }

    /// Returns whether the file's mode has changed.
    pub async fn write(&self, who: &Caller, id: NodeId, offset: u64, data: Bytes) -> Result<bool> {
        self.change(who, id, async |file| file.write(offset, data).await).await
    }

    pub async fn allocate(
        &self,
        who: &Caller,
        id: NodeId,
        range: Range<u64>,
        how: Allocation,
    ) -> Result<()> {
        let allocate = async |file: &mut Content| {
            match how {
                Allocation::Punch => file.punch(range.clone()).await?,
                Allocation::Extend | Allocation::KeepSize => file.allocate(range.clone()).await?,
            }
            if how == Allocation::Extend {
                file.len = file.len.max(range.end);
            }
            Ok(())
        };
        self.change(who, id, allocate).await.map(drop)
    }

    pub async fn update(&self, who: &Caller, id: NodeId, update: Update) -> Result<Stat> {
        update.check(who, &self.stat(id)?)?;
        if let Some(len) = update.len {
            self.change(who, id, async |file| file.set_len(len).await).await?;
        }
        let mut tree = self.tree.lock();
        let stat = tree.stat(id)?;
        update.apply(who, stat);
        Ok(*stat)
    }

    /// Moves files that are not open to disk, the oldest first, until `bytes` of memory are free.
    pub async fn spill(&self, mut bytes: u64) {
        let mut closed: Vec<_> = {
            let tree = self.tree.lock();
            let closed =
                tree.nodes.values().filter(|node| node.opens == 0 && node.stat.allocated > 0);
            closed.map(|node| (node.stat.mtime, node.stat.id.0)).collect()
        };
        closed.sort();
        for (_, id) in closed {
            let _turn = self.spilling.lock().await;
            let Ok(content) = self.content(NodeId(id)) else { continue };
            match spill_file(&content).await {
                Ok(moved) if moved < bytes => bytes -= moved,
                Ok(_) => return,
                Err(error) => return tracing::warn!("cannot move scratch/ to disk: {error}"),
            }
        }
    }
}

/// Returns the bytes moved. A file that is all in memory stays usable meanwhile, in case the disk hangs,
/// and stays in memory if it is changed.
pub async fn spill_file(file: &tokio::sync::Mutex<Content>) -> Result<u64> {
    let mut content = file.lock().await;
    if content.has_pages_on_disk() || content.allocated == 0 {
        let moved = content.spill().await;
        content.close_files();
        return moved;
    }
    let (changes, copying) = (content.changes, content.copying().await?);
    content.close_files();
    drop(content);
    let Some(copy) = copying.await? else { return Ok(0) };
    let mut content = file.lock().await;
    if content.changes != changes {
        return Ok(0);
    }
    *content = copy;
    Ok(content.allocated)
}
