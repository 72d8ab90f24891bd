//! `slow_disk FILE AT_A_TIME MILLISECONDS`: for tests and benchmarks, mounts over FILE a file of
//! zeros that serves a few reads at a time, each in a fixed time, as an array of disks does. A loop
//! device makes a real block device of it.

use std::time::{Duration, UNIX_EPOCH};

use fuser::{
    FileAttr, FileHandle, FileType, Filesystem, INodeNo, InitFlags, KernelConfig, LockOwner,
    OpenFlags, ReplyAttr, ReplyData, Request,
};

const SIZE: u64 = 16 << 30;

struct SlowDisk(Duration);

impl Filesystem for SlowDisk {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> std::io::Result<()> {
        let refused = |_| std::io::Error::other("the kernel cannot send direct reads in parallel");
        config.add_capabilities(InitFlags::FUSE_ASYNC_DIO).map_err(refused)
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let attr = FileAttr {
            ino,
            size: SIZE,
            blocks: 0,
            atime: UNIX_EPOCH,
            mtime: UNIX_EPOCH,
            ctime: UNIX_EPOCH,
            crtime: UNIX_EPOCH,
            kind: FileType::RegularFile,
            perm: 0o400,
            nlink: 1,
            uid: 0,
            gid: 0,
            rdev: 0,
            blksize: 4096,
            flags: 0,
        };
        reply.attr(&Duration::from_secs(3600), &attr);
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        _: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        std::thread::sleep(self.0);
        reply.data(&vec![0; size as usize]);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, file, at_a_time, millis] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: slow_disk FILE AT_A_TIME MILLISECONDS".into());
    };
    let mut config = fuser::Config::default();
    config.n_threads = Some(at_a_time.parse()?);
    Ok(fuser::mount(SlowDisk(Duration::from_millis(millis.parse()?)), file, &config)?)
}
