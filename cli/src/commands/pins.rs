//! `memloop pins`.

use anyhow::{Result, bail, ensure};
use memloop_proto::{Empty, answer, call};
use serde::Serialize;

use crate::args::PinsArgs;
use crate::nodes::{Coordinator, Node};
use crate::output::{self, bytes};

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    /// In the store, when it was pinned.
    path: String,
    node: String,
    bytes: u64,
}

#[derive(Serialize)]
struct Listing {
    pins: Vec<Row>,
}

async fn pins_on(node: &Node) -> Result<Vec<Row>> {
    let answer::Kind::Pins(found) = node.call(call::Kind::ListPins(Empty {})).await? else {
        bail!("{node} did not list its pins");
    };
    let name = node.status().await?.name;
    let rows = found.pins.into_iter().map(|pin| Row {
        path: pin.file.unwrap_or_default().describe(),
        node: name.clone(),
        bytes: pin.bytes,
    });
    Ok(rows.collect())
}

pub async fn run(args: PinsArgs) -> Result<()> {
    let nodes = Coordinator::of(&args.cluster)?.chosen(&args.nodes).await?;
    let (mut pins, mut failed) = (Vec::new(), 0);
    for outcome in futures::future::join_all(nodes.iter().map(pins_on)).await {
        match outcome {
            Ok(rows) => pins.extend(rows),
            Err(error) => {
                output::say(format_args!("{error:#}"));
                failed += 1;
            }
        }
    }
    pins.sort();
    output::report(args.json, &Listing { pins }, |Listing { pins }| match pins.is_empty() {
        true => "Nothing is pinned.".into(),
        false => {
            let rows =
                pins.iter().map(|its| [its.path.clone(), its.node.clone(), bytes(its.bytes)]);
            output::table(["FILE", "NODE", "PINNED"], rows)
        }
    })?;
    ensure!(failed == 0, "{failed} node(s) failed");
    Ok(())
}
