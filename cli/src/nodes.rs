//! Reaching nodes: one on this machine through its mount, any other through the coordinator.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use memloop_cachefs::{Caller, Kind, control_client, mounts};
use memloop_net::client::{Client, cause_of};
use memloop_proto::{
    Answer, ClusterStatus, Condition, Empty, ForwardRequest, JobRef, JobReport, Moved, NodeStatus,
    answer, call,
};
use tokio::time::timeout;

use crate::args::{ClusterArgs, Right};
use crate::output;

const ANSWER_TIME: Duration = Duration::from_secs(15);
/// Fetching one split over a slow link.
const WARM_TIME: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Coordinator {
    address: String,
    client: Client,
}

/// The person behind `sudo`, if there is one.
fn login_name() -> String {
    let own = memloop_cachefs::user_name(Caller::this_process().uid);
    std::env::var("SUDO_USER").map_or(own.clone(), |person| format!("{person} as {own}"))
}

impl Coordinator {
    pub fn of(args: &ClusterArgs) -> Result<Self> {
        Coordinator::with(args, Right::Submitter)
    }

    pub fn with(args: &ClusterArgs, right: Right) -> Result<Self> {
        let contact = args.access.contact(&args.coordinator, right)?;
        let client = contact.claiming(login_name()).client();
        Ok(Coordinator { address: args.coordinator.clone(), client })
    }

    pub async fn ask<T>(
        &self,
        call: impl AsyncFnOnce(&mut Client) -> tonic::Result<tonic::Response<T>>,
    ) -> Result<T> {
        let answer = timeout(ANSWER_TIME, call(&mut self.client.clone())).await;
        self.interpret(answer.unwrap_or_else(|_| Err(tonic::Status::unavailable("no answer"))))
    }

    fn interpret<T>(&self, answer: tonic::Result<tonic::Response<T>>) -> Result<T> {
        answer.map(tonic::Response::into_inner).map_err(|status| match status.code() {
            code if code == tonic::Code::Unavailable || status.source().is_some() => anyhow!(
                "cannot reach the coordinator at {}: {}; start `memloop coordinator`, or give its \
                 address with --coordinator, and --tls-ca if it has TLS",
                self.address,
                cause_of(&status)
            ),
            _ => anyhow!("{} answered: {}", self.address, status.message()),
        })
    }

    pub async fn status(&self) -> Result<ClusterStatus> {
        self.ask(async |client| client.status(Empty {}).await).await
    }

    pub async fn explain(&self, job: &str) -> Result<JobReport> {
        self.ask(async |client| client.explain(JobRef { job: job.to_owned() }).await).await
    }

    /// The nodes of that name, or the mount at that path.
    pub async fn named(&self, name: &str) -> Result<Vec<Node>> {
        if name.contains('/') {
            return Ok(vec![Node::Local(mount_at(Path::new(name))?.path)]);
        }
        let mut nodes = self.status().await?.nodes;
        nodes.retain(|node| node.name == name || (node.host_name == name && !name.is_empty()));
        ensure!(!nodes.is_empty(), "no node '{name}' is attached; `memloop status` lists them");
        Ok(nodes.iter().map(|node| self.node(node.id, &node.name)).collect())
    }

    /// Those that are named, or else all.
    pub async fn chosen(&self, names: &[String]) -> Result<Vec<Node>> {
        let mut nodes = if names.is_empty() { self.nodes().await? } else { Vec::new() };
        for name in names {
            nodes.extend(self.named(name).await?);
        }
        ensure!(!nodes.is_empty(), "no node is attached to the coordinator; name a mountpoint");
        Ok(nodes)
    }

    pub fn node(&self, id: u32, name: &str) -> Node {
        Node::Remote { coordinator: Box::new(self.clone()), id, name: name.to_owned() }
    }

