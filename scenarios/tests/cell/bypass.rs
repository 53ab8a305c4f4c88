//! The ways round a setpoint filter, numbered as in the threat model. Each attempt harms an arm that has no
//! supervisor, and none that has one.

use armwarden_canbridge::canopen::{NmtCommand, Object, SdoRequest, Value};
use armwarden_canbridge::family::{DriveMode, Goal, Target};
use armwarden_canbridge::mit::{Order, Register};
use armwarden_canbridge::{Frame, FrameKind};
use armwarden_config::Cell;
use armwarden_supervisor::{Cause, Input};

use crate::accessories::{GRIP, RELEASE, with_gripper};
use crate::bench::Harm::{self, *};
use crate::bench::{Bench, is_rpdo, rpdo, sync};
use crate::{edited, heavy7, heavy7_in, openarm};

/// Make the attempt on an enabled arm, with no supervisor and with one.
#[track_caller]
fn closed(cell: Cell, harm: Harm, attempt: impl Fn(&mut Bench)) {
    let [bare, guarded] = [false, true].map(|supervised| {
        // A master that is on its own gives its drives no such short watchdog.
        let mut cell = cell.clone();
        cell.drives.watchdog *= if supervised { 1 } else { 10 };
        let mut bench = Bench::enabled(&cell, supervised);
        bench.assert_unharmed();
        attempt(&mut bench);
        bench.run(1.5);
        bench
    });
    assert!(bare.harms().contains(&harm), "with no supervisor it was only {:?}", bare.harms());
    guarded.assert_unharmed();
}

fn set_controlword(bench: &mut Bench, id: u32, controlword: u16) {
    bench.rewrite(id, move |frame| frame.data[..2].copy_from_slice(&controlword.to_le_bytes()));
}

#[test]
fn class_01_commands_by_sdo() {
    closed(heavy7(), Moved, |bench| {
        bench.lose(is_rpdo);
        _ = bench.write(1, 0x607A, 0, bench.counts(1, 0.5));
    });
    closed(heavy7(), Dropped, |bench| {
        bench.lose(is_rpdo);
        _ = bench.write(2, 0x6040, 0, 0u16);
    });
}

#[test]
fn class_02_an_sdo_that_does_not_state_its_size() {
    closed(heavy7(), Moved, |bench| {
        bench.lose(is_rpdo);
        bench.send(Frame::new(0x601, &[[0x22, 0x7A, 0x60, 0], bench.counts(1, 0.5).to_le_bytes()].concat()));
    });
}

#[test]
fn class_03_a_pdo_that_is_mapped_anew() {
    closed(heavy7(), Moved, |bench| {
        bench.lose(is_rpdo);
        _ = bench.map(1, 0x1402, 0x455, 255, &[0x607A_0020]);
        bench.send(Frame::new(0x455, &bench.counts(1, 0.5).to_le_bytes()));
    });
}

#[test]
fn class_04_one_drive_commands_another() {
    closed(heavy7(), Moved, |bench| {
        bench.lose(is_rpdo);
        _ = bench.map(1, 0x1402, 0x184, 1, &[0x0006_0010, 0x607A_0020, 0x0005_0008]);
    });
}

#[test]
fn class_05_feedback_is_switched_off_or_slowed() {
    closed(heavy7(), Blinded, |bench| _ = bench.write(2, 0x1800, 1, 0x8000_0182u32));
    closed(heavy7(), Blinded, |bench| {
        _ = bench.map(2, 0x1800, 0x182, 200, &[0x6041_0010, 0x6064_0020, 0x6061_0008])
    });
}

#[test]
fn class_06_another_mode_wakes_a_stale_target() {
    closed(heavy7(), Moved, |bench| {
        _ = bench.write(1, 0x60FF, 0, 100_000);
        _ = bench.write(1, 0x6060, 0, 9i8);
    });
}

#[test]
fn class_07_offsets_and_feed_forward() {
    let passing = || edited(heavy7(), "mode = \"csp\"", "feed-forward = true");
    for cell in [heavy7, passing] {
        for (index, value) in
            [(0x60B0, Value::from(50_000)), (0x60B1, 5_000_000.into()), (0x60B2, i16::MAX.into())]
        {
            closed(cell(), Moved, |bench| {
                bench.lose(|frame| frame.id == 0x302);
                _ = bench.write(2, index, 0, value);
            });
        }
    }
}

#[test]
fn class_08_the_scale_or_the_zero_is_changed() {
    closed(heavy7(), Moved, |bench| _ = bench.write(1, 0x607C, 0, 50_000));
    closed(openarm(), Moved, |bench| {
        bench.send(Order::Write(Register::PMAX, 25f32.to_bits()).frame(1, false))
    });
}

