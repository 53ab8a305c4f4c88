//! A planner's logged frames, played to a supervisor on the simulated arm.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::{Input, Memory, Output, Supervisor};

use crate::{Observer, Plant};

/// A supervised cell whose planner is a log, and so cannot react to what it is told.
pub struct Playback {
    supervisor: Supervisor,
    plant: Plant,
    /// The drives' first frames wait here for the first cycle.
    inputs: VecDeque<Input>,
    next_tick: Duration,
}

impl Playback {
    /// The arm of `cell`, unpowered at `pose`.
    pub fn new(cell: &Cell, pose: &Joints) -> Self {
        let (mut plant, mut inputs) = (Plant::new(cell, pose, 0), VecDeque::new());
        plant.start(&mut |frame| inputs.push_back(Input::Drives(frame)));
        let supervisor = Supervisor::new(cell, Memory::Clear);
        Self { supervisor, plant, inputs, next_tick: Duration::ZERO }
    }

    /// Run the supervisor's next cycle if it is due by `time`, and give its time.
    pub fn cycle_by(&mut self, time: Duration, observer: &mut dyn Observer) -> Option<Duration> {
        let now = Some(self.next_tick).filter(|&now| now <= time)?;
        self.deliver(now, Input::Tick, observer);
        self.next_tick += self.supervisor.period();
        Some(now)
    }

    /// The planner sends `frame`, after the cycles that were due by `now`.
    pub fn send(&mut self, now: Duration, frame: Frame, observer: &mut dyn Observer) {
        self.deliver(now, Input::Planner(frame), observer);
    }

    /// The supervisor.
    pub fn supervisor(&self) -> &Supervisor {
        &self.supervisor
    }

    fn deliver(&mut self, now: Duration, input: Input, observer: &mut dyn Observer) {
        let Self { supervisor, plant, inputs, .. } = self;
        inputs.push_back(input);
        while let Some(input) = inputs.pop_front() {
            observer.input(now, supervisor, &input);
            supervisor.handle(now, &input, &mut |output| {
                observer.output(now, &output);
                if let Output::Drives(frame) = &output {
                    plant.handle_frame(frame, &mut |frame| inputs.push_back(Input::Drives(frame)));
                } else if let Output::Remember(_) = output {
                    inputs.push_back(Input::Remembered);
                }
            });
        }
    }
}
