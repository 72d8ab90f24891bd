//! From the flags of `memloop mount` to the daemon's options.

use std::path::{Path, PathBuf};

use anyhow::Result;
use memloop_cachefs::daemon::Options;
use memloop_cachefs::store::{Location, StoreOptions};
use memloop_cachefs::{Limits, left_on_disk, memory_within_reach};
use procfs::Current;

use crate::args::{MountArgs, Right};
use crate::units::Disks;
use crate::{Usage, node_name, output, places};

const DEFAULT_MEMORY: u64 = 4 << 30;
const DEFAULT_DISK: u64 = 50 << 30;

/// `--cache-dir` comes first, with no room unless it has been given some.
fn disks(cache_dir: PathBuf, given: Option<Disks>) -> Result<(Vec<PathBuf>, Vec<u64>), Usage> {
    let given = given.map_or_else(|| vec![(None, default_disk(&cache_dir))], |disks| disks.0);
    let given =
        given.into_iter().map(|(dir, limit)| (dir.unwrap_or_else(|| cache_dir.clone()), limit));
    let (first, others): (Vec<_>, Vec<_>) = given.partition(|(dir, _)| *dir == cache_dir);
    let all = [if first.is_empty() { vec![(cache_dir, 0)] } else { first }, others].concat();
    for (index, (a, _)) in all.iter().enumerate() {
        if let Some((b, _)) =
            all[..index].iter().find(|(b, _)| a.starts_with(b) || b.starts_with(a))
        {
            return Err(Usage(format!(
                "the cache directories {} and {} overlap",
                b.display(),
                a.display()
            )));
        }
    }
    Ok(all.into_iter().unzip())
}

/// The disk tier's own files count as free, or each restart would drop half of them.
fn default_disk(cache_dir: &Path) -> u64 {
    let disk = cache_dir.ancestors().find_map(|dir| rustix::fs::statvfs(dir).ok());
    match disk.map_or(0, |disk| disk.f_bavail * disk.f_frsize) / 2 {
        DEFAULT_DISK.. => DEFAULT_DISK,
        half => DEFAULT_DISK.min(half + left_on_disk(cache_dir) / 2),
    }
}

pub fn options(args: MountArgs, supervisor: u32) -> Result<Options> {
    let Some((store, mountpoint)) = args.store.zip(args.mountpoint) else {
        let advice =
            "give STORE and MOUNTPOINT, or set store and mountpoint in the configuration file";
        return Err(Usage(advice.into()).into());
    };
    let store = Location::parse(&store).map_err(|error| Usage(error.to_string()))?;
    let cache_dir = match args.cache_dir {
        Some(dir) => std::path::absolute(dir)?,
        None => places::cache(&mountpoint)?,
    };
    let machine = procfs::Meminfo::current()?.mem_total;
    let memory = args.memory.unwrap_or(DEFAULT_MEMORY.min(memory_within_reach() / 4));
    if memory > machine {
        let [asked, there] = [memory, machine].map(output::bytes);
        return Err(Usage(format!("--memory is {asked}, but this machine has {there}")).into());
    }
    let (cache_dirs, disks) = disks(cache_dir, args.disk)?;
    let contact = |address: String| args.access.contact(&address, Right::Operator);
    Ok(Options {
        store,
        store_options: StoreOptions { block_size: args.block_size, ..args.hdfs.options() },
        mountpoint,
        cache_dirs,
        supervisor,
        is_comeback: std::env::var_os(super::COMEBACK).is_some(),
        limits: Limits { memory, disks, variant_share: args.variant_share },
        metadata_ttl: args.metadata_ttl,
        variant_ttl: args.variant_ttl,
        host_name: if args.node_name.is_some() { String::new() } else { node_name::host_name()? },
        node_name: node_name::choose(args.node_name, args.coordinator.is_some())?,
        coordinator: args.coordinator.map(contact).transpose()?,
        metrics: args.metrics_listen,
    })
}
