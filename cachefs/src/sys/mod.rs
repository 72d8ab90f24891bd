//! The system calls and libraries that have no safe wrapper. All `unsafe` code is here.
#![allow(unsafe_code)]

pub mod fuse;
pub mod gssapi;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Once;

/// Whether anything but `file` itself has the file open or mapped.
///
/// The kernel grants a write lease only to a sole opener, so this takes one and gives it back.
pub fn open_elsewhere(file: &File) -> io::Result<bool> {
    static IGNORE_LEASE_BREAKS: Once = Once::new();
    IGNORE_LEASE_BREAKS.call_once(|| {
        // SAFETY: SIG_IGN installs no handler. An open while the lease is held raises SIGIO,
        // which would otherwise end the process.
        unsafe { libc::signal(libc::SIGIO, libc::SIG_IGN) };
    });
    let set_lease = |lease: libc::c_int| {
        // SAFETY: F_SETLEASE takes an integer and touches no memory; `file` keeps the fd open.
        match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, lease) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    match set_lease(libc::F_WRLCK) {
        Ok(()) => set_lease(libc::F_UNLCK).map(|()| false),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(error) => Err(error),
    }
}
