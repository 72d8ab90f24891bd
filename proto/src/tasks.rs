//! What tasks are called where people see them.

use crate::TaskStatus;

/// `map 3`, or `map 3.1` for its second attempt.
pub fn attempt_name(phase: &str, number: u32, attempt: u32) -> String {
    if attempt == 0 { format!("{phase} {number}") } else { format!("{phase} {number}.{attempt}") }
}

pub fn task_name(task: &TaskStatus) -> String {
    attempt_name(&task.phase, task.number, task.attempt)
}
