//! The buffers in which readers keep uncached bytes that they have not yet been asked for.
//!
//! All readers share one limit. A buffer that has lain unread for a while is taken from its reader
//! when another needs the space. A reader that gets none reads only what it is asked for.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::cache::SplitLocks;

const MOST_BYTES: u64 = 48 << 20;
/// Were a busy reader's buffer taken, each would fetch the same bytes again and again.
const IDLE: Duration = Duration::from_secs(1);

/// The first bytes of a split that is not cached, for a reader that has run just past its own split.
/// They are shared, so that neither another reader nor a later fetch asks the store for them again.
/// Hold the lock to read them, and to begin the split's fetch.
pub type Prefix = tokio::sync::Mutex<Option<Arc<Buffer>>>;

#[derive(Default)]
pub struct Readahead {
    pool: Mutex<Pool>,
    pub prefixes: SplitLocks<Option<Arc<Buffer>>>,
}

struct Kept {
    size: u64,
    /// `None` while they are being read, when the buffer is never taken away.
    bytes: Option<Bytes>,
    last_used: Instant,
}

struct Pool {
    buffers: LruCache<u64, Kept>,
    size: u64,
    last_id: u64,
}

impl Default for Pool {
    fn default() -> Self {
        Pool { buffers: LruCache::unbounded(), size: 0, last_id: 0 }
    }
}

impl Pool {
    fn remove(&mut self, id: u64) {
        self.size -= self.buffers.pop(&id).map_or(0, |kept| kept.size);
    }
}

pub struct Buffer {
    readahead: Arc<Readahead>,
    id: u64,
}

impl Readahead {
    pub fn reserve(self: &Arc<Self>, size: u64) -> Option<Arc<Buffer>> {
        let mut pool = self.pool.lock();
        while pool.size + size > MOST_BYTES {
            let oldest = pool.buffers.iter().rev().find(|(_, kept)| kept.bytes.is_some());
            let (&idle, _) = oldest.filter(|(_, kept)| kept.last_used.elapsed() >= IDLE)?;
            pool.remove(idle);
        }
        (pool.size, pool.last_id) = (pool.size + size, pool.last_id + 1);
        let id = pool.last_id;
        pool.buffers.put(id, Kept { size, bytes: None, last_used: Instant::now() });
        Some(Arc::new(Buffer { readahead: self.clone(), id }))
    }

    /// The same, for a reader that could do with less, and so leaves half of the room to others.
    pub fn reserve_spare(self: &Arc<Self>, size: u64) -> Option<Arc<Buffer>> {
        let is_spare = self.pool.lock().size + size <= MOST_BYTES / 2;
        is_spare.then(|| self.reserve(size))?
    }

    #[cfg(test)]
    pub fn size(&self) -> u64 {
        self.pool.lock().size
    }
}

impl Buffer {
    pub fn fill(&self, bytes: Bytes) {
        if let Some(kept) = self.readahead.pool.lock().buffers.get_mut(&self.id) {
            (kept.bytes, kept.last_used) = (Some(bytes), Instant::now());
        }
    }

    /// `None` if the buffer has been taken away.
    pub fn bytes(&self) -> Option<Bytes> {
        let mut pool = self.readahead.pool.lock();
        let kept = pool.buffers.get_mut(&self.id)?;
        kept.last_used = Instant::now();
        kept.bytes.clone()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.readahead.pool.lock().remove(self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn at_the_limit_only_an_idle_buffer_gives_way() {
        let readahead = Arc::<Readahead>::default();
        let [unfilled, idle, busy] = [(); 3].map(|()| readahead.reserve(MOST_BYTES / 3).unwrap());
        idle.fill("idle".into());
        busy.fill("busy".into());
        assert!(readahead.reserve(1).is_none());
        tokio::time::advance(IDLE).await;
        busy.bytes();
        let new = readahead.reserve(MOST_BYTES / 3).unwrap();
        assert_eq!((idle.bytes(), busy.bytes()), (None, Some("busy".into())));
        assert!(readahead.reserve(1).is_none());
        drop((unfilled, idle, busy, new));
        assert_eq!(readahead.size(), 0);
    }
}
