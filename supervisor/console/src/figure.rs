//! The arm as a stick figure, seen from the side and from above. Lengths are in metres.

use armwarden_config::Cell;
use armwarden_dynamics::{JointKind, Joints};
use armwarden_supervisor::{JointStatus, Status};

pub type Point = [f64; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aspect {
    /// From a place that turns with the arm's base, so that the arm is never seen end-on.
    Side,
    Above,
}

/// Room is made for people in steps of this, so that the picture does not change its scale with each report.
const PEOPLE_STEP: f64 = 2.0;

/// The lowest and the highest corner of a rectangle.
#[derive(Clone, Copy, Default)]
pub struct Extent(pub Point, pub Point);

impl Extent {
    fn include(&mut self, [x, y]: Point) {
        *self = Self([self.0[0].min(x), self.0[1].min(y)], [self.1[0].max(x), self.1[1].max(y)]);
    }

    /// With room for these places of people.
    pub fn around(mut self, people: &[[Point; 2]]) -> Self {
        for place in people.as_flattened() {
            self.include(place.map(|it| (it.abs() / PEOPLE_STEP).ceil().copysign(it) * PEOPLE_STEP));
        }
        self
    }
}

/// How to look at one arm.
pub struct Figure {
    /// The joint that turns the whole arm about the vertical, and 1 or -1 for its sense.
    turntable: Option<(usize, f64)>,
    /// The way the arm points when that joint is at zero, in rad from the x axis.
    heading: f64,
    /// Where the arm has been, in each aspect. It only grows, so the picture keeps still.
    extents: [Extent; 2],
}

/// One pose in space.
pub struct Skeleton {
    /// From the base to the tool, with the joints between them.
    points: Vec<[f64; 3]>,
}

impl Skeleton {
    pub fn new(cell: &Cell, q: &Joints) -> Self {
        let poses = cell.model.body_poses(q);
        let joints = cell.model.driven_bodies().map(|body| poses[body.joint]);
        let tool = cell.model.link_pose(cell.tool, q);
        let origins = joints.chain([tool]).map(|pose| pose.translation.vector.into());
        Self { points: [[0.0; 3]].into_iter().chain(origins).collect() }
    }
}

/// One kind of position of every joint.
pub fn pose(joints: &[JointStatus], position: impl Fn(&JointStatus) -> f64) -> Joints {
    std::array::from_fn(|j| joints.get(j).map_or(0.0, &position))
}

/// The ends of each capsule that the tracker sees, from above.
pub fn people(status: &Status) -> Vec<[Point; 2]> {
    let capsules = status.safeguards.people.iter().flat_map(|people| &people.capsules);
    capsules.map(|capsule| capsule.ends.map(|[x, y, _]| [x.into(), y.into()])).collect()
}

/// Where a joint is. For one whose drive does not report, the model's word has to do.
pub fn actual(joint: &JointStatus) -> f64 {
    joint.measured.map_or(joint.predicted, |measured| measured.position)
}

impl Figure {
    pub fn new(cell: &Cell) -> Self {
        let base = cell.model.driven_bodies().next().filter(|body| body.kind == JointKind::Revolute);
        let upward = base.map(|body| (body.joint, body.placement.rotation.to_rotation_matrix()[(2, 2)]));
        let turntable = upward.filter(|(_, up)| up.abs() > 0.99).map(|(joint, up)| (joint, up.signum()));
        let [x, y, _] = Skeleton::new(cell, &Joints::default()).points.pop().unwrap_or_default();
        let heading = if x.hypot(y) > 0.1 { y.atan2(x) } else { 0.0 };
        Self { turntable, heading, extents: Default::default() }
    }

    pub fn make_room(&mut self, cell: &Cell, status: &Status) {
        let standing = pose(&status.joints, actual);
        for q in [standing, pose(&status.joints, |joint| joint.stop)] {
            let skeleton = Skeleton::new(cell, &q);
            for aspect in [Aspect::Side, Aspect::Above] {
                for point in self.project(aspect, &standing, &skeleton) {
                    self.extents[aspect as usize].include(point);
                }
            }
        }
    }

    pub fn extent(&self, aspect: Aspect) -> Extent {
        self.extents[aspect as usize]
    }

    /// The points of `skeleton`, as they are seen while the arm stands at `standing`.
    pub fn project(&self, aspect: Aspect, standing: &Joints, skeleton: &Skeleton) -> Vec<Point> {
        let (sin, cos) = self.bearing(standing).sin_cos();
        let flatten = |&[x, y, z]: &[f64; 3]| match aspect {
            Aspect::Side => [x * cos + y * sin, z],
            Aspect::Above => [x, y],
        };
        skeleton.points.iter().map(flatten).collect()
    }

    /// From a point of the picture to one in space. The side is the upright plane that the arm reaches out in, and
    /// the view from above is level with the tool.
    pub fn section(
        &self,
        aspect: Aspect,
        standing: &Joints,
        skeleton: &Skeleton,
    ) -> impl Fn(Point) -> [f64; 3] + use<> {
        let (sin, cos) = self.bearing(standing).sin_cos();
        let height = skeleton.points.last().map_or(0.0, |tool| tool[2]);
        move |[across, up]| match aspect {
            Aspect::Side => [across * cos, across * sin, up],
            Aspect::Above => [across, up, height],
        }
    }

    /// The way the arm points, in rad from the x axis.
    fn bearing(&self, standing: &Joints) -> f64 {
        self.heading + self.turntable.map_or(0.0, |(joint, sense)| sense * standing[joint])
    }
}
