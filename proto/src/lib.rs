//! The contract between MemLoop's nodes, coordinator and clients, and the ids that they share.

pub mod client;
mod key;
pub mod listen;
pub mod metrics;
mod reads;
pub mod small_file;
pub mod text;

pub use generated::*;
pub use key::{BadKey, ContentKey, SplitId};
pub use reads::Miss;

#[allow(clippy::large_enum_variant)]
mod generated {
    tonic::include_proto!("memloop.v1");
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

/// Call before anything uses TLS.
#[allow(deprecated, reason = "the other provider is a large C library, and slow to build")]
pub fn choose_cryptography() {
    // It fails only if it has been done.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The deepest cause, which for a connection is the only one that says anything.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}
