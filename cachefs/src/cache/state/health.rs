//! What an error says about the disk, and what the disk is trusted with.

use std::io;

use super::tiers::{ByTier, Tier};

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The daemon is short of descriptors or memory, or the disk is slow. The file is sound.
    Transient,
    /// One file is missing or cut.
    OfFile,
    Full(String),
    Failed(String),
}

impl From<&io::Error> for Fault {
    fn from(error: &io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN | libc::ENOMEM) => Fault::Transient,
            None if error.kind() == io::ErrorKind::TimedOut => Fault::Transient,
            None | Some(libc::ENOENT) => Fault::OfFile,
            Some(libc::ENOSPC | libc::EDQUOT) => Fault::Full(error.to_string()),
            Some(_) => Fault::Failed(error.to_string()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Healthy,
    /// A call is overdue. The disk keeps its copies, but none is read or added.
    Suspect,
    /// Its copies are dropped. If it is only full, pins stay and `scratch/` may go on using it.
    OutOfUse { why: String, is_full: bool },
}

impl Health {
    /// Empty if the disk is healthy.
    pub fn complaint(&self) -> &str {
        match self {
            Health::Healthy => "",
            Health::Suspect => "a call is overdue; its splits are kept until it answers",
            Health::OutOfUse { why, .. } => why,
        }
    }
}

/// Of each tier. Memory is always healthy.
#[derive(Default)]
pub struct Healths(ByTier<Health>);

impl Healths {
    pub fn of(&self, tier: Tier) -> &Health {
        &self.0[tier.index()]
    }

    pub fn set(&mut self, tier: Tier, health: Health) {
        self.0[tier.index()] = health;
    }

    /// Whether what a tier holds may be read.
    pub fn serves(&self, tier: Tier) -> bool {
        matches!(self.of(tier), Health::Healthy | Health::OutOfUse { is_full: true, .. })
    }
}
