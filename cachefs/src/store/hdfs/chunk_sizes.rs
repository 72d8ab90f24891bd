//! What a mount knows of how many bytes each of a block's checksums covers.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::conf::HadoopConf;
use super::webhdfs::WebHdfs;
use crate::{Kind, Result};

const HADOOP_DEFAULT: u32 = 512;
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

pub struct ChunkSizes {
    /// What this site's clients use.
    pub configured: u32,
    pub use_host_names: bool,
    of_library: OnceCell<u32>,
    /// Files that this mount has left ending in a block of its own, by id and length.
    own: Mutex<LruCache<(u64, u64), ()>>,
}

impl ChunkSizes {
    pub fn new(conf: &HadoopConf) -> Result<Self> {
        Ok(ChunkSizes {
            configured: conf.number("dfs.bytes-per-checksum")?.map_or(HADOOP_DEFAULT, |n| n as u32),
            use_host_names: conf.flag("dfs.client.use.datanode.hostname") == Some(true),
            of_library: OnceCell::new(),
            own: Mutex::new(LruCache::new(REMEMBERED)),
        })
    }

    pub fn note_own(&self, file_id: u64, len: u64) {
        self.own.lock().put((file_id, len), ());
    }

    pub fn is_own(&self, file_id: u64, len: u64) -> bool {
        self.own.lock().contains(&(file_id, len))
    }

    /// The NameNode's default. A Router's WebHDFS does not give it.
    pub async fn of_library(&self, web: &WebHdfs, user: &str) -> Result<u32> {
        let ask = async || match web.bytes_per_checksum(user).await {
            Err(error) if error.kind == Kind::Unsupported => Ok(self.configured),
            answer => answer,
        };
        self.of_library.get_or_try_init(ask).await.copied()
    }
}
