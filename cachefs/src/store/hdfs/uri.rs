//! `hdfs://` URIs, and the NameNodes that one stands for.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use super::conf::HadoopConf;
use crate::{Error, Kind, Result};

const DEFAULT_RPC_PORT: u16 = 8020;
const DEFAULT_HTTP_PORT: u16 = 9870;
const DEFAULT_HTTPS_PORT: u16 = 9871;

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

#[derive(Debug, PartialEq)]
pub struct NameNodes {
    /// A nameservice, or `HOST:PORT`.
    pub authority: String,
    /// A nameservice's NameNodes.
    pub ids: Vec<String>,
    /// One for each of those, or the only one.
    pub http: Vec<String>,
    pub https: bool,
}

impl NameNodes {
    pub fn of(uri: &HdfsUri, conf: &HadoopConf) -> Result<Self> {
        let default = conf.default_store().map(|uri| uri.authority);
        let https =
            conf.get("dfs.http.policy").is_some_and(|p| p.eq_ignore_ascii_case("HTTPS_ONLY"));
        let (key, port) = match https {
            true => ("dfs.namenode.https-address", DEFAULT_HTTPS_PORT),
            false => ("dfs.namenode.http-address", DEFAULT_HTTP_PORT),
        };
        let given = Some(uri.authority.clone()).filter(|authority| !authority.is_empty());
        let authority = given.or(default.clone()).ok_or_else(|| {
            Kind::Invalid.because("the URI names no NameNode; add one, or set HADOOP_CONF_DIR")
        })?;
        // A configured address may be a wildcard, which stands for the NameNode's own host.
        let http = |rpc: &str, configured: Option<String>| {
            let host = split_port(rpc).0;
            configured.map_or_else(
                || format!("{host}:{port}"),
                |address| address.replacen("0.0.0.0", host, 1),
            )
        };
        let member = |suffix: &str| {
            let rpc = conf.get(&format!("dfs.namenode.rpc-address.{suffix}"))?;
            Some(http(&rpc, conf.get(&format!("{key}.{suffix}"))))
        };
        let ids = conf.list(&format!("dfs.ha.namenodes.{authority}"));
        let member = |id: String| Some((member(&format!("{authority}.{id}"))?, id));
        let (pair, ids): (Vec<_>, Vec<_>) = ids.into_iter().filter_map(member).unzip();
        if !pair.is_empty() {
            return Ok(NameNodes { authority, ids, http: pair, https });
        }
        let with_port = |authority: &str| match split_port(authority) {
            (host, None) => format!("{host}:{DEFAULT_RPC_PORT}"),
            _ => authority.to_owned(),
        };
        let authority = with_port(&authority);
        // `localhost` and `127.0.0.1` are one host, so only the ports are compared here.
        // Connecting checks that both addresses lead to one NameNode.
        let same_port =
            |other: String| split_port(&with_port(&other)).1 == split_port(&authority).1;
        let configured = conf.get(key);
        let http = http(&authority, configured.filter(|_| default.is_none_or(same_port)));
        Ok(NameNodes { authority, ids, http: vec![http], https })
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
