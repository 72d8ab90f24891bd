//! Several HDFS namespaces as one tree, which a ViewFs mount table lays out.

mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use futures::stream::{self, StreamExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::fs::Access;

pub use self::table::{Link, MountTable};
use super::{
    Attr, Bookmark, Changes, FileKind, HadoopConf, HdfsStore, HdfsUri, Listed, Listing, Namespace,
    NewMode, Sink, Source, Store, StoreOptions, Target, Usage, Version,
};
use crate::{Caller, Kind, Result};

/// A directory that only the table has.
const OWN_DIRECTORY: Attr = Attr {
    kind: FileKind::Directory,
    len: 0,
    mode: 0o555,
    uid: 0,
    gid: 0,
    mtime: UNIX_EPOCH,
    atime: UNIX_EPOCH,
};

pub struct ViewStore {
    uri: String,
    root: PathBuf,
    table: MountTable,
    namespaces: Vec<Namespace>,
}

impl ViewStore {
    pub async fn connect(uri: &HdfsUri, options: &StoreOptions) -> Result<Self> {
        if options.webhdfs.is_some() {
            return Err(Kind::Invalid.because(
                "--webhdfs names one NameNode, and a mount table has several; set their addresses in HADOOP_CONF_DIR",
            ));
        }
        let table = MountTable::read(&uri.authority, &HadoopConf::from_environment()?)?;
        let mut namespaces: Vec<Namespace> = Vec::new();
        for name in table.links.iter().filter_map(|link| Some(&link.to.as_ref()?.authority)) {
            if namespaces.iter().any(|known| known.is_called(name)) {
                continue;
            }
            let whole = HdfsUri { authority: name.clone(), path: "/".into() };
            let store = HdfsStore::connect(&whole, options).await;
            let store = store.map_err(|error| error.during(format_args!("hdfs://{name}")))?;
            match namespaces.iter_mut().find(|known| known.is_called(store.authority())) {
                Some(known) => known.names.push(name.clone()),
                None => {
                    let names = vec![store.authority().to_owned(), name.clone()];
                    namespaces.push(Namespace { names, store: Arc::new(store) });
                }
            }
        }
        let (root, uri) =
            (uri.path.clone(), format!("viewfs://{}{}", table.name, uri.path.display()));
        Ok(ViewStore { uri, root, table, namespaces })
    }

    fn called(&self, name: &str) -> Result<&Namespace> {
        Ok(self.namespaces.iter().find(|its| its.is_called(name)).ok_or(Kind::NotFound)?)
    }

    /// The namespace that has a path, and the path below its root.
    fn follow(&self, path: &Path) -> Result<(&Namespace, PathBuf)> {
        let target = self.table.resolve(&self.root.join(path)).ok_or(Kind::NotFound)?;
        Ok((self.called(&target.authority)?, target.path.iter().skip(1).collect()))
    }

    /// The same, for making, moving or removing the path's last name.
    fn follow_to_change(&self, path: &Path) -> Result<(&Namespace, PathBuf)> {
        let fixed = || Kind::ReadOnly.because("the mount table has that name, or no place for it");
        self.follow(path).ok().filter(|_| !self.is_fixed(path)).ok_or_else(fixed)
    }

    fn is_fixed(&self, path: &Path) -> bool {
        self.table.fixes(&self.root.join(path))
    }

    /// `own` stands in where the table has a directory that no namespace has.
    fn or_own<T>(
        &self,
        path: &Path,
        found: Result<T>,
        own: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match found {
            Err(error) if error.kind == Kind::NotFound && self.is_fixed(path) => own(),
            found => found,
        }
    }
}

#[async_trait]
impl Store for ViewStore {
    fn uri(&self) -> &str {
        &self.uri
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn uri_of(&self, path: &Path) -> HdfsUri {
        match self.follow(path) {
            Ok((its, below)) => {
                HdfsUri { authority: its.names[0].clone(), ..its.store.uri_of(&below) }
            }
            Err(_) => HdfsUri { authority: self.table.name.clone(), path: self.root.join(path) },
        }
    }

    fn namespaces(&self) -> &[Namespace] {
        &self.namespaces
    }

    async fn user_of(&self, who: &Caller) -> String {
        self.namespaces[0].store.user_of(who).await
    }

    fn keys_survive_rename(&self) -> bool {
        true
    }

    fn resume(&self, cache_dir: &Path) {
        for Namespace { names, store } in &self.namespaces {
            let name = utf8_percent_encode(&names[0], NON_ALPHANUMERIC).to_string();
            store.resume(&cache_dir.join("namespaces").join(name));
        }
    }

    async fn stat(&self, who: &Caller, path: &Path) -> Result<Attr> {
        let found = async {
            let (its, below) = self.follow(path)?;
            its.store.stat(who, &below).await
        };
        self.or_own(path, found.await, || Ok(OWN_DIRECTORY))
    }

    async fn check_access(&self, who: &Caller, path: &Path, access: Access) -> Result<()> {
        let found = async {
            let (its, below) = self.follow(path)?;
            its.store.check_access(who, &below, access).await
        };
        let is_write = access.contains(Access::WRITE_OK);
        self.or_own(
            path,
            found.await,
            || if is_write { Err(Kind::ReadOnly.into()) } else { Ok(()) },
        )
    }

    async fn read_link(&self, who: &Caller, path: &Path) -> Result<PathBuf> {
        let (its, below) = self.follow(path)?;
        its.store.read_link(who, &below).await
    }

    async fn list(&self, who: &Caller, path: &Path) -> Result<Listing> {
        let found = async {
            let (its, below) = self.follow(path)?;
            its.store.list(who, &below).await
        };
        let stored = self.or_own(path, found.await, || Ok(stream::empty().boxed()))?;
        let (names, mut own) = (self.table.own_names(&self.root.join(path)), Vec::new());
        for name in names.iter().cloned() {
            let attr = self.stat(who, &path.join(&name)).await.unwrap_or(OWN_DIRECTORY);
            own.push(Ok(Listed { name, kind: attr.kind, stamp: None }));
        }
        let others = stored.try_filter(move |its| std::future::ready(!names.contains(&its.name)));
        Ok(stream::iter(own).chain(others).boxed())
    }

    /// Namespaces mostly share their DataNodes, so a sum would count those twice.
    async fn usage(&self) -> Result<Usage> {
        self.namespaces[0].store.usage().await
    }

    async fn open(&self, who: &Caller, path: &Path) -> Result<Arc<dyn Source>> {
        let (its, below) = self.follow(path)?;
        its.store.open(who, &below).await
    }

    async fn open_sink(&self, who: &Caller, path: &Path) -> Result<Box<dyn Sink>> {
        let (its, below) = self.follow(path)?;
        its.store.open_sink(who, &below).await
    }

    async fn create(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<Box<dyn Sink>> {
        let (its, below) = self.follow_to_change(path)?;
        its.store.create(who, &below, mode).await
    }

    async fn reopen(&self, bookmark: &Bookmark, version: Version) -> Result<Arc<dyn Source>> {
        self.called(&bookmark.store)?.store.reopen(bookmark, version).await
    }

    async fn reopen_sink(
        &self,
        who: &Caller,
        at: &Bookmark,
        target: Target,
    ) -> Result<Box<dyn Sink>> {
        self.called(&at.store)?.store.reopen_sink(who, at, target).await
    }

    async fn mkdir(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<()> {
        let (its, below) = self.follow_to_change(path)?;
        its.store.mkdir(who, &below, mode).await
    }

    async fn remove(&self, who: &Caller, path: &Path, kind: FileKind) -> Result<()> {
        let (its, below) = self.follow_to_change(path)?;
        its.store.remove(who, &below, kind).await
    }

    async fn rename(&self, who: &Caller, from: &Path, to: &Path, replace: bool) -> Result<()> {
        let ((old, from), (new, to)) = (self.follow_to_change(from)?, self.follow_to_change(to)?);
        if !Arc::ptr_eq(&old.store, &new.store) {
            return Err(Kind::Os(libc::EXDEV).because("the two paths are in different namespaces"));
        }
        old.store.rename(who, &from, &to, replace).await
    }

    async fn change(&self, who: &Caller, path: &Path, changes: Changes) -> Result<()> {
        let found = async {
            let (its, below) = self.follow(path)?;
            its.store.change(who, &below, changes).await
        };
        self.or_own(path, found.await, || Err(Kind::ReadOnly.into()))
    }
}
