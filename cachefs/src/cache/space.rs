//! Space and files for `scratch/`, within the Variant region. It holds the only copy of its data, so
//! it waits for a slow disk, and every cached copy that is neither open nor pinned gives way to it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::disk::LONGEST_CALL;
use super::shared::{PATIENCE, Shared};
use super::state::{Contents, Fault, FileId, FileSpec, State, Taker, Tier};
use super::tier::TierFile;
use crate::store::Usage;
use crate::{Error, Kind, Result};

/// By then a silent disk is out of use.
const WAIT_FOR_ROOM: Duration = LONGEST_CALL.saturating_mul(2);

#[derive(Clone)]
pub struct Space(pub(super) Arc<Shared>);

fn file_id(number: u64, tier: Tier) -> FileId {
    FileId { tier, number, contents: Contents::Scratch }
}

impl Space {
    pub fn new_file_number(&self) -> u64 {
        self.0.with(|state| state.scratch().new_file_number())
    }

    /// In memory, else on disk.
    pub async fn take(&self, taker: Taker, bytes: u64) -> Result<Tier> {
        let taken = self.0.with_room(WAIT_FOR_ROOM, |state| state.scratch().take(taker, bytes));
        taken.await.ok_or_else(|| self.refusal(taker, bytes))
    }

    pub fn refusal(&self, taker: Taker, bytes: u64) -> Error {
        match self.0.with(|state| state.scratch().is_past_quota(taker, bytes)) {
            true => Kind::Quota.because("scratch/ has filled its user's quota"),
            false => Kind::NoSpace.because("scratch/ has filled both tiers"),
        }
    }

    /// On disk, for bytes that are in memory.
    pub async fn take_to_spill(&self, taker: Taker, bytes: u64) -> Option<Tier> {
        self.0.with_room(PATIENCE, |state| state.scratch().take_to_spill(taker, bytes)).await
    }

    /// For bytes that an earlier daemon has placed.
    pub fn take_again(&self, taker: Taker, tier: Tier, bytes: u64) {
        self.0.with(|state| state.scratch().reserve(taker, tier, bytes));
    }

    pub fn give_back(&self, taker: Taker, tier: Tier, bytes: u64) {
        self.0.with(|state| state.scratch().give_back(taker, tier, bytes));
    }

    /// Deletes a file, and gives back the `bytes` that were taken for it.
    pub fn remove(&self, taker: Taker, number: u64, tier: Tier, bytes: u64) {
        self.0.with(|state| state.scratch().remove(taker, file_id(number, tier), bytes));
    }

    pub fn usage(&self) -> Usage {
        self.0.with(|state| state.scratch().usage())
    }

    pub async fn open(&self, number: u64, tier: Tier, is_new: bool) -> io::Result<Arc<TierFile>> {
        let spec = FileSpec { id: file_id(number, tier), create: is_new.then_some(0) };
        self.grow(tier, self.0.tiers.opening(spec)).await
    }

    pub async fn call<T: Send + 'static>(
        &self,
        tier: Tier,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.0.tiers.call_patiently(tier, work).await
    }

    /// For a call that needs blocks. If others have filled the disk, the cache's copies make way.
    pub async fn grow<T: Send + 'static>(
        &self,
        tier: Tier,
        work: impl FnOnce() -> io::Result<T> + Clone + Send + 'static,
    ) -> io::Result<T> {
        let outcome = self.call(tier, work.clone()).await;
        let (Tier::Disk(_), Err(full @ Fault::Full(_))) =
            (tier, outcome.as_ref().map_err(Fault::from))
        else {
            return outcome;
        };
        self.0.with(|state| {
            state.disk().note_fault(tier, full);
            state.disk().clear(tier);
        });
        let is_leaving =
            |state: &mut State| state.retention().is_probing_any() || state.is_freeing();
        self.0.wait_while(PATIENCE, is_leaving).await;
        self.call(tier, work).await
    }
}
