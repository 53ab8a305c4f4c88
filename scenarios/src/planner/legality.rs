//! What makes a move legal, as the manual states it: the cell's limits, the exact shapes, and a stated clearance.
//!
//! The guard is not asked. If it refuses a move that passes here, that is a false violation, and counts as one.

use std::cmp::Reverse;

use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Cell, Joint};
use armwarden_dynamics::{Braking, Joints, Model, Motion, Motions, Stop, parts, per_joint};
use itertools::Itertools;

use super::clearance::Clearances;
use super::moves::Move;
use super::speed_limits::SpeedLimits;
use crate::plant::{Machine, Poses};

/// The seconds between the moments at which a move is looked at.
const STEP: f64 = 0.04;
/// A planner keeps its moves below this share of the effort limits, and the tool and the elbow below this share of
/// their speed limits, as an integrator would.
const PLANNED_EFFORT: f64 = 0.75;
const PLANNED_SPEED: f64 = 0.75;
/// Joints whose speeds cancel at the tool do not when each brakes by itself. Such a stop keeps below this share.
const BRAKING_SPEED: f64 = 0.9;
/// A moving arm keeps this many times its margin, since its stops are looked at only now and then.
const SPARE_MARGIN: f64 = 1.15;
/// A stop is taken to build up with this share of the hard jerk.
const BRAKING_JERK: f64 = 0.8;
/// The gentlest stop takes this share of the [`deceleration`].
const GENTLEST_STOP: f64 = 1.0 / 3.0;
/// A stop ends this many following errors from a hard limit, and one more where the planner closes the loop.
const RANGE_CLEARANCE: f64 = 1.25;
/// Where the planner closes the loop, the arm is this many following errors off its plan, and the guard judges the arm.
const OWN_LOOP_ERROR: f64 = 0.5;
/// The moments of a stop at which the body is looked at, as shares of its time.
const LOOKS: [f64; 5] = [0.12, 0.27, 0.45, 0.65, 1.0];
/// Between two of those, the arm goes as far as its speed takes it in this share of that time.
const LOOK_GAP: f64 = 0.2;
/// Beside the run-on, the clearance grows by each joint's travel in this share of the stop's time, and in these
/// seconds at its greatest speed.
const SAMPLING_SHARE: f64 = 1.0 / 30.0;
const SAMPLING_TIME: f64 = 0.006;
/// A slow zone's limit is kept from this far outside, in m; or from the margin and the way to the next look, if that is more.
const SLOW_ZONE_REACH: f64 = 0.25;

pub(crate) struct Legality {
    machine: Machine,
    /// The arm with each load.
    models: Vec<Model>,
    clearances: Vec<Clearances>,
    speed_limits: Option<SpeedLimits>,
    /// The seconds for which each joint runs on if the supervisor dies.
    run_on: Joints,
}

impl Legality {
    pub fn new(cell: &Cell) -> Self {
        let machine = Machine::of(cell);
        Self {
            clearances: (0..=cell.parts.len())
                .filter_map(|load| Clearances::new(cell, &machine, load))
                .collect(),
            speed_limits: SpeedLimits::new(cell, &machine),
            run_on: run_on(cell),
            models: cell.laden_models(),
            machine,
        }
    }

    /// Whether the arm may stand at `q`.
    pub fn allows_pose(&self, cell: &Cell, q: &Joints) -> bool {
        self.is_clear(&self.machine.poses(q), &uncertainty(cell, |_| 0.0, |_| 0.0))
    }

