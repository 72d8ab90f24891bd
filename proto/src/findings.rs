//! Why each kind of miss happens, and what to do about it. `explain` and the page both show this.

use crate::{Finding, JobReport, Miss, ReuseAdvice, Tier};

fn cause_and_advice(miss: Miss, was_placed: bool) -> (&'static str, &'static str) {
    match miss {
        Miss::Cold => (
            "No node had it yet.",
            "It can hit from now on. `memloop warm` fetches input ahead of its first job.",
        ),
        Miss::Shared => (
            "Another node had it, but no placement could have used that copy, as with a side file \
             that many tasks read.",
            "There is nothing to tune: each node has to read it once.",
        ),
        Miss::Evicted => (
            "It had left the node's cache, or had found no room.",
            "Raise --memory or --disk, or the quota if one applies. `memloop pin` keeps a file in.",
        ),
        Miss::Changed => (
            "The file had been replaced or appended to.",
            "Each version is read once. Keep data that changes apart from data that does not.",
        ),
        Miss::Misplaced if was_placed => (
            "Another node had it, and the task had been meant to run there.",
            "That node had no free container in time. Raise memloop.placement.wait.",
        ),
        Miss::Misplaced => (
            "Another node had it, and MemLoop's scheduler did not place this job's tasks.",
            "For Spark, raise spark.locality.wait. For MapReduce, set \
             mapreduce.framework.name=memloop, and leave memloop.placement.enabled on. An uber \
             job is never placed.",
        ),
        Miss::Bypassed => (
            "The node was bypassed or had a rule against it, or the file was still being written.",
            "`memloop status` shows bypassed nodes, and `memloop rule ls` the rules.",
        ),
    }
}

impl JobReport {
    /// Both tiers, and then each kind of miss that the job has had.
    pub fn find(&self) -> Vec<Finding> {
        let total = self.total.unwrap_or_default();
        let hits = [(Tier::Memory, total.memory_bytes), (Tier::Disk, total.disk_bytes)];
        let hits = hits.map(|(tier, bytes)| Finding {
            source: tier.name().into(),
            is_hit: true,
            bytes,
            ..Finding::default()
        });
        let misses = Miss::ALL.into_iter().map(|miss| {
            let (cause, advice) = cause_and_advice(miss, self.was_placed);
            Finding {
                source: miss.name().into(),
                is_hit: false,
                bytes: total.missed_as(miss),
                cause: cause.into(),
                advice: advice.into(),
            }
        });
        hits.into_iter().chain(misses.filter(|miss| miss.bytes > 0)).collect()
    }
}

impl ReuseAdvice {
    pub fn describe(&self) -> String {
        format!(
            "The same maps have given the same output in two or more jobs. If they always will, {} \
             skips them, which saves {:.1} s of map time in each job, summed over those maps.",
            self.flag, self.map_seconds
        )
    }
}
