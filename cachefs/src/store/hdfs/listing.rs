//! Listing a directory. It goes by RPC, whose cursor is the last name's own bytes, and which a
//! Router pages as a NameNode does.

use futures::stream::{self, StreamExt};
use hdfs_native::client::FileStatus;

use super::session::{Session, in_time};
use crate::store::{FileKind, Listed, Listing, stamp_of};
use crate::{Kind, Result};

fn entry(status: FileStatus) -> Listed {
    let name = status.path.rsplit('/').next().unwrap_or_default();
    let kind = if status.isdir { FileKind::Directory } else { FileKind::File };
    let stamp = stamp_of(status.length as u64, super::time(status.modification_time as i64));
    Listed { name: name.into(), kind, stamp: Some(stamp) }
}

/// The first page is fetched now, so that `opendir` is the call that is refused.
pub async fn list(session: &Session, path: &str) -> Result<Listing> {
    let start = session.ask(async |client| {
        let entries = client.list_status_iter(path, false);
        Ok((entries.next().await.transpose()?, entries))
    });
    let (first, entries) = start.await?;
    // HDFS lists a file as itself.
    if first.as_ref().is_some_and(|first| first.path == path) {
        return Err(Kind::NotDirectory.into());
    }
    let rest = stream::try_unfold(entries, async |entries| {
        let next = in_time(async { entries.next().await.transpose() }).await?;
        Ok(next.map(|status| (entry(status), entries)))
    });
    Ok(stream::iter(first.map(entry).map(Ok)).chain(rest).boxed())
}
