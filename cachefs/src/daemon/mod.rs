//! Puts a node together, on a new mount or on the live one of the daemon before it. Everything that
//! can be refused is checked first, so a failed start leaves the mountpoint as it was.

mod checks;
mod disks;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use memloop_net::client::Contact;
use memloop_net::listen::Listen;
use memloop_proto::{DiskStatus, NodeStatus};
use procfs::Current;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::block_in_place;

pub use self::checks::check_fuse;
use self::checks::{check_empty, check_nesting, dead_mount_at};
use crate::cache::{Cache, Executors, Origin, Treatment};
use crate::fs::{self, Backend, FileSystem, Restart};
use crate::fuse::{Connection, Session};
use crate::handover::channel::ToPredecessor;
use crate::handover::predecessor::Predecessor;
use crate::mounts::{self, Mount};
use crate::scratch::Scratch;
use crate::store::{Attr, Location, Store, StoreOptions};
use crate::{Caller, Error, Kind, Limits, Result, handover, heartbeat, metrics};

pub struct Options {
    pub store: Location,
    pub store_options: StoreOptions,
    pub mountpoint: PathBuf,
    /// One for each of the limits' disks. The first has the node's notes too.
    pub cache_dirs: Vec<PathBuf>,
    pub limits: Limits,
    pub metadata_ttl: Duration,
    pub variant_ttl: Duration,
    pub coordinator: Option<Contact>,
    pub node_name: String,
    pub host_name: String,
    pub metrics: Option<Listen>,
    /// See `Mount::pid`.
    pub supervisor: u32,
    /// Set after a crash. The daemon then mounts only in place of the dead mount.
    pub is_comeback: bool,
}

pub struct Daemon {
    mount: Mount,
    fs: Arc<FileSystem>,
    scratch: Arc<Scratch>,
    connection: Connection,
    ended: oneshot::Receiver<std::io::Result<()>>,
    /// These start with `serve_until`, when the log is open: a refusal is logged only once.
    coordinator: Option<Contact>,
    scrapes: Vec<TcpListener>,
    /// Set if `scrapes` are yet to be bound.
    metrics: Option<Listen>,
}

impl Options {
    async fn connect(&self) -> Result<(Arc<dyn Store>, Attr)> {
        let store = self.store.connect(&self.store_options).await?;
        let root = store.stat(Caller::this_process(), Path::new("")).await?;
        // Each caller's own umask comes with its request.
        rustix::process::umask(rustix::fs::Mode::empty());
        Ok((store, root))
    }

    fn listen(&self) -> Result<Vec<TcpListener>> {
        self.metrics.as_ref().map_or(Ok(Vec::new()), metrics::listen)
    }

    fn file_system(
        &self,
        backend: Backend,
        root: Attr,
        mountpoint: &Path,
        failed_disks: Vec<DiskStatus>,
    ) -> (FileSystem, Arc<Scratch>) {
        let identity = NodeStatus {
            name: self.node_name.clone(),
            host_name: self.host_name.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            store: backend.store.uri().to_owned(),
            mountpoint: mountpoint.display().to_string(),
            machine_memory_bytes: procfs::Meminfo::current().map_or(0, |memory| memory.mem_total),
            disks: failed_disks,
            ..NodeStatus::default()
        };
        let scratch = Arc::new(Scratch::new(backend.cache.space(), &backend.rules));
        (FileSystem::new(backend, root, identity, self.metadata_ttl), scratch)
    }
}

impl Daemon {
    /// Returns once the mount answers.
    pub async fn start(mut options: Options) -> Result<Daemon> {
        check_fuse()?;
        let given = &options.mountpoint.clone();
        let at_mountpoint =
            |error: Error| error.during(format_args!("the mountpoint {}", given.display()));
        let dead = dead_mount_at(given).map_err(at_mountpoint)?;
        let path = dead.as_ref().map_or_else(|| check_empty(given), |dead| Ok(dead.path.clone()));
        let mount = Mount { path: path.map_err(at_mountpoint)?, pid: options.supervisor };
        check_nesting(&options, &mount.path)?;
        let (store, root) = options.connect().await?;
        let scrapes = options.listen()?;
        let failed = disks::failed(&options).await;
        disks::leave_out(&mut options, &failed);
        let executors = Executors::on_threads(options.cache_dirs.len())?;
        let restored = Origin {
            owner: Caller::this_process().uid,
            store: store.id(),
            treatment: Treatment { is_unknown: true, ..Treatment::default() },
        };
        let cache = Cache::open(options.limits.clone(), &options.cache_dirs, restored, executors)?;
        store.resume(&options.cache_dirs[0]);
        let (fs, scratch) =
            options.file_system(Backend::new(store, cache.into()), root, &mount.path, failed);
        if options.coordinator.is_some() {
            fs.backend.rules.recall(&options.cache_dirs[0]).await;
        }
        let dead_still = dead.as_ref().map_or(Ok(None), |_| dead_mount_at(&mount.path));
        match dead_still.map_err(at_mountpoint)? {
            Some(dead) => {
                dead.unmount(true)
                    .and_then(|()| check_empty(&mount.path))
                    .map_err(at_mountpoint)?;
            }
            None if options.is_comeback => {
                return Err(Kind::NotFound.because("it has been unmounted"));
            }
            None => {}
        }
        let fs = Arc::new(fs);
        let session = Session::mount(&fs, &scratch, &mount).map_err(|error| {
            Error::from(error).during(format_args!("cannot mount on {}", mount.path.display()))
        })?;
        Ok(Daemon::serve(options, mount, (fs, scratch, session), scrapes))
    }

