//! The NameNode's HTTP interface, for what `hdfs-native` lacks: file ids, blocks, access checks,
//! truncation and capacity.
//!
//! The names of parameters are in lower case: otherwise Hadoop decodes all of their values twice.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::blocks::Blocks;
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
    #[serde(default)]
    pub acl_bit: bool,
    pub replication: u32,
    /// The name of its erasure coding policy, such as `RS-6-3-1024k`.
    pub ec_policy: Option<String>,
}

impl Status {
    pub fn mode(&self) -> u16 {
        u16::from_str_radix(&self.permission, 8).unwrap_or(0) & super::MODE_BITS
    }

    /// `hdfs-native` would write Reed-Solomon parity under any policy, and HDFS would then rebuild
    /// a lost block with wrong bytes.
    pub fn check_codec(&self) -> Result<()> {
        let is_known = |policy: &str| {
            policy.strip_prefix("RS-").is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        match self.ec_policy.as_deref().filter(|policy| !is_known(policy)) {
            None => Ok(()),
            Some(policy) => Err(Kind::Unsupported.because(format_args!(
                "the mount cannot write under the erasure coding policy {policy}"
            ))),
        }
    }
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
        Ok(self.blocks_and_answer(user, path, range).await?.0)
    }

    /// The same, with the whole answer that they were read from.
    pub async fn blocks_and_answer(
        &self,
        user: &str,
        path: &str,
        range: Range<u64>,
    ) -> Result<(Blocks, serde_json::Value)> {
        let [offset, length] = [range.start, range.end - range.start].map(|n| n.to_string());
        let query = [("offset", &*offset), ("length", &*length)];
        let answer = self.call(Method::GET, user, path, "GET_BLOCK_LOCATIONS", &query).await?;
        Ok((part::<Option<_>>(&answer, "/LocatedBlocks")?.ok_or(Kind::NotFound)?, answer))
    }

    /// All entries in one answer, so only for a directory that is known to be small.
    pub async fn list(&self, user: &str, path: &str) -> Result<Vec<Status>> {
        let answer = self.call(Method::GET, user, path, "LISTSTATUS", &[]).await?;
        part(&answer, "/FileStatuses/FileStatus")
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

    /// Moves the blocks of `source`, which must be in the same directory, to the end of `path`.
    pub async fn concat(&self, user: &str, path: &str, source: &str) -> Result<()> {
        self.call(Method::POST, user, path, "CONCAT", &[("sources", source)]).await.map(drop)
    }

    /// Where to send bytes for the file's end: a DataNode that is not one of `excluded`.
    pub async fn append_url(&self, user: &str, path: &str, excluded: &[&str]) -> Result<String> {
        let query = [("noredirect", "true"), ("excludedatanodes", &*excluded.join(","))];
        part(&self.call(Method::POST, user, path, "APPEND", &query).await?, "/Location")
    }

    /// How many bytes each of a file's checksums covers. Hadoop names it in the algorithm of the
    /// file's own checksum, as in `MD5-of-0MD5-of-512CRC32C`.
    pub async fn chunk_size(&self, user: &str, path: &str) -> Result<u32> {
        let query = [("noredirect", "true")];
        let redirect = self.call(Method::GET, user, path, "GETFILECHECKSUM", &query).await?;
        let answer = self.0.download(&part::<String>(&redirect, "/Location")?).await?;
        let algorithm: String = part(&answer, "/FileChecksum/algorithm")?;
        let size = algorithm.rsplit('-').next().and_then(|last| last.split("CRC").next());
        size.and_then(|size| size.parse().ok()).ok_or_else(|| Kind::Unsupported.because(&algorithm))
    }

    pub async fn bytes_per_checksum(&self, user: &str) -> Result<u32> {
        let answer = self.call(Method::GET, user, "/", "GETSERVERDEFAULTS", &[]).await?;
        part(&answer, "/FsServerDefaults/bytesPerChecksum")
    }

    /// Only a NameNode has a page on how far it has loaded its image.
    pub async fn is_name_node(&self, user: &str) -> Result<bool> {
        let resource = "/startupProgress";
        let page =
            self.0.page(Request { method: &Method::GET, resource, user, query: &[] }).await?;
        Ok(page.is_some_and(|page| page.get("phases").is_some()))
    }

    /// None if HDFS does not tell this user. Before Hadoop 3.4 only `/jmx` has the figures, and a
    /// site may keep that for its administrators.
    pub async fn usage(&self, user: &str) -> Result<Option<Usage>> {
        let (answer, [total, free]) =
            match self.call(Method::GET, user, "/", "GETSTATUS", &[]).await {
                Err(error) if matches!(error.kind, Kind::Invalid | Kind::Unsupported) => {
                    let query = &[("qry", "Hadoop:service=NameNode,name=FSNamesystemState")];
                    let request = Request { method: &Method::GET, resource: "/jmx", user, query };
                    let Some(answer) = self.0.page(request).await? else { return Ok(None) };
                    (answer, ["/beans/0/CapacityTotal", "/beans/0/CapacityRemaining"])
                }
                answer => (answer?, ["/FsStatus/capacity", "/FsStatus/remaining"]),
            };
        Ok(Some(Usage { total_bytes: part(&answer, total)?, free_bytes: part(&answer, free)? }))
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
