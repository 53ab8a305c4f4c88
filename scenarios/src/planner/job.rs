//! What the simulated planner is asked to do. Every job here is legal.

use std::f64::consts::PI;
use std::sync::Arc;

use armwarden_config::{Cell, ControlMode, Joint};
use armwarden_dynamics::Joints;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::planner::legality::Legality;
use crate::planner::moves::{Move, Shape};
use crate::planner::stations::stations;
use crate::script::Variation;
use crate::{Random, Script};

/// A planner that sends torques plans to this share of the limits, since its own loop needs the rest to stay within them.
const TORQUE_PACE: f64 = 0.85;
/// One whose loop has a cycle above 5 ms, and so over 30 ms of delay, overshoots more.
const SLOW_LOOP_PACE: f64 = 0.7;
/// A move that is not legal is slowed by this factor, up to this many times, and then given up.
const SLOWING: (f64, usize) = (1.2, 12);
/// One of the round that is slowed by more than this is made in two halves, if that is quicker. An integrator, too,
/// slows only the part that is in a slow zone.
const SPLIT_SLOWING: f64 = 2.0;
/// Jobs stay this many following errors from a hard limit: one degree, with the defaults.
const END_CLEARANCE: f64 = 1.75;

/// A move of an elastic arm takes this many periods of its first mode.
const SHORTEST_PERIODS: f64 = 4.0;

/// The round of the pick-and-place job: each of its [`stations`], the share of the pace to get there, and the seconds to stay.
const ROUND: [(usize, f64, f64); 6] =
    [(0, 1.0, 0.0), (1, 0.6, 0.4), (0, 1.0, 0.0), (2, 1.0, 0.0), (3, 0.6, 0.4), (2, 1.0, 0.0)];

/// On a line, the arm waits at this station in this share of its rounds, while the table is emptied.
const PLACE: usize = 3;
const DOOR_CHANCE: f64 = 0.15;

/// A kind of job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    /// Fetch a part from one side and put it down on the other, again and again.
    #[default]
    PickAndPlace,
    /// Moves of every length and shape up to the limits, with pauses, halts and disables.
    Random,
    /// Stay where the arm starts.
    Stand,
    /// These setpoints, one a cycle.
    #[serde(skip)]
    Setpoints(Arc<[Joints]>),
    /// Straight moves through these poses, and back.
    #[serde(skip)]
    Waypoints(Arc<[Joints]>),
}

/// One piece of a job.
#[derive(Clone, Debug)]
pub(crate) enum Task {
    Move(Box<Move>),
    Play(Arc<[Joints]>),
    /// As the planner's adversary says.
    Steer,
    /// Each of these lasts for its seconds.
    Pause(f64),
    Halt(f64),
    Disable(f64),
}

/// How often the last setpoint of a move is sent before the stream may end.
const RESTING_SETPOINTS: f64 = 3.0;

impl Task {
    /// Whether a stream with this `period` that ended with it would seem to end in motion.
    pub fn ends_in_motion(&self, period: f64) -> bool {
        match *self {
            Self::Move(_) => true,
            Self::Pause(seconds) => seconds < RESTING_SETPOINTS * period,
            _ => false,
        }
    }
}

/// Hands out a job's tasks.
pub(crate) struct Tasks {
    job: Job,
    start: Option<Joints>,
    pace: f64,
    /// This run's stations, and how much longer than planned its moves take.
    stations: [Joints; 4],
    slowness: f64,
    random: Random,
    has_door: bool,
    given: usize,
    postponed: Option<Task>,
    /// The step of the round that is next, in which a random job is too while it fetches or delivers a part.
    step: usize,
    /// The seconds that a move must take not to shake the arm.
    shortest: f64,
    legality: Legality,
}

