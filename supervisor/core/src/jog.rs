//! The kernel and a master of the drives, with no planner, for the slow moves of commissioning.

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{Goal, MasterEvent, Report};
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_kernel::{Inputs, Kernel, Operator, Proposal, Setpoint};

use crate::drive_port::DrivePort;
use crate::{Cause, CellSettings, Rules};

/// What a [`Jog`] is to do in one cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JogOrder {
    /// Put the drives down. Those without a brake keep any torque that they have.
    Wait,
    /// Enable them, and stay.
    Hold,
    /// Be at this pose at the end of the cycle.
    MoveTo(Joints),
    /// Leave them to their quick stop, and latch.
    QuickStop,
    /// Send no SYNC and no heartbeat, as if this host had died. Only ask where they are.
    FallSilent,
}

/// It has no I/O or clock. Once it has latched it stays so.
pub struct Jog {
    cell: CellSettings,
    rules: Box<Rules>,
    kernel: Box<Kernel>,
    drives: Box<DrivePort>,
    /// Every drive has reported. Until then, faults from an earlier stop are reset.
    has_begun: bool,
    cause: Option<Cause>,
    /// The operator's restart, until the next cycle.
    restart: bool,
}

impl Jog {
    /// One that has sent nothing yet. It obeys the safety inputs, has no tracker, and keeps the safety outputs low.
    pub fn new(cell: &CellSettings) -> Self {
        let (mut rules, drives) = (Box::new(Rules::new(cell)), Box::new(DrivePort::new(cell)));
        rules.kernel.safeguards.separation = None;
        Self {
            cell: cell.clone(),
            rules,
            kernel: Box::default(),
            drives,
            has_begun: false,
            cause: None,
            restart: false,
        }
    }

    /// Start afresh with another `cell`, and set its drives up again. What the safety inputs have demanded is kept.
    pub fn start_over(&mut self, cell: &CellSettings) {
        let earlier = std::mem::replace(self, Self::new(cell));
        self.kernel.resume_safeguards(earlier.kernel.safeguards().clone());
        (self.drives.io, self.restart) = (earlier.drives.io, earlier.restart);
    }

    /// The operator says that nobody is near the arm.
    pub fn restart(&mut self) {
        self.restart = true;
    }

    /// Whether a protective stop holds the arm.
    pub fn is_held(&self) -> bool {
        self.kernel.safeguards().stop.is_some()
    }

    /// Takes a frame from the drives' bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        if let Some(MasterEvent::ForeignCommand { id }) = self.drives.handle_frame(frame, send) {
            self.cause.get_or_insert(Cause::ForeignCommand { id });
        }
    }

    /// Sends one cycle.
    pub fn cycle(&mut self, order: JogOrder, send: &mut impl FnMut(Frame)) {
        if order == JogOrder::FallSilent {
            return self.drives.master.poll(send);
        }
        let inputs = Inputs {
            feedback: self.drives.feedback(&self.cell, &self.rules, &self.sent()),
            bus_down: order == JogOrder::QuickStop,
            crash_is_remembered: true,
            operator: Operator {
                reset: !self.has_begun,
                restart: std::mem::take(&mut self.restart),
                ..Operator::default()
            },
            channels: self.drives.io.channels(&self.cell, &self.rules),
            ..Inputs::default()
        };
        self.has_begun |= self.is_reporting();
        let is_wanted = order != JogOrder::Wait && self.cause.is_none();
        let proposal = Proposal {
            setpoint: if let JogOrder::MoveTo(q) = order {
                Some(Setpoint::Position { q, feed_forward: None })
            } else {
                None
            },
            enable: [is_wanted; MAX_JOINTS],
            shut_down: self.cause.is_some(),
            ..Proposal::default()
        };
        let mut command = self.kernel.step(&self.rules.kernel, &inputs, |_| proposal);
        // The scales and zeros are still being measured, so where the arm is is not known.
        command.outputs = Default::default();
        let wanted = [if is_wanted { Goal::Enabled } else { Goal::Disabled }; MAX_JOINTS];
        self.drives.send(&self.cell, &command, &wanted, send);

        let refusal = command.refusal.map(|it| Cause::OutputCheck { violation: it.into() });
        let fault = self.kernel.latch().map(|fault| Cause::of_fault(fault, &self.drives.measured));
        let stop = self.kernel.safeguards().stop.filter(|_| is_wanted).map(Cause::Safeguard);
        self.cause = self.cause.or(fault).or(refusal).or(stop);
    }

    /// The cell that it keeps to.
    pub fn cell(&self) -> &CellSettings {
        &self.cell
    }

    /// Why it has latched, if it has.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// How the drive of joint `j` stands, in its own units.
    pub fn report(&self, j: usize) -> Report {
        self.drives.master.report(j)
    }

    /// The pose that was sent last.
    pub fn sent(&self) -> Joints {
        self.kernel.sent().map(|motion| motion.q)
    }

    /// Whether every drive is set up, and reports; and every I/O node too, unless it is known why not.
    pub fn is_reporting(&self) -> bool {
        (0..self.cell.joints.len()).all(|j| self.report(j).feedback.is_some())
            && self.drives.io.nodes.iter().all(|node| node.is_ready() || node.fault().is_some())
    }

    /// Whether every drive follows it.
    pub fn is_ready(&self) -> bool {
        self.kernel.is_ready()
    }

    /// Whether the arm is at rest, and each drive that has a brake is off.
    pub fn is_parked(&self) -> bool {
        self.kernel.is_parked(&self.rules.kernel)
    }
}
