//! The supervised joints and their drives.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use armwarden_canbridge::family::DriveMode;
use armwarden_dynamics::{JointKind, MAX_JOINTS, Urdf, UrdfJoint};

use crate::error::suggest;
use crate::key::{ANY, Fault, Key, POSITIVE};
use crate::limits::{self, Required};
use crate::profiles::Make;
use crate::schema::{CellFile, DriveTable, JointTable};
use crate::settings::{self, Settings};
use crate::spring;
use crate::{Drive, Joint};

/// The most counts that a CiA 402 position or velocity holds.
const MAX_COUNTS: f64 = i32::MAX as f64;

/// The URDF's moving joint of that name, or else what to tell the user.
pub(crate) fn find<'a>(urdf: &'a Urdf, name: &str) -> Result<&'a UrdfJoint, String> {
    urdf.moving_joints().iter().find(|joint| joint.name == name).ok_or_else(|| {
        let known = urdf.moving_joints().iter().map(|joint| joint.name.as_str());
        format!("the URDF has no moving joint {name:?}; {}", suggest(name, known))
    })
}

/// Validates every `[[joint]]`.
pub(crate) fn joints(
    file: &CellFile,
    urdf: &Urdf,
    settings: &Settings,
    makes: &[Make],
) -> Result<Vec<Joint>, Fault> {
    let (all, count) = (Key::top("joint"), file.joint.len());
    if !(1..=MAX_JOINTS).contains(&count) {
        let problem = format!("a cell has 1 to {MAX_JOINTS} [[joint]] tables, and this one has {count}");
        return Err(all.key(MAX_JOINTS).fault(problem));
    }
    let stated = (0..count).map(|index| stated(file, index, urdf)).collect::<Result<Vec<_>, _>>()?;
    require_limits(file, &stated)?;

    let mut joints = Vec::<Joint>::new();
    for (index, (table, stated)) in file.joint.iter().zip(stated).enumerate() {
        let named = |fault: Fault| fault.key.fault(format!("{}: {}", table.name, fault.message));
        let joint = joint(index, table, stated, settings, &makes[index]).map_err(named)?;
        let node = joint.drive.node;
        let twin = joints.iter().find(|other| other.drive.node == node).map(|other| other.name.as_str());
        if let Some(owner) = twin.or((node == settings.drives.supervisor_node).then_some("the supervisor")) {
            let problem = format!("node {node} belongs to {owner}; give it a `drive.node` of its own");
            return Err(named(all.key(index).key("drive").key("node").fault(problem)));
        }
        joints.push(joint);
    }
    Ok(joints)
}

/// What the URDF states about the joint at `index`.
fn stated<'a>(file: &CellFile, index: usize, urdf: &'a Urdf) -> Result<&'a UrdfJoint, Fault> {
    let at = Key::top("joint").key(index).key("name");
    let name = at.name(&file.joint[index].name)?;
    let joint = find(urdf, &name).map_err(|problem| at.fault(problem))?;
    if file.joint[..index].iter().any(|other| other.name == name) {
        return Err(at.fault(format!("{name} is listed twice; remove one")));
    }
    if joint.mimics.is_some() {
        return Err(at.fault(format!("{name} mimics another joint and has no drive; leave it out")));
    }
    Ok(joint)
}

/// Names every missing limit at once.
fn require_limits(file: &CellFile, stated: &[&UrdfJoint]) -> Result<(), Fault> {
    let keys = |limit| match limit {
        Required::Range => "`hard.lower` and `hard.upper`",
        Required::Speed => "`job.speed`",
        Required::Acceleration => "`job.acceleration`",
        Required::Effort => "`effort`",
    };
    let (mut first, mut lines) = (None, String::new());
    for (index, (table, stated)) in file.joint.iter().zip(stated).enumerate() {
        let lacking: Vec<_> =
            limits::lacking(table, stated, file.robot.kinematic_only).into_iter().map(keys).collect();
        if !lacking.is_empty() {
            first.get_or_insert(index);
            lines += &format!("\n  {}: {}", table.name, lacking.join(", "));
        }
    }
    let problem = "neither the URDF (where 0 means unknown) nor the cell gives these limits; add them";
    first.map_or(Ok(()), |index| Err(Key::top("joint").key(index).fault(format!("{problem}:{lines}"))))
}

