//! Where a job's bytes came from, and the one definition of a hit and of locality.
//!
//! A *hit* is a byte that a reader got from its own node's cache. What MemLoop reads back of a file
//! that the same task has just written is no read at all, and the adapter leaves it out.

use crate::{Sources, Tier};

/// Why a node did not have a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Cold,
    Evicted,
    Changed,
    /// Only the coordinator can tell.
    Misplaced,
    Bypassed,
    /// Cold, though another node had it. Only the coordinator can tell.
    Shared,
}

/// `None` if nothing was read.
pub fn hit_share(hit_bytes: u64, miss_bytes: u64) -> Option<f64> {
    (hit_bytes > 0 || miss_bytes > 0)
        .then(|| hit_bytes as f64 / (hit_bytes as f64 + miss_bytes as f64))
}

impl Miss {
    pub const ALL: [Miss; 6] =
        [Miss::Cold, Miss::Shared, Miss::Evicted, Miss::Changed, Miss::Misplaced, Miss::Bypassed];

    pub fn name(self) -> &'static str {
        match self {
            Miss::Cold => "cold",
            Miss::Evicted => "evicted",
            Miss::Changed => "changed",
            Miss::Misplaced => "misplaced",
            Miss::Bypassed => "bypassed",
            Miss::Shared => "shared",
        }
    }

    /// `None` for the outcome of a hit. One that this version does not know counts as bypassed.
    pub fn of(outcome: &str) -> Option<Miss> {
        let is_hit = [Tier::Memory, Tier::Disk].iter().any(|tier| tier.name() == outcome);
        let known = Miss::ALL.into_iter().find(|miss| miss.name() == outcome);
        (!is_hit).then_some(known.unwrap_or(Miss::Bypassed))
    }
}

impl Sources {
    fn change(&mut self, outcome: &str, changed: impl Fn(u64) -> u64) {
        let count = match Miss::of(outcome) {
            None if outcome == Tier::Memory.name() => &mut self.memory_bytes,
            None => &mut self.disk_bytes,
            Some(Miss::Cold) => &mut self.cold_bytes,
            Some(Miss::Evicted) => &mut self.evicted_bytes,
            Some(Miss::Changed) => &mut self.changed_bytes,
            Some(Miss::Misplaced) => &mut self.misplaced_bytes,
            Some(Miss::Bypassed) => &mut self.bypassed_bytes,
            Some(Miss::Shared) => {
                self.cold_bytes = changed(self.cold_bytes);
                &mut self.shared_bytes
            }
        };
        *count = changed(*count);
    }

    pub fn add(&mut self, outcome: &str, bytes: u64) {
        self.change(outcome, |count| count.saturating_add(bytes));
    }

    pub fn remove(&mut self, outcome: &str, bytes: u64) {
        self.change(outcome, |count| count.saturating_sub(bytes));
    }

    pub fn add_all(&mut self, other: Sources) {
        self.add(Tier::Memory.name(), other.memory_bytes);
        self.add(Tier::Disk.name(), other.disk_bytes);
        Miss::ALL.into_iter().for_each(|miss| self.add(miss.name(), other.missed_as(miss)));
    }

    /// Each byte that missed is of one kind.
    pub fn missed_as(self, miss: Miss) -> u64 {
        match miss {
            Miss::Cold => self.cold_bytes.saturating_sub(self.shared_bytes),
            Miss::Evicted => self.evicted_bytes,
            Miss::Changed => self.changed_bytes,
            Miss::Misplaced => self.misplaced_bytes,
            Miss::Bypassed => self.bypassed_bytes,
            Miss::Shared => self.shared_bytes,
        }
    }

    pub fn hit_bytes(self) -> u64 {
        self.memory_bytes.saturating_add(self.disk_bytes)
    }

    pub fn miss_bytes(self) -> u64 {
        Miss::ALL.map(|miss| self.missed_as(miss)).into_iter().fold(0, u64::saturating_add)
    }

    pub fn bytes(self) -> u64 {
        self.hit_bytes().saturating_add(self.miss_bytes())
    }

    pub fn hit_share(self) -> Option<f64> {
        hit_share(self.hit_bytes(), self.miss_bytes())
    }

    /// Of the bytes that the best placement would have made hits, the share that were.
    pub fn locality(self) -> Option<f64> {
        hit_share(self.hit_bytes(), self.misplaced_bytes)
    }
}
