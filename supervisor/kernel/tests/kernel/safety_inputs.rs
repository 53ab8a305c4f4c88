//! The safety inputs: their levels, the protective stop and its restart, reduced speed, and the enabling switch.

use armwarden_kernel::ProtectiveStop::{AwaitingRestart, Input};
use armwarden_kernel::{
    ControlMode::*, IndexSet, InputFunction, Level, Limit, MAX_INPUTS, PowerCommand, SafetyInput,
};

use crate::arms::gantry;
use crate::bench::{Bench, Channels, DOOR, HIGH, LOW, SPLIT, STALE, input};
use crate::expect::assert_near;

const CURTAIN: InputFunction = InputFunction::ProtectiveStop { restarts_itself: true };
/// It overrides input 0.
const SWITCH: InputFunction = InputFunction::EnablingSwitch { overrides: IndexSet(1) };
const NOT_HIGH: [Channels; 4] = [LOW, SPLIT, Some([false, true]), STALE];

fn standing(functions: &[(InputFunction, Channels)]) -> Bench {
    let inputs = Vec::from_iter(functions.iter().map(|&(function, channels)| (input(function), channels)));
    Bench::standing(gantry(Position), &[]).wired(&inputs)
}

/// The door, which is input 0, has been opened and closed. Input 1 has this `function`, and is low.
fn awaiting_restart(function: InputFunction) -> Bench {
    let mut bench = standing(&[(DOOR, HIGH), (function, LOW)]);
    assert_eq!(bench.signal(0, &[LOW, HIGH]), Some(AwaitingRestart));
    bench
}

fn levels(channels: &[Channels]) -> Vec<Level> {
    let mut bench = standing(&[(DOOR, HIGH)]);
    let next = |&channels| {
        bench.signal(0, &[channels]);
        bench.kernel.safeguards().levels[0]
    };
    channels.iter().map(next).collect()
}

#[test]
fn channels_may_differ_for_the_discrepancy_time() {
    use Level::*;
    let changing = [Changing(1), Changing(2), Changing(3)];
    for (last, level) in [(HIGH, High), (LOW, Low), (STALE, Stale), (SPLIT, Discrepant)] {
        let found = levels(&[SPLIT, Some([false, true]), SPLIT, last]);
        assert_eq!((&found[..3], found[3]), (&changing[..], level));
    }
    assert_eq!(levels(&[SPLIT, SPLIT, HIGH, SPLIT])[3], Changing(1));
    assert_eq!(levels(&[STALE, SPLIT, STALE, HIGH, LOW]), [Stale, Changing(1), Stale, High, Low]);
}

#[test]
fn a_discrepancy_lasts_until_both_channels_are_low() {
    let found = levels(&[SPLIT, SPLIT, SPLIT, SPLIT, HIGH, STALE, HIGH, SPLIT, LOW, HIGH]);
    assert_eq!((&found[3..8], &found[8..]), (&[Level::Discrepant; 5][..], &[Level::Low, Level::High][..]));
}

#[test]
fn a_door_that_is_not_high_brakes_the_arm_in_that_cycle_and_latches_nothing() {
    for (mode, channels) in [Position, Velocity].into_iter().flat_map(|mode| NOT_HIGH.map(|it| (mode, it))) {
        let mut bench = Bench::moving(gantry(mode), &[[0.0, 1.2, 0.0]]).wired(&[(input(DOOR), HIGH)]);
        bench.inputs.channels[0] = channels;
        assert_eq!((bench.go_on().refusal, bench.protective_stop()), (None, Some(Input(0))));
        assert_near(bench.kernel.sent()[0].a, -0.4);
        bench.count(|it| it.go_on().axes[0].power == PowerCommand::Enable && it.kernel.has_stopped());
        assert_near(bench.kernel.sent()[0].q, 0.012 + 0.24);
        assert!(bench.kernel.is_ready());
    }
}

#[test]
fn the_first_input_that_is_not_high_is_named() {
    let mut bench = standing(&[(DOOR, HIGH); MAX_INPUTS]);
    assert_eq!(bench.protective_stop(), None);
    (0..MAX_INPUTS).rev().for_each(|number| assert_eq!(bench.signal(number, &[LOW]), Some(Input(number))));
}

#[test]
fn at_power_on_no_drive_is_enabled_before_the_operators_restart() {
    let mut bench = Bench::unpowered(gantry(Position), &[]);
    bench.settings.safeguards.inputs.push(input(DOOR));
    for (channels, stop) in [(STALE, Input(0)), (HIGH, AwaitingRestart)] {
        bench.inputs.channels[0] = channels;
        (0..10).for_each(|_| assert_eq!(bench.powers(), [PowerCommand::Off; 2]));
        assert_eq!(bench.protective_stop(), Some(stop));
    }
    bench.inputs.operator.restart = true;
    assert_eq!(bench.powers(), [PowerCommand::Enable; 2]);
}

