//! Where one joint is, and how it is moving.

use std::ops::Sub;

use serde::{Deserialize, Serialize};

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

    /// The speed that is left once the acceleration has been ramped to zero at `jerk`.
    #[inline]
    pub fn settled_speed(self, jerk: f64) -> f64 {
        self.v + self.a * self.a.abs() / (2.0 * jerk)
    }
}

impl Sub for Motion {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { q: self.q - other.q, v: self.v - other.v, a: self.a - other.a }
    }
}
