//! The checks of this machine: its kernel and its mounts.

use memloop_cachefs::{daemon, mounts};
use memloop_proto::NodeStatus;
use procfs::sys::kernel::Version;
use rustix::thread::CapabilitySet;

use super::{Check, Finding, store};
use crate::args::DoctorArgs;
use crate::nodes::{self, Node};

const FUSE: Check = Check("fuse");
const MOUNT: Check = Check("mount");
const PASSTHROUGH: Check = Check("passthrough");
const CGROUPS: Check = Check("cgroups");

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
    found.extend(store::examine(args, statuses.first()).await);
    Ok(found)
}

fn mount(status: &NodeStatus) -> Finding {
    let at = &status.mountpoint;
    if let Some(trouble) = status.disk_trouble() {
        let detail = format!("the disk tier of {at} is {trouble}");
        MOUNT.fail(detail, "mend the disk; if it is full, leave room on it for all of --disk")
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
