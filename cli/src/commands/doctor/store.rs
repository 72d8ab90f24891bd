//! The checks of the store: the way to it, and how the site has set it up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use memloop_cachefs::store::{
    HadoopConf, HdfsStore, HdfsUri, Limit, Location, Store, StoreOptions,
};
use memloop_cachefs::{Caller, Kind};
use memloop_proto::NodeStatus;

use super::{Check, Finding};
use crate::args::DoctorArgs;
use crate::files;

const STORE: Check = Check("store");
const CREDENTIALS: Check = Check("credentials");
pub const SITE: Check = Check("site");

fn location(args: &DoctorArgs, mount: Option<&NodeStatus>) -> anyhow::Result<Location> {
    match args.store.clone().or_else(|| Some(PathBuf::from(&mount?.store))) {
        Some(store) => Ok(Location::parse(&store)?),
        None => {
            let conf = HadoopConf::from_environment()?;
            if let Some(table) = conf.get("fs.defaultFS").filter(|uri| uri.starts_with("viewfs:")) {
                return Ok(Location::parse(table.as_ref())?);
            }
            let default = conf.default_store();
            default.map(Location::Hdfs).ok_or_else(|| anyhow::anyhow!("fs.defaultFS is not HDFS"))
        }
    }
}

pub async fn examine(args: &DoctorArgs, mount: Option<&NodeStatus>) -> Vec<Finding> {
    let options = args.hdfs.options();
    let trees = match location(args, mount) {
        Ok(Location::Hdfs(uri)) => Ok(vec![uri]),
        Ok(Location::View(uri)) => files::behind_table(&uri),
        Ok(directory) => {
            return match directory.connect(&options).await {
                Ok(store) => vec![STORE.ok(store.uri()), CREDENTIALS.ok("a directory needs none")],
                Err(error) => vec![STORE.fail(error, "name a directory that exists"), unchecked()],
            };
        }
        Err(error) => Err(error),
    };
    match trees {
        Ok(trees) => {
            let namespaces = BTreeMap::from_iter(trees.iter().map(|uri| (&uri.authority, uri)));
            let each = namespaces.into_values().map(|uri| examine_hdfs(uri, &options));
            futures::future::join_all(each).await.into_iter().flatten().collect()
        }
        Err(error) => {
            let fix = "give --store as hdfs://NAMESERVICE/, or set HADOOP_CONF_DIR";
            vec![STORE.fail(error, fix), unchecked()]
        }
    }
}

fn unchecked() -> Finding {
    CREDENTIALS.skip("the store was not reached")
}

async fn examine_hdfs(uri: &HdfsUri, options: &StoreOptions) -> Vec<Finding> {
    let connected = async {
        let store = HdfsStore::connect(uri, options).await?;
        store.stat(Caller::this_process(), Path::new("")).await.map(|_| store)
    };
    let connected = connected.await;
    let limits = site(uri, options.webhdfs_ca.is_some(), connected.as_ref().ok()).await;
    let found = match connected {
        Ok(store) => {
            let kind = if store.is_router() { ", as a Router" } else { "" };
            let answers = STORE.ok(format_args!("{} and its WebHDFS answer{kind}", store.uri()));
            [answers, credentials(&store).await]
        }
        Err(error) if error.kind == Kind::Denied => {
            let fix = "run kinit or give --keytab, as a user who may enter the store's root";
            [STORE.skip("HDFS did not let this user in"), CREDENTIALS.fail(error, fix)]
        }
        Err(error) => {
            let fix = "check the store's address, and HADOOP_CONF_DIR or --webhdfs";
            [STORE.fail(error, fix), unchecked()]
        }
    };
    found.into_iter().chain(limits).collect()
}

/// One finding for each setting that the mount cannot serve.
async fn site(uri: &HdfsUri, has_authority: bool, store: Option<&HdfsStore>) -> Vec<Finding> {
    let Ok(conf) = HadoopConf::from_environment() else {
        return vec![SITE.skip("Hadoop's configuration cannot be read")];
    };
    let mut limits = Limit::of_site(&conf, uri, has_authority).await;
    if let Some(store) = store {
        limits.extend(Limit::of_store(store).await);
    }
    let finding = |limit: Limit| match limit.is_fatal {
        true => SITE.fail(limit.detail, limit.fix),
        false => SITE.warn(limit.detail, limit.fix),
    };
    match store {
        _ if !limits.is_empty() => limits.into_iter().map(finding).collect(),
        Some(_) => vec![SITE.ok("the mount serves HDFS as it is set up")],
        None => vec![SITE.skip("the store was not reached")],
    }
}

async fn credentials(store: &HdfsStore) -> Finding {
    let name = store.own_name();
    let Some(principal) = store.principal() else {
        return CREDENTIALS.ok(format_args!("simple authentication, as {name}"));
    };
    match store.check_proxy().await {
        Ok(()) => CREDENTIALS.ok(format_args!("Kerberos, as {principal}, which may act for other users")),
        Err(error) => CREDENTIALS.warn(
            format_args!("Kerberos, as {principal}, which may not act for every user: {error}"),
            format_args!("a mount's principal needs hadoop.proxyuser.{name}.hosts and .groups on the NameNode, for all who run jobs"),
        ),
    }
}
