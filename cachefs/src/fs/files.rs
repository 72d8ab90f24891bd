//! Opening, reading, writing and closing.

use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bytes::Bytes;
use rustix::fs::OFlags;

use super::inodes::{Inodes, Readers};
use super::reader::Reader;
use super::writer::{Commit, Writer};
use super::{Backing, FileSystem, Handle, HandleId, Ino, Opened, Route};
use crate::store::{Attr, Source, Version};
use crate::{Caller, Error, Kind, Result};

/// The kernel answers ESTALE by looking the name up again, and gets a new inode.
fn start_over(inodes: &mut Inodes, ino: Ino) -> Error {
    inodes.detach(ino);
    Kind::Stale.because("the inode is in use for another version")
}

impl FileSystem {
    pub async fn open(&self, who: &Caller, ino: Ino, flags: OFlags) -> Result<Opened> {
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
        match ino {
            Ino::CONTROL => Ok(self.opened(Handle::Control(Default::default()), Route::Stream)),
            _ if !ino.is_in_store() => self.open_ticket(who, ino, writes),
            _ if writes => self.open_for_writing(who, ino, flags).await,
            _ => self.open_for_reading(who, ino).await,
        }
    }

    async fn open_for_reading(&self, who: &Caller, ino: Ino) -> Result<Opened> {
        let (path, writer) = {
            let mut inodes = self.inodes.lock();
            let inode = inodes.get(ino)?;
            let writer = inode.writer.upgrade();
            if let Some((uid, when, version)) = inode.allowed.clone()
                && uid == who.uid
                && when.elapsed() < self.metadata_ttl
                && let Some(opened) = self.bind(&mut inodes, ino, &version, None)?
            {
                return Ok(opened);
            }
            (inodes.path(ino)?, writer)
        };
        let asked = Instant::now();
        let mut source = self.store().open(who, &path).await?;
        if let Some(writer) = writer.filter(|writer| writer.uncommitted_len().is_some()) {
            writer.commit(Commit::Flush).await?;
            source = self.store().open(who, &path).await?;
        }
        source.check_readable()?;
        let version = source.version().clone();
        let (opened, known_len) = {
            let mut inodes = self.inodes.lock();
            let known_len = inodes.get(ino)?.attr.len;
            let opened = self.bind(&mut inodes, ino, &version, Some(source))?.ok_or(Kind::Stale)?;
            inodes.get(ino)?.allowed = Some((who.uid, asked, version.clone()));
            (opened, known_len)
        };
        if known_len != version.layout.len {
            self.kernel(|kernel| kernel.forget_attributes(ino));
        }
        Ok(opened)
    }

    /// Adds a reader of `version` to the inode. Without a source, only passthrough will do.
    fn bind(
        &self,
        inodes: &mut Inodes,
        ino: Ino,
        version: &Version,
        source: Option<Arc<dyn Source>>,
    ) -> Result<Option<Opened>> {
        let inode = inodes.get(ino)?;
        let written = inode.writer.strong_count() > 0;
        let reader = source.map(|source| Reader::new(&self.backend.cache, source));
        let backing = match &inode.readers {
            Some(readers) if readers.key == version.key => readers.backing.clone(),
            // The writer needs this inode, so the newcomer stays out of its page cache instead.
            Some(_) if written => {
                return Ok(reader.map(|reader| self.opened(Handle::Direct(reader), Route::Direct)));
            }
            Some(_) => return Err(start_over(inodes, ino)),
            None if written || !self.passthrough.load(Relaxed) => None,
            None => self.backend.cache.expose(version).map(Backing::new),
        };
        let (handle, route) = match (&backing, reader) {
            (Some(backing), _) => {
                self.passthrough_opens.fetch_add(1, Relaxed);
                self.backend.cache.count_served(true, version.layout.len);
                (Handle::Hit(backing.clone(), version.layout.len), Route::Kernel(backing.clone()))
            }
            (None, Some(reader)) => {
                self.daemon_opens.fetch_add(1, Relaxed);
                (Handle::Paged(reader), Route::PageCache)
            }
            (None, None) => return Ok(None),
        };
        inode.attr = version.attr;
        inode.readers.get_or_insert(Readers { key: version.key, count: 0, backing }).count += 1;
        Ok(Some(self.opened(handle, route)))
    }

