//! One running task: its processes, what they have used, and how far it is.

use std::time::{SystemTime, UNIX_EPOCH};

use memloop_proto::{StageStart, TaskStatus};

use crate::policy::estimator::{Estimator, Position};
use crate::policy::profile::{Point, Profile, Trace};
use crate::policy::rate::Rate;
use crate::policy::{Cost, Resource};
use crate::read::identity::Identity;
use crate::read::job::Job;
use crate::read::process::{Io, Process, Usage};
use crate::read::progress_file::ProgressFile;
use crate::read::uptime;
use crate::turn::Turn;

/// A task that has not moved for this long gets YARN's share back: it neither starves into a
/// timeout, nor takes from others for nothing.
const STILL_SECONDS: f64 = 45.0;
/// A JVM's compiler threads widen its start, so the peak counts from a little after it.
const SETTLING_SECONDS: f64 = 3.0;
/// Until then, a task with no estimate may only be loading its classes.
const START_SECONDS: f64 = 15.0;
/// A task whose counters lack more than this of its start cannot be compared with a profile.
const MOST_UNCOUNTED_SECONDS: f64 = 1.0;
const LEAST_NOTABLE_IO: u64 = 1 << 20;

pub struct Task {
    pub identity: Identity,
    pub owner: u32,
    /// The JVM, and then its descendants.
    pub processes: Vec<Process>,
    pub status: TaskStatus,
    pub estimator: Estimator,
    pub trace: Trace,
    pub cpu: Rate,
    pub peak_cpu: f64,
    /// By the processes' own counters, which do not say on which device.
    pub disk: Rate,
    pub io: Io,
    progress_file: Option<ProgressFile>,
    /// `None` if it has its JVM to itself.
    turn: Option<Turn>,
    started: f64,
    now: Point,
    moved: f64,
    estimable_since: Option<f64>,
}

/// Of a time in seconds since boot.
pub fn unix_millis(time: f64) -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    ((now.as_secs_f64() - uptime() + time) * 1e3) as u64
}

impl Task {
    pub fn new(
        identity: Identity,
        jvm: Process,
        owner: u32,
        started: f64,
        now: f64,
        turn: Option<Turn>,
    ) -> Self {
        let started_millis = unix_millis(started);
        let status = TaskStatus {
            job: identity.job.clone(),
            phase: identity.phase.name().into(),
            number: identity.number,
            attempt: identity.attempt,
            container: identity.container.clone(),
            pid: jvm.pid.unsigned_abs(),
            share: 1.0,
            started_millis,
            stages: vec![StageStart { name: "run".into(), millis: started_millis }],
            ..TaskStatus::default()
        };
        Task {
            identity,
            owner,
            processes: vec![jvm],
            status,
            estimator: Estimator::default(),
            trace: Trace::default(),
            cpu: Rate::default(),
            peak_cpu: 0.0,
            disk: Rate::default(),
            io: Io::default(),
            progress_file: None,
            turn,
            started,
            now: Point::default(),
            moved: now,
            estimable_since: None,
        }
    }

    /// Reads its counters and its position. Returns false once it has ended.
    pub fn sample(&mut self, now: f64) -> bool {
        let Some(usage) = self.usage() else { return false };
        let position = self.position();
        if self.is_superseded() {
            return false;
        }
        let io_before = self.io.all;
        self.count(usage);
        let disk_bytes = (self.io.disk_read + self.io.disk_written) as f64;
        let seconds = (now - self.started - self.uncounted_seconds()).max(0.0);
        let cost = Cost([seconds, self.status.cpu_seconds, disk_bytes]);
        self.now = Point { io: self.io.all as f64, cost };
        self.trace.extend(self.now);
        self.cpu.observe(now, self.status.cpu_seconds);
        self.disk.observe(now, disk_bytes);
        if self.estimable_since.is_some_and(|since| now > since + SETTLING_SECONDS) {
            self.peak_cpu = self.peak_cpu.max(self.cpu.get());
        }
        if position.map_or(self.io.all > io_before, |position| self.follow(position, cost)) {
            self.moved = now;
        }
        true
    }

