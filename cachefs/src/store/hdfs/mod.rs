//! HDFS as the store: `hdfs-native` for bytes and the namespace, WebHDFS for what it hides.

mod closing;
mod conf;
mod errors;
mod file;
mod http;
mod kerberos;
mod leases;
mod session;
mod sink;
mod uri;
mod webhdfs;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use futures::stream::{self, StreamExt, TryStreamExt};
use hdfs_native::WriteOptions;
use rustix::fs::Access;

pub use self::conf::HadoopConf;
use self::file::HdfsFile;
use self::http::Http;
use self::kerberos::Kerberos;
use self::session::{Connections, Session};
pub use self::uri::HdfsUri;
use self::uri::NameNodes;
use self::webhdfs::{Status, WebHdfs};
use super::{Attr, Changes, FileKind, Listing, Sink, Source, Store, StoreOptions, Usage};
use crate::{Caller, Error, Kind, Result, users};

/// The longest wait for any one answer from HDFS.
const DEADLINE: Duration = Duration::from_secs(30);
/// The same at start-up, when somebody is waiting at a terminal.
const FIRST_DEADLINE: Duration = Duration::from_secs(4);
/// HDFS has the sticky bit, but not setuid or setgid.
const MODE_BITS: u16 = 0o1777;
/// Leaves a time as it is: -1 to Java.
const UNCHANGED: u64 = u64::MAX;

pub struct HdfsStore {
    connections: Arc<Connections>,
    uri: String,
    root: PathBuf,
    new_files: WriteOptions,
}

fn time(millis: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64)
}

fn millis(time: Option<SystemTime>) -> u64 {
    time.map_or(UNCHANGED, |t| t.duration_since(UNIX_EPOCH).map_or(0, |d| d.as_millis() as u64))
}

