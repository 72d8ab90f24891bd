//! How long data is wanted: what running loops hold, and when Variant data has had its use.
//!
//! A held invariant file is in Invariant, and does not give way to other Invariant data. A held
//! dependent file stays in Variant, however many jobs read it and however long it waits.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::time::Duration;

use memloop_proto::ContentKey;
use tokio::time::Instant;

/// As the coordinator tells them.
#[derive(Default)]
pub struct Held {
    pub invariant: HashSet<ContentKey>,
    pub dependent: HashSet<ContentKey>,
}

struct Output {
    first_job: Option<String>,
    last_used: Instant,
}

#[derive(Default)]
pub struct Lifetimes {
    held: Held,
    /// What has been published in Variant. One that has left stays here until the next sweep.
    outputs: HashMap<ContentKey, Output>,
    /// When the copies must leave that a rule expires.
    deadlines: HashMap<ContentKey, Instant>,
}

impl Lifetimes {
    pub fn is_held_invariant(&self, key: ContentKey) -> bool {
        self.held.invariant.contains(&key)
    }

    /// Returns the invariant files that have gained or lost their hold.
    pub fn set_held(&mut self, held: Held) -> HashSet<ContentKey> {
        let old = std::mem::replace(&mut self.held, held);
        &old.invariant ^ &self.held.invariant
    }

    pub fn note_written(&mut self, key: ContentKey) {
        self.outputs.insert(key, Output { first_job: None, last_used: Instant::now() });
    }

    /// Has a copy leave in so many seconds, unless it must by then anyway.
    pub fn limit(&mut self, key: ContentKey, seconds: Option<NonZeroU32>) {
        if let Some(seconds) = seconds {
            let deadline = Instant::now() + Duration::from_secs(seconds.get().into());
            self.deadlines
                .entry(key)
                .and_modify(|old| *old = deadline.min(*old))
                .or_insert(deadline);
        }
    }

    pub fn seconds_left(&self, key: ContentKey) -> Option<NonZeroU32> {
        let left = self.deadlines.get(&key)?.saturating_duration_since(Instant::now());
        Some(NonZeroU32::MIN.saturating_add(left.as_secs() as u32))
    }

    /// Forgets the deadlines of what is not cached any more, and returns what is past its own.
    pub fn overdue(&mut self, is_cached: impl Fn(ContentKey) -> bool) -> Vec<ContentKey> {
        self.deadlines.retain(|&key, _| is_cached(key));
        let now = Instant::now();
        self.deadlines.iter().filter(|(_, due)| **due <= now).map(|(key, _)| *key).collect()
    }

    pub fn rekey(&mut self, old: ContentKey, new: ContentKey) {
        if let Some(deadline) = self.deadlines.remove(&old) {
            self.deadlines.insert(new, deadline);
        }
        if let Some(output) = self.outputs.remove(&old) {
            self.outputs.insert(new, output);
        }
    }

    /// Notes a read of Variant data. Returns whether it is a second job's, after which the data is no
    /// longer one job's output for the next.
    pub fn note_read(&mut self, key: ContentKey, job: Option<&str>) -> bool {
        let Some(output) = self.outputs.get_mut(&key) else { return false };
        output.last_used = Instant::now();
        let job = job.filter(|_| !self.held.dependent.contains(&key));
        job.is_some_and(|job| output.first_job.get_or_insert_with(|| job.to_owned()) != job)
    }

    pub fn has_expired(&self, key: ContentKey, ttl: Duration) -> bool {
        self.outputs.get(&key).is_some_and(|output| output.last_used.elapsed() > ttl)
            && !self.held.dependent.contains(&key)
    }

    /// Forgets the outputs that are not `in_variant` any more, and returns those that have expired.
    pub fn expired(
        &mut self,
        ttl: Duration,
        in_variant: impl Fn(ContentKey) -> bool,
    ) -> Vec<ContentKey> {
        self.outputs.retain(|&key, _| in_variant(key));
        self.outputs.keys().copied().filter(|&key| self.has_expired(key, ttl)).collect()
    }
}
