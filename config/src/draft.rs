//! How `init` chooses the joints of a user's arm and derives their limits.

use std::collections::BTreeMap;
use std::path::Path;

use armwarden_dynamics::{Assembly, JointKind, JointSetup, Model, Urdf, UrdfJoint};

use crate::error::CellError;
use crate::joint::find;
use crate::limits::{Required, lacking};
use crate::moveit::Planned;
use crate::schema::{JointTable, LimitsTable};
use crate::wiring::Wiring;

/// Holding and rejoining need room above what the planner uses.
const BRAKING_ACCELERATION: f64 = 1.5;
const BRAKING_JERK: f64 = 3.0;

/// The share by which a limit that is rounded to three digits may exceed the URDF's.
const ROUNDING: f64 = 0.005;

/// Enough for two arms with hands. Choosing among many more would be slow.
const MAX_MOVING_JOINTS: usize = 100;

/// A `joint_limits.yaml` that has been read.
pub(crate) struct LimitsFile<'a> {
    pub path: &'a Path,
    pub joints: BTreeMap<String, Planned>,
}

/// A cell that is about to be written.
pub(crate) struct Draft<'a> {
    pub name: &'a str,
    pub kinematic_only: bool,
    pub joints: Vec<(JointTable, &'a UrdfJoint)>,
    pub locked: Vec<&'a UrdfJoint>,
    pub wiring: Wiring,
}

impl<'a> Draft<'a> {
    pub fn new(
        name: &'a str,
        urdf_path: &Path,
        urdf: &'a Urdf,
        limits: Option<&LimitsFile>,
        kinematic_only: bool,
        chosen: Option<&[String]>,
    ) -> Result<Self, CellError> {
        if urdf.moving_joints().len() > MAX_MOVING_JOINTS {
            let problem = format!("has more than {MAX_MOVING_JOINTS} moving joints; describe the arm alone");
            return Err(CellError::new(urdf_path, problem));
        }
        let listed = limits.map(|limits| limits.listed(urdf)).transpose()?;
        let supervised: Vec<_> = match chosen {
            Some(names) => {
                let joints = names.iter().map(|name| find(urdf, name)).collect::<Result<_, _>>();
                joints.map_err(|problem| CellError::new(urdf_path, problem))?
            }
            None => {
                let is_needed = |joint: &UrdfJoint| {
                    listed.as_ref().is_none_or(|listed| {
                        listed.contains(&joint)
                            || listed.iter().any(|last| last.mimics.is_none() && carries(urdf, joint, last))
                    })
                };
                urdf.moving_joints()
                    .iter()
                    .filter(|joint| joint.mimics.is_none() && is_needed(joint))
                    .collect()
            }
        };
        let is_locked = |joint: &&UrdfJoint| supervised.iter().all(|other| other.name != joint.name);
        let locked = urdf.moving_joints().iter().filter(is_locked).collect();
        let with_table = |joint: &'a UrdfJoint| {
            let planned = limits.map(|limits| limits.within_urdf(joint)).transpose()?;
            Ok((table(joint, planned.unwrap_or_default()), joint))
        };
        let joints = supervised.into_iter().map(with_table).collect::<Result<_, _>>()?;

        let draft = Self { name, kinematic_only, joints, locked, wiring: Wiring::default() };
        match draft.missing_limits() {
            Some(problem) => Err(CellError::new(limits.map_or(urdf_path, |limits| limits.path), problem)),
            None => Ok(draft),
        }
    }

    /// The YAML that would supply every missing limit, if any is missing.
    fn missing_limits(&self) -> Option<String> {
        let mut yaml = String::new();
        for (table, joint) in &self.joints {
            let lacking = lacking(table, joint, self.kinematic_only);
            if !lacking.is_empty() {
                yaml += &format!("\n  {}:", joint.name);
            }
            for limit in lacking {
                let (quantity, values) = match limit {
                    Required::Range => ("position", &["min", "max"][..]),
                    Required::Speed => ("velocity", &["max"][..]),
                    Required::Acceleration => ("acceleration", &["max"][..]),
                    Required::Effort => ("effort", &["max"][..]),
                };
                yaml += &format!("\n    has_{quantity}_limits: true");
                yaml.extend(values.iter().map(|end| format!("\n    {end}_{quantity}: ...")));
            }
        }
        (!yaml.is_empty()).then(|| {
            format!(
                "required limits are missing (in a URDF, 0 means unknown), and none is guessed. Add the \
                 maker's figures, in SI units, to a joint_limits.yaml and pass it with --limits:\n\n\
                 joint_limits:{yaml}\n\n\
                 A joint that --joints leaves out needs no limits, and --kinematic-only needs no efforts."
            )
        })
    }
}

