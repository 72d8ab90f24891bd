//! What to believe about a task, and what to do about it. Nothing here does I/O or reads a clock.

pub mod balance;
pub mod bottleneck;
pub mod estimator;
pub mod peers;
pub mod profile;
pub mod rate;
mod runner;
mod throttle;
pub mod waves;

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Map,
    Reduce,
    Executor,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Phase::Map => "map",
            Phase::Reduce => "reduce",
            Phase::Executor => "executor",
        }
    }
}

/// A block device's major and minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Device(pub u32, pub u32);

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

/// The machine over the last second or so. All but `cores_in_use` are parts of that time.
#[derive(Default)]
pub struct Load {
    pub cpu_busy: f64,
    pub cores_in_use: f64,
    /// Some process was waiting for a CPU, as it may under a quota on a machine that is not full.
    pub cpu_stalled: f64,
    pub disks: Vec<(Device, f64)>,
}

#[derive(Clone, Copy)]
pub enum Resource {
    Time,
    Cpu,
    Disk,
}

/// Seconds, CPU seconds and disk bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost(pub [f64; 3]);

impl Cost {
    pub fn of(self, resource: Resource) -> f64 {
        self.0[resource as usize]
    }

    fn combine(self, other: Cost, by: impl Fn(f64, f64) -> f64) -> Cost {
        Cost(std::array::from_fn(|index| by(self.0[index], other.0[index])))
    }
}

/// What one task is to get.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Setting {
    /// What YARN gave it.
    #[default]
    Natural,
    /// A multiple of YARN's weight.
    CpuWeight(f64),
    DiskWeight(Device, f64),
    /// Bytes a second, and the multiple of an even share that this is.
    DiskLimit {
        device: Device,
        bytes: f64,
        share: f64,
    },
}

impl Setting {
    pub fn device(self) -> Option<Device> {
        match self {
            Setting::Natural | Setting::CpuWeight(_) => None,
            Setting::DiskWeight(device, _) | Setting::DiskLimit { device, .. } => Some(device),
        }
    }

    /// Whether the two differ at most in their amounts.
    pub fn is_like(self, other: Setting) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
            && self.device() == other.device()
    }

    pub fn share(self) -> f64 {
        match self {
            Setting::Natural => 1.0,
            Setting::CpuWeight(share)
            | Setting::DiskWeight(_, share)
            | Setting::DiskLimit { share, .. } => share,
        }
    }
}
