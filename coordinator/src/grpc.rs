//! The gRPC face of the cluster, and the life of a node's session.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use memloop_net::metrics::Latencies;
use memloop_proto::coordinator_server::Coordinator;
use memloop_proto::{
    Answer, BadKey, ClusterStatus, Command, Empty, ForwardRequest, Heartbeat, JobAdvice,
    JobProgress, JobRef, JobReport, JobSubmission, LevelReport, LocateAnswer, LocateRequest,
    LoopDeclaration, PlaceAnswer, PlaceRequest, Rule, RuleRef, RuleStatuses, Tasks, TenantStatus,
    quoted,
};
use parking_lot::RwLock;
use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Result, Status, Streaming};

use crate::archivist::Archivist;
use crate::catalog::NodeId;
use crate::cluster::Cluster;
use crate::loops::Refusal;
use crate::outbox::Outbox;
use crate::rights::Peer;
use crate::rules::Rules;
use crate::{epoch_millis, views};

const FEW_CHANGES: usize = 100;
const LEASE_CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Service {
    pub cluster: Arc<RwLock<Cluster>>,
    pub rules: Arc<Rules>,
    /// `None` without a state directory.
    pub archivist: Option<Arc<Archivist>>,
    pub has_operator_secret: bool,
    pub node_timeout: Duration,
    /// Held while a long heartbeat is entered in the catalog.
    pub long_turn: Arc<tokio::sync::Mutex<()>>,
    pub calls: Latencies,
}

fn invalid(error: BadKey) -> Status {
    Status::invalid_argument(error.to_string())
}

impl Service {
    /// The time includes the wait for the cluster's lock.
    fn timed<T>(
        &self,
        call: &'static str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Response<T>> {
        let began = Instant::now();
        let answer = work();
        self.calls.observe(call, began);
        answer.map(Response::new)
    }

    /// Never returns.
    pub async fn expire(self) {
        loop {
            tokio::time::sleep(LEASE_CHECK_INTERVAL).await;
            self.cluster.write().expire(self.node_timeout);
        }
    }

    async fn next_heartbeat(&self, stream: &mut Streaming<Heartbeat>) -> Result<Heartbeat> {
        let next = tokio::time::timeout(self.node_timeout, stream.message()).await;
        next.map_err(|_| Status::deadline_exceeded("it fell silent"))??
            .ok_or_else(|| Status::cancelled("it said goodbye"))
    }

    /// Long heartbeats take turns on another thread. A thousand at once would otherwise keep the
    /// runtime from answering pings, and their nodes would hang up and report all over again.
    async fn hear(&self, id: NodeId, heartbeat: Heartbeat) -> Result<()> {
        let (is_long, cluster) = (heartbeat.changes.len() > FEW_CHANGES, self.cluster.clone());
        let hear = move || cluster.write().hear(id, heartbeat).map_err(invalid);
        if !is_long {
            return hear();
        }
        let _turn = self.long_turn.lock().await;
        tokio::task::spawn_blocking(hear)
            .await
            .map_err(|panic| Status::internal(panic.to_string()))?
    }

    async fn follow(self, id: NodeId, mut stream: Streaming<Heartbeat>) {
        let end = loop {
            let heard = async { self.hear(id, self.next_heartbeat(&mut stream).await?).await };
            if let Err(end) = heard.await {
                break end;
            }
        };
        let is_silent = end.code() == tonic::Code::DeadlineExceeded;
        let why = if is_silent { "it fell silent" } else { "it was unmounted, or has died" };
        let name = self.cluster.write().detach(id, why);
        tracing::info!(?name, "node left: {}", end.message());
    }
}

#[tonic::async_trait]
impl Coordinator for Service {
    type AttachStream = Pin<Box<dyn Stream<Item = Result<Command>> + Send>>;

    async fn attach(
        &self,
        request: Request<Streaming<Heartbeat>>,
    ) -> Result<Response<Self::AttachStream>> {
        let peer = Peer::of(&request);
        peer.check_operator()?;
        let mut stream = request.into_inner();
        let first = self.next_heartbeat(&mut stream).await?;
        let Some(name) = first.status.as_ref().map(|s| &s.name).filter(|n| !n.is_empty()) else {
            return Err(Status::invalid_argument("the first heartbeat must name the node"));
        };
        tracing::info!(?name, "node attached, as {peer}");
        let (outbox, commands) = Outbox::open();
        let mut cluster = self.cluster.write();
        let id = cluster.attach(name, outbox);
        if let Err(error) = cluster.hear(id, first) {
            cluster.detach(id, "its first report was not valid");
            return Err(invalid(error));
        }
        tokio::spawn(self.clone().follow(id, stream));
        Ok(Response::new(Box::pin(commands.map(Ok))))
    }

