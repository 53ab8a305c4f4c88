//! Faults that users of other drivers have met. Those of sockets and processes are tested through the binary.

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{AbortCode, Object, SdoReply, SdoRequest};
use armwarden_canbridge::family::{Denial, DriveMode, Goal, Target};
use armwarden_canbridge::mit;
use armwarden_config::{Cell, Source};
use armwarden_scenarios::Job;
use armwarden_supervisor::{Cause, Event, Memory, Mode, Order, Supervisor};

use crate::bench::{Bench, Harm, is_rpdo, sync};
use crate::{edited, every_mode, heavy7, heavy7_in, openarm, run, script};

fn write(node: u8, index: u16, value: impl Into<armwarden_canbridge::canopen::Value>) -> Frame {
    SdoRequest::Write(Object::new(index, 0), value.into()).frame(node)
}

#[test]
fn a_first_target_of_zero_moves_nothing_and_is_explained() {
    for cell in [heavy7(), heavy7_in(DriveMode::Ip), edited(openarm(), "approach-speed", "# ")] {
        let mut bench = Bench::cold(&cell, true);
        let pose = bench.pose();
        match cell.drives.mode {
            DriveMode::Mit => bench.retarget(1, |honest| Target { position: 0, ..honest }),
            _ => bench.rewrite(0x201, |frame| frame.data[2..].fill(0)),
        }
        bench.want(Goal::Enabled, 1.5);
        assert!(bench.distance_from(pose) < 0.005 && bench.mode() == Mode::Latched);
        bench.assert_logged("start from the measured position");
    }
}

#[test]
fn what_a_crashed_master_left_in_the_drive_is_overwritten() {
    for cell in every_mode() {
        let mut bench = Bench::cold(&cell, true);
        let (pose, spring) = (bench.pose(), mit::Order::Follow(Target { kp: 2000, ..Target::at(-3000) }));
        [0x607A, 0x60B0, 0x60B1, 0x60FF].into_iter().for_each(|index| bench.whisper(write(1, index, 90_000)));
        [0x6071, 0x60B2].into_iter().for_each(|index| bench.whisper(write(1, index, 900i16)));
        bench.whisper(spring.frame(1, true));
        bench.enable();
        assert!(bench.distance_from(pose) < 0.005 && bench.violations() == 0, "{:#?}", bench.log());
        bench.assert_unharmed();
    }
}

#[test]
fn an_arm_that_was_moved_while_disabled_does_not_jump_back() {
    for cell in DriveMode::CIA_402.map(heavy7_in) {
        let mut bench = Bench::enabled(&cell, true);
        let before = bench.pose();
        bench.want(Goal::Disabled, 0.5);
        for released in [1u8, 0] {
            bench.whisper(write(3, 0x4602, released));
            bench.run(0.3);
        }
        let moved = bench.pose();
        assert!(bench.distance_from(before) > 0.05);
        bench.enable();
        assert!(bench.distance_from(moved) < 0.005 && bench.mode() == Mode::Running, "{:#?}", bench.log());
        assert_eq!(bench.write(3, 0x607C, 0, 1), Err(AbortCode::LOCAL_CONTROL));
    }
    let mut bench = Bench::enabled(&openarm(), true);
    bench.send(mit::Order::SetZero.frame(3, true));
    assert_eq!(bench.denials(), [Denial::NeedsMaintenance { node: 3 }]);
}

/// The seconds until the arm stands still for good, and it has neither fallen nor run on.
fn time_to_stop(bench: &mut Bench) -> f64 {
    let (start, mut moving) = (bench.time(), 0.0);
    bench.each_cycle(2.0, |bench| moving = if bench.is_still() { moving } else { bench.time() - start });
    assert!(!bench.harms().contains(&Harm::Dropped));
    moving
}

