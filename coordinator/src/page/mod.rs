//! The page. Its files hold nothing of the cluster, so they need no secret; its calls do.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; form-action 'none'; frame-ancestors 'none'";

macro_rules! own {
    ($name:literal) => {
        (concat!("/", $name), include_str!($name))
    };
}

/// `build.rs` says where each library is.
macro_rules! library {
    ($route:literal, $library:literal, $path:literal) => {
        ($route, include_str!(concat!(env!($library), "/", $path)))
    };
}

const FILES: &[(&str, &str)] = &[
    ("/", include_str!("index.html")),
    own!("page.css"),
    own!("page.js"),
    own!("calls.js"),
    own!("charts.js"),
    own!("format.js"),
    own!("list.js"),
    own!("parts.js"),
    own!("views/jobs.js"),
    own!("views/loops.js"),
    own!("views/nodes.js"),
    own!("views/overview.js"),
    own!("views/reads.js"),
    own!("views/rules.js"),
    own!("views/timeline.js"),
    library!("/lib/preact.js", "PREACT", "dist/preact.umd.js"),
    library!("/lib/preact-hooks.js", "PREACT", "hooks/dist/hooks.umd.js"),
    library!("/lib/preact.license", "PREACT", "LICENSE"),
    library!("/lib/uplot.js", "UPLOT", "dist/uPlot.iife.min.js"),
    library!("/lib/uplot.css", "UPLOT", "dist/uPlot.min.css"),
    library!("/lib/uplot.license", "UPLOT", "LICENSE"),
];

fn content_type(route: &str) -> &'static str {
    match route.rsplit_once('.') {
        None => "text/html; charset=utf-8",
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some(_) => "text/plain; charset=utf-8",
    }
}

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |router, &(route, body)| {
        let headers = [
            (CONTENT_TYPE, content_type(route)),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        router.route(route, get(async move || (headers, body)))
    })
}
