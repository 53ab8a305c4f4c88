//! A tracker's reports, made ready for the kernel. This runs off the control thread, and allocates.

mod cover;

use armwarden_dynamics::geometry::{Capsule, People};

/// The most points in a scan: a whole turn at a tenth of a degree has 3,600.
pub const MOST_POINTS: usize = 4096;

/// What a tracker reports. Lengths are in m, in the cell's world.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// Every part of everyone in its field.
    Capsules(Vec<Capsule>),
    /// The x and y of all that a planar scan has met, less the background.
    Scan(Vec<[f32; 2]>),
    /// It cannot tell who is there.
    Blind,
}

/// Why a report is not taken. The one before it then goes on ageing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReportError {
    /// It is no news.
    #[error("its `t` is not later than the last report's")]
    NotLater,
    /// It is too large.
    #[error("a report has at most {} capsules, or {MOST_POINTS} points", People::MAX_CAPSULES)]
    TooMany,
    /// It has a number that makes no sense.
    #[error(
        "each coordinate must be within {0} m of the origin, and each radius from 0 to {0} m",
        People::FARTHEST
    )]
    Invalid,
    /// It is the last one again, with a new time.
    #[error("it repeats the last report to the last digit, as a frozen tracker would")]
    Frozen,
}

/// Passes the reports of one tracker that are news.
#[derive(Debug, Default)]
pub struct ReportFilter {
    last: Option<(f64, Seen)>,
}

impl ReportFilter {
    /// The people that were `seen` at time `t`, in s on the tracker's clock; None if it is blind.
    pub fn take(&mut self, t: f64, seen: &Seen) -> Result<Option<People>, ReportError> {
        let is_valid = |point: &[f32; 2]| point.iter().all(|it| it.abs() <= People::FARTHEST);
        let people = match seen {
            Seen::Blind => return Ok(None),
            Seen::Capsules(capsules) => {
                let capsules = capsules.as_slice().try_into().map_err(|_| ReportError::TooMany)?;
                People { capsules, is_planar: false }
            }
            Seen::Scan(points) if points.len() > MOST_POINTS => return Err(ReportError::TooMany),
            Seen::Scan(points) if !points.iter().all(is_valid) => return Err(ReportError::Invalid),
            Seen::Scan(points) => People { capsules: cover::cover(points), is_planar: true },
        };
        match &self.last {
            _ if !people.is_valid() || !t.is_finite() => Err(ReportError::Invalid),
            Some((then, _)) if t <= *then => Err(ReportError::NotLater),
            // A few points of a sound scanner may repeat too, by rounding, but hardly for a whole timeout.
            Some((_, last)) if last == seen && !people.capsules.is_empty() => Err(ReportError::Frozen),
            _ => {
                self.last = Some((t, seen.clone()));
                Ok(Some(people))
            }
        }
    }
}
