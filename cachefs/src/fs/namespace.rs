//! Names: looking them up, listing, making, removing and moving them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures::future::OptionFuture;
use rustix::fs::Access;

use super::listing::{Cursor, DirEntry, Entry};
use super::{FileSystem, Handle, HandleId, Ino, Stat};
use crate::store::{FileKind, NewMode, Usage, Version};
use crate::{CONTROL_FILE, Caller, DATA_DIR, HIDDEN_DIR, Kind, Result};

impl FileSystem {
    pub async fn lookup(&self, who: &Caller, parent: Ino, name: &OsStr) -> Result<(Ino, Stat)> {
        let ino = match (parent, name.to_str()) {
            (Ino::ROOT, Some(DATA_DIR)) => {
                return Ok((Ino::DATA, self.inodes.lock().stat(Ino::DATA)?));
            }
            (Ino::ROOT, Some(HIDDEN_DIR)) => Ino::HIDDEN,
            (Ino::HIDDEN, Some(CONTROL_FILE)) => Ino::CONTROL,
            (Ino::HIDDEN, Some(name)) => self.control.tickets.named(who, name)?.0,
            (Ino::ROOT | Ino::HIDDEN, _) => return Err(Kind::NotFound.into()),
            _ => {
                let path = self.paths.child(parent, name).await?;
                let known = self.inodes.lock().child(parent, name);
                let attr = self.stat_at(who, &path, known).await;
                self.paths.note_lookup(who.pid, &path, attr.is_ok());
                return self.inodes.lock().remember(parent, name, attr?);
            }
        };
        Ok((ino, self.own_stat(ino)))
    }

    pub fn forget(&self, ino: Ino, lookups: u64) {
        self.inodes.lock().forget(ino, lookups);
    }

    pub async fn check_access(&self, who: &Caller, ino: Ino, access: Access) -> Result<()> {
        match ino {
            Ino::ROOT | Ino::HIDDEN if access.contains(Access::WRITE_OK) => {
                Err(Kind::Denied.into())
            }
            _ if !ino.is_in_store() => Ok(()),
            _ => self.store().check_access(who, &self.paths.of(ino).await?, access).await,
        }
    }

    pub async fn read_link(&self, who: &Caller, ino: Ino) -> Result<PathBuf> {
        self.store().read_link(who, &self.paths.of(ino).await?).await
    }

    pub async fn usage(&self) -> Result<Usage> {
        self.store().usage().await
    }

    pub async fn open_dir(&self, who: &Caller, ino: Ino) -> Result<HandleId> {
        let cursor = Cursor::start(self.store(), &self.paths, who, ino).await?;
        Ok(self.handles.add(Handle::Directory(cursor.into())))
    }

    pub async fn read_dir(&self, ino: Ino, id: HandleId, offset: u64) -> Result<Vec<DirEntry>> {
        let handle = self.handles.get(id)?;
        let Handle::Directory(cursor) = &*handle else { return Err(Kind::BadHandle.into()) };
        let mut cursor = cursor.lock().await;
        let entries = cursor.entries_at((self.store(), &self.paths), ino, offset).await?;
        let inodes = self.inodes.lock();
        let entries = entries.iter().zip(offset + 1..).map(|(Entry(name, kind), next_offset)| {
            let ino = inodes.child(ino, name).unwrap_or(Ino::UNKNOWN);
            DirEntry { ino, next_offset, name: name.clone(), kind: *kind }
        });
        Ok(entries.collect())
    }

    pub async fn mkdir(
        &self,
        who: &Caller,
        parent: Ino,
        name: &OsStr,
        mode: NewMode,
    ) -> Result<(Ino, Stat)> {
        self.store().mkdir(who, &self.paths.child(parent, name).await?, mode).await?;
        self.lookup(who, parent, name).await
    }

    pub async fn remove(
        &self,
        who: &Caller,
        parent: Ino,
        name: &OsStr,
        kind: FileKind,
    ) -> Result<()> {
        let path = self.paths.child(parent, name).await?;
        let doomed = self.version_at(who, &path).await;
        self.unlinking((parent, name), self.store().remove(who, &path, kind)).await?;
        self.inodes.lock().unlink(parent, name);
        doomed.inspect(|version| self.backend.cache.discard(version.key));
        Ok(())
    }

    pub async fn rename(
        &self,
        who: &Caller,
        from: (Ino, &OsStr),
        to: (Ino, &OsStr),
        replace: bool,
    ) -> Result<()> {
        let (old, new) = self.paths.to_rename(from, to).await?;
        let doomed = self.version_at(who, &new).await;
        let rename = self.store().rename(who, &old, &new, replace);
        let moved = self.inodes.lock().child(from.0, from.1);
        self.unlinking(to, self.keeping_copy(who, moved, (&old, &new), None, rename)).await?;
        self.inodes.lock().rename(from, to);
        doomed.inspect(|version| self.backend.cache.discard(version.key));
        Ok(())
    }

    /// Runs a change that takes a name from its file, which may be open for writing.
    async fn unlinking(
        &self,
        (parent, name): (Ino, &OsStr),
        change: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let doomed = self.inodes.lock().child(parent, name);
        match doomed.and_then(|ino| self.writer_of(ino)) {
            Some(writer) => writer.outlive(change).await,
            None => change.await,
        }
    }

    pub(super) async fn version_at(&self, who: &Caller, path: &Path) -> Option<Version> {
        Some(self.store().open(who, path).await.ok()?.version().clone())
    }

    /// Runs a change that leaves a file's bytes alone, and carries its cached copy and its lineages
    /// over to its new key if the store gives it one.
    pub(super) async fn keeping_copy(
        &self,
        who: &Caller,
        ino: Option<Ino>,
        (before, after): (&Path, &Path),
        new_mtime: Option<SystemTime>,
        change: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        if self.store().keys_survive_rename() {
            return change.await;
        }
        let writer = ino.and_then(|ino| self.writer_of(ino));
        let _paused = OptionFuture::from(writer.as_ref().map(|writer| writer.pause())).await;
        let old = self.version_at(who, before).await;
        change.await?;
        if let (Some(old), Some(new)) = (old, self.version_at(who, after).await)
            && (old.file_id, old.layout) == (new.file_id, new.layout)
            && new.attr.mtime == new_mtime.unwrap_or(old.attr.mtime)
        {
            self.backend.cache.rekey(old.key, new.key);
            let lineages = ino.map(|ino| self.inodes.lock().lineages(ino)).unwrap_or_default();
            lineages.iter().filter(|its| its.tip().is(&old)).for_each(|its| its.stored_as(&new));
        }
        Ok(())
    }
}
