//! What a comparison has found, as JSON and for people.

use serde::Serialize;

use super::inspection::{Output, Verdict};
use super::own_pools::Ids;
use crate::output::{self, bytes, or_dash, percent};

#[derive(Serialize)]
pub struct Run {
    pub name: String,
    pub seconds: f64,
    pub applications: Vec<String>,
    /// Those that were started for the run, and stopped after it.
    pub pools: Ids,
    /// Null if neither the command, the history server nor a node has said.
    pub hdfs_bytes: Option<u64>,
    pub cache_bytes: u64,
    /// As `explain` has them, for all its jobs together.
    pub hit_share: Option<f64>,
    pub locality: Option<f64>,
    /// One for each `--same-output`.
    pub outputs: Vec<Output>,
}

#[derive(Serialize)]
struct Side {
    median_seconds: f64,
    least_seconds: f64,
    most_seconds: f64,
    runs: Vec<Run>,
}

#[derive(Serialize)]
pub struct Comparison {
    off: Side,
    on: Side,
    /// Of the medians.
    speedup: f64,
    /// The worst of any `--same-output`; null without one.
    pub outputs: Option<Verdict>,
}

impl Side {
    fn of(runs: Vec<Run>) -> Self {
        let mut times: Vec<_> = runs.iter().map(|run| run.seconds).collect();
        times.sort_by(f64::total_cmp);
        let last = times.len() - 1;
        let median_seconds = times[last / 2].midpoint(times[times.len() / 2]);
        Side { median_seconds, least_seconds: times[0], most_seconds: times[last], runs }
    }

    fn outputs(&self, index: usize) -> Vec<&Output> {
        self.runs.iter().map(|run| &run.outputs[index]).collect()
    }

    fn times(&self) -> String {
        format!(
            "{:.1} s ({:.1} to {:.1})",
            self.median_seconds, self.least_seconds, self.most_seconds
        )
    }
}

impl Comparison {
    /// Each side has at least one run.
    pub fn of(runs: [Vec<Run>; 2]) -> Self {
        let [off, on] = runs.map(Side::of);
        let verdict = |index| Verdict::of(&off.outputs(index), &on.outputs(index));
        let outputs = (0..off.runs[0].outputs.len()).map(verdict).max();
        Comparison { speedup: off.median_seconds / on.median_seconds, outputs, off, on }
    }

    fn in_turn(&self) -> impl Iterator<Item = &Run> {
        self.off.runs.iter().zip(&self.on.runs).flat_map(|(off, on)| [off, on])
    }

    fn of_outputs(&self, verdict: Verdict) -> String {
        let row = |its: &Output| {
            let digest = memloop_text::cut(&its.unordered, 12);
            [
                its.path.clone(),
                its.files.to_string(),
                its.records.to_string(),
                bytes(its.bytes),
                digest,
            ]
        };
        let rows = self.in_turn().flat_map(|run| &run.outputs).map(row);
        let table = output::table(["OUTPUT", "FILES", "RECORDS", "SIZE", "DIGEST"], rows);
        let details = if verdict.is_sound() { String::new() } else { format!("\n\n{table}") };
        format!("\n{}{details}", verdict.describe())
    }

    pub fn for_people(&self) -> String {
        let Comparison { off, on, speedup, outputs } = self;
        let row = |run: &Run| {
            let hdfs = or_dash(run.hdfs_bytes.map(bytes).unwrap_or_default());
            let [hits, locality] = [run.hit_share, run.locality].map(percent);
            [
                run.name.clone(),
                format!("{:.1} s", run.seconds),
                hdfs,
                bytes(run.cache_bytes),
                hits,
                locality,
            ]
        };
        let overlaps = on.least_seconds <= off.most_seconds && off.least_seconds <= on.most_seconds;
        let doubt = match off.runs.len() {
            1 => " One run each way shows no spread, and the cache may have been cold.",
            _ if overlaps => " The ranges overlap, so that may be noise.",
            _ => "",
        };
        let header = ["RUN", "TIME", "FROM HDFS", "FROM THE CACHE", "HITS", "LOCALITY"];
        format!(
            "{}\n\nMedian off {}, on {}: {speedup:.2} times as fast with MemLoop.{doubt}{}",
            output::table(header, self.in_turn().map(row)),
            off.times(),
            on.times(),
            outputs.map(|verdict| self.of_outputs(verdict)).unwrap_or_default()
        )
    }
}
