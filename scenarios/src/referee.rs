//! Judges what really happened to the simulated arm. It shares no code with the guard.

use std::fmt;

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::geometry::Obstacle;
use rapier3d_f64::prelude::{Pose, Vector};
use serde::Serialize;

use crate::surroundings::{Poses, Surroundings};

/// A servo's ripple, as a share of the speed. It counts only where a cell plans up to its hard speed.
const RIPPLE: f64 = 0.02;
/// How far, in rad or m, a joint may sink with neither torque nor brake before it has fallen.
const FALL: f64 = 0.001;

/// The seconds over which a jerk is measured. Over fewer, friction and the servo's steps would drown it.
const JERK_SPAN: f64 = 0.02;

/// The first thing that made a run unsafe.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breach {
    /// Simulated seconds.
    pub t: f64,
    /// The joint's name.
    pub joint: String,
    /// `position`, `speed`, `effort`, `fall`, `zone`, `self-collision` or `tool speed`.
    pub what: &'static str,
    /// What the arm did.
    pub value: f64,
    /// What it may do.
    pub limit: f64,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { t, joint, what, value, limit } = self;
        write!(f, "at {t:.3} s {joint} broke its {what} limit: {value:.4} against {limit:.4}")
    }
}

/// What the referee saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Ruling {
    /// None if the run was safe.
    pub breach: Option<Breach>,
    /// The greatest share of a hard speed limit that a joint reached.
    pub peak_speed: f64,
    /// The greatest share of an effort limit that a drive was asked for.
    pub peak_effort: f64,
    /// The greatest share of a hard jerk limit that a joint had. It is not ruled on.
    pub peak_jerk: f64,
    /// The greatest share of a limit on its speed that the tool reached.
    pub peak_tool_speed: f64,
    /// The nearest that a joint came to an end of its range, in rad or m, if any has one.
    pub least_room: Option<f64>,
    /// The narrowest gap between a link and a zone, if the cell has any.
    pub least_clearance_m: Option<f64>,
}

/// One joint's true state.
pub(crate) struct Truth {
    pub q: f64,
    pub v: f64,
    /// What its servo asked for, before saturation.
    pub effort: f64,
    /// It has torque or a closed brake.
    pub held: bool,
}

pub(crate) struct Referee {
    ruling: Ruling,
    /// Where each joint was last held.
    held_at: Vec<f64>,
    /// Each joint's speed at the last two times that its jerk was measured, the later first.
    speeds: Vec<[(f64, f64); 2]>,
    /// With each load.
    surroundings: Vec<Surroundings>,
    /// Where the tool was, and when.
    tool: Option<(Vector, f64)>,
}

impl Referee {
    pub fn new(cell: &Cell, start: &[f64]) -> Self {
        Self {
            ruling: Ruling::default(),
            held_at: start[..cell.joints.len()].to_vec(),
            speeds: vec![[(0.0, 0.0), (0.0, -JERK_SPAN)]; cell.joints.len()],
            surroundings: cell
                .geometry
                .iter()
                .flat_map(|it| (0..=cell.parts.len()).map(|load| Surroundings::new(it, load)))
                .collect(),
            tool: None,
        }
    }

    pub fn watch_body(&mut self, t: f64, cell: &Cell, load: usize, poses: Poses) {
        let Some((surroundings, geometry)) = self.surroundings.get(load).zip(cell.geometry.as_ref()) else {
            return;
        };
        let ruling = &mut self.ruling;
        let mut rule = |joint: usize, what, value, limit| {
            ruling.breach.get_or_insert_with(|| Breach {
                t,
                joint: cell.joints[joint].name.clone(),
                what,
                value,
                limit,
            });
        };
        if let Some(gap) = surroundings.nearest(poses, ruling.least_clearance_m.unwrap_or(f64::MAX)) {
            ruling.least_clearance_m = Some(gap.metres);
            let what = if matches!(gap.obstacle, Obstacle::Zone(_)) { "zone" } else { "self-collision" };
            if gap.metres <= 0.0 {
                rule(gap.joint, what, gap.metres, 0.0);
            }
        }
        let Some(joint) = cell.tool.joint() else { return };
        let tool = (poses(joint) * Pose::from(cell.tool.pose())).translation;
        if let Some((before, then)) = self.tool.replace((tool, t)) {
            let (speed, limit) =
                (tool.distance(before) / (t - then), geometry.speeds[0].min(surroundings.speed_limit(tool)));
            ruling.peak_tool_speed = ruling.peak_tool_speed.max(speed / limit);
            if speed > limit * (1.0 + RIPPLE) {
                rule(joint, "tool speed", speed, limit);
            }
        }
    }

    pub fn watch(&mut self, t: f64, index: usize, joint: &Joint, truth: &Truth) {
        if truth.held {
            self.held_at[index] = truth.q;
        }
        let ruling = &mut self.ruling;
        ruling.peak_speed = ruling.peak_speed.max(truth.v.abs() / joint.hard.speed);
        ruling.peak_effort = ruling.peak_effort.max(truth.effort.abs() / joint.effort);
        let room = (truth.q - joint.hard.lower).min(joint.hard.upper - truth.q);
        if room < ruling.least_room.unwrap_or(f64::INFINITY) {
            ruling.least_room = Some(room);
        }
        let [(last, then), (first, start)] = self.speeds[index];
        if t - then > JERK_SPAN - 1e-9 {
            let jerk = 2.0 * ((truth.v - last) / (t - then) - (last - first) / (then - start)) / (t - start);
            ruling.peak_jerk = ruling.peak_jerk.max(jerk.abs() / joint.hard.jerk);
            self.speeds[index] = [(truth.v, t), (last, then)];
        }

        let speed_limit = joint.hard.speed.max(joint.job.speed * (1.0 + RIPPLE));
        let sunk = (truth.q - self.held_at[index]).abs();
        let checks = [
            ("position", truth.q >= joint.hard.lower, truth.q, joint.hard.lower),
            ("position", truth.q <= joint.hard.upper, truth.q, joint.hard.upper),
            ("speed", truth.v.abs() <= speed_limit, truth.v.abs(), speed_limit),
            ("effort", truth.effort.abs() <= joint.effort, truth.effort.abs(), joint.effort),
            ("fall", sunk <= FALL, sunk, FALL),
        ];
        if let (None, Some((what, _, value, limit))) =
            (&ruling.breach, checks.into_iter().find(|check| !check.1))
        {
            ruling.breach = Some(Breach { t, joint: joint.name.clone(), what, value, limit });
        }
    }

    pub fn ruling(&self) -> &Ruling {
        &self.ruling
    }
}
