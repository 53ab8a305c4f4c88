//! From uncertainty bounds on the joints to a margin in space.

use arrayvec::ArrayVec;
use nalgebra::Vector3;

use crate::lanes::Real;
use crate::{Body, JointKind, Joints, MAX_JOINTS};

/// How far some points of a body are from its joint's axis, and from its origin, at most (m).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reach {
    pub from_axis: f64,
    pub from_origin: f64,
}

impl Reach {
    /// That of all within `padding` of some `points` in the body's frame.
    pub fn of(points: impl Iterator<Item = Vector3<f64>>, padding: f64) -> Self {
        let of_point = |point: Vector3<f64>| Self {
            from_axis: point.xy().norm() + padding,
            from_origin: point.norm() + padding,
        };
        points.map(of_point).fold(Self::default(), Self::max)
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            from_axis: self.from_axis.max(other.from_axis),
            from_origin: self.from_origin.max(other.from_origin),
        }
    }
}

/// For each joint, the most that any of some points moves for each unit of that joint, in any pose.
///
/// For a revolute joint that is the points' greatest distance from its axis (m/rad), for a prismatic one 1,
/// and for one that does not carry them 0. A joint's lever includes those of the joints that mimic it.
#[derive(Clone, Debug)]
pub(super) struct Levers(pub ArrayVec<f64, MAX_JOINTS>);

impl Levers {
    /// Those of two bodies' points against each other.
    pub fn plus(&self, others: &Self) -> Self {
        Self(self.0.iter().zip(&others.0).map(|(ours, theirs)| ours + theirs).collect())
    }

    /// `Σ lever[j] × uncertainty[j]` (m), in each pose. `uncertainty` is indexed by joint.
    #[inline(always)]
    pub fn margins<T: Real, const N: usize>(&self, uncertainty: &[[T; N]], zero: T) -> [T; N] {
        let mut margins = [zero; N];
        for (&lever, bounds) in self.0.iter().zip(uncertainty) {
            for n in 0..N {
                margins[n] = margins[n] + bounds[n] * lever;
            }
        }
        margins
    }

    /// The same in one pose.
    pub fn margin(&self, uncertainty: &Joints) -> f64 {
        self.margins(uncertainty.as_chunks::<1>().0, 0.0)[0]
    }
}

/// The [`Levers`] of a body's points, as a linear function of their [`Reach`]. For each joint it has the factors of 1,
/// of the distance from the axis, and of that from the origin.
#[derive(Clone, Debug)]
pub(super) struct Leverage(ArrayVec<[f64; 3], MAX_JOINTS>);

impl Leverage {
    /// For the first body of a `chain` toward the base, on which the joints of all those bodies move it. `travel` is
    /// how far from zero each of the model's joints can be.
    ///
    /// Each joint's offset is added at its full length, as if the arm were stretched out.
    pub fn new<'a>(chain: impl Iterator<Item = &'a Body>, travel: &[f64]) -> Self {
        let mut factors: ArrayVec<_, MAX_JOINTS> = travel.iter().map(|_| Vector3::zeros()).collect();
        let (one, mut from_axis, mut from_origin) = (Vector3::x(), Vector3::y(), Vector3::z());
        for body in chain {
            let (slides, ratio) = (body.kind == JointKind::Prismatic, body.ratio.abs());
            factors[body.joint] += if slides { one } else { from_axis } * ratio;
            from_origin.x += if slides { ratio * travel[body.joint] } else { 0.0 };
            let offset = body.placement.translation.vector;
            (from_axis, from_origin) =
                (from_origin + one * offset.xy().norm(), from_origin + one * offset.norm());
        }
        Self(factors.into_iter().map(Into::into).collect())
    }

    #[inline(always)]
    pub fn levers(&self, Reach { from_axis, from_origin }: Reach) -> Levers {
        Levers(
            self.0
                .iter()
                .map(|[fixed, axis, origin]| fixed + axis * from_axis + origin * from_origin)
                .collect(),
        )
    }
}
