//! The sequences with which other people's masters boot and run their drives, frame by frame.

use std::f64::consts::TAU;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::NmtCommand;
use armwarden_canbridge::family::{DriveMode, DriveState, Feedback, Target};
use armwarden_canbridge::mit::{KD_PER_COUNT, KP_PER_COUNT, Order, Register, Reply};
use armwarden_dynamics::Impedance;
use armwarden_supervisor::settings::PlannerInput;
use armwarden_supervisor::{self as supervisor, Event, ListenOnly, Mode};
use rand::{RngExt, SeedableRng};

use crate::bench::{Bench, rpdo, sync};
use crate::{edited, heavy7, heavy7_in, openarm};

const NODES: std::ops::RangeInclusive<u8> = 1..=7;
const STATUS_AND_MODE: [u32; 2] = [0x6041_0010, 0x6061_0008];
const POSITION_AND_SPEED: [u32; 2] = [0x6064_0020, 0x606C_0020];

/// How far a move of 0.3 rad has come after `t` of its 2 seconds.
fn progress(t: f64) -> f64 {
    let angle = TAU * (t / 2.0).clamp(0.0, 1.0);
    0.3 * (angle - angle.sin()) / TAU
}

fn latest(bench: &Bench, id: u32) -> &[u8] {
    &bench.heard.iter().rfind(|frame| frame.id == id).unwrap_or_else(|| panic!("no frame {id:X}")).data
}

fn position(bench: &Bench, id: u32) -> i32 {
    i32::from_le_bytes(*latest(bench, id).first_chunk().unwrap())
}

/// Send each drive what `frame` makes, with a SYNC in each cycle, until all are in `state`.
fn walk(bench: &mut Bench, state: DriveState, frame: impl Fn(&Bench, u8) -> Frame) {
    NODES.for_each(|node| bench.send(frame(bench, node)));
    let shown = |bench: &Bench, node: u8| {
        DriveState::from_statusword(u16::from_le_bytes(
            *latest(bench, 0x180 + u32::from(node)).first_chunk().unwrap(),
        ))
    };
    let deadline = bench.time() + 1.0;
    loop {
        bench.send(sync());
        bench.cycle();
        if NODES.into_iter().all(|node| shown(bench, node) == state) {
            return;
        }
        assert!(bench.time() < deadline, "not {state} after {:#?}", bench.log());
    }
}

/// ros_canopen does this in each init and recover, and gives up if either part fails.
fn clear_errors(bench: &mut Bench, node: u8) {
    assert_eq!(bench.read(node, 0x1001, 0) & 1, 0);
    bench.write(node, 0x1003, 0, 0u8).unwrap();
}

/// The operator stops the arm and resets it. Both ROS masters then add bit 7 to their last controlword, and enable afresh.
fn stop_and_recover(bench: &mut Bench, pdo: impl Fn(u8, u16) -> Frame) {
    bench.order(supervisor::Order::Stop);
    walk(bench, DriveState::Fault, |_, node| pdo(node, 0x010F));
    bench.each_cycle(1.0, |bench| bench.send(sync()));
    bench.order(supervisor::Order::Reset);
    bench.each_cycle(0.1, |bench| bench.send(sync()));
    NODES.for_each(|node| clear_errors(bench, node));
    for (controlword, state) in [
        (0x010F, DriveState::Fault),
        (0x018F, DriveState::SwitchOnDisabled),
        (0x0106, DriveState::ReadyToSwitchOn),
        (0x0107, DriveState::SwitchedOn),
        (0x010F, DriveState::OperationEnabled),
    ] {
        walk(bench, state, |_, node| pdo(node, controlword));
    }
}

#[track_caller]
fn assert_blameless(bench: &Bench) {
    assert_eq!((bench.violations(), bench.denials(), bench.cause()), (0, vec![], None), "{:#?}", bench.log());
    assert_eq!(bench.plant.ruling().breach, None);
}

