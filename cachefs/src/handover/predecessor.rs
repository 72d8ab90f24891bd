//! The old daemon's side of a handover.

use std::convert::Infallible;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;
use tokio::time::sleep;

use super::channel::ToSuccessor;
use super::{Legacy, VARIABLE, VERSION};
use crate::fs::FileSystem;
use crate::fuse::Connection;
use crate::scratch::Scratch;
use crate::{Error, Kind, Result};

const START_TIME: Duration = Duration::from_secs(60);
const CHECK_TIME: Duration = Duration::from_secs(30);
/// A request under way may need one that the pause holds up. So a pause is short at first, and the
/// mount serves again between two.
const PAUSES_MILLIS: [u64; 8] = [250, 500, 500, 1000, 2000, 4000, 8000, 16_000];
const BETWEEN_PAUSES: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(1);

pub struct Predecessor<'a> {
    pub fs: &'a FileSystem,
    pub scratch: &'a Scratch,
    pub connection: &'a Connection,
    pub mountpoint: &'a Path,
}

impl Predecessor<'_> {
    /// Ends the process, unless it fails. The mount is then served as before.
    pub async fn hand_over(&self, mut command: Command) -> Result<Infallible> {
        let (ours, theirs) = UnixStream::pair()?;
        let started = command.env(VARIABLE, VERSION).stderr(OwnedFd::from(theirs)).spawn();
        let cannot_start = |error| {
            Error::from(error).during(format_args!("cannot start {:?}", command.get_program()))
        };
        let _successor = scopeguard::guard(started.map_err(cannot_start)?, |mut successor| {
            let _ = successor.kill();
            std::thread::spawn(move || successor.wait());
        });
        drop(command);
        let channel = Arc::new(ToSuccessor(ours));
        let heard = channel.clone();
        tokio::task::spawn_blocking(move || heard.hear(START_TIME)).await??;
        for pause in PAUSES_MILLIS.map(Duration::from_millis) {
            if let Some(disk) = self.fs.backend.cache.blocking_disk() {
                return Err(
                    Kind::Busy.because(format_args!("the disk of {} hangs", disk.display()))
                );
            } else if let Some(failure) = self.attempt(&channel, Instant::now() + pause).await {
                return Err(failure);
            }
            sleep(BETWEEN_PAUSES).await;
        }
        Err(Kind::Busy
            .because("the mount never came to rest; the store or a disk may be slow to answer"))
    }

    /// `None` if the mount has not come to rest in time.
    async fn attempt(&self, channel: &ToSuccessor, deadline: Instant) -> Option<Error> {
        let Predecessor { fs, scratch, connection, mountpoint } = *self;
        let wait = async || {
            sleep(POLL).await;
            (Instant::now() < deadline).then_some(())
        };
        let _no_spills =
            tokio::time::timeout_at(deadline.into(), scratch.spilling.lock()).await.ok()?;
        let paused = connection.pause(mountpoint);
        let is_idle = || Arc::strong_count(&fs.under_way) == 1;
        while !(paused.has_stopped_all() && is_idle()) {
            wait().await?;
        }
        fs.prepare_to_save();
        while !is_idle() {
            wait().await?;
        }
        let (cache, stderr) = (&fs.backend.cache, std::io::stderr());
        let (files, descriptors) = cache.bequeath();
        let descriptors = [&[stderr.as_fd(), connection.device.as_fd()], &descriptors[..]].concat();
        let mut rest = Some((fs.save().await, scratch.save()?, fs.backend.rules.save(), files));
        loop {
            let send = |cache| {
                let (saved, scratch, rules, files) = rest.take()?;
                let (store, greeting) = (fs.backend.store.uri().into(), connection.greeting);
                let failed_disks = fs.status.failed_disks().into();
                let legacy = Legacy {
                    failed_disks,
                    store,
                    greeting,
                    files,
                    rules,
                    fs: saved,
                    scratch,
                    cache,
                };
                match channel.hand_over(&legacy, &descriptors, CHECK_TIME) {
                    // No destructor may run: it would free the successor's files, or unmount.
                    Ok(()) => std::process::exit(0),
                    Err(error) => Some(error),
                }
            };
            match block_in_place(|| cache.freeze(send)) {
                Some(failure) => return failure,
                None => wait().await?,
            }
        }
    }
}
