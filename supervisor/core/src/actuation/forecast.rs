//! Where torques take the arm.
//!
//! Feedback tells of the start of the last cycle. The torques that were sent in it carry that on to now, and those of a
//! new command on to the end of this cycle, which is the earliest that a stop could begin.

use armwarden_dynamics::{FRICTION_SPEED, Joints, MAX_JOINTS, Model, Motion};
use nalgebra::{Cholesky, Const, SVector};
use serde::{Deserialize, Serialize};

use super::Pushes;
use crate::guard::{Motions, Rules, parts};

/// The seconds over which the torque that the model lacks is averaged.
const BIAS_TIME: f64 = 0.1;
/// What is left of the model's error after that, as a share of the effort limit. Half the dry friction comes on top.
const EFFORT_DOUBT: f64 = 0.02;

/// What a command would do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    /// At the end of its cycle.
    pub motion: Motions,
    /// How far each acceleration may be off.
    pub doubt: Joints,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Forecast {
    now: Motions,
    /// The last feedback, if it was complete and in time.
    seen: Option<Motions>,
    /// The commands of the last cycle and of the one before.
    sent: [Pushes; 2],
    /// The torque that the arm takes beyond the model's: its errors, a load, or a contact.
    bias: Joints,
}

impl Forecast {
    pub fn now(&self) -> &Motions {
        &self.now
    }

    pub fn bias(&self) -> &Joints {
        &self.bias
    }

    /// The command in force.
    pub fn sent(&self) -> &Pushes {
        &self.sent[0]
    }

    pub fn commit(&mut self, pushes: Pushes) {
        self.sent = [pushes, self.sent[0]];
    }

    /// Whether the arm is as good as still.
    pub fn rests(&self, rules: &Rules) -> bool {
        rules.joints.iter().zip(&self.now).all(|(joint, motion)| motion.v.abs() <= joint.creep)
    }

    /// Begin a cycle, with each joint's feedback if that has come. Unless the joints are all `driven`, it only keeps up.
    pub fn sense(
        &mut self,
        rules: &Rules,
        feedback: [Option<Motion>; MAX_JOINTS],
        driven: bool,
        learns: bool,
    ) {
        let Some(model) = rules.models.first() else { return };
        let seen: Motions = std::array::from_fn(|j| feedback[j].unwrap_or(self.now[j]));
        let is_complete = driven && feedback.iter().take(rules.joints.len()).all(Option::is_some);
        let before = std::mem::replace(&mut self.seen, is_complete.then_some(seen));
        if let Some(before) = before.filter(|_| is_complete && learns) {
            self.learn(rules, model, &before, &seen);
        }
        let advanced = driven.then(|| self.advance(rules, model, &seen, &self.sent[0])).flatten();
        self.now = advanced.map_or(seen, |(motion, _)| motion);
    }

    fn learn(&mut self, rules: &Rules, model: &Model, before: &Motions, after: &Motions) {
        let dt = rules.dt();
        let midway: Motions = std::array::from_fn(|j| {
            let (from, to) = (before[j], after[j]);
            Motion { q: from.q.midpoint(to.q), v: from.v.midpoint(to.v), a: (to.v - from.v) / dt }
        });
        let needed = without_dry_friction(rules, model, &midway);
        for (j, (bias, joint)) in self.bias.iter_mut().zip(&rules.joints).enumerate() {
            let left = self.sent[1][j].at(&midway[j]) - needed[j] - *bias;
            // A joint that stands may be held by any part of its dry friction.
            let friction = match midway[j].v {
                v if v.abs() > joint.creep => joint.dry_friction.copysign(v),
                _ => within(left, joint.dry_friction),
            };
            *bias = within(*bias + (left - friction) * dt / (dt + BIAS_TIME), joint.usable_effort);
        }
    }

