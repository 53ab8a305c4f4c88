//! Assertions on numbers and bounds.

use std::fmt::Debug;

use armwarden_kernel::{Limit, Violation};

/// The factor by which a servo may overshoot the speed of the tool.
pub const OVERSHOOT: f64 = 1.05;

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
