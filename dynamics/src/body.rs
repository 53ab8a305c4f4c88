//! From a URDF's links to one rigid body for each moving joint.

use std::collections::BTreeMap;

use nalgebra::{Isometry3, Matrix3, UnitQuaternion, UnitVector3, Vector3};

use crate::assembly::Coupling;
use crate::inertia::Inertia;
use crate::rotation::rotation_about;
use crate::{Assembly, JointKind, JointSetup, Payload, Urdf, UrdfJoint};

/// A component of a unit vector that is no larger than this is rounding error.
pub(crate) const ALIGNED: f64 = 1e-14;

/// All that moves with one joint: its child link, what is fixed or locked to that, and any payload.
///
/// The body's frame has the child link's origin, and is rotated so that the joint's axis is +z.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    /// Its number. The body of a driven joint has that joint's index, and those of mimic joints come after all these.
    pub number: usize,
    /// The index of the model's joint that moves it: its own, or the one that it mimics.
    pub joint: usize,
    /// How far it moves on its parent for each unit of that joint. It is 1 unless it mimics.
    pub ratio: f64,
    /// The number of the parent body, or `None` for the world.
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
    /// Whether its joint has a drive. One that mimics another has none, and no rotor or friction of its own.
    pub fn is_driven(&self) -> bool {
        self.number == self.joint
    }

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
    /// The number of the body that the link is part of, or `None` for the world.
    pub(crate) body: Option<usize>,
    /// The joint that moves that body.
    joint: Option<usize>,
    /// The link's frame in that body's.
    pub(crate) pose: Isometry3<f64>,
}

impl Link {
    /// The number of the body that it is part of, or none if it is fixed to the world.
    pub fn body(&self) -> Option<usize> {
        self.body
    }

    /// The last joint that moves it, by itself or through one that mimics it.
    pub fn joint(&self) -> Option<usize> {
        self.joint
    }

    /// Its frame in that of its body, or in the world.
    pub fn pose(&self) -> Isometry3<f64> {
        self.pose
    }

    /// The frame of the body that `joint` drives.
    pub fn of_body(joint: usize) -> Self {
        Self { body: Some(joint), joint: Some(joint), pose: Isometry3::identity() }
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
    /// As in its [`Body`].
    number: usize,
    joint: usize,
    ratio: f64,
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
            let next = moving_joints.iter().find(|next| next.mount.body == Some(moving.number));
            frames[moving.number] = body_frame(moving.axis, next.map(|next| next.mount.pose * next.axis));
        }
        let in_body_frame =
            |link: Link| link.body.map_or(link.pose, |body| frames[body].inverse() * link.pose);

        let mut inertias = vec![Inertia::default(); moving_joints.len()];
        for (link, described) in links.iter_mut().zip(urdf.links()) {
            link.pose = in_body_frame(*link);
            let Some(body) = link.body else { continue };
            inertias[body] = inertias[body].joined(described.inertia.placed(&link.pose));
        }

        let undriven = JointSetup::default();
        let bodies =
            moving_joints.iter().map(|&MovingJoint { number, joint, ratio, kind, mount, .. }| {
                let drive = assembly.joints.get(number).unwrap_or(&undriven);
                Body {
                    number,
                    joint,
                    ratio,
                    parent: mount.body,
                    placement: in_body_frame(mount) * frames[number],
                    kind,
                    mass: inertias[number].mass,
                    centre: inertias[number].centre,
                    inertia: inertias[number].tensor,
                    rotor_inertia: drive.rotor_inertia,
                    coulomb_friction: drive.coulomb_friction,
                    viscous_friction: drive.viscous_friction,
                    balance: [0.0; 3],
                }
            });
        let driven = moving_joints.iter().filter(|moving| moving.number == moving.joint);
        let deepest = driven.rev().max_by_key(|moving| moving.depth).map_or(0, |moving| moving.child);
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
    let (mut links, mut mimic_numbers) = (Vec::<Link>::new(), assembly.joints.len()..);
    for (child, link) in urdf.links().iter().enumerate() {
        let Some(attachment) = &link.attachment else {
            links.push(Link { body: None, joint: None, pose: assembly.base });
            continue;
        };
        let mut mount = links[attachment.parent];
        mount.pose *= attachment.origin;
        if let Some((index, axis)) = attachment.moving {
            let described @ &UrdfJoint { kind, .. } = &urdf.moving_joints()[index];
            let Coupling { joint, ratio, offset } = assembly.coupling(described);
            if offset != 0.0 {
                mount.pose *= match kind {
                    JointKind::Revolute => Isometry3::identity() * rotation_about(axis, offset),
                    JointKind::Prismatic => Isometry3::from(axis.scale(offset)),
                };
            }
            if let Some(joint) = joint {
                let is_driven = assembly.joints[joint].name == described.name;
                let number = if is_driven { joint } else { mimic_numbers.next().unwrap_or_default() };
                let parent = moving_joints.iter().find(|moving| Some(moving.number) == mount.body);
                let depth = parent.map_or(0, |parent| parent.depth + usize::from(is_driven));
                moving_joints.push(MovingJoint { number, joint, ratio, kind, mount, axis, child, depth });
                mount = Link { body: Some(number), ..Link::of_body(joint) };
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
