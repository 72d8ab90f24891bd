//! The flags that several commands have.

use std::path::PathBuf;

use clap::Args;
use memloop_cachefs::store::StoreOptions;
use memloop_net::client::{Contact, Secret};

use super::DEFAULT_COORDINATOR;
use crate::{places, units};

#[derive(Args)]
pub struct SecretArgs {
    /// A file with the coordinator's shared secret
    #[arg(long, env = "MEMLOOP_SECRET_FILE", value_name = "FILE")]
    pub secret_file: Option<PathBuf>,
    /// A file with the secret of operators and nodes [default: the shared secret serves for them]
    #[arg(long, env = "MEMLOOP_OPERATOR_SECRET_FILE", value_name = "FILE")]
    pub operator_secret_file: Option<PathBuf>,
}

/// What a command needs the coordinator to allow.
#[derive(Clone, Copy)]
pub enum Right {
    Submitter,
    Operator,
}

impl SecretArgs {
    /// Only one file is read, since a submitter may not read the operators'.
    fn read(&self, right: Right) -> anyhow::Result<Option<Secret>> {
        let (shared, operators) =
            (self.secret_file.as_deref(), self.operator_secret_file.as_deref());
        let file = match right {
            Right::Submitter => shared.or(operators),
            Right::Operator => operators.or(shared),
        };
        Ok(file.map(Secret::read).transpose()?)
    }
}

/// How to be let in by the coordinator.
#[derive(Args)]
pub struct AccessArgs {
    #[command(flatten)]
    pub secret: SecretArgs,
    /// Speak TLS to the coordinator, and trust only the certificates in this PEM file
    #[arg(long, env = "MEMLOOP_TLS_CA", value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
}

impl AccessArgs {
    pub fn contact(&self, address: &str, right: Right) -> anyhow::Result<Contact> {
        let secret = self.secret.read(right)?;
        Ok(match &self.tls_ca {
            Some(authority) => Contact::with_tls(address, secret, authority)?,
            None => Contact::new(address, secret)?,
        })
    }
}

#[derive(Args)]
pub struct ClusterArgs {
    /// The coordinator's address
    #[arg(long, env = "MEMLOOP_COORDINATOR", default_value = DEFAULT_COORDINATOR)]
    #[arg(value_name = "HOST:PORT", value_parser = units::address)]
    pub coordinator: String,
    #[command(flatten)]
    pub access: AccessArgs,
}

#[derive(Args, Clone)]
pub struct HdfsArgs {
    /// The NameNode's HTTP address [default: from HADOOP_CONF_DIR, else its host and port 9870]
    #[arg(long, value_name = "HOST:PORT", value_parser = units::address)]
    pub webhdfs: Option<String>,
    /// A PEM file of the certificates to trust for WebHDFS over HTTPS [default: the machine's, and ssl-client.xml's]
    #[arg(long, value_name = "FILE")]
    pub webhdfs_ca: Option<PathBuf>,
    /// Under Kerberos, the keytab to log in from [default: the ticket from kinit]
    #[arg(long, value_name = "FILE")]
    pub keytab: Option<PathBuf>,
    /// Under Kerberos, the principal to log in as [default: the keytab's first]
    #[arg(long, value_name = "NAME")]
    pub principal: Option<String>,
}

impl HdfsArgs {
    pub fn options(&self) -> StoreOptions {
        let HdfsArgs { webhdfs, webhdfs_ca, keytab, principal } = self.clone();
        StoreOptions { webhdfs, webhdfs_ca, keytab, principal, block_size: None }
    }
}

#[derive(Args)]
pub struct StateArgs {
    /// The leveler's journal and profiles [default: /var/lib/memloop or ~/.local/state/memloop]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

impl StateArgs {
    pub fn directory(&self) -> anyhow::Result<PathBuf> {
        Ok(self.state_dir.clone().map_or_else(places::state, Ok)?)
    }
}

#[derive(Args)]
pub struct LevelerArgs {
    /// Ask this machine's leveler for its tasks, and not the coordinator
    #[arg(long)]
    pub local: bool,
    #[command(flatten)]
    pub state: StateArgs,
}

#[derive(Args)]
pub struct JarArgs {
    /// The adapter's jar [default: the one installed with this program]
    #[arg(long, global = true, value_name = "FILE")]
    pub jar: Option<PathBuf>,
}

impl JarArgs {
    /// `None` if none is named or installed.
    pub fn find(&self) -> anyhow::Result<Option<PathBuf>> {
        let Some(named) = &self.jar else { return Ok(places::jar()) };
        let unusable = |error| crate::Usage(format!("the jar {}: {error}", named.display()));
        Ok(Some(named.canonicalize().map_err(unusable)?))
    }
}
