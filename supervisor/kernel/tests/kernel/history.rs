//! Whether a position may follow those that were sent, and the motion that they imply.

use armwarden_dynamics::{Impedances, Motion};
use armwarden_kernel::{ControlMode::Position, Estimation, History, Kernel, Limit, Settings, Violation};

use crate::arms::{gantry, joints};
use crate::expect::{assert_all_near, assert_edge, assert_violation};

const COUNT: f64 = 1e-4;

fn coarse() -> Settings {
    let mut settings = gantry(Position);
    settings.joints[1].resolution.position = COUNT;
    settings
}

/// That of a lift which has been sent along `path`, up to the cycle before time zero.
fn along(settings: &Settings, path: impl Fn(f64) -> f64) -> History {
    let poses: Vec<_> = (-100..0).map(|cycle| joints(&[0.0, path(f64::from(cycle) * 0.01)])).collect();
    Kernel::resume(settings, &poses, Impedances::default()).history().clone()
}

fn check(settings: &Settings, path: impl Fn(f64) -> f64) -> Result<(), Violation> {
    along(settings, &path).check(settings, &joints(&[0.0, path(0.0)])).collect()
}

fn estimate(settings: &Settings, path: impl Fn(f64) -> f64) -> [f64; 3] {
    let Motion { q, v, a } = along(settings, &path).estimate(settings, &joints(&[0.0, path(0.0)]))[1];
    [q, v, a]
}

/// Standing at 0.3, and then `by` further at time zero.
fn jump(by: f64) -> impl Fn(f64) -> f64 {
    move |t| if t < 0.0 { 0.3 } else { 0.3 + by }
}

#[test]
fn a_jump_breaks_the_lowest_order_that_it_can() {
    let settings = coarse();
    let refusal = |by| check(&settings, jump(by)).unwrap_err();
    assert_violation(refusal(-0.02), Limit::Speed, 1, [0.02, 1.5 * 0.01 + 2.0 * COUNT]);
    assert_violation(refusal(0.001), Limit::Acceleration, 1, [0.001, 4.0 * 1e-4 + 4.0 * COUNT]);
    let refusal = check(&gantry(Position), jump(1e-4)).unwrap_err();
    assert_violation(refusal, Limit::Jerk, 1, [1e-4, 50.0 * 1e-6 + 8.0 * 1e-6]);
}

#[test]
fn a_slight_excess_shows_at_the_widest_spacing() {
    let (mut settings, h) = (coarse(), 0.32_f64);
    let refusal = assert_edge(1.5 + 2.0 * COUNT / h, 1e-7, |v| check(&settings, |t| 0.3 + v * t));
    assert_eq!(refusal.limit, Limit::Speed);
    let refusal =
        assert_edge(4.0 + 4.0 * COUNT / h.powi(2), 1e-7, |a| check(&settings, |t| t + a * t * t / 2.0));
    assert_eq!(refusal.limit, Limit::Acceleration);
    settings.joints[1].hard.jerk = 3.0;
    let refusal =
        assert_edge(3.0 + 8.0 * COUNT / h.powi(3), 1e-7, |j| check(&settings, |t| t + j * t.powi(3) / 6.0));
    assert_eq!(refusal.limit, Limit::Jerk);
}

#[test]
fn a_step_in_acceleration_passes_where_the_jobs_jerk_is_not_judged() {
    let mut settings = gantry(Position);
    settings.joints[1].job.jerk = f64::INFINITY;
    assert_eq!(assert_edge(4.04e-4, 1e-9, |by| check(&settings, jump(by))).limit, Limit::Acceleration);
}

#[test]
fn the_poses_are_the_latest_96_with_the_oldest_first() {
    let history = along(&gantry(Position), |t| t);
    let cycles: Vec<_> = history.poses().map(|pose| (pose[1] / 0.01).round() as i32).collect();
    assert_eq!(cycles, Vec::from_iter(-96..0));
}

#[test]
fn a_parabola_is_estimated_exactly_at_any_spacing() {
    let mut settings = gantry(Position);
    for spacing in [1, 5, 32] {
        settings.joints[1].estimation.spacing = spacing;
        assert_all_near(estimate(&settings, |t| 0.3 + 0.7 * t - 1.5 * t * t), [0.3, 0.7, -3.0]);
    }
}

#[test]
fn an_estimate_is_held_to_the_limits() {
    let settings = gantry(Position);
    assert_all_near(estimate(&settings, |t| -1.7 * t), [0.0, -1.5, 0.0]);
    // The last cycle's mean speed is -0.03, to which half a cycle at the limit adds 0.02.
    assert_all_near(estimate(&settings, |t| 3.0 * t * t), [0.0, -0.01, 4.0]);
}

#[test]
fn after_a_step_in_acceleration_the_speed_stays_near_that_of_the_last_cycle() {
    let mut settings = coarse();
    settings.joints[1].estimation.spacing = 20;
    // It has cruised for 0.1 s, after 4 m/s². The parabola has it 0.15 m/s faster than it is.
    let [_, v, _] = estimate(&settings, |t| 0.5 * t + 2.0 * (t + 0.1).min(0.0).powi(2));
    assert_all_near([v], [0.5 + 4.0 * 0.005 + 2.0 * COUNT / 0.01]);
}

#[test]
fn the_spacing_of_an_estimate_balances_noise_against_jerk() {
    let mut joint = gantry(Position).joints[0];
    let mut figures = |job_jerk, noise| {
        joint.job.jerk = job_jerk;
        let it = Estimation::new(&joint.job, &joint.hard, noise, 0.01);
        [it.spacing as f64, it.speed_uncertainty, it.acceleration_uncertainty]
    };
    // The cube root of 0.004 / 30 is 51 ms, and that of 0.004 / 50 is 43 ms.
    assert_all_near(figures(30.0, 1e-3), [6.0, 0.004 / 0.06 + 0.036, 0.004 / 0.0036 + 1.8]);
    assert_all_near(figures(f64::INFINITY, 1e-3), [5.0, 0.08 + 0.15, 1.6 + 6.0]);
    assert_eq!([figures(30.0, 0.0)[0], figures(30.0, 1.0)[0]], [1.0, 32.0]);
}
