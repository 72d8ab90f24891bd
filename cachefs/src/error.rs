//! The one error type, and the one place where it becomes an errno.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    NotFound,
    Exists,
    NotDirectory,
    IsDirectory,
    NotEmpty,
    Denied,
    /// Only the owner, or nobody at all, may do this.
    NotPermitted,
    /// The version that the caller has open is gone.
    Stale,
    Unsupported,
    Invalid,
    NameTooLong,
    TooLarge,
    Quota,
    NoSpace,
    ReadOnly,
    /// Another writer has the file.
    Busy,
    BadHandle,
    TimedOut,
    /// The store cannot be reached, or failed in a way that has no better name.
    Store,
    /// Any other errno of a local call.
    Os(i32),
}

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    message: String,
}

impl Kind {
    pub fn because(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string() }
    }

    pub fn errno(self) -> i32 {
        match self {
            Kind::NotFound => libc::ENOENT,
            Kind::Exists => libc::EEXIST,
            Kind::NotDirectory => libc::ENOTDIR,
            Kind::IsDirectory => libc::EISDIR,
            Kind::NotEmpty => libc::ENOTEMPTY,
            Kind::Denied => libc::EACCES,
            Kind::NotPermitted => libc::EPERM,
            Kind::Stale => libc::ESTALE,
            Kind::Unsupported => libc::ENOTSUP,
            Kind::Invalid => libc::EINVAL,
            Kind::NameTooLong => libc::ENAMETOOLONG,
            Kind::TooLarge => libc::EFBIG,
            Kind::Quota => libc::EDQUOT,
            Kind::NoSpace => libc::ENOSPC,
            Kind::ReadOnly => libc::EROFS,
            Kind::Busy => libc::EBUSY,
            Kind::BadHandle => libc::EBADF,
            Kind::TimedOut => libc::ETIMEDOUT,
            Kind::Store => libc::EIO,
            Kind::Os(errno) => errno,
        }
    }
}

impl Error {
    /// Puts what was being done in front of the message.
    pub fn during(self, what: impl Display) -> Error {
        self.kind.because(format_args!("{what}: {}", self.message))
    }

    /// Whether it says that a file which was there is there no more, or has changed.
    pub fn is_gone(&self) -> bool {
        matches!(self.kind, Kind::NotFound | Kind::Stale)
    }

    /// Renames one kind, where the operation gives it a more exact meaning.
    pub fn reading(self, from: Kind, to: Kind) -> Error {
        if self.kind == from { Error { kind: to, ..self } } else { self }
    }
}

impl From<Kind> for Error {
    fn from(kind: Kind) -> Error {
        kind.because(io::Error::from_raw_os_error(kind.errno()))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        let kind = match error.raw_os_error() {
            Some(libc::ENOENT) => Kind::NotFound,
            Some(libc::EEXIST) => Kind::Exists,
            Some(libc::EACCES) => Kind::Denied,
            Some(errno) => Kind::Os(errno),
            None => Kind::Store,
        };
        kind.because(error)
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Error {
        io::Error::from(errno).into()
    }
}

impl From<memloop_proto::BadKey> for Error {
    fn from(error: memloop_proto::BadKey) -> Error {
        Kind::Invalid.because(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Error {
        Kind::Store.because(error)
    }
}
