//! The tiers' files, and the threads that call them.
//!
//! Every call to a disk runs on that disk's own threads. Memory cannot hang, so its calls run where
//! they are made, but for large frees, which take long.

mod area;
mod directory;
#[cfg(test)]
pub mod faulty;
mod threads;

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::FallocateFlags;

pub use self::directory::{Directory, Inherited, failure_of, left_on_disk, lock_format};
pub use self::threads::Executor;
use self::threads::Threads;
use super::state::{FileSpec, Tier};

/// Once one call has taken this long, nothing that the store can answer waits for the disk.
pub const DEADLINE: Duration = Duration::from_millis(1500);
/// How soon an overdue call is noticed.
pub const DEADLINE_POLL: Duration = Duration::from_millis(100);
/// The most that one call reads or writes, so that a disk that is only busy meets the deadline.
pub const LARGEST_CALL: u64 = 1 << 20;
const DISK_THREADS: usize = 8;

/// One disk's threads.
pub struct DiskExecutors {
    pub calls: Arc<dyn Executor>,
    /// For the calls that may rightly take many seconds: the roll, and the test write.
    pub slow: Arc<dyn Executor>,
}

pub struct Executors {
    pub memory: Arc<dyn Executor>,
    pub disks: Vec<DiskExecutors>,
}

impl Executors {
    pub fn on_threads(disks: usize) -> io::Result<Self> {
        let of_disk = |_| {
            let calls = Threads::new("disk-tier", DISK_THREADS)?;
            Ok(DiskExecutors { calls, slow: Threads::new("disk-slow", 2)? })
        };
        let disks = (0..disks).map(of_disk).collect::<io::Result<_>>()?;
        Ok(Executors { memory: Threads::new("memory-tier", 1)?, disks })
    }

    pub fn of(&self, tier: Tier) -> &Arc<dyn Executor> {
        if tier.is_disk() { &self.disks[tier.index() - 1].calls } else { &self.memory }
    }

    pub fn slow(&self, disk: Tier) -> &Arc<dyn Executor> {
        &self.disks[disk.index() - 1].slow
    }
}

pub struct Tiers {
    pub directory: Arc<Directory>,
    pub executors: Executors,
}

/// An open file of a tier. One on disk is closed on the disk's threads, since that too may hang.
pub struct TierFile {
    file: Option<File>,
    closer: Option<Arc<dyn Executor>>,
}

impl Deref for TierFile {
    type Target = File;

    fn deref(&self) -> &File {
        self.file.as_ref().expect("it lasts until the drop")
    }
}

impl Drop for TierFile {
    fn drop(&mut self) {
        if let (Some(file), Some(closer)) = (self.file.take(), &self.closer) {
            closer.submit(Box::new(|| drop(file)));
        }
    }
}

impl Tiers {
    pub fn is_overdue(&self, disk: Tier) -> bool {
        self.executors.of(disk).longest_call() >= DEADLINE
    }

    /// Fails with `TimedOut` while any call to that disk is overdue. The work may then still be done
    /// later, so it must own whatever keeps its range from being used for something else.
    pub async fn call<T: Send + 'static>(
        &self,
        tier: Tier,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        if tier == Tier::Memory {
            return work();
        }
        let mut call = pin!(self.executors.of(tier).run(work));
        while !self.is_overdue(tier) {
            if let Ok(outcome) = tokio::time::timeout(DEADLINE_POLL, &mut call).await {
                return outcome;
            }
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, "the cache's disk does not answer"))
    }

    /// Waits for as long as the disk takes.
    pub async fn call_patiently<T: Send + 'static>(
        &self,
        tier: Tier,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        if tier == Tier::Memory { work() } else { self.executors.of(tier).run(work).await }
    }

    /// The work of opening a file, for either kind of call.
    pub fn opening(
        &self,
        spec: FileSpec,
    ) -> impl Fn() -> io::Result<Arc<TierFile>> + Clone + Send + use<> {
        let directory = self.directory.clone();
        let closer = spec.id.tier.is_disk().then(|| self.executors.of(spec.id.tier).clone());
        move || Ok(Arc::new(TierFile { file: Some(directory.open(spec)?), closer: closer.clone() }))
    }
}

/// Frees a range. From then on it reads as zeros, so nothing may have it open.
pub fn punch(file: &File, range: Range<u64>) -> io::Result<()> {
    let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    Ok(rustix::fs::fallocate(file, flags, range.start, range.end - range.start)?)
}

pub fn read(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
}

/// A range in pieces for one call each.
pub fn pieces(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts = range.clone().step_by(LARGEST_CALL as usize);
    starts.map(move |start| start..range.end.min(start + LARGEST_CALL))
}
