//! Watches each disk's health. One that is slow is suspect until it answers. One that fails, fills up
//! or stays silent is taken out of use, and back into use once it is sound.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::shared::Shared;
use super::state::{Fault, Health, PAGE, Tier};
use super::tier::DEADLINE_POLL;

/// The kernel reads hits without the daemon, which would so never hear of their errors.
const TEST_INTERVAL: Duration = Duration::from_secs(10);
/// A disk with a call that takes this long is out of use.
pub const LONGEST_CALL: Duration = Duration::from_secs(60);
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(300);

/// Never returns.
pub async fn watch_deadlines(shared: Arc<Shared>, disk: Tier) {
    let (executors, name) = (&shared.tiers.executors, name_of(&shared, disk));
    loop {
        sleep(DEADLINE_POLL).await;
        let is_overdue = shared.tiers.is_overdue(disk);
        let longest = executors.of(disk).longest_call().max(executors.slow(disk).longest_call());
        let changed = shared.with(|state| {
            let health = match state.health(disk) {
                Health::OutOfUse { is_full: false, .. } => return None,
                _ if longest >= LONGEST_CALL => {
                    let why = format!("no answer in {} s", LONGEST_CALL.as_secs());
                    Health::OutOfUse { why, is_full: false }
                }
                Health::Healthy if is_overdue => Health::Suspect,
                Health::Suspect if !is_overdue => Health::Healthy,
                _ => return None,
            };
            state.disk().set_health(disk, health.clone());
            // `watch_errors` may be waiting for this disk itself.
            state.disk().clear(disk);
            Some(health)
        });
        match changed {
            Some(Health::Healthy) => tracing::info!("{name}: the disk tier answers again"),
            Some(Health::OutOfUse { why, .. }) => {
                tracing::warn!("{name}: the disk has given {why}")
            }
            Some(health) => {
                tracing::warn!("{name}: the disk tier is suspect: {}", health.complaint())
            }
            None => {}
        }
    }
}

fn name_of(shared: &Shared, disk: Tier) -> String {
    memloop_text::plain(shared.tiers.directory.cache_dir(disk).display())
}

/// Never returns.
pub async fn watch_errors(shared: Arc<Shared>, disk: Tier, limit: u64) {
    let (used, name) = (|| shared.with(|state| state.used(disk)), name_of(&shared, disk));
    let mut rest = FIRST_REST;
    loop {
        let failure = shared.signals.disk.notified();
        let Health::OutOfUse { why, is_full } = shared.with(|its| its.health(disk).clone()) else {
            if timeout(TEST_INTERVAL, failure).await.is_err() {
                rest = FIRST_REST.max(rest / 2);
                if used() > 0 {
                    passes_test(&shared, disk, 0).await;
                }
            }
            continue;
        };
        tracing::warn!("{name}: the disk tier is out of use: {why}");
        shared.with(|state| state.disk().clear(disk));
        sleep(rest).await;
        rest = LONGEST_REST.min(rest * 2);
        // A disk with less room than the limit would only fill up again.
        let room = if is_full { limit.saturating_sub(used()) } else { 0 };
        if passes_test(&shared, disk, room).await && !shared.tiers.is_overdue(disk) {
            tracing::info!("{name}: the disk tier is in use again");
            shared.with(|state| state.disk().set_health(disk, Health::Healthy));
        }
    }
}

async fn passes_test(shared: &Arc<Shared>, disk: Tier, room: u64) -> bool {
    let directory = shared.tiers.directory.clone();
    let tested = shared.tiers.executors.slow(disk).run(move || test(directory.splits(disk), room));
    let note = |error| shared.with(|state| state.disk().note_fault(disk, error));
    let fault = |error: io::Error| match Fault::from(&error) {
        // The file is its own, so it is the directory that is missing.
        Fault::OfFile => Fault::Failed(error.to_string()),
        fault => fault,
    };
    tested.await.map_err(fault).map_err(note).is_ok()
}

fn test(directory: &Path, room: u64) -> io::Result<()> {
    let path = directory.join("test-write");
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
