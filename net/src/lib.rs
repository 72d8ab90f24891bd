//! How MemLoop's parts reach each other: connecting, listening, TLS, and what Prometheus scrapes.

pub mod client;
pub mod listen;
pub mod metrics;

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
