//! The arm's rigid bodies, on rapier.

use armwarden_dynamics::{Body, GRAVITY, JointKind, Joints, Link, MAX_JOINTS, Model};
use rapier3d_f64::prelude::*;

/// Sweeps of the solver over the joints' dry friction, and over closed brakes, which must not creep.
const FRICTION_SWEEPS: usize = 2;
const BRAKE_SWEEPS: usize = 40;

/// A multibody that is driven by torques at its joints.
pub struct Mechanism {
    world: PhysicsWorld,
    joints: Vec<Hinge>,
    multibody: MultibodyJointHandle,
    q: Joints,
    v: Joints,
    /// A force from outside, and the link at whose origin it acts.
    pub(crate) push: Option<(Link, Vector)>,
}

/// Where one of the model's bodies is in rapier's world.
struct Hinge {
    body: Body,
    handle: RigidBodyHandle,
    parent: Option<RigidBodyHandle>,
    link: usize,
    dof: usize,
}

impl Mechanism {
    /// The bodies of `model`, each as `adjust` leaves it, at positions `q` and speeds `v`.
    pub fn new(model: &Model, mut adjust: impl FnMut(&mut Body), q: &Joints, v: &Joints) -> Self {
        let mut world = PhysicsWorld::new();
        world.gravity = Vector::new(0.0, 0.0, -GRAVITY);
        world.integration_parameters.num_solver_iterations = 1;
        let ground = world.insert_body(RigidBodyBuilder::fixed());

        let mut handles = [ground; MAX_JOINTS];
        let mut joints = Vec::new();
        let mut multibody = MultibodyJointHandle::invalid();
        for mut body in model.bodies().iter().cloned() {
            adjust(&mut body);
            let mass = mass_properties(&body);
            let handle = world
                .insert_body(RigidBodyBuilder::dynamic().additional_mass_properties(mass).can_sleep(false));
            // Otherwise its centre of mass is not known until after the first step.
            world.bodies[handle].recompute_mass_properties_from_colliders(&world.colliders);
            handles[body.joint] = handle;
            let parent = body.parent.map(|parent| handles[parent]);

            // rapier's joints move about x, and the model's about z.
            let x_to_z = Pose::from_rotation(Rotation::from_rotation_y(-std::f64::consts::FRAC_PI_2));
            let locked = match body.kind {
                JointKind::Revolute => JointAxesMask::LOCKED_REVOLUTE_AXES,
                JointKind::Prismatic => JointAxesMask::LOCKED_PRISMATIC_AXES,
            };
            let joint = GenericJointBuilder::new(locked)
                .local_frame1(Pose::from(body.placement) * x_to_z)
                .local_frame2(x_to_z);
            multibody = world
                .insert_multibody_joint(parent.unwrap_or(ground), handle, joint)
                .expect("a model's bodies form a tree");
            joints.push(Hinge { body, handle, parent, link: 0, dof: 0 });
        }

        let (arm, _) = world.multibody_joints.get_mut(multibody).expect("a model has a joint");
        // Only now does rapier see that the root is fixed, and drop its six degrees of freedom.
        arm.forward_kinematics(&world.bodies, true);
        let mut displacement = vec![0.0; joints.len()];
        for hinge in &mut joints {
            let link =
                arm.links().find(|link| link.rigid_body_handle() == hinge.handle).expect("it was inserted");
            (hinge.link, hinge.dof) = (link.link_id(), link.assembly_id());
            displacement[hinge.dof] = q[hinge.body.joint];
            arm.generalized_velocity_mut()[hinge.dof] = v[hinge.body.joint];
            arm.armature_mut()[hinge.dof] = hinge.body.rotor_inertia;
            arm.damping_mut()[hinge.dof] = hinge.body.viscous_friction;
        }
        arm.apply_displacements(&displacement);
        arm.forward_kinematics(&world.bodies, false);
        arm.update_rigid_bodies(&mut world.bodies, true);
        Self { world, joints, multibody, q: *q, v: *v, push: None }
    }

