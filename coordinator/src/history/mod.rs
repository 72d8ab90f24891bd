//! What has happened: jobs, loops, tasks, hits and misses, and the nodes that have left.
//!
//! Each part is bounded, and does no I/O. Together they are a set of *records*, which `store` keeps
//! on disk. Nothing here decides what is cached or where a task runs, so a lost record costs only itself.

mod ended_tasks;
mod jobs;
mod misses;
mod recent;
mod roster;
mod runs;
mod samples;
mod store;

use std::collections::VecDeque;

use memloop_proto::{Departure, JobReport, LoopOutcome, LoopStatus, Sample, TaskStatus};
use serde::{Deserialize, Serialize};

use self::ended_tasks::EndedTasks;
use self::jobs::Jobs;
use self::roster::Roster;
use self::runs::Runs;
pub use self::samples::HOUR_MILLIS;
use self::samples::{Hour, Samples};
pub use self::store::Store;

#[derive(Default)]
pub struct History {
    pub jobs: Jobs,
    pub runs: Runs,
    pub tasks: EndedTasks,
    pub samples: Samples,
    pub roster: Roster,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Job(String),
    Loop(String),
    Tasks(u64),
    Hour,
    Week,
    Nodes,
}

/// This is the stored format, as JSON. Fields may be added.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Job(Box<JobReport>),
    Loop(Box<LoopStatus>),
    Tasks(u64, Vec<TaskStatus>),
    Hour(Hour),
    Week(VecDeque<Sample>),
    Nodes(Vec<Departure>),
}

impl Record {
    fn key(&self) -> Key {
        match self {
            Record::Job(report) => Key::Job(report.job.clone()),
            Record::Loop(status) => Key::Loop(status.id.clone()),
            Record::Tasks(page, _) => Key::Tasks(*page),
            Record::Hour(_) => Key::Hour,
            Record::Week(_) => Key::Week,
            Record::Nodes(_) => Key::Nodes,
        }
    }

    /// The order in which records are taken in: the oldest first.
    fn age(&self) -> u64 {
        match self {
            Record::Job(report) => report.last_millis,
            Record::Loop(status) => status.last_millis,
            Record::Tasks(..) | Record::Hour(_) | Record::Week(_) | Record::Nodes(_) => 0,
        }
    }
}

impl History {
    /// Every record, with a number that differs once it does.
    fn revisions(&self) -> impl Iterator<Item = (Key, u64)> {
        let jobs = self.jobs.reports.revisions().map(|(id, at)| (Key::Job(id.clone()), at));
        let runs = self.runs.statuses.revisions().map(|(id, at)| (Key::Loop(id.clone()), at));
        let tasks =
            self.tasks.pages.iter().map(|(&page, all)| (Key::Tasks(page), all.len() as u64));
        jobs.chain(runs).chain(tasks).chain([
            (Key::Hour, self.samples.hour.last_millis()),
            (Key::Week, samples::last_millis(&self.samples.week)),
            (Key::Nodes, self.roster.revision),
        ])
    }

    fn record(&self, key: &Key) -> Option<Record> {
        Some(match key {
            Key::Job(id) => Record::Job(self.jobs.reports.get(id)?.clone().into()),
            Key::Loop(id) => Record::Loop(self.runs.get(id)?.clone().into()),
            Key::Tasks(page) => Record::Tasks(*page, self.tasks.pages.get(page)?.clone()),
            Key::Hour => Record::Hour(self.samples.hour.clone()),
            Key::Week => Record::Week(self.samples.week.clone()),
            Key::Nodes => Record::Nodes(self.roster.after_restart()),
        })
    }

    fn restore(&mut self, record: Record, now: u64) {
        match record {
            Record::Job(report) => {
                let id = report.job.clone();
                *self.jobs.reports.change(&id) = *report;
            }
            Record::Loop(mut status) => {
                // A driver that still runs says so within seconds.
                if runs::is_running(&status) {
                    let end =
                        if status.recognised { LoopOutcome::Ended } else { LoopOutcome::Lost };
                    status.outcome = end.name().into();
                }
                let id = status.id.clone();
                *self.runs.statuses.change(&id) = *status;
            }
            Record::Tasks(page, tasks) => _ = self.tasks.pages.insert(page, tasks),
            Record::Hour(hour) => self.samples.hour = hour,
            Record::Week(week) => self.samples.week = week,
            Record::Nodes(departures) => {
                for departure in departures {
                    let millis = if departure.millis == 0 { now } else { departure.millis };
                    self.roster.detach(Departure { millis, ..departure });
                }
            }
        }
    }
}
