//! `scratch/` as one daemon hands it to the next. Its bytes stay in the tiers' files.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::Scratch;
use super::content::{Content, SavedContent};
use super::names::Listed;
use super::node::{Body, Node, NodeId, Stat};

pub mod file_type {
    use rustix::fs::FileType;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(kind: &FileType, out: S) -> Result<S::Ok, S::Error> {
        kind.as_raw_mode().serialize(out)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<FileType, D::Error> {
        Deserialize::deserialize(from).map(FileType::from_raw_mode)
    }
}

#[derive(Serialize, Deserialize)]
struct Entry(#[serde(with = "crate::saving::name")] OsString, NodeId);

#[derive(Serialize, Deserialize)]
enum SavedBody {
    File(SavedContent),
    Directory { parent: NodeId, entries: Vec<Entry> },
    Symlink(#[serde(with = "crate::saving::name")] PathBuf),
    Nothing,
}

#[derive(Serialize, Deserialize)]
struct SavedNode {
    stat: Stat,
    body: SavedBody,
    lookups: u64,
    opens: u32,
}

#[derive(Serialize, Deserialize)]
pub struct SavedScratch {
    nodes: Vec<SavedNode>,
    names: u64,
    last: NodeId,
    listings: Vec<(u64, Vec<Listed>)>,
    last_listing: u64,
}

impl Scratch {
    /// `None` while a file is being read or changed.
    pub fn save(&self) -> Option<SavedScratch> {
        let tree = self.tree.lock();
        let nodes = tree.nodes.values().map(|Node { stat, body, lookups, opens }| {
            let body = match body {
                Body::File(content) => SavedBody::File(content.try_lock().ok()?.save()),
                Body::Directory { parent, entries } => {
                    let entries = entries.iter().map(|(name, id)| Entry(name.clone(), *id));
                    SavedBody::Directory { parent: *parent, entries: entries.collect() }
                }
                Body::Symlink(target) => SavedBody::Symlink(target.clone()),
                Body::Nothing => SavedBody::Nothing,
            };
            Some(SavedNode { stat: *stat, body, lookups: *lookups, opens: *opens })
        });
        Some(SavedScratch {
            nodes: nodes.collect::<Option<_>>()?,
            names: tree.names,
            last: tree.last,
            listings: self.listings.iter().map(|its| (*its.key(), its.value().clone())).collect(),
            last_listing: self.last_listing.load(Relaxed),
        })
    }

    pub fn restore(&self, saved: SavedScratch) {
        let nodes = saved.nodes.into_iter().map(|SavedNode { stat, body, lookups, opens }| {
            let body = match body {
                SavedBody::File(content) => {
                    Body::File(Arc::new(Content::restore(self.space.clone(), content).into()))
                }
                SavedBody::Directory { parent, entries } => {
                    let entries = entries.into_iter().map(|Entry(name, id)| (name, id));
                    Body::Directory { parent, entries: entries.collect() }
                }
                SavedBody::Symlink(target) => Body::Symlink(target),
                SavedBody::Nothing => Body::Nothing,
            };
            (stat.id, Node { stat, body, lookups, opens })
        });
        let mut tree = self.tree.lock();
        (tree.nodes, tree.names, tree.last) = (nodes.collect(), saved.names, saved.last);
        saved.listings.into_iter().for_each(|(handle, all)| _ = self.listings.insert(handle, all));
        self.last_listing.store(saved.last_listing, Relaxed);
    }
}
