//! The attached nodes, their splits and tasks, the loops, and the calls on their way to the nodes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use memloop_proto::{
    Activity, Answer, BadKey, Call, ClusterStatus, ContentKey, Heartbeat, Holder, Holders, Holds,
    JobAdvice, JobProgress, JobReport, JobSubmission, LocateAnswer, LocateRequest, LoopDeclaration,
    NodeStatus, PlaceAnswer, PlaceRequest, Rule, RuleStatus, Rules, SplitId,
};
use parking_lot::RwLock;
use tonic::Status;

use crate::catalog::{Catalog, NodeId};
use crate::jobs::Jobs;
use crate::loops::Loops;
use crate::outbox::Outbox;
use crate::recognise::Recogniser;
use crate::repeats::Repeats;
use crate::rules::Kept;
use crate::samples::Samples;
use crate::scheduler::{self, Candidate};
use crate::tasks::TaskBoard;

struct Node {
    status: NodeStatus,
    outbox: Outbox,
}

/// The nodes that may be given tasks: those among `eligible`, or all if that is empty.
fn candidates<'a>(nodes: &'a BTreeMap<NodeId, Node>, eligible: &[String]) -> Vec<Candidate<'a>> {
    let serving = nodes.iter().filter(|(_, node)| !node.status.bypassed);
    let nodes = serving.map(|(&id, Node { status, .. })| Candidate {
        id,
        name: &status.name,
        load: status.load,
    });
    let eligible: HashSet<_> = eligible.iter().map(String::as_str).collect();
    nodes.filter(|node| eligible.is_empty() || eligible.contains(node.name)).collect()
}

fn writer_of(nodes: &BTreeMap<NodeId, Node>, catalog: &Catalog, key: ContentKey) -> Option<String> {
    Some(nodes.get(&catalog.writer(key.split(0))?)?.status.name.clone())
}

#[derive(Default)]
pub struct Cluster {
    nodes: BTreeMap<NodeId, Node>,
    catalog: Catalog,
    /// The catalog still names nodes that have left. One scan serves for any number of them.
    has_strays: bool,
    loops: Loops,
    recogniser: Recogniser,
    repeats: Repeats,
    pub tasks: TaskBoard,
    jobs: Jobs,
    samples: Samples,
    pub rules: Arc<Rules>,
    /// By rule.
    kept: HashMap<u32, Kept>,
    last_node: u32,
}

/// Sends a call to a node, and waits for its answer.
pub async fn call(cluster: &RwLock<Cluster>, node: NodeId, call: Call) -> tonic::Result<Answer> {
    let gone = || Status::not_found("the node has left the cluster");
    let behind = || Status::resource_exhausted("the node has too many calls unanswered");
    let answer = cluster.write().nodes.get_mut(&node).ok_or_else(gone)?.outbox.call(call);
    answer.ok_or_else(behind)?.await.map_err(|_| gone())
}

impl Cluster {
    pub fn attach(&mut self, outbox: Outbox) -> NodeId {
        self.last_node += 1;
        outbox.tell_rules(&self.rules);
        outbox.tell(&self.loops.holds().into());
        let node = Node { status: NodeStatus::default(), outbox };
        self.nodes.insert(NodeId(self.last_node), node);
        NodeId(self.last_node)
    }

    /// Returns the name that the node had.
    pub fn detach(&mut self, id: NodeId) -> Option<String> {
        self.has_strays = true;
        self.nodes.remove(&id).map(|node| node.status.name)
    }

