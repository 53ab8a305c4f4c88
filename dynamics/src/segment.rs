//! A body in the form that is cheapest to compute with, and the kinematics of a tree of them.

use arrayvec::ArrayVec;
use nalgebra::{Matrix3, Vector3};

use crate::body::{ALIGNED, Body};
use crate::lanes::Real;
use crate::rotation::PlanarRotation;
use crate::vector::{Affine, Vector};
use crate::{FRICTION_SPEED, JointKind, MAX_BODIES};

/// One value for each segment, parents first.
pub(crate) type PerSegment<T> = ArrayVec<T, MAX_BODIES>;

/// A [`Body`] whose placement is split into an offset and rotations about z, x and z.
///
/// The last rotation merges with the joint's own, and body frames are chosen so that only a side branch
/// needs the first. Changing frames then takes 12 operations a vector, where a matrix takes 21.
#[derive(Clone, Debug)]
pub(crate) struct Segment {
    /// As in its [`Body`].
    pub number: usize,
    pub joint: usize,
    /// None if its joint is driven.
    ratio: Option<f64>,
    /// The parent's place among the segments.
    pub parent: Option<usize>,
    /// Whether it has a child that is not the next segment.
    pub forks: bool,
    pub kind: JointKind,
    /// The joint's origin at zero, in the parent's frame.
    pub offset: Vector<f64>,
    /// The joint's axis, in the parent's frame.
    pub axis: Vector<f64>,
    /// The first rotation of the placement, about z.
    swing: Option<PlanarRotation<f64>>,
    /// The second, about x.
    tilt: PlanarRotation<f64>,
    /// The last, about z.
    spin: PlanarRotation<f64>,
    pub mass: f64,
    /// `∫ r dm` about the body's origin.
    pub first_moment: Vector<f64>,
    /// The columns of `∫ r rᵀ dm` about the body's origin.
    pub second_moment: [Vector<f64>; 3],
    pub rotor_inertia: f64,
    coulomb_friction: f64,
    viscous_friction: f64,
    balance: Option<[f64; 3]>,
}

/// Where a joint stands.
#[derive(Clone, Copy)]
pub(crate) struct JointPose<T> {
    /// The joint's position, which shifts the body only if the joint is prismatic.
    pub travel: T,
    /// The body's whole rotation about its z axis.
    spin: PlanarRotation<T>,
}

impl JointPose<f64> {
    /// The same pose in every lane of `like`.
    #[inline(always)]
    pub fn splat<T: Real>(self, like: T) -> JointPose<T> {
        let spin = PlanarRotation { cos: like.constant(self.spin.cos), sin: like.constant(self.spin.sin) };
        JointPose { travel: like.constant(self.travel), spin }
    }
}

impl Segment {
    pub fn new(body: &Body, parent: Option<usize>) -> Self {
        let rotation = body.placement.rotation;
        let (mut x, axis) = (rotation * Vector3::x(), rotation * Vector3::z());
        let mut z = axis;
        let swing = (z.x.abs() > ALIGNED).then(|| {
            let lean = z.xy().normalize();
            PlanarRotation { cos: -lean.y, sin: lean.x }
        });
        if let Some(swing) = swing {
            (x.x, x.y) = swing.undo(x.x, x.y);
            (z.x, z.y) = swing.undo(z.x, z.y);
        }
        let tilt = PlanarRotation { cos: z.z, sin: -z.y };
        (x.y, x.z) = tilt.undo(x.y, x.z);

        let about_centre = Matrix3::from_diagonal_element(body.inertia.trace() / 2.0) - body.inertia;
        let second_moment = about_centre + body.centre * body.centre.transpose() * body.mass;
        Self {
            number: body.number,
            joint: body.joint,
            ratio: (!body.is_driven()).then_some(body.ratio),
            parent,
            forks: false,
            kind: body.kind,
            offset: body.placement.translation.vector.into(),
            axis: axis.into(),
            swing,
            tilt,
            spin: PlanarRotation { cos: x.x, sin: x.y },
            mass: body.mass,
            first_moment: (body.centre * body.mass).into(),
            second_moment: [0, 1, 2].map(|i| second_moment.column(i).into_owned().into()),
            rotor_inertia: body.rotor_inertia,
            coulomb_friction: body.coulomb_friction,
            viscous_friction: body.viscous_friction,
            balance: Some(body.balance).filter(|balance| *balance != [0.0; 3]),
        }
    }

