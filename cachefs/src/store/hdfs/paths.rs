//! The paths of open files, kept true through this mount's own renames.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::Result;

#[derive(Default)]
pub struct OpenPaths {
    table: Mutex<Table>,
    /// Shared by calls that go by path, so that none falls between a rename and the table's change.
    renames: Arc<RwLock<()>>,
}

#[derive(Default)]
struct Table {
    paths: HashMap<u64, String>,
    next: u64,
}

/// One entry of the table, for as long as it lives.
pub struct OpenPath {
    table: Arc<OpenPaths>,
    number: u64,
}

/// A path to send to HDFS. Hold it for one call, and take no second one meanwhile.
pub struct Address {
    path: String,
    _no_renames: Option<OwnedRwLockReadGuard<()>>,
}

impl Address {
    pub fn of_inode(id: u64) -> Self {
        Address { path: format!("/.reserved/.inodes/{id}"), _no_renames: None }
    }
}

impl std::ops::Deref for Address {
    type Target = str;

    fn deref(&self) -> &str {
        &self.path
    }
}

impl OpenPaths {
    pub fn follow(self: &Arc<Self>, path: &str) -> OpenPath {
        let mut table = self.table.lock();
        table.next += 1;
        let number = table.next;
        table.paths.insert(number, path.to_owned());
        OpenPath { table: self.clone(), number }
    }

    /// Runs `rename`. With `exclusive`, it waits for the calls that go by path, and they for it.
    pub async fn renaming(
        &self,
        (old, new): (&str, &str),
        exclusive: bool,
        rename: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let _alone = if exclusive { Some(self.renames.write().await) } else { None };
        rename.await?;
        for path in self.table.lock().paths.values_mut() {
            if path.strip_prefix(old).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
                path.replace_range(..old.len(), new);
            }
        }
        Ok(())
    }
}

impl OpenPath {
    pub fn now(&self) -> String {
        self.table.table.lock().paths[&self.number].clone()
    }

    pub async fn address(&self) -> Address {
        let guard = self.table.renames.clone().read_owned().await;
        Address { path: self.now(), _no_renames: Some(guard) }
    }
}

impl Drop for OpenPath {
    fn drop(&mut self) {
        self.table.table.lock().paths.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[tokio::test]
    async fn a_rename_that_succeeds_moves_whole_names_only() {
        let table = Arc::new(OpenPaths::default());
        let open = ["/a", "/a/f", "/ab"].map(|path| table.follow(path));
        let refused = async { Err(Kind::Denied.into()) };
        assert!(table.renaming(("/ab", "/y"), true, refused).await.is_err());
        table.renaming(("/a", "/z"), true, async { Ok(()) }).await.unwrap();
        assert_eq!(open.each_ref().map(OpenPath::now), ["/z", "/z/f", "/ab"]);
        drop(open);
        assert!(table.table.lock().paths.is_empty());
    }
}
