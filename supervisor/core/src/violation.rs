//! What is wrong with a setpoint.

use armwarden_dynamics::Interval;
use armwarden_dynamics::geometry::{Clearance, Obstacle};
use armwarden_kernel::{self as kernel, Limit};
use serde::{Deserialize, Serialize};

use crate::CellSettings;

/// A rule that a setpoint can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// The first setpoint is too far from where the arm stands.
    Start,
    /// It lies outside the joint's range.
    Position,
    /// No motion within the speed limit leads to it.
    Speed,
    /// No motion within the acceleration limit leads to it.
    Acceleration,
    /// No motion within the jerk limit leads to it.
    Jerk,
    /// Following it takes more torque or force than the drive may give.
    Effort,
    /// Its torque is too far from the last one's.
    EffortStep,
    /// Its spring is softer or stiffer than the cell allows.
    Stiffness,
    /// The same for its damper.
    Damping,
    /// A stop from it would leave the joint's range.
    StopPosition,
    /// A stop from it would pass the speed limit before the acceleration is gone.
    StopSpeed,
    /// A stop from it takes more torque or force than the drive may give.
    StopEffort,
    /// It, or a stop from it, would take a link too near to a zone or to another link.
    Clearance,
    /// It, or a stop from it, would move the tool too fast.
    ToolSpeed,
    /// The same for the elbow.
    ElbowSpeed,
    /// With those before it, it pumps the first mode of an elastic link.
    Resonance,
    /// A joint's measured position and speed disagree.
    ModelSlip,
    /// Its measured position is not where its commands lead.
    ModelPosition,
    /// Its measured effort has changed in a way that the model does not explain.
    ModelEffortStep,
    /// Its measured effort is far from the model's.
    ModelEffort,
    /// It has been somewhat off the model's for long.
    ModelBias,
    /// A logged measurement lies outside the joint's range.
    MeasuredPosition,
    /// Its stated speed does not lead to its position.
    StatedSpeed,
    /// Its stated torque does not lead to its speed.
    StatedEffort,
    /// Its angle is outside the learned band.
    LearnedAngle,
    /// It puts the end of a link outside the learned band.
    LearnedPlace,
    /// Its torque is outside the learned band.
    LearnedEffort,
    /// It is too far from every learned path.
    LearnedPath,
    /// A logged measurement is beyond the joint's hard speed.
    MeasuredSpeed,
    /// The same for its acceleration.
    MeasuredAcceleration,
    /// The same for its effort.
    MeasuredEffort,
    /// It has a link in a zone, or on another link.
    MeasuredClearance,
    /// It has the tool or the elbow moving too fast.
    MeasuredPointSpeed,
    /// It is further from the log's commands than the following error and the drive's lag allow.
    MeasuredFollowingError,
    /// The arm cannot follow it within the planner's tolerance.
    Tolerance,
    /// A target is further from the motion so far than any hand or policy moves.
    Jump,
    /// Someone could reach the arm before a stop from it had ended.
    Separation,
    /// A stop from it would last longer than the cell states for a protective stop.
    StopTime,
}

impl Rule {
    /// Passes a `value` of `joint` that is `allowed`. A NaN is not.
    pub(crate) fn within(self, joint: usize, value: f64, allowed: Interval) -> Result<(), Violation> {
        let broken = [(value >= allowed.lower, allowed.lower), (value <= allowed.upper, allowed.upper)];
        broken
            .into_iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, limit)| Err(Violation::new(self, joint, value, limit)))
    }

    /// Passes one whose size is no more than `limit`.
    pub(crate) fn at_most(self, joint: usize, value: f64, limit: f64) -> Result<(), Violation> {
        if value.abs() <= limit { Ok(()) } else { Err(Violation::new(self, joint, value.abs(), limit)) }
    }
}

/// Which rule a setpoint broke, on which joint and by how much.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// The joint's index in the cell.
    pub joint: usize,
    /// What the setpoint implies, in SI units.
    pub value: f64,
    /// What the rule allows.
    pub limit: f64,
    /// It is a master's repeated or skipped sample, and would have passed as such if the cell allowed for those.
    pub like_a_slip: bool,
    /// What it would come too near to.
    #[serde(default)]
    pub obstacle: Option<Obstacle>,
    /// The number of the body that would, if it is not the joint's own but mimics it.
    #[serde(default)]
    pub body: Option<u8>,
}

impl From<kernel::Violation> for Violation {
    fn from(kernel::Violation { limit, joint, value, bound }: kernel::Violation) -> Self {
        let rule = match limit {
            Limit::Position => Rule::Position,
            Limit::Speed => Rule::Speed,
            Limit::Acceleration => Rule::Acceleration,
            Limit::Jerk => Rule::Jerk,
            Limit::Effort => Rule::Effort,
            Limit::Stiffness => Rule::Stiffness,
            Limit::Damping => Rule::Damping,
            Limit::StopPosition => Rule::StopPosition,
            Limit::StopSpeed => Rule::StopSpeed,
            Limit::StopEffort => Rule::StopEffort,
            Limit::ToolSpeed => Rule::ToolSpeed,
            Limit::ElbowSpeed => Rule::ElbowSpeed,
            Limit::StopTime => Rule::StopTime,
            Limit::Separation => Rule::Separation,
            Limit::Clearance { .. } => Rule::Clearance,
        };
        let violation = Self::new(rule, joint, value, bound);
        if let Limit::Clearance { body, obstacle } = limit {
            violation.between(body, obstacle)
        } else {
            violation
        }
    }
}

impl Violation {
    pub(crate) fn new(rule: Rule, joint: usize, value: f64, limit: f64) -> Self {
        Self { rule, joint, value, limit, like_a_slip: false, obstacle: None, body: None }
    }

