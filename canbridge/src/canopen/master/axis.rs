//! One drive, as its master sees it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Command;
use super::boot::{BootFault, Setup};
use crate::Frame;
use crate::canopen::controlword::{HALT, RESET_FAULT};
use crate::canopen::sdo::{AbortCode, SdoReply, SdoRequest};
use crate::canopen::{DriveState, Feedback, Goal, NmtCommand, cycles, id};

/// The master's patience, in cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patience {
    /// For an SDO reply.
    reply: u32,
    /// For feedback, and after a refused boot, before booting again.
    retry: u32,
    /// For feedback to show the effect of a controlword.
    lag: u32,
}

impl Patience {
    pub fn new(cycle: Duration) -> Self {
        // The floors leave room for a bus that is served once a cycle.
        Self {
            reply: cycles(Duration::from_millis(100), cycle).max(8),
            retry: cycles(Duration::from_secs(1), cycle).max(16),
            lag: cycles(Duration::from_millis(100), cycle).max(8),
        }
    }
}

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

/// One drive of a [`Master`](super::Master).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    setup: Setup,
    phase: Phase,
    /// Cycles since the last progress in this phase.
    waited: u32,
    fault: Option<BootFault>,
    latest: Option<Feedback>,
    /// Which of the two TPDOs have come since the feedback was last complete.
    parts: [bool; 2],
    /// `u32::MAX` until the feedback is first complete.
    age: u32,
    /// It was complete more than once in this cycle.
    #[serde(default)]
    doubled: bool,
    controlword: u16,
    /// How many more reports may predate the last enable.
    doubtful_reports: u32,
    /// The drive has missed our heartbeat, and its feedback does not show the reaction yet.
    abandoned: bool,
    /// The relayed request that waits for its reply, and its age in cycles.
    lent: Option<(SdoRequest, u32)>,
}

impl Axis {
    pub(super) const fn new(setup: Setup) -> Self {
        Self {
            setup,
            phase: Phase::New,
            waited: 0,
            fault: None,
            latest: None,
            parts: [false; 2],
            age: u32::MAX,
            doubled: false,
            controlword: 0,
            doubtful_reports: 0,
            abandoned: false,
            lent: None,
        }
    }

    /// The latest feedback, or `None` until the drive is configured and reporting.
    pub fn feedback(&self) -> Option<Feedback> {
        self.latest.filter(|_| self.age != u32::MAX)
    }

    /// Calls of [`Master::cycle`](super::Master::cycle) since the last complete feedback: 0 if the last
    /// SYNC has been answered, and `u32::MAX` while there is no feedback.
    pub fn age(&self) -> u32 {
        self.age
    }

    /// Whether exactly one report has come since the last SYNC.
    pub fn is_in_step(&self) -> bool {
        self.age == 0 && !self.doubled
    }

    /// Why the last attempt to boot the drive failed.
    pub fn fault(&self) -> Option<BootFault> {
        self.fault
    }

    /// The drive's node id.
    pub fn node(&self) -> u8 {
        self.setup.node
    }

    pub(super) fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    /// Forgets the drive and configures it afresh. It is never reset, so one that holds keeps holding.
    pub(super) fn boot(&mut self, fault: Option<BootFault>, send: &mut impl FnMut(Frame)) {
        *self = Self { fault, lent: self.lent, ..Self::new(self.setup) };
        send(NmtCommand::EnterPreOperational.frame(self.node()));
        self.begin_step(0, send);
    }

    fn begin_step(&mut self, number: u8, send: &mut impl FnMut(Frame)) {
        let (phase, frame) = match self.setup.steps().nth(number.into()) {
            Some(step) => (Phase::Booting(number), step.request().frame(self.node())),
            None => (Phase::Running, NmtCommand::Start.frame(self.node())),
        };
        (self.phase, self.waited) = (phase, 0);
        send(frame);
    }

    /// Takes an SDO reply, and gives it back if it answers a relayed request.
    pub(super) fn handle_reply(&mut self, reply: SdoReply, send: &mut impl FnMut(Frame)) -> Option<SdoReply> {
        let Phase::Booting(number) = self.phase else {
            return self.lent.take_if(|(request, _)| request.is_answered_by(reply)).map(|_| reply);
        };
        let step =
            self.setup.steps().nth(number.into()).filter(|step| step.request().is_answered_by(reply))?;
        match step.judge(reply) {
            Ok(()) => self.begin_step(number + 1, send),
            Err(fault) => (self.phase, self.waited, self.fault) = (Phase::Refused, 0, Some(fault)),
        }
        None
    }

