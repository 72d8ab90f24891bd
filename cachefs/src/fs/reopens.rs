//! Threads whose open has been answered with `ESTALE`. The kernel looks the name up again and tries
//! only once more, so that lookup reserves the path until the open has followed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

/// How long a thread may take to come back. A rename waits for it, and it may have been killed.
const PATIENCE: Duration = Duration::from_millis(250);

struct Expected {
    since: Instant,
    /// The last that the thread has looked up since.
    path: Option<PathBuf>,
    writes: bool,
}

impl Expected {
    fn reserves(&self, path: &Path) -> bool {
        self.since.elapsed() < PATIENCE && self.path.as_deref() == Some(path)
    }
}

/// By thread.
#[derive(Default)]
pub struct Reopens(HashMap<u32, Expected>);

impl Reopens {
    pub fn expect(&mut self, thread: u32, writes: bool) {
        // Its lookup may have to wait for a rename that is under way.
        self.0.retain(|_, expected| expected.since.elapsed() < 40 * PATIENCE);
        self.0.insert(thread, Expected { since: Instant::now(), path: None, writes });
    }

    /// Returns whether it was expected.
    pub fn forget(&mut self, thread: u32) -> bool {
        self.0.remove(&thread).is_some()
    }

    pub fn note_lookup(&mut self, thread: u32, path: &Path) {
        if let Some(expected) = self.0.get_mut(&thread) {
            (expected.since, expected.path) = (Instant::now(), Some(path.to_owned()));
        }
    }

    pub fn has_reserved(&self, thread: u32, path: &Path) -> bool {
        self.0.get(&thread).is_some_and(|expected| expected.reserves(path))
    }

    pub fn is_reserved(&self, path: &Path) -> bool {
        self.0.values().any(|expected| expected.reserves(path))
    }

    pub fn is_reserved_for_reading(&self, path: &Path) -> bool {
        self.0.values().any(|expected| !expected.writes && expected.reserves(path))
    }
}