#[test]
fn ros2_canopen() {
    let cell = edited(heavy7(), "synchronised = true", "synchronised = false");
    let mut bench = Bench::cold(&edited(cell, "cycle-ms = 4 ", "cycle-ms = 10"), true);
    bench.run(0.5);
    bench.heard.clear();
    bench.send(NmtCommand::ResetCommunication.frame(0));
    for node in NODES {
        assert_eq!(latest(&bench, 0x700 + u32::from(node)), [0]);
        assert_eq!((bench.read(node, 0x1000, 0) & 0xFFFF, bench.read(node, 0x1018, 2)), (402, 1));
        let id = |base: u32| base + u32::from(node);
        bench.write(node, 0x1016, 1, 0u32).and(bench.write(node, 0x1017, 0, 1000u16)).unwrap();
        bench.map(node, 0x1400, id(0x200), 1, &[0x6040_0010, 0x607A_0020, 0x6060_0008]).unwrap();
        bench.map(node, 0x1800, id(0x180), 1, &STATUS_AND_MODE).unwrap();
        bench.map(node, 0x1801, id(0x280), 1, &POSITION_AND_SPEED).unwrap();
        bench.write(node, 0x60C2, 1, 50u8).and(bench.write(node, 0x6081, 0, 1000u32)).unwrap();
        bench.write(node, 0x6060, 0, 8i8).and(bench.write(node, 0x6040, 0, 0x0Fu16)).unwrap();
        bench.send(NmtCommand::Start.frame(node));
    }
    let pdo = |node, controlword, target, mode: u8| {
        let mut frame = rpdo(node, controlword, target);
        frame.data.push(mode);
        frame
    };
    // Halt stays set, and the target is zero, until the application gives one.
    let start = bench.pose();
    for (controlword, mode, state) in [
        (0x0180, 0, DriveState::SwitchOnDisabled),
        (0x0106, 0, DriveState::ReadyToSwitchOn),
        (0x0107, 0, DriveState::SwitchedOn),
        (0x010F, 0, DriveState::OperationEnabled),
        (0x010F, 6, DriveState::OperationEnabled),
        (0x010F, 0, DriveState::OperationEnabled),
        (0x010F, 8, DriveState::OperationEnabled),
    ] {
        walk(&mut bench, state, |_, node| pdo(node, controlword, 0, mode));
        assert_eq!(latest(&bench, 0x181)[2], mode);
    }
    bench.each_cycle(0.3, |bench| bench.send(sync()));
    assert!(bench.distance_from(start) < 1e-3);

    // Each node is updated on a timer of its own, which now and then falls on the other side of the SYNC.
    let from: Vec<_> = NODES.map(|node| position(&bench, 0x280 + u32::from(node))).collect();
    let (mut random, since) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), bench.time() + 0.1);
    let mut behind = [false; 7];
    bench.each_cycle(2.5, |bench| {
        for (node, j) in NODES.zip(0..) {
            behind[j] ^= random.random_ratio(1, 60);
            let t = bench.time() - since - if behind[j] { 0.01 } else { 0.0 };
            bench.send(pdo(node, 0x0F, from[j] + bench.cell.joints[j].drive.counts(progress(t)), 8));
        }
        bench.send(sync());
    });
    assert!(
        bench.distance_from(start.map(|q| if q == 0.0 { q } else { q + 0.3 })) < 1e-3,
        "{:#?}",
        bench.log()
    );
    stop_and_recover(&mut bench, |node, controlword| pdo(node, controlword, 0, 8));
    walk(&mut bench, DriveState::SwitchOnDisabled, |_, node| pdo(node, 0x0102, 0, 8));
    assert_blameless(&bench);
}

