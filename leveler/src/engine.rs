//! Keeps the node's tasks in their jobs, phases and waves, from their start to their end.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use memloop_proto::TaskStatus;

use crate::cgroup::Cgroups;
use crate::error::Result;
use crate::handle::Handle;
use crate::policy::profile::Profile;
use crate::policy::waves::Waves;
use crate::policy::{Phase, peers};
use crate::profiles::{Phases, Profiles};
use crate::read::census::{Census, Sighting};
use crate::read::job::Job;
use crate::read::machine::Machine;
use crate::task::Task;
use crate::wave::{Change, Member, Round, Wave};
use crate::worker::Worker;

/// A job's waves are counted on through a gap this long between its tasks.
const LINGER_SECONDS: f64 = 10.0;
const JOB_FILE_TRIES: u32 = 10;

/// One job's tasks on this node. Jobs are told apart by their user too, so that no user's process
/// can join another's wave.
#[derive(Default)]
struct Run {
    job: Option<Job>,
    /// Whether its profiles are those of tasks in warm workers. A job may have both kinds.
    is_warm: bool,
    tries: u32,
    profiles: Phases,
    has_learnt: bool,
    counters: BTreeMap<Phase, Waves>,
    waves: BTreeMap<(Phase, u32), Wave>,
    last_active: f64,
}

pub struct Engine {
    node: String,
    census: Census,
    machine: Machine,
    cgroups: Cgroups,
    /// `None` in a dry run.
    journals: Option<PathBuf>,
    profiles: Profiles,
    runs: BTreeMap<(String, u32), Run>,
    /// By container.
    workers: BTreeMap<String, Worker>,
}

#[derive(Default)]
pub struct Tick {
    pub ended: Vec<TaskStatus>,
    pub changes: Vec<Change>,
}

impl Engine {
    pub fn new(
        node: String,
        census: Census,
        cgroups: Cgroups,
        journals: Option<PathBuf>,
        profiles: Profiles,
    ) -> Result<Self> {
        Ok(Engine {
            node,
            census,
            machine: Machine::open()?,
            cgroups,
            journals,
            profiles,
            runs: BTreeMap::new(),
            workers: BTreeMap::new(),
        })
    }

    pub fn running(&self) -> impl Iterator<Item = &TaskStatus> {
        let waves = self.runs.values().flat_map(|run| run.waves.values());
        waves.flat_map(|wave| &wave.members).map(|member| &member.task.status)
    }

    fn members(&mut self) -> impl Iterator<Item = &mut Member> {
        self.runs
            .values_mut()
            .flat_map(|run| run.waves.values_mut())
            .flat_map(|wave| &mut wave.members)
    }

    /// `remote` is the coordinator's last answer.
    pub fn tick(&mut self, now: f64, remote: &[TaskStatus]) -> Result<Tick> {
        let mut tick = Tick::default();
        for run in self.runs.values_mut() {
            run.sample(now, &self.cgroups, &mut tick.ended);
        }
        self.workers.retain(|_, worker| worker.prune());
        for sighting in self.census.scan(now)? {
            self.take_in(sighting, now);
        }
        self.take_in_attempts(now);
        self.runs.retain(|_, run| run.keep_books(now, &self.profiles));
        if !self.runs.is_empty() {
            self.level(now, remote, &mut tick.changes);
        }
        Ok(tick)
    }

    fn member_in(&mut self, container: &str) -> Option<&mut Member> {
        self.members().find(|member| member.task.identity.container == container)
    }

    fn take_in(&mut self, sighting: Sighting, now: f64) {
        match sighting {
            Sighting::Task { identity, jvm, started, owner } => {
                if self.member_in(&identity.container).is_none() {
                    self.enrol(Task::new(identity, jvm, owner, started, now, None));
                }
            }
            Sighting::Worker { container, jvm, started, owner } => {
                let new = || Worker::new(container.clone(), jvm, owner, started);
                self.workers.entry(container.clone()).or_insert_with(new);
            }
            Sighting::Child { container, process } => {
                if let Some(worker) = self.workers.get_mut(&container) {
                    worker.adopt(process.clone());
                }
                if let Some(Member { task, handle, .. }) = self.member_in(&container)
                    && task.processes.iter().all(|known| known.pid != process.pid)
                {
                    task.processes.push(process);
                    handle.admit(task);
                }
            }
        }
    }

