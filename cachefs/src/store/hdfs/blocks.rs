//! A file's blocks and their DataNodes, as WebHDFS describes them.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocks {
    pub file_length: u64,
    pub is_under_construction: bool,
    pub last_located_block: Option<LocatedBlock>,
    pub located_blocks: Vec<LocatedBlock>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocatedBlock {
    pub block: Block,
    pub start_offset: u64,
    pub locations: Vec<DataNode>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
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
