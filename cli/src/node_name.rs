//! What this machine is called as a node.

use std::net::IpAddr;

/// `given`, or else the host name; in a cluster, as this machine's NodeManager has it.
pub fn choose(given: Option<String>, in_cluster: bool) -> anyhow::Result<String> {
    if let Some(name) = given {
        return Ok(name);
    }
    let host = host_name()?;
    Ok(in_cluster.then(|| canonical(&host)).flatten().unwrap_or(host))
}

pub fn host_name() -> anyhow::Result<String> {
    Ok(nix::unistd::gethostname()?.to_string_lossy().into_owned())
}

/// Java's `getCanonicalHostName`, which a NodeManager registers with: the name of the host's first
/// address if that name leads back to it, and otherwise the address.
fn canonical(host: &str) -> Option<String> {
    let address = dns_lookup::lookup_host(host).ok()?.min_by_key(IpAddr::is_ipv6)?;
    let leads_back = |name: &String| {
        dns_lookup::lookup_host(name).is_ok_and(|mut found| found.any(|one| one == address))
    };
    let name = dns_lookup::lookup_addr(&address).ok().filter(leads_back);
    Some(name.unwrap_or_else(|| address.to_string()))
}
