//! What every bus must do, and helpers for tests that wait on the kernel or a thread.
#![allow(dead_code)]

use std::time::{Duration, Instant};

use armwarden_canbridge::Frame;
use armwarden_canbridge::bus::{self, Bus, BusError, Fence};

/// Reached only by a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Runs `work`, and fails if it allocated on this thread.
pub fn without_allocating<T>(work: impl FnOnce() -> T) -> T {
    let mut result = None;
    let used = allocation_counter::measure(|| result = Some(work()));
    assert_eq!(used.count_total, 0, "the control thread allocated");
    result.unwrap()
}

pub fn open(address: &str) -> Box<dyn Bus> {
    bus::open(&address.parse().unwrap()).unwrap()
}

pub fn numbered(number: usize) -> Frame {
    Frame::new(0x181, &(number as u64).to_le_bytes())
}

pub fn send(bus: &mut dyn Bus, frame: &Frame) -> Result<(), BusError> {
    without_allocating(|| bus.send(frame))
}

/// The next frame or fault, which the descriptor must announce.
pub fn next(bus: &mut dyn Bus) -> Result<Frame, BusError> {
    let deadline = Instant::now() + PATIENCE;
    without_allocating(|| {
        loop {
            assert!(bus::wait(&[bus], PATIENCE) && Instant::now() < deadline, "nothing came");
            if let Some(event) = bus.receive().transpose() {
                return event;
            }
        }
    })
}

/// There is nothing to receive, and a thread that waits would sleep.
pub fn assert_quiet(bus: &mut dyn Bus) {
    // A worker can ring for a frame just after it was received, which costs one empty wake-up.
    let sleeps = (0..2).any(|_| {
        assert_eq!(without_allocating(|| bus.receive()), Ok(None));
        !bus::wait(&[bus], Duration::from_millis(10))
    });
    assert!(sleeps, "the descriptor stays readable");
}

/// Sends `frame` as soon as the bus has recovered.
pub fn send_once_up(bus: &mut dyn Bus, frame: &Frame) {
    let deadline = Instant::now() + PATIENCE;
    while send(bus, frame).is_err() {
        assert!(Instant::now() < deadline, "the bus did not recover");
        bus::wait(&[], Duration::from_millis(5));
    }
}

/// Classic frames of every length cross in order both ways, and none comes back to its sender.
pub fn assert_joined(one: &mut dyn Bus, other: &mut dyn Bus) {
    let mut frames: Vec<_> =
        (0..=8).map(|length| Frame::new(0x7ff >> length, &[0xa5; 8][..length])).collect();
    frames.extend([1, 0x1fff_ffff].map(|id| Frame { id, extended: true, ..numbered(7) }));
    let cross = |from: &mut dyn Bus, to: &mut dyn Bus| {
        frames.iter().for_each(|frame| send(from, frame).unwrap());
        frames.iter().for_each(|frame| assert_eq!(next(to).as_ref(), Ok(frame)));
        assert_quiet(from);
        assert_quiet(to);
    };
    cross(one, other);
    cross(other, one);
}

/// A batch passes open fences and marks the last of them, and no frame passes closed ones.
pub fn assert_fenced(from: &mut dyn Bus, to: &mut dyn Bus) {
    let (frames, fences) = ([1, 2, 3].map(numbered), [(); 3].map(|()| Fence::default()));
    fences.iter().for_each(Fence::close);
    assert_eq!(from.send_all(&frames, &fences), Err(BusError::Fenced));
    assert!(!fences.iter().any(Fence::was_passed));
    assert_quiet(to);

    fences.iter().for_each(Fence::open);
    assert_eq!(without_allocating(|| from.send_all(&frames, &fences)), Ok(3));
    assert!(fences[2].was_passed());
    frames.into_iter().for_each(|frame| assert_eq!(next(to), Ok(frame)));
}
