//! The control thread's side of the monitors. It only copies into a ring that exists already.

use std::time::Duration;

use armwarden_monitors::Kind;
use armwarden_monitors::cell::Observation;
use armwarden_runtime::Probe;
use armwarden_supervisor::{Input, Supervisor};
use rtrb::{Consumer, Producer, RingBuffer};

/// Two thirds of a second of a seven-axis arm at 250 Hz.
const CAPACITY: usize = 4096;

pub struct MonitorProbe {
    ring: Producer<Observation>,
    with_frames: bool,
    /// Some were lost, and the monitors have yet to be told.
    has_gap: bool,
}

impl MonitorProbe {
    /// None if there are no `monitors`.
    pub fn new(monitors: &[Kind]) -> Option<(Self, Consumer<Observation>)> {
        let with_frames = monitors.contains(&Kind::Bus);
        let (ring, other_end) = (!monitors.is_empty()).then(|| RingBuffer::new(CAPACITY))?;
        Some((Self { ring, with_frames, has_gap: false }, other_end))
    }
}

impl Probe for MonitorProbe {
    fn after(&mut self, now: Duration, input: &Input, supervisor: &Supervisor) {
        let t = now.as_secs_f64();
        let observation = match input {
            Input::Tick => Some(Observation::of_status(t, &supervisor.status())),
            _ => Observation::of_input(t, input).filter(|_| self.with_frames),
        };
        if let Some(observation) = observation {
            self.has_gap = self.has_gap && self.ring.push(Observation::Pause).is_err()
                || self.ring.push(observation).is_err();
        }
    }
}
