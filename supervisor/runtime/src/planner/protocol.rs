//! The lines of the protocol, and what they mean to the core.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::{Answer, Message, Setpoint};
use armwarden_supervisor::settings::PlannerInput;
use armwarden_supervisor::trajectory::Phase;
use armwarden_supervisor::{Measured, Mode, Rule, Status, Violation, describe_stop};
use serde::{Deserialize, Serialize};

use super::channel::state_period;
use crate::port::refusal::{self, Refusal};

pub const VERSION: u64 = 1;
/// In bytes. It holds 80 waypoints of twelve joints, with every field at full precision.
pub const LONGEST_LINE: usize = 1 << 16;
/// A planner that sends no valid line for this long loses control.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(5);

/// A line from the planner. The braces are what makes serde refuse unknown fields.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
#[expect(missing_docs, reason = "`docs/planner-protocol.md` defines each")]
pub enum Request {
    Hello { version: u64 },
    Enable { period: Option<f64> },
    Setpoint { seq: u64, t: f64, q: Vec<f64>, v: Option<Vec<f64>>, tau: Option<Vec<f64>> },
    Finish {},
    Disable {},
    Ping {},
    Targets { seq: u64, t: f64, period: Option<f64>, q: Vec<Vec<f64>> },
    Trajectory(Part),
    Pause {},
    Resume {},
    Cancel {},
    Override { scale: f64 },
    Grip { seq: u64, name: String, closed: bool },
    Output { seq: u64, name: String, rpdo: usize, data: Vec<u8> },
}

/// Some or all of a trajectory's waypoints.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub(super) seq: u64,
    pub(super) points: Vec<Point>,
    /// How many came before these, and whether more will.
    #[serde(default)]
    pub(super) from: usize,
    #[serde(default)]
    pub(super) more: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Point {
    pub t: f64,
    pub q: Vec<f64>,
    pub v: Option<Vec<f64>>,
    pub a: Option<Vec<f64>>,
}

/// A line to the planner.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "`docs/planner-protocol.md` defines each")]
pub enum Reply {
    Welcome {
        version: u64,
        cell: String,
        fingerprint: String,
        state_period: f64,
        joints: Vec<JobLimits>,
        input: PlannerInput,
        tolerance: f64,
        trajectories: bool,
        accessories: Vec<Listed>,
    },
    Verdict {
        seq: u64,
        violation: Option<Broken>,
        run: u32,
        alarm: bool,
        shutdown: Option<String>,
    },
    Refused(Refusal),
    State(State),
    Accessory {
        seq: u64,
    },
    Trajectory {
        seq: u64,
        #[serde(flatten)]
        outcome: Outcome,
    },
}

/// An accessory of the cell.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    name: String,
    gripper: bool,
}

/// What has become of a trajectory.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Outcome {
    Accepted { seconds: f64 },
    Rejected { t: f64, violation: Broken },
    Done,
    Cancelled,
    Aborted,
}

/// How far the trajectory that plays has come, on the planner's clock.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Playing {
    pub seq: u64,
    pub phase: Phase,
    pub t: f64,
}

/// A limit that a joint does not have is None.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobLimits {
    name: String,
    unit: String,
    lower: Option<f64>,
    upper: Option<f64>,
    speed: f64,
    acceleration: f64,
    jerk: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Broken {
    rule: Rule,
    joint: Option<String>,
    value: Option<f64>,
    limit: Option<f64>,
    reason: String,
}

/// The supervisor and the arm at one moment, as the planner is told of them.
#[derive(Debug, Serialize, Deserialize)]
pub struct State {
    t: f64,
    /// What the supervisor is doing.
    pub mode: Mode,
    /// Why it is stopping or latched, as a short name.
    pub cause: Option<String>,
    /// The same in words.
    pub reason: Option<String>,
    /// None unless every drive reports.
    pub q: Option<Vec<f64>>,
    v: Option<Vec<f64>>,
    /// The measured efforts, in N m or N.
    pub tau: Option<Vec<f64>>,
    /// On the tool, in N along the world's axes. None without a learned model.
    force: Option<[f64; 3]>,
    reduced: bool,
    /// The share of its speed at which the arm is to go.
    speed_scale: f64,
    /// Why a safety input or the tracker holds the arm, in words.
    protective_stop: Option<String>,
    /// The positions that the drives were sent.
    sent: Vec<f64>,
    trajectory: Option<Playing>,
    /// Lines that were dropped so far, because the planner did not read.
    dropped: u64,
}