    /// All that are attached, having named those that are down.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let status = self.status().await?;
        let down = status.departures.iter().filter(|node| node.condition() == Condition::Down);
        let down: Vec<_> = down.map(|node| &*node.name).collect();
        if !down.is_empty() {
            output::say(format_args!(
                "these nodes are down, and are left out: {}",
                down.join(", ")
            ));
        }
        Ok(status.nodes.iter().map(|node| self.node(node.id, &node.name)).collect())
    }
}

#[derive(Clone)]
pub enum Node {
    Local(PathBuf),
    Remote { coordinator: Box<Coordinator>, id: u32, name: String },
}

pub fn mount_at(path: &Path) -> Result<mounts::Mount> {
    mounts::at(path)?.with_context(|| format!("{} is not a MemLoop mountpoint", path.display()))
}

/// What some nodes have answered.
pub struct Answers<T> {
    pub all: Vec<T>,
    failed: Vec<String>,
}

/// Asks all at once, and says why each that fails does. None keeps the others from their work.
pub async fn ask_each<T>(nodes: &[Node], ask: impl AsyncFn(&Node) -> Result<T>) -> Answers<T> {
    let mut answers = Answers { all: Vec::new(), failed: Vec::new() };
    let outcomes = futures::future::join_all(nodes.iter().map(|node| ask(node))).await;
    for (node, outcome) in nodes.iter().zip(outcomes) {
        match outcome {
            Ok(answer) => answers.all.push(answer),
            Err(error) => {
                output::say(format_args!("{error:#}"));
                answers.failed.push(node.to_string());
            }
        }
    }
    answers
}

impl<T> Answers<T> {
    pub fn check_complete(&self) -> Result<()> {
        let failed = &self.failed;
        ensure!(failed.is_empty(), "{} node(s) failed: {}", failed.len(), failed.join(", "));
        Ok(())
    }
}

impl Node {
    pub async fn call(&self, call: call::Kind) -> Result<answer::Kind> {
        let limit = if matches!(call, call::Kind::Warm(_)) { WARM_TIME } else { ANSWER_TIME };
        let answer = timeout(limit, self.send(call)).await;
        let Answer { kind, is_gone } =
            answer.map_err(|_| anyhow!("{self} did not answer in {limit:?}"))??;
        let cause = if is_gone { Kind::Stale } else { Kind::Store };
        match (kind.with_context(|| format!("{self} gave an unknown answer"))?, self) {
            (answer::Kind::Error(why), Node::Local(_)) => Err(cause.because(why).into()),
            (answer::Kind::Error(why), _) => Err(cause.because(why).during(self).into()),
            (answer, _) => Ok(answer),
        }
    }

    async fn send(&self, call: call::Kind) -> Result<Answer> {
        match self.clone() {
            Node::Local(mountpoint) => {
                let send = move || control_client::call(&mountpoint, &call.into());
                let answer = tokio::task::spawn_blocking(send).await?;
                answer
                    .with_context(|| format!("{self} does not answer; if it has died, wait for it to come back, or mount again"))
            }
            Node::Remote { coordinator, id, .. } => {
                let request = ForwardRequest { node_id: id, call: Some(call.into()) };
                let answer = coordinator.client.clone().forward(request).await;
                coordinator.interpret(answer).with_context(|| self.to_string())
            }
        }
    }

    pub async fn moved(&self, call: call::Kind) -> Result<Moved> {
        match self.call(call).await? {
            answer::Kind::Moved(moved) => Ok(moved),
            _ => bail!("{self} did not say what it had done"),
        }
    }

    pub async fn status(&self) -> Result<NodeStatus> {
        self.status_after(call::Kind::Status(Empty {})).await
    }

    pub async fn status_after(&self, call: call::Kind) -> Result<NodeStatus> {
        match self.call(call).await? {
            answer::Kind::Status(status) => Ok(status),
            _ => bail!("{self} did not answer with its status"),
        }
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Node::Local(mountpoint) => write!(f, "the mount {}", mountpoint.display()),
            Node::Remote { name, .. } => write!(f, "node {name}"),
        }
    }
}
