//! The state behind its lock. This is the only place that takes the lock, and it starts the I/O that a
//! change has left only after releasing it.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use memloop_proto::ContentKey;
use parking_lot::Mutex;
use scopeguard::ScopeGuard;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::state::{Attempt, ByTier, Effects, Fault, FileSpec, Free, Io, Move, Probe, State, Tier};
use super::tier::{self, Directory, Tiers};
use crate::sys;

/// Others may take the room that has just been made, but a copy does not try for ever.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// Each has descriptors open, and a move has a buffer.
const CONCURRENT_MOVES_AND_PROBES: usize = 4;
/// Freeing this much memory costs less than waking a thread for it.
const MOST_FREED_IN_PLACE: u64 = 256 << 10;
/// Before a claim is refused, so many files that were mapped are probed again, and twice as many for
/// as long as that finds one that no longer is.
const PROBES_BEFORE_REFUSAL: usize = 4;
/// An attempt that takes this long has thousands of victims, and each of them will wake it.
const COSTLY_ATTEMPT: Duration = Duration::from_micros(250);
/// For a free that has found no descriptor to spare.
const PAUSE_BEFORE_RETRY: Duration = Duration::from_millis(100);

/// Each wakes a task that has something to do.
#[derive(Default)]
pub struct Signals {
    pub report: Notify,
    /// Every disk's roll hears of it.
    pub roll: watch::Sender<()>,
    pub promote: Notify,
    pub disk: Notify,
    pub mapping: Notify,
    pub shortage: Notify,
    progress: Notify,
}

pub struct Shared {
    state: Mutex<State>,
    pub tiers: Tiers,
    pub signals: Signals,
    /// A guard may be dropped on any thread.
    runtime: Handle,
    /// For each disk, so that one that hangs does not use up the others'.
    moves: ByTier<Semaphore>,
    probes: ByTier<Semaphore>,
}

impl Shared {
    pub fn new(state: State, tiers: Tiers) -> Arc<Self> {
        Arc::new(Shared {
            state: state.into(),
            tiers,
            signals: Signals::default(),
            runtime: Handle::current(),
            moves: std::array::from_fn(|_| Semaphore::new(CONCURRENT_MOVES_AND_PROBES)),
            probes: std::array::from_fn(|_| Semaphore::new(CONCURRENT_MOVES_AND_PROBES)),
        })
    }

