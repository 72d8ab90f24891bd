//! HDFS as the store: `hdfs-native` for bytes and the namespace, WebHDFS for what it hides.

mod acls;
mod blocks;
mod checksums;
mod chunk_sizes;
mod closing;
mod conf;
mod errors;
mod file;
mod handshake;
mod http;
mod kerberos;
mod leases;
mod limits;
mod listing;
mod locations;
mod notes;
mod paths;
mod recovery;
mod relay;
mod session;
mod side_file;
mod sink;
mod stream;
mod tail;
mod truncate;
mod trust;
mod uri;
mod webhdfs;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use futures::stream::TryStreamExt;
use hdfs_native::{HdfsError, WriteOptions};
use rustix::fs::Access;

pub use self::conf::HadoopConf;
use self::file::HdfsFile;
pub(super) use self::file::Mark;
use self::http::Http;
use self::kerberos::Kerberos;
pub use self::limits::Limit;
use self::session::{Connections, Session};
use self::sink::HdfsSink;
use self::trust::Trust;
pub use self::uri::HdfsUri;
use self::uri::NameNodes;
use self::webhdfs::{Status, WebHdfs};
use super::{
    Attr, Bookmark, Changes, FileKind, Listing, Located, NewMode, Sink, Source, Store,
    StoreOptions, Target, Usage, Version,
};
use crate::{Caller, Error, Kind, Result, users};

/// The longest wait for any one answer from HDFS.
const DEADLINE: Duration = Duration::from_secs(30);
/// HDFS has the sticky bit, but not setuid or setgid.
const MODE_BITS: u16 = 0o777 | STICKY;
const STICKY: u16 = 0o1000;
/// Hadoop's client asks for ten blocks at a time. This keeps an answer short whatever a caller says.
const MOST_LISTED_BYTES: u64 = 4 << 30;
/// Leaves a time as it is: -1 to Java.
const UNCHANGED: u64 = u64::MAX;

pub struct HdfsStore {
    connections: Arc<Connections>,
    uri: String,
    root: PathBuf,
    new_files: WriteOptions,
    inherits_acls: bool,
}

fn time(millis: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64)
}

fn millis(time: Option<SystemTime>) -> u64 {
    time.map_or(UNCHANGED, |t| t.duration_since(UNIX_EPOCH).map_or(0, |d| d.as_millis() as u64))
}

async fn attr_of(status: &Status) -> Attr {
    Attr {
        kind: if status.kind == "DIRECTORY" { FileKind::Directory } else { FileKind::File },
        len: status.length,
        mode: status.mode(),
        uid: users::uid_of(&status.owner).await,
        gid: users::gid_of(&status.group).await,
        mtime: time(status.modification_time),
        atime: time(status.access_time),
    }
}

impl HdfsStore {
    pub async fn connect(uri: &HdfsUri, options: &StoreOptions) -> Result<Self> {
        let conf = HadoopConf::from_environment()?;
        let how = conf.get("hadoop.security.authentication").unwrap_or_default();
        let kerberos = match how.eq_ignore_ascii_case("kerberos") {
            true => Some(Kerberos::log_in(options).await?),
            false => None,
        };
        let name_nodes = NameNodes::of(uri, &conf)?;
        let addresses = options.webhdfs.clone().map_or(name_nodes.http.clone(), |one| vec![one]);
        // The machine's own certificates may do, so this matters only if WebHDFS is not reached.
        let mut unread = None;
        let trust = match &options.webhdfs_ca {
            Some(path) => Trust::only_in(path)?,
            None if name_nodes.https => {
                let of_site = trust::site_authorities(&conf).await;
                Trust::MachineAnd(of_site.map_err(|error| unread = Some(error)).unwrap_or_default())
            }
            None => Trust::Nobody,
        };
        let http = Http::new(addresses, name_nodes.https, trust, kerberos)?;
        let connections = Connections::new(name_nodes, &conf, WebHdfs(http))?;
        let store = HdfsStore {
            uri: format!("{}{}", connections.url(), uri.path.display()),
            root: uri.path.clone(),
            new_files: WriteOptions {
                block_size: options.block_size.or(conf.number("dfs.blocksize")?),
                replication: conf.number("dfs.replication")?.map(|copies| copies as u32),
                create_parent: false,
                ..WriteOptions::default()
            },
            inherits_acls: [
                "dfs.namenode.acls.enabled",
                "dfs.namenode.posix.acl.inheritance.enabled",
            ]
            .iter()
            .all(|key| conf.flag(key) != Some(false)),
            connections,
        };
        let checked = handshake::check(&store.session(Caller::this_process()).await).await;
        let is_name_node = checked.map_err(|error| match unread {
            Some(why) => error.kind.because(format_args!("{error} ({why}; give --webhdfs-ca)")),
            None => error,
        })?;
        store.connections.is_name_node.get_or_init(|| is_name_node);
        Ok(store)
    }

