//! `scratch/`: a node-local POSIX directory in the Variant region. Nothing here knows `fuser`.
//!
//! It holds the only copy of its data, which is never evicted, never uploaded, and gone with the
//! daemon. Names and attributes are in `tree`, bytes in `content`, and who may do what in `node`:
//! the kernel leaves permission to this daemon, because the store decides it for `data/`.

mod content;
mod files;
mod names;
mod node;
mod saved;
mod tree;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use dashmap::DashMap;
use parking_lot::Mutex;

pub use self::content::{Content, SavedContent};
#[cfg(test)]
pub use self::files::spill_file;
pub use self::files::{Allocation, Update, When};
pub use self::names::{Listed, New, Renaming};
pub use self::node::{NodeId, Stat};
pub use self::saved::SavedScratch;
pub use self::tree::MOST_NAMES;
use self::tree::Tree;
use crate::cache::Space;
use crate::rules::Rules;
use crate::store::Usage;

pub struct Scratch {
    tree: Mutex<Tree>,
    space: Space,
    rules: Arc<Rules>,
    /// Held while files move to disk unasked.
    pub spilling: tokio::sync::Mutex<()>,
    /// Of each open directory, its entries when it was last read from the start.
    listings: DashMap<u64, Vec<Listed>>,
    last_listing: AtomicU64,
}

impl Scratch {
    pub fn new(space: Space, rules: &Arc<Rules>) -> Self {
        Scratch {
            tree: Mutex::new(Tree::new()),
            space,
            rules: rules.clone(),
            spilling: Default::default(),
            listings: DashMap::new(),
            last_listing: 0.into(),
        }
    }

    /// With the number of names that can still be made.
    pub fn usage(&self) -> (Usage, u64) {
        (self.space.usage(), MOST_NAMES - self.tree.lock().names)
    }

    pub fn forget(&self, id: NodeId, lookups: u64) {
        self.tree.lock().forget(id, lookups);
    }
}
