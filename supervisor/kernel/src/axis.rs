//! What the kernel knows of one drive, and what it lets that drive do with its power.

use armwarden_dynamics::Motion;
use serde::{Deserialize, Serialize};

use crate::{DriveMode, DriveState, Feedback, Joint, PowerCommand, SensorFaults, Settings};

/// A joint stands still once it has not left its band for this many seconds.
const STANDSTILL_TIME: f64 = 0.05;
/// That band, as a share of the following error: 0.01 rad/s with the defaults. Noise needs four counts at least.
const STANDSTILL_BAND: f64 = 0.05;
const STANDSTILL_COUNTS: f64 = 4.0;

/// The kernel's view of one drive's torque.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Power {
    /// No torque that we asked for.
    #[default]
    Off,
    /// Told to enable, and not yet there.
    Enabling,
    /// Following our commands.
    On,
    /// Told to close its brake, which it has done for this many cycles.
    Closing(u32),
}

/// One joint and its drive.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub power: Power,
    /// None while the drive is not reporting. It comes afresh with each step.
    #[serde(skip)]
    pub feedback: Option<Feedback>,
    /// It last said that it has torque.
    pub has_torque: bool,
    /// Whether anything that it reports can show that it stands still.
    pub is_seen: bool,
    /// All that it reports can be believed.
    pub is_believed: bool,
    /// Where its lag should have it: a first-order lag of what was sent.
    pub predicted: Motion,
    /// Where it was when the wait for standstill began, and the cycles since.
    anchor: f64,
    still_cycles: u32,
    /// It was told to be in homing mode, or still is.
    pub homing: bool,
    /// It has been left to stop by itself. Until the reset it is given no target, which it would leap to.
    pub stops_by_itself: bool,
}

/// What bears on every drive's power in one cycle.
#[derive(Clone, Copy)]
pub(crate) struct Permissions {
    /// The whole arm is confirmed to stand still.
    pub still: bool,
    /// Nothing is latched, every drive reports, and a crash would be remembered.
    pub may_enable: bool,
    /// The operator has said that the arm is supported.
    pub is_supported: bool,
    /// The drives' own stop has had its time.
    pub is_overdue: bool,
}

impl Axis {
    pub fn enabled_at(q: f64) -> Self {
        Self { power: Power::On, predicted: Motion::rest(q), ..Self::default() }
    }

    /// Take in the drive's latest `report`.
    pub fn sense(
        &mut self,
        settings: &Settings,
        joint: &Joint,
        report: Option<Feedback>,
        faults: SensorFaults,
    ) {
        let is_usable = |it: &Feedback| {
            it.age <= settings.cycles(settings.feedback_timeout)
                && it.position.is_finite()
                && it.speed.is_finite()
        };
        self.feedback = report.filter(is_usable);
        self.is_seen = self.feedback.is_some() && !(faults.position && faults.speed);
        self.is_believed = self.feedback.is_some() && !faults.position && !faults.speed;
        self.has_torque =
            self.feedback.is_some_and(|it| !matches!(it.state, DriveState::Disabled | DriveState::Fault));

        let band =
            (STANDSTILL_BAND * joint.following_error).max(STANDSTILL_COUNTS * joint.resolution.position);
        let moves = |it: &Feedback| match faults.position {
            false => (it.position - self.anchor).abs() > band,
            true => it.speed.abs() > (band / STANDSTILL_TIME).max(joint.creep_speed()),
        };
        match self.feedback.filter(|it| self.is_seen && moves(it)) {
            Some(feedback) => (self.anchor, self.still_cycles) = (feedback.position, 0),
            None => self.still_cycles = self.still_cycles.saturating_add(1),
        }
    }

    /// Whether it has shown no motion for long enough.
    pub fn is_still(&self, settings: &Settings) -> bool {
        self.still_cycles >= settings.cycles(STANDSTILL_TIME)
    }

