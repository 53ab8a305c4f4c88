//! The control thread's side of the monitors. It only copies into a ring that exists already.

use std::time::Duration;

use armwarden_monitors::Kind;
use armwarden_monitors::cell::Sign;
use armwarden_runtime::Probe;
use armwarden_supervisor::{Input, Supervisor};
use rtrb::{Consumer, Producer, RingBuffer};

/// Two thirds of a second of a seven-axis arm at 250 Hz.
const CAPACITY: usize = 4096;

pub struct MonitorProbe {
    ring: Producer<Sign>,
    with_frames: bool,
    /// Some were lost, and the monitors have yet to be told.
    has_gap: bool,
}

impl MonitorProbe {
    /// None if there are no `monitors`.
    pub fn new(monitors: &[Kind]) -> Option<(Self, Consumer<Sign>)> {
        let with_frames = monitors.contains(&Kind::Bus);
        let (ring, other_end) = (!monitors.is_empty()).then(|| RingBuffer::new(CAPACITY))?;
        Some((Self { ring, with_frames, has_gap: false }, other_end))
    }
}

impl Probe for MonitorProbe {
    fn after(&mut self, now: Duration, input: &Input, supervisor: &Supervisor) {
        let t = now.as_secs_f64();
        let sign = match input {
            Input::Tick => Some(Sign::of_status(t, &supervisor.status())),
            _ => Sign::of_input(t, input).filter(|_| self.with_frames),
        };
        if let Some(sign) = sign {
            self.has_gap =
                self.has_gap && self.ring.push(Sign::Pause).is_err() || self.ring.push(sign).is_err();
        }
    }
}
