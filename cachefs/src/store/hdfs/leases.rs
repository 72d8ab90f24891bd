//! Ending leases that a failure or a crash has left. Until one ends, nobody else can write its
//! file, and the mount cannot read the file's last block.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::file::HdfsFile;
use super::notes::{Note, Written};
use super::session::{Connections, Session, in_time};
use crate::{Kind, Result};

const RETRY: Duration = Duration::from_secs(2);
/// Hadoop's default hard limit.
const PATIENCE: Duration = Duration::from_secs(20 * 60);

pub fn note(file: &HdfsFile) -> Note {
    let Session { connections, user } = &file.session;
    let path = file.by_path.then(|| file.path());
    connections.notes.add(&Written { id: file.id, user: user.clone(), path })
}

/// Starts ending the leases that an earlier daemon left.
pub fn resume(connections: &Arc<Connections>, cache_dir: &Path) {
    for (Written { id, user, path }, note) in connections.notes.resume(cache_dir) {
        let session = Session { connections: connections.clone(), user };
        let file = HdfsFile::new(session, id, path.as_deref().unwrap_or_default(), path.is_some());
        tokio::spawn(end_left_over(file, note));
    }
}

/// Repeats `attempt` until it says that the lease has ended, or the file is gone.
async fn persist<F: Future<Output = Result<bool>>>(file: &HdfsFile, attempt: impl Fn() -> F) {
    let attempts = async {
        loop {
            match attempt().await {
                Ok(true) => return,
                Err(error) if matches!(error.kind, Kind::Stale | Kind::Denied) => return,
                Ok(false) | Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    };
    if tokio::time::timeout(PATIENCE, attempts).await.is_err() {
        tracing::warn!("cannot end the lease on {}", &*file.address().await);
    }
}

/// Ends this daemon's own lease, which it would otherwise go on renewing. If HDFS cannot be told
/// now, it is told later.
pub async fn give_up(file: HdfsFile, note: Note) {
    if file.recover_lease().await.is_ok() {
        return note.forget();
    }
    tokio::spawn(async move {
        // Once recovery has begun HDFS sees it through, and asking again would restart it.
        let attempt =
            || async { Ok(file.is_closed().await? || file.recover_lease().await.map(|()| true)?) };
        persist(&file, attempt).await;
        note.forget();
    });
}

/// Ends the lease of a daemon that has crashed. The file may have a new writer by now, so this only
/// asks to append, which recovers a lease no sooner than a minute after its last renewal.
async fn end_left_over(file: HdfsFile, note: Note) {
    let attempt = || async {
        if !file.is_closed().await? {
            let (address, _) = file.own_address().await?;
            let append = file.session.rpc(async |client| client.append(&address).await);
            in_time(append.await?.close()).await?;
        }
        Ok(true)
    };
    persist(&file, attempt).await;
    note.forget();
}
