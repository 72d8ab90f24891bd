//! Where cached bytes are kept: one sparse file for each entry in each tier, with every split at
//! its own offset, so that the kernel can read a complete file directly.
//!
//! The cache directory holds `FORMAT` (the layout's version, and the lock that keeps a second
//! daemon out), `splits/` (the disk tier, which `roll` lists) and `memloop-scratch/` (what `scratch/` has
//! spilled, which is emptied at start and at exit). `bypass` and the store keep notes there too.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use memloop_proto::{ContentKey, Tier};
use rustix::fs::FallocateFlags;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags};

use super::ledger::EntryId;
use crate::{Caller, Error, Kind, Result, sys};

const FORMAT: &str = "memloop cache 1\n";
const SPLITS: &str = "splits";
const SPILLED: &str = "memloop-scratch";
pub const PAGE: u64 = 4096;
const HUGE_PAGE: u64 = 2 << 20;
const COPY_SIZE: u64 = 256 << 10;

/// The space that `bytes` take up.
pub fn allocated(bytes: u64) -> u64 {
    bytes.next_multiple_of(PAGE)
}

/// The disk space that an earlier daemon's splits take up in a cache directory.
pub fn left_on_disk(cache_dir: &Path) -> u64 {
    let files = fs::read_dir(cache_dir.join(SPLITS)).into_iter().flatten().flatten();
    files.flat_map(|file| file.metadata()).map(|metadata| metadata.blocks() * 512).sum()
}

/// Frees a range. From then on it reads as zeros, so nothing may have it open.
pub fn punch(file: &File, range: Range<u64>) -> io::Result<()> {
    let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    Ok(rustix::fs::fallocate(file, flags, range.start, range.end - range.start)?)
}

/// Returns the range's checksum, and copies it to the same place in `to` if there is one.
pub fn scan(from: &File, to: Option<&File>, range: Range<u64>) -> io::Result<u32> {
    let mut buffer = vec![0; COPY_SIZE.min(range.end - range.start) as usize];
    let mut checksum = 0;
    for offset in range.clone().step_by(COPY_SIZE as usize) {
        let chunk = &mut buffer[..COPY_SIZE.min(range.end - offset) as usize];
        from.read_exact_at(chunk, offset)?;
        checksum = crc32c::crc32c_append(checksum, chunk);
        to.map_or(Ok(()), |to| to.write_all_at(chunk, offset))?;
    }
    Ok(checksum)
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
        match fs::remove_dir_all(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => fs::DirBuilder::new().mode(0o700).create(&path)?,
        }
        Ok(Area { path, mount: None })
    }

    fn clear(&self) {
        if self.mount.is_none()
            && let Err(error) = fs::remove_dir_all(&self.path)
        {
            tracing::warn!("cannot remove {}: {error}", self.path.display());
        }
    }
}

pub struct Tiers {
    memory: Area,
    /// Faster, but a huge page would straddle two splits unless they are multiples of its size.
    huge_memory: Option<Area>,
    pub splits: PathBuf,
    spilled: Area,
    /// Whether the disk's filesystem can tell that a file is still mapped.
    disk_detects_use: bool,
    _lock: File,
}

impl Tiers {
    pub fn open(cache_dir: &Path, memory_limit: u64) -> Result<Tiers> {
        Self::set_up(cache_dir, memory_limit).map_err(|error| {
            error.during(format_args!("the cache directory {}", cache_dir.display()))
        })
    }

    fn set_up(cache_dir: &Path, memory_limit: u64) -> Result<Tiers> {
        let lock = claim(cache_dir)?;
        let memory = Area::tmpfs("never", memory_limit).or_else(|_| {
            let id = ContentKey::of(&cache_dir.canonicalize()?.to_string_lossy());
            Area::emptied(format!("/dev/shm/memloop-{id}").into())
        })?;
        let splits = cache_dir.join(SPLITS);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&splits)?;
        Ok(Tiers {
            memory,
            huge_memory: Area::tmpfs("within_size", memory_limit).ok(),
            splits,
            spilled: Area::emptied(cache_dir.join(SPILLED))?,
            disk_detects_use: sys::open_elsewhere(&lock).is_ok(),
            _lock: lock,
        })
    }

    /// Whether the tier's files may be handed to the kernel.
    pub fn can_expose(&self, tier: Tier) -> bool {
        tier == Tier::Memory || self.disk_detects_use
    }

    fn path(&self, entry: EntryId, tier: Tier, block_size: u64) -> PathBuf {
        let huge = self.huge_memory.as_ref().filter(|_| block_size.is_multiple_of(HUGE_PAGE));
        let area =
            if tier == Tier::Disk { &self.splits } else { &huge.unwrap_or(&self.memory).path };
        area.join(entry.0.to_string())
    }

    /// Where a file of `scratch/` keeps its bytes in a tier.
    pub fn scratch_path(&self, number: u64, tier: Tier) -> PathBuf {
        let area = if tier == Tier::Disk { &self.spilled } else { &self.memory };
        area.path.join(format!("scratch-{number}"))
    }

    pub fn file(&self, entry: EntryId, tier: Tier, block_size: u64, new: bool) -> io::Result<File> {
        let path = self.path(entry, tier, block_size);
        OpenOptions::new().read(true).write(true).create(new).mode(0o600).open(path)
    }

    pub fn unlink(&self, entry: EntryId, tier: Tier, block_size: u64) -> io::Result<()> {
        fs::remove_file(self.path(entry, tier, block_size))
    }

    pub fn clear(&self) {
        self.memory.clear();
        self.spilled.clear();
    }
}

/// Locks the directory, having made sure that it is a cache of ours and holds nothing else that
/// tidying the disk tier would destroy.
fn claim(cache_dir: &Path) -> Result<File> {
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
