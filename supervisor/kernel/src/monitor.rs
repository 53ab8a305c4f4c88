//! The checks of the measured state, which are made in every cycle.

use armwarden_dynamics::{Interval, Joints, MAX_JOINTS, bounded, per_joint};
use itertools::izip;

use crate::axis::Axis;
use crate::{
    Conditions, DriveMode, DriveState, Fault, Feedback, Joint, Limit, Power, Range, SensorFaults, Settings,
};

/// The share of its job's speed at which a joint may be homed.
pub const HOMING_SPEED: f64 = 0.25;

/// A joint within this share of its following error has not drifted.
pub const DRIFT_DEADBAND: f64 = 0.25;

/// Whether a drive reports, and is in the state that it was left in. While its fault is `being_reset`, it may have one.
pub(crate) fn check_drive(
    joint: usize,
    settings: &Joint,
    axis: &Axis,
    being_reset: bool,
) -> Result<(), Fault> {
    let is_on = axis.power == Power::On;
    let Some(Feedback { state, mode, speed, .. }) = axis.feedback else {
        return if is_on { Err(Fault::FeedbackLost { joint }) } else { Ok(()) };
    };
    let is_homing = axis.homing && mode == DriveMode::Homing;
    let in_operation = state == DriveState::Enabled && (mode == DriveMode::Commanded || is_homing);
    let is_faulty = matches!(state, DriveState::Fault | DriveState::FaultReaction) && !being_reset;
    if is_faulty || is_on && !in_operation {
        Err(Fault::DriveStopped { joint })
    } else if is_homing && speed.abs() > HOMING_SPEED * settings.job.speed {
        Err(Fault::HomingTooFast { joint })
    } else {
        Ok(())
    }
}

/// How far a joint that follows us is from where its stated lag would have it, when its report was made.
pub(crate) fn following_error(settings: &Settings, axis: &Axis, faults: SensorFaults) -> Option<f64> {
    let follows = axis.follows() && !faults.position;
    let feedback = axis.feedback.filter(|it| follows && it.state == DriveState::Enabled)?;
    Some(feedback.position - axis.predicted.after(-f64::from(feedback.age) * settings.cycle, 0.0).q)
}

/// The part of a following `error` that no lag from none to twice the stated one explains.
pub(crate) fn drift((joint, axis, error): (&Joint, &Axis, Option<f64>)) -> f64 {
    let (error, travel) =
        (error.unwrap_or_default(), axis.predicted.v.abs() + axis.predicted.a.abs() * joint.lag);
    error - bounded(error, DRIFT_DEADBAND * joint.following_error + travel * joint.lag)
}

/// Whether the arm is on the path that it was sent along, given each joint's [`following_error`].
///
/// A lag that all joints share leaves the arm on its path, and only later. So one shift in time is looked for that
/// brings every joint within its limit: from no lag at all, to twice the stated one and a late report. A joint whose
/// lag differs from the others' bends the path, and no shift hides that. After a stall, each joint may be off by its
/// travel in `stall_time` seconds more.
pub(crate) fn check_path(
    settings: &Settings,
    axes: &[Axis],
    errors: &[Option<f64>; MAX_JOINTS],
    stall_time: f64,
) -> Result<(), Fault> {
    let lag = settings.least_lag();
    let (mut shifts, mut worst) =
        (Interval { lower: -lag - settings.cycle, upper: lag }, (0.0, Fault::Requested));
    for (j, joint, axis, error) in izip!(0.., &settings.joints, axes, errors) {
        let (Some(error), speed) = (*error, axis.predicted.v) else { continue };
        // A shift along a straight line misses the curve of an acceleration by this much.
        let curve = axis.predicted.a.abs() * joint.lag * joint.lag;
        let limit = joint.following_error + curve + speed.abs() * stall_time;
        // For a joint at rest these are both infinite: of opposite signs if it is within its limit.
        let [one, other] = [(error - limit) / speed, (error + limit) / speed];
        shifts = shifts.intersection(Interval { lower: one.min(other), upper: one.max(other) });
        if error.abs() / limit > worst.0 {
            worst = (error.abs() / limit, Fault::FollowingError { joint: j, error });
        }
    }
    if shifts.lower <= shifts.upper { Ok(()) } else { Err(worst.1) }
}

/// The measured pose, if every position can be believed.
pub(crate) fn measured_pose(axes: &[Axis]) -> Option<Joints> {
    let position = |axis: &Axis| axis.feedback.map_or(f64::NAN, |it| it.position);
    axes.iter().all(|axis| axis.is_believed).then(|| per_joint(axes.iter().map(position)))
}

/// Whether the arm itself, with no margin, is within its ranges and clear of its zones; or, if it started further out
/// than a restart may, no further than its following error beyond what it is allowed.
pub(crate) fn check_pose(settings: &Settings, conditions: &Conditions, pose: &Joints) -> Result<(), Fault> {
    let mut joints = izip!(0.., &settings.joints, conditions.allowance.envelope.0, pose);
    let in_range = joints.try_for_each(|(j, joint, allowed, &q)| {
        let restart = Range::hard(joint).restart;
        let is_deep = restart.hull(allowed) != restart;
        let range = if is_deep { allowed.widened(joint.following_error) } else { joint.hard.range() };
        Limit::Position.within(j, q, range)
    });
    in_range.and_then(|()| settings.workspace.check_measured(conditions, pose)).map_err(Fault::OutsideLimits)
}
