//! The cache's part in handing a live mount to the next daemon.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use futures::stream::{self, StreamExt};
use memloop_proto::ContentKey;
use serde::{Deserialize, Serialize};

use super::Cache;
use super::guard::{Guard, SavedGuard};
use super::state::{Limits, SavedState, SlotId, State};
use super::tier::{Directory, Executors, Inherited};
use crate::Result;
use crate::store::{Bookmark, Store, Version};

const REOPENED_AT_ONCE: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct SavedCache {
    state: SavedState,
    watched: Vec<(ContentKey, Bookmark, Version)>,
}

/// Keeps splits that would otherwise be freed, until open files have their guards again.
#[must_use]
pub struct Unsettled(Vec<SlotId>);

impl Cache {
    pub fn bequeath(&self) -> (Inherited, Vec<BorrowedFd<'_>>) {
        self.shared.tiers.directory.bequeath()
    }

    /// An empty cache on another daemon's files, none of which it touches until `restore`.
    pub fn inherit(
        limits: Limits,
        cache_dirs: &[PathBuf],
        (inherited, descriptors): (Inherited, impl Iterator<Item = OwnedFd>),
        executors: Executors,
    ) -> Result<Self> {
        let directory = Directory::inherit(inherited, descriptors, (cache_dirs, limits.memory))?;
        Ok(Cache::on(directory, State::new(limits.clone()), limits, executors))
    }

    /// A disk that hangs while splits are being moved or freed, which `freeze` would wait for in vain.
    pub fn blocking_disk(&self) -> Option<&Path> {
        let tiers = &self.shared.tiers;
        let disk = self.limits.disk_tiers().find(|&disk| tiers.is_overdue(disk))?;
        (!self.shared.with(|state| state.is_at_rest())).then(|| tiers.directory.cache_dir(disk))
    }

    /// Gives `hand_over` the cache, and keeps that just so until it returns. It blocks, and so does
    /// all else that needs the cache. `None` while splits are being moved or freed.
    pub fn freeze<T>(&self, hand_over: impl FnOnce(SavedCache) -> T) -> Option<T> {
        let watched = self.sweeper.watched().into_iter();
        let watched =
            watched.map(|(key, source)| (key, source.bookmark(), source.version().clone()));
        let watched = watched.collect();
        self.shared.freeze(|state| Some(hand_over(SavedCache { state: state.save()?, watched })))
    }

    pub async fn restore(&self, saved: SavedCache, store: &dyn Store) -> Unsettled {
        self.shared.tiers.directory.take_over();
        let unsettled = Unsettled(self.shared.with(|state| state.restore(saved.state)));
        let watch = async |(key, bookmark, version)| {
            if let Ok(source) = store.reopen(&bookmark, version).await {
                self.sweeper.watch(key, &source);
            }
        };
        stream::iter(saved.watched).for_each_concurrent(REOPENED_AT_ONCE, watch).await;
        unsettled
    }

    /// `None` if its file cannot be opened.
    pub async fn restore_guard(&self, saved: SavedGuard) -> Option<Guard> {
        saved.regrant(&self.shared).open().await.ok()
    }

    pub fn settle(&self, unsettled: Unsettled) {
        self.shared.with(|state| state.settle(unsettled.0));
        // The last daemon may not have come to writing its rolls.
        self.shared.signals.roll.send_replace(());
    }
}
