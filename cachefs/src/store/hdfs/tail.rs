//! The last bytes of a write, kept until HDFS has them for certain.

use std::collections::VecDeque;

use bytes::Bytes;

/// `hdfs-native` leaves at most 202 packets of 64 KiB unacknowledged, and the kernel writes at most
/// 1 MiB at a time.
const CAPACITY: usize = 14 << 20;

#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    end: u64,
}

impl Tail {
    pub fn at(offset: u64) -> Self {
        Tail { bytes: VecDeque::new(), end: offset }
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
        let data = &data[data.len().saturating_sub(CAPACITY)..];
        self.bytes.drain(..(self.bytes.len() + data.len()).saturating_sub(CAPACITY));
        let needed = self.bytes.len() + data.len();
        if needed > self.bytes.capacity() {
            self.bytes.reserve_exact((needed * 2).min(CAPACITY) - self.bytes.len());
        }
        self.bytes.extend(data);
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
