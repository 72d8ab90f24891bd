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

/// Whether the NameNode has done nothing, and asks for the same request again later.
pub fn asks_for_retry(class: &str) -> bool {
    class.ends_with(".RetriableException") || class.ends_with(".NotReplicatedYetException")
}

pub fn is_passing(error: &HdfsError) -> bool {
    use HdfsError::{FatalRPCError, RPCError};
    matches!(error, RPCError(class, _) | FatalRPCError(class, _) if asks_for_retry(class))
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
