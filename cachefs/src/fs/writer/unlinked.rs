//! Writing a file that has been unlinked or replaced through this mount while it was open.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::{State, Writer};
use crate::fs::lineage::Lineage;
use crate::fs::reader::Reader;
use crate::fs::spool::Spool;
use crate::store::Source;
use crate::{Kind, Result};

/// For readers that only follow the writer, a larger file is not worth the wait and the space.
const MOST_KEPT_FOR_FOLLOWERS: u64 = 64 << 20;
const COPY_SIZE: u32 = 1 << 20;

impl Writer {
    pub async fn is_unlinked(&self) -> bool {
        self.state.lock().await.spool.is_some()
    }

    /// Runs `unlink`, after which the writer goes on without the store. It is not run if that would
    /// take from a handle that is open for reading too the bytes that it has written.
    pub async fn outlive(&self, unlink: impl Future<Output = Result<()>>) -> Result<()> {
        let mut state = self.pause().await.0;
        if state.failure.is_some() || state.spool.is_some() {
            return unlink.await;
        }
        let source = match state.sink.source().await {
            Ok(source) => Some(source),
            Err(error) if error.kind == Kind::Denied => None,
            Err(error) if error.kind == Kind::Stale => return unlink.await,
            Err(error) => return Err(error),
        };
        let version = source.as_ref().map(|source| source.version());
        state.tell_readers(|lineage| lineage.end_unless_at(version));
        let spool = match &source {
            Some(source) => self.copy(&state, source).await?,
            None => None,
        };
        unlink.await?;
        // The file may have another name, which it was given outside this mount.
        let is_gone = match &source {
            Some(source) => {
                source.check().await.is_err_and(|error| error.kind == Kind::Stale)
                    || source.is_gone().await
            }
            None => self.begin(&mut state).await.is_err_and(|error| error.kind == Kind::Stale),
        };
        if !is_gone {
            return Ok(());
        }
        // The pause has given the file a version that the caller does not know of.
        version.inspect(|version| self.backend.cache.discard(version.key));
        let spool = Arc::new(spool.unwrap_or_else(|| self.new_spool(&state, false)));
        *self.len.lock() = (version.map_or(self.len(), |version| version.layout.len), false);
        state.tell_readers(|its| if spool.keeps_bytes { its.move_to(&spool) } else { its.end() });
        (state.spool, state.reader) = (Some(spool), None);
        Ok(())
    }

    fn new_spool(&self, state: &State, keeps_bytes: bool) -> Spool {
        Spool::new(self.backend.cache.space(), state.origin.treatment.tenant, keeps_bytes)
    }

    /// The file's bytes, if anybody may want them.
    async fn copy(&self, state: &State, source: &Arc<dyn Source>) -> Result<Option<Spool>> {
        let len = source.version().layout.len;
        // Asked again and again, since the kernel tells of a `close` only after it has returned.
        let is_needed = || self.reading_handles.load(Relaxed) > 0;
        let is_followed = len <= MOST_KEPT_FOR_FOLLOWERS && state.lineage.strong_count() > 0;
        let copy = async {
            if len > self.backend.cache.space().usage().free_bytes {
                return Err(Kind::NoSpace.because("the cache is too small"));
            }
            let spool = self.new_spool(state, true);
            let reader =
                Reader::new(&self.backend, state.origin, source.clone()).without_fetching();
            for offset in (0..len).step_by(COPY_SIZE as usize) {
                if !is_needed() && !is_followed {
                    return Ok(None);
                }
                spool.write(offset, reader.read(offset, COPY_SIZE).await?.into()).await?;
            }
            Ok((is_needed() || is_followed).then_some(spool))
        };
        match copy.await {
            Err(error) if is_needed() && state.has_written => Err(error
                .reading(Kind::NoSpace, Kind::Busy)
                .during("cannot keep an open file's bytes, so it is not unlinked")),
            outcome => Ok(outcome.unwrap_or(None)),
        }
    }

    /// Unlike the store, a spool can be written anywhere.
    pub(super) async fn write_unlinked(
        &self,
        state: &State,
        spool: &Spool,
        offset: Option<u64>,
        data: Bytes,
    ) -> Result<()> {
        let offset = offset.unwrap_or(self.len());
        let end = offset + data.len() as u64;
        if offset < self.len() {
            state.tell_readers(Lineage::end);
        }
        spool.write(offset, data).await?;
        self.set_uncommitted_len(state, self.len().max(end));
        Ok(())
    }

    pub(super) async fn truncate_unlinked(
        &self,
        state: &State,
        spool: &Spool,
        len: u64,
    ) -> Result<()> {
        if len < self.len() {
            state.tell_readers(Lineage::end);
        }
        spool.set_len(len).await?;
        self.set_uncommitted_len(state, len);
        Ok(())
    }
}
