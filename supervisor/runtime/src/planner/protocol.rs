//! The lines of the protocol, and what they mean to the core.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::{self, Answer, Message, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::{Measured, Mode, Rule, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::channel::state_period;

pub const VERSION: u64 = 1;
/// In bytes. Twelve joints with every field at full precision take a quarter of it.
pub const LONGEST_LINE: usize = 4096;
/// Twice the fastest stream; and a burst that holds the longest lead with a backlog.
pub const LINES_PER_SECOND: u32 = 2000;
pub const LINES_AT_ONCE: u32 = 4096;
/// A planner that sends no valid line for this long loses control.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// In characters. A reason may quote the planner's own text.
const LONGEST_REASON: usize = 200;

/// A line from the planner. The braces are what makes serde refuse unknown fields.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
#[expect(missing_docs, reason = "`docs/planner-protocol.md` defines each")]
pub enum Request {
    Hello { version: u64 },
    Enable { period: f64 },
    Setpoint { seq: u64, t: f64, q: Vec<f64>, v: Option<Vec<f64>>, tau: Option<Vec<f64>> },
    Finish {},
    Disable {},
    Ping {},
}

/// A line to the planner.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "`docs/planner-protocol.md` defines each")]
pub enum Reply {
    Welcome { version: u64, cell: String, fingerprint: String, state_period: f64, joints: Vec<JobLimits> },
    Verdict { seq: u64, violation: Option<Broken>, run: u32, alarm: bool, shutdown: Option<String> },
    Refused(Refusal),
    State(State),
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
    /// Lines that were dropped so far, because the planner did not read.
    dropped: u64,
}

/// Why a line was not taken in, or a connection ends.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    seq: Option<u64>,
    code: Code,
    reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Version,
    Hello,
    Occupied,
    Oversized,
    UnknownType,
    UnknownField,
    Length,
    Rate,
    Silent,
    #[serde(untagged)]
    Core(network::Refusal),
}

impl Code {
    const MALFORMED: Self = Self::Core(network::Refusal::Malformed);

    pub fn because(self, reason: impl ToString) -> Refusal {
        let reason = reason.to_string().replace(char::is_control, " ").chars().take(LONGEST_REASON).collect();
        Refusal { seq: None, code: self, reason }
    }
}

impl Request {
    /// Read one line, or say why it is refused.
    pub fn parse(line: &[u8]) -> Result<Self, Refusal> {
        if !line.starts_with(b"{") {
            return Err(Code::MALFORMED.because("a line must be one JSON object"));
        }
        match serde_json::from_slice(line) {
            Ok(Self::Hello { version }) if version != VERSION => Err(wrong_version()),
            Ok(request) => Ok(request),
            Err(error) => Err(explain(line, &error.to_string())),
        }
    }

    /// What it asks of the core of a cell with this many joints, if anything.
    pub fn into_message(self, joints: usize) -> Result<Option<Message>, Refusal> {
        Ok(Some(match self {
            Self::Hello { .. } => return Err(Code::Hello.because("only the first line is a hello")),
            Self::Ping {} => return Ok(None),
            // The core refuses a period of zero as it does any other that is out of range.
            Self::Enable { period } => {
                Message::Enable { period: Duration::try_from_secs_f64(period).unwrap_or_default() }
            }
            Self::Setpoint { seq, t, q, v, tau } => {
                let per_joint = |field: &str, values: Vec<f64>| match values.len() {
                    count if count == joints => Ok(padded(&values)),
                    count => Err(Refusal {
                        seq: Some(seq),
                        ..Code::Length.because(format!(
                            "`{field}` has {count} values, and the cell has {joints} joints"
                        ))
                    }),
                };
                let q = per_joint("q", q)?;
                let speed = v.map(|v| per_joint("v", v)).transpose()?;
                let effort = tau.map(|tau| per_joint("tau", tau)).transpose()?;
                Message::Setpoint(Setpoint { seq, t, q, claims: Claims { speed, effort } })
            }
            Self::Finish {} => Message::Finish,
            Self::Disable {} => Message::Disable,
        }))
    }

    /// The inverse of [`into_message`](Self::into_message).
    pub fn of(message: Message, joints: usize) -> Self {
        let list = |values: Joints| values[..joints].to_vec();
        match message {
            Message::Enable { period } => Self::Enable { period: period.as_secs_f64() },
            Message::Setpoint(Setpoint { seq, t, q, claims }) => {
                Self::Setpoint { seq, t, q: list(q), v: claims.speed.map(list), tau: claims.effort.map(list) }
            }
            Message::Finish => Self::Finish {},
            Message::Disable => Self::Disable {},
        }
    }
}

/// With zeros for the joints that the cell does not have.
pub fn padded(values: &[f64]) -> Joints {
    std::array::from_fn(|j| values.get(j).copied().unwrap_or_default())
}

fn wrong_version() -> Refusal {
    Code::Version.because(format!("this supervisor speaks version {VERSION} of the protocol, and no other"))
}

/// The refusal of a line that serde did not take.
fn explain(line: &[u8], error: &str) -> Refusal {
    let loose: Value = serde_json::from_slice(line).unwrap_or_default();
    // Another version's hello may have other fields.
    let refusal = if loose["type"] == "hello" && loose["version"] != VERSION {
        wrong_version()
    } else if let Some(rest) = error.strip_prefix("unknown variant") {
        Code::UnknownType.because(format!("unknown type{rest}"))
    } else if error.starts_with("unknown field") {
        Code::UnknownField.because(error)
    } else {
        Code::MALFORMED.because(error)
    };
    Refusal { seq: loose["seq"].as_u64(), ..refusal }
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
        }
    }

    pub(crate) fn of(answer: Answer, cell: &Cell) -> Self {
        match answer {
            Answer::Verdict { seq, verdict } => Self::Verdict {
                seq,
                violation: verdict.violation.map(|violation| Broken {
                    rule: violation.rule,
                    joint: cell.joints.get(violation.joint).map(|joint| joint.name.clone()),
                    value: finite(violation.value),
                    limit: finite(violation.limit),
                    reason: violation.describe(cell),
                }),
                run: verdict.run,
                alarm: verdict.alarm,
                shutdown: verdict.shutdown.map(|cause| cause.name().into()),
            },
            Answer::Refused { seq, refusal } => {
                Self::Refused(Refusal { seq, ..Code::Core(refusal).because(refusal) })
            }
        }
    }

    pub(crate) fn state(uptime: Duration, status: &Status, cell: &Cell, dropped: u64) -> Self {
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
            dropped,
        })
    }
}

fn finite(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}
