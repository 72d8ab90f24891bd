//! Where an open file's blocks are, kept so that one read after another does not ask the NameNode.
//!
//! The library's reader holds them. It never forgets a failed DataNode, hears of a block that has
//! moved, or renews its tokens. So it is kept only for a while, and not after a failure.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use hdfs_native::file::FileReader;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::session::in_time;
use crate::{Kind, Result};

const LIFETIME: Duration = Duration::from_secs(60);

type Chunks = BoxStream<'static, Result<Bytes>>;

struct Kept {
    reader: Arc<FileReader>,
    expiry: AbortHandle,
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.expiry.abort();
    }
}

#[derive(Default)]
pub struct Locations(Arc<Mutex<Option<Kept>>>);

impl Locations {
    /// `ask` is awaited if no locations are kept, or if those give not even the first bytes.
    pub async fn read(
        &self,
        range: Range<u64>,
        ask: impl Future<Output = Result<FileReader>>,
    ) -> Result<Chunks> {
        let kept = self.0.lock().as_ref().map(|kept| kept.reader.clone());
        if let Some(Ok(mut chunks)) = kept.map(|reader| self.chunks(&reader, range.clone())) {
            match chunks.try_next().await {
                Ok(first) => return Ok(stream::iter(first.map(Ok)).chain(chunks).boxed()),
                Err(error) if error.kind == Kind::TimedOut => return Err(error),
                Err(error) => tracing::debug!("asking again where the blocks are: {error}"),
            }
        }
        let (reader, slot) = (Arc::new(ask.await?), Arc::downgrade(&self.0));
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            slot.upgrade().map(|slot| slot.lock().take());
        });
        *self.0.lock() = Some(Kept { reader: reader.clone(), expiry: expiry.abort_handle() });
        self.chunks(&reader, range)
    }

    fn chunks(&self, reader: &FileReader, range: Range<u64>) -> Result<Chunks> {
        // The library panics on a read past the end.
        if (reader.file_length() as u64) < range.end {
            return Err(Kind::Stale.because("the file was shortened while it was open"));
        }
        let chunks =
            reader.read_range_stream(range.start as usize, (range.end - range.start) as usize);
        let timed = stream::try_unfold(chunks.boxed(), async |mut chunks| {
            Ok(in_time(chunks.try_next()).await?.map(|chunk| (chunk, chunks)))
        });
        let slot = self.0.clone();
        Ok(timed.inspect_err(move |_| *slot.lock() = None).boxed())
    }
}
