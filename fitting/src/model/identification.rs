//! The first pass of learning a model: from healthy readings to masses, friction and lags.

use std::array::from_fn;

use armwarden_config::{Cell, Joint, LearnedJoint, LearnedModel, Loads};
use armwarden_dynamics::identify::{Fit, Observation, Parameters};
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_supervisor::model_check::{DahlFriction, Reading, differentiate};

use super::priors::fit;
use super::scale::check_efforts;

/// An observation is the mean over this many seconds, which takes out the gears' ripple.
const STRETCH: f64 = 0.04;
/// The errors of a model stay alike for about this many seconds.
const CORRELATION_TIME: f64 = 0.25;
/// Under this speed, in rad/s or m/s, a joint may be stuck, and its effort counts for this much.
const STUCK_SPEED: f64 = 0.02;
const STUCK_WEIGHT: f64 = 0.1;
/// No healthy position is this far, in rad or m, and as many seconds of its speed, from where that speed leads.
const JUMP: f64 = 0.02;
const MOST_OBSERVATIONS: usize = 4000;
/// Less than this many seconds say nothing of what is usual.
const SHORTEST: f64 = 2.0;
/// In s. It is more than the jitter of a sound host.
const LEAST_TIMING: f64 = 3e-4;

/// Logs that no model can be learned from.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum IdentificationError {
    /// They are too short.
    #[error("the logs hold {0:.1} s of measurements, and a model needs {SHORTEST} s or more")]
    TooShort(f64),
    /// Some have columns that others lack.
    #[error("some logs have `qref`, `v` or `tau` and others do not; learn from logs with the same columns")]
    Unlike,
    /// A position jumps.
    #[error("the position of {0} jumps at t = {1} s; learn only from healthy runs")]
    Jump(String, f64),
    /// A joint's efforts are nothing like what its links need.
    #[error(
        "the efforts of {0} are {1:.3} times what the cell's model needs; give them at the joint, in N m or N, with the sign of its position, and check `drive.rated-effort` and the URDF's masses"
    )]
    EffortScale(String, f64),
    /// The efforts would need a tool of negative mass, in kg.
    #[error(
        "the efforts would need the last link and its load to weigh {0:.1} kg; check their scale, the joints' zeros and the URDF's masses"
    )]
    ImpossibleLoad(f64),
    /// A joint's speeds are not those of its positions.
    #[error(
        "the speeds of {0} are {1:.3} times what its positions show; give both in SI units, with the same sign"
    )]
    SpeedScale(String, f64),
}

/// What some healthy readings have shown.
#[derive(Default)]
pub struct Identification {
    seconds: f64,
    steps: usize,
    /// The joint and the time of the first position that no speed leads to.
    jump: Option<(usize, f64)>,
    /// The seconds that had commands, speeds and efforts.
    with: [f64; 3],
    observations: Vec<Observation>,
    /// Sums over the observations, of a joint's speed times: how far it trails, that speed, and its positions' slope;
    /// and of the square of that slope.
    sums: [Joints; 4],
    timing: f64,
    tops: [Joints; 2],
}

/// A model whose bands are yet to be set.
pub struct Draft {
    /// It has none.
    pub model: LearnedModel,
    /// None if no torque was measured.
    pub fit: Option<Fit>,
    /// For each joint, what the motion was too poor to tell. It keeps its stated value.
    pub untold: Vec<Vec<&'static str>>,
    /// For each observation of that, the joints that may have been stuck.
    pub(super) stuck: Vec<[bool; MAX_JOINTS]>,
}

