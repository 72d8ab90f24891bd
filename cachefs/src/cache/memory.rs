//! How much memory is idle: on the machine, and within each cgroup that limits the daemon.

use std::path::{Path, PathBuf};

const MIB: u64 = 1 << 20;
/// v1 writes "no limit" as a number near 2^63.
const NO_LIMIT: u64 = 1 << 60;

/// One pool of memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool {
    pub size: u64,
    /// Free, or page cache that the kernel can drop.
    pub available: u64,
}

impl Pool {
    /// What the cache leaves available, so that it has time to shrink before anything is killed.
    pub fn reserve(self) -> u64 {
        (self.size / 8).clamp(32 * MIB, 2048 * MIB)
    }

    /// How much more the cache may take; negative if it must give back.
    pub fn spare(self) -> i64 {
        self.available as i64 - self.reserve() as i64
    }
}

/// What the files of a memory cgroup are called.
struct Names {
    limits: &'static [&'static str],
    usage: &'static str,
    page_cache: [&'static str; 2],
}

const V1: Names = Names {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    page_cache: ["total_active_file", "total_inactive_file"],
};
const V2: Names = Names {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    page_cache: ["active_file", "inactive_file"],
};

pub struct Gauge {
    /// The daemon's cgroup and those above it.
    cgroups: Vec<(PathBuf, &'static Names)>,
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The number after `label` on a line of its own.
fn labelled(text: &str, label: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_ascii_whitespace);
    lines.find_map(|mut words| (words.next() == Some(label)).then(|| words.next()?.parse().ok()))?
}

impl Gauge {
    pub fn find() -> Self {
        Gauge { cgroups: own_cgroups().unwrap_or_default() }
    }

    pub fn pools(&self) -> impl Iterator<Item = Pool> {
        let machine = read(Path::new("/proc/meminfo"));
        let bytes = |label| Some(labelled(&machine, label)? * 1024);
        let machine = bytes("MemTotal:").zip(bytes("MemAvailable:"));
        let cgroups =
            self.cgroups.iter().filter_map(|(directory, names)| pool_of(directory, names));
        machine.map(|(size, available)| Pool { size, available }).into_iter().chain(cgroups)
    }
}

/// The machine's memory, or less if a cgroup limits this process.
pub fn memory_within_reach() -> u64 {
    Gauge::find().pools().map(|pool| pool.size).min().unwrap_or(u64::MAX)
}

fn pool_of(cgroup: &Path, names: &Names) -> Option<Pool> {
    let number = |name: &&str| read(&cgroup.join(name)).trim().parse::<u64>().ok();
    let size = names.limits.iter().filter_map(number).min().filter(|limit| *limit < NO_LIMIT)?;
    let stat = read(&cgroup.join("memory.stat"));
    let page_cache: u64 = names.page_cache.iter().filter_map(|label| labelled(&stat, label)).sum();
    Some(Pool { size, available: (size + page_cache).saturating_sub(number(&names.usage)?) })
}

fn own_cgroups() -> Option<Vec<(PathBuf, &'static Names)>> {
    let me = procfs::process::Process::myself().ok()?;
    let (cgroups, mounts) = (me.cgroups().ok()?.0, me.mountinfo().ok()?.0);
    let v1 = cgroups.iter().find(|cgroup| cgroup.controllers.iter().any(|name| name == "memory"));
    let own = v1.or_else(|| cgroups.iter().find(|cgroup| cgroup.hierarchy == 0))?;
    let mount = mounts.iter().find(|mount| match v1 {
        Some(_) => mount.fs_type == "cgroup" && mount.super_options.contains_key("memory"),
        None => mount.fs_type == "cgroup2",
    })?;
    let below = Path::new(&own.pathname).strip_prefix(&mount.root).ok()?;
    let names = if v1.is_some() { &V1 } else { &V2 };
    Some(below.ancestors().map(|path| (mount.mount_point.join(path), names)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_v2_cgroup_is_as_large_as_its_lower_limit_and_shared_memory_is_not_available() {
        let cgroup = tempfile::tempdir().unwrap();
        let write = |name, text| std::fs::write(cgroup.path().join(name), text).unwrap();
        write("memory.max", "max\n");
        write("memory.current", "900\n");
        write("memory.stat", "file 700\nshmem 500\ninactive_file 150\nactive_file 50\n");
        assert_eq!(pool_of(cgroup.path(), &V2), None);
        write("memory.high", "1000\n");
        assert_eq!(pool_of(cgroup.path(), &V2), Some(Pool { size: 1000, available: 300 }));
    }
}
