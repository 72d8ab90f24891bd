//! The NameNode's HTTP interface, for what `hdfs-native` lacks: file ids, blocks, access checks,
//! truncation and capacity. No file bytes pass through it.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::http::{Http, Request};
use crate::store::Usage;
use crate::{Kind, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub path_suffix: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub file_id: u64,
    pub length: u64,
    pub block_size: u64,
    pub owner: String,
    pub group: String,
    /// In octal.
    pub permission: String,
    pub modification_time: i64,
    pub access_time: i64,
    #[serde(default)]
    pub enc_bit: bool,
}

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
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataNode {
    pub host_name: String,
}

pub struct WebHdfs(pub Http);

/// The part of an answer at a JSON pointer.
fn part<T: DeserializeOwned>(answer: &serde_json::Value, pointer: &str) -> Result<T> {
    T::deserialize(answer.pointer(pointer).unwrap_or_default())
        .map_err(|error| Kind::Store.because(format_args!("unexpected WebHDFS answer: {error}")))
}

impl WebHdfs {
    pub async fn status(&self, user: &str, path: &str) -> Result<Status> {
        part(&self.call(Method::GET, user, path, "GETFILESTATUS", &[]).await?, "/FileStatus")
    }

    /// The last block, and those of `range`. Needs permission to read.
    pub async fn blocks(&self, user: &str, path: &str, range: Range<u64>) -> Result<Blocks> {
        let [offset, length] = [range.start, range.end - range.start].map(|n| n.to_string());
        let query = [("offset", &*offset), ("length", &*length)];
        let answer = self.call(Method::GET, user, path, "GET_BLOCK_LOCATIONS", &query).await?;
        part::<Option<_>>(&answer, "/LocatedBlocks")?.ok_or_else(|| Kind::NotFound.into())
    }

    /// The entries that follow `after`, and whether more follow them.
    pub async fn page(&self, user: &str, path: &str, after: &str) -> Result<(Vec<Status>, bool)> {
        let query = [("startAfter", after)];
        let answer = self.call(Method::GET, user, path, "LISTSTATUS_BATCH", &query).await?;
        let entries = part(&answer, "/DirectoryListing/partialListing/FileStatuses/FileStatus")?;
        Ok((entries, part::<u64>(&answer, "/DirectoryListing/remainingEntries")? > 0))
    }

    /// `action` is as in `r-x`.
    pub async fn check_access(&self, user: &str, path: &str, action: &str) -> Result<()> {
        self.call(Method::GET, user, path, "CHECKACCESS", &[("fsaction", action)]).await.map(drop)
    }

    /// False if the last block must be recovered before the file is usable again.
    pub async fn truncate(&self, user: &str, path: &str, length: u64) -> Result<bool> {
        let query = [("newlength", &*length.to_string())];
        part(&self.call(Method::POST, user, path, "TRUNCATE", &query).await?, "/boolean")
    }

    pub async fn usage(&self, user: &str) -> Result<Usage> {
        let query = &[("qry", "Hadoop:service=NameNode,name=FSNamesystemState")];
        let answer =
            self.0.send(Request { method: &Method::GET, resource: "/jmx", user, query }).await?;
        Ok(Usage {
            total_bytes: part(&answer, "/beans/0/CapacityTotal")?,
            free_bytes: part(&answer, "/beans/0/CapacityRemaining")?,
        })
    }

    async fn call(
        &self,
        method: Method,
        user: &str,
        path: &str,
        op: &str,
        query: &[(&str, &str)],
    ) -> Result<serde_json::Value> {
        let resource = &format!("/webhdfs/v1{}", utf8_percent_encode(path, ESCAPED));
        let query = &[&[("op", op)], query].concat();
        self.0.send(Request { method: &method, resource, user, query }).await
    }
}
