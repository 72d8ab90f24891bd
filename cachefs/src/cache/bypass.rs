//! The operator's switch that takes the cache out of the data path.
//!
//! An empty file `bypassed` in the cache directory keeps it on through a restart.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::state::Tier;
use super::tier::Tiers;
use crate::{Error, Result};

pub struct Bypass {
    on: AtomicBool,
    marker: PathBuf,
}

impl Bypass {
    pub fn as_left_in(cache_dir: &Path) -> Arc<Self> {
        let marker = cache_dir.join("bypassed");
        Arc::new(Bypass { on: marker.exists().into(), marker })
    }

    pub fn is_on(&self) -> bool {
        self.on.load(SeqCst)
    }

    /// Takes effect even if it fails. A disk that hangs records it later.
    pub async fn set(self: &Arc<Self>, on: bool, tiers: &Tiers) -> Result<()> {
        self.on.store(on, SeqCst);
        let bypass = self.clone();
        match tiers.call(Tier::FIRST_DISK, move || bypass.record()).await {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                let bypass = self.clone();
                tiers.executors.of(Tier::FIRST_DISK).submit(Box::new(move || {
                    if let Err(error) = bypass.record() {
                        tracing::warn!("{}", bypass.unrecorded(error));
                    }
                }));
                Ok(())
            }
            recorded => recorded.map_err(|error| self.unrecorded(error)),
        }
    }

    fn unrecorded(&self, error: io::Error) -> Error {
        let marker = self.marker.display();
        Error::from(error).during(format_args!("it is switched, but not past a restart: {marker}"))
    }

    /// Goes round again if the switch has changed meanwhile, since a call may end long after another.
    fn record(&self) -> io::Result<()> {
        loop {
            let on = self.is_on();
            match if on { fs::write(&self.marker, "") } else { fs::remove_file(&self.marker) } {
                Err(error) if on || error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ if on == self.is_on() => return Ok(()),
                _ => {}
            }
        }
    }
}
