//! The checks at start-up: that both of the store's addresses answer, and lead to one namespace.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::select_ok;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::session::Session;
use crate::{Error, Kind, Result};

/// A server that is merely busy still accepts a connection at once.
const CONNECT_DEADLINE: Duration = Duration::from_secs(4);
const ADVICE: &str = "set HADOOP_CONF_DIR, or give the NameNode's HTTP address with --webhdfs";

/// The modification times of the root and its entries, by name.
type Times = BTreeMap<String, u64>;

async fn any_accepts(addresses: &[String]) -> Result<()> {
    let connecting = select_ok(addresses.iter().map(|one| Box::pin(TcpStream::connect(&**one))));
    let late = |_| Kind::TimedOut.because(format_args!("no connection in {CONNECT_DEADLINE:?}"));
    let connected = timeout(CONNECT_DEADLINE, connecting).await.map_err(late)?;
    connected.map(drop).map_err(|error| Kind::Store.because(error))
}

async fn times_by_rpc(session: &Session) -> Result<Times> {
    let root = session.ask(async |client| client.get_file_info("/").await).await?;
    let entries = session.ask(async |client| client.list_status("/", false).await).await;
    let all = entries.unwrap_or_default().into_iter().chain([root]);
    Ok(all.map(|status| (status.path[1..].to_owned(), status.modification_time)).collect())
}

async fn times_by_web(session: &Session, with_entries: bool) -> Result<Times> {
    let mut all = vec![session.web().status(&session.user, "/").await?];
    if with_entries {
        all.extend(session.web().list(&session.user, "/").await?);
    }
    Ok(all
        .into_iter()
        .map(|status| (status.path_suffix, status.modification_time as u64))
        .collect())
}

/// Whether what WebHDFS showed can have come between two looks by RPC. The root alone would not
/// tell a Router from the NameNode that holds its root, but a mount point has a time of its own.
fn agree(before: &Times, web: &Times, after: &Times) -> bool {
    let root_fits = (before[""]..=after[""]).contains(&web[""]);
    // An entry that comes or goes changes the root's time.
    let is_still = before[""] == after[""];
    let mut unchanged = before.iter().filter(|(name, time)| after.get(*name) == Some(time));
    root_fits
        && unchanged.all(|(name, time)| web.get(name) == Some(time))
        && (!is_still || web.keys().all(|name| before.contains_key(name)))
}

/// Returns whether the server is a NameNode, and not a Router or a gateway.
pub async fn check(session: &Session) -> Result<bool> {
    let (url, http) = (session.connections.url(), &session.web().0);
    let web = http.addresses().join(", ");
    let no_rpc = |error: Error| error.during(format_args!("cannot reach the NameNode {url}"));
    let no_web = |error: Error| {
        error.kind.because(format_args!("cannot reach WebHDFS at {web}: {error}; {ADVICE}"))
    };
    let busy = |error: Error| match error.kind {
        Kind::TimedOut => error.kind.because(format_args!(
            "{error}, though it accepts connections; it may be starting, overloaded or not active"
        )),
        _ => error,
    };
    any_accepts(session.connections.rpc_addresses()).await.map_err(no_rpc)?;
    session.connections.greet(&session.user).await.map_err(busy).map_err(no_rpc)?;
    let before = times_by_rpc(session).await.map_err(busy).map_err(no_rpc)?;
    any_accepts(http.addresses()).await.map_err(no_web)?;
    let by_web = times_by_web(session, before.len() > 1).await.map_err(busy).map_err(no_web)?;
    if !agree(&before, &by_web, &times_by_rpc(session).await.map_err(no_rpc)?) {
        let message = format_args!("WebHDFS at {web} is not that of {url}; {ADVICE}");
        return Err(Kind::Invalid.because(message));
    }
    session.web().is_name_node(&session.user).await.map_err(no_web)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(pairs: &[(&str, u64)]) -> Times {
        pairs.iter().map(|&(name, time)| (name.to_owned(), time)).collect()
    }

    #[test]
    fn a_router_is_told_from_the_namenode_of_its_root() {
        let name_node = times(&[("", 5), ("tmp", 7)]);
        let router = times(&[("", 5), ("tmp", 7), ("sales", 9)]);
        assert!(agree(&router, &router, &router));
        assert!(!agree(&router, &name_node, &router));
        assert!(!agree(&name_node, &router, &name_node));
    }

    #[test]
    fn changes_between_the_looks_are_no_disagreement() {
        let looks = [&[("", 5), ("tmp", 7)][..], &[("", 6), ("tmp", 8), ("new", 6)], &[("", 7)]];
        let [before, web, after] = looks.map(times);
        assert!(agree(&before, &web, &after));
    }
}
