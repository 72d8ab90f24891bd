//! HTTP requests to whichever NameNode is active, with SPNEGO where HDFS has Kerberos.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use dashmap::DashMap;
use reqwest::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::kerberos::Kerberos;
use super::{DEADLINE, errors};
use crate::{Caller, Error, Kind, Result};

/// After this long without an answer, the other NameNodes are asked whether one has taken over.
const SUSPICION: Duration = Duration::from_secs(1);
/// Between rounds while no NameNode of a pair is active.
const ROUND_PAUSE: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RemoteException {
    java_class_name: String,
    message: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub method: &'a Method,
    /// Escaped.
    pub resource: &'a str,
    /// Empty for the Kerberos login itself.
    pub user: &'a str,
    pub query: &'a [(&'a str, &'a str)],
}

pub struct Http {
    client: reqwest::Client,
    scheme: &'static str,
    addresses: Vec<String>,
    active: AtomicUsize,
    pub kerberos: Option<Arc<Kerberos>>,
    /// By NameNode. Each spares a negotiation until it lapses.
    cookies: DashMap<usize, String>,
}

fn unreachable(error: reqwest::Error) -> Error {
    Kind::Store.because(memloop_proto::root_cause(&error))
}

impl Http {
    /// Without an `authority`, HTTPS trusts what the machine trusts.
    pub fn new(
        addresses: Vec<String>,
        https: bool,
        authority: Option<&Path>,
        kerberos: Option<Arc<Kerberos>>,
    ) -> Result<Self> {
        memloop_proto::choose_cryptography();
        let mut client =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        if let Some(path) = authority {
            let pem = memloop_proto::client::read_certificates(path);
            let pem = pem.map_err(|error| Kind::Invalid.because(error))?;
            client =
                client.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(unreachable)?);
        } else if !https {
            // A machine may have no certificates at all.
            client = client.tls_certs_only([]);
        }
        Ok(Http {
            client: client.build().map_err(unreachable)?,
            scheme: if https { "https" } else { "http" },
            addresses,
            active: AtomicUsize::new(0),
            kerberos,
            cookies: DashMap::new(),
        })
    }

    pub fn addresses(&self) -> String {
        self.addresses.join(", ")
    }

    /// The NameNode that last answered, by its place in the configuration.
    pub fn active(&self) -> usize {
        self.active.load(Relaxed)
    }

    /// Ends once a NameNode other than `suspect` is active. A frozen one would never say so itself.
    pub async fn superseded(&self, suspect: usize) {
        if self.addresses.len() == 1 {
            return std::future::pending().await;
        }
        loop {
            sleep(SUSPICION).await;
            let own = if self.kerberos.is_some() { None } else { Some(Caller::this_process()) };
            let probe = Request {
                method: &Method::GET,
                resource: "/webhdfs/v1/",
                user: &own.map(Caller::hdfs_name).unwrap_or_default(),
                query: &[("op", "GETFILESTATUS")],
            };
            for other in (0..self.addresses.len()).filter(|other| *other != suspect) {
                if let Ok(Ok(Ok(_))) = timeout(SUSPICION * 2, self.send_to(other, probe)).await {
                    return self.active.store(other, Relaxed);
                }
            }
        }
    }

    /// The request must be one that can be made twice.
    pub async fn send(&self, request: Request<'_>) -> Result<Value> {
        let mut failure = None;
        let attempts = async {
            let mut at = self.active();
            loop {
                let answer = tokio::select! {
                    biased;
                    answer = self.send_to(at, request) => answer,
                    () = self.superseded(at) => {
                        at = self.active();
                        continue;
                    }
                };
                match answer {
                    Ok(answer) => {
                        self.active.store(at, Relaxed);
                        return answer;
                    }
                    Err(error) if self.addresses.len() == 1 => return Err(error),
                    Err(error) => failure = Some(error),
                }
                at = (at + 1) % self.addresses.len();
                if at == self.active() {
                    sleep(ROUND_PAUSE).await;
                }
            }
        };
        let answer = timeout(DEADLINE, attempts).await;
        answer.map_err(|_| {
            let last = failure.map_or(String::new(), |error| format!(": {error}"));
            Kind::TimedOut.because(format_args!("no NameNode answered in {DEADLINE:?}{last}"))
        })?
    }

    /// The outer error is one that another NameNode might not give.
    async fn send_to(&self, at: usize, request: Request<'_>) -> Result<Result<Value>> {
        let response = self.authenticated(at, request).await?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(&response.bytes().await.map_err(unreachable)?)
            .unwrap_or_default();
        if status.is_success() {
            return Ok(Ok(answer));
        }
        let Ok(remote) = RemoteException::deserialize(&answer["RemoteException"]) else {
            return Err(Kind::Store.because(format_args!("WebHDFS answered {status}")));
        };
        let (class, message) = (remote.java_class_name, remote.message.unwrap_or_default());
        let error = errors::from_java(&class, &message);
        let is_passing =
            class.ends_with(".StandbyException") || class.ends_with(".RetriableException");
        if is_passing { Err(error) } else { Ok(Err(error)) }
    }

    async fn authenticated(&self, at: usize, request: Request<'_>) -> Result<Response> {
        let url = format!("{}://{}{}", self.scheme, self.addresses[at], request.resource);
        let build = || self.client.request(request.method.clone(), &url).query(request.query);
        let send = async |built: RequestBuilder| built.send().await.map_err(unreachable);
        let Some(kerberos) = &self.kerberos else {
            return send(build().query(&[("user.name", request.user)])).await;
        };
        let proxied = [("doas", request.user)];
        let build =
            || build().query(if request.user.is_empty() { &proxied[..0] } else { &proxied[..] });
        if let Some(cookie) = self.cookies.get(&at).map(|cookie| cookie.clone()) {
            let response = send(build().header(COOKIE, cookie)).await?;
            if response.status() != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
        }
        let host = super::uri::split_port(&self.addresses[at]).0;
        let response = send(build().header(AUTHORIZATION, kerberos.negotiate(host).await?)).await?;
        let set = response.headers().get_all(SET_COOKIE).iter();
        let mut cookies = set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
        if let Some(cookie) = cookies.rfind(|cookie| cookie.starts_with("hadoop.auth=")) {
            self.cookies.insert(at, cookie.to_owned());
        }
        Ok(response)
    }
}
