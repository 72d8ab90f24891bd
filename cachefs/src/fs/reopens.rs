//! Threads whose open has been answered with `ESTALE`. The kernel looks the name up again and tries
//! only once more, so that lookup reserves the path until the open has followed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

/// How long a thread may take to come back. A rename waits for it, and it may have been killed.
const PATIENCE: Duration = Duration::from_millis(250);

/// By thread: since when it is expected, and the last path that it has looked up since.
#[derive(Default)]
pub struct Reopens(HashMap<u32, (Instant, Option<PathBuf>)>);

impl Reopens {
    pub fn expect(&mut self, thread: u32) {
        // Its lookup may have to wait for a rename that is under way.
        self.0.retain(|_, (since, _)| since.elapsed() < 40 * PATIENCE);
        self.0.insert(thread, (Instant::now(), None));
    }

    /// Returns whether it was expected.
    pub fn forget(&mut self, thread: u32) -> bool {
        self.0.remove(&thread).is_some()
    }

    pub fn note_lookup(&mut self, thread: u32, path: &Path) {
        if let Some(expected) = self.0.get_mut(&thread) {
            *expected = (Instant::now(), Some(path.to_owned()));
        }
    }

    pub fn has_reserved(&self, thread: u32, path: &Path) -> bool {
        let reserved = self.0.get(&thread).filter(|(since, _)| since.elapsed() < PATIENCE);
        reserved.is_some_and(|(_, its)| its.as_deref() == Some(path))
    }

    pub fn is_reserved(&self, path: &Path) -> bool {
        self.0.keys().any(|&thread| self.has_reserved(thread, path))
    }
}