    /// None if the dynamics cannot be solved, as with numbers that are none.
    pub fn outcome(&self, rules: &Rules, pushes: &Pushes) -> Option<Outcome> {
        let (motion, inertia) = self.advance(rules, rules.models.first()?, &self.now, pushes)?;
        let (loads, mut doubt) = (self.load_doubt(rules), SVector::<f64, MAX_JOINTS>::zeros());
        for (j, joint) in rules.joints.iter().enumerate() {
            let effort = EFFORT_DOUBT * joint.usable_effort + 0.5 * joint.dry_friction + loads[j];
            doubt += inertia.solve(&SVector::from_fn(|k, _| if k == j { effort } else { 0.0 })).abs();
        }
        Some(Outcome { motion, doubt: doubt.into() })
    }

    /// How much the torque of each joint may change from one cycle to the next, within the limits on jerk.
    pub fn effort_steps(&self, rules: &Rules) -> Joints {
        let Some(model) = rules.models.first() else { return Joints::default() };
        let (mass, loads) = (model.mass_matrix(&self.now.map(|it| it.q)), self.load_doubt(rules));
        std::array::from_fn(|j| {
            let Some(joint) = rules.joints.get(j) else { return 0.0 };
            let changes = rules.joints.iter().enumerate().map(|(k, other)| {
                let is_judged = other.job.jerk.is_finite();
                mass[(j, k)].abs()
                    * if is_judged { other.hard.jerk * rules.dt() } else { 2.0 * other.job.acceleration }
            });
            // Dry friction turns round at once, and a spring is wound up in steps.
            changes.sum::<f64>()
                + 2.0 * (joint.dry_friction + EFFORT_DOUBT * joint.usable_effort)
                + self.sent[0][j].kp * joint.top_speed * rules.dt()
                + loads[j]
        })
    }

    /// The weight of a part that may be changing hands.
    fn load_doubt(&self, rules: &Rules) -> Joints {
        if rules.loads.pick(&*rules.models).nth(1).is_none() {
            return Joints::default();
        }
        let (mut low, mut high) = ([f64::MAX; MAX_JOINTS], [f64::MIN; MAX_JOINTS]);
        for weight in rules.loads.pick(&*rules.models).map(|model| model.gravity(&self.now.map(|it| it.q))) {
            (0..MAX_JOINTS).for_each(|j| (low[j], high[j]) = (low[j].min(weight[j]), high[j].max(weight[j])));
        }
        std::array::from_fn(|j| high[j] - low[j])
    }

    /// One implicit step, since a spring may be stiff for its cycle. Also gives the inertia that the step met.
    fn advance(
        &self,
        rules: &Rules,
        model: &Model,
        from: &Motions,
        pushes: &Pushes,
    ) -> Option<(Motions, Cholesky<f64, Const<MAX_JOINTS>>)> {
        let dt = rules.dt();
        let coasting = from.map(|Motion { q, v, .. }| Motion { q: q + 0.5 * v * dt, v, a: 0.0 });
        let needed = without_dry_friction(rules, model, &coasting);
        let (mut inertia, mut net) = (model.mass_matrix(&from.map(|it| it.q)), SVector::zeros());
        for (j, push) in pushes.iter().enumerate() {
            let Some(joint) = rules.joints.get(j) else {
                inertia[(j, j)] = 1.0;
                continue;
            };
            inertia[(j, j)] += dt * (push.kd + 0.25 * dt * push.kp);
            let free = push.at(&coasting[j]) - needed[j] - self.bias[j];
            // Dry friction can bring a joint to rest, and no further.
            net[j] = free - within(free + inertia[(j, j)] * from[j].v / dt, joint.dry_friction);
        }
        let inertia = inertia.cholesky()?;
        let accelerations = inertia.solve(&net);
        Some((std::array::from_fn(|j| Motion { a: accelerations[j], ..from[j] }.after(dt, 0.0)), inertia))
    }
}

fn without_dry_friction(rules: &Rules, model: &Model, motion: &Motions) -> Joints {
    let [q, v, a] = parts(motion);
    let mut efforts = model.inverse(&q, &v, &a);
    for ((effort, joint), v) in efforts.iter_mut().zip(&rules.joints).zip(v) {
        *effort -= joint.dry_friction * v / (v * v + FRICTION_SPEED * FRICTION_SPEED).sqrt();
    }
    efforts
}

fn within(value: f64, limit: f64) -> f64 {
    value.min(limit).max(-limit)
}
