//! Between `fuser`'s types and the filesystem's.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use fuser::{
    FileAttr, FileHandle, FileType, FopenFlags, Generation, INodeNo, ReplyAttr, ReplyEmpty,
    ReplyEntry, ReplyOpen, ReplyStatfs, Request, TimeOrNow,
};

use crate::fs::{FileSystem, Ino, Opened, Route, Stat};
use crate::store::{FileKind, NewMode, Usage};
use crate::{Caller, Error, Kind, Result};

/// What programs take as the best size for one read or write.
pub const IO_SIZE: u32 = 1 << 20;
const STATFS_UNIT: u32 = 4096;

pub fn caller(request: &Request) -> Caller {
    // The ids are absent only on an idmapped mount, which this filesystem does not allow.
    let (uid, gid) = (request.uid().unwrap_or(u32::MAX), request.gid().unwrap_or(u32::MAX));
    Caller { uid, gid, pid: request.pid(), alias: None }
}

/// The kernel carries only a number, so the reason goes to the log.
pub fn errno(error: Error) -> fuser::Errno {
    match error.kind {
        Kind::Store | Kind::TimedOut | Kind::Unsupported | Kind::Busy => tracing::warn!("{error}"),
        _ => tracing::debug!("{error}"),
    }
    fuser::Errno::from_i32(error.kind.errno())
}

pub fn file_type(kind: FileKind) -> FileType {
    match kind {
        FileKind::File => FileType::RegularFile,
        FileKind::Directory => FileType::Directory,
        FileKind::Symlink => FileType::Symlink,
    }
}

/// In the answer to a lookup, `ino` is the kernel's name for the inode; elsewhere it is `st_ino`.
pub fn file_attr(ino: Ino, Stat { attr, is_unlinked, .. }: &Stat) -> FileAttr {
    FileAttr {
        ino: INodeNo(ino.0),
        size: attr.len,
        blocks: attr.len.div_ceil(512),
        atime: attr.atime,
        mtime: attr.mtime,
        ctime: attr.mtime,
        crtime: attr.mtime,
        kind: file_type(attr.kind),
        perm: attr.mode,
        // For a directory, 1 tells `find` that the number of subdirectories is unknown.
        nlink: (!is_unlinked).into(),
        uid: attr.uid,
        gid: attr.gid,
        rdev: 0,
        blksize: IO_SIZE,
        flags: 0,
    }
}

fn ttl(fs: &FileSystem, stat: &Stat) -> Duration {
    if stat.is_volatile { Duration::ZERO } else { fs.metadata_ttl }
}

pub fn reply_attr(fs: &FileSystem, reply: ReplyAttr, stat: &Stat) {
    reply.attr(&ttl(fs, stat), &file_attr(stat.number, stat));
}

pub fn mode(bits: u32) -> u16 {
    (bits & 0o7777) as u16
}

pub fn new_mode(wanted: u32, umask: u32) -> NewMode {
    NewMode { wanted: mode(wanted), umask: mode(umask) }
}

pub fn time(time: TimeOrNow) -> SystemTime {
    match time {
        TimeOrNow::SpecificTime(time) => time,
        TimeOrNow::Now => SystemTime::now(),
    }
}

pub fn reply_empty(reply: ReplyEmpty, outcome: Result<()>) {
    match outcome {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(errno(error)),
    }
}

pub fn reply_statfs(reply: ReplyStatfs, usage: Usage, files: u64, free_files: u64) {
    let [total, free] = [usage.total_bytes, usage.free_bytes].map(|n| n / u64::from(STATFS_UNIT));
    reply.statfs(total, free, free, files, free_files, STATFS_UNIT, 255, STATFS_UNIT);
}

pub fn reply_entry(fs: &FileSystem, reply: ReplyEntry, outcome: Result<(Ino, Stat)>) {
    match outcome {
        Ok((ino, stat)) => {
            let entry_ttl = match ino {
                Ino::DATA | Ino::HIDDEN | Ino::CONTROL => Duration::from_secs(3600),
                _ if ino.is_in_store() => ttl(fs, &stat),
                _ => Duration::ZERO,
            };
            // `data/` is looked up from memory, so those attributes may be old.
            let attr_ttl = if ino == Ino::DATA { Duration::ZERO } else { ttl(fs, &stat) };
            reply.entry_with_ttls(&attr_ttl, &entry_ttl, &file_attr(ino, &stat), Generation(0));
        }
        Err(error) => reply.error(errno(error)),
    }
}

pub fn open_flags(route: &Route) -> FopenFlags {
    let direct = FopenFlags::FOPEN_DIRECT_IO;
    match route {
        Route::Kernel(_) | Route::PageCache { is_kept: false } => FopenFlags::FOPEN_NOFLUSH,
        Route::PageCache { .. } => FopenFlags::FOPEN_NOFLUSH | FopenFlags::FOPEN_KEEP_CACHE,
        Route::Direct => direct | FopenFlags::FOPEN_NOFLUSH,
        Route::Write => direct,
        Route::Stream => direct | FopenFlags::FOPEN_NOFLUSH | FopenFlags::FOPEN_STREAM,
    }
}

pub fn reply_open(fs: &FileSystem, ino: Ino, reply: ReplyOpen, opened: Opened) {
    let (handle, mut flags) = (FileHandle(opened.handle.0), open_flags(&opened.route));
    if let Route::Kernel(backing) = &opened.route {
        let register = || {
            let registered = fs.notifier.get()?.register(backing.guard.file());
            let refused = |error: &std::io::Error| {
                tracing::warn!("the kernel refused a file for passthrough: {error}");
                let for_good = error.kind() == std::io::ErrorKind::PermissionDenied;
                fs.status.passthrough.fetch_and(!for_good, Relaxed);
            };
            registered.inspect_err(refused).ok()
        };
        if let Some(registration) = backing.registration.get_or_init(register) {
            return crate::sys::fuse::reply_passthrough(reply, handle, flags, registration.id());
        }
        // A ticket shows no length, so the page cache would read nothing from it.
        flags.set(FopenFlags::FOPEN_DIRECT_IO, !ino.is_in_store());
    }
    reply.opened(handle, flags);
}
