//! Readers of `/proc` and of a container's files. Nothing here changes anything.
//!
//! A container's files belong to its user, so none is trusted to be small, regular or well formed.

pub mod assignment;
pub mod census;
pub mod identity;
pub mod job;
pub mod machine;
pub mod process;
pub mod progress_file;

use std::fs::{File, OpenOptions};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::OFlags;

/// Seconds since boot, which is the clock of a process's start time.
pub fn uptime() -> f64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}

/// Opens a regular file of `owner`'s. A link to anything else is never opened for reading.
fn open_owned(path: &Path, owner: u32) -> Option<File> {
    use std::os::fd::AsRawFd;
    let flags = OFlags::PATH.bits() as i32;
    let handle = OpenOptions::new().read(true).custom_flags(flags).open(path).ok()?;
    handle.metadata().ok().filter(|found| found.is_file() && found.uid() == owner)?;
    File::open(format!("/proc/self/fd/{}", handle.as_raw_fd())).ok()
}

/// The present start of a file that is held open, which costs far less than opening it again. It
/// is for one short record: the kernel gives a table a page at a time, however large the buffer.
fn reread<'a>(file: &File, buffer: &'a mut [u8]) -> Option<&'a str> {
    let length = file.read_at(buffer, 0).ok()?;
    // A process may give itself any bytes for a name.
    buffer[..length].iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
    std::str::from_utf8(&buffer[..length]).ok()
}