    /// Takes the mount from the daemon that has started this one. `version` is its `handover::VARIABLE`.
    pub async fn succeed(mut options: Options, version: &str) -> Result<Daemon> {
        let changed = |what| Kind::Invalid.because(format_args!("{what}, which takes an unmount"));
        if version != handover::VERSION {
            return Err(changed("the running daemon is of a later release"));
        }
        let (store, root) = options.connect().await?;
        let mounted = mounts::at(&options.mountpoint)?;
        let mount = mounted.filter(|its| its.pid == options.supervisor);
        let mount = mount.ok_or_else(|| changed("the mountpoint has changed"))?;
        let channel = ToPredecessor::on_stderr()?;
        let (legacy, mut descriptors) = block_in_place(|| channel.receive())?;
        if legacy.store != store.uri() {
            return Err(changed("the store has changed"));
        }
        let (stderr, device) = descriptors.next().zip(descriptors.next()).ok_or(Kind::BadHandle)?;
        disks::leave_out(&mut options, &legacy.failed_disks);
        let executors = Executors::on_threads(options.cache_dirs.len())?;
        let (limits, files) = (options.limits.clone(), (legacy.files, descriptors));
        let cache = Arc::new(Cache::inherit(limits, &options.cache_dirs, files, executors)?);
        let backend = Backend::new(store.clone(), cache.clone());
        let (mut fs, scratch) =
            options.file_system(backend, root, &mount.path, legacy.failed_disks);
        fs.started = legacy.fs.started;
        let fs = Arc::new(fs);
        let session = Session::resume(&fs, &scratch, (device, legacy.greeting))?;
        block_in_place(|| channel.take_over())?;

        let _ = rustix::stdio::dup2_stderr(stderr);
        fs.backend.rules.restore(legacy.rules).await;
        let unsettled = cache.restore(legacy.cache, &*store).await;
        scratch.restore(legacy.scratch);
        fs.restore(legacy.fs).await;
        cache.settle(unsettled);
        store.resume(&options.cache_dirs[0]);
        if options.coordinator.is_none() {
            fs.backend.rules.set(Vec::new()).await;
        }
        Ok(Daemon::serve(options, mount, (fs, scratch, session), Vec::new()))
    }

    fn serve(
        options: Options,
        mount: Mount,
        (fs, scratch, session): (Arc<FileSystem>, Arc<Scratch>, Session),
        scrapes: Vec<TcpListener>,
    ) -> Daemon {
        let (connection, ended) = session.serve();
        let (cache, spilled) = (&fs.backend.cache, scratch.clone());
        cache.start_background_tasks(options.variant_ttl);
        tokio::spawn(fs.clone().tend_kept_pages());
        cache.yield_memory(move |bytes| {
            let scratch = spilled.clone();
            async move { scratch.spill(bytes).await }
        });
        let metrics = options.metrics.filter(|_| scrapes.is_empty());
        Daemon {
            mount,
            fs,
            scratch,
            connection,
            ended,
            coordinator: options.coordinator,
            scrapes,
            metrics,
        }
    }

    /// Serves until somebody unmounts, or until `stop`, which detaches the mount even if it is busy.
    /// At a restart it starts `successor`, and ends the process once that has the mount.
    pub async fn serve_until(
        self,
        stop: impl Future<Output = ()>,
        successor: impl Fn() -> Command,
    ) -> Result<()> {
        let Daemon { mount, fs, scratch, connection, ended, coordinator, scrapes, metrics } = self;
        if let Some(contact) = coordinator {
            tokio::spawn(heartbeat::run(fs.control.clone(), contact));
        }
        if let Some(address) = metrics {
            tokio::spawn(metrics::serve_once_free(address, fs.clone()));
        }
        for listener in scrapes {
            tokio::spawn(metrics::serve(listener, fs.clone()));
        }
        tokio::spawn(fs::pin_again(fs.backend.clone()));
        let predecessor = Predecessor {
            fs: &fs,
            scratch: &scratch,
            connection: &connection,
            mountpoint: &mount.path,
        };
        let restarts = async {
            let mut restart = fs.status.restart.subscribe();
            while restart.wait_for(|restart| restart.is_wanted).await.is_ok() {
                let Err(error) = predecessor.hand_over(successor()).await;
                tracing::warn!("cannot restart, and so serving on: {:?}", error.to_string());
                fs.status
                    .restart
                    .send_replace(Restart { is_wanted: false, fault: error.to_string() });
            }
        };
        let ended = tokio::select! {
            ended = ended => Some(ended.unwrap_or(Ok(())).map_err(Error::from)),
            () = stop => None,
            () = restarts => None,
        };
        let outcome = ended.unwrap_or_else(|| match mounts::list() {
            Ok(mounts) if !mounts.contains(&mount) => Ok(()),
            _ => mount.unmount(true),
        });
        fs.backend.cache.close().await;
        outcome
    }
}
