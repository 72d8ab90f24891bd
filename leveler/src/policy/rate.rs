//! How fast a counter has grown lately.

/// Long enough to smooth the kernel's 10 ms ticks, short enough to follow a change of share.
const MEMORY_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, Default)]
pub struct Rate {
    last: Option<(f64, f64)>,
    per_second: Option<f64>,
}

impl Rate {
    pub fn observe(&mut self, now: f64, count: f64) {
        if let Some((then, before)) = self.last.replace((now, count)).filter(|last| last.0 < now) {
            let latest = (count - before).max(0.0) / (now - then);
            let kept = (-(now - then) / MEMORY_SECONDS).exp();
            self.per_second =
                Some(self.per_second.map_or(latest, |old| latest + (old - latest) * kept));
        }
    }

    pub fn get(&self) -> f64 {
        self.per_second.unwrap_or(0.0)
    }
}
