//! The equation of motion as a linear system, for the mass matrix and forward dynamics.

use fearless_simd::Simd;

use crate::lanes::{Lanes, Real};
use crate::newton_euler::newton_euler;
use crate::segment::{PerSegment, Segment};
use crate::vectorised;
use crate::{GRAVITY, Joints, MAX_JOINTS};

/// A pivot of the mass matrix this much smaller than the inertias it came from is rounding error.
const SINGULAR: f64 = 1e-14;

/// Room for every joint and one more value, in whole vectors of any width.
const PADDED: usize = (MAX_JOINTS + 1).next_multiple_of(8);

type Row = [f64; PADDED];

/// The equation of motion in one state. The row of each of the `n` joints holds its row of `M(q)`,
/// and then in column `n` the effort that it needs for no joint to accelerate.
#[repr(align(64))]
pub(crate) struct Equation(pub [Row; MAX_JOINTS]);

/// Row `i` picks out column `i`.
static IDENTITY: [Row; MAX_JOINTS + 1] = {
    let mut rows = [[0.0; PADDED]; MAX_JOINTS + 1];
    let mut i = 0;
    while i < rows.len() {
        rows[i][i] = 1.0;
        i += 1;
    }
    rows
};

impl Equation {
    pub const EMPTY: Self = Self([[0.0; PADDED]; MAX_JOINTS]);

    /// Walker and Orin's first method (1982), a lane for each column: column `j` is the inverse
    /// dynamics of a weightless arm at rest whose joint `j` accelerates by one. It has `n` joints, and starts out empty.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, segments: &[Segment], n: usize, [q, v]: [&Joints; 2]) {
        let mut poses = PerSegment::new();
        for pose in vectorised::poses(simd, segments, q) {
            poses.push(pose.splat(Lanes::splat(simd, 0.0)));
        }
        for first in (0..n + 1).step_by(Lanes::<S>::COUNT) {
            let last_column = Lanes::load(simd, &IDENTITY[n], first);
            newton_euler(
                segments,
                &poses,
                last_column * GRAVITY,
                #[inline(always)]
                |joint| (last_column * v[joint], Lanes::load(simd, &IDENTITY[joint], first)),
                #[inline(always)]
                |segment, effort| {
                    let drag = last_column * segment.drag(q[segment.joint], v[segment.joint]);
                    (effort + drag).add_to(&mut self.0[segment.joint], first);
                },
            );
        }
    }

    /// The accelerations under `torque`, by Gaussian elimination. A mass matrix
    /// is positive definite unless it is singular, so no rows need to be swapped.
    #[inline(always)]
    pub fn solve<S: Simd>(
        &mut self,
        simd: S,
        segments: &[Segment],
        n: usize,
        torque: &Joints,
    ) -> Option<Joints> {
        let rows = &mut self.0[..n];
        let mut scale = 0.0;
        let mut spare = [0.0; MAX_JOINTS];
        for (i, (row, segment)) in rows.iter().zip(segments).enumerate() {
            let [x, y, z] = segment.second_moment;
            scale += row[i] + (x.x + y.y + z.z);
            spare[i] = torque[i] - row[n];
        }
        let mut reciprocals = [0.0; MAX_JOINTS];
        for k in 0..n {
            let (done, below) = rows.split_at_mut(k + 1);
            let pivot_row = &done[k];
            if pivot_row[k] <= SINGULAR * scale {
                return None;
            }
            reciprocals[k] = 1.0 / pivot_row[k];
            for (row, i) in below.iter_mut().zip(k + 1..) {
                let factor = row[k] * reciprocals[k];
                spare[i] -= spare[k] * factor;
                for first in (0..n).step_by(Lanes::<S>::COUNT) {
                    let reduced =
                        Lanes::load(simd, row, first) - Lanes::load(simd, pivot_row, first) * factor;
                    reduced.store(row, first);
                }
            }
        }
        let mut a = [0.0; MAX_JOINTS];
        for (k, row) in rows.iter().enumerate().rev() {
            a[k] = (k + 1..n).rev().fold(spare[k], |rest, j| rest - row[j] * a[j]) * reciprocals[k];
        }
        Some(a)
    }
}
