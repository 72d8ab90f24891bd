//! One port for gRPC and for JSON over HTTP, and the secret that guards both.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use memloop_proto::client::Secret;
use memloop_proto::coordinator_server::{Coordinator, CoordinatorServer};
use memloop_proto::{Empty, MAX_MESSAGE_BYTES};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tonic::service::Routes;

use crate::grpc::Service;

pub struct Options {
    pub listen: SocketAddr,
    pub secret: Option<Secret>,
    /// Allows an address other than loopback without a secret.
    pub insecure: bool,
    /// How long a node may be silent before its splits leave the catalog.
    pub node_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(
        "{0} is open to other machines: give --secret-file FILE, or --insecure on a network that \
         you trust"
    )]
    Unguarded(SocketAddr),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
}

pub struct Server {
    listener: TcpListener,
    router: Router,
}

impl Server {
    pub async fn bind(options: Options) -> Result<Self, ServeError> {
        let Options { listen, secret, insecure, node_timeout } = options;
        if !listen.ip().is_loopback() && secret.is_none() && !insecure {
            return Err(ServeError::Unguarded(listen));
        }
        let listener =
            TcpListener::bind(listen).await.map_err(|e| ServeError::Listen(listen, e))?;
        let service =
            Service { cluster: Default::default(), node_timeout, long_turn: Default::default() };
        tokio::spawn(service.clone().expire());
        let grpc =
            CoordinatorServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let router = Routes::new(grpc)
            .into_axum_router()
            .merge(json_routes(service))
            .fallback(async || StatusCode::NOT_FOUND)
            .layer(middleware::from_fn_with_state(secret, guard));
        Ok(Server { listener, router })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub async fn serve(self) -> io::Result<()> {
        let listener = self.listener.tap_io(|stream| {
            if let Err(error) = stream.set_nodelay(true) {
                tracing::debug!("cannot set TCP_NODELAY: {error}");
            }
        });
        axum::serve(listener, self.router).await
    }
}

fn json_routes(service: Service) -> Router {
    let status = async |State(service): State<Service>| {
        as_json(service.status(tonic::Request::new(Empty {})).await)
    };
    let place = async |State(service): State<Service>, Json(request)| {
        as_json(service.place(tonic::Request::new(request)).await)
    };
    let declare = async |State(service): State<Service>, Json(request)| {
        as_json(service.declare(tonic::Request::new(request)).await)
    };
    let timeline = async |State(service): State<Service>, Query(job)| {
        as_json(service.timeline(tonic::Request::new(job)).await)
    };
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/place", post(place))
        .route("/v1/loops", post(declare))
        .route("/v1/timeline", get(timeline))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .with_state(service)
}

fn as_json<T>(answer: tonic::Result<tonic::Response<T>>) -> Result<Json<T>, (StatusCode, String)> {
    answer
        .map(|answer| Json(answer.into_inner()))
        .map_err(|status| (StatusCode::BAD_REQUEST, status.message().to_owned()))
}

async fn guard(State(secret): State<Option<Secret>>, request: Request, next: Next) -> Response {
    const REFUSAL: &str = "the coordinator needs its shared secret; give --secret-file";
    let headers = request.headers();
    let value_of = |name| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let offered = value_of(header::AUTHORIZATION);
    let is_grpc = value_of(header::CONTENT_TYPE).starts_with(b"application/grpc");
    if secret.is_none_or(|secret| secret.header().ct_eq(offered).into()) {
        next.run(request).await
    } else if is_grpc {
        tonic::Status::unauthenticated(REFUSAL).into_http()
    } else {
        (StatusCode::UNAUTHORIZED, REFUSAL).into_response()
    }
}
