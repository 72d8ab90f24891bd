//! `memloop status`.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::time::{Duration, UNIX_EPOCH};

use memloop_proto::{
    ClusterStatus, Departure, DiskStatus, Fill, LoopStatus, NodeStatus, RegionUse, TaskStatus,
    TenantStatus, hit_share,
};

use crate::args::StatusArgs;
use crate::nodes::{self, Coordinator, Node};
use crate::output::{self, bytes, percent, plain};

const REFRESH: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub async fn run(args: StatusArgs) -> anyhow::Result<()> {
    let mount = args.mountpoint.as_deref().map(nodes::mount_at).transpose()?;
    let node = mount.map(|mount| Node::Local(mount.path));
    let coordinator = Coordinator::of(&args.cluster)?;
    let view = async || match &node {
        Some(node) => output::render(args.json, &node.status().await?, of_node),
        None if args.leveler.local => {
            let mut found = memloop_leveler::tasks_of(&args.leveler.state.directory()?)?;
            found.tasks.retain(TaskStatus::is_running);
            output::render(args.json, &found, |found| match &found.tasks[..] {
                [] => "No task is running.".into(),
                tasks => of_tasks(tasks),
            })
        }
        None => output::render(args.json, &coordinator.status().await?, of_cluster),
    };
    let mut shown = view().await;
    if !args.watch || shown.is_err() {
        return output::print(shown?);
    }
    let is_screen = !args.json && std::io::stdout().is_terminal();
    // What is watched may be restarting, so a failure is shown and the watch goes on.
    loop {
        match shown {
            Ok(text) if is_screen => output::print(format_args!("{CLEAR_SCREEN}{text}"))?,
            Ok(text) => output::print(text)?,
            Err(error) if is_screen => {
                output::print(format_args!("{CLEAR_SCREEN}{}", plain(format_args!("{error:#}"))))?
            }
            Err(error) => output::say(format_args!("{error:#}")),
        }
        tokio::time::sleep(REFRESH).await;
        shown = view().await;
    }
}

fn filled(Fill { used_bytes, limit_bytes }: Fill) -> String {
    match (used_bytes, limit_bytes) {
        (0, 0) => "off".into(),
        _ => format!("{} of {}", bytes(used_bytes), bytes(limit_bytes)),
    }
}

fn hit_path(node: &NodeStatus) -> &'static str {
    if node.passthrough { "passthrough" } else { "page cache" }
}

fn of_node(node: &NodeStatus) -> String {
    let [invariant, variant] = node.region_uses();
    let row = |name: &str, used: RegionUse, memory_limit| {
        [
            name.to_owned(),
            filled(Fill { used_bytes: used.memory_bytes, limit_bytes: memory_limit }),
            filled(Fill { used_bytes: used.disk_bytes, limit_bytes: node.disk_limit_bytes }),
            used.splits.to_string(),
        ]
    };
    let rows = [
        row("invariant", invariant, node.memory_limit_bytes),
        row("variant", variant, node.variant_limit_bytes),
        row("  scratch", node.scratch.unwrap_or_default(), node.variant_limit_bytes),
    ];
    let why =
        if node.passthrough { "" } else { " (passthrough needs Linux 6.9 and CAP_SYS_ADMIN)" };
    let kept = match node.kept_page_bytes {
        0 => String::new(),
        kept => format!("; kept pages take {} of what is free", bytes(kept)),
    };
    [
        plain(format_args!("node    {} (pid {}, MemLoop {})", node.name, node.pid, node.version)),
        plain(format_args!("store   {}", node.store)),
        plain(format_args!("state   {}", node.state())),
        format!(
            "hits    {} of the bytes read, by {}{why}",
            percent(node.hit_share()),
            hit_path(node)
        ),
        format!(
            "opens   {} by passthrough, {} by the daemon",
            node.passthrough_opens, node.daemon_opens
        ),
        format!(
            "moved   {} from the store, {} to it",
            bytes(node.store_bytes_read),
            bytes(node.store_bytes_written)
        ),
        format!(
            "memory  {} usable, of {}{kept}",
            bytes(node.memory_usable_bytes),
            bytes(node.memory_limit_bytes)
        ),
        format!("pinned  {}\n", bytes(node.pinned_bytes)),
        output::table(["REGION", "MEMORY", "DISK", "SPLITS"], rows),
    ]
    .into_iter()
    .chain(
        [of_disks(&node.disks), of_tenants(&node.tenants)]
            .into_iter()
            .flatten()
            .map(|table| format!("\n{table}")),
    )
    .collect::<Vec<_>>()
    .join("\n")
}

fn of_disks(disks: &[DiskStatus]) -> Option<String> {
    let row = |disk: &DiskStatus| {
        let state = if disk.fault.is_empty() { "serving" } else { &disk.fault };
        [
            disk.directory.clone(),
            filled(Fill { used_bytes: disk.used_bytes, limit_bytes: disk.limit_bytes }),
            state.into(),
        ]
    };
    (disks.len() > 1).then(|| output::table(["DISK", "USED", "STATE"], disks.iter().map(row)))
}