#[test]
fn ros_canopen() {
    let mut bench = Bench::cold(&edited(heavy7_in(DriveMode::Ip), "cycle-ms = 4 ", "cycle-ms = 10"), true);
    bench.run(0.5);
    for node in NODES {
        let id = |base: u32| base + u32::from(node);
        bench.send(NmtCommand::ResetCommunication.frame(node));
        assert_eq!(bench.read(node, 0x1400, 1) & 0x7FF, id(0x200));
        bench.map(node, 0x1400, id(0x200), 1, &[0x6040_0010, 0x6042_0010, 0x60C1_0120]).unwrap();
        bench.map(node, 0x1401, id(0x300), 1, &[0x607A_0020, 0x6081_0020]).unwrap();
        bench.map(node, 0x1800, id(0x180), 1, &STATUS_AND_MODE).unwrap();
        bench.map(node, 0x1802, id(0x380), 1, &POSITION_AND_SPEED).unwrap();
        bench.write(node, 0x1017, 0, 100u16).and(bench.write(node, 0x60C2, 1, 50u8)).unwrap();
        bench.send(NmtCommand::Start.frame(node));
        assert_eq!(bench.read(node, 0x6502, 0), 1 << 6);
        clear_errors(&mut bench, node);
    }
    let pdo = |node: u8, controlword: u16, point: i32| {
        Frame::new(
            0x200 + u16::from(node),
            &[u32::from(controlword).to_le_bytes(), point.to_le_bytes()].concat(),
        )
    };
    for (controlword, state) in [
        (0x0106, DriveState::ReadyToSwitchOn),
        (0x0107, DriveState::SwitchedOn),
        (0x010F, DriveState::OperationEnabled),
    ] {
        walk(&mut bench, state, |_, node| pdo(node, controlword, 0));
    }
    NODES.for_each(|node| bench.write(node, 0x6060, 0, 7i8).unwrap());

    // An RPDO goes out only when its content has changed, and the last joint's never does.
    let from: Vec<_> = NODES.map(|node| position(&bench, 0x380 + u32::from(node))).collect();
    let (start, since, mut sent) = (bench.pose(), bench.time() + 0.5, vec![sync(); 7]);
    bench.each_cycle(3.0, |bench| {
        for (node, j) in NODES.zip(0..) {
            let gone = if node == 7 { 0.0 } else { progress(bench.time() - since) };
            let frame = pdo(node, 0x1F, from[j] + bench.cell.joints[j].drive.counts(gone));
            if std::mem::replace(&mut sent[j], frame.clone()) != frame {
                bench.send(frame);
            }
        }
        bench.send(sync());
    });
    assert!((bench.pose()[5] - start[5] - 0.3).abs() < 1e-3, "{:#?}", bench.log());
    let heartbeats = bench.heard.iter().filter(|&frame| *frame == Frame::new(0x701, &[5])).count();
    assert!(heartbeats >= 30, "{heartbeats}");
    stop_and_recover(&mut bench, |node, controlword| pdo(node, controlword, 0));
    for node in NODES {
        bench.write(node, 0x1017, 0, 0u16).unwrap();
        bench.send(NmtCommand::Stop.frame(node));
    }
    bench.run(1.0);
    assert!(bench.mode() == Mode::Idle && bench.plant.demands().all(|demand| demand.brake_closed));
    assert_blameless(&bench);
}

/// The state with which `node` answers `order` at once.
fn answer(bench: &mut Bench, node: u8, order: Order) -> Feedback {
    bench.heard.clear();
    bench.send(order.frame(node, true));
    match Reply::parse(node, latest(bench, 0x10 + u32::from(node)).try_into().unwrap()) {
        Some(Reply::State(state)) => state,
        other => panic!("{other:?}"),
    }
}

/// One cycle of OpenArm's driver: it polls every motor, and sends each a position with no feed-forward.
fn poll_and_command(bench: &mut Bench, goal: impl Fn(usize) -> f64) {
    (1..=8).for_each(|node| _ = answer(bench, node, Order::Poll));
    for (node, j) in NODES.zip(0..) {
        let drive = bench.cell.joints[j].drive;
        let spring = drive.spring.unwrap();
        let target =
            drive.encode(&Impedance { q: goal(j), kp: spring.kp, kd: spring.kd, ..Impedance::default() });
        answer(bench, node, Order::Follow(target));
    }
    let fingers =
        Target { kp: (5.0 / KP_PER_COUNT) as u16, kd: (0.1 / KD_PER_COUNT) as u16, ..Target::at(-2000) };
    answer(bench, 8, Order::Follow(fingers));
}

#[test]
fn openarms_driver_steps_to_zero_and_the_arm_goes_there_slowly() {
    let mut bench = Bench::cold(&openarm(), true);
    bench.run(0.2);
    (1..=8).for_each(|node| bench.send(Order::Write(Register::MODE, 1).frame(node, false)));
    (1..=8).for_each(|node| _ = answer(&mut bench, node, Order::Enable));
    bench.run(0.1);
    let mut fastest = 0f64;
    bench.each_cycle(5.0, |bench| {
        poll_and_command(bench, |_| 0.0);
        fastest = bench.plant.mechanism().v().iter().fold(fastest, |most, v| most.max(v.abs()));
    });
    assert!(
        bench.events.contains(&Event::Mode(Mode::Approaching)) && bench.mode() == Mode::Running,
        "{:#?}",
        bench.log()
    );
    assert!(fastest < 0.35 && bench.distance_from(Default::default()) < 0.02, "{fastest} rad/s");

    let since = bench.time();
    bench.each_cycle(2.5, |bench| {
        let gone = progress(bench.time() - since);
        poll_and_command(bench, |_| gone);
    });
    // With no feed-forward, the springs sag.
    assert!(
        bench.pose()[..7].iter().all(|q| (q - 0.3).abs() < 0.12),
        "{:?} {:#?}",
        bench.pose(),
        bench.log()
    );
    let pose = bench.pose();
    (1..=8).for_each(|node| _ = answer(&mut bench, node, Order::Disable));
    bench.run(1.0);
    assert_eq!(answer(&mut bench, 1, Order::Poll).state, DriveState::SwitchOnDisabled);
    assert!(bench.mode() == Mode::Idle && bench.has_torque() && bench.distance_from(pose) < 0.01);
    assert_blameless(&bench);
}

