//! `memloop restart`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use memloop_proto::{Empty, NodeStatus, call};

use crate::args::RestartArgs;
use crate::nodes::{self, Node};
use crate::{Usage, output};

const POLL: Duration = Duration::from_millis(20);
/// Longer than the daemon's own deadlines together.
const PATIENCE: Duration = Duration::from_secs(180);

pub async fn run(args: RestartArgs) -> Result<()> {
    let advice = "give MOUNTPOINT, or set mountpoint in the configuration file";
    let mount = nodes::mount_at(&args.mountpoint.ok_or(Usage(advice.into()))?)?;
    let (node, shown) = (Node::Local(mount.path.clone()), mount.path.display());
    let before = node.status().await?;
    // Only a daemon that has no supervisor is its mount's own process.
    ensure!(
        before.pid != mount.pid,
        "the daemon of {shown} is of an earlier release, which cannot hand over; remount it once, \
         with `memloop unmount` and `memloop mount`, or `systemctl restart memloop-mount`"
    );
    node.call(call::Kind::Restart(Empty {})).await.context("cannot restart")?;
    let began = Instant::now();
    let after = loop {
        tokio::time::sleep(POLL).await;
        match node.status().await {
            Ok(status) if status.pid != before.pid => break status,
            Ok(NodeStatus { is_restarting: false, restart_fault, .. }) => {
                bail!("cannot restart, so the old daemon serves on: {restart_fault}")
            }
            Err(error) if mount.is_dead() => return Err(error.context("the restart has failed")),
            _ => ensure!(began.elapsed() < PATIENCE, "{node} has not restarted in {PATIENCE:?}"),
        }
    };
    output::report(args.json, &after, |after| {
        output::plain(format_args!(
            "Restarted {shown}: pid {}, MemLoop {}",
            after.pid, after.version
        ))
    })
}
