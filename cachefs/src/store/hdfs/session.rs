//! Connections to one HDFS, as each user.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hdfs_native::{Client, ClientBuilder};
use lru::LruCache;
use memloop_proto::ContentKey;
use parking_lot::Mutex;

use super::chunk_sizes::ChunkSizes;
use super::conf::HadoopConf;
use super::kerberos::Kerberos;
use super::notes::Notes;
use super::paths::OpenPaths;
use super::uri::NameNodes;
use super::webhdfs::WebHdfs;
use super::{DEADLINE, errors};
use crate::{Caller, Error, Kind, Result};

/// Short enough for a read to try a second and a third replica within its deadline.
const DATANODE_SILENCE: Duration = Duration::from_secs(8);
const DATANODE_TIMEOUT_KEY: &str = "dfs.client.socket-timeout";
/// Settings that would send calls to another NameNode than WebHDFS's. An Observer lags behind it.
const IGNORED_KEYS: [&str; 2] =
    ["dfs.client.failover.random.order", "dfs.client.failover.proxy.provider"];
/// Under simple authentication a caller may name any user.
const CLIENTS_KEPT: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const IDS_KEPT: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(2);

pub struct Connections {
    name_nodes: NameNodes,
    conf: HashMap<String, String>,
    pub web: WebHdfs,
    pub notes: Notes,
    pub paths: Arc<OpenPaths>,
    pub chunk_sizes: ChunkSizes,
    /// The file that each of the last versions to be opened belongs to.
    pub ids: Mutex<LruCache<ContentKey, u64>>,
    /// Set at start-up.
    pub is_name_node: OnceLock<bool>,
    /// By user, each with the NameNode that it tries first.
    clients: Mutex<LruCache<String, (usize, Arc<Client>)>>,
}

impl Connections {
    pub fn new(name_nodes: NameNodes, conf: &HadoopConf, web: WebHdfs) -> Result<Arc<Self>> {
        let longest = DATANODE_SILENCE.as_millis() as u64;
        let silence = conf.number(DATANODE_TIMEOUT_KEY)?.filter(|ms| (1..longest).contains(ms));
        let chunk_sizes = ChunkSizes::new(conf)?;
        let mut conf = conf.flattened();
        conf.insert(DATANODE_TIMEOUT_KEY.into(), silence.unwrap_or(longest).to_string());
        conf.retain(|key, _| !IGNORED_KEYS.iter().any(|ignored| key.starts_with(ignored)));
        let (notes, paths, is_name_node) = Default::default();
        let (clients, ids) =
            (LruCache::new(CLIENTS_KEPT).into(), LruCache::sparse(IDS_KEPT).into());
        let connections = Connections {
            name_nodes,
            conf,
            web,
            notes,
            paths,
            chunk_sizes,
            ids,
            is_name_node,
            clients,
        };
        Ok(Arc::new(connections))
    }

    /// Whatever is not known to be a NameNode is treated as a Router, which is safe for both.
    pub fn is_router(&self) -> bool {
        self.is_name_node.get() != Some(&true)
    }

    pub fn rpc_addresses(&self) -> &[String] {
        &self.name_nodes.rpc
    }

    pub fn authority(&self) -> &str {
        &self.name_nodes.authority
    }

    pub fn url(&self) -> String {
        format!("hdfs://{}", self.name_nodes.authority)
    }

    pub fn kerberos(&self) -> Option<&Kerberos> {
        self.web.0.kerberos.as_deref()
    }

    /// Asks a lone NameNode one thing, once. The library would go on asking a server of another kind.
    pub async fn greet(&self, user: &str) -> Result<()> {
        if !self.name_nodes.ids.is_empty() {
            return Ok(());
        }
        let mut conf = self.conf.clone();
        conf.insert("dfs.client.failover.max.attempts".into(), "0".into());
        let client = self.connect(conf, user, 0)?;
        in_time(until_taken(|| client.get_file_info("/"))).await.map(drop)
    }

