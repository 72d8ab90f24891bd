//! The list of the files that this daemon is writing, for the next one in case it crashes.
//!
//! `writing-2/` in the cache directory has a file for each, which holds a `Written` as JSON. In
//! `writing-1/`, which is only read, a file's name is the inode id, and its content the HDFS user.
//! Nothing is synced, and HDFS ends any lease that is missed here within its hard limit. So a cache
//! disk that fails or hangs must not hold up a write: a thread makes the notes, and reports nothing.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

const DIRECTORY: &str = "writing-2";
const FIRST_DIRECTORY: &str = "writing-1";
const MOST_WAITING: usize = 10_000;

#[derive(Deserialize, Serialize)]
pub struct Written {
    pub id: u64,
    pub user: String,
    /// For a file that is addressed by its path.
    pub path: Option<String>,
}

/// A note's file and its content, or `None` to delete it.
type Change = (PathBuf, Option<Vec<u8>>);

#[derive(Default)]
pub struct Notes(OnceLock<(PathBuf, SyncSender<Change>)>);

pub struct Note(Option<(PathBuf, SyncSender<Change>)>);

impl Note {
    fn change(&self, content: Option<Vec<u8>>) {
        self.0.as_ref().inspect(|(place, queue)| _ = queue.try_send((place.clone(), content)));
    }

    pub fn forget(&self) {
        self.change(None);
    }
}

impl Notes {
    /// Starts keeping the list, and returns what an earlier daemon left in it.
    pub fn resume(&self, cache_dir: &Path) -> Vec<(Written, Note)> {
        let (directory, queue) = self.0.get_or_init(|| {
            let (queue, changes) = sync_channel(MOST_WAITING);
            std::thread::spawn(move || changes.iter().for_each(|change| _ = apply(change)));
            (cache_dir.join(DIRECTORY), queue)
        });
        let places =
            |all: &Path| fs::read_dir(all).into_iter().flatten().flatten().map(|e| e.path());
        let read = |place: &Path| serde_json::from_slice(&fs::read(place).ok()?).ok();
        let old =
            places(&cache_dir.join(FIRST_DIRECTORY)).map(|place| (first_version(&place), place));
        let all = old.chain(places(directory).map(|place| (read(&place), place)));
        let readable = all.filter_map(|(written, place)| {
            let note = Note(Some((place, queue.clone())));
            if written.is_none() {
                note.forget();
            }
            Some((written?, note))
        });
        readable.collect()
    }

    pub fn add(&self, written: &Written) -> Note {
        // Two namespaces may give out the same id.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let name = format!("{}-{now}", written.id);
        let note =
            Note(self.0.get().map(|(directory, queue)| (directory.join(name), queue.clone())));
        note.change(serde_json::to_vec(written).ok());
        note
    }
}

fn apply((place, content): Change) -> std::io::Result<()> {
    let (Some(content), Some(directory)) = (content, place.parent()) else {
        return fs::remove_file(place);
    };
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    fs::write(place, content)
}

fn first_version(place: &Path) -> Option<Written> {
    let id = place.file_name()?.to_str()?.parse().ok()?;
    Some(Written { id, user: fs::read_to_string(place).ok()?, path: None })
}
