//! Tells a miss that a better placement would have avoided from one that none could. No I/O.
//!
//! A miss is *misplaced* only if another node had the split when it was missed, and
//!
//! - the scheduler, if it placed the job, chose a node that had this split for some task;
//! - the job has read the split only about once, which a side file's readers do not; and
//! - the reader was not just finishing its last record, at the start of another task's split.
//!
//! The last two may turn out later, so a verdict can be withdrawn.

use std::num::NonZeroUsize;

use lru::LruCache;
use memloop_proto::{Miss, Read, SplitId};

const SPLITS_KEPT: NonZeroUsize = NonZeroUsize::new(200_000).unwrap();
const MISSES_KEPT: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();
const SUSPECTS_KEPT: usize = 64;
/// A record reader's buffers take less than this from the split after its own.
const MOST_IN_PASSING: u64 = 1 << 20;

/// A read that counts as misplaced so far.
pub struct Suspect {
    pub node: String,
    pub bytes: u64,
    /// What it is if it was not misplaced.
    pub otherwise: Miss,
}

/// What one job has done with one split.
#[derive(Default)]
struct Use {
    is_planned: bool,
    length: u64,
    bytes_read: u64,
    suspects: Vec<Suspect>,
}

impl Use {
    fn take_cleared(&mut self) -> Vec<Suspect> {
        let is_reread = self.bytes_read >= self.length.saturating_add(self.length.div_ceil(2));
        let bytes_read = self.bytes_read;
        let was_passing = |bytes| bytes <= MOST_IN_PASSING && bytes * 4 <= bytes_read;
        self.suspects.extract_if(.., |read| is_reread || was_passing(read.bytes)).collect()
    }
}

pub struct Misses {
    uses: LruCache<(String, SplitId), Use>,
    /// By job, node and split: whether another node had the split when it was first missed. Its
    /// bytes are told later, when the job's own tasks may have fetched it elsewhere.
    was_elsewhere: LruCache<(String, String, SplitId), bool>,
}

impl Default for Misses {
    fn default() -> Self {
        Misses { uses: LruCache::sparse(SPLITS_KEPT), was_elsewhere: LruCache::sparse(MISSES_KEPT) }
    }
}

impl Misses {
    /// One of the job's tasks is meant for a node that has this split.
    pub fn plan(&mut self, job: &str, split: SplitId) {
        self.uses.get_or_insert_mut((job.to_owned(), split), Use::default).is_planned = true;
    }

    /// Returns the read's outcome, and the reads that were not misplaced after all, perhaps itself.
    pub fn judge<'a>(
        &mut self,
        node: &str,
        read: &'a Read,
        was_placed: bool,
        is_elsewhere: impl Fn(SplitId) -> bool,
    ) -> (&'a str, Vec<Suspect>) {
        let Ok(split) = SplitId::try_from(read.split.as_ref()) else {
            return (&read.outcome, Vec::new());
        };
        let miss = Miss::of(&read.outcome).filter(|&miss| {
            let key = (read.job.clone(), node.to_owned(), split);
            miss != Miss::Bypassed && *self.was_elsewhere.get_or_insert(key, || is_elsewhere(split))
        });
        let used = self.uses.get_or_insert_mut((read.job.clone(), split), Use::default);
        used.length = used.length.max(read.split_bytes).max(read.bytes);
        used.bytes_read = used.bytes_read.saturating_add(read.bytes);
        let otherwise = miss.map(|miss| if miss == Miss::Cold { Miss::Shared } else { miss });
        let outcome = match otherwise {
            None => &*read.outcome,
            Some(otherwise) if was_placed && !used.is_planned => otherwise.name(),
            Some(otherwise) => {
                if read.bytes > 0 && used.suspects.len() < SUSPECTS_KEPT {
                    used.suspects.push(Suspect { node: node.into(), bytes: read.bytes, otherwise });
                }
                Miss::Misplaced.name()
            }
        };
        (outcome, used.take_cleared())
    }
}