impl Identification {
    /// Of readings that follow each other without a gap.
    pub fn of(cell: &Cell, readings: &[Reading]) -> Self {
        let (mut found, motions) = (Self::default(), motions(readings));
        let Some((first, last)) = readings.first().zip(readings.last()) else { return found };
        let has_efforts =
            readings.iter().any(|it| it.effort.is_some_and(|effort| effort != Joints::default()));
        (found.seconds, found.steps) = (last.t - first.t, readings.len() - 1);
        found.with = [first.command.is_some(), first.speed.is_some(), has_efforts]
            .map(|has| f64::from(has) * found.seconds);
        let (loads, mut friction, mut start) = (loads(cell, readings, &motions), DahlFriction::default(), 0);
        // The integrals since `start`: of position, speed, friction, effort, and the distance behind the command.
        let mut sums = [Joints::default(); 5];
        for n in 1..readings.len() {
            let (reading, dt, [q, v, _]) = (&readings[n], readings[n].t - readings[n - 1].t, &motions[n]);
            let behind = reading.command.map_or(Joints::default(), |command| from_fn(|j| command[j] - q[j]));
            for (sum, value) in sums.iter_mut().zip([
                *q,
                *v,
                friction.step(v, dt),
                reading.effort.unwrap_or_default(),
                behind,
            ]) {
                *sum = from_fn(|j| sum[j] + value[j] * dt);
            }
            found.timing = found.timing.max(time_error(&motions[n - 1], &motions[n], dt).abs());
            let ([from, slower, _], speed) = (&motions[n - 1], reading.speed.unwrap_or(motions[n - 1][1]));
            let jumps = |j: &usize| {
                n > 1
                    && (q[*j] - from[*j] - speed[*j].midpoint(slower[*j]) * dt).abs()
                        > JUMP + speed[*j].abs() * dt.max(JUMP)
            };
            found.jump = found.jump.or((0..MAX_JOINTS).find(jumps).map(|j| (j, reading.t)));
            let seconds = reading.t - readings[start].t;
            if seconds < STRETCH - 1e-9 {
                continue;
            }
            let [mean_q, mean_v, slip, effort, behind] =
                std::mem::take(&mut sums).map(|sum| sum.map(|sum| sum / seconds));
            let [slope, a] =
                [0, 1].map(|part| from_fn(|j| (motions[n][part][j] - motions[start][part][j]) / seconds));
            let products = [[mean_v, behind], [mean_v, mean_v], [mean_v, slope], [slope, slope]];
            for (sum, [one, other]) in found.sums.iter_mut().zip(products) {
                *sum = from_fn(|j| sum[j] + one[j] * other[j]);
            }
            found.tops = [0, 1].map(|part| from_fn(|j| found.tops[part][j].max([mean_v, a][part][j].abs())));
            // In the first stretch the brakes may still be closed.
            if loads[start] == loads[n]
                && loads[n].0.count_ones() == 1
                && readings[start].t - first.t > 5.0 * STRETCH
            {
                let weight = mean_v.map(|v| {
                    STRETCH / CORRELATION_TIME * if v.abs() < STUCK_SPEED { STUCK_WEIGHT } else { 1.0 }
                });
                let load = (loads[n].0.trailing_zeros() as usize).checked_sub(1);
                found.observations.push(Observation {
                    motion: [mean_q, mean_v, a],
                    slip,
                    effort,
                    weight,
                    load,
                });
            }
            start = n;
        }
        found
    }

    /// With those of `later` readings.
    #[must_use]
    pub fn and(mut self, later: Self) -> Self {
        self.observations.extend(later.observations);
        Self {
            seconds: self.seconds + later.seconds,
            steps: self.steps + later.steps,
            jump: self.jump.or(later.jump),
            with: from_fn(|n| self.with[n] + later.with[n]),
            sums: from_fn(|n| from_fn(|j| self.sums[n][j] + later.sums[n][j])),
            timing: self.timing.max(later.timing),
            tops: from_fn(|n| from_fn(|j| self.tops[n][j].max(later.tops[n][j]))),
            ..self
        }
    }

    /// Whether there were any readings.
    pub fn is_empty(&self) -> bool {
        self.seconds == 0.0
    }

