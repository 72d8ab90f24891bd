//! The contract between MemLoop's nodes, coordinator and clients, and the ids that they share.

mod calls;
mod findings;
mod key;
mod layout;
mod nodes;
mod outcomes;
mod reads;
mod rules;
mod tasks;

pub use calls::quoted;
pub use generated::*;
pub use key::{BadKey, ContentKey, SplitId};
pub use layout::Layout;
pub use nodes::Condition;
pub use outcomes::{JobOutcome, LoopOutcome};
pub use reads::{Miss, hit_share};
pub use rules::{Action, is_same_store};
pub use tasks::{attempt_name, task_name};

#[allow(clippy::large_enum_variant)]
mod generated {
    tonic::include_proto!("memloop.v1");
}

fn null_if_empty<S: serde::Serializer>(list: &[String], out: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&Some(list).filter(|list| !list.is_empty()), out)
}

/// The largest message that the coordinator takes or sends.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// After a coordinator's restart every node reports at once, and each one's heartbeat waits in memory.
pub const CHANGES_PER_HEARTBEAT: usize = 1000;

impl Region {
    pub fn name(self) -> &'static str {
        match self {
            Region::Invariant => "invariant",
            Region::Variant => "variant",
        }
    }
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Tier::Memory => "memory",
            Tier::Disk => "disk",
        }
    }
}

impl TaskStatus {
    pub fn is_running(&self) -> bool {
        self.ended_millis == 0
    }
}

impl From<call::Kind> for Call {
    fn from(kind: call::Kind) -> Self {
        Call { kind: Some(kind) }
    }
}
