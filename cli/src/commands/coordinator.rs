//! `memloop coordinator`.

use memloop_coordinator::{Options, ServeError, Server};

use crate::args::CoordinatorArgs;
use crate::{Usage, output};

pub async fn run(args: CoordinatorArgs) -> anyhow::Result<()> {
    let CoordinatorArgs { listen, insecure, node_timeout, secret } = args;
    let options = Options { listen, secret: secret.read()?, insecure, node_timeout };
    let stop = super::stop_signal()?;
    let server = Server::bind(options).await.map_err(|error| match error {
        ServeError::Unguarded(_) => Usage(error.to_string()).into(),
        ServeError::Listen(..) => anyhow::Error::from(error),
    })?;
    output::start_logging();
    tracing::info!("listening on {}", server.address()?);
    tokio::select! {
        outcome = server.serve() => Ok(outcome?),
        () = stop => Ok(()),
    }
}
