//! What the evidence says is wrong with the arm.

use armwarden_dynamics::MAX_JOINTS;
use serde::{Deserialize, Serialize};

use crate::CellSettings;
use crate::cause::joint_name;

/// Some joints, one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JointSet(pub u16);

impl JointSet {
    /// Those that pass `test`.
    pub fn of(test: impl Fn(usize) -> bool) -> Self {
        Self((0..MAX_JOINTS).filter(|&j| test(j)).fold(0, |set, j| set | 1 << j))
    }

    /// Whether `joint` is one of them.
    pub fn has(self, joint: usize) -> bool {
        self.0.unbounded_shr(joint as u32) & 1 == 1
    }

    /// In order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..MAX_JOINTS).filter(move |&j| self.has(j))
    }
}

/// What a mismatch looks like.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Likely {
    /// A report that does not come from the arm's motion.
    ForgedSensor,
    /// Something pushes on a link, with this many N.
    Contact(f64),
    /// The tool carries this many kg more than it should.
    ChangedLoad(f64),
    /// One joint needs an effort of its own.
    FailingDrive,
    /// The evidence fits several of those, or none.
    CannotTell,
}

impl Likely {
    /// A short name that scripts can match.
    pub fn name(self) -> &'static str {
        match self {
            Self::ForgedSensor => "forged-sensor",
            Self::Contact(_) => "contact",
            Self::ChangedLoad(_) => "changed-load",
            Self::FailingDrive => "failing-drive",
            Self::CannotTell => "cannot-tell",
        }
    }
}

/// The likely cause of a mismatch, and the signals that show it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The cause.
    pub likely: Likely,
    /// The joints whose position is not to be believed.
    pub position: JointSet,
    /// The same for their speed.
    pub speed: JointSet,
    /// Those whose effort is off; for a contact or a load, the joint of the link that bears it.
    pub effort: JointSet,
}

impl Diagnosis {
    /// Each joint and signal that it names.
    pub fn signals(&self) -> impl Iterator<Item = (usize, &'static str)> {
        let sets = [(self.position, "position"), (self.speed, "speed"), (self.effort, "effort")];
        (0..MAX_JOINTS).flat_map(move |j| {
            sets.into_iter().filter(move |(set, _)| set.has(j)).map(move |(_, signal)| (j, signal))
        })
    }

    /// In plain words.
    pub fn describe(&self, cell: &CellSettings) -> String {
        let of_joint = |j: usize| {
            let signals: Vec<_> =
                self.signals().filter(|&(joint, _)| joint == j).map(|(_, signal)| signal).collect();
            (!signals.is_empty()).then(|| format!("the {} of {}", signals.join(" and "), joint_name(cell, j)))
        };
        let signals = (0..MAX_JOINTS).filter_map(of_joint).collect::<Vec<_>>().join("; ");
        let joint = self.effort.iter().next();
        match self.likely {
            Likely::ForgedSensor => format!("it looks like a forged or broken sensor: {signals}"),
            Likely::Contact(force) => {
                format!("it looks like a contact of {force:.0} N on {}", cell.body_name(joint))
            }
            Likely::ChangedLoad(mass) => format!("it looks like a changed load: {mass:+.1} kg on the tool"),
            Likely::FailingDrive => format!("it looks like a failing drive: {signals}"),
            Likely::CannotTell => format!("the cause cannot be told; it shows in {signals}"),
        }
    }
}
