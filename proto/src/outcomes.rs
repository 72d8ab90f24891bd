//! How jobs and loops end.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobOutcome {
    Running,
    Succeeded,
    Failed,
    Killed,
    /// It has fallen silent, and no client has told of its end.
    Unknown,
}

impl JobOutcome {
    pub fn name(self) -> &'static str {
        match self {
            JobOutcome::Running => "running",
            JobOutcome::Succeeded => "succeeded",
            JobOutcome::Failed => "failed",
            JobOutcome::Killed => "killed",
            JobOutcome::Unknown => "unknown",
        }
    }

    /// A name that this version does not know is no end.
    pub fn named(name: &str) -> Self {
        let ends = [JobOutcome::Succeeded, JobOutcome::Failed, JobOutcome::Killed];
        ends.into_iter().find(|end| end.name() == name).unwrap_or(JobOutcome::Running)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopOutcome {
    Running,
    Converged,
    NotConverged,
    Finished,
    Failed,
    Stopped,
    /// Its driver has fallen silent.
    Lost,
    /// Nobody has said how.
    Ended,
}

impl LoopOutcome {
    pub fn name(self) -> &'static str {
        match self {
            LoopOutcome::Running => "running",
            LoopOutcome::Converged => "converged",
            LoopOutcome::NotConverged => "not-converged",
            LoopOutcome::Finished => "finished",
            LoopOutcome::Failed => "failed",
            LoopOutcome::Stopped => "stopped",
            LoopOutcome::Lost => "lost",
            LoopOutcome::Ended => "ended",
        }
    }

    /// What a driver has said as it ended.
    pub fn told(name: &str) -> Self {
        use LoopOutcome::*;
        let ends = [Converged, NotConverged, Finished, Failed, Stopped];
        ends.into_iter().find(|end| end.name() == name).unwrap_or(Ended)
    }
}