    async fn status(&self, _: Request<Empty>) -> Result<Response<ClusterStatus>> {
        let has_operator_secret = self.has_operator_secret;
        self.timed("status", || {
            Ok(ClusterStatus { has_operator_secret, ..self.cluster.read().status() })
        })
    }

    async fn place(&self, request: Request<PlaceRequest>) -> Result<Response<PlaceAnswer>> {
        self.timed("place", || {
            let request = request.get_ref();
            let answer = self.cluster.read().place(request).map_err(invalid)?;
            if !request.job.is_empty() {
                self.cluster.write().note_plan(request, &answer);
            }
            Ok(answer)
        })
    }

    async fn locate(&self, request: Request<LocateRequest>) -> Result<Response<LocateAnswer>> {
        self.timed("locate", || self.cluster.read().locate(request.get_ref()).map_err(invalid))
    }

    async fn declare(&self, request: Request<LoopDeclaration>) -> Result<Response<Empty>> {
        self.timed("declare", || {
            let (peer, name) = (Peer::of(&request), quoted(&request.get_ref().name));
            let refused = |why| match why {
                Refusal::BadKey(error) => invalid(error),
                Refusal::LongId | Refusal::TooMany => Status::resource_exhausted(why.to_string()),
            };
            let declared = self.cluster.write().declare(request.into_inner());
            if let freed @ 1.. = declared.map_err(refused)? {
                peer.log(&format!("the loop {name} frees {freed} file(s)"));
            }
            Ok(Empty {})
        })
    }

    async fn level(&self, request: Request<LevelReport>) -> Result<Response<Tasks>> {
        self.timed("level", || {
            Peer::of(&request).check_operator()?;
            Ok(Tasks { tasks: self.cluster.write().level(request.into_inner()) })
        })
    }

    async fn timeline(&self, request: Request<JobRef>) -> Result<Response<Tasks>> {
        let job = &request.get_ref().job;
        self.timed("timeline", || Ok(Tasks { tasks: self.cluster.read().timeline(job) }))
    }

    async fn explain(&self, request: Request<JobRef>) -> Result<Response<JobReport>> {
        let job = &request.get_ref().job;
        self.timed("explain", || Ok(views::explain(&self.cluster.read(), job, epoch_millis())))
    }

    async fn submit(&self, request: Request<JobSubmission>) -> Result<Response<JobAdvice>> {
        self.timed("submit", || self.cluster.write().submit(request.get_ref()).map_err(invalid))
    }

    async fn progress(&self, request: Request<JobProgress>) -> Result<Response<JobAdvice>> {
        self.timed("progress", || self.cluster.write().progress(request.get_ref()).map_err(invalid))
    }

    async fn forward(&self, request: Request<ForwardRequest>) -> Result<Response<Answer>> {
        let (peer, ForwardRequest { node_id, call }) = (Peer::of(&request), request.into_inner());
        let (node, call) = (NodeId(node_id), call.unwrap_or_default());
        if let Some(change) = call.change() {
            let change = format!("on node {}, {change}", quoted(self.cluster.read().name_of(node)));
            peer.check_may(&change)?;
            peer.log(&change);
        } else if call.is_for_operators() {
            peer.check_operator()?;
        }
        crate::cluster::call(&self.cluster, node, call).await.map(Response::new)
    }

    async fn add_rule(&self, request: Request<Rule>) -> Result<Response<Rule>> {
        let peer = Peer::of(&request);
        peer.check_may(&format!("add a rule: {}", request.get_ref().describe()))?;
        // It goes on if the caller hangs up, so that what is stored is also obeyed and logged.
        let added = tokio::spawn(self.rules.clone().add(request.into_inner(), peer));
        added.await.map_err(|panic| Status::internal(panic.to_string()))?.map(Response::new)
    }

    async fn remove_rule(&self, request: Request<RuleRef>) -> Result<Response<Rule>> {
        let (peer, id) = (Peer::of(&request), request.get_ref().id);
        peer.check_may(&format!("remove rule {id}"))?;
        let removed = tokio::spawn(self.rules.clone().remove(id, peer));
        removed.await.map_err(|panic| Status::internal(panic.to_string()))?.map(Response::new)
    }

    async fn list_rules(&self, _: Request<Empty>) -> Result<Response<RuleStatuses>> {
        self.timed("rules", || {
            let cluster = self.cluster.read();
            Ok(RuleStatuses {
                rules: cluster.rule_statuses(),
                tenants: TenantStatus::summed(cluster.nodes()),
            })
        })
    }
}
