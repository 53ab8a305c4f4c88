//! The model of an arm, and the questions that it answers.

use std::collections::BTreeMap;

use fearless_simd::dispatch;
use nalgebra::{Isometry3, Rotation3, SMatrix, Translation3, Vector3};

use crate::body::{Body, Link, Tree};
use crate::equation::Equation;
use crate::segment::{PerSegment, Segment, world_frames};
use crate::vectorised;
use crate::{
    Assembly, Columns, GRAVITY, JointKind, Joints, MAX_BODIES, MAX_JOINTS, ModelError, Payload, States, Urdf,
    VectorWidth,
};

const ZERO: Joints = [0.0; MAX_JOINTS];

/// A fixed-base arm that obeys `tau = M(q) a + C(q, v) v + g(q) + friction(v)`.
///
/// Joints are indexed in the order of [`Assembly::joints`]. Entries past [`Model::joint_count`] are
/// ignored in arguments and zero in results. Once the model is built, no computation allocates or
/// panics, and a NaN in an argument gives NaN in the results that depend on it.
#[derive(Clone, Debug)]
pub struct Model {
    joint_count: usize,
    segments: Vec<Segment>,
    bodies: Vec<Body>,
    links: BTreeMap<String, Link>,
    deepest_link: String,
    width: VectorWidth,
}

impl Model {
    /// Builds the arm that `urdf` describes, as `assembly` sets it up.
    pub fn new(urdf: &Urdf, assembly: &Assembly) -> Result<Self, ModelError> {
        assembly.check(urdf)?;
        let Tree { bodies, links, deepest_link } = Tree::new(urdf, assembly);
        let (joint_count, segments) = (assembly.joints.len(), segments(&bodies));
        let model =
            Self { joint_count, segments, bodies, links, deepest_link, width: VectorWidth::default() };
        Ok(assembly.payload.iter().fold(model, |model, payload| model.carrying(payload)))
    }

    /// The same arm, with each driven body as `adjust` leaves it.
    #[must_use]
    pub fn adjusted(&self, adjust: impl FnMut(&mut Body)) -> Self {
        self.changed(Body::is_driven, adjust)
    }

    /// The same arm with one more load. One on a link that does not move changes nothing.
    #[must_use]
    pub fn carrying(&self, load: &Payload) -> Self {
        let Some(link) = self.link(&load.link) else { return self.clone() };
        self.changed(|body| link.body == Some(body.number), |body| body.carry(load, &link.pose))
    }

    fn changed(&self, is_chosen: impl Fn(&Body) -> bool, change: impl FnMut(&mut Body)) -> Self {
        let mut model = self.clone();
        model.bodies.iter_mut().filter(|body| is_chosen(body)).for_each(change);
        Self { segments: segments(&model.bodies), ..model }
    }

    /// The links alone, as they load the gears: without rotors, friction or counterbalance.
    #[must_use]
    pub fn links_alone(&self) -> Self {
        self.adjusted(|body| {
            (body.rotor_inertia, body.coulomb_friction, body.viscous_friction) = (0.0, 0.0, 0.0);
            body.balance = [0.0; 3];
        })
    }

    /// The same model, computed with another instruction set. Only its speed changes.
    #[must_use]
    pub fn with_vector_width(&self, width: VectorWidth) -> Self {
        Self { width, ..self.clone() }
    }

    /// The instruction set in use: the widest of this CPU, unless another was asked for.
    pub fn vector_width(&self) -> VectorWidth {
        self.width
    }

    /// The number of joints that are driven.
    pub fn joint_count(&self) -> usize {
        self.joint_count
    }

    /// The moving bodies, parents first.
    pub fn bodies(&self) -> &[Body] {
        &self.bodies
    }

    /// Those whose joints are driven: one for each joint.
    pub fn driven_bodies(&self) -> impl Iterator<Item = &Body> + Clone {
        self.bodies.iter().filter(|body| body.is_driven())
    }

    /// The body with this `number`, and each that carries it, toward the base.
    pub fn chain(&self, number: Option<usize>) -> impl Iterator<Item = &Body> {
        let find = |number: Option<usize>| self.bodies.iter().find(|body| Some(body.number) == number);
        std::iter::successors(find(number), move |body| find(body.parent))
    }

    /// Finds any link of the URDF, also one that is fixed to another or to the world.
    pub fn link(&self, name: &str) -> Option<Link> {
        self.links.get(name).copied()
    }

    /// The names of all links.
    pub fn link_names(&self) -> impl Iterator<Item = &str> {
        self.links.keys().map(String::as_str)
    }

    /// The child link of the joint that has the most driven joints before it; of several, the first
    /// in the order of [`Urdf::moving_joints`].
    pub fn deepest_link(&self) -> &str {
        &self.deepest_link
    }

    /// The pose of a link of this model in the world.
    pub fn link_pose(&self, link: Link, q: &Joints) -> Isometry3<f64> {
        link.body.map_or(link.pose, |body| self.body_poses(q)[body] * link.pose)
    }

