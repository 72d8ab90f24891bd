//! Whom to trust for WebHDFS over HTTPS.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use reqwest::{Certificate, ClientBuilder};
use tokio::process::Command;

use super::conf::HadoopConf;
use crate::{Kind, Result};

const PASSWORD_VARIABLE: &str = "MEMLOOP_TRUSTSTORE_PASSWORD";

fn certificates(pem: &[u8]) -> Result<Vec<Certificate>> {
    Certificate::from_pem_bundle(pem).map_err(|error| Kind::Invalid.because(error))
}

/// The truststore that `ssl-client.xml` names. Java's `keytool` reads each of its formats.
pub async fn site_authorities(conf: &HadoopConf) -> Result<Vec<Certificate>> {
    let name = conf.get("hadoop.ssl.client.conf").unwrap_or_else(|| "ssl-client.xml".into());
    let ssl = conf.with_file(&HadoopConf::directory().join(name))?;
    let Some(store) = ssl.get("ssl.client.truststore.location") else { return Ok(Vec::new()) };
    let home = std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin"));
    let mut keytool = Command::new(PathBuf::from_iter(home).join("keytool"));
    keytool.args(["-list", "-rfc", "-keystore", &store]).stdin(Stdio::null());
    if let Some(password) = ssl.get("ssl.client.truststore.password") {
        keytool.args(["-storepass:env", PASSWORD_VARIABLE]).env(PASSWORD_VARIABLE, password);
    }
    let unread = |why: &dyn std::fmt::Display| {
        Kind::Invalid.because(format_args!("cannot read the truststore {store}: {why}"))
    };
    let listed = keytool.output().await.map_err(|e| unread(&format_args!("keytool: {e}")))?;
    let found = certificates(&listed.stdout)?;
    match String::from_utf8_lossy(&listed.stdout).lines().next() {
        Some(complaint) if !listed.status.success() => Err(unread(&complaint)),
        _ if found.is_empty() => Err(unread(&"it shows no certificate without its password")),
        _ => Ok(found),
    }
}

pub enum Trust {
    /// Plain HTTP. A machine may have no certificates at all.
    Nobody,
    Only(Vec<Certificate>),
    MachineAnd(Vec<Certificate>),
}

impl Trust {
    pub fn only_in(path: &Path) -> Result<Self> {
        let pem = memloop_net::client::read_certificates(path);
        certificates(&pem.map_err(|error| Kind::Invalid.because(error))?).map(Trust::Only)
    }

    pub fn apply(self, client: ClientBuilder) -> ClientBuilder {
        match self {
            Trust::Nobody => client.tls_certs_only([]),
            Trust::Only(authorities) => client.tls_certs_only(authorities),
            Trust::MachineAnd(authorities) => client.tls_certs_merge(authorities),
        }
    }
}
