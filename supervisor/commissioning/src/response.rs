//! What a drive's feedback during one long move says of it.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::arm::Sample;

/// A stated speed unit is kept if the measured one is within this share of it.
const SPEED_TOLERANCE: f64 = 0.02;

/// In the drive's counts.
#[derive(Clone, Copy, Debug)]
pub struct Response {
    /// The position counts a second for one count of speed.
    speed_unit: f64,
    /// The seconds by which its position trails its targets.
    pub lag: f64,
    /// The furthest that it was from its targets of that long before.
    pub error: f64,
}

impl Response {
    /// From a move that begins and ends at rest.
    pub fn of(samples: &[Sample], cycle: Duration) -> Result<Self> {
        let (cycle, ends) = (cycle.as_secs_f64(), samples.first().zip(samples.last()));
        let way = ends.map_or(0.0, |(first, last)| last.position - first.position);
        let integral = |of: fn(&Sample) -> f64| cycle * samples.iter().map(of).sum::<f64>();
        let speed_unit = way / integral(|it| it.speed);
        ensure!(
            speed_unit.is_finite() && speed_unit > 0.0,
            "the speed that its drive reports (606C) is zero, or counts against its position"
        );
        // The area between the two curves is the way times the lag, whatever their shape.
        let lag = (integral(|it| it.sent - it.position) / way).max(0.0);

        let (whole, part) = ((lag / cycle) as usize, (lag / cycle).fract());
        let error = |earlier: &[Sample]| {
            let sent = part * earlier[0].sent + (1.0 - part) * earlier[1].sent;
            (sent - earlier[whole + 1].position).abs()
        };
        Ok(Self { speed_unit, lag, error: samples.windows(whole + 2).map(error).fold(0.0, f64::max) })
    }

    /// The `stated` speed unit if it is borne out, and otherwise the measured one.
    pub fn speed_unit_beside(&self, stated: f64) -> f64 {
        if (self.speed_unit / stated - 1.0).abs() <= SPEED_TOLERANCE { stated } else { self.speed_unit }
    }
}
