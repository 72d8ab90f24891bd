//! What a daemon needs of the FUSE device to go on with another's connection.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use fuser::{FileHandle, FopenFlags, ReplyOpen};
use rustix::ioctl::{Opcode, Setter, ioctl, opcode};

const FUSE_DEV_IOC_BACKING_CLOSE: Opcode = opcode::write::<u32>(229, 2);

/// `id` must be registered with the reply's connection, and stays so.
pub fn reply_passthrough(reply: ReplyOpen, handle: FileHandle, flags: FopenFlags, id: u32) {
    // SAFETY: a wrong id makes the open fail, and touches no memory. `into_raw` keeps it registered.
    let backing = unsafe { reply.wrap_backing(id) };
    reply.opened_passthrough(handle, flags, &backing);
    backing.into_raw();
}

pub fn close_backing(device: impl AsFd, id: u32) -> io::Result<()> {
    // SAFETY: this request reads one u32, which `Setter` points to.
    Ok(unsafe { ioctl(device, Setter::<FUSE_DEV_IOC_BACKING_CLOSE, u32>::new(id)) }?)
}

/// Makes `descriptor` stand for `device`, for whoever owns it.
pub fn redirect(descriptor: BorrowedFd, device: BorrowedFd) -> io::Result<()> {
    // SAFETY: both are open, and `descriptor` stays open throughout, so its owner closes it once.
    match unsafe { libc::dup3(device.as_raw_fd(), descriptor.as_raw_fd(), libc::O_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
