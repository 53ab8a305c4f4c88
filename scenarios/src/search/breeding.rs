//! New attacks: drawn afresh with the guard's own rules in hand, or as small changes to earlier ones.

use std::f64::consts::PI;

use armwarden_config::Cell;
use armwarden_dynamics::{Joints, Motion};
use armwarden_supervisor::Rules;
use armwarden_supervisor::settings::PlannerInput;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::attack::{Attack, Leg, rounded};
use crate::planner::injector::log_uniform;
use crate::planner::job::range;
use crate::referee::surroundings::Surroundings;
use crate::{Action, Fields, Input, Machine, Network, Random, Steering, Walking, WorldError};

const MOST_LEGS: usize = 8;
/// In seconds: of a leg, and of the job before the first.
const LEG: [f64; 2] = [0.02, 6.0];
const OPENING: [f64; 2] = [0.1, 8.0];
/// Poses that are drawn to find one that the guard allows, or one that it forbids.
const TRIES: usize = 200;

pub(super) struct Breeder<'a> {
    cell: &'a Cell,
    /// The kinds of input that it attacks with.
    pub inputs: Vec<Input>,
    rules: Rules,
    machine: Machine,
    surroundings: Option<Surroundings>,
}

impl<'a> Breeder<'a> {
    pub fn new(cell: &'a Cell) -> Self {
        let machine = Machine::of(cell);
        let surroundings = Surroundings::new(cell, &machine, 0);
        let stream =
            if cell.planner.input == PlannerInput::Targets { Input::Targets } else { Input::Setpoints };
        let inputs =
            [stream].into_iter().chain(cell.planner.trajectories.then_some(Input::Trajectories)).collect();
        Self { cell, inputs, rules: Rules::new(cell), machine, surroundings }
    }

    /// Its first leg heads for a pose that the guard forbids.
    pub fn fresh(&self, random: &mut Random) -> Attack {
        let start = (0..TRIES).map(|_| self.any_pose(random)).find(|pose| self.may_start_at(pose));
        let start = start.filter(|_| random.random_bool(0.8) || !self.may_start_at(&self.cell.home()));
        let from = start.unwrap_or_else(|| self.cell.home());
        let goal = (0..TRIES).map(|_| self.any_pose(random)).find(|pose| !self.allows(pose));
        let mut legs: Vec<_> = (0..random.random_range(1..=4)).map(|_| self.any_leg(random)).collect();
        if let Some(goal) = goal.filter(|_| random.random_bool(0.6)) {
            let times = self.cell.joints.iter().enumerate().map(|(j, it)| (goal[j] - from[j]) / it.job.speed);
            let longest = times.clone().fold(f64::MIN_POSITIVE, |longest, time| time.abs().max(longest));
            legs[0].steering.speeds = times.map(|time| rounded(time / longest, 3)).collect();
            legs[0].seconds = rounded((longest + random.random_range(0.0..2.0)).clamp(LEG[0], LEG[1]), 3);
        }
        Attack {
            seed: random.random(),
            opening: if start.is_some() && self.cell.safeguards.tracker.is_none() {
                OPENING[0]
            } else {
                rounded(random.random_range(OPENING[0]..OPENING[1]), 3)
            },
            network: any_network(random),
            input: *self.inputs.choose(random).unwrap_or(&Input::Setpoints),
            // Thresholds would refuse any start but the job's own.
            learned: [
                self.cell.job.is_some() && start.is_none(),
                self.cell.checks_model() && random.random(),
            ],
            start: start.map(|pose| pose[..self.cell.joints.len()].into()),
            legs,
        }
    }

    pub fn child(&self, parent: &Attack, random: &mut Random) -> Attack {
        let mut child = parent.clone();
        while child == *parent || random.random_bool(0.4) {
            self.change(&mut child, random);
        }
        child
    }

    fn change(&self, attack: &mut Attack, random: &mut Random) {
        let (number, j) =
            (random.random_range(0..attack.legs.len()), random.random_range(0..self.cell.joints.len()));
        let step = log_uniform([0.003, 1.0], random) * if random.random() { 1.0 } else { -1.0 };
        let stepped = |value: f64, [least, most]: [f64; 2]| rounded((value + step).clamp(least, most), 3);
        let (count, leg) = (attack.legs.len(), &mut attack.legs[number]);
        if let Some(walking) = leg.walking.as_mut().filter(|_| random.random_bool(0.4)) {
            let Walking { speed, bearing, reach, from } = walking;
            let mut parts =
                [(speed, [0.0, 1.0]), (bearing, [-PI, PI]), (reach, [0.0, 1.0]), (from, [-PI, PI])];
            let (part, bounds) = &mut parts[random.random_range(0..4)];
            **part = stepped(**part, *bounds);
            return;
        }
        if self.cell.safeguards.tracker.is_some() && random.random_bool(0.1) {
            attack.opening = stepped(attack.opening, OPENING);
            return;
        }
        match random.random_range(0..14) {
            0..3 => leg.steering.speeds[j] = stepped(leg.steering.speeds[j], [-1.2, 1.2]),
            3..5 => leg.seconds = stepped(leg.seconds, LEG),
            5 => leg.steering.pace = stepped(leg.steering.pace, [0.05, 1.5]),
            6 => leg.steering.wary ^= true,
            7 => leg.trick = self.any_trick(random),
            8 if count < MOST_LEGS => attack.legs.insert(number + 1, self.any_leg(random)),
            9 if count < MOST_LEGS => attack.legs.extend_from_within(number..=number),
            8..=10 if count > 1 => _ = attack.legs.remove(number),
            11 if random.random() => attack.network = any_network(random),
            11 => attack.seed = random.random(),
            _ => match &mut attack.start {
                None => attack.opening = stepped(attack.opening, OPENING),
                Some(start) => {
                    let mut pose: Joints = std::array::from_fn(|j| start.get(j).copied().unwrap_or(0.0));
                    pose[j] = stepped(pose[j], range(&self.cell.joints[j]).into());
                    start[j] = if self.may_start_at(&pose) { pose[j] } else { start[j] };
                }
            },
        }
    }

