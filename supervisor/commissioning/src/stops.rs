//! How hard a drive's quick stop is, and what it does when SYNC and the heartbeat end. Both are tried at low speed.

use anyhow::Result;
use armwarden_config::Cell;
use armwarden_supervisor::JogOrder;

use crate::arm::{Arm, INTERRUPTED_TRAVEL, QUICK_STOP_TIME, Sample};

/// Each try corrects the unit by what it has shown. One that is far too hard saturates, and shows only part of that.
const TRIES: usize = 6;
/// A try bears its unit out if the stop is within this share of what was asked for.
const TOLERANCE: f64 = 0.08;
/// The deceleration is measured between these shares of the speed, where the servo's own ramp plays no part.
const MEASURED_BETWEEN: [f64; 2] = [0.75, 0.25];
/// A stop that has hardly slowed the joint is taken to be this many times too soft.
const TOO_SOFT: f64 = 20.0;
/// A drive's own stop may take this many times the way that it should, and is over when its speed is below this share.
const LONGEST_WAY: f64 = 1.25;
const AT_REST: f64 = 0.05;

#[derive(Clone, Debug)]
pub struct Stops {
    /// The counts of speed a second for one count of 6085. None if the drive takes no notice of that.
    pub acceleration_unit: Option<f64>,
    /// How its last quick stop went, in counts a second squared.
    pub deceleration: f64,
    /// Why it cannot be counted on to stop by itself, if it cannot.
    pub problem: Option<String>,
}

/// Tries joint `j`, which is at its home and has `room` for so many counts. `stated` is the cell as its file has it.
pub fn test(arm: &mut Arm, stated: &Cell, j: usize, room: f64) -> Result<Stops> {
    arm.site.tell(&format!(
        "Trying the quick stop of {}, and then its stop without a master.",
        stated.joints[j].name
    ));
    let speed = arm
        .slow_speed(j)
        .min(0.5 * room.abs() / (INTERRUPTED_TRAVEL + arm.cell.drives.watchdog.as_secs_f64()))
        .copysign(room);
    let (acceleration_unit, deceleration) = find_unit(arm, j, speed)?;
    let kept_unit = acceleration_unit.unwrap_or(stated.drives.profiles[j].acceleration_unit);
    arm.cell.drives.profiles[j].acceleration_unit = kept_unit;

    let (samples, _) = arm.interrupt(j, speed, JogOrder::FallSilent)?;
    arm.recover()?;
    let (cell, drive) = (&arm.cell, &arm.cell.joints[j].drive);
    let assumed = cell.kernel_joints().nth(j).map_or(0.0, |it| it.top_acceleration());
    let (measured, unit) = (deceleration / drive.counts_per_unit.abs(), cell.joints[j].unit());
    let run_on = (cell.drives.watchdog + cell.cycle).as_secs_f64();
    let allowed = LONGEST_WAY * (speed.abs() * run_on + speed * speed / (2.0 * deceleration)) + arm.sag[j];
    let last = &samples[samples.len() * 19 / 20..];
    let has_stopped = last.iter().all(|it| (it.speed * drive.speed_unit / speed).abs() < AT_REST);
    let furthest = samples.iter().map(|it| (it.position - it.sent) * speed.signum()).fold(0.0, f64::max);
    let problem = if acceleration_unit.is_none() && measured < assumed {
        Some(format!(
            "its quick stop takes no notice of 6085, and brakes with {measured:.2} {unit}/s² where the guard counts on \
             {assumed:.2}; set it harder in the drive, or lower the joint's accelerations"
        ))
    } else if !has_stopped || furthest > allowed {
        Some(
            "it does not stop in time when SYNC and the heartbeat end; set a reaction to that in the drive"
                .into(),
        )
    } else {
        None
    };
    Ok(Stops { acceleration_unit, deceleration, problem })
}

/// Also gives the deceleration of the last try.
fn find_unit(arm: &mut Arm, j: usize, speed: f64) -> Result<(Option<f64>, f64)> {
    let (speed_unit, mut deceleration) = (arm.cell.joints[j].drive.speed_unit, 0.0);
    for attempt in 0..TRIES {
        let (samples, counts) = arm.interrupt(j, speed, JogOrder::QuickStop)?;
        let shares: Vec<_> = samples.iter().map(|it: &Sample| it.speed * speed_unit / speed).collect();
        deceleration = speed.abs() * rate_of_slowing(&shares, arm.cell.cycle.as_secs_f64());
        let (unit, found) = (
            &mut arm.cell.drives.profiles[j].acceleration_unit,
            deceleration / speed_unit / f64::from(counts.max(1)),
        );
        let is_borne_out = (found / *unit - 1.0).abs() <= TOLERANCE;
        *unit = match (is_borne_out, attempt) {
            (false, _) => found,
            (true, 0) => *unit,
            // A unit that is taken too small makes the stop harder than is counted on, and never softer.
            (true, _) => found * (1.0 - 0.5 * TOLERANCE),
        };
        let unit = *unit;
        arm.recover()?;
        arm.go_home(j)?;
        if is_borne_out {
            return Ok((Some(unit), deceleration));
        }
    }
    Ok((None, deceleration))
}

/// The share of its speed that a joint loses in a second, from the `shares` that it has in each `cycle` of a stop.
fn rate_of_slowing(shares: &[f64], cycle: f64) -> f64 {
    let time_at = |level: f64| {
        let before = shares.array_windows().position(|&[_, next]| next < level)?;
        let part = (shares[before] - level) / (shares[before] - shares[before + 1]);
        Some((before as f64 + part.clamp(0.0, 1.0)) * cycle)
    };
    let [high, low] = MEASURED_BETWEEN;
    match (time_at(high), time_at(low), shares.last()) {
        (Some(from), Some(to), _) => (high - low) / (to - from).max(0.5 * cycle),
        (_, _, last) => {
            let lost = 1.0 - last.copied().unwrap_or(1.0);
            (lost / (shares.len() as f64 * cycle)).max((TOO_SOFT * QUICK_STOP_TIME).recip())
        }
    }
}
