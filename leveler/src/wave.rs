//! One round of levelling for the tasks of one wave.

use std::time::Duration;

use memloop_proto::TaskStatus;
use serde::Serialize;

use crate::cgroup::{Cgroups, Controller};
use crate::handle::Handle;
use crate::policy::balance::{Balancer, Lever, Outside, Runner};
use crate::policy::bottleneck::Bottleneck;
use crate::policy::profile::Profile;
use crate::policy::{Device, Load, Setting};
use crate::task::Task;

/// The kernel lets a limited task through in one burst each slice, counted from when its limit was
/// written. Limits are written across a slice, or all bursts would queue before the task behind.
const THROTTLE_SLICE: Duration = Duration::from_millis(100);
const UNCHARGED_IO: &str =
    "none of its I/O can be levelled: it goes to the page cache, the mount or a DataNode";

pub struct Member {
    pub task: Task,
    pub handle: Handle,
    /// Another attempt at its work will end first.
    pub is_outrun: bool,
}

/// A task's share has been changed, or would have been.
#[derive(Serialize)]
pub struct Change {
    pub job: String,
    pub phase: String,
    pub number: u32,
    pub attempt: u32,
    pub container: String,
    /// `cpu-weight`, `disk-weight`, `disk-limit`, or `none` when it is back as YARN set it.
    pub lever: &'static str,
    pub share: f64,
    pub device: Option<String>,
    pub bytes_per_second: Option<u64>,
}

impl Change {
    fn of(task: &TaskStatus, setting: Setting) -> Self {
        let (lever, bytes_per_second) = match setting {
            Setting::Natural => ("none", None),
            Setting::CpuWeight(_) => ("cpu-weight", None),
            Setting::DiskWeight(..) => ("disk-weight", None),
            Setting::DiskLimit { bytes, .. } => ("disk-limit", Some(bytes as u64)),
        };
        Change {
            job: task.job.clone(),
            phase: task.phase.clone(),
            number: task.number,
            attempt: task.attempt,
            container: task.container.clone(),
            lever,
            share: setting.share(),
            device: setting.device().map(|device| device.to_string()),
            bytes_per_second,
        }
    }
}

/// What a round sees besides the wave's own tasks.
pub struct Round<'a> {
    pub now: f64,
    pub load: &'a Load,
    pub cgroups: &'a Cgroups,
    pub profile: &'a Profile,
    pub horizon: f64,
}

#[derive(Default)]
pub struct Wave {
    pub members: Vec<Member>,
    bottleneck: Bottleneck,
    balancer: Option<Balancer>,
}

impl Wave {
    pub fn level(&mut self, round: &Round, changes: &mut Vec<Change>) {
        self.find_bottleneck(round);
        let bottleneck = self.bottleneck;
        let runners: Vec<_> =
            self.members.iter_mut().map(|member| member.assess(round, bottleneck)).collect();
        let pool: Vec<_> = runners.iter().flatten().copied().collect();
        let others = match bottleneck {
            Bottleneck::Cpu => {
                round.load.cores_in_use - pool.iter().map(|one| one.rate).sum::<f64>()
            }
            _ => 0.0,
        };
        let outside = Outside { others: others.max(0.0), horizon: round.horizon };
        let plan =
            self.balancer.as_mut().and_then(|balancer| balancer.step(round.now, &pool, outside));
        let mut settings = plan.iter().flat_map(|plan| &plan.settings);
        let is_limit = |setting: &Setting| matches!(setting, Setting::DiskLimit { .. });
        let limited = settings.clone().copied().filter(is_limit).count();
        for (Member { task, handle, .. }, runner) in self.members.iter_mut().zip(runners) {
            let setting = runner.and_then(|_| settings.next().copied()).unwrap_or_default();
            if setting != handle.setting {
                handle.set(round.cgroups, task, setting);
                if is_limit(&setting) {
                    std::thread::sleep(THROTTLE_SLICE / limited as u32);
                }
                changes.push(Change::of(&task.status, setting));
            }
            let levelled =
                runner.and(plan.as_ref()).map_or(f64::INFINITY, |plan| plan.least_seconds);
            task.status.least_seconds_left =
                task.status.seconds_left.map(|left| left.min(levelled));
            task.status.share = setting.share();
        }
    }

    fn find_bottleneck(&mut self, round: &Round) {
        let disks: Vec<_> = self.bottleneck.busy_disks(round.load).collect();
        for Member { task, handle, .. } in &mut self.members {
            handle.measure(round.cgroups, task, &disks, round.now);
        }
        let traffic_on = |device: &Device| {
            let traffic =
                self.members.iter().filter_map(|member| member.handle.traffic.get(device));
            (*device, traffic.map(|traffic| traffic.rate()).sum())
        };
        let next =
            self.bottleneck.next(round.load, &disks.iter().map(traffic_on).collect::<Vec<_>>());
        if next != std::mem::replace(&mut self.bottleneck, next) {
            self.balancer = match next {
                Bottleneck::None => None,
                Bottleneck::Cpu => Some(Lever::CpuWeight),
                Bottleneck::Disk(disk) if round.cgroups.has_weights_on(disk) => {
                    Some(Lever::DiskWeight(disk))
                }
                Bottleneck::Disk(disk) => Some(Lever::DiskLimit(disk)),
            }
            .map(Balancer::new);
        }
    }
}

impl Member {
    /// Updates the task's status. Returns it as a runner if it may trade shares.
    fn assess(&mut self, round: &Round, bottleneck: Bottleneck) -> Option<Runner> {
        let Member { task, handle, is_outrun } = self;
        task.predict(round.now, bottleneck.resource(), round.profile);
        task.status.bottleneck = bottleneck.name().into();
        let controller =
            if let Bottleneck::Disk(_) = bottleneck { Controller::Disk } else { Controller::Cpu };
        let obstacle = match handle.faults.get(&controller) {
            Some(fault) => Some(fault.as_str()),
            None if *is_outrun => Some("another attempt will end first"),
            None if task.is_still(round.now) => Some("it has stopped moving"),
            None => None,
        };
        let disk_fault = handle.faults.get(&Controller::Disk).map(String::as_str);
        let note = obstacle.or(disk_fault).or(task.has_only_uncharged_io().then_some(UNCHARGED_IO));
        note.unwrap_or_default().clone_into(&mut task.status.note);
        let work_left =
            task.left(bottleneck.resource(), round.profile).filter(|_| obstacle.is_none())?;
        let (rate, peak) = match bottleneck {
            Bottleneck::None => return None,
            Bottleneck::Cpu => (task.cpu.get(), task.peak_cpu),
            Bottleneck::Disk(device) => {
                handle.traffic.get(&device).map(|on| (on.rate(), on.peak))?
            }
        };
        Some(Runner { work_left, rate, peak, setting: handle.setting })
    }
}
