//! `memloop warm`, `pin`, `unpin` and `evict`. None of them changes the store.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use memloop_proto::{Holder, Keys, Moved, Warm, call};
use serde_json::json;

use crate::args::{PathArgs, Right};
use crate::files::{self, File};
use crate::nodes::{self, Coordinator, Node};
use crate::output::{self, bytes};

const SPLITS_AT_ONCE_PER_NODE: usize = 2;
const KEYS_PER_CALL: usize = 10_000;
/// They are only for the log.
const PATHS_PER_CALL: usize = 11;

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    Unpin,
    Evict,
}

/// Each split, and the node that should have it.
async fn assign<'a>(
    files: &'a [File],
    coordinator: &Coordinator,
) -> Result<Vec<(&'a File, u32, Node)>> {
    let mut work = Vec::new();
    for file in files {
        if let Some(mount) = &file.mount {
            work.extend(file.layout().splits().map(|index| (file, index, mount.clone())));
        }
    }
    let in_cluster = files.iter().filter(|file| file.mount.is_none());
    for (file, index, to) in files::place(in_cluster, coordinator).await? {
        if to.node.is_empty() {
            bail!("no node is serving; mount with --coordinator, or run `memloop bypass off`");
        }
        work.push((file, index, coordinator.node(to.node_id, &to.node)));
    }
    Ok(work)
}

/// By label and key, the files that a node could not find, with its words.
type Missing = HashMap<(String, String), anyhow::Error>;

/// Returns the bytes fetched. After a failure it starts no more, but waits for those under way.
async fn fetch(
    work: &[(&File, u32, Node)],
    pin: bool,
    progress: &ProgressBar,
) -> Result<(u64, Missing)> {
    let nodes: HashSet<_> = work.iter().map(|(.., node)| node.to_string()).collect();
    let (failure, missing) = (OnceCell::new(), RefCell::new(Missing::new()));
    let one = async |(file, index, node): &(&File, u32, Node)| {
        let warm = Warm { file: file.info.file.clone(), index: *index, pin };
        let done = node.moved(call::Kind::Warm(warm)).await.with_context(|| file.label.clone());
        progress.inc(file.layout().split_len(*index));
        match done {
            Ok(moved) => return moved.bytes,
            Err(error) if file.is_named || !files::is_gone(&error) => _ = failure.set(error),
            Err(error) => _ = missing.borrow_mut().insert(file.identity(), error),
        }
        0
    };
    let started = stream::iter(work.iter().take_while(|_| failure.get().is_none())).map(one);
    let all = started.buffered(SPLITS_AT_ONCE_PER_NODE * nodes.len().max(1));
    let fetched = all.collect::<Vec<_>>().await.iter().sum();
    failure.into_inner().map_or(Ok((fetched, missing.into_inner())), Err)
}

fn leave_out(files: &mut Vec<File>, why: &str, applies: impl Fn(&File) -> bool) {
    for file in files.extract_if(.., |file| applies(file)) {
        output::say(format_args!("{} is left out: {why}", file.label));
    }
}

