//! Estimates what a task has left from the positions that the adapter shows.
//!
//! The present stage costs what it has cost so far, for each part done. What has not begun is
//! taken from the phase's tasks that have ended, or failing that from typical costs.

use serde::{Deserialize, Serialize};

use super::{Cost, Resource};

/// CPU seconds to sort and spill map output, and to merge the spills, on a typical server core.
const SPILL_A_RECORD: f64 = 0.8e-6;
const SPILL_A_BYTE: f64 = 18e-9;
const MERGE_A_BYTE: f64 = 5e-9;
const REDUCE_OVER_SHUFFLE: f64 = 2.0;
/// A stage's pace is believed after this part of it, or after this long.
const TELLING_PART: f64 = 0.02;
const TELLING_SECONDS: f64 = 2.0;
/// A start that took less CPU time, as in a warm JVM, says nothing about the load.
const TELLING_START_SECONDS: f64 = 0.2;
/// A stage that has overrun its estimate is taken to need this much of its cost again.
const OVERRUN: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Map,
    Sort,
    Merge,
    Shuffle,
    Reduce,
}

impl Stage {
    pub const REPORTED: [Stage; 5] =
        [Stage::Map, Stage::Sort, Stage::Merge, Stage::Shuffle, Stage::Reduce];

    pub fn name(self) -> &'static str {
        ["map", "sort", "merge", "shuffle", "reduce"][self as usize]
    }
}

/// What a map has put into its sort buffer so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Output {
    pub records: f64,
    pub bytes: f64,
    /// How many spills that fills.
    pub spills: f64,
    /// The CPU time of the spills that ran beside the map.
    pub spill_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub stage: Stage,
    pub part: f64,
    pub output: Output,
}

/// How a job's costs compare with the typical ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scales {
    pub spill: Option<f64>,
    pub merge: Option<f64>,
    pub reduce: Option<f64>,
}

#[derive(Clone, Copy)]
struct Sighting {
    position: Position,
    cost: Cost,
}

#[derive(Default)]
pub struct Estimator {
    /// The first sighting in each stage.
    entries: Vec<Sighting>,
    last: Option<Sighting>,
    /// The measured CPU seconds of one spill.
    spill: Option<f64>,
}

impl Output {
    fn typical_spills(self) -> f64 {
        self.records * SPILL_A_RECORD + self.bytes * SPILL_A_BYTE
    }
}

impl Estimator {
    /// Returns whether the task has moved.
    pub fn observe(&mut self, position: Position, cost: Cost) -> bool {
        // Until its first record a task is still setting up, at no pace that would last.
        if self.last.is_none()
            && position.part == 0.0
            && matches!(position.stage, Stage::Map | Stage::Shuffle)
        {
            return false;
        }
        let now = Sighting { position, cost };
        if self.entry(position.stage).is_none() {
            self.entries.push(now);
        }
        let before = self.last.replace(now).map(|before| before.position);
        // When a spill begins, all before it are done.
        let done = position.output.spills.floor() - 1.0;
        if done >= 1.0 && before.is_some_and(|before| before.output.spills < done + 1.0) {
            self.spill = Some(position.output.spill_seconds / done);
        }
        before != Some(position)
    }

    pub fn stage(&self) -> Option<Stage> {
        self.last.map(|last| last.position.stage)
    }

    fn entry(&self, stage: Stage) -> Option<&Sighting> {
        self.entries.iter().find(|entry| entry.position.stage == stage)
    }

    pub fn left(&self, resource: Resource, scales: Scales) -> Option<f64> {
        let Sighting { position: Position { stage, part, output }, cost } = self.last?;
        let entry = self.entry(stage)?;
        let spent = cost.of(resource) - entry.cost.of(resource);
        let per_cpu_second = self.per_cpu_second(resource)?;
        let covered = part - entry.position.part;
        let seconds = cost.of(Resource::Time) - entry.cost.of(Resource::Time);
        let is_telling = covered >= TELLING_PART || (covered > 0.0 && seconds >= TELLING_SECONDS);
        let whole_stage = |spent: f64| is_telling.then(|| spent / covered);
        // Of all the output, when `read` of the input has made what there is.
        let spilling = |read: f64| {
            let typical = output.typical_spills() * scales.spill.unwrap_or(1.0);
            self.spill.map_or(typical, |one| one * output.spills) / read * per_cpu_second
        };
        let merging = |read: f64| match output.spills / read > 1.0 {
            true => {
                output.bytes / read * MERGE_A_BYTE * scales.merge.unwrap_or(1.0) * per_cpu_second
            }
            false => 0.0,
        };
        let spilled = |output: Output| output.spill_seconds * per_cpu_second;
        let rest_of = |expected: f64| (expected - spent).max(OVERRUN * spent);
        Some(match stage {
            Stage::Map => {
                let spilled_since = spilled(output) - spilled(entry.position.output);
                let mapping = whole_stage((spent - spilled_since).max(OVERRUN * spent))?;
                mapping * (1.0 - part) + (spilling(part) - spilled(output)).max(0.0) + merging(part)
            }
            Stage::Sort => rest_of(spilling(1.0) - spilled(entry.position.output)) + merging(1.0),
            Stage::Merge => {
                whole_stage(spent).map_or(rest_of(merging(1.0)), |all| all * (1.0 - part))
            }
            Stage::Shuffle => {
                let reducing = REDUCE_OVER_SHUFFLE * scales.reduce.unwrap_or(1.0);
                whole_stage(spent)? * (1.0 - part + reducing)
            }
            Stage::Reduce => whole_stage(spent)? * (1.0 - part),
        })
    }

