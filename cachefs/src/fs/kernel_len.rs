//! What the kernel may take an inode's length to be.
//!
//! It ignores a length in an answer whenever something else has touched the inode meanwhile. If it is
//! left with one above a reader's version, that reader gets zeros; if a truncation reaches it late, the
//! reader ends early. Such a reader must go to a new inode. If it is left with one below, `sendfile`
//! ends early, so the length must be forced on it first.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KernelLen {
    /// `None` until it has been told one.
    least: Option<u64>,
    most: u64,
    /// From the start of a truncation until a write shows that the kernel has applied it.
    truncation: Option<Box<Truncation>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Truncation {
    to: u64,
    most_since: u64,
}

impl KernelLen {
    pub fn most(&self) -> u64 {
        self.most
    }

    pub fn may_be_below(&self, len: u64) -> bool {
        self.least.unwrap_or(0) < len
    }

    /// Call once the kernel has been lengthened in a way that it cannot ignore.
    pub fn forced(&mut self, len: u64) {
        self.least = self.least.max(Some(len));
    }

    fn may_fall_to(&mut self, len: u64) {
        self.least = Some(self.least.map_or(len, |least| least.min(len)));
    }

    pub fn tell(&mut self, len: u64) {
        self.may_fall_to(len);
        self.most = self.most.max(len);
        if let Some(truncation) = &mut self.truncation {
            truncation.most_since = truncation.most_since.max(len);
        }
    }

    pub fn truncate(&mut self, to: u64) {
        self.may_fall_to(to);
        self.truncation = Some(Box::new(Truncation { to, most_since: 0 }));
    }

    /// `end` is where the kernel believes that the write has ended.
    pub fn write(&mut self, end: u64) {
        if let Some(truncation) = self.truncation.take() {
            self.most = truncation.most_since;
        }
        self.tell(end);
        self.forced(end);
    }

    pub fn suits_reader_of(&self, len: u64) -> bool {
        len >= self.most && self.truncation.as_ref().is_none_or(|truncation| len == truncation.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_falls_only_with_a_truncation_that_a_write_has_followed() {
        let mut known = KernelLen::default();
        known.tell(10);
        known.tell(4);
        assert!(!known.suits_reader_of(4) && known.suits_reader_of(11));
        known.truncate(0);
        known.tell(0);
        assert!(!known.suits_reader_of(0) && !known.suits_reader_of(11));
        known.write(3);
        assert!(!known.suits_reader_of(2) && known.suits_reader_of(3));
    }

    #[test]
    fn a_greater_length_is_certain_only_once_it_is_forced() {
        let mut known = KernelLen::default();
        known.tell(4);
        known.tell(10);
        assert!(!known.may_be_below(4) && known.may_be_below(10));
        known.forced(10);
        assert!(!known.may_be_below(10));
        known.truncate(7);
        assert!(known.may_be_below(8));
        known.write(10);
        assert!(!known.may_be_below(10) && known.may_be_below(11));
    }

    #[test]
    fn an_empty_file_stays_open_to_readers_when_it_is_truncated() {
        let mut known = KernelLen::default();
        known.truncate(0);
        assert!(known.suits_reader_of(0));
    }
}
