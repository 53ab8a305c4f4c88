//! The verified stop: a way to rest that is checked before it may be needed.
//!
//! Two stops are verified behind each setpoint. Ours is jerk-limited, and keeps every limit. The drives' own is what
//! happens if this host dies: each runs on until its watchdog acts, and then brakes by itself. That keeps the ranges,
//! the speeds and the zones. In both, the arm is at rest before anyone could reach it.

use armwarden_dynamics::{
    BATCH, Braking, Columns, IndexSet, Interval, Joints, MAX_JOINTS, Motion, Motions, States, Stop, between,
    bounded, per_joint,
};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::workspace::{Exceptions, Present};
use crate::{
    ControlMode, Envelope, Gains, Joint, Limit, Loads, Point, REDUCED_SPEED, Range, Settings, Sighting,
    Vibration, Violation, Workspace,
};

/// The least share of the braking acceleration that a stop of ours may take.
pub const GENTLEST_STOP: f64 = 1.0 / 3.0;
/// Our ways to stop, in order of preference: the share of the braking acceleration, and whether all joints finish
/// together. That keeps the arm near its path; each joint by itself is shorter; and gently takes less torque.
const STYLES: [(f64, bool); 5] =
    [(1.0, true), (1.0, false), (2.0 / 3.0, true), (2.0 / 3.0, false), (GENTLEST_STOP, true)];
/// A stop may pass the top speed by the error of its estimate, up to this share, or no job could run at that speed.
const SPEED_ROUNDING: f64 = 0.005;
/// The tool may be faster than it is sent by these factors. A servo with the usual damping ratio of 0.7 overshoots a
/// step by 4.6 %. An arm that is moved by torques is taken to be damped by 0.6, which gives 9.5 %.
const SERVO_OVERSHOOT: f64 = 1.05;
const COMPLIANT_OVERSHOOT: f64 = 1.1;
/// A drive's own ramp has no jerk limit. This builds its deceleration up in a microsecond.
const INSTANT: f64 = 1e6;
/// A drive that has less than this share of the torque for its own ramp is not counted on to stop at all.
const LEAST_QUICK_STOP: f64 = 0.25;

/// What an arm is allowed beyond its limits and margins, because it started there. It may only move toward safety.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecoveryAllowance {
    pub(crate) envelope: Envelope,
    pub(crate) clearances: Exceptions,
    /// The arm has been started since this was granted. A planner gets no more by stopping and starting.
    has_started: bool,
}

impl RecoveryAllowance {
    /// None at all.
    pub fn none(settings: &Settings) -> Self {
        let envelope = Envelope(per_joint(settings.joints.iter().map(|joint| Range::hard(joint).nominal)));
        Self { envelope, clearances: Exceptions::default(), has_started: true }
    }

    /// Make room for an arm that stands at `pose`. It is refused if that is further out than a restart may be.
    pub fn start_at(&mut self, settings: &Settings, now: Present, pose: &Joints) -> Result<(), Violation> {
        let (restart, ranges) =
            (core::mem::replace(&mut self.has_started, true), settings.joints.iter().map(Range::hard));
        if restart {
            self.envelope.restart(ranges.clone(), pose);
        } else {
            self.envelope = Envelope::around(ranges.clone(), pose);
        }
        self.clearances.start_at(settings, now, pose, restart)?;
        izip!(0.., ranges, self.envelope.0, pose).try_for_each(|(j, range, allowed, &q)| {
            // Half of the slack is left, for the stop from there.
            Limit::Position.within(j, q, allowed.widened(0.5 * range.slack))
        })
    }

    /// Give up what an arm at `pose` no longer needs.
    pub fn close_in(&mut self, settings: &Settings, now: Present, pose: &Joints) {
        self.envelope.close_in(settings.joints.iter().map(Range::hard), pose);
        self.clearances.close_in(settings, now, pose);
    }

    /// Whether the arm has yet to be backed inside a hard limit, or out of a zone.
    fn is_backing_out(&self, settings: &Settings) -> bool {
        let is_past = |(joint, allowed): (&Joint, Interval)| {
            allowed.widened(-joint.resolution.position).hull(joint.hard.range()) != joint.hard.range()
        };
        izip!(&settings.joints, self.envelope.0).any(is_past) || self.clearances.any_is_deep()
    }
}

