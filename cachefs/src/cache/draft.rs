//! The Variant copy of a file that is being written.
//!
//! Nobody can read a draft. It gets its key only once the store has the whole file, so the cache
//! never holds what the store lacks. A draft cannot fail: a split with no room is left out.

use std::sync::Arc;

use bytes::Bytes;
use memloop_proto::ContentKey;

use super::bypass::Bypass;
use super::guard::Granted;
use super::shared::{PATIENCE, Shared};
use super::state::{EntryId, FileId, Origin, SlotId, Treatment};
use super::tier::TierFile;
use crate::store::{Content, Layout};

pub struct Draft {
    shared: Arc<Shared>,
    bypass: Arc<Bypass>,
    /// `None` once it has ended.
    entry: Option<EntryId>,
    layout: Layout,
    /// False if a rule keeps its file out of the cache.
    is_wanted: bool,
    /// Keeps the last split's file open between writes.
    tail: Option<(FileId, Arc<TierFile>)>,
}

impl Draft {
    pub(super) fn begin(
        shared: &Arc<Shared>,
        bypass: &Arc<Bypass>,
        layout: Layout,
        origin: Origin,
        previous: Option<ContentKey>,
    ) -> Draft {
        let entry = Some(shared.with(|state| state.drafts().begin(layout, origin, previous)));
        let is_wanted = !origin.treatment.is_never_cached;
        Draft {
            shared: shared.clone(),
            bypass: bypass.clone(),
            entry,
            layout,
            is_wanted,
            tail: None,
        }
    }

    pub fn len(&self) -> u64 {
        self.layout.len
    }

    pub async fn append(&mut self, mut data: Bytes) {
        let Some(entry) = self.entry else { return };
        while !data.is_empty() {
            let Layout { len, block_size } = self.layout;
            let piece = data.split_to(data.len().min((block_size - len % block_size) as usize));
            let (slot, end) = (entry.slot(self.layout.index_of(len)), len + piece.len() as u64);
            let checksum = self.write(slot, piece).await;
            self.layout.len = end;
            self.shared.with(|state| state.drafts().wrote(slot, end, checksum));
        }
    }

    /// Returns the split's new checksum, unless the piece is left out.
    async fn write(&mut self, slot: SlotId, piece: Bytes) -> Option<u32> {
        let (Layout { len, block_size }, tail) = (self.layout, self.tail.take());
        (self.is_wanted && !self.bypass.is_on()).then_some(())?;
        let (filled, more) = (len % block_size, piece.len() as u64);
        let grown =
            self.shared.with_room(PATIENCE, |state| state.drafts().grow(slot, filled, more));
        let (grant, checksum) = grown.await?;
        let (id, granted) = (grant.file.id, Granted::new(&self.shared, grant));
        let guard = match tail.filter(|(open, _)| *open == id) {
            Some((_, file)) => granted.on(file),
            None => granted.open().await.ok()?,
        };
        let checksum = guard.write(len, piece, checksum).await.ok()?;
        self.tail = Some((id, guard.file.clone()));
        Some(checksum)
    }

    /// Returns whether the draft has become the cached copy of `content`.
    pub(super) fn end(
        &mut self,
        content: Option<Content>,
        is_private: bool,
        treatment: Treatment,
    ) -> bool {
        self.tail = None;
        let publish = |entry| {
            self.shared.with(|its| its.drafts().publish(entry, content, is_private, treatment))
        };
        self.entry.take().is_some_and(publish)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.end(None, false, Treatment::default());
    }
}
