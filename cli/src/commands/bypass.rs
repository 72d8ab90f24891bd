//! `memloop bypass` and `memloop drain`.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use memloop_proto::{Bypass, Empty, call};
use serde_json::json;

use crate::args::{BypassArgs, DrainArgs, Right, Switch};
use crate::nodes::{self, Coordinator, Node};
use crate::output::{self, bytes};

const POLL: Duration = Duration::from_millis(250);

pub async fn bypass(BypassArgs { switch, nodes: args }: BypassArgs) -> Result<()> {
    let (coordinator, on) =
        (Coordinator::with(&args.cluster, Right::Operator)?, switch == Switch::On);
    let nodes = coordinator.chosen(&args.nodes).await?;
    let switch =
        async |node: &Node| Ok(node.status_after(call::Kind::Bypass(Bypass { on })).await?.name);
    let switched = nodes::ask_each(&nodes, switch).await;
    output::report(args.json, &json!({ "bypassed": on, "nodes": switched.all }), |_| {
        let state = if on { "bypassed" } else { "in use" };
        format!("The cache is {state} on {} node(s).", switched.all.len())
    })?;
    switched.check_complete()
}

pub async fn drain(args: DrainArgs) -> Result<()> {
    let (began, mut freed) = (Instant::now(), 0);
    for node in Coordinator::with(&args.cluster, Right::Operator)?.named(&args.node).await? {
        for round in 0.. {
            let moved = node.moved(call::Kind::Drain(Empty {})).await?;
            freed += moved.bytes;
            if moved.open_files == 0 && moved.open_bytes == 0 {
                break;
            }
            let open =
                format!("{} open file(s) and {} in use", moved.open_files, bytes(moved.open_bytes));
            if began.elapsed() >= args.drain_timeout {
                bail!("{node} still has {open}; it stays bypassed, so drain it again later");
            } else if round == 0 {
                output::say(format_args!("{node} is bypassed; waiting for {open}"));
            }
            tokio::time::sleep(POLL).await;
        }
        let scratch = node.status().await?.scratch.unwrap_or_default();
        if let left @ 1.. = scratch.memory_bytes + scratch.disk_bytes {
            output::say(format_args!("scratch/ still has {}, which unmounting loses", bytes(left)));
        }
    }
    output::report(args.json, &json!({ "freed_bytes": freed }), |_| {
        format!("Drained; freed {}. `memloop bypass off` puts it back to work.", bytes(freed))
    })
}
