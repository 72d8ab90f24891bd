//! `memloop ls`.

use std::collections::BTreeSet;

use memloop_proto::{Holder, Residence, Tier};
use serde::Serialize;

use crate::args::PathArgs;
use crate::files::{self, File};
use crate::nodes::Coordinator;
use crate::output::{self, bytes, or_dash};

#[derive(Serialize)]
struct Listing {
    files: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    path: String,
    bytes: u64,
    cached_bytes: u64,
    cached_share: f64,
    memory_bytes: u64,
    disk_bytes: u64,
    pinned_bytes: u64,
    /// `mixed` if its splits differ, null if none is cached.
    region: Option<&'static str>,
    tier: Option<&'static str>,
    nodes: BTreeSet<String>,
}

fn residence(holder: &Holder) -> Residence {
    holder.residence.unwrap_or_default()
}

fn row(file: &File) -> Row {
    let holders = || file.holders.iter().flatten();
    let summary = |name: fn(Residence) -> &'static str| {
        holders().map(residence).map(name).reduce(|a, b| if a == b { a } else { "mixed" })
    };
    let cached_bytes = file.bytes_held(|_| true);
    Row {
        path: file.label.clone(),
        bytes: file.info.length,
        cached_bytes,
        cached_share: cached_bytes as f64 / file.info.length.max(1) as f64,
        memory_bytes: file.bytes_held(|holder| residence(holder).tier() == Tier::Memory),
        disk_bytes: file.bytes_held(|holder| residence(holder).tier() == Tier::Disk),
        pinned_bytes: file.bytes_held(|holder| residence(holder).pinned),
        region: summary(|residence| residence.region().name()),
        tier: summary(|residence| residence.tier().name()),
        nodes: holders().map(|holder| holder.node.clone()).collect(),
    }
}

pub async fn run(args: PathArgs) -> anyhow::Result<()> {
    let files = files::find(&args, &Coordinator::of(&args.cluster)?).await?;
    output::report(args.json, &Listing { files: files.iter().map(row).collect() }, |listing| {
        let cells = |row: &Row| {
            let pinned = if row.pinned_bytes > 0 { ", pinned" } else { "" };
            [
                row.path.clone(),
                bytes(row.bytes),
                format!("{}%{pinned}", (row.cached_share * 100.0).floor()),
                row.region.unwrap_or("-").into(),
                row.tier.unwrap_or("-").into(),
                or_dash(Vec::from_iter(row.nodes.clone()).join(", ")),
            ]
        };
        let header = ["PATH", "SIZE", "CACHED", "REGION", "TIER", "NODES"];
        output::table(header, listing.files.iter().map(cells))
    })
}
