//! How `init` chooses the joints of a user's arm and derives their limits.

use std::collections::BTreeMap;
use std::path::Path;

use armwarden_dynamics::{Assembly, JointKind, JointSetup, Model, Urdf, UrdfJoint};

use crate::accelerations;
use crate::description::Description;
use crate::error::CellError;
use crate::files::{MAX_SETTINGS_BYTES, read_text};
use crate::joint::find;
use crate::limits::{Required, lacking};
use crate::moveit::{self, Planned};
use crate::schema::{JointTable, LimitsTable};
use crate::wiring::Wiring;

/// Holding and rejoining need room above what the planner uses.
const BRAKING_ACCELERATION: f64 = 1.5;
const BRAKING_JERK: f64 = 3.0;

/// The share by which a limit that is rounded to three digits may exceed the URDF's.
const ROUNDING: f64 = 0.005;

/// A `joint_limits.yaml` that has been read.
pub(crate) struct LimitsFile<'a> {
    path: &'a Path,
    joints: BTreeMap<String, Planned>,
}

/// A cell that is about to be written.
pub(crate) struct Draft<'a> {
    pub name: &'a str,
    pub kinematic_only: bool,
    pub tip: Option<String>,
    pub joints: Vec<(JointTable, &'a UrdfJoint)>,
    pub locked: Vec<&'a UrdfJoint>,
    pub wiring: Wiring,
    /// Whether it has a `[geometry]` table.
    pub guards_body: bool,
    /// What the copy of its SRDF is called.
    pub srdf: Option<String>,
    /// Groups of links that are not kept apart.
    pub may_touch: Vec<Vec<String>>,
}

impl<'a> Draft<'a> {
    /// The joints that no drive moves are the `passive` ones.
    pub fn new(
        name: &'a str,
        description: &Description,
        urdf: &'a Urdf,
        limits: Option<&LimitsFile>,
        passive: &[String],
    ) -> Result<Self, CellError> {
        let (urdf_path, chosen) = (&description.urdf, description.joints.as_deref());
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
                    .filter(|joint| {
                        joint.mimics.is_none() && !passive.contains(&joint.name) && is_needed(joint)
                    })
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

        let (kinematic_only, wiring) = (description.kinematic_only, Wiring::default());
        let may_touch = description.may_touch.clone();
        Ok(Self {
            name,
            kinematic_only,
            tip: None,
            joints,
            locked,
            wiring,
            guards_body: false,
            srdf: None,
            may_touch,
        })
    }

    /// The names of the supervised joints.
    pub fn joint_names(&self) -> Vec<&'a str> {
        self.joints.iter().map(|(_, joint)| joint.name.as_str()).collect()
    }

    /// The YAML that would supply every missing limit, if any is missing, and the other ways on.
    pub fn missing_limits(&self) -> Option<String> {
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
        let accelerations = if yaml.contains("acceleration") { accelerations::WAYS_ON } else { "" };
        (!yaml.is_empty()).then(|| {
            format!(
                "required limits are missing (in a URDF, 0 means unknown), and none is guessed. Add the \
                 maker's figures, in SI units, to a joint_limits.yaml and pass it with --limits:\n\n\
                 joint_limits:{yaml}\n\n\
                 {accelerations}A joint that --joints leaves out needs no limits, and --kinematic-only needs no efforts."
            )
        })
    }
}

impl<'p> LimitsFile<'p> {
    /// Reads the file for the arm whose joints are the `chosen` ones, or any of the URDF's.
    pub fn read(path: &'p Path, urdf: &Urdf, chosen: Option<&[String]>) -> Result<Self, CellError> {
        let joints = moveit::parse(path, &read_text(path, MAX_SETTINGS_BYTES)?)?;
        // A description puts a prefix of the user's before the names in its own limits file.
        let names = || urdf.moving_joints().iter().map(|joint| joint.name.as_str());
        let prefixes =
            joints.keys().take(1).flat_map(|first| names().filter_map(move |name| name.strip_suffix(first)));
        let fits = |prefix: &&str| {
            joints.keys().all(|key| names().any(|name| name.strip_prefix(prefix) == Some(key)))
                && chosen.is_none_or(|chosen| chosen.iter().any(|name| name.starts_with(prefix)))
        };
        let prefixes: Vec<_> = prefixes.filter(fits).collect();
        let prefix = match prefixes[..] {
            [prefix] => prefix,
            [one, other, ..] if !prefixes.contains(&"") => {
                let problem =
                    format!("fits the joints of both `{one}` and `{other}`; choose one arm with --joints");
                return Err(CellError::new(path, problem));
            }
            _ => "",
        };
        Ok(Self {
            path,
            joints: joints.into_iter().map(|(name, it)| (format!("{prefix}{name}"), it)).collect(),
        })
    }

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
    let mut job =
        planned.limits.or(LimitsTable { lower: None, upper: None, ..LimitsTable::stated_by(joint) });
    // A limits file often repeats the hard range, which must not cancel the maker's soft limits.
    let [soft_lower, soft_upper] = joint.soft_limits;
    job.lower = job.lower.map(|lower| lower.max(soft_lower.unwrap_or(lower)));
    job.upper = job.upper.map(|upper| upper.min(soft_upper.unwrap_or(upper)));
    let hard = LimitsTable { jerk: braking(BRAKING_JERK, job.jerk, joint.jerk), ..LimitsTable::default() };
    let mut table =
        JointTable { name: joint.name.clone(), job, hard, effort: planned.effort, ..JointTable::default() };
    if let Some(acceleration) = job.acceleration {
        set_acceleration(&mut table, joint, acceleration);
    }
    table
}

/// Sets the job's acceleration, within the URDF's, and the hard one that goes with it.
pub(crate) fn set_acceleration(table: &mut JointTable, joint: &UrdfJoint, acceleration: f64) {
    table.job.acceleration = Some(acceleration.min(joint.acceleration.unwrap_or(acceleration)));
    table.hard.acceleration = braking(BRAKING_ACCELERATION, table.job.acceleration, joint.acceleration);
}

fn braking(factor: f64, job: Option<f64>, most: Option<f64>) -> Option<f64> {
    // Twelve digits keep 3 × 5.21 from being written as 15.629999999999999.
    let limit = rounded(factor * job?, 12);
    Some(limit.min(most.unwrap_or(limit)))
}

/// To so many significant digits.
pub(crate) fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}
