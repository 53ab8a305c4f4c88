//! From readings to residuals, and how large each may be just now.

use armwarden_dynamics::Joints;
use serde::{Deserialize, Serialize};

use super::balance::{Balance, LEVEL_TIME, PAST_TIME};
use super::filter::{Lowpass, Peak, TINY, each, share};
use super::reference::RESIDUALS;
use super::{Reading, ReferenceModel};
use crate::settings::{Loads, MAX_PARTS, Residual};

/// The seconds over which positions are compared with speeds.
const SLIP_TIME: f64 = 0.1;
/// Drives filter the speed that they report, which delays it by up to this many seconds.
const SPEED_LAG: f64 = 0.004;
/// A joint counts as half at rest at this speed, in rad/s or m/s, and for about this many seconds after.
const RESTING_SPEED: f64 = 0.03;
const RESTING_TIME: f64 = 0.15;
/// The seconds for which a jump, or a report that was late, is remembered.
const MEMORY: f64 = 0.3;
/// Bands widen once this share of a speed or an acceleration is more than was ever seen.
const GROWTH: f64 = 0.6;
/// The supervisor steers with more jerk than any job that was learned from. That adds this many bands, which
/// fade over this many seconds as the arm rings out.
const ROUGHNESS: f64 = 1.5;
const RINGING_TIME: f64 = 1.0;
/// A drive that stops dead in a stall of the host gives its whole effort. On an elastic arm, that adds this many
/// bands to the efforts' until it has rung out.
const JOLT: f64 = 20.0;
/// The error of a position, in rad or m, against which an error in time is weighed.
const POSITION_UNCERTAINTY: f64 = 3e-4;

/// One residual of each joint, and what may be added to its band.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Error {
    pub value: Joints,
    pub slack: Joints,
}

/// All residuals of one reading.
#[derive(Default)]
pub struct Errors {
    pub(super) dt: f64,
    errors: [Option<Error>; RESIDUALS.len()],
    /// From 0 for a joint that has been moving, to 1 for one at rest.
    pub stillness: Joints,
    growth: Joints,
    roughness: f64,
    ringing: f64,
    /// The factor on the bands of a jump and a slip, for the uncertainty of the reading's time.
    stretch: Joints,
    /// How far each joint goes in the time by which a report may be late unnoticed.
    pub(super) lateness: Joints,
    /// The effort's residual with each load.
    pub(super) by_load: [Joints; MAX_PARTS + 1],
    /// The greatest recent change of each effort from one reading to the next, and the greatest error of the speed.
    pub(super) effort_jump: Joints,
    pub(super) speed_peak: Joints,
}

impl Errors {
    /// The narrowest band that would hold a residual of joint `j`, if there is that residual.
    pub fn needed_band(&self, residual: Residual, j: usize) -> Option<f64> {
        self.of(residual).map(|error| (error.value[j].abs() - error.slack[j]) / self.widening(residual, j))
    }

    pub(super) fn of(&self, residual: Residual) -> Option<&Error> {
        self.errors[residual as usize].as_ref()
    }

    /// The factor on a learned band.
    pub(super) fn widening(&self, residual: Residual, j: usize) -> f64 {
        self.growth[j]
            * match residual {
                Residual::Jump | Residual::Slip => self.stretch[j],
                Residual::Position | Residual::Speed => 1.0 + self.roughness,
                _ => 1.0 + self.roughness + self.ringing,
            }
    }

    pub(super) fn band(&self, reference: &ReferenceModel, residual: Residual, j: usize) -> f64 {
        let band = reference.bands[residual as usize][j];
        let stillness = self.stillness[j];
        (band.moving + stillness * band.rise).max(stillness.powi(4) * band.resting).min(band.resting)
            * self.widening(residual, j)
    }

    pub(super) fn limit(&self, reference: &ReferenceModel, residual: Residual, j: usize) -> f64 {
        self.band(reference, residual, j) + self.of(residual).map_or(0.0, |error| error.slack[j])
    }

    fn set(&mut self, residual: Residual, value: Joints, slack: Joints) {
        self.errors[residual as usize] = Some(Error { value, slack });
    }
}

/// Positions, speeds and accelerations.
type Kinematics = [Joints; 3];