#[test]
fn a_restart_counts_only_once_the_door_is_closed() {
    for channels in NOT_HIGH {
        let mut bench = standing(&[(DOOR, HIGH)]);
        assert_eq!([bench.signal(0, &[channels]), bench.restart()], [Some(Input(0)); 2]);
        assert_eq!(bench.signal(0, &[HIGH; 5]), Some(AwaitingRestart));
        assert_eq!([bench.restart(), bench.signal(0, &[HIGH; 5])], [None; 2]);
    }
}

#[test]
fn the_arm_moves_again_only_after_the_restart() {
    let mut bench = awaiting_restart(InputFunction::Restart);
    let mut planned = bench.kernel.sent()[0];
    bench.accelerate(&mut planned.clone(), 1.0);
    assert_eq!(bench.kernel.sent()[0].q, 0.0);
    bench.inputs.operator.restart = true;
    bench.accelerate(&mut planned, 1.0);
    assert!(planned.q > 0.0 && bench.kernel.sent()[0].q == planned.q);
}

#[test]
fn a_reset_is_no_restart() {
    let mut bench = awaiting_restart(InputFunction::Restart);
    bench.proposal.shut_down = true;
    bench.run(20);
    (bench.proposal.shut_down, bench.inputs.operator.reset) = (false, true);
    (0..10).for_each(|_| assert_eq!(bench.powers(), [PowerCommand::Off; 2]));
    assert_eq!((bench.kernel.latch(), bench.protective_stop()), (None, Some(AwaitingRestart)));
}

#[test]
fn a_stop_that_restarts_itself_ends_no_other() {
    let mut bench = standing(&[(DOOR, HIGH), (CURTAIN, HIGH)]);
    assert_eq!([LOW, HIGH].map(|it| bench.signal(1, &[it])), [Some(Input(1)), None]);
    bench.signal(0, &[LOW, HIGH]);
    assert_eq!([LOW, HIGH].map(|it| bench.signal(1, &[it])), [Some(Input(1)), Some(AwaitingRestart)]);
}

#[test]
fn a_restart_button_acts_when_it_is_released_and_only_once() {
    for (press, release) in [(&[HIGH][..], &[LOW][..]), (&[SPLIT, HIGH, HIGH, SPLIT, SPLIT], &[LOW, LOW])] {
        let mut bench = awaiting_restart(InputFunction::Restart);
        assert_eq!([press, release].map(|it| bench.signal(1, it)), [Some(AwaitingRestart), None]);
        assert_eq!(bench.signal(0, &[LOW, HIGH, HIGH]), Some(AwaitingRestart));
    }
}

#[test]
fn a_restart_button_that_is_stuck_or_faulty_gives_no_restart() {
    let faults: [&[Channels]; 5] = [
        &[HIGH; 300],
        &[SPLIT, LOW],
        &[STALE, LOW],
        &[HIGH, STALE, LOW],
        &[HIGH, SPLIT, SPLIT, SPLIT, SPLIT, LOW],
    ];
    for channels in faults {
        let mut bench = awaiting_restart(InputFunction::Restart);
        assert_eq!(bench.signal(1, channels), Some(AwaitingRestart), "{channels:?}");
    }
}

#[test]
fn a_restart_button_that_was_stuck_before_the_door_closed_gives_no_restart_when_its_wire_breaks() {
    for before in [HIGH, LOW] {
        let mut bench = standing(&[(DOOR, before), (InputFunction::Restart, LOW)]);
        bench.signal(1, &[HIGH]);
        bench.signal(0, &[LOW, HIGH, HIGH]);
        assert_eq!(bench.signal(1, &[LOW]), Some(AwaitingRestart));
        assert_eq!(bench.signal(1, &[HIGH, LOW]), None);
    }
}

#[test]
fn a_restart_button_must_be_seen_to_rise() {
    for before in [&[STALE][..], &[SPLIT; 4]] {
        let mut bench = awaiting_restart(InputFunction::Restart);
        bench.signal(1, before);
        assert_eq!(bench.signal(1, &[HIGH, SPLIT, HIGH, LOW]), Some(AwaitingRestart));
    }
}

#[test]
fn a_stop_that_restarts_itself_does_not_void_a_press() {
    let mut bench = standing(&[(DOOR, HIGH), (InputFunction::Restart, LOW), (CURTAIN, LOW)]);
    bench.signal(0, &[LOW, HIGH]);
    bench.signal(1, &[HIGH, LOW]);
    assert_eq!(bench.signal(2, &[HIGH]), None);
}

#[test]
fn a_reduced_speed_input_sets_that_unless_it_is_high() {
    let bench = Bench::moving(gantry(Position), &[[0.0, 0.3, 0.0]]);
    let bench = bench.wired(&[(input(InputFunction::ReducedSpeed), HIGH)]);
    let refusal = |channels, by_operator| {
        let mut bench = bench.clone();
        (bench.inputs.channels[0], bench.inputs.operator.reduced) = (channels, by_operator);
        let refusal = bench.go_on().refusal.map(|it| it.limit);
        assert_eq!((bench.kernel.safeguards().reduced, bench.protective_stop()), (refusal.is_some(), None));
        refusal
    };
    assert_eq!([false, true].map(|it| refusal(HIGH, it)), [None, Some(Limit::ToolSpeed)]);
    for by_operator in [false, true] {
        assert_eq!(NOT_HIGH.map(|it| refusal(it, by_operator)), [Some(Limit::ToolSpeed); 4]);
    }
}

