//! How precisely a table was saved. Rounded positions and jittering time stamps both make a smooth motion look rough.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;

/// Positions with fewer decimals than these are typed and not rounded, and with more they are as good as exact.
const DECIMALS: std::ops::Range<i32> = 3..8;
/// It takes this many changes of the pose to tell rounding from values that happen to be round.
const LEAST_CHANGES: u64 = 50;
/// Steps in time that differ by less than this many seconds are even.
const EVEN: f64 = 3e-6;

/// What the commands so far show.
pub struct Precision {
    first_t: f64,
    last: Option<(f64, Joints)>,
    steps: u64,
    /// The shortest and the longest of those, in s.
    extremes: (f64, f64),
    changes: u64,
    decimals: i32,
}

impl Default for Precision {
    fn default() -> Self {
        Self {
            first_t: 0.0,
            last: None,
            steps: 0,
            extremes: (f64::MAX, 0.0),
            changes: 0,
            decimals: DECIMALS.start,
        }
    }
}

impl Precision {
    /// Take in the next command.
    pub fn see(&mut self, t: f64, q: Joints) {
        let fits = |scale: f64| q.iter().all(|q| (q * scale - (q * scale).round()).abs() < 1e-6);
        while self.decimals < DECIMALS.end && !fits(10_f64.powi(self.decimals)) {
            self.decimals += 1;
        }
        let Some((then, before)) = self.last.replace((t, q)) else { return self.first_t = t };
        self.extremes = (self.extremes.0.min(t - then), self.extremes.1.max(t - then));
        self.steps += 1;
        self.changes += u64::from(q != before);
    }

    /// The period that the time stamps jitter about, if they do, and none is missing.
    pub fn jittering_about(&self, cell: &Cell) -> Option<f64> {
        let ((shortest, longest), cycle) = (self.extremes, cell.cycle.as_secs_f64());
        let mean = (self.last?.0 - self.first_t) / self.steps as f64;
        let period = if (mean - cycle).abs() * (self.steps as f64) < 0.25 * cycle { cycle } else { mean };
        (longest - shortest > EVEN && shortest > 0.5 * period && longest < 1.5 * period).then_some(period)
    }

    /// The step that the positions are rounded to, if that is coarser than some drive's count.
    pub fn rounding(&self, cell: &Cell) -> Option<f64> {
        let step = 10_f64.powi(self.decimals).recip();
        let is_coarse = cell.joints.iter().any(|joint| step * joint.drive.counts_per_unit.abs() > 1.0);
        (is_coarse && self.decimals < DECIMALS.end && self.changes >= LEAST_CHANGES).then_some(step)
    }
}

/// `cell`, with counts so coarse that they also cover positions rounded to this `step`.
pub fn coarsened(cell: &Cell, step: f64) -> Cell {
    let mut cell = cell.clone();
    for joint in &mut cell.joints {
        let counts = &mut joint.drive.counts_per_unit;
        *counts /= 1.0 + 0.5 * step * counts.abs();
    }
    cell
}
