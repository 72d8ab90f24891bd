//! Keeps the node's tasks in their jobs, phases and waves, from their start to their end.

use std::collections::BTreeMap;
use std::path::PathBuf;

use memloop_proto::TaskStatus;

use crate::cgroup::{Cgroups, Control};
use crate::error::Result;
use crate::handle::Handle;
use crate::policy::profile::Profile;
use crate::policy::waves::Waves;
use crate::policy::{Phase, peers};
use crate::profiles::{Phases, Profiles};
use crate::read::census::{Census, Sighting};
use crate::read::identity::Identity;
use crate::read::job::Job;
use crate::read::machine::Machine;
use crate::task::{Task, unix_millis};
use crate::wave::{Change, Member, Round, Wave};

/// A job's waves are counted on through a gap this long between its tasks.
const LINGER_SECONDS: f64 = 10.0;
const JOB_FILE_TRIES: u32 = 10;

/// One job's tasks on this node. Jobs are told apart by their user too, so that no user's process
/// can join another's wave.
#[derive(Default)]
struct Run {
    job: Option<Job>,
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
        for sighting in self.census.scan(now)? {
            self.take_in(sighting, now);
        }
        self.runs.retain(|_, run| run.keep_books(now, &self.profiles));
        if !self.runs.is_empty() {
            self.level(now, remote, &mut tick.changes);
        }
        Ok(tick)
    }

    fn take_in(&mut self, sighting: Sighting, now: f64) {
        let (Sighting::Task { identity: Identity { container, .. }, .. }
        | Sighting::Child { container, .. }) = &sighting;
        let container = container.clone();
        let member = self.members().find(|member| member.task.identity.container == container);
        match (sighting, member) {
            (Sighting::Child { process, .. }, Some(Member { task, handle, .. }))
                if task.processes.iter().all(|known| known.pid != process.pid) =>
            {
                task.processes.push(process);
                handle.admit(task);
            }
            (Sighting::Task { identity, jvm, started, owner }, None) => {
                let run = self.runs.entry((identity.job.clone(), owner)).or_default();
                let (phase, mut task) =
                    (identity.phase, Task::new(identity, jvm, owner, started, now));
                task.status.wave = run.counters.entry(phase).or_default().join();
                task.status.node.clone_from(&self.node);
                let control =
                    self.journals.as_ref().map(|journals| Control::new(journals, &container));
                let wave = run.waves.entry((phase, task.status.wave)).or_default();
                wave.members.push(Member { task, handle: Handle::new(control), is_outrun: false });
            }
            _ => {}
        }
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
                if task.is_worth_learning() && !is_outrun {
                    let profile = self.profiles.entry(phase).or_default();
                    profile.learn(task.identity.number, task.trace, task.course.scales());
                    self.has_learnt = true;
                }
                let ended_millis = unix_millis(0.0);
                ended.push(TaskStatus {
                    ended_millis,
                    seconds_left: None,
                    least_seconds_left: None,
                    ..task.status
                });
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
            self.job = Job::read(first.processes[0].pid, first.owner, first.identity.phase);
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
