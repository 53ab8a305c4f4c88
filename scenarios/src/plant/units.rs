//! What a simulated drive's counts stand for, worked out from `cell.toml` and the protocols' own definitions.

use std::f64::consts::TAU;

use armwarden_canbridge::family::Target;
use armwarden_config::Cell;
use serde::Deserialize;

use crate::drives::canopen::Maker;

/// The steps of an MIT-type drive's 16-bit position, and of its other, 12-bit fields.
const POSITION_STEPS: f64 = 65_535.0;
const FIELD_STEPS: f64 = 4095.0;
/// The greatest stiffness (N m/rad) and damping (N m s/rad) that it can be sent.
const FULL_GAINS: [f64; 2] = [500.0, 5.0];

/// The keys of a joint's `drive` that set its units.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct DriveTable {
    counts_per_turn: Option<f64>,
    counts_per_metre: Option<f64>,
    zero_counts: i32,
    speed_unit: Option<f64>,
    acceleration_unit: Option<f64>,
    counts_per_motor_turn: Option<f64>,
    rated_effort: Option<f64>,
    ranges: Option<[f64; 3]>,
    reversed: bool,
}

/// One count of each of a drive's values, in SI units. They are negative if it counts against the URDF's axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Units {
    pub position: f64,
    pub speed: f64,
    pub effort: f64,
    /// The counts of speed a second for one count of acceleration.
    pub acceleration: f64,
    /// The count at the URDF's zero.
    zero: i32,
    /// It is an MIT-type drive, whose speeds and torques have a code only for every other count.
    pub is_mit: bool,
}

impl Units {
    /// Those of a drive that keeps to its standard.
    pub(super) fn new(table: &DriveTable, slides: bool, effort_limit: Option<f64>) -> Self {
        let zero = table.zero_counts;
        if let Some([pmax, vmax, tmax]) = table.ranges {
            let sign = if table.reversed { -1.0 } else { 1.0 };
            let [position, speed, effort] =
                [2.0 * pmax / POSITION_STEPS, vmax / FIELD_STEPS, tmax / FIELD_STEPS].map(|unit| sign * unit);
            return Self { position, speed, effort, acceleration: 1.0, zero, is_mit: true };
        }
        let position = match slides {
            true => table.counts_per_metre.unwrap_or(1e6).recip(),
            false => TAU / table.counts_per_turn.unwrap_or(360_000.0),
        };
        let rated = table.rated_effort.or(effort_limit.map(|limit| limit / 2.0)).unwrap_or(1000.0);
        let effort = (rated / 1000.0).copysign(position);
        Self { position, speed: position, effort, acceleration: 1.0, zero, is_mit: false }
    }

    /// Allow for the make of joint `j`'s drive. Where neither its table nor its maker tells, its profile is taken to be right.
    pub(super) fn set_make(&mut self, cell: &Cell, j: usize, table: &DriveTable) {
        if self.is_mit {
            return;
        }
        let (profile, motor) = (&cell.drives.profiles[j], table.counts_per_motor_turn);
        let (speed, acceleration) =
            match Maker::of(cell.devices[j].as_deref(), profile).and_then(|it| it.units(motor)) {
                Some([speed, acceleration]) => (speed, acceleration / speed),
                None => (cell.joints[j].drive.speed_unit, profile.acceleration_unit),
            };
        self.speed = self.position * table.speed_unit.unwrap_or(speed);
        self.acceleration = table.acceleration_unit.unwrap_or(acceleration);
    }

    /// The reading of a 32-bit counter at `q`.
    pub fn counts(&self, q: f64) -> i32 {
        ((q / self.position).round() as i64 + i64::from(self.zero)) as i32
    }

    /// The position nearest to `near` at which the counter reads `counts`.
    pub fn position_of(&self, counts: i32, near: f64) -> f64 {
        ((near / self.position).round() + f64::from(counts.wrapping_sub(self.counts(near)))) * self.position
    }

    pub fn speed_counts(&self, v: f64) -> i32 {
        self.nearest(v / self.speed) as i32
    }

    pub fn effort_counts(&self, effort: f64) -> i16 {
        self.nearest(effort / self.effort) as i16
    }

    /// The stiffness and the damping in `target`.
    pub fn gains(&self, target: &Target) -> [f64; 2] {
        [
            f64::from(target.kp) * FULL_GAINS[0] / FIELD_STEPS,
            f64::from(target.kd) * FULL_GAINS[1] / FIELD_STEPS,
        ]
    }

    pub fn gain_counts(&self, [kp, kd]: [f64; 2]) -> [u16; 2] {
        [kp / FULL_GAINS[0], kd / FULL_GAINS[1]].map(|share| (share * FIELD_STEPS).round() as u16)
    }

    fn nearest(&self, counts: f64) -> f64 {
        if self.is_mit { 2.0 * (counts / 2.0).floor() + 1.0 } else { counts.round() }
    }
}
