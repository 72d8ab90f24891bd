//! One `keep` rule at work: it looks at its tree, has the files held, and has what is missing fetched
//! at the rule's rate, the newest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use memloop_proto::{
    ContentKey, FileInfo, Layout, PlaceRequest, Portion, Rule, RuleStatus, SplitId, Warm, Work,
    call,
};
use parking_lot::RwLock;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::survey::{Survey, ask};
use crate::catalog::NodeId;
use crate::cluster::Cluster;

const LOOK_INTERVAL: Duration = Duration::from_secs(15);
/// Nodes attach within a second of the coordinator's start, and then report what they have.
const WAIT_FOR_NODES: Duration = Duration::from_secs(2);
/// Every node is told all their keys.
const MOST_FILES: usize = 500_000;
const MOST_SPLITS_PER_LOOK: usize = 20_000;
const SPLITS_AT_ONCE_PER_NODE: usize = 2;

/// Each split's index and length.
fn splits(layout: Layout) -> impl Iterator<Item = (u32, u64)> {
    layout.splits().map(move |index| (index, layout.split_len(index)))
}

/// What a rule has found.
#[derive(Default)]
pub struct Kept {
    pub files: BTreeMap<ContentKey, Layout>,
    looked_millis: u64,
    pub fault: String,
}

impl Kept {
    pub fn status(&self, is_cached: impl Fn(SplitId) -> bool) -> RuleStatus {
        let all = self.files.iter().flat_map(|(key, &layout)| {
            splits(layout).map(|(index, bytes)| (key.split(index), bytes))
        });
        RuleStatus {
            rule: None,
            files: self.files.len() as u64,
            bytes: self.files.values().map(|layout| layout.len).sum(),
            cached_bytes: all.filter(|&(split, _)| is_cached(split)).map(|(_, bytes)| bytes).sum(),
            looked_millis: self.looked_millis,
            fault: self.fault.clone(),
        }
    }
}

/// A tree that does not fit would be fetched for ever, so a split that a node keeps losing waits
/// longer each time, up to an hour.
struct Fetched {
    node: NodeId,
    times: u32,
    at: Instant,
}

impl Fetched {
    fn is_resting(&self, cluster: &Cluster) -> bool {
        let rest = Duration::from_secs(15 << self.times.min(8));
        self.times > 1 && self.at.elapsed() < rest && !cluster.name_of(self.node).is_empty()
    }
}

struct Keeper {
    cluster: Arc<RwLock<Cluster>>,
    rule: Rule,
    survey: Survey,
    fetched: HashMap<SplitId, Fetched>,
    fetching: JoinSet<Result<(), String>>,
    /// When the rate allows the next fetch.
    next_start: Instant,
    /// Of the fetches since the last look.
    fault: Option<String>,
}

fn key_of(info: &FileInfo) -> Option<ContentKey> {
    info.file.as_ref().filter(|_| info.cacheable)?.key.parse().ok()
}

/// Never returns.
pub async fn keep(cluster: Arc<RwLock<Cluster>>, rule: Rule) {
    let (survey, next_start, (fetched, fetching)) =
        (Survey::of(&rule), Instant::now(), Default::default());
    let mut keeper = Keeper { cluster, rule, survey, fetched, fetching, next_start, fault: None };
    let mut looked_millis = 0;
    loop {
        let (began, had_nodes) = (Instant::now(), !keeper.cluster.read().serving().is_empty());
        let looked = keeper.survey.look(&keeper.cluster).await;
        looked_millis = looked.as_ref().map_or(looked_millis, |()| crate::epoch_millis());
        let is_held = keeper.hold(looked_millis, looked.err());
        if had_nodes {
            // A large tree is listed less often, to spare the NameNode.
            let next_look = began + LOOK_INTERVAL.max(4 * began.elapsed());
            if is_held {
                let _ = timeout_at(next_look, keeper.fetch_missing()).await;
            }
            sleep_until(next_look).await;
        } else {
            while keeper.cluster.read().serving().is_empty() {
                sleep(WAIT_FOR_NODES).await;
            }
            sleep(WAIT_FOR_NODES).await;
        }
    }
}

