//! An open directory. It holds only a window of entries, however long the directory is.

use std::collections::VecDeque;
use std::ffi::OsString;

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::ino::Ino;
use super::paths::Paths;
use crate::store::{FileKind, Store};
use crate::{Caller, DATA_DIR, Error, Kind, Result, SCRATCH_DIR};

const WINDOW: usize = 256;
/// A listing cannot be handed to the next daemon, so this much more of it is read for that.
const MOST_READ_AHEAD: usize = 50_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry(#[serde(with = "crate::saving::name")] pub OsString, pub FileKind);

pub struct DirEntry {
    pub ino: Ino,
    /// Where the listing goes on after this entry.
    pub next_offset: u64,
    pub name: OsString,
    pub kind: FileKind,
}

pub struct Cursor {
    who: Caller,
    rest: BoxStream<'static, Result<Entry>>,
    /// Comes before `rest`. With `None`, the end.
    read_ahead: VecDeque<Option<Result<Entry>>>,
    /// The kernel may ask again for entries that did not fit the caller's buffer.
    window: VecDeque<Entry>,
    window_offset: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SavedCursor {
    who: Caller,
    rest: Vec<Result<Entry>>,
    has_ended: bool,
    window: VecDeque<Entry>,
    window_offset: u64,
}

impl SavedCursor {
    pub fn restore(self) -> Cursor {
        let SavedCursor { who, rest, has_ended, window, window_offset } = self;
        let cut: Option<Error> =
            (!has_ended).then(|| Kind::Stale.because("a restart has cut the listing short"));
        let rest = stream::iter(rest.into_iter().chain(cut.map(Err))).fuse().boxed();
        Cursor { who, rest, read_ahead: VecDeque::new(), window, window_offset }
    }
}

impl Cursor {
    pub async fn start(store: &dyn Store, paths: &Paths, who: &Caller, ino: Ino) -> Result<Self> {
        let directories = |names: &'static [&str]| {
            stream::iter(names).map(|name| Ok(Entry(name.into(), FileKind::Directory)))
        };
        let entries = match ino {
            Ino::ROOT => directories(&[DATA_DIR, SCRATCH_DIR]).boxed(),
            Ino::HIDDEN => stream::empty().boxed(),
            _ => store
                .list(who, &paths.of(ino).await?)
                .await?
                .map_ok(|its| Entry(its.name, its.kind))
                .boxed(),
        };
        let rest = directories(&[".", ".."]).chain(entries).fuse().boxed();
        let (window, read_ahead) = Default::default();
        Ok(Cursor { who: who.clone(), rest, read_ahead, window, window_offset: 0 })
    }

    pub async fn read_ahead(&mut self) {
        while self.read_ahead.len() < MOST_READ_AHEAD
            && !matches!(self.read_ahead.back(), Some(None | Some(Err(_))))
        {
            self.read_ahead.push_back(self.rest.next().await);
        }
    }

    /// Call after `read_ahead`.
    pub fn save(&self) -> SavedCursor {
        SavedCursor {
            who: self.who.clone(),
            rest: self.read_ahead.iter().flatten().cloned().collect(),
            has_ended: matches!(self.read_ahead.back(), Some(None)),
            window: self.window.clone(),
            window_offset: self.window_offset,
        }
    }

    /// The entries from `offset` on, as far as the window reaches.
    pub async fn entries_at(
        &mut self,
        (store, paths): (&dyn Store, &Paths),
        ino: Ino,
        offset: u64,
    ) -> Result<&VecDeque<Entry>> {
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
            let next = match self.read_ahead.pop_front() {
                Some(next) => next,
                None => self.rest.next().await,
            };
            match next.transpose() {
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
