//! Stands for the sink of a file that a new daemon cannot find again.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::{Sink, Source, Target, Version};
use crate::{Kind, Result};

/// All that was written before is in the store, so only a further change fails.
pub struct LostSink(pub Target);

fn gone<T>() -> Result<T> {
    Err(Kind::Stale.because("the file was deleted or replaced while it was open"))
}

#[async_trait]
impl Sink for LostSink {
    fn target(&self) -> Target {
        self.0
    }

    async fn begin(&mut self, _: u64) -> Result<u64> {
        gone()
    }

    async fn write(&mut self, _: Bytes) -> Result<()> {
        gone()
    }

    async fn commit(&mut self, _: bool) -> Result<()> {
        gone()
    }

    async fn abandon(&mut self) {}

    async fn truncate(&mut self, _: u64) -> Result<()> {
        gone()
    }

    async fn source(&self) -> Result<Arc<dyn Source>> {
        gone()
    }

    fn vouches_for(&self, _: &Version) -> bool {
        false
    }
}
