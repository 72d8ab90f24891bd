//! What the filesystem may tell the kernel unasked.

use tokio::task::JoinHandle;

use super::ino::Ino;

pub trait Kernel: Send + Sync {
    fn forget_attributes(&self, ino: Ino);
    /// Puts bytes into the page cache, and lengthens the file to hold them.
    fn store(&self, ino: Ino, offset: u64, data: Vec<u8>) -> JoinHandle<()>;
    /// Drops the pages from the one that holds byte `from`. This goes on if nobody waits for it.
    fn forget_pages(&self, ino: Ino, from: u64) -> JoinHandle<()>;
    /// Starts to drop all pages of each.
    fn forget_files(&self, inos: Vec<Ino>);
}