#[test]
fn lerobots_30_hz_is_followed_as_targets_and_is_otherwise_told_to_be() {
    for input in [PlannerInput::Targets, PlannerInput::Setpoints] {
        let mut cell = openarm();
        cell.planner.input = input;
        let mut bench = Bench::cold_at(&cell, true, Default::default());
        bench.run(0.2);
        (1..=8).for_each(|node| _ = answer(&mut bench, node, Order::Enable));
        bench.run(0.1);
        let (since, mut due) = (bench.time() + 0.5, bench.time());
        bench.each_cycle(3.5, |bench| {
            if bench.time() >= due {
                let gone = progress((due - since).max(0.0));
                poll_and_command(bench, |_| gone);
                due += 1.0 / 30.0;
            }
        });
        if input == PlannerInput::Setpoints {
            bench.assert_logged("`input = \"targets\"`");
        } else {
            assert!(
                bench.pose()[..7].iter().all(|q| (q - 0.3).abs() < 0.05),
                "{:?} {:#?}",
                bench.pose(),
                bench.log()
            );
            assert_blameless(&bench);
        }
    }
}

#[test]
fn a_damiao_answers_the_registers_that_the_cell_states_and_any_other_is_explained() {
    let mut bench = Bench::cold(&openarm(), true);
    bench.run(0.2);
    bench.send(Order::Read(Register::PMAX).frame(1, true));
    assert!(matches!(
        Reply::parse(1, latest(&bench, 0x11).try_into().unwrap()),
        Some(Reply::Register(Register::PMAX, ..))
    ));
    bench.send(Order::Read(Register(0)).frame(1, true));
    bench.assert_logged("use the maker's tool");
}

#[test]
fn a_damiao_that_goes_deaf_in_motion_is_named_and_the_others_stop() {
    let mut bench = Bench::enabled(&openarm(), true);
    bench.get_up_to_speed();
    bench.tamper_at_the_drives(|frame| Vec::from_iter((frame.id != 3).then_some(frame)));
    bench.run(2.0);
    assert!(
        bench.cause().is_some_and(|cause| cause.joint() == Some(2)) && bench.is_still(),
        "{:#?}",
        bench.log()
    );
}

#[test]
fn an_onlooker_with_no_dynamics_joins_a_move_that_is_under_way() {
    let mut cell = edited(heavy7(), "[robot]\n", "[robot]\nkinematic-only = true\n");
    // So that a moving arm is further behind its setpoint than a first one may be from it.
    cell.joints.iter_mut().for_each(|joint| joint.drive.following_error = 0.002);
    let (mut bench, (tap, bus)) = (Bench::cold(&heavy7(), false), std::sync::mpsc::channel::<Frame>());
    let tapped = |tap: std::sync::mpsc::Sender<_>| {
        move |frame: Frame| tap.send(frame.clone()).map(|()| vec![frame]).unwrap()
    };
    bench.tamper_at_the_drives(tapped(tap.clone()));
    bench.tamper_with_replies(tapped(tap));
    bench.enable();
    bench.get_up_to_speed();
    bus.try_iter().for_each(drop);
    let mut onlooker = ListenOnly::new(&cell);
    bench.each_cycle(0.5, |bench| {
        let now = std::time::Duration::from_secs_f64(bench.time());
        bus.try_iter().for_each(|frame| onlooker.handle_frame(now, &frame, &mut drop));
    });
    let counters = onlooker.counters();
    assert!(counters.setpoints > 100 && counters.violations == 0, "{counters:?}");
}
