//! One drive, as its master sees it.

use serde::{Deserialize, Serialize};

use super::boot::Setup;
use crate::Frame;
use crate::canopen::controlword::{HALT, RESET_FAULT, START};
use crate::canopen::sdo::{AbortCode, SdoReply, SdoRequest};
use crate::canopen::{Direction, DriveState, Goal, HOMING_MODE, NmtCommand, Slot, id, nmt, object, pdo};
use crate::family::{BootFault, Command, DriveMode, Feedback, Report, Target, Timeouts};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Phase {
    /// The next cycle begins the boot.
    New,
    /// Waiting for the reply to this step.
    Booting(u8),
    /// Waiting to try again.
    Refused,
    Running,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    setup: Setup,
    phase: Phase,
    /// Cycles since the last progress in this phase.
    waited: u32,
    pub report: Report,
    /// The feedback so far, and which of its two TPDOs have come since it was last complete.
    latest: Feedback,
    parts: [bool; 2],
    /// Whether it has answered a node guarding request.
    is_guarding: bool,
    controlword: u16,
    /// How many more reports may predate the last enable.
    doubtful_reports: u32,
    /// Cycles until it is asked again to change its mode.
    switching: u32,
    /// The drive has missed our heartbeat, and its feedback does not show the reaction yet.
    abandoned: bool,
    /// The relayed request that waits for its reply, and its age in cycles.
    lent: Option<(SdoRequest, u32)>,
    /// Its position and speed are being read by SDO.
    #[serde(default)]
    is_polled: bool,
    /// It fell silent with torque, and has not answered since. A target from then may still be on its way to it.
    #[serde(default)]
    is_lost: bool,
    /// It says that it is enabled, and has yet to show that it is ready: the cycles until that is asked for again.
    #[serde(default)]
    preparing: Option<u32>,
}

