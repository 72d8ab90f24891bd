//! A writer as one daemon hands it to the next. Its file is complete in the store then, and the next
//! write opens it again, as after any `flush`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Writer;
use crate::cache::Origin;
use crate::fs::backend::Backend;
use crate::fs::saved::{Parts, Ref};
use crate::store::lost::LostSink;
use crate::store::{Bookmark, Target};
use crate::{Caller, Error};

#[derive(Serialize, Deserialize)]
pub struct SavedWriter {
    bookmark: Bookmark,
    target: Target,
    who: Caller,
    origin: Origin,
    file_ids: [u64; 2],
    len: (u64, bool),
    has_written: bool,
    spool: Option<Ref>,
    lineage: Ref,
    failure: Option<Error>,
}

impl Writer {
    /// Call after `pause`.
    pub async fn save(&self, parts: &mut Parts) -> SavedWriter {
        let state = self.state.lock().await;
        SavedWriter {
            bookmark: state.sink.bookmark(),
            target: state.sink.target(),
            who: state.who.clone(),
            origin: state.origin,
            file_ids: *self.file_ids.lock(),
            len: *self.len.lock(),
            has_written: state.has_written,
            spool: state.spool.as_ref().map(|spool| parts.spools.add(spool)),
            lineage: Ref::to(&state.lineage),
            failure: state.failure.clone(),
        }
    }
}

impl SavedWriter {
    pub async fn restore(self, backend: &Arc<Backend>, parts: &Parts) -> Arc<Writer> {
        let sink = backend.store.reopen_sink(&self.who, &self.bookmark, self.target).await;
        let sink = sink.unwrap_or_else(|_| Box::new(LostSink(self.target)));
        let writer = Writer::new(
            backend,
            (&self.who, self.origin),
            sink,
            None,
            parts.lineages.weak(self.lineage),
        );
        *writer.file_ids.lock() = self.file_ids;
        *writer.len.lock() = self.len;
        let mut state = writer.state.lock().await;
        state.spool = self.spool.and_then(|spool| parts.spools.get(spool));
        (state.has_written, state.failure) = (self.has_written, self.failure);
        drop(state);
        writer
    }
}
