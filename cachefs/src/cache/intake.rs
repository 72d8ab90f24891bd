//! A split that a task reads from the store by itself, and hands in as it goes.
//!
//! Nobody waits for a task, which may be slow or may stop. Once another reader wants the split, or
//! the task lets go of it, the daemon fetches the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use tokio::sync::Mutex;

use super::fill::Target;
use super::state::Filling;
use crate::{Kind, Result};

/// `None` once the daemon has taken it back.
type Lent = Arc<Mutex<Option<Result<Target>>>>;

/// The task's right to add to the split.
pub struct Intake {
    target: Lent,
    filling: Filling,
    len: u64,
    /// The node's count of all such bytes.
    handed_in: Arc<AtomicU64>,
}

/// Lends `target` to a task. The future gives it back as soon as somebody waits for the split.
pub fn lend(
    target: Result<Target>,
    filling: Filling,
    handed_in: Arc<AtomicU64>,
) -> (Intake, impl Future<Output = Result<Target>>) {
    let (target, awaited) = (Arc::new(Mutex::new(Some(target))), filling.awaited.clone());
    let intake = Intake { target: target.clone(), filling, len: 0, handed_in };
    let back = async move {
        awaited.notified().await;
        target.lock().await.take().expect("it is taken only here")
    };
    (intake, back)
}

impl Intake {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Fails once the daemon has taken over. After the last byte, the split is cached unless
    /// its file is found to have changed.
    pub async fn append(&mut self, data: Bytes) -> Result<()> {
        let (mut lent, len) = (self.target.lock().await, data.len() as u64);
        let Some(Ok(target)) = &mut *lent else {
            return Err(Kind::Stale.because("the node takes no more of the split"));
        };
        if let Err(error) = target.put(data).await {
            *lent = Some(Err(error.clone()));
            self.filling.awaited.notify_one();
            return Err(error);
        }
        self.len += len;
        self.handed_in.fetch_add(len, Relaxed);
        if target.rest.is_empty() {
            drop(lent);
            self.filling.awaited.notify_one();
            while self.filling.reached.changed().await.is_ok() {}
        }
        Ok(())
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        self.filling.awaited.notify_one();
    }
}
