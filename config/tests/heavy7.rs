//! The preset is the paper's arm, and its drives can do what its limits ask.

use std::time::Duration;

use armwarden_config::{Cell, PRESETS, Source};
use armwarden_dynamics::Joints;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn heavy7() -> Cell {
    Cell::load("heavy7").unwrap()
}

#[test]
fn every_preset_loads_and_only_openarm_leaves_something_to_note() {
    for name in PRESETS {
        // It has no brakes, and its driver keeps to no jerk.
        assert_eq!(Cell::load(name).unwrap().notes().len(), if *name == "openarm" { 2 } else { 0 });
    }
}

#[test]
fn it_weighs_and_reaches_what_the_paper_says() {
    let cell = heavy7();
    assert_eq!(cell.model.bodies().iter().map(|body| body.mass).sum::<f64>(), 3379.0);
    assert_eq!(cell.home(), Joints::default());
    let tool = cell.model.link_pose(cell.model.link(&cell.tip).unwrap(), &cell.home());
    assert!((tool.translation.vector - nalgebra::vector![2.5, 0.0, 0.1]).norm() < 1e-12);
    // The sum of mass times reach over the paper's links 2 to 7, in kg m.
    assert!((cell.model.gravity(&cell.home())[1] - 3218.0 * 9.81).abs() < 1e-6);
}

#[test]
fn it_has_room_to_hold_and_to_brake() {
    for joint in &heavy7().joints {
        let (job, hard) = (joint.job, joint.hard);
        let ratios = [hard.speed / job.speed, hard.acceleration / job.acceleration, hard.jerk / job.jerk];
        assert!(ratios.iter().zip([1.1, 1.5, 3.0]).all(|(ratio, wanted)| (ratio - wanted).abs() < 1e-12));
        assert_eq!(joint.drive.brake_time, Some(Duration::from_millis(80)));
    }
}

#[test]
fn braking_from_any_legal_state_takes_60_to_80_percent_of_each_effort() {
    let cell = heavy7();
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let mut peaks = [0.0_f64; 7];
    for _ in 0..300_000 {
        let [mut q, mut v, mut a] = [Joints::default(); 3];
        for (i, joint) in cell.joints.iter().enumerate() {
            q[i] = random.random_range(joint.job.lower..joint.job.upper);
            // Most speeds are at their limit, where the worst cases are.
            v[i] = joint.job.speed * random.random_range(-4.0..4.0_f64).clamp(-1.0, 1.0);
            a[i] = joint.hard.acceleration * if random.random() { 1.0 } else { -1.0 };
        }
        for ((peak, torque), joint) in peaks.iter_mut().zip(cell.model.inverse(&q, &v, &a)).zip(&cell.joints)
        {
            *peak = peak.max(torque.abs() / joint.effort);
        }
    }
    assert!(peaks.iter().all(|peak| (0.6..0.8).contains(peak)), "{peaks:?}");
}

#[test]
fn the_settings_that_are_written_out_are_the_defaults() {
    let bare = Cell::load(concat!(env!("CARGO_MANIFEST_DIR"), "/presets/heavy7")).unwrap();
    assert!(!bare.source.toml.contains("[guard]"));
    assert_eq!(bare.fingerprint(), Cell::load("heavy7-job").unwrap().fingerprint());
    assert_eq!(bare.without_job().fingerprint(), heavy7().fingerprint());
}

#[test]
fn the_defaults_follow_the_cycle() {
    let source = heavy7().source;
    for (cycle, expected) in
        [(4, [6, 100, 20, 100, 20]), (20, [30, 100, 100, 100, 68]), (50, [75, 250, 250, 250, 158])]
    {
        let toml = source.toml.replace("cycle-ms = 4", &format!("cycle-ms = {cycle}"));
        let armwarden_supervisor::CellSettings { planner, drives, joints, .. } =
            Cell::from_source(Source { toml, ..source.clone() }).unwrap().settings;
        let times =
            [planner.buffer, planner.silence, drives.watchdog, drives.feedback_timeout, joints[0].drive.lag];
        assert_eq!(times, expected.map(Duration::from_millis));
    }
}

#[test]
fn a_cycle_that_is_too_long_to_stop_the_arm_by_torques_is_refused() {
    let source = Cell::preset("heavy7").unwrap().source;
    let at = |ms: &str| {
        let toml = source.toml.replace("mode = \"csp\"", "mode = \"cst\"").replace("cycle-ms = 4", ms);
        Cell::from_source(armwarden_config::Source { toml, ..source.clone() })
    };
    assert!(at("cycle-ms = 10").is_ok());
    assert!(at("cycle-ms = 20").unwrap_err().to_string().contains("at most 10 ms"));
}