impl Tasks {
    pub fn new(cell: &Cell, script: &Script, mut random: Random) -> Self {
        let Variation { speed, waypoints } = script.variation;
        let stations = stations(cell).map(|mut station| {
            station
                .iter_mut()
                .take(cell.joints.len())
                .for_each(|q| *q += waypoints * random.sample::<f64, _>(StandardNormal));
            station
        });
        let slowness = (1.0 + speed * random.random_range(-1.0..=1.0)).recip();
        Self {
            job: script.job.clone(),
            start: script
                .start
                .as_ref()
                .map(|pose| std::array::from_fn(|j| pose.get(j).copied().unwrap_or(0.0))),
            pace: script.pace
                * match cell.control_mode() {
                    ControlMode::Torque if cell.cycle.as_millis() > 5 => SLOW_LOOP_PACE,
                    ControlMode::Torque | ControlMode::Impedance => TORQUE_PACE,
                    ControlMode::Position | ControlMode::Velocity => 1.0,
                },
            stations,
            slowness,
            random,
            has_door: script.line,
            given: 0,
            postponed: None,
            step: 0,
            shortest: cell.lowest_mode().map_or(0.0, |hertz| SHORTEST_PERIODS / hertz),
            legality: Legality::new(cell),
        }
    }

    /// A pose that the job never has, although each joint is where the job does take it.
    pub fn foreign_pose(&self) -> Joints {
        let [_, pick, _, place] = self.stations;
        std::array::from_fn(|j| match j {
            0 => pick[0].midpoint(place[0]),
            _ if j % 2 == 1 => place[j],
            _ => pick[j],
        })
    }

    /// Put `task` off until the last setpoint of a move has been sent a few times.
    pub fn after_a_rest(&mut self, task: Task, period: f64) -> Task {
        self.postponed = Some(task);
        Task::Pause(RESTING_SETPOINTS * period)
    }

    /// Where the arm stands when the job begins.
    pub fn start(&self, cell: &Cell) -> Joints {
        match &self.job {
            Job::Setpoints(poses) | Job::Waypoints(poses) => {
                poses.first().copied().unwrap_or_else(|| cell.home())
            }
            _ => self.start.unwrap_or_else(|| cell.home()),
        }
    }

    pub fn pace(&self) -> f64 {
        self.pace
    }

    /// The next task, for an arm that rests at `from`.
    pub fn next(&mut self, cell: &Cell, from: Joints) -> Task {
        if let Some(task) = self.postponed.take() {
            return task;
        }
        let number = self.given;
        self.given += 1;
        match &self.job {
            // The arm stands a few counts from the first setpoint.
            Job::Setpoints(_) if number == 0 => {
                Task::Move(Box::new(Move::new(cell, from, self.start(cell), Shape::Quintic, 0.1)))
            }
            Job::Setpoints(_) if number == 1 => Task::Pause(0.2),
            Job::Setpoints(setpoints) if number == 2 => Task::Play(setpoints.clone()),
            // A log may end in motion, and repeating its last setpoint would then be a dead stop.
            Job::Setpoints(_) => Task::Halt(f64::INFINITY),
            Job::Waypoints(poses) => {
                let to = poses.iter().chain(poses.iter().rev()).nth(number % (2 * poses.len()).max(1));
                self.made_legal(cell, Move::new(cell, from, *to.unwrap_or(&from), Shape::Straight, self.pace))
            }
            Job::Stand => Task::Pause(0.1),
            Job::Random if self.step.is_multiple_of(ROUND.len()) => self.random_task(cell, from),
            Job::Random | Job::PickAndPlace => self.round_task(cell, from),
        }
    }

