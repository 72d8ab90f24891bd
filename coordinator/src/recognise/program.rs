//! One program: its iterations, whether it holds its data, and where its reducers go.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use memloop_proto::{ContentKey, IterationStatus, LoopOutcome, LoopStatus, Placement};

use super::WriterOf;
use super::flow::{Flow, Written};
use super::homes::Homes;
use super::job::{File, Job, State};
use super::lease::Lease;
use crate::loops::{Held, ITERATIONS_KEPT};
use crate::scheduler::Candidate;

pub struct Program {
    pub user: String,
    pub flow: Flow,
    pub lease: Lease,
    /// A digest of its first job's id.
    id: ContentKey,
    /// That of its latest job.
    output: String,
    has_lapsed: bool,
    /// That of the first job to repeat a step.
    name: String,
    /// The most runs of any step.
    iteration: u32,
    iteration_began: Instant,
    finished: VecDeque<IterationStatus>,
    homes: HashMap<String, Homes>,
}

impl Program {
    pub fn new(first: &Job, now: Instant) -> Self {
        Program {
            user: first.user.clone(),
            flow: Flow::default(),
            lease: Lease::new(now),
            id: ContentKey::of(&first.id),
            output: String::new(),
            has_lapsed: false,
            name: String::new(),
            iteration: 1,
            iteration_began: now,
            finished: VecDeque::new(),
            homes: HashMap::new(),
        }
    }

    pub fn renew(&mut self, now: Instant) {
        self.lease.renew(self.flow.is_idle(), now);
        self.has_lapsed = false;
    }

    pub fn submit(&mut self, job: &Job, writer_of: WriterOf, now: Instant) {
        self.renew(now);
        self.lease.begin_job(job.lease);
        self.output.clone_from(&job.output);
        if self.flow.runs_of(&job.step) >= self.iteration {
            self.begin_iteration(job, now);
        }
        let found = self.flow.submit(job, now);
        self.note_homes(found, writer_of);
        self.homes.retain(|step, _| self.flow.has_run(step));
        let homes = self.homes.entry(job.step.clone()).or_default();
        if homes.partitions() != job.reducers {
            *homes = Homes::new(job.reducers);
        }
    }

    fn begin_iteration(&mut self, job: &Job, now: Instant) {
        if self.iteration == 1 {
            // Drivers often end a job's name with the iteration's number.
            let stem =
                job.name.trim_end_matches(|c: char| c.is_ascii_digit() || " -_#".contains(c));
            self.name = if stem.is_empty() { &job.name } else { stem }.to_owned();
            self.iteration_began = self.flow.last_began(&job.step).unwrap_or(now);
        }
        if self.finished.len() == ITERATIONS_KEPT {
            self.finished.pop_front();
        }
        let seconds = now.saturating_duration_since(self.iteration_began).as_secs_f64();
        let number = self.iteration;
        self.finished.push_back(IterationStatus { number, seconds, distance: None });
        (self.iteration, self.iteration_began) = (number.saturating_add(1), now);
    }

    pub fn end(&mut self, job: &str, state: State, written: &[File], writer_of: WriterOf) {
        let found = self.flow.end(job, state, written);
        self.note_homes(found, writer_of);
    }

    fn note_homes(&mut self, found: Vec<Written>, writer_of: WriterOf) {
        for Written { step, file } in found {
            if let Some(homes) = self.homes.get_mut(&step)
                && let Some(partition) = file.partition
                && let Some(node) = writer_of(file.key)
            {
                homes.note(partition, node);
            }
        }
    }

    pub fn place_reduces(&mut self, job: &Job, nodes: Vec<Candidate<'_>>) -> Vec<Placement> {
        let homes = self.homes.get_mut(&job.step).filter(|_| self.flow.runs_of(&job.step) > 1);
        homes.map(|homes| homes.plan(nodes)).unwrap_or_default()
    }

    /// Whether it is a loop whose jobs still come.
    pub fn is_holding(&self) -> bool {
        self.iteration > 1 && !self.has_lapsed
    }

    /// Returns its last status if it is a loop that ends now.
    pub fn lapse(&mut self, now: Instant) -> Option<LoopStatus> {
        if !self.lease.has_lapsed(now) {
            return None;
        }
        let status = self.last_status();
        self.has_lapsed = true;
        status
    }

    pub fn position(&self) -> (String, u32) {
        (self.id.to_string(), self.iteration)
    }

    /// Nobody says how such a loop ends, but its last job may have failed.
    pub fn last_status(&self) -> Option<LoopStatus> {
        let end = if self.flow.has_failed() { LoopOutcome::Failed } else { LoopOutcome::Ended };
        let fault = if self.flow.has_failed() { "its last job failed, or was killed" } else { "" };
        Some(LoopStatus { outcome: end.name().into(), fault: fault.into(), ..self.status()? })
    }

    /// `None` unless it is holding.
    pub fn status(&self) -> Option<LoopStatus> {
        self.is_holding().then(|| {
            let mut held = Held::default();
            self.flow.add_holds(&mut held);
            LoopStatus {
                name: self.name.clone(),
                iteration: self.iteration,
                invariant_files: held.invariant.len() as u64,
                dependent_files: held.dependent.len() as u64,
                iterations: self.finished.iter().copied().collect(),
                id: self.id.to_string(),
                outcome: LoopOutcome::Running.name().into(),
                output: self.output.clone(),
                last_millis: crate::epoch_millis()
                    .saturating_sub(self.lease.last_sign().elapsed().as_millis() as u64),
                recognised: true,
                user: self.user.clone(),
                ..LoopStatus::default()
            }
        })
    }

    /// A measure of the memory that it takes.
    pub fn items(&self) -> usize {
        self.flow.items() + self.homes.values().map(Homes::partitions).sum::<usize>()
    }
}
