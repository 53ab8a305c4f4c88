//! Grippers on the drives' bus.

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{AbortCode, NmtCommand};
use armwarden_canbridge::family::{AccessoryOrder, Denial, Goal, Target};
use armwarden_canbridge::mit;
use armwarden_config::Cell;
use armwarden_supervisor::network::{Message, Refusal};
use armwarden_supervisor::{Event, Input, Mode, Order};

use crate::bench::Bench;
use crate::{edited, heavy7, openarm};

pub const GRIP: u8 = 0b101;
pub const RELEASE: u8 = 0b110;

/// Node 20 grips while its lowest output is on, and may let go only where the arm stands at first.
pub fn with_gripper() -> Cell {
    let station = heavy7().tool_at(&Bench::cold(&heavy7(), false).pose());
    let tables = format!(
        "[[part]]\nname = 'a bolt'\nmass = 0.1\ncentre = [0, 0, 0]\npick = [{0:?}]\nplace = [{0:?}]\n
        [[accessory]]\nname = 'gripper'\nnode = 20\noutputs = [1]\ngrip-mask = 1\nrelease = 'at-stations'\n\n[guard]",
        station.coords.as_slice()
    );
    edited(heavy7(), "[guard]", &tables)
}

fn grips(bench: &Bench) -> bool {
    bench.plant.grips().all(|grips| grips)
}

fn set(bench: &mut Bench, outputs: u8) -> bool {
    bench.send(Frame::new(0x214, &[outputs]));
    bench.run(0.01);
    grips(bench)
}

#[test]
fn a_part_is_released_only_at_a_station() {
    let mut bench = Bench::enabled(&with_gripper(), true);
    assert!(set(&mut bench, GRIP));
    for (distance, is_kept) in [(0.2, true), (-0.2, false)] {
        bench.swing(distance, 2.0);
        bench.run(2.2);
        assert_eq!(set(&mut bench, RELEASE), is_kept);
    }
    assert_eq!(bench.denials(), [Denial::Release { node: 20 }]);
}

#[test]
fn a_part_is_not_released_while_a_late_planner_is_bridged() {
    let mut bench = Bench::enabled(&edited(with_gripper(), "'at-stations'", "'anywhere'"), true);
    set(&mut bench, GRIP);
    bench.get_up_to_speed();
    bench.command = None;
    bench.run(0.06);
    assert!(set(&mut bench, RELEASE));
}

#[test]
fn a_grip_lasts_through_a_stop_and_the_masters_restart() {
    let mut bench = Bench::enabled(&with_gripper(), true);
    set(&mut bench, GRIP);
    bench.order(Order::Stop);
    bench.run(0.5);
    assert!(set(&mut bench, RELEASE) && bench.mode() == Mode::Latched);
    bench.send(NmtCommand::ResetNode.frame(0));
    assert!(grips(&bench) && bench.heard.contains(&Frame::new(0x714, &[0])));
    bench.order(Order::Reset);
    assert!(!set(&mut bench, RELEASE));
}

#[test]
fn a_part_is_not_released_on_the_way_through_a_station() {
    let mut bench = Bench::enabled(&edited(with_gripper(), "mass = 0.1", "mass = 0.1\nreach = 1"), true);
    set(&mut bench, GRIP);
    bench.swing(0.2, 1.6);
    bench.run(0.8);
    assert!(set(&mut bench, RELEASE));
    bench.run(1.0);
    assert!(!set(&mut bench, RELEASE));
}

#[test]
fn a_supervisor_that_starts_clean_finds_out_whether_the_gripper_holds_a_part() {
    for outputs in [GRIP, RELEASE] {
        let mut bench = Bench::cold(&with_gripper(), true);
        bench.whisper(Frame::new(0x214, &[outputs]));
        for _ in 0..2 {
            bench.sent.clear();
            bench.send(NmtCommand::ResetNode.frame(20));
            assert_eq!(grips(&bench), outputs == GRIP);
            let is_passed_on = bench.sent.contains(&NmtCommand::ResetNode.frame(20));
            assert_eq!(is_passed_on, outputs == RELEASE && bench.time() > 0.0);
            bench.run(0.1);
        }
        assert!(bench.heard.iter().all(|frame| frame.id != 0x594), "the planner is not shown our SDOs");
    }
}

#[test]
fn a_late_boot_up_does_not_make_the_supervisor_forget_a_grip() {
    let mut bench = Bench::enabled(&with_gripper(), true);
    set(&mut bench, GRIP);
    bench.input(Input::Drives(Frame::new(0x714, &[0])));
    bench.order(Order::Stop);
    assert!(set(&mut bench, RELEASE));
}