pub async fn warm(args: PathArgs, pin: bool) -> Result<()> {
    let coordinator =
        Coordinator::with(&args.cluster, if pin { Right::Operator } else { Right::Submitter })?;
    let mut files = files::find(&args, &coordinator).await?;
    let found = files.len();
    let is_uncacheable = |file: &File| !file.is_named && !file.info.cacheable;
    leave_out(&mut files, "it is being written or is encrypted", is_uncacheable);
    let total = |files: &[File]| files.iter().map(|file| file.info.length).sum::<u64>();
    let style = "{bar:40} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
    let progress = ProgressBar::new(total(&files)).with_style(ProgressStyle::with_template(style)?);
    let fetched = async {
        let work = assign(&files, &coordinator).await?;
        let (fetched, mut missing) = fetch(&work, pin, &progress).await?;
        let now = files::find_with(&args, &coordinator, |_| {}).await?;
        // A node that cannot find a file which is still there has mounted another store.
        let fault = now.iter().find_map(|file| missing.remove(&file.identity()));
        fault.map_or(Ok((fetched, missing, now)), Err)
    };
    let fetched = fetched.await;
    progress.finish_and_clear();
    if fetched.is_err() && pin {
        let pinned = |holder: &Holder| holder.residence.is_some_and(|residence| residence.pinned);
        let new = files.iter().filter(|file| file.bytes_held(pinned) == 0);
        let undone = release_all(new, &coordinator, Release::Unpin).await;
        if let Err(error) = undone.and_then(|(_, outcome)| outcome) {
            output::say(format_args!("some splits may stay pinned: {error:#}"));
        }
    }
    let (fetched, missing, mut now) = fetched?;
    leave_out(&mut files, "it has changed meanwhile", |file| {
        missing.contains_key(&file.identity())
    });
    if files.is_empty() && found > 0 {
        bail!("every file was left out");
    }
    let keys: HashSet<_> = files.iter().map(File::key).collect();
    now.retain(|file| keys.contains(&file.key()));
    let cached: u64 = now.iter().map(|file| file.bytes_held(|_| true)).sum();
    if cached < total(&now) {
        let [cached, total] = [cached, total(&now)].map(bytes);
        output::say(format_args!("only {cached} of {total} fits in the cache"));
    }
    let total = total(&files);
    let result = json!({"files": files.len(), "bytes": total, "fetched_bytes": fetched, "cached_bytes": cached, "left_out": found - files.len()});
    output::report(args.json, &result, |_| {
        let verb = if pin { "Pinned" } else { "Warmed" };
        format!("{verb} {} in {} file(s); fetched {}", bytes(total), files.len(), bytes(fetched))
    })
}

/// Every node gets every call, whatever the others answer.
async fn release_all(
    files: impl IntoIterator<Item = &File>,
    coordinator: &Coordinator,
    how: Release,
) -> Result<(Moved, Result<()>)> {
    let files: Vec<_> = files.into_iter().collect();
    let (mut total, mut outcome) = (Moved::default(), Ok(()));
    let place = |file: &File| file.mount.as_ref().map(Node::to_string);
    for group in files.chunk_by(|a, b| place(a) == place(b)) {
        let nodes = match &group[0].mount {
            Some(mount) => vec![mount.clone()],
            None => coordinator.nodes().await?,
        };
        let release = async |node: &Node| {
            let mut moves = Vec::new();
            for some in group.chunks(KEYS_PER_CALL) {
                let paths =
                    some.iter().take(PATHS_PER_CALL).map(|file| file.label.clone()).collect();
                let keys = Keys { keys: some.iter().map(|file| file.key()).collect(), paths };
                let call =
                    if how == Release::Evict { call::Kind::Evict } else { call::Kind::Unpin };
                moves.push(node.moved(call(keys)).await?);
            }
            Ok(moves)
        };
        let answers = nodes::ask_each(&nodes, release).await;
        outcome = outcome.and(answers.check_complete());
        for moved in answers.all.iter().flatten() {
            total.bytes += moved.bytes;
            total.pinned_bytes += moved.pinned_bytes;
            total.open_bytes += moved.open_bytes;
        }
    }
    Ok((total, outcome))
}

pub async fn release(args: PathArgs, how: Release) -> Result<()> {
    let coordinator = Coordinator::with(&args.cluster, Right::Operator)?;
    let files = files::find(&args, &coordinator).await?;
    let (moved, outcome) = release_all(&files, &coordinator, how).await?;
    for (left, why) in [(moved.pinned_bytes, "pinned; unpin it first"), (moved.open_bytes, "open")]
    {
        if left > 0 {
            output::say(format_args!("{} stays cached because it is {why}", bytes(left)));
        }
    }
    output::report(args.json, &moved, |moved| {
        let verb = if how == Release::Evict { "Evicted" } else { "Unpinned" };
        format!("{verb} {}", bytes(moved.bytes))
    })?;
    outcome
}
