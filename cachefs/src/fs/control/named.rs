//! A file of the store, as a call names it. The key is only the caller's claim, and shows which store
//! and version it means.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use memloop_proto::{ContentKey, FileRef};

use crate::cache::{Cache, Origin};
use crate::fs::backend::Backend;
use crate::store::{HdfsUri, Namespace, Source, Store, Unopened};
use crate::{Caller, Kind, Result};

pub fn inside(path: &Path) -> Result<&Path> {
    let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    if plain { Ok(path) } else { Err(Kind::Invalid.because("the path leads out of the store")) }
}

pub struct Named {
    cache: Arc<Cache>,
    /// Under a mount table, the namespace that has the file.
    pub store: Arc<dyn Store>,
    /// With the alias that it claims.
    pub who: Caller,
    /// In the store's own namespace.
    pub path: String,
    /// Below the store's root.
    pub below: PathBuf,
    pub place: HdfsUri,
    pub origin: Origin,
    key: String,
}

impl Named {
    pub async fn new(backend: &Backend, who: &Caller, file: Option<FileRef>) -> Result<Self> {
        let (file, namespaces) = (file.unwrap_or_default(), backend.store.namespaces());
        let within = |its: &'_ Namespace| (its.store.clone(), its.names[0].clone());
        if namespaces.is_empty() {
            return Named::of(backend, (backend.store.clone(), String::new()), who, file).await;
        } else if let Some(namespace) = namespaces.iter().find(|its| its.is_called(&file.store)) {
            return Named::of(backend, within(namespace), who, file).await;
        }
        // An earlier release names no namespace, and a client may have another name for one.
        for namespace in namespaces.iter().filter(|_| !file.key.is_empty()) {
            let named = Named::of(backend, within(namespace), who, file.clone()).await?;
            if named.check().await.is_ok() {
                return Ok(named);
            }
        }
        Err(Kind::Invalid.because(format_args!("in no namespace of {}", backend.store.uri())))
    }

    async fn of(
        backend: &Backend,
        (store, authority): (Arc<dyn Store>, String),
        who: &Caller,
        FileRef { path, key, user, .. }: FileRef,
    ) -> Result<Self> {
        let outside = |_| Kind::Invalid.because(format_args!("outside {}", store.uri()));
        let below = inside(Path::new(&path).strip_prefix(store.root()).map_err(outside)?)?.into();
        let (who, place) =
            (who.with_alias(&user), HdfsUri { authority, path: path.clone().into() });
        let origin = backend.origin(&who, || place.clone()).await;
        Ok(Named { cache: backend.cache.clone(), store, who, path, below, place, origin, key })
    }

    pub fn key(&self) -> Result<ContentKey> {
        Ok(self.key.parse()?)
    }

    fn confirm(&self, found: ContentKey) -> Result<()> {
        if found != self.key()? {
            return Err(Kind::Stale.because("the file has changed, or is of another store"));
        }
        self.cache.note_version(&self.path, found);
        Ok(())
    }
}

#[async_trait]
impl Unopened for Named {
    async fn check(&self) -> Result<()> {
        match self.store.locate(&self.who, &self.below, 0).await? {
            Some(located) => self.confirm(located.key),
            None => self.open().await.map(drop),
        }
    }

    async fn open(&self) -> Result<Arc<dyn Source>> {
        let source = self.store.open(&self.who, &self.below).await?;
        self.confirm(source.version().key).map(|()| source)
    }
}
