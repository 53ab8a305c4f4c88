//! What is valid in a cell, and still worth telling the integrator.

use std::array;

use armwarden_dynamics::Joints;

use crate::Residual;
use crate::{Cell, Joint};

/// How many poses are searched for the greatest gravity load.
const POSES: u32 = 4096;

/// Whether a note applies to a joint, and what it says after the names of such joints.
type JointNote = (fn(&Joint) -> bool, &'static str);

const JOINT_NOTES: [JointNote; 6] = [
    (
        |joint| joint.job.speed >= joint.hard.speed,
        "no room between the job's speed and the hard one, so the arm cannot rejoin a planner at full speed",
    ),
    (
        |joint| joint.job.acceleration >= joint.hard.acceleration,
        "no room between the job's acceleration and the hard one, so the arm brakes no harder than the planner",
    ),
    (
        |joint| joint.job.jerk.is_finite() && joint.job.jerk >= joint.hard.jerk,
        "no room between the job's jerk and the hard one, so braking builds up no faster than the planner's",
    ),
    (
        |Joint { job, hard, drive, .. }| {
            job.lower < hard.lower + drive.following_error || job.upper > hard.upper - drive.following_error
        },
        "the job's range ends within the following error of a hard limit, so the joint stops that much short of it",
    ),
    (|joint| joint.job.jerk.is_infinite(), "there is no job jerk, so the planner's jerk is not judged"),
    (|joint| joint.drive.brake_time.is_none(), "there is no brake time, so torque is kept on in every stop"),
];

impl Cell {
    /// Whether a job's thresholds are in force, in words.
    pub fn job_note(&self) -> String {
        match &self.job {
            Some(job) => format!("job thresholds from {} runs: only their motions are legal", job.runs),
            None => "no job thresholds: any motion within the limits is legal (see `armwarden learn --job`)"
                .into(),
        }
    }

    /// Whether the feedback is checked against a learned model, in words.
    pub fn model_note(&self) -> String {
        let Some(model) = self.learned.as_ref().filter(|model| model.checks_every(model.period)) else {
            return "no model check: feedback is held only to the following error (see `armwarden learn`)"
                .into();
        };
        if !self.checks_model() {
            return format!(
                "NO model check in `run`, since the logs had a sample every {:.1} ms, which is not `cycle-ms`; `verify` checks logs like those",
                1e3 * model.period
            );
        }
        let efforts = if model.has_band(Residual::Effort) { "with" } else { "WITHOUT" };
        let commands = if model.has_band(Residual::Position) { "with" } else { "WITHOUT" };
        format!(
            "feedback is checked against a model from {:.0} s of logs, {efforts} torques and {commands} commands",
            model.seconds
        )
    }

    /// Plain sentences about what this cell has no room for, or does otherwise than one might think.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.kinematic_only {
            notes.extend(self.overloads());
        }
        notes.extend(self.held_back());
        let mode = self.drives.mode;
        if self.planner.access.layout.as_ref().is_some_and(|layout| !layout.streams(mode)) {
            notes.push(format!(
                "No RPDO under [planner] has the target of {mode}: the master must map it, or nothing moves."
            ));
        }
        for (applies, note) in JOINT_NOTES {
            let joints = self.joints.iter().filter(|joint| applies(joint));
            let names: Vec<_> = joints.map(|joint| joint.name.as_str()).collect();
            match names.len() {
                0 => {}
                count if count == self.joints.len() => notes.push(format!("Every joint: {note}.")),
                _ => notes.push(format!("{}: {note}.", names.join(", "))),
            }
        }
        let mapped = self.planner.access.layout.iter().flat_map(|layout| layout.used());
        let blank =
            mapped.flat_map(|(slot, it)| it.entries.iter().filter(move |entry| !entry.is_served(slot.0)));
        let blank: Vec<_> = blank.map(|entry| entry.object().to_string()).collect();
        if !blank.is_empty() {
            notes.push(format!(
                "The planner's PDOs carry 0 for {}; an SDO read gives the drive's value.",
                blank.join(", ")
            ));
        }
        if !self.parts.is_empty() && !self.checks_model() {
            notes.push(
                "With no learned model, a pick cannot be confirmed, so every stop is checked for every part."
                    .into(),
            );
        }
        notes
    }

    /// The most effort that gravity takes of each joint, anywhere in the job's range.
    pub(crate) fn gravity_peaks(&self) -> Joints {
        let loads = (0..POSES).map(|step| self.model.gravity(&self.spread_pose(step)));
        loads.fold(Joints::default(), |peaks, load| array::from_fn(|i| peaks[i].max(load[i].abs())))
    }

    /// The joints that gravity alone overloads somewhere in the job's range.
    fn overloads(&self) -> impl Iterator<Item = String> {
        self.joints.iter().zip(self.gravity_peaks()).filter_map(|(joint, peak)| {
            let (usable, unit) = (joint.effort * (1.0 - self.guard.effort_margin), joint.effort_unit());
            (peak > usable).then(|| {
                format!(
                    "{}: gravity alone takes up to {peak:.1} {unit} of the {usable:.1} {unit} that may be used, \
                     so some poses in the job's range will be refused.",
                    joint.name
                )
            })
        })
    }
}