impl Broken {
    pub(super) fn of(violation: Violation, cell: &Cell) -> Self {
        Self {
            rule: violation.rule,
            joint: cell.joints.get(violation.joint).map(|joint| joint.name.clone()),
            value: finite(violation.value),
            limit: finite(violation.limit),
            reason: violation.describe(cell),
        }
    }
}

impl Request {
    /// Read one line, or say why it is refused.
    pub fn parse(line: &[u8]) -> Result<Self, Refusal> {
        match refusal::parse(line, VERSION)? {
            Self::Hello { version } if version != VERSION => Err(refusal::wrong_version(VERSION)),
            request => Ok(request),
        }
    }

    /// The line for a `message` of a timed stream, in a cell with this many joints.
    pub fn of(message: Message, joints: usize) -> Option<Self> {
        let list = |values: Joints| values[..joints].to_vec();
        Some(match message {
            Message::Enable { period } => Self::Enable { period: Some(period.as_secs_f64()) },
            Message::Setpoint(Setpoint { seq, t, q, claims }) => {
                Self::Setpoint { seq, t, q: list(q), v: claims.speed.map(list), tau: claims.effort.map(list) }
            }
            Message::Finish => Self::Finish {},
            Message::Disable => Self::Disable {},
            _ => return None,
        })
    }
}

/// With zeros for the joints that the cell does not have.
pub fn padded(values: &[f64]) -> Joints {
    std::array::from_fn(|j| values.get(j).copied().unwrap_or_default())
}

impl Reply {
    pub(crate) fn welcome(cell: &Cell) -> Self {
        let limits = |joint: &armwarden_config::Joint| JobLimits {
            name: joint.name.clone(),
            unit: joint.unit().into(),
            lower: finite(joint.job.lower),
            upper: finite(joint.job.upper),
            speed: joint.job.speed,
            acceleration: joint.job.acceleration,
            jerk: finite(joint.job.jerk),
        };
        Self::Welcome {
            version: VERSION,
            cell: cell.name.clone(),
            fingerprint: cell.fingerprint(),
            state_period: state_period(cell.cycle).as_secs_f64(),
            joints: cell.joints.iter().map(limits).collect(),
            input: cell.planner.input,
            tolerance: cell.planner.tolerance,
            trajectories: cell.planner.trajectories,
            accessories: (cell.accessories.iter())
                .map(|it| Listed { name: it.name.clone(), gripper: it.settings.is_gripper() })
                .collect(),
        }
    }

    pub(crate) fn of(answer: Answer, cell: &Cell) -> Self {
        match answer {
            Answer::Verdict { seq, verdict } => Self::Verdict {
                seq,
                violation: verdict.violation.map(|violation| Broken::of(violation, cell)),
                run: verdict.run,
                alarm: verdict.alarm,
                shutdown: verdict.shutdown.map(|cause| cause.name().into()),
            },
            Answer::Accessory(seq) => Self::Accessory { seq },
            Answer::Refused { seq, refusal } => Self::Refused(Refusal { seq, ..refusal.into() }),
        }
    }

    pub(super) fn state(
        uptime: Duration,
        status: &Status,
        cell: &Cell,
        trajectory: Option<Playing>,
        dropped: u64,
    ) -> Self {
        let measured = |part: fn(Measured) -> f64| {
            status.joints.iter().map(|joint| joint.measured.map(part)).collect::<Option<_>>()
        };
        Self::State(State {
            t: uptime.as_secs_f64(),
            mode: status.mode,
            cause: status.cause.map(|cause| cause.name().into()),
            reason: status.cause.map(|cause| cause.describe(cell)),
            q: measured(|now| now.position),
            v: measured(|now| now.speed),
            tau: measured(|now| now.effort),
            force: status.tool_force(cell),
            reduced: status.reduced,
            speed_scale: status.speed_scale,
            protective_stop: (status.safeguards.stop)
                .map(|stop| describe_stop(cell, stop, &status.safeguards.inputs)),
            sent: status.joints.iter().map(|joint| joint.sent).collect(),
            trajectory,
            dropped,
        })
    }
}

fn finite(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}
