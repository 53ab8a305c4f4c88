//! The drives' side: our own master, the watch on each drive, and its power.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::HOMING_MODE;
use armwarden_canbridge::family::{Command, DriveMode, DriveState, Feedback, Goal, Master, MasterEvent};
use armwarden_config::{Cell, Joint};
use armwarden_dynamics::{Joints, MAX_JOINTS, Motion};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::actuation::{Actuator, Stride, Targets};
use crate::guard::{Motions, Rules, Servo};
use crate::model_check::{Diagnosis, Reading};
use crate::power::{Power, Situation};
use crate::status::reading;
use crate::{Cause, Measured, Mode, Scale};

/// Standstill is confirmed once no joint has left its band for this long.
const STANDSTILL_TIME: Duration = Duration::from_millis(50);
/// That band, as a share of the following error: 0.01 rad/s with the defaults.
const STANDSTILL_BAND: f64 = 0.05;
/// The least that a reported speed can show, in rad/s or m/s.
const STANDSTILL_SPEED: f64 = 0.01;
const LONGEST_SETTLING: Duration = Duration::from_secs(2);
/// How long after the operator's reset the drives' faults are being reset, and do not latch again.
const FAULT_RESET_TIME: Duration = Duration::from_secs(1);

const REPORTS_UNDER_WAY: u32 = 4;
/// The share of its job's speed at which a joint may be homed.
pub(crate) const HOMING_SPEED: f64 = 0.25;

/// What the rest of the supervisor wants of the drives in one cycle.
pub(crate) struct Orders<'a> {
    /// The motion to follow; without one, each joint stays where it is.
    pub motion: Option<&'a Motions>,
    /// See [`Stride::asked`].
    pub asked: Option<&'a Targets>,
    pub wanted: [Goal; MAX_JOINTS],
    /// See [`Command::homing`].
    pub homing: [Option<bool>; MAX_JOINTS],
    pub may_enable: bool,
    /// It is not yet known which reports can be believed.
    pub in_doubt: bool,
    /// The arm is being stopped because of its feedback.
    pub blind: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Axis {
    power: Power,
    /// None while the drive is not reporting.
    measured: Option<Measured>,
    /// Where the joint was when the wait for standstill began.
    anchor: f64,
    /// Whether its position, and its speed, have been found to lie.
    lies: [bool; 2],
    /// How far it is from where it should be, beyond what its lag explains.
    drift: f64,
    /// It was told to be in homing mode, or still is.
    homing: bool,
    /// It may have missed part of a stop. Until the reset it is given no target, which it would leap to.
    adrift: bool,
}

impl Axis {
    fn is_believed(&self) -> bool {
        self.measured.is_some() && self.lies == [false; 2]
    }

