//! Where one joint is, how it is moving, and how it may.

use std::ops::Sub;

use serde::{Deserialize, Serialize};

use crate::{Joints, MAX_JOINTS};

/// Every joint's motion. Entries past the arm's joints are zero.
pub type Motions = [Motion; MAX_JOINTS];

/// The positions, speeds and accelerations of some motions.
#[inline]
pub fn parts(motions: &Motions) -> [Joints; 3] {
    [motions.map(|it| it.q), motions.map(|it| it.v), motions.map(|it| it.a)]
}

/// One joint's position and its first two derivatives, in SI units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Motion {
    /// Position.
    pub q: f64,
    /// Speed, with its sign.
    pub v: f64,
    /// Acceleration.
    pub a: f64,
}

impl Motion {
    /// Standing still at `q`.
    pub fn rest(q: f64) -> Self {
        Self { q, v: 0.0, a: 0.0 }
    }

    /// The motion after `seconds` of constant `jerk`.
    #[inline]
    pub fn after(self, seconds: f64, jerk: f64) -> Self {
        let Self { q, v, a } = self;
        let gained = jerk * seconds;
        Self {
            q: q + seconds * (v + seconds * (0.5 * a + gained * (1.0 / 6.0))),
            v: v + seconds * (a + 0.5 * gained),
            a: a + gained,
        }
    }

    /// This `share` of the way to `other`: one step of a first-order lag.
    #[inline]
    #[must_use]
    pub fn toward(self, other: Self, share: f64) -> Self {
        // A gap left to decay for ever would turn subnormal, and those are slow.
        let closer =
            |now: f64, goal: f64| if (goal - now).abs() < 1e-12 { goal } else { now + share * (goal - now) };
        Self { q: closer(self.q, other.q), v: closer(self.v, other.v), a: closer(self.a, other.a) }
    }

    /// The speed that is left once the acceleration has been ramped to zero at `jerk`.
    #[inline]
    pub fn settled_speed(self, jerk: f64) -> f64 {
        self.v + self.a * self.a.abs() / (2.0 * jerk)
    }
}

/// Bounds on a joint's motion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// The lowest position; minus infinity for a continuous joint.
    pub lower: f64,
    /// The highest position; infinity for a continuous joint.
    pub upper: f64,
    /// The greatest speed.
    pub speed: f64,
    /// The greatest acceleration. As a hard limit, what braking may use.
    pub acceleration: f64,
    /// The greatest jerk. As a job limit it is infinite where the planner's jerk is not judged.
    pub jerk: f64,
}

impl Limits {
    /// From the lowest position to the highest.
    #[inline]
    pub fn range(&self) -> crate::Interval {
        crate::Interval { lower: self.lower, upper: self.upper }
    }
}

impl Sub for Motion {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { q: self.q - other.q, v: self.v - other.v, a: self.a - other.a }
    }
}
