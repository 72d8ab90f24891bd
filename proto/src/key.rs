//! Names for content. A key depends on what a file holds and never on its path.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Split;

/// One version of one file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ContentKey([u8; 16]);

#[derive(Debug, thiserror::Error)]
#[error("a content key is 32 hexadecimal digits")]
pub struct BadKey;

impl ContentKey {
    /// The key of whatever `description` identifies.
    pub fn of(description: &str) -> Self {
        let digest = Sha256::digest(description);
        ContentKey(std::array::from_fn(|i| digest[i]))
    }

    /// An HDFS file changes only at its tail, so its last block and length identify it.
    /// The adapter's `ContentKeys` computes the same value.
    pub fn of_hdfs(pool: &str, last_block: i64, generation: u64, length: u64) -> Self {
        Self::of(&format!("hdfs:{pool}:{last_block}:{generation}:{length}"))
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        ContentKey(bytes)
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0
    }

    pub fn split(self, index: u32) -> SplitId {
        SplitId { key: self, index }
    }
}

impl From<ContentKey> for String {
    fn from(key: ContentKey) -> String {
        key.to_string()
    }
}

impl TryFrom<String> for ContentKey {
    type Error = BadKey;

    fn try_from(text: String) -> Result<Self, BadKey> {
        text.parse()
    }
}

impl fmt::Display for ContentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for ContentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ContentKey {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        if text.len() != 32 || text.starts_with('+') {
            return Err(BadKey);
        }
        u128::from_str_radix(text, 16).map(|n| ContentKey(n.to_be_bytes())).map_err(|_| BadKey)
    }
}

/// One block of one version of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SplitId {
    pub key: ContentKey,
    pub index: u32,
}

impl From<SplitId> for Split {
    fn from(id: SplitId) -> Self {
        Split { key: id.key.to_string(), index: id.index }
    }
}

impl TryFrom<Option<&Split>> for SplitId {
    type Error = BadKey;

    fn try_from(split: Option<&Split>) -> Result<Self, BadKey> {
        let split = split.ok_or(BadKey)?;
        Ok(split.key.parse::<ContentKey>()?.split(split.index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hdfs_key_is_the_start_of_the_sha256_of_its_description() {
        let key = ContentKey::of_hdfs("BP-1", 1073741825, 1001, 12);
        assert_eq!(key.to_string(), "1e72d521de68f35092c000b758aff304");
    }

    #[test]
    fn text_round_trips_and_other_text_is_refused() {
        let key = ContentKey::of("x");
        assert_eq!(key.to_string().parse::<ContentKey>().unwrap(), key);
        for bad in ["", "abc", &"g".repeat(32), &format!("+{}", "0".repeat(31))] {
            assert!(bad.parse::<ContentKey>().is_err(), "{bad}");
        }
    }
}
