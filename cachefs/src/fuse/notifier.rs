//! What the filesystem tells the kernel unasked, on its way through the FUSE device.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use fuser::{BackingId, INodeNo};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::fs::{Ino, Kernel, Registration};
use crate::sys;

pub struct Notifier {
    pub sender: fuser::Notifier,
    pub device: Arc<OwnedFd>,
    pub runtime: Handle,
}

struct Registered {
    id: u32,
    device: Arc<OwnedFd>,
}

impl Registration for Registered {
    fn id(&self) -> u32 {
        self.id
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        if let Err(error) = sys::fuse::close_backing(&self.device, self.id) {
            tracing::debug!("cannot take a file back from the kernel: {error}");
        }
    }
}

// A notice fails only if the kernel has forgotten the inode already. Those for pages wait for any that
// are being read, and so for this daemon's other threads.
impl Kernel for Notifier {
    fn register(&self, file: &File) -> io::Result<Box<dyn Registration>> {
        Ok(self.adopt(BackingId::create_raw(&self.device, file)?))
    }

    fn adopt(&self, id: u32) -> Box<dyn Registration> {
        Box::new(Registered { id, device: self.device.clone() })
    }

    fn forget_attributes(&self, ino: Ino) {
        let _ = self.sender.inval_inode(INodeNo(ino.0), -1, 0);
    }

    fn store(&self, ino: Ino, offset: u64, data: Vec<u8>) -> JoinHandle<()> {
        let sender = self.sender.clone();
        self.runtime.spawn_blocking(move || _ = sender.store(INodeNo(ino.0), offset, &data))
    }

    fn forget_pages(&self, ino: Ino, from: u64) -> JoinHandle<()> {
        let sender = self.sender.clone();
        self.runtime.spawn_blocking(move || _ = sender.inval_inode(INodeNo(ino.0), from as i64, 0))
    }

    fn forget_files(&self, inos: Vec<Ino>) {
        let sender = self.sender.clone();
        let forget = move |ino: Ino| _ = sender.inval_inode(INodeNo(ino.0), 0, 0);
        self.runtime.spawn_blocking(move || inos.into_iter().for_each(forget));
    }
}
