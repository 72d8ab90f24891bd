//! Cached bytes that the kernel can read without the daemon.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::kernel::{Kernel, Registration};
use crate::Result;
use crate::cache::{Cache, Guard, SavedGuard};

pub struct Backing {
    /// `None` if the kernel has refused the file. It ends before the guard.
    pub registration: OnceLock<Option<Box<dyn Registration>>>,
    pub guard: Guard,
    /// Where its bytes end. They grow if its readers follow a writer.
    pub(super) len: tokio::sync::Mutex<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedBacking {
    was_offered: bool,
    id: Option<u32>,
    guard: SavedGuard,
    len: u64,
}

impl SavedBacking {
    /// `None` if its file cannot be opened.
    pub async fn restore(self, cache: &Cache, kernel: Option<&dyn Kernel>) -> Option<Arc<Backing>> {
        let registration = kernel.zip(self.id).map(|(kernel, id)| kernel.adopt(id));
        let backing = Backing::new(cache.restore_guard(self.guard).await?, self.len);
        if self.was_offered {
            backing.registration.get_or_init(|| registration);
        }
        Some(backing)
    }
}

impl Backing {
    pub(super) async fn save(&self) -> SavedBacking {
        let offered = self.registration.get();
        let id = offered.and_then(Option::as_ref).map(|registration| registration.id());
        let (guard, len) = (self.guard.save(), *self.len.lock().await);
        SavedBacking { was_offered: offered.is_some(), id, guard, len }
    }

    pub(super) fn new(guard: Guard, len: u64) -> Arc<Self> {
        Arc::new(Backing { registration: OnceLock::new(), guard, len: len.into() })
    }

    /// For when the kernel has refused the file after all.
    pub(super) async fn read(&self, within: Range<u64>, size: u32) -> Result<Vec<u8>> {
        let end = within.end.clamp(within.start, within.start + u64::from(size));
        self.guard.read(within.start..end).await
    }
}