    pub fn is_warm(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether its JVM has gone on, so that what was just read there may be another task's.
    fn is_superseded(&self) -> bool {
        self.turn.as_ref().is_some_and(Turn::is_over)
    }

    fn uncounted_seconds(&self) -> f64 {
        self.turn.as_ref().map_or(0.0, |turn| turn.uncounted_seconds)
    }

    fn is_counted_whole(&self) -> bool {
        self.uncounted_seconds() <= MOST_UNCOUNTED_SECONDS
    }

    pub fn job(&self) -> Option<Job> {
        let job = Job::read(self.processes[0].pid, self.owner, self.identity.phase)?;
        (!self.is_superseded()).then(|| if self.is_warm() { job.in_warm_worker() } else { job })
    }

    /// Forgets the processes that have ended. `None` if the JVM has.
    fn usage(&mut self) -> Option<Usage> {
        let jvm = self.processes[0].pid;
        let before = self.turn.as_ref().map(|turn| turn.before).unwrap_or_default();
        let mut sum = self.processes[0].usage()?.since(before);
        self.processes.retain(|process| {
            process.pid == jvm || process.usage().map(|its| sum = sum.plus(its)).is_some()
        });
        Some(sum)
    }

    fn count(&mut self, usage: Usage) {
        // A child's counts leave the sum between its end and its parent's wait.
        self.io = self.io.combine(usage.io, u64::max);
        self.status.cpu_seconds = self.status.cpu_seconds.max(usage.cpu_seconds);
        self.status.memory_bytes = usage.memory_bytes;
        self.status.io_bytes = self.io.all;
        self.status.disk_bytes = self.status.disk_bytes.max(self.io.disk_read);
    }

    fn position(&mut self) -> Option<Position> {
        if self.progress_file.is_none() {
            self.progress_file = ProgressFile::open(self.processes[0].pid, self.owner);
        }
        self.progress_file.as_ref()?.position()
    }

    /// Returns whether the task has moved.
    fn follow(&mut self, position: Position, cost: Cost) -> bool {
        let moved = self.estimator.observe(position, cost);
        let stages = &mut self.status.stages;
        if stages.len() == 1 {
            stages[0].name = "start".into();
        }
        let is_new = |name: &&str| stages.iter().all(|known| known.name != *name);
        if let Some(name) = self.estimator.stage().map(|stage| stage.name()).filter(is_new) {
            stages.push(StageStart { name: name.into(), millis: unix_millis(uptime()) });
        }
        moved
    }

    /// What is left, and where that figure is from.
    fn estimate(&self, resource: Resource, profile: &Profile) -> Option<(f64, &'static str)> {
        let by_adapter =
            self.estimator.left(resource, profile.scales).map(|left| (left, "adapter"));
        let by_profile = || {
            let trace = profile.trace_for(self.identity.number).filter(|_| self.is_counted_whole());
            Some((trace?.left(self.now, resource)?, "profile"))
        };
        by_adapter.or_else(by_profile).filter(|(left, _)| left.is_finite())
    }

    pub fn left(&self, resource: Resource, profile: &Profile) -> Option<f64> {
        self.estimate(resource, profile).map(|(left, _)| left)
    }

    /// Brings the progress and the time left up to date.
    pub fn predict(&mut self, now: f64, resource: Resource, profile: &Profile) {
        let estimate = self.estimate(Resource::Time, profile);
        let at_its_pace = estimate.map(|(left, _)| left);
        let rate = match resource {
            Resource::Time => 1.0,
            Resource::Cpu => self.cpu.get(),
            Resource::Disk => self.disk.get(),
        };
        let at_its_share =
            self.left(resource, profile).filter(|_| rate > 0.0).map(|left| left / rate);
        let elapsed = (now - self.started).max(f64::MIN_POSITIVE);
        self.estimable_since = estimate.map(|_| self.estimable_since.unwrap_or(now));
        self.status.source = estimate.map_or("none", |(_, source)| source).into();
        self.status.progress = at_its_pace.map(|left| elapsed / (elapsed + left));
        // A rate near zero is a pause, not a share.
        self.status.seconds_left =
            at_its_pace.map(|left| at_its_share.unwrap_or(left).clamp(left / 8.0, left * 8.0));
    }

    pub fn is_still(&self, now: f64) -> bool {
        now - self.moved > STILL_SECONDS
    }

    /// Whether it moves bytes, and next to none of them as disk I/O that is charged to it.
    pub fn has_only_uncharged_io(&self) -> bool {
        let has_begun =
            self.status.progress.is_some() || self.now.cost.of(Resource::Time) > START_SECONDS;
        has_begun && self.io.all >= LEAST_NOTABLE_IO && self.status.disk_bytes < self.io.all / 100
    }

    /// Whether its costs are those of a whole task, as far as can be told.
    pub fn is_worth_learning(&self) -> bool {
        // A warm worker has the adapter, so there a task that showed no position was hardly seen.
        let lacks_adapter = self.estimator.stage().is_none() && !self.is_warm();
        self.is_counted_whole() && (lacks_adapter || self.estimator.is_complete())
    }

    /// Its last status, once `sample` has found that it has ended.
    pub fn end(&self) -> TaskStatus {
        let ended = self.turn.as_ref().and_then(Turn::ended).unwrap_or_else(uptime);
        let last_stage = self.status.stages.last().map_or(0, |stage| stage.millis);
        TaskStatus {
            ended_millis: unix_millis(ended).max(last_stage),
            seconds_left: None,
            least_seconds_left: None,
            ..self.status.clone()
        }
    }
}
