//! Writers that were turned away from an inode with `ESTALE`. The kernel looks the name up again and
//! tries only once more, so that try must succeed, whatever has become of the inodes meanwhile.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::ino::Ino;
use super::names::Link;

const PATIENCE: Duration = Duration::from_secs(10);

enum Retry {
    Expected(Link),
    /// It has opened this inode. If it did so with `O_TRUNC`, its truncation comes next.
    Opened(Ino),
}

/// By thread.
#[derive(Default)]
pub struct Retries(HashMap<u32, (Retry, Instant)>);

impl Retries {
    fn note(&mut self, thread: u32, retry: Retry) {
        self.0.retain(|_, (_, since)| since.elapsed() < PATIENCE);
        self.0.insert(thread, (retry, Instant::now()));
    }

    pub fn turn_away(&mut self, thread: u32, link: Link) {
        self.note(thread, Retry::Expected(link));
    }

    pub fn opened(&mut self, thread: u32, ino: Ino) {
        self.note(thread, Retry::Opened(ino));
    }

    pub fn is_expected(&self, link: &Link) -> bool {
        self.0.values().any(|(retry, since)| {
            matches!(retry, Retry::Expected(its) if its == link) && since.elapsed() < PATIENCE
        })
    }

    /// Whether this call belongs to the thread's last try.
    pub fn take(&mut self, thread: u32, link: &Link, ino: Ino, truncates: bool) -> bool {
        self.0.remove(&thread).is_some_and(|(retry, since)| {
            since.elapsed() < PATIENCE
                && match retry {
                    Retry::Expected(its) => its == *link,
                    Retry::Opened(its) => truncates && its == ino,
                }
        })
    }
}
