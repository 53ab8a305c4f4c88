//! The whole run in brief: totals, each joint's extremes, and how near its limits the arm came when.

use armwarden_config::Cell;

use super::moment::{Moment, UNKNOWN};
use super::timeline::{Entry, Kind};

/// When there are this many slices, pairs of them are joined.
const MOST_SLICES: usize = 1024;

pub struct Overview {
    pub cycles: u64,
    pub bad_setpoints: u64,
    pub alarms: u64,
    pub shutdowns: u64,
    pub protective_stops: u64,
    /// The times of the first and the latest cycle.
    pub span: Option<(f64, f64)>,
    pub extremes: Vec<Extremes>,
    pub slices: Vec<Slice>,
    cycles_per_slice: u64,
    /// The gravest entry since the latest cycle.
    pending: Kind,
    latest: Option<Moment>,
}

/// The range of a joint's positions, and its greatest speed and effort.
#[derive(Clone, Copy)]
pub struct Extremes {
    pub lowest: f64,
    pub highest: f64,
    pub speed: f64,
    pub effort: f64,
}

/// A stretch of cycles.
#[derive(Clone, Copy)]
pub struct Slice {
    /// When it begins, in seconds.
    pub t: f64,
    /// The greatest share of a hard limit that any joint reached.
    pub speed: f64,
    pub effort: f64,
    /// The least speed scale, and the least distance to a person in m.
    pub speed_scale: f64,
    pub person_distance: f64,
    pub gravest: Kind,
}

impl Slice {
    fn join(self, later: Self) -> Self {
        let (speed, effort) = (self.speed.max(later.speed), self.effort.max(later.effort));
        let speed_scale = self.speed_scale.min(later.speed_scale);
        let person_distance = self.person_distance.min(later.person_distance);
        Self {
            t: self.t,
            speed,
            effort,
            speed_scale,
            person_distance,
            gravest: self.gravest.max(later.gravest),
        }
    }
}

impl Overview {
    pub fn new(cell: &Cell) -> Self {
        let none = Extremes { lowest: UNKNOWN, highest: UNKNOWN, speed: UNKNOWN, effort: UNKNOWN };
        Self {
            cycles: 0,
            bad_setpoints: 0,
            alarms: 0,
            shutdowns: 0,
            protective_stops: 0,
            span: None,
            extremes: vec![none; cell.joints.len()],
            slices: Vec::new(),
            cycles_per_slice: 1,
            pending: Kind::Info,
            latest: None,
        }
    }

    pub fn enter(&mut self, entry: &Entry) {
        self.bad_setpoints += u64::from(entry.bad_setpoint);
        self.alarms += u64::from(entry.kind == Kind::Alarm);
        self.shutdowns += u64::from(entry.kind == Kind::Shutdown);
        self.protective_stops += u64::from(entry.kind == Kind::ProtectiveStop);
        self.pending = self.pending.max(entry.kind);
    }

    pub fn observe(&mut self, cell: &Cell, moment: &Moment) {
        let mut slice = Slice {
            t: moment.t,
            speed: UNKNOWN,
            effort: UNKNOWN,
            speed_scale: moment.speed_scale,
            person_distance: moment.person_distance(),
            gravest: std::mem::take(&mut self.pending),
        };
        let before = self.latest.as_ref().unwrap_or(moment);
        for (j, (joint, seen)) in cell.joints.iter().zip(&mut self.extremes).enumerate() {
            let (place, speed, effort) =
                (moment.joints[j].place(), moment.speed(before, j).abs(), moment.joints[j].effort.abs());
            (seen.lowest, seen.highest) = (seen.lowest.min(place), seen.highest.max(place));
            (seen.speed, seen.effort) = (seen.speed.max(speed), seen.effort.max(effort));
            slice.speed = slice.speed.max(speed / joint.hard.speed);
            slice.effort = slice.effort.max(effort / joint.effort);
        }
        self.add(slice);
        self.cycles += 1;
        self.span = Some((self.span.map_or(moment.t, |(first, _)| first), moment.t));
        self.latest = Some(moment.clone());
    }

    fn add(&mut self, slice: Slice) {
        if let Some(last) =
            self.slices.last_mut().filter(|_| !self.cycles.is_multiple_of(self.cycles_per_slice))
        {
            *last = last.join(slice);
            return;
        }
        if self.slices.len() == MOST_SLICES {
            self.slices = self.slices.chunks(2).map(|pair| pair[0].join(pair[1])).collect();
            self.cycles_per_slice *= 2;
        }
        self.slices.push(slice);
    }
}
