//! Where cached bytes are kept: one sparse file for each entry in each tier, with every split at
//! its own offset, so that the kernel can read a complete file directly.
//!
//! The cache directory holds `FORMAT` (the layout's version, and the lock that keeps a second
//! daemon out), `splits/` (the disk tier, which `roll` lists) and `memloop-scratch/` (what `scratch/` has
//! spilled, which is emptied at start and at exit). `bypass` and the store keep notes there too.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use memloop_proto::{ContentKey, Tier};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags};

use crate::cache::state::{Contents, FileId, FileSpec};
use crate::{Caller, Error, Kind, Result, sys};

const FORMAT: &str = "memloop cache 1\n";
const SPLITS: &str = "splits";
const SPILLED: &str = "memloop-scratch";
const HUGE_PAGE: u64 = 2 << 20;

/// The disk space that an earlier daemon's splits take up in a cache directory.
pub fn left_on_disk(cache_dir: &Path) -> u64 {
    let files = fs::read_dir(cache_dir.join(SPLITS)).into_iter().flatten().flatten();
    files.flat_map(|file| file.metadata()).map(|metadata| metadata.blocks() * 512).sum()
}

/// A directory whose files last only as long as the daemon.
struct Area {
    path: PathBuf,
    /// A tmpfs that is attached nowhere: no other process can reach it, and even `kill -9` frees it.
    mount: Option<OwnedFd>,
}

impl Area {
    fn tmpfs(huge: &str, size: u64) -> io::Result<Area> {
        let context = rustix::mount::fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        // The ledger keeps the limit. The slack is for pages that two splits share.
        let size = (size + HUGE_PAGE).to_string();
        for (key, value) in [("huge", huge), ("size", &size), ("nr_inodes", "0"), ("mode", "700")] {
            rustix::mount::fsconfig_set_string(&context, key, value)?;
        }
        rustix::mount::fsconfig_create(&context)?;
        let flags = MountAttrFlags::MOUNT_ATTR_NOATIME;
        let mount = rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?;
        Ok(Area { path: format!("/proc/self/fd/{}", mount.as_raw_fd()).into(), mount: Some(mount) })
    }

    fn emptied(path: PathBuf) -> io::Result<Area> {
        let area = Area { path, mount: None };
        area.clear().map(|()| area)
    }

    fn clear(&self) -> io::Result<()> {
        match self.mount.is_none().then(|| fs::remove_dir_all(&self.path)) {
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

pub struct Directory {
    memory: Area,
    /// Faster, but a huge page would straddle two splits unless they are multiples of its size.
    huge_memory: Option<Area>,
    splits: PathBuf,
    /// It is made with its first file, so that a full disk does not keep the daemon from starting.
    spilled: Area,
    /// Whether the disk's filesystem can tell that a file is still mapped.
    disk_detects_use: bool,
    _lock: File,
}

impl Directory {
    pub fn lock(cache_dir: &Path, memory_limit: u64) -> Result<Directory> {
        Self::set_up(cache_dir, memory_limit).map_err(|error| {
            error.during(format_args!("the cache directory {}", cache_dir.display()))
        })
    }

    fn set_up(cache_dir: &Path, memory_limit: u64) -> Result<Directory> {
        let lock = lock_format(cache_dir)?;
        let memory = Area::tmpfs("never", memory_limit).or_else(|_| {
            let id = ContentKey::of(&cache_dir.canonicalize()?.to_string_lossy());
            let area = Area::emptied(format!("/dev/shm/memloop-{id}").into())?;
            fs::DirBuilder::new().mode(0o700).create(&area.path).map(|()| area)
        })?;
        let splits = cache_dir.join(SPLITS);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&splits)?;
        Ok(Directory {
            memory,
            huge_memory: Area::tmpfs("within_size", memory_limit).ok(),
            splits,
            spilled: Area::emptied(cache_dir.join(SPILLED))?,
            disk_detects_use: sys::open_elsewhere(&lock).is_ok(),
            _lock: lock,
        })
    }

    /// The tiers whose files may be handed to the kernel.
    pub fn exposable(&self) -> &'static [Tier] {
        if self.disk_detects_use { &[Tier::Memory, Tier::Disk] } else { &[Tier::Memory] }
    }

    pub fn splits(&self) -> &Path {
        &self.splits
    }

    fn path(&self, FileId { tier, number, contents }: FileId) -> PathBuf {
        let area = match (tier, contents, &self.huge_memory) {
            (Tier::Disk, Contents::Scratch, _) => &self.spilled.path,
            (Tier::Disk, Contents::Splits { .. }, _) => &self.splits,
            (Tier::Memory, Contents::Splits { block_size }, Some(huge))
                if block_size.is_multiple_of(HUGE_PAGE) =>
            {
                &huge.path
            }
            (Tier::Memory, ..) => &self.memory.path,
        };
        area.join(number.to_string())
    }

    pub fn open(&self, FileSpec { id, create }: FileSpec) -> io::Result<File> {
        if create.is_some() && (id.tier, id.contents) == (Tier::Disk, Contents::Scratch) {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.spilled.path)?;
        }
        let mut how = OpenOptions::new();
        let file =
            how.read(true).write(true).create(create.is_some()).mode(0o600).open(self.path(id))?;
        // Huge pages are used only within the file's size.
        create.filter(|_| id.tier == Tier::Memory).map_or(Ok(()), |len| file.set_len(len))?;
        Ok(file)
    }

    pub fn unlink(&self, id: FileId) -> io::Result<()> {
        fs::remove_file(self.path(id))
    }

    pub fn clear(&self) -> io::Result<()> {
        self.memory.clear().and(self.spilled.clear())
    }
}

/// Locks the directory, having made sure that it is a cache of ours and holds nothing else that
/// tidying the disk tier would destroy.
fn lock_format(cache_dir: &Path) -> Result<File> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(cache_dir)?;
    let (marker, splits) = (cache_dir.join("FORMAT"), cache_dir.join(SPLITS));
    let refuse = |why| Kind::Invalid.because(format_args!("{why}; choose another --cache-dir"));
    if splits.exists() && !marker.exists() {
        return Err(refuse("it has a 'splits' that MemLoop did not make"));
    }
    let mut how = OpenOptions::new();
    how.read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let mut file = how.open(marker)?;
    if file.metadata()?.uid() != Caller::this_process().uid {
        return Err(refuse("it belongs to another user"));
    }
    file.try_lock().map_err(|error| match error {
        fs::TryLockError::WouldBlock => refuse("another MemLoop mount is using it"),
        fs::TryLockError::Error(error) => Error::from(error),
    })?;
    let mut format = Vec::new();
    file.read_to_end(&mut format)?;
    if format.is_empty() {
        file.write_all(FORMAT.as_bytes())?;
    } else if format != FORMAT.as_bytes() {
        return Err(refuse("its FORMAT is not one that this version of MemLoop knows"));
    }
    Ok(file)
}
