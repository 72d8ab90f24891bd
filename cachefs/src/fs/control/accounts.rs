//! What jobs have read on this node and what their maps wrote, on its way to the coordinator.
//!
//! Any user may say anything here, so it is kept for statistics and advice alone.

use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use memloop_proto::{ContentKey, MapReport, Miss, Read};
use parking_lot::Mutex;

use super::debts::Debts;
use crate::cache::{Cache, Origin, Tenant};

/// Without a coordinator nothing takes them away.
const MOST_WAITING: usize = 10_000;
const LONGEST_TEXT: usize = 100;
const TENANTS_KEPT: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

pub struct Accounts {
    cache: Arc<Cache>,
    reads: Mutex<Vec<Read>>,
    maps: Mutex<Vec<MapReport>>,
    debts: Mutex<Debts>,
    /// Whose the reads are that a uid reports of a version.
    tenants: Mutex<LruCache<(u32, ContentKey), Tenant>>,
}

impl Accounts {
    pub(super) fn new(cache: &Arc<Cache>) -> Self {
        let tenants = LruCache::new(TENANTS_KEPT).into();
        Accounts {
            cache: cache.clone(),
            reads: Mutex::default(),
            maps: Mutex::default(),
            debts: Mutex::default(),
            tenants,
        }
    }

    pub(super) fn note_tenant(&self, origin: Origin, key: ContentKey) {
        self.tenants.lock().put((origin.owner, key), origin.treatment.tenant);
    }

    pub(super) fn add_reads(&self, uid: u32, reads: impl IntoIterator<Item = Read>) {
        let mut waiting = self.reads.lock();
        let settle = |read: Read| match read.job.len() <= LONGEST_TEXT {
            true => self.debts.lock().settle(read),
            false => vec![read],
        };
        for read in reads.into_iter().flat_map(settle) {
            let key = read.split.as_ref().map_or("", |split| &split.key);
            let tenant =
                key.parse().ok().and_then(|key| self.tenants.lock().get(&(uid, key)).copied());
            self.cache.count_served(
                tenant.unwrap_or_default(),
                Miss::of(&read.outcome).is_none(),
                read.bytes,
            );
            let is_short = [&read.job, &read.outcome, key].iter().all(|t| t.len() <= LONGEST_TEXT);
            if is_short && !read.job.is_empty() && waiting.len() < MOST_WAITING {
                waiting.push(Read { user: memloop_text::cut(&read.user, LONGEST_TEXT), ..read });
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
