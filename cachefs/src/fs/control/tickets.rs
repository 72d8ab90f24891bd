//! Tickets: hidden entries through which the adapter reads one split, or hands in one split or copy.
//!
//! A ticket is made by a control call, which authorises it. It opens only for the uid that asked,
//! and lasts while that control handle, or a handle of the ticket itself, is open.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use dashmap::DashMap;
use serde::{Deserialize, Serialize};

use crate::cache::{Draft, Intake};
use crate::fs::backend::Backend;
use crate::fs::backing::Backing;
use crate::fs::ino::Ino;
use crate::fs::reader::{Reader, SavedReader};
use crate::fs::saved::{Parts, Ref};
use crate::{Caller, Kind, Result};

pub enum Purpose {
    /// The rest of the backing file may be holes, so the holder reads this range alone.
    Hit(Arc<Backing>, Range<u64>),
    Fetch(Reader, Range<u64>),
    HandIn(tokio::sync::Mutex<Intake>),
    Copy(tokio::sync::Mutex<Option<Draft>>),
    /// One of the last two, begun under an earlier daemon. Its bytes are dropped.
    Lapsed,
}

impl Purpose {
    pub fn is_writing(&self) -> bool {
        matches!(self, Purpose::HandIn(_) | Purpose::Copy(_) | Purpose::Lapsed)
    }
}

pub struct Ticket {
    ino: Ino,
    uid: u32,
    pub purpose: Purpose,
    registry: Arc<Registry>,
}

type Registry = DashMap<Ino, Weak<Ticket>>;

#[derive(Default)]
pub struct Tickets {
    registry: Arc<Registry>,
    pub issued: AtomicU64,
}

impl Tickets {
    pub fn issue(&self, who: &Caller, purpose: Purpose) -> Arc<Ticket> {
        let ino = Ino(Ino::FIRST_TICKET.0 + self.issued.fetch_add(1, Relaxed));
        self.issue_as(ino, who.uid, purpose)
    }

    fn issue_as(&self, ino: Ino, uid: u32, purpose: Purpose) -> Arc<Ticket> {
        let ticket = Arc::new(Ticket { ino, uid, purpose, registry: self.registry.clone() });
        self.registry.insert(ino, Arc::downgrade(&ticket));
        ticket
    }

    pub fn get(&self, who: &Caller, ino: Ino) -> Result<Arc<Ticket>> {
        let ticket = self.registry.get(&ino).and_then(|ticket| ticket.upgrade());
        ticket.filter(|ticket| ticket.uid == who.uid).ok_or_else(|| Kind::NotFound.into())
    }

    pub fn named(&self, who: &Caller, name: &str) -> Result<(Ino, Arc<Ticket>)> {
        let ino = Ino(name.parse().map_err(|_| Kind::NotFound)?);
        Ok((ino, self.get(who, ino)?))
    }
}

#[derive(Serialize, Deserialize)]
enum SavedPurpose {
    Hit(Ref, Range<u64>),
    Fetch(Box<SavedReader>, Range<u64>),
    Lapsed,
}

#[derive(Serialize, Deserialize)]
pub struct SavedTicket {
    ino: Ino,
    uid: u32,
    purpose: SavedPurpose,
}

impl SavedTicket {
    pub async fn restore(
        self,
        tickets: &Tickets,
        backend: &Arc<Backend>,
        parts: &Parts,
    ) -> Option<Arc<Ticket>> {
        let purpose = match self.purpose {
            SavedPurpose::Hit(backing, range) => Purpose::Hit(parts.backings.get(backing)?, range),
            SavedPurpose::Fetch(reader, range) => {
                Purpose::Fetch(reader.restore(backend).await?, range)
            }
            SavedPurpose::Lapsed => Purpose::Lapsed,
        };
        Some(tickets.issue_as(self.ino, self.uid, purpose))
    }
}

impl Ticket {
    pub fn save(&self, parts: &mut Parts) -> SavedTicket {
        let purpose = match &self.purpose {
            Purpose::Hit(backing, range) => {
                SavedPurpose::Hit(parts.backings.add(backing), range.clone())
            }
            Purpose::Fetch(reader, range) => {
                SavedPurpose::Fetch(reader.save().into(), range.clone())
            }
            Purpose::HandIn(_) | Purpose::Copy(_) | Purpose::Lapsed => SavedPurpose::Lapsed,
        };
        SavedTicket { ino: self.ino, uid: self.uid, purpose }
    }

    pub fn name(&self) -> String {
        self.ino.0.to_string()
    }

    pub async fn read(&self, offset: u64, size: u32) -> Result<Vec<u8>> {
        match &self.purpose {
            Purpose::Hit(backing, range) if range.contains(&offset) => {
                backing.read(offset..range.end, size).await
            }
            Purpose::Fetch(reader, range) if range.contains(&offset) => {
                reader.read(offset, (range.end - offset).min(size.into()) as u32).await
            }
            _ => Err(Kind::Invalid.because("the ticket is not for this range")),
        }
    }

    pub async fn write(&self, offset: Option<u64>, data: Bytes) -> Result<()> {
        let is_at = |len| offset.is_none_or(|offset| offset == len);
        match &self.purpose {
            Purpose::HandIn(intake) => {
                let mut intake = intake.lock().await;
                if is_at(intake.len()) {
                    return intake.append(data).await;
                }
            }
            Purpose::Copy(draft) => {
                if let Some(draft) = draft.lock().await.as_mut().filter(|its| is_at(its.len())) {
                    draft.append(data).await;
                    return Ok(());
                }
            }
            Purpose::Lapsed => return Ok(()),
            _ => return Err(Kind::BadHandle.into()),
        }
        Err(Kind::Unsupported.because("a copy is written once, from start to end"))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.registry.remove(&self.ino);
    }
}
