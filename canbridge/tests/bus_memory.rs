//! The bus in memory.

mod bus_support;

use std::thread;
use std::time::Duration;

use armwarden_canbridge::bus::{self, BusError, memory};
use bus_support::*;

#[test]
fn frames_cross_both_ways() {
    let (mut one, mut other) = memory::pair().unwrap();
    assert_joined(&mut one, &mut other);
}

#[test]
fn a_full_ring_refuses_frames_and_still_reports_the_end() {
    let (mut one, mut other) = memory::pair().unwrap();
    (0..memory::CAPACITY).for_each(|number| send(&mut one, &numbered(number)).unwrap());
    assert_eq!(send(&mut one, &numbered(0)), Err(BusError::Full));
    drop(one);
    assert_eq!(send(&mut other, &numbered(0)), Err(BusError::Down));
    (0..memory::CAPACITY).for_each(|number| assert_eq!(next(&mut other), Ok(numbered(number))));
    assert_eq!(next(&mut other), Err(BusError::Down));
    assert_quiet(&mut other);
}

#[test]
fn waiting_watches_every_bus() {
    let ((_peer, idle), (mut sender, busy)) = (memory::pair().unwrap(), memory::pair().unwrap());
    assert!(!bus::wait(&[&idle, &busy], Duration::ZERO));
    send(&mut sender, &numbered(0)).unwrap();
    assert!(bus::wait(&[&idle, &busy], Duration::MAX));
}

#[test]
fn no_wake_up_is_lost_between_threads() {
    const ROUNDS: usize = 5000;
    let (mut one, mut other) = memory::pair().unwrap();
    let mirror = thread::spawn(move || {
        while let Ok(frame) = next(&mut other) {
            send(&mut other, &frame).unwrap();
        }
    });
    for round in 0..ROUNDS {
        (0..3).for_each(|offset| send(&mut one, &numbered(round + offset)).unwrap());
        (0..3).for_each(|offset| assert_eq!(next(&mut one), Ok(numbered(round + offset))));
    }
    drop(one);
    mirror.join().unwrap();
}