fn joint(
    index: usize,
    table: &JointTable,
    stated: &UrdfJoint,
    settings: &Settings,
    make: &Make,
) -> Result<Joint, Fault> {
    let at = Key::top("joint").key(index);
    let (hard, job) = limits::motion(&at, table, stated, settings.ramp_time)?;
    let effort = limits::effort(&at, table, stated)?;
    let (at_home, at) = (at.key("home"), at.key("drive"));
    let drive = drive(&at, &table.drive, index, stated.kind, effort, settings, make)?;
    let drive = match settings.drives.mode {
        DriveMode::Mit => spring::sprung(&at, &table.drive, drive, stated.kind, &hard, effort)?,
        _ => spring::refuse(&at, &table.drive).map(|()| drive)?,
    };

    let ends = [hard.lower, hard.upper, job.lower, job.upper].into_iter().filter(|end| end.is_finite());
    let positions = ends.map(|end| end * drive.counts_per_unit + f64::from(drive.zero_counts));
    let counts = positions
        .chain([hard.speed * drive.counts_per_unit / drive.speed_unit])
        .map(f64::abs)
        .fold(0.0, f64::max);
    if counts > MAX_COUNTS {
        return Err(at.key(resolution_key(stated.kind)).fault(format!(
            "its range or speed reaches {counts:.0} counts, and a drive's 32 bits hold {MAX_COUNTS}; \
             scale the drive's position unit down, or narrow the limits"
        )));
    }
    if 2.0 * (drive.following_error + drive.position_uncertainty) >= hard.upper - hard.lower {
        let problem = "keeping `drive.following-error` away from both ends leaves it no range; reduce that";
        return Err(at.key("following-error").fault(problem));
    }
    let joint = Joint {
        name: table.name.clone(),
        kind: stated.kind,
        hard,
        job,
        effort,
        stiffness: f64::INFINITY,
        home: None,
        drive,
    };
    let reason = "it lies in the job's range, and the following error away from each hard limit";
    let home = at_home.optional(table.home, resting_range(&joint)).map_err(|fault| fault.because(reason))?;
    Ok(Joint { home, ..joint })
}

/// The positions to which a joint may be sent.
pub(crate) fn resting_range(Joint { job, hard, drive, .. }: &Joint) -> RangeInclusive<f64> {
    let margin = drive.following_error + drive.position_uncertainty;
    let lower = job.lower.max(hard.lower + margin).max(*ANY.start());
    lower..=job.upper.min(hard.upper - margin).min(*ANY.end())
}

fn drive(
    at: &Key,
    table: &DriveTable,
    index: usize,
    kind: JointKind,
    effort: f64,
    settings: &Settings,
    make: &Make,
) -> Result<Drive, Fault> {
    // Without an effort limit no torque is judged, and any finite scale will do.
    let rated_effort = if effort.is_finite() { effort / 2.0 } else { 1000.0 };
    let lag_ms = table.lag_ms.unwrap_or(3.0 * settings.cycle.as_nanos() as f64 / 1e6 + 8.0);
    let whole_counts = i32::MIN.into()..=i32::MAX.into();
    let brake_time = table.brake_time_ms.map(|time| at.key("brake-time-ms").millis(time, 1.0..=5000.0));
    Ok(Drive {
        node: settings::node(&at.key("node"), table.node.unwrap_or(index as i64 + 1))?,
        counts_per_unit: counts_per_unit(at, table, kind)?,
        speed_unit: make.speed_unit.unwrap_or(1.0),
        zero_counts: at.key("zero-counts").within(table.zero_counts.unwrap_or(0), whole_counts)? as i32,
        rated_effort: at.key("rated-effort").optional(table.rated_effort, POSITIVE)?.unwrap_or(rated_effort),
        lag: at.key("lag-ms").millis(lag_ms, 0.0..=500.0)?,
        following_error: at
            .key("following-error")
            .within(table.following_error.unwrap_or(default_following_error(kind)), 1e-6..=1.0)?,
        position_uncertainty: at
            .key("position-uncertainty")
            .within(table.position_uncertainty.unwrap_or(0.0), 0.0..=1.0)?,
        brake_time: brake_time.transpose()?,
        spring: None,
    })
}

pub(crate) fn default_following_error(kind: JointKind) -> f64 {
    match kind {
        JointKind::Revolute => 0.01,
        JointKind::Prismatic => 0.002,
    }
}

/// The key that gives a drive's resolution.
pub fn resolution_key(kind: JointKind) -> &'static str {
    match kind {
        JointKind::Revolute => "counts-per-turn",
        JointKind::Prismatic => "counts-per-metre",
    }
}

/// 0.001 degree or 1 µm a count.
pub fn default_resolution(kind: JointKind) -> f64 {
    match kind {
        JointKind::Revolute => 360_000.0,
        JointKind::Prismatic => 1_000_000.0,
    }
}

fn counts_per_unit(at: &Key, table: &DriveTable, kind: JointKind) -> Result<f64, Fault> {
    let (counts, misplaced, units) = match kind {
        JointKind::Revolute => (table.counts_per_turn, table.counts_per_metre, TAU),
        JointKind::Prismatic => (table.counts_per_metre, table.counts_per_turn, 1.0),
    };
    let key = resolution_key(kind);
    if misplaced.is_some() {
        return Err(at.fault(format!("the resolution of this kind of joint is given as `drive.{key}`")));
    }
    let counts = counts.unwrap_or(default_resolution(kind));
    at.key(key)
        .within(counts.abs(), 1000.0..=1e12)
        .map_err(|fault| fault.because("its sign is the direction"))?;
    Ok(counts / units)
}