/// What a stop is verified under, beside the settings.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    /// For where the arm started.
    pub allowance: &'a RecoveryAllowance,
    /// What its links are ringing with.
    pub vibration: &'a Vibration,
    /// What its tool may be carrying.
    pub loads: Loads,
    /// Whether reduced mode is set.
    pub reduced: bool,
    /// The switched zones that are on.
    pub zones: IndexSet,
    /// The people that are around.
    pub sighting: Option<&'a Sighting>,
}

/// The state that a stop would begin from.
#[derive(Clone, Copy, Debug)]
pub struct StopStart {
    /// As estimated.
    pub motion: Motions,
    /// How far each acceleration may be off. If no stop fits otherwise, ours begins with the one nearest to braking.
    pub uncertainty: Joints,
    /// The seconds of its speed that each joint would travel, without us, before its drive brakes.
    pub run_on: Joints,
}

impl StopStart {
    /// In a `motion` that is estimated from positions, for which we make the commands.
    pub fn of_positions(settings: &Settings, motion: Motions) -> Self {
        let uncertainty =
            per_joint(settings.joints.iter().map(|joint| joint.estimation.acceleration_uncertainty));
        Self::new(settings, motion, uncertainty, per_joint(settings.joints.iter().map(|joint| joint.gains)))
    }

    /// In a `motion` that the drives follow with these `gains`.
    ///
    /// A CiA 402 drive runs on until its watchdog acts, which it may notice a cycle late. A spring stays where it
    /// is. Its damper still pulls toward the last speed `v`, which shifts its rest by `x = v kd / kp`, and since no
    /// energy is added, a joint of inertia `m` swings past that by at most `√(x² + v² m / kp)`.
    pub(crate) fn new(
        settings: &Settings,
        motion: Motions,
        uncertainty: Joints,
        gains: [Gains; MAX_JOINTS],
    ) -> Self {
        let mut run_on = [settings.watchdog + settings.cycle; MAX_JOINTS];
        if settings.mode == ControlMode::Impedance {
            let inertia = settings.workspace.model.mass_matrix(&motion.map(|it| it.q)).diagonal();
            run_on = per_joint(izip!(&settings.joints, gains, &inertia).map(|(joint, gains, inertia)| {
                // A slack spring is allowed only where the arm is to fall without us, and then counts as our own.
                let Gains { kp, kd } = if gains.kp > 0.0 { gains } else { joint.gains };
                kd / kp + ((kd / kp).powi(2) + inertia / kp).sqrt()
            }));
        }
        Self { motion, uncertainty, run_on }
    }

    /// Its motion with the accelerations, within their uncertainty, that are nearest to braking as the job may.
    /// A planner with no jerk limit may switch to that at once, and so comes closer to a limit than a ramp allows.
    pub fn nearest_to_braking(&self, settings: &Settings) -> Motions {
        per_joint(izip!(&settings.joints, self.motion, self.uncertainty).map(|(joint, motion, error)| {
            let without_reversing = (2.0 * joint.braking().jerk * motion.v.abs()).sqrt();
            let braking = -joint.job.acceleration.min(without_reversing).copysign(motion.v);
            let a = between(braking, motion.a - error, motion.a + error);
            Motion { a: bounded(a, joint.hard.acceleration), ..motion }
        }))
    }
}

/// A stop of the whole arm that keeps every limit and zone.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct VerifiedStop {
    joints: [Stop; MAX_JOINTS],
    /// In seconds.
    pub(crate) duration: f64,
    /// It keeps reduced speed, and it and the drives' own stop are clear of these watched zones.
    pub(crate) is_reduced: bool,
    pub(crate) clear: IndexSet,
}

/// A stop's states at some times. Those crowd toward its start, where the ramps are and where joints with little
/// speed finish. The first two are both of its first moment.
struct Samples {
    times: [f64; BATCH],
    states: States,
}

impl VerifiedStop {
    /// That of an arm which already stands at `pose`.
    pub(crate) fn standing(pose: &Joints) -> Self {
        let any = Braking { acceleration: 1.0, jerk: 1.0 };
        Self { joints: pose.map(|q| Stop::quickest(Motion::rest(q), any)), ..Self::default() }
    }

