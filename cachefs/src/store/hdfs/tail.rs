//! The last bytes of a write, kept until HDFS has them for certain.

use std::collections::VecDeque;

use bytes::{Buf, Bytes, BytesMut};
use tokio::sync::{Semaphore, SemaphorePermit};

/// `hdfs-native` leaves at most 202 packets of 64 KiB unacknowledged, and the kernel writes at most
/// 1 MiB at a time.
const CAPACITY: usize = 14 << 20;
const LEAST_PIECE: usize = 32 << 10;
/// The bytes that all tails may keep together.
static BUDGET: Semaphore = Semaphore::const_new(8 * CAPACITY);

/// Once the budget is spent, it keeps only the write that is under way. That is enough to wait for
/// a block report, though not to replace a pipeline.
pub struct Tail {
    /// Large writes as they came, which costs no copy, and small ones joined.
    pieces: VecDeque<Bytes>,
    small: BytesMut,
    len: usize,
    end: u64,
    budget: &'static Semaphore,
    share: Option<SemaphorePermit<'static>>,
}

impl Tail {
    pub fn at(offset: u64) -> Self {
        let (pieces, small) = Default::default();
        Tail { pieces, small, len: 0, end: offset, budget: &BUDGET, share: None }
    }

    fn room(&self) -> usize {
        self.share.as_ref().map_or(0, SemaphorePermit::num_permits)
    }

    /// The offset in the file of the first byte that is kept.
    pub fn start(&self) -> u64 {
        self.end - self.len as u64
    }

    /// The length of the file with all that was written.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn push(&mut self, data: &Bytes) {
        self.end += data.len() as u64;
        let needed = self.len + data.len();
        let wanted = (needed * 2).min(CAPACITY);
        if needed > self.room()
            && let Ok(mut more) = self.budget.try_acquire_many((wanted - self.room()) as u32)
        {
            self.share.take().into_iter().for_each(|share| more.merge(share));
            self.share = Some(more);
        }
        if self.small.len() + data.len() < LEAST_PIECE {
            self.small.extend_from_slice(data);
        } else if data.len() < LEAST_PIECE {
            let joined = [&std::mem::take(&mut self.small)[..], data].concat();
            self.pieces.push_back(joined.into());
        } else {
            self.pieces.extend([std::mem::take(&mut self.small).freeze(), data.clone()]);
        }
        self.len = needed;
        self.keep(self.room().max(data.len()));
    }

    /// Call once the write has been taken.
    pub fn trim(&mut self) {
        self.keep(self.room());
    }

    fn keep(&mut self, most: usize) {
        let mut excess = self.len.saturating_sub(most);
        self.len -= excess;
        while let Some(oldest) = self.pieces.pop_front_if(|oldest| oldest.len() <= excess) {
            excess -= oldest.len();
        }
        match self.pieces.front_mut() {
            Some(oldest) => oldest.advance(excess),
            None => self.small.advance(excess),
        }
    }

    /// What lies before `offset`, and from it on. None unless all of the latter is kept.
    pub fn split_at(&self, offset: u64) -> Option<(Bytes, Bytes)> {
        let before = offset.checked_sub(self.start()).filter(|_| offset <= self.end)?;
        let pieces = self.pieces.iter().map(|piece| &piece[..]).chain([&self.small[..]]);
        let mut all = Bytes::from(Vec::from_iter(pieces).concat());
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
            tail.push(&vec![1; 40].into());
            tail.trim();
            tail.push(&vec![2; 30].into());
        }
        assert_eq!((first.start(), second.start()), (0, 40));
        second.trim();
        assert_eq!((second.start(), SMALL.available_permits()), (70, 20));
        drop(first);
        assert_eq!(SMALL.available_permits(), 100);
    }

    #[test]
    fn it_keeps_the_last_bytes_within_its_capacity() {
        let mut tail = Tail::at(5);
        for step in 0..20u8 {
            tail.push(&vec![step; 1 << 20].into());
        }
        assert_eq!((tail.start(), tail.end()), (5 + (6 << 20), 5 + (20 << 20)));
        let (before, after) = tail.split_at(tail.end() - (1 << 20) - 1).unwrap();
        assert_eq!((before[0], after[0], after[1], after.len()), (6, 18, 19, (1 << 20) + 1));
        assert!(
            tail.split_at(tail.start() - 1).is_none() && tail.split_at(tail.end() + 1).is_none()
        );
    }

    #[test]
    fn writes_of_any_size_come_back_in_order() {
        let (mut tail, mut all, mut random) =
            (Tail::at(0), Vec::new(), fastrand::Rng::with_seed(1));
        while all.len() < 2 * CAPACITY {
            let bits = random.u32(..20);
            let data = Bytes::from(vec![random.u8(..); random.usize(..=1 << bits)]);
            tail.push(&data);
            all.extend(data);
        }
        assert!(tail.split_at(tail.start()).unwrap().1 == all[all.len() - CAPACITY..]);
    }
}
