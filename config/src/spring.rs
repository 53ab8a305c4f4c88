//! The settings of an MIT-type drive.

use armwarden_canbridge::mit::Motor;
use armwarden_dynamics::JointKind;

use crate::Spring;
use crate::key::{Fault, Key};
use crate::schema::DriveTable;
use crate::{Drive, Limits};

/// How far a joint stays from the ends of PMAX, in rad. Its reports wrap there, and look like registers near them.
const RANGE_MARGIN: f64 = 0.2;

/// `drive`, in the units that its ranges give it.
pub(crate) fn sprung(
    at: &Key,
    table: &DriveTable,
    drive: Drive,
    kind: JointKind,
    hard: &Limits,
    effort: f64,
) -> Result<Drive, Fault> {
    let others = [
        table.counts_per_turn,
        table.counts_per_metre,
        table.speed_unit,
        table.rated_effort,
        table.brake_time_ms,
    ];
    if others.iter().any(Option::is_some) || table.device.is_some() || kind == JointKind::Prismatic {
        return Err(at.fault(
            "an MIT-type drive turns its joint, has no brake or device file, and takes its units from `drive.ranges`; \
             `drive.reversed = true` changes its direction",
        ));
    }
    let gain = |key: &str, value: Option<f64>, range| {
        let missing = || at.fault(format!("add `drive.{key}`, with which the supervisor holds this joint"));
        at.key(key).within(value.ok_or_else(missing)?, range)
    };
    let motor = motor(at, drive.node, table.reply_id, table.ranges.as_deref())?;
    let (kp, kd) = (gain("kp", table.kp, 1.0..=500.0)?, gain("kd", table.kd, 0.01..=5.0)?);
    let [rad, rad_per_s, newton_metres] = motor.units();
    let counts_per_unit = if table.reversed { -rad.recip() } else { rad.recip() };
    let reach = |end: f64| (end * counts_per_unit + f64::from(drive.zero_counts)).abs() * rad + RANGE_MARGIN;
    if reach(hard.lower).max(reach(hard.upper)) > motor.ranges[0] || hard.speed > motor.ranges[1] {
        return Err(at.key("ranges").fault(format!(
            "its range must end {RANGE_MARGIN} rad inside PMAX, and its speed within VMAX; narrow the hard limits"
        )));
    }
    if effort > motor.ranges[2] {
        return Err(at.key("ranges").fault(format!(
            "the joint's effort limit of {effort} N m is above TMAX, where the drive would clip; give it a lower `effort`"
        )));
    }
    Ok(Drive {
        counts_per_unit,
        speed_unit: rad_per_s / rad,
        rated_effort: 1000.0 * newton_metres,
        spring: Some(Spring { motor, kp, kd }),
        ..drive
    })
}

pub(crate) fn motor(
    at: &Key,
    node: u8,
    reply_id: Option<i64>,
    ranges: Option<&[f64]>,
) -> Result<Motor, Fault> {
    let missing = || at.fault("add its `ranges`: [PMAX, VMAX, TMAX], as the maker's tool shows them");
    let ranges: [f64; 3] = at.key("ranges").numbers(Some(ranges.ok_or_else(missing)?))?;
    ranges.iter().try_for_each(|&range| at.key("ranges").within(range, 0.5..=1e4).map(drop))?;
    let reply_id = at.key("reply-id").within(reply_id.unwrap_or(0x10 + i64::from(node)), 0..=0xFF)?;
    Ok(Motor { reply_id: reply_id as u16, ranges })
}

/// A CiA 402 drive has none of these keys.
pub(crate) fn refuse(at: &Key, table: &DriveTable) -> Result<(), Fault> {
    let has_any = table.ranges.is_some()
        || table.reply_id.is_some()
        || table.kp.or(table.kd).is_some()
        || table.reversed;
    (!has_any).then_some(()).ok_or_else(|| {
        at.fault("`ranges`, `reply-id`, `reversed`, `kp` and `kd` are for MIT-type drives; set `mode = \"mit\"` under [drives]")
    })
}
