//! Reading a view, and going on into appended bytes.
//!
//! The kernel takes a short read for a hole, and pads a file's last page with zeros. So a view grows
//! in this order: the bytes become readable, the old last page is dropped, those who hold it get
//! time to finish, and only then is the length shown.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use futures::future::OptionFuture;
use parking_lot::Mutex;

use super::backend::Backend;
use super::backing::Backing;
use super::ino::Ino;
use super::inodes::{Inode, Inodes};
use super::kernel::Kernel;
use super::lineage::Lineage;
use super::paths::Paths;
use super::reader::Reader;
use super::view::{Follower, View, changed};
use crate::cache::Origin;
use crate::store::Source;
use crate::{Caller, Kind, Result};

/// The most that one `stat` waits to have added to a backing file.
const LARGEST_STEP: u64 = 8 << 20;

pub struct Following<'a> {
    pub backend: &'a Arc<Backend>,
    pub inodes: &'a Mutex<Inodes>,
    pub paths: &'a Paths,
    pub kernel: Option<&'a dyn Kernel>,
}

impl Following<'_> {
    pub async fn origin(&self, who: &Caller, ino: Ino) -> Origin {
        let path = || self.inodes.lock().path(ino).unwrap_or_default();
        self.backend.origin(who, || self.backend.store.uri_of(&path())).await
    }

    pub async fn read(
        &self,
        ino: Ino,
        view: &View,
        follower: &Follower,
        offset: u64,
        size: u32,
    ) -> Result<Vec<u8>> {
        view.check()?;
        let range = offset..view.readable.load(SeqCst).clamp(offset, offset + u64::from(size));
        let size = (range.end - range.start) as u32;
        if let Some(backing) = &view.backing {
            return backing.read(range, size).await;
        }
        if let Some((guard, _)) = follower.cached.as_ref().filter(|(_, len)| range.end <= *len)
            && guard.is_sound_in(range.clone())
            && let Ok(bytes) = guard.read(range.clone()).await
        {
            self.backend.cache.count_served(follower.tenant, true, size.into());
            return Ok(bytes);
        }
        let reader = follower.reader.lock().clone();
        if let Some(reader) =
            reader.filter(|its| size == 0 || range.end <= its.version().layout.len)
        {
            match reader.read(offset, size).await {
                Err(error) if error.kind == Kind::Stale => {}
                outcome => return outcome,
            }
        }
        self.read_tip(ino, &view.lineage, follower, range).await
    }

    /// Reads from the lineage's newest version, while its writer waits.
    async fn read_tip(
        &self,
        ino: Ino,
        lineage: &Lineage,
        follower: &Follower,
        range: Range<u64>,
    ) -> Result<Vec<u8>> {
        let size = (range.end - range.start) as u32;
        loop {
            let path = self.paths.of(ino).await;
            let writer = lineage.tip().writer;
            let alive = writer.as_ref().and_then(Weak::upgrade).filter(|_| !lineage.has_ended());
            let _paused = OptionFuture::from(alive.as_ref().map(|its| its.hold_still())).await;
            let tip = lineage.tip();
            let read = async {
                match &tip.spool {
                    _ if tip.has_ended => return Err(changed()),
                    Some(spool) => return spool.read(range.start, size).await,
                    None => {}
                }
                let source = self.backend.store.open(&follower.who, &path?).await;
                let source = source.map_err(|error| error.reading(Kind::NotFound, Kind::Stale))?;
                if !tip.is(source.version()) {
                    return Err(changed());
                }
                let origin = self.origin(&follower.who, ino).await;
                let reader = Arc::new(Reader::new(self.backend, origin, source).without_fetching());
                *follower.reader.lock() = Some(reader.clone());
                reader.read(range.start, size).await
            };
            match read.await {
                // A writer that has come meanwhile was not waiting.
                Err(_) if !lineage.is_written_by(&writer) => {}
                outcome => return outcome,
            }
        }
    }

    /// Lengthens a view by what has been appended, which `who` may have to read.
    pub async fn catch_up(&self, who: &Caller, ino: Ino, view: &View) {
        let _turn = view.resizing.lock().await;
        let Some(len) = self.grow(who, ino, view).await else { return };
        // Having dropped pages, the kernel ignores the length in the answer that it is waiting for.
        if view.backing.is_none()
            && let follower = Follower::new(who, None)
            && let Ok(last) = self.read_tip(ino, &view.lineage, &follower, len - 1..len).await
        {
            self.force_length(ino, len, last).await;
        }
    }

    /// Call when a reader has opened `source`. If the kernel has a shorter length, only `read` and
    /// `stat` would ask for the new one.
    pub async fn show_length(
        &self,
        who: &Caller,
        ino: Ino,
        view: &View,
        source: Arc<dyn Source>,
    ) -> Result<()> {
        let len = source.version().layout.len;
        if self.inodes.lock().get(ino)?.kernel_len.may_be_below(len) {
            let origin = self.origin(who, ino).await;
            let reader = Reader::new(self.backend, origin, source).without_fetching().uncounted();
            let last = self.read(ino, view, &Follower::new(who, Some(reader)), len - 1, 1).await?;
            // The lineage has ended before the view could catch up.
            if last.is_empty() {
                return Err(changed());
            }
            self.force_length(ino, len, last).await;
            self.kernel.inspect(|kernel| kernel.forget_attributes(ino));
        }
        Ok(())
    }

    /// The kernel always takes a greater length from a file's `last` byte, though not from no bytes.
    async fn force_length(&self, ino: Ino, len: u64, last: Vec<u8>) {
        if let Some(kernel) = self.kernel {
            let _ = kernel.store(ino, len - 1, last).await;
        }
        if let Ok(inode) = self.inodes.lock().get(ino) {
            inode.kernel_len.forced(len);
        }
    }

    /// Call after a write or truncation through `ino`, and before the kernel hears of it, since it
    /// will give the new length to the inode's readers too.
    pub async fn settle_readers(&self, who: &Caller, ino: Ino) {
        let Some(view) = self.inodes.lock().get(ino).ok().and_then(|inode| inode.view()) else {
            return;
        };
        let _turn = view.resizing.lock().await;
        self.grow(who, ino, &view).await;
        // A write may have come just before a truncation through another inode.
        let is_overrun = |inode: &mut Inode| inode.kernel_len.most() > view.lineage.tip().len;
        let is_other =
            view.lineage.has_ended() || self.inodes.lock().get(ino).is_ok_and(is_overrun);
        if is_other && view.make_stale() {
            self.inodes.lock().retire(ino);
            self.forget_pages(ino, 0).await;
        }
    }

    /// Returns the new length, if there is one.
    async fn grow(&self, who: &Caller, ino: Ino, view: &View) -> Option<u64> {
        let (shown, tip) = (view.len(), view.lineage.tip());
        let len = match &view.backing {
            _ if tip.len <= shown || tip.has_ended => return None,
            Some(backing) => self.fill(who, ino, &view.lineage, backing, tip.len).await,
            None => tip.len,
        };
        self.inodes.lock().get(ino).ok()?.kernel_len.tell(len);
        view.readable.store(len, SeqCst);
        self.forget_pages(ino, shown).await;
        if view.backing.is_none() {
            view.stragglers.wait(shown).await;
        }
        view.shown.store(len, SeqCst);
        Some(len)
    }

    /// Brings a backing file nearer to `len`, and returns the length that it has then.
    async fn fill(
        &self,
        who: &Caller,
        ino: Ino,
        lineage: &Lineage,
        backing: &Backing,
        len: u64,
    ) -> u64 {
        let mut filled = backing.len.lock().await;
        let (start, end) = (*filled, len.min(*filled + LARGEST_STEP));
        if start < end {
            let append = async {
                let data =
                    self.read_tip(ino, lineage, &Follower::new(who, None), start..end).await?;
                backing.guard.append(start, data.into()).await
            };
            match append.await {
                Ok(()) => *filled = end,
                Err(error) => tracing::debug!("a reader cannot follow its file: {error}"),
            }
        }
        *filled
    }

    async fn forget_pages(&self, ino: Ino, from: u64) {
        if let Some(kernel) = self.kernel {
            let _ = kernel.forget_pages(ino, from).await;
        }
    }
}
