//! Takes a disk that fails or fills up out of use, and back into use once it is sound.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use memloop_proto::Tier;
use tokio::time::{sleep, timeout};

use super::index::{Index, Progress};
use super::{Cache, PAGE};

/// The kernel reads hits without the daemon, which would so never hear of their errors.
const PROBE_INTERVAL: Duration = Duration::from_secs(10);
const PROBE_DEADLINE: Duration = Duration::from_secs(60);
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct DiskFault {
    pub why: String,
    is_full: bool,
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT))
}

impl Index {
    /// For any error of a tier's file. One that is missing or cut says nothing about the disk.
    pub fn note_error(&mut self, tier: Tier, error: &io::Error) {
        let of_one_file = [libc::ENOENT, libc::EMFILE, libc::ENFILE, libc::EAGAIN, libc::ENOMEM];
        if tier == Tier::Disk && error.raw_os_error().is_some_and(|e| !of_one_file.contains(&e)) {
            self.take_disk_out(error);
        }
    }

    fn take_disk_out(&mut self, error: &io::Error) {
        if self.disk_fault.is_none() {
            tracing::warn!("the disk tier is out of use: {error}");
            self.signals.disk.notify_one();
        }
        self.disk_fault = Some(DiskFault { why: error.to_string(), is_full: is_full(error) });
        self.ledger.set_ceiling(Tier::Disk, 0);
    }

    /// A full disk still has its pins, and others need its space more than a cache does.
    fn clear_disk(&mut self, fault: &DiskFault) {
        let keyed = self.entries.iter().filter(|(_, entry)| entry.key.is_some());
        for id in keyed.flat_map(|(&entry, _)| self.slots(entry)).collect::<Vec<_>>() {
            let goes = self.ledger.get(id).is_some_and(|slot| {
                slot.claim.tier == Tier::Disk && !(slot.pinned && fault.is_full)
            });
            if goes && self.progress(id).is_some_and(Progress::is_whole) {
                self.condemn(id);
            }
        }
    }
}

fn probe(directory: &Path, room: u64) -> io::Result<()> {
    let path = directory.join("probe");
    let written = File::create(&path).and_then(|mut file| {
        file.write_all(&[0; PAGE as usize])?;
        file.sync_data()
    });
    written.and(fs::remove_file(path))?;
    let free = rustix::fs::statvfs(directory)?;
    match free.f_bavail.saturating_mul(free.f_frsize) >= room {
        true => Ok(()),
        false => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
    }
}

impl Cache {
    async fn probe(&self, room: u64) -> io::Result<()> {
        let directory = self.index.lock().tiers.splits.clone();
        let probing = tokio::task::spawn_blocking(move || probe(&directory, room));
        timeout(PROBE_DEADLINE, probing).await??
    }

    /// Never returns.
    pub(super) async fn watch_disk(self: Arc<Self>) {
        let mut rest = FIRST_REST;
        loop {
            let used = || self.index.lock().ledger.used(Tier::Disk);
            let Some(fault) = self.index.lock().disk_fault.clone() else {
                if timeout(PROBE_INTERVAL, self.signals.disk.notified()).await.is_err() {
                    rest = FIRST_REST.max(rest / 2);
                    if used() > 0
                        && let Err(error) = self.probe(0).await
                    {
                        self.index.lock().take_disk_out(&error);
                    }
                }
                continue;
            };
            self.index.lock().clear_disk(&fault);
            sleep(rest).await;
            rest = LONGEST_REST.min(rest * 2);
            // A disk with less room than the limit would only fill up again.
            let room = if fault.is_full { self.limits.disk.saturating_sub(used()) } else { 0 };
            let probed = self.probe(room).await;
            let mut index = self.index.lock();
            match probed {
                Err(error) => index.take_disk_out(&error),
                Ok(()) => {
                    tracing::info!("the disk tier is in use again");
                    index.disk_fault = None;
                    index.ledger.set_ceiling(Tier::Disk, self.limits.disk);
                }
            }
        }
    }
}
