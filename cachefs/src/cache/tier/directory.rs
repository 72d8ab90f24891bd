//! Where cached bytes are kept: one sparse file for each entry in each tier, with every split at
//! its own offset, so that the kernel can read a complete file directly.
//!
//! Each disk's cache directory holds `FORMAT` (the layout's version, and the lock that keeps a second
//! daemon out), `splits/` (the disk tier, which `roll` lists) and `memloop-scratch/` (what `scratch/` has
//! spilled, which is emptied at start and at exit). The first one has the node's other notes too.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use memloop_proto::ContentKey;
use serde::{Deserialize, Serialize};

use super::area::{Area, HUGE_PAGE};
use crate::cache::state::{Contents, FileId, FileSpec, Tier};
use crate::{Caller, Error, Kind, Result, sys};

const FORMAT: &str = "memloop cache 1\n";
const SPLITS: &str = "splits";
const SPILLED: &str = "memloop-scratch";

/// The disk space that an earlier daemon's splits take up in a cache directory.
pub fn left_on_disk(cache_dir: &Path) -> u64 {
    let files = fs::read_dir(cache_dir.join(SPLITS)).into_iter().flatten().flatten();
    files.flat_map(|file| file.metadata()).map(|metadata| metadata.blocks() * 512).sum()
}

/// Why the disk of a cache directory cannot be used, if it has failed. Wrong settings are not its
/// failure. It may hang.
pub fn failure_of(cache_dir: &Path) -> Option<Error> {
    let failures = [libc::EIO, libc::EROFS, libc::ENODEV, libc::ENXIO, libc::EUCLEAN].map(Kind::Os);
    let listed = lock_format(cache_dir).and_then(|_| Ok(fs::read_dir(cache_dir.join(SPLITS))?));
    listed.err().filter(|error| failures.contains(&error.kind))
}

/// One cache disk.
struct Disk {
    cache_dir: PathBuf,
    splits: PathBuf,
    /// It is made with its first file, so that a full disk does not keep the daemon from starting.
    spilled: Area,
    /// Whether its filesystem can tell that a file is still mapped.
    detects_use: bool,
    lock: File,
}

impl Disk {
    fn new(cache_dir: &Path, lock: File, spilled: Area, detects_use: bool) -> Self {
        Disk {
            cache_dir: cache_dir.into(),
            splits: cache_dir.join(SPLITS),
            spilled,
            detects_use,
            lock,
        }
    }

    fn set_up(cache_dir: &Path, lock: File) -> Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(cache_dir.join(SPLITS))?;
        let detects_use = sys::open_elsewhere(&lock).is_ok();
        Ok(Disk::new(cache_dir, lock, Area::emptied(cache_dir.join(SPILLED))?, detects_use))
    }
}

pub struct Directory {
    memory: Area,
    /// Faster, but a huge page would straddle two splits unless they are multiples of its size.
    huge_memory: Option<Area>,
    disks: Vec<Disk>,
}

/// What the next daemon needs besides `Directory::descriptors`.
#[derive(Serialize, Deserialize)]
pub struct Inherited {
    /// Unless the memory tier is a tmpfs of its own.
    memory: Option<PathBuf>,
    has_huge_memory: bool,
    /// Each one's directory, and whether it detects use.
    disks: Vec<(PathBuf, bool)>,
}

impl Directory {
    /// Nothing is emptied until all of `cache_dirs` are locked.
    pub fn lock(cache_dirs: &[PathBuf], memory_limit: u64) -> Result<Directory> {
        let at = |dir: &Path, error: Error| {
            error.during(format_args!("the cache directory {}", dir.display()))
        };
        let locks = cache_dirs.iter().map(|dir| lock_format(dir).map_err(|error| at(dir, error)));
        let locks = locks.collect::<Result<Vec<_>>>()?;
        let disks = cache_dirs.iter().zip(locks);
        let disks =
            disks.map(|(dir, lock)| Disk::set_up(dir, lock).map_err(|error| at(dir, error)));
        let disks = disks.collect::<Result<_>>()?;
        let memory = Area::tmpfs("never", memory_limit).or_else(|_| {
            let id = ContentKey::of(&cache_dirs[0].canonicalize()?.to_string_lossy());
            let area = Area::emptied(format!("/dev/shm/memloop-{id}").into())?;
            fs::DirBuilder::new().mode(0o700).create(&area.path).map(|()| area)
        });
        let memory = memory.map_err(|error| Error::from(error).during("the memory tier"))?;
        Ok(Directory { memory, huge_memory: Area::tmpfs("within_size", memory_limit).ok(), disks })
    }

