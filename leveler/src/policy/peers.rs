//! What the phase's other tasks, here and on other nodes, mean for one task.

use memloop_proto::TaskStatus;

/// How much sooner another attempt must end, so that two alike do not take turns.
const CLEARLY_SOONER: f64 = 0.8;

fn same_phase(a: &TaskStatus, b: &TaskStatus) -> bool {
    a.phase == b.phase && a.job == b.job
}

/// Whether another attempt at the same work will end first, so that this one will be killed.
pub fn is_outrun<'a>(task: &TaskStatus, mut all: impl Iterator<Item = &'a TaskStatus>) -> bool {
    all.any(|other| {
        let sooner = |(theirs, ours)| theirs < CLEARLY_SOONER * ours;
        other.number == task.number
            && other.attempt != task.attempt
            && same_phase(other, task)
            && other.seconds_left.zip(task.seconds_left).is_some_and(sooner)
    })
}

/// The seconds for which other nodes keep `task`'s phase going, whatever is done there or here.
pub fn horizon(task: &TaskStatus, local: &[TaskStatus], remote: &[TaskStatus]) -> f64 {
    let counts = |other: &&TaskStatus| {
        same_phase(other, task) && !is_outrun(other, local.iter().chain(remote))
    };
    remote.iter().filter(counts).filter_map(|other| other.least_seconds_left).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(phase: &str, number: u32, attempt: u32, left: f64) -> TaskStatus {
        TaskStatus {
            phase: phase.into(),
            number,
            attempt,
            seconds_left: Some(left),
            least_seconds_left: Some(left / 2.0),
            ..TaskStatus::default()
        }
    }

    #[test]
    fn only_the_slower_of_two_attempts_is_outrun() {
        let all = [task("map", 1, 0, 90.0), task("map", 1, 1, 10.0), task("reduce", 1, 2, 1.0)];
        assert_eq!(all.each_ref().map(|one| is_outrun(one, all.iter())), [true, false, false]);
    }

    #[test]
    fn the_horizon_ignores_other_phases_and_attempts_that_will_be_killed() {
        let local = [task("map", 1, 1, 10.0)];
        let remote = [task("map", 1, 0, 90.0), task("map", 2, 0, 30.0), task("reduce", 0, 0, 99.0)];
        assert_eq!(horizon(&local[0], &local, &remote), 15.0);
    }
}
