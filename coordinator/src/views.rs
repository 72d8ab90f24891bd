//! What people are shown of the cluster and its history: `explain`, and the page's calls. No I/O.

use memloop_proto::{
    Activity, Condition, Fill, JobOutcome, JobReport, LoopOutcome, LoopReport, LoopStatus,
    NodeSummary, Overview, ReuseAdvice,
};

use crate::cluster::Cluster;
use crate::history::HOUR_MILLIS;

const JOBS_IN_ACTIVITY: usize = 50;
/// Of each list on the page's first screen.
const SHOWN_FIRST: usize = 5;

fn with_loop_name(cluster: &Cluster, job: JobReport) -> JobReport {
    match cluster.history.runs.get(&job.loop_id) {
        Some(run) => JobReport { loop_name: run.name.clone(), ..job },
        // Each job that declares nothing is part of some program, but few of those are loops.
        None => JobReport { loop_id: String::new(), iteration: 0, ..job },
    }
}

/// `jobs` is one id, or several with commas between them.
pub fn explain(cluster: &Cluster, jobs: &str, now: u64) -> JobReport {
    let mut ids: Vec<_> = jobs.split(',').collect();
    ids.sort_unstable();
    ids.dedup();
    let mut report = with_loop_name(cluster, cluster.history.jobs.report(&ids, now));
    let reuse = cluster.reuse_advice(jobs).or(report.reuse.take());
    JobReport { reuse: reuse.map(|its| ReuseAdvice { text: its.describe(), ..its }), ..report }
}

pub fn jobs(cluster: &Cluster, now: u64) -> Vec<JobReport> {
    cluster.history.jobs.list(now).into_iter().map(|job| with_loop_name(cluster, job)).collect()
}

pub fn activity(cluster: &Cluster, now: u64) -> Activity {
    let jobs = jobs(cluster, now).into_iter().take(JOBS_IN_ACTIVITY).collect();
    Activity { samples: cluster.history.samples.last_hour(), jobs }
}

pub fn of_loop(cluster: &Cluster, id: &str, now: u64) -> LoopReport {
    let Some(status) = cluster.history.runs.get(id) else { return LoopReport::default() };
    let jobs: Vec<_> = jobs(cluster, now).into_iter().filter(|job| job.loop_id == id).collect();
    let mut sum = cluster.history.jobs.report(&Vec::from_iter(jobs.iter().map(|it| &*it.job)), now);
    sum.reuse = jobs.iter().take(SHOWN_FIRST).find_map(|job| explain(cluster, &job.job, now).reuse);
    LoopReport { status: Some(status.clone()), jobs, sum: Some(sum) }
}

/// The worst first.
pub fn nodes(cluster: &Cluster) -> Vec<NodeSummary> {
    let gone = cluster.history.roster.departures().map(|node| (node.condition(), node.summary()));
    let mut all: Vec<_> =
        cluster.nodes().map(|node| (node.condition(), node.summary())).chain(gone).collect();
    all.sort_by(|a, b| (a.0, &a.1.name).cmp(&(b.0, &b.1.name)));
    all.into_iter().map(|(_, node)| node).collect()
}

/// Not converging is a failure only where the driver has taken it for one.
fn has_failed(run: &LoopStatus) -> bool {
    let is = |outcome: LoopOutcome| run.outcome == outcome.name();
    is(LoopOutcome::Failed)
        || is(LoopOutcome::Lost)
        || (is(LoopOutcome::NotConverged) && !run.fault.is_empty())
}

pub fn overview(cluster: &Cluster, now: u64) -> Overview {
    let (history, nodes) = (&cluster.history, nodes(cluster));
    let (jobs, loops) = (jobs(cluster, now), history.runs.list());
    let is_recent = |millis: u64| now <= millis.saturating_add(HOUR_MILLIS);
    let failed_jobs = jobs.iter().filter(|job| job.outcome == JobOutcome::Failed.name());
    let failed_loops = loops.iter().filter(|run| has_failed(run));
    let tiers = cluster.nodes().flat_map(|node| [node.memory(), node.disk()]);
    let mut overview = Overview {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        now_millis: now,
        since_millis: history.samples.total().millis,
        cached: tiers.reduce(|a, b| Fill {
            used_bytes: a.used_bytes.saturating_add(b.used_bytes),
            limit_bytes: a.limit_bytes.saturating_add(b.limit_bytes),
        }),
        total: Some(history.samples.total()),
        hour: history.samples.last_hour(),
        week: history.samples.last_week(),
        failed_jobs: failed_jobs.filter(|job| is_recent(job.last_millis)).count() as u32,
        failed_loops: failed_loops.filter(|run| is_recent(run.last_millis)).count() as u32,
        faulty_rules: cluster.faulty_rules() as u32,
        jobs: jobs.into_iter().take(SHOWN_FIRST).collect(),
        loops: loops.into_iter().take(SHOWN_FIRST).collect(),
        ..Overview::default()
    };
    for node in nodes {
        *overview.conditions.entry(node.condition.clone()).or_default() += 1;
        let is_fine =
            [Condition::Left, Condition::Serving].iter().any(|it| it.name() == node.condition);
        if !is_fine && overview.troubled_nodes.len() < SHOWN_FIRST {
            overview.troubled_nodes.push(node);
        }
    }
    overview
}