/// The observers that turn a stream of readings into their [`Errors`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Residuals {
    /// The times of the first and the latest reading, and the step before that.
    began: f64,
    t: f64,
    dt: Option<f64>,
    readings: u32,
    measured: Kinematics,
    effort: Joints,
    /// The drives' model, and the motion that it makes of the commands.
    servo: Lowpass,
    commanded: Kinematics,
    /// Positions less integrated speeds, and the change in speed over the same time.
    drift: Joints,
    gained: Joints,
    /// How uneven the steps in time have been of late, and how late a report, in s.
    unevenness: f64,
    late: f64,
    roughness: f64,
    ringing: f64,
    balances: [Balance; 2],
    acceleration: Lowpass,
    stillness: Peak,
    excess: Peak,
    effort_jump: Peak,
    speed_peak: Peak,
}

impl Residuals {
    /// For a stream that begins with `first`.
    pub fn new(reference: &ReferenceModel, first: &Reading) -> Self {
        let (command, speed) =
            (first.command.unwrap_or_default(), first.speed.filter(|_| reference.learned.speeds));
        Self {
            began: first.t,
            t: first.t - reference.cycle,
            measured: [first.position, speed.unwrap_or_default(), Joints::default()],
            effort: first.effort.unwrap_or_default(),
            servo: Lowpass::at(command),
            commanded: [command, Joints::default(), Joints::default()],
            ..Self::default()
        }
    }

    pub(super) fn roughen(&mut self) {
        (self.roughness, self.ringing) = (2.0 * ROUGHNESS, JOLT);
    }

    pub(super) fn is_gap_until(&self, t: f64) -> bool {
        self.dt.is_some_and(|usual| super::is_gap(t - self.t, usual))
    }

    /// Take in the next reading, with the tool carrying one of these `loads`.
    pub fn step(&mut self, reference: &ReferenceModel, reading: &Reading, loads: Loads) -> Errors {
        let dt = (reading.t - std::mem::replace(&mut self.t, reading.t)).max(1e-6);
        let (mut errors, fading) = (Errors { dt, ..Errors::default() }, share(dt, MEMORY));
        self.readings = self.readings.saturating_add(1);
        let change = if self.readings > 1 {
            self.dt.replace(dt).map_or(0.0, |before| (dt - before).abs())
        } else {
            0.0
        };
        self.unevenness = change.max((1.0 - fading) * self.unevenness).max(TINY);
        self.late =
            if reading.uneven { self.late + reference.cycle } else { ((1.0 - fading) * self.late).max(TINY) };
        self.late = self.late.min(4.0 * reference.cycle);

        let (before, speed) = (self.measured, reading.speed.filter(|_| reference.learned.speeds));
        self.measured = differentiate(&before, reading.position, speed, dt);
        // Bands that were learned with measured speeds do not fit differences of positions.
        let is_like_learned = speed.is_some() == reference.learned.speeds;
        if is_like_learned && self.readings > 2 {
            // Without measured speeds, each position is compared with its own past.
            let speed = speed.map_or(before[1], |speed| each(|j| speed[j].midpoint(before[1][j])));
            self.compare_with_speed(
                reference,
                each(|j| reading.position[j] - before[0][j]),
                &speed,
                &mut errors,
            );
        }

        let settled = reading.t - self.began >= reference.settling_time;
        if let Some(command) = &reading.command {
            let lag = |j: usize| reference.learned.joints.get(j).map_or(0.0, |joint| joint.lag);
            self.commanded = differentiate(
                &self.commanded,
                self.servo.step(command, |j| share(dt, lag(j) / 2.0)),
                None,
                dt,
            );
            let ([q, v, a], [measured_q, measured_v, _]) = (&self.commanded, &self.measured);
            errors.lateness = v.map(|v| v.abs() * 1.5 * reference.cycle);
            if settled {
                errors.set(
                    Residual::Position,
                    each(|j| measured_q[j] - q[j]),
                    v.map(|v| v.abs() * self.late),
                );
            }
            if settled && is_like_learned {
                let off = each(|j| measured_v[j] - v[j]);
                errors.set(Residual::Speed, off, a.map(|a| a.abs() * self.late));
                errors.speed_peak = self.speed_peak.step(&off, fading);
            }
        }
        if let Some(effort) = reading.effort.filter(|_| reference.has_efforts() && is_like_learned) {
            errors.effort_jump = self.effort_jump.step(&each(|j| effort[j] - self.effort[j]), fading);
            self.effort = effort;
            self.compare_with_effort(reference, reading.command.is_some(), loads, settled, &mut errors);
        }
        self.widen(reference, reading.command.is_some(), &mut errors);
        let is_rough = reading.steered && self.commanded[1].iter().any(|v| v.abs() > RESTING_SPEED);
        self.roughness =
            ((1.0 - share(dt, RINGING_TIME)) * self.roughness).max(if is_rough { ROUGHNESS } else { TINY });
        self.ringing = ((1.0 - share(dt, reference.ring_out_time)) * self.ringing).max(TINY);
        (errors.roughness, errors.ringing) = (self.roughness, self.ringing);
        errors
    }

