//! Where MemLoop's files are unless it is told otherwise.

use std::path::{Path, PathBuf};

use memloop_proto::ContentKey;

use crate::Usage;

/// Under `for_root`, or for another user under `$xdg`, else under `in_home`.
fn base(for_root: &str, xdg: &str, in_home: &str, flag: &str) -> Result<PathBuf, Usage> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
    let base = match rustix::process::geteuid().is_root() {
        true => Some(PathBuf::from(for_root)),
        false => variable(xdg).or_else(|| Some(variable("HOME")?.join(in_home))),
    };
    base.map(|base| base.join("memloop"))
        .ok_or_else(|| Usage(format!("HOME is not set; give {flag}")))
}

/// One directory for each mountpoint.
pub fn cache(mountpoint: &Path) -> anyhow::Result<PathBuf> {
    let mountpoint: PathBuf = std::path::absolute(mountpoint)?.components().collect();
    let id = ContentKey::of(&mountpoint.to_string_lossy()).to_string();
    Ok(base("/var/cache", "XDG_CACHE_HOME", ".cache", "--cache-dir")?.join(&id[..12]))
}

pub fn state() -> Result<PathBuf, Usage> {
    base("/var/lib", "XDG_STATE_HOME", ".local/state", "--state-dir")
}

/// The adapter's jar as it is installed beside this program, or built in its checkout.
pub fn jar() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    let places = ["../share/memloop", "../java/adapter"].map(|place| program.with_file_name(place));
    places.into_iter().find_map(|place| place.join("memloop-hadoop.jar").canonicalize().ok())
}
