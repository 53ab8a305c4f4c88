//! A joint's limits, from the URDF and the cell. None is guessed.

use std::time::Duration;

use armwarden_dynamics::UrdfJoint;

use crate::Limits;
use crate::key::{ANY, Fault, Key, POSITIVE};
use crate::schema::{JointTable, LimitsTable};

/// A limit that one file or the other has to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Required {
    Range,
    Speed,
    Acceleration,
    Effort,
}

/// The required limits that neither the URDF nor the cell gives.
pub(crate) fn lacking(table: &JointTable, urdf: &UrdfJoint, kinematic_only: bool) -> Vec<Required> {
    let given = table.job.or(table.hard).or(LimitsTable::stated_by(urdf));
    let endless = urdf.continuous && given.lower.is_none() && given.upper.is_none();
    [
        (Required::Range, endless || given.lower.and(given.upper).is_some()),
        (Required::Speed, given.speed.is_some()),
        (Required::Acceleration, given.acceleration.is_some()),
        (Required::Effort, kinematic_only || table.effort.or(urdf.effort).is_some()),
    ]
    .into_iter()
    .filter_map(|(limit, is_given)| (!is_given).then_some(limit))
    .collect()
}

/// The hard and the job limits of a joint that lacks none.
pub(crate) fn motion(
    at: &Key,
    table: &JointTable,
    urdf: &UrdfJoint,
    ramp_time: Duration,
) -> Result<(Limits, Limits), Fault> {
    let stated = LimitsTable::stated_by(urdf);
    table.hard.check(&at.key("hard"), stated, "the URDF's")?;
    let machine = table.hard.or(stated);
    table.job.check(&at.key("job"), machine, "the hard limit of")?;

    // A continuous joint stays endless for the machine even if its job keeps to a range.
    let fallback = if urdf.continuous && machine.lower.or(machine.upper).is_none() {
        LimitsTable { lower: None, upper: None, ..table.job }
    } else {
        table.job
    };
    let mut hard = machine.or(fallback).or_unlimited();
    if hard.jerk.is_infinite() {
        hard.jerk = hard.acceleration / ramp_time.as_secs_f64();
    }
    // The maker's soft limits are the job's range, unless the cell gives it another.
    let [lower, upper] = urdf.soft_limits;
    let (lower, upper) = (lower.map(|soft| soft.max(hard.lower)), upper.map(|soft| soft.min(hard.upper)));
    let soft = LimitsTable { lower, upper, ..LimitsTable::default() };
    let job = table.job.or(soft).or(LimitsTable { jerk: None, ..machine }).or_unlimited();
    if job.lower >= job.upper {
        return Err(
            at.fault(format!("its range from {} to {} is empty; `lower` comes first", job.lower, job.upper))
        );
    }
    Ok((hard, job))
}

/// The effort limit of a joint that lacks no limit.
pub(crate) fn effort(at: &Key, table: &JointTable, urdf: &UrdfJoint) -> Result<f64, Fault> {
    let at = at.key("effort");
    match (at.optional(table.effort, POSITIVE)?, urdf.effort) {
        (Some(effort), Some(most)) if effort > most => {
            Err(too_wide(&at, "effort", effort, "the URDF's", most))
        }
        (effort, stated) => Ok(effort.or(stated).unwrap_or(f64::INFINITY)),
    }
}

fn too_wide(at: &Key, key: &str, value: f64, whose: &str, bound: f64) -> Fault {
    at.fault(format!("`{key}` is {value}, beyond {whose} {bound}; a limit may be narrowed but never widened"))
}

impl LimitsTable {
    pub fn stated_by(urdf: &UrdfJoint) -> Self {
        let (lower, upper) = urdf.range.unzip();
        Self { lower, upper, speed: urdf.speed, acceleration: urdf.acceleration, jerk: urdf.jerk }
    }

    /// Each limit with its key.
    pub fn entries(self) -> [(&'static str, Option<f64>); 5] {
        let Self { lower, upper, speed, acceleration, jerk } = self;
        [("lower", lower), ("upper", upper), ("speed", speed), ("acceleration", acceleration), ("jerk", jerk)]
    }

    /// Takes each limit that is left out from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            lower: self.lower.or(other.lower),
            upper: self.upper.or(other.upper),
            speed: self.speed.or(other.speed),
            acceleration: self.acceleration.or(other.acceleration),
            jerk: self.jerk.or(other.jerk),
        }
    }

    fn or_unlimited(self) -> Limits {
        let most = |limit: Option<f64>| limit.unwrap_or(f64::INFINITY);
        Limits {
            lower: self.lower.unwrap_or(f64::NEG_INFINITY),
            upper: most(self.upper),
            speed: most(self.speed),
            acceleration: most(self.acceleration),
            jerk: most(self.jerk),
        }
    }

    /// Every limit that is given must be a sound number, and no wider than the `outer` one.
    fn check(self, at: &Key, outer: Self, whose: &str) -> Result<(), Fault> {
        for ((key, value), (_, bound)) in self.entries().into_iter().zip(outer.entries()) {
            let at = at.key(key);
            let value = at.optional(value, if matches!(key, "lower" | "upper") { ANY } else { POSITIVE })?;
            if let Some((value, bound)) = value.zip(bound)
                && if key == "lower" { value < bound } else { value > bound }
            {
                return Err(too_wide(&at, key, value, whose, bound));
            }
        }
        Ok(())
    }
}
