//! The attached nodes, their splits and tasks, the loops, and the calls on their way to the nodes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use memloop_proto::{
    Answer, BadKey, Call, ClusterStatus, ContentKey, Departure, Heartbeat, Holder, Holders, Holds,
    JobAdvice, JobProgress, JobSubmission, LevelReport, LocateAnswer, LocateRequest,
    LoopDeclaration, LoopStatus, NodeStatus, PlaceAnswer, PlaceRequest, ReuseAdvice, Rule,
    RuleStatus, Rules, SplitId, TaskStatus,
};
use parking_lot::RwLock;
use tonic::Status;

use crate::catalog::{Catalog, NodeId};
use crate::epoch_millis;
use crate::history::History;
use crate::loops::{Loops, Refusal};
use crate::outbox::Outbox;
use crate::recognise::Recogniser;
use crate::repeats::Repeats;
use crate::rules::Kept;
use crate::scheduler::{self, Candidate};
use crate::tasks::TaskBoard;

const ENDED_LOOPS_LISTED: usize = 10;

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

fn serves(nodes: &BTreeMap<NodeId, Node>, id: NodeId) -> bool {
    nodes.get(&id).is_some_and(|node| !node.status.bypassed)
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
    tasks: TaskBoard,
    pub history: History,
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
    pub fn new(mut history: History) -> Self {
        history.samples.advance(epoch_millis());
        Cluster { history, ..Cluster::default() }
    }

    pub fn attach(&mut self, name: &str, outbox: Outbox) -> NodeId {
        self.history.roster.attach(name);
        self.last_node += 1;
        outbox.tell_rules(&self.rules);
        outbox.tell(&self.loops.holds().into());
        let node =
            Node { status: NodeStatus { name: name.into(), ..NodeStatus::default() }, outbox };
        self.nodes.insert(NodeId(self.last_node), node);
        NodeId(self.last_node)
    }

    /// Returns the name that the node had.
    pub fn detach(&mut self, id: NodeId, why: &str) -> Option<String> {
        self.has_strays = true;
        let NodeStatus { name, bypassed: was_bypassed, .. } = self.nodes.remove(&id)?.status;
        let (millis, why) = (epoch_millis(), why.to_owned());
        self.history.roster.detach(Departure { name: name.clone(), millis, why, was_bypassed });
        Some(name)
    }

    pub fn hear(&mut self, id: NodeId, heartbeat: Heartbeat) -> Result<(), BadKey> {
        let Some(node) = self.nodes.get_mut(&id) else { return Ok(()) };
        if let Some(status) = heartbeat.status {
            // A session's first status has the counts of its whole past.
            if node.status.id != 0 {
                self.history.samples.add(&node.status, &status);
            }
            node.status =
                NodeStatus { id: id.0, name: std::mem::take(&mut node.status.name), ..status };
        }
        for change in heartbeat.changes {
            self.catalog.update(id, change.split.as_ref().try_into()?, change.residence);
        }
        heartbeat.outcomes.into_iter().for_each(|outcome| node.outbox.answer(outcome));
        let is_elsewhere = |split| {
            self.catalog
                .holdings(split)
                .iter()
                .any(|it| it.node != id && serves(&self.nodes, it.node))
        };
        heartbeat.maps.iter().for_each(|map| self.repeats.hear(map));
        for read in heartbeat.reads {
            self.recogniser.note_alive(&read.job, Instant::now());
            self.history.jobs.hear(
                &self.nodes[&id].status.name,
                &read,
                is_elsewhere,
                epoch_millis(),
            );
        }
        Ok(())
    }

    /// Empty if the node has left.
    pub fn name_of(&self, id: NodeId) -> &str {
        self.nodes.get(&id).map_or("", |node| &node.status.name)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &NodeStatus> {
        self.nodes.values().map(|node| &node.status)
    }

    /// The nodes that are not bypassed.
    pub fn serving(&self) -> Vec<NodeId> {
        candidates(&self.nodes, &[]).iter().map(|node| node.id).collect()
    }

    pub fn is_cached(&self, split: SplitId) -> bool {
        self.catalog.holdings(split).iter().any(|holding| serves(&self.nodes, holding.node))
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

    pub fn faulty_rules(&self) -> usize {
        self.kept.values().filter(|kept| !kept.fault.is_empty()).count()
    }

    pub fn rule_statuses(&self) -> Vec<RuleStatus> {
        let status = |rule: &Rule| {
            let kept =
                self.kept.get(&rule.id).map(|kept| kept.status(|split| self.is_cached(split)));
            RuleStatus { rule: Some(rule.clone()), ..kept.unwrap_or_default() }
        };
        self.rules.rules.iter().map(status).collect()
    }

    /// Returns how many files the nodes are told to free.
    pub fn declare(&mut self, declaration: LoopDeclaration) -> Result<usize, Refusal> {
        let (status, change) = self.loops.declare(declaration, Instant::now())?;
        self.history.runs.note(LoopStatus { last_millis: epoch_millis(), ..status });
        let freed = change.as_ref().map_or(0, |holds| holds.release.len());
        self.tell_all(change);
        Ok(freed)
    }

    pub fn submit(&mut self, job: &JobSubmission) -> Result<JobAdvice, BadKey> {
        let nodes = candidates(&self.nodes, &job.eligible);
        let writer_of = |key| writer_of(&self.nodes, &self.catalog, key);
        let reduces = self.recogniser.submit(job, nodes, &writer_of, Instant::now())?;
        self.follow_recognised();
        if let Some((id, iteration)) = self.recogniser.program_of(&job.job) {
            self.history.jobs.note_loop(&job.job, id, iteration, epoch_millis());
        }
        self.repeats.submit(job);
        Ok(JobAdvice { reduces, reuse: self.repeats.advice(&job.job) })
    }

    pub fn progress(&mut self, job: &JobProgress) -> Result<JobAdvice, BadKey> {
        let writer_of = |key| writer_of(&self.nodes, &self.catalog, key);
        self.recogniser.progress(job, &writer_of, Instant::now())?;
        self.follow_recognised();
        let (reuse, now) = (self.repeats.advice(&job.job), epoch_millis());
        self.history.jobs.note_progress(job, reuse.clone(), now);
        if let Some(run) = self.loops.tagged(&job.loop_tag) {
            self.history.jobs.note_loop(&job.job, run.id.clone(), run.iteration, now);
        }
        Ok(JobAdvice { reduces: Vec::new(), reuse })
    }

    /// Takes a leveler's tasks, and returns those of other nodes that bear on them.
    pub fn level(&mut self, report: LevelReport) -> Vec<TaskStatus> {
        for task in &report.tasks {
            self.history.jobs.note_task(&task.job, &task.job_name, epoch_millis());
            self.recogniser.note_alive(&task.job, Instant::now());
            if !task.is_running() {
                self.history.tasks.add(task.clone());
            }
        }
        self.tasks.hear(report, Instant::now())
    }

    pub fn timeline(&self, job: &str) -> Vec<TaskStatus> {
        self.tasks.of_job(job, self.history.tasks.all())
    }

    fn follow_recognised(&mut self) {
        if let Some(change) = self.recogniser.take_change() {
            let all = change.ended.into_iter().chain(self.recogniser.status());
            all.for_each(|status| self.history.runs.note(status));
            let holds = self.loops.recognise(change.held, change.spent);
            self.tell_all(holds);
        }
    }

    pub fn reuse_advice(&self, job: &str) -> Option<ReuseAdvice> {
        self.repeats.advice(job)
    }

    /// Forgets what has lapsed, and the splits of nodes that have left.
    pub fn expire(&mut self, node_timeout: Duration) {
        if std::mem::take(&mut self.has_strays) {
            let attached: HashSet<_> = self.nodes.keys().collect();
            self.catalog.keep_only(|node| attached.contains(&node));
        }
        self.history.samples.advance(epoch_millis());
        self.history.roster.expire(epoch_millis());
        self.tasks.expire(Instant::now(), node_timeout);
        let (lost, change) = self.loops.expire(Instant::now());
        lost.into_iter().for_each(|status| self.history.runs.note(status));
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
        let mut nodes: Vec<_> = self.nodes().cloned().collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let mut loops = self.loops.status();
        loops.extend(self.recogniser.status());
        for (run, noted) in loops
            .iter_mut()
            .filter_map(|run| self.history.runs.get(&run.id).map(|noted| (run, noted)))
        {
            (run.began_millis, run.last_millis) = (noted.began_millis, noted.last_millis);
        }
        loops.sort_by(|a, b| (a.recognised, &a.name).cmp(&(b.recognised, &b.name)));
        ClusterStatus {
            nodes,
            loops,
            tasks: self.tasks.running().cloned().collect(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ended_loops: self.history.runs.ended().take(ENDED_LOOPS_LISTED).cloned().collect(),
            departures: self.history.roster.departures().cloned().collect(),
            ..ClusterStatus::default()
        }
    }

    pub fn place(&self, request: &PlaceRequest) -> Result<PlaceAnswer, BadKey> {
        let nodes = candidates(&self.nodes, &request.eligible);
        let placements = scheduler::place(&self.catalog, nodes, &request.work)?;
        Ok(PlaceAnswer { placements })
    }

    /// Remembers which cached splits a job's tasks are sent to, to judge its misses by.
    pub fn note_plan(&mut self, request: &PlaceRequest, answer: &PlaceAnswer) {
        let catalog = &self.catalog;
        let cached = request.work.iter().zip(&answer.placements).flat_map(|(work, to)| {
            let splits =
                work.portions.iter().filter_map(|it| SplitId::try_from(it.split.as_ref()).ok());
            splits.filter(|&split| catalog.holdings(split).iter().any(|it| it.node.0 == to.node_id))
        });
        self.history.jobs.note_plan(&request.job, cached.collect(), epoch_millis());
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
