//! How a file divides into splits.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::FileInfo;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub len: u64,
    pub block_size: u64,
}

impl Layout {
    pub fn splits(self) -> Range<u32> {
        0..self.len.div_ceil(self.block_size) as u32
    }

    pub fn index_of(self, offset: u64) -> u32 {
        (offset / self.block_size) as u32
    }

    pub fn range(self, index: u32) -> Range<u64> {
        let start = u64::from(index) * self.block_size;
        start.min(self.len)..(start + self.block_size).min(self.len)
    }

    pub fn split_len(self, index: u32) -> u64 {
        let range = self.range(index);
        range.end - range.start
    }

    /// Whether the two give the same splits. In a file of one split, the block size is of no account.
    pub fn divides_like(self, other: Layout) -> bool {
        (self.len, self.split_len(0)) == (other.len, other.split_len(0))
    }
}

impl FileInfo {
    pub fn layout(&self) -> Layout {
        Layout { len: self.length, block_size: self.block_size.max(1) }
    }
}
