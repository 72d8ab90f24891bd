//! The first bytes of splits that are not cached, for as long as a reader is at one.
//!
//! A reader that has run just past its own split reads these without fetching the next. They are
//! shared, so that neither another reader nor a later fetch asks the store for them again.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use memloop_proto::SplitId;

/// Empty until it has been read. Hold its lock to read it, and to begin the split's fetch.
pub type Head = tokio::sync::Mutex<Bytes>;

#[derive(Default)]
pub struct Heads(parking_lot::Mutex<HashMap<SplitId, Weak<Head>>>);

impl Heads {
    pub fn of(&self, split: SplitId) -> Arc<Head> {
        let mut heads = self.0.lock();
        heads.retain(|_, head| head.strong_count() > 0);
        let head = heads.get(&split).and_then(Weak::upgrade).unwrap_or_default();
        heads.insert(split, Arc::downgrade(&head));
        head
    }
}
