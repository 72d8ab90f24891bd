//! One split on its way into the cache, whoever brings its bytes.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use tokio::sync::watch;

use super::guard::{Granted, Guard};
use super::shared::Shared;
use super::state::{Filling, Grant, Tier};
use crate::{Kind, Result};

/// The right and the duty to fill a split. Until it ends, the split's readers wait.
pub struct Fill {
    shared: Arc<Shared>,
    granted: Arc<Granted>,
    range: Range<u64>,
    progress: watch::Sender<u64>,
}

impl Fill {
    pub fn new(
        shared: &Arc<Shared>,
        (grant, progress): (Grant, watch::Sender<u64>),
        range: Range<u64>,
    ) -> Self {
        Fill { shared: shared.clone(), granted: Granted::new(shared, grant), range, progress }
    }

    pub fn filling(&self) -> Filling {
        self.granted.grant.filling.clone().expect("the split is being filled")
    }

    /// `unfilled` counts the bytes that are still to come, if they go to memory.
    pub async fn open(&self, unfilled: &Arc<AtomicU64>) -> Result<Target> {
        let (guard, rest) = (self.granted.clone().open().await?, self.range.clone());
        let unfilled = (guard.tier() == Tier::Memory).then(|| unfilled.clone());
        unfilled.as_ref().inspect(|count| _ = count.fetch_add(rest.end - rest.start, Relaxed));
        Ok(Target { guard, rest, checksum: 0, unfilled, progress: self.progress.clone() })
    }

    /// `checksum` is that of a target which has all its bytes, and whose version has been checked.
    pub fn end(self, checksum: Result<u32>) {
        let Fill { shared, granted, range, progress } = self;
        let checksum = checksum.inspect_err(|error| tracing::warn!("a fetch failed: {error}")).ok();
        shared.with(|state| state.reads().filled(granted.last_slot(), checksum));
        // A reader that gets the last byte may at once expect a hit, or evict it.
        drop(granted);
        if checksum.is_some() {
            progress.send_replace(range.end);
        }
    }
}

/// Where a fill's bytes go.
pub struct Target {
    guard: Guard,
    pub rest: Range<u64>,
    /// Of the bytes so far, if they have gone to disk.
    pub checksum: u32,
    unfilled: Option<Arc<AtomicU64>>,
    progress: watch::Sender<u64>,
}

impl Target {
    pub async fn put(&mut self, bytes: Bytes) -> Result<()> {
        let len = bytes.len() as u64;
        if len > self.rest.end - self.rest.start {
            return Err(Kind::Store.because("more bytes came than the split has"));
        }
        self.checksum = self.guard.write(self.rest.start, bytes, self.checksum).await?;
        self.rest.start += len;
        self.unfilled.as_ref().inspect(|count| _ = count.fetch_sub(len, Relaxed));
        Ok(())
    }

    /// Lets readers have the bytes before `offset`, whose version has been checked since they came.
    pub fn release(&self, offset: u64) {
        self.progress.send_replace(offset);
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        self.unfilled
            .as_ref()
            .inspect(|count| _ = count.fetch_sub(self.rest.end - self.rest.start, Relaxed));
    }
}
