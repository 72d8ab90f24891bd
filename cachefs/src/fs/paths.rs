//! The paths on which the store is being called.
//!
//! The store knows a file by its path, and the kernel by its inode. While a rename is under way the
//! two disagree, so a rename waits for the calls at or below its source and its target, and later
//! ones wait for it.
//!
//! Against deadlock: have one `LockedPath` at a time, and take it before any writer's lock. The
//! table's lock comes before that of the inodes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::ino::Ino;
use super::inodes::Inodes;
use super::reopens::Reopens;
use crate::{Kind, Result};

/// Every later call below a rename's paths waits with it, so one slow file must not delay it long.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// How soon a rename notices that a reservation has lapsed.
const POLL: Duration = Duration::from_millis(50);

pub struct Paths {
    inodes: Arc<Mutex<Inodes>>,
    table: Mutex<Table>,
    released: Notify,
}

#[derive(Default)]
struct Table {
    last_id: u64,
    /// By holder.
    locked: HashMap<u64, PathBuf>,
    /// The source and the target of each rename, by holder.
    moving: HashMap<u64, [PathBuf; 2]>,
    reopens: Reopens,
}

impl Table {
    fn is_moving(&self, path: &Path) -> bool {
        self.moving.values().flatten().any(|moving| path.starts_with(moving))
    }
}

/// While this lasts, up to `LONGEST_WAIT`, no rename through this mount moves or replaces its file.
pub struct LockedPath<'a> {
    paths: &'a Paths,
    id: u64,
    path: PathBuf,
}

impl Deref for LockedPath<'_> {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for LockedPath<'_> {
    fn drop(&mut self) {
        let mut table = self.paths.table.lock();
        table.locked.remove(&self.id);
        if table.moving.remove(&self.id).is_some() || !table.moving.is_empty() {
            self.paths.released.notify_waiters();
        }
    }
}

impl Paths {
    pub fn new(inodes: &Arc<Mutex<Inodes>>) -> Self {
        Paths { inodes: inodes.clone(), table: Mutex::default(), released: Notify::new() }
    }

    /// Calls `attempt` now and after each release, until it gives something.
    async fn until<T>(
        &self,
        mut attempt: impl FnMut(&mut Table) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            let released = self.released.notified();
            if let Some(found) = attempt(&mut self.table.lock())? {
                return Ok(found);
            }
            released.await;
        }
    }

    /// A `thread` that has reserved the path goes ahead of a rename that is waiting for it.
    async fn lock(
        &self,
        thread: Option<u32>,
        find: impl Fn(&Inodes, &Reopens) -> Result<PathBuf>,
    ) -> Result<LockedPath<'_>> {
        let attempt = |table: &mut Table| {
            let path = find(&self.inodes.lock(), &table.reopens)?;
            let goes_ahead = thread.is_some_and(|thread| table.reopens.has_reserved(thread, &path));
            Ok((goes_ahead || !table.is_moving(&path)).then(|| {
                table.last_id += 1;
                table.locked.insert(table.last_id, path.clone());
                LockedPath { paths: self, id: table.last_id, path }
            }))
        };
        self.until(attempt).await
    }

    pub async fn of(&self, ino: Ino) -> Result<LockedPath<'_>> {
        self.lock(None, |inodes, _| path_of(inodes, ino)).await
    }

    pub async fn to_open(&self, thread: u32, ino: Ino) -> Result<LockedPath<'_>> {
        self.lock(Some(thread), |inodes, _| path_of(inodes, ino)).await
    }

    /// See `Inodes::own_path`. A path that is reserved has not been given to another file.
    pub async fn own(&self, thread: u32, ino: Ino) -> Result<LockedPath<'_>> {
        let find = |inodes: &Inodes, reopens: &Reopens| match inodes.path(ino) {
            Ok(path) if reopens.has_reserved(thread, &path) => Ok(path),
            _ => inodes.own_path(ino),
        };
        self.lock(Some(thread), find).await
    }

    /// A new writer waits for this, or it might spoil the inode that a reader has for its last try.
    pub async fn let_readers_reopen(&self, ino: Ino) {
        self.wait_briefly(|table| {
            let path = self.inodes.lock().path(ino);
            !path.is_ok_and(|path| table.reopens.is_reserved_for_reading(&path))
        })
        .await;
    }

    async fn wait_briefly(&self, is_clear: impl Fn(&Table) -> bool) {
        let deadline = Instant::now() + LONGEST_WAIT;
        let clear = || self.until(|table| Ok(is_clear(table).then_some(())));
        while Instant::now() < deadline && timeout(POLL, clear()).await.is_err() {}
    }

    pub async fn child(&self, parent: Ino, name: &OsStr) -> Result<LockedPath<'_>> {
        self.lock(None, |inodes, _| Ok(path_of(inodes, parent)?.join(name))).await
    }

    pub fn note_lookup(&self, thread: u32, path: &LockedPath, is_found: bool) {
        match is_found {
            true => self.table.lock().reopens.note_lookup(thread, path),
            // No open will follow.
            false => self.note_open(thread, false, false),
        }
    }

    pub fn note_open(&self, thread: u32, writes: bool, is_stale: bool) {
        let reopens = &mut self.table.lock().reopens;
        match reopens.forget(thread) {
            true => self.released.notify_waiters(),
            false if is_stale => reopens.expect(thread, writes),
            false => {}
        }
    }

    /// The two paths of a rename, once no other call is using either or anything below them.
    /// A rename waits only for calls that came before it, so two cannot wait for each other.
    pub async fn to_rename(
        &self,
        from: (Ino, &OsStr),
        to: (Ino, &OsStr),
    ) -> Result<(LockedPath<'_>, PathBuf)> {
        let begin = |table: &mut Table| {
            let inodes = self.inodes.lock();
            let both = [path_of(&inodes, from.0)?.join(from.1), path_of(&inodes, to.0)?.join(to.1)];
            Ok((!both.iter().any(|path| table.is_moving(path))).then(|| {
                table.last_id += 1;
                table.moving.insert(table.last_id, both.clone());
                (LockedPath { paths: self, id: table.last_id, path: both[0].clone() }, both)
            }))
        };
        let (source, both) = self.until(begin).await?;
        let is_alone = |table: &Table| {
            let earlier = table.moving.iter().filter(|(id, _)| **id < source.id);
            let mut others = table.locked.values().chain(earlier.flat_map(|(_, its)| its));
            let is_used = others.any(|other| both.iter().any(|own| other.starts_with(own)));
            !is_used && !table.reopens.is_reserved(&both[1])
        };
        self.wait_briefly(is_alone).await;
        let [_, target] = both;
        Ok((source, target))
    }
}

fn path_of(inodes: &Inodes, ino: Ino) -> Result<PathBuf> {
    if !ino.is_in_store() {
        return Err(Kind::NotPermitted.because("names outside data/ and scratch/ are reserved"));
    }
    inodes.path(ino)
}