    /// Its nameservice, or its NameNode's address.
    pub fn authority(&self) -> &str {
        self.connections.authority()
    }

    pub fn is_router(&self) -> bool {
        self.connections.is_router()
    }

    /// The Kerberos principal that this process has logged in as.
    pub fn principal(&self) -> Option<&str> {
        self.connections.kerberos().map(|login| &*login.principal)
    }

    /// Fails unless this process may act for a user of no standing.
    pub async fn check_proxy(&self) -> Result<()> {
        self.connections.web.status("nobody", "/").await.map(drop)
    }

    /// The user that HDFS takes this process for.
    pub fn own_name(&self) -> String {
        let login = self.connections.kerberos().map(|login| login.short_name().to_owned());
        login.unwrap_or_else(|| users::own_hdfs_name().to_owned())
    }

    async fn session(&self, who: &Caller) -> Session {
        Session::new(&self.connections, who).await
    }

    fn absolute(&self, path: &Path) -> Result<String> {
        let whole: PathBuf = self.root.join(path).components().collect();
        let text = whole.to_str().filter(|text| !text.contains(':')).map(String::from);
        text.ok_or_else(|| Kind::Invalid.because("a name in HDFS is UTF-8 and has no ':'"))
    }

    /// The mode of something new at `path`, where a default ACL lets through what the umask would
    /// not. Hadoop's client sends the NameNode both modes, but `hdfs-native` sends only one.
    async fn inherited_mode(&self, session: &Session, path: &str, mode: NewMode) -> Option<u16> {
        if !self.inherits_acls || mode.wanted == mode.masked() {
            return None;
        }
        let parent = Path::new(path).parent()?.to_str()?;
        let acl = session.ask(async |client| client.get_acl_status(parent).await).await.ok()?;
        let allowed = mode.wanted & (acls::inherited_bits(&acl.entries)? | STICKY);
        Some(allowed).filter(|allowed| allowed & mode.umask != 0)
    }

    async fn has_entries(&self, who: &Caller, path: &Path) -> bool {
        let first = async { self.list(who, path).await?.try_next().await };
        first.await.is_ok_and(|entry| entry.is_some())
    }
}

#[async_trait]
impl Store for HdfsStore {
    fn uri(&self) -> &str {
        &self.uri
    }

    fn root(&self) -> &Path {
        &self.root
    }

    async fn user_of(&self, who: &Caller) -> String {
        Some(self.session(who).await.user)
            .filter(|user| !user.is_empty())
            .unwrap_or_else(|| self.own_name())
    }

    fn keys_survive_rename(&self) -> bool {
        true
    }

    fn resume(&self, cache_dir: &Path) {
        leases::resume(&self.connections, cache_dir);
    }

    async fn stat(&self, who: &Caller, path: &Path) -> Result<Attr> {
        let path = self.absolute(path)?;
        let status =
            self.session(who).await.ask(async |client| client.get_file_info(&path).await).await?;
        Ok(Attr {
            kind: if status.isdir { FileKind::Directory } else { FileKind::File },
            len: status.length as u64,
            mode: status.permission & MODE_BITS,
            uid: users::uid_of(&status.owner).await,
            gid: users::gid_of(&status.group).await,
            mtime: time(status.modification_time as i64),
            atime: time(status.access_time as i64),
        })
    }

    async fn check_access(&self, who: &Caller, path: &Path, access: Access) -> Result<()> {
        let action = [(Access::READ_OK, 'r'), (Access::WRITE_OK, 'w'), (Access::EXEC_OK, 'x')]
            .map(|(bit, letter)| if access.contains(bit) { letter } else { '-' });
        let (path, action) = (self.absolute(path)?, String::from_iter(action));
        self.connections.web.check_access(&self.session(who).await.user, &path, &action).await
    }

    async fn read_link(&self, _: &Caller, _: &Path) -> Result<PathBuf> {
        Err(Kind::Invalid.because("HDFS has no symbolic links"))
    }

    async fn list(&self, who: &Caller, path: &Path) -> Result<Listing> {
        listing::list(&self.session(who).await, &self.absolute(path)?).await
    }

    async fn usage(&self) -> Result<Usage> {
        let usage =
            self.connections.web.usage(&self.session(Caller::this_process()).await.user).await?;
        // `statfs` gives 0 for what a file system does not know.
        Ok(usage.unwrap_or(Usage { total_bytes: 0, free_bytes: 0 }))
    }

    async fn open(&self, who: &Caller, path: &Path) -> Result<Arc<dyn Source>> {
        HdfsFile::open(self.session(who).await, &self.absolute(path)?).await
    }

