//! The checks of this machine: its kernel, its mounts and its way to the store.

use std::path::{Path, PathBuf};

use memloop_cachefs::store::{HadoopConf, HdfsStore, Location, Store};
use memloop_cachefs::{Caller, Kind, daemon, mounts};
use memloop_proto::NodeStatus;
use procfs::sys::kernel::Version;
use rustix::thread::CapabilitySet;

use super::{Check, Finding};
use crate::args::DoctorArgs;
use crate::nodes::{self, Node};

const FUSE: Check = Check("fuse");
const MOUNT: Check = Check("mount");
const PASSTHROUGH: Check = Check("passthrough");
const CGROUPS: Check = Check("cgroups");
const STORE: Check = Check("store");
const CREDENTIALS: Check = Check("credentials");

pub async fn examine(args: &DoctorArgs) -> anyhow::Result<Vec<Finding>> {
    let mut found = vec![match daemon::check_fuse() {
        Ok(()) => FUSE.ok("/dev/fuse opens"),
        Err(error) => FUSE.fail(error, "modprobe fuse, and install fuse3"),
    }];
    let mounts = match &args.mountpoint {
        Some(path) => vec![nodes::mount_at(path)?],
        None => mounts::list()?,
    };
    if mounts.is_empty() {
        found.push(MOUNT.warn("MemLoop is not mounted here", "on a worker, run `memloop mount`"));
    }
    let mut statuses = Vec::new();
    for mount in mounts {
        match Node::Local(mount.path).status().await {
            Ok(status) => statuses.push(status),
            Err(error) => {
                found.push(MOUNT.fail(error, "end its daemon, and run `memloop mount` again"))
            }
        }
    }
    found.extend(statuses.iter().map(mount));
    found.push(passthrough(&statuses));
    found.push(match memloop_leveler::check_cgroups() {
        Ok(()) => CGROUPS.ok("the leveler can change them"),
        Err(error) => CGROUPS
            .warn(error, "only `memloop level` needs them; run it as root with cgroups mounted"),
    });
    found.extend(store(args, statuses.first()).await);
    Ok(found)
}

fn mount(status: &NodeStatus) -> Finding {
    let at = &status.mountpoint;
    if !status.disk_fault.is_empty() {
        let detail = format!("the disk tier of {at} is out of use: {}", status.disk_fault);
        MOUNT.fail(detail, "mend the disk, or leave room on it for all of --disk")
    } else if status.bypassed {
        MOUNT.warn(format_args!("{at} is bypassed"), "memloop bypass off")
    } else {
        MOUNT.ok(format_args!("{at} answers as node {}", status.name))
    }
}

fn passthrough(mounts: &[NodeStatus]) -> Finding {
    let is_new = Version::current().is_ok_and(|kernel| kernel >= Version::new(6, 9, 0));
    let may = rustix::thread::capabilities(None)
        .is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN));
    let slower = "hits go through the daemon and the page cache, which is slower";
    match mounts {
        _ if !is_new => PASSTHROUGH.warn(slower, "use Linux 6.9 or later"),
        [] if may => PASSTHROUGH.ok("the kernel is new enough, and this user has CAP_SYS_ADMIN"),
        [_, ..] if mounts.iter().all(|mount| mount.passthrough) => {
            PASSTHROUGH.ok("the kernel serves hits")
        }
        _ => PASSTHROUGH.warn(
            slower,
            "mount as root with CAP_SYS_ADMIN, on a kernel with CONFIG_FUSE_PASSTHROUGH",
        ),
    }
}

fn location(args: &DoctorArgs, mount: Option<&NodeStatus>) -> anyhow::Result<Location> {
    match args.store.clone().or_else(|| Some(PathBuf::from(&mount?.store))) {
        Some(store) => Ok(Location::parse(&store)?),
        None => {
            let default = HadoopConf::from_environment()?.default_store();
            default.map(Location::Hdfs).ok_or_else(|| anyhow::anyhow!("fs.defaultFS is not HDFS"))
        }
    }
}

async fn store(args: &DoctorArgs, mount: Option<&NodeStatus>) -> [Finding; 2] {
    let unchecked = CREDENTIALS.skip("the store was not reached");
    let (options, fix) =
        (args.hdfs.options(), "check the store's address, and HADOOP_CONF_DIR or --webhdfs");
    let uri = match location(args, mount) {
        Ok(Location::Hdfs(uri)) => uri,
        Ok(directory) => {
            return match directory.connect(&options).await {
                Ok(store) => [STORE.ok(store.uri()), CREDENTIALS.ok("a directory needs none")],
                Err(error) => [STORE.fail(error, "name a directory that exists"), unchecked],
            };
        }
        Err(error) => {
            return [STORE.fail(error, "give --store, or set HADOOP_CONF_DIR"), unchecked];
        }
    };
    let connected = async {
        let store = HdfsStore::connect(&uri, &options).await?;
        store.stat(Caller::this_process(), Path::new("")).await.map(|_| store)
    };
    match connected.await {
        Ok(store) => [
            STORE.ok(format_args!("{} and its WebHDFS answer", store.uri())),
            credentials(&store).await,
        ],
        Err(error) if error.kind == Kind::Denied => {
            let fix = "run kinit or give --keytab, as a user who may enter the store's root";
            [STORE.skip("HDFS did not let this user in"), CREDENTIALS.fail(error, fix)]
        }
        Err(error) => [STORE.fail(error, fix), unchecked],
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
