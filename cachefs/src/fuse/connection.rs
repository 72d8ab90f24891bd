//! The connection to the kernel: making one by mounting, going on with another daemon's, and pausing.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::sync::Arc;

use fuser::{KernelConfig, MountOption, SessionACL};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Frontend;
use super::gate::{Closed, Gate};
use super::notifier::Notifier;
use crate::fs::FileSystem;
use crate::mounts::{self, Mount};
use crate::scratch::Scratch;
use crate::{Caller, sys};

const MOST_THREADS: usize = 8;
const FUSE_INIT: u32 = 26;
const FUSE_INIT_EXT: u64 = 1 << 30;

/// What the kernel said of itself in its first request. It says that only once.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Greeting {
    version: [u32; 2],
    capabilities: u64,
}

impl Greeting {
    pub(super) fn of(config: &KernelConfig) -> Self {
        let fuser::Version(major, minor) = config.kernel_abi();
        Greeting { version: [major, minor], capabilities: config.capabilities().bits() }
    }

    /// A `fuse_in_header` and a `fuse_init_in`.
    fn request(self) -> Vec<u8> {
        let (mut words, flags) = ([0; 26], self.capabilities | FUSE_INIT_EXT);
        let ([major, minor], readahead) = (self.version, 1 << 17);
        words[..3].copy_from_slice(&[4 * 26, FUSE_INIT, 1]);
        words[10..15].copy_from_slice(&[
            major,
            minor,
            readahead,
            flags as u32,
            (flags >> 32) as u32,
        ]);
        words.into_iter().flat_map(u32::to_ne_bytes).collect()
    }
}

/// A connection on which no request is taken yet.
pub struct Session {
    session: fuser::Session<Frontend>,
    connection: Connection,
}

pub struct Connection {
    pub device: Arc<OwnedFd>,
    pub greeting: Greeting,
    gate: Arc<Gate>,
    threads: usize,
}

impl Session {
    pub fn mount(fs: &Arc<FileSystem>, scratch: &Arc<Scratch>, mount: &Mount) -> io::Result<Self> {
        Session::new(fs, scratch, |frontend, mut config| {
            config.mount_options = vec![
                MountOption::FSName(mount.source_name()),
                // `MountOption::Subtype` has no effect when root mounts.
                MountOption::CUSTOM(format!("subtype={}", mounts::SUBTYPE)),
                MountOption::NoSuid,
                MountOption::NoDev,
                MountOption::NoAtime,
            ];
            fuser::Session::new(frontend, &mount.path, &config)
        })
    }

    /// `fuser` must be greeted, so it is, over a socket whose place the device then takes.
    pub fn resume(
        fs: &Arc<FileSystem>,
        scratch: &Arc<Scratch>,
        (device, greeting): (OwnedFd, Greeting),
    ) -> io::Result<Self> {
        Session::new(fs, scratch, |frontend, config| {
            let (kernel, daemon) = UnixDatagram::pair()?;
            kernel.send(&greeting.request())?;
            let session = fuser::Session::from_fd(frontend, daemon.into(), config.acl, config)?;
            sys::fuse::redirect(session.as_fd(), device.as_fd()).map(|()| session)
        })
    }

    fn new(
        fs: &Arc<FileSystem>,
        scratch: &Arc<Scratch>,
        connect: impl FnOnce(Frontend, fuser::Config) -> io::Result<fuser::Session<Frontend>>,
    ) -> io::Result<Self> {
        let threads =
            std::thread::available_parallelism().map_or(1, usize::from).clamp(2, MOST_THREADS);
        let mut config = fuser::Config::default();
        config.n_threads = Some(threads);
        // Only root can act as other users, so only root's mount admits them.
        config.acl =
            if Caller::this_process().uid == 0 { SessionACL::All } else { SessionACL::Owner };
        let frontend = Frontend::new(fs.clone(), scratch.clone());
        let (gate, greeting) = (frontend.gate.clone(), frontend.greeting.clone());
        let session = connect(frontend, config)?;
        let greeting = *greeting.get().ok_or(io::ErrorKind::NotConnected)?;
        let device = Arc::new(session.as_fd().try_clone_to_owned()?);
        let notifier = Notifier {
            sender: session.notifier(),
            device: device.clone(),
            runtime: Handle::current(),
        };
        fs.notifier.get_or_init(|| Box::new(notifier));
        Ok(Session { session, connection: Connection { device, greeting, gate, threads } })
    }

    /// The receiver hears when the mount has ended.
    pub fn serve(self) -> (Connection, oneshot::Receiver<io::Result<()>>) {
        let (end, ended) = oneshot::channel();
        std::thread::spawn(move || end.send(self.session.run()));
        (self.connection, ended)
    }
}

impl Connection {
    pub fn pause(&self, mountpoint: &Path) -> Closed {
        self.gate.close(self.threads, mountpoint.join("pausing"))
    }
}
