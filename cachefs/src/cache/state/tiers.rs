//! The places where the cache keeps bytes: memory, and each of its disks.

use serde::{Deserialize, Serialize};

pub const MOST_DISKS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tier {
    Memory,
    Disk(u8),
}

/// One value for each, at `Tier::index`.
pub type ByTier<T> = [T; 1 + MOST_DISKS];

impl Tier {
    /// The one with the cache directory.
    pub const FIRST_DISK: Tier = Tier::Disk(0);

    pub fn index(self) -> usize {
        match self {
            Tier::Memory => 0,
            Tier::Disk(number) => 1 + usize::from(number),
        }
    }

    pub fn is_disk(self) -> bool {
        self != Tier::Memory
    }

    /// Outside the node, all disks are one tier.
    pub fn kind(self) -> memloop_proto::Tier {
        if self.is_disk() { memloop_proto::Tier::Disk } else { memloop_proto::Tier::Memory }
    }

    pub fn name(self) -> &'static str {
        self.kind().name()
    }
}

#[derive(Clone, Debug)]
pub struct Limits {
    pub memory: u64,
    /// From one to `MOST_DISKS`.
    pub disks: Vec<u64>,
    /// The part of each tier that Variant may claim from Invariant.
    pub variant_share: f64,
}

impl Limits {
    pub fn of(&self, tier: Tier) -> u64 {
        match tier {
            Tier::Memory => self.memory,
            Tier::Disk(number) => self.disks[usize::from(number)],
        }
    }

    pub fn variant(&self, tier: Tier) -> u64 {
        (self.of(tier) as f64 * self.variant_share) as u64
    }

    pub fn disk_tiers(&self) -> impl Iterator<Item = Tier> + Clone + use<> {
        (0..self.disks.len() as u8).map(Tier::Disk)
    }

    pub fn all_disks(&self) -> u64 {
        self.disks.iter().sum()
    }
}
