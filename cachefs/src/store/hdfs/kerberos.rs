//! This process's Kerberos login: from a keytab, which lasts for ever, or from `kinit`'s cache.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdfs_native::ClientBuilder;
use tokio::task::spawn_blocking;

use crate::store::StoreOptions;
use crate::sys::gssapi::Credential;
use crate::{Error, Kind, Result};

/// One login serves every user's connection.
const TICKETS: &CStr = c"MEMORY:memloop";

pub struct Kerberos {
    pub principal: String,
    keytab: Option<CString>,
}

fn acquire(
    principal: Option<&str>,
    keytab: Option<&CStr>,
) -> std::result::Result<Credential, String> {
    let settings = keytab.map(|keytab| [(c"ccache", TICKETS), (c"client_keytab", keytab)]);
    Credential::acquire(principal, settings.as_ref().map_or(&[], |settings| settings))
}

fn refused(why: String) -> Error {
    let advice = "run kinit, or give a --keytab that has the --principal";
    Kind::Denied.because(format_args!("cannot log in with Kerberos: {why}; {advice}"))
}

impl Kerberos {
    pub async fn log_in(options: &StoreOptions) -> Result<Arc<Self>> {
        let keytab = options.keytab.as_ref().map(|path| {
            let absolute = std::fs::File::open(path).and_then(|_| std::path::absolute(path));
            let absolute = absolute.map_err(|e| {
                Error::from(e).during(format_args!("the keytab {}", path.display()))
            })?;
            CString::new(absolute.as_os_str().as_bytes()).map_err(|e| Kind::Invalid.because(e))
        });
        let (keytab, wanted) = (keytab.transpose()?, options.principal.clone());
        spawn_blocking(move || {
            let credential = acquire(wanted.as_deref(), keytab.as_deref());
            let principal = credential.and_then(|held| held.principal()).map_err(refused)?;
            Ok(Arc::new(Kerberos { principal, keytab }))
        })
        .await?
    }

    /// The name that Hadoop's default rule gives the principal.
    pub fn short_name(&self) -> &str {
        self.principal.split(['/', '@']).next().unwrap_or_default()
    }

    pub fn apply(&self, client: ClientBuilder) -> ClientBuilder {
        let client = client.with_kerberos_principal(&self.principal);
        match &self.keytab {
            Some(keytab) => client
                .with_kerberos_keytab(keytab.to_string_lossy())
                .with_kerberos_cache(TICKETS.to_string_lossy()),
            None => client,
        }
    }

    /// The `Authorization` header of one request to `host`.
    pub async fn negotiate(self: &Arc<Self>, host: &str) -> Result<String> {
        let (login, service) = (self.clone(), format!("HTTP@{host}"));
        spawn_blocking(move || {
            let credential = acquire(Some(&login.principal), login.keytab.as_deref());
            let token = credential.map_err(refused)?.token_for(&service).map_err(|why| {
                Kind::Store.because(format_args!("no Kerberos ticket for {service}: {why}"))
            })?;
            Ok(format!("Negotiate {}", BASE64_STANDARD.encode(token)))
        })
        .await?
    }
}
