//! The versions that the store has lately let each uid open, so that a stream's later splits need not
//! ask it again. One that has been forgotten is simply asked for.

use std::num::NonZeroUsize;
use std::time::Duration;

use lru::LruCache;
use memloop_proto::ContentKey;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::store::Content;

const MOST: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// HDFS's own block tokens last for ten hours.
const LIFETIME: Duration = Duration::from_secs(3600);

pub struct Permits(Mutex<LruCache<(u32, ContentKey), (Content, Instant)>>);

impl Default for Permits {
    fn default() -> Self {
        Permits(LruCache::new(MOST).into())
    }
}

impl Permits {
    pub fn grant(&self, uid: u32, content: Content) {
        self.0.lock().put((uid, content.key), (content, Instant::now()));
    }

    pub fn get(&self, uid: u32, key: ContentKey) -> Option<Content> {
        let (content, granted) = *self.0.lock().get(&(uid, key))?;
        (granted.elapsed() < LIFETIME).then_some(content)
    }
}
