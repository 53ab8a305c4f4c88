//! Drives with the quirks of real makers, and the profiles that allow for those.

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{Object, SdoReply, SdoRequest, Value};
use armwarden_canbridge::family::{DriveMode, Goal};
use armwarden_config::{Cell, Source};
use armwarden_scenarios::{Guarding, World};
use armwarden_supervisor::{Input, Memory, Mode, Order, Supervisor};

use crate::bench::Bench;
use crate::{checked, edited, heavy7, heavy7_in, openarm, room, script};

/// With a gear of 64 to 1.
const EPOS4: &str = "profile = 'maxon-epos4', counts-per-motor-turn = 16384";

/// `cell`, with these keys for every drive.
fn with(cell: Cell, keys: &str) -> Cell {
    let toml = cell.source.toml.replace("drive = { ", &format!("drive = {{ {keys}, "));
    Cell::from_source(Source { toml, ..cell.source }).unwrap()
}

/// The seconds that the arm takes to come to rest when the supervisor dies at speed.
fn own_stop(cell: &Cell) -> f64 {
    let mut bench = Bench::enabled(cell, true);
    bench.get_up_to_speed();
    assert_eq!((bench.violations(), bench.cause()), (0, None), "{:#?}", bench.log());
    assert!(bench.plant.mechanism().v()[0] > 0.3);
    // A drive that is given speeds keeps its last until its watchdog runs out.
    let since = bench.time();
    bench.frozen = true;
    while !bench.is_still() && bench.time() < since + 5.0 {
        bench.cycle();
    }
    bench.time() - since
}

/// What the first drive holds, read past the supervisor.
fn held(bench: &mut Bench, index: u16, sub: u8) -> i32 {
    let mut reply = None;
    let request = SdoRequest::Read(Object::new(index, sub)).frame(1);
    bench
        .plant
        .handle_frame(&request, &mut |frame| reply = SdoReply::parse(frame.data[..].try_into().unwrap()));
    let Some(SdoReply::Value(_, value)) = reply else { panic!("{reply:?}") };
    value.signed()
}

#[test]
fn the_drives_own_stop_is_as_hard_in_each_makers_units() {
    let usual = own_stop(&heavy7_in(DriveMode::Csv));
    assert!((0.3..0.6).contains(&usual), "{usual} s");
    for keys in [EPOS4, "profile = 'copley'", "profile = 'technosoft-ipos'", "acceleration-unit = 50"] {
        let seconds = own_stop(&with(heavy7_in(DriveMode::Csv), keys));
        assert!((seconds / usual - 1.0).abs() < 0.05, "{seconds} s with {keys}, and usually {usual}");
    }
}

#[test]
fn an_epos4_boots_with_a_brake_and_is_put_down_after_a_quick_stop() {
    let mut bench = Bench::enabled(&with(heavy7(), EPOS4), true);
    assert_eq!(held(&mut bench, 0x605A, 0), 6);
    bench.get_up_to_speed();
    bench.input(Input::DriveBusDown);
    bench.run(1.0);
    assert!(bench.has_torque() && bench.cause().is_some());
    bench.order(Order::Reset);
    bench.want(Goal::Disabled, 1.0);
    assert!(bench.plant.demands().all(|demand| demand.brake_closed), "{:#?}", bench.log());
    assert_eq!(bench.plant.ruling().breach, None);
}

#[test]
fn an_epos4_without_a_brake_is_refused_where_its_joint_would_fall() {
    let unbraked = |node: u8| {
        let table = format!("node = {node}, counts-per-turn = 1_048_576");
        edited(with(heavy7(), EPOS4), &format!("{table}, brake-time-ms = 80"), &table).refusals()
    };
    assert_eq!(unbraked(1), [""; 0], "it turns about the vertical");
    assert!(unbraked(2)[0].starts_with("joint_2 would fall"));
}

#[test]
fn speeds_in_rpm_and_a_stop_that_cannot_be_set_are_guesses_until_they_are_stated() {
    for (profile, key, value) in [("maxon-epos4", "speed-unit", "273"), ("schunk", "stops-by-itself", "true")]
    {
        let keys = format!("profile = '{profile}', confirmed = true");
        let guessed = with(heavy7(), &keys);
        assert!(matches!(guessed.guesses(), [guess] if guess.contains(key)), "{:?}", guessed.guesses());
        assert_eq!(with(heavy7(), &format!("{keys}, {key} = {value}")).guesses(), [""; 0]);
    }
}

#[test]
fn interpolation_is_set_up_as_each_maker_needs() {
    for (profile, index, sub, value) in
        [("elmo-gold", 0x60C4, 3, 1), ("festo-cmmp", 0x60C0, 0, -2), ("isel", 0x1006, 0, 4000)]
    {
        let mut bench =
            Bench::enabled(&with(heavy7_in(DriveMode::Ip), &format!("profile = '{profile}'")), true);
        bench.get_up_to_speed();
        assert!(!bench.is_still() && bench.cause().is_none(), "{profile}: {:#?}", bench.log());
        assert_eq!(held(&mut bench, index, sub), value);
    }
}

#[test]
fn what_the_cell_pins_goes_before_its_profile_and_the_planners_own_value_reaches_no_drive() {
    let own = "[profile.mine]\npinned = [{ object = '6084:0', bytes = 4, value = 7 }, { object = '1029:1', bytes = 1, value = 1 }]\n
        [drives]\npinned = [{ object = '6084:0', bytes = 4, value = 9 }]\n";
    let mut bench = Bench::enabled(&with(edited(heavy7(), "[drives]\n", own), "profile = 'Mine'"), true);
    assert_eq!(bench.write(1, 0x1029, 1, 2u8), Ok(()));
    assert_eq!([held(&mut bench, 0x6084, 0), held(&mut bench, 0x1029, 1)], [9, 1]);
}

