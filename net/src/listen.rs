//! Where a server listens.
//!
//! A name stands for all of its addresses. Debian lists a machine's own name as 127.0.1.1 first, so
//! the first alone would shut other machines out, and the rest alone this machine's own clients.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};

#[derive(Clone, Debug)]
pub struct Listen {
    text: String,
    addresses: Vec<SocketAddr>,
}

impl Listen {
    /// Looks up `HOST:PORT`.
    pub fn resolve(text: &str) -> io::Result<Self> {
        let mut addresses: Vec<_> = text.to_socket_addrs()?.collect();
        addresses.sort();
        addresses.dedup();
        Ok(Listen { text: text.to_owned(), addresses })
    }

    /// `None` if it has no address on loopback.
    pub fn on_loopback(mut self) -> Option<Self> {
        self.addresses.retain(|address| address.ip().is_loopback());
        (!self.addresses.is_empty()).then_some(self)
    }

    /// True of a machine's name by which no other machine could reach it.
    pub fn is_name_on_loopback(&self) -> bool {
        let host = self.text.rsplit_once(':').map_or("", |(host, _)| host);
        let is_meant = host.starts_with("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        !is_meant && self.addresses.iter().all(|address| address.ip().is_loopback())
    }

    /// At least one listener, each non-blocking. Addresses that this machine lacks are left out.
    pub fn bind(&self) -> io::Result<Vec<TcpListener>> {
        let mut listeners = Vec::new();
        let mut lacking = io::Error::other("the host has no address");
        for address in &self.addresses {
            match TcpListener::bind(address) {
                Ok(listener) => {
                    listener.set_nonblocking(true)?;
                    listeners.push(listener);
                }
                Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
                Err(error) => lacking = error,
            }
        }
        if listeners.is_empty() { Err(lacking) } else { Ok(listeners) }
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(text: &str, addresses: &[&str]) -> Listen {
        let addresses = addresses.iter().map(|address| address.parse().unwrap()).collect();
        Listen { text: text.into(), addresses }
    }

    #[test]
    fn the_loopback_part_of_a_name_leaves_the_network_out() {
        let master = named("master:1", &["127.0.1.1:1", "10.0.0.5:1"]);
        assert!(!master.is_name_on_loopback());
        let private = master.on_loopback().unwrap();
        assert_eq!(private.addresses, ["127.0.1.1:1".parse().unwrap()]);
        assert!(private.is_name_on_loopback());
        assert!(named("0.0.0.0:1", &["0.0.0.0:1"]).on_loopback().is_none());
    }

    #[test]
    fn loopback_by_its_own_names_is_meant() {
        for text in ["localhost:1", "127.0.0.1:1", "[::1]:1"] {
            assert!(!named(text, &["127.0.0.1:1"]).is_name_on_loopback(), "{text}");
        }
    }
}
