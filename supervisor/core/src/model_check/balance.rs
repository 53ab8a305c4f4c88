//! The effort that one account of the arm's motion leaves unexplained.
//!
//! Accelerations are plain differences of speeds. Once filtered, that is a momentum observer.

use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

use super::ReferenceModel;
use super::filter::{DahlFriction, Lowpass, each, share};
use super::residuals::Error;
use crate::settings::{Loads, MAX_PARTS};

/// Each of the two lags that filter the residual at 5 Hz, in s.
pub(super) const LEVEL_TIME: f64 = 0.02;
/// A step is the residual with one more lag against the gears' ripple, less its own past.
const RIPPLE_TIME: f64 = 0.03;
pub(super) const PAST_TIME: f64 = 0.12;
/// A mass that is off by this share makes a step of that share of each step in the effort itself.
const MASS_UNCERTAINTY: f64 = 0.04;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Balance {
    friction: DahlFriction,
    /// One for each load.
    filters: [Filters; MAX_PARTS + 1],
    /// The same for the effort that the empty arm needs.
    needed: Filters,
    /// The loads that the step was last reckoned for.
    loads: Option<Loads>,
    /// The seconds since those changed, which is all the past that there is.
    age: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Filters {
    level: Lowpass,
    smooth: Joints,
    past: Lowpass,
}

impl Filters {
    /// The level of `value`, and its step. `shares` are those of the level's, the ripple's and the past's lag.
    fn step(&mut self, value: &Joints, [fast, ripple, slow]: [f64; 3], afresh: bool) -> (Joints, Joints) {
        let level = self.level.step(value, |_| fast);
        if afresh {
            (self.smooth, self.past) = (level, Lowpass::at(level));
        }
        self.smooth = each(|j| self.smooth[j] + ripple * (level[j] - self.smooth[j]));
        let past = self.past.step(&self.smooth, |_| slow);
        (level, each(|j| self.smooth[j] - past[j]))
    }
}

pub(super) struct Unexplained {
    pub level: Error,
    pub step: Error,
    pub by_load: [Joints; MAX_PARTS + 1],
}

impl Balance {
    /// Let the next step be measured from where the residual then is.
    pub fn forget_past(&mut self) {
        self.loads = Some(Loads(0));
    }

    /// The residuals are from the middle of what the `loads` predict, with slack for the rest.
    pub fn step(
        &mut self,
        reference: &ReferenceModel,
        [q, v, a]: &[Joints; 3],
        effort: &Joints,
        dt: f64,
        loads: Loads,
    ) -> Unexplained {
        let (slip, earlier) = (self.friction.step(v, dt), self.loads.replace(loads));
        let fast = if earlier.is_some() { share(dt, LEVEL_TIME) } else { 1.0 };
        self.age = if earlier == Some(loads) { self.age + dt } else { 0.0 };
        let shares = [fast, share(dt, RIPPLE_TIME), share(dt, PAST_TIME.min(self.age / 3.0))];
        let (afresh, mut swing) = (earlier != Some(loads), Joints::default());
        let [mut levels, mut steps] = [[Joints::default(); MAX_PARTS + 1]; 2];
        for (load, (filters, model)) in self.filters.iter_mut().zip(&reference.models).enumerate() {
            let needed = model.inverse(q, v, a);
            let unexplained = each(|j| effort[j] - needed[j] - reference.dry_friction[j] * slip[j]);
            (levels[load], steps[load]) = filters.step(&unexplained, shares, afresh);
            if load == 0 {
                (_, swing) = self.needed.step(&needed, shares, afresh);
            }
        }
        let (level, mut step) = (span(loads, &levels), span(loads, &steps));
        // A part that changes hands makes a step of its whole weight.
        step.slack = each(|j| step.slack[j] + 2.0 * level.slack[j] + MASS_UNCERTAINTY * swing[j].abs());
        Unexplained { level, step, by_load: levels }
    }
}

/// The middle of the values of some loads, and how far the outermost are from it.
fn span(loads: Loads, values: &[Joints]) -> Error {
    let end = |pick: fn(f64, f64) -> f64| {
        loads.pick(values).copied().reduce(|one, other| each(|j| pick(one[j], other[j]))).unwrap_or_default()
    };
    let (low, high) = (end(f64::min), end(f64::max));
    Error { value: each(|j| low[j].midpoint(high[j])), slack: each(|j| 0.5 * (high[j] - low[j])) }
}
