//! The kernel's numbers for the inodes of `data/` and of the mount's own names.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ino(pub u64);

impl Ino {
    pub const ROOT: Ino = Ino(1);
    pub const DATA: Ino = Ino(2);
    pub const HIDDEN: Ino = Ino(3);
    pub const CONTROL: Ino = Ino(4);
    /// In a listing, for an entry that has not been looked up.
    pub const UNKNOWN: Ino = Ino(0xffff_ffff);
    /// Tickets are numbered from here.
    pub const FIRST_TICKET: Ino = Ino(1 << 62);

    pub fn is_in_store(self) -> bool {
        self == Ino::DATA || (Ino::CONTROL.0 + 1..Ino::FIRST_TICKET.0).contains(&self.0)
    }
}
