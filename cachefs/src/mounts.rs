//! MemLoop's mounts as the kernel lists them. Finding one makes no call to its daemon, which may
//! be dead or frozen.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::io::Errno;
use rustix::mount::UnmountFlags;

use crate::{Error, Kind, Result};

pub const SUBTYPE: &str = "memloop";

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub path: PathBuf,
    /// The process that lasts as long as the mount does.
    pub pid: u32,
}

fn parse(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|&byte| byte == b' ');
    let (source, escaped, kind) = (fields.next()?, fields.next()?, fields.next()?);
    let pid =
        str::from_utf8(source).ok()?.strip_prefix(SUBTYPE)?.strip_prefix(':')?.parse().ok()?;
    // A backslash is always the start of three octal digits.
    let mut pieces = escaped.split(|&byte| byte == b'\\');
    let mut path = pieces.next()?.to_vec();
    for piece in pieces {
        let (octal, rest) = piece.split_at_checked(3)?;
        path.push(u8::from_str_radix(str::from_utf8(octal).ok()?, 8).ok()?);
        path.extend(rest);
    }
    kind.starts_with(b"fuse").then(|| Mount { path: OsString::from_vec(path).into(), pid })
}

pub fn list() -> Result<Vec<Mount>> {
    let table = std::fs::read("/proc/self/mounts")?;
    Ok(table.split(|&byte| byte == b'\n').filter_map(parse).collect())
}

/// The mount whose mountpoint is `path`.
pub fn at(path: &Path) -> Result<Option<Mount>> {
    let mounts = list()?;
    let find = |path: &Path| mounts.iter().find(|mount| mount.path == path).cloned();
    let absolute: PathBuf = std::path::absolute(path)?.components().collect();
    // Resolving the last name would call the daemon, so that is the last resort.
    let in_real_parent =
        || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    Ok(find(&absolute)
        .or_else(|| find(&in_real_parent()?))
        .or_else(|| find(&absolute.canonicalize().ok()?)))
}

impl Mount {
    /// What the mount table shows as its source.
    pub fn source_name(&self) -> String {
        format!("{SUBTYPE}:{}", self.pid)
    }

    pub fn is_dead(&self) -> bool {
        let errno = rustix::fs::statvfs(&self.path).err();
        matches!(errno, Some(Errno::NOTCONN | Errno::CONNABORTED))
    }

    /// Fails with `Busy` if files are open, unless `force` is set.
    pub fn unmount(&self, force: bool) -> Result<()> {
        let flags =
            if force { UnmountFlags::FORCE | UnmountFlags::DETACH } else { UnmountFlags::empty() };
        match rustix::mount::unmount(&self.path, flags) {
            Err(Errno::PERM) => self.unmount_unprivileged(force),
            Err(Errno::BUSY) => {
                Err(Kind::Busy.because("it is in use; close its files, or add --force"))
            }
            other => Ok(other?),
        }
    }

    fn unmount_unprivileged(&self, force: bool) -> Result<()> {
        let flags = if force { "-uz" } else { "-u" };
        let done = Command::new("fusermount3").args([flags, "--"]).arg(&self.path).output();
        let done = done.map_err(|error: io::Error| Error::from(error).during("fusermount3"))?;
        match done.status.success() {
            true => Ok(()),
            false => Err(Kind::Busy.because(String::from_utf8_lossy(&done.stderr).trim())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_memloop_mounts_are_listed_and_their_paths_are_unescaped() {
        let line = br"memloop:42 /a\040b\134c fuse.memloop rw 0 0";
        assert_eq!(parse(line), Some(Mount { path: r"/a b\c".into(), pid: 42 }));
        assert_eq!(parse(b"memloop:/export /mnt nfs rw 0 0"), None);
        assert_eq!(parse(b"sshfs /mnt fuse.sshfs rw 0 0"), None);
    }
}
