//! Finds loops among the jobs that declare none. No I/O.
//!
//! Each job joins one *program* of its user, or begins a new one. A *step* is what a job does, as
//! its client digests it, and a program is a loop once one of its steps has run twice. Whatever is
//! concluded here is a guess that can cost only a read from HDFS or a short wait for a node.

mod flow;
mod homes;
mod job;
mod lease;
mod program;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::Instant;

use lru::LruCache;
use memloop_proto::{
    BadKey, ContentKey, JobOutcome, JobProgress, JobSubmission, LoopStatus, Placement,
};

use self::job::{Job, State};
use self::program::Program;
use crate::loops::Held;
use crate::scheduler::Candidate;

const PROGRAMS_KEPT: usize = 1000;
const PROGRAMS_OF_A_USER: usize = 64;
/// Of all programs: their jobs, files and partitions.
const ITEMS_KEPT: usize = 500_000;
const JOBS_KEPT: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// Names the node that wrote a file, if that is known.
pub type WriterOf<'a> = &'a dyn Fn(ContentKey) -> Option<String>;

/// What has to be passed on to the nodes and to `status`.
#[derive(Default)]
pub struct Change {
    pub held: Held,
    /// Outputs that will not be read again.
    pub spent: Vec<ContentKey>,
    pub ended: Vec<LoopStatus>,
}

pub struct Recogniser {
    programs: HashMap<u64, Program>,
    last_program: u64,
    program_of_job: LruCache<String, u64>,
    /// All but its holds, which are gathered when it is taken.
    change: Option<Change>,
}

impl Default for Recogniser {
    fn default() -> Self {
        let program_of_job = LruCache::new(JOBS_KEPT);
        Recogniser { programs: HashMap::new(), last_program: 0, program_of_job, change: None }
    }
}

impl Recogniser {
    /// Returns a node among `nodes` for each reducer, or none if the job repeats no step.
    pub fn submit(
        &mut self,
        said: &JobSubmission,
        nodes: Vec<Candidate<'_>>,
        writer_of: WriterOf,
        now: Instant,
    ) -> Result<Vec<Placement>, BadKey> {
        let job = Job::parse(said)?;
        if self.program_of_job.contains(&job.id) {
            return Ok(Vec::new());
        }
        let id = self.program_for(&job).unwrap_or_else(|| {
            self.last_program += 1;
            self.last_program
        });
        let program = self.programs.entry(id).or_insert_with(|| Program::new(&job, now));
        program.submit(&job, writer_of, now);
        let reduces = program.place_reduces(&job, nodes);
        self.program_of_job.put(job.id, id);
        self.settle(id);
        Ok(reduces)
    }

    /// A program that has run this step comes first, since a loop's first job may also read what
    /// some other program has left.
    fn program_for(&self, job: &Job) -> Option<u64> {
        let own = self.programs.iter().filter(|(_, program)| program.user == job.user);
        let ranked = own.filter_map(|(&id, program)| {
            let rank = match program.flow.feeds(job) {
                true if program.flow.has_run(&job.step) => 2,
                _ if program.flow.is_repeated_by(job) => 1,
                true => 0,
                false => return None,
            };
            Some((rank, program.lease.last_sign(), id))
        });
        ranked.max().map(|(.., id)| id)
    }

    pub fn progress(
        &mut self,
        said: &JobProgress,
        writer_of: WriterOf,
        now: Instant,
    ) -> Result<(), BadKey> {
        let written = job::parse_files(&said.written)?;
        self.note_alive(&said.job, now);
        let state = State::from(JobOutcome::named(&said.state));
        if state != State::Running
            && let Some(&id) = self.program_of_job.peek(&said.job)
            && let Some(program) = self.programs.get_mut(&id)
        {
            program.end(&said.job, state, &written, writer_of);
            self.settle(id);
        }
        Ok(())
    }

    /// The id that a job's program has as a loop, and the iteration that it is in.
    pub fn program_of(&self, job: &str) -> Option<(String, u32)> {
        Some(self.programs.get(self.program_of_job.peek(job)?)?.position())
    }

    /// Takes any sign that a job runs.
    pub fn note_alive(&mut self, job: &str, now: Instant) {
        let program = self.program_of_job.peek(job).and_then(|id| self.programs.get_mut(id));
        if let Some(program) = program.filter(|program| program.flow.is_running(job)) {
            let was_holding = program.is_holding();
            program.renew(now);
            if program.is_holding() != was_holding {
                self.change.get_or_insert_default();
            }
        }
    }

    /// Ends the loops whose jobs have stopped coming, and in time forgets them.
    pub fn expire(&mut self, now: Instant) {
        for program in self.programs.values_mut() {
            if let Some(status) = program.lapse(now) {
                self.change.get_or_insert_default().ended.push(status);
            }
        }
        self.programs.retain(|_, program| program.is_holding() || !program.lease.is_stale(now));
    }

    fn settle(&mut self, id: u64) {
        let Some(program) = self.programs.get_mut(&id) else { return };
        if program.is_holding() {
            self.change.get_or_insert_default().spent.extend(program.flow.take_spent());
        }
        let user = program.user.clone();
        while self.programs.values().filter(|it| it.user == user).count() > PROGRAMS_OF_A_USER {
            self.forget_one(id, |program| program.user == user);
        }
        while self.programs.len() > PROGRAMS_KEPT
            || self.programs.len() > 1
                && self.programs.values().map(Program::items).sum::<usize>() > ITEMS_KEPT
        {
            self.forget_one(id, |_| true);
        }
    }

    /// Running loops go last, so that a flood of single jobs does not end them.
    fn forget_one(&mut self, spared: u64, is_among: impl Fn(&Program) -> bool) {
        let among = self.programs.iter().filter(|&(&id, it)| id != spared && is_among(it));
        let least = among.map(|(&id, it)| (it.is_holding(), it.lease.last_sign(), id)).min();
        let forgotten = least.and_then(|(.., id)| self.programs.remove(&id));
        if let Some(status) = forgotten.and_then(|program| program.last_status()) {
            self.change.get_or_insert_default().ended.push(status);
        }
    }

    /// `None` if no loop has changed since the last call.
    pub fn take_change(&mut self) -> Option<Change> {
        let mut change = self.change.take()?;
        for program in self.programs.values().filter(|program| program.is_holding()) {
            program.flow.add_holds(&mut change.held);
        }
        Some(change)
    }

    pub fn status(&self) -> impl Iterator<Item = LoopStatus> {
        self.programs.values().filter_map(Program::status)
    }
}
