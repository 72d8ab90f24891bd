//! What earlier tasks of a job have cost, and the estimate that this gives without the adapter.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::estimator::Scales;
use super::{Cost, Resource};

const MOST_POINTS: usize = 32;
/// Maps are numbered from the largest split down, so the first are those most worth knowing.
const MOST_TRACES: usize = 64;
/// Before this, a task's cost is its JVM's start, which says nothing about its pace.
const TELLING_PART: f64 = 0.05;
const TOLERATED_EXCESS: f64 = 1.05;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// Bytes through read and write calls.
    pub io: f64,
    pub cost: Cost,
}

/// A task's cost against its I/O, at about even times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace(Vec<Point>);

impl Trace {
    pub fn extend(&mut self, point: Point) {
        let time = |point: &Point| point.cost.of(Resource::Time);
        if self.0.len() < MOST_POINTS {
            return self.0.push(point);
        }
        self.0.push(point);
        let gap = |index: &usize| time(&self.0[index + 1]) - time(&self.0[index - 1]);
        let densest = (1..MOST_POINTS).min_by(|a, b| gap(a).total_cmp(&gap(b)));
        self.0.remove(densest.unwrap_or(1));
    }

    fn end(&self) -> Point {
        self.0.last().copied().unwrap_or_default()
    }

    /// The cost at which this task had moved as many bytes.
    fn cost_at(&self, io: f64) -> Cost {
        let Some(next) = self.0.iter().position(|point| point.io >= io) else {
            return self.end().cost;
        };
        let from = next.checked_sub(1).map_or(Point::default(), |before| self.0[before]);
        let part = (io - from.io) / (self.0[next].io - from.io).max(1.0);
        from.cost.combine(self.0[next].cost, |from, to| from + (to - from) * part)
    }

    /// What a task that is at `now` has left, if it goes as this one went, at its own pace.
    pub fn left(&self, now: Point, resource: Resource) -> Option<f64> {
        let (then, end) = (self.cost_at(now.io).of(resource), self.end());
        let whole = end.cost.of(resource);
        let is_comparable = now.io <= end.io * TOLERATED_EXCESS && then > TELLING_PART * whole;
        is_comparable.then(|| (whole - then) * now.cost.of(resource) / then)
    }
}

/// Of one phase of one job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub scales: Scales,
    /// By the task's number: an iteration's skew is usually the last one's.
    traces: BTreeMap<u32, Trace>,
}

impl Profile {
    pub fn learn(&mut self, number: u32, trace: Trace, scales: Scales) {
        let blend = |old: Option<f64>, new: Option<f64>| {
            old.zip(new).map(|(old, new)| (old + new) / 2.0).or(new).or(old)
        };
        self.scales = Scales {
            spill: blend(self.scales.spill, scales.spill),
            merge: blend(self.scales.merge, scales.merge),
            reduce: blend(self.scales.reduce, scales.reduce),
        };
        self.traces.insert(number, trace);
        if self.traces.len() > MOST_TRACES {
            self.traces.pop_last();
        }
    }

    /// That of the same task, or else the median one by I/O.
    pub fn trace_for(&self, number: u32) -> Option<&Trace> {
        self.traces.get(&number).or_else(|| {
            let mut all: Vec<_> = self.traces.values().collect();
            all.sort_by(|a, b| a.end().io.total_cmp(&b.end().io));
            all.get(all.len() / 2).copied()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(io: f64, cpu: f64) -> Point {
        Point { io, cost: Cost([cpu, cpu, 0.0]) }
    }

    /// Half of the bytes in the first tenth of the time, as when a JVM loads its classes.
    fn trace(bytes: f64) -> Trace {
        let mut trace = Trace::default();
        for step in (1..=1000).map(f64::from) {
            let part = if step <= 100.0 { step / 200.0 } else { 0.5 + (step - 100.0) / 1800.0 };
            trace.extend(point(bytes * part, step / 10.0));
        }
        trace
    }

    #[test]
    fn a_task_follows_the_shape_of_an_earlier_one_at_its_own_pace() {
        let earlier = trace(1e6);
        assert_eq!(earlier.0.len(), MOST_POINTS);
        let left = earlier.left(point(0.75e6, 110.0), Resource::Cpu).unwrap();
        assert!((left - 90.0).abs() < 0.1, "{left}");
    }

    #[test]
    fn a_task_that_has_hardly_begun_or_has_outgrown_its_profile_has_no_estimate() {
        for (io, resource) in
            [(1e4, Resource::Cpu), (1.2e6, Resource::Cpu), (0.7e6, Resource::Disk)]
        {
            assert_eq!(trace(1e6).left(point(io, 1.0), resource), None);
        }
    }

    #[test]
    fn a_task_is_compared_with_its_own_past_or_else_the_median() {
        let mut profile = Profile::default();
        for (number, bytes) in [(0, 9e6), (1, 2e6), (2, 1e6)] {
            profile.learn(number, trace(bytes), Scales::default());
        }
        assert_eq!([0, 7].map(|number| profile.trace_for(number).unwrap().end().io), [9e6, 2e6]);
    }
}
