//! HDFS's failures, sorted by their Java class and never by their text.

use hdfs_native::HdfsError;

use crate::{Error, Kind};

pub fn from_java(class: &str, message: &str) -> Error {
    let kind = match class.rsplit(['.', '$']).next().unwrap_or(class) {
        "FileNotFoundException" | "PathNotFoundException" => Kind::NotFound,
        "FileAlreadyExistsException" => Kind::Exists,
        "ParentNotDirectoryException" | "PathIsNotDirectoryException" => Kind::NotDirectory,
        "PathIsNotEmptyDirectoryException" => Kind::NotEmpty,
        "AccessControlException" | "AuthorizationException" | "SecurityException" => Kind::Denied,
        "SnapshotAccessControlException" | "SafeModeException" => Kind::ReadOnly,
        "QuotaExceededException"
        | "NSQuotaExceededException"
        | "DSQuotaExceededException"
        | "QuotaByStorageTypeExceededException" => Kind::Quota,
        "MaxDirectoryItemsExceededException" | "DiskOutOfSpaceException" => Kind::NoSpace,
        "PathComponentTooLongException" => Kind::NameTooLong,
        "AlreadyBeingCreatedException" | "RecoveryInProgressException" => Kind::Busy,
        "LeaseExpiredException" => Kind::Stale,
        "InvalidPathException" | "IllegalArgumentException" | "HadoopIllegalArgumentException" => {
            Kind::Invalid
        }
        "UnsupportedOperationException" => Kind::Unsupported,
        _ => Kind::Store,
    };
    // What follows the first line is a stack trace.
    kind.because(message.lines().next().unwrap_or(class))
}

impl From<HdfsError> for Error {
    fn from(error: HdfsError) -> Error {
        let kind = match &error {
            HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
                return from_java(class, message);
            }
            HdfsError::FileNotFound(_) => Kind::NotFound,
            HdfsError::AlreadyExists(_) => Kind::Exists,
            HdfsError::IsADirectoryError(_) => Kind::IsDirectory,
            HdfsError::InvalidPath(_) | HdfsError::InvalidArgument(_) => Kind::Invalid,
            HdfsError::UnsupportedFeature(_) | HdfsError::UnsupportedErasureCodingPolicy(_) => {
                Kind::Unsupported
            }
            _ => Kind::Store,
        };
        kind.because(error)
    }
}
