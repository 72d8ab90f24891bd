//! Whether a read of a split that is not cached should fetch it. This decides for the mount's own
//! readers and for the adapter's. No I/O.
//!
//! A map looks at its file's header, at its footer, and a little past the end of its own split.
//! Fetching those splits would put most of a file on every node.

use crate::store::Layout;

const MOST_READ_IN_PASSING: u64 = 1 << 20;

/// How a reader has come to a split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    /// It has sought out a place from which it will read on.
    Sought,
    /// It has run over from the split before, is at the file's start, or reads at single positions.
    InPassing,
    /// The kernel's page cache hides what the reader did.
    Unknown,
}

/// How many bytes of the split at `offset` to read uncached before it is fetched.
pub fn allowance(layout: Layout, offset: u64, arrival: Arrival) -> u64 {
    let little = |bytes: u64| MOST_READ_IN_PASSING.min(bytes.div_ceil(2));
    let is_in_footer = layout.len - offset < little(layout.block_size)
        && !offset.is_multiple_of(layout.block_size);
    match arrival {
        _ if layout.len <= layout.block_size => 0,
        Arrival::Sought if !is_in_footer => 0,
        Arrival::Sought | Arrival::InPassing => little(layout.split_len(layout.index_of(offset))),
        Arrival::Unknown => 0,
    }
}

/// Whether a reader at `offset` could hand in its split at little cost, by going back to its start.
pub fn is_near_start(layout: Layout, offset: u64) -> bool {
    offset % layout.block_size <= MOST_READ_IN_PASSING
}

#[cfg(test)]
mod tests {
    use super::Arrival::*;
    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn only_a_reader_that_may_be_passing_by_is_made_to_read_uncached_first() {
        let layout = Layout { len: 20 * MIB, block_size: 8 * MIB };
        for (offset, arrival, expected) in [
            (0, InPassing, MIB),
            (8 * MIB, InPassing, MIB),
            (20 * MIB - 100, Sought, MIB),
            (8 * MIB, Sought, 0),
            (9 * MIB, Sought, 0),
            (8 * MIB, Unknown, 0),
        ] {
            assert_eq!(allowance(layout, offset, arrival), expected, "{offset} {arrival:?}");
        }
    }

    #[test]
    fn a_short_last_split_is_no_footer_and_a_file_of_one_split_is_always_fetched() {
        let layout = Layout { len: 8 * MIB + 100, block_size: 8 * MIB };
        assert_eq!([Sought, InPassing].map(|how| allowance(layout, 8 * MIB, how)), [0, 50]);
        assert_eq!(allowance(Layout { len: 8 * MIB, ..layout }, 0, InPassing), 0);
    }
}