    pub fn hear(&mut self, id: NodeId, heartbeat: Heartbeat) -> Result<(), BadKey> {
        let Some(node) = self.nodes.get_mut(&id) else { return Ok(()) };
        if let Some(status) = heartbeat.status {
            // A session's first status has the counts of its whole past.
            if node.status.id != 0 {
                self.samples.add(&node.status, &status);
            }
            node.status = NodeStatus { id: id.0, ..status };
        }
        for change in heartbeat.changes {
            self.catalog.update(id, change.split.as_ref().try_into()?, change.residence);
        }
        heartbeat.outcomes.into_iter().for_each(|outcome| node.outbox.answer(outcome));
        let serves = |other| self.nodes.get(&other).is_some_and(|node| !node.status.bypassed);
        let is_elsewhere =
            |split| self.catalog.holdings(split).iter().any(|it| it.node != id && serves(it.node));
        heartbeat.maps.iter().for_each(|map| self.repeats.hear(map));
        for read in heartbeat.reads {
            self.recogniser.note_alive(&read.job, Instant::now());
            self.jobs.hear(&self.nodes[&id].status.name, read, is_elsewhere);
        }
        Ok(())
    }

    /// Empty if the node has left.
    pub fn name_of(&self, id: NodeId) -> &str {
        self.nodes.get(&id).map_or("", |node| &node.status.name)
    }

    /// The nodes that are not bypassed.
    pub fn serving(&self) -> Vec<NodeId> {
        candidates(&self.nodes, &[]).iter().map(|node| node.id).collect()
    }

    pub fn is_cached(&self, split: SplitId) -> bool {
        let serves = |id| self.nodes.get(&id).is_some_and(|node| !node.status.bypassed);
        self.catalog.holdings(split).iter().any(|holding| serves(holding.node))
    }

    /// What a rule kept that is gone now ages like any other data.
    pub fn set_rules(&mut self, rules: Vec<Rule>) {
        let (ids, before) =
            (HashSet::<_>::from_iter(rules.iter().map(|rule| rule.id)), self.kept.len());
        self.kept.retain(|id, _| ids.contains(id));
        self.rules = Arc::new(Rules { rules });
        self.nodes.values().for_each(|node| node.outbox.tell_rules(&self.rules));
        if self.kept.len() < before {
            self.follow_kept(Vec::new());
        }
    }

    /// The files that all rules but this one keep.
    pub fn kept_beside(&self, rule: u32) -> usize {
        self.kept.iter().filter(|(id, _)| **id != rule).map(|(_, kept)| kept.files.len()).sum()
    }

    /// Releases the files that the rule has kept so far, and keeps no more.
    pub fn keep(&mut self, rule: u32, kept: Kept) {
        if self.rules.rules.iter().any(|its| its.id == rule) {
            let old = self.kept.insert(rule, kept).unwrap_or_default().files;
            if old != self.kept[&rule].files {
                self.follow_kept(old.into_keys().collect());
            }
        }
    }

    pub fn note_fault(&mut self, rule: u32, fault: String) {
        if self.rules.rules.iter().any(|its| its.id == rule) {
            self.kept.entry(rule).or_default().fault = fault;
        }
    }

    fn follow_kept(&mut self, gone: Vec<ContentKey>) {
        let kept = self.kept.values().flat_map(|kept| kept.files.keys().copied());
        let holds = self.loops.keep(kept.collect(), gone);
        self.tell_all(Some(holds));
    }

    pub fn rule_statuses(&self) -> Vec<RuleStatus> {
        let status = |rule: &Rule| {
            let kept =
                self.kept.get(&rule.id).map(|kept| kept.status(|split| self.is_cached(split)));
            RuleStatus { rule: Some(rule.clone()), ..kept.unwrap_or_default() }
        };
        self.rules.rules.iter().map(status).collect()
    }

    pub fn refusal_of(&self, declaration: &LoopDeclaration) -> Option<String> {
        self.loops.refusal(declaration)
    }

    /// Returns how many files the nodes are told to free.
    pub fn declare(&mut self, declaration: LoopDeclaration) -> Result<usize, BadKey> {
        let change = self.loops.declare(declaration, Instant::now())?;
        let freed = change.as_ref().map_or(0, |holds| holds.release.len());
        self.tell_all(change);
        Ok(freed)
    }