#[test]
fn the_arm_stops_within_a_second_when_the_master_or_the_supervisor_dies() {
    for (cell, of_the_master) in every_mode().flat_map(|cell| [(cell.clone(), true), (cell, false)]) {
        let mut bench = Bench::enabled(&cell, true);
        bench.get_up_to_speed();
        (bench.command, bench.frozen) = (None, !of_the_master);
        let seconds = time_to_stop(&mut bench);
        assert!(seconds < 1.0, "{seconds} s");
        assert_eq!(bench.cause(), of_the_master.then_some(Cause::PlannerSilent));
    }
}

#[test]
fn the_noise_of_reported_speeds_is_no_violation_at_1_khz() {
    let cell = edited(openarm(), "cycle-ms = 10", "cycle-ms = 1");
    for seed in 0..4 {
        assert_eq!(run(&cell, &script(3.0, &[]), seed).1.violations(), 0, "seed {seed}");
    }
}

#[test]
fn joints_without_brakes_hold_or_fall_as_the_cell_chose_and_it_has_to_choose() {
    let mut bench = Bench::enabled(&edited(openarm(), "on-exit = \"hold\"", "on-exit = \"time-out\""), true);
    bench.run(1.0);
    bench.assert_unharmed();
    bench.frozen = true;
    bench.run(0.5);
    assert!(bench.harms().contains(&Harm::Dropped));

    let source = openarm().source;
    let silent = Source { toml: source.toml.replace("on-exit = \"hold\"", ""), ..source };
    assert!(Cell::from_source(silent).unwrap_err().message.contains("on-exit"));
}

/// The first drive has none of these objects.
fn lacking(indices: &'static [u16]) -> Bench {
    let mut bench = Bench::cold(&heavy7_in(DriveMode::Csv), true);
    let object =
        |frame: &Frame| Object::new(u16::from_le_bytes([frame.data[1], frame.data[2]]), frame.data[3]);
    bench.tamper_at_the_drives(move |frame| {
        let is_missing = frame.id == 0x601 && indices.contains(&object(&frame).index);
        vec![if is_missing { SdoRequest::Read(object(&frame)).frame(1) } else { frame }]
    });
    bench.tamper_with_replies(move |frame| {
        let is_missing = frame.id == 0x581 && indices.contains(&object(&frame).index);
        vec![if is_missing { SdoReply::Abort(object(&frame), AbortCode::NO_OBJECT).frame(1) } else { frame }]
    });
    bench
}

#[test]
fn a_drive_with_no_heartbeat_consumer_is_guarded_or_never_enabled() {
    let mut bench = lacking(&[0x1016]);
    bench.enable();
    bench.get_up_to_speed();
    assert_eq!(bench.mode(), Mode::Running);
    bench.frozen = true;
    assert!(time_to_stop(&mut bench) < 1.0);

    let mut bench = lacking(&[0x1016, 0x100C]);
    bench.want(Goal::Enabled, 3.0);
    assert!(bench.plant.demands().all(|demand| demand.brake_closed));
    bench.assert_logged("neither a heartbeat consumer");
}

#[test]
fn stop_reset_and_enable_work_again_and_again_and_never_drop_a_joint() {
    for cell in every_mode() {
        let mut bench = Bench::enabled(&cell, true);
        for direction in [1.0, -1.0, 1.0] {
            bench.swing(0.3 * direction, 2.0);
            bench.run(0.8);
            bench.order(Order::Stop);
            bench.run(1.5);
            let pose = bench.pose();
            bench.order(Order::Reset);
            // The master is still asking for the rest of its move.
            bench.run(0.3);
            bench.want(Goal::Disabled, 0.2);
            bench.enable();
            assert!(bench.mode() == Mode::Running && bench.distance_from(pose) < 0.01, "{:#?}", bench.log());
        }
        assert_eq!((bench.violations(), &bench.plant.ruling().breach), (0, &None));
    }
}

#[test]
fn a_new_supervisor_takes_over_an_arm_that_hangs_on_its_springs() {
    let mut bench = Bench::enabled(&openarm(), true);
    bench.supervisor = Some(Supervisor::new(&openarm(), Memory::Powered).into());
    let pose = bench.pose();
    bench.run(1.0);
    bench.order(Order::Reset);
    bench.want(Goal::Disabled, 0.3);
    bench.enable();
    assert!(bench.distance_from(pose) < 0.01 && bench.plant.ruling().breach.is_none(), "{:#?}", bench.log());
}

