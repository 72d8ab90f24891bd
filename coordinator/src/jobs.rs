//! Where each job's bytes came from. No I/O.

use std::num::NonZeroUsize;

use lru::LruCache;
use memloop_proto::{JobReport, Miss, Read, SplitId};

const JOBS_KEPT: NonZeroUsize = NonZeroUsize::new(500).unwrap();
const JOBS_LISTED: usize = 50;
const MISSES_KEPT: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

pub struct Jobs {
    reports: LruCache<String, JobReport>,
    /// By job, node and split: whether another node had the split when it was first missed. Its
    /// bytes are told later, when the job's own tasks may have fetched it elsewhere.
    was_elsewhere: LruCache<(String, String, SplitId), bool>,
}

impl Default for Jobs {
    fn default() -> Self {
        Jobs { reports: LruCache::new(JOBS_KEPT), was_elsewhere: LruCache::new(MISSES_KEPT) }
    }
}

impl Jobs {
    pub fn note(&mut self, job: &str) -> &mut JobReport {
        let new = || JobReport { job: job.to_owned(), ..JobReport::default() };
        self.reports.get_or_insert_mut(job.to_owned(), new)
    }

    pub fn hear(&mut self, node: &str, read: Read, is_elsewhere: impl Fn(SplitId) -> bool) {
        let mut outcome = &*read.outcome;
        if Miss::of(outcome).is_some_and(|miss| miss != Miss::Bypassed)
            && let Ok(split) = SplitId::try_from(read.split.as_ref())
        {
            let miss = (read.job.clone(), node.to_owned(), split);
            if *self.was_elsewhere.get_or_insert(miss, || is_elsewhere(split)) {
                outcome = Miss::Misplaced.name();
            }
        }
        if read.bytes > 0 {
            let report = self.note(&read.job);
            report.nodes.entry(node.to_owned()).or_default().add(outcome, read.bytes);
            let total = report.total.get_or_insert_default();
            total.add(outcome, read.bytes);
            report.locality = total.locality();
        }
    }

    /// It has no nodes if nothing is known.
    pub fn report(&self, job: &str) -> JobReport {
        let unknown = || JobReport { job: job.to_owned(), ..JobReport::default() };
        self.reports.peek(job).cloned().unwrap_or_else(unknown)
    }

    pub fn latest(&self) -> Vec<JobReport> {
        let brief = |(job, its): (&String, &JobReport)| JobReport {
            job: job.clone(),
            nodes: Default::default(),
            reuse: None,
            ..*its
        };
        let mut latest: Vec<_> = self.reports.iter().take(JOBS_LISTED).map(brief).collect();
        latest.sort_by(|a, b| (b.job.len(), &b.job).cmp(&(a.job.len(), &a.job)));
        latest
    }
}

#[cfg(test)]
mod tests {
    use memloop_proto::{ContentKey, Sources};

    use super::*;

    fn read(index: u32, outcome: &str, bytes: u64) -> Read {
        let split = Some(ContentKey::of("f").split(index).into());
        Read { job: "job".into(), split, outcome: outcome.into(), bytes }
    }

    #[test]
    fn a_miss_is_misplaced_if_another_node_had_the_split_when_it_happened() {
        let mut jobs = Jobs::default();
        jobs.hear("a", read(0, "cold", 0), |_| false);
        jobs.hear("a", read(0, "cold", 1), |_| true);
        jobs.hear("a", read(1, "evicted", 10), |_| true);
        jobs.hear("a", read(2, "bypassed", 100), |_| true);
        jobs.hear("b", read(3, "memory", 30), |_| true);
        let report = jobs.report("job");
        let missed = Sources {
            cold_bytes: 1,
            misplaced_bytes: 10,
            bypassed_bytes: 100,
            ..Sources::default()
        };
        assert_eq!((report.nodes["a"], report.locality), (missed, Some(0.75)));
    }
}
