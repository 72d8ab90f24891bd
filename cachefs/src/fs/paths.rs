//! The paths on which the store is being called.
//!
//! The store knows a file by its path, and the kernel by its inode. While a rename is under way the
//! two disagree, so a rename waits for the calls at or below its source, and later ones wait for it.
//!
//! Against deadlock: hold one `HeldPath` at a time, and take it before any writer's lock. The
//! table's lock comes before that of the inodes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::inodes::Inodes;
use super::{FileSystem, Ino};
use crate::{Kind, Result};

/// Every later call below a rename's source waits with it, so one slow file must not hold it long.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Paths {
    table: Mutex<Table>,
    released: Notify,
}

#[derive(Default)]
struct Table {
    last_id: u64,
    /// By holder. A rename has its source first, and then its target.
    held: HashMap<u64, Vec<PathBuf>>,
    /// The sources of renames, by holder.
    moving: HashMap<u64, PathBuf>,
}

/// While this lasts, up to `LONGEST_WAIT`, no rename through this mount moves the path's file.
pub struct HeldPath<'a> {
    paths: &'a Paths,
    id: u64,
    path: PathBuf,
}

impl Deref for HeldPath<'_> {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for HeldPath<'_> {
    fn drop(&mut self) {
        let mut table = self.paths.table.lock();
        table.held.remove(&self.id);
        if table.moving.remove(&self.id).is_some() || !table.moving.is_empty() {
            self.paths.released.notify_waiters();
        }
    }
}

impl Paths {
    /// Calls `attempt` now and after each release, until it gives something.
    async fn until<T>(&self, mut attempt: impl FnMut(&mut Table) -> Option<T>) -> T {
        loop {
            let released = self.released.notified();
            if let Some(found) = attempt(&mut self.table.lock()) {
                return found;
            }
            released.await;
        }
    }

    /// `find` gives a path, and the target if that is to be renamed.
    async fn hold(
        &self,
        find: impl Fn() -> Result<(PathBuf, Option<PathBuf>)>,
    ) -> Result<(HeldPath<'_>, Option<PathBuf>)> {
        let attempt = |table: &mut Table| {
            let (path, target) = match find() {
                Ok(found) => found,
                Err(error) => return Some(Err(error)),
            };
            let all: Vec<_> = [path.clone()].into_iter().chain(target.clone()).collect();
            if table.moving.values().any(|source| all.iter().any(|its| its.starts_with(source))) {
                return None;
            }
            table.last_id += 1;
            let id = table.last_id;
            table.held.insert(id, all);
            table.moving.extend(target.as_ref().map(|_| (id, path.clone())));
            Some(Ok((HeldPath { paths: self, id, path }, target)))
        };
        self.until(attempt).await
    }
}

fn path_of(inodes: &Inodes, ino: Ino) -> Result<PathBuf> {
    if !ino.is_in_store() {
        return Err(Kind::NotPermitted.because("names outside data/ and scratch/ are reserved"));
    }
    inodes.path(ino)
}

impl FileSystem {
    async fn hold(&self, find: impl Fn(&Inodes) -> Result<PathBuf>) -> Result<HeldPath<'_>> {
        Ok(self.paths.hold(|| Ok((find(&self.inodes.lock())?, None))).await?.0)
    }

    pub(super) async fn path(&self, ino: Ino) -> Result<HeldPath<'_>> {
        self.hold(|inodes| path_of(inodes, ino)).await
    }

    /// See `Inodes::own_path`.
    pub(super) async fn own_path(&self, ino: Ino) -> Result<HeldPath<'_>> {
        self.hold(|inodes| inodes.own_path(ino)).await
    }

    pub(super) async fn child_path(&self, parent: Ino, name: &OsStr) -> Result<HeldPath<'_>> {
        self.hold(|inodes| Ok(path_of(inodes, parent)?.join(name))).await
    }

    /// The two paths of a rename, once no other call is using the first or anything below it.
    /// A rename waits only for calls that came before it, so two cannot wait for each other.
    pub(super) async fn paths_to_rename(
        &self,
        from: (Ino, &OsStr),
        to: (Ino, &OsStr),
    ) -> Result<(HeldPath<'_>, PathBuf)> {
        let find = || {
            let inodes = self.inodes.lock();
            let target = path_of(&inodes, to.0)?.join(to.1);
            Ok((path_of(&inodes, from.0)?.join(from.1), Some(target)))
        };
        let (source, target) = self.paths.hold(find).await?;
        let is_alone = |table: &mut Table| {
            let others = table.held.iter().filter(|(id, _)| **id != source.id);
            others.flat_map(|(_, all)| all).all(|its| !its.starts_with(&*source)).then_some(())
        };
        let _ = tokio::time::timeout(LONGEST_WAIT, self.paths.until(is_alone)).await;
        Ok((source, target.unwrap_or_default()))
    }
}
