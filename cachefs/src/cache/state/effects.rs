//! What a change of the state answers, and what it leaves to be done once the lock is released.

use std::ops::Range;
use std::sync::Arc;

use memloop_proto::Region;
use tokio::sync::{Notify, watch};

use super::ledger::{Claim, EntryId, SlotId};
use super::tiers::Tier;

/// One file in a tier. Numbers are never used again, so a late call cannot reach a newer file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    pub tier: Tier,
    pub number: u64,
    pub contents: Contents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    Splits { block_size: u64 },
    Scratch,
}

/// How to open a file.
#[derive(Clone, Copy, Debug)]
pub struct FileSpec {
    pub id: FileId,
    /// The length to make it with, if it may not exist yet. A file that has gone missing is never
    /// made again, or its splits would read as zeros.
    pub create: Option<u64>,
}

/// Splits in one file, which neither move nor leave until this is given to `Reads::release`.
#[must_use]
pub struct Grant {
    pub entry: EntryId,
    pub indexes: Range<u32>,
    pub file: FileSpec,
    pub region: Region,
    /// How long the file must be, if the splits are whole.
    pub least_len: u64,
    pub filling: Option<Filling>,
}

/// A split whose bytes are still arriving.
#[derive(Clone)]
pub struct Filling {
    /// How far into the file the checked bytes reach. Its sender goes when the fill ends.
    pub reached: watch::Receiver<u64>,
    /// Told by a reader that has to wait.
    pub awaited: Arc<Notify>,
}

/// Give space back, and then call `State::freed`.
#[derive(Debug)]
pub struct Free {
    pub file: FileId,
    /// One split's index and range. Without it, the whole file goes.
    pub part: Option<(u32, Range<u64>)>,
    pub bytes: u64,
}

/// Copy a split to the other tier, and then call `State::moved`. If that refuses the copy, call
/// `State::abandon` once nothing writes to it any more.
#[derive(Clone, Debug)]
pub struct Move {
    pub slot: SlotId,
    pub from: FileSpec,
    pub to: FileSpec,
    pub range: Range<u64>,
    pub reserved: Claim,
}

/// Ask whether a process still has the file open or mapped, and then call `State::probed`.
#[derive(Debug)]
pub struct Probe {
    pub entry: EntryId,
    pub file: FileSpec,
}

#[derive(Debug)]
pub enum Io {
    Free(Free),
    Move(Move),
    Probe(Probe),
}

/// Each flag wakes a task that has something to do.
#[derive(Debug, Default)]
#[must_use]
pub struct Effects {
    pub io: Vec<Io>,
    /// An attempt that was `Pending` is worth repeating.
    pub has_progressed: bool,
    pub has_report: bool,
    pub has_disk_changed: bool,
    pub has_disk_failed: bool,
    pub has_promotable: bool,
    pub has_new_mapping: bool,
    /// Something has found a tier full.
    pub has_run_short: bool,
}

/// The outcome of a change that may depend on I/O.
#[derive(Debug, PartialEq)]
pub enum Attempt<T> {
    Done(T),
    /// I/O is under way, after which it may succeed.
    Pending,
    Refused,
}

impl<T> Attempt<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Attempt<U>) -> Attempt<U> {
        match self {
            Attempt::Done(value) => next(value),
            Attempt::Pending => Attempt::Pending,
            Attempt::Refused => Attempt::Refused,
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Attempt<U> {
        self.and_then(|value| Attempt::Done(change(value)))
    }

    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if let Attempt::Refused = self { other() } else { self }
    }
}

impl Attempt<()> {
    pub fn pending_if(is_pending: bool) -> Self {
        if is_pending { Attempt::Pending } else { Attempt::Done(()) }
    }
}
