//! The tasks that have ended, for timelines. No I/O.
//!
//! They are kept in numbered pages, of which only the last changes, so little has to be stored again.

use std::collections::BTreeMap;

use memloop_proto::TaskStatus;

const PAGE_TASKS: usize = 250;
const PAGES_KEPT: usize = 200;

#[derive(Default)]
pub struct EndedTasks {
    pub(super) pages: BTreeMap<u64, Vec<TaskStatus>>,
}

impl EndedTasks {
    pub fn add(&mut self, task: TaskStatus) {
        let last = self.pages.last_key_value();
        let open = last.map_or(0, |(number, page)| number + u64::from(page.len() >= PAGE_TASKS));
        self.pages.entry(open).or_default().push(task);
        while self.pages.len() > PAGES_KEPT {
            self.pages.pop_first();
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &TaskStatus> {
        self.pages.values().flatten()
    }
}
