//! A file's blocks and their DataNodes, as WebHDFS describes them.

use memloop_proto::ContentKey;
use serde::{Deserialize, Serialize};

use crate::store::Layout;

/// HDFS refuses smaller blocks unless it is told otherwise.
const LEAST_BLOCK: u64 = 1 << 20;
/// The memory tier is faster for splits that are multiples of this.
const HUGE_PAGE: u64 = 2 << 20;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocks {
    pub file_length: u64,
    pub is_under_construction: bool,
    pub last_located_block: Option<LocatedBlock>,
    pub located_blocks: Vec<LocatedBlock>,
}

impl Blocks {
    pub fn key(&self) -> ContentKey {
        match self.last_located_block.as_ref().map(|last| &last.block) {
            Some(b) => ContentKey::of_hdfs(
                &b.block_pool_id,
                b.block_id,
                b.generation_stamp,
                self.file_length,
            ),
            None => ContentKey::of("empty"),
        }
    }

    /// HDFS gives the groups of an erasure-coded file negative ids.
    pub fn may_be_striped(&self) -> bool {
        self.last_located_block.as_ref().is_some_and(|last| last.block.block_id < 0)
    }

    /// The file's splits, if its blocks show them. The answer has no block size, and a file that was
    /// joined from others has blocks of any length.
    pub fn layout(&self) -> Option<Layout> {
        let last = self.last_located_block.as_ref().filter(|_| !self.may_be_striped())?;
        let len = self.file_length;
        if last.start_offset == 0 {
            return Some(Layout { len, block_size: len.max(1).next_multiple_of(HUGE_PAGE) });
        }
        let block_size = self.located_blocks.first()?.block.num_bytes;
        let is_regular = |its: &LocatedBlock| {
            its.start_offset.is_multiple_of(block_size) && its.block.num_bytes <= block_size
        };
        let is_plausible = block_size > 0 && block_size.is_multiple_of(LEAST_BLOCK);
        (is_plausible && self.located_blocks.iter().chain([last]).all(is_regular))
            .then_some(Layout { len, block_size })
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocatedBlock {
    pub block: Block,
    pub start_offset: u64,
    pub locations: Vec<DataNode>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    pub block_pool_id: String,
    pub block_id: i64,
    pub generation_stamp: u64,
    pub num_bytes: u64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataNode {
    /// `IP:PORT`, for blocks.
    pub name: String,
    pub host_name: String,
    pub xfer_port: u16,
    pub info_port: u16,
    pub info_secure_port: u16,
    /// When the NameNode last heard from it.
    pub last_update: i64,
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn block_size_of(lengths: &[u64], first_id: i64) -> Option<u64> {
        let located = |index: usize| LocatedBlock {
            block: Block {
                block_pool_id: String::new(),
                block_id: first_id + index as i64,
                generation_stamp: 0,
                num_bytes: lengths[index],
            },
            start_offset: lengths[..index].iter().sum(),
            locations: Vec::new(),
        };
        let blocks = Blocks {
            file_length: lengths.iter().sum(),
            is_under_construction: false,
            last_located_block: Some(located(lengths.len() - 1)),
            located_blocks: (0..lengths.len()).map(located).collect(),
        };
        blocks.layout().map(|layout| layout.block_size)
    }

    #[test]
    fn only_regular_blocks_show_the_block_size() {
        assert_eq!(block_size_of(&[8 * MIB, 8 * MIB, 5], 1), Some(8 * MIB));
        assert_eq!(block_size_of(&[3 * MIB], 1), Some(4 * MIB));
        assert_eq!(block_size_of(&[8 * MIB, 8 * MIB], -100), None);
        for joined in [&[100, 100][..], &[MIB, 8 * MIB], &[8 * MIB, MIB, 5], &[0, 5, 5]] {
            assert_eq!(block_size_of(joined, 1), None, "{joined:?}");
        }
    }
}
