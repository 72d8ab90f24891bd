//! How long a program's holds outlast the last sign of its jobs.
//!
//! The lease is what its client asks for, and half as much again as the longest recent silence. So
//! a script that pauses between its jobs, or whose long jobs nobody waits for, keeps its holds.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A program that has been silent for this long is forgotten.
const MEMORY: Duration = Duration::from_secs(3600);
/// A longer silence after a job's end is no part of a loop's rhythm: somebody ran it again.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const JOBS_REMEMBERED: usize = 16;

pub struct Lease {
    least: Duration,
    last_sign: Instant,
    /// For each of the latest jobs, the longest silence from its submission to the next one.
    silences: VecDeque<Duration>,
}

impl Lease {
    pub fn new(now: Instant) -> Self {
        Lease { least: Duration::ZERO, last_sign: now, silences: VecDeque::new() }
    }

    /// `was_idle` says that the last job was known to have ended.
    pub fn renew(&mut self, was_idle: bool, now: Instant) {
        let silence = now.saturating_duration_since(self.last_sign);
        if let Some(longest) = self.silences.back_mut()
            && (!was_idle || silence <= LONGEST_PAUSE)
        {
            *longest = silence.max(*longest);
        }
        self.last_sign = now;
    }

    pub fn begin_job(&mut self, least: Duration) {
        self.least = least.min(MEMORY);
        if self.silences.len() == JOBS_REMEMBERED {
            self.silences.pop_front();
        }
        self.silences.push_back(Duration::ZERO);
    }

    pub fn last_sign(&self) -> Instant {
        self.last_sign
    }

    pub fn has_lapsed(&self, now: Instant) -> bool {
        let longest = self.silences.iter().max().copied().unwrap_or_default();
        now >= self.last_sign + MEMORY.min(self.least + longest * 3 / 2)
    }

    pub fn is_stale(&self, now: Instant) -> bool {
        now >= self.last_sign + MEMORY
    }
}
