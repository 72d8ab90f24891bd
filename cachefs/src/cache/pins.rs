//! The list of what is pinned, from which a mount pins it again after a crash.
//!
//! `pins-1` in the cache directory has a `PinRecord` on each line, as JSON. A pin adds a line before
//! it is confirmed, and any other change writes the file anew. An unmount deletes it.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memloop_proto::ContentKey;
use memloop_text::small_file;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::shared::Shared;
use super::state::Tier;
use super::tier::DEADLINE;
use crate::store::{Bookmark, Source, Version};

const FILE: &str = "pins-1";

/// For the unmount of a mount whose daemon is dead. It leaves those of a new mount alone.
pub fn forget_pins(cache_dir: &Path) {
    if let Ok(_lock) = super::tier::lock_format(cache_dir) {
        let _ = fs::remove_file(cache_dir.join(FILE));
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PinRecord {
    pub bookmark: Bookmark,
    pub version: Version,
    pub indexes: BTreeSet<u32>,
}

pub struct Pins {
    shared: Arc<Shared>,
    path: PathBuf,
    records: Mutex<HashMap<ContentKey, PinRecord>>,
    /// Held while the file is used. It says whether an earlier daemon's has been read.
    file: Mutex<bool>,
}

fn merge(records: &mut HashMap<ContentKey, PinRecord>, record: PinRecord) {
    let indexes = record.indexes.clone();
    records.entry(record.version.key).or_insert(record).indexes.extend(indexes);
}

fn line_of(record: &PinRecord) -> io::Result<Vec<u8>> {
    // The line before may have been cut short by a full disk.
    Ok([b"\n", &*serde_json::to_vec(record)?].concat())
}

impl Pins {
    pub fn new(shared: &Arc<Shared>) -> Arc<Self> {
        let path = shared.tiers.directory.cache_dir(Tier::FIRST_DISK).join(FILE);
        Arc::new(Pins {
            shared: shared.clone(),
            path,
            records: Mutex::default(),
            file: false.into(),
        })
    }

    /// Waits for a disk that hangs only for a while; the work is then done when it answers.
    async fn on_file(
        self: &Arc<Self>,
        work: impl FnOnce(&Pins) -> io::Result<()> + Send + 'static,
    ) {
        let (pins, (done, is_done)) = (self.clone(), tokio::sync::oneshot::channel::<()>());
        self.shared.tiers.executors.slow(Tier::FIRST_DISK).submit(Box::new(move || {
            let (mut is_read, _done) = (pins.file.lock(), done);
            if !std::mem::replace(&mut *is_read, true) {
                pins.read();
            }
            if let Err(error) = work(&pins) {
                tracing::warn!("the pins may not outlast a crash: {error}");
            }
        }));
        if !self.shared.tiers.is_overdue(Tier::FIRST_DISK) {
            let _ = tokio::time::timeout(DEADLINE, is_done).await;
        }
    }

    fn read(&self) {
        let lines = fs::read(&self.path).unwrap_or_default();
        for record in lines.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice) {
            merge(&mut self.records.lock(), record);
        }
    }

    /// With those that an earlier daemon left, which may not be cached yet.
    pub async fn all(self: &Arc<Self>) -> Vec<PinRecord> {
        self.on_file(|_| Ok(())).await;
        self.records.lock().values().cloned().collect()
    }

    pub fn has(&self, key: ContentKey, index: u32) -> bool {
        self.records.lock().get(&key).is_some_and(|record| record.indexes.contains(&index))
    }

    pub async fn add(self: &Arc<Self>, source: &dyn Source, index: u32) {
        if self.has(source.version().key, index) {
            return;
        }
        let (bookmark, version) = (source.bookmark(), source.version().clone());
        let record = PinRecord { bookmark, version, indexes: [index].into() };
        merge(&mut self.records.lock(), record.clone());
        let mut how = fs::File::options();
        how.append(true).create(true).mode(0o600);
        self.on_file(move |pins| how.open(&pins.path)?.write_all(&line_of(&record)?)).await;
    }

    /// `None` stands for all.
    pub async fn remove(self: &Arc<Self>, keys: Option<Vec<ContentKey>>) {
        let forget = move |pins: &Pins| {
            let mut records = pins.records.lock();
            let before = records.len();
            match &keys {
                Some(keys) => keys.iter().for_each(|key| _ = records.remove(key)),
                None => records.clear(),
            }
            records.len() < before
        };
        // Again on the disk's thread, where the earlier daemon's have been read.
        let has_changed = forget(self);
        self.on_file(move |pins| if forget(pins) || has_changed { pins.write() } else { Ok(()) })
            .await;
    }

    /// The file has been changed or deleted; or it has a new key, and is `source`.
    pub fn replace(self: &Arc<Self>, old: ContentKey, new: Option<(ContentKey, Bookmark)>) {
        let Some(mut record) = self.records.lock().remove(&old) else { return };
        if let Some((key, bookmark)) = new {
            (record.version.key, record.bookmark) = (key, bookmark);
            merge(&mut self.records.lock(), record);
        }
        let pins = self.clone();
        tokio::spawn(async move { pins.on_file(Pins::write).await });
    }

    fn write(&self) -> io::Result<()> {
        let records = Vec::from_iter(self.records.lock().values().cloned());
        let lines = records.iter().map(line_of).collect::<io::Result<Vec<_>>>()?;
        match lines.is_empty() {
            true => fs::remove_file(&self.path).or_else(|error| match error.kind() {
                io::ErrorKind::NotFound => Ok(()),
                _ => Err(error),
            }),
            false => small_file::replace(&self.path, &lines.concat()),
        }
    }
}
