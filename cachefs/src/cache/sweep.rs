//! Frees what LRU never would: idle Variant data, copies of files that are gone, and what was only
//! waiting for a mapping to end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use memloop_proto::ContentKey;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::time::{sleep, timeout};

use super::promote::SETTLE;
use super::shared::Shared;
use crate::store::Source;

const INTERVAL: Duration = Duration::from_secs(2);
/// Bounds the calls that one node makes to the NameNode to find deleted files.
const CHECKS_PER_SWEEP: usize = 32;
const PROBES_PER_SWEEP: usize = 256;

pub struct Sweeper {
    shared: Arc<Shared>,
    /// The files that are asked now and then whether they are gone.
    watched: Mutex<HashMap<ContentKey, Arc<dyn Source>>>,
    /// Of those that each keep a descriptor open, which readers need more.
    most_watched: usize,
}

impl Sweeper {
    pub fn new(shared: &Arc<Shared>) -> Arc<Self> {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let most_watched = (descriptors / 4) as usize;
        Arc::new(Sweeper { shared: shared.clone(), watched: Mutex::default(), most_watched })
    }

    pub fn watch(&self, source: &Arc<dyn Source>) {
        let _replaced = {
            let mut watched = self.watched.lock();
            let has_room = !source.holds_descriptor() || watched.len() < self.most_watched;
            has_room.then(|| watched.insert(source.version().key, source.clone()))
        };
    }

    /// Stops watching a version that LRU will take care of, or that has left.
    pub fn review(&self, key: ContentKey) {
        if !self.shared.with(|state| state.retention().outlasts_lru(key)) {
            let _source = self.watched.lock().remove(&key);
        }
    }

    pub fn rekey(&self, old: ContentKey, new: ContentKey) {
        let source = self.watched.lock().remove(&old);
        let _replaced = source.map(|source| self.watched.lock().insert(new, source));
    }

    /// Never returns.
    pub async fn sweep(self: Arc<Self>, variant_ttl: Duration) {
        let mut unchecked = Vec::new();
        loop {
            sleep(INTERVAL.min(variant_ttl)).await;
            for key in self.shared.with(|state| state.retention().expired(variant_ttl)) {
                self.shared.probe(key).await;
                self.shared.with(|state| state.retention().expire(key, variant_ttl));
            }
            let keys = Vec::from_iter(self.watched.lock().keys().copied());
            keys.iter().for_each(|&key| self.review(key));
            if unchecked.is_empty() {
                unchecked = keys;
            }
            for key in unchecked.split_off(unchecked.len().saturating_sub(CHECKS_PER_SWEEP)) {
                let source = self.watched.lock().get(&key).cloned();
                if let Some(source) = source
                    && source.is_gone().await
                {
                    self.shared.with(|state| state.retention().discard(key));
                    self.review(key);
                }
            }
        }
    }
}

/// Never returns.
pub async fn probe_mappings(shared: Arc<Shared>) {
    loop {
        let _ = timeout(INTERVAL, shared.signals.mapping.notified()).await;
        sleep(SETTLE).await;
        shared.with(|state| state.retention().probe_mapped(PROBES_PER_SWEEP));
    }
}