    pub fn with<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let (answer, effects) = {
            let mut state = self.state.lock();
            (change(&mut state), state.take_effects())
        };
        self.carry_out(effects);
        answer
    }

    /// Nothing changes until `work` returns, and whatever needs the state waits.
    pub fn freeze<T>(&self, work: impl FnOnce(&State) -> T) -> T {
        work(&self.state.lock())
    }

    /// Repeats `attempt` whenever some I/O has ended, until it is done or refused, or `patience` ends.
    pub async fn until<T>(
        self: &Arc<Self>,
        patience: Duration,
        mut attempt: impl FnMut(&mut State) -> Attempt<T>,
    ) -> Option<T> {
        let deadline = Instant::now() + patience;
        loop {
            let (progress, mut cost) = (self.signals.progress.notified(), Duration::ZERO);
            let timed = |state: &mut State| {
                let began = Instant::now();
                let outcome = attempt(state);
                cost = began.elapsed();
                outcome
            };
            match self.with(timed) {
                Attempt::Done(answer) => return Some(answer),
                Attempt::Pending if Instant::now() < deadline => {
                    if cost >= COSTLY_ATTEMPT {
                        sleep(4 * cost).await;
                    }
                    timeout_at(deadline, progress).await.ok()?;
                }
                _ => return None,
            }
        }
    }

    /// The same, for an attempt that needs room, which a mapping may since have let go of.
    pub async fn with_room<T>(
        self: &Arc<Self>,
        patience: Duration,
        mut attempt: impl FnMut(&mut State) -> Attempt<T>,
    ) -> Option<T> {
        let (mut probes, mut mapped_before) = (PROBES_BEFORE_REFUSAL, usize::MAX);
        loop {
            if let Some(answer) = self.until(patience, &mut attempt).await {
                return Some(answer);
            }
            let mapped = self.with(|state| state.retention().mapped_files());
            if mapped == 0 || mapped >= mapped_before {
                return None;
            }
            self.with(|state| state.retention().probe_mapped(probes));
            self.wait_while(tier::DEADLINE, |state| state.retention().is_probing_any()).await;
            (probes, mapped_before) = (probes.saturating_mul(2), mapped);
        }
    }

    pub async fn wait_while(
        self: &Arc<Self>,
        patience: Duration,
        is_pending: impl Fn(&mut State) -> bool,
    ) {
        self.until(patience, |state| Attempt::pending_if(is_pending(state))).await;
    }

    /// Finds out whether a version is still mapped, unless the disk does not say.
    pub async fn probe(self: &Arc<Self>, key: ContentKey) {
        self.with(|state| state.retention().probe(key));
        self.wait_while(PATIENCE, |state| state.retention().is_probing(key)).await;
    }

    fn carry_out(self: &Arc<Self>, effects: Effects) {
        let signals = &self.signals;
        let wakes = [
            (effects.has_report, &signals.report),
            (effects.has_promotable, &signals.promote),
            (effects.has_new_mapping, &signals.mapping),
            (effects.has_run_short, &signals.shortage),
        ];
        wakes.iter().filter(|(is_due, _)| *is_due).for_each(|(_, signal)| signal.notify_one());
        if effects.has_disk_changed {
            signals.roll.send_replace(());
        }
        if effects.has_disk_failed {
            signals.disk.notify_waiters();
        }
        if effects.has_progressed {
            signals.progress.notify_waiters();
        }
        for io in effects.io {
            match io {
                Io::Free(free) => self.free(free),
                Io::Move(step) => drop(self.runtime.spawn(self.clone().relocate(step))),
                Io::Probe(probe) if probe.file.id.tier == Tier::Memory => {
                    let found = open_elsewhere(&self.tiers.directory, probe.file);
                    self.with(|state| state.probed(probe, is_mapped(found)));
                }
                Io::Probe(probe) => drop(self.runtime.spawn(self.clone().probe_on_disk(probe))),
            }
        }
    }

    fn free(self: &Arc<Self>, free: Free) {
        let (tier, bytes, shared) = (free.file.tier, free.bytes, self.clone());
        let (directory, again) = (self.tiers.directory.clone(), self.clone());
        let free = scopeguard::guard(free, move |free| shared.with(|state| state.freed(free)));
        let work = move || {
            let Free { file, part, .. } = &*free;
            let freed = match part {
                None => directory.unlink(*file),
                Some((_, range)) => directory
                    .open(FileSpec { id: *file, create: None })
                    .and_then(|file| tier::punch(&file, range.clone())),
            };
            let Err(error) = freed else { return };
            match Fault::from(&error) {
                // Its last split may have left meanwhile, or its first may never have been written.
                Fault::OfFile => {}
                Fault::Transient => {
                    let free = ScopeGuard::into_inner(free);
                    again.runtime.clone().spawn(async move {
                        sleep(PAUSE_BEFORE_RETRY).await;
                        again.free(free);
                    });
                }
                _ => tracing::warn!("cannot free space in the {} tier: {error}", tier.name()),
            }
        };
        match tier {
            Tier::Memory if bytes <= MOST_FREED_IN_PLACE => work(),
            _ => self.tiers.executors.of(tier).submit(Box::new(work)),
        }
    }

    async fn probe_on_disk(self: Arc<Self>, probe: Probe) {
        let _permit = self.probes[probe.file.id.tier.index()].acquire().await;
        let (directory, file) = (self.tiers.directory.clone(), probe.file);
        let found = self.tiers.call(file.id.tier, move || open_elsewhere(&directory, file)).await;
        self.with(|state| state.probed(probe, is_mapped(found)));
    }

    async fn relocate(self: Arc<Self>, step: Move) {
        let disk = step.from.id.tier.index().max(step.to.id.tier.index());
        let (_permit, shared) = (self.moves[disk].acquire().await, self.clone());
        // Each call on the target shares this, so an overdue one keeps its range until it ends.
        let target =
            scopeguard::guard(step.clone(), move |step| shared.with(|its| its.abandon(&step)));
        let target = Arc::new(target);
        let copied = self.copy(&step, &target).await.map_err(|(tier, error)| {
            tracing::warn!("cannot move a split to {}: {error}", step.to.id.tier.name());
            (tier, Fault::from(&error))
        });
        if self.with(|state| state.moved(&step, copied)) {
            ScopeGuard::into_inner(Arc::into_inner(target).expect("every call has ended"));
        }
    }

    /// Returns the checksum, or the tier that has failed.
    async fn copy(
        &self,
        step: &Move,
        target: &Arc<impl Send + Sync + 'static>,
    ) -> Result<u32, (Tier, io::Error)> {
        let (tiers, from, to) = (&self.tiers, step.from.id.tier, step.to.id.tier);
        let source = tiers.call(from, tiers.opening(step.from)).await.map_err(|its| (from, its))?;
        let (open, kept) = (tiers.opening(step.to), target.clone());
        let opened = tiers.call(to, move || (open(), kept).0).await;
        let (copy, mut checksum) = (opened.map_err(|error| (to, error))?, 0);
        for piece in tier::pieces(step.range.clone()) {
            let (source, copy, kept, offset) =
                (source.clone(), copy.clone(), target.clone(), piece.start);
            let bytes = tiers.call(from, move || tier::read(&source, piece)).await;
            let bytes = bytes.map_err(|error| (from, error))?;
            checksum = crc32c::crc32c_append(checksum, &bytes);
            let write = move || (copy.write_all_at(&bytes, offset), kept).0;
            tiers.call(to, write).await.map_err(|error| (to, error))?;
        }
        Ok(checksum)
    }
}

fn open_elsewhere(directory: &Directory, file: FileSpec) -> io::Result<bool> {
    sys::open_elsewhere(&directory.open(file)?)
}

/// In doubt it is. But a mapping of a file on a failed disk reads nothing anyway.
fn is_mapped(found: io::Result<bool>) -> bool {
    found.unwrap_or_else(|error| {
        ![Some(libc::ENOENT), Some(libc::EIO)].contains(&error.raw_os_error())
    })
}
