//! Where a job's bytes came from.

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
}

impl Miss {
    pub const ALL: [Miss; 5] =
        [Miss::Cold, Miss::Evicted, Miss::Changed, Miss::Misplaced, Miss::Bypassed];

    pub fn name(self) -> &'static str {
        match self {
            Miss::Cold => "cold",
            Miss::Evicted => "evicted",
            Miss::Changed => "changed",
            Miss::Misplaced => "misplaced",
            Miss::Bypassed => "bypassed",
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
    fn bytes_mut(&mut self, outcome: &str) -> &mut u64 {
        match Miss::of(outcome) {
            None if outcome == Tier::Memory.name() => &mut self.memory_bytes,
            None => &mut self.disk_bytes,
            Some(Miss::Cold) => &mut self.cold_bytes,
            Some(Miss::Evicted) => &mut self.evicted_bytes,
            Some(Miss::Changed) => &mut self.changed_bytes,
            Some(Miss::Misplaced) => &mut self.misplaced_bytes,
            Some(Miss::Bypassed) => &mut self.bypassed_bytes,
        }
    }

    pub fn add(&mut self, outcome: &str, bytes: u64) {
        let count = self.bytes_mut(outcome);
        *count = count.saturating_add(bytes);
    }

    pub fn missed_as(mut self, miss: Miss) -> u64 {
        *self.bytes_mut(miss.name())
    }

    pub fn hit_bytes(self) -> u64 {
        self.memory_bytes.saturating_add(self.disk_bytes)
    }

    pub fn miss_bytes(self) -> u64 {
        Miss::ALL.map(|miss| self.missed_as(miss)).into_iter().fold(0, u64::saturating_add)
    }

    /// Of the bytes that some node had, the share that was read on such a node.
    pub fn locality(self) -> Option<f64> {
        let cached = self.hit_bytes().saturating_add(self.misplaced_bytes);
        (cached > 0).then(|| self.hit_bytes() as f64 / cached as f64)
    }
}
