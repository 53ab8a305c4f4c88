//! Notices a log that is in degrees and does not say so.

use std::f64::consts::TAU;

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::{JointKind, Joints};
use armwarden_tables::Sample;

/// How far a log in degrees may be off its limits and still be one, for its rounding and its noise.
const SLACK: f64 = 1.0;

#[derive(Default)]
pub struct Degrees {
    last: Option<(f64, Joints)>,
    /// The first line, joint and value that are a whole turn beyond the range as radians.
    absurd: Option<(u64, usize, f64)>,
    /// Something does not fit the arm as degrees either, as the jump of an attack does not.
    is_ruled_out: bool,
}

impl Degrees {
    pub fn see(&mut self, cell: &Cell, sample: &Sample) {
        let Some(q) = sample.command.or(sample.position) else { return };
        let (then, before) = self.last.replace((sample.t, q)).unwrap_or((sample.t, q));
        for (j, Joint { hard, .. }) in
            cell.joints.iter().enumerate().filter(|(_, it)| it.kind == JointKind::Revolute)
        {
            let is_within = |value: f64, room: f64| (hard.lower - room..=hard.upper + room).contains(&value);
            let longest_step = SLACK + 2.0 * hard.speed.to_degrees() * (sample.t - then);
            self.is_ruled_out |=
                !is_within(q[j].to_radians(), SLACK.to_radians()) || (q[j] - before[j]).abs() > longest_step;
            self.absurd = self.absurd.or((!is_within(q[j], TAU)).then_some((sample.line, j, q[j])));
        }
    }

    /// Once all is seen: the place and the cause, if the log is in degrees.
    pub fn complaint(&self, cell: &Cell) -> Option<String> {
        let (line, j, value) = self.absurd.filter(|_| !self.is_ruled_out)?;
        let name = &cell.joints[j].name;
        Some(format!(
            "line {line}: {name} is at {value}, and the whole log fits the arm only as degrees; convert it to rad"
        ))
    }
}
