//! Kinematics and inverse dynamics on vectors, with a lane for each body of one state or for each
//! state of a batch. Each function here is compiled once for every instruction set.

use fearless_simd::Simd;

use crate::lanes::{Lanes, Real};
use crate::newton_euler::newton_euler;
use crate::rotation::PlanarRotation;
use crate::segment::{JointPose, PerSegment, Segment, world_frames};
use crate::vector::{Affine, Vector};
use crate::{BATCH, Columns, GRAVITY, Joints, MAX_BODIES, MAX_JOINTS, States};

/// The pose of each segment's joint in one state. Their rotations are computed with a lane for each.
#[inline(always)]
pub(crate) fn poses<S: Simd>(simd: S, segments: &[Segment], q: &Joints) -> PerSegment<JointPose<f64>> {
    let [mut positions, mut cos, mut sin] = [[0.0; MAX_BODIES.next_multiple_of(8)]; 3];
    for (position, segment) in positions.iter_mut().zip(segments) {
        *position = segment.geared(q[segment.joint]);
    }
    for first in (0..segments.len()).step_by(Lanes::<S>::COUNT) {
        let rotation = PlanarRotation::by(Lanes::load(simd, &positions, first));
        rotation.cos.store(&mut cos, first);
        rotation.sin.store(&mut sin, first);
    }
    let mut poses = PerSegment::new();
    for (n, segment) in segments.iter().enumerate() {
        poses.push(segment.pose(positions[n], PlanarRotation { cos: cos[n], sin: sin[n] }));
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
        |segment, effort| torque[segment.joint] += effort,
    );
    torque
}

/// The pose of each segment's joint, a lane for each state of a batch from `first` on. They are added to
/// `poses`, since returning them costs a copy.
#[inline(always)]
fn poses_of_batch<S: Simd>(
    simd: S,
    segments: &[Segment],
    q: &Columns,
    first: usize,
    poses: &mut PerSegment<JointPose<Lanes<S>>>,
) {
    for segment in segments {
        let q = segment.geared(Lanes::load(simd, &q[segment.joint], first));
        poses.push(segment.pose(q, PlanarRotation::by(q)));
    }
}

/// Each segment's frame in the world, a lane for each state of a batch from `first` on.
#[inline(always)]
pub(crate) fn frames_of_batch<S: Simd>(
    simd: S,
    segments: &[Segment],
    q: &Columns,
    first: usize,
    frames: &mut PerSegment<Affine<Lanes<S>>>,
) {
    let mut poses = PerSegment::new();
    poses_of_batch(simd, segments, q, first, &mut poses);
    world_frames(segments, &poses, frames);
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
    *torque = Columns::default();
    for first in (0..BATCH).step_by(Lanes::<S>::COUNT) {
        let mut poses = PerSegment::new();
        poses_of_batch(simd, segments, &states.q, first, &mut poses);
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
                (effort + drag).add_to(&mut torque[segment.joint], first);
            },
        );
    }
}
