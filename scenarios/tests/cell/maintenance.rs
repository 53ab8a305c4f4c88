//! Homing and calibration, which the operator grants for a time.

use std::time::Duration;

use armwarden_canbridge::canopen::AbortCode;
use armwarden_canbridge::family::{Command, Denial, Goal};
use armwarden_canbridge::mit;
use armwarden_supervisor::{Cause, Mode, Order};

use crate::bench::Bench;
use crate::{edited, heavy7, openarm};

fn granted(mut bench: Bench, seconds: u64) -> Bench {
    bench.want(Goal::Disabled, 0.6);
    bench.order(Order::Maintain(Duration::from_secs(seconds)));
    assert_eq!(bench.mode(), Mode::Maintenance);
    bench
}

/// Has every drive search for home at this many counts a second.
fn home(speed: u32) -> Bench {
    let mut bench = granted(Bench::enabled(&heavy7(), true), 60);
    for node in 1..=7 {
        bench.write(node, 0x6098, 0, 17i8).and(bench.write(node, 0x6099, 1, speed)).unwrap();
    }
    for (started, seconds) in [(false, 0.5), (true, 2.0)] {
        bench.command = Some(Command { goal: Goal::Enabled, homing: Some(started), ..Command::default() });
        bench.run(seconds);
    }
    bench
}

#[test]
fn a_master_homes_the_drives_and_runs_again_after_the_operators_reset() {
    let mut bench = home(2000);
    assert_eq!((bench.cause(), bench.read(1, 0x6041, 0) & 0x3400), (None, 0x1400));
    assert!((bench.read(1, 0x6064, 0) as i32).abs() < 200, "it has a new zero");
    bench.want(Goal::Disabled, 0.6);
    bench.order(Order::Maintain(Duration::ZERO));
    assert_eq!((bench.mode(), bench.cause()), (Mode::Latched, Some(Cause::MaintenanceOver)));
    let pose = bench.pose();
    bench.order(Order::Reset);
    bench.want(Goal::Disabled, 0.3);
    bench.enable();
    assert!(bench.mode() == Mode::Running && bench.distance_from(pose) < 1e-3, "{:#?}", bench.log());
}

#[test]
fn a_homing_that_is_too_fast_is_stopped() {
    let bench = home(60_000);
    assert!(matches!(bench.cause(), Some(Cause::HomingTooFast { .. })), "{:#?}", bench.log());
    assert!(bench.is_still());
}

#[test]
fn it_is_not_granted_in_operation_and_moves_nothing_else_and_runs_out() {
    let mut bench = Bench::enabled(&heavy7(), true);
    bench.order(Order::Maintain(Duration::from_secs(3)));
    assert_eq!(bench.mode(), Mode::Running);
    let (pose, mut bench) = (bench.pose(), granted(bench, 3));
    assert_eq!(bench.write(1, 0x4602, 0, 1u8), Err(AbortCode::LOCAL_CONTROL));
    bench.enable();
    bench.get_up_to_speed();
    assert!(bench.distance_from(pose) < 2.0 * crate::BRAKE_SAG);
    bench.run(2.0);
    assert_eq!(bench.cause(), Some(Cause::MaintenanceOver));
    assert_eq!(bench.write(1, 0x607C, 0, 1), Err(AbortCode::LOCAL_CONTROL));
}

#[test]
fn neither_what_is_pinned_nor_a_makers_own_object_is_opened_by_it() {
    let pin = "pinned = [{ object = '607C:0', bytes = 4, value = 3 }]";
    let mut bench = granted(Bench::enabled(&edited(heavy7(), "mode = \"csp\"", pin), true), 60);
    assert_eq!((bench.write(1, 0x607C, 0, 3), bench.read(1, 0x607C, 0)), (Ok(()), 3));
    for index in [0x607C, 0x6072, 0x607E, 0x2000, 0x1011] {
        assert_eq!(bench.write(1, index, 0, 1), Err(AbortCode::LOCAL_CONTROL), "{index:04X}");
    }
}

#[test]
fn a_zero_is_set_only_on_an_arm_that_the_operator_has_let_go() {
    let zero = || mit::Order::SetZero.frame(1, true);
    let mut bench = granted(Bench::enabled(&openarm(), true), 60);
    bench.send(zero());
    assert!(bench.has_torque() && !bench.sent.contains(&zero()));
    assert_eq!(bench.denials(), [Denial::ZeroWhilePowered { node: 1 }]);
    bench.order(Order::Release);
    bench.run(0.1);
    bench.send(zero());
    assert!(!bench.has_torque() && bench.sent.contains(&zero()), "{:#?}", bench.log());
}
