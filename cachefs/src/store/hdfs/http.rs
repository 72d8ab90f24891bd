//! HTTP requests to whichever NameNode is active, with SPNEGO where HDFS has Kerberos.
//!
//! An Observer answers WebHDFS as if it were active, from a namespace that lags. So an answer counts
//! only if its NameNode has just said that it is the active one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use reqwest::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use reqwest::{Body, Method, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::blocks::DataNode;
use super::kerberos::Kerberos;
use super::trust::Trust;
use super::{DEADLINE, errors};
use crate::{Error, Kind, Result};

/// After this long without an answer, the other NameNodes are asked whether one has taken over.
const SUSPICION: Duration = Duration::from_secs(1);
/// Between rounds while no NameNode of a pair is active.
const ROUND_PAUSE: Duration = Duration::from_millis(250);
/// A NameNode cannot go from active to standby and on to Observer within this time.
const ROLE_LIFETIME: Duration = Duration::from_secs(1);
const DATANODE_GREETING: Duration = Duration::from_secs(3);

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
    /// By NameNode: when it was last asked, and then said that it is active.
    confirmed: DashMap<usize, Instant>,
}

fn unreachable(error: reqwest::Error) -> Error {
    // The URL may hold a delegation token.
    Kind::Store.because(memloop_net::root_cause(&error.without_url()))
}

/// The JSON of an answer. The outer error is one that is not Hadoop's own.
async fn body_of(response: Response) -> Result<std::result::Result<Value, RemoteException>> {
    let status = response.status();
    let answer: Value =
        serde_json::from_slice(&response.bytes().await.map_err(unreachable)?).unwrap_or_default();
    if status.is_success() {
        return Ok(Ok(answer));
    }
    let remote = RemoteException::deserialize(&answer["RemoteException"]);
    remote.map(Err).map_err(|_| Kind::Store.because(format_args!("WebHDFS answered {status}")))
}

impl From<RemoteException> for Error {
    fn from(remote: RemoteException) -> Error {
        errors::from_java(&remote.java_class_name, &remote.message.unwrap_or_default())
    }
}

impl Http {
    pub fn new(
        addresses: Vec<String>,
        https: bool,
        trust: Trust,
        kerberos: Option<Arc<Kerberos>>,
    ) -> Result<Self> {
        memloop_net::choose_cryptography();
        let client =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        Ok(Http {
            client: trust.apply(client).build().map_err(unreachable)?,
            scheme: if https { "https" } else { "http" },
            addresses,
            active: AtomicUsize::new(0),
            kerberos,
            cookies: DashMap::new(),
            confirmed: DashMap::new(),
        })
    }

    pub fn addresses(&self) -> &[String] {
        &self.addresses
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
            let probe = Request {
                method: &Method::GET,
                resource: "/webhdfs/v1/",
                user: &self.own_user(),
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

    /// One of the active NameNode's own pages, or None if it has no such page for this user.
    pub async fn page(&self, request: Request<'_>) -> Result<Option<Value>> {
        let fetch = async {
            let response = self.authenticated(self.active(), request).await?;
            if response.status().is_client_error() {
                return Ok(None);
            }
            Ok(Some(body_of(response).await??))
        };
        timeout(DEADLINE, fetch).await.map_err(|_| super::session::too_late())?
    }

    fn own_user(&self) -> String {
        if self.kerberos.is_some() { "" } else { crate::users::own_hdfs_name() }.to_owned()
    }

    /// A Hadoop that lacks this page has no Observers either.
    async fn check_active(&self, at: usize) -> Result<()> {
        if self.confirmed.get(&at).is_some_and(|asked| asked.elapsed() < ROLE_LIFETIME) {
            return Ok(());
        }
        let (asked, user) = (Instant::now(), &self.own_user());
        let request = Request { method: &Method::GET, resource: "/isActive", user, query: &[] };
        let address = &self.addresses[at];
        match self.authenticated(at, request).await?.status() {
            StatusCode::OK | StatusCode::NOT_FOUND => {}
            StatusCode::METHOD_NOT_ALLOWED => {
                let message = format_args!("{address} is not the active NameNode");
                return Err(Kind::Store.because(message));
            }
            // A lone NameNode is what the user asked for, whatever its role.
            _ if self.addresses.len() == 1 => {}
            other => {
                return Err(
                    Kind::Store.because(format_args!("{address}/isActive answered {other}"))
                );
            }
        }
        self.confirmed.insert(at, asked);
        Ok(())
    }

    /// The outer error is one that another NameNode might not give.
    async fn send_to(&self, at: usize, request: Request<'_>) -> Result<Result<Value>> {
        loop {
            let ask = async { body_of(self.authenticated(at, request).await?).await };
            let (answer, role) = tokio::join!(ask, self.check_active(at));
            match answer.and_then(|answer| role.map(|()| answer))? {
                Ok(answer) => return Ok(Ok(answer)),
                Err(remote) if errors::asks_for_retry(&remote.java_class_name) => {}
                Err(remote) if remote.java_class_name.ends_with(".StandbyException") => {
                    return Err(remote.into());
                }
                Err(remote) => return Ok(Err(remote.into())),
            }
            sleep(ROUND_PAUSE).await;
        }
    }

    pub fn url_of(&self, node: &DataNode) -> String {
        let port = if self.scheme == "https" { node.info_secure_port } else { node.info_port };
        format!("{}://{}:{port}/", self.scheme, node.host_name)
    }

    /// Whether the DataNode of `url` gives any answer soon.
    pub async fn answers(&self, url: &str) -> bool {
        let Ok(root) = Url::parse(url).and_then(|url| url.join("/")) else { return false };
        self.client.head(root).timeout(DATANODE_GREETING).send().await.is_ok()
    }

    /// Follows a redirect to a DataNode. Its URL carries the user, or a delegation token.
    pub async fn download(&self, url: &str) -> Result<Value> {
        let response = self.client.get(url).timeout(DEADLINE).send().await;
        Ok(body_of(response.map_err(unreachable)?).await??)
    }

    pub async fn upload(&self, url: &str, body: Body) -> Result<()> {
        let response = self.client.post(url).body(body).send().await;
        Ok(body_of(response.map_err(unreachable)?).await?.map(drop)?)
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
