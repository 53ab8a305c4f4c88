//! What a network planner can say to the core, and what it is answered.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use armwarden_canbridge::family::AccessoryOrder;
use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

use crate::plausibility::Claims;
use crate::trajectory::{ControlPoint, Header};
use crate::{Verdict, Violation};

/// The periods at which a planner may send: 1,000 Hz to 10 Hz.
pub const PERIODS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_millis(100);

/// A request of the network planner that holds control.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// Power the drives, for a stream of setpoints.
    Enable {
        /// The time between them.
        period: Duration,
    },
    /// Where the arm is to be.
    Setpoint(Setpoint),
    /// No more setpoints will come: play those that have, then disable. In motion, that is silence.
    Finish,
    /// Brake now, and disable.
    Disable,
    /// A later target of the chunk that the next [`Setpoint`] begins.
    FutureTarget {
        /// When it is due, on the planner's clock.
        t: f64,
        /// The joints' positions.
        q: Joints,
    },
    /// A trajectory has passed its check, and is to be played.
    Trajectory(Header),
    /// Its next control point.
    ControlPoint(ControlPoint),
    /// A trajectory has failed its check.
    Rejected(Violation),
    /// Bring the arm to rest, on its path if it plays a trajectory; or go on from there.
    Pause(bool),
    /// Bring it to rest there, and discard the remainder and any pause.
    Cancel,
    /// The same to make way for another trajectory, for which a pause still holds.
    Replace,
    /// The share of its speed at which the planner wants the arm to go.
    Override(f64),
    /// An order for an accessory.
    Accessory {
        /// The planner's number for it.
        seq: u64,
        /// The accessory's index in the cell.
        index: usize,
        /// What it is to do.
        order: AccessoryOrder,
    },
}

/// One point of the planner's motion.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setpoint {
    /// It grows with each setpoint.
    pub seq: u64,
    /// When it is due, in seconds on the planner's clock.
    pub t: f64,
    /// The joints' positions.
    pub q: Joints,
    /// Their speeds and torques, if stated.
    pub claims: Claims,
}

/// The core's answer to a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// A setpoint was judged, as soon as it came.
    Verdict {
        /// Its sequence number.
        seq: u64,
        /// What was found.
        verdict: Verdict,
    },
    /// A message was not taken in. It counts as lost, and not as a violation.
    Refused {
        /// Its sequence number, if it had one.
        seq: Option<u64>,
        /// Why.
        refusal: Refusal,
    },
    /// The order for an accessory with this sequence number has been sent on.
    Accessory(u64),
}

/// Why a message was not taken in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// The supervisor is latched, or ending.
    Latched,
    /// The last stream has not ended.
    Busy,
    /// The period is outside [`PERIODS`].
    Period,
    /// The drives are not following.
    NotRunning,
    /// The sequence number has been passed already.
    Replayed,
    /// Its time is not half a period or more after the last one's.
    Reordered,
    /// The arm has passed its time.
    Stale,
    /// It leaves too long a gap after the last good one, or there is no room to keep it.
    TooFarAhead,
    /// It states speeds and the last one did not, or the other way round.
    Fields,
    /// A number is not finite, or absurd.
    Malformed,
    /// The cell does not take this kind of input.
    Kind,
    /// The cell lists no such accessory or output, or it has had too many orders.
    Accessory,
    /// A gripper would let go where or when it may not.
    Release,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Latched => "the supervisor is shut down, and only the local operator can reset it",
            Self::Busy => "the last stream or trajectory has not ended; wait for that, or disable and wait until the mode is idle",
            Self::Period => "the period must be from 0.001 to 0.1 s",
            Self::NotRunning => "the drives are not following; enable, and wait until the mode is running",
            Self::Replayed => "its sequence number is not above the last one's",
            Self::Reordered => "its time is not at least half a period after the last one's",
            Self::Stale => {
                "the arm has already passed its time; send earlier, or raise `jitter-ms` under [planner]"
            }
            Self::TooFarAhead => {
                "it leaves too long a gap after the last good one, or too many setpoints are waiting"
            }
            Self::Fields => "a stream must state speeds in all of its setpoints, or in none",
            Self::Malformed => "a number in it is not finite, or absurdly large",
            Self::Accessory => "the cell lists no such gripper or output, or it has had too many orders in this cycle",
            Self::Release => "the gripper may not let go now; see its `release`",
            Self::Kind => "the cell does not take this; see `input` and `trajectories` under [planner]",
        })
    }
}
