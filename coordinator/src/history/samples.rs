//! The cluster's hits and misses: in all, over the last hour, and over the last week. No I/O.
//!
//! A sample counts what came since the one before. A time without samples is one in which no
//! coordinator ran.

use std::collections::VecDeque;

use memloop_proto::{NodeStatus, Sample};
use serde::{Deserialize, Serialize};

const FINE_MILLIS: u64 = 5000;
const COARSE_MILLIS: u64 = 600_000;
pub const HOUR_MILLIS: u64 = 3_600_000;
const WEEK_MILLIS: u64 = 7 * 24 * HOUR_MILLIS;

/// What changes every few seconds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hour {
    /// Its `millis` is when the counting began.
    total: Sample,
    samples: VecDeque<Sample>,
}

#[derive(Default)]
pub struct Samples {
    pub(super) hour: Hour,
    pub(super) week: VecDeque<Sample>,
    present: Sample,
}

fn sum(earlier: Sample, later: &Sample) -> Sample {
    Sample {
        millis: later.millis,
        hit_bytes: earlier.hit_bytes.saturating_add(later.hit_bytes),
        miss_bytes: earlier.miss_bytes.saturating_add(later.miss_bytes),
        assumed_hit_bytes: earlier.assumed_hit_bytes.saturating_add(later.assumed_hit_bytes),
    }
}

/// Also drops what lies ahead, after the clock has been set back.
fn append(samples: &mut VecDeque<Sample>, new: Sample, span_millis: u64) {
    samples
        .retain(|old| (new.millis.saturating_sub(span_millis)..new.millis).contains(&old.millis));
    samples.push_back(new);
}

pub fn last_millis(samples: &VecDeque<Sample>) -> u64 {
    samples.back().map_or(0, |last| last.millis)
}

impl Hour {
    pub fn last_millis(&self) -> u64 {
        last_millis(&self.samples)
    }
}

impl Samples {
    /// Counts what a node has served between two of its heartbeats.
    pub fn add(&mut self, before: &NodeStatus, after: &NodeStatus) {
        let served = Sample {
            millis: self.present.millis,
            hit_bytes: after.hit_bytes.saturating_sub(before.hit_bytes),
            miss_bytes: after.miss_bytes.saturating_sub(before.miss_bytes),
            assumed_hit_bytes: after.assumed_hit_bytes.saturating_sub(before.assumed_hit_bytes),
        };
        self.present = sum(self.present, &served);
    }

    pub fn advance(&mut self, millis: u64) {
        self.present.millis = millis;
        if millis.abs_diff(self.hour.last_millis()) >= FINE_MILLIS {
            self.close_sample(millis);
        }
    }

    pub fn close_sample(&mut self, millis: u64) {
        if millis.abs_diff(last_millis(&self.week)) >= COARSE_MILLIS {
            let coarse = self.after_week().reduce(|all, next| sum(all, &next));
            append(
                &mut self.week,
                coarse.unwrap_or(Sample { millis, ..Sample::default() }),
                WEEK_MILLIS,
            );
        }
        self.present.millis = millis;
        self.hour.total = self.total();
        let closed = std::mem::replace(&mut self.present, Sample { millis, ..Sample::default() });
        append(&mut self.hour.samples, closed, HOUR_MILLIS);
    }

    /// The fine samples that no coarse one covers yet.
    fn after_week(&self) -> impl Iterator<Item = Sample> {
        let covered = last_millis(&self.week);
        self.hour.samples.iter().copied().filter(move |sample| sample.millis > covered)
    }

    /// Its `millis` is when the counting began.
    pub fn total(&self) -> Sample {
        let since = Some(self.hour.total.millis).filter(|&since| since > 0);
        Sample {
            millis: since.unwrap_or(self.present.millis),
            ..sum(self.hour.total, &self.present)
        }
    }

    pub fn last_hour(&self) -> Vec<Sample> {
        self.hour.samples.iter().copied().chain([self.present]).collect()
    }

    pub fn last_week(&self) -> Vec<Sample> {
        let open = self.after_week().chain([self.present]).reduce(|all, next| sum(all, &next));
        self.week.iter().copied().chain(open).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hits(samples: Vec<Sample>) -> u64 {
        samples.iter().map(|sample| sample.hit_bytes).sum()
    }

    #[test]
    fn each_span_has_every_byte_of_its_time_once_and_no_more_samples_than_it_needs() {
        let (mut samples, start) = (Samples::default(), 10 * WEEK_MILLIS);
        let served = NodeStatus { hit_bytes: 1, ..NodeStatus::default() };
        let mut run = |from: u64, steps| {
            for step in 0..steps {
                samples.advance(from + step * FINE_MILLIS);
                samples.add(&NodeStatus::default(), &served);
            }
            (samples.last_hour(), samples.last_week(), samples.total())
        };
        run(start, 1000);
        let (hour, week, total) = run(start + 24 * HOUR_MILLIS, 2000);
        assert_eq!((hour.len(), week.len() < 30), (722, true));
        assert_eq!((hits(hour), hits(week)), (722, 3000));
        assert_eq!((total.millis, total.hit_bytes), (start, 3000));
        let (_, week, _) = run(start + 2 * WEEK_MILLIS, 1000);
        assert_eq!(hits(week), 1001);
    }
}
