//! `hdfs://` URIs, and the NameNodes that one stands for.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use super::conf::HadoopConf;
use crate::{Error, Kind, Result};

const DEFAULT_RPC_PORT: u16 = 8020;
const DEFAULT_HTTP_PORT: u16 = 9870;
const DEFAULT_HTTPS_PORT: u16 = 9871;
const ROUTER_RPC_PORT: u16 = 8888;
const ROUTER_HTTP_PORT: u16 = 50071;
const ROUTER_HTTPS_PORT: u16 = 50072;
const RPC_KEY: &str = "dfs.namenode.rpc-address";

/// As in Hadoop, the path is taken literally: `%20` is three characters.
#[derive(Clone, Debug, PartialEq)]
pub struct HdfsUri {
    /// Empty for `fs.defaultFS`.
    pub authority: String,
    pub path: PathBuf,
}

impl FromStr for HdfsUri {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |why| {
            Kind::Invalid.because(format_args!("'{text}' {why}; write hdfs://HOST:PORT/PATH"))
        };
        let rest = text.strip_prefix("hdfs://").ok_or_else(|| bad("is not an HDFS URI"))?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = split_port(authority);
        if port.is_some_and(|port| host.is_empty() || port.parse::<u16>().is_err()) {
            return Err(bad("has no valid host and port"));
        }
        if !host.chars().all(|c| c.is_ascii_alphanumeric() || "-._[]:".contains(c)) {
            return Err(bad("has no valid host"));
        }
        let path: PathBuf = Path::new("/").join(path).components().collect();
        if path.components().any(|part| part == Component::ParentDir) {
            return Err(bad("has '..' in its path"));
        }
        Ok(HdfsUri { authority: authority.to_owned(), path })
    }
}

