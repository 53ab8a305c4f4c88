//! From a URDF's links to one rigid body for each moving joint.

use std::collections::BTreeMap;

use nalgebra::{Isometry3, Matrix3, UnitQuaternion, UnitVector3, Vector3};

use crate::inertia::Inertia;
use crate::rotation::rotation_about;
use crate::{Assembly, JointKind, Payload, Urdf};

/// A component of a unit vector that is no larger than this is rounding error.
pub(crate) const ALIGNED: f64 = 1e-14;

/// All that moves with one joint: its child link, what is fixed or locked to that, and any payload.
///
/// The body's frame has the child link's origin, and is rotated so that the joint's axis is +z.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    /// The index of the body's joint in the model.
    pub joint: usize,
    /// The joint index of the parent body, or `None` for the world.
    pub parent: Option<usize>,
    /// The body's frame in the parent's, with the joint at zero.
    pub placement: Isometry3<f64>,
    /// Whether the body turns about its z axis or slides along it.
    pub kind: JointKind,
    /// In kg.
    pub mass: f64,
    /// The centre of mass in the body's frame (m).
    pub centre: Vector3<f64>,
    /// About the centre of mass, along the body's axes (kg m²).
    pub inertia: Matrix3<f64>,
    /// As in [`JointSetup`](crate::JointSetup).
    pub rotor_inertia: f64,
    /// As in [`JointSetup`](crate::JointSetup).
    pub coulomb_friction: f64,
    /// As in [`JointSetup`](crate::JointSetup).
    pub viscous_friction: f64,
    /// What the drive gives on top, for a counterbalance or an offset: the factors of 1, cos q and sin q.
    pub balance: [f64; 3],
}

impl Body {
    /// Fix `load` to this body. Its link is at `pose` in the body's frame.
    pub fn carry(&mut self, load: &Payload, pose: &Isometry3<f64>) {
        let own = Inertia { mass: self.mass, centre: self.centre, tensor: self.inertia };
        let load = Inertia { mass: load.mass, centre: load.centre, tensor: load.inertia };
        Inertia { mass: self.mass, centre: self.centre, tensor: self.inertia } =
            own.joined(load.placed(pose));
    }
}

/// A link of the URDF, as found by [`Model::link`](crate::Model::link).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// The joint index of the body that the link is part of, or `None` for the world.
    pub(crate) joint: Option<usize>,
    /// The link's frame in that body's.
    pub(crate) pose: Isometry3<f64>,
}

impl Link {
    /// The joint that moves it, or none if it is fixed to the world.
    pub fn joint(&self) -> Option<usize> {
        self.joint
    }

    /// Its frame in that of the joint's body, or in the world.
    pub fn pose(&self) -> Isometry3<f64> {
        self.pose
    }

    /// The frame of the body that `joint` moves.
    pub fn of_body(joint: usize) -> Self {
        Self { joint: Some(joint), pose: Isometry3::identity() }
    }
}

/// An arm's bodies, parents first, and where its links are on them.
pub(crate) struct Tree {
    pub bodies: Vec<Body>,
    pub links: BTreeMap<String, Link>,
    pub deepest_link: String,
}

/// A moving joint, before its body's frame is chosen.
struct MovingJoint {
    joint: usize,
    kind: JointKind,
    /// The child link at zero, on the parent body.
    mount: Link,
    /// In the child link's frame.
    axis: UnitVector3<f64>,
    child: usize,
    depth: usize,
}

impl Tree {
    /// `assembly` has been checked against `urdf`.
    pub fn new(urdf: &Urdf, assembly: &Assembly) -> Self {
        let (moving_joints, mut links) = weld(urdf, assembly);
        let mut frames = vec![UnitQuaternion::identity(); moving_joints.len()];
        for moving in &moving_joints {
            let next = moving_joints.iter().find(|next| next.mount.joint == Some(moving.joint));
            frames[moving.joint] = body_frame(moving.axis, next.map(|next| next.mount.pose * next.axis));
        }
        let in_body_frame =
            |link: Link| link.joint.map_or(link.pose, |joint| frames[joint].inverse() * link.pose);

        let mut inertias = vec![Inertia::default(); moving_joints.len()];
        for (link, described) in links.iter_mut().zip(urdf.links()) {
            link.pose = in_body_frame(*link);
            let Some(joint) = link.joint else { continue };
            inertias[joint] = inertias[joint].joined(described.inertia.placed(&link.pose));
        }

        let bodies = moving_joints.iter().map(|&MovingJoint { joint, kind, mount, .. }| Body {
            joint,
            parent: mount.joint,
            placement: in_body_frame(mount) * frames[joint],
            kind,
            mass: inertias[joint].mass,
            centre: inertias[joint].centre,
            inertia: inertias[joint].tensor,
            rotor_inertia: assembly.joints[joint].rotor_inertia,
            coulomb_friction: assembly.joints[joint].coulomb_friction,
            viscous_friction: assembly.joints[joint].viscous_friction,
            balance: [0.0; 3],
        });
        let deepest =
            moving_joints.iter().rev().max_by_key(|moving| moving.depth).map_or(0, |moving| moving.child);
        Self {
            bodies: bodies.collect(),
            links: urdf.links().iter().map(|link| link.name.clone()).zip(links).collect(),
            deepest_link: urdf.links()[deepest].name.clone(),
        }
    }
}

/// Finds the joints that move, and places each link relative to the child link of the nearest.
fn weld(urdf: &Urdf, assembly: &Assembly) -> (Vec<MovingJoint>, Vec<Link>) {
    let mut moving_joints = Vec::<MovingJoint>::new();
    let mut links = Vec::<Link>::new();
    for (child, link) in urdf.links().iter().enumerate() {
        let Some(attachment) = &link.attachment else {
            links.push(Link { joint: None, pose: assembly.base });
            continue;
        };
        let mut mount = links[attachment.parent];
        mount.pose *= attachment.origin;
        if let Some((index, axis)) = attachment.moving {
            let (name, kind) = (&urdf.moving_joints()[index].name, urdf.moving_joints()[index].kind);
            if let Some(joint) = assembly.joints.iter().position(|joint| joint.name == *name) {
                let parent = moving_joints.iter().find(|moving| Some(moving.joint) == mount.joint);
                let depth = parent.map_or(0, |parent| parent.depth + 1);
                moving_joints.push(MovingJoint { joint, kind, mount, axis, child, depth });
                mount = Link { joint: Some(joint), pose: Isometry3::identity() };
            } else if let Some(&(_, position)) = assembly.locked.iter().find(|(locked, _)| locked == name) {
                mount.pose *= match kind {
                    JointKind::Revolute => Isometry3::identity() * rotation_about(axis, position),
                    JointKind::Prismatic => Isometry3::from(axis.scale(position)),
                };
            }
        }
        links.push(mount);
    }
    (moving_joints, links)
}

/// The frame with z along `axis` and x square to the `next` joint's axis, after Denavit and Hartenberg.
fn body_frame(axis: UnitVector3<f64>, next: Option<UnitVector3<f64>>) -> UnitQuaternion<f64> {
    let aside = if axis.y.abs() < 0.5 { Vector3::y() } else { Vector3::z() };
    let upright = UnitQuaternion::face_towards(&axis, &aside);
    // A second step, about z alone, stays exact when the two axes are all but parallel.
    match next.map(|next| upright.inverse() * next) {
        Some(next) if next.x.abs() > ALIGNED / 2.0 => {
            upright * UnitQuaternion::face_towards(&Vector3::z(), &next)
        }
        _ => upright,
    }
}
