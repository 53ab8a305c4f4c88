//! How well a motion is known from its sampled positions.

use crate::Limits;

/// How a joint's speed and acceleration are estimated from its positions: by the parabola through three of them.
#[derive(Clone, Copy, Debug)]
pub struct Estimation {
    /// How many samples apart those are.
    pub spacing: usize,
    /// The worst error of the speed, on a motion within the job's limits.
    pub speed_uncertainty: f64,
    /// The same for the acceleration.
    pub acceleration_uncertainty: f64,
}

impl Estimation {
    /// The greatest spacing.
    pub const WIDEST: usize = 32;

    /// For positions that are `period` seconds apart, and each off by up to `noise`.
    ///
    /// At a spacing of `h` seconds, noise puts the acceleration off by `4 noise / h²`, and jerk by `jerk h`. The two
    /// are equal at the cube root that is taken here.
    pub fn new(job: &Limits, hard: &Limits, noise: f64, period: f64) -> Self {
        let spacing = ((4.0 * noise / job.jerk.min(hard.jerk)).cbrt() / period)
            .ceil()
            .max(1.0)
            .min(Self::WIDEST as f64);
        let h = spacing * period;
        Self {
            spacing: spacing as usize,
            speed_uncertainty: 4.0 * noise / h + (job.jerk * h * h / 3.0).min(job.acceleration * h),
            acceleration_uncertainty: 4.0 * noise / (h * h) + (job.jerk * h).min(2.0 * job.acceleration),
        }
    }
}
