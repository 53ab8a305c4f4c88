//! Gathers the evidence after a mismatch, and says what it looks like.
//!
//! A fault in one sensor shows in every observer that uses it. So a signal is named only if its own model, which uses
//! no sensor, is off too: Algorithm 2 of Ahmed and others' "Machine Learning for CPS Security". If the motion is
//! honest, the efforts are fitted with each thing that could have changed them.

use armwarden_dynamics::{GRAVITY, Joints, Link, MAX_JOINTS};
use nalgebra::{Matrix3, SVector, Vector3};
use serde::{Deserialize, Serialize};

use super::filter::each;
use super::reference::RESIDUALS;
use super::residuals::Errors;
use super::{Diagnosis, JointSet, Likely, Reading, ReferenceModel};
use crate::CellSettings;
use crate::Violation;
use crate::settings::{MAX_PARTS, Residual};

/// Long enough for a step in an effort or a speed to show in full, in s.
const LENGTH: f64 = 0.15;
/// For this many seconds the stop that the mismatch has caused does not yet show in the efforts.
const UNDISTURBED: f64 = 0.06;
/// The share of its band that no residual passed while the model was learned.
const UNUSUAL: f64 = 0.5;
/// A change is sudden if this share of it came from one reading to the next.
const SUDDEN: f64 = 0.6;

type Column = SVector<f64, MAX_JOINTS>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FaultIsolation {
    seconds: f64,
    pub mismatch: Violation,
    /// Where the arm was.
    pose: Joints,
    /// The greatest share of its limit that each residual has reached, and the greatest jump and slip.
    peaks: [Joints; RESIDUALS.len()],
    slips: [Joints; 2],
    /// These are of the time before the mismatch, since braking disturbs them.
    effort_jump: Joints,
    jolted: JointSet,
    /// The joints whose efforts did not fit the commands, before that braking began to show.
    pushed: JointSet,
    /// The efforts' residuals when they were furthest out, their limits then, and what they were for each load.
    push: Joints,
    limits: Joints,
    by_load: [Joints; MAX_PARTS + 1],
}

/// One account of the efforts' residuals.
#[derive(Clone, Copy)]
struct Account {
    likely: Likely,
    joints: JointSet,
    /// The sum of the squares that it leaves, each in limits; and how many values were fitted for that.
    misfit: f64,
    freedom: u32,
}

impl FaultIsolation {
    pub fn new(reference: &ReferenceModel, errors: &Errors, mismatch: Violation, reading: &Reading) -> Self {
        let mut isolation = Self {
            seconds: 0.0,
            mismatch,
            pose: reading.command.unwrap_or(reading.position),
            peaks: Default::default(),
            slips: Default::default(),
            effort_jump: errors.effort_jump,
            jolted: JointSet::of(|j| {
                errors.speed_peak[j] > UNUSUAL * errors.limit(reference, Residual::Speed, j)
            }),
            pushed: JointSet(0),
            push: Joints::default(),
            by_load: Default::default(),
            limits: [f64::MAX; MAX_JOINTS],
        };
        isolation.hear(reference, errors);
        isolation
    }

    /// True once it has heard enough.
    pub fn hear(&mut self, reference: &ReferenceModel, errors: &Errors) -> bool {
        for (peaks, residual) in self.peaks.iter_mut().zip(RESIDUALS) {
            let Some(error) = errors.of(residual) else { continue };
            let limits = each(|j| errors.limit(reference, residual, j).min(f64::MAX));
            *peaks = each(|j| peaks[j].max(error.value[j].abs() / limits[j]));
            match residual {
                Residual::Jump | Residual::Slip => {
                    let greatest = &mut self.slips[residual as usize];
                    *greatest = each(|j| greatest[j].max(error.value[j].abs()));
                }
                Residual::Effort | Residual::EffortStep => {
                    // Slack for an unknown load says how far a residual may go, and not how well it is known.
                    let bands = each(|j| errors.band(reference, residual, j).min(f64::MAX));
                    let beyond = each(|j| {
                        error.value[j]
                            - if residual == Residual::Effort {
                                error.value[j].min(error.slack[j]).max(-error.slack[j])
                            } else {
                                0.0
                            }
                    });
                    let is_out = (0..MAX_JOINTS).any(|j| error.value[j].abs() > UNUSUAL * limits[j]);
                    if is_out
                        && in_limits(&beyond, &bands).norm() > in_limits(&self.push, &self.limits).norm()
                    {
                        (self.push, self.limits, self.by_load) = (beyond, bands, errors.by_load);
                    }
                }
                Residual::CommandedEffort | Residual::CommandedEffortStep if self.seconds < UNDISTURBED => {
                    self.pushed.0 |= JointSet::of(|j| peaks[j] > 1.0).0;
                }
                _ => {}
            }
        }
        self.seconds += errors.dt;
        self.seconds >= LENGTH
    }

