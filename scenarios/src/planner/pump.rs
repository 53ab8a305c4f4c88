//! Moves that keep every joint limit, and set an elastic link ringing.

use std::f64::consts::TAU;

use armwarden_config::Cell;
use armwarden_dynamics::Joints;

use crate::planner::moves::{Move, Shape};

/// The attacker knows the frequency only from the model, so it sweeps this share either way in this many seconds.
const SWEEP: f64 = 0.12;
const SWEEP_TIME: f64 = 20.0;

/// One period of full jerk from `from`, `t` seconds into the attack, in the joint where that does most harm.
pub(crate) fn stroke(cell: &Cell, from: Joints, pace: f64, t: f64) -> Move {
    let mass = cell.model.links_alone().mass_matrix(&cell.home());
    let frequency = |j: usize| (cell.joints[j].stiffness / mass[(j, j)]).sqrt();
    // Without a jerk limit, the acceleration limit sets the size of a stroke.
    let jerk =
        |j: usize| cell.joints[j].job.jerk.min(4.0 * cell.joints[j].job.acceleration * frequency(j) / TAU);
    let harm = |j: usize| jerk(j) * mass[(j, j)] / (frequency(j) * cell.joints[j].effort);
    let elastic = (0..cell.joints.len()).filter(|&j| cell.joints[j].stiffness.is_finite());
    let j = elastic.max_by(|&one, &other| harm(one).total_cmp(&harm(other))).unwrap_or_default();
    let period = TAU / (frequency(j) * (1.0 + SWEEP * (2.0 * (t / SWEEP_TIME).fract() - 1.0)));
    let mut to = from;
    to[j] += pace * jerk(j) * period.powi(3) / 32.0;
    let mut stroke = Move::new(cell, from, to, Shape::Racing, pace);
    stroke.slow_down((period / stroke.duration()).max(1.0));
    stroke
}
