//! What jobs have read on this node and what their maps wrote, on its way to the coordinator.
//!
//! Any user may say anything here, so it is kept for statistics and advice alone.

use std::sync::Arc;

use memloop_proto::{MapReport, Miss, Read};
use parking_lot::Mutex;

use crate::cache::Cache;

/// Without a coordinator nothing takes them away.
const MOST_WAITING: usize = 10_000;
const LONGEST_TEXT: usize = 100;

pub struct Accounts {
    cache: Arc<Cache>,
    reads: Mutex<Vec<Read>>,
    maps: Mutex<Vec<MapReport>>,
}

impl Accounts {
    pub(super) fn new(cache: &Arc<Cache>) -> Self {
        Accounts { cache: cache.clone(), reads: Mutex::default(), maps: Mutex::default() }
    }

    pub(super) fn add_reads(&self, reads: impl IntoIterator<Item = Read>) {
        let mut waiting = self.reads.lock();
        for read in reads {
            self.cache.count_served(Miss::of(&read.outcome).is_none(), read.bytes);
            let key = read.split.as_ref().map_or("", |split| &split.key);
            let is_short = [&read.job, &read.outcome, key].iter().all(|t| t.len() <= LONGEST_TEXT);
            if is_short && !read.job.is_empty() && waiting.len() < MOST_WAITING {
                waiting.push(read);
                self.cache.report_signal().notify_one();
            }
        }
    }

    pub fn take_reads(&self) -> Vec<Read> {
        std::mem::take(&mut self.reads.lock())
    }

    pub(super) fn add_map(&self, report: MapReport) {
        let mut waiting = self.maps.lock();
        if report.job.len() <= LONGEST_TEXT && waiting.len() < MOST_WAITING {
            waiting.push(report);
            self.cache.report_signal().notify_one();
        }
    }

    pub fn take_maps(&self) -> Vec<MapReport> {
        std::mem::take(&mut self.maps.lock())
    }
}
