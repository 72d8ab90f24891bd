//! Cached bytes that the kernel can read without the daemon.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::cache::Guard;

pub struct Backing {
    /// The kernel's id for the file, which is the FUSE layer's business. It ends before the guard.
    pub registration: OnceLock<Box<dyn Any + Send + Sync>>,
    pub guard: Guard,
    /// Where its bytes end. They grow if its readers follow a writer.
    pub(super) len: tokio::sync::Mutex<u64>,
}

impl Backing {
    pub(super) fn new(guard: Guard, len: u64) -> Arc<Self> {
        Arc::new(Backing { registration: OnceLock::new(), guard, len: len.into() })
    }

    /// For when the kernel has refused the file after all.
    pub(super) async fn read(&self, within: Range<u64>, size: u32) -> Result<Vec<u8>> {
        let end = within.end.clamp(within.start, within.start + u64::from(size));
        self.guard.read(within.start..end).await
    }
}
