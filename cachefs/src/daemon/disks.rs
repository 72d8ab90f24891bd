//! A mount starts without those of its further disks that have failed. They return at a remount.

use std::time::Duration;

use futures::future::join_all;
use memloop_proto::DiskStatus;

use super::Options;
use crate::cache::failure_of;

const PATIENCE: Duration = Duration::from_secs(10);

pub async fn failed(options: &Options) -> Vec<DiskStatus> {
    let further = options.cache_dirs.iter().zip(&options.limits.disks).skip(1);
    let tried = further.map(|(directory, &limit_bytes)| async move {
        let its = directory.clone();
        let fault = match tokio::time::timeout(
            PATIENCE,
            tokio::task::spawn_blocking(move || failure_of(&its)),
        )
        .await
        {
            Ok(failure) => failure.ok()??.to_string(),
            Err(_) => format!("no answer in {PATIENCE:?}"),
        };
        Some(DiskStatus {
            directory: directory.display().to_string(),
            limit_bytes,
            used_bytes: 0,
            fault,
        })
    });
    join_all(tried).await.into_iter().flatten().collect()
}

pub fn leave_out(options: &mut Options, failed: &[DiskStatus]) {
    let all = options.cache_dirs.drain(..).zip(options.limits.disks.drain(..));
    let sound = all.filter(|(directory, _)| {
        !failed.iter().any(|its| its.directory == directory.display().to_string())
    });
    let (cache_dirs, limits) = sound.unzip();
    (options.cache_dirs, options.limits.disks) = (cache_dirs, limits);
}