#[test]
fn a_gripper_that_is_closed_at_power_on_gets_its_set_up_and_then_keeps_it() {
    let keys = "grip-mask = 1\ngrip-value = 0\nallow-writes = ['2001:0']";
    let mut bench = Bench::cold(&edited(with_gripper(), "grip-mask = 1", keys), true);
    for is_passed_on in [true, false] {
        bench.run(0.1);
        bench.sent.clear();
        assert_eq!(bench.write(20, 0x2001, 0, 1u8), Ok(()));
        assert_eq!(bench.sent.iter().any(|frame| frame.id == 0x614), is_passed_on);
        assert!(set(&mut bench, 0));
    }
}

#[test]
fn an_accessory_is_written_to_under_the_same_policy_as_a_drive() {
    let cell = edited(with_gripper(), "node = 20", "node = 20\nallow-writes = ['1800:1', '2001:0']");
    assert!(cell.refusals()[0].contains("of gripper lists 1800:01"));
    let mut bench = Bench::enabled(&cell, true);
    assert_eq!(bench.write(20, 0x2001, 0, 1u8), Err(AbortCode::WRONG_STATE));
    bench.want(Goal::Disabled, 1.0);
    assert_eq!(bench.write(20, 0x2001, 0, 1u8), Ok(()));
    assert_eq!(bench.write(20, 0x1800, 1, 0x201u32), Err(AbortCode::LOCAL_CONTROL));
}

#[test]
fn only_what_the_cell_lists_reaches_an_accessory() {
    let mut bench = Bench::enabled(&with_gripper(), true);
    bench.sent.clear();
    assert_eq!(bench.write(20, 0x6200, 1, 0u8), Err(AbortCode::LOCAL_CONTROL));
    [Frame::new(0x314, &[1]), Frame::new(0x214, &[]), Frame::new(0x215, &[1])]
        .into_iter()
        .for_each(|frame| bench.send(frame));
    assert!(bench.sent.iter().all(|frame| ![20, 21].contains(&(frame.id & 0x7F))));
    (0..100).for_each(|_| bench.send(Frame::new(0x214, &[GRIP])));
    assert!(bench.sent.iter().filter(|frame| frame.id == 0x214).count() <= 3);
}

#[test]
fn an_mit_gripper_keeps_its_part_in_a_stop_and_opens_after_the_reset() {
    let mut bench = Bench::enabled(&openarm(), true);
    let work = |bench: &mut Bench, position| {
        let spring = mit::Order::Follow(Target { kp: 40, kd: 80, ..Target::at(position) });
        bench.each_cycle(0.6, |bench| bench.send(spring.frame(8, true)));
        grips(bench)
    };
    bench.send(mit::Order::Enable.frame(8, true));
    assert!(work(&mut bench, 0));
    bench.order(Order::Stop);
    bench.send(mit::Order::Disable.frame(8, true));
    assert!(work(&mut bench, -2600));
    bench.order(Order::Reset);
    assert!(!work(&mut bench, -2600));
}

#[test]
fn an_mit_gripper_is_refused_another_control_mode_by_name() {
    let mut bench = Bench::enabled(&openarm(), true);
    bench.send(mit::Order::Write(mit::Register::MODE, 4).frame(8, true));
    assert_eq!(bench.denials(), [Denial::GripperMode { node: 8, mode: 4 }]);
}

#[test]
fn a_network_planner_grips_under_the_same_rules() {
    for cell in [with_gripper(), openarm()] {
        let mut bench = Bench::enabled(&cell, true);
        let work = |bench: &mut Bench, order| {
            bench.input(Input::Network(Message::Accessory { seq: 1, index: 0, order }));
            bench.run(1.0);
            grips(bench)
        };
        assert!(work(&mut bench, AccessoryOrder::Grip(true)));
        bench.order(Order::Stop);
        assert!(work(&mut bench, AccessoryOrder::Grip(false)));
        assert!(work(&mut bench, AccessoryOrder::Output(1, [RELEASE].into_iter().collect())));
        assert!(work(&mut bench, AccessoryOrder::Output(2, [0].into_iter().collect())));
        assert!(
            [Refusal::Release, Refusal::Accessory]
                .iter()
                .all(|&it| bench.events.contains(&Event::Refused(it)))
        );
        bench.order(Order::Reset);
        assert!(!work(&mut bench, AccessoryOrder::Grip(false)));
    }
}
