//! Zones that an input switches on and off.

use armwarden_dynamics::geometry::{Obstacle, Region, Zone};
use armwarden_kernel::{
    ControlMode::Position, Fault, IndexSet, Limit, SafetyInput, Settings, SlowZone, Violation,
};
use nalgebra::{Isometry3, Vector3};

use crate::arms::{self, BODY_RADIUS, ceiling, gantry, wall};
use crate::bench::{Bench, Channels, HIGH, LOW, SPLIT, STALE, Verifier};
use crate::expect::{OVERSHOOT, assert_edge, assert_near, between_samples};

const ZONE: IndexSet = IndexSet(1 << 1);

/// Zone 0 is a ceiling that always holds, and that the tool would touch at z = 1. Zone 1 is switched.
fn with_zone(zone: Zone) -> Settings {
    let mut settings = gantry(Position);
    arms::keep_out(&mut settings, &[ceiling(1.0625), zone]);
    arms::make_switched(&mut settings, ZONE);
    settings
}

/// The tool would touch the switched zone at this `x`.
fn before_a_wall(x: f64) -> Settings {
    with_zone(wall(x + BODY_RADIUS))
}

/// Input 0 switches the zone on unless it is high, as it is.
fn switched_off(bench: Bench) -> Bench {
    bench.wired(&[(SafetyInput { zones_while_low: ZONE, ..SafetyInput::default() }, HIGH)])
}

/// What a copy of the bench latches for, if the zone is switched on.
fn switch_on(bench: &Bench) -> Result<(), Violation> {
    bench.fault_after(|it| it.inputs.channels[0] = LOW).map_err(|fault| match fault {
        Fault::OutsideLimits(violation) if violation.zone() == ZONE => violation,
        _ => panic!("{fault:?}"),
    })
}

#[test]
fn a_zone_is_off_only_at_the_level_that_says_so() {
    let [first, second, both] =
        [&[3][..], &[40], &[3, 40]].map(|it| it.iter().copied().collect::<IndexSet>());
    let input = SafetyInput { zones_while_low: first, zones_while_high: second, ..SafetyInput::default() };
    let mut bench = Bench::standing(gantry(Position), &[]).wired(&[(input, HIGH)]);
    // The second cycle of differing channels is a discrepancy.
    for (channels, zones) in
        [(HIGH, second), (STALE, both), (SPLIT, both), (SPLIT, both), (HIGH, both), (LOW, first)]
    {
        bench.signal(0, &[channels]);
        assert_eq!(bench.kernel.safeguards().zones, zones, "{channels:?}");
    }
}

#[test]
fn a_zone_is_on_while_any_of_its_inputs_has_it_on() {
    let is_on = |channels: [Channels; 3]| {
        let while_low = SafetyInput { zones_while_low: ZONE, ..SafetyInput::default() };
        let while_high = SafetyInput { zones_while_high: ZONE, ..SafetyInput::default() };
        let inputs = [(while_low, channels[0]), (while_low, channels[1]), (while_high, channels[2])];
        Bench::standing(gantry(Position), &[]).wired(&inputs).kernel.safeguards().zones == ZONE
    };
    let cases = [[HIGH, HIGH, LOW], [LOW, HIGH, LOW], [LOW, LOW, LOW], [HIGH, HIGH, HIGH], [HIGH, LOW, HIGH]];
    assert_eq!(cases.map(is_on), [false, true, true, true, true]);
}

#[test]
fn a_keep_out_zone_holds_only_while_it_is_on() {
    let mut verifier = Verifier::new(before_a_wall(1.0));
    for watched in [IndexSet::default(), ZONE] {
        (verifier.settings.safeguards.watched, verifier.zones) = (watched, IndexSet::ALL.without(ZONE));
        assert!(verifier.verify(&[[1.2, 0.0, 0.0]]).is_ok());
        let refusal = assert_edge(0.96, 1e-6, |z| verifier.verify(&[[1.2, 0.0, 0.0], [z, 0.0, 0.0]]));
        assert_eq!(refusal.zone(), IndexSet::only(0));
        verifier.zones = ZONE;
        let refusal = assert_edge(0.96, 1e-6, |x| verifier.verify(&[[x, 0.0, 0.0]]));
        assert_eq!(refusal.limit, Limit::Clearance { body: 1, obstacle: Obstacle::Zone(1) });
    }
}