    /// Whether every moment of a move is legal.
    pub fn allows(&self, cell: &Cell, planned: &Move) -> bool {
        // A goal that is not clear is the usual reason, and the quickest to see.
        if !self.allows_pose(cell, &planned.at(planned.duration()).map(|motion| motion.q)) {
            return false;
        }
        // An arm that starts out heavily loaded must still be able to get away.
        let standing = self.effort(cell, &planned.at(0.0));
        let effort = PLANNED_EFFORT.max((standing + 0.05).min(0.97 - cell.guard.effort_margin));
        // From the end, and coarse before fine, so that a move that is not legal somewhere is soon found out.
        let moments = |step: f64| {
            let last = (planned.duration() / step) as u32 + 1;
            let order = (0..=last).sorted_by_key(|n| Reverse((last - n).trailing_zeros()));
            order.map(move |n| planned.at(f64::from(n) * step))
        };
        moments(STEP / 4.0)
            .all(|moment| self.effort(cell, &moment) <= effort && self.stops_in_range(cell, &moment))
            && moments(STEP).all(|moment| self.can_brake(cell, &moment))
            && (cell.geometry.is_none() || moments(STEP).all(|moment| self.stops_clear(cell, &moment)))
    }

    /// The greatest share of an effort limit that a motion takes.
    fn effort(&self, cell: &Cell, motions: &Motions) -> f64 {
        let [q, v, a] = parts(motions);
        let models = self.models.iter().filter(|_| !cell.kinematic_only);
        let efforts = models.flat_map(|model| cell.joints.iter().zip(model.inverse(&q, &v, &a)));
        efforts.map(|(joint, effort)| effort.abs() / joint.effort).fold(0.0, f64::max)
    }

    /// Whether the drives have the effort to brake from a motion, each in either direction: with a third of their deceleration, or in cyclic
    /// torque mode, where their own ramp is the way out, with all of it.
    fn can_brake(&self, cell: &Cell, motions: &Motions) -> bool {
        let share = if cell.drives.mode == DriveMode::Cst { 1.0 } else { GENTLEST_STOP };
        let [q, v, _] = parts(motions);
        self.models.iter().filter(|_| !cell.kinematic_only).all(|model| {
            let (mass, coasting) = (model.mass_matrix(&q), model.inverse(&q, &v, &Joints::default()));
            cell.joints.iter().enumerate().all(|(j, joint)| {
                let braking =
                    cell.joints.iter().enumerate().map(|(k, it)| mass[(j, k)].abs() * deceleration(it));
                coasting[j].abs() + share * braking.sum::<f64>()
                    <= (0.97 - cell.guard.effort_margin) * joint.effort
            })
        })
    }

    fn stops_in_range(&self, cell: &Cell, motions: &Motions) -> bool {
        let own_loop = f64::from(cell.drives.mode.is_compliant());
        cell.joints.iter().zip(motions).zip(self.run_on).all(|((joint, &motion), run_on)| {
            let (stop, margin) = (
                quickest(cell, joint, motion, run_on),
                (RANGE_CLEARANCE + own_loop) * joint.drive.following_error + joint.drive.position_uncertainty,
            );
            let end = stop.end() + (stop.peak_speed() * run_on).copysign(motion.v);
            end <= (joint.hard.upper - margin).max(motion.q)
                && end >= (joint.hard.lower + margin).min(motion.q)
        })
    }

    /// Whether the body keeps its clearance and its speeds at this moment, and along a stop from it: with each
    /// joint braking by itself, and with all finishing together.
    fn stops_clear(&self, cell: &Cell, motions: &Motions) -> bool {
        let stop = |((joint, &motion), run_on)| quickest(cell, joint, motion, run_on);
        let apart: Vec<_> = cell.joints.iter().zip(motions).zip(self.run_on).map(stop).collect();
        let seconds = apart.iter().map(Stop::duration).fold(0.0, f64::max);
        let together: Vec<_> = apart.iter().map(|stop| stop.stretched(seconds)).collect();
        let is_legal = |stops: &[Stop], t: f64, speed_share: f64| {
            let [q, v, _] = parts(&per_joint(stops.iter().map(|stop| stop.at(t))));
            // A drive that runs on first is further along, by up to that time of the speed that has been lost since.
            let peak = |j: usize| apart[j].peak_speed();
            let further = per_joint(
                (0..stops.len()).map(|j| 0.5 * self.run_on[j] * (peak(j).copysign(motions[j].v) - v[j])),
            );
            let travel =
                |j: usize| further[j].abs() + SAMPLING_SHARE * seconds * v[j].abs() + SAMPLING_TIME * peak(j);
            let (q, uncertainty) =
                (std::array::from_fn(|j| q[j] + further[j]), uncertainty(cell, peak, travel));
            let poses = self.machine.poses(&q);
            self.is_clear(&poses, &uncertainty.map(|it| SPARE_MARGIN * it))
                && self.is_slow_enough(&poses, &v, speed_share, &uncertainty, LOOK_GAP * seconds)
        };
        is_legal(&together, 0.0, PLANNED_SPEED)
            && LOOKS.iter().all(|share| {
                is_legal(&together, share * seconds, PLANNED_SPEED)
                    && is_legal(&apart, share * seconds, BRAKING_SPEED)
            })
    }

