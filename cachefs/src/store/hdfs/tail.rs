//! The last bytes of a write, kept until HDFS has them for certain.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};

/// `hdfs-native` leaves at most 202 packets of 64 KiB unacknowledged, and the kernel writes at most
/// 1 MiB at a time.
const CAPACITY: usize = 14 << 20;
/// The bytes that all tails may keep together.
static BUDGET: Semaphore = Semaphore::const_new(8 * CAPACITY);

/// Once the budget is spent, it keeps only the write that is under way. That is enough to wait for
/// a block report, though not to replace a pipeline.
pub struct Tail {
    bytes: VecDeque<u8>,
    end: u64,
    budget: &'static Semaphore,
    share: Option<SemaphorePermit<'static>>,
}

impl Tail {
    pub fn at(offset: u64) -> Self {
        Tail { bytes: VecDeque::new(), end: offset, budget: &BUDGET, share: None }
    }

    fn room(&self) -> usize {
        self.share.as_ref().map_or(0, SemaphorePermit::num_permits)
    }

    /// The offset in the file of the first byte that is kept.
    pub fn start(&self) -> u64 {
        self.end - self.bytes.len() as u64
    }

    /// The length of the file with all that was written.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn push(&mut self, data: &[u8]) {
        self.end += data.len() as u64;
        let needed = self.bytes.len() + data.len();
        let wanted = (needed * 2).min(CAPACITY);
        if needed > self.room()
            && let Ok(mut more) = self.budget.try_acquire_many((wanted - self.room()) as u32)
        {
            self.share.take().into_iter().for_each(|share| more.merge(share));
            self.share = Some(more);
        }
        let room = self.room().max(data.len());
        self.bytes.drain(..needed.saturating_sub(room));
        self.bytes.reserve_exact(room - self.bytes.len());
        self.bytes.extend(data);
    }

    /// Call once the write has been taken.
    pub fn trim(&mut self) {
        if self.bytes.capacity() > self.room() {
            self.bytes = VecDeque::new();
        }
    }

    /// What lies before `offset`, and from it on. None unless all of the latter is kept.
    pub fn split_at(&self, offset: u64) -> Option<(Bytes, Bytes)> {
        let before = offset.checked_sub(self.start()).filter(|_| offset <= self.end)?;
        let (first, second) = self.bytes.as_slices();
        let mut all = Bytes::from([first, second].concat());
        Some((all.split_to(before as usize), all))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_share_one_budget() {
        static SMALL: Semaphore = Semaphore::const_new(100);
        let [mut first, mut second] = [(); 2].map(|()| Tail { budget: &SMALL, ..Tail::at(0) });
        for tail in [&mut first, &mut second] {
            tail.push(&[1; 40]);
            tail.trim();
            tail.push(&[2; 30]);
        }
        assert_eq!((first.start(), second.start()), (0, 40));
        second.trim();
        assert_eq!((second.bytes.capacity(), SMALL.available_permits()), (0, 20));
        drop(first);
        assert_eq!(SMALL.available_permits(), 100);
    }

    #[test]
    fn it_keeps_the_last_bytes_within_its_capacity() {
        let mut tail = Tail::at(5);
        for step in 0..20u8 {
            tail.push(&vec![step; 1 << 20]);
        }
        assert_eq!((tail.start(), tail.end()), (5 + (6 << 20), 5 + (20 << 20)));
        assert_eq!(tail.bytes.capacity(), CAPACITY);
        let (before, after) = tail.split_at(tail.end() - (1 << 20) - 1).unwrap();
        assert_eq!((before[0], after[0], after[1], after.len()), (6, 18, 19, (1 << 20) + 1));
        assert!(
            tail.split_at(tail.start() - 1).is_none() && tail.split_at(tail.end() + 1).is_none()
        );
    }
}
