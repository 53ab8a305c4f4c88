//! The masses that the simulated arm really has.

use std::f64::consts::{PI, TAU};

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::{Joints, per_joint};
use nalgebra::{Matrix3, Point3, SVector, Vector3};
use rand::RngExt;

use super::machine::{Machine, Mass};
use crate::Random;

/// How far each body's true mass may be from the stated one.
const MASS_ERROR: f64 = 0.05;
/// Braking a joint takes at least this share of its effort limit, since even a bare motor has inertia.
const LEAST_INERTIA: f64 = 0.02;
/// The poses in which a drive's greatest inertia or load is looked for.
const POSES: usize = 16;
/// The mass and the radius of the ball that stands in for each body of a kinematic cell, in kg and m.
const STAND_IN_MASS: f64 = 10.0;
const STAND_IN_RADIUS: f64 = 0.1;
/// Where such a cell states an effort limit, the balls take no more than this share of it. Its guard checks no effort.
const STAND_IN_EFFORT: f64 = 0.1;

/// What a user must know of a run on `cell`, if its masses are made up.
pub fn stand_in_note(cell: &Cell) -> Option<String> {
    cell.kinematic_only.then(|| {
        format!(
            "The cell is kinematic only, so each link is simulated as a ball of {STAND_IN_MASS} kg, or less under \
             a small effort limit. The efforts say nothing about the real arm."
        )
    })
}

/// The machine of `cell` with masses that are a little off, and with the inertia that any real motor has.
pub(super) fn true_machine(cell: &Cell, pose: &Joints, random: &mut Random) -> Machine {
    let mut machine = Machine::of(cell);
    if cell.kinematic_only {
        stand_in(cell, &mut machine, pose, random);
    }
    for body in &mut machine.bodies {
        body.mass = body.mass.scaled(1.0 + random.random_range(-MASS_ERROR..MASS_ERROR));
    }
    // Where torques are commanded, the cell claims to state all of the inertia.
    if !cell.drives.mode.is_compliant() {
        let links = machine.mass_matrix(&machine.poses(pose));
        for body in machine.bodies.iter_mut().filter(|body| body.is_driven()) {
            let Joint { effort, hard, .. } = cell.joints[body.joint];
            let least = if effort.is_finite() { LEAST_INERTIA * effort / hard.acceleration } else { 1.0 };
            body.rotor_inertia = body.rotor_inertia.max(least - links[(body.joint, body.joint)]);
        }
    }
    machine
}

/// Make each body a ball, halfway from its joint to the farthest joint or link frame on it. Each motor has the
/// greatest inertia of what it moves, as a matched one does, and a part weighs nothing.
fn stand_in(cell: &Cell, machine: &mut Machine, pose: &Joints, random: &mut Random) {
    let mounts = machine.bodies.iter().map(|body| (body.parent, body.mount));
    let frames: Vec<_> = mounts.chain(machine.links.iter().map(|link| (link.body, link.pose))).collect();
    for body in &mut machine.bodies {
        let own =
            frames.iter().filter(|(on, _)| *on == Some(body.number)).map(|(_, it)| it.translation.vector);
        let end = own.max_by(|one, other| one.norm().total_cmp(&other.norm())).unwrap_or_else(Vector3::zeros);
        let inertia = Matrix3::from_diagonal_element(0.4 * STAND_IN_MASS * STAND_IN_RADIUS.powi(2));
        body.mass = Mass { mass: STAND_IN_MASS, centre: Point3::from(end / 2.0), inertia };
    }
    machine.parts.fill(Mass::default());

    let accelerations = SVector::from(per_joint(cell.joints.iter().map(|joint| joint.hard.acceleration)));
    let mut scale = 1.0_f64;
    for q in some_poses(cell, pose, random) {
        let poses = machine.poses(&q);
        let efforts =
            SVector::from(machine.weight(&poses)).abs() + machine.mass_matrix(&poses).abs() * accelerations;
        let room =
            cell.joints.iter().zip(&efforts).map(|(joint, effort)| STAND_IN_EFFORT * joint.effort / effort);
        scale = room.fold(scale, f64::min);
    }
    machine.bodies.iter_mut().for_each(|body| body.mass = body.mass.scaled(scale));
    let inertias = greatest_inertias(cell, machine, pose, random);
    for body in machine.bodies.iter_mut().filter(|body| body.is_driven()) {
        body.rotor_inertia = body.rotor_inertia.max(inertias[body.joint]);
    }
}

/// The greatest inertia of the links that each joint moves, at `pose` and in some others.
pub(super) fn greatest_inertias(
    cell: &Cell,
    machine: &Machine,
    pose: &Joints,
    random: &mut Random,
) -> Joints {
    let inertias = some_poses(cell, pose, random).map(|q| machine.mass_matrix(&machine.poses(&q)).diagonal());
    inertias.reduce(|one, other| one.sup(&other)).unwrap_or_default().into()
}

/// Random poses, and then `pose`.
fn some_poses(cell: &Cell, pose: &Joints, random: &mut Random) -> impl Iterator<Item = Joints> {
    let mut any = |Joint { hard, .. }: &Joint| {
        let lower = hard.lower.max(-PI);
        random.random_range(lower..=hard.upper.max(-PI).min(lower + TAU))
    };
    std::iter::repeat_with(move || per_joint(cell.joints.iter().map(&mut any))).take(POSES).chain([*pose])
}
