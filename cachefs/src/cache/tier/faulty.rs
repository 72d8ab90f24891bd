//! A tier's threads for tests. Its calls run as tasks of the test's one thread, so a seed decides
//! their order, and they can be made to fail or stall.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::Instant;

use super::threads::{Executor, Job};

struct Plan {
    random: fastrand::Rng,
    most_yields: u32,
    failing_share: f64,
    running: Slab<Instant>,
}

pub struct FaultyTier {
    plan: Arc<Mutex<Plan>>,
    is_frozen: watch::Sender<bool>,
    runtime: Handle,
}

impl FaultyTier {
    pub fn new(seed: u64) -> Arc<Self> {
        let random = fastrand::Rng::with_seed(seed);
        let plan = Plan { random, most_yields: 0, failing_share: 0.0, running: Slab::new() };
        Arc::new(FaultyTier {
            plan: Arc::new(plan.into()),
            is_frozen: watch::Sender::new(false),
            runtime: Handle::current(),
        })
    }

    /// From now on its calls may overtake each other.
    pub fn reorder(&self) {
        self.plan.lock().most_yields = 20;
    }

    /// From now on this share of its calls is not made, and gives `EIO`.
    pub fn fail(&self, share: f64) {
        self.plan.lock().failing_share = share;
    }

    pub fn set_frozen(&self, is_frozen: bool) {
        self.is_frozen.send_replace(is_frozen);
    }
}

impl Executor for FaultyTier {
    fn submit(&self, job: Job) {
        let (all, mut is_frozen) = (self.plan.clone(), self.is_frozen.subscribe());
        let (yields, fails, key) = {
            let Plan { random, most_yields, failing_share, running } = &mut *self.plan.lock();
            (
                random.u32(..=*most_yields),
                random.f64() < *failing_share,
                running.insert(Instant::now()),
            )
        };
        self.runtime.spawn(async move {
            let _ = is_frozen.wait_for(|is_frozen| !is_frozen).await;
            for _ in 0..yields {
                tokio::task::yield_now().await;
            }
            all.lock().running.remove(key);
            if !fails {
                job();
            }
        });
    }

    fn longest_call(&self) -> Duration {
        let running = &self.plan.lock().running;
        running.iter().map(|(_, began)| began.elapsed()).max().unwrap_or_default()
    }
}
