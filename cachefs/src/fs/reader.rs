//! Reads that come to the daemon: of one version, from the cache where it has room, else straight
//! from the store.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::OptionFuture;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use super::admission::{self, Arrival};
use super::backend::Backend;
use super::readahead::{Buffer, Prefix};
use crate::Result;
use crate::cache::{Guard, Origin};
use crate::store::{Bookmark, Source, Version};

/// Uncached reads go to the store in pieces of this size.
const WINDOW: u64 = 1 << 20;
/// Each costs a call to the NameNode, so they grow to this for a reader that goes on in order.
const LARGEST_WINDOW: u64 = 8 << 20;
/// Two, because the kernel's readahead may overtake a read.
const WINDOWS_KEPT: usize = 2;
/// With small splits, readahead may reach several before the reader is back at the first.
const PREFIXES_KEPT: usize = 4;
/// For the same reason a reader goes back and forth among this many splits.
const REFUSALS_KEPT: usize = 4;

pub struct Reader {
    backend: Arc<Backend>,
    source: Arc<dyn Source>,
    origin: Origin,
    cursor: tokio::sync::Mutex<Cursor>,
    /// False for the mount's own reads, and for the adapter, which says itself what it has read.
    is_counted: bool,
    fetches: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SavedReader {
    bookmark: Bookmark,
    version: Version,
    origin: Origin,
    is_counted: bool,
    fetches: bool,
}

impl SavedReader {
    /// `None` if the file cannot be found again.
    pub async fn restore(self, backend: &Arc<Backend>) -> Option<Reader> {
        let SavedReader { bookmark, version, origin, is_counted, fetches } = self;
        let source = backend.store.reopen(&bookmark, version).await.ok()?;
        Some(Reader { is_counted, fetches, ..Reader::new(backend, origin, source) })
    }
}

#[derive(Default)]
struct Cursor {
    /// The split being read, and its guard unless it has to be read uncached.
    split: Option<(u32, Option<Arc<Guard>>)>,
    windows: VecDeque<(u64, Arc<Buffer>)>,
    /// The split after it, if that is being fetched ahead.
    ahead: Option<(u32, JoinHandle<Option<Guard>>)>,
    /// The last split that the reader has entered at its start, from the one before.
    run_into: Option<u32>,
    /// Keeps the prefixes that this reader has read, until it goes further into their splits.
    prefixes: VecDeque<(u32, Arc<Prefix>)>,
    /// The last splits that found no room. To ask again would count as another read of them.
    refused: VecDeque<u32>,
    /// What has been read from the store since the last refusal.
    uncached_bytes: u64,
}

impl Cursor {
    /// The kept bytes that have the one at `offset`, and where they start.
    fn window_with(&self, offset: u64) -> Option<(u64, Bytes)> {
        self.windows.iter().filter(|(start, _)| *start <= offset).find_map(|(start, buffer)| {
            Some((*start, buffer.bytes().filter(|bytes| offset - start < bytes.len() as u64)?))
        })
    }

    fn make_way_for(&mut self, start: u64) {
        self.windows.retain(|(at, _)| *at != start);
        self.windows.truncate(WINDOWS_KEPT - 1);
    }

    fn remember(&mut self, start: u64, buffer: Arc<Buffer>) {
        self.make_way_for(start);
        self.windows.push_front((start, buffer));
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
            self.split.take_if(|(_, guard)| guard.is_none());
        }
    }
}

impl Reader {
    pub fn new(backend: &Arc<Backend>, origin: Origin, source: Arc<dyn Source>) -> Self {
        let cursor = Default::default();
        Reader { backend: backend.clone(), source, origin, cursor, is_counted: true, fetches: true }
    }

    /// It adds nothing to the cache. For a version that will soon be gone.
    pub fn without_fetching(self) -> Self {
        Reader { fetches: false, ..self }
    }

    pub fn uncounted(self) -> Self {
        Reader { is_counted: false, ..self }
    }

    /// It starts in a split that has been opened already.
    pub fn at_split(self, split: u32, guard: Guard) -> Self {
        let cursor = Cursor { split: Some((split, Some(Arc::new(guard)))), ..Cursor::default() };
        Reader { cursor: cursor.into(), ..self }
    }

    pub fn save(&self) -> SavedReader {
        let Reader { origin, is_counted, fetches, .. } = *self;
        let (bookmark, version) = (self.source.bookmark(), self.version().clone());
        SavedReader { bookmark, version, origin, is_counted, fetches }
    }

    pub fn version(&self) -> &Version {
        self.source.version()
    }

