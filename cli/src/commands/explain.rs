//! `memloop explain`.

use anyhow::ensure;
use memloop_proto::{JobReport, Miss, ReuseAdvice, Sources};

use crate::args::ExplainArgs;
use crate::nodes::Coordinator;
use crate::output::{self, bytes, percent};

fn meaning(miss: Miss) -> &'static str {
    match miss {
        Miss::Cold => "a first read; `memloop warm` fetches ahead",
        Miss::Evicted => "it had left, or had found no room; raise --memory or --disk, or pin it",
        Miss::Changed => "the file had been replaced or appended to",
        Miss::Misplaced => "another node had it; raise memloop.placement.wait",
        Miss::Bypassed => "the node was bypassed, or could not cache the file",
    }
}

fn advice(reuse: &ReuseAdvice) -> String {
    output::plain(format_args!(
        "The same maps have given the same output in two or more jobs. If they always will, {} skips \
         them, which saves {:.1} s of map time in each job, summed over those maps.",
        reuse.flag, reuse.map_seconds
    ))
}

fn for_people(report: &JobReport) -> String {
    let total = report.total.unwrap_or_default();
    let all = total.hit_bytes().saturating_add(total.miss_bytes());
    let row =
        |source: String, count, why: &str| [source, bytes(count), percent(count, all), why.into()];
    let hits = [("memory", total.memory_bytes), ("disk", total.disk_bytes)];
    let hits = hits.map(|(tier, count)| row(tier.into(), count, ""));
    let misses = Miss::ALL.into_iter().filter(|miss| total.missed_as(*miss) > 0);
    let misses = misses
        .map(|miss| row(format!("HDFS, {}", miss.name()), total.missed_as(miss), meaning(miss)));
    let of_node = |(name, its): (&String, &Sources)| {
        [name.clone(), bytes(its.memory_bytes), bytes(its.disk_bytes), bytes(its.miss_bytes())]
    };
    let locality = report.locality.map_or("no node had any of it".into(), |share| {
        format!("{:.0}% of what was cached was read where it was", share * 100.0)
    });
    [
        format!("{} read {}; {locality}.", output::plain(&report.job), bytes(all)),
        output::table(["SOURCE", "BYTES", "SHARE", "WHY"], hits.into_iter().chain(misses)),
        output::table(["NODE", "MEMORY", "DISK", "HDFS"], report.nodes.iter().map(of_node)),
    ]
    .into_iter()
    .chain(report.reuse.as_ref().map(advice))
    .collect::<Vec<_>>()
    .join("\n\n")
}

pub async fn run(args: ExplainArgs) -> anyhow::Result<()> {
    let report = Coordinator::of(&args.cluster)?.explain(&args.job).await?;
    ensure!(
        !report.nodes.is_empty() || report.reuse.is_some(),
        "no node has told of a read by {}; it ran without MemLoop or before the coordinator started, \
         or its tasks found no mount",
        args.job
    );
    output::report(args.json, &report, for_people)
}