    pub fn bequeath(&self) -> (Inherited, Vec<BorrowedFd<'_>>) {
        let inherited = Inherited {
            memory: self.memory.mount.is_none().then(|| self.memory.path.clone()),
            has_huge_memory: self.huge_memory.is_some(),
            disks: self.disks.iter().map(|its| (its.cache_dir.clone(), its.detects_use)).collect(),
        };
        let mounts = self.memory_areas().filter_map(|area| Some(area.mount.as_ref()?.as_fd()));
        (inherited, mounts.chain(self.disks.iter().map(|disk| disk.lock.as_fd())).collect())
    }

    /// From what `bequeath` gave. It changes no file, and dropping it none until `take_over`.
    pub fn inherit(
        inherited: Inherited,
        mut descriptors: impl Iterator<Item = OwnedFd>,
        (cache_dirs, memory_limit): (&[PathBuf], u64),
    ) -> Result<Directory> {
        if !inherited.disks.iter().map(|(dir, _)| dir).eq(cache_dirs) {
            return Err(
                Kind::Invalid.because("the cache directories have changed, which takes an unmount")
            );
        }
        let mut next = || descriptors.next().ok_or(Kind::BadHandle);
        let memory =
            inherited.memory.map_or_else(|| next().map(Area::on), |at| Ok(Area::at(at)))?;
        let huge_memory = inherited.has_huge_memory.then(|| next().map(Area::on)).transpose()?;
        let disks = inherited.disks.into_iter().map(|(dir, detects_use)| {
            Ok(Disk::new(&dir, next()?.into(), Area::at(dir.join(SPILLED)), detects_use))
        });
        let directory = Directory { memory, huge_memory, disks: disks.collect::<Result<_>>()? };
        let grown = directory.memory_areas().try_for_each(|area| area.make_room_for(memory_limit));
        grown.map_err(|error| Error::from(error).during("cannot enlarge the memory tier"))?;
        Ok(directory)
    }

    pub fn take_over(&self) {
        self.areas().for_each(Area::take_over);
    }

    fn memory_areas(&self) -> impl Iterator<Item = &Area> {
        [&self.memory].into_iter().chain(&self.huge_memory)
    }

    fn areas(&self) -> impl Iterator<Item = &Area> {
        self.memory_areas().chain(self.disks.iter().map(|disk| &disk.spilled))
    }

    fn disk(&self, tier: Tier) -> &Disk {
        &self.disks[tier.index() - 1]
    }

    /// Whether the tier's files may be handed to the kernel.
    pub fn is_exposable(&self, tier: Tier) -> bool {
        !tier.is_disk() || self.disk(tier).detects_use
    }

    pub fn cache_dir(&self, disk: Tier) -> &Path {
        &self.disk(disk).cache_dir
    }

    pub fn splits(&self, disk: Tier) -> &Path {
        &self.disk(disk).splits
    }

    fn path(&self, FileId { tier, number, contents }: FileId) -> PathBuf {
        let area = match (tier, contents, &self.huge_memory) {
            (Tier::Disk(_), Contents::Scratch, _) => &self.disk(tier).spilled.path,
            (Tier::Disk(_), Contents::Splits { .. }, _) => self.splits(tier),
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
        if create.is_some() && id.tier.is_disk() && id.contents == Contents::Scratch {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.disk(id.tier).spilled.path)?;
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

    /// Deletes what does not outlast the mount.
    pub fn clear(&self, tier: Tier) -> io::Result<()> {
        if tier.is_disk() { &self.disk(tier).spilled } else { &self.memory }.clear()
    }
}

/// Locks the directory, having made sure that it is a cache of ours and holds nothing else that
/// tidying the disk tier would destroy.
pub fn lock_format(cache_dir: &Path) -> Result<File> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(cache_dir)?;
    let (marker, splits) = (cache_dir.join("FORMAT"), cache_dir.join(SPLITS));
    let refuse = |why| Kind::Invalid.because(format_args!("{why}; choose another"));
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