    /// Takes TPDO1.
    pub(super) fn handle_status(&mut self, data: &[u8]) {
        let &[s0, s1, p0, p1, p2, p3, mode] = data else { return };
        self.update(0, |feedback| {
            feedback.statusword = u16::from_le_bytes([s0, s1]);
            feedback.state = DriveState::from_statusword(feedback.statusword);
            feedback.position = i32::from_le_bytes([p0, p1, p2, p3]);
            feedback.mode = mode as i8;
        });
    }

    /// Takes TPDO2.
    pub(super) fn handle_motion(&mut self, data: &[u8]) {
        let (velocity, torque) = match (data, self.setup.no_torque) {
            (&[v0, v1, v2, v3, t0, t1], false) => ([v0, v1, v2, v3], [t0, t1]),
            (&[v0, v1, v2, v3], true) => ([v0, v1, v2, v3], [0; 2]),
            _ => return,
        };
        self.update(1, |feedback| {
            feedback.velocity = i32::from_le_bytes(velocity);
            feedback.torque = i16::from_le_bytes(torque);
        });
    }

    fn update(&mut self, part: usize, change: impl FnOnce(&mut Feedback)) {
        // Before that, the PDOs may have another master's layout.
        if !self.is_running() {
            return;
        }
        let feedback = self.latest.get_or_insert_default();
        change(feedback);
        self.parts[part] = true;
        if self.parts == [true; 2] {
            self.doubled = self.age == 0;
            (self.parts, self.age, self.waited, self.fault) = ([false; 2], 0, 0, None);
            self.doubtful_reports = self.doubtful_reports.saturating_sub(1);
            self.abandoned &= feedback.state == DriveState::OperationEnabled;
        }
    }

    /// The drive is stopping for want of our heartbeat. Repeating "enable operation" would resume the
    /// motion before anyone had seen the stop.
    pub(super) fn handle_heartbeat_lost(&mut self) {
        self.abandoned = true;
    }

    /// Sends the RPDO, unless the drive's state is unknown.
    pub(super) fn command(&mut self, command: &Command, patience: Patience, send: &mut impl FnMut(Frame)) {
        let Some(Feedback { state, .. }) = self.feedback() else { return };
        let goal = if self.abandoned { Goal::QuickStop } else { command.goal };
        let mut step = goal.step_from(state);
        if step == Goal::Enabled {
            self.doubtful_reports = patience.lag;
        } else if step.cuts_torque() && self.doubtful_reports > 0 && state != DriveState::Fault {
            // The drive may be enabled by now, whatever its lagging feedback says.
            step = Goal::SwitchedOn;
        }
        let reset = command.reset_fault && state == DriveState::Fault && self.controlword & RESET_FAULT == 0;
        self.controlword =
            step.controlword() | if reset { RESET_FAULT } else { 0 } | if command.halt { HALT } else { 0 };
        let ([c0, c1], [t0, t1, t2, t3]) = (self.controlword.to_le_bytes(), command.target.to_le_bytes());
        send(Frame::new(id::of(id::RPDO1, self.node()), &[c0, c1, t0, t1, t2, t3]));
    }

    /// Counts a cycle, and boots the drive again if it has kept us waiting too long.
    pub(super) fn count_cycle(&mut self, patience: Patience, send: &mut impl FnMut(Frame)) {
        self.age = self.age.saturating_add(1);
        self.waited = self.waited.saturating_add(1);
        if let Some((_, age)) = &mut self.lent {
            *age = age.saturating_add(1);
        }
        match self.phase {
            Phase::New => self.boot(None, send),
            Phase::Booting(_) if self.waited > patience.reply => self.boot(Some(BootFault::NoAnswer), send),
            Phase::Refused if self.waited > patience.retry => self.boot(self.fault, send),
            Phase::Running if self.waited > patience.retry => self.boot(Some(BootFault::NoFeedback), send),
            _ => {}
        }
    }

    pub(super) fn relay(&mut self, request: SdoRequest, send: &mut impl FnMut(Frame)) -> bool {
        let free = self.is_running() && self.lent.is_none();
        if free {
            send(request.frame(self.node()));
            self.lent = (!matches!(request, SdoRequest::Abort(..))).then_some((request, 0));
        }
        free
    }

    /// The abort that stands for a relayed reply which never came.
    pub(super) fn expire_relay(&mut self, patience: Patience) -> Option<SdoReply> {
        let (request, _) = self.lent.take_if(|(_, age)| *age > patience.reply)?;
        Some(request.refusal(AbortCode::TIMEOUT))
    }
}
