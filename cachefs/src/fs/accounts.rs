//! What jobs have read on this node and what their maps wrote, on its way to the coordinator.

use memloop_proto::{MapReport, Miss, Read};

use super::FileSystem;

/// Without a coordinator nothing takes them away.
const MOST_WAITING: usize = 10_000;
const LONGEST_TEXT: usize = 100;

impl FileSystem {
    /// Any user may say anything here, so it is kept for statistics alone.
    pub(super) fn account(&self, reads: impl IntoIterator<Item = Read>) {
        let (cache, mut waiting) = (&self.backend.cache, self.unreported_reads.lock());
        for read in reads {
            cache.count_served(Miss::of(&read.outcome).is_none(), read.bytes);
            let key = read.split.as_ref().map_or("", |split| &split.key);
            let is_short = [&read.job, &read.outcome, key].iter().all(|t| t.len() <= LONGEST_TEXT);
            if is_short && !read.job.is_empty() && waiting.len() < MOST_WAITING {
                waiting.push(read);
                cache.signals.report.notify_one();
            }
        }
    }

    pub fn take_reads(&self) -> Vec<Read> {
        std::mem::take(&mut self.unreported_reads.lock())
    }

    /// Any user may say anything here too, so it is kept for advice alone.
    pub(super) fn report_map(&self, report: MapReport) {
        let mut waiting = self.unreported_maps.lock();
        if report.job.len() <= LONGEST_TEXT && waiting.len() < MOST_WAITING {
            waiting.push(report);
            self.backend.cache.signals.report.notify_one();
        }
    }

    pub fn take_maps(&self) -> Vec<MapReport> {
        std::mem::take(&mut self.unreported_maps.lock())
    }
}
