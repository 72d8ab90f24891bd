//! `memloop coordinator`.

use memloop_coordinator::{Options, ServeError, Server, Tls};

use crate::args::CoordinatorArgs;
use crate::{Usage, output};

pub async fn run(args: CoordinatorArgs) -> anyhow::Result<()> {
    let CoordinatorArgs { listen, insecure, node_timeout, tls_cert, tls_key, secret } = args;
    if tls_cert.is_some() != tls_key.is_some() {
        return Err(Usage("give both --tls-cert and --tls-key, or neither".into()).into());
    }
    let tls = tls_cert.zip(tls_key).map(|(certificate, key)| Tls { certificate, key });
    let options = Options { listen, secret: secret.read()?, tls, insecure, node_timeout };
    super::raise_file_limit();
    let stop = super::stop_signal()?;
    let server = Server::bind(options).await.map_err(|error| match error {
        ServeError::Unguarded(_) => Usage(error.to_string()).into(),
        ServeError::Listen(..) | ServeError::Tls(..) => anyhow::Error::from(error),
    })?;
    let _log = output::start_logging();
    let addresses: Vec<_> = server.addresses()?.iter().map(ToString::to_string).collect();
    tracing::info!("listening on {}", addresses.join(" and "));
    super::announce_ready();
    tokio::select! {
        outcome = server.serve() => Ok(outcome?),
        () = stop => Ok(()),
    }
}
