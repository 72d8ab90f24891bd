//! The latest jobs: who ran each, how it ended, and where its bytes came from. No I/O.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use memloop_proto::{JobOutcome, JobProgress, JobReport, Miss, Read, ReuseAdvice, SplitId};
use memloop_text::cut;

use super::misses::Misses;
use super::recent::Recent;

const JOBS_KEPT: NonZeroUsize = NonZeroUsize::new(500).unwrap();
/// A client that waits for its job tells of it every 5 seconds.
const LONGEST_SILENCE_MILLIS: u64 = 30_000;
const LONGEST_ID: usize = 100;
const LONGEST_NAME: usize = 200;

pub struct Jobs {
    pub(super) reports: Recent<JobReport>,
    misses: Misses,
}

impl Default for Jobs {
    fn default() -> Self {
        Jobs { reports: Recent::new(JOBS_KEPT), misses: Misses::default() }
    }
}

fn is_running(report: &JobReport) -> bool {
    JobOutcome::named(&report.outcome) == JobOutcome::Running
}

fn fill_in(field: &mut String, text: &str) {
    if field.is_empty() {
        *field = cut(text, LONGEST_NAME);
    }
}

/// Takes any sign of a job.
fn note<'a>(reports: &'a mut Recent<JobReport>, job: &str, now: u64) -> &'a mut JobReport {
    let job = cut(job, LONGEST_ID);
    let report = reports.change(&job);
    if report.began_millis == 0 {
        let outcome = JobOutcome::Running.name().into();
        *report = JobReport { job, began_millis: now, outcome, ..JobReport::default() };
    }
    if is_running(report) {
        report.last_millis = now;
    }
    report
}

/// Without its nodes and advice, and with what follows from the rest.
fn brief(report: &JobReport, now: u64) -> JobReport {
    let is_silent = is_running(report) && now > report.last_millis + LONGEST_SILENCE_MILLIS;
    let total = report.total.unwrap_or_default();
    JobReport {
        job: report.job.clone(),
        name: report.name.clone(),
        user: report.user.clone(),
        outcome: if is_silent { JobOutcome::Unknown.name() } else { &report.outcome }.into(),
        pool: report.pool.clone(),
        loop_id: report.loop_id.clone(),
        bytes: total.bytes(),
        hit_share: total.hit_share(),
        locality: total.locality(),
        loop_name: String::new(),
        nodes: Default::default(),
        findings: Vec::new(),
        reuse: None,
        ..*report
    }
}

impl Jobs {
    /// Takes word from a leveler, which knows the name.
    pub fn note_task(&mut self, job: &str, name: &str, now: u64) {
        fill_in(&mut note(&mut self.reports, job, now).name, name);
    }

    /// Takes word from the job's client. Its calls may overtake each other.
    pub fn note_progress(&mut self, said: &JobProgress, reuse: Option<ReuseAdvice>, now: u64) {
        let report = note(&mut self.reports, &said.job, now);
        report.is_mapreduce = true;
        let fields = [&mut report.name, &mut report.user, &mut report.pool];
        for (field, text) in fields.into_iter().zip([&said.name, &said.user, &said.pool]) {
            if !text.is_empty() {
                *field = cut(text, LONGEST_NAME);
            }
        }
        if is_running(report) {
            report.outcome = JobOutcome::named(&said.state).name().into();
            report.reuse = reuse;
        }
    }

    /// The first loop and iteration that it is seen in count.
    pub fn note_loop(&mut self, job: &str, loop_id: String, iteration: u32, now: u64) {
        let report = note(&mut self.reports, job, now);
        if report.loop_id.is_empty() {
            (report.loop_id, report.iteration) = (loop_id, iteration);
        }
    }

    /// `cached` are the splits that the nodes chosen for their tasks have.
    pub fn note_plan(&mut self, job: &str, cached: Vec<SplitId>, now: u64) {
        let report = note(&mut self.reports, job, now);
        report.was_placed = true;
        cached.into_iter().for_each(|split| self.misses.plan(&report.job, split));
    }

    pub fn hear(
        &mut self,
        node: &str,
        read: &Read,
        is_elsewhere: impl Fn(SplitId) -> bool,
        now: u64,
    ) {
        let report = note(&mut self.reports, &read.job, now);
        fill_in(&mut report.user, &read.user);
        let (outcome, cleared) = self.misses.judge(node, read, report.was_placed, is_elsewhere);
        if read.bytes > 0 {
            report.nodes.entry(node.to_owned()).or_default().add(outcome, read.bytes);
            report.total.get_or_insert_default().add(outcome, read.bytes);
        }
        for read in cleared {
            for sources in report.nodes.get_mut(&read.node).into_iter().chain(&mut report.total) {
                sources.remove(Miss::Misplaced.name(), read.bytes);
                sources.add(read.otherwise.name(), read.bytes);
            }
        }
    }

    /// One job's report, or the sum of several. It has no nodes if nothing is known.
    pub fn report(&self, jobs: &[&str], now: u64) -> JobReport {
        let known: Vec<_> = jobs.iter().filter_map(|job| self.reports.get(job)).collect();
        let mut sum = match (jobs, &known[..]) {
            ([_], [only]) => JobReport { reuse: only.reuse.clone(), ..brief(only, now) },
            _ => JobReport { job: jobs.join(","), ..JobReport::default() },
        };
        sum.total = None;
        for (node, sources) in known.iter().flat_map(|report| &report.nodes) {
            sum.nodes.entry(node.clone()).or_default().add_all(*sources);
            sum.total.get_or_insert_default().add_all(*sources);
        }
        let total = sum.total.unwrap_or_default();
        sum.was_placed = known.iter().any(|report| report.was_placed);
        (sum.bytes, sum.hit_share, sum.locality) =
            (total.bytes(), total.hit_share(), total.locality());
        JobReport { findings: sum.find(), ..sum }
    }

