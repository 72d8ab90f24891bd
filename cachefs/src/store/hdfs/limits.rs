//! Settings of a site that the mount cannot serve, or serves only in part.

use super::conf::HadoopConf;
use super::uri::{HdfsUri, NameNodes};
use super::{HdfsStore, file, trust};
use crate::Caller;

const PROVIDERS: &str = "org.apache.hadoop.hdfs.server.namenode.ha.";

#[derive(Debug)]
pub struct Limit {
    /// Whether the mount cannot work at all.
    pub is_fatal: bool,
    pub detail: String,
    pub fix: String,
}

fn fatal(detail: impl ToString, fix: impl ToString) -> Limit {
    Limit { is_fatal: true, ..partial(detail, fix) }
}

fn partial(detail: impl ToString, fix: impl ToString) -> Limit {
    Limit { is_fatal: false, detail: detail.to_string(), fix: fix.to_string() }
}

impl Limit {
    /// What the site files show.
    pub async fn of_site(conf: &HadoopConf, uri: &HdfsUri, has_authority: bool) -> Vec<Limit> {
        let service = NameNodes::of(uri, conf).map(|found| found.authority).unwrap_or_default();
        let is =
            |key: &str, word: &str| conf.get(key).is_some_and(|v| v.eq_ignore_ascii_case(word));
        let (https, mut found) = (is("dfs.http.policy", "HTTPS_ONLY"), Vec::new());
        let default = conf.get("fs.defaultFS").unwrap_or_default();
        if default.starts_with("viewfs:") {
            found.push(partial(
                format_args!("fs.defaultFS is {default}, and a mount caches one namespace"),
                "give the hdfs:// URI of the namespace to cache; jobs read the others from HDFS",
            ));
        }
        let key = format!("dfs.client.failover.resolve-needed.{service}");
        if is(&key, "true") {
            found.push(fatal(
                format_args!("{key} is true, and the mount does not find NameNodes through DNS"),
                format_args!("give the mount a HADOOP_CONF_DIR that lists each of them in dfs.ha.namenodes.{service}"),
            ));
        }
        let provider = conf.get(&format!("dfs.client.failover.proxy.provider.{service}"));
        if let Some(provider) = provider.filter(|provider| !provider.starts_with(PROVIDERS)) {
            found.push(partial(
                format_args!("the mount does not run the proxy provider {provider}"),
                format_args!("check that dfs.ha.namenodes.{service} lists each NameNode"),
            ));
        }
        let needs_certificate = ["dfs.client.https.need-auth", "dfs.https.need.client.auth"];
        if let Some(key) = needs_certificate.iter().find(|key| https && is(key, "true")) {
            found.push(fatal(
                format_args!("{key} is true, and the mount has no client certificate"),
                "set it to false on the NameNodes; Kerberos still authenticates each request",
            ));
        }
        if is("dfs.webhdfs.oauth2.enabled", "true") {
            found.push(fatal(
                "dfs.webhdfs.oauth2.enabled is true, and the mount has no OAuth2 token",
                "give --webhdfs the address of a NameNode that takes simple or Kerberos logins",
            ));
        }
        if is("dfs.encrypt.data.transfer", "true")
            && is("dfs.encrypt.data.transfer.algorithm", "rc4")
        {
            found.push(fatal(
                "dfs.encrypt.data.transfer.algorithm is rc4, which the mount cannot speak",
                "unset it, and set dfs.encrypt.data.transfer.cipher.suites to AES/CTR/NoPadding",
            ));
        }
        if https
            && !has_authority
            && let Err(error) = trust::site_authorities(conf).await
        {
            found.push(partial(error, "give its certificates as a PEM file with --webhdfs-ca"));
        }
        found
    }

    /// What only HDFS can tell.
    pub async fn of_store(store: &HdfsStore) -> Vec<Limit> {
        let (session, mut found) = (store.session(Caller::this_process()).await, Vec::new());
        let (web, user) = (session.web(), &session.user);
        if let Ok(root) = web.status(user, &store.root.to_string_lossy()).await {
            if let Err(error) = root.check_codec() {
                found.push(partial(
                    error,
                    "use a policy such as RS-6-3-1024k; jobs are not affected",
                ));
            }
            if root.enc_bit {
                found.push(partial(file::encrypted(), "mount a directory outside the zone"));
            }
        }
        let sizes = &store.connections.chunk_sizes;
        if let Some(size) = sizes
            .of_library(session.web(), &session.user)
            .await
            .ok()
            .filter(|n| *n != sizes.configured)
        {
            found.push(partial(
                format_args!(
                    "dfs.bytes-per-checksum is {} here and {size} on the NameNode, so Hadoop's client cannot append to what the mount writes",
                    sizes.configured
                ),
                "give it one value on the NameNode and its clients",
            ));
        }
        if web.usage(user).await.is_ok_and(|usage| usage.is_none()) {
            found.push(partial(
                "the NameNode keeps its capacity from this user, so df shows 0 for data/",
                "add the mount's user to dfs.cluster.administrators, or use Hadoop 3.4",
            ));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_setting_that_is_not_served_is_named() {
        let observer = format!("{PROVIDERS}ObserverReadProxyProvider");
        let usual = [
            ("dfs.ha.namenodes.ns", "a"),
            ("dfs.namenode.rpc-address.ns.a", "one:8020"),
            ("dfs.client.failover.proxy.provider.ns", &*observer),
            ("dfs.http.policy", "HTTPS_ONLY"),
            ("dfs.encrypt.data.transfer", "true"),
        ];
        let uri = &"hdfs://ns".parse().unwrap();
        assert!(Limit::of_site(&HadoopConf::of(&usual), uri, true).await.is_empty());
        for (key, value, is_fatal) in [
            ("fs.defaultFS", "viewfs://table", false),
            ("dfs.client.failover.resolve-needed.ns", "true", true),
            ("dfs.client.failover.proxy.provider.ns", "com.example.Own", false),
            ("dfs.client.https.need-auth", "TRUE", true),
            ("dfs.webhdfs.oauth2.enabled", "true", true),
            ("dfs.encrypt.data.transfer.algorithm", "rc4", true),
        ] {
            let conf = HadoopConf::of(&[&usual[..], &[(key, value)]].concat());
            let [limit] = &Limit::of_site(&conf, uri, true).await[..] else { panic!("{key}") };
            assert!(limit.detail.contains(key) || limit.detail.contains(value), "{limit:?}");
            assert_eq!(limit.is_fatal, is_fatal, "{key}");
        }
    }
}
