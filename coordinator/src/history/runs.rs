//! The latest runs of loops, declared or recognised. No I/O.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use memloop_proto::{LoopOutcome, LoopStatus};

use super::recent::Recent;

const RUNS_KEPT: NonZeroUsize = NonZeroUsize::new(500).unwrap();

pub struct Runs {
    pub(super) statuses: Recent<LoopStatus>,
}

impl Default for Runs {
    fn default() -> Self {
        Runs { statuses: Recent::new(RUNS_KEPT) }
    }
}

pub fn is_running(run: &LoopStatus) -> bool {
    run.outcome == LoopOutcome::Running.name()
}

impl Runs {
    /// Replaces what is known of the run. Its `last_millis` is when it was last heard of, or 0 for
    /// no later than before.
    pub fn note(&mut self, status: LoopStatus) {
        let known = self.statuses.get(&status.id);
        let last_millis = status.last_millis.max(known.map_or(0, |known| known.last_millis));
        // A recognised loop is an iteration old when it is first seen.
        let seconds: f64 = status.iterations.iter().map(|iteration| iteration.seconds).sum();
        let began = || last_millis.saturating_sub((seconds * 1e3) as u64);
        let began_millis = known.map_or_else(began, |known| known.began_millis);
        let status = LoopStatus { began_millis, last_millis, ..status };
        if known != Some(&status) {
            let id = status.id.clone();
            *self.statuses.change(&id) = status;
        }
    }

    pub fn get(&self, id: &str) -> Option<&LoopStatus> {
        self.statuses.get(id)
    }

    /// The one that has ended last comes first.
    pub fn ended(&self) -> impl Iterator<Item = &LoopStatus> {
        self.statuses.all().filter(|run| !is_running(run))
    }

    /// Each with only its last iteration. Running ones come first, and then the latest to begin.
    pub fn list(&self) -> Vec<LoopStatus> {
        let brief = |run: &LoopStatus| LoopStatus {
            iterations: Vec::from_iter(run.iterations.last().copied()),
            id: run.id.clone(),
            name: run.name.clone(),
            user: run.user.clone(),
            outcome: run.outcome.clone(),
            fault: run.fault.clone(),
            output: run.output.clone(),
            ..*run
        };
        let mut all: Vec<_> = self.statuses.all().map(brief).collect();
        all.sort_by_key(|run| Reverse((is_running(run), run.began_millis)));
        all
    }
}