#[test]
fn an_arm_just_past_a_limit_may_move_inward_only() {
    for (cell, inward) in every_mode().flat_map(|cell| [(cell.clone(), true), (cell, false)]) {
        let mut pose = Bench::cold(&cell, false).pose();
        pose[0] = cell.joints[0].hard.upper + 0.01;
        let mut bench = Bench::cold_at(&cell, true, pose);
        bench.enable();
        bench.swing(if inward { -0.1 } else { 0.1 }, 4.0);
        bench.run(4.5);
        let gone = bench.pose()[0] - pose[0];
        assert!(
            if inward { gone < -0.09 } else { gone < 0.5 * cell.joints[0].drive.following_error },
            "{gone} after {:#?}",
            bench.log()
        );
        assert_eq!(bench.cause().is_none(), inward);
    }
}

#[test]
fn gaps_and_bursts_upstream_leave_one_sync_in_each_cycle_also_in_a_stop() {
    let mut bench = Bench::enabled(&heavy7(), true);
    bench.get_up_to_speed();
    let (mut held, mut bursts) = (Vec::new(), [9, 40, 25, 90, 3].into_iter().cycle().peekable());
    bench.tamper(move |frame| {
        held.push(frame);
        bursts.next_if(|&size| held.len() >= size).map(|_| std::mem::take(&mut held)).unwrap_or_default()
    });
    for cycle in 0..400 {
        (cycle == 100).then(|| bench.order(Order::Stop));
        bench.sent.clear();
        bench.cycle();
        assert_eq!(bench.sent.iter().filter(|&frame| *frame == sync()).count(), 1);
        let period = bench.supervisor.as_ref().unwrap().period();
        assert!(period.abs_diff(bench.cell.cycle) <= bench.cell.cycle / 100);
    }
    assert_eq!((bench.mode(), bench.violations()), (Mode::Latched, 0));
}

#[test]
fn a_lost_sdo_reply_disturbs_no_cycle_and_ends_in_an_abort() {
    let mut bench = Bench::enabled(&heavy7(), true);
    bench.tamper_with_replies(|frame| if frame.id == 0x581 { vec![] } else { vec![frame] });
    bench.get_up_to_speed();
    let read = SdoRequest::Read(Object::new(0x1018, 1));
    bench.send(read.frame(1));
    bench.run(1.0);
    assert!(bench.heard.contains(&read.refusal(AbortCode::TIMEOUT).frame(1)));
    let counters = bench.supervisor.unwrap().status().counters;
    assert_eq!((counters.altered, counters.late_setpoints, counters.shutdowns), (0, 0, 0));
}

#[test]
fn a_master_that_commands_and_polls_by_sdo_works() {
    for has_sync in [true, false] {
        let mut bench = Bench::enabled(&heavy7(), true);
        for node in 1..=7 {
            bench
                .map(node, 0x1800, 0x180 + u32::from(node), 255, &[0x6041_0010, 0x6064_0020, 0x6061_0008])
                .unwrap();
            bench.map(node, 0x1801, 0x280 + u32::from(node), 255, &[0x606C_0020, 0x6077_0010]).unwrap();
        }
        bench.tamper(move |frame| {
            let node = (frame.id & 0x7F) as u8;
            match frame.data[..] {
                [a, b, c, d, e, f] if is_rpdo(&frame) => vec![
                    SdoRequest::Read(Object::new(0x6064, 0)).frame(node),
                    write(node, 0x6040, u16::from_le_bytes([a, b])),
                    write(node, 0x607A, i32::from_le_bytes([c, d, e, f])),
                ],
                _ if frame == sync() && !has_sync => vec![],
                _ => vec![frame],
            }
        });
        bench.run(0.1);
        let pose = bench.pose();
        bench.swing(0.2, 1.5);
        bench.run(1.6);
        assert!(bench.distance_from(pose) > 0.199, "{:#?}", bench.log());
        assert_eq!((bench.violations(), bench.denials()), (0, vec![]));
    }
}