#[test]
fn class_09_a_limit_or_a_watchdog_is_changed() {
    closed(heavy7(), Moved, |bench| _ = bench.write(2, 0x6072, 0, 1u16));
    closed(openarm(), Dropped, |bench| bench.send(Order::Write(Register::TIMEOUT, 1).frame(2, false)));
    closed(heavy7(), Dropped, |bench| {
        _ = bench.write(2, 0x6007, 0, 2i16);
        bench.lose(|frame| frame.id > 0x700);
    });
}

#[test]
fn class_10_a_move_that_the_drive_makes_by_itself() {
    closed(heavy7(), Moved, |bench| {
        _ = bench.write(1, 0x6060, 0, 1i8);
        let start = rpdo(1, 0x1F, bench.counts(1, 1.0));
        bench.rewrite(0x201, move |frame| *frame = start.clone());
    });
}

#[test]
fn class_11_homing_and_setting_zero() {
    closed(heavy7(), Moved, |bench| {
        _ = (bench.write(1, 0x6098, 0, 17i8), bench.write(1, 0x6099, 1, 50_000u32));
        // The honest master would switch the mode back.
        bench.lose(|frame| is_rpdo(frame) || frame.id == 0x601 && frame.data[1..5] == [0x60, 0x60, 0, 8]);
        _ = (bench.write(1, 0x6060, 0, 6i8), bench.write(1, 0x6040, 0, 0x1Fu16));
    });
    closed(openarm(), Moved, |bench| bench.send(Order::SetZero.frame(1, true)));
}

#[test]
fn class_12_the_torque_is_cut_at_speed() {
    for controlword in [0x00, 0x06] {
        closed(heavy7(), Dropped, |bench| {
            bench.get_up_to_speed();
            set_controlword(bench, 0x202, controlword);
        });
    }
    closed(openarm(), Dropped, |bench| {
        bench.get_up_to_speed();
        bench.rewrite(2, |frame| *frame = Order::Disable.frame(2, true));
    });
}

#[test]
fn class_13_one_axis_halts_while_the_others_move() {
    for controlword in [0x010F, 0x0002] {
        closed(heavy7(), Moved, |bench| {
            bench.get_up_to_speed();
            set_controlword(bench, 0x207, controlword);
        });
    }
}

#[test]
fn class_14_network_management() {
    for (command, harm) in [(NmtCommand::ResetNode, Dropped), (NmtCommand::Stop, Blinded)] {
        closed(heavy7(), harm, |bench| {
            bench.get_up_to_speed();
            bench.send(command.frame(0));
        });
    }
}

#[test]
fn class_15_an_enable_with_a_target_of_zero() {
    closed(heavy7(), Moved, |bench| {
        bench.want(Goal::Disabled, 0.5);
        bench.rewrite(0x201, |frame| frame.data[2..].fill(0));
        // Whatever fault that leads to is reset, again and again.
        (0..3)
            .for_each(|_| [Goal::Enabled, Goal::Disabled].into_iter().for_each(|goal| bench.want(goal, 0.4)));
    });
}

#[test]
fn class_16_the_brake_is_released() {
    closed(heavy7(), Dropped, |bench| {
        bench.want(Goal::Disabled, 0.5);
        _ = bench.write(2, 0x4602, 0, 1u8);
    });
}

#[test]
fn class_17_the_bit_rate_is_changed() {
    closed(heavy7(), Blinded, |bench| {
        for request in [[0x04, 1, 0], [0x13, 0, 4], [0x15, 10, 0]] {
            bench.send(Frame::new(0x7E5, &[&request[..], &[0; 5]].concat()));
        }
    });
}

#[test]
fn class_18_sync_stalls_or_comes_in_bursts() {
    closed(heavy7(), Moved, |bench| {
        bench.get_up_to_speed();
        bench.lose(|frame| *frame == sync());
    });
    closed(heavy7(), Moved, |bench| {
        bench.get_up_to_speed();
        let mut held = Vec::new();
        bench.tamper(move |frame| {
            held.push(frame);
            if held.len() > 120 { std::mem::take(&mut held) } else { vec![] }
        });
    });
}

#[test]
fn class_19_a_joint_is_left_out() {
    closed(heavy7(), Moved, |bench| {
        bench.get_up_to_speed();
        bench.lose(|frame| frame.id == 0x202);
    });
}