    /// The inode's writer, once the store has let `who` write.
    pub(super) async fn writer_for(&self, who: &Caller, ino: Ino) -> Result<Arc<Writer>> {
        let mut sink = self.store().open_sink(who, &self.path(ino)?).await?;
        let mut unfit = None;
        loop {
            let current = {
                let mut inodes = self.inodes.lock();
                let inode = inodes.get(ino)?;
                inode.allowed = None;
                let tried =
                    |writer: &Arc<_>| unfit.as_ref().is_some_and(|u| Arc::ptr_eq(u, writer));
                match inode.writer.upgrade().filter(|writer| !tried(writer)) {
                    Some(current) => current,
                    None if inode.readers.is_some() => return Err(start_over(&mut inodes, ino)),
                    None => {
                        let writer = Arc::new(Writer::of_existing(&self.backend, who, sink));
                        inode.writer = Arc::downgrade(&writer);
                        return Ok(writer);
                    }
                }
            };
            match current.share(who, sink).await? {
                None => return Ok(current),
                Some(refused) => (sink, unfit) = (refused, Some(current)),
            }
        }
    }

    async fn open_for_writing(&self, who: &Caller, ino: Ino, flags: OFlags) -> Result<Opened> {
        if !flags.contains(OFlags::WRONLY) {
            self.store().open(who, &self.path(ino)?).await?;
        }
        let writer = self.writer_for(who, ino).await?;
        if flags.contains(OFlags::TRUNC) {
            writer.truncate(0).await?;
        }
        Ok(self.opened(Handle::Write(writer), Route::Write))
    }

    pub async fn create(
        &self,
        who: &Caller,
        parent: Ino,
        name: &OsStr,
        mode: u16,
        flags: OFlags,
    ) -> Result<(Ino, Attr, Opened)> {
        let path = self.child_path(parent, name)?;
        let sink = self.store().create(who, &path, mode).await.map_err(|error| {
            // Another client has just made it. The kernel will look again, and open that.
            let race = if flags.contains(OFlags::EXCL) { Kind::Exists } else { Kind::Stale };
            error.reading(Kind::Exists, race)
        })?;
        let writer = Arc::new(Writer::of_new(&self.backend, who, sink, mode));
        let attr = match self.store().stat(who, &path).await {
            Ok(attr) => attr,
            Err(error) => return writer.commit(Commit::Final).await.and(Err(error)),
        };
        let mut inodes = self.inodes.lock();
        inodes.unlink(parent, name);
        let (ino, attr) = inodes.remember(parent, name, attr);
        inodes.get(ino)?.writer = Arc::downgrade(&writer);
        Ok((ino, attr, self.opened(Handle::Write(writer), Route::Write)))
    }

    pub async fn read(
        &self,
        who: &Caller,
        id: HandleId,
        offset: u64,
        size: u32,
    ) -> Result<Vec<u8>> {
        match &*self.handle(id)? {
            Handle::Paged(reader) | Handle::Direct(reader) => reader.read(offset, size).await,
            Handle::Hit(backing, len) => backing.read(offset..*len, size).await,
            Handle::Write(writer) => writer.reader().await?.read(offset, size).await,
            Handle::Ticket(ticket) => ticket.read(offset, size).await,
            Handle::Control(exchange) => Ok(self.answer(who, exchange, size).await),
            Handle::Directory(_) => Err(Kind::IsDirectory.into()),
        }
    }

    /// With no `offset`, writes at the end, wherever the kernel believes that to be.
    pub async fn write(&self, id: HandleId, offset: Option<u64>, data: Bytes) -> Result<()> {
        match &*self.handle(id)? {
            Handle::Write(writer) => writer.write(offset, data).await,
            Handle::Ticket(ticket) => ticket.write(offset, &data).await,
            Handle::Control(exchange) => exchange.lock().await.receive(&data),
            _ => Err(Kind::BadHandle.into()),
        }
    }

    pub async fn flush(&self, id: HandleId) -> Result<()> {
        match self.handle(id)?.writer() {
            Some(writer) => writer.commit(Commit::Flush).await,
            None => Ok(()),
        }
    }

    /// As in POSIX, any descriptor of the file will do.
    pub async fn sync(&self, ino: Ino) -> Result<()> {
        let writer = self.inodes.lock().get(ino).ok().and_then(|inode| inode.writer.upgrade());
        match writer {
            Some(writer) => writer.commit(Commit::Durable).await,
            None => Ok(()),
        }
    }

    pub async fn release(&self, ino: Ino, id: HandleId) -> Result<()> {
        let (_, handle) = self.handles.remove(&id).ok_or(Kind::BadHandle)?;
        match &*handle {
            Handle::Write(writer) => return writer.commit(Commit::Final).await,
            Handle::Paged(_) | Handle::Hit(..) => {}
            _ => return Ok(()),
        }
        let last = self.inodes.lock().get(ino)?.readers.take_if(|readers| {
            readers.count -= 1;
            readers.count == 0
        });
        // The cache has these bytes already, so the page cache would hold them a second time.
        if last.is_some_and(|readers| readers.backing.is_none()) {
            self.kernel(|kernel| kernel.forget_pages(ino));
        }
        Ok(())
    }
}
