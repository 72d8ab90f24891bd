//! A plain directory as the store. The kernel checks each call under the caller's own ids.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use memloop_proto::ContentKey;
use rustix::fs::{Access, AtFlags, CWD, RenameFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::thread::{Gid, Uid, set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use scopeguard::ScopeGuard;
use tokio::runtime::Handle;

use super::{
    Attr, Bookmark, Changes, FileKind, Layout, Listed, Listing, NewMode, Sink, Source, Store,
    StoreOptions, Target, Usage, Version,
};
use crate::{Caller, Error, Kind, Result};

/// Long enough for an `fsync` of gigabytes.
const DEADLINE: Duration = Duration::from_secs(180);
const DEFAULT_BLOCK_SIZE: u64 = 16 << 20;
const READ_SIZE: u64 = 1 << 20;
const LISTING_PAGE: usize = 1024;
/// Before Linux 6.13, two changes this close together may get the same timestamps.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct DirStore {
    directory: Arc<Path>,
    uri: String,
    block_size: u64,
}

impl DirStore {
    pub fn new(path: &Path, options: &StoreOptions) -> Result<Self> {
        let directory = path
            .canonicalize()
            .map_err(|e| Error::from(e).during(format_args!("the store {}", path.display())))?;
        let block_size = options.block_size.unwrap_or(DEFAULT_BLOCK_SIZE);
        Ok(DirStore {
            uri: directory.display().to_string(),
            directory: directory.into(),
            block_size,
        })
    }

    async fn at<T: Send + 'static>(
        &self,
        who: &Caller,
        path: &Path,
        call: impl FnOnce(PathBuf) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.directory.join(path);
        as_caller(who, move || call(path)).await
    }

    async fn sink(&self, who: &Caller, path: &Path, how: OpenOptions) -> Result<Box<dyn Sink>> {
        let (file, metadata) = self.at(who, path, |path| open_regular(&path, how)).await?;
        let layout = Layout { len: metadata.len(), block_size: self.block_size };
        let target = Target { file_id: metadata.ino(), layout };
        Ok(self.sink_on(file, who, target, key_of(&metadata)))
    }

    fn sink_on(&self, file: File, who: &Caller, target: Target, key: ContentKey) -> Box<dyn Sink> {
        let (file, store) = (scopeguard::guard(Arc::new(file), close as _), self.directory.clone());
        Box::new(DirSink { file, store, who: who.clone(), target, own: Some(key) })
    }

    async fn open_again(
        &self,
        who: &Caller,
        bookmark: &Bookmark,
        file_id: u64,
        how: OpenOptions,
    ) -> Result<(File, Metadata)> {
        let below = bookmark.path.strip_prefix("/").map_err(|_| Kind::Stale)?;
        let opened = self.at(who, below, |path| open_regular(&path, how)).await?;
        if opened.1.ino() == file_id { Ok(opened) } else { Err(Kind::Stale.into()) }
    }
}

/// Where an open file is now.
fn bookmark_of(file: &File, store: &Path) -> Bookmark {
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default();
    let path = real.strip_prefix(store).map(|below| Path::new("/").join(below));
    Bookmark { path: path.unwrap_or_default(), ..Bookmark::default() }
}

/// The directory may be on a file server that is down.
async fn blocking<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let late = |_| Kind::TimedOut.because(format_args!("the store did not answer in {DEADLINE:?}"));
    Ok(tokio::time::timeout(DEADLINE, tokio::task::spawn_blocking(call)).await.map_err(late)??)
}

/// Runs `call` on a thread that has the caller's ids.
async fn as_caller<T: Send + 'static>(
    who: &Caller,
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let who = who.clone();
    blocking(move || {
        let _ids = (!who.is_operator()).then(|| BorrowedIds::of(&who)).transpose()?;
        call()
    })
    .await?
}

struct BorrowedIds {
    own_groups: Vec<Gid>,
}

impl BorrowedIds {
    fn of(who: &Caller) -> Result<Self> {
        let groups: Vec<_> = who.groups().into_iter().map(Gid::from_raw).collect();
        let borrowed = BorrowedIds { own_groups: rustix::process::getgroups()? };
        set_thread_groups(&groups)?;
        set_thread_res_gid(None, Gid::from_raw(who.gid), None)?;
        set_thread_res_uid(None, Uid::from_raw(who.uid), None)?;
        Ok(borrowed)
    }
}

