//! Could a motion within the limits have led to this setpoint?
//!
//! Extrapolate through the last one, two and three samples. The remainder of each polynomial is
//! bounded by the speed, acceleration and jerk limit, and rounding adds a count for each unit of
//! the weights. Every legal motion passes, so a legal stream never raises a violation.
//!
//! Neighbouring samples alone are nearly blind, because rounding dwarfs the limits there. So the
//! test is repeated on samples that are 1, 2, 4 and up to 32 apart.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_kernel::Limits;

use super::trace::{Mask, Sample, Trace, spaced};
use crate::{Rule, Violation};

pub(crate) const MAX_SPANS: usize = 6;
/// In seconds. Samples further apart tell nothing new, since rounding no longer matters there.
const LONGEST_SPAN: f64 = 0.161;
/// The rule that each order of extrapolation tests.
const ORDERS: [Rule; 3] = [Rule::Speed, Rule::Acceleration, Rule::Jerk];

/// The limits that a stream is held to.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    joints: usize,
    spans: usize,
    dt: f64,
    /// Speed, acceleration and jerk.
    limits: [Joints; 3],
    count: Joints,
}

/// How a sample compares with the extrapolations at one span, by order and joint.
pub(crate) struct Comparison {
    error: [Joints; 3],
    bound: [Joints; 3],
    /// The error that one unit of speed, acceleration or jerk causes.
    reach: [f64; 3],
}

impl Window {
    /// From each joint's limits and count, for samples `dt` seconds apart.
    pub fn new(joints: impl Iterator<Item = (Limits, f64)>, dt: f64) -> Self {
        let spans = (1..MAX_SPANS).take_while(|level| f64::from(1 << level) * dt <= LONGEST_SPAN).count() + 1;
        let mut window = Self { joints: 0, spans, dt, limits: Default::default(), count: Joints::default() };
        for (j, (limits, count)) in joints.take(MAX_JOINTS).enumerate() {
            window.limits[0][j] = limits.speed;
            window.limits[1][j] = limits.acceleration;
            window.limits[2][j] = limits.jerk;
            window.count[j] = count;
            window.joints = j + 1;
        }
        window
    }

    /// For each span, shortest first, the ages of the trusted samples to extrapolate from.
    pub fn stencils(&self, trusted: Mask) -> impl Iterator<Item = [usize; 3]> {
        (0..self.spans).map(move |level| spaced(trusted, (1 << level) - 1, 1 << level))
    }

    /// Compare `sample` with one stencil. With `slips`, any sample may be a cycle late.
    pub fn compare(&self, trace: &Trace, ages: [usize; 3], sample: &Sample, slips: bool) -> Comparison {
        // A stream's first samples lack a past. An order that needs it gets no bound.
        let found = ages.map(|age| trace.get(age));
        let [q1, q2, q3] = found.map(|old| &old.unwrap_or(sample).q);
        let t1 = found[0].map_or(self.dt, |old| sample.seconds_since(old));
        let t2 = found[1].map_or(2.0 * t1, |old| sample.seconds_since(old));
        let t3 = found[2].map_or(2.0 * t2, |old| sample.seconds_since(old));
        let unknown = found.map(|old| if old.is_some() { 0.0 } else { f64::INFINITY });

        // Lagrange's weights on the older samples; the newest takes what is left of one.
        let (per_21, per_32) = ((t2 - t1).recip(), (t3 - t2).recip());
        let line = t1 * per_21;
        let (curve_2, curve_3) = (line * t3 * per_32, t1 * t2 * per_32 / (t3 - t1));
        let rounding = [2.0, 2.0 + 2.0 * line, 2.0 + 2.0 * curve_2];
        let reach = [t1, t1 * t2 / 2.0, t1 * t2 * t3 / 6.0];

        let mut result = Comparison { error: Default::default(), bound: Default::default(), reach };
        let slip = if slips { 0.5 * self.dt } else { 0.0 };
        for j in 0..self.joints.min(MAX_JOINTS) {
            let (step, back_2, back_3) = (sample.q[j] - q1[j], q2[j] - q1[j], q3[j] - q1[j]);
            let error = [step, step + line * back_2, step + curve_2 * back_2 - curve_3 * back_3];
            let recent_speed = greater((back_2 * per_21).abs(), ((back_3 - back_2) * per_32).abs());
            let noise =
                self.count[j] + slip * lesser(recent_speed + self.limits[1][j] * t3, self.limits[0][j]);
            for order in 0..3 {
                result.error[order][j] = error[order].abs();
                result.bound[order][j] =
                    self.limits[order][j] * reach[order] + noise * rounding[order] + unknown[order];
            }
        }
        result
    }

    /// One bit for each joint on which `sample` fails at any span.
    pub fn failing_joints(&self, trace: &Trace, trusted: Mask, sample: &Sample, slips: bool) -> u16 {
        let failing = |ages| self.compare(trace, ages, sample, slips).failing_joints();
        self.stencils(trusted).map(failing).fold(0, |all, joints| all | joints)
    }

    /// The plainest reason why `sample` fails: the shortest span, the lowest order, the worst joint.
    pub fn explain(&self, trace: &Trace, trusted: Mask, sample: &Sample, slips: bool) -> Option<Violation> {
        self.stencils(trusted).find_map(|ages| {
            let Comparison { error, bound, reach } = self.compare(trace, ages, sample, slips);
            (0..3).find_map(|order| {
                let share = |j: usize| error[order][j] / bound[order][j];
                let failing = (0..self.joints).filter(|&j| !within(error[order][j], bound[order][j]));
                let j = failing.max_by(|&a, &b| share(a).total_cmp(&share(b)))?;
                Some(Violation::new(ORDERS[order], j, error[order][j] / reach[order], self.limits[order][j]))
            })
        })
    }

    /// How much of the room for acceleration and jerk a sample used, from 0 to 1 if it passes.
    pub fn strain(&self, comparison: &Comparison) -> f64 {
        let share = |order: usize, j: usize| comparison.error[order][j] / comparison.bound[order][j];
        let joints = self.joints.min(MAX_JOINTS);
        (0..joints).map(|j| share(1, j) + share(2, j)).sum::<f64>() / (2 * joints) as f64
    }
}

impl Comparison {
    pub fn failing_joints(&self) -> u16 {
        let passes = |j: usize| (0..3).fold(true, |all, n| all & within(self.error[n][j], self.bound[n][j]));
        (0..MAX_JOINTS).fold(0, |joints, j| joints | u16::from(!passes(j)) << j)
    }
}

/// False for NaN, so that a broken number fails every check.
pub(crate) fn within(value: f64, limit: f64) -> bool {
    value <= limit
}

// Unlike `f64::max` and `f64::min`, these are one instruction each.
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
