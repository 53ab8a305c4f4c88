//! Assertions on numbers and bounds.

use std::fmt::Debug;

use armwarden_kernel::{Limit, Violation};

/// The factor by which a servo may overshoot the speed of the tool.
pub const OVERSHOOT: f64 = 1.05;

/// What a joint may stray between two samples that are `seconds` apart, by turning round at 4 m/s².
pub fn turning(seconds: f64) -> f64 {
    0.25 * 4.0 * seconds * seconds
}

/// What the gantry's tool keeps clear beyond the end of its slide's stop, which takes `duration`, for the last step.
pub fn between_samples(duration: f64) -> f64 {
    let step = duration * (1.0 - (29.0_f64 / 30.0).powi(2));
    0.5 * (40.0 * step.powi(3) / 6.0 + 2.0 * turning(step))
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-7 * expected.abs().max(1e-2), "{found} is not {expected}");
}

#[track_caller]
pub fn assert_all_near<const N: usize>(found: [f64; N], expected: [f64; N]) {
    (0..N).for_each(|n| assert_near(found[n], expected[n]));
}

/// `attempt` passes one `step` before `edge`, and fails one beyond it. Gives that failure.
#[track_caller]
pub fn assert_edge<T, E: Debug>(edge: f64, step: f64, attempt: impl Fn(f64) -> Result<T, E>) -> E {
    if let Err(error) = attempt(edge - step) {
        panic!("it fails just inside {edge}: {error:?}");
    }
    let Err(error) = attempt(edge + step) else { panic!("it passes just outside {edge}") };
    error
}

/// `figures` are its value and its bound.
#[track_caller]
pub fn assert_violation(found: Violation, limit: Limit, joint: usize, figures: [f64; 2]) {
    assert_eq!((found.limit, found.joint), (limit, joint), "{found:?}");
    assert_all_near([found.value, found.bound], figures);
}
