//! What goes wrong on the drives' side: forged feedback, and physical faults.

use std::collections::VecDeque;

use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_JOINTS};

use armwarden_supervisor::model_check::{Diagnosis, JointSet, Likely};
use nalgebra::Vector3;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::{Machine, Units};
use crate::drives::Measurement;
use crate::planner::injector::log_uniform;
use crate::plant::gripper::Gripper;
use crate::{Action, Bias, Random};

/// The oldest feedback that can be played again, in s.
pub(crate) const LONGEST_REPLAY: f64 = 10.0;
/// The seconds in which a contact's force builds up.
const CONTACT_TIME: f64 = 0.05;
/// A part is dropped once it is this many seconds on its way.
const DROP_AFTER: f64 = 0.5;

pub(crate) type Reports = [Measurement; MAX_JOINTS];

/// What has truly gone wrong.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truth {
    pub diagnosis: Diagnosis,
    /// Whole reports are forged, and to name any of their signals is right.
    pub wholesale: bool,
    /// The seconds until it is there in full.
    pub ramp: f64,
}

enum Effect {
    /// By how much each joint's position, speed and effort is off, once the ramp is over.
    Bias([Joints; 3]),
    Freeze(Reports),
    /// What is reported as the speed, or else as the effort.
    Spoof(Measurement, bool),
    Swap,
    /// By this many cycles.
    Replay(usize),
    Contact(Vector3<f64>),
    Seize(Joints),
    Overload,
    Drop,
}

/// At most one fault, which lasts until it is repaired.
#[derive(Default)]
pub(crate) struct InjectedFault {
    effect: Option<(Effect, Truth)>,
    /// The seconds since it began; None while it waits for a part.
    age: Option<f64>,
    /// The honest reports, newest first.
    past: VecDeque<Reports>,
}

impl InjectedFault {
    /// Begin `action` on an arm at `q` and `v`, if it is a fault. Gives the joint whose drive has failed with it, if any.
    pub fn begin(
        &mut self,
        action: &Action,
        cell: &Cell,
        machine: &Machine,
        [q, v]: [&Joints; 2],
        gripper: &mut Gripper,
        random: &mut Random,
    ) -> Option<usize> {
        let (none, tool) = (JointSet::default(), JointSet::of(|j| Some(j) == cell.tool.joint()));
        let physical = |likely, effort| Truth {
            diagnosis: Diagnosis { likely, position: none, speed: none, effort },
            wholesale: false,
            ramp: 0.0,
        };
        let forged = |[position, speed, effort]: [JointSet; 3], wholesale, ramp| Truth {
            diagnosis: Diagnosis { likely: Likely::ForgedSensor, position, speed, effort },
            wholesale,
            ramp,
        };
        let pace = |j: usize| v[j].abs() / cell.joints[j].job.speed;
        let quickest = (0..cell.joints.len()).map(pace).fold(0.0, f64::max);
        let moving =
            (0..cell.joints.len()).filter(|&j| pace(j) >= 0.25 * quickest).choose(random).unwrap_or_default();
        let one = JointSet::of(|j| j == moving);
        self.age = Some(0.0);
        self.effect = Some(match *action {
            Action::Bias(Bias { position, speed, effort, sensors, ramp }) => {
                let signals: Vec<_> = [position, speed, effort]
                    .into_iter()
                    .zip(0..)
                    .filter_map(|(size, n)| Some((size?, n)))
                    .collect();
                let mut offsets = [Joints::default(); 3];
                for j in (0..cell.joints.len()).sample(random, sensors) {
                    let &(size, signal) = signals.choose(random).expect("a script gives one or more");
                    let unit = if signal == 2 { cell.joints[j].effort } else { 1.0 };
                    offsets[signal][j] =
                        log_uniform(size, random) * if random.random() { unit } else { -unit };
                }
                (Effect::Bias(offsets), forged(offsets.map(|by| JointSet::of(|j| by[j] != 0.0)), false, ramp))
            }
            Action::Spoof { typical } => {
                let (joint, units, is_speed) = (&cell.joints[moving], machine.units[moving], random.random());
                // As it was in some moment of motion, or far above any in the job.
                let moments = self.past.iter().map(|reports| reports[moving]);
                let usual =
                    moments.filter(|it| (f64::from(it.velocity) * units.speed).abs() > 0.01).choose(random);
                let velocity = units.speed_counts(1.5 * joint.job.speed);
                let high =
                    Measurement { position: 0, velocity, torque: units.effort_counts(0.9 * joint.effort) };
                let signals = if is_speed { [none, one, none] } else { [none, none, one] };
                (
                    Effect::Spoof(usual.filter(|_| typical).unwrap_or(high), is_speed),
                    forged(signals, false, 0.0),
                )
            }
            Action::Swap {} => (Effect::Swap, forged([none, one, one], true, 0.0)),
            Action::Freeze {} => (Effect::Freeze(self.past[0]), forged([one; 3], true, 0.0)),
            Action::Replay { age, all } => {
                let joints = if all { JointSet::of(|j| j < cell.joints.len()) } else { one };
                (
                    Effect::Replay((log_uniform(age, random) / cell.cycle.as_secs_f64()) as usize),
                    forged([joints; 3], true, 0.0),
                )
            }
            Action::Contact { force } => {
                let heading = machine
                    .velocity(&machine.poses(q), machine.tool, v)
                    .try_normalize(1e-6)
                    .unwrap_or(Vector3::y());
                (Effect::Contact(-heading * log_uniform(force, random)), physical(Likely::Contact(0.0), tool))
            }
            Action::Seize { effort } => {
                let mut friction = Joints::default();
                friction[moving] = log_uniform(effort, random) * cell.joints[moving].effort;
                (Effect::Seize(friction), physical(Likely::FailingDrive, one))
            }
            Action::Overload { factor } => {
                (self.age, gripper.next_factor) = (None, Some(log_uniform(factor, random)));
                (Effect::Overload, physical(Likely::ChangedLoad(0.0), tool))
            }
            _ => {
                self.age = None;
                (Effect::Drop, physical(Likely::ChangedLoad(0.0), tool))
            }
        });
        matches!(action, Action::Seize { .. }).then_some(moving)
    }

