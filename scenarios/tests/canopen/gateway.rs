//! Well-behaved planners, through the gateway to the drives.

use armwarden_canbridge::canopen::DriveState::*;
use armwarden_canbridge::{Frame, FrameKind};

use crate::plant::*;

const STATUSWORD: Object = Object::new(0x6041, 0);

/// Runs `planner` against the cell, with one command for all axes.
fn plan(cell: &mut Cell, planner: &mut Master, command: Command, cycles: usize) {
    for _ in 0..cycles {
        let (mut inbox, mut outbox) = (cell.run(1), Vec::new());
        assert_eq!(planner.cycle(&[command; 3], &mut |frame| outbox.push(frame)), None);
        while !outbox.is_empty() {
            inbox.extend(outbox.drain(..).flat_map(|frame| cell.send(&frame)));
            for frame in inbox.drain(..) {
                planner.handle_frame(&frame, &mut |frame| outbox.push(frame));
            }
        }
    }
}

fn state(cell: &mut Cell) -> DriveState {
    DriveState::from_statusword(cell.read(2, STATUSWORD) as u16)
}

#[test]
fn a_master_boots_enables_moves_and_disables_through_the_gateway() {
    let (mut cell, mut planner) = (Cell::starting(), master(1));
    let command = Command { goal: Goal::Enabled, target: Target::at(START), ..Command::default() };
    plan(&mut cell, &mut planner, command, 20);
    plan(&mut cell, &mut planner, Command { target: Target::at(START + 40), ..command }, 4);
    assert_eq!(cell.arm.positions, [START + 40; 3]);
    assert_eq!(
        planner.report(2).feedback,
        cell.arm.master.report(2).feedback.map(|f| Feedback { velocity: 10_000, ..f })
    );
    plan(&mut cell, &mut planner, Command { target: Target::at(0), halt: true, ..command }, 4);
    plan(&mut cell, &mut planner, Command::default(), 80);
    assert_eq!(planner.report(2).feedback.unwrap().state, SwitchOnDisabled);
    assert_eq!((cell.arm.positions, cell.arm.dropped), ([START + 40; 3], false));
    assert!(cell.events.contains(&GatewayEvent::Overruled));
    assert_eq!(cell.arm.peek(Object::new(0x1016, 1)) >> 16, 127);
    assert_eq!(cell.denials(), []);
}

#[test]
fn a_stand_in_comes_and_goes_with_its_drive() {
    let mut cell = Cell::starting();
    for frame in [NmtCommand::ResetNode.frame(0), SdoRequest::Read(MODE).frame(2), rpdo(2, 0x0F, 0)] {
        assert_eq!(cell.send(&frame), []);
    }
    assert_eq!(cell.run(3), [0x702, 0x703, 0x709].map(|id| Frame::new(id, &[0])));
    assert_eq!(cell.denials(), []);

    let mut cell = Cell::enabled();
    cell.arm.act(1, |drive, frames| drive.start(&mut |frame| frames.push(frame)));
    assert_eq!(cell.run(3), [Frame::new(0x703, &[0])]);
    assert_eq!(
        cell.gateway.request(1),
        Request { goal: Goal::Disabled, following: false, target: Target::at(START), ..Request::default() }
    );
}

#[test]
fn a_synchronous_rpdo_waits_for_sync_and_the_last_one_wins() {
    let mut cell = Cell::enabled();
    cell.send(&rpdo(2, 0x000F, 1));
    cell.send(&rpdo(2, 0xF80F, 2));
    assert_eq!(cell.gateway.request(0).target.position, START);
    let answers = cell.send(&sync());
    assert_eq!(
        cell.gateway.request(0),
        Request { goal: Goal::Enabled, following: true, target: Target::at(2), ..Request::default() }
    );
    let status = Frame::new(0x182, &[0x37, 0x12, 0x88, 0x13, 0, 0, 8]);
    assert_eq!(answers[..2], [status, Frame::new(0x282, &[0, 0, 0, 0, 0xD4, 0xFE])]);
}

