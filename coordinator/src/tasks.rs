//! The running tasks that the levelers report. No I/O.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use memloop_proto::{LevelReport, TaskStatus};

/// Surveying all tasks for each report would cost the square of the cluster's size.
const SURVEY_INTERVAL: Duration = Duration::from_millis(500);

/// A job and one of its phases.
type PhaseId = (String, String);

#[derive(Default)]
pub struct TaskBoard {
    running: BTreeMap<String, (Instant, Vec<TaskStatus>)>,
    /// For each phase: the task that ends it, and every attempt that has a rival.
    notable: HashMap<PhaseId, Vec<TaskStatus>>,
    surveyed: Option<Instant>,
}

fn phase_of(task: &TaskStatus) -> PhaseId {
    (task.job.clone(), task.phase.clone())
}

impl TaskBoard {
    /// Returns the tasks of other nodes that bear on those reported.
    pub fn hear(&mut self, report: LevelReport, now: Instant) -> Vec<TaskStatus> {
        let running: Vec<_> = report.tasks.into_iter().filter(TaskStatus::is_running).collect();
        let phases: HashSet<_> = running.iter().map(phase_of).collect();
        self.running.insert(report.node.clone(), (now, running));
        if self.surveyed.is_none_or(|then| now >= then + SURVEY_INTERVAL) {
            self.survey();
            self.surveyed = Some(now);
        }
        let notable = phases.iter().filter_map(|phase| self.notable.get(phase)).flatten();
        notable.filter(|task| task.node != report.node).cloned().collect()
    }

    fn survey(&mut self) {
        let mut attempts: HashMap<_, Vec<&TaskStatus>> = HashMap::new();
        for task in self.running() {
            attempts.entry((&task.job, &task.phase, task.number)).or_default().push(task);
        }
        let mut last: HashMap<_, &TaskStatus> = HashMap::new();
        let mut rivals = Vec::new();
        for ((job, phase, _), attempts) in attempts {
            let [only] = attempts[..] else {
                rivals.extend(attempts);
                continue;
            };
            let latest = last.entry((job, phase)).or_insert(only);
            if only.least_seconds_left > latest.least_seconds_left {
                *latest = only;
            }
        }
        let mut notable: HashMap<_, Vec<_>> = HashMap::new();
        for task in last.into_values().chain(rivals) {
            notable.entry(phase_of(task)).or_default().push(task.clone());
        }
        self.notable = notable;
    }

    /// Forgets the running tasks of levelers that have been silent for `patience`.
    pub fn expire(&mut self, now: Instant, patience: Duration) {
        self.running.retain(|_, (heard, _)| now < *heard + patience);
    }

    pub fn running(&self) -> impl Iterator<Item = &TaskStatus> {
        self.running.values().flat_map(|(_, tasks)| tasks)
    }

    pub fn of_job<'a>(
        &'a self,
        job: &str,
        ended: impl Iterator<Item = &'a TaskStatus>,
    ) -> Vec<TaskStatus> {
        // A report whose answer was lost is sent again. A pool's container runs many attempts.
        let mut seen = HashSet::new();
        let all = ended.chain(self.running());
        let of_job = all.filter(|task| task.job == job);
        of_job
            .filter(|task| seen.insert((&task.container, &task.phase, task.number, task.attempt)))
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each task is its job, number, attempt and seconds left; one with none left has ended.
    fn report(node: &str, tasks: &[(&str, u32, u32, f64)]) -> LevelReport {
        let task = |&(job, number, attempt, left): &(&str, u32, u32, f64)| TaskStatus {
            job: job.into(),
            number,
            attempt,
            container: format!("{job}{number}.{attempt}"),
            node: node.into(),
            least_seconds_left: Some(left),
            ended_millis: u64::from(left == 0.0),
            ..TaskStatus::default()
        };
        LevelReport { node: node.into(), tasks: tasks.iter().map(task).collect() }
    }

    fn containers(tasks: Vec<TaskStatus>) -> Vec<String> {
        let mut names: Vec<_> = tasks.into_iter().map(|task| task.container).collect();
        names.sort();
        names
    }

    #[test]
    fn a_node_hears_of_the_last_task_and_of_rivals_until_their_node_falls_silent() {
        let (mut board, start) = (TaskBoard::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let there = [("a", 1, 0, 5.0), ("a", 2, 0, 9.0), ("a", 3, 1, 2.0), ("b", 1, 0, 99.0)];
        board.hear(report("there", &there), at(0));
        let here = || report("here", &[("a", 0, 0, 4.0), ("a", 3, 0, 50.0)]);
        assert_eq!(containers(board.hear(here(), at(1))), ["a2.0", "a3.1"]);
        board.expire(at(10), Duration::from_secs(10));
        assert!(board.hear(here(), at(10)).is_empty());
    }

    #[test]
    fn attempts_that_shared_a_container_are_each_in_the_timeline() {
        let mut pooled = report("n", &[("a", 0, 0, 0.0), ("a", 0, 1, 0.0), ("a", 1, 0, 0.0)]);
        pooled.tasks.push(TaskStatus { phase: "reduce".into(), ..pooled.tasks[0].clone() });
        pooled.tasks.iter_mut().for_each(|task| task.container = "worker".into());
        assert_eq!(TaskBoard::default().of_job("a", pooled.tasks.iter()), pooled.tasks);
    }

    #[test]
    fn a_jobs_timeline_has_each_of_its_tasks_once() {
        let mut board = TaskBoard::default();
        let told = report("n", &[("a", 0, 0, 0.0), ("a", 1, 0, 3.0), ("b", 0, 0, 0.0)]);
        board.hear(told.clone(), Instant::now());
        let twice = told.tasks.iter().chain(&told.tasks).filter(|task| !task.is_running());
        assert_eq!(containers(board.of_job("a", twice)), ["a0.0", "a1.0"]);
        assert_eq!(board.running().count(), 1);
    }
}
