//! How one make of drives is tuned, and how it behaves. All of it is drawn from a seed, within what the cell claims.

use armwarden_config::{Cell, Joint};
use rand::RngExt;

use crate::Random;

/// The true lag, as a share of the stated one.
const LAG: std::ops::Range<f64> = 0.75..1.2;
/// No drive follows with less than this many seconds of its own lag, or less than a cycle.
const LEAST_LAG: f64 = 0.006;
/// The difference between two drives' lags puts a joint off the path by up to this share of its following error.
const LAG_SPREAD: f64 = 0.2;
/// A closed brake lets its joint sink by up to this share of that error.
const BRAKE_SAG: f64 = 0.2;
/// The longest that a drive takes to enable, in s.
const ENABLING_TIME: f64 = 0.03;

/// One drive's loops.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Whole cycles for which a target waits.
    pub delay: usize,
    /// The time constant of each of the two filters that smooth the interpolated speed, in s.
    pub smoothing: f64,
    /// The position loop's gain, in 1/s.
    pub position_gain: f64,
    /// The share of the demanded speed that is fed forward past that loop.
    pub feed_forward: f64,
    /// The speed loop's bandwidth at the joint's greatest inertia, in rad/s.
    pub speed_bandwidth: f64,
}

/// One drive's behaviour, beside its loops.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Without a SYNC a position drive goes on at its last speed. Otherwise it stops dead on its last target.
    pub runs_on: bool,
    /// How far its closed brake lets the joint sink, in rad or m.
    pub brake_sag: f64,
    /// How far the joint sinks while its drive is being enabled, with its brake opening and no torque yet.
    pub opening_sag: f64,
    /// From "enable operation" until it is enabled, in s.
    pub enabling_time: f64,
}

impl Tuning {
    /// For each joint of `cell`. A drive's lag is a cycle for its feedback, its delay, its two filters, and
    /// `(1 - feed_forward) / position_gain`.
    pub(super) fn draw(cell: &Cell, random: &mut Random) -> Vec<Self> {
        let (cycle, share) = (cell.cycle.as_secs_f64(), random.random_range(LAG));
        let (delays, loop_share) = (random.random_bool(0.5), random.random_range(0.25..0.5));
        let least_stated = cell.joints.iter().map(|joint| joint.drive.lag).min().unwrap_or_default();
        let tuning = |Joint { drive, hard, .. }: &Joint| {
            let spread = LAG_SPREAD * (drive.following_error / hard.speed).min(least_stated.as_secs_f64());
            let off = (share - 1.0) * least_stated.as_secs_f64() + spread * random.random_range(-0.5..0.5);
            let lag = (drive.lag.as_secs_f64() + off - cycle).max(LEAST_LAG).max(cycle);
            let delay = usize::from(delays && lag >= 4.0 * cycle);
            let (left, gain) = (lag - delay as f64 * cycle, random.random_range(35.0..55.0_f64));
            let in_the_loop = (loop_share * left).min(gain.recip());
            Self {
                delay,
                smoothing: (left - in_the_loop) / 2.0,
                position_gain: gain,
                feed_forward: 1.0 - gain * in_the_loop,
                speed_bandwidth: random.random_range(220.0..300.0),
            }
        };
        cell.joints.iter().map(tuning).collect()
    }
}

impl Quirks {
    /// For each joint of `cell`.
    pub(super) fn draw(cell: &Cell, random: &mut Random) -> Vec<Self> {
        let runs_on = random.random();
        let quirks = |joint: &Joint| Self {
            runs_on,
            brake_sag: joint.drive.following_error * random.random_range(0.0..BRAKE_SAG),
            opening_sag: 0.0,
            enabling_time: random.random_range(0.0..ENABLING_TIME),
        };
        cell.joints.iter().map(quirks).collect()
    }
}