    /// The joints' positions.
    pub fn q(&self) -> &Joints {
        &self.q
    }

    /// The joints' speeds.
    pub fn v(&self) -> &Joints {
        &self.v
    }

    /// Where the body that `joint` moves is in the world.
    pub(crate) fn pose(&self, joint: usize) -> Pose {
        let hinge =
            self.joints.iter().find(|hinge| hinge.body.joint == joint).expect("each joint has a body");
        *self.world.bodies[hinge.handle].position()
    }

    /// Give one of the bodies another mass.
    pub(crate) fn weigh(&mut self, body: &Body) {
        for hinge in self.joints.iter().filter(|hinge| hinge.body.joint == body.joint) {
            self.world.bodies[hinge.handle].set_additional_mass_properties(mass_properties(body), true);
            self.world.bodies[hinge.handle].recompute_mass_properties_from_colliders(&self.world.colliders);
        }
    }

    /// Apply `effort` for `seconds`, with `brake` as the holding torque of each joint's brake.
    pub fn step(&mut self, seconds: f64, effort: &Joints, brake: &Joints) {
        let PhysicsWorld { bodies, multibody_joints, integration_parameters, .. } = &mut self.world;
        integration_parameters.dt = seconds;
        let braked = brake.iter().any(|&torque| torque > 0.0);
        integration_parameters.num_internal_pgs_iterations =
            if braked { BRAKE_SWEEPS } else { FRICTION_SWEEPS };

        let (arm, _) = multibody_joints.get_mut(self.multibody).expect("it is never removed");
        for hinge in &self.joints {
            arm.frictions_mut()[hinge.dof] = hinge.body.coulomb_friction + brake[hinge.body.joint];
            bodies[hinge.handle].reset_forces(false);
            bodies[hinge.handle].reset_torques(false);
        }
        for hinge in &self.joints {
            let pose = *bodies[hinge.handle].position();
            let (j, [offset, cos, sin]) = (hinge.body.joint, hinge.body.balance);
            let balance = if hinge.body.balance == [0.0; 3] {
                0.0
            } else {
                offset + cos * self.q[j].cos() + sin * self.q[j].sin()
            };
            let push = pose.rotation * Vector::Z * (effort[j] - balance);
            if let Some((link, force)) = self.push.filter(|(link, _)| link.joint() == Some(j)) {
                bodies[hinge.handle].add_force_at_point(
                    force,
                    (pose * Pose::from(link.pose())).translation,
                    false,
                );
            }
            for (handle, push) in [(Some(hinge.handle), push), (hinge.parent, -push)] {
                let Some(handle) = handle else { continue };
                match hinge.body.kind {
                    JointKind::Revolute => bodies[handle].add_torque(push, false),
                    JointKind::Prismatic => bodies[handle].add_force_at_point(push, pose.translation, false),
                }
            }
        }
        self.world.step();

        let (arm, _) = self.world.multibody_joints.get(self.multibody).expect("it is never removed");
        for hinge in &self.joints {
            let coordinates = arm.link(hinge.link).expect("it was inserted").joint().coords();
            self.q[hinge.body.joint] =
                coordinates[if hinge.body.kind == JointKind::Revolute { 3 } else { 0 }];
            self.v[hinge.body.joint] = arm.generalized_velocity()[hinge.dof];
        }
    }
}

/// parry finds principal axes in closed form, which goes wrong when two moments are nearly equal.
fn mass_properties(body: &Body) -> MassProperties {
    let mut principal = body.inertia.symmetric_eigen();
    let handedness = principal.eigenvectors.determinant().signum();
    principal.eigenvectors.column_mut(2).scale_mut(handedness);
    let axes = Rotation::from_mat3(&Matrix::from_cols_slice(principal.eigenvectors.as_slice()));
    let moments = principal.eigenvalues.map(|moment| moment.max(0.0));
    MassProperties::with_principal_inertia_frame(
        body.centre.into(),
        body.mass,
        moments.into(),
        axes.normalize(),
    )
}
