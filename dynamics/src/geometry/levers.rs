//! From uncertainty bounds on the joints to a margin in space.

use arrayvec::ArrayVec;
use nalgebra::Point3;

use crate::lanes::Real;
use crate::{JointKind, Joints, MAX_JOINTS, Model};

/// For each joint, the most that any of some points moves for each unit of that joint, in any pose.
///
/// For a revolute joint that is the points' greatest distance from its axis (m/rad), for a prismatic one 1,
/// and for one that does not carry them 0.
#[derive(Clone, Debug)]
pub(super) struct Levers(ArrayVec<f64, MAX_JOINTS>);

impl Levers {
    /// Those of `points` in the frame of the body that `joint` moves. `travel` is how far from zero each
    /// prismatic joint can be (m).
    ///
    /// Going toward the base, each joint's offset is added at its full length, as if the arm were stretched
    /// out.
    pub fn new(
        model: &Model,
        joint: Option<usize>,
        points: impl Iterator<Item = Point3<f64>> + Clone,
        travel: &Joints,
    ) -> Self {
        let (mut levers, mut next) = (Joints::default(), joint);
        let mut from_axis = points.clone().map(|point| point.xy().coords.norm()).fold(0.0, f64::max);
        let mut from_origin = points.map(|point| point.coords.norm()).fold(0.0, f64::max);
        while let Some(body) = model.bodies().iter().find(|body| Some(body.joint) == next) {
            let slides = body.kind == JointKind::Prismatic;
            levers[body.joint] = if slides { 1.0 } else { from_axis };
            from_origin += if slides { travel[body.joint] } else { 0.0 };
            let offset = body.placement.translation.vector;
            (from_axis, from_origin) = (from_origin + offset.xy().norm(), from_origin + offset.norm());
            next = body.parent;
        }
        Self(levers.into_iter().take(model.joint_count()).collect())
    }

    /// Those of the distance between these points and `others`: the sum, but 0 for a joint that `is_shared`,
    /// since it moves both as one.
    pub fn between(&self, others: &Self, is_shared: impl Fn(usize) -> bool) -> Self {
        let sums = self.0.iter().zip(&others.0).map(|(ours, theirs)| ours + theirs);
        Self(sums.enumerate().map(|(joint, sum)| if is_shared(joint) { 0.0 } else { sum }).collect())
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
