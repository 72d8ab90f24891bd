//! Writing one file: through to the store, with a copy for the Variant region.
//!
//! A file grows only at its end. `commit` completes it in the store, and a later write opens it
//! again. After a failure that may have lost bytes, every later call fails too, so that `close`
//! cannot report success.

mod background;
mod saved;
mod unlinked;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use parking_lot::Mutex;
use rustix::fs::OFlags;

use self::background::BackgroundDraft;
pub use self::saved::SavedWriter;
use super::backend::Backend;
use super::lineage::{Appender, Lineage};
use super::reader::Reader;
use super::spool::Spool;
use crate::cache::{Draft, Origin};
use crate::store::{Layout, Sink};
use crate::{Caller, Error, Kind, Result};

/// The most zeros that one seek past the end, or one lengthening truncate, may add.
const MAX_GAP: u64 = 1 << 30;
static ZEROS: [u8; 1 << 16] = [0; 1 << 16];

pub struct Writer {
    backend: Arc<Backend>,
    /// The file's id, and the one before: a store may truncate a file by replacing it.
    file_ids: Mutex<[u64; 2]>,
    /// The file's length, and whether the store knows it.
    len: Mutex<(u64, bool)>,
    /// The handles that are open for reading too.
    reading_handles: AtomicUsize,
    state: tokio::sync::Mutex<State>,
}

struct State {
    sink: Box<dyn Sink>,
    /// Who opened the sink.
    who: Caller,
    origin: Origin,
    has_written: bool,
    /// Present from the sink's `begin` to its `commit`.
    draft: Option<BackgroundDraft>,
    /// Takes the place of the sink once the file has been unlinked.
    spool: Option<Arc<Spool>>,
    /// That of the file's readers on this mount.
    lineage: Weak<Lineage>,
    failure: Option<Error>,
    reader: Option<Reader>,
}

impl State {
    fn tell_readers(&self, tell: impl FnOnce(&Lineage)) {
        self.lineage.upgrade().inspect(|lineage| tell(lineage));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Commit {
    Flush,
    Durable,
}

/// One handle that is open for writing.
pub struct Writing {
    pub writer: Arc<Writer>,
    /// Who opened it.
    pub who: Caller,
    pub reads: bool,
}

impl Writing {
    pub fn new(writer: Arc<Writer>, who: &Caller, flags: OFlags) -> Self {
        let reads = !flags.contains(OFlags::WRONLY);
        writer.reading_handles.fetch_add(reads.into(), Relaxed);
        Writing { writer, who: who.clone(), reads }
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        self.writer.reading_handles.fetch_sub(self.reads.into(), Relaxed);
    }
}

/// While this lasts, the store has all that has been written, and nothing more is.
pub struct Paused<'a>(tokio::sync::MutexGuard<'a, State>);

impl Paused<'_> {
    pub fn lineage(&self) -> Option<Arc<Lineage>> {
        self.0.lineage.upgrade()
    }

    pub fn lead(&mut self, lineage: &Arc<Lineage>) {
        self.0.lineage = Arc::downgrade(lineage);
    }
}

impl Appender for Writer {
    fn hold_still(&self) -> BoxFuture<'_, Box<dyn Send + '_>> {
        self.pause().map(|paused| Box::new(paused) as _).boxed()
    }
}

impl Writer {
    fn new(
        backend: &Arc<Backend>,
        (who, origin): (&Caller, Origin),
        sink: Box<dyn Sink>,
        draft: Option<Draft>,
        lineage: Weak<Lineage>,
    ) -> Arc<Self> {
        let target = sink.target();
        let state = State {
            sink,
            who: who.clone(),
            origin,
            has_written: false,
            draft: draft.map(BackgroundDraft::from),
            spool: None,
            lineage,
            failure: None,
            reader: None,
        };
        Arc::new(Writer {
            file_ids: Mutex::new([target.file_id; 2]),
            backend: backend.clone(),
            len: Mutex::new((target.layout.len, true)),
            reading_handles: AtomicUsize::new(0),
            state: state.into(),
        })
    }

