//! The FUSE protocol. This layer only translates: `data` for `fs`, and `scratch` for `scratch`.

mod connection;
mod convert;
mod data;
mod gate;
mod interrupt;
mod notifier;
mod scratch;

use std::ffi::OsStr;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Waker};
use std::time::{Duration, Instant, SystemTime};

use fuser::{
    AccessFlags, BsdFileFlags, Errno, FileHandle, Filesystem, INodeNo, InitFlags, KernelConfig,
    LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory,
    ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, Request, RequestId, TimeOrNow,
    WriteFlags,
};
use rustix::thread::CapabilitySet;
use tokio::runtime::Handle;
use tracing::Instrument;

pub use self::connection::{Connection, Greeting, Session};
use self::gate::Gate;
use crate::SCRATCH_DIR;
use crate::fs::FileSystem;
use crate::scratch::{NodeId, Scratch};

const MAX_WRITE: u32 = 1 << 20;
/// The kernel ends the whole mount when one request takes this long. Every store call has a far
/// shorter deadline, so only a frozen daemon gets here.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);

/// Starts an operation on this thread, and moves it to the runtime only if it has to wait. A hit so
/// costs no thread hop, and a slow call blocks no thread.
fn start(
    runtime: &Handle,
    fs: &FileSystem,
    op: &'static str,
    ino: INodeNo,
    operation: impl Future<Output = ()> + Send + 'static,
) {
    let mut operation =
        Box::pin(operation.instrument(tracing::debug_span!("fuse", op, ino = ino.0)));
    let (_runtime, began) = (runtime.enter(), Instant::now());
    if operation.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
        return fs.operations.observe(op, began);
    }
    let (operations, under_way) = (fs.operations.clone(), fs.under_way.clone());
    runtime.spawn(async move {
        operation.await;
        operations.observe(op, began);
        drop(under_way);
    });
}

/// Sends each request to the half of the mount that has its inode.
struct Frontend {
    data: data::Frontend,
    scratch: scratch::Frontend,
    gate: Arc<Gate>,
    greeting: Arc<OnceLock<Greeting>>,
}

impl Frontend {
    fn new(fs: Arc<FileSystem>, scratch: Arc<Scratch>) -> Self {
        let runtime = Handle::current();
        Frontend {
            scratch: scratch::Frontend { scratch, fs: fs.clone(), runtime: runtime.clone() },
            data: data::Frontend { fs, runtime, waits: Default::default() },
            gate: Arc::default(),
            greeting: Arc::default(),
        }
    }

    fn half(&self, ino: INodeNo) -> &dyn Filesystem {
        if NodeId::of(ino.0).is_some() { &self.scratch } else { &self.data }
    }
}

fn cross(a: INodeNo, b: INodeNo) -> bool {
    NodeId::of(a.0).is_some() != NodeId::of(b.0).is_some()
}

macro_rules! by_inode {
    ($($op:ident($($name:ident: $type:ty),*);)*) => {$(
        fn $op(&self, req: &Request, ino: INodeNo, $($name: $type),*) {
            self.half(ino).$op(req, ino, $($name),*);
        }
    )*};
}