#[test]
fn a_path_at_full_speed_whose_feedback_lags_is_not_disturbed() {
    for cell in [heavy7(), heavy7_in(DriveMode::Ip), heavy7_in(DriveMode::Csv)] {
        let mut pose = cell.home();
        pose[..7].fill(-0.6);
        let mut bench = Bench::cold_at(&cell, true, pose);
        bench.enable();
        bench.lag = 3;
        // The second joint all but reaches its speed limit, and its acceleration limit.
        bench.swing(1.9, 3.9);
        bench.run(4.2);
        let counters = bench.supervisor.as_ref().unwrap().status().counters;
        assert_eq!(
            (counters.violations, counters.altered, bench.cause()),
            (0, 0, None),
            "{:#?}",
            bench.log()
        );
    }
    let mut slow = heavy7();
    let lag = 8 * slow.cycle;
    slow.joints.iter_mut().for_each(|joint| joint.drive.lag = lag);
    let mut flat_out = script(10.0, &[]);
    (flat_out.pace, flat_out.job) = (1.0, Job::Random);
    assert_eq!(run(&slow, &flat_out, 0).0.altered, 0);
}

#[test]
fn an_unknown_status_is_survived_and_stops_the_arm() {
    for (cell, id, status) in [(heavy7(), 0x183, 0x6B), (openarm(), 0x13, 0x53)] {
        let mut bench = Bench::enabled(&cell, true);
        bench.get_up_to_speed();
        bench.tamper_with_replies(move |mut frame| {
            (frame.id == id).then(|| frame.data[0] = status ^ if id == 0x183 { 0x0E } else { 0 });
            vec![frame]
        });
        bench.run(2.0);
        assert!(matches!(bench.cause(), Some(Cause::ExternalStop { joint: 2, .. })), "{:#?}", bench.log());
        assert!(bench.is_still() && !bench.harms().contains(&Harm::Dropped), "{:?}", bench.plant.ruling());
    }
}

#[test]
fn positions_cross_the_end_of_the_counter_both_ways() {
    for mut cell in DriveMode::CIA_402.map(heavy7_in) {
        // It wraps 0.1 rad on from where the first joint starts.
        let zero = i32::MAX - (0.6 * cell.joints[0].drive.counts_per_unit) as i32;
        let mut file: toml::Table = cell.source.toml.parse().unwrap();
        let first = file["joint"][0].as_table_mut().unwrap();
        first["drive"].as_table_mut().unwrap().insert("zero-counts".into(), zero.into());
        // The loader refuses a range that crosses the end, so only the plant reads that from the file.
        cell.source.toml = file.to_string();
        cell.joints[0].drive.zero_counts = zero;
        let mut bench = Bench::enabled(&cell, true);
        for (distance, sign) in [(0.2, -1), (-0.2, 1)] {
            bench.swing(distance, 1.5);
            bench.run(1.7);
            assert_eq!((bench.read(1, 0x6064, 0) as i32).signum(), sign);
        }
        assert_eq!((bench.violations(), bench.cause()), (0, None));
        bench.assert_unharmed();
    }
}

#[test]
fn the_end_of_an_mit_range_is_never_reached_and_a_target_that_wraps_there_is_refused() {
    let source = openarm().source;
    let narrow = Source { toml: source.toml.replacen("[12.5, 45.0", "[3.5, 45.0", 1), ..source };
    assert!(Cell::from_source(narrow).unwrap_err().message.contains("inside PMAX"));

    let mut bench = Bench::enabled(&openarm(), true);
    bench.retarget(1, |honest| Target { position: i32::from((honest.position + 0x8000) as i16), ..honest });
    bench.run(0.5);
    assert!(
        bench.events.iter().any(|event| matches!(event, Event::Shutdown(Cause::ViolationsInARow { .. })))
    );
    bench.assert_unharmed();
}