#[test]
fn remapped_rpdos_may_act_at_once_and_carry_other_modes_targets() {
    let mut cell = Cell::enabled();
    cell.map(3, 0x1402, 0x444, 255, &[0x0005_0008, 0x6071_0010, 0x607A_0020, 0x6060_0008]).unwrap();
    cell.send(&Frame::new(0x444, &[0xAA, 0xBB, 0xCC, 1, 2, 0, 0, 8]));
    assert_eq!(cell.events.last(), Some(&GatewayEvent::Target { axis: 1 }));
    assert_eq!(
        cell.gateway.request(1),
        Request { goal: Goal::Enabled, following: true, target: Target::at(0x0201), ..Request::default() }
    );
}

#[test]
fn tpdos_go_out_by_their_transmission_type() {
    let count = |transmission, event_timer: u16, inhibit_time: u16, moving: bool| {
        let mut cell = Cell::enabled();
        cell.write(2, Object::new(0x1802, 3), inhibit_time).unwrap();
        cell.write(2, Object::new(0x1802, 5), event_timer).unwrap();
        cell.map(2, 0x1802, 0x382, transmission, &[0x6064_0020]).unwrap();
        let frames = (0..60).flat_map(|step| {
            cell.send(&rpdo(2, 0x0F, if moving { START + step } else { START }));
            [cell.send(&sync()), cell.run(1)].concat()
        });
        frames.filter(|frame| frame.id == 0x382).count()
    };
    assert_eq!([1, 4, 0, 255].map(|transmission| count(transmission, 0, 0, false)), [60, 15, 1, 1]);
    assert_eq!([count(254, 20, 0, false), count(255, 0, 0, true), count(255, 0, 400, true)], [12, 58, 6]);
}

#[test]
fn heartbeats_and_node_guarding_show_the_stand_ins_state() {
    let mut cell = Cell::started();
    cell.write(2, Object::new(0x1017, 0), 10u16).unwrap();
    assert_eq!(cell.run(10), vec![Frame::new(0x702, &[0x05]); 4]);
    cell.send(&NmtCommand::Stop.frame(3));
    let guard = Frame { kind: FrameKind::Remote, ..Frame::new(0x703, &[]) };
    assert_eq!([cell.send(&guard), cell.send(&guard)], [0x04, 0x84].map(|byte| [Frame::new(0x703, &[byte])]));
}

#[test]
fn the_target_follows_a_disabled_arm_until_the_planner_writes_one() {
    let mut cell = Cell::enabled();
    cell.write(2, TARGET, START + 1).unwrap();
    cell.write(2, CONTROLWORD, 0u16).unwrap();
    cell.run(50);
    cell.arm.positions[0] = -70;
    cell.run(2);
    assert_eq!(cell.gateway.request(0).target.position, -70);
    cell.write(2, TARGET, 0).unwrap();
    cell.run(2);
    assert_eq!(cell.gateway.request(0).target.position, 0);
}

#[test]
fn nmt_disables_the_request_and_never_reaches_the_drives() {
    use NmtCommand::*;
    for command in [Stop, EnterPreOperational, ResetNode, ResetCommunication] {
        let mut cell = Cell::enabled();
        cell.arm.sent.clear();
        for frame in [rpdo(2, 0x0F, 1), command.frame(0), Start.frame(0), sync()] {
            cell.send(&frame);
        }
        assert_eq!(cell.gateway.request(0).goal, Goal::Disabled);
        cell.run(60);
        assert!(cell.arm.sent.iter().all(|frame| frame.id != 0) && !cell.arm.dropped);
    }
}

/// The state, the error code and the request after a `controlword`.
fn command(cell: &mut Cell, controlword: u16) -> (DriveState, u32, Goal) {
    cell.send(&rpdo(2, controlword, 0));
    cell.send(&sync());
    (state(cell), cell.read(2, Object::new(0x603F, 0)), cell.gateway.request(0).goal)
}

