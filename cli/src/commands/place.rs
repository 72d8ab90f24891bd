//! `memloop place`.

use serde::Serialize;

use crate::args::PathArgs;
use crate::files;
use crate::nodes::Coordinator;
use crate::output::{self, bytes, or_dash};

#[derive(Serialize)]
struct Placements {
    splits: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    path: String,
    index: u32,
    offset: u64,
    bytes: u64,
    node: String,
    reason: String,
    cached_on: Vec<String>,
}

fn why(reason: &str) -> &str {
    match reason {
        "memory" => "cached there, in memory",
        "disk" => "cached there, on disk",
        "replica" => "not cached; HDFS has a replica there",
        "idle" => "not cached; the node with the least to do",
        "no-node" => "no node is serving, so Hadoop chooses",
        other => other,
    }
}

pub async fn run(args: PathArgs) -> anyhow::Result<()> {
    let coordinator = Coordinator::of(&args.cluster)?;
    let files = files::find(&args, &coordinator).await?;
    let rows = files::place(&files, &coordinator).await?.into_iter().map(|(file, index, to)| Row {
        path: file.label.clone(),
        index,
        offset: file.layout().range(index).start,
        bytes: file.layout().split_len(index),
        node: to.node,
        reason: to.reason,
        cached_on: to.cached_on,
    });
    output::report(args.json, &Placements { splits: rows.collect() }, |placements| {
        let cells = |row: &Row| {
            let (path, node) = (row.path.clone(), or_dash(row.node.clone()));
            [path, row.index.to_string(), bytes(row.bytes), node, why(&row.reason).into()]
        };
        output::table(["PATH", "SPLIT", "SIZE", "NODE", "WHY"], placements.splits.iter().map(cells))
    })
}
