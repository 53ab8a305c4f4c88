//! Targets that set torques. They are judged by what the dynamics make of them, from where the arm really is.

use armwarden_dynamics::{Impedance, Impedances, Joints, MAX_JOINTS, between, bounded, per_joint};
use armwarden_kernel::{Observer, StopStart};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::range_ends::{reachable, spring_speeds, stops_short};
use crate::settings::Targets;
use crate::{CellSettings, Rule, Rules, Violation};

/// A planner that leaves the arm's weight to its springs is handed it at this share of the effort limit a second.
const EASING_RATE: f64 = 0.25;
/// A hold of this many seconds may take a joint so far off its path that its spring would jerk it back.
const LONG_HOLD: f64 = 0.03;
/// For this many seconds after a lapse of ours, a planner's loop may still be making up for it.
const RECOVERY_TIME: f64 = 0.5;
/// A position within this many counts of the measured one has been taken from the feedback.
const ECHO_COUNTS: f64 = 3.0;
/// How much a planner's own loop may change a torque in one cycle, as a share of the usable effort.
const LOOP_STEP: f64 = 0.04;

/// What torques are judged with.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub cell: &'a CellSettings,
    pub rules: &'a Rules,
    pub observer: &'a Observer,
}

/// What some targets would do.
pub(super) struct Prediction {
    pub outcome: Result<StopStart, Violation>,
    /// The targets, with their springs held back from the ends of the ranges.
    pub targets: Targets,
    /// Where the planner's springs pull to, unless one is slack.
    pub aimed_at: Option<Joints>,
    /// Those positions begin a new stream.
    pub starts_over: bool,
}

/// The last targets that were good.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Good {
    targets: Targets,
    /// How many counts each position went in a cycle.
    pace: [i32; MAX_JOINTS],
    /// Setpoints since, and cycles.
    age: u32,
    held: u32,
}

/// Follows a planner's torques: it holds the last good ones through a violation, and hands over without a jump.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct TorqueFollower {
    good: Option<Good>,
    /// The torque that the supervisor still adds to the planner's, after handing over.
    easing: Joints,
    /// The last command that left was the planner's, and whether it had been changed.
    is_in_charge: bool,
    is_altered: bool,
    /// The last good springs are held back from the end of a range.
    is_held_back: bool,
    /// The cycles left of the recovery from a lapse.
    recovering: u32,
}

impl TorqueFollower {
    pub fn predict(&mut self, context: Context, targets: &Targets) -> Prediction {
        let Context { cell, rules, observer } = context;
        let (asked, targets) = (cell.decode(targets), self.held_back(context, targets));
        let command = cell.decode(&targets);
        let mut outcome = self.check_step(context, &command).and_then(|()| self.simulate(context, &command));
        let falls = outcome.is_err_and(|violation| violation.rule == Rule::Acceleration);
        let is_sprung = command.iter().take(cell.joints.len()).all(|it| it.kp > 0.0);
        // A planner that takes over at rest is eased in, and so is a spring whose joint our own hold has taken off its path.
        let was_held =
            is_sprung && self.good.is_some_and(|good| f64::from(good.age) * rules.dt() >= LONG_HOLD);
        if falls && (was_held || self.recovering > 0 || !self.is_in_charge && rules.is_at_rest(observer)) {
            self.easing = shortfall(observer, &command);
            outcome = self.simulate(context, &command);
        }
        let starts_over = is_sprung && self.is_an_echo(context, &targets, &command);
        Prediction { outcome, targets, aimed_at: is_sprung.then(|| asked.map(|it| it.q)), starts_over }
    }