    /// Verify the effort of the motion at `start`, the drives' own stop from it, and one of ours, which is returned.
    /// If none of ours fits, the violation is that of the shortest.
    pub fn verify(
        settings: &Settings,
        conditions: &Conditions,
        start: &StopStart,
    ) -> Result<Self, Violation> {
        let is_reduced = conditions.reduced || conditions.allowance.is_backing_out(settings);
        let check = Check { settings, conditions, start, is_reduced };
        let quick_stop = check.drives_own_stop();
        let braking = quick_stop.as_ref().map_or([1.0; MAX_JOINTS], |&(shares, _)| shares);
        let any_style = |from: &Motions| {
            let [preferred, shortest, gentler @ ..] = STYLES;
            let attempt = |style| check.our_stop(Self::plan(settings, from, style), &braking);
            attempt(preferred).or_else(|_| attempt(shortest)).or_else(|violation| {
                gentler.into_iter().find_map(|style| attempt(style).ok()).ok_or(violation)
            })
        };
        // Where we set the torques ourselves, an acceleration that may be noise need not be kept up.
        let as_it_is = (!settings.mode.is_compliant()).then(|| any_style(&start.motion).ok()).flatten();
        let ours = as_it_is.map_or_else(|| any_style(&start.nearest_to_braking(settings)), Ok)?;
        Ok(Self { is_reduced, clear: ours.clear & quick_stop?.1, ..ours })
    }

    /// Passes if what is left of it, `seconds` into it, is clear of the zones that the `conditions` switch on.
    pub(crate) fn check_zones(
        &self,
        settings: &Settings,
        conditions: &Conditions,
        seconds: f64,
    ) -> Result<(), Violation> {
        let stop = if self.is_over(seconds) { &Self::standing(&self.end()) } else { self };
        let start = &StopStart::of_positions(settings, stop.at(seconds));
        let check = Check { settings, conditions, start, is_reduced: false };
        let (samples, error) =
            (stop.sample(settings, seconds.min(stop.duration)), check.tracking_error(stop));
        let verdict = check.check_surroundings(stop, &samples, &error, &[1.0; MAX_JOINTS]);
        // All else was verified with the stop, and other samples of it may differ in their rounding.
        verdict.err().filter(|it| !(it.zone() & conditions.zones).is_empty()).map_or(Ok(()), Err)
    }

    fn plan(settings: &Settings, from: &Motions, (strength, together): (f64, bool)) -> Self {
        let quickest = |(joint, &from): (&Joint, &Motion)| {
            Stop::quickest(
                from,
                Braking { acceleration: strength * joint.top_acceleration(), ..joint.braking() },
            )
        };
        let stop = Self::of(izip!(&settings.joints, from).map(quickest));
        let stretched =
            stop.joints.iter().take(settings.joints.len()).map(|joint| joint.stretched(stop.duration));
        if together { Self { joints: per_joint(stretched), ..stop } } else { stop }
    }

    fn of(joints: impl Iterator<Item = Stop>) -> Self {
        let joints = per_joint(joints);
        Self { joints, duration: joints.iter().map(Stop::duration).fold(0.0, f64::max), ..Self::default() }
    }

    /// What is left of it `from` so many seconds on.
    fn sample(&self, settings: &Settings, from: f64) -> Samples {
        let share = |n: usize| n.saturating_sub(1) as f64 / (BATCH - 2) as f64;
        let times = core::array::from_fn(|n| from + (self.duration - from) * share(n) * share(n));
        let mut states = States::default();
        let joints = self.joints.get(..settings.joints.len()).unwrap_or_default();
        Stop::sample(joints, &times, &mut states, settings.workspace.model.vector_width());
        Samples { times, states }
    }

    /// Whether the arm rests `seconds` into it.
    pub fn is_over(&self, seconds: f64) -> bool {
        seconds >= self.duration
    }

    /// The motion `seconds` into it.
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

/// The verification of the stops from one start.
#[derive(Clone, Copy)]
struct Check<'a> {
    settings: &'a Settings,
    conditions: &'a Conditions<'a>,
    start: &'a StopStart,
    is_reduced: bool,
}