    /// What a second of pure computing costs. A JVM's start is such computing, under the same load.
    fn per_cpu_second(&self, resource: Resource) -> Option<f64> {
        let pace = |cost: Cost| cost.of(Resource::Time) / cost.of(Resource::Cpu).max(0.01);
        Some(match resource {
            Resource::Time => {
                let (start, all) = (self.entries.first()?.cost, self.last?.cost);
                let is_telling = start.of(Resource::Cpu) >= TELLING_START_SECONDS;
                pace(if is_telling { start } else { all }).min(pace(all)).max(1.0)
            }
            Resource::Cpu => 1.0,
            Resource::Disk => 0.0,
        })
    }

    /// Whether the task was last seen so near its end that it was not cut short.
    pub fn is_complete(&self) -> bool {
        self.last.is_some_and(|Sighting { position, .. }| match position.stage {
            Stage::Map | Stage::Reduce => position.part > 0.9,
            Stage::Sort | Stage::Merge => true,
            Stage::Shuffle => false,
        })
    }

    /// What a complete run says about its job.
    pub fn scales(&self) -> Scales {
        let Some(last) = self.last else { return Scales::default() };
        let cpu_at = |stage| self.entry(stage).map(|entry| entry.cost.of(Resource::Cpu));
        let end = last.cost.of(Resource::Cpu);
        let merge_start = cpu_at(Stage::Merge).unwrap_or(end);
        let output = last.position.output;
        // A cost too small to measure teaches nothing.
        let ratio = |cost: f64, typical: f64| (typical > 0.1).then(|| cost / typical);
        Scales {
            spill: self.entry(Stage::Sort).and_then(|sort| {
                let last_spill = merge_start - sort.cost.of(Resource::Cpu);
                ratio(sort.position.output.spill_seconds + last_spill, output.typical_spills())
            }),
            merge: ratio(end - merge_start, output.bytes * MERGE_A_BYTE)
                .filter(|_| output.spills > 1.0),
            reduce: cpu_at(Stage::Shuffle).zip(cpu_at(Stage::Reduce)).and_then(
                |(shuffle, reduce)| ratio(end - reduce, (reduce - shuffle) * REDUCE_OVER_SHUFFLE),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each sighting is CPU seconds, at half a core; the stage; its part; spills; and their seconds.
    fn estimator(sightings: &[(f64, Stage, f64, f64, f64)]) -> Estimator {
        let mut estimator = Estimator::default();
        for &(cpu, stage, part, spills, spill_seconds) in sightings {
            // One spill typically costs 2 s, and merging it nothing.
            let records = spills * 2.0 / SPILL_A_RECORD;
            let output = Output { records, bytes: 0.0, spills, spill_seconds };
            estimator
                .observe(Position { stage, part, output }, Cost([2.0 * cpu, cpu, 100.0 * cpu]));
        }
        estimator
    }

    fn left(estimator: &Estimator, resource: Resource) -> Option<f64> {
        estimator.left(resource, Scales::default()).map(|left| (left * 1e3).round() / 1e3)
    }

    #[test]
    fn the_start_of_the_jvm_does_not_count_toward_the_pace() {
        let sightings = [(3.0, 0.0), (5.0, 0.1), (6.0, 0.2)]
            .map(|(cpu, part)| (cpu, Stage::Map, part, 0.0, 0.0));
        assert_eq!(left(&estimator(&sightings[..2]), Resource::Cpu), None);
        let lefts = [Resource::Time, Resource::Cpu, Resource::Disk]
            .map(|of| left(&estimator(&sightings), of));
        assert_eq!(lefts, [Some(16.0), Some(8.0), Some(800.0)]);
    }

    #[test]
    fn a_task_with_no_start_takes_the_load_from_its_whole_course() {
        let warm = estimator(&[(0.0, Stage::Map, 0.1, 0.4, 0.0), (1.0, Stage::Map, 0.2, 0.8, 0.0)]);
        assert_eq!(left(&warm, Resource::Time), Some(2.0 * (8.0 + 4.0 * 2.0)));
    }

    #[test]
    fn spills_are_foreseen_and_then_measured() {
        let sightings = [
            (1.0, Stage::Map, 0.1, 0.4, 0.0),
            (2.0, Stage::Map, 0.2, 0.8, 0.0),
            (4.0, Stage::Map, 0.3, 1.2, 1.0),
            (10.0, Stage::Map, 0.5, 2.0, 5.0),
        ];
        assert_eq!(left(&estimator(&sightings[..2]), Resource::Cpu), Some(8.0 + 4.0 * 2.0));
        assert_eq!(left(&estimator(&sightings[..3]), Resource::Cpu), Some(7.0 + 4.0 * 2.0 - 1.0));
        assert_eq!(left(&estimator(&sightings), Resource::Cpu), Some(5.0 + 4.0 * 5.0 - 5.0));
    }

    #[test]
    fn a_task_that_has_ended_teaches_the_next_its_costs() {
        let sightings = [
            (1.0, Stage::Shuffle, 0.1, 0.0, 0.0),
            (1.4, Stage::Shuffle, 0.5, 0.0, 0.0),
            (2.0, Stage::Reduce, 0.0, 0.0, 0.0),
            (12.0, Stage::Reduce, 1.0, 0.0, 0.0),
        ];
        let (ended, next) = (estimator(&sightings), estimator(&sightings[..2]));
        assert!(ended.is_complete() && !next.is_complete());
        assert_eq!(left(&next, Resource::Cpu), Some(2.5));
        assert!((next.left(Resource::Cpu, ended.scales()).unwrap() - 10.5).abs() < 1e-9);
    }
}
