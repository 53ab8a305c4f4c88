//! How precisely a table was saved. Rounded positions and jittering time stamps both make a smooth motion look rough.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;

/// Positions with fewer decimals than these are typed and not rounded, and with more they are as good as exact.
const DECIMALS: std::ops::Range<i32> = 3..8;
/// It takes this many changes of the pose to tell rounding from values that happen to be round.
const LEAST_CHANGES: u64 = 50;
/// Steps in time that differ by less than this many seconds are even.
const EVEN: f64 = 3e-6;
/// A log that misses more than this share of its rows has no steady period.
const MOST_MISSING: f64 = 0.1;

/// Numbers time stamps by the periods between them, so that a missing row leaves its place empty.
pub struct Metronome {
    period: f64,
    /// The first time stamp and the latest, and the periods from one to the other.
    stamps: Option<(f64, f64)>,
    beats: f64,
}

impl Metronome {
    pub fn new(period: f64) -> Self {
        Self { period, stamps: None, beats: 0.0 }
    }

    /// When the next sample, which is stamped `t`, was due.
    pub fn due(&mut self, t: f64) -> f64 {
        let (first, last) = self.stamps.unwrap_or((t, t));
        self.beats += ((t - last) / self.period).round().max(f64::from(self.stamps.is_some()));
        self.stamps = Some((first, t));
        first + self.beats * self.period
    }
}

/// What the commands so far show.
pub struct Precision {
    metronome: Metronome,
    last: Option<(f64, Joints)>,
    steps: u64,
    /// The shortest and the longest of those, each over the periods that it spans, in s.
    extremes: (f64, f64),
    changes: u64,
    decimals: i32,
}

impl Precision {
    /// For a log whose samples are usually about `step` seconds apart.
    pub fn new(step: f64) -> Self {
        Self {
            metronome: Metronome::new(step),
            last: None,
            steps: 0,
            extremes: (f64::MAX, 0.0),
            changes: 0,
            decimals: DECIMALS.start,
        }
    }

    /// Take in the next command.
    pub fn see(&mut self, t: f64, q: Joints) {
        let fits = |scale: f64| q.iter().all(|q| (q * scale - (q * scale).round()).abs() < 1e-6);
        while self.decimals < DECIMALS.end && !fits(10_f64.powi(self.decimals)) {
            self.decimals += 1;
        }
        let earlier_beats = self.metronome.beats;
        self.metronome.due(t);
        let Some((then, before)) = self.last.replace((t, q)) else { return };
        let step = (t - then) / (self.metronome.beats - earlier_beats);
        self.extremes = (self.extremes.0.min(step), self.extremes.1.max(step));
        self.steps += 1;
        self.changes += u64::from(q != before);
    }

    /// The period that the time stamps jitter about, if they do.
    pub fn jittering_about(&self, cell: &Cell) -> Option<f64> {
        let ((shortest, longest), cycle) = (self.extremes, cell.cycle.as_secs_f64());
        let ((first, last), beats) = (self.metronome.stamps?, self.metronome.beats);
        let mean = (last - first) / beats;
        let period = if (mean - cycle).abs() * beats < 0.25 * cycle { cycle } else { mean };
        let is_steady = shortest > 0.5 * period && self.steps as f64 >= (1.0 - MOST_MISSING) * beats;
        (longest - shortest > EVEN && is_steady).then_some(period)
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
