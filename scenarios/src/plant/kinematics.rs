//! Where a [`Machine`]'s bodies are, and the inertia and weight that its joints feel, straight from their Jacobians.

use armwarden_dynamics::{Joints, MAX_BODIES, MAX_JOINTS};
use nalgebra::{Isometry3, Point3, SMatrix, Vector3};

use super::machine::{Body, Machine, Site, displacement};

/// In m/s², along the world's -z axis.
pub(super) const GRAVITY: f64 = 9.81;

/// The pose of each body in the world, by its number.
pub(crate) type Poses = [Isometry3<f64>; MAX_BODIES];

/// A linear and an angular part: of a body's velocity or momentum, or of the force and moment on it, at its centre.
pub(super) type Spatial = [Vector3<f64>; 2];

impl Machine {
    pub(crate) fn poses(&self, q: &Joints) -> Poses {
        let mut poses = [Isometry3::identity(); MAX_BODIES];
        for body in &self.bodies {
            let mount = body.parent.map_or(body.mount, |parent| poses[parent] * body.mount);
            poses[body.number] = mount * displacement(body.axis, body.slides, body.ratio * q[body.joint]);
        }
        poses
    }

    /// The body with this `number`, and each body that carries it.
    pub(crate) fn chain(&self, number: Option<usize>) -> impl Iterator<Item = &Body> {
        let body = |number: Option<usize>| self.bodies.iter().find(|body| Some(body.number) == number);
        std::iter::successors(body(number), move |below| body(below.parent))
    }

    /// For each joint that moves `point` on a `body`: the velocity that a unit of its speed gives there. A joint comes
    /// once more for each that mimics it on the way, and those add up.
    pub(crate) fn jacobian(
        &self,
        poses: &Poses,
        body: Option<usize>,
        point: Point3<f64>,
    ) -> impl Iterator<Item = (usize, Spatial)> {
        self.chain(body).map(move |body| {
            let (axis, origin) =
                (poses[body.number] * body.axis.scale(body.ratio), poses[body.number] * Point3::origin());
            (
                body.joint,
                if body.slides { [axis, Vector3::zeros()] } else { [axis.cross(&(point - origin)), axis] },
            )
        })
    }

    /// The velocity of the origin of `site`.
    pub(crate) fn velocity(&self, poses: &Poses, site: Site, v: &Joints) -> Vector3<f64> {
        self.jacobian(poses, site.body, site.place(poses)).map(|(j, [linear, _])| linear * v[j]).sum()
    }

    /// The momentum of each body at speeds `v`.
    pub(super) fn momenta(&self, poses: &Poses, v: &Joints) -> [Spatial; MAX_BODIES] {
        let mut momenta = [Spatial::default(); MAX_BODIES];
        for body in &self.bodies {
            let mass = body.mass.placed(&poses[body.number]);
            for (j, [linear, angular]) in self.jacobian(poses, Some(body.number), mass.centre) {
                momenta[body.number][0] += linear * (mass.mass * v[j]);
                momenta[body.number][1] += mass.inertia * angular * v[j];
            }
        }
        momenta
    }

    /// The efforts that bear the arm's weight, and change each body's momentum at its `rate`. Motors are left out.
    pub(super) fn link_efforts(&self, poses: &Poses, rate: impl Fn(usize) -> Spatial) -> Joints {
        let mut efforts = Joints::default();
        for body in &self.bodies {
            let [force, moment] = rate(body.number);
            let (force, centre) =
                (force + Vector3::z() * (GRAVITY * body.mass.mass), poses[body.number] * body.mass.centre);
            for (j, [linear, angular]) in self.jacobian(poses, Some(body.number), centre) {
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
            let mass = body.mass.placed(&poses[body.number]);
            let columns: Vec<_> = self.jacobian(poses, Some(body.number), mass.centre).collect();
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
        self.body.map_or(self.pose, |body| poses[body] * self.pose) * Point3::origin()
    }
}
