//! `memloop coordinator`.

use std::path::PathBuf;

use memloop_coordinator::{Options, Secrets, ServeError, Server, Tls};
use memloop_net::client::Secret;

use crate::args::CoordinatorArgs;
use crate::{Usage, output};

pub async fn run(args: CoordinatorArgs) -> anyhow::Result<()> {
    let CoordinatorArgs {
        listen,
        insecure,
        node_timeout,
        tls_cert,
        tls_key,
        secret,
        coordinator_state_dir,
    } = args;
    if tls_cert.is_some() != tls_key.is_some() {
        return Err(Usage("give both --tls-cert and --tls-key, or neither".into()).into());
    }
    let tls = tls_cert.zip(tls_key).map(|(certificate, key)| Tls { certificate, key });
    let read = |file: Option<PathBuf>| file.as_deref().map(Secret::read).transpose();
    let secrets = Secrets {
        submitters: read(secret.secret_file)?,
        operators: read(secret.operator_secret_file)?,
    };
    if secrets
        .submitters
        .as_ref()
        .zip(secrets.operators.as_ref())
        .is_some_and(|(a, b)| a.header() == b.header())
    {
        return Err(
            Usage("--secret-file and --operator-secret-file hold the same secret".into()).into()
        );
    }
    let state_dir =
        coordinator_state_dir.or_else(|| std::env::var_os("STATE_DIRECTORY").map(PathBuf::from));
    let options = Options { listen, secrets, state_dir, tls, insecure, node_timeout };
    super::raise_file_limit();
    let stop = super::stop_signal()?;
    let server = Server::bind(options).await.map_err(|error| match error {
        ServeError::Unguarded(_) => Usage(error.to_string()).into(),
        _ => anyhow::Error::from(error),
    })?;
    let _log = output::start_logging();
    let addresses: Vec<_> = server.addresses()?.iter().map(ToString::to_string).collect();
    tracing::info!("listening on {}", addresses.join(" and "));
    super::announce_ready();
    Ok(server.serve(stop).await?)
}