    /// The one that began last comes first.
    pub fn list(&self, now: u64) -> Vec<JobReport> {
        let mut all: Vec<_> = self.reports.all().map(|report| brief(report, now)).collect();
        all.sort_by_key(|report| Reverse(report.began_millis));
        all
    }
}

#[cfg(test)]
mod tests {
    use memloop_proto::{ContentKey, Sources};

    use super::*;

    const MIB: u64 = 1 << 20;

    fn split(index: u32) -> SplitId {
        ContentKey::of("f").split(index)
    }

    /// Of a split of 128 MiB.
    fn hear(
        jobs: &mut Jobs,
        node: &str,
        index: u32,
        outcome: &str,
        bytes: u64,
        is_elsewhere: bool,
    ) {
        let (job, split, outcome) = ("job".into(), Some(split(index).into()), outcome.into());
        let read = Read { job, split, outcome, bytes, split_bytes: 128 * MIB, ..Read::default() };
        jobs.hear(node, &read, |_| is_elsewhere, 1);
    }

    fn misplaced_and_shared(jobs: &Jobs) -> [u64; 2] {
        let total = jobs.report(&["job"], 1).total.unwrap();
        assert_eq!(Some(total), jobs.list(1)[0].total);
        [total.misplaced_bytes, total.shared_bytes]
    }

    #[test]
    fn a_miss_is_misplaced_if_another_node_had_the_split_when_it_happened() {
        let mut jobs = Jobs::default();
        hear(&mut jobs, "a", 0, "cold", 0, false);
        hear(&mut jobs, "a", 0, "cold", 1, true);
        hear(&mut jobs, "a", 1, "evicted", 10, true);
        hear(&mut jobs, "a", 2, "bypassed", 100, true);
        hear(&mut jobs, "b", 3, "memory", 30, true);
        let report = jobs.report(&["job"], 1);
        let missed = Sources {
            cold_bytes: 1,
            misplaced_bytes: 10,
            bypassed_bytes: 100,
            ..Sources::default()
        };
        assert_eq!((report.nodes["a"], report.locality), (missed, Some(0.75)));
    }

    #[test]
    fn a_split_that_many_tasks_read_is_not_misplaced_in_whichever_order_they_tell() {
        for nodes in [["holder", "b", "c"], ["b", "c", "holder"]] {
            let mut jobs = Jobs::default();
            for node in nodes {
                let outcome = if node == "holder" { "memory" } else { "cold" };
                hear(&mut jobs, node, 0, outcome, 128 * MIB, true);
            }
            assert_eq!(misplaced_and_shared(&jobs), [0, 256 * MIB]);
            assert_eq!(jobs.report(&["job"], 1).locality, Some(1.0));
        }
    }

    #[test]
    fn the_end_of_a_record_is_not_misplaced_and_excuses_no_task_that_is() {
        let mut jobs = Jobs::default();
        hear(&mut jobs, "b", 0, "cold", 4096, true);
        hear(&mut jobs, "holder", 0, "memory", 128 * MIB, true);
        hear(&mut jobs, "holder", 1, "memory", 4096, true);
        hear(&mut jobs, "b", 1, "cold", 128 * MIB, true);
        hear(&mut jobs, "holder", 2, "memory", 64 * MIB, true);
        hear(&mut jobs, "b", 2, "cold", 64 * MIB, true);
        assert_eq!(misplaced_and_shared(&jobs), [192 * MIB, 4096]);
    }

    #[test]
    fn in_a_placed_job_only_what_a_task_was_sent_to_is_misplaced() {
        let mut jobs = Jobs::default();
        jobs.note_plan("job", vec![split(0)], 1);
        hear(&mut jobs, "b", 0, "cold", 100 * MIB, true);
        hear(&mut jobs, "b", 1, "cold", 7 * MIB, true);
        hear(&mut jobs, "b", 2, "evicted", MIB, true);
        assert_eq!(misplaced_and_shared(&jobs), [100 * MIB, 7 * MIB]);
        let found = jobs.report(&["job"], 1).findings;
        let waits = found.iter().filter(|it| it.advice.contains("memloop.placement.wait"));
        assert_eq!(Vec::from_iter(waits.map(|it| it.bytes)), [100 * MIB]);
        assert_eq!(found.iter().map(|it| it.bytes).sum::<u64>(), 108 * MIB);
    }

    #[test]
    fn an_end_is_final_and_silence_is_no_end() {
        let mut jobs = Jobs::default();
        for (job, state, now) in [("a", "failed", 5), ("a", "running", 6), ("b", "running", 7)] {
            let said = JobProgress { job: job.into(), state: state.into(), ..Default::default() };
            jobs.note_progress(&said, None, now);
        }
        let seen = |now| {
            jobs.list(now).into_iter().map(|it| (it.outcome, it.last_millis)).collect::<Vec<_>>()
        };
        assert_eq!(seen(8), [("running".into(), 7), ("failed".into(), 5)]);
        assert_eq!(seen(60_000), [("unknown".into(), 7), ("failed".into(), 5)]);
    }
}
