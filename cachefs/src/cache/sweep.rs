//! Frees what LRU never would: idle Variant data, what a rule expires, copies of files that are gone, and what was only
//! waiting for a mapping to end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use memloop_proto::ContentKey;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::pins::Pins;
use super::promote::SETTLE;
use super::shared::Shared;
use crate::store::Source;

const INTERVAL: Duration = Duration::from_secs(2);
/// Bounds the calls that one node makes to the NameNode to find deleted files.
const CHECKS_PER_INTERVAL: usize = 32;
/// A full cache is always short of room, which starts the next round only after this long.
const REST_AFTER_ROUND: Duration = Duration::from_secs(60);
const PROBES_PER_SWEEP: usize = 256;

pub struct Sweeper {
    shared: Arc<Shared>,
    pins: Arc<Pins>,
    /// The files that are asked whether they are gone.
    watched: Mutex<HashMap<ContentKey, Arc<dyn Source>>>,
    /// Of those that each keep a descriptor open, which readers need more.
    most_watched: usize,
    look: Notify,
}

impl Sweeper {
    pub fn new(shared: &Arc<Shared>, pins: &Arc<Pins>) -> Arc<Self> {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let most_watched = (descriptors / 4) as usize;
        let (watched, look) = Default::default();
        Arc::new(Sweeper {
            shared: shared.clone(),
            pins: pins.clone(),
            watched,
            most_watched,
            look,
        })
    }

    pub fn watch(&self, key: ContentKey, source: &Arc<dyn Source>) {
        let _replaced = {
            let mut watched = self.watched.lock();
            let has_room = !source.holds_descriptor() || watched.len() < self.most_watched;
            has_room.then(|| watched.insert(key, source.clone()))
        };
    }

    /// Stops watching a version that LRU will take care of, or that has left.
    pub fn review(&self, key: ContentKey) {
        if !self.shared.with(|state| state.retention().outlasts_lru(key)) {
            let _source = self.watched.lock().remove(&key);
        }
    }

    /// Forgets a version that the store no longer has, pinned or not.
    pub fn discard(&self, key: ContentKey) {
        self.shared.with(|state| state.retention().discard(key));
        self.pins.replace(key, None);
        self.review(key);
    }

    pub fn rekey(&self, old: ContentKey, new: ContentKey) {
        let source = self.watched.lock().remove(&old);
        self.pins.replace(old, source.as_ref().map(|source| (new, source.bookmark())));
        let _replaced = source.map(|source| self.watched.lock().insert(new, source));
    }

    /// Never returns.
    pub async fn expire(self: Arc<Self>, variant_ttl: Duration) {
        loop {
            sleep(INTERVAL.min(variant_ttl)).await;
            for key in self.shared.with(|state| state.retention().expired(variant_ttl)) {
                self.shared.probe(key).await;
                self.shared.with(|state| state.retention().expire(key, variant_ttl));
            }
            for key in self.shared.with(|state| state.retention().overdue()) {
                self.shared.probe(key).await;
                self.shared.with(|state| state.retention().evict(key, &mut Default::default()));
            }
            self.shared.with(|state| state.retention().trim_to_quotas());
            self.watched_keys(|_| true).into_iter().for_each(|key| self.review(key));
        }
    }

    pub fn watched(&self) -> Vec<(ContentKey, Arc<dyn Source>)> {
        self.watched.lock().iter().map(|(key, source)| (*key, source.clone())).collect()
    }

    pub fn look_for_deleted(&self) {
        self.look.notify_one();
    }

    /// Never returns. A remote store is asked only when somebody wants the room or the figures, so
    /// that an idle node makes no call. A descriptor keeps a deleted file's space, and costs nothing to ask.
    pub async fn free_deleted(self: Arc<Self>) {
        let mut rested = Instant::now();
        loop {
            let shortage = async {
                sleep_until(rested).await;
                self.shared.signals.shortage.notified().await;
            };
            let is_wanted = tokio::select! {
                () = self.look.notified() => true,
                () = shortage => true,
                () = sleep(INTERVAL) => false,
            };
            let keys = self.watched_keys(|source| is_wanted || source.holds_descriptor());
            for some in keys.chunks(CHECKS_PER_INTERVAL) {
                for &key in some {
                    self.free_if_gone(key).await;
                }
                sleep(INTERVAL).await;
            }
            if is_wanted && !keys.is_empty() {
                rested = Instant::now() + REST_AFTER_ROUND;
            }
        }
    }

    fn watched_keys(&self, is_due: impl Fn(&dyn Source) -> bool) -> Vec<ContentKey> {
        let watched = self.watched.lock();
        watched.iter().filter(|(_, source)| is_due(&***source)).map(|(key, _)| *key).collect()
    }

    async fn free_if_gone(&self, key: ContentKey) {
        let source = self.watched.lock().get(&key).cloned();
        if let Some(source) = source
            && source.is_gone().await
        {
            self.discard(key);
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
