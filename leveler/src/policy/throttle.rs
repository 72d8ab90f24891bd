//! Levels a disk that has no weights, by limiting the tasks that are ahead.
//!
//! A limit, unlike a weight, can leave the disk idle. So the limits loosen whenever the wave as a
//! whole moves less than it has shown that it can, or the tasks behind have all that they need.

use super::runner::{LEAST_SHARE, Runner};
use super::{Device, Setting};

/// The part of its capacity that the wave must keep using. Limited tasks come in bursts, which
/// never fit together perfectly.
const KEPT_BUSY: f64 = 0.85;
/// The rates need this long to show the capacity before any limit hides it.
const WATCH_SECONDS: f64 = 2.0;
const GAIN_A_SECOND: f64 = 0.5;
/// How hard more capacity is looked for: gently, or briskly while some is being found.
const PROBES: [f64; 2] = [0.01, 0.1];
const SATISFIED: f64 = 0.98;
/// Limits this loose that still do not fill the disk mean that its capacity has fallen.
const MOST_SLACK: f64 = 1.0 / LEAST_SHARE;

#[derive(Default)]
pub struct Throttle {
    capacity: f64,
    in_use: f64,
    /// The limits are their tasks' due times this.
    slack: f64,
    watched_from: Option<f64>,
    last_step: f64,
    growing_until: f64,
}

impl Throttle {
    /// What the wave gets from the disk when nothing holds it back.
    pub fn capacity(&mut self, now: f64, in_use: f64, limited: bool) -> f64 {
        self.in_use = in_use;
        let watching = now < *self.watched_from.get_or_insert(now) + WATCH_SECONDS;
        if watching || !limited || self.slack >= MOST_SLACK {
            (self.capacity, self.slack, self.last_step) = (in_use, 1.0, now);
        } else if in_use > self.capacity {
            if in_use > self.capacity / SATISFIED {
                self.growing_until = now + WATCH_SECONDS;
            }
            self.capacity += (in_use - self.capacity) / 4.0;
        }
        self.capacity
    }

    pub fn limits(
        &mut self,
        now: f64,
        device: Device,
        runners: &[Runner],
        due: &[f64],
    ) -> Vec<Setting> {
        if self.watched_from.is_none_or(|from| now < from + WATCH_SECONDS) {
            return vec![Setting::Natural; runners.len()];
        }
        let even = self.capacity / runners.len() as f64;
        let behind = || runners.iter().zip(due).filter(|(_, due)| **due >= even);
        let owed: f64 = behind().map(|(_, due)| due).sum();
        let given: f64 = behind().map(|(runner, _)| runner.rate).sum();
        let mut shortfall = KEPT_BUSY - self.in_use / self.capacity;
        if given >= SATISFIED * owed {
            shortfall = shortfall.max(PROBES[usize::from(now < self.growing_until)]);
        }
        let seconds = (now - std::mem::replace(&mut self.last_step, now)).min(1.0);
        let limited_part = (1.0 - owed / self.capacity).max(0.1);
        // While the tasks behind fall short of their due, the others need only keep pace with them.
        let least = if owed > 0.0 { (given / owed).clamp(KEPT_BUSY, 1.0) } else { 1.0 };
        self.slack = (self.slack + GAIN_A_SECOND * seconds * shortfall / limited_part).max(least);
        let setting = |due: &f64| match due * self.slack {
            _ if *due >= even => Setting::Natural,
            bytes => Setting::DiskLimit { device, bytes, share: bytes / even },
        };
        due.iter().map(setting).collect()
    }
}