#[test]
fn a_keep_in_zone_holds_only_while_it_is_on() {
    let mut settings = gantry(Position);
    arms::keep_out(&mut settings, &[ceiling(1.0625)]);
    let cube = Zone::new(Region::Box { size: [2.0 + 2.0 * BODY_RADIUS; 3] }, Isometry3::identity());
    settings.workspace.collision[0].as_mut().unwrap().add_zone(cube, true, 0..2);
    arms::make_switched(&mut settings, ZONE);
    let verifier = Verifier { zones: ZONE, ..Verifier::new(settings.clone()) };
    assert_edge(0.96, 1e-6, |x| verifier.verify(&[[x, 0.0, 0.0]]));
    assert_edge(0.96, 1e-6, |x| switch_on(&switched_off(Bench::standing(settings.clone(), &[x]))));
    assert!(switched_off(Bench::moving(settings, &[[1.1, 0.3, 0.0]])).go_on().refusal.is_none());
}

#[test]
fn a_slow_zone_holds_only_while_it_is_on_and_latches_nothing() {
    let mut settings = gantry(Position);
    settings.workspace.slow_zones.push(SlowZone {
        zone: wall(0.0),
        speed: 0.3 * OVERSHOOT,
        switched: Some(1),
    });
    let mut verifier = Verifier { zones: ZONE, ..Verifier::new(settings.clone()) };
    assert_edge(0.3, 1e-4, |v| verifier.verify(&[[0.5, v, 0.0]]));
    // With a limit of its own, the tool's speed is checked though the zone is off.
    (verifier.zones, verifier.settings.workspace.points[0].speed) = (IndexSet::ALL.without(ZONE), OVERSHOOT);
    assert_edge(1.0, 1e-4, |v| verifier.verify(&[[0.5, v, 0.0]]));

    let mut bench = switched_off(Bench::moving(settings, &[[0.5, 1.0, 0.0]]));
    assert_eq!(bench.go_on().refusal, None);
    (bench.inputs.channels[0], bench.proposal.slows_on_path) = (LOW, true);
    assert_eq!(
        (bench.go_on().refusal.map(|it| it.limit), bench.kernel.latch()),
        (Some(Limit::ToolSpeed), None)
    );
}

#[test]
fn a_zone_that_is_switched_on_within_the_margin_of_an_arm_at_rest_latches() {
    assert_edge(0.96, 1e-6, |x| switch_on(&switched_off(Bench::standing(before_a_wall(1.0), &[x]))));
}

#[test]
fn that_margin_does_not_depend_on_how_fast_the_arm_once_was() {
    assert_edge(0.252 + 0.04, -1e-6, |x| {
        let mut bench = switched_off(Bench::moving(before_a_wall(x), &[[0.0, 1.2, 0.0]]));
        bench.run(100);
        switch_on(&bench)
    });
}

#[test]
fn a_zone_that_is_switched_on_in_the_way_of_the_stop_latches() {
    let (stop, run_on, tracking) = (0.012 + 0.24, 0.06, 0.04 + 0.04 * 0.44);
    // Twenty cycles into the stop, its end is where it was, and the samples of its rest lie closer together.
    for (cycles, left) in [(0, 0.4), (20, 0.2)] {
        assert_edge(stop + run_on + tracking + between_samples(left), -1e-6, |x| {
            let mut bench = switched_off(Bench::moving(before_a_wall(x), &[[0.0, 1.2, 0.0]]));
            bench.run(cycles);
            switch_on(&bench)
        });
    }
}

#[test]
fn a_zone_that_is_switched_on_where_the_stop_has_been_does_not() {
    // Ten cycles into the stop, the slide is at 1 m/s.
    let (sent, tracking, half_a_cycle) = (0.012 + 0.12 - 0.04 / 6.0, 0.04 + 0.04 * 0.44, 0.005);
    assert_edge(sent - half_a_cycle - tracking - BODY_RADIUS - 0.01, 1e-6, |x| {
        let post = arms::ball(x * Vector3::x(), 0.01);
        let mut bench = switched_off(Bench::moving(with_zone(post), &[[0.0, 1.2, 0.0]]));
        bench.run(10);
        switch_on(&bench)
    });
}

#[test]
fn someone_who_comes_near_in_the_same_cycle_does_not_hide_the_zone() {
    let mut bench = switched_off(Bench::standing(before_a_wall(1.0), &[0.98]));
    arms::track(&mut bench.settings);
    bench.inputs.sighting = Some(arms::sighting(Vector3::x(), 0.25, 0.0));
    assert_near(switch_on(&bench).unwrap_err().value, 0.02);
}