impl Check<'_> {
    /// `braking` is the share of its deceleration that each drive would reach in its own stop.
    fn our_stop(&self, stop: VerifiedStop, braking: &Joints) -> Result<VerifiedStop, Violation> {
        let Self { settings, start, .. } = *self;
        for (j, joint, stop) in izip!(0.., &settings.joints, &stop.joints) {
            self.check_range(j, joint, stop.reach())?;
            let rounding = joint.estimation.speed_uncertainty.min(SPEED_ROUNDING * joint.top_speed());
            Limit::StopSpeed.at_most(j, stop.peak_speed(), joint.top_speed() + rounding)?;
        }
        Limit::StopTime.at_most(
            0,
            stop.duration,
            settings.safeguards.longest_stop.unwrap_or(f64::INFINITY),
        )?;
        let mut samples = stop.sample(settings, 0.0);
        self.check_death_in(&stop, &samples.states, braking)?;

        let error = self.tracking_error(&stop);
        if self.limits_speeds() {
            self.check_speeds(&stop, &samples, &error)?;
            // Joints whose speeds cancel at the tool do not on their drives' own ramps. So try those from where
            // the present accelerations have been ramped out too, since that is where the speeds differ most.
            let ramps =
                izip!(&settings.joints, start.motion).map(|(joint, it)| it.a.abs() / joint.braking().jerk);
            let later = izip!(&settings.joints, stop.at(ramps.fold(0.0, f64::max)));
            let later = VerifiedStop::of(later.map(|(joint, motion)| self.ramp(joint, motion)));
            self.check_speeds(&later, &later.sample(settings, 0.0), &error)?;
        }
        let clear = self.check_surroundings(&stop, &samples, &error, braking)?;

        // The first of the two samples of the start stands for the setpoint itself, however the stop was eased.
        for (column, motion) in izip!(&mut samples.states.a, start.motion) {
            let [first, ..] = column;
            *first = motion.a;
        }
        self.each_effort(&samples.states, |j, joint, [first, rest @ ..], ringing| {
            // A spring's target stands still for a cycle, in which its joint moves on.
            let speed = stop.joints.get(j).map_or(f64::NAN, Stop::peak_speed);
            let ripple = joint.gains.kp * speed + joint.gains.kd * joint.top_acceleration();
            let usable = settings.usable_effort(joint) - ringing - 0.5 * ripple * settings.cycle;
            Limit::Effort.at_most(j, *first, usable)?;
            rest.iter().try_for_each(|&effort| Limit::StopEffort.at_most(j, effort, usable))
        })?;
        Ok(VerifiedStop { clear, ..stop })
    }

    /// Gives the share of its deceleration that each drive has the torque for, and the watched zones that stay clear.
    fn drives_own_stop(&self) -> Result<(Joints, IndexSet), Violation> {
        let Self { settings, start, .. } = *self;
        let quick_stop = |(joint, motion, run_on, uncertainty): (&Joint, Motion, f64, f64)| {
            // A torque that stays on for `t` seconds adds `a t` to its joint's speed. The host may also stall while we
            // ramp it out at a jerk `j`, which at worst adds `(a - j t)² / 2j` more. A spring keeps up no noise.
            let noise =
                if settings.mode == ControlMode::Impedance { bounded(motion.a, uncertainty) } else { 0.0 };
            let motion = Motion { a: motion.a - noise, ..motion };
            let gains_speed = settings.mode.is_compliant() && motion.a * motion.v >= 0.0;
            let (seconds, jerk) = (run_on.min(settings.watchdog + settings.cycle), joint.braking().jerk);
            let ramped = ((motion.a.abs() - uncertainty).min(joint.hard.acceleration) - jerk * seconds)
                .max(0.0)
                .powi(2)
                / (2.0 * jerk);
            let gained = if gains_speed { motion.a * seconds + ramped.copysign(motion.a) } else { 0.0 };
            self.ramp(joint, Motion { v: motion.v + gained, ..motion })
        };
        let stop = VerifiedStop::of(
            izip!(&settings.joints, start.motion, start.run_on, start.uncertainty).map(quick_stop),
        );
        let (samples, mut shares) = (stop.sample(settings, 0.0), [1.0; MAX_JOINTS]);

        // In torque mode it is also our way out when the feedback fails, so there it must keep the effort limits.
        let least = if settings.mode == ControlMode::Torque { 1.0 } else { LEAST_QUICK_STOP };
        if settings.mode != ControlMode::Impedance {
            self.each_effort(&samples.states, |j, joint, efforts @ [.., holding], ringing| {
                let by_size = |one: &f64, other: &f64| one.abs().total_cmp(&other.abs());
                let peak = efforts.iter().copied().max_by(by_size).unwrap_or(f64::NAN);
                let (usable, holding) = (settings.usable_effort(joint) - ringing, holding * peak.signum());
                let share =
                    if peak.abs() > usable { (usable - holding) / (peak.abs() - holding) } else { 1.0 };
                if let Some(least_so_far) = shares.get_mut(j) {
                    *least_so_far = share.min(*least_so_far);
                }
                if share >= least { Ok(()) } else { Limit::StopEffort.at_most(j, peak, usable) }
            })?;
        }

        let mut error = self.tracking_error(&stop);
        for (j, joint, stop, share, error) in izip!(0.., &settings.joints, &stop.joints, shares, &mut error) {
            Limit::StopSpeed.at_most(j, stop.peak_speed(), joint.hard.speed)?;
            let (lowest, highest) = stop.reach();
            *error += (highest - lowest) * (share.recip() - 1.0);
        }
        self.check_death_in(&stop, &samples.states, &shares)?;
        if self.limits_speeds() {
            self.check_speeds(&stop, &samples, &error)?;
        }
        self.check_surroundings(&stop, &samples, &error, &shares).map(|clear| (shares, clear))
    }

    fn limits_speeds(&self) -> bool {
        let workspace @ Workspace { points, .. } = &self.settings.workspace;
        let has_zones = workspace.slow_zones(self.conditions.zones).next().is_some();
        self.is_reduced || has_zones || points.iter().any(|point| point.speed.is_finite())
    }

    /// A slow zone holds as far out as the arm may be off, and may run on if the host stalls at any moment of the stop.
    fn check_speeds(&self, stop: &VerifiedStop, samples: &Samples, error: &Joints) -> Result<(), Violation> {
        let Self { settings, conditions, start, is_reduced } = *self;
        let most = if is_reduced { REDUCED_SPEED } else { f64::INFINITY };
        let vibration =
            |point: Point| conditions.vibration.speed_of(settings, point.extent.link, &start.motion);
        let overshoot = if settings.mode.is_compliant() { COMPLIANT_OVERSHOOT } else { SERVO_OVERSHOOT };
        let excess = (overshoot, settings.workspace.points.map(vibration));
        let off =
            izip!(error, &stop.joints, start.run_on).map(|(error, it, time)| error + it.peak_speed() * time);
        let (limits, states) = ((most, conditions.zones), (&samples.times, &samples.states));
        settings.workspace.check_speeds(limits, states, &per_joint(off), excess)
    }

    fn ramp(&self, joint: &Joint, from: Motion) -> Stop {
        let acceleration = self.quick_stop_deceleration(joint);
        Stop::quickest(Motion { a: 0.0, ..from }, Braking { acceleration, jerk: INSTANT * acceleration })
    }

    /// A CiA 402 drive is set to brake as hard as we do. A spring has caught its joint by the end of the run-on.
    fn quick_stop_deceleration(&self, joint: &Joint) -> f64 {
        joint.top_acceleration() * if self.settings.mode == ControlMode::Impedance { INSTANT } else { 1.0 }
    }

    fn check_range(&self, j: usize, joint: &Joint, (lowest, highest): (f64, f64)) -> Result<(), Violation> {
        let allowed = self.conditions.allowance.envelope.0.get(j).copied().unwrap_or_default();
        let allowed = allowed.widened(Range::hard(joint).slack);
        [lowest, highest].into_iter().try_for_each(|q| Limit::StopPosition.within(j, q, allowed))
    }

    /// The host may die at any moment of a stop, too. From each, the joints must run on and brake within their ranges.
    fn check_death_in(
        &self,
        stop: &VerifiedStop,
        states: &States,
        braking: &Joints,
    ) -> Result<(), Violation> {
        for (j, joint, stop, q, v, run_on, share) in
            izip!(0.., &self.settings.joints, &stop.joints, &states.q, &states.v, self.start.run_on, braking)
        {
            let per_speed_squared = 0.5 / (share * self.quick_stop_deceleration(joint));
            let ((lowest, highest), peak) = (stop.reach(), stop.peak_speed());
            let furthest = peak * (run_on + peak * per_speed_squared);
            if self.check_range(j, joint, (lowest - furthest, highest + furthest)).is_ok() {
                continue;
            }
            // The noise of a measured speed goes nowhere.
            let noise = if self.settings.mode == ControlMode::Impedance { joint.creep_speed() } else { 0.0 };
            for (q, &v) in izip!(q, v) {
                let end =
                    q + (v.abs() - noise).max(0.0).copysign(v) * run_on + v * v.abs() * per_speed_squared;
                self.check_range(j, joint, (end, end))?;
            }
        }
        Ok(())
    }

    fn tracking_error(&self, stop: &VerifiedStop) -> Joints {
        per_joint(
            izip!(&self.settings.joints, &stop.joints)
                .map(|(joint, stop)| self.settings.tracking_error(joint, stop.peak_speed())),
        )
    }

    /// Passes a `stop` that is clear of the zones, the other links and people, and gives the watched zones that it is
    /// clear of. `braking` is the share of its deceleration that each drive would reach by itself.
    ///
    /// Each sample answers for every pose in which each joint is within an uncertainty of it: its `error`, half of
    /// the longer step to a neighbouring sample, and its run-on. A drive that is left to itself falls behind in
    /// braking by the run-on's time at most, so by then it is further on by up to that time times the speed lost.
    fn check_surroundings(
        &self,
        stop: &VerifiedStop,
        samples: &Samples,
        error: &Joints,
        braking: &Joints,
    ) -> Result<IndexSet, Violation> {
        let (Self { settings, conditions, start, .. }, Samples { times, states }) = (*self, samples);
        if !settings.workspace.has_body() {
            return Ok(IndexSet::default());
        }
        let [mut centres, mut uncertainty] = [[[0.0; BATCH]; MAX_JOINTS]; 2];
        let joints = izip!(&settings.joints, &stop.joints, start.run_on, error, &states.q, &states.v);
        for ((joint, stop, run_on, error, q, v), centres, uncertainty) in
            izip!(joints, &mut centres, &mut uncertainty)
        {
            let steps = izip!(q.array_windows(), times.array_windows()).map(|([from, to], [start, end])| {
                // A joint that turns round between two samples goes further than from one to the other.
                (to - from).abs() + 0.25 * joint.top_acceleration() * (end - start) * (end - start)
            });
            // The first step is from the setpoint before this one.
            let [first, ..] = v;
            let mut step_before = first.abs() * settings.cycle;
            let peak = stop.peak_speed().copysign(stop.end() - stop.at(0.0).q);
            for (centre, uncertainty, q, v, step) in izip!(centres, uncertainty, q, v, steps.chain([0.0])) {
                let further = 0.5 * run_on * (peak - v);
                (*centre, *uncertainty) = (q + further, error + 0.5 * step.max(step_before) + further.abs());
                step_before = step;
            }
        }
        let (poses, safeguards) = ([&centres, &uncertainty], &settings.safeguards);
        if let Some((separation, sighting)) = safeguards.separation.as_ref().zip(conditions.sighting) {
            let run_on = start.run_on.into_iter().take(settings.joints.len()).fold(0.0, f64::max);
            let weakest = braking.iter().copied().fold(1.0, f64::min);
            separation.check(settings, sighting, poses, &times.map(|time| run_on + time / weakest))?;
        }
        settings.workspace.check_clearance(conditions, poses, &settings.resting_errors(), safeguards.watched)
    }

    /// Hand `check` each joint's index, its efforts in `states` and its ringing, for each load that it may carry.
    fn each_effort(
        &self,
        states: &States,
        mut check: impl FnMut(usize, &Joint, &[f64; BATCH], f64) -> Result<(), Violation>,
    ) -> Result<(), Violation> {
        let mut efforts: Columns = [[0.0; BATCH]; MAX_JOINTS];
        for model in self.conditions.loads.pick(&self.settings.models) {
            model.inverse_batch(states, &mut efforts);
            for (j, joint, efforts, &ringing) in
                izip!(0.., &self.settings.joints, &efforts, self.conditions.vibration.amplitudes())
            {
                check(j, joint, efforts, ringing)?;
            }
        }
        Ok(())
    }
}
