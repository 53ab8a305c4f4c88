//! The second pass of learning a model: from the residuals of healthy readings to their bands.

use std::array::from_fn;

use armwarden_config::{Band, Cell, Joint, LearnedJoint, LearnedModel, Residual};
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_supervisor::model_check::{RESIDUALS, Reading, ReferenceModel, Residuals};

use super::Draft;
use super::identification::{loads, motions};

/// Steps from moving to resting.
const STEPS: usize = 10;
/// A band is this many times the greatest residual that was seen; and between moving and resting, at least this.
const MARGIN: f64 = 2.0;
const MARGIN_BETWEEN: f64 = 1.5;
/// How far a servo trails, or a filtered speed, depends on the motion in ways that a lag does not tell.
const POSITION_MARGIN: f64 = 3.0;

/// The greatest size of each residual in some healthy readings, for each step from moving to resting.
#[derive(Clone, Default)]
pub struct Seen([Option<[Joints; STEPS]>; RESIDUALS.len()]);

impl Seen {
    /// In readings that follow each other without a gap. `cell` has the model of a [`Draft`].
    pub fn of(cell: &Cell, readings: &[Reading]) -> Self {
        let mut seen = Self::default();
        let Some((reference, first)) = ReferenceModel::new(cell).zip(readings.first()) else { return seen };
        let mut residuals = Residuals::new(&reference, first);
        for (reading, loads) in readings.iter().zip(loads(cell, readings, &motions(readings))) {
            let errors = residuals.step(&reference, reading, loads);
            for (greatest, residual) in seen.0.iter_mut().zip(RESIDUALS) {
                for (j, stillness) in errors.stillness.iter().enumerate().take(cell.joints.len()) {
                    let step = ((stillness * STEPS as f64) as usize).min(STEPS - 1);
                    let Some(size) = errors.needed_band(residual, j) else { continue };
                    let greatest = &mut greatest.get_or_insert_default()[step][j];
                    *greatest = greatest.max(size);
                }
            }
        }
        seen
    }

    /// With those of other readings.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self(from_fn(|n| {
            let both = [self.0[n], other.0[n]].into_iter().flatten();
            both.reduce(|one, other| from_fn(|step| from_fn(|j| one[step][j].max(other[step][j]))))
        }))
    }
}

impl Draft {
    /// The root mean square of each effort's held-out residual.
    pub fn held_out_rms(&self) -> Option<Joints> {
        let errors = &self.fit.as_ref()?.held_out;
        Some(from_fn(|j| {
            (errors.iter().map(|error| error[j] * error[j]).sum::<f64>() / errors.len() as f64).sqrt()
        }))
    }

    /// The model, with bands around all that was `seen`.
    pub fn finish(&self, cell: &Cell, seen: &Seen) -> LearnedModel {
        let mut model = self.model.clone();
        let held_out = self.held_out_peaks();
        for (j, (learned, joint)) in model.joints.iter_mut().zip(&cell.joints).enumerate() {
            let greatest =
                RESIDUALS.into_iter().zip(&seen.0).filter_map(|(residual, seen)| Some((residual, (*seen)?)));
            learned.bands = greatest
                .map(|(residual, seen)| {
                    (residual, band(residual, joint, learned, seen.map(|step| step[j]), held_out[j]))
                })
                .collect();
        }
        model
    }

    /// What a motion that was not learned from may add to an effort's residual.
    fn held_out_peaks(&self) -> Joints {
        let errors = self.fit.iter().flat_map(|fit| fit.held_out.iter().zip(&self.stuck));
        errors.fold([0.0; MAX_JOINTS], |peaks, (error, stuck)| {
            from_fn(|j| if stuck[j] { peaks[j] } else { peaks[j].max(error[j].abs()) })
        })
    }
}

fn band(
    residual: Residual,
    joint: &Joint,
    learned: &LearnedJoint,
    seen: [f64; STEPS],
    held_out: f64,
) -> Band {
    let (body, count) = (learned.body.unwrap_or_default(), joint.drive.counts_per_unit.abs().recip());
    // Dry friction may double in a cold gear, and viscous friction grow by half.
    let cold = body.coulomb_friction + 0.5 * body.viscous_friction * learned.top_speed;
    // The margin, the narrowest band, and what is added while the joint moves, and on top of that at rest.
    let (margin, least, moving, resting) = match residual {
        Residual::Jump => (MARGIN, (4.0 * count).max(5e-4), 0.0, 0.0),
        Residual::Slip => (POSITION_MARGIN, (4.0 * count).max(1e-3), 0.0, 0.0),
        Residual::Position => (POSITION_MARGIN, (4.0 * count).max(5e-4), 0.0, 0.0),
        Residual::Speed => (MARGIN, 0.002 * joint.job.speed, 0.0, 0.0),
        Residual::Effort | Residual::CommandedEffort => {
            (MARGIN, (0.05 * joint.effort).max(1.25 * held_out), cold, 0.0)
        }
        Residual::EffortStep | Residual::CommandedEffortStep => {
            (MARGIN, 0.03 * joint.effort, 0.0, body.coulomb_friction)
        }
    };
    let moving = (margin * seen[0] + moving).max(least);
    let at_rest = seen.iter().map(|seen| margin * seen).fold(moving + resting, f64::max);
    let needed = |step: usize| (MARGIN_BETWEEN * seen[step] - moving) * STEPS as f64 / (step as f64 + 0.5);
    // A joint that is stuck may go from all of its dry friction to the opposite.
    Band {
        moving,
        resting: at_rest.max(moving + 2.0 * resting),
        rise: (1..STEPS).map(needed).fold(at_rest - moving, f64::max),
    }
}