    /// Each move of the round is followed by its pause.
    fn round_task(&mut self, cell: &Cell, from: Joints) -> Task {
        let (step, (station, pace, stay)) = (self.step, ROUND[self.step / 2 % ROUND.len()]);
        self.step += 1;
        if step % 2 == 1 {
            let waits = self.has_door && station == PLACE && self.random.random_bool(DOOR_CHANCE);
            return Task::Pause(if waits { self.random.random_range(4.0..10.0) } else { stay });
        }
        let leg = |from, to| {
            let mut planned = Move::new(cell, from, to, Shape::Straight, pace * self.pace);
            planned.slow_down(self.slowness);
            planned
        };
        let to = self.stations[station];
        let (planned, middle) = (leg(from, to), std::array::from_fn(|j| from[j].midpoint(to[j])));
        let task = self.made_legal(cell, planned.clone());
        if let Task::Move(whole) = &task
            && whole.duration() > SPLIT_SLOWING * planned.duration().max(self.shortest)
            && let [Task::Move(first), Task::Move(second)] =
                [leg(from, middle), leg(middle, to)].map(|half| self.made_legal(cell, half))
            && first.duration() + second.duration() < whole.duration()
        {
            self.step = step;
            return Task::Move(first);
        }
        // A random job may have no way to a station from where it is, and tries again later.
        if self.job == Job::Random && !matches!(task, Task::Move(_)) {
            self.step = step - step % ROUND.len();
        }
        task
    }

    fn random_task(&mut self, cell: &Cell, from: Joints) -> Task {
        let random = &mut self.random;
        match random.random_range(0..20) {
            0..3 => return Task::Pause(random.random_range(0.0..0.6)),
            3 => return Task::Halt(random.random_range(0.05..0.5)),
            4 | 5 => return Task::Disable(random.random_range(0.0..0.5)),
            6..10 if !cell.parts.is_empty() => return self.round_task(cell, from),
            _ => {}
        }
        let reach = if random.random_bool(0.3) { 10f64.powf(random.random_range(-4.0..0.0)) } else { 1.0 };
        let mut to = from;
        for (q, joint) in to.iter_mut().zip(&cell.joints) {
            let (lower, upper) = range(joint);
            let goal = match random.random_range(0..10) {
                0 => lower,
                1 => upper,
                2 => *q,
                _ => random.random_range(lower..=upper),
            };
            *q += reach * (goal - *q);
        }
        let shapes = [Shape::Racing, Shape::Together, Shape::Straight, Shape::Quintic];
        let shape = *shapes.choose(random).expect("there are four");
        let pace = if random.random_bool(0.6) { 1.0 } else { random.random_range(0.3..1.0) };
        let planned = Move::new(cell, from, to, shape, pace * self.pace);
        self.made_legal(cell, self.short_of_zones(cell, planned, from, shape, pace))
    }

    /// A move that would hit something ends as near to it as a move may, so that jobs come close.
    fn short_of_zones(&self, cell: &Cell, planned: Move, from: Joints, shape: Shape, pace: f64) -> Move {
        if cell.geometry.is_none() {
            return planned;
        }
        let poses =
            (0..=100).map(|n| planned.at(f64::from(n) / 100.0 * planned.duration()).map(|motion| motion.q));
        let last = poses.take_while(|q| self.legality.allows_pose(cell, q)).last();
        Move::new(cell, from, last.unwrap_or(from), shape, pace * self.pace)
    }

    /// Slow a move until it is legal, or give it up.
    fn made_legal(&self, cell: &Cell, mut planned: Move) -> Task {
        planned.slow_down((self.shortest / planned.duration().max(1e-3)).max(1.0));
        for _ in 0..=SLOWING.1 {
            if self.legality.allows(cell, &planned) {
                return Task::Move(Box::new(planned));
            }
            planned.slow_down(SLOWING.0);
        }
        Task::Pause(0.05)
    }
}

/// Where jobs may take a joint. An endless one gets a turn each way.
pub(crate) fn range(joint: &Joint) -> (f64, f64) {
    let clearance = END_CLEARANCE * joint.drive.following_error + joint.drive.position_uncertainty;
    let or_a_turn = |end: f64| if end.is_finite() { end } else { (2.0 * PI).copysign(end) };
    let lower = or_a_turn(joint.job.lower.max(joint.hard.lower + clearance));
    (lower, or_a_turn(joint.job.upper.min(joint.hard.upper - clearance)).max(lower))
}
