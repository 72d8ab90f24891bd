//! The cluster's hits and misses over the last hour. No I/O.

use std::collections::VecDeque;

use memloop_proto::{NodeStatus, Sample};

const INTERVAL_MILLIS: u64 = 5000;
const KEPT: usize = 720;

#[derive(Default)]
pub struct Samples {
    past: VecDeque<Sample>,
    present: Sample,
}

impl Samples {
    /// Counts what a node has served between two of its heartbeats.
    pub fn add(&mut self, before: &NodeStatus, after: &NodeStatus) {
        let grow = |sum: &mut u64, of: fn(&NodeStatus) -> u64| {
            *sum = sum.saturating_add(of(after).saturating_sub(of(before)));
        };
        grow(&mut self.present.hit_bytes, |node| node.hit_bytes);
        grow(&mut self.present.miss_bytes, |node| node.miss_bytes);
    }

    pub fn advance(&mut self, millis: u64) {
        self.present.millis = millis;
        if self.past.back().is_none_or(|last| millis.abs_diff(last.millis) >= INTERVAL_MILLIS) {
            self.past.push_back(self.present);
            self.past.drain(..self.past.len().saturating_sub(KEPT));
            self.present = Sample { millis, ..Sample::default() };
        }
    }

    pub fn all(&self) -> Vec<Sample> {
        self.past.iter().copied().chain([self.present]).collect()
    }
}
