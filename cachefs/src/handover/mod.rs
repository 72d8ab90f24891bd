//! Handing a live mount from one daemon to the next.
//!
//! The daemon starts its successor, whose stderr is a socket to it. At each step the successor writes
//! a zero byte there, or says why it cannot go on and ends.
//!
//! 1. The successor reads its settings and reaches the store, while the daemon serves.
//! 2. The daemon pauses, and sends its descriptors and its `Legacy`. The successor checks them, and
//!    changes nothing.
//! 3. The daemon sends one more byte, and ends. Up to that byte it can go back to serving.

pub(crate) mod channel;
pub(crate) mod predecessor;

use serde::{Deserialize, Serialize};

use crate::cache::{Inherited, SavedCache};
use crate::fs::SavedFileSystem;
use crate::fuse::Greeting;
use crate::rules::SavedRules;
use crate::scratch::SavedScratch;

/// In a successor's environment, with the version of the steps above and of `Legacy`.
pub const VARIABLE: &str = "MEMLOOP_HANDOVER";
pub(crate) const VERSION: &str = "1";

/// As JSON. Its descriptors are the daemon's stderr, the FUSE device, and then the cache's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Legacy {
    pub store: String,
    pub greeting: Greeting,
    pub failed_disks: Vec<memloop_proto::DiskStatus>,
    pub files: Inherited,
    pub rules: SavedRules,
    pub fs: SavedFileSystem,
    pub scratch: SavedScratch,
    pub cache: SavedCache,
}