    fn connect(
        &self,
        mut conf: HashMap<String, String>,
        user: &str,
        active: usize,
    ) -> Result<Client> {
        let mut ids = self.name_nodes.ids.clone();
        if !ids.is_empty() {
            ids.rotate_left(active);
            conf.insert(format!("dfs.ha.namenodes.{}", self.name_nodes.authority), ids.join(","));
        }
        // The directory keeps the library from reading Hadoop's files again, with its own parser.
        let mut client = ClientBuilder::new()
            .with_url(self.url())
            .with_config_dir("/dev/null")
            .with_config(conf);
        if let Some(kerberos) = self.kerberos() {
            client = kerberos.apply(client);
        }
        Ok(if user.is_empty() { client } else { client.with_user(user) }.build()?)
    }
}

/// One user's way to HDFS.
#[derive(Clone)]
pub struct Session {
    pub connections: Arc<Connections>,
    /// Empty for the Kerberos login itself, which is a proxy for anyone else.
    pub user: String,
}

pub fn too_late() -> Error {
    Kind::TimedOut.because(format_args!("HDFS did not answer in {DEADLINE:?}"))
}

/// `hdfs-native` sets no deadline of its own on a call.
pub async fn in_time<T>(call: impl Future<Output = hdfs_native::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(DEADLINE, call).await.map_err(|_| too_late())??)
}

/// Repeats a call for as long as the NameNode asks for that, as when it is starting or overloaded.
async fn until_taken<T, F>(call: impl Fn() -> F) -> hdfs_native::Result<T>
where
    F: Future<Output = hdfs_native::Result<T>>,
{
    let mut pause = FIRST_RETRY_PAUSE;
    loop {
        match call().await {
            Err(error) if errors::is_passing(&error) => {}
            answer => return answer,
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_RETRY_PAUSE.min(pause * 2);
    }
}

impl Session {
    /// Under Kerberos only an operator's alias is believed: it could read the keytab anyway.
    pub async fn new(connections: &Arc<Connections>, who: &Caller) -> Self {
        let user = match connections.kerberos() {
            None => who.hdfs_name().await,
            Some(login) if who.is_operator() => {
                who.alias.clone().filter(|alias| alias != login.short_name()).unwrap_or_default()
            }
            Some(_) => who.with_alias("").hdfs_name().await,
        };
        Session { connections: connections.clone(), user }
    }

    pub fn web(&self) -> &WebHdfs {
        &self.connections.web
    }

    async fn client(&self, active: usize) -> Result<Arc<Client>> {
        let clients = &self.connections.clients;
        if let Some(known) = clients.lock().get(&self.user).filter(|known| known.0 == active) {
            return Ok(known.1.clone());
        }
        // The library never hears that a proxy has been refused, and would wait out the deadline.
        if self.connections.kerberos().is_some() && !self.user.is_empty() {
            self.web().status(&self.user, "/").await?;
        }
        let client = Arc::new(self.connections.connect(
            self.connections.conf.clone(),
            &self.user,
            active,
        )?);
        let _replaced = clients.lock().push(self.user.clone(), (active, client.clone()));
        Ok(client)
    }

    /// Makes a NameNode call. It fails if another NameNode takes over meanwhile, since it may
    /// have been carried out. A stuck connection would stay cached, so a timeout drops the client.
    pub async fn rpc<T, F>(&self, call: impl Fn(Arc<Client>) -> F) -> Result<T>
    where
        F: Future<Output = hdfs_native::Result<T>>,
    {
        let active = self.web().0.active();
        let client = self.client(active).await?;
        let answer = tokio::select! {
            biased;
            answer = in_time(until_taken(|| call(client.clone()))) => answer,
            () = self.web().0.superseded(active) => {
                Err(Kind::TimedOut.because("another NameNode took over during the call"))
            }
        };
        if answer.as_ref().is_err_and(|error| error.kind == Kind::TimedOut) {
            let _stuck = self.connections.clients.lock().pop(&self.user);
        }
        answer
    }

    /// Makes a call that changes nothing, and so can follow a failover.
    pub async fn ask<T, F>(&self, call: impl Fn(Arc<Client>) -> F) -> Result<T>
    where
        F: Future<Output = hdfs_native::Result<T>>,
    {
        let active = self.web().0.active();
        match self.rpc(&call).await {
            Err(_) if self.web().0.active() != active => self.rpc(&call).await,
            answer => answer,
        }
    }
}
