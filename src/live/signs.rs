//! The control thread's side of the monitors. It only copies into a ring that exists already.

use armwarden_monitors::cell::Sign;
use armwarden_monitors::{Kind, Model};
use armwarden_supervisor::{Input, Supervisor};
use rtrb::{Consumer, Producer, RingBuffer};

/// Two thirds of a second of a seven-axis arm at 250 Hz.
const CAPACITY: usize = 4096;

pub struct Signs {
    ring: Producer<Sign>,
    with_frames: bool,
    /// Some were lost, and the monitors have yet to be told.
    has_gap: bool,
}

impl Signs {
    /// None if there are no `monitors`.
    pub fn new(monitors: &[Model]) -> Option<(Self, Consumer<Sign>)> {
        let with_frames = monitors.iter().any(|model| model.kind == Kind::Bus);
        let (ring, other_end) = (!monitors.is_empty()).then(|| RingBuffer::new(CAPACITY))?;
        Some((Self { ring, with_frames, has_gap: false }, other_end))
    }

    /// The core has handled `input`.
    pub fn after(&mut self, t: f64, input: &Input, supervisor: &Supervisor) {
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
