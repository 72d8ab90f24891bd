//! Brings a split that has been read from disk again back to memory, once its readers have left.

use std::sync::Arc;
use std::time::Duration;

use super::shared::{PATIENCE, Shared};

/// The kernel lets go of a passthrough file a moment after the daemon hears of the close.
pub const SETTLE: Duration = Duration::from_millis(50);

/// Never returns.
pub async fn promote(shared: Arc<Shared>) {
    loop {
        shared.signals.promote.notified().await;
        tokio::time::sleep(SETTLE).await;
        for slot in shared.with(|state| state.take_promotable()) {
            shared.until(PATIENCE, |state| state.promote(slot)).await;
            shared.wait_while(PATIENCE, |state| state.is_moving(slot)).await;
        }
    }
}
