//! Opening, reading, writing and closing.

use std::ffi::OsStr;
use std::sync::{Arc, Weak};
use std::time::Instant;

use bytes::Bytes;
use futures::future::OptionFuture;
use rustix::fs::OFlags;

use super::backing::Backing;
use super::control::Purpose;
use super::inodes::{Inodes, Readers};
use super::lineage::Lineage;
use super::reader::Reader;
use super::view::{Follower, View};
use super::writer::{Commit, Writer, Writing};
use super::{FileSystem, Handle, HandleId, Ino, Opened, Route, Stat};
use crate::cache::Guard;
use crate::store::{NewMode, Version};
use crate::{Caller, Error, Kind, Result};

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
                    false => self.open_for_reading(who, ino).await,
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
        if writes != matches!(ticket.purpose, Purpose::Copy(_)) {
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

    /// The kernel answers ESTALE by looking the name up again, and gets a new inode.
    fn start_over(&self, ino: Ino) -> Error {
        self.inodes.lock().retire(ino);
        self.kernel(|kernel| kernel.forget_attributes(ino));
        Kind::Stale.because("the inode is in use for another version")
    }

    /// The same, for an inode that is being written when another file has taken its name.
    fn start_over_detached(&self, ino: Ino) -> Error {
        self.inodes.lock().detach(ino);
        self.start_over(ino)
    }

    async fn open_for_reading(&self, who: &Caller, ino: Ino) -> Result<Opened> {
        if let Some(opened) = self.open_trusted(who, ino).await {
            return Ok(opened);
        }
        loop {
            let path = self.paths.own(who.pid, ino).await?;
            let known = self.inodes.lock().get(ino)?.writer.clone();
            let (asked, writer) = (Instant::now(), known.upgrade());
            // Only one who may read the file may make its writer wait.
            if let Some(writer) = &writer
                && let file_id = self.store().open(who, &path).await?.version().file_id
                && !writer.is_of(file_id).await
            {
                return Err(self.start_over_detached(ino));
            }
            let mut paused = OptionFuture::from(writer.as_ref().map(|its| its.pause())).await;
            let source = self.store().open(who, &path).await?;
            source.check_readable()?;
            let version = source.version().clone();
            let mut exposed = self.expose(who, ino, &version).await;
            let view = {
                let mut inodes = self.inodes.lock();
                let is_retired = inodes.is_retired(ino);
                let inode = inodes.get(ino)?;
                // A writer that has come meanwhile was not waiting.
                if !Weak::ptr_eq(&known, &inode.writer) {
                    continue;
                }
                let lineage = paused.as_ref().and_then(|paused| paused.lineage());
                let lineage = lineage.or_else(|| inode.lineage.upgrade());
                // Its successor's writer may have moved the lineage on, which must not end it.
                let has_moved = |its: &Arc<Lineage>| !its.has_ended() && !its.tip().is(&version);
                if is_retired && lineage.as_ref().is_some_and(has_moved) {
                    return Err(Kind::Stale.because("the inode is in use for another version"));
                }
                let lineage = lineage.inspect(|lineage| lineage.end_unless_at(Some(&version)));
                let may_trust = writer.is_none() && !is_retired && !self.metadata_ttl.is_zero();
                inode.allowed = may_trust.then(|| Box::new((who.uid, asked, version.clone())));
                join(&mut inodes, ino, &version, lineage, &mut exposed, true)
            };
            drop((path, exposed));
            let view = view.ok_or_else(|| self.start_over(ino))?;
            if let Some((mut paused, writer)) = paused.take().zip(writer.as_ref()) {
                paused.lead(&view.lineage);
                view.lineage.written_by(writer);
            }
            self.following().catch_up(who, ino, &view).await;
            let shown = self.following().show_length(who, ino, &view, source.clone()).await;
            let reader =
                view.backing.is_none().then(|| Reader::new(&self.backend, who.uid, source));
            let opened = self.opened_on(view, Follower::new(who, reader));
            // A new inode starts with the present length.
            if shown.is_err() {
                self.release(ino, opened.handle).await?;
                return Err(self.start_over(ino));
            }
            return Ok(opened);
        }
    }

    /// Opens by passthrough what the store has allowed `who` within the metadata's time to live.
    async fn open_trusted(&self, who: &Caller, ino: Ino) -> Option<Opened> {
        let trusted = |inodes: &mut Inodes| {
            let inode = inodes.get(ino).ok()?;
            let (uid, when, version) = inode.allowed.as_deref()?;
            let lineage = inode.lineage.upgrade();
            let is_trusted = *uid == who.uid
                && when.elapsed() < self.metadata_ttl
                && !inode.kernel_len.may_be_below(version.layout.len)
                && lineage.as_ref().is_none_or(|lineage| lineage.tip().is(version));
            is_trusted.then(|| (version.clone(), lineage))
        };
        let (wanted, _) = trusted(&mut self.inodes.lock())?;
        let mut exposed = self.expose(who, ino, &wanted).await;
        let mut inodes = self.inodes.lock();
        let (version, lineage) = trusted(&mut inodes).filter(|(now, _)| now.key == wanted.key)?;
        let view = join(&mut inodes, ino, &version, lineage, &mut exposed, false)?;
        Some(self.opened_on(view, Follower::new(who, None)))
    }

    /// The version's cached file, if the inode's next reader would be the first to be given it.
    async fn expose(&self, who: &Caller, ino: Ino, version: &Version) -> Option<Guard> {
        let is_wanted = self.status.has_passthrough() && {
            let mut inodes = self.inodes.lock();
            !inodes.is_written(ino) && inodes.get(ino).ok()?.readers.is_none()
        };
        is_wanted.then_some(())?;
        self.backend.cache.expose(version, self.backend.origin(who.uid)).await
    }

    fn opened_on(&self, view: Arc<View>, follower: Follower) -> Opened {
        let route = match &view.backing {
            Some(backing) => {
                self.backend.cache.count_served(true, view.len());
                Route::Kernel(backing.clone())
            }
            None => Route::PageCache,
        };
        self.status.count_open(view.backing.is_some());
        self.handles.open(Handle::Read(view, follower), route)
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
        let (mut failed, mut is_retry) = (Weak::new(), false);
        loop {
            let current = {
                let mut inodes = self.inodes.lock();
                let (was_retired, link) = (inodes.is_retired(ino), inodes.link(ino)?);
                is_retry |= inodes.retries.take(who.pid, &link, ino, truncates);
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
                        let writer = Writer::of_existing(&self.backend, who, sink, lineage);
                        inode.writer = Arc::downgrade(&writer);
                        return Ok(writer);
                    }
                }
            };
            let current = current.ok_or_else(|| self.start_over(ino))?;
            if !current.is_of(sink.target().file_id).await {
                return Err(self.start_over_detached(ino));
            }
            match current.share(who, sink).await? {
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
        let writer = Writer::of_new(&self.backend, who, sink);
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
                self.following().read(ino, view, follower, offset, size).await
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
            Handle::Read(..) => {}
            _ => return Ok(()),
        }
        let last = self.inodes.lock().get(ino)?.readers.take_if(|readers| {
            readers.count -= 1;
            readers.count == 0
        });
        // The cache has these bytes already, so the page cache would hold them a second time.
        if last.is_some_and(|readers| readers.view.backing.is_none() && !readers.view.is_stale()) {
            self.kernel(|kernel| drop(kernel.forget_pages(ino, 0)));
        }
        drop(handle);
        self.inodes.lock().get(ino)?.tidy();
        Ok(())
    }
}