    /// Its own position, speed or acceleration for that of the model's joint; or, by the principle of virtual work,
    /// that joint's effort for its own.
    #[inline(always)]
    pub fn geared<T: Real>(&self, value: T) -> T {
        match self.ratio {
            Some(ratio) => value * ratio,
            None => value,
        }
    }

    /// Its pose at its own position `q`, given `PlanarRotation::by(q)`.
    #[inline(always)]
    pub fn pose<T: Real>(&self, q: T, rotation: PlanarRotation<T>) -> JointPose<T> {
        let (cos, sin) = match self.kind {
            JointKind::Revolute => self.spin.apply(rotation.cos, rotation.sin),
            JointKind::Prismatic => (q.constant(self.spin.cos), q.constant(self.spin.sin)),
        };
        JointPose { travel: q, spin: PlanarRotation { cos, sin } }
    }

    /// A vector of the parent's frame, along this body's axes.
    #[inline(always)]
    pub fn to_body<T: Real>(&self, pose: &JointPose<T>, mut v: Vector<T>) -> Vector<T> {
        if let Some(swing) = self.swing {
            (v.x, v.y) = swing.undo(v.x, v.y);
        }
        (v.y, v.z) = self.tilt.undo(v.y, v.z);
        (v.x, v.y) = pose.spin.undo(v.x, v.y);
        v
    }

    /// A vector of this body's frame, along the parent's axes.
    #[inline(always)]
    pub fn to_parent<T: Real>(&self, pose: &JointPose<T>, mut v: Vector<T>) -> Vector<T> {
        (v.x, v.y) = pose.spin.apply(v.x, v.y);
        (v.y, v.z) = self.tilt.apply(v.y, v.z);
        if let Some(swing) = self.swing {
            (v.x, v.y) = swing.apply(v.x, v.y);
        }
        v
    }

    /// The effort (N m or N) that friction and the counterbalance take at `q` and `speed`.
    #[inline(always)]
    pub fn drag<T: Real>(&self, q: T, speed: T) -> T {
        let mut drag = speed * self.viscous_friction;
        if self.coulomb_friction != 0.0 {
            drag = drag
                + speed * self.coulomb_friction / (speed * speed + FRICTION_SPEED * FRICTION_SPEED).sqrt();
        }
        if let Some([offset, cos, sin]) = self.balance {
            let rotation = PlanarRotation::by(q);
            drag = drag + rotation.cos * cos + rotation.sin * sin + offset;
        }
        drag
    }
}

/// The frame of every segment in the world. They are filled in, since those of a batch are too large to move.
#[inline(always)]
pub(crate) fn world_frames<T: Real>(
    segments: &[Segment],
    poses: &[JointPose<T>],
    frames: &mut PerSegment<Affine<T>>,
) {
    frames.clear();
    for (segment, pose) in segments.iter().zip(poses) {
        let mut frame = segment.parent.map_or(Affine::identity(pose.travel), |parent| frames[parent]);
        frame.origin = frame.of_point(segment.offset);
        if let Some(swing) = segment.swing {
            (frame.x, frame.y) = swing.undo(frame.x, frame.y);
        }
        (frame.y, frame.z) = segment.tilt.undo(frame.y, frame.z);
        (frame.x, frame.y) = pose.spin.undo(frame.x, frame.y);
        if segment.kind == JointKind::Prismatic {
            frame.origin = frame.origin + frame.z * pose.travel;
        }
        frames.push(frame);
    }
}
