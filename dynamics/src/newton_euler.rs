//! The recursive Newton-Euler algorithm (Luh, Walker and Paul, 1980), from which every term of the
//! equation of motion is taken. All vectors are along the axes of the body they belong to.

use crate::JointKind;
use crate::lanes::Real;
use crate::segment::{JointPose, PerSegment, Segment};
use crate::vector::{Affine, Vector};

/// How a body moves, in rad/s, rad/s² and m/s².
#[derive(Clone, Copy)]
struct Motion<T> {
    angular_velocity: Vector<T>,
    angular_acceleration: Vector<T>,
    /// The acceleration of each of the body's points.
    acceleration: Affine<T>,
}

impl<T: Real> Motion<T> {
    /// A point `r` accelerates by `linear + alpha × r + omega × (omega × r)`.
    #[inline(always)]
    fn new(omega: Vector<T>, alpha: Vector<T>, linear: Vector<T>) -> Self {
        let Vector { x, y, z } = omega;
        let (xx, yy, zz, xy, xz, yz) = (x * x, y * y, z * z, x * y, x * z, y * z);
        let acceleration = Affine {
            origin: linear,
            x: Vector { x: -yy - zz, y: xy + alpha.z, z: xz - alpha.y },
            y: Vector { x: xy - alpha.z, y: -zz - xx, z: yz + alpha.x },
            z: Vector { x: xz + alpha.y, y: yz - alpha.x, z: -yy - xx },
        };
        Self { angular_velocity: omega, angular_acceleration: alpha, acceleration }
    }

    /// The motion of a child whose joint has speed `v` and acceleration `a`.
    #[inline(always)]
    fn of_child(&self, child: &Segment, pose: &JointPose<T>, v: T, a: T) -> Self {
        let mut linear = self.acceleration.of_point(child.offset);
        if child.kind == JointKind::Prismatic {
            linear = linear + self.acceleration.of_direction(child.axis) * pose.travel;
        }
        let mut omega = child.to_body(pose, self.angular_velocity);
        let mut alpha = child.to_body(pose, self.angular_acceleration);
        let mut linear = child.to_body(pose, linear);
        match child.kind {
            JointKind::Revolute => {
                alpha = Vector { x: alpha.x + omega.y * v, y: alpha.y - omega.x * v, z: alpha.z + a };
                omega.z = omega.z + v;
            }
            JointKind::Prismatic => {
                let twice = v + v;
                linear =
                    Vector { x: linear.x + omega.y * twice, y: linear.y - omega.x * twice, z: linear.z + a };
            }
        }
        Self::new(omega, alpha, linear)
    }

    /// What it takes to move `body` so: `∫ a dm` and `∫ r × a dm` over its points.
    #[inline(always)]
    fn wrench(&self, body: &Segment) -> Wrench<T> {
        let (a, [x, y, z]) = (&self.acceleration, body.second_moment);
        Wrench {
            force: a.origin * body.mass + a.of_direction(body.first_moment),
            moment: body.first_moment.cross(a.origin) + x.cross(a.x) + y.cross(a.y) + z.cross(a.z),
        }
    }
}

/// A force, and a moment about the body's origin.
#[derive(Clone, Copy)]
struct Wrench<T> {
    force: Vector<T>,
    moment: Vector<T>,
}

impl<T: Real> Wrench<T> {
    /// Adds the wrench that a child's joint passes on.
    #[inline(always)]
    fn carrying(self, child: &Segment, pose: &JointPose<T>, mut load: Self) -> Self {
        if child.kind == JointKind::Prismatic {
            load.moment = load.moment + Vector::along_z(pose.travel).cross(load.force);
        }
        let force = child.to_parent(pose, load.force);
        let moment = self.moment + child.offset.cross(force) + child.to_parent(pose, load.moment);
        Self { force: self.force + force, moment }
    }
}

/// Hands `effort` each segment with its share of `M(q) a + C(q, v) v + g(q)`, to be added to that of its joint.
///
/// `rates` gives `v` and `a` for a joint index. `gravity` (m/s², downward) enters as an upward
/// acceleration of the world.
#[inline(always)]
pub(crate) fn newton_euler<T: Real>(
    segments: &[Segment],
    poses: &[JointPose<T>],
    gravity: T,
    rates: impl Fn(usize) -> (T, T),
    mut effort: impl FnMut(&Segment, T),
) {
    let still = Vector::along_z(gravity.constant(0.0));
    let world = Motion::new(still, still, Vector::along_z(gravity));
    let mut forks = PerSegment::<(usize, Motion<T>)>::new();
    let mut wrenches = PerSegment::new();

    // Along a chain, `motion` and `load` stay in registers. Only a branch reads them back.
    let mut motion = world;
    for (index, (segment, pose)) in segments.iter().zip(poses).enumerate() {
        if segment.parent != index.checked_sub(1) {
            motion = forks.iter().find(|fork| Some(fork.0) == segment.parent).map_or(world, |fork| fork.1);
        }
        let (v, a) = rates(segment.joint);
        motion = motion.of_child(segment, pose, segment.geared(v), segment.geared(a));
        if segment.forks {
            forks.push((index, motion));
        }
        wrenches.push(motion.wrench(segment));
    }
    let Some(mut load) = wrenches.last().copied() else { return };
    for (index, (segment, pose)) in segments.iter().zip(poses).enumerate().rev() {
        let along_axis = match segment.kind {
            JointKind::Revolute => load.moment.z,
            JointKind::Prismatic => load.force.z,
        };
        effort(segment, segment.geared(along_axis) + rates(segment.joint).1 * segment.rotor_inertia);
        if let Some(parent) = segment.parent {
            load = wrenches[parent].carrying(segment, pose, load);
            wrenches[parent] = load;
        }
        if segment.parent != index.checked_sub(1) {
            load = wrenches[index - 1];
        }
    }
}
