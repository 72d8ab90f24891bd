//! Whether `hdfs-native` can append to a file's last block.
//!
//! A block has one checksum for each chunk, whose size its first writer chose. The library always
//! uses the NameNode's default size. If the DataNodes refuse that, it still gives the block a new
//! generation stamp, after which no replica counts. So the size is looked up first.

use std::time::Duration;

use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::blocks::{Block, LocatedBlock};
use super::file::HdfsFile;
use crate::store::Layout;
use crate::{Kind, Result};

const REPLICA_DEADLINE: Duration = Duration::from_secs(4);
/// Version 28 of the data transfer protocol, and its operation `BLOCK_CHECKSUM`.
const OPERATION: [u8; 3] = [0, 28, 85];
const LONGEST_ANSWER: u64 = 1 << 16;

// The fields that are needed of Hadoop's `datatransfer.proto`.
#[derive(Message)]
struct OpBlockChecksum {
    #[prost(message, required, tag = 1)]
    header: BaseHeader,
}

#[derive(Message)]
struct BaseHeader {
    #[prost(message, required, tag = 1)]
    block: ExtendedBlock,
}

#[derive(Message)]
struct ExtendedBlock {
    #[prost(string, required, tag = 1)]
    pool_id: String,
    #[prost(uint64, required, tag = 2)]
    block_id: u64,
    #[prost(uint64, required, tag = 3)]
    generation_stamp: u64,
    #[prost(uint64, required, tag = 4)]
    num_bytes: u64,
}

#[derive(Message)]
struct BlockOpResponse {
    #[prost(message, optional, tag = 3)]
    checksum: Option<OpBlockChecksumResponse>,
}

#[derive(Message)]
struct OpBlockChecksumResponse {
    #[prost(uint32, required, tag = 1)]
    bytes_per_crc: u32,
}

async fn ask_replica(address: &str, block: &Block) -> Result<u32> {
    let block = ExtendedBlock {
        pool_id: block.block_pool_id.clone(),
        block_id: block.block_id as u64,
        generation_stamp: block.generation_stamp,
        num_bytes: block.num_bytes,
    };
    let request = OpBlockChecksum { header: BaseHeader { block } }.encode_length_delimited_to_vec();
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(&[&OPERATION, &*request].concat()).await?;
    stream.shutdown().await?;
    let mut answer = Vec::new();
    stream.take(LONGEST_ANSWER).read_to_end(&mut answer).await?;
    let checksum = BlockOpResponse::decode_length_delimited(&*answer).ok().and_then(|a| a.checksum);
    checksum.map(|checksum| checksum.bytes_per_crc).ok_or_else(|| Kind::Denied.into())
}

/// Under Kerberos a DataNode wants a token and a handshake, which WebHDFS sees to.
async fn of_block(file: &HdfsFile, last: &LocatedBlock) -> Option<u32> {
    let session = &file.session;
    if session.connections.kerberos().is_some() {
        return session.web().chunk_size(&session.user, &file.address().await).await.ok();
    }
    for node in &last.locations {
        let by_name = format!("{}:{}", node.host_name, node.xfer_port);
        let address =
            if session.connections.chunk_sizes.use_host_names { &by_name } else { &node.name };
        if let Ok(Ok(size)) = timeout(REPLICA_DEADLINE, ask_replica(address, &last.block)).await {
            return Some(size);
        }
    }
    None
}

/// False also if the DataNodes do not tell, since a new block is always safe.
pub async fn fit(file: &HdfsFile, layout: Layout) -> Result<bool> {
    let (session, sizes) = (&file.session, &file.session.connections.chunk_sizes);
    if layout.len == 0 || sizes.is_own(file.id, layout.len) {
        return Ok(true);
    }
    let blocks = match file.blocks(0..1).await {
        // One may be allowed to append to a file, and not to read it.
        Err(error) if error.kind == Kind::Denied => None,
        blocks => Some(blocks?),
    };
    let size = match blocks.map(|all| (all.is_under_construction, all.last_located_block)) {
        Some((false, Some(last))) if last.block.num_bytes < layout.block_size => {
            of_block(file, &last).await
        }
        // The append will be refused, or will start a new block.
        Some(_) => return Ok(true),
        None => Some(sizes.configured),
    };
    Ok(size == Some(sizes.of_library(session.web(), &session.user).await?))
}