    /// `targets`, with each spring slowed down as it nears an end of its range that it may not reach.
    fn held_back(&self, Context { cell, rules, observer }: Context, targets: &Targets) -> Targets {
        let (settings, mut targets) = (&rules.kernel, *targets);
        if !settings.joints.iter().any(stops_short) {
            return targets;
        }
        let (asked, now) = (cell.decode(&targets), observer.now());
        let run_on = StopStart::of_positions(settings, *now).run_on;
        let last = self.good.map(|good| (cell.decode(&good.targets), f64::from(good.age + 1) * rules.dt()));
        for (j, joint, target, asked) in izip!(0.., &settings.joints, &mut targets, asked) {
            let (q, v) = match last.filter(|(last, _)| last[j].kp > 0.0) {
                Some((last, seconds)) => {
                    let (speed, allowed) =
                        ((asked.q - last[j].q) / seconds, spring_speeds(joint, last[j].q, run_on[j]));
                    let v = between(speed, allowed.lower, allowed.upper);
                    (if v == speed { asked.q } else { last[j].q + v * seconds }, v)
                }
                None => (reachable(joint, now[j].q, asked.q), 0.0),
            };
            if asked.kp > 0.0 && q != asked.q {
                let held = cell.joints[j].drive.encode(&Impedance { q, v, ..asked });
                (target.position, target.speed) = (held.position, held.speed);
            }
        }
        targets
    }

    /// Take note of the verdict on what was `asked`.
    pub fn judged(&mut self, asked: &Targets, prediction: &Prediction, is_good: bool) {
        let targets = &prediction.targets;
        let age = self.good.map_or(0, |good| good.age).saturating_add(1);
        if is_good {
            self.is_held_back = targets != asked;
            let earlier = self.good.filter(|_| prediction.aimed_at.is_some() && !prediction.starts_over);
            let steps = izip!(targets, earlier.map_or(*targets, |good| good.targets));
            let pace = per_joint(
                steps.map(|(to, from)| to.position.wrapping_sub(from.position) / age.min(1000) as i32),
            );
            self.good = Some(Good { targets: *targets, pace, age: 0, held: 0 });
        } else if let Some(good) = &mut self.good {
            good.age = age;
        }
    }

    /// This cycle's command: the last good one, carried on for as long as a hold may last.
    pub fn step(&mut self, context: Context) -> Option<Impedances> {
        let (Context { cell, rules, observer }, good) = (context, self.good?);
        let cycles = good.age.max(good.held);
        self.recovering = self.recovering.saturating_sub(1);
        self.good = Some(Good { held: good.held.saturating_add(1), ..good });
        // Torques cannot be rejoined from a stop, so they are held through any run that is no shutdown.
        let is_over = cycles >= rules.guard.stop_after && f64::from(cycles) * rules.dt() > rules.longest_hold;
        if is_over && !self.is_sprung_at_rest(cell) {
            return None;
        }
        let mut targets = good.targets;
        for (target, pace) in izip!(&mut targets, good.pace) {
            target.position = target.position.wrapping_add(pace.wrapping_mul(cycles as i32));
        }
        let command = cell.decode(&targets);
        let changes = izip!(shortfall(observer, &command), effort_steps(context), &mut self.easing);
        for (joint, target, command, (shortfall, step, easing)) in
            izip!(&cell.joints, &mut targets, command, changes)
        {
            let (eased, slewed) = (between(shortfall, 0.0, *easing), shortfall - bounded(shortfall, step));
            let added = if eased.abs() > slewed.abs() { eased } else { slewed };
            *easing = eased - bounded(eased, EASING_RATE * joint.effort * rules.dt());
            if added != 0.0 {
                target.effort =
                    joint.drive.encode(&Impedance { effort: command.effort + added, ..command }).effort;
            }
        }
        self.is_altered = self.is_held_back || targets != good.targets;
        Some(cell.decode(&targets))
    }

    /// The standby has braked the arm. The planner's loop will answer that harder than the limits allow, and is eased in.
    pub fn recover(&mut self, rules: &Rules) {
        self.recovering = rules.kernel.cycles(RECOVERY_TIME);
    }

    /// Take note of whether that command has `passed` the kernel.
    pub fn sent(&mut self, passed: bool) {
        self.is_in_charge = passed;
        if !passed {
            (self.easing, self.is_altered) = (Joints::default(), true);
        }
    }