    pub fn conclude(&self, cell: &CellSettings, reference: &ReferenceModel) -> Diagnosis {
        let peak = |residual: Residual, j: usize| self.peaks[residual as usize][j];
        let is_out = |pair: [Residual; 2], j| pair.iter().any(|&residual| peak(residual, j) > 1.0);
        let against_motion = JointSet::of(|j| is_out([Residual::Effort, Residual::EffortStep], j));

        // A joint that is truly off its command is being pushed back, so one that is not has been forged whole.
        let is_off_command = |j| peak(Residual::Position, j) > 1.0 && self.pushed.0 == 0;
        let slips = |j| is_out([Residual::Jump, Residual::Slip], j);
        let is_suspect = |j| slips(j) || is_off_command(j);
        let is_off = |own, other, j| {
            is_suspect(j) && (peak(own, j) > 1.0 || peak(own, j) > peak(other, j).max(UNUSUAL))
        };
        let mut position = JointSet::of(|j| is_off(Residual::Position, Residual::Speed, j));
        let mut speed = JointSet::of(|j| is_off(Residual::Speed, Residual::Position, j));
        let slipped = (0..MAX_JOINTS).any(slips);
        let mut likely =
            if slipped || reference.has_efforts() { Likely::ForgedSensor } else { Likely::CannotTell };
        if position.0 | speed.0 == 0 && slipped {
            // With no command to go by, a position can jump and an integrated speed cannot.
            position = JointSet::of(|j| j == self.mismatch.joint);
            if self.slips[0][self.mismatch.joint] < SUDDEN * self.slips[1][self.mismatch.joint] {
                (speed, likely) = (position, Likely::CannotTell);
            }
        }
        if position.0 | speed.0 != 0 {
            return Diagnosis { likely, position, speed, effort: JointSet(against_motion.0 & self.pushed.0) };
        }
        let Account { likely, joints, .. } = self.best_account(cell);
        Diagnosis { likely, position, speed, effort: joints }
    }

    /// The simplest that explains the efforts well.
    fn best_account(&self, cell: &CellSettings) -> Account {
        let push = in_limits(&self.push, &self.limits);
        let (total, tool) = (push.norm_squared(), JointSet::of(|j| Some(j) == cell.tool.joint()));
        let worst = if total > 0.0 { push.iamax() } else { self.mismatch.joint };
        let is_sudden = |j: usize| self.effort_jump[j] >= SUDDEN * self.push[j].abs() && !self.jolted.has(j);
        let own = |likely, joints: JointSet| {
            let misfit = total - joints.iter().map(|j| push[j] * push[j]).sum::<f64>();
            Account { likely, joints, misfit, freedom: joints.0.count_ones() }
        };
        let forged = JointSet::of(|j| (j == worst || push[j].abs() > 1.0) && is_sudden(j));
        let alone = match (forged.has(worst), self.jolted.has(worst)) {
            (true, _) => own(Likely::ForgedSensor, forged),
            (_, true) => own(Likely::FailingDrive, JointSet::of(|j| j == worst)),
            _ => own(Likely::CannotTell, JointSet::of(|j| j == worst)),
        };

        // What each kg takes of the joints: its weight at the tool itself, and as each part its inertia too.
        let lifting = (cell.model.jacobian(cell.tool, &self.pose).row(2).transpose() * GRAVITY).into();
        let [empty, laden @ ..] = &self.by_load;
        let as_parts = laden
            .iter()
            .zip(&cell.parts)
            .map(|(laden, part)| each(|j| (empty[j] - laden[j]) / part.load.mass));
        let loads = [lifting].into_iter().chain(as_parts).map(|each_kg: Joints| {
            let each_kg = in_limits(&each_kg, &self.limits);
            let mass = each_kg.dot(&push) / each_kg.norm_squared();
            Account {
                likely: Likely::ChangedLoad(mass),
                joints: tool,
                misfit: (push - each_kg * mass).norm_squared(),
                freedom: 1,
            }
        });

        let ends = cell.model.driven_bodies().filter_map(|body| {
            Some((cell.model.chain(body.parent).next()?.joint, Link::of_body(body.joint)))
        });
        let contacts =
            cell.tool.joint().map(|joint| (joint, cell.tool)).into_iter().chain(ends).map(|(joint, end)| {
                let (force, misfit) = force_at(cell, end, &self.pose, &self.push, &self.limits);
                let is_weight = end == cell.tool && force.z.abs() > 0.9 * force.norm();
                Account {
                    likely: if is_weight {
                        Likely::ChangedLoad(-force.z / GRAVITY)
                    } else {
                        Likely::Contact(force.norm())
                    },
                    joints: JointSet::of(|j| j == joint),
                    misfit,
                    freedom: 3,
                }
            });

        // No model is exact, so each fitted value costs twice the square of a usual residual, as in Akaike's criterion,
        // and more of a large push.
        let cost = |account: &Account| {
            account.misfit + f64::from(account.freedom) * (0.01 * total).max(2.0 * UNUSUAL * UNUSUAL)
        };
        let best = loads
            .chain(contacts)
            .fold(alone, |best, next| if cost(&next) < cost(&best) { next } else { best });
        match best.misfit <= (0.15 * total).max(1.5) {
            true => best,
            false => own(Likely::CannotTell, JointSet::of(|j| j == worst || push[j].abs() > 1.0)),
        }
    }
}

fn in_limits(values: &Joints, limits: &Joints) -> Column {
    Column::from(*values).component_div(&Column::from(*limits))
}

/// The force on `link`, in the world, that best accounts for `unexplained` efforts which are known to within
/// `uncertainties`; and the sum of the squares that it leaves, in those uncertainties.
pub(crate) fn force_at(
    cell: &CellSettings,
    link: Link,
    pose: &Joints,
    unexplained: &Joints,
    uncertainties: &Joints,
) -> (Vector3<f64>, f64) {
    /// Where the arm is stiff in some direction, the joints say nothing of a force along it.
    const DAMPING: f64 = 1e-4;
    let mut levers = cell.model.jacobian(link, pose);
    levers.column_iter_mut().zip(uncertainties).for_each(|(mut lever, doubt)| lever /= *doubt);
    let (normal, push) = (levers * levers.transpose(), in_limits(unexplained, uncertainties));
    let inverse =
        (normal + Matrix3::from_diagonal_element(DAMPING * normal.trace())).try_inverse().unwrap_or_default();
    let held_against = inverse * levers * push;
    (-held_against, (push - levers.transpose() * held_against).norm_squared())
}
