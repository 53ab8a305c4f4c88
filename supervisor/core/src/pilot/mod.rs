//! What a planner's targets mean to the guard, in each mode.

mod compliance;
mod integral;

use armwarden_canbridge::family::DriveMode;
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

use self::compliance::Compliance;
use self::integral::Integral;
use crate::Scale;
use crate::actuation::{Forecast, Targets};
use crate::guard::{Guard, Rules, Verdict};

/// What the pilot works with.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub cell: &'a Cell,
    pub rules: &'a Rules,
    pub forecast: &'a Forecast,
}

/// Each cycle, give it the targets that are due with [`judge`](Self::judge), and then call [`follow`](Self::follow).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pilot {
    integral: Integral,
    compliance: Compliance,
    asked: Option<Targets>,
}

impl Pilot {
    /// For a stream that begins at `pose`.
    pub fn at(pose: Joints) -> Self {
        Self { integral: Integral::at(pose), ..Self::default() }
    }

    /// The verdict on the planner's next targets, and the pose that they stand for.
    pub fn judge(&mut self, scene: Scene, guard: &mut Guard, targets: &Targets) -> (Verdict, Joints) {
        let Scene { cell, rules, .. } = scene;
        let (verdict, q) = match cell.drives.mode {
            DriveMode::Cst | DriveMode::Mit => return self.compliance.judge(scene, guard, targets),
            DriveMode::Csv => {
                let speed =
                    |j: usize| cell.joints.get(j).map_or(0.0, |joint| joint.drive.speed(targets[j].speed));
                let next = self.integral.after(std::array::from_fn(speed), rules.dt());
                let verdict = guard.examine(rules, next.q);
                self.integral = if guard.believes_latest() { next } else { self.integral.skipped() };
                (verdict, next.q)
            }
            DriveMode::Csp | DriveMode::Ip => {
                let q = positions(cell, targets, &guard.motion().map(|motion| motion.q));
                (guard.examine(rules, q), q)
            }
        };
        if verdict.violation.is_none() {
            self.asked = Some(*targets);
        }
        (verdict, q)
    }

    /// Go one cycle with the planner: its targets if they are good, else its last good motion.
    pub fn follow(&mut self, scene: Scene, guard: &mut Guard) {
        if scene.cell.drives.mode.is_compliant() {
            self.asked = self.compliance.follow(scene, guard);
        } else {
            guard.follow(scene.rules);
        }
    }

    /// See [`Stride::asked`](crate::actuation::Stride::asked).
    pub fn asked(&self) -> Option<&Targets> {
        self.asked.as_ref()
    }

    /// Whether the planner could fall silent now, and leave no move unfinished.
    pub fn rests(&self, scene: Scene, guard: &Guard) -> bool {
        if scene.cell.drives.mode.is_compliant() {
            self.compliance.rests(scene)
        } else {
            guard.planner_rests(scene.rules)
        }
    }
}

/// The positions in `targets`, on the turns of the drives' counters that are `near` some pose.
pub(crate) fn positions(cell: &Cell, targets: &Targets, near: &Joints) -> Joints {
    std::array::from_fn(|j| {
        cell.joints.get(j).map_or(0.0, |joint| joint.drive.position(targets[j].position, near[j]))
    })
}