    /// Whether the last command was not the planner's own. None until it has sent a good one.
    pub fn is_steering(&self) -> Option<bool> {
        self.good.map(|_| self.is_altered)
    }

    /// Whether the planner could fall silent now, and leave no move unfinished.
    pub fn rests(&self, context: Context) -> bool {
        self.is_sprung_at_rest(context.cell) || context.rules.is_at_rest(context.observer)
    }

    /// Its springs hold the arm by themselves.
    fn is_sprung_at_rest(&self, cell: &CellSettings) -> bool {
        let rests = |good: Good| (0..cell.joints.len()).all(|j| good.targets[j].kp > 0 && good.pace[j] == 0);
        self.good.is_some_and(rests)
    }

    /// A controller that starts up aims at where the arm has sagged to, which is a jump in its targets and no motion.
    fn is_an_echo(
        &self,
        Context { cell, rules, observer }: Context,
        targets: &Targets,
        command: &Impedances,
    ) -> bool {
        let jumps = |good: Good| {
            izip!(targets, good.targets)
                .any(|(new, old)| f64::from(new.position.abs_diff(old.position)) > ECHO_COUNTS)
        };
        self.is_sprung_at_rest(cell)
            && rules.is_at_rest(observer)
            && self.good.is_some_and(jumps)
            && izip!(&rules.kernel.joints, command, observer.now()).all(|(joint, command, now)| {
                (command.q - now.q).abs() <= ECHO_COUNTS * joint.resolution.position
            })
    }

    /// The outcome of `command`, with what is still added to it.
    fn simulate(
        &self,
        Context { rules, observer, .. }: Context,
        command: &Impedances,
    ) -> Result<StopStart, Violation> {
        let eased =
            izip!(command, shortfall(observer, command), self.easing).map(|(it, shortfall, easing)| {
                Impedance { effort: it.effort + between(shortfall, 0.0, easing), ..*it }
            });
        Ok(observer.predict(&rules.kernel, rules.loads, &per_joint(eased))?)
    }

    fn check_step(&self, context: Context, command: &Impedances) -> Result<(), Violation> {
        let Some(good) = self.good.filter(|_| self.is_in_charge && self.recovering == 0) else {
            return Ok(());
        };
        let (Context { cell, rules, observer }, setpoints) = (context, f64::from(good.age + 1));
        armwarden_kernel::check_gains(&rules.kernel, command)?;
        izip!(
            0..cell.joints.len(),
            command,
            cell.decode(&good.targets),
            observer.now(),
            effort_steps(context)
        )
        .try_for_each(|(j, new, old, now, step)| {
            Rule::EffortStep.at_most(j, new.at(now) - old.at(now), step * setpoints)
        })
    }
}

/// How much the torque of each joint may change from one cycle to the next, within the limits on jerk.
fn effort_steps(Context { rules, observer, .. }: Context) -> Joints {
    let (settings, dt) = (&rules.kernel, rules.dt());
    let mass = settings.workspace.model.mass_matrix(&observer.now().map(|it| it.q));
    let changes = per_joint(settings.joints.iter().map(|joint| {
        if joint.job.jerk.is_finite() { joint.hard.jerk * dt } else { 2.0 * joint.job.acceleration }
    }));
    let terms = izip!(
        &settings.joints,
        mass.row_iter(),
        observer.sent(),
        observer.load_uncertainty(settings, rules.loads)
    );
    per_joint(terms.map(|(joint, masses, sent, load)| {
        let inertial: f64 = izip!(&masses, changes).map(|(mass, change)| mass.abs() * change).sum();
        // Dry friction turns round at once, and a spring is wound up in steps.
        inertial
            + 2.0 * joint.friction
            + LOOP_STEP * settings.usable_effort(joint)
            + sent.kp * joint.top_speed() * dt
            + load
    }))
}

/// By how much each torque in force exceeds what `command` would give now.
fn shortfall(observer: &Observer, command: &Impedances) -> Joints {
    per_joint(
        izip!(observer.sent(), command, observer.now())
            .map(|(sent, command, now)| sent.at(now) - command.at(now)),
    )
}
