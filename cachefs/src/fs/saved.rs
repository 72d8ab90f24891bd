//! What the kernel has open, as one daemon hands it to the next. Each part saves itself, and this
//! module links the parts again.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::FileSystem;
use super::backing::{Backing, SavedBacking};
use super::control::{SavedExchange, SavedTicket, Ticket};
use super::handles::{Handle, HandleId};
use super::inodes::SavedInodes;
use super::lineage::{Lineage, SavedLineage};
use super::listing::SavedCursor;
use super::spool::{SavedSpool, Spool};
use super::view::{SavedFollower, SavedView, View};
use super::writer::{SavedWriter, Writer, Writing};
use crate::Caller;

/// Names a part that several others share: its address in the daemon that saved it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ref(usize);

impl Ref {
    pub fn to<T: ?Sized>(part: &Weak<T>) -> Ref {
        Ref(if part.strong_count() == 0 { 0 } else { part.as_ptr().addr() })
    }
}

pub struct Table<T>(HashMap<Ref, Arc<T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(HashMap::new())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, part: &Arc<T>) -> Ref {
        let name = Ref::to(&Arc::downgrade(part));
        self.0.insert(name, part.clone());
        name
    }

    pub fn get(&self, name: Ref) -> Option<Arc<T>> {
        self.0.get(&name).cloned()
    }

    pub fn weak(&self, name: Ref) -> Weak<T> {
        self.0.get(&name).map(Arc::downgrade).unwrap_or_default()
    }

    fn all(&self) -> Vec<(Ref, Arc<T>)> {
        self.0.clone().into_iter().collect()
    }

    fn put(&mut self, name: Ref, part: impl Into<Option<Arc<T>>>) {
        self.0.extend(part.into().map(|part| (name, part)));
    }
}

/// The shared parts. Each kind owns only parts of the kinds below it.
#[derive(Default)]
pub struct Parts {
    pub views: Table<View>,
    pub writers: Table<Writer>,
    pub tickets: Table<Ticket>,
    pub lineages: Table<Lineage>,
    pub backings: Table<Backing>,
    pub spools: Table<Spool>,
}

#[derive(Serialize, Deserialize)]
enum SavedHandle {
    Read(Ref, Box<SavedFollower>),
    Write { writer: Ref, who: Caller, reads: bool },
    Directory(SavedCursor),
    Control(SavedExchange),
    Ticket(Ref),
}

#[derive(Serialize, Deserialize)]
pub struct SavedFileSystem {
    #[serde(with = "crate::saving::time")]
    pub started: SystemTime,
    has_passthrough: bool,
    last_handle: u64,
    tickets_issued: u64,
    handles: Vec<(u64, SavedHandle)>,
    inodes: SavedInodes,
    views: Vec<(Ref, SavedView)>,
    writers: Vec<(Ref, SavedWriter)>,
    tickets: Vec<(Ref, SavedTicket)>,
    lineages: Vec<(Ref, SavedLineage)>,
    backings: Vec<(Ref, SavedBacking)>,
    spools: Vec<(Ref, SavedSpool)>,
}

impl FileSystem {
    /// Starts what must come before `save`: files that are being written are completed in the store,
    /// and listings are read on. It counts as requests under way.
    pub fn prepare_to_save(&self) {
        for (_, handle) in self.handles.all() {
            let under_way = self.under_way.clone();
            tokio::spawn(async move {
                match &*handle {
                    Handle::Write(open) => drop(open.writer.pause().await),
                    Handle::Directory(cursor) => cursor.lock().await.read_ahead().await,
                    _ => {}
                }
                drop((handle, under_way));
            });
        }
    }