impl Drop for BorrowedIds {
    fn drop(&mut self) {
        let own = Caller::this_process();
        let restored = set_thread_res_uid(None, Uid::from_raw(own.uid), None)
            .and_then(|()| set_thread_res_gid(None, Gid::from_raw(own.gid), None))
            .and_then(|()| set_thread_groups(&self.own_groups));
        if let Err(error) = restored {
            tracing::error!("cannot take back the daemon's own ids: {error}");
        }
    }
}

/// The daemon has no umask, so the caller's is applied here, where the kernel would apply it.
fn mode_at(path: &Path, mode: NewMode) -> u32 {
    let default_acl =
        |parent| rustix::fs::getxattr(parent, "system.posix_acl_default", &mut [0; 0]);
    let has_default_acl = path.parent().is_some_and(|parent| default_acl(parent).is_ok());
    if has_default_acl { mode.wanted } else { mode.masked() }.into()
}

fn open_regular(path: &Path, mut how: OpenOptions) -> Result<(File, Metadata)> {
    // O_NONBLOCK, lest a FIFO that has taken the file's place block the open.
    let file = how.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    match kind_of(metadata.file_type())? {
        FileKind::Directory => Err(Kind::IsDirectory.into()),
        _ => Ok((file, metadata)),
    }
}

fn kind_of(kind: fs::FileType) -> Result<FileKind> {
    match kind {
        kind if kind.is_file() => Ok(FileKind::File),
        kind if kind.is_dir() => Ok(FileKind::Directory),
        kind if kind.is_symlink() => Ok(FileKind::Symlink),
        _ => Err(Kind::Unsupported.because("devices, sockets and FIFOs are not served")),
    }
}

fn attr_of(metadata: &Metadata) -> Result<Attr> {
    Ok(Attr {
        kind: kind_of(metadata.file_type())?,
        len: metadata.len(),
        mode: (metadata.mode() & 0o7777) as u16,
        uid: metadata.uid(),
        gid: metadata.gid(),
        mtime: metadata.modified()?,
        atime: metadata.accessed()?,
    })
}

fn timespec(time: Option<SystemTime>) -> Timespec {
    let Some(time) = time else { return Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT } };
    let nanos = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    const SECOND: i128 = 1_000_000_000;
    Timespec { tv_sec: nanos.div_euclid(SECOND) as _, tv_nsec: nanos.rem_euclid(SECOND) as _ }
}

#[async_trait]
impl Store for DirStore {
    fn uri(&self) -> &str {
        &self.uri
    }

    fn root(&self) -> &Path {
        Path::new("/")
    }

    fn keys_survive_rename(&self) -> bool {
        false
    }

    async fn stat(&self, who: &Caller, path: &Path) -> Result<Attr> {
        self.at(who, path, |path| attr_of(&fs::symlink_metadata(path)?)).await
    }

    async fn check_access(&self, who: &Caller, path: &Path, access: Access) -> Result<()> {
        let check = move |path| Ok(rustix::fs::accessat(CWD, path, access, AtFlags::EACCESS)?);
        self.at(who, path, check).await
    }

    async fn read_link(&self, who: &Caller, path: &Path) -> Result<PathBuf> {
        self.at(who, path, |path| Ok(fs::read_link(path)?)).await
    }

    async fn list(&self, who: &Caller, path: &Path) -> Result<Listing> {
        let entries = self.at(who, path, |path| Ok(fs::read_dir(path)?)).await?;
        let pages = stream::try_unfold(entries, async |mut entries| {
            blocking(move || {
                let read =
                    entries.by_ref().take(LISTING_PAGE).collect::<std::io::Result<Vec<_>>>()?;
                let served = |entry: &fs::DirEntry| {
                    let kind = kind_of(entry.file_type().ok()?).ok()?;
                    Some(Ok(Listed { name: entry.file_name(), kind, stamp: None }))
                };
                let page: Vec<_> = read.iter().filter_map(served).collect();
                Ok::<_, Error>((!read.is_empty()).then(|| (stream::iter(page), entries)))
            })
            .await?
        });
        Ok(pages.try_flatten().boxed())
    }