    pub fn of_existing(
        backend: &Arc<Backend>,
        (who, origin): (&Caller, Origin),
        sink: Box<dyn Sink>,
        lineage: Option<Arc<Lineage>>,
    ) -> Arc<Self> {
        let led = lineage.as_ref().map(Arc::downgrade).unwrap_or_default();
        let writer = Writer::new(backend, (who, origin), sink, None, led);
        lineage.inspect(|lineage| lineage.written_by(Arc::downgrade(&writer)));
        writer
    }

    pub fn of_new(
        backend: &Arc<Backend>,
        (who, origin): (&Caller, Origin),
        sink: Box<dyn Sink>,
    ) -> Arc<Self> {
        let draft = backend.cache.draft(sink.target().layout, origin);
        Writer::new(backend, (who, origin), sink, Some(draft), Weak::new())
    }

    pub async fn is_of(&self, file_id: u64) -> bool {
        let is_known = || self.file_ids.lock().contains(&file_id);
        // The lock waits for a truncation that is under way.
        is_known() || self.state.lock().map(|_| is_known()).await
    }

    pub fn len(&self) -> u64 {
        self.len.lock().0
    }

    /// The file's length while the store does not know it.
    pub fn uncommitted_len(&self) -> Option<u64> {
        let (len, is_committed) = *self.len.lock();
        (!is_committed).then_some(len)
    }

    /// Lets another open of the same file share this writer, since the store allows only one.
    /// Gives `sink` back if this writer has failed.
    pub async fn share(
        &self,
        (who, origin): (&Caller, Origin),
        sink: Box<dyn Sink>,
    ) -> Result<Option<Box<dyn Sink>>> {
        let Ok(mut state) = self.usable().await else { return Ok(Some(sink)) };
        let is_idle = state.draft.is_none() && state.spool.is_none();
        if is_idle && sink.target().file_id == state.sink.target().file_id {
            let layout = sink.source().await.map_or(sink.target().layout, |s| s.version().layout);
            self.len.lock().0 = layout.len;
            (state.sink, state.who, state.origin, state.reader) = (sink, who.clone(), origin, None);
        } else if state.origin.owner != origin.owner {
            return Err(Kind::Busy.because("another user is writing the file"));
        }
        Ok(None)
    }

    /// Writes at `offset`, or at the end if there is none.
    pub async fn write(&self, offset: Option<u64>, data: Bytes) -> Result<()> {
        let mut state = self.usable().await?;
        if let Some(spool) = &state.spool {
            return self.write_unlinked(&state, spool, offset, data).await;
        }
        self.extend_to(&mut state, offset).await?;
        self.append(&mut state, data).await
    }

    pub async fn commit(&self, how: Commit) -> Result<()> {
        self.complete(&mut *self.usable().await?, how).await
    }

