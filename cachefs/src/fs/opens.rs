//! How a reader joins an inode's view, and leaves it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::OptionFuture;

use super::backing::Backing;
use super::following::Following;
use super::handles::{Handle, Handles, Opened, Route};
use super::ino::Ino;
use super::inodes::{Inodes, Readers};
use super::lineage::Lineage;
use super::reader::Reader;
use super::status::Status;
use super::view::{Follower, View};
use crate::cache::{Guard, Origin};
use crate::store::Version;
use crate::{Caller, Error, Kind, Result};

pub struct Opens<'a> {
    pub following: Following<'a>,
    pub status: &'a Status,
    pub handles: &'a Handles,
    pub metadata_ttl: Duration,
}

/// What the cache has of a version that is being opened.
enum Cached {
    /// Or it is of no use to this reader.
    NotAll,
    ForKernel(Guard),
    ForDaemon(Guard),
}

impl Opens<'_> {
    fn inodes(&self) -> parking_lot::MutexGuard<'_, Inodes> {
        self.following.inodes.lock()
    }

    /// The kernel answers ESTALE by looking the name up again, and gets a new inode.
    pub fn start_over(&self, ino: Ino) -> Error {
        self.inodes().retire(ino);
        self.following.kernel.inspect(|kernel| kernel.forget_attributes(ino));
        Kind::Stale.because("the inode is in use for another version")
    }

    /// The same, for an inode that is being written when another file has taken its name.
    pub fn start_over_detached(&self, ino: Ino) -> Error {
        self.inodes().detach(ino);
        self.start_over(ino)
    }

    pub async fn open(&self, who: &Caller, ino: Ino) -> Result<Opened> {
        if let Some(opened) = self.open_trusted(who, ino).await {
            return Ok(opened);
        }
        let Following { backend, paths, .. } = self.following;
        loop {
            let path = paths.own(who.pid, ino).await?;
            let known = self.inodes().get(ino)?.writer.clone();
            let (asked, writer) = (Instant::now(), known.upgrade());
            // Only one who may read the file may make its writer wait.
            if let Some(writer) = &writer
                && let file_id = backend.store.open(who, &path).await?.version().file_id
                && !writer.is_of(file_id).await
            {
                return Err(self.start_over_detached(ino));
            }
            let mut paused = OptionFuture::from(writer.as_ref().map(|its| its.pause())).await;
            let source = backend.store.open(who, &path).await?;
            source.check_readable()?;
            let version = source.version().clone();
            let origin = self.following.origin(who, ino).await;
            let mut cached = self.cached(origin, ino, &version).await;
            let view = {
                let mut inodes = self.inodes();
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
                join(&mut inodes, ino, &version, lineage, &mut cached, true)
            };
            let cached = cached.for_daemon(&version);
            drop(path);
            let view = view.ok_or_else(|| self.start_over(ino))?;
            if let Some((mut paused, writer)) = paused.take().zip(writer.as_ref()) {
                paused.lead(&view.lineage);
                view.lineage.written_by(Arc::downgrade(writer));
            }
            self.following.catch_up(who, ino, &view).await;
            if self.following.show_length(who, ino, &view, source.clone()).await.is_err() {
                // A new inode starts with the present length.
                self.leave(ino, None)?;
                return Err(self.start_over(ino));
            }
            let reader = view.backing.is_none().then(|| Reader::new(backend, origin, source));
            let tenant = origin.treatment.tenant;
            return Ok(
                self.opened_on(view, Follower { cached, tenant, ..Follower::new(who, reader) })
            );
        }
    }

    /// Opens a wholly cached file that the store has allowed `who` within the metadata's time to live.
    async fn open_trusted(&self, who: &Caller, ino: Ino) -> Option<Opened> {
        let trusted = |inodes: &mut Inodes| {
            let inode = inodes.get(ino).ok()?;
            let (uid, when, version) = inode.allowed.as_deref()?;
            let lineage = inode.lineage.upgrade();
            let is_trusted = *uid == who.uid
                && when.elapsed() < self.metadata_ttl
                && !inode.kernel_len.may_be_below(version.layout.len)
                && inode.view().is_none_or(|view| view.len() == version.layout.len)
                && lineage.as_ref().is_none_or(|lineage| lineage.tip().is(version));
            is_trusted.then(|| (version.clone(), lineage))
        };
        let (wanted, _) = trusted(&mut self.inodes())?;
        let origin = self.following.origin(who, ino).await;
        let mut cached = self.cached(origin, ino, &wanted).await;
        let (mut inodes, may_page) = (self.inodes(), matches!(cached, Cached::ForDaemon(_)));
        let (version, lineage) = trusted(&mut inodes).filter(|(now, _)| now.key == wanted.key)?;
        let view = join(&mut inodes, ino, &version, lineage, &mut cached, may_page)?;
        let (cached, tenant) = (cached.for_daemon(&version), origin.treatment.tenant);
        Some(self.opened_on(view, Follower { cached, tenant, ..Follower::new(who, None) }))
    }

    /// The kernel is given a cached file only for an inode's first reader.
    async fn cached(&self, origin: Origin, ino: Ino, version: &Version) -> Cached {
        let (is_written, is_read) = {
            let mut inodes = self.inodes();
            (inodes.is_written(ino), inodes.get(ino).is_ok_and(|inode| inode.readers.is_some()))
        };
        let (cache, content) = (&self.following.backend.cache, version.content());
        let cached = match self.status.has_passthrough() {
            _ if is_written => None,
            true if is_read => None,
            true => cache.expose(content, origin).await.map(Cached::ForKernel),
            false => cache.get_whole(content, origin).await.map(Cached::ForDaemon),
        };
        cached.unwrap_or(Cached::NotAll)
    }

    fn opened_on(&self, view: Arc<View>, follower: Follower) -> Opened {
        let (route, served) = match &view.backing {
            Some(backing) => (Route::Kernel(backing.clone()), view.len()),
            None if follower.cached.is_none() => (Route::PageCache { is_kept: false }, 0),
            None => {
                (Route::PageCache { is_kept: view.kept_bytes > 0 }, view.kept_bytes.min(view.len()))
            }
        };
        self.following.backend.cache.assume_served(follower.tenant, served);
        self.status.count_open(view.backing.is_some());
        self.handles.open(Handle::Read(view, follower), route)
    }

    /// `cached` is the whole file, if the reader has held that.
    pub fn leave(&self, ino: Ino, cached: Option<&Guard>) -> Result<()> {
        let room = cached.filter(|guard| guard.is_sound()).map_or(0, |_| self.room_for_pages());
        let mut inodes = self.inodes();
        let last = inodes.get(ino)?.readers.take_if(|readers| {
            readers.count -= 1;
            readers.count == 0
        });
        let Some(view) = last.map(|readers| readers.view) else { return Ok(()) };
        let kept = view.pages().filter(|&(_, bytes)| bytes <= room && !inodes.is_written(ino));
        kept.inspect(|&(key, bytes)| inodes.kept_pages.keep(ino, key, bytes));
        drop(inodes);
        if kept.is_some() {
            self.fit_kept_pages(Vec::new());
        } else if view.backing.is_none() && !view.is_stale() {
            // The cache has these bytes already, so the page cache would hold them a second time.
            self.following.kernel.inspect(|kernel| drop(kernel.forget_pages(ino, 0)));
        }
        Ok(())
    }

    /// Drops the kept pages of what has left the cache, and those that no longer have room.
    pub fn review_kept_pages(&self) {
        let (cache, mut kept) = (&self.following.backend.cache, self.inodes().kept_pages.all());
        kept.retain(|&(_, key, _)| !cache.has_all(key));
        self.fit_kept_pages(kept.into_iter().map(|(ino, ..)| ino).collect());
    }

    fn room_for_pages(&self) -> u64 {
        let cache = &self.following.backend.cache;
        if cache.is_bypassed() { 0 } else { cache.free_memory() }
    }

    fn fit_kept_pages(&self, mut dropped: Vec<Ino>) {
        let room = self.room_for_pages();
        {
            let kept = &mut self.inodes().kept_pages;
            dropped.retain(|&ino| kept.take(ino).is_some());
            dropped.extend(kept.fit(room));
            self.status.kept_page_bytes.store(kept.bytes(), Relaxed);
        }
        if let Some(kernel) = self.following.kernel.filter(|_| !dropped.is_empty()) {
            kernel.forget_files(dropped);
        }
    }
}