#[test]
fn only_the_zone_that_is_switched_on_latches() {
    let mut bench = switched_off(Bench::standing(before_a_wall(1.0), &[]));
    bench
        .settings
        .safeguards
        .inputs
        .push(SafetyInput { zones_while_low: IndexSet::only(0), ..SafetyInput::default() });
    bench.signal(1, &[LOW]);
    // The ceiling, which always holds or has long been on, is brought within the margin, as rounding might.
    for switched in [ZONE, IndexSet::ALL] {
        arms::keep_out(&mut bench.settings, &[ceiling(0.1), wall(1.0)]);
        arms::make_switched(&mut bench.settings, switched);
        assert_eq!(switch_on(&bench), Ok(()));
    }
}

#[test]
fn a_zone_that_is_switched_on_does_not_clear_or_replace_the_latch() {
    for x in [0.0, 1.1] {
        let mut bench = switched_off(Bench::standing(before_a_wall(1.0), &[x]));
        bench.proposal.shut_down = true;
        bench.step();
        bench.proposal.shut_down = false;
        bench.signal(0, &[LOW]);
        assert_eq!(bench.kernel.latch(), Some(Fault::Requested));
    }
}

#[test]
fn a_zone_that_is_switched_on_while_the_drives_are_polled_is_not_missed() {
    for (x, latch) in [(0.3, Some(Fault::Stalled)), (0.6, None)] {
        let settings = Settings { watchdog: 0.08, ..before_a_wall(x) };
        let mut bench = switched_off(Bench::moving(settings, &[[0.0, 1.2, 0.0]]));
        (bench.inputs.missed, bench.inputs.channels[0]) = (3, LOW);
        assert!(bench.go_on().polls);
        bench.step();
        assert_eq!(bench.kernel.latch(), latch);
    }
}

#[test]
fn a_zone_that_is_switched_on_around_an_arm_without_power_latches_at_its_next_start() {
    let mut bench = switched_off(Bench::standing(before_a_wall(1.0), &[1.1]));
    bench.proposal.enable = [false; _];
    bench.count(|it| it.signal(0, &[HIGH]).is_none() && it.kernel.is_unpowered());
    bench.signal(0, &[LOW; 3]);
    assert_eq!(bench.kernel.latch(), None);
    bench.proposal.enable = [true; _];
    bench.run(3);
    assert!(matches!(bench.kernel.latch(), Some(Fault::OutsideLimits(it)) if it.zone() == ZONE));
}

#[test]
fn a_body_that_is_measured_in_a_zone_latches_only_while_that_is_on() {
    let mut bench = switched_off(Bench::standing(before_a_wall(1.0), &[]));
    for (channels, latches) in [(HIGH, false), (LOW, true)] {
        bench.signal(0, &[channels]);
        assert_eq!(
            bench.fault_after(|it| it.settings.workspace = before_a_wall(-0.1).workspace).is_err(),
            latches
        );
    }
}

/// The zone was switched on with the tool 0.1 m inside, and the operator has reset the latch.
fn reset_in_the_zone() -> Bench {
    let mut bench = switched_off(Bench::standing(before_a_wall(1.0), &[1.1]));
    bench.signal(0, &[LOW; 20]);
    assert!(matches!(bench.kernel.latch(), Some(Fault::OutsideLimits(_))));
    bench.inputs.operator.reset = true;
    bench.run(10);
    assert!(bench.kernel.is_ready());
    bench
}

#[test]
fn after_the_reset_the_arm_may_only_back_out_and_at_reduced_speed() {
    let first_refusal = |acceleration| {
        let mut bench = reset_in_the_zone();
        let mut planned = bench.kernel.sent()[0];
        (0..100)
            .find_map(|_| bench.accelerate(&mut planned, acceleration).refusal)
            .map(|it| (it, planned))
            .unwrap()
    };
    let (inward, planned) = first_refusal(0.2);
    assert!(inward.zone() == ZONE && planned.q < 1.112, "{inward:?}, {planned:?}");
    let (outward, planned) = first_refusal(-0.5);
    assert!(outward.limit == Limit::ToolSpeed && outward.zone().is_empty(), "{outward:?}");
    assert!(planned.q < 1.05, "{planned:?}");
}

#[test]
fn that_allowance_ends_when_the_zone_is_switched_off() {
    let mut bench = reset_in_the_zone();
    bench.signal(0, &[HIGH]);
    assert_near(switch_on(&bench).unwrap_err().value, -0.1);
}
