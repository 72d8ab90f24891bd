//! Reading and changing an inode's attributes.

use std::path::Path;
use std::time::SystemTime;

use futures::future::OptionFuture;

use super::inodes::Stat;
use super::writer::{Commit, Writer};
use super::{FileSystem, Handle, HandleId, Ino};
use crate::store::{Attr, Changes, FileKind};
use crate::{Caller, Kind, Result};

const OWNER_MAY_WRITE: u16 = 0o200;

impl FileSystem {
    /// The attributes of something that is the mount's own, not the store's.
    pub(super) fn own_stat(&self, ino: Ino) -> Stat {
        let (kind, mode) = match ino {
            Ino::ROOT | Ino::HIDDEN => (FileKind::Directory, 0o555),
            _ => (FileKind::File, 0o666),
        };
        let Caller { uid, gid, .. } = *Caller::this_process();
        let attr = Attr { kind, len: 0, mode, uid, gid, mtime: self.started, atime: self.started };
        Stat { attr, number: ino, is_unlinked: false, is_volatile: false }
    }

    /// The kernel names a handle when a read or a seek needs to know where the end is.
    pub async fn attributes(&self, who: &Caller, ino: Ino, by: Option<HandleId>) -> Result<Stat> {
        if !ino.is_in_store() {
            return Ok(self.own_stat(ino));
        }
        let handle = by.and_then(|id| self.handles.get(id).ok());
        let (view, is_written) = {
            let mut inodes = self.inodes.lock();
            let inode = inodes.get(ino)?;
            (inode.view().filter(|view| !view.is_stale()), inode.writer.strong_count() > 0)
        };
        if let Some(view) = &view {
            self.following().catch_up(who, ino, view).await;
            view.stragglers.note(who.pid, view.len());
        }
        let shown = view.as_ref().map_or(0, |view| view.len());
        // Readers keep the version that they opened, whatever has become of its name.
        if view.is_none() || is_written {
            self.stat_again(who, ino).await?;
        }
        let mut inodes = self.inodes.lock();
        match (handle.as_deref(), view) {
            (Some(Handle::Read(view, _)), _) => view.check()?,
            // A writer must seek to the true end. The kernel drops the pages when it hears of that,
            // and would not listen if it were told to drop them first.
            (Some(Handle::Write(_)), Some(view))
                if !(shown..=view.lineage.tip().len).contains(&inodes.get(ino)?.attr.len) =>
            {
                view.make_stale();
                inodes.retire(ino);
            }
            _ => {}
        }
        // In this order, since the view may grow in between.
        let (readers_len, stat) = (inodes.get(ino)?.readers_len(), inodes.stat(ino)?);
        drop(inodes);
        if stat.attr.len < readers_len {
            if handle.is_some() {
                return Err(Kind::Busy.because(
                    "cannot seek to the end of a file that was shortened under its readers; close them, or open the file again",
                ));
            }
            // The kernel then passes this answer on to `stat`, but does not take it for its own.
            self.kernel(|kernel| kernel.forget_attributes(ino));
        }
        Ok(stat)
    }

    async fn stat_again(&self, who: &Caller, ino: Ino) -> Result<Stat> {
        let found = async { self.stat_at(who, &self.paths.of(ino).await?, Some(ino)).await }.await;
        let mut inodes = self.inodes.lock();
        let found = found.and_then(|attr| inodes.path(ino).map(|_| attr));
        let inode = inodes.get(ino)?;
        match (found, inode.writer.upgrade()) {
            (Ok(attr), _) if attr.kind == inode.attr.kind => inode.refresh(attr),
            (Ok(_), _) => {
                inodes.detach(ino);
                return Err(Kind::Stale.into());
            }
            // A file that is open needs no name.
            (Err(error), writer)
                if matches!(error.kind, Kind::NotFound | Kind::Stale)
                    && (writer.is_some() || inode.readers.is_some()) =>
            {
                inode.attr.len = writer.map_or(inode.attr.len, |writer| writer.len());
            }
            (Err(error), _) => return Err(error),
        }
        inodes.stat(ino)
    }

    /// What is at `path`, where `known` has been so far. If that is open for writing, and another
    /// file has taken its place, it loses its name.
    pub(super) async fn stat_at(
        &self,
        who: &Caller,
        path: &Path,
        known: Option<Ino>,
    ) -> Result<Attr> {
        let written = known.and_then(|ino| Some((ino, self.writer_of(ino)?)));
        let Some((ino, writer)) = written else { return self.store().stat(who, path).await };
        let uncommitted = writer.uncommitted_len();
        let attr = self.store().stat(who, path).await?;
        let stamp = attr.stamp();
        if self.inodes.lock().get(ino).is_ok_and(|inode| inode.stored != stamp) {
            let is_replaced = self.is_replaced(who, path, &writer).await;
            let mut inodes = self.inodes.lock();
            if is_replaced {
                inodes.detach_from(ino, path);
                return Ok(attr);
            }
            if let Ok(inode) = inodes.get(ino) {
                inode.stored = stamp;
            }
        }
        Ok(Attr { len: uncommitted.unwrap_or(attr.len), ..attr })
    }