    /// The model that fits them. Unless `identifying`, the cell keeps the masses and friction that it has.
    pub fn draft(&self, cell: &Cell, identifying: bool) -> Result<Draft, IdentificationError> {
        if self.seconds < SHORTEST {
            return Err(IdentificationError::TooShort(self.seconds));
        } else if self.with.iter().any(|&seconds| seconds > 0.0 && seconds < self.seconds * (1.0 - 1e-9)) {
            return Err(IdentificationError::Unlike);
        } else if let Some((j, t)) = self.jump {
            return Err(IdentificationError::Jump(cell.joints[j].name.clone(), t));
        }
        let [behind, squares, products, slopes] = self.sums;
        // The sum of a joint that has moved at all, for a second. Either signal may be the one that is too small.
        let moved = |j: usize| squares[j].max(slopes[j]) > STUCK_SPEED.powi(2) / STRETCH;
        let scale = |j: usize| {
            if slopes[j] > squares[j] { products[j] / slopes[j] } else { squares[j] / products[j] }
        };
        if let Some(j) = (0..cell.joints.len()).find(|&j| moved(j) && !(0.8..1.25).contains(&scale(j))) {
            return Err(IdentificationError::SpeedScale(cell.joints[j].name.clone(), scale(j)));
        }
        let has_efforts = self.with[2] > 0.0 && !cell.kinematic_only && !self.observations.is_empty();
        let stride = self.observations.len().div_ceil(MOST_OBSERVATIONS).max(1);
        let observations: Vec<_> = self.observations.iter().step_by(stride).copied().collect();
        if has_efforts && identifying {
            check_efforts(cell, &observations)?;
        }
        let (fit, untold) = (has_efforts && identifying).then(|| fit(cell, &observations)).unzip();
        let known = |j: usize| {
            let stated = cell.stated_model.driven_bodies().find(|body| body.joint == j).map(Parameters::of);
            cell.learned.as_ref().and_then(|model| model.joints[j].body).or(stated)
        };
        let joint = |(j, Joint { job, drive, .. }): (usize, &Joint)| LearnedJoint {
            body: fit.as_ref().map(|fit| fit.parameters[j]).or(known(j).filter(|_| has_efforts)),
            lag: if moved(j) { (behind[j] / squares[j]).clamp(0.0, 0.5) } else { drive.lag.as_secs_f64() },
            top_speed: self.tops[0][j].max(0.25 * job.speed),
            top_acceleration: self.tops[1][j].max(0.25 * job.acceleration),
            bands: Default::default(),
        };
        let model = LearnedModel {
            format: LearnedModel::FORMAT,
            arm: cell.stated_arm(),
            seconds: self.seconds,
            period: self.seconds / self.steps as f64,
            speeds: self.with[1] > 0.0,
            timing: (2.0 * self.timing).max(LEAST_TIMING),
            accepted: !identifying && cell.learned.as_ref().is_some_and(|model| model.accepted),
            joints: cell.joints.iter().enumerate().map(joint).collect(),
        };
        Ok(Draft {
            model,
            fit,
            untold: untold.unwrap_or_default(),
            stuck: observations.iter().map(|it| it.motion[1].map(|v| v.abs() < STUCK_SPEED)).collect(),
        })
    }
}

pub(super) fn motions(readings: &[Reading]) -> Vec<[Joints; 3]> {
    let first = readings
        .first()
        .map(|it| (it.t - 1.0, [it.position, it.speed.unwrap_or_default(), Joints::default()]));
    let step = |(t, motion): &mut (f64, [Joints; 3]), reading: &Reading| {
        (*t, *motion) = (reading.t, differentiate(motion, reading.position, reading.speed, reading.t - *t));
        Some(*motion)
    };
    readings.iter().scan(first.unwrap_or_default(), step).collect()
}

/// By how much the step between two readings, going by their motion, was not `dt`.
fn time_error([from, slower, _]: &[Joints; 3], [to, faster, _]: &[Joints; 3], dt: f64) -> f64 {
    /// At less than about this speed, noise would pass for a long time.
    const SLOW: f64 = 0.3;
    let speed: Joints = from_fn(|j| slower[j].midpoint(faster[j]));
    let along: f64 = (0..MAX_JOINTS).map(|j| speed[j] * (to[j] - from[j] - speed[j] * dt)).sum();
    along / (speed.iter().map(|v| v * v).sum::<f64>() + SLOW * SLOW)
}

/// What the tool carried at each reading: between two stations, whatever explains the torques best.
pub(super) fn loads(cell: &Cell, readings: &[Reading], motions: &[[Joints; 3]]) -> Vec<Loads> {
    let models = cell.laden_models();
    let mut loads: Vec<_> =
        readings.iter().map(|it| cell.loads_at(&it.command.unwrap_or(it.position))).collect();
    let mut start = 0;
    for stretch in loads.chunk_by_mut(|one, other| one == other) {
        let misfit = |load: &usize| -> f64 {
            let squares = |n: usize| -> f64 {
                let ([q, v, a], effort) = (&motions[n], readings[n].effort.unwrap_or_default());
                let needed = models[*load].inverse(q, v, a);
                cell.joints
                    .iter()
                    .enumerate()
                    .map(|(j, joint)| ((effort[j] - needed[j]) / joint.effort).powi(2))
                    .sum()
            };
            (start..start + stretch.len()).step_by(10).map(squares).sum()
        };
        let best = (0..models.len()).min_by(|one, other| misfit(one).total_cmp(&misfit(other)));
        start += stretch.len();
        stretch.fill(Loads(stretch[0].0 | Loads::only(best.unwrap_or_default()).0));
    }
    loads
}
