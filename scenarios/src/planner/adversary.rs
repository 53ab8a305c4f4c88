//! A planner that has given up its job, and steers each joint at a speed of its own choosing.

use armwarden_config::{Cell, Limits};
use armwarden_dynamics::{Braking, Joints, Motion, Motions, Stop};
use armwarden_supervisor::Rules;

use crate::planner::moves::INSTANT_JERK;
use crate::script::action::Steering;

/// The moments of its own stop, as shares of that, at which a wary planner asks the guard's rules.
const LOOKS: [f64; 4] = [0.0, 0.3, 0.6, 1.0];

/// The steps by which it looks ahead, since the guard has only an estimate of its motion.
const FORESIGHT: f64 = 4.0;

pub(crate) struct Adversary {
    speeds: Joints,
    pace: f64,
    /// Its copy of the guard's rules, if it is wary.
    rules: Option<Box<Rules>>,
}

impl Adversary {
    pub fn new(cell: &Cell, Steering { speeds, pace, wary }: &Steering) -> Self {
        let speed = |j: usize| {
            cell.joints.get(j).zip(speeds.get(j)).map_or(0.0, |(joint, share)| share * joint.job.speed)
        };
        Self { speeds: std::array::from_fn(speed), pace: *pace, rules: wary.then(|| Rules::new(cell).into()) }
    }

    /// The motion `seconds` after `from`. A wary planner brakes just before the guard would object.
    pub fn step(&self, cell: &Cell, from: &Motions, seconds: f64) -> Motions {
        let [next, soon] =
            [1.0, FORESIGHT].map(|steps| self.toward(cell, &self.speeds, from, steps * seconds));
        match &self.rules {
            Some(rules) if !self.goes_unnoticed(cell, rules, &soon) => {
                self.toward(cell, &Joints::default(), from, seconds)
            }
            _ => next,
        }
    }

    fn goes_unnoticed(&self, cell: &Cell, rules: &Rules, from: &Motions) -> bool {
        let stops = cell.joints.iter().zip(from).map(|(joint, &from)| self.stop(&joint.job, from));
        let longest = stops.map(|stop| stop.duration()).fold(0.0, f64::max);
        LOOKS.into_iter().all(|share| {
            let later = self.toward(cell, &Joints::default(), from, share * longest);
            cell.joints
                .iter()
                .zip(later)
                .all(|(joint, it)| (joint.job.lower..=joint.job.upper).contains(&it.q))
                && rules.can_stop(&later)
        })
    }

    /// Reaching a speed is a stop, as seen from something that has that speed.
    fn toward(&self, cell: &Cell, speeds: &Joints, from: &Motions, seconds: f64) -> Motions {
        let mut motions = *from;
        for ((motion, joint), speed) in motions.iter_mut().zip(&cell.joints).zip(speeds) {
            let Motion { q, v, a } =
                self.stop(&joint.job, Motion { v: motion.v - speed, ..*motion }).at(seconds);
            *motion = Motion { q: q + speed * seconds, v: v + speed, a };
        }
        motions
    }

    fn stop(&self, job: &Limits, from: Motion) -> Stop {
        let acceleration = self.pace * job.acceleration;
        Stop::quickest(
            from,
            Braking { acceleration, jerk: (self.pace * job.jerk).min(INSTANT_JERK * acceleration) },
        )
    }
}
