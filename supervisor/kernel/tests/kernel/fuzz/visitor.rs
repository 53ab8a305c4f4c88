//! Someone who lunges at the arm and works the door, a late and noisy tracker, and what is promised to them.

use std::collections::VecDeque;

use armwarden_kernel::{Command, DriveState, Inputs, PowerCommand, Settings};
use nalgebra::Vector3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cell::Cell;
use super::checker::{STOP_TIME, Verdict, at_most, forbid};
use super::plant::Plant;
use crate::arms::{self, BODY_RADIUS, PART_RADIUS};
use crate::bench::{DOOR, HIGH, LOW, STALE, input};

/// They are a ball of this radius, and move at the speed bound, in m and m/s.
const RADIUS: f64 = 0.25;
const SPEED: f64 = 1.6;
/// They go no further than this from the arm's base.
const FURTHEST: f64 = 4.0;
/// The tracker has them this much further from the arm than they are, and is up to this many seconds late.
const ERROR: f64 = 0.099;
const LATENESS: f64 = 0.1;
/// A joint that is slower than this is at rest. A spring that rings out by a milliradian has such a speed.
const AT_REST: f64 = 0.04;

/// Give the cell a door and a tracker.
pub fn safeguard(settings: &mut Settings) {
    if settings.workspace.collision.is_empty() {
        arms::keep_out(settings, &[]);
    }
    arms::track(settings);
    settings.safeguards.inputs.push(input(DOOR));
}

#[derive(Clone)]
pub struct Visitor<'a> {
    cell: &'a Cell,
    rng: ChaCha8Rng,
    place: Vector3<f64>,
    lunges: bool,
    /// Where the tracker had them in each cycle, newest first.
    trail: VecDeque<Vector3<f64>>,
    door_is_open: bool,
    /// The seconds since the door was opened, until the restart after that.
    stopped_for: Option<f64>,
}

impl<'a> Visitor<'a> {
    pub fn new(cell: &'a Cell, seed: u64) -> Self {
        let (rng, place) = (ChaCha8Rng::seed_from_u64(!seed), FURTHEST * Vector3::x());
        Self {
            cell,
            rng,
            place,
            lunges: false,
            trail: [place].into(),
            door_is_open: false,
            stopped_for: Some(0.0),
        }
    }

    /// Whether an event comes in this cycle, that does so many times a second.
    fn happens(&mut self, rate: f64) -> bool {
        self.rng.random_bool(rate * self.cell.settings.cycle)
    }

    /// Set the door, the restart and any news of the tracker's for the next step.
    pub fn show(&mut self, inputs: &mut Inputs) {
        let dt = self.cell.settings.cycle;
        self.door_is_open ^= self.happens(if self.door_is_open { 0.7 } else { 0.06 });
        inputs.channels[0] = if self.door_is_open { [LOW, STALE][self.rng.random_range(0..2)] } else { HIGH };
        inputs.operator.restart = self.happens(4.0);
        self.stopped_for = match (self.door_is_open, inputs.operator.restart) {
            (true, _) => self.stopped_for.or(Some(0.0)),
            (false, true) => None,
            (false, false) => self.stopped_for,
        };
        let late = self.rng.random_range(0..self.trail.len());
        inputs.sighting =
            self.happens(50.0).then(|| arms::sighting(self.trail[late], RADIUS, late as f64 * dt));
    }

    /// A `command` that is about to reach the `plant`.
    pub fn command(&self, command: &Command, plant: &Plant) -> Verdict {
        let is_stopped = self.stopped_for.is_some();
        plant.drives.iter().zip(command.axes).enumerate().try_for_each(|(j, (drive, axis))| {
            let enables = drive.state == DriveState::Disabled && axis.power == PowerCommand::Enable;
            forbid("enabled in a protective stop", j, is_stopped && enables && !command.polls)?;
            forbid("homing in a protective stop", j, is_stopped && axis.homing == Some(true))?;
            at_most(
                "said to be at rest",
                j,
                if command.outputs.at_rest { plant.v[j].abs() } else { 0.0 },
                AT_REST,
            )
        })
    }

    /// Go on for one cycle, at whose end the arm is as the `plant` has it.
    pub fn walk(&mut self, plant: &Plant) -> Verdict {
        let dt = self.cell.settings.cycle;
        self.lunges ^= self.happens(if self.lunges { 0.6 } else { 0.2 });
        let toward = (self.cell.arm.points(&plant.q)[1] - self.place).normalize();
        if self.lunges && !self.touches(plant) {
            self.place += SPEED * dt * toward;
        } else if !self.lunges && self.place.norm() < FURTHEST {
            self.place -= SPEED * dt * toward;
        }
        self.trail.push_front(self.place - ERROR * toward);
        self.trail.truncate((LATENESS / dt) as usize);
        self.stopped_for = self.stopped_for.map(|seconds| seconds + dt);

        let rules = [
            ("touched by a moving arm", self.touches(plant)),
            ("moved with the door open", self.has_stopped_the_arm()),
        ];
        rules.into_iter().filter(|&(_, holds)| holds).try_for_each(|(rule, _)| {
            plant.v.iter().enumerate().try_for_each(|(j, v)| at_most(rule, j, v.abs(), AT_REST))
        })
    }

    pub fn touches(&self, plant: &Plant) -> bool {
        let [elbow, tool] = self.cell.arm.points(&plant.q).map(|point| (point - self.place).norm() - RADIUS);
        elbow <= BODY_RADIUS || tool <= if self.cell.carries_part { PART_RADIUS } else { BODY_RADIUS }
    }

    /// Whether the door's stop has lasted long enough for any motion to have ended.
    pub fn has_stopped_the_arm(&self) -> bool {
        self.stopped_for.is_some_and(|seconds| seconds > STOP_TIME)
    }
}
