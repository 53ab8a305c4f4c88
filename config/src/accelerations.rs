//! Accelerations for the joints whose description has none, or only a placeholder.

use armwarden_dynamics::UrdfJoint;

use crate::Cell;
use crate::description::JointValues;
use crate::draft::{Draft, rounded, set_acceleration};
use crate::schema::JointTable;

/// What an error says where accelerations are missing.
pub(crate) const WAYS_ON: &str = "Instead of accelerations, --acceleration-time takes the seconds from rest to full \
    speed, and --acceleration-from-efforts derives them from the URDF's efforts and inertias.\n";

/// ROS 1's MoveIt Setup Assistant writes each acceleration as the speed over this many seconds.
const ASSISTANT_TIME: f64 = 5.0;
/// Gravity and braking may take this share of an effort limit. The rest is for the effort margin, friction, the rotors,
/// a light tool, and the forces that grow with speed.
const EFFORT_SHARE: f64 = 0.6;
/// No arm is taken to reach its full speed in fewer seconds. Efforts that would allow it are seldom real.
const SHORTEST_TIME: f64 = 0.2;
/// How many poses are searched for the one that takes the most effort.
const POSES: u32 = 1024;

/// Gives each joint the acceleration that its time says. Gives the notes, and the joints that are left to [`derive`].
/// Until then, those reach full speed in one second.
pub(crate) fn fill(draft: &mut Draft, times: &JointValues, from_efforts: bool) -> (Vec<String>, Vec<usize>) {
    let stated: Vec<_> = draft.joints.iter().filter_map(|(table, _)| table.job.acceleration).collect();
    let are_alike = stated.len() >= 3 && stated.iter().all(|&it| it == stated[0]);
    let (mut placeholders, mut to_derive) = (Vec::new(), Vec::new());
    for (index, (table, joint)) in draft.joints.iter_mut().enumerate() {
        let time =
            table.job.speed.zip(table.job.acceleration).map(|(speed, acceleration)| speed / acceleration);
        let is_placeholder = time.is_some_and(|time| are_alike || (time / ASSISTANT_TIME - 1.0).abs() < 1e-3);
        let is_unknown = time.is_none() || is_placeholder;
        if is_placeholder && times.named[index].is_none() {
            placeholders.push(joint.name.as_str());
        }
        if let Some(time) = times.named[index].or(times.others.filter(|_| is_unknown)) {
            set_time(table, joint, time);
        } else if is_unknown && from_efforts {
            set_time(table, joint, 1.0);
            to_derive.push(index);
        }
    }
    let sign = if are_alike {
        "all joints have the same"
    } else {
        "each is a fifth of the speed, as MoveIt's Setup Assistant writes it"
    };
    let outcome = if from_efforts || times.others.is_some() {
        "They are REPLACED. To keep one, give its own time as JOINT=SECONDS"
    } else {
        "They set the length of every stop. To replace them, give --acceleration-time or --acceleration-from-efforts"
    };
    let note = format!(
        "the accelerations of {} look like placeholders, since {sign}. {outcome}",
        placeholders.join(", ")
    );
    (Vec::from_iter((!placeholders.is_empty()).then_some(note)), to_derive)
}

fn set_time(table: &mut JointTable, joint: &UrdfJoint, seconds: f64) {
    if let Some(speed) = table.job.speed {
        set_acceleration(table, joint, rounded(speed / seconds, 4));
    }
}

/// Gives these `joints` one time to reach full speed: the shortest for which, in every pose, all joints together can
/// brake at their hard limits within their share of the efforts. In the `arm`, that time is one second.
pub(crate) fn derive(draft: &mut Draft, arm: &Cell, joints: &[usize]) -> Result<Option<String>, String> {
    if joints.is_empty() {
        return Ok(None);
    }
    let (mut seconds, mut weakest) = (SHORTEST_TIME, None);
    for pose in (0..POSES).map(|step| arm.spread_pose(step)) {
        let (mass, gravity) = (arm.model.mass_matrix(&pose), arm.model.gravity(&pose));
        for (j, joint) in arm.joints.iter().enumerate() {
            let braking = |is_derived| {
                let others = arm.joints.iter().enumerate().filter(|(k, _)| joints.contains(k) == is_derived);
                others.map(|(k, other)| mass[(j, k)].abs() * other.hard.acceleration).sum::<f64>()
            };
            let (taken, usable) = (gravity[j].abs() + braking(false), EFFORT_SHARE * joint.effort);
            if taken >= usable {
                return Err(format!(
                    "no acceleration follows from the efforts: in some poses {} needs {taken:.1} {} of its {} without any; \
                     check its effort and the masses, or give --acceleration-time",
                    joint.name,
                    joint.effort_unit(),
                    joint.effort
                ));
            }
            if braking(true) > seconds * (usable - taken) {
                (seconds, weakest) = (braking(true) / (usable - taken), Some(&joint.name));
            }
        }
    }
    for &index in joints {
        let (table, joint) = &mut draft.joints[index];
        set_time(table, joint, seconds);
    }
    Ok(Some(match weakest {
        Some(name) => format!(
            "the derived accelerations reach full speed in {seconds:.2} s, which the effort of {name} allows with no \
             payload. Give the planner the same"
        ),
        None => format!(
            "the derived accelerations reach full speed in {seconds} s. The efforts would allow more, so check that they \
             are real. Give the planner the same accelerations"
        ),
    }))
}