fn attr_of(status: &Status) -> Attr {
    Attr {
        kind: if status.kind == "DIRECTORY" { FileKind::Directory } else { FileKind::File },
        len: status.length,
        mode: u16::from_str_radix(&status.permission, 8).unwrap_or(0) & MODE_BITS,
        uid: users::uid_of(&status.owner),
        gid: users::gid_of(&status.group),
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
        let http = Http::new(addresses, name_nodes.https, options.webhdfs_ca.as_deref(), kerberos)?;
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
            connections,
        };
        store.check_addresses().await?;
        Ok(store)
    }

    /// File ids from one NameNode would name other files at another, so both addresses must
    /// show the same root.
    async fn check_addresses(&self) -> Result<()> {
        async fn soon<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
            let late = |_| Kind::TimedOut.because(format_args!("no answer in {FIRST_DEADLINE:?}"));
            tokio::time::timeout(FIRST_DEADLINE, call).await.map_err(late)?
        }
        let session = self.session(Caller::this_process());
        let (url, web) = (self.connections.url(), session.web().0.addresses());
        let advice = "set HADOOP_CONF_DIR, or give the NameNode's HTTP address with --webhdfs";
        let by_rpc = async || {
            let root = soon(session.ask(async |client| client.get_file_info("/").await)).await;
            let root = root.map_err(|e| e.during(format_args!("cannot reach the NameNode {url}")));
            root.map(|root| root.modification_time)
        };
        let before = by_rpc().await?;
        let root = soon(session.web().status(&session.user, "/")).await.map_err(|error| {
            error.kind.because(format_args!("cannot reach WebHDFS at {web}: {error}; {advice}"))
        })?;
        if (before..=by_rpc().await?).contains(&(root.modification_time as u64)) {
            return Ok(());
        }
        Err(Kind::Invalid.because(format_args!("WebHDFS at {web} is not that of {url}; {advice}")))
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
        login.unwrap_or_else(|| Caller::this_process().hdfs_name())
    }

    fn session(&self, who: &Caller) -> Session {
        Session::new(&self.connections, who)
    }

    fn absolute(&self, path: &Path) -> Result<String> {
        let whole: PathBuf = self.root.join(path).components().collect();
        let text = whole.to_str().filter(|text| !text.contains(':')).map(String::from);
        text.ok_or_else(|| Kind::Invalid.because("a name in HDFS is UTF-8 and has no ':'"))
    }

    async fn has_entries(&self, who: &Caller, path: &Path) -> bool {
        let first = async { self.list(who, path).await?.try_next().await };
        first.await.is_ok_and(|entry| entry.is_some_and(|(name, _)| !name.is_empty()))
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

    fn keys_survive_rename(&self) -> bool {
        true
    }

    fn resume(&self, cache_dir: &Path) -> Result<()> {
        for (id, user) in self.connections.leases.keep_in(cache_dir)? {
            let session = Session { connections: self.connections.clone(), user };
            tokio::spawn(leases::end_left_over(HdfsFile::by_id(session, id)));
        }
        Ok(())
    }

    async fn stat(&self, who: &Caller, path: &Path) -> Result<Attr> {
        let path = self.absolute(path)?;
        let status =
            self.session(who).ask(async |client| client.get_file_info(&path).await).await?;
        Ok(Attr {
            kind: if status.isdir { FileKind::Directory } else { FileKind::File },
            len: status.length as u64,
            mode: status.permission & MODE_BITS,
            uid: users::uid_of(&status.owner),
            gid: users::gid_of(&status.group),
            mtime: time(status.modification_time as i64),
            atime: time(status.access_time as i64),
        })
    }

    async fn check_access(&self, who: &Caller, path: &Path, access: Access) -> Result<()> {
        let action = [(Access::READ_OK, 'r'), (Access::WRITE_OK, 'w'), (Access::EXEC_OK, 'x')]
            .map(|(bit, letter)| if access.contains(bit) { letter } else { '-' });
        let (path, action) = (self.absolute(path)?, String::from_iter(action));
        self.connections.web.check_access(&self.session(who).user, &path, &action).await
    }

    async fn read_link(&self, _: &Caller, _: &Path) -> Result<PathBuf> {
        Err(Kind::Invalid.because("HDFS has no symbolic links"))
    }

    async fn list(&self, who: &Caller, path: &Path) -> Result<Listing> {
        let (session, path) = (self.session(who), self.absolute(path)?);
        let page = move |after: String| {
            let (session, path) = (session.clone(), path.clone());
            async move {
                let (entries, more) = session.web().page(&session.user, &path, &after).await?;
                let next = entries.last().filter(|_| more).map(|last| last.path_suffix.clone());
                let named =
                    |entry: Status| Ok((entry.path_suffix.clone().into(), attr_of(&entry).kind));
                Ok::<_, Error>((stream::iter(entries).map(named), next))
            }
        };
        // The first page is fetched now, so that `opendir` is the call that is refused.
        let (first, next) = page(String::new()).await?;
        let rest = stream::try_unfold(next, move |after| {
            let next = after.map(&page);
            async { futures::future::OptionFuture::from(next).await.transpose() }
        });
        Ok(first.chain(rest.try_flatten()).boxed())
    }

    async fn usage(&self) -> Result<Usage> {
        self.connections.web.usage(&self.session(Caller::this_process()).user).await
    }

    async fn open(&self, who: &Caller, path: &Path) -> Result<Arc<dyn Source>> {
        let (file, status) = HdfsFile::find(self.session(who), &self.absolute(path)?).await?;
        file.into_source(&status).await
    }

    async fn open_sink(&self, who: &Caller, path: &Path) -> Result<Box<dyn Sink>> {
        let (file, status) = HdfsFile::find(self.session(who), &self.absolute(path)?).await?;
        file.check_writable().await?;
        if status.enc_bit {
            return Err(file::encrypted());
        }
        Ok(file.into_sink(&status, None))
    }

    async fn create(&self, who: &Caller, path: &Path, mode: u16) -> Result<Box<dyn Sink>> {
        let (session, path) = (self.session(who), self.absolute(path)?);
        let options = self.new_files.clone().permission((mode & MODE_BITS).into());
        let mut writer = session.rpc(async |client| client.create(&path, options).await).await?;
        match HdfsFile::find(session, &path).await {
            Ok((file, status)) => Ok(file.into_sink(&status, Some(writer))),
            Err(error) => session::in_time(writer.close()).await.and(Err(error)),
        }
    }

    async fn mkdir(&self, who: &Caller, path: &Path, mode: u16) -> Result<()> {
        let (path, mode) = (self.absolute(path)?, (mode & MODE_BITS).into());
        self.session(who).rpc(async |client| client.mkdirs(&path, mode, false).await).await
    }

    async fn remove(&self, who: &Caller, path: &Path, _: FileKind) -> Result<()> {
        let path = self.absolute(path)?;
        let deleted =
            self.session(who).rpc(async |client| client.delete(&path, false).await).await?;
        if deleted { Ok(()) } else { Err(Kind::NotFound.into()) }
    }

    async fn rename(&self, who: &Caller, from: &Path, to: &Path, replace: bool) -> Result<()> {
        let (old, new) = (self.absolute(from)?, self.absolute(to)?);
        match self.session(who).rpc(async |client| client.rename(&old, &new, replace).await).await {
            // HDFS has no class of its own for this refusal.
            Err(error) if error.kind == Kind::Store && self.has_entries(who, to).await => {
                Err(error.reading(Kind::Store, Kind::NotEmpty))
            }
            other => other,
        }
    }

    async fn change(&self, who: &Caller, path: &Path, changes: Changes) -> Result<()> {
        let (session, path) = (self.session(who), self.absolute(path)?);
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
            let (user, group) =
                (changes.uid.map(users::user_name), changes.gid.map(users::group_name));
            let (user, group) = (user.as_deref(), group.as_deref());
            let set = session.rpc(async |client| client.set_owner(&path, user, group).await);
            set.await.map_err(owners_only)?;
        }
        Ok(())
    }
}
