//! Open splits. While their guard lasts they neither move nor leave.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use memloop_proto::Region;
use serde::{Deserialize, Serialize};

use super::shared::{PATIENCE, Shared};
use super::state::{EntryId, Fault, Grant, SlotId, Tier, allocated};
use super::tier::{self, TierFile};
use crate::{Kind, Result};

/// A grant that is released when this is dropped.
pub(super) struct Granted {
    shared: Arc<Shared>,
    pub grant: Grant,
}

impl Granted {
    pub fn new(shared: &Arc<Shared>, grant: Grant) -> Arc<Self> {
        Arc::new(Granted { shared: shared.clone(), grant })
    }

    pub fn last_slot(&self) -> SlotId {
        self.grant.entry.slot(self.grant.indexes.end - 1)
    }

    pub async fn open(self: Arc<Self>) -> io::Result<Guard> {
        let (open, least_len) = (self.shared.tiers.opening(self.grant.file), self.grant.least_len);
        let open_whole = move || match open()? {
            file if least_len == 0 || file.metadata()?.len() >= least_len => Ok(file),
            _ => Err(io::Error::other("a cached file has been cut short")),
        };
        Ok(Guard { file: self.call(open_whole).await?, granted: self })
    }

    /// With a descriptor that is open on its file already.
    pub fn on(self: Arc<Self>, file: Arc<TierFile>) -> Guard {
        Guard { file, granted: self }
    }

    /// The call keeps the grant, even if it outlasts its deadline.
    async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (tier, kept) = (self.grant.file.id.tier, self.clone());
        self.shared.tiers.call(tier, move || (work(), kept).0).await.inspect_err(|error| {
            tracing::warn!("cannot use a file of the {} tier: {error}", tier.name());
            self.shared.with(|state| state.note_file_fault(self.last_slot(), Fault::from(error)));
        })
    }
}

impl Drop for Granted {
    fn drop(&mut self) {
        let Grant { entry, indexes, .. } = &self.grant;
        self.shared.with(|state| state.reads().release(*entry, indexes.clone()));
    }
}

/// A guard as one daemon hands it to the next.
#[derive(Serialize, Deserialize)]
pub struct SavedGuard {
    entry: u32,
    indexes: Range<u32>,
}

impl SavedGuard {
    pub(super) fn regrant(self, shared: &Arc<Shared>) -> Arc<Granted> {
        Granted::new(shared, shared.with(|state| state.regrant(EntryId(self.entry), self.indexes)))
    }
}

pub struct Guard {
    /// Dropped before the grant. A probe that finds it open takes it for a mapping, until the next.
    pub(super) file: Arc<TierFile>,
    pub(super) granted: Arc<Granted>,
}

impl Guard {
    /// For handing to the kernel. A call on it may hang.
    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn save(&self) -> SavedGuard {
        let Grant { entry, indexes, .. } = &self.granted.grant;
        SavedGuard { entry: entry.0, indexes: indexes.clone() }
    }

    pub fn is_same_file(&self, other: &Guard) -> bool {
        self.granted.grant.file.id == other.granted.grant.file.id
    }

    pub fn tier(&self) -> Tier {
        self.granted.grant.file.id.tier
    }

    pub fn region(&self) -> Region {
        self.granted.grant.region
    }

    /// False once the scrub has found damage in it, and while its disk is not trusted.
    pub fn is_sound(&self) -> bool {
        self.is_sound_in(0..u64::MAX)
    }

    pub fn is_sound_in(&self, bytes: Range<u64>) -> bool {
        let Granted { shared, grant } = &*self.granted;
        self.tier() == Tier::Memory || shared.with(|state| state.disk().is_sound(grant, bytes))
    }

    /// Whether the bytes were all there when the guard was taken.
    pub fn is_hit(&self) -> bool {
        self.granted.grant.filling.is_none()
    }

    /// Waits until the bytes before `end` have arrived. Fails if their fetch does.
    pub async fn reach(&self, end: u64) -> Result<()> {
        let Some(mut filling) = self.granted.grant.filling.clone() else { return Ok(()) };
        filling.awaited.notify_one();
        let reached = filling.reached.wait_for(|&reached| reached >= end).await;
        reached.map(drop).map_err(|_| Kind::Store.because("the split could not be fetched"))
    }

    pub async fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.reach(range.end).await?;
        Ok(self.call(move |file| tier::read(file, range)).await?)
    }

    /// Adds to the end of a whole file that has been discarded, for those who still read it by
    /// passthrough. The bytes count toward its last split, and leave with it.
    pub async fn append(&self, end: u64, data: Bytes) -> Result<()> {
        let (slot, bytes) =
            (self.granted.last_slot(), allocated(end + data.len() as u64) - allocated(end));
        let shared = &self.granted.shared;
        let grown = shared.with_room(PATIENCE, |state| state.drafts().grow_discarded(slot, bytes));
        let refusal = "the cache is full, or others read the cached file too";
        grown.await.ok_or_else(|| Kind::Busy.because(refusal))?;
        Ok(self.write(end, data, 0).await.map(drop)?)
    }

    /// On disk, returns `checksum` carried on over the bytes.
    pub(super) async fn write(
        &self,
        offset: u64,
        data: Bytes,
        mut checksum: u32,
    ) -> io::Result<u32> {
        let is_summed = self.tier().is_disk();
        for piece in tier::pieces(0..data.len() as u64) {
            let bytes = data.slice(piece.start as usize..piece.end as usize);
            let write = move |file: &File| {
                file.write_all_at(&bytes, offset + piece.start)?;
                Ok(if is_summed { crc32c::crc32c_append(checksum, &bytes) } else { 0 })
            };
            checksum = self.call(write).await?;
        }
        Ok(checksum)
    }

    pub(super) async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let file = self.file.clone();
        self.granted.call(move || work(&file)).await
    }
}
