//! What the gateway turns down, and that none of it reaches the drives.

use armwarden_canbridge::canopen::may_allow_write;
use armwarden_canbridge::{Frame, FrameKind};

use crate::plant::*;

#[test]
fn stray_malformed_and_forged_frames_change_nothing() {
    let mut cell = Cell::enabled();
    let good = rpdo(2, 0x0000, 0);
    let foreign = [0x302, 0x204, 0x604, 0x7E5].map(|id| Frame::new(id, &[0; 8]));
    let malformed = [
        Frame::new(0x202, &[0; 5]),
        Frame { extended: true, ..good.clone() },
        Frame { kind: FrameKind::Fd, ..good.clone() },
        Frame { kind: FrameKind::Remote, ..good },
        Frame::new(0x602, &[0x2B, 0x40, 0x60, 0, 0, 0]),
        Frame::new(0x000, &[0x02]),
        Frame::new(0x080, &[0, 0]),
    ];
    let forged = [0x082, 0x182, 0x283, 0x589, 0x702].map(|id| Frame::new(id, &[0; 8]));
    let mut check = |frames: &[Frame], denial: fn(u32) -> Denial| {
        for frame in frames {
            let before = cell.gateway.clone();
            let event = cell.gateway.handle_frame(frame, false, &mut |_| panic!("nothing to send"));
            assert_eq!(event, Some(GatewayEvent::Denied(denial(frame.id))));
            assert_eq!(cell.gateway, before);
        }
    };
    check(&foreign, |id| Denial::ForeignId { id });
    check(&malformed, |id| Denial::Malformed { id });
    check(&forged, |id| Denial::ForgedFeedback { id });
}

#[test]
fn only_listed_harmless_objects_are_written_and_only_while_unpowered() {
    let mut cell = Cell::started();
    assert_eq!(cell.write(2, USER_VALUE, 7u32), Ok(()));
    assert_eq!(cell.arm.peek(USER_VALUE), 7);
    // The home offset is on the cell's list, in vain.
    for object in [(0x2001, 0), (0x607C, 0), (0x1010, 1)].map(|(index, sub)| Object::new(index, sub)) {
        assert_eq!(cell.write(2, object, 1u32), Err(AbortCode::LOCAL_CONTROL));
        assert_eq!(cell.denials(), [Denial::ObjectNotAllowed { node: 2, object }]);
    }
    let mut cell = Cell::enabled();
    assert_eq!(cell.write(2, USER_VALUE, 7u32), Err(AbortCode::WRONG_STATE));
    assert_eq!(cell.denials(), [Denial::NotWhilePowered { node: 2, object: USER_VALUE }]);
}

#[test]
fn a_queued_write_is_dropped_if_the_drives_are_enabled_meanwhile() {
    let mut cell = Cell::started();
    cell.read(3, USER_VALUE);
    let write = SdoRequest::Write(USER_VALUE, 7u32.into());
    assert_eq!(cell.send(&write.frame(2)), []);
    cell.arm.run(Goal::Enabled, 5);
    assert_eq!(sdo_reply(&cell.run(1)), Some(write.refusal(AbortCode::WRONG_STATE)));
    assert_eq!(cell.arm.peek(USER_VALUE), 0);
}

#[test]
fn nothing_that_bears_on_safety_can_be_listed() {
    let may = |index, sub| may_allow_write(Object::new(index, sub));
    let communication = [0x1005, 0x100C, 0x1010, 0x1011, 0x1016, 0x1029, 0x1400, 0x1A00, 0x1F51];
    let profile =
        [0x6007, 0x6040, 0x605A, 0x6060, 0x6065, 0x6072, 0x607D, 0x607E, 0x6085, 0x6091, 0x60FE, 0x6840];
    for index in communication.into_iter().chain(profile).chain([0x4602]) {
        assert!(!may(index, 0) && !may(index, 1), "{index:04X}");
    }
    assert!(may(0x2000, 0) && may(0x6067, 0));
}

#[test]
fn watchdog_writes_read_back_but_stay_upstream() {
    let mut cell = Cell::started();
    let deceleration = Object::new(0x6085, 0);
    assert_eq!(cell.write(2, deceleration, 1u32), Ok(()));
    assert_eq!(cell.events.last(), Some(&GatewayEvent::Overruled));
    assert_eq!((cell.read(2, deceleration), cell.arm.peek(deceleration)), (1, 70_000));
}

#[test]
fn other_modes_are_refused_or_idle() {
    let mut cell = Cell::enabled();
    assert_eq!(cell.write(2, MODE, 9i8), Err(AbortCode::BAD_VALUE));
    assert_eq!(cell.denials(), [Denial::UnsupportedMode { node: 2, mode: 9, supervised: DriveMode::Csp }]);
    assert_eq!(cell.read(2, Object::new(0x6502, 0)), 0x80);
    cell.map(2, 0x1401, 0x302, 255, &[0x6060_0008]).unwrap();
    for (mode, shown, denials) in [(6, 6, 0), (8, 8, 0), (10, 0, 1), (8, 8, 0), (0, 0, 0)] {
        cell.send(&Frame::new(0x302, &[mode]));
        assert_eq!((cell.read(2, Object::new(0x6061, 0)), cell.denials().len()), (shown, denials));
        assert_eq!((cell.gateway.request(0).following, cell.arm.peek(MODE)), (mode == 8, 8));
    }
}

#[test]
fn offsets_are_part_of_the_target_that_is_judged() {
    let mut cell = Cell::enabled();
    cell.map(2, 0x1401, 0x302, 1, &[0x60B0_0020, 0x60B1_0020]).unwrap();
    cell.send(&Frame::new(0x302, &[7, 0, 0, 0, 9, 0, 0, 0]));
    cell.send(&sync());
    cell.write(2, Object::new(0x60B2, 0), -3i16).unwrap();
    assert_eq!(cell.gateway.request(0).target, Target { speed: 9, effort: -3, ..Target::at(START + 7) });
}

