//! A program's system calls, as the requests that the kernel makes of them. It caches nothing.

use std::ffi::OsStr;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use rustix::fs::OFlags;

use crate::fs::{FileSystem, HandleId, Ino, Opened, Route, Stat};
use crate::store::{Changes, FileKind, NewMode};
use crate::{Caller, Kind, Result};

pub const READ: OFlags = OFlags::RDONLY;
pub const APPEND: OFlags = OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::APPEND);
pub const OVERWRITE: OFlags = OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::TRUNC);

const MODE: NewMode = NewMode { wanted: 0o666, umask: 0o022 };
/// Not a divisor of a block, so that reads straddle splits.
const READ_BYTES: u32 = 5000;

#[derive(Clone)]
pub struct Process {
    pub fs: Arc<FileSystem>,
    pub who: Caller,
}

pub struct File {
    process: Process,
    ino: Ino,
    handle: HandleId,
    appends: bool,
    /// The kernel's own reference to the cached file, for passthrough.
    backing: Option<std::fs::File>,
    pub position: u64,
}

impl Process {
    pub async fn look_up(&self, mut at: Ino, path: &str) -> Result<Ino> {
        for name in path.split_terminator('/') {
            at = self.fs.lookup(&self.who, at, name.as_ref()).await?.0;
        }
        Ok(at)
    }

    async fn parent_of<'a>(&self, at: Ino, path: &'a str) -> Result<(Ino, &'a OsStr)> {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok((self.look_up(at, directory).await?, name.as_ref()))
    }

    pub async fn open(&self, path: &str, flags: OFlags) -> Result<File> {
        self.open_at(Ino::DATA, path, flags).await
    }

    /// After `ESTALE` the kernel tries once more.
    pub async fn open_at(&self, at: Ino, path: &str, flags: OFlags) -> Result<File> {
        match self.try_open(at, path, flags).await {
            Err(error) if error.kind == Kind::Stale => self.try_open(at, path, flags).await,
            outcome => outcome,
        }
    }

    async fn try_open(&self, at: Ino, path: &str, flags: OFlags) -> Result<File> {
        let (fs, who, (parent, name)) = (&self.fs, &self.who, self.parent_of(at, path).await?);
        let ino = match fs.lookup(who, parent, name).await {
            Err(error) if error.kind == Kind::NotFound && flags.contains(OFlags::CREATE) => {
                let (ino, _, opened) = fs.create(who, parent, name, MODE, flags).await?;
                return Ok(self.file(ino, opened, flags));
            }
            found => found?.0,
        };
        // Others may come between the two requests.
        tokio::task::yield_now().await;
        let file = self.file(ino, fs.open(who, ino, flags).await?, flags);
        if flags.contains(OFlags::TRUNC)
            && let Err(error) = fs.set_attributes(who, ino, None, Some(0), Changes::default()).await
        {
            return fs.release(ino, file.handle).await.and(Err(error));
        }
        Ok(file)
    }

    fn file(&self, ino: Ino, Opened { handle, route }: Opened, flags: OFlags) -> File {
        let backing = match route {
            Route::Kernel(backing) => {
                let path = format!("/proc/self/fd/{}", backing.guard.file().as_raw_fd());
                Some(std::fs::File::open(path).unwrap())
            }
            _ => None,
        };
        let appends = flags.contains(OFlags::APPEND);
        File { process: self.clone(), ino, handle, appends, backing, position: 0 }
    }

    pub async fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.open(path, READ).await?.read_and_close().await
    }

    pub async fn write(&self, path: &str, flags: OFlags, bytes: &[u8]) -> Result<()> {
        let mut file = self.open(path, flags).await?;
        let written = file.write(bytes).await;
        written.and(file.close().await)
    }

    pub async fn mkdir(&self, path: &str) -> Result<Ino> {
        let (parent, name) = self.parent_of(Ino::DATA, path).await?;
        Ok(self.fs.mkdir(&self.who, parent, name, NewMode { wanted: 0o777, umask: 0 }).await?.0)
    }

    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = (self.parent_of(Ino::DATA, from), self.parent_of(Ino::DATA, to));
        self.fs.rename(&self.who, from.await?, to.await?, true).await
    }

    pub async fn unlink(&self, path: &str) -> Result<()> {
        let (parent, name) = self.parent_of(Ino::DATA, path).await?;
        self.fs.remove(&self.who, parent, name, FileKind::File).await
    }

    pub async fn chmod(&self, path: &str, mode: u16) -> Result<Stat> {
        let changes = Changes { mode: Some(mode), ..Changes::default() };
        let ino = self.look_up(Ino::DATA, path).await?;
        self.fs.set_attributes(&self.who, ino, None, None, changes).await
    }
}

impl File {
    pub fn is_passthrough(&self) -> bool {
        self.backing.is_some()
    }

    pub async fn stat(&self) -> Result<Stat> {
        self.process.fs.attributes(&self.process.who, self.ino, Some(self.handle)).await
    }

    /// The next few bytes; none at the end.
    pub async fn read(&mut self) -> Result<Vec<u8>> {
        let Process { fs, who } = &self.process;
        let bytes = match &self.backing {
            Some(backing) => {
                let mut bytes = vec![0; READ_BYTES as usize];
                let count = backing.read_at(&mut bytes, self.position)?;
                bytes.truncate(count);
                bytes
            }
            None => fs.read(who, (self.ino, self.handle), self.position, READ_BYTES, false).await?,
        };
        self.position += bytes.len() as u64;
        Ok(bytes)
    }

    /// Up to the length that `fstat` gives, as `tail` does.
    pub async fn read_on(&mut self) -> Result<Vec<u8>> {
        let (len, mut all) = (self.stat().await?.attr.len, Vec::new());
        while self.position < len {
            let bytes = self.read().await?;
            assert!(!bytes.is_empty(), "the file ended at {} of {len}", self.position);
            all.extend(bytes);
        }
        Ok(all)
    }

    pub async fn read_and_close(mut self) -> Result<Vec<u8>> {
        let bytes = self.read_on().await;
        self.close().await.and(bytes)
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.appends {
            self.position = self.stat().await?.attr.len;
        }
        for piece in bytes.chunks(READ_BYTES as usize).map(Bytes::copy_from_slice) {
            let (at, len) = (self.position, piece.len() as u64);
            self.process.fs.write((self.ino, self.handle), at, self.appends, piece).await?;
            self.position += len;
        }
        Ok(())
    }

    pub async fn sync(&self) -> Result<()> {
        self.process.fs.sync(self.ino).await
    }

    /// Only the flush can fail a `close`: the kernel does not wait for the release.
    pub async fn close(self) -> Result<()> {
        drop(self.backing);
        let flushed = self.process.fs.flush(self.handle).await;
        let _ = self.process.fs.release(self.ino, self.handle).await;
        flushed
    }
}
