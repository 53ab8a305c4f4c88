//! The elastic term `K η`: each link's bending and its gear's twist, lumped into one spring at its joint.

use nalgebra::SMatrix;
use serde::{Deserialize, Serialize};

use crate::lanes::greater_magnitude;
use crate::rotation::PlanarRotation;
use crate::{Joints, MAX_JOINTS, Model};

/// A bank has `2^OCTAVES` frequencies, each 3.5 % above the last.
const OCTAVES: u32 = 5;
const FREQUENCIES: usize = 1 << OCTAVES;
/// From the lowest of them to the highest. An arm that is folded up rings faster still, but with little
/// torque.
const SPAN: f64 = 3.0;
/// A mode half way between two of them is pumped this much higher than either shows: √(1 + (0.0175 / ζ)²), at the usual
/// damping ratio ζ of 0.015.
const BETWEEN_FREQUENCIES: f64 = 1.54;

/// The spring, in N m/rad, that gives the end of an Euler-Bernoulli beam the same sag under a load there.
pub fn beam_stiffness(modulus: f64, section: f64, length: f64) -> f64 {
    3.0 * modulus * section / length
}

/// The lowest natural frequency at pose `q` with the motors held, in rad/s. A rigid joint's `stiffness` is
/// infinite.
pub fn first_mode(links: &Model, stiffness: &Joints, q: &Joints) -> f64 {
    let mass = links.mass_matrix(q);
    let scaled = |i: usize, j: usize| mass[(i, j)] / (stiffness[i] * stiffness[j]).sqrt();
    SMatrix::<f64, MAX_JOINTS, MAX_JOINTS>::from_fn(scaled).symmetric_eigenvalues().max().sqrt().recip()
}

/// A bank of damped oscillators that estimates the vibration of an elastic link. It spans every frequency
/// that the first mode may have, since that changes with the pose and the load.
#[derive(Clone, Debug)]
pub struct Bank {
    /// For each, what one step multiplies its complex amplitude by, and the share of a change that it takes
    /// up.
    steps: [[f64; 3]; FREQUENCIES],
}

/// The vibration of one joint's spring: a complex amplitude of its effort (N m or N) at each frequency of a
/// [`Bank`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Ringing([[f64; 2]; FREQUENCIES]);

/// What the ringing of elastic joints with these `amplitudes` of effort does to each joint at pose `q`: its effort,
/// and its speed for each unit of that effort.
///
/// A rigid joint has the greatest effort that one of those shakes it with, as far as that joint's inertia is its own. A
/// spring `k` with an effort `T` gives the inertia `M` behind it a speed of `T / √(k M)`, so a folded arm rings faster.
pub fn efforts_and_mobilities(
    links: &Model,
    stiffness: &Joints,
    q: &Joints,
    amplitudes: Joints,
) -> [Joints; 2] {
    let (mass, mut efforts, mut mobilities) = (links.mass_matrix(q), amplitudes, Joints::default());
    for j in 0..links.joint_count() {
        if stiffness[j].is_infinite() {
            let ringing = (0..links.joint_count()).filter(|&k| amplitudes[k] > 0.0);
            efforts[j] = ringing
                .map(|k| BETWEEN_FREQUENCIES * amplitudes[k] * (mass[(j, k)] / mass[(k, k)]).abs())
                .fold(0.0, f64::max);
        } else if mass[(j, j)] > 0.0 {
            mobilities[j] = BETWEEN_FREQUENCIES / (stiffness[j] * mass[(j, j)]).sqrt();
        }
    }
    [efforts, mobilities]
}

impl Bank {
    /// From `lowest` rad/s up, with a `damping` ratio, for steps of `seconds`.
    pub fn new(lowest: f64, damping: f64, seconds: f64) -> Self {
        let (ratio, mut angle) = ((0..OCTAVES).fold(SPAN, |span, _| span.sqrt()), lowest * seconds);
        let steps = std::array::from_fn(|_| {
            let (rotation, kept) = (PlanarRotation::by(angle), (1.0 + damping * angle).recip());
            // The effort changes smoothly over the step, which excites less than a jump would.
            let smooth = PlanarRotation::by(angle / 2.0).sin / (angle / 2.0);
            angle *= ratio;
            [kept * rotation.cos, kept * rotation.sin, smooth * smooth]
        });
        Self { steps }
    }

    /// Go one step, in which the rigid link's effort changed by `change`. Returns the greatest amplitude (N m
    /// or N). After a `change` that is not finite, neither is any amplitude until the [`Ringing`] is
    /// replaced.
    pub fn step(&self, Ringing(amplitudes): &mut Ringing, change: f64) -> f64 {
        /// It keeps a dying amplitude from turning subnormal, which is slow.
        const STIR: f64 = 1e-100;
        let mut greatest = 0.0_f64;
        for ([x, y], [cos, sin, share]) in amplitudes.iter_mut().zip(&self.steps) {
            (*x, *y) = (*x * cos - *y * sin + share * change + STIR, *x * sin + *y * cos);
            greatest = greater_magnitude(greatest, *x * *x + *y * *y);
        }
        greatest.sqrt()
    }
}
