//! Connections to one HDFS, as each user.

use std::collections::HashMap;
use std::sync::Arc;

use dashmap::DashMap;
use hdfs_native::{Client, ClientBuilder};

use super::DEADLINE;
use super::webhdfs::WebHdfs;
use crate::{Caller, Kind, Result};

pub struct Connections {
    pub url: String,
    pub conf: HashMap<String, String>,
    pub web: WebHdfs,
    pub clients: DashMap<String, Arc<Client>>,
}

/// One user's way to HDFS.
#[derive(Clone)]
pub struct Session {
    connections: Arc<Connections>,
    pub user: String,
}

/// `hdfs-native` sets no deadline of its own on a call.
pub async fn in_time<T>(call: impl Future<Output = hdfs_native::Result<T>>) -> Result<T> {
    let late = |_| Kind::TimedOut.because(format_args!("HDFS did not answer in {DEADLINE:?}"));
    Ok(tokio::time::timeout(DEADLINE, call).await.map_err(late)??)
}

impl Session {
    pub fn new(connections: &Arc<Connections>, who: &Caller) -> Self {
        Session { connections: connections.clone(), user: who.hdfs_name() }
    }

    pub fn web(&self) -> &WebHdfs {
        &self.connections.web
    }

    fn client(&self) -> Result<Arc<Client>> {
        let Connections { url, conf, clients, .. } = &*self.connections;
        let client = clients.entry(self.user.clone()).or_try_insert_with(|| {
            ClientBuilder::new()
                .with_url(url)
                // Keeps the library from reading Hadoop's files again, with its own parser.
                .with_config_dir("/dev/null")
                .with_config(conf.clone())
                .with_user(&self.user)
                .build()
                .map(Arc::new)
        })?;
        Ok(client.clone())
    }

    /// Makes a NameNode call. A stuck connection would stay cached, so a timeout drops the client.
    pub async fn rpc<T, F>(&self, call: impl FnOnce(Arc<Client>) -> F) -> Result<T>
    where
        F: Future<Output = hdfs_native::Result<T>>,
    {
        let answer = in_time(call(self.client()?)).await;
        if answer.as_ref().is_err_and(|error| error.kind == Kind::TimedOut) {
            self.connections.clients.remove(&self.user);
        }
        answer
    }
}