    async fn locate(
        &self,
        who: &Caller,
        path: &Path,
        listed_bytes: u64,
    ) -> Result<Option<Located>> {
        let (session, path) = (self.session(who).await, self.absolute(path)?);
        // Below `/.reserved/raw` an encrypted file has its usual key, and other bytes.
        if Path::new(&path).starts_with("/.reserved") {
            return Ok(None);
        }
        let listed = 0..listed_bytes.clamp(1, MOST_LISTED_BYTES);
        let (blocks, answer) =
            session.web().blocks_and_answer(&session.user, &path, listed).await?;
        // The answer leaves out a file's erasure coding.
        let is_usable = who.alias == Some(self.user_of(who).await) && !blocks.may_be_striped();
        Ok(Some(Located {
            key: blocks.key(),
            layout: blocks.layout(),
            is_closed: !blocks.is_under_construction,
            blocks: is_usable.then(|| answer.to_string()),
        }))
    }

    async fn open_sink(&self, who: &Caller, path: &Path) -> Result<Box<dyn Sink>> {
        Ok(Box::new(HdfsSink::open(self.session(who).await, &self.absolute(path)?).await?))
    }

    async fn create(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<Box<dyn Sink>> {
        let (session, path) = (self.session(who).await, self.absolute(path)?);
        let options = self.new_files.clone().permission((mode.masked() & MODE_BITS).into());
        let create = HdfsSink::create(session.clone(), &path, &options);
        let (sink, inherited) = tokio::join!(create, self.inherited_mode(&session, &path, mode));
        let mut sink = sink?;
        if let Some(mode) = inherited
            && let Err(error) = sink.file().set_mode(mode).await
        {
            return sink.commit(false).await.and(Err(error));
        }
        Ok(Box::new(sink))
    }

    async fn reopen(&self, bookmark: &Bookmark, version: Version) -> Result<Arc<dyn Source>> {
        let (file, mark) = HdfsFile::bookmarked(&self.connections, bookmark, version.file_id)?;
        Ok(file.source_of(version, mark))
    }

    async fn reopen_sink(
        &self,
        _: &Caller,
        at: &Bookmark,
        target: Target,
    ) -> Result<Box<dyn Sink>> {
        let (file, mark) = HdfsFile::bookmarked(&self.connections, at, target.file_id)?;
        Ok(Box::new(HdfsSink::of(file, target, mark.is_striped)))
    }

    async fn mkdir(&self, who: &Caller, path: &Path, mode: NewMode) -> Result<()> {
        let (session, path) = (self.session(who).await, self.absolute(path)?);
        let inherited = self.inherited_mode(&session, &path, mode).await;
        let mode = inherited.unwrap_or(mode.masked() & MODE_BITS).into();
        session.rpc(async |client| client.mkdirs(&path, mode, false).await).await
    }

    async fn remove(&self, who: &Caller, path: &Path, _: FileKind) -> Result<()> {
        let path = self.absolute(path)?;
        let deleted =
            self.session(who).await.rpc(async |client| client.delete(&path, false).await).await?;
        if deleted { Ok(()) } else { Err(Kind::NotFound.into()) }
    }

    async fn rename(&self, who: &Caller, from: &Path, to: &Path, replace: bool) -> Result<()> {
        let (old, new) = (self.absolute(from)?, self.absolute(to)?);
        let (session, is_router) = (self.session(who).await, self.is_router());
        // HDFS has no class of its own for either of the refusals below.
        let rename = session.rpc(async |client| match client.rename(&old, &new, replace).await {
            Err(HdfsError::RPCError(class, why)) if class == "java.io.IOException" => Ok(Some(why)),
            other => other.map(|()| None),
        });
        let rename = async {
            let Some(why) = rename.await? else { return Ok(()) };
            let kind = match is_router {
                _ if self.has_entries(who, to).await => Kind::NotEmpty,
                // The two paths are in different namespaces.
                true => Kind::Os(libc::EXDEV),
                false => Kind::Store,
            };
            Err(kind.because(why.lines().next().unwrap_or_default()))
        };
        self.connections.paths.renaming((&old, &new), is_router, rename).await
    }

    async fn change(&self, who: &Caller, path: &Path, changes: Changes) -> Result<()> {
        let (session, path) = (self.session(who).await, self.absolute(path)?);
        let owners_only = |error: Error| error.reading(Kind::Denied, Kind::NotPermitted);
        if changes.mtime.is_some() || changes.atime.is_some() {
            let (mtime, atime) = (millis(changes.mtime), millis(changes.atime));
            session.rpc(async |client| client.set_times(&path, mtime, atime).await).await?;
        }
        if let Some(mode) = changes.mode.map(|mode| (mode & MODE_BITS).into()) {
            let set = session.rpc(async |client| client.set_permission(&path, mode).await);
            set.await.map_err(owners_only)?;
        }
        if changes.uid.is_some() || changes.gid.is_some() {
            let names =
                move || (changes.uid.map(users::user_name), changes.gid.map(users::group_name));
            let (user, group) = tokio::task::spawn_blocking(names).await?;
            let (user, group) = (user.as_deref(), group.as_deref());
            let set = session.rpc(async |client| client.set_owner(&path, user, group).await);
            set.await.map_err(owners_only)?;
        }
        Ok(())
    }
}
