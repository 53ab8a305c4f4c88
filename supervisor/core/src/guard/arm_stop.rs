//! A stop of the whole arm, checked before it may be needed.

use armwarden_dynamics::{BATCH, Braking, Columns, Joints, MAX_JOINTS, Model, Motion, States, Stop};
use serde::{Deserialize, Serialize};

use super::room::Room;
use super::window::within;
use super::{Motions, Rules};
use crate::{Rule, Violation};

/// One way to stop.
#[derive(Clone, Copy)]
struct Style {
    /// The share of the braking acceleration.
    strength: f64,
    /// All joints finish together, which keeps the arm near its path and the torques low.
    together: bool,
}

/// In order of preference. Stopping each joint by itself is shorter; stopping gently takes less torque.
const STYLES: [Style; 5] = [
    Style { strength: 1.0, together: true },
    Style { strength: 1.0, together: false },
    Style { strength: 2.0 / 3.0, together: true },
    Style { strength: 2.0 / 3.0, together: false },
    Style { strength: 1.0 / 3.0, together: true },
];

/// A stop that keeps every joint within its range, speed and effort, and the body clear.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ArmStop {
    joints: [Stop; MAX_JOINTS],
    /// Seconds.
    duration: f64,
}

impl ArmStop {
    /// The stop of an arm that already stands at `pose`.
    pub fn standing(pose: &Joints) -> Self {
        let any = Braking { acceleration: 1.0, jerk: 1.0 };
        Self { joints: pose.map(|q| Stop::quickest(Motion::rest(q), any)), duration: 0.0 }
    }

    /// Find a stop from `command`, and check the effort of the `predicted` motion along with it.
    /// If there is none, the violation is that of the shortest stop.
    pub fn verify(
        rules: &Rules,
        room: &Room,
        command: &Motions,
        predicted: &Motions,
    ) -> Result<Self, Violation> {
        let attempt = |from: &Motions, style: Style| {
            let stop = Self::plan(rules, from, style);
            if rules.checks_stops {
                stop.check_motion(rules, room)?;
                stop.check_path(rules, room, predicted)?;
            }
            Ok(stop)
        };
        let any_style = |from: &Motions| {
            let [preferred, shortest, gentler @ ..] = STYLES;
            attempt(from, preferred).or_else(|_| attempt(from, shortest)).or_else(|violation| {
                gentler.iter().find_map(|&style| attempt(from, style).ok()).ok_or(violation)
            })
        };
        any_style(command).or_else(|violation| match braking_at_once(rules, command) {
            from if from != *command => any_style(&from),
            _ => Err(violation),
        })
    }

    fn plan(rules: &Rules, from: &Motions, style: Style) -> Self {
        let mut stop = Self::default();
        for ((planned, joint), &from) in stop.joints.iter_mut().zip(&rules.joints).zip(from) {
            let acceleration = style.strength * joint.braking.acceleration;
            *planned = Stop::quickest(from, Braking { acceleration, ..joint.braking });
            stop.duration = stop.duration.max(planned.duration());
        }
        if style.together {
            for planned in stop.joints.iter_mut().take(rules.joints.len()) {
                *planned = planned.stretched(stop.duration);
            }
        }
        stop
    }

    fn check_motion(&self, rules: &Rules, room: &Room) -> Result<(), Violation> {
        for (j, (stop, joint)) in self.joints.iter().zip(&rules.joints).enumerate() {
            room.check_stop(j, joint, stop.reach())?;
            if !within(stop.peak_speed(), joint.top_speed) {
                return Err(Violation::new(Rule::StopSpeed, j, stop.peak_speed(), joint.top_speed));
            }
        }
        Ok(())
    }

    /// The checks that need samples of the stop. Those crowd toward its start, where the ramps are and where
    /// joints with little speed finish. The first two are both of its first moment.
    fn check_path(&self, rules: &Rules, room: &Room, predicted: &Motions) -> Result<(), Violation> {
        let times: [f64; BATCH] = std::array::from_fn(|n| {
            let share = n.saturating_sub(1) as f64 / (BATCH - 2) as f64;
            self.duration * share * share
        });
        let mut states = States::default();
        let joints = &self.joints[..rules.joints.len().min(MAX_JOINTS)];
        Stop::sample(joints, &times, &mut states, rules.space.vector_width());
        rules.space.check(rules, room, &times, &states)?;
        for (j, &Motion { q, v, a }) in predicted.iter().enumerate() {
            (states.q[j][0], states.v[j][0], states.a[j][0]) = (q, v, a);
        }
        rules.loads.pick(&*rules.models).try_for_each(|model| Self::check_effort(rules, room, model, &states))
    }

    /// One batch of inverse dynamics: the predicted motion first, then the stop.
    fn check_effort(rules: &Rules, room: &Room, model: &Model, states: &States) -> Result<(), Violation> {
        let mut efforts: Columns = [[0.0; BATCH]; MAX_JOINTS];
        model.inverse_batch(states, &mut efforts);

        for (j, (efforts, joint)) in efforts.iter().zip(&rules.joints).enumerate() {
            let limit = joint.usable_effort - room.ringing[j];
            let fits = |effort: &f64| within(effort.abs(), limit);
            if !fits(&efforts[0]) {
                return Err(Violation::new(Rule::Effort, j, efforts[0].abs(), limit));
            }
            if !efforts.iter().fold(true, |all, effort| all & fits(effort)) {
                let peak = efforts.iter().fold(0.0, |peak: f64, effort| peak.max(effort.abs()));
                return Err(Violation::new(Rule::StopEffort, j, peak, limit));
            }
        }
        Ok(())
    }

    pub fn is_over(&self, seconds: f64) -> bool {
        seconds >= self.duration
    }

    pub fn at(&self, seconds: f64) -> Motions {
        if self.is_over(seconds) {
            self.end().map(Motion::rest)
        } else {
            self.joints.map(|stop| stop.at(seconds))
        }
    }

    /// Where the arm comes to rest.
    pub fn end(&self) -> Joints {
        self.joints.map(|stop| stop.end())
    }
}

/// A planner with no jerk limit may switch to braking at once, and a legal job of its can come
/// closer to a limit than a ramp allows. Then, as a last resort, the stop starts that way too.
fn braking_at_once(rules: &Rules, command: &Motions) -> Motions {
    let mut from = *command;
    for (motion, joint) in
        from.iter_mut().zip(&rules.joints).filter(|(_, joint)| joint.job.jerk.is_infinite())
    {
        let without_reversing = (2.0 * joint.braking.jerk * motion.v.abs()).sqrt();
        motion.a = -joint.job.acceleration.min(without_reversing).copysign(motion.v);
    }
    from
}
