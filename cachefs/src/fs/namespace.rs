//! Names and attributes: everything that does not need an open file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::Access;

use super::writer::Commit;
use super::{FileSystem, HandleId, Ino};
use crate::store::{Attr, Changes, FileKind, Usage, Version};
use crate::{CONTROL_FILE, Caller, DATA_DIR, HIDDEN_DIR, Kind, Result};

impl FileSystem {
    pub async fn lookup(&self, who: &Caller, parent: Ino, name: &OsStr) -> Result<(Ino, Attr)> {
        let ino = match (parent, name.to_str()) {
            (Ino::ROOT, Some(DATA_DIR)) => {
                return Ok((Ino::DATA, self.inodes.lock().get(Ino::DATA)?.attr));
            }
            (Ino::ROOT, Some(HIDDEN_DIR)) => Ino::HIDDEN,
            (Ino::HIDDEN, Some(CONTROL_FILE)) => Ino::CONTROL,
            (Ino::HIDDEN, Some(name)) => self.tickets.named(who, name)?.0,
            (Ino::ROOT | Ino::HIDDEN, _) => return Err(Kind::NotFound.into()),
            _ => {
                let attr = self.store().stat(who, &self.child_path(parent, name)?).await?;
                return Ok(self.inodes.lock().remember(parent, name, attr));
            }
        };
        Ok((ino, self.own_attr(ino)))
    }

    pub fn forget(&self, ino: Ino, lookups: u64) {
        self.inodes.lock().forget(ino, lookups);
    }

    /// The attributes of something that is the mount's own, not the store's.
    fn own_attr(&self, ino: Ino) -> Attr {
        let (kind, mode) = match ino {
            Ino::ROOT | Ino::HIDDEN => (FileKind::Directory, 0o555),
            _ => (FileKind::File, 0o666),
        };
        let Caller { uid, gid, .. } = *Caller::this_process();
        Attr { kind, len: 0, mode, uid, gid, mtime: self.started, atime: self.started }
    }

    pub async fn attributes(&self, who: &Caller, ino: Ino) -> Result<Attr> {
        if !ino.is_in_store() {
            return Ok(self.own_attr(ino));
        }
        let path = {
            let mut inodes = self.inodes.lock();
            let inode = inodes.get(ino)?;
            // Readers keep the version that they opened, whatever has become of its name.
            if inode.readers.is_some() && inode.writer.strong_count() == 0 {
                return Ok(inode.attr);
            }
            inodes.path(ino)?
        };
        self.stat_again(who, ino, &path).await
    }

    async fn stat_again(&self, who: &Caller, ino: Ino, path: &Path) -> Result<Attr> {
        let attr = self.store().stat(who, path).await?;
        let mut inodes = self.inodes.lock();
        if inodes.get(ino)?.attr.kind != attr.kind {
            inodes.detach(ino);
            return Err(Kind::Stale.into());
        }
        Ok(inodes.get(ino)?.refresh(attr))
    }

    pub async fn set_attributes(
        &self,
        who: &Caller,
        ino: Ino,
        handle: Option<HandleId>,
        len: Option<u64>,
        mut changes: Changes,
    ) -> Result<Attr> {
        let path = self.path(ino)?;
        if let Some(len) = len {
            let writer = match handle {
                Some(handle) => self.handle(handle)?.writer().ok_or(Kind::BadHandle)?.clone(),
                None => self.writer_for(who, ino).await?,
            };
            writer.truncate(len).await?;
            // The kernel adds the present time, which truncating has set already.
            changes.mtime = None;
        }
        let (known, writer) = {
            let mut inodes = self.inodes.lock();
            let inode = inodes.get(ino)?;
            inode.allowed = None;
            (inode.attr, inode.writer.upgrade())
        };
        // An HDFS owner with no local id must not be renamed `nobody` by a chown that changes nothing.
        changes.uid.take_if(|uid| *uid == known.uid);
        changes.gid.take_if(|gid| *gid == known.gid);
        // Completing a file sets its time, so that has to come first.
        if let Some(writer) = writer.filter(|_| changes.mtime.is_some()) {
            writer.commit(Commit::Final).await?;
        }
        if changes != Changes::default() {
            let change = self.store().change(who, &path, changes);
            self.keeping_copy(who, &path, &path, changes.mtime, change).await?;
        }
        self.stat_again(who, ino, &path).await
    }

    pub async fn check_access(&self, who: &Caller, ino: Ino, access: Access) -> Result<()> {
        match ino {
            Ino::ROOT | Ino::HIDDEN if access.contains(Access::WRITE_OK) => {
                Err(Kind::Denied.into())
            }
            _ if !ino.is_in_store() => Ok(()),
            _ => self.store().check_access(who, &self.path(ino)?, access).await,
        }
    }

    pub async fn read_link(&self, who: &Caller, ino: Ino) -> Result<PathBuf> {
        self.store().read_link(who, &self.path(ino)?).await
    }

    pub async fn usage(&self) -> Result<Usage> {
        self.store().usage().await
    }

    pub async fn mkdir(
        &self,
        who: &Caller,
        parent: Ino,
        name: &OsStr,
        mode: u16,
    ) -> Result<(Ino, Attr)> {
        self.store().mkdir(who, &self.child_path(parent, name)?, mode).await?;
        self.lookup(who, parent, name).await
    }

    pub async fn remove(
        &self,
        who: &Caller,
        parent: Ino,
        name: &OsStr,
        kind: FileKind,
    ) -> Result<()> {
        let path = self.child_path(parent, name)?;
        let doomed = self.version_at(who, &path).await;
        self.store().remove(who, &path, kind).await?;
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
        let (old, new) = (self.child_path(from.0, from.1)?, self.child_path(to.0, to.1)?);
        let doomed = self.version_at(who, &new).await;
        let rename = self.store().rename(who, &old, &new, replace);
        self.keeping_copy(who, &old, &new, None, rename).await?;
        self.inodes.lock().rename(from, to);
        doomed.inspect(|version| self.backend.cache.discard(version.key));
        Ok(())
    }

    async fn version_at(&self, who: &Caller, path: &Path) -> Option<Version> {
        Some(self.store().open(who, path).await.ok()?.version().clone())
    }

    /// Runs a change that leaves a file's bytes alone, and carries its cached copy over to its
    /// new key if the store gives it one.
    async fn keeping_copy(
        &self,
        who: &Caller,
        before: &Path,
        after: &Path,
        new_mtime: Option<SystemTime>,
        change: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        if self.store().keys_survive_rename() {
            return change.await;
        }
        let old = self.version_at(who, before).await;
        change.await?;
        if let (Some(old), Some(new)) = (old, self.version_at(who, after).await)
            && (old.file_id, old.layout) == (new.file_id, new.layout)
            && new.attr.mtime == new_mtime.unwrap_or(old.attr.mtime)
        {
            self.backend.cache.rekey(old.key, new.key);
        }
        Ok(())
    }
}
