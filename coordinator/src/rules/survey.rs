//! The files that a rule is about. The coordinator has no client of the store, so a node looks for it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt, TryStreamExt};
use memloop_proto::{
    Action, Answer, Describe, FileInfo, FileRef, Keys, Rule, TreeFile, answer, call,
};
use parking_lot::RwLock;

use crate::catalog::NodeId;
use crate::cluster::{self, Cluster};

const ANSWER_TIME: Duration = Duration::from_secs(600);
const DESCRIBED_AT_ONCE: usize = 8;
/// A node may be of an earlier release, or cut off from the store.
const NODES_TRIED: usize = 3;
const FIRST_RETRY: Duration = Duration::from_secs(3);
const LAST_RETRY: Duration = Duration::from_secs(3600);
const KEYS_PER_CALL: usize = 10_000;

/// `None` if what the call names is gone.
pub async fn ask(
    cluster: &RwLock<Cluster>,
    node: NodeId,
    call: call::Kind,
) -> Result<Option<answer::Kind>, String> {
    let answer = tokio::time::timeout(ANSWER_TIME, cluster::call(cluster, node, call.into())).await;
    let why = match answer {
        Ok(Ok(Answer { is_gone: true, .. })) => return Ok(None),
        Ok(Ok(Answer { kind: Some(answer::Kind::Error(why)), .. })) => why,
        Ok(Ok(answer)) => return Ok(answer.kind),
        Ok(Err(status)) => return Err(status.message().into()),
        Err(_) => "it did not answer".into(),
    };
    Err(format!("node {}: {why}", cluster.read().name_of(node)))
}

pub struct Found {
    stamp: u64,
    /// The look that first saw this version, counted from 1.
    pub look: usize,
    pub info: FileInfo,
}

pub struct Survey {
    tree: FileRef,
    /// By path.
    pub files: HashMap<String, Found>,
    /// Why some are missing from `files`; empty if none are.
    pub fault: String,
    looks: usize,
}

impl Survey {
    pub fn of(rule: &Rule) -> Self {
        Survey {
            tree: rule.tree.clone().unwrap_or_default(),
            files: HashMap::new(),
            fault: String::new(),
            looks: 0,
        }
    }

    /// After a failure, `files` is as it was.
    pub async fn look(&mut self, cluster: &RwLock<Cluster>) -> Result<(), String> {
        let (nodes, mut outcome) = (cluster.read().serving(), Err("no node is serving".into()));
        for &node in nodes
            .iter()
            .cycle()
            .skip(self.looks % nodes.len().max(1))
            .take(NODES_TRIED.min(nodes.len()))
        {
            self.looks += 1;
            outcome = self.look_from(cluster, node).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// The trees within this one that have a rule of their own.
    fn exceptions(&self, cluster: &RwLock<Cluster>) -> Vec<String> {
        let rules = cluster.read().rules.clone();
        let trees = rules
            .rules
            .iter()
            .filter(|its| its.action() != Some(Action::Quota))
            .flat_map(|its| &its.tree);
        let is_within = |tree: &&FileRef| {
            let (path, own) = (Path::new(&tree.path), Path::new(&self.tree.path));
            tree.is_in_store_of(&self.tree) && path.starts_with(own) && path != own
        };
        trees.filter(is_within).map(|tree| tree.path.clone()).collect()
    }

    async fn look_from(&mut self, cluster: &RwLock<Cluster>, node: NodeId) -> Result<(), String> {
        let (mut listed, mut fault) =
            match ask(cluster, node, call::Kind::ListTree(self.tree.clone())).await? {
                Some(answer::Kind::Tree(tree)) => (tree.files, String::new()),
                _ => (Vec::new(), "it does not exist yet, or any more".into()),
            };
        let exceptions = self.exceptions(cluster);
        listed
            .retain(|file| !exceptions.iter().any(|tree| Path::new(&file.path).starts_with(tree)));
        let is_known = |file: &TreeFile| {
            self.files
                .get(&file.path)
                .is_some_and(|its| its.stamp == file.stamp && its.stamp != 0 && its.info.cacheable)
        };
        let (known, unknown): (Vec<_>, Vec<_>) = listed.into_iter().partition(is_known);
        let tree = &self.tree;
        let describe = |file: TreeFile| async move {
            let named = FileRef { path: file.path.clone(), ..tree.clone() };
            let describe = Describe { file: Some(named), ..Describe::default() };
            let answer = ask(cluster, node, call::Kind::Describe(describe)).await;
            let has_left = cluster.read().name_of(node).is_empty();
            if has_left {
                Err("the node has left the cluster".to_owned())
            } else {
                Ok((file, answer))
            }
        };
        let described = stream::iter(unknown).map(describe).buffer_unordered(DESCRIBED_AT_ONCE);
        let described: Vec<_> = described.try_collect().await?;
        let mut before = std::mem::take(&mut self.files);
        self.files.extend(known.iter().filter_map(|file| before.remove_entry(&file.path)));
        for (TreeFile { path, stamp }, answer) in described {
            match (answer, before.remove(&path)) {
                (Ok(Some(answer::Kind::File(info))), old) => {
                    let look = old
                        .filter(|old| old.info.file == info.file)
                        .map_or(self.looks, |old| old.look);
                    self.files.insert(
                        path,
                        Found { stamp, look, info: FileInfo { cached: Vec::new(), ..info } },
                    );
                }
                (Ok(_), _) => {}
                (Err(why), old) => {
                    fault = format!("{path}: {why}");
                    self.files.extend(old.map(|old| (path, old)));
                }
            }
        }
        self.fault = fault;
        Ok(())
    }
}

/// The copies that were made before a rule know nothing of it, and leave after `lifetime`.
pub async fn evict(cluster: Arc<RwLock<Cluster>>, rule: Rule, lifetime: Duration) {
    let mut survey = Survey::of(&rule);
    let mut retry = FIRST_RETRY;
    while let Err(why) = survey.look(&cluster).await {
        cluster.write().note_fault(rule.id, format!("older copies are not dropped yet: {why}"));
        tokio::time::sleep(retry).await;
        retry = LAST_RETRY.min(2 * retry);
    }
    cluster.write().note_fault(rule.id, String::new());
    let keys =
        Vec::from_iter(survey.files.into_values().filter_map(|its| Some(its.info.file?.key)));
    tokio::time::sleep(lifetime).await;
    for keys in keys.chunks(KEYS_PER_CALL) {
        let (evict, nodes) = (
            call::Kind::Evict(Keys { keys: keys.into(), paths: Vec::new() }),
            cluster.read().serving(),
        );
        futures::future::join_all(nodes.into_iter().map(|node| ask(&cluster, node, evict.clone())))
            .await;
    }
}
