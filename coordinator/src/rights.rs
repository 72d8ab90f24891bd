//! Who may do what, and the log of what operators have done.
//!
//! Submitters may ask for placement, declare loops, warm and look. The rest is for operators, and so
//! for nodes and levelers too.

use std::fmt;
use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use memloop_net::client::{CLAIMED_USER, Secret};
use memloop_proto::{MAX_MESSAGE_BYTES, quoted};
use subtle::ConstantTimeEq;

/// Without `operators`, whoever is let in is an operator. Without `submitters`, anyone is let in.
#[derive(Clone)]
pub struct Secrets {
    pub submitters: Option<Secret>,
    pub operators: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Right {
    Submitter,
    Operator,
}

impl Secrets {
    fn right_of(&self, offered: &[u8]) -> Option<Right> {
        let is_offered = |secret: &Secret| secret.header().ct_eq(offered).into();
        match &self.operators {
            Some(secret) if is_offered(secret) => Some(Right::Operator),
            _ if !self.submitters.as_ref().is_none_or(is_offered) => None,
            Some(_) => Some(Right::Submitter),
            None => Some(Right::Operator),
        }
    }
}

/// Lets in those who have a secret, and notes which on their requests.
pub async fn guard(State(secrets): State<Secrets>, mut request: Request, next: Next) -> Response {
    const REFUSAL: &str = "the coordinator needs its shared secret; give --secret-file";
    let headers = request.headers();
    let value_of = |name| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let is_grpc = value_of(header::CONTENT_TYPE).starts_with(b"application/grpc");
    let length = str::from_utf8(value_of(header::CONTENT_LENGTH)).ok().and_then(|n| n.parse().ok());
    match secrets.right_of(value_of(header::AUTHORIZATION)) {
        None if is_grpc => tonic::Status::unauthenticated(REFUSAL).into_http(),
        None => (StatusCode::UNAUTHORIZED, REFUSAL).into_response(),
        Some(_) if length > Some(MAX_MESSAGE_BYTES) => {
            let refusal = format!("a message is at most {} MiB", MAX_MESSAGE_BYTES >> 20);
            (StatusCode::PAYLOAD_TOO_LARGE, refusal).into_response()
        }
        Some(right) => {
            request.extensions_mut().insert(right);
            next.run(request).await
        }
    }
}

/// Where a call has come from, and who says that they made it.
pub struct Peer {
    is_operator: bool,
    address: Option<SocketAddr>,
    claimed_user: Option<String>,
}

impl Peer {
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        let claimed = request.metadata().get_bin(CLAIMED_USER).and_then(|its| its.to_bytes().ok());
        Peer {
            is_operator: request.extensions().get() == Some(&Right::Operator),
            address: request.extensions().get::<ConnectInfo<SocketAddr>>().map(|its| its.0),
            claimed_user: claimed.map(|name| String::from_utf8_lossy(&name).into_owned()),
        }
    }

    pub fn check_operator(&self) -> tonic::Result<()> {
        let refusal =
            "that is for operators and nodes; give their secret with --operator-secret-file";
        self.is_operator.then_some(()).ok_or_else(|| tonic::Status::permission_denied(refusal))
    }

    /// The same, and logs a refusal. `change` must be one line.
    pub fn check_may(&self, change: &str) -> tonic::Result<()> {
        self.check_operator()
            .inspect_err(|_| tracing::warn!(target: "audit", "refused to {self}: {change}"))
    }

    pub fn log(&self, change: &str) {
        tracing::info!(target: "audit", "for {self}: {change}");
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_operator { "an operator" } else { "a submitter" })?;
        self.address.map_or(Ok(()), |address| write!(f, " at {address}"))?;
        self.claimed_user
            .as_ref()
            .map_or(Ok(()), |user| write!(f, ", claiming to be {}", quoted(user)))
    }
}