    /// Whether anything that it reports can show that it stands still.
    fn is_seen(&self) -> bool {
        self.measured.is_some() && self.lies != [true; 2]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DrivePort {
    pub master: Master,
    pub actuator: Actuator,
    axes: ArrayVec<Axis, MAX_JOINTS>,
    sent: Motions,
    predicted: Servo,
    still_cycles: u32,
    /// Cycles left in which faults are reset.
    resetting: u32,
    /// Cycles since a stop was sent in full, while some signal lies.
    waited: u32,
    /// Cycles left in which reports from before the reset may still come.
    forgiving: u32,
    uneven: bool,
    /// The operator has asked that joints without a brake lose their torque too.
    letting_go: bool,
}

impl DrivePort {
    pub fn new(cell: &Cell) -> Self {
        Self {
            master: Master::new(&cell.bus_settings()),
            actuator: Actuator::default(),
            axes: cell.joints.iter().take(MAX_JOINTS).map(|_| Axis::default()).collect(),
            sent: Motions::default(),
            predicted: Servo::default(),
            still_cycles: 0,
            resetting: 0,
            waited: 0,
            forgiving: 0,
            uneven: false,
            letting_go: false,
        }
    }

    /// Take in this cycle's feedback, and say what in it calls for a shutdown.
    pub fn observe(&mut self, cell: &Cell, rules: &Rules) -> Option<Cause> {
        let timeout = rules.cycles(cell.drives.feedback_timeout);
        let mut trouble = None;
        let mut moved = false;
        if self.forgiving == 1 {
            self.axes.iter_mut().for_each(|axis| axis.lies = [false; 2]);
        }
        self.forgiving = self.forgiving.saturating_sub(1);
        // Once one signal has lied, a joint that never comes to rest must not keep the supervisor stopping for ever.
        let waits = self.axes.iter().any(|axis| axis.lies != [false; 2]) && !self.is_sending_motion();
        self.waited = if waits { self.waited.saturating_add(1) } else { 0 };
        let is_past_belief = self.waited > rules.cycles(LONGEST_SETTLING);
        self.uneven = false;
        for (j, (axis, joint)) in self.axes.iter_mut().zip(&cell.joints).enumerate() {
            let link = self.master.report(j);
            (self.uneven, axis.drift) = (self.uneven || !link.is_in_step(), 0.0);
            let feedback = link.feedback.filter(|_| link.age <= timeout);
            axis.measured = feedback.map(|feedback| measure(joint, &feedback, self.sent[j].q));
            let Some((feedback, measured)) = feedback.zip(axis.measured) else {
                trouble = trouble.or((axis.power == Power::On).then_some(Cause::FeedbackLost { joint: j }));
                if link.feedback.is_none() {
                    // It is being set up again, and will be found in whatever state it is in.
                    axis.power = Power::Off;
                }
                continue;
            };

            let Measured { state, position, speed, .. } = measured;
            let is_homing = axis.homing && feedback.mode == HOMING_MODE;
            let in_operation = state == DriveState::OperationEnabled
                && (feedback.mode == cell.drives.mode.code() || is_homing);
            let faulty =
                matches!(state, DriveState::Fault | DriveState::FaultReaction) && self.resetting == 0;
            if faulty || axis.power == Power::On && !in_operation {
                trouble = trouble.or(Some(Cause::ExternalStop { joint: j, state }));
            } else if is_homing {
                let is_too_fast = speed.abs() > HOMING_SPEED * joint.job.speed;
                trouble = trouble.or(is_too_fast.then_some(Cause::HomingTooFast { joint: j }));
            } else if axis.power == Power::On && !axis.lies[0] {
                // The true lag may be anything from none to twice the model's, and feedback may be old.
                let delay = joint.drive.lag.as_secs_f64() + f64::from(link.age) * rules.dt();
                let speed = self.predicted.0[j].v.abs().max(self.sent[j].v.abs());
                let error = position - self.predicted.0[j].q;
                let unremarkable = 0.25 * joint.drive.following_error + 0.5 * speed * delay;
                axis.drift = error - error.min(unremarkable).max(-unremarkable);
                if error.abs() > joint.drive.following_error + speed * delay {
                    trouble = trouble.or(Some(Cause::FollowingError { joint: j, error }));
                }
            }

            let count = joint.drive.counts_per_unit.abs().recip();
            let band = (STANDSTILL_BAND * joint.drive.following_error).max(4.0 * count);
            let moves = match axis.lies {
                [false, _] => (position - axis.anchor).abs() > band,
                [true, false] => speed.abs() > (band / STANDSTILL_TIME.as_secs_f64()).max(STANDSTILL_SPEED),
                [true, true] => false,
            };
            if moves {
                (axis.anchor, moved) = (position, true);
                axis.lies = axis.lies.map(|lies| lies || is_past_belief);
            }
        }
        moved |= self.is_sending_motion();
        self.still_cycles = if moved { 0 } else { self.still_cycles.saturating_add(1) };
        trouble
    }

    /// Where the drives set torques, work out where the arm is by now. It `learns` only from feedback that is believed.
    pub fn forecast(&mut self, rules: &Rules, learns: bool) {
        let fresh = |j: usize| {
            self.axes.get(j).filter(|axis| axis.is_believed() && self.master.report(j).age == 0)?.measured
        };
        let feedback =
            std::array::from_fn(|j| fresh(j).map(|it| Motion { q: it.position, v: it.speed, a: 0.0 }));
        let driven = self.axes.iter().all(|axis| axis.power == Power::On && !axis.homing);
        self.actuator.forecast.sense(rules, feedback, driven, learns);
    }

    /// Send this cycle's commands, and feed the drives' watchdogs.
    pub fn command(
        &mut self,
        cell: &Cell,
        rules: &Rules,
        orders: Orders,
        send: &mut impl FnMut(Frame),
    ) -> Option<MasterEvent> {
        let still = orders.motion.is_none() && !orders.in_doubt && self.is_still(rules);
        let may_enable = orders.may_enable && self.axes.iter().all(Axis::is_believed);
        let reset_fault = self.resetting > 0;
        self.resetting = self.resetting.saturating_sub(1);

        // One silent drive may still hear us, and is given the rest of the stop. Several mean a broken bus.
        let is_silent = |axis: &Axis| axis.power == Power::On && axis.measured.is_none();
        let is_cut_off = self.axes.iter().filter(|axis| is_silent(axis)).count() > 1;
        // A torque has no stop of its own in it, so without feedback each drive has to make one.
        let is_helpless = is_cut_off || orders.blind && cell.drives.mode == DriveMode::Cst;
        self.letting_go &= still && !self.is_unpowered() && !orders.wanted.contains(&Goal::Enabled);

        let (mut commands, mut from) = (ArrayVec::<Command, MAX_JOINTS>::new(), self.sent);
        for (j, (axis, joint)) in self.axes.iter_mut().zip(&cell.joints).enumerate() {
            let was = axis.power;
            // A drive whose place we do not know can be given no target, so it is told to hold by itself.
            let goal = match axis.measured.filter(|_| axis.is_seen()) {
                _ if was == Power::Off && axis.lies[0] => Goal::QuickStop,
                Some(Measured { state, .. }) => axis.power.step(Situation {
                    state,
                    wanted: orders.wanted[j],
                    still,
                    may_enable,
                    is_supported: joint.drive.brake_time.is_some() || self.letting_go,
                    closing_cycles: rules
                        .cycles(joint.drive.brake_time.unwrap_or_default() + joint.drive.lag),
                }),
                // A drive that we cannot see is not confirmed to stand still, so it keeps its torque.
                None if was == Power::On => Goal::Enabled,
                None => Goal::SwitchedOn,
            };
            axis.adrift |= is_helpless || is_silent(axis) && orders.motion.is_none();
            let goal = if axis.adrift && goal == Goal::Enabled { Goal::QuickStop } else { goal };
            // It leaves homing mode only at rest, since its next target is where it then stands.
            let is_homing = self.master.report(j).feedback.is_some_and(|it| it.mode == HOMING_MODE);
            let homing = orders.homing[j].or((is_homing && !still).then_some(false));
            axis.homing = homing.is_some() || is_homing;
            match axis.measured {
                // A drive that is not following us, or is found enabled, is given its own position.
                Some(Measured { position, state, .. })
                    if state != DriveState::OperationEnabled
                        || was == Power::Off
                        || is_homing
                        || axis.adrift =>
                {
                    self.sent[j] = Motion::rest(position);
                    (from[j], self.predicted.0[j]) = (self.sent[j], self.sent[j]);
                }
                _ => self.sent[j] = orders.motion.map_or(Motion::rest(self.sent[j].q), |motion| motion[j]),
            }
            _ = commands.try_push(Command { goal, reset_fault, homing, ..Command::default() });
        }
        let drift = std::array::from_fn(|j| self.axes.get(j).map_or(0.0, |axis| axis.drift));
        let stride = Stride { from: &from, to: &self.sent, asked: orders.asked, drift };
        for (command, target) in commands.iter_mut().zip(self.actuator.targets(cell, rules, &stride)) {
            command.target = target;
        }
        self.predicted = self.predicted.after(rules, &self.sent, rules.dt());
        self.master.cycle(&commands, send)
    }

    /// Until the next reset, rely on none of the signals that `diagnosis` names.
    pub fn distrust(&mut self, diagnosis: &Diagnosis) {
        self.forgiving = 0;
        for (j, axis) in self.axes.iter_mut().enumerate() {
            axis.lies = [axis.lies[0] || diagnosis.position.has(j), axis.lies[1] || diagnosis.speed.has(j)];
        }
    }

    /// What the model check takes in, while every drive follows our setpoints.
    pub fn reading(&self, cell: &Cell, now: Duration, mode: Mode) -> Option<Reading> {
        let measured = self.axes.iter().map(|axis| axis.measured.filter(|_| axis.power == Power::On));
        reading(cell, now.as_secs_f64(), self.sent(), measured, self.uneven, mode)
    }

    /// Take the torque off joints that have no brake, if the arm stands still.
    pub fn let_go(&mut self) {
        self.letting_go = true;
    }

    /// The bus has failed, so each drive has to stop by itself.
    pub fn cut_off(&mut self) {
        self.axes.iter_mut().for_each(|axis| axis.adrift |= axis.power != Power::Off);
    }

    pub fn is_uneven(&self) -> bool {
        self.uneven
    }

    pub fn reset_faults(&mut self, rules: &Rules) {
        self.axes.iter_mut().for_each(|axis| axis.adrift = false);
        self.forgiving = REPORTS_UNDER_WAY;
        self.resetting = rules.cycles(FAULT_RESET_TIME);
    }

    fn is_sending_motion(&self) -> bool {
        self.sent.iter().any(|motion| motion.v != 0.0)
    }

    pub fn is_still(&self, rules: &Rules) -> bool {
        self.still_cycles >= rules.cycles(STANDSTILL_TIME)
    }

    /// Every drive follows our setpoints.
    pub fn is_ready(&self) -> bool {
        self.axes.iter().all(|axis| axis.power == Power::On && axis.is_believed())
    }

    pub fn is_unpowered(&self) -> bool {
        let holds = |measured: Measured| measured.state.is_powered();
        self.axes.iter().all(|axis| axis.power == Power::Off && !axis.measured.is_some_and(holds))
    }

    /// Nothing is left to put down: only joints that have no brake, or no feedback, still hold.
    pub fn is_parked(&self, cell: &Cell) -> bool {
        self.axes.iter().zip(&cell.joints).all(|(axis, joint)| {
            let keeps_holding = axis.power == Power::On && joint.drive.brake_time.is_none();
            axis.power == Power::Off || !axis.is_seen() || keeps_holding
        })
    }

    /// The feedback that the planner is shown. A joint that we keep holding for want of a brake is
    /// shown in the state that was asked for, or a stock master would wait for ever.
    pub fn feedback_for_planner(
        &self,
        cell: &Cell,
        wanted: &[Goal],
    ) -> ArrayVec<Option<Feedback>, MAX_JOINTS> {
        let joints = self.axes.iter().zip(&cell.joints).zip(wanted).enumerate();
        let shown = joints.map(|(j, ((axis, joint), wanted))| {
            let feedback = axis.measured.and(self.master.report(j).feedback)?;
            let kept_holding =
                axis.power == Power::On && joint.drive.brake_time.is_none() && !self.is_sending_motion();
            let state = match wanted {
                Goal::SwitchedOn if kept_holding => DriveState::SwitchedOn,
                Goal::Ready if kept_holding => DriveState::ReadyToSwitchOn,
                Goal::Disabled | Goal::QuickStop if kept_holding => DriveState::SwitchOnDisabled,
                _ => feedback.state,
            };
            Some(Feedback { state, ..feedback })
        });
        shown.collect()
    }

    pub fn sent(&self) -> Joints {
        self.sent.map(|motion| motion.q)
    }

    pub fn predicted(&self) -> Joints {
        self.predicted.0.map(|motion| motion.q)
    }

    pub fn measured(&self, joint: usize) -> Option<Measured> {
        self.axes.get(joint)?.measured
    }
}

pub(crate) fn measure(joint: &Joint, feedback: &Feedback, near: f64) -> Measured {
    Measured {
        state: feedback.state,
        position: joint.drive.position(feedback.position, near),
        speed: joint.drive.speed(feedback.velocity),
        effort: joint.drive.effort(feedback.torque),
    }
}
