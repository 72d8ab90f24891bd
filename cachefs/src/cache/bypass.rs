//! The operator's switch that takes the cache out of the data path.
//!
//! An empty file `bypassed` in the cache directory keeps it on through a restart.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

pub struct Bypass {
    on: AtomicBool,
    marker: PathBuf,
}

impl Bypass {
    pub fn as_left_in(cache_dir: &Path) -> Self {
        let marker = cache_dir.join("bypassed");
        Bypass { on: marker.exists().into(), marker }
    }

    pub fn is_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    /// Takes effect even if it fails.
    pub fn set(&self, on: bool) -> Result<()> {
        self.on.store(on, Relaxed);
        let kept =
            if on { std::fs::write(&self.marker, "") } else { std::fs::remove_file(&self.marker) };
        match kept {
            Err(error) if on || error.kind() != io::ErrorKind::NotFound => Err(Error::from(error)
                .during(format_args!(
                    "it is switched, but not past a restart: {}",
                    self.marker.display()
                ))),
            _ => Ok(()),
        }
    }
}