    /// A worker's next task is taken in only when its last has been released, as they share a
    /// cgroup and a journal.
    fn take_in_attempts(&mut self, now: f64) {
        if self.workers.is_empty() {
            return;
        }
        let busy: HashSet<_> = self.running().map(|task| task.container.clone()).collect();
        let free = self.workers.iter_mut().filter(|(container, _)| !busy.contains(*container));
        let tasks: Vec<_> = free.filter_map(|(_, worker)| worker.next_task(now)).collect();
        tasks.into_iter().for_each(|task| self.enrol(task));
    }

    fn enrol(&mut self, mut task: Task) {
        let run = self.runs.entry((task.identity.job.clone(), task.owner)).or_default();
        // The tasks before it may have ended too soon to be asked for the job's name.
        run.tries = 0;
        task.status.wave = run.counters.entry(task.identity.phase).or_default().join();
        task.status.node.clone_from(&self.node);
        let handle = Handle::new(self.journals.as_deref(), &task.identity.container);
        let wave = run.waves.entry((task.identity.phase, task.status.wave)).or_default();
        wave.members.push(Member { task, handle, is_outrun: false });
    }

    fn level(&mut self, now: f64, remote: &[TaskStatus], changes: &mut Vec<Change>) {
        // Nearly always there is no second attempt, and nothing to compare.
        let has_retries = self.running().chain(remote).any(|task| task.attempt > 0);
        let local: Vec<_> = self.running().filter(|_| has_retries).cloned().collect();
        for member in self.members() {
            member.is_outrun = peers::is_outrun(&member.task.status, local.iter().chain(remote));
        }
        let (load, unknown) = (self.machine.load(now), Profile::default());
        for run in self.runs.values_mut() {
            for ((phase, _), wave) in &mut run.waves {
                let horizon = peers::horizon(&wave.members[0].task.status, &local, remote);
                let profile = run.profiles.get(phase).unwrap_or(&unknown);
                wave.level(
                    &Round { now, load: &load, cgroups: &self.cgroups, profile, horizon },
                    changes,
                );
            }
        }
    }

    /// Gives every task back to YARN. Tries all, and returns the first failure.
    pub fn stop(mut self) -> Result<()> {
        let mut outcome = Ok(());
        for run in self.runs.values_mut() {
            run.save(&self.profiles);
            for member in std::mem::take(&mut run.waves).into_values().flat_map(|wave| wave.members)
            {
                outcome = outcome.and(member.handle.release(&self.cgroups));
            }
        }
        outcome
    }
}

impl Run {
    fn sample(&mut self, now: f64, cgroups: &Cgroups, ended: &mut Vec<TaskStatus>) {
        for (&(phase, number), wave) in &mut self.waves {
            for Member { task, handle, is_outrun } in
                wave.members.extract_if(.., |member| !member.task.sample(now))
            {
                if let Err(error) = handle.release(cgroups) {
                    tracing::warn!("{error}; the next start will try again");
                }
                self.counters.entry(phase).or_default().leave(number);
                ended.push(task.end());
                if task.is_worth_learning() && !is_outrun && task.is_warm() == self.is_warm {
                    let profile = self.profiles.entry(phase).or_default();
                    profile.learn(task.identity.number, task.trace, task.estimator.scales());
                    self.has_learnt = true;
                }
            }
        }
        self.waves.retain(|_, wave| !wave.members.is_empty());
    }

    /// Names the job, and loads or saves its profiles. Returns whether it is still of interest.
    fn keep_books(&mut self, now: f64, profiles: &Profiles) -> bool {
        let Some(first) = self.waves.values().next().map(|wave| &wave.members[0].task) else {
            self.save(profiles);
            return now < self.last_active + LINGER_SECONDS;
        };
        self.last_active = now;
        if self.job.is_none() && self.tries < JOB_FILE_TRIES {
            self.tries += 1;
            (self.job, self.is_warm) = (first.job(), first.is_warm());
            self.profiles.extend(self.job.iter().flat_map(|job| profiles.load(&job.key)));
        }
        if let Some(job) = &self.job {
            let members = self.waves.values_mut().flat_map(|wave| &mut wave.members);
            members.for_each(|member| member.task.status.job_name.clone_from(&job.name));
        }
        true
    }

    fn save(&mut self, profiles: &Profiles) {
        if let Some(job) = self.job.as_ref().filter(|_| std::mem::take(&mut self.has_learnt))
            && let Err(error) = profiles.save(&job.key, self.profiles.clone())
        {
            tracing::warn!("{error}");
        }
    }
}
