//! A tier's own threads, so that a call that hangs holds up nothing else.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

pub type Job = Box<dyn FnOnce() + Send>;

pub trait Executor: Send + Sync {
    fn submit(&self, job: Job);
    /// How long the oldest job that is still running has taken.
    fn longest_call(&self) -> Duration;
}

impl dyn Executor {
    /// The work is skipped if nobody waits for it any more when its turn comes.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (answer, answered) = oneshot::channel();
        self.submit(Box::new(move || {
            if !answer.is_closed() {
                let _ = answer.send(work());
            }
        }));
        // Work that was lost has failed, as far as anybody can tell.
        answered.await.unwrap_or(Err(io::Error::from_raw_os_error(libc::EIO)))
    }
}

pub struct Threads {
    /// Only its pool of blocking threads is used.
    pool: Option<Runtime>,
    /// When each running job began.
    running: Arc<Mutex<Slab<Instant>>>,
}

impl Threads {
    pub fn new(name: &str, most: usize) -> io::Result<Arc<Self>> {
        let pool =
            Builder::new_current_thread().thread_name(name).max_blocking_threads(most).build();
        Ok(Arc::new(Threads { pool: Some(pool?), running: Arc::default() }))
    }
}

impl Executor for Threads {
    fn submit(&self, job: Job) {
        let running = self.running.clone();
        self.pool.as_ref().expect("it lasts until the drop").spawn_blocking(move || {
            let key = running.lock().insert(Instant::now());
            let _done = scopeguard::guard((), |()| _ = running.lock().remove(key));
            job();
        });
    }

    fn longest_call(&self) -> Duration {
        self.running.lock().iter().map(|(_, began)| began.elapsed()).max().unwrap_or_default()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.take() {
            pool.shutdown_background();
        }
    }
}