impl Keeper {
    /// Returns false if the files are too many. Those that were held before then stay so.
    fn hold(&mut self, looked_millis: u64, fault: Option<String>) -> bool {
        if self.survey.files.len() + self.cluster.read().kept_beside(self.rule.id) > MOST_FILES {
            let fault = format!("all rules together keep at most {MOST_FILES} files");
            self.cluster.write().note_fault(self.rule.id, fault);
            return false;
        }
        let infos = self.survey.files.values().map(|found| &found.info);
        let files: BTreeMap<_, _> =
            infos.filter_map(|its| Some((key_of(its)?, its.layout()))).collect();
        self.fetched.retain(|split, _| files.contains_key(&split.key));
        let fault = fault.or(self.fault.take()).unwrap_or_else(|| self.survey.fault.clone());
        self.cluster.write().keep(self.rule.id, Kept { files, looked_millis, fault });
        true
    }

    /// Each with its length, and the node that should have it.
    fn missing(&mut self) -> Vec<(SplitId, Warm, u64, NodeId)> {
        let (cluster, mut found) = (self.cluster.read(), Vec::from_iter(&self.survey.files));
        found.sort_by_key(|&(path, found)| (Reverse(found.look), path));
        let files =
            found.into_iter().filter_map(|(_, found)| Some((key_of(&found.info)?, &found.info)));
        let all = files.flat_map(|(key, info)| {
            splits(info.layout()).map(move |(index, bytes)| (key.split(index), info, bytes))
        });
        let is_due = |(split, ..): &(SplitId, _, _)| {
            let is_resting = self.fetched.get(split).is_some_and(|its| its.is_resting(&cluster));
            if is_resting {
                self.fault.get_or_insert(
                    "some of it does not stay cached; it may not fit, or be past a quota".into(),
                );
            }
            !is_resting
        };
        let missing = all.filter(|(split, ..)| !cluster.is_cached(*split)).filter(is_due);
        let missing = Vec::from_iter(missing.take(MOST_SPLITS_PER_LOOK));
        let work = missing.iter().map(|&(split, _, bytes)| Work {
            portions: vec![Portion { split: Some(split.into()), bytes }],
            replica_hosts: Vec::new(),
        });
        let placed =
            cluster.place(&PlaceRequest { work: work.collect(), ..PlaceRequest::default() });
        let placed = missing.into_iter().zip(placed.unwrap_or_default().placements);
        let orders = placed.map(|((split, info, bytes), to)| {
            (
                split,
                Warm { file: info.file.clone(), index: split.index, pin: false },
                bytes,
                NodeId(to.node_id),
            )
        });
        orders.collect()
    }

    /// It may be cancelled at any point. The fetches that it has started go on.
    async fn fetch_missing(&mut self) {
        self.wait_for_fetches(0).await;
        let at_once = SPLITS_AT_ONCE_PER_NODE * self.cluster.read().serving().len().max(1);
        for (split, warm, bytes, node) in self.missing() {
            self.wait_for_fetches(at_once - 1).await;
            self.next_start = self.next_start.max(Instant::now() - Duration::from_millis(10));
            sleep_until(self.next_start).await;
            self.next_start +=
                Duration::from_secs_f64(bytes as f64 / self.rule.bytes_per_second.max(1) as f64);
            let times = self.fetched.get(&split).map_or(0, |its| its.times) + 1;
            self.fetched.insert(split, Fetched { node, times, at: Instant::now() });
            let cluster = self.cluster.clone();
            self.fetching
                .spawn(async move { ask(&cluster, node, call::Kind::Warm(warm)).await.map(drop) });
        }
        self.wait_for_fetches(0).await;
    }

    async fn wait_for_fetches(&mut self, most_left: usize) {
        while self.fetching.len() > most_left {
            if let Some(Ok(Err(why))) = self.fetching.join_next().await {
                self.fault = Some(why);
            }
        }
    }
}
