//! The side that commands the drives.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{BootFault, Feedback, Goal, Protocol, RelayedRequest, Settings, Target, cycles};
use crate::canopen::SdoReply;
use crate::{Frame, canopen, mit};

/// What to ask of one drive in one cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The state to walk toward.
    pub goal: Goal,
    /// What to follow.
    pub target: Target,
    /// Whether to keep sending fault resets while the drive is in fault.
    pub reset_fault: bool,
    /// The controlword's halt bit.
    pub halt: bool,
    /// Be in homing mode, and if true, do the homing.
    pub homing: Option<bool>,
    /// Whatever the goal, take the torque off at once, even in motion, so that the brake closes.
    pub cut_torque: bool,
}

/// How one drive stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The latest, or `None` until the drive is set up and reporting.
    pub feedback: Option<Feedback>,
    /// Cycles since then: 0 if the last one has been answered.
    pub age: u32,
    /// Why the last attempt to set it up failed.
    pub fault: Option<BootFault>,
    /// It reported more than once in this cycle.
    doubled: bool,
}

impl Report {
    /// Whether exactly one report has come since the last cycle.
    pub fn is_in_step(&self) -> bool {
        self.feedback.is_some() && self.age == 0 && !self.doubled
    }

    pub(crate) fn failed(fault: Option<BootFault>) -> Self {
        Self { fault, ..Self::default() }
    }

    pub(crate) fn hear(&mut self, feedback: Feedback) {
        let doubled = self.feedback.is_some() && self.age == 0;
        *self = Self { feedback: Some(feedback), age: 0, fault: None, doubled };
    }

    pub(crate) fn is_powered(&self) -> bool {
        self.feedback.is_some_and(|feedback| feedback.state.is_powered())
    }
}

/// Something that the master's owner should know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MasterEvent {
    /// A drive reports an error. Messages that clear one are no event.
    Emergency {
        /// Which drive.
        axis: usize,
        /// The error code, never 0.
        code: u16,
    },
    /// Someone else sent what only this master may send.
    ForeignCommand {
        /// The frame's identifier.
        id: u32,
    },
    /// The answer to an SDO request that was given to [`Master::relay`].
    Relayed {
        /// Which drive.
        axis: usize,
        /// Its reply, or an abort if none came.
        reply: SdoReply,
    },
}

/// A master's timeouts, in cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Timeouts {
    /// For a reply, and for feedback to show the effect of a command.
    pub reply: u32,
    /// For feedback, and after a refused boot, before booting again.
    pub retry: u32,
}

impl Timeouts {
    pub fn new(cycle: Duration) -> Self {
        // The floors leave room for a bus that is served once a cycle.
        Self {
            reply: cycles(Duration::from_millis(100), cycle).max(8),
            retry: cycles(Duration::from_secs(1), cycle).max(16),
        }
    }
}

/// The master of a cell's drives.
///
/// Give it every frame that others send on the bus, and call [`cycle`](Self::cycle) once a cycle. It sets the drives
/// up by itself, however late they appear and however often they restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Master {
    Canopen(canopen::Master),
    Mit(mit::Master),
}

impl Master {
    /// A master that has sent nothing yet.
    pub fn new(settings: &Settings) -> Self {
        match settings.mode.protocol() {
            Protocol::Mit => Self::Mit(mit::Master::new(settings)),
            Protocol::Canopen => Self::Canopen(canopen::Master::new(settings)),
        }
    }

    /// How `axis` stands. One that the settings do not list never has feedback.
    pub fn report(&self, axis: usize) -> Report {
        either!(self, master => master.report(axis))
    }

    /// Takes a frame that someone else sent.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> Option<MasterEvent> {
        either!(self, master => master.handle_frame(frame, send))
    }

    /// Sends each reporting drive its command, and feeds its watchdog.
    #[must_use = "a relayed request may have timed out"]
    pub fn cycle(&mut self, commands: &[Command], send: &mut impl FnMut(Frame)) -> Option<MasterEvent> {
        either!(self, master => master.cycle(commands, send))
    }

    /// In place of a [`cycle`](Self::cycle): asks each drive for its position and speed, and moves none.
    pub fn poll(&mut self, send: &mut impl FnMut(Frame)) {
        either!(self, master => master.poll(send))
    }

    /// Passes `request` on to a drive, if that is set up and free to take it.
    pub fn relay(&mut self, axis: usize, request: RelayedRequest, send: &mut impl FnMut(Frame)) -> bool {
        match (self, request) {
            (Self::Canopen(master), RelayedRequest::Sdo(request)) => master.relay(axis, request, send),
            (Self::Mit(master), RelayedRequest::Mit(order)) => master.relay(axis, order, send),
            _ => false,
        }
    }

    /// Sets up afresh each drive that has no torque.
    pub fn verify_again(&mut self) {
        either!(self, master => master.verify_again())
    }
}