impl LimitsFile<'_> {
    /// The URDF's joints that have an entry.
    fn listed<'a>(&self, urdf: &'a Urdf) -> Result<Vec<&'a UrdfJoint>, CellError> {
        if self.joints.is_empty() {
            return Err(CellError::new(self.path, "no joint is listed; indent each under `joint_limits:`"));
        }
        let joint =
            |(name, planned): (&String, _)| find(urdf, name).map_err(|problem| self.error(planned, problem));
        self.joints.iter().map(joint).collect()
    }

    /// A joint's entry, with any value that exceeds the URDF's only by rounding put back on it.
    fn within_urdf(&self, joint: &UrdfJoint) -> Result<Planned, CellError> {
        let planned = self.joints.get(&joint.name).copied().unwrap_or_default();
        let (given, stated) = (planned.limits, LimitsTable::stated_by(joint));
        // An end of the range may lie near zero, where a share of it allows for nothing.
        let least_slack = match joint.kind {
            JointKind::Revolute => ROUNDING,
            JointKind::Prismatic => ROUNDING / 10.0,
        };
        let fit = |key: &str, value: Option<f64>, bound: Option<f64>| {
            let Some((value, bound)) = value.zip(bound) else { return Ok(value) };
            let fitted = if key == "min_position" { value.max(bound) } else { value.min(bound) };
            let slack = if key.ends_with("position") { least_slack } else { ROUNDING * bound };
            if (value - fitted).abs() <= slack {
                return Ok(Some(fitted));
            }
            let remedy = "correct the file that is wrong (both are in SI units)";
            Err(self.error(
                &planned,
                format!("{}: `{key}` is {value}, beyond the URDF's {bound}; {remedy}", joint.name),
            ))
        };
        let limits = LimitsTable {
            lower: fit("min_position", given.lower, stated.lower)?,
            upper: fit("max_position", given.upper, stated.upper)?,
            speed: fit("max_velocity", given.speed, stated.speed)?,
            acceleration: fit("max_acceleration", given.acceleration, stated.acceleration)?,
            jerk: fit("max_jerk", given.jerk, stated.jerk)?,
        };
        Ok(Planned { limits, effort: fit("max_effort", planned.effort, joint.effort)?, ..planned })
    }

    fn error(&self, planned: &Planned, message: String) -> CellError {
        CellError { position: planned.position, ..CellError::new(self.path, message) }
    }
}

/// Whether `joint` lies between the base and `other`: if only these two move, it is the parent.
fn carries(urdf: &Urdf, joint: &UrdfJoint, other: &UrdfJoint) -> bool {
    let joints = [joint, other].map(|joint| JointSetup { name: joint.name.clone(), ..JointSetup::default() });
    let pair = Model::new(urdf, &Assembly { joints: joints.into(), ..Assembly::rigid(urdf) });
    pair.is_ok_and(|pair| pair.bodies().iter().any(|body| body.parent == Some(0)))
}

fn table(joint: &UrdfJoint, planned: Planned) -> JointTable {
    // The planner falls back on the URDF, as MoveIt does.
    let job = planned.limits.or(LimitsTable { lower: None, upper: None, ..LimitsTable::stated_by(joint) });
    let braking = |factor: f64, job: Option<f64>, most: Option<f64>| {
        // Twelve digits keep 3 × 5.21 from being written as 15.629999999999999.
        let limit = format!("{:.11e}", factor * job?).parse::<f64>().ok()?;
        Some(limit.min(most.unwrap_or(limit)))
    };
    let hard = LimitsTable {
        acceleration: braking(BRAKING_ACCELERATION, job.acceleration, joint.acceleration),
        jerk: braking(BRAKING_JERK, job.jerk, joint.jerk),
        ..LimitsTable::default()
    };
    JointTable { name: joint.name.clone(), job, hard, effort: planned.effort, ..JointTable::default() }
}