    /// A reading that was taken early or late is off along the arm's motion, in all joints at once. So each joint
    /// has an observer that finds that time from the others alone.
    fn compare_with_speed(
        &mut self,
        reference: &ReferenceModel,
        step: Joints,
        speed: &Joints,
        errors: &mut Errors,
    ) {
        let (dt, kept) = (errors.dt, 1.0 - share(errors.dt, SLIP_TIME));
        let jump = each(|j| step[j] - speed[j] * dt);
        self.drift = each(|j| kept * self.drift[j] + jump[j] + TINY);
        let change = self.measured[2].map(|a| a * dt);
        self.gained = each(|j| kept * self.gained[j] + change[j] + TINY);
        let timing = reference.learned.timing + self.unevenness;
        let prior = (POSITION_UNCERTAINTY / timing).powi(2);
        let weight: f64 = speed.iter().map(|v| v * v).sum();
        let others = speed.map(|v| (weight - v * v).max(0.0) + prior);
        errors.stretch = each(|j| (1.0 + speed[j] * speed[j] / others[j]).sqrt());
        for (residual, off, gained) in
            [(Residual::Jump, jump, change), (Residual::Slip, self.drift, self.gained)]
        {
            let along: f64 = speed.iter().zip(off).map(|(v, off)| v * off).sum();
            // Without the bound, a large fault in one joint would pass for a long time in all others.
            let early = |j: usize| ((along - speed[j] * off[j]) / others[j]).min(timing).max(-timing);
            let left = each(|j| off[j] - speed[j] * early(j));
            errors.set(
                residual,
                left,
                each(|j| 2.0 * speed[j].abs() * self.late + SPEED_LAG * gained[j].abs()),
            );
        }
    }

    fn compare_with_effort(
        &mut self,
        reference: &ReferenceModel,
        has_commands: bool,
        loads: Loads,
        settled: bool,
        errors: &mut Errors,
    ) {
        let accounts = [
            (&self.commanded, Residual::CommandedEffort, Residual::CommandedEffortStep),
            (&self.measured, Residual::Effort, Residual::EffortStep),
        ];
        for (balance, (motion, level, step)) in
            self.balances.iter_mut().zip(accounts).skip(usize::from(!has_commands))
        {
            let unexplained = balance.step(reference, motion, &self.effort, errors.dt, loads);
            errors.by_load = unexplained.by_load;
            errors.errors[level as usize] = settled.then_some(unexplained.level);
            errors.errors[step as usize] = settled.then_some(unexplained.step);
            if self.t - self.began < reference.settling_time - PAST_TIME - 4.0 * LEVEL_TIME {
                balance.forget_past();
            }
        }
    }

    fn widen(&mut self, reference: &ReferenceModel, has_commands: bool, errors: &mut Errors) {
        let at_rest = self.measured[1].map(|v| (1.0 + (v / RESTING_SPEED).powi(2)).recip());
        errors.stillness = self.stillness.step(&at_rest, share(errors.dt, RESTING_TIME));
        // A forged speed must not widen its own band.
        let [_, v, a] = if has_commands { &self.commanded } else { &self.measured };
        let a = self.acceleration.step(a, |_| share(errors.dt, 2.0 * LEVEL_TIME));
        let excess = |j: usize| {
            let joint = reference.learned.joints.get(j);
            joint.map_or(0.0, |joint| (v[j].abs() / joint.top_speed).max(a[j].abs() / joint.top_acceleration))
        };
        errors.growth = self
            .excess
            .step(&each(excess), share(errors.dt, MEMORY))
            .map(|excess| (GROWTH * excess).clamp(1.0, 4.0));
    }
}

/// The motion `dt` after `before`. What is not measured is a difference.
pub fn differentiate([q, v, _]: &Kinematics, position: Joints, speed: Option<Joints>, dt: f64) -> Kinematics {
    let speed = speed.unwrap_or_else(|| each(|j| (position[j] - q[j]) / dt));
    [position, speed, each(|j| (speed[j] - v[j]) / dt)]
}
