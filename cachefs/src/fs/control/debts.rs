//! A job that reads a little of a missing split may have the node fetch all of it. What the job then
//! reads of the rest has come from the store for this very job, so it is no hit. No I/O.

use std::num::NonZeroUsize;

use lru::LruCache;
use memloop_proto::{Miss, Read, SplitId};

const KEPT: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// By job and split: how it was missed, and how much of it the job has not read yet.
pub struct Debts(LruCache<(String, SplitId), (Miss, u64)>);

impl Default for Debts {
    fn default() -> Self {
        Debts(LruCache::sparse(KEPT))
    }
}

impl Debts {
    /// The read as it should count, which may be in two parts.
    pub fn settle(&mut self, read: Read) -> Vec<Read> {
        let split = SplitId::try_from(read.split.as_ref()).ok();
        let Some(split) = split.filter(|_| read.bytes > 0 && !read.job.is_empty()) else {
            return vec![read];
        };
        let key = (read.job.clone(), split);
        let (miss, owed) = match (Miss::of(&read.outcome), self.0.get_mut(&key)) {
            (Some(Miss::Bypassed), _) | (None, None | Some((_, 0))) => return vec![read],
            (Some(miss), None) => {
                self.0.put(key, (miss, read.split_bytes.saturating_sub(read.bytes)));
                return vec![read];
            }
            (_, Some(debt)) => debt,
        };
        let paid = read.bytes.min(*owed);
        *owed -= paid;
        if Miss::of(&read.outcome).is_some() {
            return vec![read];
        }
        let missed = Read { outcome: miss.name().into(), bytes: paid, ..read.clone() };
        let rest = Read { bytes: read.bytes - paid, ..read };
        [missed, rest].into_iter().filter(|part| part.bytes > 0).collect()
    }
}

#[cfg(test)]
mod tests {
    use memloop_proto::ContentKey;

    use super::*;

    #[test]
    fn a_job_hits_only_once_it_has_read_what_its_own_miss_has_fetched() {
        let mut debts = Debts::default();
        let mut settle = |job: &str, outcome: &str, bytes| {
            let (job, outcome) = (job.into(), outcome.into());
            let split = Some(ContentKey::of("f").split(0).into());
            let read = Read { job, split, outcome, bytes, split_bytes: 100, ..Read::default() };
            let parts =
                debts.settle(read).into_iter().map(|it| format!("{} {}", it.outcome, it.bytes));
            Vec::from_iter(parts).join(", ")
        };
        assert_eq!(settle("a", "cold", 4), "cold 4");
        assert_eq!(settle("b", "memory", 100), "memory 100");
        assert_eq!(settle("a", "cold", 6), "cold 6");
        assert_eq!(settle("a", "memory", 100), "cold 90, memory 10");
        assert_eq!(settle("a", "memory", 100), "memory 100");
    }
}