    /// Call while no request is under way.
    pub async fn save(&self) -> SavedFileSystem {
        let mut parts = Parts::default();
        let mut saved = SavedFileSystem {
            started: self.started,
            has_passthrough: self.status.has_passthrough(),
            last_handle: self.handles.last_id.load(Relaxed),
            tickets_issued: self.control.tickets.issued.load(Relaxed),
            inodes: { self.inodes.lock().save(&mut parts) },
            handles: Vec::new(),
            views: Vec::new(),
            writers: Vec::new(),
            tickets: Vec::new(),
            lineages: Vec::new(),
            backings: Vec::new(),
            spools: Vec::new(),
        };
        for (id, handle) in self.handles.all() {
            let handle = match &*handle {
                Handle::Read(view, follower) => {
                    SavedHandle::Read(parts.views.add(view), follower.save().into())
                }
                Handle::Write(Writing { writer, who, reads }) => SavedHandle::Write {
                    writer: parts.writers.add(writer),
                    who: who.clone(),
                    reads: *reads,
                },
                Handle::Directory(cursor) => SavedHandle::Directory(cursor.lock().await.save()),
                Handle::Control(exchange) => {
                    SavedHandle::Control(exchange.lock().await.save(&mut parts))
                }
                Handle::Ticket(ticket) => SavedHandle::Ticket(parts.tickets.add(ticket)),
            };
            saved.handles.push((id.0, handle));
        }
        for (name, view) in parts.views.all() {
            saved.views.push((name, view.save(&mut parts)));
        }
        for (name, writer) in parts.writers.all() {
            saved.writers.push((name, writer.save(&mut parts).await));
        }
        for (name, ticket) in parts.tickets.all() {
            saved.tickets.push((name, ticket.save(&mut parts)));
        }
        for (name, lineage) in parts.lineages.all() {
            saved.lineages.push((name, lineage.save(&mut parts)));
        }
        for (name, backing) in parts.backings.all() {
            saved.backings.push((name, backing.save().await));
        }
        for (name, spool) in parts.spools.all() {
            saved.spools.push((name, spool.save().await));
        }
        saved
    }

    /// Call after the cache's `restore`, and before the first request. A handle whose parts cannot be
    /// found again is left out, so that its calls fail.
    pub async fn restore(&self, saved: SavedFileSystem) {
        let (backend, mut parts) = (&self.backend, Parts::default());
        self.status.passthrough.store(saved.has_passthrough, Relaxed);
        self.handles.last_id.store(saved.last_handle, Relaxed);
        self.control.tickets.issued.store(saved.tickets_issued, Relaxed);
        for (name, spool) in saved.spools {
            parts.spools.put(name, Spool::restore(backend.cache.space(), spool));
        }
        for (name, backing) in saved.backings {
            parts
                .backings
                .put(name, backing.restore(&backend.cache, self.following().kernel).await);
        }
        let written = saved.lineages.iter().filter_map(|(name, its)| Some((*name, its.writer?)));
        let written = Vec::from_iter(written);
        for (name, lineage) in saved.lineages {
            parts.lineages.put(name, lineage.restore(&parts));
        }
        for (name, ticket) in saved.tickets {
            parts.tickets.put(name, ticket.restore(&self.control.tickets, backend, &parts).await);
        }
        for (name, writer) in saved.writers {
            parts.writers.put(name, writer.restore(backend, &parts).await);
        }
        for (lineage, writer) in written {
            parts.lineages.get(lineage).inspect(|its| its.written_by(parts.writers.weak(writer)));
        }
        for (name, view) in saved.views {
            parts.views.put(name, view.restore(&parts));
        }
        self.inodes.lock().restore(saved.inodes, &parts);
        for (id, handle) in saved.handles {
            if let Some(handle) = self.restore_handle(handle, &parts).await {
                self.handles.add_as(HandleId(id), handle);
            }
        }
    }

    async fn restore_handle(&self, saved: SavedHandle, parts: &Parts) -> Option<Handle> {
        Some(match saved {
            SavedHandle::Read(view, follower) => {
                Handle::Read(parts.views.get(view)?, follower.restore(&self.backend).await)
            }
            SavedHandle::Write { writer, who, reads } => {
                let flags = if reads { OFlags::RDWR } else { OFlags::WRONLY };
                Handle::Write(Writing::new(parts.writers.get(writer)?, &who, flags))
            }
            SavedHandle::Directory(cursor) => Handle::Directory(cursor.restore().into()),
            SavedHandle::Control(exchange) => Handle::Control(exchange.restore(parts).into()),
            SavedHandle::Ticket(ticket) => Handle::Ticket(parts.tickets.get(ticket)?),
        })
    }
}
