//! How a cell's drives are spoken to.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::DriveProfile;
use crate::canopen::{self, Layout, Object, Value};
use crate::{Frame, mit};

/// The most objects that a cell may open to the planner, and the most that it may pin on one drive.
pub const MAX_LISTED: usize = 32;

/// How drives are spoken to, whatever they follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// CANopen, with the CiA 402 profile.
    Canopen,
    /// The frames of MIT-type drives.
    Mit,
}

/// A mode of operation of some [`Protocol`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DriveMode {
    /// CiA 402 cyclic synchronous position.
    #[default]
    Csp,
    /// CiA 402 interpolated position, with one point for each SYNC.
    Ip,
    /// CiA 402 cyclic synchronous velocity.
    Csv,
    /// CiA 402 cyclic synchronous torque.
    Cst,
    /// An MIT-type drive's spring, damper and torque.
    Mit,
}

impl DriveMode {
    /// Those of CiA 402, safest first.
    pub const CIA_402: [Self; 4] = [Self::Csp, Self::Ip, Self::Csv, Self::Cst];

    /// The protocol that has it.
    pub fn protocol(self) -> Protocol {
        if self == Self::Mit { Protocol::Mit } else { Protocol::Canopen }
    }

    /// What a master must do, once its drives are enabled, to have them follow its targets.
    pub fn how_to_follow(self) -> String {
        match self {
            Self::Mit => "send each drive a target".into(),
            Self::Ip => format!("select {self}, set bit 4 and clear the halt bit"),
            _ => format!("select {self} and clear the halt bit"),
        }
    }

    /// Its name in a cell.
    pub fn name(self) -> &'static str {
        match self {
            Self::Csp => "csp",
            Self::Ip => "ip",
            Self::Csv => "csv",
            Self::Cst => "cst",
            Self::Mit => "mit",
        }
    }

    /// Its number in object 6060, or in an MIT-type drive's mode register.
    pub fn code(self) -> i8 {
        match self {
            Self::Ip => 7,
            Self::Csp => 8,
            Self::Csv => 9,
            Self::Cst => 10,
            Self::Mit => 1,
        }
    }

    /// Whether its targets name a position.
    pub fn has_positions(self) -> bool {
        matches!(self, Self::Csp | Self::Ip | Self::Mit)
    }

    /// Whether its targets set a torque, so that only the dynamics tell where the arm goes.
    pub fn is_compliant(self) -> bool {
        matches!(self, Self::Cst | Self::Mit)
    }
}

impl fmt::Display for DriveMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = match self {
            Self::Csp => "cyclic synchronous position",
            Self::Ip => "interpolated position",
            Self::Csv => "cyclic synchronous velocity",
            Self::Cst => "cyclic synchronous torque",
            Self::Mit => return f.write_str("MIT mode"),
        };
        write!(f, "{title} (mode {})", self.code())
    }
}

/// What both sides need to know.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// What the drives follow.
    pub mode: DriveMode,
    /// The drives, in the order of their joints.
    pub axes: Vec<AxisSettings>,
    /// The time between two cycles.
    pub cycle: Duration,
    /// How long a drive goes without its master before it reacts; `None` if it is never to.
    pub watchdog: Option<Duration>,
    /// The node id of the master's heartbeat.
    pub own_node: u8,
    /// Whether the drives have a torque (6077) to report.
    pub torque: bool,
    /// Whether they are sent feed-forward values (60B1 and 60B2).
    pub feed_forward: bool,
    /// Whether frames are CAN FD.
    pub fd: bool,
    /// Whether the proxy nodes serve profile position too.
    pub profile_position: bool,
    /// What the planner finds, and may change.
    pub access: Access,
    /// What the master writes and reads back at each boot.
    pub pinned: Vec<Pinned>,
}

/// What a planner finds on the proxy nodes, and may change on the real drives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    /// The proxy nodes' PDOs until the planner maps others; by default, the master's own.
    pub layout: Option<Layout>,
    /// What it may write on the real drives while they are off, if [`canopen::may_allow_write`] agrees.
    pub allow_writes: Vec<Object>,
}

/// One drive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AxisSettings {
    /// Its node id, from 1 to 127.
    pub node: u8,
    /// How hard it brakes by itself (6085), in its own units.
    pub quick_stop_deceleration: u32,
    /// Whether its joint has a brake.
    pub has_brake: bool,
    /// How a CiA 402 drive departs from the usual.
    pub profile: DriveProfile,
    /// What an MIT-type drive has in its registers.
    pub motor: mit::Motor,
}

/// A value that a drive has to hold. The planner may write this value, and no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pinned {
    /// The drive, or `None` for all.
    pub node: Option<u8>,
    /// Where.
    pub object: Object,
    /// What.
    pub value: Value,
}

impl Settings {
    /// The frames of one cycle on the drives' bus, at their most. Only their kinds and lengths mean anything.
    pub fn traffic(&self) -> Vec<Frame> {
        match self.mode.protocol() {
            Protocol::Mit => vec![mit::Order::Poll.frame(0, self.fd); 2 * self.axes.len()],
            Protocol::Canopen => canopen::traffic(self),
        }
    }

    /// Whether `frame` is the last of a master's commands for one cycle.
    pub fn closes_cycle(&self, frame: &Frame) -> bool {
        match self.mode.protocol() {
            Protocol::Mit => mit::Order::parse(frame).is_some_and(|(node, order)| {
                matches!(order, mit::Order::Follow(_)) && self.axes.last().is_some_and(|it| it.node == node)
            }),
            Protocol::Canopen => canopen::is_sync(frame),
        }
    }

    /// The axis whose drive sends on the identifier of `frame` by default.
    pub fn sender(&self, frame: &Frame) -> Option<usize> {
        self.axes.iter().position(|axis| match self.mode.protocol() {
            Protocol::Mit => mit::payload(frame).is_some_and(|(id, _)| id == axis.motor.reply_id),
            Protocol::Canopen => canopen::is_from_node(frame, axis.node),
        })
    }

    /// What is pinned on the drive with this node id.
    pub fn pinned_on(&self, node: u8) -> impl Iterator<Item = (Object, Value)> {
        let pinned = self.pinned.iter().filter(move |it| it.node.is_none_or(|only| only == node));
        pinned.map(|it| (it.object, it.value)).take(MAX_LISTED)
    }
}
