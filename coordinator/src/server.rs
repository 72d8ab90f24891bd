//! One port for gRPC and HTTP, and the secret and the TLS that guard both.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use memloop_net::client::{MOST_PEM_MIB, Secret};
use memloop_net::listen::Listen;
use memloop_proto::MAX_MESSAGE_BYTES;
use memloop_proto::coordinator_server::CoordinatorServer;
use memloop_text::small_file;
use subtle::ConstantTimeEq;
use tokio::task::JoinSet;
use tonic::service::Routes;

use crate::grpc::Service;
use crate::{http, page};

/// Two PEM files.
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub struct Options {
    pub listen: Listen,
    pub secret: Option<Secret>,
    pub tls: Option<Tls>,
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
    Unguarded(Listen),
    #[error("cannot listen on {0}: {1}")]
    Listen(Listen, io::Error),
    #[error("cannot serve TLS with {0} and {1}: {2}")]
    Tls(String, String, io::Error),
}

pub struct Server {
    listen: Listen,
    listeners: Vec<TcpListener>,
    tls: Option<RustlsConfig>,
    router: Router,
}

impl Tls {
    async fn load(self) -> Result<RustlsConfig, ServeError> {
        memloop_net::choose_cryptography();
        let [certificate, key] = [&self.certificate, &self.key].map(|p| p.display().to_string());
        let loaded = async {
            let read = |path| small_file::read(path, MOST_PEM_MIB);
            RustlsConfig::from_pem(read(&self.certificate)?, read(&self.key)?).await
        };
        loaded.await.map_err(|error| ServeError::Tls(certificate, key, error))
    }
}

impl Server {
    pub async fn bind(options: Options) -> Result<Self, ServeError> {
        let Options { listen, secret, tls, insecure, node_timeout } = options;
        let listen = match secret.is_some() || insecure {
            true => listen,
            false => listen.clone().on_loopback().ok_or(ServeError::Unguarded(listen))?,
        };
        let tls = match tls {
            Some(files) => Some(files.load().await?),
            None => None,
        };
        let listeners = listen.bind().map_err(|error| ServeError::Listen(listen.clone(), error))?;
        let (cluster, long_turn, calls) = Default::default();
        let service = Service { cluster, node_timeout, long_turn, calls };
        tokio::spawn(service.clone().expire());
        let grpc =
            CoordinatorServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let router = Routes::new(grpc)
            .into_axum_router()
            .merge(http::routes(service))
            .fallback(async || StatusCode::NOT_FOUND)
            .layer(middleware::from_fn_with_state(secret, guard))
            .merge(page::routes());
        Ok(Server { listen, listeners, tls, router })
    }

    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.listeners.iter().map(TcpListener::local_addr).collect()
    }

    /// Until one of its addresses fails.
    pub async fn serve(self) -> io::Result<()> {
        if self.listen.is_name_on_loopback() {
            tracing::warn!(
                "{} is served only on loopback, so no other machine can attach; for that, give \
                 --secret-file, and --listen with this machine's address on the network",
                self.listen
            );
        }
        let mut servers = JoinSet::new();
        for listener in self.listeners {
            servers.spawn(serve_on(listener, self.tls.clone(), self.router.clone()));
        }
        servers.join_next().await.unwrap_or(Ok(Ok(())))?
    }
}

async fn serve_on(
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    router: Router,
) -> io::Result<()> {
    let (server, routes) = (axum_server::from_tcp(listener)?, router.into_make_service());
    match tls.map(RustlsAcceptor::new) {
        Some(tls) => server.acceptor(tls.acceptor(NoDelayAcceptor)).serve(routes).await,
        None => server.acceptor(NoDelayAcceptor).serve(routes).await,
    }
}

async fn guard(State(secret): State<Option<Secret>>, request: Request, next: Next) -> Response {
    const REFUSAL: &str = "the coordinator needs its shared secret; give --secret-file";
    let headers = request.headers();
    let value_of = |name| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let offered = value_of(header::AUTHORIZATION);
    let is_grpc = value_of(header::CONTENT_TYPE).starts_with(b"application/grpc");
    let length = str::from_utf8(value_of(header::CONTENT_LENGTH)).ok().and_then(|n| n.parse().ok());
    match secret.is_none_or(|secret| secret.header().ct_eq(offered).into()) {
        false if is_grpc => tonic::Status::unauthenticated(REFUSAL).into_http(),
        false => (StatusCode::UNAUTHORIZED, REFUSAL).into_response(),
        true if length > Some(MAX_MESSAGE_BYTES) => {
            let refusal = format!("a message is at most {} MiB", MAX_MESSAGE_BYTES >> 20);
            (StatusCode::PAYLOAD_TOO_LARGE, refusal).into_response()
        }
        true => next.run(request).await,
    }
}
