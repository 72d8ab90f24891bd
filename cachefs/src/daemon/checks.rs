//! What can be refused before anything is mounted.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};

use super::Options;
use crate::mounts::{self, Mount};
use crate::store::Location;
use crate::{Error, Kind, Result};

const FUSE_DEVICE: &str = "/dev/fuse";

pub fn check_fuse() -> Result<()> {
    let advice = "load the fuse module, or give the container that device and CAP_SYS_ADMIN";
    let opened = OpenOptions::new().read(true).write(true).open(FUSE_DEVICE);
    opened.map(drop).map_err(|error| {
        Kind::Unsupported.because(format_args!("cannot open {FUSE_DEVICE}: {error}; {advice}"))
    })
}

/// The mount that a dead daemon has left at `path`, if there is one.
pub fn dead_mount_at(path: &Path) -> Result<Option<Mount>> {
    match mounts::at(path)? {
        Some(mount) if !mount.is_dead() => {
            Err(Kind::Busy.because(format_args!("MemLoop (pid {}) is mounted there", mount.pid)))
        }
        dead => Ok(dead),
    }
}

pub fn check_empty(path: &Path) -> Result<PathBuf> {
    let mut entries = path.read_dir().map_err(|error| match Error::from(error) {
        error if error.kind == Kind::NotFound => {
            error.kind.because("it does not exist; make it first")
        }
        error => error,
    })?;
    if entries.next().is_some() {
        return Err(Kind::NotEmpty.because(
            "it is not empty, and mounting would hide its files; use an empty directory",
        ));
    }
    Ok(path.canonicalize()?)
}

/// The daemon would wait for itself if it had to go through its own mount.
pub fn check_nesting(options: &Options, mountpoint: &Path) -> Result<()> {
    let real = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.ancestors().find_map(|a| Some(a.canonicalize().ok()?.join(path.strip_prefix(a).ok()?)))
    };
    if options.cache_dirs.iter().filter_map(|dir| real(dir)).any(|dir| dir.starts_with(mountpoint))
    {
        return Err(Kind::Invalid
            .because("--cache-dir and the directories of --disk must be outside the mountpoint"));
    }
    match &options.store {
        Location::Directory(store)
            if real(store).is_some_and(|dir| mountpoint.starts_with(dir)) =>
        {
            Err(Kind::Invalid.because("the mountpoint must be outside the store"))
        }
        _ => Ok(()),
    }
}
