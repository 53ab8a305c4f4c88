//! The side that the planner takes for its drives.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::{Denial, Feedback, Goal, Protocol, Settings, Target};
use crate::canopen::{SdoReply, SdoRequest};
use crate::{Frame, canopen, mit};

/// What the planner now asks of one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// The state that it wants.
    pub goal: Goal,
    /// Whether the target counts: enabled, in the cell's mode, and not halted.
    pub following: bool,
    /// With all its offsets.
    pub target: Target,
    /// It has selected homing mode, and if true, has started the homing.
    pub homing: Option<bool>,
    /// It has selected profile position, in which this counts in place of the target.
    pub profile: Option<Profile>,
}

/// A move in profile position mode, in the drive's units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// Where to, once a set-point has been given.
    pub goal: Option<i32>,
    /// How fast at most, if the planner has said so.
    pub speed: Option<NonZeroU32>,
    /// The lesser of its acceleration and its deceleration, likewise.
    pub acceleration: Option<NonZeroU32>,
}

/// What the planner may have a real drive do, beside following.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum RelayedRequest {
    Sdo(SdoRequest),
    Mit(mit::Order),
}

/// Something that the gateway's owner should know or do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GatewayEvent {
    /// The planner's SYNC came, and its synchronous RPDOs have taken effect.
    Sync,
    /// A target came for immediate effect.
    Target {
        /// Whose target.
        axis: usize,
    },
    /// Pass this to [`Master::relay`](super::Master::relay), and hand back the outcome with
    /// [`Gateway::relayed`].
    Relay {
        /// Which drive to ask.
        axis: usize,
        /// What to ask.
        request: RelayedRequest,
    },
    /// A frame was turned down.
    Denied(Denial),
    /// A write to a watchdog or a stop option was acknowledged. The drive keeps our value.
    Overruled,
}

/// A proxy node for each drive, and a denial for all else.
///
/// Give it every frame from the planner's bus, call [`cycle`](Self::cycle) once a cycle, and read what the planner
/// wants with [`request`](Self::request).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Gateway {
    Canopen(canopen::Gateway),
    Mit(mit::Gateway),
}

impl Gateway {
    /// A gateway whose proxy nodes are silent until their drives report.
    pub fn new(settings: &Settings) -> Self {
        match settings.mode.protocol() {
            Protocol::Mit => Self::Mit(mit::Gateway::new(settings)),
            Protocol::Canopen => Self::Canopen(canopen::Gateway::new(settings)),
        }
    }

    /// What the planner now asks of `axis`.
    pub fn request(&self, axis: usize) -> Request {
        either!(self, gateway => gateway.request(axis))
    }

    /// Takes a frame from the planner's bus. `unpowered` says that no drive has torque.
    pub fn handle_frame(
        &mut self,
        frame: &Frame,
        unpowered: bool,
        send: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        either!(self, gateway => gateway.handle_frame(frame, unpowered, send))
    }

    /// Gives each proxy node its drive's feedback. One without is silent, like a drive without power.
    #[must_use = "a queued request may be due to be relayed"]
    pub fn cycle(
        &mut self,
        feedback: &[Option<Feedback>],
        send: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        either!(self, gateway => gateway.cycle(feedback, send))
    }

    /// Between two cycles, brings one proxy node's position, speed and torque up to date.
    pub fn show_motion(&mut self, axis: usize, feedback: &Feedback) {
        either!(self, gateway => gateway.show_motion(axis, feedback))
    }

    /// Before each [`cycle`](Self::cycle), tells the proxy nodes which positions their drives were sent.
    pub fn show_demands(&mut self, counts: &[i32]) {
        if let Self::Canopen(gateway) = self {
            gateway.show_demands(counts);
        }
    }

    /// Makes every proxy node report a fault, and discard the planner's commands.
    pub fn raise_fault(&mut self, send: &mut impl FnMut(Frame)) {
        either!(self, gateway => gateway.raise_fault(send))
    }

    /// Lets each proxy node leave its fault when the planner next asks for that.
    pub fn allow_recovery(&mut self) {
        either!(self, gateway => gateway.allow_recovery())
    }

    /// Opens homing and calibration to the planner, or closes them.
    pub fn set_maintenance(&mut self, granted: bool) {
        either!(self, gateway => gateway.set_maintenance(granted))
    }

    /// Gives the planner the drive's reply to a relayed request; `None` if it could not be relayed.
    pub fn relayed(&mut self, axis: usize, reply: Option<SdoReply>, send: &mut impl FnMut(Frame)) {
        if let Self::Canopen(gateway) = self {
            gateway.relayed(axis, reply, send);
        }
    }

    /// Whether the planner is sent the drives' speeds, and their torques.
    pub fn reported(&self) -> [bool; 2] {
        either!(self, gateway => gateway.reported())
    }

    /// If `frame` is a real drive's, on a bus that it shares with the planner: its axis, and `feedback` brought up to date.
    pub(super) fn overhear(&self, frame: &Frame, feedback: &mut [Option<Feedback>]) -> Option<usize> {
        either!(self, gateway => gateway.overhear(frame, feedback))
    }

    /// Takes the planner to have booted and enabled every proxy node already.
    pub(super) fn assume_enabled(&mut self) {
        either!(self, gateway => gateway.assume_enabled())
    }
}