impl Cached {
    fn for_daemon(self, version: &Version) -> Option<(Guard, u64)> {
        let Cached::ForDaemon(guard) = self else { return None };
        Some((guard, version.layout.len))
    }

    fn take_for_kernel(&mut self) -> Option<Guard> {
        match std::mem::replace(self, Cached::NotAll) {
            Cached::ForKernel(guard) => Some(guard),
            other => {
                *self = other;
                None
            }
        }
    }
}

/// Adds a reader of `version` to the inode, unless its other readers see something else. The
/// first one decides whether they read by passthrough, or from pages that have been kept.
fn join(
    inodes: &mut Inodes,
    ino: Ino,
    version: &Version,
    lineage: Option<Arc<Lineage>>,
    cached: &mut Cached,
    may_page: bool,
) -> Option<Arc<View>> {
    let (len, is_written) = (version.layout.len, inodes.is_written(ino));
    if !inodes.get(ino).ok()?.kernel_len.suits_reader_of(len) {
        return None;
    }
    let lineage = lineage.filter(|lineage| !lineage.has_ended());
    let lineage = lineage.unwrap_or_else(|| Lineage::starting_at(version, ino));
    let view = inodes.get(ino).ok()?.view().unwrap_or_else(|| {
        let is_cached = matches!(cached, Cached::ForDaemon(_)) && !is_written;
        let kept = inodes.kept_pages.take(ino).filter(|&(key, _)| is_cached && key == version.key);
        let guard = (!is_written).then(|| cached.take_for_kernel()).flatten();
        let backing = guard.map(|guard| lineage.share(Backing::new(guard, len)));
        View::new(lineage.clone(), backing, version, kept.map_or(0, |(_, bytes)| bytes))
    });
    let fits =
        view.backing.as_ref().map_or(may_page, |its| view.len() == len && its.guard.is_sound());
    if !fits || !Arc::ptr_eq(&view.lineage, &lineage) {
        return None;
    }
    let inode = inodes.get(ino).ok()?;
    (inode.attr, inode.lineage) = (version.attr, Arc::downgrade(&lineage));
    inode.kernel_len.tell(len);
    let first = || Readers { view: view.clone(), count: 0 };
    inode.readers.get_or_insert_with(first).count += 1;
    Some(view)
}