/// Adds a reader of `version` to the inode, unless its other readers see something else. The
/// first one takes `exposed`, to read by passthrough.
fn join(
    inodes: &mut Inodes,
    ino: Ino,
    version: &Version,
    lineage: Option<Arc<Lineage>>,
    exposed: &mut Option<Guard>,
    may_page: bool,
) -> Option<Arc<View>> {
    let (len, is_written) = (version.layout.len, inodes.is_written(ino));
    let inode = inodes.get(ino).ok()?;
    if !inode.kernel_len.suits_reader_of(len) {
        return None;
    }
    let lineage = lineage.filter(|lineage| !lineage.has_ended());
    let lineage = lineage.unwrap_or_else(|| Lineage::starting_at(version, ino));
    let view = inode.view().unwrap_or_else(|| {
        let guard = exposed.take_if(|_| !is_written);
        let backing = guard.map(|guard| lineage.share(Backing::new(guard, len)));
        View::new(lineage.clone(), backing, len)
    });
    let fits =
        view.backing.as_ref().map_or(may_page, |its| view.len() == len && its.guard.is_sound());
    if !fits || !Arc::ptr_eq(&view.lineage, &lineage) {
        return None;
    }
    (inode.attr, inode.lineage) = (version.attr, Arc::downgrade(&lineage));
    inode.kernel_len.tell(len);
    inode.readers.get_or_insert_with(|| Readers { view: view.clone(), count: 0 }).count += 1;
    Some(view)
}
