//! One attempt's time in a pool's worker.

use crate::read::assignment::AssignmentFile;
use crate::read::process::Usage;

pub struct Turn {
    pub file: AssignmentFile,
    pub attempt: String,
    /// What the JVM had used before.
    pub before: Usage,
    /// For how long the attempt had run when that was read.
    pub uncounted_seconds: f64,
}

impl Turn {
    pub fn is_over(&self) -> bool {
        self.file.read().is_none_or(|line| line.attempt.as_ref() != Some(&self.attempt))
    }

    /// The latest that it can have ended, if the worker has gone on.
    pub fn ended(&self) -> Option<f64> {
        self.is_over().then(|| self.file.written())
    }
}
