//! Keeps what is aimed at within the job's range, and short of zones and other links.
//!
//! The kernel would stop the arm too, but at its very margin, where the arm can only creep away again.

use armwarden_dynamics::geometry::{Clearance, Obstacle, Scope};
use armwarden_dynamics::{IndexSet, Joints, Motion, Motions, per_joint};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::Rules;

/// The margin that is kept, as a multiple of the kernel's for an arm at speed.
const MARGIN: f64 = 1.25;
/// The aim moves at up to this many times the job's speed, so that it does not step over an obstacle.
const SPEED: f64 = 4.0;
/// The least share of such a step that is tried.
const LEAST_STRIDE: f64 = 1.0 / 64.0;
/// Any more keep the arm from coming nearer than it began.
const MOST_CLOSE_PAIRS: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Standoff {
    /// The last pose that was aimed at, and its least clearance beyond the margin, up to zero.
    pose: Joints,
    clearance: f64,
    /// The share of a step to try when the whole is blocked.
    stride: f64,
    /// The switched zones that are on.
    zones: IndexSet,
    /// The pairs of bodies that began within their margin, as a wrist's may always be. The kernel alone keeps those apart.
    close: ArrayVec<(usize, Obstacle), MOST_CLOSE_PAIRS>,
}

impl Standoff {
    pub fn at(rules: &Rules, pose: &Joints) -> Self {
        Self::among(rules, IndexSet::default(), pose)
    }

    fn among(rules: &Rules, zones: IndexSet, pose: &Joints) -> Self {
        let mut standoff = Self { pose: *pose, clearance: 0.0, stride: 0.5, zones, close: ArrayVec::new() };
        each_within_margin(rules, zones, pose, &mut |found| {
            if found.obstacle.zone().is_empty() {
                _ = standoff.close.try_push((found.body, found.obstacle));
            }
        });
        Self { clearance: standoff.clearance(rules, pose), ..standoff }
    }

    fn clearance(&self, rules: &Rules, pose: &Joints) -> f64 {
        let counts = |it: &Clearance| !self.close.contains(&(it.body, it.obstacle));
        nearest(rules, self.zones, pose, counts).map_or(0.0, |it| it.metres)
    }

    /// Keep short of these `zones` too. What was aimed at may be in a new one, so go on from the pose that was `sent`.
    pub fn switch(&mut self, rules: &Rules, zones: IndexSet, sent: &Joints) {
        if zones != self.zones {
            *self = Self::among(
                rules,
                zones,
                if zones.without(self.zones).is_empty() { &self.pose } else { sent },
            );
        }
    }

    /// `wanted`, or rest on the way there.
    pub fn step(&mut self, rules: &Rules, wanted: &Motions) -> Motions {
        let (joints, from) = (&rules.kernel.joints, self.pose);
        let wanted = per_joint(izip!(joints, wanted, from).map(|(joint, wanted, from)| {
            let q = wanted.q.max(joint.job.lower.min(from)).min(joint.job.upper.max(from));
            if q == wanted.q { *wanted } else { Motion::rest(q) }
        }));
        let longest = izip!(joints, wanted, from)
            .map(|(joint, to, from)| SPEED * joint.job.speed * rules.kernel.cycle / (to.q - from).abs());
        let has_body = rules.kernel.workspace.collision.iter().any(Option::is_some);
        let share = if has_body { longest.fold(1.0, f64::min) } else { 1.0 };
        if self.advance(rules, &wanted, share) {
            self.stride = 0.5;
            if share == 1.0 {
                return wanted;
            }
        } else if !self.advance(rules, &wanted, share * self.stride) {
            self.stride = (0.5 * self.stride).max(LEAST_STRIDE);
        }
        self.pose.map(Motion::rest)
    }

    /// Go this `share` of the way to `wanted`, unless that is too near to something and nearer than now.
    fn advance(&mut self, rules: &Rules, wanted: &Motions, share: f64) -> bool {
        let pose = std::array::from_fn(|j| wanted[j].q + (1.0 - share) * (self.pose[j] - wanted[j].q));
        let clearance = if pose == self.pose { self.clearance } else { self.clearance(rules, &pose) };
        let is_free = clearance >= self.clearance;
        if is_free {
            (self.pose, self.clearance) = (pose, clearance);
        }
        is_free
    }
}

/// The least clearance at `pose` that is within the margin and `counts`, with these zones `switched_on`.
pub(crate) fn nearest(
    rules: &Rules,
    switched_on: IndexSet,
    pose: &Joints,
    counts: impl Fn(&Clearance) -> bool,
) -> Option<Clearance> {
    let mut least = None;
    each_within_margin(rules, switched_on, pose, &mut |found| {
        if counts(&found) && least.is_none_or(|least| found < least) {
            least = Some(found);
        }
    });
    least
}

fn each_within_margin(rules: &Rules, switched_on: IndexSet, pose: &Joints, visit: &mut dyn FnMut(Clearance)) {
    let settings = &rules.kernel;
    let models = settings
        .workspace
        .collision
        .iter()
        .enumerate()
        .filter(|(load, _)| *load == 0 || rules.loads.has(*load));
    for model in models.filter_map(|(_, model)| model.as_ref()) {
        let margins = per_joint(
            settings.joints.iter().map(|joint| MARGIN * settings.tracking_error(joint, joint.job.speed)),
        );
        model.clearances_at(pose, &margins, Scope { switched_on, ..Scope::default() }, visit);
    }
}