impl Axis {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            phase: Phase::New,
            waited: 0,
            report: Report::default(),
            latest: Feedback::default(),
            parts: [false; 2],
            is_guarding: false,
            controlword: 0,
            doubtful_reports: 0,
            switching: 0,
            abandoned: false,
            lent: None,
            is_polled: false,
            is_lost: false,
            preparing: None,
        }
    }

    pub fn node(&self) -> u8 {
        self.setup.node
    }

    pub fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    /// Forgets the drive, so that the next cycle begins its boot.
    pub fn forget(&mut self, fault: Option<BootFault>) {
        *self = Self { report: Report::failed(fault), lent: self.lent, ..Self::new(self.setup.clone()) };
    }

    /// Configures the drive afresh. It is never reset, so one that holds keeps holding.
    pub fn boot(&mut self, fault: Option<BootFault>, send: &mut impl FnMut(Frame)) {
        if self.report.is_powered() && !self.setup.mode.has_positions() {
            // Without PDOs it would keep its last speed or torque.
            let stop = SdoRequest::Write(object::CONTROLWORD, Goal::QuickStop.controlword().into());
            send(stop.frame(self.node()));
        }
        let is_lost = self.is_lost || self.report.is_powered();
        self.forget(fault);
        self.is_lost = is_lost;
        send(NmtCommand::EnterPreOperational.frame(self.node()));
        self.begin_step(0, send);
    }

    fn begin_step(&mut self, number: u8, send: &mut impl FnMut(Frame)) {
        self.waited = 0;
        if let Some(step) = self.setup.steps().nth(number.into()) {
            self.phase = Phase::Booting(number);
            return send(step.request().frame(self.node()));
        }
        self.phase = Phase::Running;
        send(NmtCommand::Start.frame(self.node()));
        self.ask_vendor(send);
    }

    /// This ends a boot and is not waited for, since a recording of an earlier release's boot has no answer to replay.
    fn ask_vendor(&self, send: &mut impl FnMut(Frame)) {
        if !self.setup.other_vendors.is_empty() {
            send(SdoRequest::Read(object::VENDOR_ID).frame(self.node()));
        }
    }

    fn refuse(&mut self, fault: BootFault) {
        self.forget(Some(fault));
        self.phase = Phase::Refused;
    }

    /// Feeds a drive that watches node guarding.
    pub fn guard(&self, send: &mut impl FnMut(Frame)) {
        if self.setup.guarded {
            send(nmt::guard_request(self.node()));
        }
    }

    pub fn handle_guard_reply(&mut self) {
        self.is_guarding = true;
    }

    /// Takes an SDO reply, and gives it back if it answers a relayed request.
    pub fn handle_reply(&mut self, reply: SdoReply, send: &mut impl FnMut(Frame)) -> Option<SdoReply> {
        self.is_lost = false;
        if self.is_polled && self.handle_poll_reply(reply, send) || self.handle_readiness(reply) {
            return None;
        }
        let Phase::Booting(number) = self.phase else {
            if let SdoReply::Value(object::VENDOR_ID, vendor) = reply
                && self.setup.other_vendors.contains(&vendor.bits())
            {
                self.refuse(BootFault::NeedsProfile { vendor: vendor.bits() });
            }
            return self.lent.take_if(|(request, _)| request.is_answered_by(reply)).map(|_| reply);
        };
        let step =
            self.setup.steps().nth(number.into()).filter(|step| step.request().is_answered_by(reply))?;
        match step.judge(reply, self.setup.mode) {
            Ok(()) => self.begin_step(number + 1, send),
            Err(BootFault::NoWatchdog) if !self.setup.guarded => {
                self.setup.guarded = true;
                self.begin_step(number, send);
            }
            Err(fault) => {
                self.refuse(fault);
                self.ask_vendor(send);
            }
        }
        None
    }

    /// Begins to read the position and then the speed, unless that is under way.
    pub fn poll(&mut self, send: &mut impl FnMut(Frame)) {
        self.report.age = self.report.age.saturating_add(1);
        if self.report.feedback.is_some() && !std::mem::replace(&mut self.is_polled, true) {
            send(SdoRequest::Read(object::POSITION).frame(self.node()));
        }
    }

    /// Tells whether `reply` was to a poll.
    fn handle_poll_reply(&mut self, reply: SdoReply, send: &mut impl FnMut(Frame)) -> bool {
        match reply {
            SdoReply::Value(object::POSITION, value) => {
                self.latest.position = value.bits() as i32;
                send(SdoRequest::Read(object::VELOCITY).frame(self.node()));
            }
            SdoReply::Value(object::VELOCITY, value) => {
                (self.latest.velocity, self.is_polled) = (value.bits() as i32, false);
                self.report.hear(self.latest);
            }
            _ => return false,
        }
        true
    }

    /// Tells whether `reply` says if it is ready. One that lacks the object has nothing to prepare.
    fn handle_readiness(&mut self, reply: SdoReply) -> bool {
        let asked = self
            .setup
            .ready
            .filter(|it| self.preparing.is_some() && SdoRequest::Read(it.object).is_answered_by(reply));
        if asked.is_some_and(
            |ready| !matches!(reply, SdoReply::Value(_, value) if !ready.is_met_by(value.bits())),
        ) {
            self.preparing = None;
        }
        asked.is_some()
    }

    /// Takes TPDO1. Bytes past its mapping are ignored.
    pub fn handle_status(&mut self, data: &[u8]) {
        let &[s0, s1, p0, p1, p2, p3, mode, ..] = data else { return };
        self.update(0, |feedback| {
            feedback.status = u16::from_le_bytes([s0, s1]);
            feedback.state = DriveState::from_statusword(feedback.status);
            feedback.position = i32::from_le_bytes([p0, p1, p2, p3]);
            feedback.mode = mode as i8;
        });
    }

    /// Takes TPDO2.
    pub fn handle_motion(&mut self, data: &[u8]) {
        let (velocity, torque) = match (data, self.setup.layout[Slot(Direction::Transmit, 1)].entries.len()) {
            (&[v0, v1, v2, v3, t0, t1, ..], 2) => ([v0, v1, v2, v3], [t0, t1]),
            (&[v0, v1, v2, v3, ..], 1) => ([v0, v1, v2, v3], [0; 2]),
            _ => return,
        };
        self.update(1, |feedback| {
            feedback.velocity = i32::from_le_bytes(velocity);
            feedback.torque = i16::from_le_bytes(torque);
        });
    }

    fn update(&mut self, part: usize, change: impl FnOnce(&mut Feedback)) {
        // Before that, the PDOs may have another master's layout, or the drive no watchdog.
        if !self.is_running() || self.lacks_watchdog() {
            return;
        }
        let was_powered = self.latest.state.is_powered();
        change(&mut self.latest);
        self.preparing = match self.latest.state {
            DriveState::OperationEnabled if !was_powered => self.setup.ready.map(|_| 0),
            DriveState::OperationEnabled => self.preparing,
            _ => None,
        };
        self.parts[part] = true;
        if self.parts == [true; 2] {
            // Until it is ready it may move by itself, and so is sent where it is.
            let state = self.preparing.map_or(self.latest.state, |_| DriveState::SwitchedOn);
            let status = self.preparing.map_or(self.latest.status, |_| state.patch(self.latest.status));
            self.report.hear(Feedback { state, status, ..self.latest });
            (self.parts, self.waited) = ([false; 2], 0);
            self.doubtful_reports = self.doubtful_reports.saturating_sub(1);
            self.abandoned &= self.latest.state == DriveState::OperationEnabled;
        }
    }

    fn lacks_watchdog(&self) -> bool {
        self.setup.guarded && !self.is_guarding
    }

    /// The drive is stopping for want of our heartbeat. Repeating "enable operation" would resume the
    /// motion before anyone had seen the stop.
    pub fn handle_heartbeat_lost(&mut self) {
        self.abandoned = true;
    }

    /// Sends the RPDOs, unless the drive's state is unknown.
    pub fn command(&mut self, command: &Command, timeouts: Timeouts, send: &mut impl FnMut(Frame)) {
        let Some(Feedback { state, mode, .. }) = self.report.feedback else {
            if self.is_lost {
                // The coming SYNC must not make it act on such a target.
                send(NmtCommand::EnterPreOperational.frame(self.node()));
            }
            return;
        };
        let goal = if self.abandoned { Goal::QuickStop } else { command.goal };
        let mut step = goal.step_from(state);
        if command.cut_torque {
            step = Goal::Disabled;
        } else if step == Goal::Enabled {
            self.doubtful_reports = timeouts.reply;
        } else if step.cuts_torque() && self.doubtful_reports > 0 && state != DriveState::Fault {
            // The drive may be enabled by now, whatever its lagging feedback says.
            step = Goal::SwitchedOn;
        }
        let reset = command.reset_fault && state == DriveState::Fault && self.controlword & RESET_FAULT == 0;
        let wanted_mode = if command.homing.is_some() { HOMING_MODE } else { self.setup.mode.code() };
        let starts = step == Goal::Enabled
            && mode == wanted_mode
            && command.homing.unwrap_or(self.setup.mode == DriveMode::Ip);
        let flag = |set: bool, bit: u16| if set { bit } else { 0 };
        self.controlword =
            step.controlword() | flag(starts, START) | flag(reset, RESET_FAULT) | flag(command.halt, HALT);
        self.send_rpdos(&command.target, send);

        self.switching = self.switching.saturating_sub(1);
        let is_due = self.switching == 0 && self.lent.is_none();
        if mode != wanted_mode && [mode, wanted_mode].contains(&HOMING_MODE) && is_due {
            self.switching = timeouts.reply;
            send(SdoRequest::Write(object::MODE, wanted_mode.into()).frame(self.node()));
        }
    }

    fn send_rpdos(&self, target: &Target, send: &mut impl FnMut(Frame)) {
        let value = |object| match object {
            object::CONTROLWORD => self.controlword.into(),
            object::TARGET_VELOCITY | object::VELOCITY_OFFSET => target.speed as u32,
            object::TARGET_TORQUE | object::TORQUE_OFFSET => (target.effort as u16).into(),
            _ => target.position as u32,
        };
        for (id, number) in [(id::RPDO1, 0), (id::RPDO2, 1)] {
            let entries = &self.setup.layout[Slot(Direction::Receive, number)].entries;
            let (payload, bits) = pdo::pack(entries, value);
            if let Some(data @ [_, ..]) = payload.to_le_bytes().get(..bits as usize / 8) {
                send(Frame::new(id::of(id, self.node()), data));
            }
        }
    }

    /// Counts a cycle, and boots the drive again if it has kept us waiting too long.
    pub fn count_cycle(&mut self, timeouts: Timeouts, send: &mut impl FnMut(Frame)) {
        self.report.age = self.report.age.saturating_add(1);
        (self.waited, self.is_polled) = (self.waited.saturating_add(1), false);
        if let Some((_, age)) = &mut self.lent {
            *age = age.saturating_add(1);
        }
        if let Some((ready, cycles)) =
            self.setup.ready.zip(self.preparing.as_mut()).filter(|_| self.lent.is_none())
        {
            *cycles = cycles.checked_sub(1).unwrap_or_else(|| {
                send(SdoRequest::Read(ready.object).frame(self.setup.node));
                timeouts.reply
            });
        }
        match self.phase {
            Phase::New => self.boot(self.report.fault, send),
            Phase::Booting(_) if self.waited > timeouts.reply => self.boot(Some(BootFault::NoAnswer), send),
            Phase::Refused if self.waited > timeouts.retry => self.boot(self.report.fault, send),
            // A silent drive may still hear us, and a boot would stop it dead in the middle of its stop.
            Phase::Running
                if self.waited > timeouts.retry
                    && Goal::from_controlword(self.controlword) != Goal::Enabled =>
            {
                self.boot(
                    Some(if self.lacks_watchdog() { BootFault::NoWatchdog } else { BootFault::NoFeedback }),
                    send,
                );
            }
            Phase::Running if self.lacks_watchdog() => self.guard(send),
            _ => {}
        }
    }

    pub fn relay(&mut self, request: SdoRequest, send: &mut impl FnMut(Frame)) -> bool {
        let free = self.is_running() && self.lent.is_none() && !self.is_polled && self.preparing.is_none();
        if free {
            send(request.frame(self.node()));
            self.lent = (!matches!(request, SdoRequest::Abort(..))).then_some((request, 0));
        }
        free
    }

    /// The abort that stands for a relayed reply which never came.
    pub fn expire_relay(&mut self, timeouts: Timeouts) -> Option<SdoReply> {
        let (request, _) = self.lent.take_if(|(_, age)| *age > timeouts.reply)?;
        Some(request.refusal(AbortCode::TIMEOUT))
    }
}