    /// The linear Jacobian of a link's origin: how far it moves in the world (m) for each rad or m of each
    /// joint.
    pub fn jacobian(&self, link: Link, q: &Joints) -> SMatrix<f64, 3, MAX_JOINTS> {
        let (poses, mut jacobian) = (self.body_poses(q), SMatrix::<f64, 3, MAX_JOINTS>::zeros());
        let point = link.body.map_or(link.pose, |body| poses[body] * link.pose).translation.vector;
        for body in self.chain(link.body) {
            let (axis, origin) = (poses[body.number] * Vector3::z(), poses[body.number].translation.vector);
            let motion = if body.kind == JointKind::Revolute { axis.cross(&(point - origin)) } else { axis };
            jacobian.column_mut(body.joint).axpy(body.ratio, &motion, 1.0);
        }
        jacobian
    }

    /// The pose of each body in the world, by its number. Unused entries are the identity.
    pub fn body_poses(&self, q: &Joints) -> [Isometry3<f64>; MAX_BODIES] {
        let joint_poses = dispatch!(self.width.0, simd => vectorised::poses(simd, &self.segments, q));
        let (mut frames, mut poses) = (PerSegment::new(), [Isometry3::identity(); MAX_BODIES]);
        world_frames(&self.segments, &joint_poses, &mut frames);
        for (segment, frame) in self.segments.iter().zip(frames) {
            let rotation = Rotation3::from_basis_unchecked(&[frame.x, frame.y, frame.z].map(Vector3::from));
            poses[segment.number] =
                Isometry3::from_parts(Translation3::from(Vector3::from(frame.origin)), rotation.into());
        }
        poses
    }

    /// Inverse dynamics: the effort of each joint (N m or N) that a motion takes, friction included.
    pub fn inverse(&self, q: &Joints, v: &Joints, a: &Joints) -> Joints {
        let mut torque = self.frictionless([q, v, a], GRAVITY);
        for segment in &self.segments {
            torque[segment.joint] += segment.drag(q[segment.joint], v[segment.joint]);
        }
        torque
    }

    /// [`Model::inverse`] of a whole batch of states: the same bits, several times faster.
    pub fn inverse_batch(&self, states: &States, torque: &mut Columns) {
        dispatch!(self.width.0, simd => vectorised::inverse_batch(simd, &self.segments, states, torque));
    }

    /// Forward dynamics: the accelerations that the efforts `tau` cause.
    ///
    /// `None` if the mass matrix is singular, as when a joint without rotor inertia moves no mass.
    pub fn forward(&self, q: &Joints, v: &Joints, tau: &Joints) -> Option<Joints> {
        let mut equation = Equation::EMPTY;
        self.fill(&mut equation, q, v);
        dispatch!(self.width.0, simd => equation.solve(simd, &self.segments, self.joint_count, tau))
    }

    /// `M(q)`, with the rotor inertias on its diagonal. It is exactly symmetric.
    pub fn mass_matrix(&self, q: &Joints) -> SMatrix<f64, MAX_JOINTS, MAX_JOINTS> {
        let mut equation = Equation::EMPTY;
        self.fill(&mut equation, q, &ZERO);
        let n = self.joint_count();
        SMatrix::from_fn(|i, j| if i.max(j) < n { equation.0[i.max(j)][i.min(j)] } else { 0.0 })
    }

    /// `g(q)`: the efforts that hold the arm still.
    pub fn gravity(&self, q: &Joints) -> Joints {
        self.frictionless([q, &ZERO, &ZERO], GRAVITY)
    }

    /// `C(q, v) v`: the Coriolis and centrifugal efforts.
    pub fn coriolis(&self, q: &Joints, v: &Joints) -> Joints {
        self.frictionless([q, v, &ZERO], 0.0)
    }

    pub(crate) fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Where the body with this `number` is among the segments.
    pub(crate) fn segment_of(&self, number: Option<usize>) -> Option<usize> {
        self.segments.iter().position(|segment| Some(segment.number) == number)
    }

    fn frictionless(&self, state: [&Joints; 3], gravity: f64) -> Joints {
        dispatch!(self.width.0, simd => vectorised::frictionless(simd, &self.segments, state, gravity))
    }

    fn fill(&self, equation: &mut Equation, q: &Joints, v: &Joints) {
        dispatch!(self.width.0, simd => equation.fill(simd, &self.segments, self.joint_count, [q, v]));
    }
}

fn segments(bodies: &[Body]) -> Vec<Segment> {
    let place_of = |number| bodies.iter().position(|body| body.number == number);
    let mut segments: Vec<_> =
        bodies.iter().map(|body| Segment::new(body, body.parent.and_then(place_of))).collect();
    for child in 0..segments.len() {
        if let Some(parent) = segments[child].parent.filter(|parent| parent + 1 != child) {
            segments[parent].forks = true;
        }
    }
    segments
}
