//! What the lanes are used for: the joints of one state, the states of a batch, or the columns of
//! the mass matrix. Each function here is compiled once for every instruction set.

use fearless_simd::Simd;

use crate::lanes::Lanes;
use crate::newton_euler::newton_euler;
use crate::segment::{JointPose, PerSegment, Segment, world_frames};
use crate::turn::Turn;
use crate::vector::{Affine, Vector};
use crate::{BATCH, Columns, GRAVITY, Joints, MAX_JOINTS, States};

/// A pivot of the mass matrix this much smaller than the inertias it came from is rounding error.
const SINGULAR: f64 = 1e-14;

/// Room for every joint and one more value, in whole vectors of any width.
const PADDED: usize = (MAX_JOINTS + 1).next_multiple_of(8);

type Row = [f64; PADDED];

/// The turn of each joint by its position, a lane for each.
#[inline(always)]
fn turns<S: Simd>(simd: S, joint_count: usize, q: &Joints) -> Turn<Row> {
    let mut angles = [0.0; PADDED];
    angles[..MAX_JOINTS].copy_from_slice(q);
    let mut turns = Turn { cos: [0.0; PADDED], sin: [0.0; PADDED] };
    for first in (0..joint_count).step_by(Lanes::<S>::COUNT) {
        let turn = Turn::by(Lanes::load(simd, &angles, first));
        turn.cos.store(&mut turns.cos, first);
        turn.sin.store(&mut turns.sin, first);
    }
    turns
}

/// The pose of each segment's joint in one state.
#[inline(always)]
pub(crate) fn poses<S: Simd>(simd: S, segments: &[Segment], q: &Joints) -> PerSegment<JointPose<f64>> {
    let turns = turns(simd, segments.len(), q);
    let mut poses = PerSegment::new();
    for segment in segments {
        let joint = segment.joint;
        poses.push(segment.pose(q[joint], Turn { cos: turns.cos[joint], sin: turns.sin[joint] }));
    }
    poses
}

/// `M(q) a + C(q, v) v + g(q)` for one state.
#[inline(always)]
pub(crate) fn frictionless<S: Simd>(
    simd: S,
    segments: &[Segment],
    [q, v, a]: [&Joints; 3],
    gravity: f64,
) -> Joints {
    let mut torque = [0.0; MAX_JOINTS];
    newton_euler(
        segments,
        &poses(simd, segments, q),
        gravity,
        #[inline(always)]
        |joint| (v[joint], a[joint]),
        #[inline(always)]
        |segment, effort| torque[segment.joint] = effort,
    );
    torque
}

/// The pose of each segment's joint, a lane for each state of a batch from `first` on.
#[inline(always)]
fn poses_of_batch<S: Simd>(
    simd: S,
    segments: &[Segment],
    q: &Columns,
    first: usize,
) -> PerSegment<JointPose<Lanes<S>>> {
    let mut poses = PerSegment::new();
    for segment in segments {
        let q = Lanes::load(simd, &q[segment.joint], first);
        poses.push(segment.pose(q, Turn::by(q)));
    }
    poses
}

/// The same for each segment's frame in the world.
#[inline(always)]
pub(crate) fn frames_of_batch<S: Simd>(
    simd: S,
    segments: &[Segment],
    q: &Columns,
    first: usize,
    frames: &mut PerSegment<Affine<Lanes<S>>>,
) {
    world_frames(segments, &poses_of_batch(simd, segments, q, first), frames);
}

/// Where some points are in each state, as the columns x, y and z. Each is on the segment at its place.
#[inline(always)]
pub(crate) fn places_of_batch<S: Simd>(
    simd: S,
    segments: &[Segment],
    q: &Columns,
    points: &[(Option<usize>, Vector<f64>)],
    places: &mut [[[f64; BATCH]; 3]],
) {
    let mut frames = PerSegment::new();
    for first in (0..BATCH).step_by(Lanes::<S>::COUNT) {
        frames_of_batch(simd, segments, q, first, &mut frames);
        for (&(place, point), [x, y, z]) in points.iter().zip(&mut *places) {
            let frame = place.map_or(Affine::identity(Lanes::splat(simd, 0.0)), |place| frames[place]);
            let at = frame.of_point(point);
            at.x.store(x, first);
            at.y.store(y, first);
            at.z.store(z, first);
        }
    }
}

/// Inverse dynamics, a lane for each state.
#[inline(always)]
pub(crate) fn inverse_batch<S: Simd>(simd: S, segments: &[Segment], states: &States, torque: &mut Columns) {
    for first in (0..BATCH).step_by(Lanes::<S>::COUNT) {
        let poses = poses_of_batch(simd, segments, &states.q, first);
        newton_euler(
            segments,
            &poses,
            Lanes::splat(simd, GRAVITY),
            #[inline(always)]
            |joint| (Lanes::load(simd, &states.v[joint], first), Lanes::load(simd, &states.a[joint], first)),
            #[inline(always)]
            |segment, effort| {
                let q = Lanes::load(simd, &states.q[segment.joint], first);
                let drag = segment.drag(q, Lanes::load(simd, &states.v[segment.joint], first));
                (effort + drag).store(&mut torque[segment.joint], first);
            },
        );
    }
    torque[segments.len()..].fill([0.0; BATCH]);
}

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
    /// dynamics of a weightless arm at rest whose joint `j` accelerates by one.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, segments: &[Segment], q: &Joints, v: &Joints) {
        let n = segments.len();
        let turns = turns(simd, n, q);
        let mut poses = PerSegment::new();
        for segment in segments {
            let joint = segment.joint;
            let (cos, sin) = (Lanes::splat(simd, turns.cos[joint]), Lanes::splat(simd, turns.sin[joint]));
            poses.push(segment.pose(Lanes::splat(simd, q[joint]), Turn { cos, sin }));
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
                    (effort + drag).store(&mut self.0[segment.joint], first);
                },
            );
        }
    }

    /// The accelerations under `torque`, by Gaussian elimination. A mass matrix
    /// is positive definite unless it is singular, so no rows need to be swapped.
    #[inline(always)]
    pub fn solve<S: Simd>(&mut self, simd: S, segments: &[Segment], torque: &Joints) -> Option<Joints> {
        let n = segments.len();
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
