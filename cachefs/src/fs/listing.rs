//! An open directory. It holds only a window of entries, however long the directory is.

use std::collections::VecDeque;
use std::ffi::OsString;

use futures::stream::{self, StreamExt, TryStreamExt};

use super::{FileSystem, Handle, HandleId, Ino};
use crate::store::{FileKind, Listing};
use crate::{Caller, DATA_DIR, Kind, Result, SCRATCH_DIR};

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

impl FileSystem {
    pub async fn open_dir(&self, who: &Caller, ino: Ino) -> Result<HandleId> {
        Ok(self.add_handle(Handle::Directory(self.start_listing(who, ino).await?.into())))
    }

    async fn start_listing(&self, who: &Caller, ino: Ino) -> Result<Cursor> {
        let directories = |names: &'static [&str]| {
            stream::iter(names).map(|name| Ok((name.into(), FileKind::Directory)))
        };
        let entries = match ino {
            Ino::ROOT => directories(&[DATA_DIR, SCRATCH_DIR]).boxed(),
            Ino::HIDDEN => stream::empty().boxed(),
            _ => self.store().list(who, &self.path(ino).await?).await?,
        };
        let rest = directories(&[".", ".."]).chain(entries).fuse().boxed();
        Ok(Cursor { who: who.clone(), rest, window: VecDeque::new(), window_offset: 0 })
    }

    pub async fn read_dir(&self, ino: Ino, id: HandleId, offset: u64) -> Result<Vec<DirEntry>> {
        let handle = self.handle(id)?;
        let Handle::Directory(cursor) = &*handle else { return Err(Kind::BadHandle.into()) };
        let mut cursor = cursor.lock().await;
        if offset < cursor.window_offset {
            *cursor = self.start_listing(&cursor.who.clone(), ino).await?;
        }
        loop {
            while cursor.window_offset < offset && cursor.window.pop_front().is_some() {
                cursor.window_offset += 1;
            }
            if cursor.window.len() >= WINDOW {
                break;
            }
            match cursor.rest.try_next().await {
                Ok(Some(entry)) => cursor.window.push_back(entry),
                Ok(None) => break,
                Err(error) => {
                    // A failed listing has ended, and must not pass for a whole one at a retry.
                    cursor.window_offset = u64::MAX;
                    return Err(error);
                }
            }
        }
        let inodes = self.inodes.lock();
        let entries = cursor.window.iter().zip(offset + 1..).map(|((name, kind), next_offset)| {
            let ino = inodes.child(ino, name).unwrap_or(Ino::UNKNOWN);
            DirEntry { ino, next_offset, name: name.clone(), kind: *kind }
        });
        Ok(entries.collect())
    }
}