    /// Returns fewer bytes than asked only at the end of the file.
    pub async fn read(&self, mut offset: u64, size: u32) -> Result<Vec<u8>> {
        let (end, mut data) = (self.version().layout.len.min(offset + u64::from(size)), Vec::new());
        while offset < end {
            let window = self.window_at(offset);
            let wanted = offset..end.min(window.end);
            offset = wanted.end;
            let (piece, is_hit) = self.read_in(window, wanted).await?;
            if self.is_counted {
                self.backend.cache.count_served(
                    self.origin.treatment.tenant,
                    is_hit,
                    piece.len() as u64,
                );
            }
            if data.is_empty() { data = piece } else { data.extend_from_slice(&piece) }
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

    /// Returns also whether it was a hit.
    async fn read_in(&self, window: Range<u64>, wanted: Range<u64>) -> Result<(Vec<u8>, bool)> {
        let layout = self.version().layout;
        if let Some(guard) = self.guard_for(&window).await {
            match guard.read(wanted.clone()).await {
                Ok(bytes) => return Ok((bytes, guard.is_hit())),
                Err(error) => {
                    // The store's own answer, below, says what is wrong if anything still is.
                    tracing::debug!("reading past the cache: {error}");
                    self.cursor.lock().await.split = Some((layout.index_of(window.start), None));
                }
            }
        }
        let within = |start, bytes: Bytes| {
            bytes[(wanted.start - start) as usize..(wanted.end - start) as usize].to_vec()
        };
        let mut cursor = self.cursor.lock().await;
        if let Some((start, bytes)) = cursor.window_with(window.start) {
            return Ok((within(start, bytes), false));
        }
        let last = window.start.checked_sub(1).and_then(|before| cursor.window_with(before));
        let last_len = last.map_or(0, |(_, bytes)| bytes.len() as u64);
        cursor.make_way_for(window.start);
        let reserved = self.reserve(window, last_len);
        let range = reserved.as_ref().map_or(wanted.clone(), |(range, _)| range.clone());
        let bytes = self.backend.cache.read_through(&*self.source, range.clone()).await?;
        cursor.note_uncached(bytes.len() as u64, layout.block_size.min(layout.len));
        let Some((_, buffer)) = reserved else { return Ok((bytes.into(), false)) };
        buffer.fill(bytes.clone());
        cursor.remember(range.start, buffer);
        Ok((within(range.start, bytes), false))
    }

    /// Room for a window, or for several if the reader has just come through `last_len` bytes.
    fn reserve(&self, window: Range<u64>, last_len: u64) -> Option<(Range<u64>, Arc<Buffer>)> {
        let (readahead, layout) = (&self.backend.readahead, self.version().layout);
        let (split, size) =
            (layout.range(layout.index_of(window.start)), window.end - window.start);
        let windows =
            if window.start == split.start { 1 } else { (2 * last_len).min(LARGEST_WINDOW) / size };
        let several = window.start..split.end.min(window.start + windows * size);
        let spare = || readahead.reserve_spare(several.end - several.start);
        match (several.end > window.end).then(spare).flatten() {
            Some(buffer) => Some((several, buffer)),
            None => Some((window, readahead.reserve(size)?)),
        }
    }

    /// A reader that misses on from one split well into the next will want the one after that too.
    fn fetch_ahead(&self, cursor: &mut Cursor, split: u32) {
        let (cache, layout) = (self.backend.cache.clone(), self.version().layout);
        if layout.splits().contains(&split) {
            let (source, origin) = (self.source.clone(), self.origin);
            let shared = self.backend.readahead.prefixes.of(self.version().key.split(split));
            let fetch = async move {
                let prefix = shared.lock().await;
                let first_bytes = prefix.as_ref().and_then(|buffer| buffer.bytes());
                cache.fetch_ahead(&source, split, origin, first_bytes.unwrap_or_default()).await
            };
            cursor.ahead = Some((split, tokio::spawn(fetch)));
        }
    }

    async fn guard_for(&self, window: &Range<u64>) -> Option<Arc<Guard>> {
        let (cache, version, reading) = (&self.backend.cache, self.version(), self.origin.into());
        let split = version.layout.index_of(window.start);
        let range = version.layout.range(split);
        let mut cursor = self.cursor.lock().await;
        let previous = match &cursor.split {
            Some((current, guard)) if *current == split => return guard.clone(),
            other => other.as_ref().map(|(previous, _)| *previous),
        };
        let has_run_over =
            window.start == range.start && previous.is_some_and(|its| its + 1 == split);
        if has_run_over {
            cursor.run_into = Some(split);
        }
        let ahead = cursor.ahead.take_if(|(ahead, _)| *ahead <= split);
        let fetched_ahead = ahead.filter(|(ahead, _)| *ahead == split).map(|(_, fetch)| fetch);
        let mut guard = OptionFuture::from(fetched_ahead).await.and_then(|guard| guard.ok()?);
        // Whether this reader has caused the split's fetch.
        let mut is_own = guard.is_some();
        if guard.is_none() {
            guard = cache.get(version.content(), split, reading).await;
        }
        let may_fetch = self.fetches && !cursor.refused.contains(&split);
        if guard.is_none() && may_fetch && cache.takes(version.content(), self.origin) {
            let shared = self.backend.readahead.prefixes.of(version.key.split(split));
            cursor.prefixes.retain(|(of, _)| *of != split);
            let mut prefix = shared.lock().await;
            guard = cache.get(version.content(), split, reading).await;
            let first_bytes = prefix.as_ref().and_then(|buffer| buffer.bytes());
            let arrival = if has_run_over { Arrival::InPassing } else { Arrival::Unknown };
            let allowance = admission::allowance(version.layout, window.start, arrival);
            if guard.is_none() && allowance > 0 && window.end < range.end {
                if first_bytes.is_none() {
                    let buffer = self.backend.readahead.reserve(window.end - window.start)?;
                    buffer.fill(cache.read_through(&*self.source, window.clone()).await.ok()?);
                    *prefix = Some(buffer);
                }
                cursor.remember(window.start, prefix.clone()?);
                cursor.prefixes.truncate(PREFIXES_KEPT - 1);
                cursor.prefixes.push_front((split, shared.clone()));
                return None;
            } else if guard.is_none() {
                // The last split may have to give way to this one.
                (cursor.split, is_own) = (None, true);
                guard = cache
                    .fetch(&self.source, split, reading, first_bytes.unwrap_or_default())
                    .await;
                if guard.is_none() {
                    cursor.note_refused(split);
                }
            }
        }
        let is_missing = guard.as_ref().is_some_and(|guard| !guard.is_hit());
        if is_missing && is_own && cursor.run_into == Some(split) && cursor.ahead.is_none() {
            self.fetch_ahead(&mut cursor, split + 1);
        }
        let guard = guard.map(Arc::new);
        cursor.split = Some((split, guard.clone()));
        guard
    }
}
