//! A writer's draft, which takes each large write while the writer goes on to the next.

use bytes::Bytes;
use tokio::task::JoinHandle;

use crate::cache::Draft;

/// A smaller write costs less than handing it to another thread.
const LEAST_IN_BACKGROUND: usize = 128 << 10;

pub struct BackgroundDraft {
    /// `None` while `appending` has it.
    draft: Option<Draft>,
    appending: Option<JoinHandle<Draft>>,
}

impl From<Draft> for BackgroundDraft {
    fn from(draft: Draft) -> Self {
        BackgroundDraft { draft: Some(draft), appending: None }
    }
}

impl BackgroundDraft {
    /// Waits only for the write before this one.
    pub async fn append(&mut self, data: Bytes) {
        self.settle().await;
        if let Some(mut draft) = self.draft.take_if(|_| data.len() >= LEAST_IN_BACKGROUND) {
            self.appending = Some(tokio::spawn(async move {
                draft.append(data).await;
                draft
            }));
        } else if let Some(draft) = &mut self.draft {
            draft.append(data).await;
        }
    }

    /// `None` if the daemon is ending.
    pub async fn finish(mut self) -> Option<Draft> {
        self.settle().await;
        self.draft
    }

    async fn settle(&mut self) {
        if let Some(appending) = &mut self.appending {
            self.draft = appending.await.ok();
            self.appending = None;
        }
    }
}
