//! Where a [`Machine`]'s bodies are, and the inertia and weight that its joints feel, straight from their Jacobians.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use nalgebra::{Isometry3, Point3, SMatrix, Vector3};

use super::machine::{Body, Machine, Site, displacement};

/// In m/s², along the world's -z axis.
pub(super) const GRAVITY: f64 = 9.81;

/// The pose of each joint's body in the world.
pub(crate) type Poses = [Isometry3<f64>; MAX_JOINTS];

/// A linear and an angular part: of a body's velocity or momentum, or of the force and moment on it, at its centre.
pub(super) type Spatial = [Vector3<f64>; 2];

impl Machine {
    pub(crate) fn poses(&self, q: &Joints) -> Poses {
        let mut poses = [Isometry3::identity(); MAX_JOINTS];
        for body in &self.bodies {
            let mount = body.parent.map_or(body.mount, |parent| poses[parent] * body.mount);
            poses[body.joint] = mount * displacement(body.axis, body.slides, q[body.joint]);
        }
        poses
    }

    /// The body of `joint`, and each body that carries it.
    pub(crate) fn chain(&self, joint: Option<usize>) -> impl Iterator<Item = &Body> {
        let body = |joint: Option<usize>| self.bodies.iter().find(|body| Some(body.joint) == joint);
        std::iter::successors(body(joint), move |below| body(below.parent))
    }

    /// For each joint that moves `point` on the body of `joint`: the velocity that a unit of its speed gives there.
    pub(crate) fn jacobian(
        &self,
        poses: &Poses,
        joint: Option<usize>,
        point: Point3<f64>,
    ) -> impl Iterator<Item = (usize, Spatial)> {
        self.chain(joint).map(move |body| {
            let (axis, origin) = (poses[body.joint] * *body.axis, poses[body.joint] * Point3::origin());
            (
                body.joint,
                if body.slides { [axis, Vector3::zeros()] } else { [axis.cross(&(point - origin)), axis] },
            )
        })
    }

    /// The velocity of the origin of `site`.
    pub(crate) fn velocity(&self, poses: &Poses, site: Site, v: &Joints) -> Vector3<f64> {
        self.jacobian(poses, site.joint, site.place(poses)).map(|(j, [linear, _])| linear * v[j]).sum()
    }

    /// The momentum of each joint's body at speeds `v`.
    pub(super) fn momenta(&self, poses: &Poses, v: &Joints) -> [Spatial; MAX_JOINTS] {
        let mut momenta = [Spatial::default(); MAX_JOINTS];
        for body in &self.bodies {
            let mass = body.mass.placed(&poses[body.joint]);
            for (j, [linear, angular]) in self.jacobian(poses, Some(body.joint), mass.centre) {
                momenta[body.joint][0] += linear * (mass.mass * v[j]);
                momenta[body.joint][1] += mass.inertia * angular * v[j];
            }
        }
        momenta
    }

    /// The efforts that bear the arm's weight, and change each body's momentum at its `rate`. Motors are left out.
    pub(super) fn link_efforts(&self, poses: &Poses, rate: impl Fn(usize) -> Spatial) -> Joints {
        let mut efforts = Joints::default();
        for body in &self.bodies {
            let [force, moment] = rate(body.joint);
            let (force, centre) =
                (force + Vector3::z() * (GRAVITY * body.mass.mass), poses[body.joint] * body.mass.centre);
            for (j, [linear, angular]) in self.jacobian(poses, Some(body.joint), centre) {
                efforts[j] += linear.dot(&force) + angular.dot(&moment);
            }
        }
        efforts
    }

    /// The efforts that bear the arm's weight.
    pub(super) fn weight(&self, poses: &Poses) -> Joints {
        self.link_efforts(poses, |_| Spatial::default())
    }

    /// The mass matrix of the links, without the motors.
    pub(crate) fn mass_matrix(&self, poses: &Poses) -> SMatrix<f64, MAX_JOINTS, MAX_JOINTS> {
        let mut matrix = SMatrix::<f64, MAX_JOINTS, MAX_JOINTS>::zeros();
        for body in &self.bodies {
            let mass = body.mass.placed(&poses[body.joint]);
            let columns: Vec<_> = self.jacobian(poses, Some(body.joint), mass.centre).collect();
            for (i, [linear, angular]) in &columns {
                let (momentum, spin) = (linear * mass.mass, mass.inertia * angular);
                columns
                    .iter()
                    .for_each(|(j, other)| matrix[(*i, *j)] += momentum.dot(&other[0]) + spin.dot(&other[1]));
            }
        }
        matrix
    }
}

impl Site {
    /// Where its origin is in the world.
    pub fn place(&self, poses: &Poses) -> Point3<f64> {
        self.joint.map_or(self.pose, |joint| poses[joint] * self.pose) * Point3::origin()
    }
}