    /// It should be following us, and has stopped reporting.
    pub fn is_silent(&self) -> bool {
        self.power == Power::On && self.feedback.is_none()
    }

    /// It has torque, and takes its targets from us.
    pub fn follows(&self) -> bool {
        self.power == Power::On && !self.homing && !self.stops_by_itself
    }

    pub fn is_in_homing_mode(&self) -> bool {
        self.feedback.is_some_and(|it| it.mode == DriveMode::Homing)
    }

    /// Move its power on by one cycle. `position_is_wrong` says that it can be given no target where it stands.
    pub fn switch(
        &mut self,
        settings: &Settings,
        joint: &Joint,
        wanted: bool,
        position_is_wrong: bool,
        now: Permissions,
    ) -> PowerCommand {
        if now.is_overdue && self.has_torque && joint.brake_time.is_some() && !self.is_still(settings) {
            self.power = Power::Off;
            return PowerCommand::CutTorque;
        }
        let command = match self.feedback.filter(|_| self.is_seen) {
            _ if self.power == Power::Off && position_is_wrong => PowerCommand::QuickStop,
            Some(Feedback { state, .. }) => self.step_power(settings, joint, state, wanted, now),
            // A drive that we cannot see is not confirmed to stand still, so it keeps its torque.
            None if self.power == Power::On => PowerCommand::Enable,
            None if self.stops_by_itself => PowerCommand::QuickStop,
            None => {
                // It may have been enabled unseen, and must not be taken to follow while its brake closes.
                if self.power == Power::Enabling && joint.brake_time.is_some() {
                    self.power = Power::Closing(0);
                }
                if let Power::Closing(_) = self.power { PowerCommand::CloseBrake } else { PowerCommand::Off }
            }
        };
        let is_withheld = self.stops_by_itself && command == PowerCommand::Enable;
        if is_withheld { PowerCommand::QuickStop } else { command }
    }

    fn step_power(
        &mut self,
        settings: &Settings,
        joint: &Joint,
        state: DriveState,
        wanted: bool,
        now: Permissions,
    ) -> PowerCommand {
        let (enabled, holds) = (state == DriveState::Enabled, state == DriveState::QuickStop);
        let may_let_go = now.still && (joint.brake_time.is_some() || now.is_supported);
        // From our order until the brake, if any, is closed and the drive has said so.
        let closing = settings.cycles(joint.brake_time.unwrap_or_default() + joint.lag);
        self.power = match self.power {
            Power::Closing(cycles) if cycles < closing || enabled => Power::Closing(cycles.saturating_add(1)),
            Power::On if enabled && may_let_go && !wanted => Power::Closing(0),
            _ if enabled => Power::On,
            Power::On => Power::Off,
            // A drive that was left holding by a quick stop is taken back in hand, to be put down properly.
            _ if now.may_enable && (wanted || holds && now.still) => Power::Enabling,
            // The order to enable may have been carried out without our knowing yet.
            Power::Enabling if !holds && joint.brake_time.is_some() => Power::Closing(0),
            _ => Power::Off,
        };
        match (self.power, state) {
            (Power::On | Power::Enabling, _) => PowerCommand::Enable,
            (_, DriveState::QuickStop | DriveState::FaultReaction) => PowerCommand::QuickStop,
            (Power::Closing(_), _) => PowerCommand::CloseBrake,
            (Power::Off, _) => PowerCommand::Off,
        }
    }

    /// Move the prediction on by one cycle, in which the drive is `sent` this. It is a weighted mean of past
    /// commands, so it keeps every limit that they kept.
    pub fn predict(&mut self, settings: &Settings, joint: &Joint, sent: Motion) {
        // While it is sent a motion it does not stand, whatever it reports.
        self.still_cycles = if sent.v == 0.0 { self.still_cycles } else { 0 };
        self.predicted = self.predicted.toward(sent, settings.cycle / (settings.cycle + joint.lag));
    }
}
