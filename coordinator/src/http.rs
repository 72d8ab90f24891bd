//! The cluster over plain HTTP: the calls as JSON, and Prometheus metrics.

use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{Extensions, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use memloop_net::metrics::{self, Scrape};
use memloop_proto::coordinator_server::Coordinator;
use memloop_proto::{
    Empty, JobRef, JobReports, LoopRef, LoopStatus, LoopStatuses, MAX_MESSAGE_BYTES, NodeSummaries,
    Overview,
};

use crate::grpc::Service;
use crate::{epoch_millis, timeline, views};

pub fn routes(service: Service) -> Router {
    let status = async |State(service): State<Service>| {
        as_json(service.status(tonic::Request::new(Empty {})).await)
    };
    let place = async |State(service): State<Service>, Json(request)| {
        as_json(service.place(tonic::Request::new(request)).await)
    };
    let declare = async |State(service): State<Service>, origin: Extensions, Json(request)| {
        let request = tonic::Request::from_parts(Default::default(), origin, request);
        as_json(service.declare(request).await)
    };
    let submit = async |State(service): State<Service>, Json(request)| {
        as_json(service.submit(tonic::Request::new(request)).await)
    };
    let progress = async |State(service): State<Service>, Json(request)| {
        as_json(service.progress(tonic::Request::new(request)).await)
    };
    let timeline = async |State(service): State<Service>, Query(job)| {
        as_json(service.timeline(tonic::Request::new(job)).await)
    };
    let explain = async |State(service): State<Service>, Query(job)| {
        as_json(service.explain(tonic::Request::new(job)).await)
    };
    let explain_many = async |State(service): State<Service>, Json(jobs)| {
        as_json(service.explain(tonic::Request::new(jobs)).await)
    };
    let rules = async |State(service): State<Service>| {
        as_json(service.list_rules(tonic::Request::new(Empty {})).await)
    };
    let activity = async |State(service): State<Service>| {
        Json(views::activity(&service.cluster.read(), epoch_millis()))
    };
    let nodes = async |State(service): State<Service>| {
        Json(NodeSummaries { nodes: views::nodes(&service.cluster.read()) })
    };
    let jobs = async |State(service): State<Service>| {
        Json(JobReports { jobs: views::jobs(&service.cluster.read(), epoch_millis()) })
    };
    let loops = async |State(service): State<Service>| {
        Json(LoopStatuses { loops: service.cluster.read().history.runs.list() })
    };
    let one_loop = async |State(service): State<Service>, Query(LoopRef { id })| {
        Json(views::of_loop(&service.cluster.read(), &id, epoch_millis()))
    };
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/place", post(place))
        .route("/v1/overview", get(overview))
        .route("/v1/nodes", get(nodes))
        .route("/v1/loop", get(one_loop))
        .route("/v1/loops", get(loops).post(declare))
        .route("/v1/jobs", get(jobs).post(submit))
        .route("/v1/progress", post(progress))
        .route("/v1/timeline", get(timeline))
        .route("/v1/timeline.svg", get(drawing))
        .route("/v1/explain", get(explain).post(explain_many))
        .route("/v1/activity", get(activity))
        .route("/v1/rules", get(rules))
        .route("/metrics", get(scrape))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .with_state(service)
}

fn as_json<T>(answer: tonic::Result<tonic::Response<T>>) -> Result<Json<T>, (StatusCode, String)> {
    answer
        .map(|answer| Json(answer.into_inner()))
        .map_err(|status| (StatusCode::BAD_REQUEST, status.message().to_owned()))
}

async fn overview(State(service): State<Service>) -> Json<Overview> {
    Json(Overview {
        is_stored: service.archivist.is_some(),
        store_fault: service.archivist.map(|archivist| archivist.fault()).unwrap_or_default(),
        ..views::overview(&service.cluster.read(), epoch_millis())
    })
}

async fn drawing(State(service): State<Service>, Query(job): Query<JobRef>) -> Response {
    let tasks = service.cluster.read().timeline(&job.job);
    if tasks.is_empty() {
        return StatusCode::NO_CONTENT.into_response();
    }
    ([(header::CONTENT_TYPE, "image/svg+xml")], timeline::draw(&tasks)).into_response()
}

async fn scrape(State(service): State<Service>) -> Response {
    let status = service.cluster.read().status();
    let mut scrape = Scrape::of(&status.nodes);
    scrape.gauge("nodes", "The nodes that are attached", [(vec![], status.nodes.len() as f64)]);
    scrape.gauge("tasks", "The tasks that levelers see", [(vec![], status.tasks.len() as f64)]);
    let of_loops = |value: fn(&LoopStatus) -> Option<f64>| {
        status
            .loops
            .iter()
            .filter_map(move |one| Some((vec![("loop", one.name.clone())], value(one)?)))
    };
    scrape.gauge(
        "loop_iteration",
        "The iteration that is running",
        of_loops(|one| Some(one.iteration.into())),
    );
    scrape.gauge(
        "loop_distance",
        "The last distance",
        of_loops(|one| one.iterations.last()?.distance),
    );
    scrape.latencies("coordinator_seconds", "Calls to the coordinator", &service.calls);
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], scrape.text()).into_response()
}
