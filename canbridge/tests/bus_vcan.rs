//! SocketCAN on a real kernel: `tools/with-vcan TEST_BINARY --ignored`.
//!
//! A test that disturbs an interface makes its own, so that the tests can run together.

mod bus_support;

use std::process::Command;

use armwarden_canbridge::bus::{self, Bus, BusError};
use armwarden_canbridge::{Frame, FrameKind, MAX_PAYLOAD};
use bus_support::*;

const ERROR_NO_ACK: u32 = 0x20;
const ERROR_BUS_OFF: u32 = 0x40;
const ERROR_RESTARTED: u32 = 0x100;

fn run(command: &str) {
    assert!(Command::new("sh").args(["-c", command]).status().unwrap().success(), "{command}");
}

/// A virtual interface, removed on drop.
struct Link(&'static str);

impl Link {
    fn add(name: &'static str) -> Self {
        run(&format!("ip link add {name} mtu 72 up type vcan"));
        Self(name)
    }

    fn set(&self, setting: &str) {
        run(&format!("ip link set {} {setting}", self.0));
    }

    fn nodes(&self) -> (Box<dyn Bus>, Box<dyn Bus>) {
        (open(self.0), open(self.0))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        run(&format!("ip link delete {}", self.0));
    }
}

fn error_frame(class: u32) -> Frame {
    Frame { id: class, kind: FrameKind::Error, ..Frame::new(0, &[0; 8]) }
}

fn fd_frame(length: usize) -> Frame {
    Frame { kind: FrameKind::Fd, data: (1..=length as u8).collect(), ..numbered(0) }
}

fn assert_down(bus: &mut dyn Bus) {
    assert_eq!(next(bus), Err(BusError::Down));
    assert_eq!(send(bus, &numbered(0)), Err(BusError::Down));
    assert_quiet(bus);
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_frames_cross_without_echo_and_stay_on_their_bus() {
    let (mut one, mut other, mut apart) = (open("vcan0"), open("vcan0"), open("vcan1"));
    assert_eq!(one.address().to_string(), "vcan0");
    assert_joined(&mut *one, &mut *other);
    assert_quiet(&mut *apart);
    assert_fenced(&mut *one, &mut *other);
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_frames_of_every_kind_and_length_are_carried_or_refused() {
    let link = Link::add("odd");
    let (mut one, mut other) = link.nodes();
    let remote = Frame { kind: FrameKind::Remote, ..Frame::new(0x701, &[]) };
    for frame in [remote.clone(), error_frame(ERROR_NO_ACK)] {
        send(&mut *one, &frame).unwrap();
        assert_eq!(next(&mut *other), Ok(frame));
    }
    for frame in (0..=MAX_PAYLOAD).map(fd_frame) {
        send(&mut *one, &frame).unwrap();
        // CAN FD pads to its next length.
        let received = next(&mut *other).unwrap();
        assert!(received.kind == FrameKind::Fd && received.data.starts_with(&frame.data), "{received:?}");
    }
    run("cansend odd 701#R8 && cansend odd 20000020#01");
    assert_eq!(next(&mut *other), Ok(remote));
    assert_eq!(next(&mut *other).map(|frame| (frame.kind, frame.id)), Ok((FrameKind::Error, ERROR_NO_ACK)));

    link.set("down");
    link.set("mtu 16 up");
    assert_eq!(next(&mut *other), Err(BusError::Down));
    let too_long = Frame { kind: FrameKind::Data, ..fd_frame(9) };
    for frame in [fd_frame(12), too_long, Frame::new(0x800, &[])] {
        assert_eq!(send(&mut *other, &frame), Err(BusError::Unsupported));
    }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_a_full_transmit_queue_is_reported_and_passes() {
    let link = Link::add("slow");
    let mut bus = open(link.0);
    // A short queue gives ENOBUFS, and a long one EAGAIN once the socket's buffer is used up.
    for limit in [160, 1_000_000] {
        run(&format!("tc qdisc add dev slow root tbf rate 1kbit burst 80 limit {limit}"));
        assert_eq!(
            (0..5000).find_map(|number| send(&mut *bus, &numbered(number)).err()),
            Some(BusError::Full)
        );
        run("tc qdisc delete dev slow root");
        send_once_up(&mut *bus, &numbered(0));
    }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_recovers_after_link_down() {
    let link = Link::add("flap");
    let (mut one, mut other) = link.nodes();
    for _ in 0..2 {
        link.set("down");
        assert_down(&mut *one);
        assert_down(&mut *other);
        link.set("up");
        assert_joined(&mut *one, &mut *other);
    }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_recovers_after_a_replug() {
    let mut link = Link::add("plug");
    let mut bus = open(link.0);
    for _ in 0..2 {
        drop(link);
        assert_down(&mut *bus);
        link = Link::add("plug");
        let mut other = open(link.0);
        send_once_up(&mut *bus, &numbered(1));
        assert_eq!(next(&mut *other), Ok(numbered(1)));
        assert_joined(&mut *bus, &mut *other);
    }
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_is_down_from_bus_off_until_the_restart() {
    let link = Link::add("off");
    let (mut bus, mut controller) = link.nodes();
    send(&mut *controller, &error_frame(ERROR_BUS_OFF)).unwrap();
    assert_down(&mut *bus);
    send(&mut *controller, &error_frame(ERROR_RESTARTED)).unwrap();
    assert_eq!(next(&mut *bus), Ok(error_frame(ERROR_RESTARTED)));
    assert_joined(&mut *bus, &mut *controller);
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_an_idle_reader_learns_of_its_losses() {
    let link = Link::add("idle");
    let (mut one, mut other) = link.nodes();
    (0..10_000).for_each(|number| send(&mut *one, &numbered(number)).unwrap());
    let mut kept = 0;
    let end = loop {
        match other.receive() {
            Ok(Some(frame)) => assert_eq!(frame, numbered(kept)),
            end => break end,
        }
        kept += 1;
    };
    assert_eq!(end, Err(BusError::Overrun));
    assert!(kept >= 256, "only {kept} frames were kept");
    assert_quiet(&mut *other);
}

#[test]
#[ignore = "needs vcan0 and vcan1"]
fn vcan_faults_at_opening_name_their_remedy() {
    let link = Link::add("asleep");
    link.set("down");
    for (name, remedy) in [
        ("asleep", "asleep is down; bring it up with `sudo ip link set asleep up`"),
        ("absent", "`sudo ip link add absent up type vcan`"),
        ("lo", "lo is not a CAN interface"),
    ] {
        let error = bus::open(&name.parse().unwrap()).err().unwrap().to_string();
        assert!(error.contains(remedy), "{error}");
    }
}
