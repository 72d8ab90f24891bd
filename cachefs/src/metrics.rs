//! The node's `/metrics`, which names no file, and no user but those who have a quota.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use memloop_net::listen::Listen;
use memloop_net::metrics::{self, Scrape};
use tokio::net::TcpListener;

use crate::fs::FileSystem;
use crate::{Error, Result};

pub fn listen(address: &Listen) -> Result<Vec<TcpListener>> {
    let refused = |error| Error::from(error).during(format_args!("cannot listen on {address}"));
    let listeners = address.bind().map_err(refused)?;
    listeners.into_iter().map(|one| TcpListener::from_std(one).map_err(refused)).collect()
}

/// After a restart, when the last daemon may not have let go of the address yet.
pub async fn serve_once_free(address: Listen, fs: Arc<FileSystem>) {
    for attempt in 0.. {
        match listen(&address) {
            Ok(listeners) => {
                return listeners
                    .into_iter()
                    .for_each(|its| _ = tokio::spawn(serve(its, fs.clone())));
            }
            Err(error) if attempt == 1 => tracing::warn!("{error}; trying on"),
            Err(_) => {}
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

pub async fn serve(listener: TcpListener, fs: Arc<FileSystem>) {
    let scrape = async move || {
        let mut scrape = Scrape::of(&[fs.status.now()]);
        scrape.latencies("fuse_seconds", "Requests that came to the daemon", &fs.operations);
        scrape.latencies(
            "store_seconds",
            "Fetches of a whole split",
            fs.backend.cache.fetch_latencies(),
        );
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], scrape.text())
    };
    if let Err(error) = axum::serve(listener, Router::new().route("/metrics", get(scrape))).await {
        tracing::warn!("metrics are no longer served: {error}");
    }
}
