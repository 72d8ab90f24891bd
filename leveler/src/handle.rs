//! The leveler's hold on one task: its setting, and its traffic on busy disks. In a dry run there
//! are no cgroups behind it. A controller that has failed for a task is not tried on it again.

use std::collections::BTreeMap;

use crate::cgroup::{self, Cgroups, Control, Controller};
use crate::error::{Result, unless_gone};
use crate::policy::rate::Rate;
use crate::policy::{Device, Setting};
use crate::task::Task;

#[derive(Default)]
pub struct Traffic {
    read: Rate,
    written: Rate,
    pub peak: f64,
}

impl Traffic {
    pub fn rate(&self) -> f64 {
        self.read.get() + self.written.get()
    }
}

#[derive(Default)]
pub struct Handle {
    control: Option<Control>,
    pub setting: Setting,
    pub traffic: BTreeMap<Device, Traffic>,
    /// Why each controller cannot be used.
    pub faults: BTreeMap<Controller, String>,
}

impl Handle {
    pub fn new(control: Option<Control>) -> Self {
        Handle { control, ..Handle::default() }
    }

    /// For the process that the task has just gained.
    pub fn admit(&mut self, task: &Task) {
        let admitted = self
            .control
            .as_ref()
            .zip(task.processes.last())
            .map(|(control, new)| control.admit(new));
        if let Some(Err(error)) = admitted {
            tracing::warn!("a process of {} is not levelled: {error}", task.identity.container);
        }
    }

    pub fn measure(&mut self, cgroups: &Cgroups, task: &mut Task, disks: &[Device], now: f64) {
        self.traffic.retain(|device, _| disks.contains(device));
        for &device in disks {
            let is_idle = task.disk.get() < 1.0 && !self.traffic.contains_key(&device);
            if is_idle || self.faults.contains_key(&Controller::Disk) {
                continue;
            }
            let charged = match &mut self.control {
                Some(control) => control.charged(cgroups, &task.processes, device),
                None => Ok([task.io.disk_read, 0]),
            };
            let outcome = charged.map(|[read, written]| {
                let traffic = self.traffic.entry(device).or_default();
                traffic.read.observe(now, read as f64);
                traffic.written.observe(now, written as f64);
                traffic.peak = traffic.peak.max(traffic.rate());
                task.status.disk_bytes = task.status.disk_bytes.max(read + written);
            });
            self.note(task, Controller::Disk, outcome);
        }
    }

    pub fn set(&mut self, cgroups: &Cgroups, task: &Task, wanted: Setting) {
        let before = std::mem::replace(&mut self.setting, wanted);
        let Some(control) = &mut self.control else { return };
        let Some(controller) = cgroup::controller_of(wanted).or(cgroup::controller_of(before))
        else {
            return;
        };
        let traffic = wanted.device().and_then(|device| self.traffic.get(&device));
        let reading = traffic.map_or(0.5, |traffic| traffic.read.get() / traffic.rate().max(1.0));
        let cleared = if before.is_like(wanted) { Ok(()) } else { control.unset(cgroups, before) };
        let outcome = cleared.and_then(|()| control.set(cgroups, &task.processes, wanted, reading));
        self.note(task, controller, outcome);
    }

    fn note(&mut self, task: &Task, controller: Controller, outcome: Result<()>) {
        if let Err(error) = unless_gone(outcome) {
            tracing::warn!("{} is not levelled: {error}", task.identity.container);
            self.faults.insert(controller, error.to_string());
        }
    }

    pub fn release(self, cgroups: &Cgroups) -> Result<()> {
        self.control.map_or(Ok(()), |control| control.release(cgroups))
    }
}
