//! Fits a model to measured efforts.
//!
//! It is Gauss-Newton least squares with a prior: what the motion says nothing about keeps its stated value.
//! A body's mass, centre and inertia are changed only in ways that leave it a possible body.

use nalgebra::{DMatrix, DVector, Vector3};
use serde::{Deserialize, Serialize};

use crate::{Body, Joints, Model, Payload};

const ITERATIONS: usize = 5;
/// The observations are cut into this many runs in time, each of which is held out once.
const FOLDS: usize = 4;
const PER_JOINT: usize = 11;

/// What can be fitted of one joint and its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[expect(missing_docs, reason = "they are those of a `Body`")]
pub struct Parameters {
    pub mass: f64,
    pub centre: [f64; 3],
    /// The factor on the stated inertia.
    pub inertia_scale: f64,
    pub rotor_inertia: f64,
    pub coulomb_friction: f64,
    pub viscous_friction: f64,
    pub balance: [f64; 3],
}

impl Parameters {
    /// Those that `body` has.
    pub fn of(body: &Body) -> Self {
        let &Body { mass, centre, rotor_inertia, coulomb_friction, viscous_friction, balance, .. } = body;
        Self {
            mass,
            centre: centre.into(),
            inertia_scale: 1.0,
            rotor_inertia,
            coulomb_friction,
            viscous_friction,
            balance,
        }
    }

    /// Give them to the stated `body`.
    pub fn apply(&self, body: &mut Body) {
        (body.mass, body.centre, body.balance) = (self.mass, Vector3::from(self.centre), self.balance);
        body.inertia *= self.inertia_scale;
        body.rotor_inertia = self.rotor_inertia;
        (body.coulomb_friction, body.viscous_friction) = (self.coulomb_friction, self.viscous_friction);
    }

    /// Whether a real body could have them.
    pub fn is_possible(&self) -> bool {
        let amounts =
            [self.mass, self.inertia_scale, self.rotor_inertia, self.coulomb_friction, self.viscous_friction];
        amounts.iter().all(|&amount| amount >= 0.0) && self.flat().iter().all(|value| value.abs() <= 1e9)
    }

    fn flat(&self) -> [f64; PER_JOINT] {
        let Self {
            mass, centre: [x, y, z], inertia_scale, rotor_inertia, balance: [offset, cos, sin], ..
        } = *self;
        [
            mass,
            x,
            y,
            z,
            inertia_scale,
            rotor_inertia,
            self.coulomb_friction,
            self.viscous_friction,
            offset,
            cos,
            sin,
        ]
    }

    fn each(flat: &DVector<f64>) -> Vec<Self> {
        let one = |&[
            mass,
            x,
            y,
            z,
            inertia_scale,
            rotor_inertia,
            coulomb_friction,
            viscous_friction,
            offset,
            cos,
            sin,
        ]: &[f64; PER_JOINT]| {
            Self {
                mass,
                centre: [x, y, z],
                inertia_scale,
                rotor_inertia,
                coulomb_friction,
                viscous_friction,
                balance: [offset, cos, sin],
            }
        };
        flat.as_slice().as_chunks().0.iter().map(one).collect()
    }
}

/// The means over a short stretch of motion.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    /// Positions, speeds and accelerations.
    pub motion: [Joints; 3],
    /// The share of its dry friction that each joint feels, from -1 to 1.
    pub slip: Joints,
    /// As measured.
    pub effort: Joints,
    /// What it counts for in each joint; 1 if it is independent of the others.
    pub weight: Joints,
    /// Which of the loads is carried, if any.
    pub load: Option<usize>,
}

/// The result of [`identify`], by joint.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The best values.
    pub parameters: Vec<Parameters>,
    /// The standard deviation of each, if all errors of the model were chance.
    pub doubts: Vec<Parameters>,
    /// For each observation, what the effort is off by in a fit that has not seen its part of the motion.
    pub held_out: Vec<Joints>,
}

