//! What the filesystem may tell the kernel unasked.

use std::fs::File;
use std::io;

use tokio::task::JoinHandle;

use super::ino::Ino;

/// A file that the kernel may read by passthrough, until this is dropped.
pub trait Registration: Send + Sync {
    fn id(&self) -> u32;
}

pub trait Kernel: Send + Sync {
    fn register(&self, file: &File) -> io::Result<Box<dyn Registration>>;
    /// One that an earlier daemon made.
    fn adopt(&self, id: u32) -> Box<dyn Registration>;
    fn forget_attributes(&self, ino: Ino);
    /// Puts bytes into the page cache, and lengthens the file to hold them.
    fn store(&self, ino: Ino, offset: u64, data: Vec<u8>) -> JoinHandle<()>;
    /// Drops the pages from the one that holds byte `from`. This goes on if nobody waits for it.
    fn forget_pages(&self, ino: Ino, from: u64) -> JoinHandle<()>;
    /// Starts to drop all pages of each.
    fn forget_files(&self, inos: Vec<Ino>);
}
