//! What the node says of itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use memloop_proto::{DiskStatus, NodeStatus};
use procfs::Current;
use tokio::sync::watch;

use super::backend::Backend;

pub struct Status {
    backend: Arc<Backend>,
    /// The parts that never change.
    identity: NodeStatus,
    /// Whether the kernel takes cached files to read by itself.
    pub passthrough: AtomicBool,
    /// Whose reads come to the daemon, and by passthrough.
    opens: [AtomicU64; 2],
    /// With tickets.
    pub(super) open_files: AtomicU64,
    pub(super) kept_page_bytes: AtomicU64,
    pub restart: watch::Sender<Restart>,
}

#[derive(Clone, Default)]
pub struct Restart {
    pub is_wanted: bool,
    /// Why the last one failed.
    pub fault: String,
}

impl Status {
    pub(super) fn new(backend: &Arc<Backend>, identity: NodeStatus) -> Arc<Self> {
        let (backend, (passthrough, opens, open_files, kept_page_bytes, restart)) =
            (backend.clone(), Default::default());
        Arc::new(Status {
            backend,
            identity,
            passthrough,
            opens,
            open_files,
            kept_page_bytes,
            restart,
        })
    }

    pub(super) fn has_passthrough(&self) -> bool {
        self.passthrough.load(Relaxed)
    }

    pub(super) fn count_open(&self, by_passthrough: bool) {
        self.opens[usize::from(by_passthrough)].fetch_add(1, Relaxed);
    }

    /// Those that the mount has started without.
    pub fn failed_disks(&self) -> &[DiskStatus] {
        &self.identity.disks
    }

    pub fn now(&self) -> NodeStatus {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runnable = procfs::LoadAverage::current().map_or(0.0, |load| load.one);
        let [daemon_opens, passthrough_opens] = self.opens.each_ref().map(|n| n.load(Relaxed));
        let restart = self.restart.borrow().clone();
        let mut status = NodeStatus {
            is_restarting: restart.is_wanted,
            restart_fault: restart.fault,
            passthrough: self.has_passthrough(),
            load: f64::from(runnable) / cores as f64,
            store_bytes_written: self.backend.store_bytes_written.load(Relaxed),
            passthrough_opens,
            daemon_opens,
            kept_page_bytes: self.kept_page_bytes.load(Relaxed),
            ..self.identity.clone()
        };
        self.backend.cache.describe(&mut status);
        status.disks.extend_from_slice(self.failed_disks());
        if let [failed, ..] = self.failed_disks() {
            (status.disk_fault, status.disk_is_suspect) = (failed.fault.clone(), false);
        }
        self.backend.rules.describe(&mut status);
        status
    }
}