/// Fit `stated` to `observations`, which are in order of time. `spread` gives the standard deviation of each
/// parameter about its stated value, and `noise` a first guess at that of each joint's effort.
pub fn identify(
    stated: &Model,
    loads: &[Payload],
    spread: &[Parameters],
    noise: &Joints,
    observations: &[Observation],
) -> Fit {
    let joints = stated.joint_count();
    let mut bodies: Vec<_> = stated.driven_bodies().cloned().collect();
    bodies.sort_by_key(|body| body.joint);
    let flat = |each: &mut dyn Iterator<Item = Parameters>| {
        DVector::from_vec(each.flat_map(|it| it.flat()).collect())
    };
    let (prior, spread) = (flat(&mut bodies.iter().map(Parameters::of)), flat(&mut spread.iter().copied()));
    let (free, none) = ([f64::NEG_INFINITY; 3], Parameters::default());
    let least = |body: &Body| Parameters {
        mass: 0.1 * body.mass,
        centre: free,
        inertia_scale: 0.2,
        balance: free,
        ..none
    };
    // The unknowns are in spreads from the prior, so each has the same pull toward zero.
    let floors = (flat(&mut bodies.iter().map(least)) - &prior).component_div(&spread);
    let values = |x: &DVector<f64>| Parameters::each(&(&prior + x.component_mul(&spread)));
    let errors = |x: &DVector<f64>| errors(stated, loads, &values(x), observations);

    let (mut x, least_noise, mut noise) =
        (DVector::zeros(prior.len()), noise.map(|noise| 0.1 * noise), *noise);
    let rows = observations.len() * joints;
    let weights =
        DVector::from_iterator(rows, observations.iter().flat_map(|it| it.weight.into_iter().take(joints)));
    for iteration in 1.. {
        let error = errors(&x);
        let mut slopes = DMatrix::zeros(rows, x.len());
        for n in (0..x.len()).filter(|&n| spread[n] > 0.0) {
            // The effort is linear in each parameter by itself, or all but.
            let mut nudged = x.clone();
            nudged[n] += 1e-3;
            slopes.set_column(n, &((&error - errors(&nudged)) * 1e3));
        }
        if iteration > 1 {
            for (j, noise) in noise.iter_mut().enumerate().take(joints) {
                let own = || weights.iter().zip(&error).skip(j).step_by(joints);
                let squares: f64 = own().map(|(weight, error)| weight * error * error).sum();
                *noise = (squares / own().map(|(weight, _)| weight).sum::<f64>()).sqrt().max(least_noise[j]);
            }
        }
        let target = &error + &slopes * &x;
        let fold_rows = |fold: usize| {
            let [from, to] = [fold, fold + 1].map(|end| end * observations.len() / FOLDS * joints);
            (from, to - from)
        };
        let folds: [Equations; FOLDS] = std::array::from_fn(|fold| {
            let (from, count) = fold_rows(fold);
            let mut weighted = slopes.rows(from, count).transpose();
            for (mut column, row) in weighted.column_iter_mut().zip(from..) {
                column *= weights[row] / noise[row % joints].powi(2);
            }
            (&weighted * slopes.rows(from, count), weighted * target.rows(from, count))
        });
        let variance;
        (x, variance) = solve(folds.iter(), &floors);
        if iteration < ITERATIONS {
            continue;
        }
        let held_out = (0..FOLDS).flat_map(|fold| {
            let (from, count) = fold_rows(fold);
            let (x, _) = solve(folds[..fold].iter().chain(&folds[fold + 1..]), &floors);
            let errors = target.rows(from, count) - slopes.rows(from, count) * x;
            let each = |row: &[f64]| std::array::from_fn(|j| row.get(j).copied().unwrap_or_default());
            errors.as_slice().chunks(joints).map(each).collect::<Vec<Joints>>()
        });
        // Rounding may leave a value that stands on its floor just under it.
        let possible = (&prior + x.component_mul(&spread)).sup(&flat(&mut bodies.iter().map(least)));
        return Fit {
            parameters: Parameters::each(&possible),
            doubts: Parameters::each(&variance.map(f64::sqrt).component_mul(&spread)),
            held_out: held_out.collect(),
        };
    }
    unreachable!("the last iteration returns")
}

/// Measured less predicted efforts, joint by joint for each observation.
fn errors(
    stated: &Model,
    loads: &[Payload],
    values: &[Parameters],
    observations: &[Observation],
) -> DVector<f64> {
    let empty =
        stated.adjusted(|body| Parameters { coulomb_friction: 0.0, ..values[body.joint] }.apply(body));
    let laden: Vec<_> = loads.iter().map(|load| empty.carrying(load)).collect();
    let each = |Observation { motion: [q, v, a], slip, effort, load, .. }: &Observation| {
        let (needed, slip, effort) =
            (load.map_or(&empty, |load| &laden[load]).inverse(q, v, a), *slip, *effort);
        values
            .iter()
            .enumerate()
            .map(move |(j, joint)| effort[j] - needed[j] - joint.coulomb_friction * slip[j])
    };
    DVector::from_vec(observations.iter().flat_map(each).collect())
}

/// The normal equations of some observations.
type Equations = (DMatrix<f64>, DVector<f64>);

/// The likeliest unknowns that are not under their `floors`, and their variances.
fn solve<'a>(
    folds: impl Iterator<Item = &'a Equations>,
    floors: &DVector<f64>,
) -> (DVector<f64>, DVector<f64>) {
    let prior = (DMatrix::identity(floors.len(), floors.len()), DVector::zeros(floors.len()));
    let (matrix, right) = folds.fold(prior, |(matrix, right), fold| (matrix + &fold.0, right + &fold.1));
    let Some(mut covariance) = matrix.cholesky().map(|factors| factors.inverse()) else {
        return (DVector::zeros(floors.len()), DVector::repeat(floors.len(), 1.0));
    };
    let (mut x, variance) = (&covariance * right, covariance.diagonal());
    // Each that is under its floor is put on it, and the others follow as far as they are correlated with it.
    for _ in 0..floors.len() {
        let Some(n) = (0..x.len()).find(|&n| x[n] < floors[n] - 1e-9) else { break };
        let along = covariance.column(n) / covariance[(n, n)];
        x += &along * (floors[n] - x[n]);
        covariance -= along * covariance.row(n).into_owned();
    }
    (x, variance)
}