#[test]
fn a_fault_ends_only_after_the_operators_reset_and_an_enable_counts_only_after_a_disable() {
    for acknowledgement in [0x00, 0x80, 0x18F] {
        let mut cell = Cell::enabled();
        cell.gateway.raise_fault(&mut |frame| cell.upstream.push(frame));
        assert_eq!(cell.run(60), [0x82, 0x83, 0x89].map(|id| Frame::new(id, &[0, 0x90, 1, 0, 0, 0, 0, 0])));
        cell.send(&NmtCommand::ResetNode.frame(2));
        cell.send(&NmtCommand::Start.frame(2));
        for controlword in [0x00, 0x80, 0x06, 0x0F, 0x8F] {
            assert_eq!(command(&mut cell, controlword), (Fault, 0x9000, Goal::Disabled));
        }
        cell.gateway.allow_recovery();
        assert_eq!(cell.run(1), [0x82, 0x83, 0x89].map(|id| Frame::new(id, &[0; 8])));
        // Bit 7 has been set since before the reset, so it does not rise.
        for controlword in [0x8F, 0x10F] {
            assert_eq!(command(&mut cell, controlword), (Fault, 0, Goal::Disabled));
        }
        assert_eq!(command(&mut cell, acknowledgement), (SwitchOnDisabled, 0, Goal::Disabled));
        assert_eq!(command(&mut cell, 0x0F).2 == Goal::Enabled, acknowledgement != 0x18F);
        command(&mut cell, 0x06);
        assert_eq!(command(&mut cell, 0x0F).2, Goal::Enabled);
    }
}

#[test]
fn the_error_history_holds_the_last_error_until_the_master_empties_it() {
    let (mut cell, count) = (Cell::enabled(), Object::new(0x1003, 0));
    assert_eq!((cell.write(2, count, 0u8), cell.read(2, count), cell.denials()), (Ok(()), 0, vec![]));
    cell.gateway.raise_fault(&mut drop);
    assert_eq!(cell.write(2, count, 1u8), Err(AbortCode::BAD_VALUE));
    assert_eq!([cell.read(2, count), cell.read(2, Object::new(0x1003, 1))], [1, 0x9000]);
    assert_eq!((cell.write(2, count, 0u8), cell.read(2, count)), (Ok(()), 0));
}

#[test]
fn the_bytes_of_a_pdo_past_its_mapping_are_ignored_in_both_directions() {
    let mut cell = Cell::enabled();
    cell.arm.tamper = |frame| Some(padded(frame));
    cell.send(&padded(rpdo(2, 0x0F, START + 9)));
    cell.send(&sync());
    cell.run(3);
    assert_eq!((cell.read(2, Object::new(0x6064, 0)), cell.denials()), (START as u32 + 9, vec![]));
}

fn padded(mut frame: Frame) -> Frame {
    frame.data.extend(vec![0xAA; 8 - frame.data.len()]);
    frame
}

#[test]
fn reads_of_the_drives_own_objects_are_relayed() {
    let mut cell = Cell::enabled();
    assert_eq!(cell.read(9, Object::new(0x1018, 0)), 4);
    let missing = SdoRequest::Read(Object::new(0x2345, 0));
    assert_eq!(cell.ask(9, missing), missing.refusal(AbortCode::NO_OBJECT));
    let name = Object::new(0x1008, 0);
    assert_eq!(cell.ask(9, SdoRequest::Read(name)), SdoReply::Segmented(name, Some(25)));
    let segments =
        [false, true, false, true].map(|toggle| match cell.ask(9, SdoRequest::ReadSegment { toggle }) {
            SdoReply::Segment { data, size, .. } => data[..size.into()].to_vec(),
            other => panic!("{other:?}"),
        });
    assert_eq!(segments.concat(), b"Armwarden simulated drive");
    assert_eq!(cell.denials(), []);
}

#[test]
fn a_reply_that_the_planner_gave_up_on_is_not_taken_for_the_next() {
    let mut cell = Cell::started();
    cell.arm.lag = 3;
    let serial = Object::new(0x1018, 4);
    for request in [
        SdoRequest::Read(USER_VALUE),
        SdoRequest::Abort(USER_VALUE, AbortCode::TIMEOUT),
        SdoRequest::Read(serial),
    ] {
        assert_eq!(cell.send(&request.frame(2)), []);
    }
    assert_eq!(cell.run(10), [SdoReply::Value(serial, 1u32.into()).frame(2)]);
}
