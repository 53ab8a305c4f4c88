//! What the simulated planner is asked to do. Every job here is legal.

use std::f64::consts::PI;
use std::sync::Arc;

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::Joints;
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::Deserialize;

use crate::Random;
use crate::moves::{Move, Shape};

/// A planner keeps its moves below this share of the effort limits, as an integrator would.
const PLANNED_EFFORT: f64 = 0.75;
/// Jobs stay this many following errors from a hard limit: one degree, with the defaults.
const END_CLEARANCE: f64 = 1.75;

/// The stations of the pick-and-place job. Each joint's place is a share of the way from its home to
/// the end of its range. Then come the share of the pace to get there, and the seconds to stay.
const STATIONS: [([f64; 7], f64, f64); 6] = {
    const OVER_PICK: [f64; 7] = [-0.3, 0.35, -0.3, 0.1, 0.2, -0.2, 0.1];
    const PICK: [f64; 7] = [-0.3, 0.22, -0.26, 0.1, 0.1, -0.2, 0.1];
    const OVER_PLACE: [f64; 7] = [0.35, 0.5, -0.5, -0.2, 0.3, 0.3, -0.16];
    const PLACE: [f64; 7] = [0.35, 0.4, -0.48, -0.2, 0.2, 0.3, -0.16];
    [
        (OVER_PICK, 1.0, 0.0),
        (PICK, 0.6, 0.4),
        (OVER_PICK, 1.0, 0.0),
        (OVER_PLACE, 1.0, 0.0),
        (PLACE, 0.6, 0.4),
        (OVER_PLACE, 1.0, 0.0),
    ]
};

/// A kind of job.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    /// Fetch a part from one side and put it down on the other, again and again.
    #[default]
    PickAndPlace,
    /// Moves of every length and shape up to the limits, with pauses, halts and disables.
    Random,
    /// These setpoints, one a cycle.
    #[serde(skip)]
    Setpoints(Arc<[Joints]>),
}

/// One piece of a job.
#[derive(Clone, Debug)]
pub(crate) enum Task {
    Move(Box<Move>),
    Play(Arc<[Joints]>),
    /// Each of these lasts for its seconds.
    Pause(f64),
    Halt(f64),
    Disable(f64),
}

/// Hands out a job's tasks.
pub(crate) struct Tasks {
    job: Job,
    pace: f64,
    random: Random,
    given: usize,
}

impl Tasks {
    pub fn new(job: Job, pace: f64, random: Random) -> Self {
        Self { job, pace, random, given: 0 }
    }

    /// Where the arm stands when the job begins.
    pub fn start(&self, cell: &Cell) -> Joints {
        match &self.job {
            Job::Setpoints(setpoints) => setpoints.first().copied().unwrap_or_else(|| cell.home()),
            _ => cell.home(),
        }
    }

    pub fn pace(&self) -> f64 {
        self.pace
    }

    /// The next task, for an arm that rests at `from`.
    pub fn next(&mut self, cell: &Cell, from: Joints) -> Task {
        let number = self.given;
        self.given += 1;
        match &self.job {
            // The arm stands a few counts from the first setpoint.
            Job::Setpoints(_) if number == 0 => {
                Task::Move(Box::new(Move::new(cell, from, self.start(cell), Shape::Quintic, 0.1)))
            }
            Job::Setpoints(_) if number == 1 => Task::Pause(0.2),
            Job::Setpoints(setpoints) if number == 2 => Task::Play(setpoints.clone()),
            Job::Setpoints(_) => Task::Pause(1.0),
            Job::Random => self.random_task(cell, from),
            Job::PickAndPlace => {
                let (station, pace, stay) = STATIONS[number / 2 % STATIONS.len()];
                if number % 2 == 1 {
                    return Task::Pause(stay);
                }
                let mut to = cell.home();
                for ((q, joint), share) in to.iter_mut().zip(&cell.joints).zip(station) {
                    let (lower, upper) = range(joint);
                    *q += share * if share > 0.0 { upper - *q } else { *q - lower };
                }
                within_effort(cell, Move::new(cell, from, to, Shape::Together, pace * self.pace))
            }
        }
    }

    fn random_task(&mut self, cell: &Cell, from: Joints) -> Task {
        let random = &mut self.random;
        match random.random_range(0..20) {
            0..3 => return Task::Pause(random.random_range(0.0..0.6)),
            3 => return Task::Halt(random.random_range(0.05..0.5)),
            4 | 5 => return Task::Disable(random.random_range(0.0..0.5)),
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
        let shapes = [Shape::Racing, Shape::Together, Shape::Quintic];
        let shape = *shapes.choose(random).expect("there are three");
        let pace = if random.random_bool(0.6) { 1.0 } else { random.random_range(0.3..1.0) };
        within_effort(cell, Move::new(cell, from, to, shape, pace * self.pace))
    }
}

/// Slow a move until the drives can follow it with room to spare, or give it up.
fn within_effort(cell: &Cell, mut planned: Move) -> Task {
    // An arm that starts out heavily loaded must still be able to get away.
    let standing = Move::new(cell, planned.at(0.0), planned.at(0.0), Shape::Quintic, 1.0).peak_effort(cell);
    let allowed = PLANNED_EFFORT.max((standing + 0.05).min(0.97 - cell.guard.effort_margin));
    for _ in 0..6 {
        if cell.kinematic_only || planned.peak_effort(cell) <= allowed {
            return Task::Move(Box::new(planned));
        }
        planned.slow_down(1.25);
    }
    Task::Pause(0.01)
}

/// Where jobs may take a joint. An endless one gets a turn each way.
fn range(joint: &Joint) -> (f64, f64) {
    let clearance = END_CLEARANCE * joint.drive.following_error;
    let or_a_turn = |end: f64| if end.is_finite() { end } else { (2.0 * PI).copysign(end) };
    let lower = or_a_turn(joint.job.lower.max(joint.hard.lower + clearance));
    (lower, or_a_turn(joint.job.upper.min(joint.hard.upper - clearance)).max(lower))
}
