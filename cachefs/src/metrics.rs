//! The node's `/metrics`, which names no file and no user.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use memloop_proto::metrics::{self, Scrape};
use tokio::net::TcpListener;

use crate::fs::FileSystem;
use crate::{Error, Result};

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let refused = |error| Error::from(error).during(format_args!("cannot listen on {address}"));
    TcpListener::bind(address).await.map_err(refused)
}

pub async fn serve(listener: TcpListener, fs: Arc<FileSystem>) {
    let scrape = async move || {
        let mut scrape = Scrape::of(&[fs.status()]);
        scrape.latencies("fuse_seconds", "Requests that came to the daemon", &fs.operations);
        scrape.latencies("store_seconds", "Fetches of a whole split", &fs.backend.cache.fetches);
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], scrape.text())
    };
    if let Err(error) = axum::serve(listener, Router::new().route("/metrics", get(scrape))).await {
        tracing::warn!("metrics are no longer served: {error}");
    }
}
