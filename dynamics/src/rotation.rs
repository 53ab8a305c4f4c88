//! Rotations in a plane, and the sine and cosine behind them.
//!
//! The platform's `sin` and `cos` differ in the last bit between systems and have no vector form,
//! so the crate uses these throughout, also while it builds a model.

use std::f64::consts::TAU;
use std::ops::{Add, Mul, Sub};

use nalgebra::{Quaternion, UnitQuaternion, UnitVector3, Vector3};

use crate::lanes::Real;

/// Adding this and taking it away again rounds to a whole number: the sum has no bits for a fraction.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The Taylor series of `cos x` and of `sin x / x` in powers of `x²`, after their leading 1. Within
/// ±π/4 the first term left out is far below the rounding error.
const COSINE: [f64; 8] = alternating_inverse_factorials(2);
const SINE: [f64; 8] = alternating_inverse_factorials(3);

/// `-1/first!`, `1/(first + 2)!` and so on, for a `first` of 2 or 3.
const fn alternating_inverse_factorials(first: usize) -> [f64; 8] {
    let mut terms = [0.0; 8];
    let (mut i, mut term) = (0, 1.0);
    while i < terms.len() {
        let n = first + 2 * i;
        term /= -((n * (n - 1)) as f64);
        terms[i] = term;
        i += 1;
    }
    terms
}

/// `c[0] + c[1] x + … + c[7] x⁷` by Estrin's scheme, whose steps overlap where Horner's would wait.
#[inline(always)]
fn polynomial<T: Real>(c: &[f64; 8], x: T) -> T {
    let x2 = x * x;
    let low = (x * c[3] + c[2]) * x2 + (x * c[1] + c[0]);
    let high = (x * c[7] + c[6]) * x2 + (x * c[5] + c[4]);
    high * (x2 * x2) + low
}

/// A rotation in a plane, as the cosine and sine of its angle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlanarRotation<T> {
    pub cos: T,
    pub sin: T,
}

impl<T: Real> PlanarRotation<T> {
    /// The rotation by `angle` (rad). Cosine and sine are within 1e-15 plus one unit in the last place of
    /// `angle`, which says nothing beyond 1e15.
    #[inline(always)]
    pub fn by(angle: T) -> Self {
        let revolutions = angle * (1.0 / TAU) + ROUNDER - ROUNDER;
        let quarter = angle * 0.25 - revolutions * (0.25 * TAU);
        let square = quarter * quarter;
        let cos = polynomial(&COSINE, square) * square + 1.0;
        let sin = polynomial(&SINE, square) * (square * quarter) + quarter;
        Self { cos, sin }.doubled().doubled()
    }

    #[inline(always)]
    fn doubled(self) -> Self {
        let twice_sin = self.sin + self.sin;
        Self { cos: self.cos.constant(1.0) - twice_sin * self.sin, sin: twice_sin * self.cos }
    }
}

impl<T: Copy> PlanarRotation<T> {
    /// Rotates the point `(a, b)` from the first axis toward the second.
    #[inline(always)]
    pub fn apply<U>(self, a: U, b: U) -> (U, U)
    where
        U: Copy + Mul<T, Output = U> + Add<Output = U> + Sub<Output = U>,
    {
        (a * self.cos - b * self.sin, b * self.cos + a * self.sin)
    }

    /// Rotates the point `(a, b)` the other way.
    #[inline(always)]
    pub fn undo<U>(self, a: U, b: U) -> (U, U)
    where
        U: Copy + Mul<T, Output = U> + Add<Output = U> + Sub<Output = U>,
    {
        let (b, a) = self.apply(b, a);
        (a, b)
    }
}

/// The rotation by `angle` (rad) about `axis`.
pub(crate) fn rotation_about(axis: UnitVector3<f64>, angle: f64) -> UnitQuaternion<f64> {
    let half = PlanarRotation::by(angle / 2.0);
    UnitQuaternion::new_normalize(Quaternion::from_parts(half.cos, axis.scale(half.sin)))
}

/// The rotation by roll, pitch and yaw (rad) about the fixed x, y and z axes, as in a URDF.
///
/// Unlike nalgebra's `from_euler_angles`, it gives the same bits on every system.
pub fn rotation_from_rpy([roll, pitch, yaw]: [f64; 3]) -> UnitQuaternion<f64> {
    rotation_about(Vector3::z_axis(), yaw)
        * rotation_about(Vector3::y_axis(), pitch)
        * rotation_about(Vector3::x_axis(), roll)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sine_and_cosine_keep_their_stated_accuracy() {
        for scale in [1e-9, 1e-5, 1e-4, 1e-2, 10.0] {
            for step in -100_000..=100_000 {
                let angle = f64::from(step) * scale;
                let rotation = PlanarRotation::by(angle);
                let error = (rotation.sin - angle.sin()).abs().max((rotation.cos - angle.cos()).abs());
                assert!(error <= 1e-15 + angle.abs() * f64::EPSILON, "off by {error:e} at {angle}");
            }
        }
    }

    #[test]
    fn an_angle_that_is_not_finite_has_no_sine() {
        for angle in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let rotation = PlanarRotation::by(angle);
            assert!(rotation.sin.is_nan() && rotation.cos.is_nan());
        }
    }
}