pub fn split_port(address: &str) -> (&str, Option<&str>) {
    match address.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (address, None),
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct NameNodes {
    /// A nameservice, or `HOST:PORT`.
    pub authority: String,
    /// A nameservice's NameNodes.
    pub ids: Vec<String>,
    /// One for each of those, or the only one.
    pub rpc: Vec<String>,
    pub http: Vec<String>,
    pub https: bool,
}

fn with_port(address: &str) -> String {
    match split_port(address) {
        (host, None) => format!("{host}:{DEFAULT_RPC_PORT}"),
        _ => address.to_owned(),
    }
}

/// A configured address may be a wildcard, which stands for the server's own host.
fn on_host_of(rpc: &str, configured: Option<String>, default_port: u16) -> String {
    let host = split_port(rpc).0;
    let otherwise = || format!("{host}:{default_port}");
    configured.map_or_else(otherwise, |address| address.replacen("0.0.0.0", host, 1))
}

/// The HTTP address of the server at `rpc`. `suffix` ends its keys, as in `.ns1.nn2`.
fn http_address(conf: &HadoopConf, https: bool, rpc: &str, suffix: Option<&str>) -> String {
    let (scheme, port, router_port) = match https {
        true => ("https", DEFAULT_HTTPS_PORT, ROUTER_HTTPS_PORT),
        false => ("http", DEFAULT_HTTP_PORT, ROUTER_HTTP_PORT),
    };
    // `localhost` and `127.0.0.1` are one host, so only the ports are compared here.
    // Connecting checks that both addresses lead to one namespace.
    let same_port = |other: &str| split_port(&with_port(other)).1 == split_port(rpc).1;
    let key = format!("dfs.namenode.{scheme}-address");
    if let Some(own) = suffix.and_then(|suffix| conf.get(&format!("{key}{suffix}"))) {
        return on_host_of(rpc, Some(own), port);
    }
    let router = conf.get("dfs.federation.router.rpc-address");
    if same_port(&router.unwrap_or(format!(":{ROUTER_RPC_PORT}"))) {
        let configured = conf.get(&format!("dfs.federation.router.{scheme}-address"));
        // The key for all NameNodes is meant for this one if no Router is set up.
        if configured.is_some() || conf.get(&key).is_none() {
            return on_host_of(rpc, configured, router_port);
        }
    }
    // One of several NameNodes takes the key for all only where that names no host.
    let fits = |address: &String| match suffix {
        Some(_) => address.starts_with("0.0.0.0:") || split_port(address).0 == split_port(rpc).0,
        None => conf.default_store().is_none_or(|default| same_port(&default.authority)),
    };
    on_host_of(rpc, conf.get(&key).filter(fits), port)
}

impl NameNodes {
    pub fn of(uri: &HdfsUri, conf: &HadoopConf) -> Result<Self> {
        let https =
            conf.get("dfs.http.policy").is_some_and(|p| p.eq_ignore_ascii_case("HTTPS_ONLY"));
        let given = Some(uri.authority.clone()).filter(|authority| !authority.is_empty());
        let authority =
            given.or(conf.default_store().map(|uri| uri.authority)).ok_or_else(|| {
                Kind::Invalid.because("the URI names no NameNode; add one, or set HADOOP_CONF_DIR")
            })?;
        // Hadoop lets a nameservice have the default port, and no other.
        let service = authority.strip_suffix(&format!(":{DEFAULT_RPC_PORT}")).unwrap_or(&authority);
        let mut pair = NameNodes { authority: service.into(), https, ..NameNodes::default() };
        for id in conf.list(&format!("dfs.ha.namenodes.{service}")) {
            let suffix = format!(".{service}.{id}");
            let Some(rpc) = conf.get(&format!("{RPC_KEY}{suffix}")) else { continue };
            pair.http.push(http_address(conf, https, &with_port(&rpc), Some(&suffix)));
            pair.rpc.push(with_port(&rpc));
            pair.ids.push(id);
        }
        if !pair.ids.is_empty() {
            return Ok(pair);
        }
        let rpc = with_port(&conf.get(&format!("{RPC_KEY}.{service}")).unwrap_or(authority));
        let is_its = |key: &&str| conf.get(key).is_some_and(|one| with_port(&one) == rpc);
        let keys = conf.keys().filter(|key| key.starts_with(&format!("{RPC_KEY}.")));
        let suffix = keys.filter(is_its).min().map(|key| &key[RPC_KEY.len()..]);
        let http = vec![http_address(conf, https, &rpc, suffix)];
        Ok(NameNodes { authority: rpc.clone(), ids: Vec::new(), rpc: vec![rpc], http, https })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn http(uri: &str, conf: &[(&str, &str)]) -> Vec<String> {
        NameNodes::of(&uri.parse().unwrap(), &HadoopConf::of(conf)).unwrap().http
    }

    #[test]
    fn malformed_uris_are_refused() {
        for bad in ["s3://b", "hdfs:/x", "hdfs://n:x", "hdfs://:1", "hdfs://a b", "hdfs://n/a/.."] {
            assert!(bad.parse::<HdfsUri>().is_err(), "{bad}");
        }
        assert_eq!("hdfs://n//a%20b/".parse::<HdfsUri>().unwrap().path, Path::new("/a%20b"));
    }

    #[test]
    fn the_http_address_comes_from_the_matching_configuration() {
        let conf = [("fs.defaultFS", "hdfs://nn"), ("dfs.namenode.http-address", "0.0.0.0:50070")];
        assert_eq!(http("hdfs:///x", &conf), ["nn:50070"]);
        assert_eq!(http("hdfs://other:9000", &conf), ["other:9870"]);
        let ha = [
            ("dfs.ha.namenodes.ns", "a, b"),
            ("dfs.namenode.rpc-address.ns.a", "one:8020"),
            ("dfs.namenode.rpc-address.ns.b", "two:8020"),
            ("dfs.namenode.http-address.ns.b", "two:1234"),
        ];
        assert_eq!(http("hdfs://ns", &ha), ["one:9870", "two:1234"]);
        assert_eq!(http("hdfs://nn", &[("dfs.http.policy", "HTTPS_ONLY")]), ["nn:9871"]);
    }

    #[test]
    fn a_nameservice_may_have_the_default_port() {
        let conf = [("dfs.ha.namenodes.ns", "a"), ("dfs.namenode.rpc-address.ns.a", "one:1")];
        let found = NameNodes::of(&"hdfs://ns:8020/x".parse().unwrap(), &HadoopConf::of(&conf));
        let NameNodes { authority, rpc, .. } = found.unwrap();
        assert_eq!((&*authority, &*rpc[0]), ("ns", "one:1"));
    }

    #[test]
    fn a_federated_namenode_and_a_router_have_their_own_keys() {
        let conf = [
            ("dfs.namenode.rpc-address.ns0", "one:8020"),
            ("dfs.namenode.rpc-address.ns1", "two:8020"),
            ("dfs.namenode.http-address.ns0", "one:1"),
            ("dfs.namenode.http-address.ns1", "0.0.0.0:2"),
        ];
        for (uri, expected) in [
            ("hdfs://one", "one:1"),
            ("hdfs://two:8020", "two:2"),
            ("hdfs://ns1", "two:2"),
            ("hdfs://router:8888", "router:50071"),
        ] {
            assert_eq!(http(uri, &conf), [expected]);
        }
    }

    proptest::proptest! {
        #[test]
        fn a_path_is_taken_literally(names in proptest::collection::vec("[^/.]{1,8}", 1..4)) {
            let uri: HdfsUri = format!("hdfs://nn:1/{}", names.join("//")).parse().unwrap();
            assert_eq!(uri.path, Path::new("/").join(names.join("/")));
        }

        #[test]
        fn whatever_is_accepted_stays_below_the_root(text in "hdfs://[a-c:/.\\[\\]1 ]{0,12}") {
            if let Ok(HdfsUri { path, .. }) = text.parse() {
                assert!(path.is_absolute() && !path.iter().any(|name| name == ".."));
            }
        }
    }
}
