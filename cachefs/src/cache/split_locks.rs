//! One lock for each split that somebody has a use for, made on demand.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use memloop_proto::SplitId;
use tokio::sync::Mutex;

#[derive(Default)]
pub struct SplitLocks<T>(parking_lot::Mutex<HashMap<SplitId, Weak<Mutex<T>>>>);

impl<T: Default> SplitLocks<T> {
    pub fn of(&self, split: SplitId) -> Arc<Mutex<T>> {
        let mut locks = self.0.lock();
        if let Some(lock) = locks.get(&split).and_then(Weak::upgrade) {
            return lock;
        }
        // Only when the table is full, and then with room for as many again.
        if locks.len() == locks.capacity() {
            locks.retain(|_, lock| lock.strong_count() > 0);
            let alive = locks.len();
            locks.reserve(alive);
        }
        let lock = Arc::default();
        locks.insert(split, Arc::downgrade(&lock));
        lock
    }
}