    async fn usage(&self) -> Result<Usage> {
        let statvfs = |path| Ok(rustix::fs::statvfs(path)?);
        let fs = self.at(Caller::this_process(), Path::new(""), statvfs).await?;
        Ok(Usage { total_bytes: fs.f_blocks * fs.f_frsize, free_bytes: fs.f_bavail * fs.f_frsize })
    }

    async fn open(&self, who: &Caller, path: &Path) -> Result<Arc<dyn Source>> {
        let (store, block_size) = (self.directory.clone(), self.block_size);
        self.at(who, path, move |path| {
            let (file, metadata) = open_regular(&path, OpenOptions::new().read(true).clone())?;
            DirSource::of(file, store, &metadata, block_size)
        })
        .await
    }

    async fn reopen(&self, bookmark: &Bookmark, version: Version) -> Result<Arc<dyn Source>> {
        let how = OpenOptions::new().read(true).clone();
        let (file, metadata) =
            self.open_again(Caller::this_process(), bookmark, version.file_id, how).await?;
        let (file, store) = (Arc::new(file), self.directory.clone());
        Ok(Arc::new(DirSource { file, store, version, changed: ctime(&metadata) }))
    }

    async fn reopen_sink(
        &self,
        who: &Caller,
        at: &Bookmark,
        target: Target,
    ) -> Result<Box<dyn Sink>> {
        let how = OpenOptions::new().append(true).clone();
        // The daemon needs no permission that the user has lost since, but NFS may squash it.
        let again = |who| self.open_again(who, at, target.file_id, how.clone());
        let (file, metadata) = match again(Caller::this_process()).await {
            Err(error) if error.kind == Kind::Denied => again(who).await?,
            opened => opened?,
        };
        Ok(self.sink_on(file, who, target, key_of(&metadata)))
    }

    async fn open_sink(&self, who: &Caller, path: &Path) -> Result<Box<dyn Sink>> {
        self.sink(who, path, OpenOptions::new().append(true).clone()).await
    }

