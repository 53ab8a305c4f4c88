//! A simulated person: two legs, a trunk, and an arm that reaches for the robot.

use armwarden_dynamics::geometry::Capsule;
use nalgebra::{Rotation2, Vector2, Vector3};
use rand::RngExt;

use super::Layout;
use crate::{Random, Walking};

/// In m: the radii of a leg, the trunk and an arm, and how far each leg is from the middle.
pub(super) const LEG: f64 = 0.07;
const TRUNK: f64 = 0.2;
const ARM: f64 = 0.05;
const STANCE: f64 = 0.12;
/// Above the floor, in m: the hips, the shoulders, the middle of the head, and the highest reach (ISO 13857).
const HIPS: f64 = 0.9;
const SHOULDERS: f64 = 1.45;
const HEAD: f64 = 1.65;
const HIGHEST: f64 = 2.7;
/// A hand that no tracker follows is this much faster than the body, in m/s (ISO 13855).
const HAND_SPEED: f64 = 2.0;
/// Someone at work walks at between these shares of the speed bound.
const STROLL: [f64; 2] = [0.6, 0.9];
/// A visitor changes their mind after between these seconds.
const WHIM: [f64; 2] = [0.2, 1.5];

/// What a person is doing.
#[derive(Clone, Debug)]
pub(super) enum Errand {
    /// As a script says.
    Steered(Walking),
    /// Going at the tool, waiting, backing off and lunging, each for the seconds that it has left.
    Visit(Walking, f64),
    /// Walking to a place on the floor at a speed, and then to another.
    Wander(Vector2<f64>, f64),
    /// Walking out by the nearest edge.
    Leave,
}

#[derive(Clone, Debug)]
pub(super) struct Person {
    /// Where they stand, in the world.
    pub place: Vector2<f64>,
    hand: Vector3<f64>,
    pub errand: Errand,
    /// When they begin to leave.
    pub until: f64,
}

impl Person {
    pub fn at(layout: &Layout, place: Vector2<f64>, errand: Errand, until: f64) -> Self {
        Self { place, hand: place.push(layout.height + HIPS), errand, until }
    }

    /// Move on by `dt` seconds, with the robot's `tool` there. Their hand is `followed` by the tracker, or not.
    pub fn step(
        &mut self,
        layout: &Layout,
        tool: Vector3<f64>,
        followed: bool,
        dt: f64,
        random: &mut Random,
    ) {
        let toward = |goal: Vector2<f64>, speed: f64| (goal - self.place).cap_magnitude(speed * dt);
        let walk = |it: &Walking| Rotation2::new(it.bearing) * toward(tool.xy(), it.speed * layout.speed);
        let (step, reach) = match &mut self.errand {
            Errand::Steered(walking) => (walk(walking), walking.reach),
            Errand::Visit(walking, left) => {
                *left -= dt;
                if *left <= 0.0 {
                    (*walking, *left) = (any_whim(random), random.random_range(WHIM[0]..WHIM[1]));
                }
                (walk(walking), walking.reach)
            }
            Errand::Wander(goal, speed) => {
                if (*goal - self.place).norm() < 1e-6 {
                    *goal = layout.any_place(random);
                    *speed = layout.speed * random.random_range(STROLL[0]..STROLL[1]);
                }
                (toward(*goal, *speed), 0.0)
            }
            Errand::Leave => (toward(layout.way_out(self.place), STROLL[1] * layout.speed), 0.0),
        };
        self.place += step;

        // The reach counts from what the scanner is sure to see: the near side of the nearer leg.
        let [left, right] = self.legs();
        let leg = if (left - layout.centre).norm() < (right - layout.centre).norm() { left } else { right };
        let seen = leg + (layout.centre - leg).cap_magnitude(LEG);
        let furthest = (layout.reach - ARM).max(0.0);
        let within = |place: Vector2<f64>, most: f64| seen + (place - seen).cap_magnitude(most);
        let highest = layout.height + HIPS + reach * (HIGHEST - HIPS);
        let goal = within(tool.xy(), reach * furthest).push(tool.z.clamp(layout.height, highest));
        let speed = layout.speed + if followed { 0.0 } else { HAND_SPEED };
        self.hand += (goal - self.hand).cap_magnitude(speed * dt);
        if !followed {
            self.hand = within(self.hand.xy(), furthest).push(self.hand.z);
        }
    }

    /// Where their legs are: side by side, along the world's y.
    pub fn legs(&self) -> [Vector2<f64>; 2] {
        [-STANCE, STANCE].map(|side| self.place + Vector2::y() * side)
    }

    /// All of them.
    pub fn capsules(&self, layout: &Layout) -> [Capsule; 4] {
        let capsule = |ends: [Vector3<f64>; 2], radius: f64| Capsule {
            ends: ends.map(|end| end.cast::<f32>().into()),
            radius: radius as f32,
        };
        let at = |place: Vector2<f64>, height: f64| place.push(layout.height + height);
        let [left, right] = self.legs().map(|leg| capsule([at(leg, LEG), at(leg, HIPS)], LEG));
        let trunk = capsule([at(self.place, HIPS), at(self.place, HEAD)], TRUNK);
        [left, right, trunk, capsule([at(self.place, SHOULDERS), self.hand], ARM)]
    }
}

/// Mostly at the tool and at full speed.
fn any_whim(random: &mut Random) -> Walking {
    let (speed, bearing) = match random.random_range(0..10) {
        0..4 => (1.0, 0.0),
        4..6 => (random.random(), random.random_range(-1.6..1.6)),
        6..8 => (0.0, 0.0),
        _ => (1.0, std::f64::consts::PI),
    };
    Walking { speed, bearing, reach: if random.random_bool(0.7) { 1.0 } else { 0.0 }, from: 0.0 }
}
