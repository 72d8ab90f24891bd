//! Connecting to the coordinator.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};

use crate::MAX_MESSAGE_BYTES;
use crate::coordinator_client::CoordinatorClient;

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
}

/// The secret that the coordinator shares with its nodes and clients.
#[derive(Clone)]
pub struct Secret(MetadataValue<Ascii>);

impl Secret {
    pub fn read(path: &Path) -> Result<Self, ClientError> {
        let name = || path.display().to_string();
        let text = std::fs::read_to_string(path).map_err(|e| ClientError::Unreadable(name(), e))?;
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

#[derive(Clone)]
pub struct Credentials(Option<Secret>);

impl Interceptor for Credentials {
    fn call(&mut self, mut request: tonic::Request<()>) -> tonic::Result<tonic::Request<()>> {
        if let Some(Secret(header)) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

/// Where the coordinator is, and how to be let in.
#[derive(Clone, Debug)]
pub struct Contact {
    address: String,
    endpoint: Endpoint,
    secret: Option<Secret>,
}

impl Contact {
    pub fn new(address: &str, secret: Option<Secret>) -> Result<Self, ClientError> {
        let endpoint = Endpoint::from_shared(format!("http://{address}"))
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
        Ok(Contact { address: address.to_owned(), endpoint, secret })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// A client that connects at its first call, and again after a fault.
    pub fn client(&self) -> Client {
        let credentials = Credentials(self.secret.clone());
        CoordinatorClient::with_interceptor(self.endpoint.connect_lazy(), credentials)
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
