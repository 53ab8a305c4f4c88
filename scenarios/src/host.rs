//! The supervisor's computer, as a script makes it fail: all of it stalls, or the supervisor's process alone stops.

use armwarden_canbridge::Frame;
use armwarden_config::Cell;
use armwarden_supervisor::{HANDOVER_BYTES, Input, Standby, Supervisor};
use rand::RngExt;

use crate::Random;

/// Who acts in a cycle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    Supervisor,
    /// The supervisor works the cycle out, and is stopped before it can send it. The standby sends its own.
    Both,
    Standby,
    Nobody,
}

/// Before which part of its cycle the supervisor is stopped. Between two frames of a cycle is the same as after the last,
/// since the standby sends the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StopPoint {
    Feedback,
    Tick,
    Sending,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The supervisor has yet to send its last cycle.
    Due,
    /// It has, and still runs.
    HandedOver,
    /// It is working out a cycle that it will not send.
    Unsent,
    Stopped,
}

/// A time in which the supervisor's process does not run.
struct Lapse {
    standby: Standby,
    point: StopPoint,
    stage: Stage,
    /// None after a crash.
    cycles_left: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Host {
    /// What waits in the sockets of a supervisor that does not run.
    backlog: Vec<Input>,
    /// The cycles for which the whole host has yet to stall.
    stalled: u32,
    lapse: Option<Lapse>,
}

impl Host {
    /// Nothing runs for so many `cycles`.
    pub fn stall(&mut self, cycles: u32) {
        if self.lapse.is_none() {
            self.stalled = cycles;
            self.backlog.push(Input::Missed(cycles));
        }
    }

    /// The supervisor's process stops after its next cycle, for so many `cycles` or else for ever.
    pub fn suspend(&mut self, cell: &Cell, cycles: Option<u32>, random: &mut Random) {
        if let Some(lapse) = &mut self.lapse {
            lapse.cycles_left = lapse.cycles_left.zip(cycles).map(|(left, more)| left.max(more));
            return;
        }
        let points = [StopPoint::Feedback, StopPoint::Tick, StopPoint::Sending];
        let point = points[random.random_range(0..points.len())];
        self.lapse =
            Some(Lapse { standby: Standby::new(cell), point, stage: Stage::Due, cycles_left: cycles });
    }

    /// Whether the supervisor has crashed, and the standby has put the arm down.
    pub fn has_ended(&self) -> bool {
        let has_ended =
            |it: &Lapse| it.cycles_left.is_none() && it.stage == Stage::Stopped && it.standby.is_parked();
        self.lapse.as_ref().is_some_and(has_ended)
    }

    /// Begins a cycle. A supervisor that runs again is given what has waited for it.
    pub fn begin_cycle(&mut self, give: impl FnMut(Input)) -> Turn {
        if self.stalled > 0 {
            self.stalled -= 1;
            return Turn::Nobody;
        }
        match &mut self.lapse {
            Some(lapse) if lapse.stage == Stage::Due => {}
            Some(lapse) if lapse.cycles_left == Some(0) => {
                let mut packed = vec![0; HANDOVER_BYTES];
                let length = lapse.standby.hand_back(&mut packed);
                self.backlog.insert(0, Input::HandBack(packed[..length].into()));
                self.lapse = None;
            }
            Some(lapse) => {
                lapse.cycles_left = lapse.cycles_left.map(|left| left - 1);
                let is_unsent = lapse.stage == Stage::HandedOver && lapse.point == StopPoint::Sending;
                lapse.stage = if is_unsent { Stage::Unsent } else { Stage::Stopped };
                return if is_unsent { Turn::Both } else { Turn::Standby };
            }
            None => {}
        }
        self.backlog.drain(..).for_each(give);
        Turn::Supervisor
    }

    /// Gives `input` back if the supervisor is to have it now. What the standby answers goes to `send`.
    pub fn take(&mut self, input: Input, send: &mut impl FnMut(Frame)) -> Option<Input> {
        match (&mut self.lapse, input) {
            (Some(Lapse { stage: Stage::Stopped, standby, .. }), Input::Drives(frame)) => {
                standby.handle_frame(&frame, send);
            }
            (Some(Lapse { stage: Stage::Stopped, cycles_left: None, .. }), _) => {}
            (Some(Lapse { stage: Stage::Stopped, .. }), input) => self.backlog.push(input),
            (_, input) if !self.backlog.is_empty() => self.backlog.push(input),
            (_, input) => return Some(input),
        }
        None
    }

    /// Whether the frames of the supervisor's tick reach the drives.
    pub fn sends(&self) -> bool {
        self.lapse.as_ref().is_none_or(|lapse| lapse.stage != Stage::Unsent)
    }

    /// The `supervisor` has handled a tick.
    pub fn ticked(&mut self, supervisor: &Supervisor) {
        let Some(lapse) = &mut self.lapse else { return };
        if lapse.stage == Stage::Due {
            let mut packed = vec![0; HANDOVER_BYTES];
            let length = supervisor.hand_over(&mut packed);
            lapse.standby.take_over(&packed[..length]);
        }
        let runs_on = lapse.stage == Stage::Due && lapse.point != StopPoint::Feedback;
        lapse.stage = if runs_on { Stage::HandedOver } else { Stage::Stopped };
    }

    /// Has the standby send a cycle.
    pub fn run_standby(&mut self, send: &mut impl FnMut(Frame)) {
        let Some(Lapse { standby, cycles_left, .. }) = &mut self.lapse else { return };
        if cycles_left.is_none() {
            standby.abandon();
        }
        if standby.is_needed() {
            standby.cycle(0, false, send);
        }
    }
}
