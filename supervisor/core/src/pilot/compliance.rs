//! Targets that set torques. They are judged by what the dynamics make of them, from where the arm really is.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use serde::{Deserialize, Serialize};

use super::Scene;
use crate::actuation::{Outcome, Push, Pushes, Targets, decode};
use crate::guard::{Guard, Verdict, inside};
use crate::{Rule, Scale, Violation};

/// A planner that leaves the arm's weight to its springs is handed it at this share of the effort limit a second.
const EASING_RATE: f64 = 0.25;
/// A position within this many counts of the measured one has been taken from the feedback.
const ECHO_COUNTS: f64 = 3.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Good {
    targets: Targets,
    /// How many counts each position went in a cycle.
    pace: [i32; MAX_JOINTS],
    /// Setpoints since, and cycles.
    age: u32,
    held: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Compliance {
    good: Option<Good>,
    /// The torque that the supervisor still adds to the planner's, after handing over.
    easing: Joints,
    /// The last command was the planner's.
    in_charge: bool,
}

impl Compliance {
    pub fn judge(&mut self, scene: Scene, guard: &mut Guard, targets: &Targets) -> (Verdict, Joints) {
        let Scene { cell, rules, forecast } = scene;
        let pushes = decode(cell, targets);
        let checked = check_gains(scene, &pushes).and_then(|()| self.check_step(scene, &pushes));
        let mut outcome = checked.and_then(|()| simulate(scene, &self.eased(scene, &pushes)));
        let falls = outcome.is_err_and(|violation| violation.rule == Rule::Acceleration);
        if falls && !self.in_charge && forecast.rests(rules) {
            self.easing = gaps(scene, &pushes);
            outcome = simulate(scene, &self.eased(scene, &pushes));
        }

        // Where a spring is slack, its position says nothing.
        let is_sprung = pushes.iter().take(cell.joints.len()).all(|push| push.kp > 0.0);
        let aimed_at = is_sprung.then(|| pushes.map(|push| push.q));
        let starts_over = is_sprung && self.is_an_echo(scene, targets, &pushes);
        let verdict = guard.examine_effort(rules, aimed_at, starts_over, outcome);

        let age = self.good.map_or(0, |good| good.age).saturating_add(1);
        if verdict.violation.is_none() {
            let from = self.good.filter(|_| is_sprung && !starts_over).map_or(*targets, |good| good.targets);
            let pace = std::array::from_fn(|j| {
                targets[j].position.wrapping_sub(from[j].position) / age.min(1000) as i32
            });
            self.good = Some(Good { targets: *targets, pace, age: 0, held: 0 });
        } else if let Some(good) = &mut self.good {
            good.age = age;
        }
        (verdict, aimed_at.unwrap_or(outcome.map_or(*forecast.now(), |it| it.motion).map(|motion| motion.q)))
    }

    /// What to send; None if the supervisor steers by itself in this cycle.
    pub fn follow(&mut self, scene: Scene, guard: &mut Guard) -> Option<Targets> {
        let passed = self.pass(scene, guard);
        if passed.is_none() {
            guard.brake(scene.rules);
            self.easing = Joints::default();
        }
        self.in_charge = passed.is_some();
        self.good.iter_mut().for_each(|good| good.held = good.held.saturating_add(1));
        passed
    }

    /// The last good command is carried on for as long as a hold may last, and is simulated anew in each cycle.
    fn pass(&mut self, scene: Scene, guard: &mut Guard) -> Option<Targets> {
        let (Scene { cell, rules, forecast }, good) = (scene, self.good?);
        let cycles = good.age.max(good.held);
        if f64::from(cycles) * rules.dt() > rules.longest_hold && !self.is_sprung_at_rest(scene) {
            return None;
        }
        let mut targets = good.targets;
        for (target, pace) in targets.iter_mut().zip(good.pace) {
            target.position = target.position.wrapping_add(pace.wrapping_mul(cycles as i32));
        }
        let pushes = decode(cell, &targets);
        let (gaps, steps) = (gaps(scene, &pushes), forecast.effort_steps(rules));
        for (j, (target, joint)) in targets.iter_mut().zip(&cell.joints).enumerate() {
            let (eased, slewed) =
                (toward_zero(gaps[j], self.easing[j]), gaps[j] - gaps[j].min(steps[j]).max(-steps[j]));
            let added = if eased.abs() > slewed.abs() { eased } else { slewed };
            self.easing[j] =
                toward_zero(eased - (EASING_RATE * joint.effort * rules.dt()).copysign(eased), eased);
            if added != 0.0 {
                target.effort =
                    Push { effort: pushes[j].effort + added, ..pushes[j] }.target(&joint.drive).effort;
            }
        }
        let is_unchanged = cycles == 0 && targets == good.targets;
        let is_safe = is_unchanged && guard.adopt_latest(rules)
            || simulate(scene, &decode(cell, &targets))
                .is_ok_and(|it| guard.adopt(rules, &it, targets != good.targets));
        is_safe.then_some(targets)
    }

    pub fn rests(&self, scene: Scene) -> bool {
        self.is_sprung_at_rest(scene) || scene.forecast.rests(scene.rules)
    }

    /// Its springs hold the arm by themselves.
    fn is_sprung_at_rest(&self, Scene { cell, .. }: Scene) -> bool {
        let rests = |good: Good| (0..cell.joints.len()).all(|j| good.targets[j].kp > 0 && good.pace[j] == 0);
        self.good.is_some_and(rests)
    }

    /// A controller that starts up aims at where the arm has sagged to, which is a jump in its targets and no motion.
    fn is_an_echo(&self, scene: Scene, targets: &Targets, pushes: &Pushes) -> bool {
        let Some(good) =
            self.good.filter(|_| self.is_sprung_at_rest(scene) && scene.forecast.rests(scene.rules))
        else {
            return false;
        };
        let joints = || scene.rules.joints.iter().enumerate();
        joints().any(|(j, _)| f64::from(targets[j].position.abs_diff(good.targets[j].position)) > ECHO_COUNTS)
            && joints().all(|(j, joint)| {
                (pushes[j].q - scene.forecast.now()[j].q).abs() <= ECHO_COUNTS * joint.count
            })
    }

    fn eased(&self, scene: Scene, pushes: &Pushes) -> Pushes {
        let gaps = gaps(scene, pushes);
        std::array::from_fn(|j| Push {
            effort: pushes[j].effort + toward_zero(gaps[j], self.easing[j]),
            ..pushes[j]
        })
    }

    fn check_step(&self, Scene { cell, rules, forecast }: Scene, pushes: &Pushes) -> Result<(), Violation> {
        let Some(good) = self.good.filter(|_| self.in_charge) else { return Ok(()) };
        let (before, steps) = (decode(cell, &good.targets), forecast.effort_steps(rules));
        forecast.now().iter().enumerate().take(cell.joints.len()).try_for_each(|(j, now)| {
            let (step, limit) = (pushes[j].at(now) - before[j].at(now), steps[j] * f64::from(good.age + 1));
            at_most(Rule::EffortStep, j, step, limit)
        })
    }
}

fn check_gains(Scene { cell, .. }: Scene, pushes: &Pushes) -> Result<(), Violation> {
    let [least, most] = cell.planner.gains;
    cell.joints.iter().zip(pushes).enumerate().try_for_each(|(j, (joint, push))| {
        let Some(spring) = joint.drive.spring else { return Ok(()) };
        // A gain is truncated to its count, of which ours has many.
        let check =
            |rule, gain, ours: f64| inside(rule, j, (gain, gain), (0.95 * least * ours, 1.05 * most * ours));
        check(Rule::Stiffness, push.kp, spring.kp).and(check(Rule::Damping, push.kd, spring.kd))
    })
}

/// The outcome of `pushes`, unless it takes too much torque or gives too much acceleration.
fn simulate(Scene { cell, rules, forecast }: Scene, pushes: &Pushes) -> Result<Outcome, Violation> {
    let outcome =
        forecast.outcome(rules, pushes).ok_or(Violation::new(Rule::Acceleration, 0, f64::INFINITY, 0.0))?;
    for (j, (joint, rules)) in cell.joints.iter().zip(&rules.joints).enumerate() {
        let peak = pushes[j].at(&forecast.now()[j]).abs().max(pushes[j].at(&outcome.motion[j]).abs());
        at_most(Rule::Effort, j, peak, rules.usable_effort + joint.drive.effort(1).abs())?;
    }
    let mut joints = rules.joints.iter().zip(outcome.motion.iter().zip(outcome.doubt)).enumerate();
    joints.try_for_each(|(j, (joint, (motion, doubt)))| {
        at_most(Rule::Acceleration, j, motion.a, joint.hard.acceleration + doubt)
    })?;
    Ok(outcome)
}

/// By how much each torque in force exceeds what `pushes` would give now.
fn gaps(Scene { forecast, .. }: Scene, pushes: &Pushes) -> Joints {
    std::array::from_fn(|j| forecast.sent()[j].at(&forecast.now()[j]) - pushes[j].at(&forecast.now()[j]))
}

/// The part of `value` that lies between zero and `end`.
fn toward_zero(value: f64, end: f64) -> f64 {
    value.min(end.max(0.0)).max(end.min(0.0))
}

fn at_most(rule: Rule, joint: usize, value: f64, limit: f64) -> Result<(), Violation> {
    inside(rule, joint, (0.0, value.abs()), (0.0, limit))
}