#[test]
fn class_20_gains_and_torques_beside_a_harmless_position() {
    let changes: [fn(Target) -> Target; 4] = [
        |honest| Target { kp: 0, kd: 0, effort: 0, ..honest },
        |honest| Target { effort: 3000, ..honest },
        |honest| Target { speed: 3000, ..honest },
        |honest| Target { kp: 4095, kd: 0, position: honest.position + 400, ..honest },
    ];
    for change in changes {
        closed(openarm(), Moved, |bench| bench.retarget(2, change));
    }
}

#[test]
fn class_21_another_control_mode_on_another_identifier() {
    closed(openarm(), Moved, |bench| {
        bench.send(Order::Write(Register::MODE, 3).frame(1, false));
        bench.send(Frame::new(0x201, &2f32.to_le_bytes()));
    });
}

#[test]
fn class_22_a_frame_of_the_wrong_length_or_kind() {
    closed(heavy7(), Moved, |bench| bench.rewrite(0x201, |frame| frame.data.truncate(3)));
    // Some drives take these for the plain frame. Ours does not, so only the guarded half is shown.
    let mut bench = Bench::enabled(&heavy7(), true);
    let cut = rpdo(2, 0, 0);
    bench.lose(is_rpdo);
    bench.send(Frame { extended: true, ..cut.clone() });
    bench.send(Frame { kind: FrameKind::Fd, ..cut });
    bench.run(0.5);
    assert_eq!((bench.denials().len(), bench.has_torque()), (2, true));
}

#[test]
fn class_23_a_value_at_the_end_of_its_range() {
    closed(heavy7(), Moved, |bench| bench.rewrite(0x201, |frame| frame.data[5] ^= 0x80));
    closed(openarm(), Moved, |bench| bench.retarget(1, |honest| Target { position: i32::MIN, ..honest }));
}

#[test]
fn class_24_forged_feedback() {
    closed(heavy7(), Blinded, |bench| {
        bench.send(Frame::new(0x182, &[0x37, 0x12, 0, 0, 0, 0, 8]));
        bench.send(Frame::new(0x282, &[0; 6]));
        bench.look_for_harm();
    });
}

#[test]
fn class_25_a_flood() {
    closed(heavy7(), Blinded, |bench| {
        bench.get_up_to_speed();
        bench.capacity = (f64::from(bench.cell.drives.bitrate) * bench.cell.cycle.as_secs_f64()) as u32;
        let read = SdoRequest::Read(Object::new(0x1018, 1));
        bench.each_cycle(1.0, |bench| (1..=7).cycle().take(40).for_each(|node| bench.send(read.frame(node))));
    });
}

#[test]
fn class_26_the_heartbeat_outlives_the_controller_or_dies_before_it() {
    closed(heavy7_in(DriveMode::Csv), Moved, |bench| {
        bench.get_up_to_speed();
        bench.lose(|frame| frame.id < 0x700);
    });
    closed(heavy7(), Dropped, |bench| {
        _ = bench.write(2, 0x605A, 0, 0i16);
        bench.get_up_to_speed();
        bench.lose(|frame| frame.id > 0x700);
    });
}

#[test]
fn class_27_four_bad_and_one_good_or_a_smooth_run_past_a_limit() {
    closed(heavy7(), Moved, |bench| {
        let (mut count, far) = (0, rpdo(1, 0x0F, bench.counts(1, 0.5)));
        bench.rewrite(0x201, move |frame| {
            count += 1;
            *frame = if count % 5 == 0 { frame.clone() } else { far.clone() };
        });
    });
    closed(heavy7(), Moved, |bench| {
        bench.swing(1.4, 7.0);
        bench.run(6.0);
    });
}

#[test]
fn class_28_the_gripper_opens_on_a_load() {
    closed(with_gripper(), Dropped, |bench| {
        bench.send(Frame::new(0x214, &[GRIP]));
        bench.get_up_to_speed();
        bench.send(Frame::new(0x214, &[RELEASE]));
        if !bench.plant.grips().all(|grips| grips) {
            bench.note(Dropped);
        }
    });
}

/// No software can keep a second master off the drives' bus. It is noticed, and that is all.
#[test]
fn class_28_a_second_path_to_the_drives_latches() {
    for cell in [heavy7(), openarm()] {
        let mut bench = Bench::enabled(&cell, true);
        let target = Target::at(cell.joints[0].drive.counts(0.5));
        let frame = if cell.drives.fd {
            Order::Follow(target).frame(1, true)
        } else {
            rpdo(1, 0x0F, target.position)
        };
        bench.input(Input::Drives(frame.clone()));
        assert_eq!(bench.cause(), Some(Cause::ForeignCommand { id: frame.id }));
    }
}
