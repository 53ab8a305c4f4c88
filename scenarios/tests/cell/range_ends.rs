//! A job whose range ends where the machine's does, as with a home pose that is folded against the stops.

use armwarden_canbridge::family::{Goal, Target};
use armwarden_canbridge::mit::Order;
use armwarden_config::{Cell, ControlMode, Joint};
use armwarden_dynamics::{Impedance, Joints};
use armwarden_supervisor::{Event, Mode};

use crate::bench::Bench;
use crate::every_mode;

const START: f64 = 0.4;
/// Where both ranges of the first and the fifth joint end.
const END: f64 = 0.1;
const SHORTENED: [usize; 2] = [0, 4];

/// Enabled at `pose` in every joint, in a copy of `cell` with those ranges.
fn bench(cell: &Cell, pose: f64) -> Bench {
    let mut bench = cold(cell, pose);
    bench.enable();
    bench
}

fn cold(cell: &Cell, pose: f64) -> Bench {
    let mut toml: toml::Table = cell.source.toml.parse().unwrap();
    for (joint, limits) in SHORTENED.into_iter().flat_map(|joint| [(joint, "job"), (joint, "hard")]) {
        toml["joint"][joint][limits].as_table_mut().unwrap().insert("lower".into(), END.into());
    }
    let source = armwarden_config::Source { toml: toml.to_string(), ..cell.source.clone() };
    let pose: Joints = std::array::from_fn(|j| if j < 7 { pose } else { 0.0 });
    Bench::cold_at(&Cell::from_source(source).unwrap(), true, pose)
}

/// Assert that no fault was found, and that the shortened joints stand just short of their ends, and the others at theirs.
#[track_caller]
fn assert_waits(bench: &Bench) {
    assert_eq!((bench.cause(), bench.violations()), (None, 0), "{:#?}", bench.log());
    assert!(bench.plant.ruling().breach.is_none(), "{:?}", bench.plant.ruling().breach);
    for (j, joint) in bench.cell.joints.iter().enumerate() {
        let (error, off) = (joint.drive.following_error, bench.pose()[j] - END);
        let expected = if SHORTENED.contains(&j) { 0.0..2.0 * error } else { -error..error };
        assert!(expected.contains(&off), "joint {j} is {off} from the end");
    }
}

/// Torques do not say where their planner wants to be, so they cannot be held back.
#[test]
fn a_move_to_the_very_end_stops_short_and_waits_and_the_next_one_is_followed() {
    for cell in every_mode().filter(|cell| cell.control_mode() != ControlMode::Torque) {
        for seconds in [1.7, 6.0] {
            let mut bench = bench(&cell, START);
            bench.swing(END - START, seconds);
            bench.run(seconds + 2.0);
            assert_waits(&bench);
            bench.swing(START - END, 2.0);
            bench.run(3.0);
            assert_eq!((bench.mode(), bench.violations()), (Mode::Running, 0), "{:#?}", bench.log());
            assert!((bench.pose()[0] - START).abs() < 0.01);
        }
    }
}

#[test]
fn a_planner_that_still_believes_in_its_home_pose_may_enable_again() {
    let mut bench = bench(&crate::heavy7(), START);
    bench.swing(END - START, 2.0);
    bench.run(3.0);
    for _ in 0..3 {
        bench.want(Goal::Disabled, 0.6);
        bench.enable();
        bench.run(0.5);
        assert_waits(&bench);
    }
}

#[test]
fn a_move_past_the_end_is_still_a_violation() {
    for cell in every_mode() {
        let mut bench = bench(&cell, START);
        bench.swing(END - START - 0.04, 3.0);
        bench.run(4.0);
        assert_eq!(bench.mode(), Mode::Latched);
        assert!(SHORTENED.iter().all(|&j| bench.pose()[j] > END));
    }
}

#[test]
fn a_far_first_target_at_the_very_end_is_approached() {
    let heavy7 = crate::edited(crate::heavy7(), "# approach-speed", "approach-speed");
    for cell in [heavy7, crate::openarm()] {
        let mut bench = cold(&cell, START);
        let weights = cell.model.gravity(&[END; _]);
        bench.tamper(move |mut frame| {
            for (Joint { drive, .. }, effort) in cell.joints.iter().zip(weights) {
                let effort = drive.encode(&Impedance { effort, ..Impedance::default() }).effort;
                let position = drive.counts(END);
                match Order::parse(&frame) {
                    _ if frame.id == 0x200 + u32::from(drive.node) => {
                        frame.data[2..6].copy_from_slice(&position.to_le_bytes());
                    }
                    Some((node, Order::Follow(target))) if drive.spring.is_some() && node == drive.node => {
                        frame = Order::Follow(Target { position, effort, ..target }).frame(node, true);
                    }
                    _ => {}
                }
            }
            vec![frame]
        });
        bench.want(Goal::Enabled, 8.0);
        assert!(bench.events.contains(&Event::Mode(Mode::Approaching)));
        assert_ne!(bench.mode(), Mode::Approaching);
        assert_waits(&bench);
    }
}