    /// A failure is left for the writer's own handles to hear of.
    pub async fn pause(&self) -> Paused<'_> {
        let mut state = self.state.lock().await;
        let _ = self.complete(&mut state, Commit::Flush).await;
        Paused(state)
    }

    pub async fn truncate(&self, len: u64) -> Result<()> {
        let mut state = self.usable().await?;
        if let Some(spool) = &state.spool {
            return self.truncate_unlinked(&state, spool, len).await;
        }
        if len == self.len() && state.draft.is_some() {
            return Ok(());
        }
        self.complete(&mut state, Commit::Flush).await?;
        let old = state.sink.source().await.ok().map(|old| old.version().clone());
        let old_len = old.as_ref().map_or(self.len(), |old| old.layout.len);
        self.len.lock().0 = old_len;
        if len > old_len {
            self.extend_to(&mut state, Some(len)).await?;
            return self.complete(&mut state, Commit::Flush).await;
        }
        let old_id = state.sink.target().file_id;
        state.sink.truncate(len).await?;
        *self.file_ids.lock() = [state.sink.target().file_id, old_id];
        (self.len.lock().0, state.reader) = (len, None);
        let same = old.as_ref().filter(|_| len == old_len);
        if let (Some(old), None) = (&old, same) {
            self.backend.cache.discard(old.key);
        }
        if let Some(lineage) = state.lineage.upgrade() {
            lineage.end_unless_at(same);
            // Though the bytes are the same, the store may have a new key for them.
            if !lineage.has_ended()
                && let Ok(new) = state.sink.source().await
            {
                lineage.stored_as(new.version());
            }
        }
        Ok(())
    }

    /// Reads from everything written so far.
    pub async fn read(&self, offset: u64, size: u32) -> Result<Vec<u8>> {
        let mut state = self.usable().await?;
        if let Some(spool) = &state.spool {
            return spool.read(offset, size).await;
        }
        self.complete(&mut state, Commit::Flush).await?;
        let reader = match state.reader.take() {
            Some(reader) => reader,
            None => Reader::new(&self.backend, state.origin, state.sink.source().await?),
        };
        state.reader.insert(reader).read(offset, size).await
    }

    async fn usable(&self) -> Result<tokio::sync::MutexGuard<'_, State>> {
        let state = self.state.lock().await;
        state.failure.clone().map_or(Ok(state), Err)
    }

    /// Begins, and fills the file with zeros up to `offset`.
    async fn extend_to(&self, state: &mut State, offset: Option<u64>) -> Result<()> {
        let gap = |len: u64| match offset.unwrap_or(len).checked_sub(len) {
            None => Err(Kind::Unsupported.because("a file can be written only at its end")),
            Some(gap) if gap > MAX_GAP => Err(Kind::TooLarge.because("a hole is at most 1 GiB")),
            Some(gap) => Ok(gap),
        };
        gap(self.len())?;
        if state.draft.is_none() {
            self.begin(state).await?;
        }
        let mut missing = gap(self.len())?;
        while missing > 0 {
            let zeros = &ZEROS[..ZEROS.len().min(missing as usize)];
            self.append(state, Bytes::from_static(zeros)).await?;
            missing -= zeros.len() as u64;
        }
        Ok(())
    }

    async fn begin(&self, state: &mut State) -> Result<()> {
        state.reader = None;
        let previous = state.sink.source().await.ok().map(|source| source.version().clone());
        let expected_len = previous.as_ref().map_or(self.len(), |its| its.layout.len);
        let begun = state.sink.begin(expected_len).await;
        if begun.is_err() {
            state.sink.abandon().await;
        }
        let layout = Layout { len: begun?, ..state.sink.target().layout };
        self.len.lock().0 = layout.len;
        let previous = previous.filter(|its| its.layout == layout && state.sink.vouches_for(its));
        state.tell_readers(|lineage| lineage.end_unless_at(previous.as_ref()));
        let (cache, origin) = (&self.backend.cache, state.origin);
        state.draft = Some(BackgroundDraft::from(match previous {
            Some(previous) => cache.draft_after(previous.key, layout, origin).await,
            None => cache.draft(layout, origin),
        }));
        Ok(())
    }

    async fn append(&self, state: &mut State, data: Bytes) -> Result<()> {
        if let Err(error) = state.sink.write(data.clone()).await {
            return Err(self.fail(state, error).await);
        }
        if let Some(draft) = &mut state.draft {
            draft.append(data.clone()).await;
        }
        state.has_written = true;
        self.backend.store_bytes_written.fetch_add(data.len() as u64, Relaxed);
        self.set_uncommitted_len(state, self.len() + data.len() as u64);
        Ok(())
    }

    fn set_uncommitted_len(&self, state: &State, len: u64) {
        *self.len.lock() = (len, false);
        state.tell_readers(|lineage| lineage.grow_to(len));
    }

    async fn complete(&self, state: &mut State, how: Commit) -> Result<()> {
        if state.spool.is_some() || (state.draft.is_none() && how != Commit::Durable) {
            return Ok(());
        }
        if let Err(error) = state.sink.commit(how == Commit::Durable).await {
            return Err(self.fail(state, error).await);
        }
        self.len.lock().1 = true;
        let draft =
            OptionFuture::from(state.draft.take().map(BackgroundDraft::finish)).await.flatten();
        let Some(draft) = draft.filter(|draft| draft.len() > 0) else { return Ok(()) };
        match state.sink.source().await {
            Ok(source) if state.sink.vouches_for(source.version()) => {
                self.backend.publish(draft, &source, state.origin, false);
                state.tell_readers(|lineage| lineage.stored_as(source.version()));
            }
            _ => state.tell_readers(Lineage::end),
        }
        Ok(())
    }

    async fn fail(&self, state: &mut State, error: Error) -> Error {
        tracing::warn!("a write to the store failed: {error}");
        state.draft = None;
        state.tell_readers(Lineage::end);
        state.sink.abandon().await;
        self.len.lock().1 = true;
        state.failure.insert(error).clone()
    }
}