    /// As that of the clearance between a `body` and an `obstacle`.
    pub(crate) fn between(self, body: usize, obstacle: Obstacle) -> Self {
        Self { obstacle: Some(obstacle), body: (body != self.joint).then_some(body as u8), ..self }
    }

    /// The clearance that it found, if it is about one.
    pub fn clearance(&self) -> Option<Clearance> {
        let body = self.body.map_or(self.joint, usize::from);
        Some(Clearance { metres: self.value, joint: self.joint, body, obstacle: self.obstacle? })
    }

    /// The violation in plain words.
    pub fn describe(&self, cell: &CellSettings) -> String {
        let Some(joint) = cell.joints.get(self.joint) else { return format!("{self:?}") };
        if let Some(clearance) = self.clearance() {
            let verb = if self.rule == Rule::MeasuredClearance { "was measured" } else { "would stop" };
            let (link, place) = (cell.body_name(Some(clearance.body)), cell.describe_place(clearance));
            return match self.limit > 0.0 {
                // Each piece of a pair has a margin of its own, so only the share of that is known.
                true if self.value > 0.0 && matches!(clearance.obstacle, Obstacle::Body(_)) => {
                    let (other, share) =
                        (cell.obstacle_name(clearance.obstacle), 100.0 * self.value / self.limit);
                    format!(
                        "{link} {verb} too near to {other}, with {:.0} % of their margin left",
                        share.floor()
                    )
                }
                true => format!("{link} {verb} {place}, and must keep {} mm clear", millimetres(self.limit)),
                false => format!("{link} {verb} {place}"),
            };
        }
        let (length, effort) = (joint.unit(), joint.effort_unit());
        let (claim, unit, per) = match self.rule {
            Rule::Start => ("has its first target away from the arm by", length, ""),
            Rule::Position => ("would go to", length, ""),
            Rule::Speed => ("would move at", length, "/s"),
            Rule::Acceleration => ("would accelerate at", length, "/s²"),
            Rule::Jerk => ("would jerk at", length, "/s³"),
            Rule::Effort => ("would need", effort, ""),
            Rule::EffortStep => ("would have its effort jump by", effort, ""),
            Rule::Stiffness => ("would have a kp of", effort, "/rad"),
            Rule::Damping => ("would have a kd of", effort, " s/rad"),
            Rule::StopPosition => ("could not stop before", length, ""),
            Rule::StopSpeed => ("could not stop without reaching", length, "/s"),
            Rule::StopEffort => ("could not stop with less than", effort, ""),
            Rule::Clearance | Rule::MeasuredClearance => ("would have a clearance of", "m", ""),
            Rule::ToolSpeed => ("would move the tool at", "m", "/s"),
            Rule::ElbowSpeed => ("would move the elbow at", "m", "/s"),
            Rule::Resonance => ("would set its link ringing with", effort, ""),
            Rule::ModelSlip => ("reports a position and a speed that disagree by", length, ""),
            Rule::ModelPosition => ("reports a position that is off its commands by", length, ""),
            Rule::ModelEffortStep => {
                ("reports a change in effort that its motion does not explain, of", effort, "")
            }
            Rule::ModelEffort => ("reports an effort that is off the model's by", effort, ""),
            Rule::ModelBias => ("has long reported an effort that is off the model's by", effort, ""),
            Rule::MeasuredPosition => ("was measured at", length, ""),
            Rule::MeasuredSpeed => ("was measured to move at", length, "/s"),
            Rule::MeasuredAcceleration => ("was measured to accelerate at", length, "/s²"),
            Rule::MeasuredEffort => ("was measured to give", effort, ""),
            Rule::MeasuredPointSpeed => ("was measured to move the tool or the elbow at", "m", "/s"),
            Rule::MeasuredFollowingError => ("was measured to be off its commands by", length, ""),
            Rule::Tolerance => ("cannot keep up within its hard limits, and is behind by", length, ""),
            Rule::StopTime => ("and the other joints could not stop in less than", "s", ""),
            Rule::Separation => ("would come as near to someone as", "m", ""),
            Rule::Jump => ("has its target jump by", length, ""),
            Rule::StatedSpeed => ("has a speed and a position that disagree by", length, ""),
            Rule::StatedEffort => ("has a torque and a motion that disagree by", length, ""),
            Rule::LearnedAngle => ("would leave its learned range, at", length, ""),
            Rule::LearnedPlace => ("would take its link out of the learned space, at", "m", ""),
            Rule::LearnedEffort => ("would leave its learned effort, at", effort, ""),
            Rule::LearnedPath => ("would be off the learned path by", length, ""),
        };
        let advice = match self.rule {
            Rule::Start => {
                "; start from the measured position; a stream may instead have an `approach-speed` under [planner]"
            }
            Rule::Stiffness | Rule::Damping => "; see `gains` under [planner]",
            _ if self.like_a_slip => {
                "; if the master repeats or skips samples, set `synchronised = false` under [planner]"
            }
            _ => "",
        };
        let (value, limit) = match (figure(self.value), figure(self.limit)) {
            (value, limit) if value == limit => (format!("{:.6}", self.value), limit),
            distinct => distinct,
        };
        format!("{} {claim} {value} {unit}{per} (limit {limit}){advice}", joint.name)
    }
}

/// The size of a length in m, to a tenth of a millimetre where it is small.
pub(crate) fn millimetres(metres: f64) -> String {
    format!("{:.*}", usize::from(metres.abs() < 0.01), 1e3 * metres.abs())
}

/// A number to about four digits, without trailing zeros.
pub(crate) fn figure(value: f64) -> String {
    if value.abs() >= 1e9 {
        return format!("{value:.3e}");
    }
    let decimals = (3.0 - value.abs().log10().floor()).clamp(1.0, 7.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}
