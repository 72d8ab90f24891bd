//! Opening, reading, writing and closing.

use std::ffi::OsStr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use rustix::fs::OFlags;

use super::control::Purpose;
use super::writer::{Commit, Writer, Writing};
use super::{FileSystem, Handle, HandleId, Ino, Opened, Route, Stat};
use crate::store::NewMode;
use crate::{Caller, Kind, Result};

impl FileSystem {
    pub async fn open(&self, who: &Caller, ino: Ino, flags: OFlags) -> Result<Opened> {
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR);
        match ino {
            Ino::CONTROL => {
                Ok(self.handles.open(Handle::Control(Default::default()), Route::Stream))
            }
            _ if !ino.is_in_store() => self.open_ticket(who, ino, writes),
            _ => {
                let opened = match writes {
                    true => self.open_for_writing(who, ino, flags).await,
                    false => self.opens().open(who, ino).await,
                };
                self.paths.note_open(
                    who.pid,
                    writes,
                    opened.as_ref().is_err_and(|its| its.kind == Kind::Stale),
                );
                opened
            }
        }
    }

    fn open_ticket(&self, who: &Caller, ino: Ino, writes: bool) -> Result<Opened> {
        let ticket = self.control.tickets.get(who, ino)?;
        // A passthrough handle that could write would change the cached bytes themselves.
        if writes != ticket.purpose.is_writing() {
            return Err(Kind::Denied.into());
        }
        let route = match &ticket.purpose {
            Purpose::Hit(backing, _) if self.status.has_passthrough() => {
                Route::Kernel(backing.clone())
            }
            _ => Route::Direct,
        };
        if !writes {
            self.status.count_open(matches!(route, Route::Kernel(_)));
        }
        Ok(self.handles.open(Handle::Ticket(ticket), route))
    }

    /// The inode's writer, once the store has let `who` write. A new writer, or one that is about to
    /// truncate, leaves an inode that has readers to them.
    pub(super) async fn writer_for(
        &self,
        who: &Caller,
        ino: Ino,
        truncates: bool,
    ) -> Result<Arc<Writer>> {
        let mut sink =
            self.store().open_sink(who, &self.paths.to_open(who.pid, ino).await?).await?;
        let origin = self.following().origin(who, ino).await;
        let (mut failed, mut is_retry) = (Weak::new(), false);
        loop {
            let current = {
                let mut inodes = self.inodes.lock();
                let (was_retired, link) = (inodes.is_retired(ino), inodes.link(ino)?);
                is_retry |= inodes.retries.take(who.pid, &link, ino, truncates);
                inodes.kept_pages.take(ino);
                let inode = inodes.get(ino)?;
                inode.allowed = None;
                let current = inode.writer.upgrade().filter(|_| !inode.writer.ptr_eq(&failed));
                let view = inode.view();
                let uncommitted = current.as_ref().and_then(|writer| writer.uncommitted_len());
                let is_short =
                    uncommitted.unwrap_or(sink.target().layout.len) < inode.readers_len();
                let is_stale = is_short || view.as_ref().is_some_and(|view| view.is_stale());
                let has_place =
                    view.is_none_or(|view| is_retry && view.backing.is_none() && !is_stale);
                // A path such as `/dev/stdout` leads to the same inode, even once it is retired.
                let stays = match &current {
                    Some(_) if is_stale && !truncates => is_retry,
                    // The kernel keeps locks by inode, and scripts open their lock files with `>`.
                    Some(writer) if writer.len() == 0 && sink.target().layout.len == 0 => true,
                    Some(_) => has_place || !truncates || was_retired || is_retry,
                    None => has_place && !was_retired,
                };
                if !stays {
                    inodes.retries.turn_away(who.pid, link);
                } else if is_retry && !truncates {
                    inodes.retries.opened(who.pid, ino);
                }
                let inode = inodes.get(ino)?;
                match current {
                    _ if !stays => None,
                    Some(current) => Some(current),
                    None => {
                        let lineage = inode.lineage.upgrade();
                        let writer =
                            Writer::of_existing(&self.backend, (who, origin), sink, lineage);
                        inode.writer = Arc::downgrade(&writer);
                        return Ok(writer);
                    }
                }
            };
            let current = current.ok_or_else(|| self.opens().start_over(ino))?;
            if !current.is_of(sink.target().file_id).await {
                return Err(self.opens().start_over_detached(ino));
            }
            match current.share((who, origin), sink).await? {
                None => return Ok(current),
                Some(refused) => (sink, failed) = (refused, Arc::downgrade(&current)),
            }
        }
    }

    async fn open_for_writing(&self, who: &Caller, ino: Ino, flags: OFlags) -> Result<Opened> {
        self.paths.let_readers_reopen(ino).await;
        if !flags.contains(OFlags::WRONLY) {
            self.store().open(who, &self.paths.to_open(who.pid, ino).await?).await?;
        }
        let writer = self.writer_for(who, ino, false).await?;
        Ok(self.handles.open(Handle::Write(Writing::new(writer, who, flags)), Route::Write))
    }

    pub async fn create(
        &self,
        who: &Caller,
        parent: Ino,
        name: &OsStr,
        mode: NewMode,
        flags: OFlags,
    ) -> Result<(Ino, Stat, Opened)> {
        let path = self.paths.child(parent, name).await?;
        let sink = self.store().create(who, &path, mode).await.map_err(|error| {
            // Another client has just made it. The kernel will look again, and open that.
            let race = if flags.contains(OFlags::EXCL) { Kind::Exists } else { Kind::Stale };
            error.reading(Kind::Exists, race)
        })?;
        let origin = self.backend.origin(who, || self.store().uri_of(&path)).await;
        let writer = Writer::of_new(&self.backend, (who, origin), sink);
        let attr = match self.store().stat(who, &path).await {
            Ok(attr) => attr,
            Err(error) => return writer.commit(Commit::Flush).await.and(Err(error)),
        };
        let mut inodes = self.inodes.lock();
        inodes.unlink(parent, name);
        let (ino, stat) = inodes.remember(parent, name, attr)?;
        inodes.get(ino)?.writer = Arc::downgrade(&writer);
        Ok((
            ino,
            stat,
            self.handles.open(Handle::Write(Writing::new(writer, who, flags)), Route::Write),
        ))
    }

    /// `fills_pages` is set if the bytes are for the inode's page cache.
    pub async fn read(
        &self,
        who: &Caller,
        (ino, id): (Ino, HandleId),
        offset: u64,
        size: u32,
        fills_pages: bool,
    ) -> Result<Vec<u8>> {
        match &*self.handles.get(id)? {
            Handle::Read(view, follower) => {
                let bytes = self.following().read(ino, view, follower, offset, size).await?;
                if fills_pages && bytes.len() < size as usize {
                    view.stragglers.note(who.pid, view.readable.load(SeqCst));
                }
                view.paged_bytes
                    .fetch_add(if fills_pages { bytes.len() as u64 } else { 0 }, SeqCst);
                Ok(bytes)
            }
            Handle::Write(open) => {
                let view = self.inodes.lock().get(ino)?.view();
                if fills_pages && view.is_some_and(|view| view.lineage.has_ended()) {
                    return Err(Kind::Stale.because("readers of another version have the pages"));
                }
                open.writer.read(offset, size).await
            }
            Handle::Ticket(ticket) => ticket.read(offset, size).await,
            Handle::Control(exchange) => Ok(self.control.answer(who, exchange, size).await),
            Handle::Directory(_) => Err(Kind::IsDirectory.into()),
        }
    }

    /// If it `appends`, it writes at the true end, though the kernel believes that to be `offset`.
    pub async fn write(
        &self,
        (ino, id): (Ino, HandleId),
        offset: u64,
        appends: bool,
        data: Bytes,
    ) -> Result<()> {
        let (end, offset) = (offset + data.len() as u64, (!appends).then_some(offset));
        match &*self.handles.get(id)? {
            Handle::Write(Writing { writer, who, .. }) => {
                self.overriding_mode(who, ino, || writer.write(offset, data.clone())).await?;
                self.inodes.lock().get(ino)?.kernel_len.write(end);
                self.following().settle_readers(who, ino).await;
                Ok(())
            }
            Handle::Ticket(ticket) => ticket.write(offset, data).await,
            Handle::Control(exchange) => exchange.lock().await.receive(&data),
            _ => Err(Kind::BadHandle.into()),
        }
    }

    pub async fn flush(&self, id: HandleId) -> Result<()> {
        match &*self.handles.get(id)? {
            Handle::Write(open) => open.writer.commit(Commit::Flush).await,
            _ => Ok(()),
        }
    }

    /// As in POSIX, any descriptor of the file will do.
    pub async fn sync(&self, ino: Ino) -> Result<()> {
        match self.writer_of(ino) {
            Some(writer) => writer.commit(Commit::Durable).await,
            None => Ok(()),
        }
    }

    pub async fn release(&self, ino: Ino, id: HandleId) -> Result<()> {
        let handle = self.handles.remove(id)?;
        match &*handle {
            Handle::Write(open) => {
                let writer = open.writer.clone();
                drop(handle);
                return writer.commit(Commit::Flush).await;
            }
            Handle::Read(_, follower) => {
                self.opens().leave(ino, follower.cached.as_ref().map(|(guard, _)| guard))?;
            }
            _ => return Ok(()),
        }
        drop(handle);
        self.inodes.lock().get(ino)?.tidy();
        Ok(())
    }
}
