//! A task, as the policies see it.

use super::Setting;

/// No task gets less than this part of an even share.
pub const LEAST_SHARE: f64 = 0.125;

/// In the resource's own unit: CPU seconds or bytes.
#[derive(Clone, Copy, Debug)]
pub struct Runner {
    pub work_left: f64,
    pub rate: f64,
    /// The highest rate that it has reached.
    pub peak: f64,
    pub setting: Setting,
}
