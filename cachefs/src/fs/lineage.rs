//! A run of versions of one file, of which each is the last with bytes appended through this mount.
//!
//! The store cannot say that one version begins with another, so this is all that lets a reader go
//! on into appended bytes. Readers keep a lineage alive, and the file's writer keeps it true: any
//! change that is not its own append ends it.

use std::sync::{Arc, Weak};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::backing::Backing;
use super::ino::Ino;
use super::saved::{Parts, Ref};
use super::spool::Spool;
use crate::store::Version;

/// A lineage's writer, as its readers need it.
pub trait Appender: Send + Sync {
    /// While the result lasts, the store has all that has been written, and nothing more is.
    fn hold_still(&self) -> BoxFuture<'_, Box<dyn Send + '_>>;
}

pub struct Lineage {
    /// What `stat` calls the file, whichever inode the kernel has for it.
    pub number: Ino,
    tip: Mutex<Tip>,
    /// The cached file that its readers by passthrough share.
    backing: Mutex<Weak<Backing>>,
}

/// The newest state of a lineage.
#[derive(Clone)]
pub struct Tip {
    /// What the store had at the last commit.
    pub version: Version,
    /// With what has been written since.
    pub len: u64,
    pub writer: Option<Weak<dyn Appender>>,
    /// Where the bytes are once the file has been unlinked.
    pub spool: Option<Arc<Spool>>,
    pub has_ended: bool,
}

impl Tip {
    /// Whether `version` has every byte of the lineage, and no other.
    pub fn is(&self, version: &Version) -> bool {
        let own = (self.version.key, self.version.file_id, self.len);
        !self.has_ended && own == (version.key, version.file_id, version.layout.len)
    }
}

#[derive(Serialize, Deserialize)]
pub struct SavedLineage {
    number: Ino,
    version: Version,
    len: u64,
    pub writer: Option<Ref>,
    spool: Option<Ref>,
    has_ended: bool,
    backing: Ref,
}

impl SavedLineage {
    /// Without its writer.
    pub fn restore(self, parts: &Parts) -> Arc<Lineage> {
        let SavedLineage { number, version, len, has_ended, .. } = self;
        let spool = self.spool.and_then(|spool| parts.spools.get(spool));
        let tip = Tip { version, len, writer: None, spool, has_ended }.into();
        Arc::new(Lineage { number, tip, backing: parts.backings.weak(self.backing).into() })
    }
}

impl Lineage {
    pub fn save(&self, parts: &mut Parts) -> SavedLineage {
        let Tip { version, len, writer, spool, has_ended } = self.tip();
        let (writer, backing) = (writer.as_ref().map(Ref::to), Ref::to(&self.backing.lock()));
        let spool = spool.map(|spool| parts.spools.add(&spool));
        SavedLineage { number: self.number, version, len, writer, spool, has_ended, backing }
    }

    pub fn starting_at(version: &Version, number: Ino) -> Arc<Self> {
        let tip = Tip {
            version: version.clone(),
            len: version.layout.len,
            writer: None,
            spool: None,
            has_ended: false,
        };
        Arc::new(Lineage { number, tip: tip.into(), backing: Mutex::default() })
    }

    pub fn tip(&self) -> Tip {
        self.tip.lock().clone()
    }

    pub fn has_ended(&self) -> bool {
        self.tip.lock().has_ended
    }

    pub fn written_by(&self, writer: Weak<impl Appender + 'static>) {
        self.tip.lock().writer = Some(writer);
    }

    pub fn is_written_by(&self, writer: &Option<Weak<dyn Appender>>) -> bool {
        let address =
            |its: &Option<Weak<dyn Appender>>| its.as_ref().map(|its| its.as_ptr().addr());
        address(&self.tip.lock().writer) == address(writer)
    }

    pub fn grow_to(&self, len: u64) {
        let mut tip = self.tip.lock();
        if !tip.has_ended {
            tip.len = len;
        }
    }

    /// Notes what the store now calls the lineage's bytes.
    pub fn stored_as(&self, version: &Version) {
        let mut tip = self.tip.lock();
        match tip.len == version.layout.len {
            true => tip.version = version.clone(),
            false => tip.has_ended = true,
        }
    }

    pub fn move_to(&self, spool: &Arc<Spool>) {
        self.tip.lock().spool = Some(spool.clone());
    }

    pub fn end(&self) {
        self.tip.lock().has_ended = true;
    }

    /// Ends the lineage if the store's `version` shows that another client has changed the file.
    pub fn end_unless_at(&self, version: Option<&Version>) {
        let mut tip = self.tip.lock();
        tip.has_ended = !version.is_some_and(|version| tip.is(version));
    }

    /// `new`, unless another of the lineage's inodes has that cached file already.
    pub fn share(&self, new: Arc<Backing>) -> Arc<Backing> {
        let mut shared = self.backing.lock();
        let is_same = |old: &Arc<Backing>| old.guard.is_same_file(&new.guard);
        let backing = shared.upgrade().filter(is_same).unwrap_or(new);
        *shared = Arc::downgrade(&backing);
        backing
    }
}
