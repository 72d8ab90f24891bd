//! Waits for threads that may still hold a page that has been dropped.
//!
//! A `read` takes hold of a page first, and looks at the file's length afterwards. Before Linux 5.12
//! it keeps hold while it sleeps until the page is filled. If the file has grown by the time that it
//! runs again, it copies the zeros that padded the old last page, even though that was dropped. The
//! kernel does not tell who holds a page, so each thread that has used the file is watched until it
//! has slept or run.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use procfs::process::Process;

/// The longest that threads which get no processor hold up an append.
const PATIENCE: Duration = Duration::from_secs(1);
/// Far more than a thread needs to get from waking to looking at the length.
const ENOUGH_RUNNING: Duration = Duration::from_millis(1);
/// The sleep on a page is uninterruptible, and ends just after the page is unlocked. One that goes
/// on for this long is for something else.
const ENOUGH_BLOCKING: Duration = Duration::from_millis(10);
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const FEWEST_TO_PRUNE: usize = 64;

#[derive(Default)]
pub struct Stragglers(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    threads: HashSet<u32>,
    /// How many were alive at the last count.
    alive: usize,
    /// The greatest length that any of them was given. At 0 there is no page to pad.
    len: u64,
}

impl Stragglers {
    /// Call before `thread` is told that the file ends at `len`, or is given the page that does.
    pub fn note(&self, thread: u32, len: u64) {
        let mut seen = self.0.lock();
        seen.len = seen.len.max(len);
        if seen.threads.insert(thread) && seen.threads.len() > FEWEST_TO_PRUNE.max(2 * seen.alive) {
            seen.threads.retain(|&thread| Process::new(thread as i32).is_ok());
            seen.alive = seen.threads.len();
        }
    }

    /// Call between dropping the last page of a file of `len` bytes, and showing a greater length.
    pub async fn wait(&self, len: u64) {
        let threads = match &*self.0.lock() {
            seen if len == 0 || seen.len < len => return,
            seen => seen.threads.clone(),
        };
        let _ = tokio::task::spawn_blocking(move || outwait(threads, Progress::of)).await;
    }
}

fn outwait(threads: HashSet<u32>, look: impl Fn(u32) -> Option<Progress>) {
    let mut awake: Vec<_> = threads.into_iter().filter_map(|id| Some((id, look(id)?))).collect();
    let started = Instant::now();
    while !awake.is_empty() {
        let waited = started.elapsed();
        if waited > PATIENCE {
            return tracing::warn!("a file grows although one of its readers has not run");
        }
        std::thread::sleep(SHORTEST_PAUSE.max(waited / 4));
        awake.retain(|(id, first)| look(*id).is_some_and(|now| !now.is_past(first, waited)));
    }
}

#[derive(Clone, Copy)]
struct Progress {
    is_blocked: bool,
    sleeps: Option<u64>,
    run: Duration,
}

impl Progress {
    /// `None` if the thread holds no page, being idle, stopped or gone, or if it is hidden.
    fn of(thread: u32) -> Option<Self> {
        let thread = Process::new(thread as i32).ok()?;
        // Not `stat`, which waits for an `exec`, while that may wait for this mount to close a file.
        let status = thread.status().ok().filter(|its| its.state.starts_with(['R', 'D']))?;
        Some(Progress {
            is_blocked: status.state.starts_with('D'),
            sleeps: status.voluntary_ctxt_switches,
            run: Duration::from_nanos(thread.schedstat().map_or(0, |its| its.sum_exec_runtime)),
        })
    }

    fn is_past(&self, first: &Progress, waited: Duration) -> bool {
        self.sleeps != first.sleeps
            || self.run >= first.run + ENOUGH_RUNNING
            || self.is_blocked && waited >= ENOUGH_BLOCKING
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const QUEUED: Progress = Progress { is_blocked: false, sleeps: Some(1), run: Duration::ZERO };

    #[test]
    fn a_woken_thread_is_awaited_until_it_has_slept_or_run() {
        let slept = Progress { sleeps: Some(2), ..QUEUED };
        for then in [None, Some(slept), Some(Progress { run: ENOUGH_RUNNING, ..QUEUED })] {
            let looks = Cell::new(0);
            outwait([1].into(), |_| {
                looks.set(looks.get() + 1);
                if looks.get() < 4 { Some(QUEUED) } else { then }
            });
            assert_eq!(looks.get(), 4);
        }
    }

    #[test]
    fn only_a_long_block_counts_as_sleep() {
        let blocked = Progress { is_blocked: true, ..QUEUED };
        assert!(!blocked.is_past(&blocked, Duration::ZERO));
        assert!(blocked.is_past(&blocked, ENOUGH_BLOCKING));
        assert!(!QUEUED.is_past(&blocked, ENOUGH_BLOCKING));
    }

    #[test]
    fn a_thread_that_never_runs_is_given_up() {
        let started = Instant::now();
        outwait([1].into(), |_| Some(QUEUED));
        assert!(started.elapsed() >= PATIENCE);
    }
}
