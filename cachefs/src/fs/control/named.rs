//! A file of the store, as a call names it. The key is only the caller's claim, and shows which store
//! and version it means.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use memloop_proto::{ContentKey, FileRef};

use crate::fs::backend::Backend;
use crate::store::{Source, Unopened};
use crate::{Caller, Kind, Result};

pub fn inside(path: &Path) -> Result<&Path> {
    let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    if plain { Ok(path) } else { Err(Kind::Invalid.because("the path leads out of the store")) }
}

pub struct Named {
    backend: Arc<Backend>,
    /// With the alias that it claims.
    pub who: Caller,
    /// In the store's own namespace.
    pub path: String,
    /// Below the store's root.
    pub below: PathBuf,
    key: String,
}

impl Named {
    pub fn new(backend: &Arc<Backend>, who: &Caller, file: Option<FileRef>) -> Result<Self> {
        let (FileRef { path, key, user }, store) = (file.unwrap_or_default(), &backend.store);
        let outside = |_| Kind::Invalid.because(format_args!("outside {}", store.uri()));
        let below = inside(Path::new(&path).strip_prefix(store.root()).map_err(outside)?)?.into();
        Ok(Named { backend: backend.clone(), who: who.with_alias(&user), path, below, key })
    }

    pub fn key(&self) -> Result<ContentKey> {
        Ok(self.key.parse()?)
    }

    fn confirm(&self, found: ContentKey) -> Result<()> {
        if found != self.key()? {
            return Err(Kind::Stale.because("the file has changed, or is of another store"));
        }
        self.backend.cache.note_version(&self.path, found);
        Ok(())
    }
}

#[async_trait]
impl Unopened for Named {
    async fn check(&self) -> Result<()> {
        match self.backend.store.locate(&self.who, &self.below, 0).await? {
            Some(located) => self.confirm(located.key),
            None => self.open().await.map(drop),
        }
    }

    async fn open(&self) -> Result<Arc<dyn Source>> {
        let source = self.backend.store.open(&self.who, &self.below).await?;
        self.confirm(source.version().key).map(|()| source)
    }
}
