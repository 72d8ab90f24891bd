//! Reads that come to the daemon: of one version, from the cache where it has room, else straight
//! from the store.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::Result;
use crate::cache::{Cache, Head, Lease, Reading};
use crate::store::{Source, Version};

/// Uncached reads go to the store in pieces of this size.
const WINDOW: u64 = 1 << 20;
/// Two, because the kernel's readahead may overtake a read.
const WINDOWS_KEPT: usize = 2;
/// With small splits, readahead may reach several before the reader is back at the first.
const HEADS_KEPT: usize = 4;
/// For the same reason a reader goes back and forth among this many splits.
const REFUSALS_KEPT: usize = 4;

pub struct Reader {
    cache: Arc<Cache>,
    source: Arc<dyn Source>,
    cursor: tokio::sync::Mutex<Cursor>,
    /// False for the mount's own reads, and for the adapter, which says itself what it has read.
    is_counted: bool,
    fetches: bool,
}

#[derive(Default)]
struct Cursor {
    /// The split being read, and its lease unless it has to be read uncached.
    split: Option<(u32, Option<Arc<Lease>>)>,
    windows: VecDeque<(u64, Bytes)>,
    /// Keeps the heads that this reader has read, until it goes further into their splits.
    heads: VecDeque<(u32, Arc<Head>)>,
    /// The last splits that found no room. To ask again would count as another read of them.
    refused: VecDeque<u32>,
    /// What has been read from the store since the last refusal.
    uncached_bytes: u64,
}

impl Cursor {
    fn remember(&mut self, start: u64, bytes: Bytes) {
        self.windows.retain(|(at, _)| *at != start);
        self.windows.truncate(WINDOWS_KEPT - 1);
        self.windows.push_front((start, bytes));
    }

    fn note_refused(&mut self, split: u32) {
        self.refused.truncate(REFUSALS_KEPT - 1);
        self.refused.push_front(split);
        self.uncached_bytes = 0;
    }

    /// A reader that stays with splits that were refused asks for them again in the end.
    fn note_uncached(&mut self, bytes: u64, split_len: u64) {
        self.uncached_bytes += bytes;
        if !self.refused.is_empty() && self.uncached_bytes > 2 * split_len {
            self.refused.clear();
            self.split.take_if(|(_, lease)| lease.is_none());
        }
    }

    fn window(&self, start: u64) -> Option<Bytes> {
        self.windows.iter().find(|(at, _)| *at == start).map(|(_, bytes)| bytes.clone())
    }
}

impl Reader {
    pub fn new(cache: &Arc<Cache>, source: Arc<dyn Source>) -> Self {
        let (cache, cursor) = (cache.clone(), Default::default());
        Reader { cache, source, cursor, is_counted: true, fetches: true }
    }

    /// A reader that adds nothing to the cache, for a version that will soon be gone.
    pub fn without_fetching(cache: &Arc<Cache>, source: Arc<dyn Source>) -> Self {
        Reader { fetches: false, ..Reader::new(cache, source) }
    }

    pub fn uncounted(self) -> Self {
        Reader { is_counted: false, ..self }
    }

    /// A reader of one split that has been leased already.
    pub fn of_split(cache: &Arc<Cache>, source: Arc<dyn Source>, split: u32, lease: Lease) -> Self {
        let cursor = Cursor { split: Some((split, Some(Arc::new(lease)))), ..Cursor::default() };
        Reader { cursor: cursor.into(), ..Reader::new(cache, source).uncounted() }
    }

    pub fn version(&self) -> &Version {
        self.source.version()
    }

    /// Returns fewer bytes than asked only at the end of the file.
    pub async fn read(&self, offset: u64, size: u32) -> Result<Vec<u8>> {
        let layout = self.version().layout;
        let mut data = vec![0; layout.len.saturating_sub(offset).min(size.into()) as usize];
        let mut done = 0;
        while done < data.len() {
            let at = offset + done as u64;
            let window = self.window_at(at);
            let piece = ((window.end - at) as usize).min(data.len() - done);
            let is_hit = self.read_in(window, at, &mut data[done..done + piece]).await?;
            if self.is_counted {
                self.cache.count_served(is_hit, piece as u64);
            }
            done += piece;
        }
        Ok(data)
    }

    /// A window lies within one split, and is at most half of it.
    fn window_at(&self, offset: u64) -> Range<u64> {
        let layout = self.version().layout;
        let split = layout.range(layout.index_of(offset));
        let size = WINDOW.min(layout.block_size.div_ceil(2));
        let start = offset - (offset - split.start) % size;
        start..split.end.min(start + size)
    }

    /// Returns whether it was a hit.
    async fn read_in(&self, window: Range<u64>, offset: u64, buffer: &mut [u8]) -> Result<bool> {
        if let Some(lease) = self.lease_for(&window).await {
            match lease.read(offset, buffer).await {
                Ok(()) => return Ok(lease.is_hit()),
                Err(error) => {
                    // The store's own answer, below, says what is wrong if anything still is.
                    tracing::debug!("reading past the cache: {error}");
                    if lease.is_hit() {
                        self.cache.discard(self.version().key);
                    }
                    let split = self.version().layout.index_of(offset);
                    self.cursor.lock().await.split = Some((split, None));
                }
            }
        }
        let mut cursor = self.cursor.lock().await;
        let bytes = match cursor.window(window.start) {
            Some(bytes) => bytes,
            None => {
                let bytes = self.cache.read_through(&*self.source, window.clone()).await?;
                cursor.remember(window.start, bytes.clone());
                let layout = self.version().layout;
                cursor.note_uncached(bytes.len() as u64, layout.block_size.min(layout.len));
                bytes
            }
        };
        buffer.copy_from_slice(&bytes[(offset - window.start) as usize..][..buffer.len()]);
        Ok(false)
    }

    async fn lease_for(&self, window: &Range<u64>) -> Option<Arc<Lease>> {
        let layout = self.version().layout;
        let split = layout.index_of(window.start);
        let range = layout.range(split);
        let mut cursor = self.cursor.lock().await;
        let previous = match &cursor.split {
            Some((current, lease)) if *current == split => return lease.clone(),
            other => other.as_ref().map(|(previous, _)| *previous),
        };
        let mut lease = self.cache.lease(self.version(), split, Reading::default()).await;
        let may_fetch = self.fetches && !cursor.refused.contains(&split);
        if lease.is_none() && may_fetch && self.cache.takes(self.version()) {
            let shared = self.cache.heads.of(self.version().key.split(split));
            cursor.heads.retain(|(of, _)| *of != split);
            let mut head = shared.lock().await;
            lease = self.cache.lease(self.version(), split, Reading::default()).await;
            // A line reader runs a little past its split. That is no reason to fetch the next.
            let just_past = window.start == range.start
                && window.end < range.end
                && previous.is_some_and(|previous| previous + 1 == split);
            if lease.is_none() && just_past {
                if head.is_empty() {
                    *head = self.cache.read_through(&*self.source, window.clone()).await.ok()?;
                }
                cursor.remember(window.start, head.clone());
                cursor.heads.truncate(HEADS_KEPT - 1);
                cursor.heads.push_front((split, shared.clone()));
                return None;
            } else if lease.is_none() {
                // The last split may have to give way to this one.
                cursor.split = None;
                let (reading, head) = (Reading::default(), head.clone());
                lease = self.cache.fetch(&self.source, split, reading, head).await;
                if lease.is_none() {
                    cursor.note_refused(split);
                }
            }
        }
        let lease = lease.map(Arc::new);
        cursor.split = Some((split, lease.clone()));
        lease
    }
}
