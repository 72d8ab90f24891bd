//! The leveler's directory: `lock`, `socket`, `journal/` and `profiles/`.

use std::fs::{self, File, TryLockError};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use memloop_text::small_file;
use serde::Serialize;

use crate::error::{At, Error, Result};

/// Held by one leveler at a time.
pub struct StateDir {
    pub path: PathBuf,
    _lock: File,
}

impl StateDir {
    pub fn lock(path: &Path) -> Result<Self> {
        let make = |path: &Path| {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(path).at("make", path)
        };
        make(path)?;
        // Whoever can write a journal chooses what the leveler writes, and where.
        let found = fs::metadata(path).at("read", path)?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o022 != 0 {
            return Err(Error::Unsupported(format!(
                "other users can write to {}; give --state-dir a directory of the leveler's own",
                path.display()
            )));
        }
        let name = path.join("lock");
        let lock = File::create(&name).at("write", &name)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Running(path.to_owned()),
            TryLockError::Error(cause) => Error::File { action: "lock", path: name, cause },
        })?;
        let state = StateDir { path: path.to_owned(), _lock: lock };
        make(&state.journals())?;
        make(&state.profiles())?;
        Ok(state)
    }

    pub fn journals(&self) -> PathBuf {
        self.path.join("journal")
    }

    pub fn profiles(&self) -> PathBuf {
        self.path.join("profiles")
    }
}

/// Gives `act` a path to the directory's socket that is short enough for a socket's address.
pub fn with_socket<T>(
    directory: &Path,
    act: impl FnOnce(&Path) -> std::io::Result<T>,
) -> std::io::Result<T> {
    let directory = File::open(directory)?;
    act(Path::new(&format!("/proc/self/fd/{}/socket", directory.as_raw_fd())))
}

/// Replaces `file` in one step.
pub fn replace(file: &Path, value: &impl Serialize) -> Result<()> {
    let bytes = serde_json::to_vec(value).map_err(Into::into);
    bytes.and_then(|bytes| small_file::replace(file, &bytes)).at("write", file)
}

pub fn json_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).at("list", directory)?.flatten();
    Ok(entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .collect())
}
