//! Keeps the daemon's threads from taking requests, which then wait in the kernel.
//!
//! A thread that waits for a request cannot be called away. So while the gate is closed, each stops
//! after its next lookup, and whoever closes the gate supplies the lookups.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Gate {
    is_closed: AtomicBool,
    stopped: AtomicUsize,
    /// Held to open the gate, and to stop at it.
    turn: Mutex<()>,
    opened: Condvar,
}

/// The gate opens again when this is dropped.
pub struct Closed {
    gate: Arc<Gate>,
    threads: usize,
}

impl Gate {
    pub fn pass(&self) {
        if self.is_closed.load(SeqCst) {
            let mut turn = self.turn.lock();
            while self.is_closed.load(SeqCst) {
                self.stopped.fetch_add(1, SeqCst);
                self.opened.wait(&mut turn);
            }
        }
    }

    /// `absent` is a name in the mount that does not exist.
    pub fn close(self: &Arc<Self>, threads: usize, absent: PathBuf) -> Closed {
        self.is_closed.store(true, SeqCst);
        let gate = self.clone();
        std::thread::spawn(move || {
            while gate.is_closed.load(SeqCst) && gate.stopped.load(SeqCst) < threads {
                let _ = absent.symlink_metadata();
            }
        });
        Closed { gate: self.clone(), threads }
    }
}

impl Closed {
    pub fn has_stopped_all(&self) -> bool {
        self.gate.stopped.load(SeqCst) == self.threads
    }
}

impl Drop for Closed {
    fn drop(&mut self) {
        let _turn = self.gate.turn.lock();
        self.gate.is_closed.store(false, SeqCst);
        self.gate.stopped.store(0, SeqCst);
        self.gate.opened.notify_all();
    }
}
