//! Finds a container's cgroup, or makes one.
//!
//! A container never leaves a limit behind, and no setting of a cgroup that is not its own changes.

use std::path::{Path, PathBuf};

use super::files;
use super::hierarchy::{Controller, Hierarchy, Version};
use super::journal::{Journal, Undo};
use crate::error::{At, Error, Result};

/// Under v2 a cgroup with processes cannot have children with controllers, so ours go into a
/// sibling of the NodeManager's. This starts its name.
const SIBLING: &str = "memloop-level";

/// v1's disk limits are not inherited.
const V1_DISK_LIMITS: [&str; 4] = [
    "blkio.throttle.read_bps_device",
    "blkio.throttle.write_bps_device",
    "blkio.throttle.read_iops_device",
    "blkio.throttle.write_iops_device",
];
const V2_LIMITS: [&str; 7] = [
    "cpu.max",
    "io.max",
    "memory.max",
    "memory.high",
    "memory.swap.max",
    "cpuset.cpus",
    "cpuset.mems",
];

pub struct Home {
    pub directory: PathBuf,
    /// Made by the leveler, which must then move the container's processes into it.
    pub is_ours: bool,
}

impl Home {
    /// `present` is the cgroup that the container's JVM is in.
    pub fn settle(
        hierarchy: &Hierarchy,
        present: PathBuf,
        container: &str,
        journal: &mut Journal,
    ) -> Result<Self> {
        let name = format!("memloop-{container}");
        // A container runtime puts its own cgroup below YARN's.
        let named = |name: &str| present.ancestors().find(|path| path.ends_with(name));
        let home = match (named(container), named(&name)) {
            (Some(yarns), _) => Home { directory: yarns.to_owned(), is_ours: false },
            (None, Some(ours)) => Home { directory: ours.to_owned(), is_ours: true },
            (None, None) => {
                let directory = parent_for(hierarchy, &present, journal)?.join(name);
                journal.add(Undo::Dissolve { cgroup: directory.clone(), origin: present })?;
                make(&directory)?;
                Home { directory, is_ours: true }
            }
        };
        require_controller(hierarchy, &home.directory)?;
        Ok(home)
    }
}

fn make(directory: &Path) -> Result<()> {
    std::fs::create_dir_all(directory).at("make", directory)
}

fn require_controller(hierarchy: &Hierarchy, cgroup: &Path) -> Result<()> {
    let name = hierarchy.name();
    if hierarchy.version == Version::One || files::lists(&cgroup.join("cgroup.controllers"), name) {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "the {name} controller is off for {}; with systemd, give the NodeManager's unit \
         CPUWeight=100 and IOAccounting=yes",
        cgroup.display()
    )))
}

fn refuse_to_escape(cgroup: &Path, limits: &[&str]) -> Result<()> {
    match limits.iter().map(|name| cgroup.join(name)).find(|file| files::limits(file)) {
        None => Ok(()),
        Some(file) => Err(Error::Unsupported(format!(
            "a cgroup of its own would escape {}; turn on YARN's cgroups",
            file.display()
        ))),
    }
}

fn parent_for(hierarchy: &Hierarchy, present: &Path, journal: &mut Journal) -> Result<PathBuf> {
    if hierarchy.version == Version::One {
        if hierarchy.controller == Controller::Disk {
            refuse_to_escape(present, &V1_DISK_LIMITS)?;
        }
        return Ok(present.to_owned());
    }
    refuse_to_escape(present, &V2_LIMITS)?;
    if present == hierarchy.mountpoint {
        return Ok(present.to_owned());
    }
    require_controller(hierarchy, present)?;
    let origin = present.file_name().unwrap_or_default().to_string_lossy();
    let sibling = present.with_file_name(format!("{SIBLING}-{}", origin.replace('.', "-")));
    journal.add(Undo::Prune { cgroup: sibling.clone() })?;
    make(&sibling)?;
    // Together the containers weigh what the NodeManager's cgroup does, and keep its bound on forks.
    for name in ["cpu.weight", "pids.max"] {
        if let Ok(value) = files::read(&present.join(name)) {
            files::write(&sibling.join(name), value.trim())?;
        }
    }
    for name in [Controller::Cpu, Controller::Disk].map(|one| one.name(Version::Two)) {
        if files::lists(&sibling.join("cgroup.controllers"), name) {
            files::write(&sibling.join("cgroup.subtree_control"), format!("+{name}"))?;
        }
    }
    Ok(sibling)
}