impl Filesystem for Frontend {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> std::io::Result<()> {
        self.greeting.get_or_init(|| Greeting::of(config));
        // After a restart the kernel still goes by what the mount's first daemon chose here.
        // An older kernel lacks some of these, and works without them.
        // FUSE_ATOMIC_O_TRUNC is left out: with it the kernel empties an inode under its readers.
        let wanted = InitFlags::FUSE_DONT_MASK
            | InitFlags::FUSE_PARALLEL_DIROPS
            | InitFlags::FUSE_HANDLE_KILLPRIV_V2;
        let _ = config.add_capabilities(wanted & config.capabilities());
        let _ = config.set_max_write(MAX_WRITE);
        let _ = config.set_max_background(256);
        let _ = config.set_request_timeout(REQUEST_TIMEOUT);
        let privileged = rustix::thread::capabilities(None)
            .is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN));
        // A depth of 2 lets the disk tier lie on overlayfs.
        let passthrough = privileged
            && config.add_capabilities(InitFlags::FUSE_PASSTHROUGH).is_ok()
            && config.set_max_stack_depth(2).is_ok();
        self.data.fs.status.passthrough.store(passthrough, Relaxed);
        Ok(())
    }

    fn interrupt(&self, _: &Request, id: RequestId) -> Result<(), Errno> {
        self.data.waits.interrupt(id);
        Ok(())
    }

    fn lookup(&self, req: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        match parent == INodeNo::ROOT && name == SCRATCH_DIR {
            true => self.scratch.lookup_root(reply),
            false => self.half(parent).lookup(req, parent, name, reply),
        }
        self.gate.pass();
    }

    fn rename(
        &self,
        req: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        owner: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        match cross(parent, new_parent) {
            true => reply.error(Errno::EXDEV),
            false => self
                .half(parent)
                .rename(req, parent, name, new_parent, new_name, flags, owner, reply),
        }
    }

    fn link(&self, req: &Request, ino: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        match cross(ino, parent) {
            true => reply.error(Errno::EXDEV),
            false => self.half(ino).link(req, ino, parent, name, reply),
        }
    }

    // Both halves answer each of these: ENOSYS from one would turn it off for the other.
    by_inode! {
        forget(lookups: u64);
        getattr(fh: Option<FileHandle>, reply: ReplyAttr);
        setattr(mode: Option<u32>, uid: Option<u32>, gid: Option<u32>, size: Option<u64>,
            atime: Option<TimeOrNow>, mtime: Option<TimeOrNow>, ctime: Option<SystemTime>,
            fh: Option<FileHandle>, crtime: Option<SystemTime>, chgtime: Option<SystemTime>,
            bkuptime: Option<SystemTime>, flags: Option<BsdFileFlags>, kill: bool, reply: ReplyAttr);
        access(mask: AccessFlags, reply: ReplyEmpty);
        readlink(reply: ReplyData);
        statfs(reply: ReplyStatfs);
        mkdir(name: &OsStr, mode: u32, umask: u32, owner: Owner, reply: ReplyEntry);
        mknod(name: &OsStr, mode: u32, umask: u32, device: u32, owner: Owner, reply: ReplyEntry);
        symlink(name: &OsStr, target: &Path, owner: Owner, reply: ReplyEntry);
        unlink(name: &OsStr, reply: ReplyEmpty);
        rmdir(name: &OsStr, reply: ReplyEmpty);
        open(flags: OpenFlags, kill: bool, reply: ReplyOpen);
        create(name: &OsStr, mode: u32, umask: u32, flags: i32, kill: bool, owner: Owner,
            reply: ReplyCreate);
        read(fh: FileHandle, offset: u64, size: u32, flags: OpenFlags, lock: Option<LockOwner>,
            reply: ReplyData);
        write(fh: FileHandle, offset: u64, data: &[u8], how: WriteFlags, flags: OpenFlags,
            lock: Option<LockOwner>, reply: ReplyWrite);
        fallocate(fh: FileHandle, offset: u64, length: u64, mode: i32, reply: ReplyEmpty);
        flush(fh: FileHandle, lock: LockOwner, reply: ReplyEmpty);
        fsync(fh: FileHandle, only_data: bool, reply: ReplyEmpty);
        release(fh: FileHandle, flags: OpenFlags, lock: Option<LockOwner>, flush: bool,
            reply: ReplyEmpty);
        opendir(flags: OpenFlags, reply: ReplyOpen);
        readdir(fh: FileHandle, offset: u64, reply: ReplyDirectory);
        releasedir(fh: FileHandle, flags: OpenFlags, reply: ReplyEmpty);
    }
}
