//! One port for gRPC and HTTP, and the secrets and the TLS that guard both.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use futures::future::{BoxFuture, LocalBoxFuture};
use memloop_net::client::MOST_PEM_MIB;
use memloop_net::listen::Listen;
use memloop_proto::MAX_MESSAGE_BYTES;
use memloop_proto::coordinator_server::CoordinatorServer;
use memloop_text::small_file;
use parking_lot::RwLock;
use tokio::task::JoinSet;
use tonic::service::Routes;

use crate::archivist::Archivist;
use crate::cluster::Cluster;
use crate::grpc::Service;
use crate::history::Store;
use crate::rights::{Secrets, guard};
use crate::rules::{Book, Rules};
use crate::{http, page};

/// Two PEM files.
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub struct Options {
    pub listen: Listen,
    pub secrets: Secrets,
    /// Where the rules and the history are stored. Without it there can be no rules.
    pub state_dir: Option<PathBuf>,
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
    #[error("cannot use the state directory {0}: {1}")]
    State(String, io::Error),
}

pub struct Server {
    listen: Listen,
    listeners: Vec<TcpListener>,
    tls: Option<RustlsConfig>,
    router: Router,
    archivist: Option<Arc<Archivist>>,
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
    /// The future is boxed so that the server is compiled here, and not in the less optimised command.
    pub fn bind(options: Options) -> LocalBoxFuture<'static, Result<Self, ServeError>> {
        Box::pin(Self::build(options))
    }

    async fn build(options: Options) -> Result<Self, ServeError> {
        let Options { listen, secrets, state_dir, tls, insecure, node_timeout } = options;
        let listen = match secrets.submitters.is_some() || insecure {
            true => listen,
            false => listen.clone().on_loopback().ok_or(ServeError::Unguarded(listen))?,
        };
        let tls = match tls {
            Some(files) => Some(files.load().await?),
            None => None,
        };
        let listeners = listen.bind().map_err(|error| ServeError::Listen(listen.clone(), error))?;
        let open = |dir: PathBuf| {
            // The book comes first, since it locks the directory.
            let both = Book::open(&dir)
                .and_then(|book| Ok((book, Store::open(&dir, crate::epoch_millis())?)));
            both.map_err(|error| ServeError::State(dir.display().to_string(), error))
        };
        let (book, stored) = state_dir.map(open).transpose()?.unzip();
        let (store, history) = stored.unzip();
        let cluster = Arc::new(RwLock::new(Cluster::new(history.unwrap_or_default())));
        let rules = Rules::start(book, &cluster);
        let archivist = store.map(|store| Archivist::start(store, &cluster));
        let (has_operator_secret, (long_turn, calls)) =
            (secrets.operators.is_some(), Default::default());
        let service = Service {
            cluster,
            rules,
            archivist: archivist.clone(),
            has_operator_secret,
            node_timeout,
            long_turn,
            calls,
        };
        tokio::spawn(service.clone().expire());
        let grpc =
            CoordinatorServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let router = Routes::new(grpc)
            .into_axum_router()
            .merge(http::routes(service))
            .fallback(async || StatusCode::NOT_FOUND)
            .layer(middleware::from_fn_with_state(secrets, guard))
            .merge(page::routes());
        Ok(Server { listen, listeners, tls, router, archivist })
    }

    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.listeners.iter().map(TcpListener::local_addr).collect()
    }

    /// Until `stop` is ready, or one of its addresses fails.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> io::Result<()> {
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
        let end = tokio::select! {
            Some(end) = servers.join_next() => end?,
            () = stop => Ok(()),
        };
        self.archivist.inspect(|archivist| archivist.finish());
        end
    }
}

/// Boxed for the same reason as `Server::bind`.
fn serve_on(
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    router: Router,
) -> BoxFuture<'static, io::Result<()>> {
    Box::pin(async {
        let server = axum_server::from_tcp(listener)?;
        let routes = router.into_make_service_with_connect_info::<SocketAddr>();
        match tls.map(RustlsAcceptor::new) {
            Some(tls) => server.acceptor(tls.acceptor(NoDelayAcceptor)).serve(routes).await,
            None => server.acceptor(NoDelayAcceptor).serve(routes).await,
        }
    })
}
