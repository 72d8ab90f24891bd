//! Puts a node together and mounts it. Everything that can be refused is checked before the
//! mount is made, so a failed start leaves nothing mounted.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fuser::{MountOption, Session, SessionACL};
use memloop_net::client::Contact;
use memloop_net::listen::Listen;
use memloop_proto::NodeStatus;
use procfs::Current;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::cache::{Cache, Executors, Origin};
use crate::fs::{Backend, Control, FileSystem};
use crate::fuse::{Frontend, Notifier};
use crate::mounts::{self, Mount};
use crate::scratch::Scratch;
use crate::store::{Location, StoreOptions};
use crate::{Caller, Error, Kind, Limits, Result, heartbeat, metrics};

const FUSE_DEVICE: &str = "/dev/fuse";
const MOST_FUSE_THREADS: usize = 8;

pub struct Options {
    pub store: Location,
    pub store_options: StoreOptions,
    pub mountpoint: PathBuf,
    pub cache_dir: PathBuf,
    pub limits: Limits,
    pub metadata_ttl: Duration,
    pub variant_ttl: Duration,
    pub coordinator: Option<Contact>,
    pub node_name: String,
    pub host_name: String,
    pub metrics: Option<Listen>,
}

pub struct Daemon {
    mount: Mount,
    cache: Arc<Cache>,
    ended: oneshot::Receiver<std::io::Result<()>>,
    /// It starts with `serve_until`, when the log is open: a refusal is logged only once.
    reporting: Option<(Arc<Control>, Contact)>,
}

impl Daemon {
    /// Returns once the mount answers.
    pub async fn start(options: Options) -> Result<Daemon> {
        check_fuse()?;
        let mountpoint = check_mountpoint(&options.mountpoint).map_err(|error| {
            error.during(format_args!("the mountpoint {}", options.mountpoint.display()))
        })?;
        check_nesting(&options, &mountpoint)?;
        let store = options.store.connect(&options.store_options).await?;
        let root = store.stat(Caller::this_process(), Path::new("")).await?;
        let scrapes = options.metrics.as_ref().map(metrics::listen).transpose()?;
        // Each caller's own umask comes with its request.
        rustix::process::umask(rustix::fs::Mode::empty());
        let restored = Origin { owner: Caller::this_process().uid, store: store.id() };
        let cache =
            Cache::open(options.limits, &options.cache_dir, restored, Executors::on_threads()?);
        let cache = Arc::new(cache?);
        store.resume(&options.cache_dir);
        let identity = NodeStatus {
            name: options.node_name,
            host_name: options.host_name,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            store: store.uri().to_owned(),
            mountpoint: mountpoint.display().to_string(),
            machine_memory_bytes: procfs::Meminfo::current().map_or(0, |memory| memory.mem_total),
            ..NodeStatus::default()
        };
        let backend = Backend::new(store, cache.clone());
        let fs = Arc::new(FileSystem::new(backend, root, identity, options.metadata_ttl));
        let scratch = Arc::new(Scratch::new(cache.space()));
        let ended = serve(&fs, scratch.clone(), &mountpoint)?;

        cache.start_background_tasks(options.variant_ttl);
        tokio::spawn(fs.clone().tend_kept_pages());
        cache.yield_memory(move |bytes| {
            let scratch = scratch.clone();
            async move { scratch.spill(bytes).await }
        });
        for listener in scrapes.into_iter().flatten() {
            tokio::spawn(metrics::serve(listener, fs.clone()));
        }
        let mount = Mount { path: mountpoint, pid: std::process::id() };
        Ok(Daemon {
            mount,
            cache,
            ended,
            reporting: options.coordinator.map(|to| (fs.control.clone(), to)),
        })
    }

    /// Serves until somebody unmounts, or until `stop`, which detaches the mount even if it is busy.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        if let Some((node, contact)) = self.reporting {
            tokio::spawn(heartbeat::run(node, contact));
        }
        let outcome = tokio::select! {
            ended = self.ended => ended.unwrap_or(Ok(())).map_err(Error::from),
            () = stop => match mounts::list() {
                Ok(mounts) if !mounts.contains(&self.mount) => Ok(()),
                _ => self.mount.unmount(true),
            },
        };
        self.cache.close().await;
        outcome
    }
}

pub fn check_fuse() -> Result<()> {
    let advice = "load the fuse module, or give the container that device and CAP_SYS_ADMIN";
    let opened = OpenOptions::new().read(true).write(true).open(FUSE_DEVICE);
    opened.map(drop).map_err(|error| {
        Kind::Unsupported.because(format_args!("cannot open {FUSE_DEVICE}: {error}; {advice}"))
    })
}

fn check_mountpoint(path: &Path) -> Result<PathBuf> {
    if let Some(mount) = mounts::at(path)? {
        if !mount.is_dead() {
            return Err(
                Kind::Busy.because(format_args!("MemLoop (pid {}) is mounted there", mount.pid))
            );
        }
        mount.unmount(true)?;
    }
    let mut entries = path.read_dir().map_err(|error| match Error::from(error) {
        error if error.kind == Kind::NotFound => {
            error.kind.because("it does not exist; make it first")
        }
        error => error,
    })?;
    if entries.next().is_some() {
        return Err(Kind::NotEmpty.because(
            "it is not empty, and mounting would hide its files; use an empty directory",
        ));
    }
    Ok(path.canonicalize()?)
}

/// The daemon would wait for itself if it had to go through its own mount.
fn check_nesting(options: &Options, mountpoint: &Path) -> Result<()> {
    let real = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.ancestors().find_map(|a| Some(a.canonicalize().ok()?.join(path.strip_prefix(a).ok()?)))
    };
    if real(&options.cache_dir).is_some_and(|dir| dir.starts_with(mountpoint)) {
        return Err(Kind::Invalid.because("--cache-dir must be outside the mountpoint"));
    }
    match &options.store {
        Location::Directory(store)
            if real(store).is_some_and(|dir| mountpoint.starts_with(dir)) =>
        {
            Err(Kind::Invalid.because("the mountpoint must be outside the store"))
        }
        _ => Ok(()),
    }
}

fn serve(
    fs: &Arc<FileSystem>,
    scratch: Arc<Scratch>,
    mountpoint: &Path,
) -> Result<oneshot::Receiver<std::io::Result<()>>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut config = fuser::Config::default();
    config.n_threads = Some(cores.clamp(2, MOST_FUSE_THREADS));
    // Only root can act as other users, so only root's mount admits them.
    config.acl = if Caller::this_process().uid == 0 { SessionACL::All } else { SessionACL::Owner };
    config.mount_options = vec![
        MountOption::FSName(mounts::source_name()),
        // `MountOption::Subtype` has no effect when root mounts.
        MountOption::CUSTOM(format!("subtype={}", mounts::SUBTYPE)),
        MountOption::NoSuid,
        MountOption::NoDev,
        MountOption::NoAtime,
    ];
    let frontend = Frontend::new(fs.clone(), scratch);
    let session = Session::new(frontend, mountpoint, &config).map_err(|error| {
        Error::from(error).during(format_args!("cannot mount on {}", mountpoint.display()))
    })?;
    fs.notifier.get_or_init(|| Box::new(Notifier(session.notifier(), Handle::current())));
    let (end, ended) = oneshot::channel();
    std::thread::spawn(move || end.send(session.run()));
    Ok(ended)
}
