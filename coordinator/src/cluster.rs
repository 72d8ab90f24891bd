//! The attached nodes, their splits and tasks, the loops, and the calls on their way to the nodes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use memloop_proto::{
    Activity, Answer, BadKey, Call, ClusterStatus, Command, Heartbeat, Holder, Holders, Holds,
    LocateAnswer, LocateRequest, LoopDeclaration, NodeStatus, PlaceAnswer, PlaceRequest, SplitId,
};
use tokio::sync::{mpsc, oneshot};

use crate::catalog::{Catalog, NodeId};
use crate::jobs::Jobs;
use crate::loops::Loops;
use crate::samples::Samples;
use crate::scheduler::{self, Candidate};
use crate::tasks::TaskBoard;

struct Node {
    status: NodeStatus,
    commands: mpsc::UnboundedSender<Command>,
    waiting: HashMap<u64, oneshot::Sender<Answer>>,
}

impl Node {
    fn tell(&self, holds: Holds) {
        // A node that has gone is told again when it comes back.
        let _ = self.commands.send(Command { holds: Some(holds), ..Command::default() });
    }
}

#[derive(Default)]
pub struct Cluster {
    nodes: BTreeMap<NodeId, Node>,
    catalog: Catalog,
    /// The catalog still names nodes that have left. One scan serves for any number of them.
    has_strays: bool,
    loops: Loops,
    pub tasks: TaskBoard,
    pub jobs: Jobs,
    samples: Samples,
    last_node: u32,
    last_command: u64,
}

impl Cluster {
    pub fn attach(&mut self, commands: mpsc::UnboundedSender<Command>) -> NodeId {
        self.last_node += 1;
        let node = Node { status: NodeStatus::default(), commands, waiting: HashMap::new() };
        node.tell(self.loops.holds());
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
        for outcome in heartbeat.outcomes {
            if let Some(caller) = node.waiting.remove(&outcome.id) {
                // The caller may have given up.
                let _ = caller.send(outcome.answer.unwrap_or_default());
            }
        }
        let serves = |other| self.nodes.get(&other).is_some_and(|node| !node.status.bypassed);
        let is_elsewhere =
            |split| self.catalog.holdings(split).iter().any(|it| it.node != id && serves(it.node));
        for read in heartbeat.reads {
            self.jobs.hear(&self.nodes[&id].status.name, read, is_elsewhere);
        }
        Ok(())
    }

    /// Sends a call to a node. The receiver fails if the node goes before it answers.
    pub fn send(&mut self, id: NodeId, call: Call) -> Option<oneshot::Receiver<Answer>> {
        let node = self.nodes.get_mut(&id)?;
        self.last_command += 1;
        node.commands
            .send(Command { id: self.last_command, call: Some(call), holds: None })
            .ok()?;
        let (caller, answer) = oneshot::channel();
        node.waiting.insert(self.last_command, caller);
        Some(answer)
    }

    pub fn declare(&mut self, declaration: LoopDeclaration) -> Result<(), BadKey> {
        let change = self.loops.declare(declaration, Instant::now())?;
        self.tell_all(change);
        Ok(())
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
    }

    fn tell_all(&self, change: Option<Holds>) {
        if let Some(holds) = change {
            self.nodes.values().for_each(|node| node.tell(holds.clone()));
        }
    }

    pub fn status(&self) -> ClusterStatus {
        let mut nodes: Vec<_> = self.nodes.values().map(|node| node.status.clone()).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        ClusterStatus {
            nodes,
            loops: self.loops.status(),
            tasks: self.tasks.running().cloned().collect(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ended_loops: self.loops.ended(),
        }
    }

    pub fn activity(&self) -> Activity {
        Activity { samples: self.samples.all(), jobs: self.jobs.latest() }
    }

    pub fn place(&self, request: &PlaceRequest) -> Result<PlaceAnswer, BadKey> {
        let serving = self.nodes.iter().filter(|(_, node)| !node.status.bypassed);
        let nodes = serving.map(|(&id, Node { status, .. })| Candidate {
            id,
            name: &status.name,
            load: status.load,
        });
        let eligible: HashSet<_> = request.eligible.iter().map(String::as_str).collect();
        let nodes = nodes.filter(|node| eligible.is_empty() || eligible.contains(node.name));
        let placements = scheduler::place(&self.catalog, nodes.collect(), &request.work)?;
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