/// Whether the first drive is enabled when `object` reads as `value`, and the log.
fn boot(cell: &Cell, object: Object, value: u32) -> (bool, String) {
    let (mut bench, forged) = (Bench::cold(cell, true), SdoReply::Value(object, Value::from(value)).frame(1));
    let forge = move |frame: Frame| {
        vec![if frame.id == forged.id && frame.data[1..4] == forged.data[1..4] {
            forged.clone()
        } else {
            frame
        }]
    };
    bench.tamper_with_replies(forge);
    bench.want(Goal::Enabled, 1.5);
    (bench.has_torque(), bench.log().join("\n"))
}

#[test]
fn a_drive_that_is_not_what_the_cell_says_is_never_enabled() {
    let (vendor_id, speed_unit) = (Object::new(0x1018, 1), Object::new(0x60A9, 0));
    for (cell, object, value, told) in [
        (heavy7(), vendor_id, 0xFB, "need a profile"),
        (with(heavy7(), "profile = 'copley'"), vendor_id, 0xFB, "1018:01 is 0xFB"),
        (with(heavy7(), EPOS4), speed_unit, 0xFDB4_4700, "60A9:00 is 0xFDB44700"),
    ] {
        let (is_enabled, log) = boot(&cell, object, value);
        assert!(!is_enabled && log.contains(told), "{log}");
    }
    // An EPOS4 refuses a step of the usual boot first.
    let mut bench = Bench::cold(&with(heavy7(), EPOS4), true);
    bench.supervisor = Some(Supervisor::new(&heavy7(), Memory::Clear).into());
    bench.run(0.5);
    bench.assert_logged("need a profile");

    assert!(boot(&with(heavy7(), "profile = 'generic'"), vendor_id, 0xFB).0);
    assert!(boot(&heavy7(), vendor_id, 0x1234).0);
}

#[test]
fn an_mit_drive_that_is_not_heard_is_told_with_the_keys_that_may_be_wrong() {
    let mut bench = Bench::cold(&openarm(), true);
    bench.tamper_with_replies(|_| vec![]);
    bench.run(0.5);
    bench.assert_logged("`fd` under [drives], and its `drive.reply-id`");
}

#[test]
fn a_drive_that_takes_seconds_to_enable_is_waited_for_in_peace() {
    let cell = room();
    let mut bench = Bench::cold_at(&cell, true, cell.home());
    (0..7).for_each(|j| bench.plant.drive_mut(j).1.brake_sag = 0.002);
    (0..7).for_each(|j| bench.plant.drive_mut(j).1.opening_sag = 0.002);
    bench.plant.drive_mut(2).1.enabling_time = 2.0;
    bench.want(Goal::Enabled, 1.9);
    assert!(!bench.has_torque());
    bench.enable();
    bench.swing(0.05, 1.5);
    bench.run(0.7);
    assert!(!bench.is_still() && bench.violations() == 0 && bench.cause().is_none(), "{:#?}", bench.log());
    assert_eq!(bench.plant.ruling().breach, None);
}

#[test]
fn a_joint_that_sags_as_its_brake_opens_starts_quietly() {
    let (cell, job) = (room(), checked(script(1.5, &[])));
    for seed in 0..12 {
        let mut world = World::new(&cell, &job, Guarding::Full, seed).unwrap();
        for j in 0..7 {
            let quirks = world.plant_mut().drive_mut(j).1;
            // It is still sinking when it gets its torque.
            (quirks.opening_sag, quirks.enabling_time) = (0.002, 0.1 + 0.01 * seed as f64);
        }
        let outcome = world.run(&mut ());
        assert!(outcome.failures.is_empty() && outcome.ruling.peak_effort < 0.8, "{outcome:?}");
    }
}

#[test]
fn a_drive_that_says_enabled_before_it_is_ready_is_waited_for() {
    let cell = edited(
        heavy7(),
        "[drives]\n",
        "[profile.acme]\nready = { object = '6041:0', value = 0x1000, mask = 0x1000 }\n[drives]\n",
    );
    let cell = with(cell, "profile = 'acme'");
    let mut bench = Bench::cold(&cell, true);
    let statusword = Object::new(0x6041, 0);
    let is_read = move |frame: &Frame| {
        frame.id == 0x583
            && SdoReply::parse(frame.data[..].try_into().unwrap())
                .is_some_and(|it| SdoRequest::Read(statusword).is_answered_by(it))
    };
    let not_yet = SdoReply::Value(statusword, 0x0237_u16.into()).frame(3);
    bench.tamper_with_replies(move |frame| vec![if is_read(&frame) { not_yet.clone() } else { frame }]);
    bench.want(Goal::Enabled, 2.0);
    assert!(bench.has_torque() && bench.mode() == Mode::Idle, "{:#?}", bench.log());
    bench.tamper_with_replies(|frame| vec![frame]);
    bench.enable();
    bench.get_up_to_speed();
    assert!(!bench.is_still() && bench.cause().is_none(), "{:#?}", bench.log());
}

#[test]
fn a_drives_own_limit_and_following_error_are_each_told_once() {
    let mut bench = Bench::enabled(&heavy7(), true);
    for bit in [11, 13] {
        bench.tamper_with_replies(move |mut frame| {
            if frame.id == 0x182 {
                frame.data[1] |= 1 << (bit - 8);
            }
            vec![frame]
        });
        bench.run(0.1);
        let is_it = |line: &&String| line.contains("of joint_2") && line.contains(&format!("bit {bit}"));
        assert_eq!((bench.log().iter().filter(is_it).count(), bench.cause()), (1, None));
    }
}
