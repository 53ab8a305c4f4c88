//! What the supervisor tells of itself: its outputs, and the events that only say that something has changed.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{BootFault, DriveWarning, Goal, Report};
use armwarden_dynamics::MAX_JOINTS;
use serde::{Deserialize, Serialize};

use super::{Mode, Supervisor, Variables};
use crate::{Event, Output, TokenBucket};

/// Longer than a master takes between enabling its drives and moving them.
const HINT_AFTER: Duration = Duration::from_secs(2);

/// The time of one input, and where its outputs go.
pub(super) struct Outbox<'a> {
    pub now: Duration,
    pub send: &'a mut dyn FnMut(Output),
}

impl Outbox<'_> {
    pub fn event(&mut self, event: Event) {
        (self.send)(Output::Event(event));
    }

    pub fn planner_bus(&mut self) -> impl FnMut(Frame) {
        |frame| (self.send)(Output::Planner(frame))
    }

    pub fn drive_bus(&mut self) -> impl FnMut(Frame) {
        |frame| (self.send)(Output::Drives(frame))
    }
}

/// What events have told so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Reported {
    mode: Option<Mode>,
    boot_faults: [Option<BootFault>; MAX_JOINTS],
    warnings: [Option<DriveWarning>; MAX_JOINTS],
    /// Some feed-forward value was cut down in the last cycle.
    pub is_trimming: bool,
    /// Cycles for which a master has had the drives enabled, and no setpoint of its has counted.
    unheard: u32,
    rate: TokenBucket<1, 32>,
}

impl Supervisor {
    /// Log an event that others can cause at will, unless too many have come. The counters miss none.
    pub(super) fn rate_limited(&mut self, event: Event, out: &mut Outbox) {
        if self.variables.reported.rate.take(out.now) {
            out.event(event);
        }
    }

    /// End a cycle: have the memory stored, and tell what has changed.
    pub(super) fn report(&mut self, out: &mut Outbox) {
        // One write at a time, so that an answer always means the latest.
        let memory = self.to_remember();
        if self.variables.is_remembered && self.variables.memory != memory {
            (self.variables.memory, self.variables.is_remembered) = (memory, false);
            (out.send)(Output::Remember(memory));
        }
        // Holds come and go too quickly to announce; violations and rejoins tell of them.
        let mode = if self.mode() == Mode::Holding { Mode::Running } else { self.mode() };
        if self.variables.reported.mode.replace(mode) != Some(mode) {
            out.event(Event::Mode(mode));
        }
        for joint in 0..self.rules.kernel.joints.len() {
            let Report { fault, feedback, .. } = self.variables.drives.master.report(joint);
            let warning = feedback.and_then(|it| it.warning(self.cell.drives.mode));
            let known = std::mem::replace(&mut self.variables.reported.warnings[joint], warning);
            if let Some(warning) = warning.filter(|_| known != warning) {
                self.rate_limited(Event::DriveWarning { joint, warning }, out);
            }
            let known = std::mem::replace(&mut self.variables.reported.boot_faults[joint], fault);
            if let Some(fault) = fault.filter(|_| known != fault) {
                self.rate_limited(Event::DriveUnusable { joint, fault }, out);
            }
        }
        self.report_safeguards(out);
        self.help_a_stuck_master(out);
    }

    fn help_a_stuck_master(&mut self, out: &mut Outbox) {
        let Variables { mode, kernel, follower, reported, .. } = &mut self.variables;
        let is_enabled = kernel.is_ready()
            && follower.scale(kernel) == 1.0
            && follower.bus.wanted(&self.cell).starts_with(&[Goal::Enabled]);
        let hint = match mode {
            Mode::Idle if is_enabled => Some(Event::NotFollowing),
            Mode::Running | Mode::Holding if is_enabled && !follower.bus.buffer.has_begun() => {
                Some(Event::NoSetpoints)
            }
            _ => None,
        };
        reported.unheard = hint.map_or(0, |_| reported.unheard.saturating_add(1));
        if let Some(hint) = hint.filter(|_| reported.unheard == self.rules.cycles(HINT_AFTER)) {
            self.rate_limited(hint, out);
        }
    }
}
