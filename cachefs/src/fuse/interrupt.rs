//! Frees a caller that is waiting for the store when it is told to end, as by Ctrl-C.
//!
//! The kernel interrupts a request at any signal. Few programs expect EINTR from a file, and a
//! mapping would turn it into SIGBUS, so a timer's or a child's signal changes nothing here.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use fuser::{Errno, Request, RequestId};
use tokio::sync::Notify;

use super::convert::errno;
use crate::Result;

const ENDING: [i32; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGKILL, libc::SIGTERM];
/// The kernel tells only of a request's first signal.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub trait Refusable {
    fn refuse(self, errno: Errno);
}

macro_rules! refusable {
    ($($reply:ident),*) => {$(
        impl Refusable for fuser::$reply {
            fn refuse(self, errno: Errno) {
                self.error(errno);
            }
        }
    )*};
}
refusable!(ReplyAttr, ReplyData, ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs);

/// The requests that are waiting, and may be interrupted.
#[derive(Clone, Default)]
pub struct Waits(Arc<DashMap<u64, Arc<Notify>>>);

impl Waits {
    pub fn of(&self, request: &Request) -> Wait {
        Wait { waits: self.clone(), id: request.request_id().0, thread: request.pid() }
    }

    pub fn interrupt(&self, id: RequestId) {
        self.0.get(&id.0).inspect(|signalled| signalled.notify_one());
    }
}

pub struct Wait {
    waits: Waits,
    id: u64,
    thread: u32,
}

fn is_told_to_end(thread: u32) -> bool {
    let status = procfs::process::Process::new(thread as i32).and_then(|thread| thread.status());
    status.is_ok_and(|status| {
        let pending = (status.sigpnd | status.shdpnd) & !status.sigblk;
        ENDING.iter().any(|signal| pending & (1 << (signal - 1)) != 0)
    })
}

impl Wait {
    async fn ended(&self) {
        let signalled = self.waits.0.entry(self.id).or_default().clone();
        signalled.notified().await;
        while !is_told_to_end(self.thread) {
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    }

    /// Runs `work` to its end, and refuses the request if that fails. Returns the value, with the
    /// reply unless the caller has left meanwhile; then whatever the value holds must be given back.
    pub async fn on<R: Refusable, T>(
        self,
        reply: R,
        work: impl Future<Output = Result<T>>,
    ) -> Option<(Option<R>, T)> {
        let (mut work, mut has_waited) = (std::pin::pin!(work), false);
        let outcome = tokio::select! {
            biased;
            outcome = &mut work => Some(outcome),
            () = async { has_waited = true; self.ended().await } => None,
        };
        if has_waited {
            self.waits.0.remove(&self.id);
        }
        match outcome {
            Some(Ok(value)) => return Some((Some(reply), value)),
            Some(Err(error)) => reply.refuse(errno(error)),
            None => {
                reply.refuse(Errno::EINTR);
                return work.await.ok().map(|value| (None, value));
            }
        }
        None
    }

    /// The same for a value that holds nothing.
    pub async fn answer<R: Refusable, T>(
        self,
        reply: R,
        work: impl Future<Output = Result<T>>,
        send: impl FnOnce(R, T),
    ) {
        if let Some((Some(reply), value)) = self.on(reply, work).await {
            send(reply, value);
        }
    }
}