fn of_tenants(tenants: &[TenantStatus]) -> Option<String> {
    let of = |used, quota: Option<u64>| {
        bytes(used) + &quota.map_or(String::new(), |quota| format!(" of {}", bytes(quota)))
    };
    let row = |its: &TenantStatus| {
        let hits = percent(hit_share(its.hit_bytes, its.miss_bytes));
        [
            its.name.clone(),
            of(its.memory_bytes, its.memory_quota_bytes),
            of(its.disk_bytes, its.disk_quota_bytes),
            hits,
        ]
    };
    (!tenants.is_empty())
        .then(|| output::table(["TENANT", "MEMORY", "DISK", "HITS"], tenants.iter().map(row)))
}

fn of_cluster(cluster: &ClusterStatus) -> String {
    let loops = (!cluster.loops.is_empty()).then(|| of_loops(&cluster.loops));
    let tasks = (!cluster.tasks.is_empty()).then(|| of_tasks(&cluster.tasks));
    let parts = [
        Some(of_nodes(&cluster.nodes)),
        of_departures(&cluster.departures),
        of_tenants(&TenantStatus::summed(&cluster.nodes)),
        loops,
        tasks,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn of_nodes(nodes: &[NodeStatus]) -> String {
    if nodes.is_empty() {
        return "No node is attached. Mount with --coordinator to attach one.".into();
    }
    let row = |node: &NodeStatus| {
        let [invariant, variant] = node.region_uses();
        [
            node.name.clone(),
            filled(node.memory()),
            filled(node.disk()),
            bytes(invariant.memory_bytes + invariant.disk_bytes),
            bytes(variant.memory_bytes + variant.disk_bytes),
            bytes(node.store_bytes_read),
            format!("{} by {}", percent(node.hit_share()), hit_path(node)),
            format!("{:.2}", node.load),
            node.state(),
        ]
    };
    let header =
        ["NODE", "MEMORY", "DISK", "INVARIANT", "VARIANT", "FETCHED", "HITS", "LOAD", "STATE"];
    output::table(header, nodes.iter().map(row))
}

fn of_departures(departures: &[Departure]) -> Option<String> {
    let row = |node: &Departure| {
        let when =
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(node.millis));
        [node.name.clone(), when.to_string(), node.state()]
    };
    (!departures.is_empty())
        .then(|| output::table(["GONE", "SINCE", "STATE"], departures.iter().map(row)))
}

fn of_loops(loops: &[LoopStatus]) -> String {
    let row = |one: &LoopStatus| {
        let distance = one.iterations.last().and_then(|last| last.distance);
        [
            one.name.clone(),
            one.iteration.to_string(),
            output::or_dash(distance.map(|distance| format!("{distance:.3e}")).unwrap_or_default()),
            one.invariant_files.to_string(),
            one.dependent_files.to_string(),
            if one.recognised { format!("recognised, of {}", one.user) } else { "declared".into() },
        ]
    };
    output::table(
        ["LOOP", "ITERATION", "DISTANCE", "INVARIANT FILES", "DEPENDENT FILES", "KIND"],
        loops.iter().map(row),
    )
}

/// A table for each job, with each note once below it.
fn of_tasks(tasks: &[TaskStatus]) -> String {
    let mut tasks: Vec<_> = tasks.iter().collect();
    tasks.sort_by_key(|task| (&task.job, &task.phase, task.number, task.attempt));
    let of_job = |tasks: &[&TaskStatus]| {
        let notes: BTreeSet<_> =
            tasks.iter().map(|task| &task.note).filter(|note| !note.is_empty()).collect();
        let row = |task: &&TaskStatus| {
            let known = |text: Option<String>| output::or_dash(text.unwrap_or_default());
            let note = notes.iter().position(|note| **note == task.note);
            [
                output::task_name(task),
                task.node.clone(),
                known(task.stages.last().map(|stage| stage.name.clone())),
                percent(task.progress),
                known(task.seconds_left.map(|left| format!("{left:.0} s"))),
                task.bottleneck.clone(),
                format!("{:.2}", task.share),
                format!("{:.0} s", task.cpu_seconds),
                bytes(task.memory_bytes),
                bytes(task.disk_bytes),
                note.map_or(String::new(), |index| format!("({})", index + 1)),
            ]
        };
        let header = [
            "TASK", "NODE", "STAGE", "DONE", "ENDS IN", "BOUND BY", "SHARE", "CPU", "MEMORY",
            "DISK", "",
        ];
        let title = plain(format_args!("{} {}", tasks[0].job, tasks[0].job_name));
        let footnotes =
            notes.iter().zip(1..).map(|(note, number)| plain(format_args!("({number}) {note}")));
        let lines =
            [title, output::table(header, tasks.iter().map(row))].into_iter().chain(footnotes);
        lines.collect::<Vec<_>>().join("\n")
    };
    tasks.chunk_by(|a, b| a.job == b.job).map(of_job).collect::<Vec<_>>().join("\n\n")
}
