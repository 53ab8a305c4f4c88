//! The simulated gripper. It takes a part when the tool rests at a pick station, and lets go at a place station.

use armwarden_config::{Cell, Part};

use nalgebra::Point3;

/// The tool rests once it has been slower than this, in m/s, for this many seconds.
const RESTING_SPEED: f64 = 0.005;
const RESTING_TIME: f64 = 0.05;
/// The seconds in which a part's weight passes between its station and the tool.
const HANDOVER_TIME: f64 = 0.2;

#[derive(Default)]
pub(crate) struct Gripper {
    /// The part in it, whether it is closed on that, and the share of its weight that it bears.
    part: Option<usize>,
    closed: bool,
    share: f64,
    /// How many times its stated mass the part has; and the next, if that is to be more than once.
    factor: f64,
    pub next_factor: Option<f64>,
    tool: Point3<f64>,
    rested: f64,
    /// The seconds since the tool was last near a station.
    away: f64,
    pub handovers: u32,
}

impl Gripper {
    /// Go on by `seconds`, with the tool now at `tool`. True if its load has changed.
    pub fn step(&mut self, cell: &Cell, tool: Point3<f64>, seconds: f64) -> bool {
        let rests = (tool - std::mem::replace(&mut self.tool, tool)).norm() < RESTING_SPEED * seconds;
        self.rested = if rests { self.rested + seconds } else { 0.0 };
        self.away =
            if cell.parts.iter().any(|part| part.may_change_hands(tool)) { 0.0 } else { self.away + seconds };
        let is_at = |part: &Part, stations: &[Point3<f64>]| {
            self.rested >= RESTING_TIME
                && stations.iter().any(|station| (tool - station).norm() < 0.5 * part.reach)
        };
        match self.part {
            None => {
                self.part = cell.parts.iter().position(|part| is_at(part, &part.pick));
                self.closed = self.part.is_some();
                self.factor = self.next_factor.take_if(|_| self.closed).unwrap_or(1.0);
                self.handovers += u32::from(self.closed);
            }
            Some(part) if self.closed && is_at(&cell.parts[part], &cell.parts[part].place) => {
                (self.closed, self.handovers) = (false, self.handovers + 1);
            }
            Some(_) => {}
        }
        let before = self.share;
        self.share = (before + if self.closed { seconds } else { -seconds } / HANDOVER_TIME).clamp(0.0, 1.0);
        self.part = self.part.filter(|_| self.closed || self.share > 0.0);
        self.share != before
    }

    /// Let go of the part, if it has been carried clear of its station for this many seconds.
    pub fn drop_after(&mut self, seconds: f64) -> bool {
        let dropped = self.part.take_if(|_| self.away >= seconds).is_some();
        (self.closed, self.share) = if dropped { (false, 0.0) } else { (self.closed, self.share) };
        dropped
    }

    /// The number of its load: 0 for nothing.
    pub fn load_number(&self) -> usize {
        self.part.map_or(0, |part| part + 1)
    }

    /// The part that it holds, and the multiple of that part's stated mass that it bears.
    pub fn load(&self) -> Option<(usize, f64)> {
        Some((self.part?, self.share * self.factor))
    }
}