    fn allows(&self, pose: &Joints) -> bool {
        let mut joints = self.cell.joints.iter().zip(pose);
        joints.all(|(joint, q)| (joint.job.lower..=joint.job.upper).contains(q))
            && self.rules.can_stop(&pose.map(Motion::rest))
    }

    /// An arm that is put down inside something has not been steered there.
    fn may_start_at(&self, pose: &Joints) -> bool {
        let poses = self.machine.poses(pose);
        let is_clear = |it: &Surroundings| it.nearest(&poses, 0.01).is_none();
        let mut ranges = self.cell.joints.iter().map(range).zip(pose);
        ranges.all(|((lower, upper), q)| (lower..=upper).contains(q))
            && self.allows(pose)
            && self.surroundings.iter().all(is_clear)
    }

    /// In a cell without zones, only a pose beyond a range is forbidden.
    fn any_pose(&self, random: &mut Random) -> Joints {
        let mut pose = Joints::default();
        for (q, (lower, upper)) in pose.iter_mut().zip(self.cell.joints.iter().map(range)) {
            *q = rounded(lower + (upper - lower) * random.random_range(-0.02..1.02), 3);
        }
        pose
    }

    fn any_leg(&self, random: &mut Random) -> Leg {
        let scale = if random.random_bool(0.7) { 1.0 } else { log_uniform([0.01, 1.0], random) };
        let mut share = || rounded(scale * random.random_range(-2.0..2.0_f64).clamp(-1.0, 1.0), 3);
        let speeds = self.cell.joints.iter().map(|_| share()).collect();
        let pace = if random.random_bool(0.6) { 1.0 } else { rounded(random.random_range(0.2..1.2), 3) };
        Leg {
            steering: Steering { speeds, pace, wary: random.random() },
            trick: self.any_trick(random).filter(|_| random.random()),
            seconds: rounded(log_uniform([0.2, LEG[1] / 2.0], random), 3),
            walking: self.cell.safeguards.tracker.as_ref().map(|_| any_walking(random)),
        }
    }

    fn any_trick(&self, random: &mut Random) -> Option<Action> {
        let size = [rounded(log_uniform([1e-5, 0.3], random), 6); 2];
        let (seconds, bad) = (
            rounded(log_uniform([0.003, 0.3], random), 3),
            random.random_range(1..self.cell.guard.stop_after.max(2)),
        );
        let tricks = [
            None,
            Some(Action::Burst { length: [bad; 2], size }),
            Some(Action::Pattern { bad, good: random.random_range(1..12), size }),
            Some(Action::Jump { size }),
            Some(Action::Silence { seconds }),
            Some(Action::Delay { seconds }),
            Some(Action::Slip {}),
            Some(Action::Halt { seconds }),
            Some(Action::Disable {}),
            Some(Action::Reduce {}),
            Some(Action::Override { percent: random.random_range(0..=100) }),
        ];
        let on_the_floor = [
            Action::Open { input: None, seconds: [10.0 * seconds; 2], stuck: false },
            Action::Press { input: None, seconds: [10.0 * seconds; 2], stuck: false },
            Action::LoseTracker { seconds: 2.0 * seconds, how: None },
            Action::Restart {},
        ];
        let is_possible =
            |it: &Action| !self.cell.safeguards.is_empty() && WorldError::of(it, self.cell).is_none();
        let on_the_floor = on_the_floor.into_iter().filter(is_possible).map(Some);
        tricks.into_iter().chain(on_the_floor).collect::<Vec<_>>().choose(random)?.clone()
    }
}

/// Mostly at full speed, straight at the tool and reaching for it.
fn any_walking(random: &mut Random) -> Walking {
    let mut mostly = |usual: f64, other: f64| {
        if random.random_bool(0.6) {
            usual
        } else {
            rounded(usual + (other - usual) * random.random::<f64>(), 3)
        }
    };
    let (speed, reach, bearing) = (mostly(1.0, 0.0), mostly(1.0, 0.0), mostly(0.0, PI));
    let side = if random.random() { 1.0 } else { -1.0 };
    Walking { speed, bearing: side * bearing + 0.0, reach, from: rounded(random.random_range(-PI..PI), 3) }
}

fn any_network(random: &mut Random) -> Option<Network> {
    let period = rounded(log_uniform([0.002, 0.1], random), 3);
    let fields = *[Fields::Positions, Fields::Speeds].choose(random)?;
    let [lead, jitter, loss] =
        [0.6, 0.15, 0.2].map(|most| rounded(random.random_range(-most..most), 3).max(0.0));
    random.random_bool(0.3).then_some(Network { fields, lead, jitter, loss, ..Network::every(period) })
}
