//! Recognises a repeated scan that is larger than the cache, under which LRU would evict each split
//! just before its next read.
//!
//! Every read is compared with a shadow LRU list of the cache's size. A read of a known split that
//! the list has lost is a *return*, and a miss of one that it still has is a *regret*: LRU would have
//! hit. A scan is recognised once the returns that missed add up to more than the cache, which a
//! working set that fits cannot bring about by coming back. Regrets and new data end it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use lru::LruCache;
use memloop_proto::SplitId;

/// The most splits in each of the two lists, besides `REMEMBERED_PER_CACHED` for each cached one.
const REMEMBERED: usize = 100_000;
const REMEMBERED_PER_CACHED: usize = 2;
/// A scan in a changing order has some regrets, but fewer than one for this many returns.
const REGRET_WEIGHT: u64 = 3;
/// So many regrets with no return between them mean that the readers have moved on.
const REGRETS_IN_A_ROW: u32 = 2;

/// The part of the cache that LRU governs, at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// On the ledger's clock.
    pub now: u64,
    pub capacity: u64,
    pub splits: usize,
}

#[derive(Clone, Copy, Default)]
struct Record {
    bytes: u64,
    last_read: u64,
    /// When it last entered the shadow list, and the time before; 0 for never. Several reads in one
    /// pass count once.
    passes: [u64; 2],
    /// It has had a regret since it entered the shadow list.
    is_regretted: bool,
}

/// Stands for a split in less space. A collision costs no more than a wrong guess.
fn digest(split: SplitId) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(split)
}

pub struct Scans {
    /// What LRU would hold, and the sum of its bytes.
    shadow: LruCache<u64, Record>,
    shadow_bytes: u64,
    /// What has left the shadow list.
    earlier: LruCache<u64, Record>,
    /// In bytes: returns, less regrets and new data.
    evidence: u64,
    /// When the evidence began. A split that has not been read since is no part of the scan.
    since: u64,
    is_recognised: bool,
    regrets_in_a_row: u32,
}

impl Default for Scans {
    fn default() -> Self {
        Scans {
            shadow: LruCache::unbounded(),
            shadow_bytes: 0,
            earlier: LruCache::unbounded(),
            evidence: 0,
            since: 0,
            is_recognised: false,
            regrets_in_a_row: 0,
        }
    }
}

impl Scans {
    pub fn is_recognised(&self) -> bool {
        self.is_recognised
    }

    /// `None` if a miss of this split is for LRU to place. For a split of the scan, the time up to
    /// which others are stale: its last pass but one. In whatever order a scan goes, it has read all
    /// of its splits since then.
    pub fn stale_until(&self, split: SplitId) -> Option<u64> {
        let split = self.is_recognised.then(|| digest(split))?;
        let record = match self.shadow.peek(&split) {
            Some(its) if its.is_regretted || self.regrets_in_a_row >= REGRETS_IN_A_ROW => None,
            Some(its) => Some(its),
            None => self.earlier.peek(&split),
        };
        record.filter(|its| its.last_read >= self.since).map(|its| its.passes[1])
    }

    /// Notes a read, whether or not the split was then admitted.
    pub fn note_read(&mut self, split: SplitId, bytes: u64, is_hit: bool, extent: Extent) {
        let split = digest(split);
        let mut record = if let Some(mut record) = self.shadow.pop(&split) {
            self.shadow_bytes -= record.bytes;
            if !is_hit && self.is_recognised {
                record.is_regretted = true;
                self.regrets_in_a_row = self.regrets_in_a_row.saturating_add(1);
                self.weaken(bytes * REGRET_WEIGHT);
            }
            record
        } else {
            let known = self.earlier.pop(&split);
            match known {
                Some(_) if !is_hit || self.is_recognised => self.strengthen(bytes, extent),
                None if !is_hit => self.weaken(bytes),
                _ => {}
            }
            let passes = [extent.now, known.map_or(0, |its| its.passes[0])];
            Record { passes, ..Record::default() }
        };
        (record.bytes, record.last_read) = (bytes, extent.now);
        self.shadow.put(split, record);
        self.shadow_bytes += bytes;
        self.trim(extent);
    }

    fn strengthen(&mut self, bytes: u64, extent: Extent) {
        if self.evidence == 0 {
            self.since = extent.now;
        }
        self.is_recognised |= self.evidence + bytes > extent.capacity;
        self.evidence = extent.capacity.min(self.evidence + bytes);
        self.regrets_in_a_row = 0;
    }

    fn weaken(&mut self, bytes: u64) {
        self.evidence = self.evidence.saturating_sub(bytes);
        self.is_recognised &= self.evidence > 0;
    }

    fn trim(&mut self, extent: Extent) {
        let most = REMEMBERED + REMEMBERED_PER_CACHED * extent.splits;
        while (self.shadow_bytes > extent.capacity || self.shadow.len() > most)
            && let Some((split, record)) = self.shadow.pop_lru()
        {
            self.shadow_bytes -= record.bytes;
            self.earlier.put(split, record);
        }
        while self.earlier.len() > most {
            self.earlier.pop_lru();
        }
    }
}

#[cfg(test)]
mod tests;
