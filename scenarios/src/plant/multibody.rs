//! An arm with a drive at each joint, as rapier's multibody.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use rapier3d_f64::prelude::*;

use super::kinematics::GRAVITY;
use super::machine::{Body, Machine, Mass};
use super::mechanism::{Load, Push, State};

/// Sweeps of the solver over the joints' dry friction, and over closed brakes, which must not creep.
const FRICTION_SWEEPS: usize = 2;
const BRAKE_SWEEPS: usize = 40;

pub(super) struct Multibody {
    world: PhysicsWorld,
    joints: Vec<Joint>,
    multibody: MultibodyJointHandle,
}

/// Where one of the machine's bodies is in rapier's world.
struct Joint {
    body: Body,
    handle: RigidBodyHandle,
    parent: Option<RigidBodyHandle>,
    link: usize,
    dof: usize,
}

impl Multibody {
    /// The bodies of `machine`, in this state.
    pub fn new(machine: &Machine, State { q, v }: &State) -> Self {
        let mut world = PhysicsWorld::new();
        world.gravity = Vector::new(0.0, 0.0, -GRAVITY);
        world.integration_parameters.num_solver_iterations = 1;
        let ground = world.insert_body(RigidBodyBuilder::fixed());
        let mut handles = [ground; MAX_JOINTS];
        let mut joints = Vec::new();
        let mut multibody = MultibodyJointHandle::invalid();
        for body in machine.bodies.iter().cloned() {
            let mass = mass_properties(&body.mass);
            let handle = world
                .insert_body(RigidBodyBuilder::dynamic().additional_mass_properties(mass).can_sleep(false));
            // Otherwise its centre of mass is not known until after the first step.
            world.bodies[handle].recompute_mass_properties_from_colliders(&world.colliders);
            handles[body.joint] = handle;
            let parent = body.parent.map(|parent| handles[parent]);
            // rapier's joints move about x.
            let x_to_axis = Pose::from_rotation(Rotation::from_rotation_arc(Vector::X, (*body.axis).into()));
            let locked = match body.slides {
                true => JointAxesMask::LOCKED_PRISMATIC_AXES,
                false => JointAxesMask::LOCKED_REVOLUTE_AXES,
            };
            let joint = GenericJointBuilder::new(locked)
                .local_frame1(Pose::from(body.mount) * x_to_axis)
                .local_frame2(x_to_axis);
            multibody = world
                .insert_multibody_joint(parent.unwrap_or(ground), handle, joint)
                .expect("a machine's bodies form a tree");
            joints.push(Joint { body, handle, parent, link: 0, dof: 0 });
        }

        let (arm, _) = world.multibody_joints.get_mut(multibody).expect("a machine has a joint");
        // Only now does rapier see that the root is fixed, and drop its six degrees of freedom.
        arm.forward_kinematics(&world.bodies, true);
        for joint in &mut joints {
            let link =
                arm.links().find(|link| link.rigid_body_handle() == joint.handle).expect("it was inserted");
            (joint.link, joint.dof) = (link.link_id(), link.assembly_id());
            arm.generalized_velocity_mut()[joint.dof] = v[joint.body.joint];
            arm.armature_mut()[joint.dof] = joint.body.rotor_inertia;
        }
        let mut arm = Self { world, joints, multibody };
        arm.shift(q);
        arm
    }

    /// Move each joint by its `distance`, whatever holds it.
    pub fn shift(&mut self, distance: &Joints) {
        let (arm, _) = self.world.multibody_joints.get_mut(self.multibody).expect("it is never removed");
        let mut displacement = vec![0.0; self.joints.len()];
        for Joint { body, dof, .. } in &self.joints {
            displacement[*dof] = distance[body.joint];
        }
        arm.apply_displacements(&displacement);
        arm.forward_kinematics(&self.world.bodies, false);
        arm.update_rigid_bodies(&mut self.world.bodies, true);
    }

    /// Give the bodies the masses that they have in `machine`.
    pub fn weigh(&mut self, machine: &Machine) {
        for (joint, body) in self.joints.iter().zip(&machine.bodies) {
            self.world.bodies[joint.handle].set_additional_mass_properties(mass_properties(&body.mass), true);
            self.world.bodies[joint.handle].recompute_mass_properties_from_colliders(&self.world.colliders);
        }
    }

    /// Apply each joint's load for `seconds`.
    pub fn step(&mut self, state: &mut State, seconds: f64, loads: &[Load; MAX_JOINTS], push: Option<Push>) {
        let PhysicsWorld { bodies, multibody_joints, integration_parameters, .. } = &mut self.world;
        integration_parameters.dt = seconds;
        let braked = loads.iter().any(|load| load.friction > 0.0);
        integration_parameters.num_internal_pgs_iterations =
            if braked { BRAKE_SWEEPS } else { FRICTION_SWEEPS };
        let (arm, _) = multibody_joints.get_mut(self.multibody).expect("it is never removed");
        for Joint { body, handle, dof, .. } in &self.joints {
            arm.frictions_mut()[*dof] = body.coulomb_friction + loads[body.joint].friction;
            arm.damping_mut()[*dof] = body.viscous_friction + loads[body.joint].damping;
            bodies[*handle].reset_forces(false);
            bodies[*handle].reset_torques(false);
        }
        for Joint { body, handle, parent, .. } in &self.joints {
            let (pose, j) = (*bodies[*handle].position(), body.joint);
            let effort =
                pose.rotation * Vector::from(*body.axis) * (loads[j].effort - body.balance_at(state.q[j]));
            if let Some((site, force)) = push.filter(|(site, _)| site.body == Some(j)) {
                bodies[*handle].add_force_at_point(
                    force.into(),
                    (pose * Pose::from(site.pose)).translation,
                    false,
                );
            }
            for (handle, effort) in [(Some(*handle), effort), (*parent, -effort)] {
                match handle {
                    Some(handle) if body.slides => {
                        bodies[handle].add_force_at_point(effort, pose.translation, false)
                    }
                    Some(handle) => bodies[handle].add_torque(effort, false),
                    None => {}
                }
            }
        }

        self.world.step();

        let (arm, _) = self.world.multibody_joints.get(self.multibody).expect("it is never removed");
        for Joint { body, link, dof, .. } in &self.joints {
            let coordinates = arm.link(*link).expect("it was inserted").joint().coords();
            state.q[body.joint] = coordinates[if body.slides { 0 } else { 3 }];
            state.v[body.joint] = arm.generalized_velocity()[*dof];
        }
    }
}

/// parry finds principal axes in closed form, which goes wrong when two moments are nearly equal.
fn mass_properties(mass: &Mass) -> MassProperties {
    let mut principal = mass.inertia.symmetric_eigen();
    let handedness = principal.eigenvectors.determinant().signum();
    principal.eigenvectors.column_mut(2).scale_mut(handedness);
    let axes = Rotation::from_mat3(&Matrix::from_cols_slice(principal.eigenvectors.as_slice()));
    let moments = principal.eigenvalues.map(|moment| moment.max(0.0));
    MassProperties::with_principal_inertia_frame(
        mass.centre.into(),
        mass.mass,
        moments.into(),
        axes.normalize(),
    )
}