    pub fn submit(&mut self, job: &JobSubmission) -> Result<JobAdvice, BadKey> {
        let nodes = candidates(&self.nodes, &job.eligible);
        let writer_of = |key| writer_of(&self.nodes, &self.catalog, key);
        let reduces = self.recogniser.submit(job, nodes, &writer_of, Instant::now())?;
        self.follow_recognised();
        self.repeats.submit(job);
        Ok(JobAdvice { reduces, reuse: self.repeats.advice(&job.job) })
    }

    pub fn progress(&mut self, job: &JobProgress) -> Result<JobAdvice, BadKey> {
        let writer_of = |key| writer_of(&self.nodes, &self.catalog, key);
        self.recogniser.progress(job, &writer_of, Instant::now())?;
        self.follow_recognised();
        Ok(JobAdvice { reduces: Vec::new(), reuse: self.repeats.advice(&job.job) })
    }

    /// Takes word from a leveler that a job has a task.
    pub fn note_task(&mut self, job: &str) {
        self.jobs.note(job);
        self.recogniser.note_alive(job, Instant::now());
    }

    fn follow_recognised(&mut self) {
        if let Some(change) = self.recogniser.take_change() {
            change.ended.into_iter().for_each(|status| self.loops.note_end(status));
            let holds = self.loops.recognise(change.held, change.spent);
            self.tell_all(holds);
        }
    }

    pub fn explain(&self, job: &str) -> JobReport {
        JobReport { reuse: self.repeats.advice(job), ..self.jobs.report(job) }
    }

    /// Forgets what has lapsed, and the splits of nodes that have left.
    pub fn expire(&mut self, node_timeout: Duration) {
        if std::mem::take(&mut self.has_strays) {
            let attached: HashSet<_> = self.nodes.keys().collect();
            self.catalog.keep_only(|node| attached.contains(&node));
        }
        self.samples.advance(crate::epoch_millis());
        self.tasks.expire(Instant::now(), node_timeout);
        let change = self.loops.expire(Instant::now());
        self.tell_all(change);
        self.recogniser.expire(Instant::now());
        self.follow_recognised();
    }

    fn tell_all(&self, change: Option<Holds>) {
        if let Some(holds) = change.map(Arc::new) {
            self.nodes.values().for_each(|node| node.outbox.tell(&holds));
        }
    }

    pub fn status(&self) -> ClusterStatus {
        let mut nodes: Vec<_> = self.nodes.values().map(|node| node.status.clone()).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let mut loops = self.loops.status();
        loops.extend(self.recogniser.status());
        loops.sort_by(|a, b| (a.recognised, &a.name).cmp(&(b.recognised, &b.name)));
        ClusterStatus {
            nodes,
            loops,
            tasks: self.tasks.running().cloned().collect(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ended_loops: self.loops.ended(),
            ..ClusterStatus::default()
        }
    }

    pub fn activity(&self) -> Activity {
        Activity { samples: self.samples.all(), jobs: self.jobs.latest() }
    }

    pub fn place(&self, request: &PlaceRequest) -> Result<PlaceAnswer, BadKey> {
        let nodes = candidates(&self.nodes, &request.eligible);
        let placements = scheduler::place(&self.catalog, nodes, &request.work)?;
        Ok(PlaceAnswer { placements })
    }

    pub fn locate(&self, request: &LocateRequest) -> Result<LocateAnswer, BadKey> {
        let splits = request.splits.iter().map(|split| {
            let holdings = self.catalog.holdings(SplitId::try_from(Some(split))?);
            let holders = holdings.iter().filter_map(|holding| {
                let node = self.nodes.get(&holding.node)?.status.name.clone();
                Some(Holder { node, residence: Some(holding.residence()) })
            });
            Ok(Holders { holders: holders.collect() })
        });
        Ok(LocateAnswer { splits: splits.collect::<Result<_, _>>()? })
    }
}