    async fn create(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<Box<dyn Sink>> {
        let mode = self.at(who, path, move |path| Ok(mode_at(&path, mode))).await?;
        let how = OpenOptions::new().append(true).create_new(true).mode(mode).clone();
        self.sink(who, path, how).await
    }

    async fn mkdir(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<()> {
        let make =
            move |path: PathBuf| fs::DirBuilder::new().mode(mode_at(&path, mode)).create(path);
        self.at(who, path, move |path| Ok(make(path)?)).await
    }

    async fn remove(&self, who: &Caller, path: &Path, kind: FileKind) -> Result<()> {
        let flags = if kind == FileKind::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        self.at(who, path, move |path| Ok(rustix::fs::unlinkat(CWD, path, flags)?)).await
    }

    async fn rename(&self, who: &Caller, from: &Path, to: &Path, replace: bool) -> Result<()> {
        let to = self.directory.join(to);
        let flags = if replace { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
        self.at(who, from, move |from| Ok(rustix::fs::renameat_with(CWD, from, CWD, to, flags)?))
            .await
    }

    async fn change(&self, who: &Caller, path: &Path, changes: Changes) -> Result<()> {
        self.at(who, path, move |path| {
            if changes.uid.is_some() || changes.gid.is_some() {
                std::os::unix::fs::lchown(&path, changes.uid, changes.gid)?;
            }
            if let Some(mode) = changes.mode {
                fs::set_permissions(&path, fs::Permissions::from_mode(mode.into()))?;
            }
            let times = Timestamps {
                last_access: timespec(changes.atime),
                last_modification: timespec(changes.mtime),
            };
            Ok(rustix::fs::utimensat(CWD, &path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
        })
        .await
    }
}

struct DirSource {
    file: Arc<File>,
    store: Arc<Path>,
    version: Version,
    changed: SystemTime,
}

fn ctime(m: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(m.ctime().max(0) as u64, m.ctime_nsec() as u32)
}

fn key_of(m: &Metadata) -> ContentKey {
    let identity = (m.dev(), m.ino(), m.len(), m.mtime(), m.mtime_nsec());
    ContentKey::of(&format!("dir:{identity:?}:{:?}", ctime(m)))
}

impl DirSource {
    fn of(file: File, store: Arc<Path>, m: &Metadata, block_size: u64) -> Result<Arc<dyn Source>> {
        let version = Version {
            key: key_of(m),
            file_id: m.ino(),
            layout: Layout { len: m.len(), block_size },
            cacheable: true,
            attr: attr_of(m)?,
        };
        Ok(Arc::new(DirSource { file: Arc::new(file), store, version, changed: ctime(m) }))
    }

    async fn metadata(&self) -> Result<Metadata> {
        let file = self.file.clone();
        Ok(blocking(move || file.metadata()).await??)
    }
}

#[async_trait]
impl Source for DirSource {
    fn version(&self) -> &Version {
        &self.version
    }

    fn bookmark(&self) -> Bookmark {
        bookmark_of(&self.file, &self.store)
    }

    async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        // Once the clock has moved on, any further change must alter the key.
        if let Some(wait) = self.changed.elapsed().ok().and_then(|age| CLOCK_TICK.checked_sub(age))
        {
            tokio::time::sleep(wait).await;
        }
        let (file, end) = (self.file.clone(), range.end);
        let chunks = stream::iter(range.step_by(READ_SIZE as usize)).then(move |offset| {
            let file = file.clone();
            let read = move || {
                let mut chunk = vec![0; READ_SIZE.min(end - offset) as usize];
                file.read_exact_at(&mut chunk, offset)?;
                Ok(Bytes::from(chunk))
            };
            async { blocking(read).await? }
        });
        Ok(chunks.boxed())
    }

    /// Ignores ctime, which a rename changes too. What is read meanwhile is cached under the old
    /// key, and no later open arrives at that.
    async fn check(&self) -> Result<()> {
        let now = attr_of(&self.metadata().await?)?;
        let same = (now.len, now.mtime) == (self.version.attr.len, self.version.attr.mtime);
        if same { Ok(()) } else { Err(Kind::Stale.because("the file changed while it was open")) }
    }

    fn holds_descriptor(&self) -> bool {
        true
    }

    async fn is_gone(&self) -> bool {
        self.metadata().await.is_ok_and(|now| now.nlink() == 0) || self.check().await.is_err()
    }
}

/// On NFS a close waits for the file's last writes.
fn close(file: Arc<File>) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn_blocking(move || drop(file));
    }
}

struct DirSink {
    file: ScopeGuard<Arc<File>, fn(Arc<File>)>,
    store: Arc<Path>,
    who: Caller,
    target: Target,
    /// The file's key after this sink's last call, unless another has changed it since `begin`.
    own: Option<ContentKey>,
}

impl DirSink {
    async fn with_file<T: Send + 'static>(
        &self,
        call: impl FnOnce(&File) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.file.clone();
        as_caller(&self.who, move || Ok(call(&file)?)).await
    }
}

#[async_trait]
impl Sink for DirSink {
    fn target(&self) -> Target {
        self.target
    }

    fn bookmark(&self) -> Bookmark {
        bookmark_of(&self.file, &self.store)
    }

    async fn begin(&mut self, _expected_len: u64) -> Result<u64> {
        let metadata = self.with_file(File::metadata).await?;
        self.own = Some(key_of(&metadata));
        Ok(metadata.len())
    }

    async fn write(&mut self, data: Bytes) -> Result<()> {
        let write = move |mut file: &File| {
            let before = file.metadata()?;
            file.write_all(&data)?;
            Ok((before, file.metadata()?))
        };
        let (before, after) = self.with_file(write).await?;
        self.own = (self.own == Some(key_of(&before))).then(|| key_of(&after));
        Ok(())
    }

    async fn commit(&mut self, durable: bool) -> Result<()> {
        if durable { self.with_file(File::sync_data).await } else { Ok(()) }
    }

    async fn abandon(&mut self) {}

    async fn truncate(&mut self, len: u64) -> Result<()> {
        self.with_file(move |file| file.set_len(len)).await
    }

    async fn source(&self) -> Result<Arc<dyn Source>> {
        let reopen = |file: &File| {
            let file = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
            file.metadata().map(|metadata| (file, metadata))
        };
        let (file, metadata) = self.with_file(reopen).await?;
        DirSource::of(file, self.store.clone(), &metadata, self.target.layout.block_size)
    }

    fn vouches_for(&self, version: &Version) -> bool {
        self.own == Some(version.key)
    }
}
