//! CiA 402 profile position, which the proxy nodes serve in a cell that takes targets.

use armwarden_config::Cell;
use armwarden_supervisor::settings::PlannerInput;
use armwarden_supervisor::{Cause, Mode};

use crate::bench::Bench;
use crate::heavy7;

/// Bits of the controlword, and of the statusword.
const IMMEDIATELY: u16 = 1 << 5;
const RELATIVE: u16 = 1 << 6;
const HALT: u16 = 1 << 8;
const REACHED: u32 = 1 << 10;
const ACKNOWLEDGED: u32 = 1 << 12;

/// Enabled by a master that uses nothing but SDOs.
fn enabled(mut cell: Cell) -> Bench {
    cell.planner.input = PlannerInput::Targets;
    let mut bench = Bench::cold(&cell, true);
    bench.run(0.5);
    assert_eq!(bench.read(1, 0x6502, 0) & 1, 1);
    for controlword in [0x06u16, 0x07, 0x0F] {
        (1..=7).for_each(|node| {
            bench.write(node, 0x6060, 0, 1i8).and(bench.write(node, 0x6040, 0, controlword)).unwrap()
        });
        bench.run(0.3);
    }
    assert_eq!((bench.mode(), status(&mut bench)), (Mode::Running, REACHED));
    bench
}

fn status(bench: &mut Bench) -> u32 {
    bench.read(1, 0x6041, 0) & (REACHED | ACKNOWLEDGED)
}

fn counts(bench: &Bench, angle: f64) -> i32 {
    bench.cell.joints[0].drive.counts(angle)
}

/// The whole handshake, for the first joint.
fn set_point(bench: &mut Bench, angle: f64, flags: u16) {
    bench.write(1, 0x607A, 0, counts(bench, angle)).and(bench.write(1, 0x6040, 0, 0x1F | flags)).unwrap();
    assert_eq!(status(bench), ACKNOWLEDGED);
    bench.write(1, 0x6040, 0, 0x0Fu16).unwrap();
    bench.cycle();
}

/// Gives the first joint's angle in each cycle until its target is reached.
fn arrive(bench: &mut Bench) -> Vec<f64> {
    let mut angles = Vec::new();
    while status(bench) != REACHED {
        bench.cycle();
        angles.push(bench.pose()[0]);
        assert!(angles.len() < 5000, "{:#?}", bench.log());
    }
    assert_eq!(bench.plant.ruling().breach, None);
    angles
}

fn most(angles: &[f64]) -> f64 {
    angles.iter().copied().fold(f64::MIN, f64::max)
}

#[test]
fn a_move_keeps_the_masters_profile_and_ends_on_its_set_point() {
    let mut bench = enabled(heavy7());
    let (start, drive) = (bench.pose()[0], bench.cell.joints[0].drive);
    bench.write(1, 0x6081, 0, drive.speed_counts(0.25) as u32).unwrap();
    bench.write(1, 0x6083, 0, drive.speed_counts(0.5) as u32).unwrap();
    set_point(&mut bench, 1.0, RELATIVE);
    let angles = arrive(&mut bench);
    // 4 s at that speed, and half a second for the ramps.
    assert!((4.5..4.9).contains(&(0.004 * angles.len() as f64)), "{}", angles.len());
    assert!((most(&angles) - start - 1.0).abs() < 1e-3 && bench.violations() == 0);
}

#[test]
fn a_set_point_waits_for_the_one_before_unless_it_is_immediate() {
    for (flags, turns_at) in [(0, 0.999..1.001), (IMMEDIATELY, 0.5..0.9)] {
        let mut bench = enabled(heavy7());
        set_point(&mut bench, 1.0, 0);
        bench.run(0.5);
        set_point(&mut bench, -0.2, flags);
        assert_eq!(status(&mut bench) == ACKNOWLEDGED, flags == 0);
        let angles = arrive(&mut bench);
        assert!(
            turns_at.contains(&most(&angles)) && (bench.pose()[0] + 0.2).abs() < 1e-3,
            "{}",
            most(&angles)
        );
    }
}

#[test]
fn a_halt_interrupts_a_move() {
    let mut bench = enabled(heavy7());
    set_point(&mut bench, 1.5, 0);
    bench.run(0.6);
    bench.write(1, 0x6040, 0, 0x0F | HALT).unwrap();
    assert!(most(&arrive(&mut bench)) < 1.0);
    bench.write(1, 0x6040, 0, 0x0Fu16).unwrap();
    assert!((most(&arrive(&mut bench)) - 1.5).abs() < 1e-3);
}

#[test]
fn set_points_beyond_the_range_are_held_through_and_the_fifth_shuts_the_arm_down() {
    for count in [4, 5] {
        let mut bench = enabled(heavy7());
        set_point(&mut bench, 1.0, 0);
        bench.run(0.6);
        (0..count).for_each(|n| set_point(&mut bench, 10.0 + f64::from(n), IMMEDIATELY));
        bench.run(4.0);
        assert_eq!(bench.cause().as_ref().map(Cause::name), (count == 5).then_some("violations-in-a-row"));
        assert_eq!((bench.pose()[0] - 1.0).abs() < 1e-3, count == 4);
        assert_eq!(bench.plant.ruling().breach, None);
    }
}
