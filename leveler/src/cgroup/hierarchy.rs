//! Where the kernel keeps a controller, and what cgroup v1 and v2 call each thing.

use std::path::{Path, PathBuf};

use procfs::process::MountInfo;
use procfs::{ProcessCGroup, ProcessCGroups};

use super::files;
use crate::error::{Error, Result};
use crate::policy::Device;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Controller {
    Cpu,
    Disk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
}

/// A file that holds a weight, with the values that the kernel takes.
#[derive(Clone, Copy)]
pub struct WeightFile {
    pub name: &'static str,
    pub range: (u64, u64),
}

#[derive(Clone)]
pub struct Hierarchy {
    pub version: Version,
    pub controller: Controller,
    pub mountpoint: PathBuf,
    /// The cgroup that is at the mountpoint; not `/` inside some containers.
    root: String,
}

impl Controller {
    pub fn name(self, version: Version) -> &'static str {
        match (self, version) {
            (Controller::Cpu, _) => "cpu",
            (Controller::Disk, Version::One) => "blkio",
            (Controller::Disk, Version::Two) => "io",
        }
    }
}

impl Hierarchy {
    pub fn find(mounts: &[MountInfo], controller: Controller) -> Option<Self> {
        mounts.iter().find_map(|mount| {
            let version = match mount.fs_type.as_str() {
                "cgroup" if mount.super_options.contains_key(controller.name(Version::One)) => {
                    Version::One
                }
                "cgroup2"
                    if files::lists(
                        &mount.mount_point.join("cgroup.controllers"),
                        controller.name(Version::Two),
                    ) =>
                {
                    Version::Two
                }
                _ => return None,
            };
            let (mountpoint, root) = (mount.mount_point.clone(), mount.root.clone());
            Some(Hierarchy { version, controller, mountpoint, root })
        })
    }

    pub fn name(&self) -> &'static str {
        self.controller.name(self.version)
    }

    /// The directory of the cgroup that a process is in.
    pub fn directory_of(&self, cgroups: ProcessCGroups) -> Result<PathBuf> {
        let is_ours = |cgroup: &ProcessCGroup| match self.version {
            Version::One => cgroup.controllers.iter().any(|name| name == self.name()),
            Version::Two => cgroup.hierarchy == 0,
        };
        let path = cgroups.into_iter().find(is_ours).map(|cgroup| PathBuf::from(cgroup.pathname));
        let below = path.as_ref().and_then(|path| path.strip_prefix(&self.root).ok());
        let below = below.filter(|path| !path.starts_with("..")).ok_or_else(|| {
            Error::Unsupported(format!("its cgroup is outside {}", self.mountpoint.display()))
        })?;
        Ok(self.mountpoint.join(below).components().collect())
    }

    pub fn cpu_weight(&self) -> WeightFile {
        match self.version {
            Version::One => WeightFile { name: "cpu.shares", range: (2, 262_144) },
            Version::Two => WeightFile { name: "cpu.weight", range: (1, 10_000) },
        }
    }

    /// `None` unless something on the device obeys weights: the BFQ scheduler, or `io.cost`.
    pub fn disk_weight(&self, device: Device) -> Option<WeightFile> {
        let scheduler = PathBuf::from(format!("/sys/dev/block/{device}/queue/scheduler"));
        let has_cost_model = || {
            let rules = files::read(&self.mountpoint.join("io.cost.qos")).unwrap_or_default();
            files::line_of(&rules, device).is_some_and(|rule| rule.contains("enable=1"))
        };
        match (files::lists(&scheduler, "[bfq]"), self.version) {
            (true, Version::One) => Some(WeightFile { name: "blkio.bfq.weight", range: (1, 1000) }),
            (true, Version::Two) => Some(WeightFile { name: "io.bfq.weight", range: (1, 1000) }),
            (false, Version::Two) if has_cost_model() => {
                Some(WeightFile { name: "io.weight", range: (1, 10_000) })
            }
            (false, _) => None,
        }
    }

    /// The files and lines that limit reads and writes, in bytes a second, or lift the limit.
    pub fn limit(&self, device: Device, bytes: Option<[u64; 2]>) -> Vec<(&'static str, String)> {
        let [read, write] = bytes.unwrap_or_default();
        match self.version {
            Version::One => vec![
                ("blkio.throttle.read_bps_device", format!("{device} {read}")),
                ("blkio.throttle.write_bps_device", format!("{device} {write}")),
            ],
            Version::Two if bytes.is_none() => {
                vec![("io.max", format!("{device} rbps=max wbps=max"))]
            }
            Version::Two => vec![("io.max", format!("{device} rbps={read} wbps={write}"))],
        }
    }

    /// Some kernels, Linux 6.1 among them, count a v1 cgroup's traffic on a device only while it has
    /// a limit there. These limits are beyond any disk.
    pub fn counting_rules(&self, device: Device) -> Vec<(&'static str, String)> {
        let names = ["blkio.throttle.read_iops_device", "blkio.throttle.write_iops_device"];
        let rules = names.map(|name| (name, format!("{device} 1000000000")));
        if self.version == Version::One { rules.into() } else { Vec::new() }
    }

    /// The bytes read and written that the kernel has charged to a cgroup on one device.
    pub fn charged(&self, directory: &Path, device: Device) -> Result<[u64; 2]> {
        let (file, labels) = match self.version {
            Version::One => ("blkio.throttle.io_service_bytes", ["Read ", "Write "]),
            Version::Two => ("io.stat", [" rbytes=", " wbytes="]),
        };
        let text = files::read(&directory.join(file))?;
        let prefix = format!("{device} ");
        Ok(labels.map(|label| {
            let mut lines = text.lines().filter(|line| line.starts_with(&prefix));
            let after = lines.find_map(|line| line.split_once(label)).map(|(_, after)| after);
            after.and_then(|after| after.split(' ').next()?.parse().ok()).unwrap_or(0)
        }))
    }
}
