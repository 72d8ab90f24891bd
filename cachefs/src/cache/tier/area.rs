//! A directory whose files last only as long as the mount.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::mount::{FsMountFlags, FsOpenFlags, FsPickFlags, MountAttrFlags};

pub const HUGE_PAGE: u64 = 2 << 20;

pub struct Area {
    pub path: PathBuf,
    /// A tmpfs that is attached nowhere: no other process can reach it, and even `kill -9` frees it.
    pub mount: Option<OwnedFd>,
    /// False while its files are still another daemon's.
    is_own: AtomicBool,
}

/// The ledger keeps the limit. The slack is for pages that two splits share.
fn size_for(limit: u64) -> String {
    (limit + HUGE_PAGE).to_string()
}

impl Area {
    pub fn tmpfs(huge: &str, limit: u64) -> io::Result<Area> {
        let (context, size) =
            (rustix::mount::fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?, size_for(limit));
        for (key, value) in [("huge", huge), ("size", &size), ("nr_inodes", "0"), ("mode", "700")] {
            rustix::mount::fsconfig_set_string(&context, key, value)?;
        }
        rustix::mount::fsconfig_create(&context)?;
        let flags = MountAttrFlags::MOUNT_ATTR_NOATIME;
        Ok(Area::on(rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?))
    }

    pub fn on(mount: OwnedFd) -> Area {
        let path = format!("/proc/self/fd/{}", mount.as_raw_fd()).into();
        Area { path, mount: Some(mount), is_own: false.into() }
    }

    /// With whatever is there, which is left alone until `take_over`.
    pub fn at(path: PathBuf) -> Area {
        Area { path, mount: None, is_own: false.into() }
    }

    pub fn emptied(path: PathBuf) -> io::Result<Area> {
        let area = Area::at(path);
        area.take_over();
        area.clear().map(|()| area)
    }

    pub fn take_over(&self) {
        self.is_own.store(true, Relaxed);
    }

    /// Lets a tmpfs hold at least `limit`.
    pub fn make_room_for(&self, limit: u64) -> io::Result<()> {
        let Some(mount) = &self.mount else { return Ok(()) };
        let now = rustix::fs::fstatvfs(mount)?;
        if now.f_blocks * now.f_frsize >= limit + HUGE_PAGE {
            return Ok(());
        }
        let flags = FsPickFlags::FSPICK_CLOEXEC | FsPickFlags::FSPICK_EMPTY_PATH;
        let context = rustix::mount::fspick(mount, "", flags)?;
        rustix::mount::fsconfig_set_string(&context, "size", size_for(limit))?;
        Ok(rustix::mount::fsconfig_reconfigure(&context)?)
    }

    /// Gives up its files. A tmpfs of its own goes with the last descriptor.
    pub fn clear(&self) -> io::Result<()> {
        let has_files = self.mount.is_none() && self.is_own.load(Relaxed);
        match has_files.then(|| fs::remove_dir_all(&self.path)) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        // The next start on this cache directory tries again.
        let _ = self.clear();
    }
}