#[test]
fn an_enabling_switch_lets_the_arm_move_with_the_door_open_at_reduced_speed() {
    let mut bench = standing(&[(DOOR, LOW), (SWITCH, LOW)]);
    assert!(!bench.kernel.safeguards().reduced);
    assert_eq!(bench.signal(1, &[SPLIT, HIGH]), None);
    let mut planned = bench.kernel.sent()[0];
    let refusal = (0..100).find_map(|_| bench.accelerate(&mut planned, 0.5).refusal).unwrap();
    assert_eq!((refusal.limit, refusal.bound), (Limit::ToolSpeed, 0.25));
    assert!((0.22..0.25).contains(&planned.v), "{planned:?}");
}

#[test]
fn the_stop_returns_as_soon_as_the_enabling_switch_is_not_high() {
    for channels in NOT_HIGH {
        let mut bench = standing(&[(DOOR, LOW), (SWITCH, LOW)]);
        assert_eq!([HIGH, HIGH, channels].map(|it| bench.signal(1, &[it])), [None, None, Some(Input(0))]);
    }
}

#[test]
fn an_enabling_switch_that_is_tied_down_overrides_nothing() {
    // That it was let go before this stop does not count.
    let mut bench = standing(&[(DOOR, HIGH), (SWITCH, LOW)]);
    assert_eq!(bench.signal(1, &[LOW, HIGH]), None);
    assert!(bench.kernel.safeguards().reduced);
    assert_eq!(bench.signal(0, &[LOW; 5]), Some(Input(0)));
    assert_eq!(
        [SPLIT, STALE, LOW].map(|it| bench.signal(1, &[it, HIGH])),
        [Some(Input(0)), Some(Input(0)), None]
    );
}

#[test]
fn to_let_the_enabling_switch_go_in_another_stop_does_not_count() {
    let mut bench = standing(&[(DOOR, HIGH), (SWITCH, LOW), (CURTAIN, LOW)]);
    bench.signal(1, &[LOW, HIGH]);
    bench.signal(0, &[LOW]);
    assert_eq!(bench.signal(2, &[HIGH]), Some(Input(0)));
}

#[test]
fn an_enabling_switch_that_was_stale_must_be_let_go_again() {
    let mut bench = standing(&[(DOOR, LOW), (SWITCH, LOW)]);
    assert_eq!(
        [bench.signal(1, &[HIGH, STALE, HIGH]), bench.signal(1, &[LOW, HIGH])],
        [Some(Input(0)), None]
    );
}

#[test]
fn an_enabling_switch_overrides_only_its_own_inputs() {
    let mut bench = standing(&[(DOOR, LOW), (SWITCH, LOW), (DOOR, HIGH)]);
    assert_eq!(bench.signal(1, &[HIGH]), None);
    assert_eq!([LOW, HIGH].map(|it| bench.signal(2, &[it])), [Some(Input(2)), Some(AwaitingRestart)]);
}

#[test]
fn either_of_two_enabling_switches_will_do_and_so_will_both() {
    let mut bench = standing(&[(DOOR, LOW), (SWITCH, LOW), (SWITCH, LOW)]);
    for (switch, channels) in [(1, HIGH), (2, HIGH), (1, LOW)] {
        assert_eq!((bench.signal(switch, &[channels]), bench.kernel.safeguards().reduced), (None, true));
    }
}

#[test]
fn there_is_no_restart_while_an_enabling_switch_is_held() {
    let mut bench = awaiting_restart(SWITCH);
    assert_eq!([bench.signal(1, &[HIGH]), bench.restart()], [None; 2]);
    assert_eq!([bench.signal(1, &[LOW]), bench.restart()], [Some(AwaitingRestart), None]);
}

#[test]
fn an_input_without_a_function_stops_and_slows_nothing() {
    let mut bench = Bench::standing(gantry(Position), &[]).wired(&[(SafetyInput::default(), HIGH)]);
    for channels in NOT_HIGH {
        assert_eq!((bench.signal(0, &[channels]), bench.kernel.safeguards().reduced), (None, false));
    }
}

#[test]
fn a_replay_goes_on_with_the_safeguards_that_it_is_given() {
    let restarted = standing(&[(DOOR, HIGH)]);
    let mut replay = Bench { kernel: Default::default(), ..restarted.clone() };
    assert_eq!(replay.signal(0, &[HIGH]), Some(AwaitingRestart));
    replay.kernel.resume_safeguards(restarted.kernel.safeguards().clone());
    assert_eq!(replay.signal(0, &[HIGH]), None);
}
