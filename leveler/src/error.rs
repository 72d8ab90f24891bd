//! What can go wrong, with the path that it went wrong on.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("another leveler is using {}; stop it first", .0.display())]
    Running(PathBuf),
    #[error(
        "no leveler answers in {}: {}; start `memloop level`, and ask as its user",
        .0.display(), .1
    )]
    NotRunning(PathBuf, io::Error),
    #[error(
        "{} is not a record that this version can undo; run `memloop level --restore` with the \
         version that wrote it, or delete it",
        .0.display()
    )]
    Journal(PathBuf),
    /// The machine's set-up rules out one kind of control.
    #[error("{0}")]
    Unsupported(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether the process or cgroup has merely ended.
    pub(crate) fn is_gone(&self) -> bool {
        use rustix::io::Errno;
        let gone = |errno| matches!(errno, Errno::NOENT | Errno::SRCH | Errno::NODEV);
        matches!(self, Error::File { cause, .. } if Errno::from_io_error(cause).is_some_and(gone))
    }
}

pub trait At<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { action, path: path.to_owned(), cause })
    }
}

/// What has ended needs nothing more done to it.
pub fn unless_gone(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.is_gone() { Ok(()) } else { Err(error) })
}