    async fn is_replaced(&self, who: &Caller, path: &Path, writer: &Writer) -> bool {
        let Some(now) = self.version_at(who, path).await else { return false };
        !writer.is_of(now.file_id).await
    }

    pub async fn set_attributes(
        &self,
        who: &Caller,
        ino: Ino,
        handle: Option<HandleId>,
        len: Option<u64>,
        mut changes: Changes,
    ) -> Result<Stat> {
        if !ino.is_in_store() {
            // The control file and tickets may be opened with `O_TRUNC`, and have nothing to lose.
            let is_opening = len == Some(0) && changes == Changes::default();
            return is_opening.then(|| self.own_stat(ino)).ok_or(Kind::NotPermitted.into());
        }
        if let Some(len) = len {
            let stays_empty = {
                let mut inodes = self.inodes.lock();
                let inode = inodes.get(ino)?;
                inode.kernel_len.truncate(len);
                inode.attr.len == 0 && len == 0
            };
            match handle.map(|id| self.handles.get(id)).transpose()?.as_deref() {
                Some(Handle::Write(open)) => {
                    self.overriding_mode(&open.who, ino, || open.writer.truncate(len)).await?;
                }
                Some(_) => return Err(Kind::BadHandle.into()),
                None => self.writer_for(who, ino, true).await?.truncate(len).await?,
            }
            self.following().settle_readers(who, ino).await;
            // The kernel adds the present time, which truncating has set if it changed anything.
            changes.mtime = None;
            if stays_empty && handle.is_none() {
                let now = Changes { mtime: Some(SystemTime::now()), ..Changes::default() };
                // A directory store has set it, and lets only the owner name a time.
                let _ = self.change(who, ino, now).await;
            }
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
        if OptionFuture::from(writer.as_ref().map(|its| its.is_unlinked())).await == Some(true) {
            self.inodes.lock().get(ino)?.attr = changes.applied_to(known);
        } else {
            // Completing a file sets its time, so that has to come first.
            if let Some(writer) = writer.filter(|_| changes.mtime.is_some()) {
                writer.commit(Commit::Flush).await?;
            }
            let times =
                Changes { mtime: changes.mtime, atime: changes.atime, ..Changes::default() };
            self.overriding_mode(who, ino, || self.change(who, ino, times)).await?;
            self.change(who, ino, Changes { mtime: None, atime: None, ..changes }).await?;
        }
        let mut stat = self.stat_again(who, ino).await?;
        let mut inodes = self.inodes.lock();
        let inode = inodes.get(ino)?;
        stat.attr.len = stat.attr.len.max(inode.readers_len());
        inode.kernel_len.tell(stat.attr.len);
        Ok(stat)
    }

    async fn change(&self, who: &Caller, ino: Ino, changes: Changes) -> Result<()> {
        if changes == Changes::default() {
            return Ok(());
        }
        let path = self.paths.own(who.pid, ino).await?;
        let change = self.store().change(who, &path, changes);
        self.keeping_copy(who, Some(ino), (&path, &path), changes.mtime, change).await
    }

    /// Runs a call that POSIX allows whatever the file's mode: one on a handle that is open for
    /// writing, or the owner's change of times. HDFS checks the mode at each, so if it refuses, `who`
    /// makes the file writable for the length of the call. Only the owner can do that.
    pub(super) async fn overriding_mode<F: Future<Output = Result<()>>>(
        &self,
        who: &Caller,
        ino: Ino,
        call: impl Fn() -> F,
    ) -> Result<()> {
        let refusal = match call().await {
            Err(error) if error.kind == Kind::Denied => error,
            outcome => return outcome,
        };
        let set = |mode| self.change(who, ino, Changes { mode: Some(mode), ..Changes::default() });
        let mode = match self.stat_again(who, ino).await {
            Ok(stat) if stat.attr.mode & OWNER_MAY_WRITE == 0 => stat.attr.mode,
            _ => return Err(refusal),
        };
        set(mode | OWNER_MAY_WRITE).await.map_err(|_| refusal)?;
        let outcome = call().await;
        if let Err(error) = set(mode).await {
            tracing::warn!("cannot make a file read-only again: {error}");
        }
        self.kernel(|kernel| kernel.forget_attributes(ino));
        outcome
    }
}
