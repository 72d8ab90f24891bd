//! Writing one file: through to the store, with a copy for the Variant region.
//!
//! A file grows only at its end. `commit` completes it in the store, and a later write opens it
//! again. After a failure that may have lost bytes, every later call fails too, so that `close`
//! cannot report success.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parking_lot::Mutex;

use super::Backend;
use super::reader::Reader;
use crate::cache::Draft;
use crate::store::{Layout, Sink};
use crate::{Caller, Error, Kind, Result};

/// The most zeros that one seek past the end, or one lengthening truncate, may add.
const MAX_GAP: u64 = 1 << 30;
static ZEROS: [u8; 1 << 16] = [0; 1 << 16];

pub struct Writer {
    backend: Arc<Backend>,
    /// The file's length while the store does not know it.
    uncommitted_len: Mutex<Option<u64>>,
    state: tokio::sync::Mutex<State>,
}

struct State {
    sink: Box<dyn Sink>,
    uid: u32,
    len: u64,
    /// Present from the sink's `begin` to its `commit`.
    draft: Option<Draft>,
    /// A new file that its owner may not write could not be opened again, so until it has bytes
    /// only the last close completes it.
    keep_open: bool,
    failure: Option<Error>,
    reader: Option<Arc<Reader>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Commit {
    Flush,
    Durable,
    Final,
}

impl Writer {
    pub fn of_existing(backend: &Arc<Backend>, who: &Caller, sink: Box<dyn Sink>) -> Self {
        let state = State {
            len: sink.target().layout.len,
            sink,
            uid: who.uid,
            draft: None,
            keep_open: false,
            failure: None,
            reader: None,
        };
        Writer { backend: backend.clone(), uncommitted_len: Mutex::new(None), state: state.into() }
    }

    pub fn of_new(backend: &Arc<Backend>, who: &Caller, sink: Box<dyn Sink>, mode: u16) -> Self {
        let mut writer = Writer::of_existing(backend, who, sink);
        let state = writer.state.get_mut();
        state.draft = Some(backend.cache.draft(state.sink.target().layout, None));
        state.keep_open = mode & 0o200 == 0;
        writer
    }

    pub fn uncommitted_len(&self) -> Option<u64> {
        *self.uncommitted_len.lock()
    }

    /// Lets another open of the same file share this writer, since the store allows only one.
    /// Gives `sink` back if it is of another file, or this writer has failed.
    pub async fn share(&self, who: &Caller, sink: Box<dyn Sink>) -> Result<Option<Box<dyn Sink>>> {
        let mut state = self.state.lock().await;
        if state.failure.is_some() || state.sink.target().file_id != sink.target().file_id {
            return Ok(Some(sink));
        }
        if state.draft.is_none() {
            state.len =
                sink.source().await.map_or(sink.target().layout.len, |s| s.version().layout.len);
            (state.sink, state.uid, state.reader) = (sink, who.uid, None);
        } else if state.uid != who.uid {
            return Err(Kind::Busy.because("another user is writing the file"));
        }
        Ok(None)
    }

    /// Writes at `offset`, or at the end if there is none.
    pub async fn write(&self, offset: Option<u64>, data: Bytes) -> Result<()> {
        let mut state = self.usable().await?;
        self.extend_to(&mut state, offset).await?;
        self.append(&mut state, data).await
    }

    pub async fn commit(&self, how: Commit) -> Result<()> {
        self.complete(&mut *self.usable().await?, how).await
    }

    pub async fn truncate(&self, len: u64) -> Result<()> {
        let mut state = self.usable().await?;
        if len == state.len && state.draft.is_some() {
            return Ok(());
        }
        self.complete(&mut state, Commit::Final).await?;
        let old = state.sink.source().await.ok();
        state.len = old.as_ref().map_or(state.len, |old| old.version().layout.len);
        if len > state.len {
            self.extend_to(&mut state, Some(len)).await?;
            return self.complete(&mut state, Commit::Final).await;
        }
        state.sink.truncate(len).await?;
        if let Some(old) = old.filter(|_| len < state.len) {
            self.backend.cache.discard(old.version().key);
        }
        (state.len, state.reader) = (len, None);
        Ok(())
    }

    /// A reader of everything written so far.
    pub async fn reader(&self) -> Result<Arc<Reader>> {
        let mut state = self.usable().await?;
        self.complete(&mut state, Commit::Flush).await?;
        if let Some(reader) = &state.reader {
            return Ok(reader.clone());
        }
        let reader = Reader::new(&self.backend.cache, state.sink.source().await?);
        Ok(state.reader.insert(Arc::new(reader)).clone())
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
        gap(state.len)?;
        if state.draft.is_none() {
            self.begin(state).await?;
        }
        let mut missing = gap(state.len)?;
        while missing > 0 {
            let zeros = &ZEROS[..ZEROS.len().min(missing as usize)];
            self.append(state, Bytes::from_static(zeros)).await?;
            missing -= zeros.len() as u64;
        }
        Ok(())
    }

    async fn begin(&self, state: &mut State) -> Result<()> {
        state.reader = None;
        let previous = state.sink.source().await.ok().map(|source| source.version().key);
        let begun = state.sink.begin().await;
        if begun.is_err() {
            state.sink.abandon().await;
        }
        state.len = begun?;
        let layout = Layout { len: state.len, ..state.sink.target().layout };
        state.draft = Some(self.backend.cache.draft(layout, previous));
        Ok(())
    }

    async fn append(&self, state: &mut State, data: Bytes) -> Result<()> {
        if let Err(error) = state.sink.write(data.clone()).await {
            return Err(self.fail(state, error).await);
        }
        if let Some(draft) = &mut state.draft {
            draft.append(&data).await;
        }
        self.backend.store_bytes_written.fetch_add(data.len() as u64, Relaxed);
        state.len += data.len() as u64;
        state.keep_open = false;
        *self.uncommitted_len.lock() = Some(state.len);
        Ok(())
    }

    async fn complete(&self, state: &mut State, how: Commit) -> Result<()> {
        let idle = state.draft.is_none() && how != Commit::Durable;
        if idle || (state.keep_open && how != Commit::Final) {
            return Ok(());
        }
        if let Err(error) = state.sink.commit(how == Commit::Durable).await {
            return Err(self.fail(state, error).await);
        }
        *self.uncommitted_len.lock() = None;
        if let Some(draft) = state.draft.take().filter(|draft| draft.len() > 0)
            && let Ok(source) = state.sink.source().await
        {
            draft.publish(&source, None, self.backend.store.keys_survive_rename());
        }
        Ok(())
    }

    async fn fail(&self, state: &mut State, error: Error) -> Error {
        tracing::warn!("a write to the store failed: {error}");
        state.draft = None;
        state.sink.abandon().await;
        *self.uncommitted_len.lock() = None;
        state.failure.insert(error).clone()
    }
}