    fn is_clear(&self, poses: &Poses, uncertainty: &Joints) -> bool {
        self.clearances.iter().all(|it| it.are_kept(poses, uncertainty))
    }

    fn is_slow_enough(
        &self,
        poses: &Poses,
        v: &Joints,
        share: f64,
        uncertainty: &Joints,
        seconds: f64,
    ) -> bool {
        let margin = self.clearances.first().map_or(0.0, |it| it.widest_margin(uncertainty));
        let reach = |speed: f64| SLOW_ZONE_REACH.max(margin + speed * seconds);
        self.speed_limits.iter().all(|it| it.share(&self.machine, poses, v, reach) <= share)
    }
}

/// How far each joint may be from its path at some `speed`: its following error and its sag, what it trails the
/// quickest joint by, what it gains while twice its lag is noticed, and some `travel`.
fn uncertainty(cell: &Cell, speed: impl Fn(usize) -> f64, travel: impl Fn(usize) -> f64) -> Joints {
    let least_lag = (0..cell.joints.len()).map(|j| cell.matched_lag(j)).min().unwrap_or_default();
    let errors = if cell.drives.mode.is_compliant() { 1.0 + OWN_LOOP_ERROR } else { 1.0 };
    per_joint(cell.joints.iter().enumerate().map(
        |(j, joint @ Joint { drive, hard, effort, stiffness, .. })| {
            let sag = if stiffness.is_finite() { effort / stiffness } else { 0.0 };
            let lag = cell.matched_lag(j);
            let noticing =
                (lag + 2 * cell.cycle).as_secs_f64() + 0.5 * deceleration(joint) / (BRAKING_JERK * hard.jerk);
            let gained = lag.as_secs_f64() * speed(j).min(deceleration(joint) * noticing);
            errors * drive.following_error
                + drive.position_uncertainty
                + sag
                + gained
                + speed(j) * (lag - least_lag).as_secs_f64()
                + travel(j)
        },
    ))
}

/// What a joint brakes with.
fn deceleration(joint: &Joint) -> f64 {
    (joint.job.acceleration + joint.hard.acceleration) / 2.0
}

/// A joint's quickest stop. A torque that stays on for the run-on goes on accelerating it first.
fn quickest(cell: &Cell, joint: &Joint, motion: Motion, run_on: f64) -> Stop {
    let gained = if cell.drives.mode.is_compliant() && motion.a * motion.v > 0.0 {
        motion.a * run_on.min((cell.drives.watchdog + cell.cycle).as_secs_f64())
    } else {
        0.0
    };
    let braking = Braking { acceleration: deceleration(joint), jerk: BRAKING_JERK * joint.hard.jerk };
    Stop::quickest(Motion { v: motion.v + gained, ..motion }, braking)
}

/// The watchdog's time and a cycle; or for a spring, the time of travel in which that catches its joint.
fn run_on(cell: &Cell) -> Joints {
    let inertia = cell.model.mass_matrix(&cell.home());
    per_joint(cell.joints.iter().enumerate().map(|(j, joint)| match joint.drive.spring {
        None => (cell.drives.watchdog + cell.cycle).as_secs_f64(),
        Some(spring) => 2.0 * spring.kd / spring.kp + (inertia[(j, j)] / spring.kp).sqrt(),
    }))
}