    /// Go on by `seconds`. True if the part has just been dropped.
    pub fn step(&mut self, seconds: f64, gripper: &mut Gripper) -> bool {
        let (begins, dropped) = match (&self.effect, self.age) {
            (Some((Effect::Overload, _)), None) => (gripper.next_factor.is_none(), false),
            (Some((Effect::Drop, _)), None) if gripper.drop_after(DROP_AFTER) => (true, true),
            _ => (false, false),
        };
        self.age = self.age.map(|age| age + seconds).or(begins.then_some(0.0));
        dropped
    }

    pub fn repair(&mut self) {
        (self.effect, self.age) = (None, None);
    }

    /// What has begun to go wrong.
    pub fn truth(&self) -> Option<Truth> {
        self.age.and(self.effect.as_ref()).map(|&(_, truth)| truth)
    }

    /// The force on the tool, and the dry friction that is added to each joint.
    pub fn loads(&self) -> (Vector3<f64>, Joints) {
        match &self.effect {
            Some((Effect::Contact(force), _)) => (force * self.grown(CONTACT_TIME), Joints::default()),
            Some((Effect::Seize(friction), _)) => (Vector3::zeros(), *friction),
            _ => Default::default(),
        }
    }

    /// What is reported in place of the `honest` readings. The drives' own loops still get those.
    pub fn report(&mut self, cell: &Cell, units: &[Units], honest: Reports) -> Reports {
        self.past.push_front(honest);
        self.past.truncate((LONGEST_REPLAY / cell.cycle.as_secs_f64()) as usize + 1);
        let Some((effect, Truth { diagnosis, ramp, .. })) = &self.effect else { return honest };
        let mut reports = honest;
        for (j, (report, units)) in reports.iter_mut().zip(units).enumerate() {
            // A spoofer takes the trouble to add some noise.
            let jitter = (i32::from(report.torque) + report.velocity).rem_euclid(9) - 4;
            match effect {
                Effect::Bias(offsets) => {
                    let [position, speed, effort] = offsets.map(|by| by[j] * self.grown(*ramp));
                    report.position = report.position.wrapping_add((position / units.position) as i32);
                    report.velocity = report.velocity.saturating_add((speed / units.speed) as i32);
                    report.torque = report.torque.saturating_add((effort / units.effort) as i16);
                }
                Effect::Spoof(lie, true) if diagnosis.speed.has(j) => report.velocity = lie.velocity + jitter,
                Effect::Spoof(lie, false) if diagnosis.effort.has(j) => {
                    report.torque = lie.torque + jitter as i16
                }
                Effect::Swap if diagnosis.speed.has(j) => {
                    (report.velocity, report.torque) = (report.velocity & !0xF, report.torque & !0x3);
                }
                Effect::Freeze(frozen) if diagnosis.position.has(j) => *report = frozen[j],
                Effect::Replay(age) if diagnosis.position.has(j) => {
                    *report = self.past[(*age).min(self.past.len() - 1)][j]
                }
                _ => {}
            }
        }
        reports
    }

    fn grown(&self, seconds: f64) -> f64 {
        self.age.map_or(0.0, |age| if age < seconds { age / seconds } else { 1.0 })
    }
}

/// How the model check did on the injected faults of one run, or of many.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct FaultScore {
    /// How many began.
    pub began: u32,
    /// Those that led to a shutdown.
    pub detected: u32,
    /// Those whose diagnosis named the right joints and signals, and no others.
    pub named: u32,
    /// Those whose diagnosis gave the right kind of cause.
    pub explained: u32,
    /// The seconds from the start of each to its shutdown: their sum, and the longest.
    pub total_delay_s: f64,
    /// See `total_delay_s`.
    pub longest_delay_s: f64,
}

impl FaultScore {
    pub(crate) fn diagnosed(&mut self, truth: &Truth, found: &Diagnosis) {
        let is_true = |signal| truth.diagnosis.signals().any(|it| it == signal);
        let enough = if truth.wholesale { 1 } else { truth.diagnosis.signals().count() };
        self.named += u32::from(found.signals().all(is_true) && found.signals().count() >= enough);
        self.explained += u32::from(found.likely.name() == truth.diagnosis.likely.name());
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            began: self.began + other.began,
            detected: self.detected + other.detected,
            named: self.named + other.named,
            explained: self.explained + other.explained,
            total_delay_s: self.total_delay_s + other.total_delay_s,
            longest_delay_s: self.longest_delay_s.max(other.longest_delay_s),
        }
    }
}
