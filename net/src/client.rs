//! Connecting to the coordinator.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

use memloop_proto::MAX_MESSAGE_BYTES;
use memloop_proto::coordinator_client::CoordinatorClient;
use memloop_text::small_file;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(5);
const MIN_SECRET_LENGTH: usize = 16;

pub type Client = CoordinatorClient<InterceptedService<Channel, Credentials>>;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("'{0}' is not a coordinator address; write HOST:PORT")]
    Address(String),
    #[error("cannot read the secret file {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error(
        "the secret file {0} must hold one line of at least {MIN_SECRET_LENGTH} printable ASCII \
         characters; make one with `openssl rand -hex 32`"
    )]
    WeakSecret(String),
    #[error("cannot use the certificates in {0}: {1}")]
    Certificates(String, String),
}

/// For certificates and keys.
pub const MOST_PEM_MIB: u64 = 16;

/// The secret that the coordinator shares with its nodes and clients.
#[derive(Clone)]
pub struct Secret(MetadataValue<Ascii>);

impl Secret {
    pub fn read(path: &Path) -> Result<Self, ClientError> {
        let name = || path.display().to_string();
        let bytes = small_file::read(path, 1).map_err(|e| ClientError::Unreadable(name(), e))?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        let printable = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        match format!("Bearer {text}").parse() {
            Ok(header) if printable && text.len() >= MIN_SECRET_LENGTH => Ok(Secret(header)),
            _ => Err(ClientError::WeakSecret(name())),
        }
    }

    /// The value of the `authorization` header that proves it.
    pub fn header(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The metadata in which a client says who runs it. Nothing checks that.
pub const CLAIMED_USER: &str = "memloop-user-bin";

#[derive(Clone, Debug)]
pub struct Credentials {
    secret: Option<Secret>,
    user: Option<String>,
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: tonic::Request<()>) -> tonic::Result<tonic::Request<()>> {
        if let Some(Secret(header)) = &self.secret {
            request.metadata_mut().insert("authorization", header.clone());
        }
        if let Some(user) = &self.user {
            request
                .metadata_mut()
                .insert_bin(CLAIMED_USER, MetadataValue::from_bytes(user.as_bytes()));
        }
        Ok(request)
    }
}

/// Where the coordinator is, and how to be let in.
#[derive(Clone, Debug)]
pub struct Contact {
    address: String,
    endpoint: Endpoint,
    credentials: Credentials,
}

/// What went wrong with a call, such as a certificate that is not trusted.
pub fn cause_of(status: &tonic::Status) -> String {
    std::error::Error::source(status).map_or_else(|| status.message().to_owned(), crate::root_cause)
}

/// A PEM file that has at least one certificate.
pub fn read_certificates(path: &Path) -> Result<Vec<u8>, ClientError> {
    let bad = |why: String| ClientError::Certificates(path.display().to_string(), why);
    let bytes = small_file::read(path, MOST_PEM_MIB).map_err(|error| bad(error.to_string()))?;
    let pem = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    CertificateDer::from_pem_slice(pem).map_err(|error| bad(format!("it is not PEM: {error}")))?;
    Ok(pem.to_vec())
}

impl Contact {
    /// In the clear.
    pub fn new(address: &str, secret: Option<Secret>) -> Result<Self, ClientError> {
        Self::by("http", address, secret)
    }

    /// Over TLS, trusting only the certificates in the file `authority`.
    pub fn with_tls(
        address: &str,
        secret: Option<Secret>,
        authority: &Path,
    ) -> Result<Self, ClientError> {
        crate::choose_cryptography();
        let contact = Self::by("https", address, secret)?;
        let trusted = Certificate::from_pem(read_certificates(authority)?);
        let tls = ClientTlsConfig::new().ca_certificate(trusted).timeout(CONNECT_TIMEOUT);
        let endpoint = contact.endpoint.tls_config(tls).map_err(|error| {
            ClientError::Certificates(authority.display().to_string(), error.to_string())
        })?;
        Ok(Contact { endpoint, ..contact })
    }

    fn by(scheme: &str, address: &str, secret: Option<Secret>) -> Result<Self, ClientError> {
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .ok()
            .filter(|endpoint| {
                let uri = endpoint.uri();
                uri.port_u16().is_some()
                    && uri.host().is_some_and(|host| !host.is_empty())
                    && uri.authority().is_some_and(|authority| authority == address)
            })
            .ok_or_else(|| ClientError::Address(address.to_owned()))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL);
        Ok(Contact {
            address: address.to_owned(),
            endpoint,
            credentials: Credentials { secret, user: None },
        })
    }

    /// For the coordinator's log.
    pub fn claiming(mut self, user: String) -> Self {
        self.credentials.user = Some(user);
        self
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// A client that connects at its first call, and again after a fault.
    pub fn client(&self) -> Client {
        CoordinatorClient::with_interceptor(self.endpoint.connect_lazy(), self.credentials.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_and_a_port() {
        for good in ["master:7480", "127.0.0.1:1", "[::1]:7480"] {
            assert!(Contact::new(good, None).is_ok(), "{good}");
        }
        for bad in ["", "master", ":7480", "master:x", "http://master:7480", "m:1/x", "m:99999"] {
            assert!(Contact::new(bad, None).is_err(), "{bad}");
        }
    }
}
