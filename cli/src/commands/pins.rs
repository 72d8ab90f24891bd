//! `memloop pins`.

use anyhow::{Result, bail};
use memloop_proto::{Empty, answer, call};
use serde::Serialize;

use crate::args::NodesArgs;
use crate::nodes::{self, Coordinator, Node};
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

pub async fn run(args: NodesArgs) -> Result<()> {
    let nodes = Coordinator::of(&args.cluster)?.chosen(&args.nodes).await?;
    let mut answers = nodes::ask_each(&nodes, pins_on).await;
    let mut pins: Vec<_> = answers.all.drain(..).flatten().collect();
    pins.sort();
    output::report(args.json, &Listing { pins }, |Listing { pins }| match pins.is_empty() {
        true => "Nothing is pinned.".into(),
        false => {
            let rows =
                pins.iter().map(|its| [its.path.clone(), its.node.clone(), bytes(its.bytes)]);
            output::table(["FILE", "NODE", "PINNED"], rows)
        }
    })?;
    answers.check_complete()
}
