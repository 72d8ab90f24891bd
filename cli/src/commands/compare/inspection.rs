//! What a run has left in Hadoop: its jobs' counters and its outputs. The adapter's `Inspection` looks.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::setups::Setups;
use crate::hadoop;

const CLASS: &str = "io.memloop.hadoop.compare.Inspection";

/// Digests of all that is below one path.
#[derive(Clone, Deserialize, Serialize)]
pub struct Output {
    pub path: String,
    pub files: u64,
    pub bytes: u64,
    pub records: u64,
    /// Of the files' names and their records in order.
    pub ordered: String,
    /// Of the records alone, in any order.
    pub unordered: String,
}

/// How the outputs of all runs compare, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Reordered,
    /// Hadoop's own runs differ from each other.
    Unstable,
    Different,
}

impl Verdict {
    /// Of one path, in the runs without MemLoop and in those with it.
    pub fn of(off: &[&Output], on: &[&Output]) -> Self {
        let like_first = |runs: &[&Output], digest: fn(&Output) -> &String| {
            runs.iter().all(|run| digest(run) == digest(off[0]))
        };
        if !like_first(off, |its| &its.unordered) {
            Verdict::Unstable
        } else if !like_first(on, |its| &its.unordered) {
            Verdict::Different
        } else if like_first(&[off, on].concat(), |its| &its.ordered) {
            Verdict::Same
        } else {
            Verdict::Reordered
        }
    }

    pub fn is_sound(self) -> bool {
        self <= Verdict::Reordered
    }

    pub fn describe(self) -> &'static str {
        match self {
            Verdict::Same => {
                "Every run wrote the same records to the same files, in the same order."
            }
            Verdict::Reordered => "Every run wrote the same records, though not all in one order.",
            Verdict::Unstable => {
                "The outputs cannot be compared: those without MemLoop differ from each other, as \
                 they do with times, random numbers or sums of floats."
            }
            Verdict::Different => {
                "The outputs DIFFER. If sums of floats or random numbers could cause that, more --runs \
                 will show it without MemLoop too."
            }
        }
    }
}

/// Reads past the cache, so that the check neither trusts it nor warms it.
pub async fn outputs(setups: &Setups, paths: &[String]) -> Result<Vec<Output>> {
    let mut outputs = Vec::new();
    for path in paths {
        let output = hadoop::ask(setups.command("hadoop", false), CLASS, &["output", path]).await;
        outputs.push(output.context("cannot check --same-output")?);
    }
    Ok(outputs)
}

/// From the history server, for a client such as Pig, which prints no counters.
pub async fn hdfs_bytes_read(setups: &Setups, applications: &[String]) -> Result<Option<u64>> {
    #[derive(Deserialize)]
    struct Counted {
        hdfs_bytes: Option<u64>,
    }
    let words = Vec::from_iter(["counters"].into_iter().chain(applications.iter().map(|id| &**id)));
    let asking = hadoop::ask::<Counted>(setups.command("hadoop", false), CLASS, &words);
    Ok(hadoop::in_time(asking).await?.hdfs_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is two letters, its digests without and with order.
    fn verdict(off: &str, on: &str) -> Verdict {
        let output = |digests: &str| {
            let (path, unordered, ordered) = (String::new(), digests[..1].into(), digests.into());
            Output { path, files: 1, bytes: 1, records: 1, ordered, unordered }
        };
        let [off, on] = [off, on].map(|runs| Vec::from_iter(runs.split(' ').map(output)));
        Verdict::of(&Vec::from_iter(&off), &Vec::from_iter(&on))
    }

    #[test]
    fn any_run_that_differs_counts_and_hadoops_own_come_first() {
        assert_eq!(verdict("aa aa", "aa aa"), Verdict::Same);
        assert_eq!(verdict("aa ab", "aa aa"), Verdict::Reordered);
        assert_eq!(verdict("aa aa", "aa ba"), Verdict::Different);
        assert_eq!(verdict("aa ca", "aa ba"), Verdict::Unstable);
    }
}
