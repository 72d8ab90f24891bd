//! An open directory. It holds only a window of entries, however long the directory is.

use std::collections::VecDeque;
use std::ffi::OsString;

use futures::stream::{self, StreamExt, TryStreamExt};

use super::ino::Ino;
use super::paths::Paths;
use crate::store::{FileKind, Listing, Store};
use crate::{Caller, DATA_DIR, Result, SCRATCH_DIR};

const WINDOW: usize = 256;

pub struct DirEntry {
    pub ino: Ino,
    /// Where the listing goes on after this entry.
    pub next_offset: u64,
    pub name: OsString,
    pub kind: FileKind,
}

pub struct Cursor {
    who: Caller,
    rest: Listing,
    /// The kernel may ask again for entries that did not fit the caller's buffer.
    window: VecDeque<(OsString, FileKind)>,
    window_offset: u64,
}

impl Cursor {
    pub async fn start(store: &dyn Store, paths: &Paths, who: &Caller, ino: Ino) -> Result<Self> {
        let directories = |names: &'static [&str]| {
            stream::iter(names).map(|name| Ok((name.into(), FileKind::Directory)))
        };
        let entries = match ino {
            Ino::ROOT => directories(&[DATA_DIR, SCRATCH_DIR]).boxed(),
            Ino::HIDDEN => stream::empty().boxed(),
            _ => store.list(who, &paths.of(ino).await?).await?,
        };
        let rest = directories(&[".", ".."]).chain(entries).fuse().boxed();
        Ok(Cursor { who: who.clone(), rest, window: VecDeque::new(), window_offset: 0 })
    }

    /// The entries from `offset` on, as far as the window reaches.
    pub async fn entries_at(
        &mut self,
        (store, paths): (&dyn Store, &Paths),
        ino: Ino,
        offset: u64,
    ) -> Result<&VecDeque<(OsString, FileKind)>> {
        if offset < self.window_offset {
            *self = Cursor::start(store, paths, &self.who.clone(), ino).await?;
        }
        loop {
            while self.window_offset < offset && self.window.pop_front().is_some() {
                self.window_offset += 1;
            }
            if self.window.len() >= WINDOW {
                break;
            }
            match self.rest.try_next().await {
                Ok(Some(entry)) => self.window.push_back(entry),
                Ok(None) => break,
                Err(error) => {
                    // A failed listing has ended, and must not pass for a whole one at a retry.
                    self.window_offset = u64::MAX;
                    return Err(error);
                }
            }
        }
        Ok(&self.window)
    }
}
