//! The speeds and torques that a planner may state beside its positions. They steer nothing but the
//! interpolation; they are checked because a message that lies in one field cannot be trusted.

use armwarden_dynamics::{Joints, MAX_JOINTS, Model};
use serde::{Deserialize, Serialize};

use super::window::within;
use crate::{Rule, Rules, Violation};

/// The seconds between two setpoints for which a mismatch is learned: the longest period.
pub const MISMATCH_SPAN: f64 = 0.1;
/// A stated speed may be rounded to this, in rad/s or m/s.
pub(super) const SPEED_ROUNDING: f64 = 1e-3;

/// What a setpoint states beside its positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    /// The joints' speeds.
    pub speed: Option<Joints>,
    /// Their torques or forces.
    pub effort: Option<Joints>,
}

impl Claims {
    /// The checks that need no other setpoint.
    pub(crate) fn check(&self, rules: &Rules) -> Result<(), Violation> {
        for (j, joint) in rules.kernel.joints.iter().enumerate() {
            let stated = [
                (Rule::Speed, self.speed.map(|speed| speed[j]), joint.job.speed, speed_slack(rules)),
                (Rule::Effort, self.effort.map(|effort| effort[j]), rules.kernel.usable_effort(joint), 0.0),
            ];
            for (rule, value, limit, slack) in stated {
                if let Some(value) = value.filter(|value| !within(value.abs(), limit + slack)) {
                    return Err(Violation::new(rule, j, value.abs(), limit));
                }
            }
        }
        Ok(())
    }
}

/// How far a stated speed may be past a limit: its rounding, and what would use up the tolerance in the longest period.
fn speed_slack(rules: &Rules) -> f64 {
    SPEED_ROUNDING + rules.tolerance / MISMATCH_SPAN
}

/// The motion that a setpoint states: its acceleration is the one that its torques would cause.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stated {
    /// Its positions.
    pub q: Joints,
    pub(super) v: Option<Joints>,
    a: Option<Joints>,
}

impl Stated {
    /// Without a `model` it has no acceleration.
    pub fn new(model: Option<&Model>, q: Joints, claims: &Claims) -> Self {
        let a = || model?.forward(&q, &claims.speed?, &claims.effort?);
        Self { q, v: claims.speed, a: a() }
    }

    /// Whether this can follow `old` after `seconds`.
    pub(super) fn check_after(&self, rules: &Rules, old: &Self, seconds: f64) -> Result<(), Violation> {
        let Some((v0, v1)) = old.v.zip(self.v) else { return Ok(()) };
        for (j, joint) in rules.kernel.joints.iter().enumerate() {
            let (most, gained) = (joint.job.acceleration, (v1[j] - v0[j]).abs());
            if !within(gained, most * seconds + speed_slack(rules)) {
                return Err(Violation::new(Rule::Acceleration, j, gained / seconds, most));
            }
            // The trapezoid rule's error, as the jerk limit and as the acceleration limit bound it.
            let by_jerk = joint.job.jerk * seconds.powi(3) / 12.0;
            let by_acceleration = (0.25 * most * seconds * seconds - 0.25 * gained * gained / most).max(0.0);
            let allowed = by_jerk.min(by_acceleration)
                + 2.0 * joint.resolution.position
                + SPEED_ROUNDING * seconds
                + rules.tolerance;
            let off = (self.q[j] - old.q[j] - 0.5 * (v0[j] + v1[j]) * seconds).abs();
            if !within(off, allowed) {
                return Err(Violation::new(Rule::StatedSpeed, j, off, allowed));
            }
        }
        let Some(job) = &rules.job else { return Ok(()) };
        let coarsest_count =
            rules.kernel.joints.iter().map(|joint| joint.resolution.position).fold(0.0, f64::max);
        let learned = [(Rule::StatedSpeed, job.speed_mismatch), (Rule::StatedEffort, job.effort_mismatch)];
        for ((rule, allowed), offsets) in learned.into_iter().zip(self.mismatch(old, seconds)) {
            let Some((allowed, offsets)) = allowed.zip(offsets) else { continue };
            let allowed = allowed * mismatch_growth(seconds) + 2.0 * coarsest_count;
            let worst =
                offsets.iter().map(|offset| offset.abs()).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            if let Some((j, off)) = worst.filter(|&(_, off)| !within(off, allowed)) {
                return Err(Violation::new(rule, j, off, allowed));
            }
        }
        Ok(())
    }

    /// How far the speeds disagree with the positions, and the accelerations with the speeds,
    /// *across* the path. Both are lengths.
    ///
    /// Between two setpoints a planner's jerk may do anything within its limit, and that hides small
    /// lies. But a planner that runs all joints along one path by one clock can only be ahead or
    /// behind *along* it, and a lie in one joint is not. The path's directions are taken twice, once
    /// without the new speeds and once without the new positions, so that no lie vouches for itself.
    pub fn mismatch(&self, old: &Self, seconds: f64) -> [Option<Joints>; 2] {
        let Some((v0, v1)) = old.v.zip(self.v) else { return [None; 2] };
        let trapezoid = |from: &Joints, to: &Joints, rate0: &Joints, rate1: &Joints, factor: f64| -> Joints {
            std::array::from_fn(|j| factor * (to[j] - from[j] - 0.5 * (rate0[j] + rate1[j]) * seconds))
        };
        let chord = std::array::from_fn(|j| self.q[j] - old.q[j]);
        let travel = trapezoid(&old.q, &self.q, &v0, &v1, 1.0);
        let [by_speeds, by_chord] = [v1, chord].map(|other| across(travel, [v0, other]));
        let worse =
            if dot(&by_speeds, &by_speeds) > dot(&by_chord, &by_chord) { by_speeds } else { by_chord };
        let gain = old.a.zip(self.a).map(|(a0, a1)| across(trapezoid(&v0, &v1, &a0, &a1, seconds), [v0, v1]));
        [Some(worse), gain]
    }
}

/// How many times the mismatch over [`MISMATCH_SPAN`] a curved path may cause over `seconds`.
pub fn mismatch_growth(seconds: f64) -> f64 {
    let spans = (seconds / MISMATCH_SPAN).max(1.0);
    spans * spans * spans
}

/// What is left of `vector` without its parts along two directions (Gram and Schmidt).
fn across(vector: Joints, [first, second]: [Joints; 2]) -> Joints {
    let without = |vector: Joints, direction: &Joints| -> Joints {
        // Anything shorter is the rounding of a difference between two equal directions.
        let length = dot(direction, direction);
        let share = if length > 1e-26 { dot(&vector, direction) / length } else { 0.0 };
        std::array::from_fn(|j| vector[j] - share * direction[j])
    };
    without(without(vector, &first), &without(second, &first))
}

fn dot(a: &Joints, b: &Joints) -> f64 {
    (0..MAX_JOINTS).map(|j| a[j] * b[j]).sum()
}