#[test]
fn profile_position_is_refused_with_what_to_use_instead() {
    let mut cell = Cell::enabled();
    assert_eq!(cell.write(2, MODE, 1i8), Err(AbortCode::BAD_VALUE));
    assert!(
        cell.denials()[0].to_string().ends_with("stream the path in cyclic synchronous position (mode 8)")
    );
}

#[test]
fn only_expedited_writes_of_the_right_size_count() {
    let mut cell = Cell::enabled();
    for command in [0x00, 0x21, 0x60, 0xA4, 0xC6] {
        let reply = sdo_reply(&cell.send(&Frame::new(0x602, &[command, 0x7A, 0x60, 0, 4, 0, 0, 0])));
        assert!(matches!(reply, Some(SdoReply::Abort(_, AbortCode::BAD_COMMAND))));
        assert_eq!(cell.denials(), [Denial::UnsupportedTransfer { node: 2 }]);
    }
    assert_eq!(cell.write(2, TARGET, 4i16), Err(AbortCode::WRONG_SIZE));
    assert_eq!(cell.write(2, Object::new(0x6064, 0), 4), Err(AbortCode::READ_ONLY));
    assert_eq!(cell.gateway.request(0).target.position, START);
}

#[test]
fn a_write_without_a_size_takes_its_objects_and_meets_the_same_rules() {
    let mut cell = Cell::started();
    assert_eq!(cell.write(2, MODE, Value::without_size(0xAAAA_AA06)), Ok(()));
    assert_eq!(cell.read(2, MODE), 6);
    assert_eq!(cell.write(2, MODE, Value::without_size(0xAAAA_AA09)), Err(AbortCode::BAD_VALUE));
    assert_eq!(cell.write(2, USER_VALUE, Value::without_size(7)), Ok(()));
    assert_eq!(cell.arm.peek(USER_VALUE), 7);
    assert_eq!(cell.write(2, Object::new(0x4602, 0), Value::without_size(1)), Err(AbortCode::LOCAL_CONTROL));
}

#[test]
fn pdos_cannot_take_an_identifier_in_use_or_map_a_side_door() {
    let mut cell = Cell::started();
    for id in [0x000, 0x080, 0x083, 0x183, 0x202, 0x203, 0x582, 0x603, 0x702, 0x7E5, 0x2000_0302, 0x1_0302] {
        assert_eq!(cell.map(2, 0x1401, id, 1, &[0x607A_0020]), Err(AbortCode::BAD_VALUE), "{id:X}");
    }
    assert_eq!(cell.map(2, 0x1401, 0x302, 1, &[0x2000_0020]), Err(AbortCode::NOT_MAPPABLE));
    assert_eq!(cell.map(2, 0x1404, 0x302, 1, &[]), Err(AbortCode::BAD_VALUE));
    assert_eq!(cell.read(2, Object::new(0x1404, 1)), 1 << 31);
}

#[test]
fn a_flood_of_reads_costs_the_drives_one_exchange_a_cycle_shared_fairly() {
    let mut cell = Cell::started();
    cell.run(1);
    cell.arm.sent.clear();
    for _ in 0..29 {
        for node in NODES.repeat(20) {
            cell.send(&SdoRequest::Read(USER_VALUE).frame(node));
        }
        cell.run(1);
    }
    let count = |node| cell.arm.sent.iter().filter(|frame| frame.id == 0x600 + u32::from(node)).count();
    assert_eq!(NODES.map(count), [10; 3]);
    assert!(cell.denials().contains(&Denial::Rate { node: 2 }));
}

#[test]
fn random_frames_never_panic_reconfigure_a_drive_or_drop_the_arm() {
    let mut seed = 1u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    let ids = [0x000, 0x080, 0x082, 0x182, 0x202, 0x282, 0x302, 0x582, 0x602, 0x602, 0x602, 0x602, 0x702];
    let indices = [0x1016u16, 0x1017, 0x1400, 0x1401, 0x1600, 0x1800, 0x1A00, 0x1BFF, 0x2000, 0x6040, 0x6060];
    let bytes = [0, 0, 0, 1, 2, 8, 0x0F, 0x20, 0x23, 0x2B, 0x2F, 0x40, 0x60, 0x80, 0x81, 0xFF];
    let (mut cell, mut bystanders) = (Cell::enabled(), Arm::enabled());
    cell.arm.sent.clear();
    for _ in 0..5_000 {
        for _ in 0..20 {
            let mut data: [u8; 8] = std::array::from_fn(|_| bytes[below(bytes.len())]);
            let size = if below(2) == 0 { below(9) } else { 8 };
            if size == 8 {
                data[1..3].copy_from_slice(&indices[below(indices.len())].to_le_bytes());
            }
            let frame = Frame::new(ids[below(ids.len())], &data[..size]);
            cell.send(&frame);
            bystanders.master.handle_frame(&frame, &mut |_| {});
            bystanders.drives[0].handle_frame(&frame, &mut |_| {});
        }
        cell.run(1);
        bystanders.cycle();
    }
    let is_write = |frame: &&Frame| frame.id & !0x7F == 0x600 && frame.data[0] & 0xE0 == 0x20;
    assert!(cell.arm.sent.iter().filter(is_write).all(|frame| frame.data[1..4] == [0x00, 0x20, 0]));
    assert!(cell.arm.sent.iter().all(|frame| frame.id != 0) && !cell.arm.dropped);
}
