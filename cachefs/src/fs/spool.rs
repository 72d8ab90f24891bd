//! The bytes of a file that was unlinked while it was open for writing.
//!
//! HDFS deletes such a file at once, so it lives on in the space of `scratch/` until it is closed.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::cache::{Space, Tenant};
use crate::scratch::{Content, SavedContent};
use crate::{Kind, Result};

pub struct Spool {
    content: Mutex<Content>,
    /// False if no handle can read the file, so that only its length matters.
    pub keeps_bytes: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SavedSpool {
    content: SavedContent,
    keeps_bytes: bool,
}

impl Spool {
    pub fn new(space: Space, tenant: Tenant, keeps_bytes: bool) -> Self {
        Spool { content: Content::new(space, tenant).into(), keeps_bytes }
    }

    pub async fn save(&self) -> SavedSpool {
        SavedSpool { content: self.content.lock().await.save(), keeps_bytes: self.keeps_bytes }
    }

    pub fn restore(space: Space, SavedSpool { content, keeps_bytes }: SavedSpool) -> Arc<Self> {
        Arc::new(Spool { content: Content::restore(space, content).into(), keeps_bytes })
    }

    pub async fn read(&self, offset: u64, size: u32) -> Result<Vec<u8>> {
        match self.keeps_bytes {
            true => self.content.lock().await.read(offset, size).await,
            false => Err(Kind::Stale.because("the file was unlinked, and its bytes were not kept")),
        }
    }

    pub async fn write(&self, offset: u64, data: Bytes) -> Result<()> {
        if self.keeps_bytes { self.content.lock().await.write(offset, data).await } else { Ok(()) }
    }

    pub async fn set_len(&self, len: u64) -> Result<()> {
        self.content.lock().await.set_len(len).await
    }
}
