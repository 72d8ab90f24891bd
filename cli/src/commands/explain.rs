//! `memloop explain`.

use anyhow::ensure;
use memloop_proto::{Finding, JobReport, Sources};

use crate::args::ExplainArgs;
use crate::nodes::Coordinator;
use crate::output::{self, bytes, percent};

fn title(report: &JobReport) -> String {
    let known = |before: &str, text: &str| (!text.is_empty()).then(|| format!("{before}{text}"));
    let place = known("in the loop ", &report.loop_name)
        .map(|it| format!("iteration {} {it}", report.iteration));
    let parts =
        [known("", &report.name), known("of ", &report.user), place, known("", &report.outcome)];
    let kind = if report.is_mapreduce { "job_" } else { "application_" };
    let parts = [report.job.replacen("application_", kind, 1)]
        .into_iter()
        .chain(parts.into_iter().flatten());
    output::plain(Vec::from_iter(parts).join(", "))
}

fn for_people(report: &JobReport) -> String {
    let (total, findings) = (report.total.unwrap_or_default(), report.find());
    let all = total.bytes();
    let row = |found: &Finding| {
        let source =
            if found.is_hit { found.source.clone() } else { format!("HDFS, {}", found.source) };
        [source, bytes(found.bytes), percent((all > 0).then(|| found.bytes as f64 / all as f64))]
    };
    let of_node = |(name, its): (&String, &Sources)| {
        [name.clone(), bytes(its.memory_bytes), bytes(its.disk_bytes), bytes(its.miss_bytes())]
    };
    let misses = findings.iter().filter(|found| !found.is_hit);
    let [hits, locality] = [total.hit_share(), total.locality()].map(percent);
    [
        format!("{}\nIt read {}: hits {hits}, locality {locality}.", title(report), bytes(all)),
        output::table(["SOURCE", "BYTES", "SHARE"], findings.iter().map(row)),
        output::table(["NODE", "MEMORY", "DISK", "HDFS"], report.nodes.iter().map(of_node)),
    ]
    .into_iter()
    .chain(misses.map(|found| format!("{}: {} {}", found.source, found.cause, found.advice)))
    .chain(report.reuse.as_ref().map(|reuse| output::plain(reuse.describe())))
    .collect::<Vec<_>>()
    .join("\n\n")
}

pub async fn run(args: ExplainArgs) -> anyhow::Result<()> {
    let report = Coordinator::of(&args.cluster)?.explain(&args.job).await?;
    ensure!(
        !report.nodes.is_empty() || report.reuse.is_some(),
        "no node has told of a read by {}; it ran without MemLoop, its tasks found no mount, or the \
         coordinator does not remember it",
        args.job
    );
    output::report(args.json, &report, for_people)
}
