//! Divides one wave's part of a resource among its tasks.
//!
//! Shares are multiples of an even one. They always average 1, so the job gains nothing from
//! another; none is under [`LEAST_SHARE`]; and none is more than its task can use.

pub use super::runner::{LEAST_SHARE, Runner};
use super::throttle::Throttle;
use super::{Device, Setting};

/// The gains, as ratios of the phase's time left, at which levelling starts and stops.
const WORTH_STARTING: f64 = 1.05;
const WORTH_KEEPING: f64 = 1.01;
const LEAST_GAIN_SECONDS: f64 = 0.5;
/// Shares stay as they are until one is this far from where it should be.
const DEAD_BAND: f64 = 1.15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lever {
    CpuWeight,
    DiskWeight(Device),
    DiskLimit(Device),
}

/// What the wave is up against.
#[derive(Clone, Copy, Default)]
pub struct Outside {
    /// The rate at which everything else on the machine uses the resource.
    pub others: f64,
    /// The seconds for which other nodes keep the phase going anyway.
    pub horizon: f64,
}

pub struct Plan {
    pub settings: Vec<Setting>,
    /// Until the wave ends, if it is levelled.
    pub least_seconds: f64,
}

pub struct Balancer {
    pub lever: Lever,
    levelling: bool,
    throttle: Throttle,
}

impl Balancer {
    pub fn new(lever: Lever) -> Self {
        Balancer { lever, levelling: false, throttle: Throttle::default() }
    }

    /// `None` while the wave uses none of the resource.
    pub fn step(&mut self, now: f64, runners: &[Runner], outside: Outside) -> Option<Plan> {
        let in_use = Some(runners.iter().map(|one| one.rate).sum()).filter(|rate| *rate > 0.0)?;
        // One task is taken to need a core, or half of a disk, unless it has shown more.
        let (total, usual_most) = match self.lever {
            Lever::CpuWeight => (in_use, 1.0),
            Lever::DiskWeight(_) => (in_use, in_use / 2.0),
            Lever::DiskLimit(_) => {
                let capacity = self.throttle.capacity(now, in_use, self.levelling);
                (capacity, capacity / 2.0)
            }
        };
        let even = total / runners.len() as f64;
        let needs: Vec<_> = runners
            .iter()
            .map(|one| Need { work: one.work_left, most: one.peak.max(usual_most).max(even) })
            .collect();
        let rates = fill(&needs, total);
        let ends = needs.iter().zip(&rates).map(|(need, rate)| need.work / rate);
        let least_seconds = ends.fold(0.0, f64::max);
        let (unlevelled, levelled) =
            (seconds_unlevelled(&needs, even, outside.others), least_seconds.max(outside.horizon));
        self.levelling = match self.levelling {
            true => unlevelled > levelled * WORTH_KEEPING,
            false => unlevelled > (levelled * WORTH_STARTING).max(levelled + LEAST_GAIN_SECONDS),
        };
        let weights = |setting: &dyn Fn(f64) -> Setting| {
            rates.iter().map(|rate| setting(rate / even)).collect()
        };
        let wanted: Vec<_> = match self.lever {
            _ if !self.levelling => vec![Setting::Natural; runners.len()],
            Lever::CpuWeight => weights(&Setting::CpuWeight),
            Lever::DiskWeight(device) => weights(&|share| Setting::DiskWeight(device, share)),
            Lever::DiskLimit(device) => self.throttle.limits(now, device, runners, &rates),
        };
        Some(Plan { settings: steadied(runners, wanted), least_seconds })
    }
}

struct Need {
    work: f64,
    most: f64,
}

/// Rates that add up to `total`, and follow the work left as far as the bounds allow.
fn fill(needs: &[Need], total: f64) -> Vec<f64> {
    let least = LEAST_SHARE * total / needs.len() as f64;
    let largest = needs.iter().map(|need| need.work).fold(f64::MIN_POSITIVE, f64::max);
    // A task with no work left still takes what the others cannot use.
    let at = |pace: f64| {
        needs
            .iter()
            .map(move |need| (pace * (need.work / largest).max(1e-3)).clamp(least, need.most))
    };
    let (mut slow, mut fast) = (0.0, total * 1e3);
    for _ in 0..32 {
        let pace = (slow + fast) / 2.0;
        *(if at(pace).sum::<f64>() < total { &mut slow } else { &mut fast }) = pace;
    }
    at(fast).collect()
}

/// At even shares, the tasks end one by one, and those left split what each frees with `others`.
fn seconds_unlevelled(needs: &[Need], even: f64, others: f64) -> f64 {
    let mut needs: Vec<_> = needs.iter().collect();
    needs.sort_by(|a, b| a.work.total_cmp(&b.work));
    let all = even * needs.len() as f64 + others;
    let most = needs.last().map_or(0.0, |last| last.most);
    let (mut seconds, mut done) = (0.0, 0.0);
    for (ended, need) in needs.iter().enumerate() {
        let running = (needs.len() - ended) as f64;
        seconds += (need.work - done) / (all * even / (running * even + others)).min(most);
        done = need.work;
    }
    seconds
}

/// The present settings, if they are of the kind wanted, near it, and still add up.
fn steadied(runners: &[Runner], wanted: Vec<Setting>) -> Vec<Setting> {
    let near = |a: f64, b: f64| a <= b * DEAD_BAND && b <= a * DEAD_BAND;
    let will_do = runners.iter().zip(&wanted).all(|(one, wanted)| match (one.setting, *wanted) {
        (Setting::DiskLimit { bytes: a, .. }, Setting::DiskLimit { bytes: b, .. }) => near(a, b),
        (a, b) => a.is_like(b) && near(a.share(), b.share()),
    });
    let limits = wanted.iter().any(|setting| matches!(setting, Setting::DiskLimit { .. }));
    let sum: f64 = runners.iter().map(|one| one.setting.share()).sum();
    if will_do && (limits || (sum - runners.len() as f64).abs() < 0.01) {
        runners.iter().map(|one| one.setting).collect()
    } else {
        wanted
    }
}

#[cfg(test)]
mod tests;
