//! A simulated adapter, which sends from its mailboxes in the order of the identifiers, as many real ones do.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};

use armwarden_canbridge::bus::Bus;
use armwarden_config::Cell;

use super::*;

const MAILBOXES: usize = 3;

#[derive(Default)]
struct Frames {
    /// The first of these are in the mailboxes, and the others in the kernel's queue.
    unsent: Vec<Frame>,
    wire: Vec<Frame>,
}

impl Frames {
    fn send_one(&mut self) {
        let first = (0..self.unsent.len().min(MAILBOXES)).min_by_key(|&place| self.unsent[place].id);
        self.wire.extend(first.map(|place| self.unsent.remove(place)));
    }
}

struct PriorityAdapter(Arc<Mutex<Frames>>, std::io::Stdin);

impl Bus for PriorityAdapter {
    fn send_all(&mut self, frames: &[Frame], _: &[Fence]) -> Result<usize, BusError> {
        self.0.lock().unwrap().unsent.extend_from_slice(frames);
        Ok(frames.len())
    }

    fn backlog(&self) -> Option<Backlog> {
        Some(match self.0.lock().unwrap().unsent.len() {
            0 => Backlog::Empty,
            1..=MAILBOXES => Backlog::InAdapter,
            _ => Backlog::InQueue,
        })
    }

    fn receive(&mut self) -> Result<Option<Frame>, BusError> {
        Ok(None)
    }

    fn address(&self) -> BusAddress {
        BusAddress::Memory
    }
}

impl AsFd for PriorityAdapter {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.1.as_fd()
    }
}

/// Seven targets that hold the `number` of their cycle, and SYNC.
fn cycle(number: u8) -> Vec<Frame> {
    (0x201..=0x207).map(|id| Frame::new(id, &[number])).chain([Frame::new(0x80, &[])]).collect()
}

/// What is on the wire after a hundred cycles, in some of which the cable `is_pulled`.
fn wire(is_pulled: impl Fn(u8) -> bool) -> Vec<Frame> {
    let frames = Arc::<Mutex<Frames>>::default();
    let link = Link::new(Box::new(PriorityAdapter(frames.clone(), std::io::stdin())));
    let mut bus = DriveBus::new(&Cell::preset("heavy7").unwrap(), [link]);
    for number in 0..100 {
        bus.end_cycle();
        bus.send_cycle(&cycle(number), [&[], &[]]);
        for _ in 0..30 {
            if !is_pulled(number) {
                frames.lock().unwrap().send_one();
            }
            bus.flush();
        }
    }
    std::mem::take(&mut frames.lock().unwrap().wire)
}

#[test]
fn sync_overtakes_no_target() {
    let mut unheld = Frames { unsent: cycle(0), ..Frames::default() };
    (0..8).for_each(|_| unheld.send_one());
    assert_ne!(unheld.wire, cycle(0));
    assert_eq!(wire(|_| false), (0..100).flat_map(cycle).collect::<Vec<_>>());
}

#[test]
fn a_pulled_cable_holds_up_two_cycles_of_targets_and_no_sync() {
    let wire = wire(|number| (10..60).contains(&number));
    let is_stale = |frame: &&Frame| frame.data.first().is_some_and(|number| (10..60).contains(number));
    assert_eq!(wire.iter().filter(is_stale).count(), 14);
    // Each SYNC comes after a fresh target for every drive.
    let acted_on = wire.split_inclusive(is_sync).map(|frames| &frames[frames.len() - 8..]);
    assert!(acted_on.eq((0..10).chain(61..100).map(cycle)));
}

#[test]
fn a_frame_that_comes_round_late_is_no_sign_of_a_break() {
    for comes_round in [false, true] {
        let (mut ring, sync) =
            (Ring::new(Cell::preset("heavy7").unwrap().bus_settings()), Frame::new(0x80, &[]));
        End::BOTH.into_iter().for_each(|end| ring.send(end, &sync));
        if comes_round {
            ring.hear(End::Far, &sync);
        }
        ring.end_cycle();
        assert_eq!(ring.seems_broken(), !comes_round);
    }
}
