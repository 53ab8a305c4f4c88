//! The master of a set of MIT-type drives. It checks their registers, and then sends each a frame every cycle.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::wire::{BROADCAST, payload};
use super::{Motor, Order, Register, Reply};
use crate::family::{
    BootFault, Command, DriveState, Goal, MAX_AXES, MasterEvent, Report, Settings, Target, Timeouts, micros,
};
use crate::{Frame, FrameKind};

/// What must be right before a drive is commanded. Only the last is ours to set.
const CHECKED: [Register; 5] =
    [Register::MODE, Register::PMAX, Register::VMAX, Register::TMAX, Register::TIMEOUT];
/// A silent drive may still hear us, so it is commanded for as long as any stop takes. In multiples of the timeouts.
const RETRIES_IN_SILENCE: u32 = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Axis {
    node: u8,
    motor: Motor,
    /// How many of the [`CHECKED`] registers have been found right.
    checked: usize,
    /// Cycles until the next of them is asked for again.
    #[serde(alias = "patience")]
    timeouts: u32,
    report: Report,
    /// The spring that it was last given, while it may be enabled.
    spring: Option<Target>,
}

/// The [`Master`](crate::family::Master) of MIT-type drives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Master {
    axes: ArrayVec<Axis, MAX_AXES>,
    /// In the drives' ticks.
    timeout: u32,
    fd: bool,
    #[serde(alias = "patience")]
    timeouts: Timeouts,
}

impl Master {
    pub(crate) fn new(settings: &Settings) -> Self {
        let axes = settings.axes.iter().take(MAX_AXES).map(|axis| Axis {
            node: axis.node,
            motor: axis.motor,
            checked: 0,
            timeouts: 0,
            report: Report::default(),
            spring: None,
        });
        Self {
            axes: axes.collect(),
            timeout: settings.watchdog.map_or(0, |time| micros(time).div_ceil(Register::TICK_US)),
            fd: settings.fd,
            timeouts: Timeouts::new(settings.cycle),
        }
    }

    pub(crate) fn report(&self, axis: usize) -> Report {
        self.axes.get(axis).map(|axis| axis.report).unwrap_or_default()
    }

    pub(crate) fn handle_frame(
        &mut self,
        frame: &Frame,
        send: &mut impl FnMut(Frame),
    ) -> Option<MasterEvent> {
        // The other control modes listen 100, 200 and 300 above a drive's own identifier.
        let is_for = |axis: &Axis| frame.id < 0x400 && frame.id % 0x100 == u32::from(axis.node);
        if frame.kind != FrameKind::Error && (frame.id == BROADCAST.into() || self.axes.iter().any(is_for)) {
            return Some(MasterEvent::ForeignCommand { id: frame.id });
        }
        let (id, data) = payload(frame)?;
        let (number, axis) = self.axes.iter_mut().enumerate().find(|(_, axis)| axis.motor.reply_id == id)?;
        match (Reply::parse(axis.node, data)?, CHECKED.get(axis.checked)) {
            (Reply::State(feedback), None) => {
                let before = axis.report.feedback.map(|it| it.status);
                axis.report.hear(feedback);
                let is_news = feedback.state == DriveState::Fault && before != Some(feedback.status);
                is_news.then_some(MasterEvent::Emergency { axis: number, code: feedback.status })
            }
            (Reply::Register(register, found, written), Some(&awaited)) if register == awaited => {
                let needed = axis.motor.read(axis.node, register).unwrap_or(self.timeout);
                let next = if register.agrees(needed, found) {
                    (axis.checked, axis.report.age) = (axis.checked + 1, 0);
                    CHECKED.get(axis.checked).map(|&next| Order::Read(next))
                } else if register == Register::TIMEOUT && !written {
                    Some(Order::Write(register, needed))
                } else {
                    axis.report.fault = Some(BootFault::RegisterDiffers { register, found, needed });
                    None
                };
                axis.timeouts = if next.is_some() { self.timeouts.reply } else { self.timeouts.retry };
                next.into_iter().for_each(|order| send(order.frame(axis.node, self.fd)));
                None
            }
            _ => None,
        }
    }

    pub(crate) fn cycle(
        &mut self,
        commands: &[Command],
        send: &mut impl FnMut(Frame),
    ) -> Option<MasterEvent> {
        for (axis, command) in self.axes.iter_mut().zip(commands) {
            let node = axis.node;
            let mut order = |order: Order| send(order.frame(node, self.fd));
            axis.report.age = axis.report.age.saturating_add(1);
            match CHECKED.get(axis.checked) {
                Some(&register) => axis.check(register, self.timeouts, &mut order),
                None if axis.report.age > RETRIES_IN_SILENCE * self.timeouts.retry => {
                    axis.forget(Some(BootFault::NoFeedback));
                }
                None => axis.command(command, &mut order),
            }
        }
        None
    }

    pub(crate) fn poll(&mut self, send: &mut impl FnMut(Frame)) {
        for axis in &mut self.axes {
            axis.report.age = axis.report.age.saturating_add(1);
            send(Order::Poll.frame(axis.node, self.fd));
        }
    }

    pub(crate) fn relay(&mut self, axis: usize, order: Order, send: &mut impl FnMut(Frame)) -> bool {
        let axis = self.axes.get(axis).filter(|axis| axis.report.feedback.is_some());
        axis.map(|axis| send(order.frame(axis.node, self.fd))).is_some()
    }

    pub(crate) fn verify_again(&mut self) {
        self.axes.iter_mut().filter(|axis| !axis.report.is_powered()).for_each(|axis| axis.forget(None));
    }
}

impl Axis {
    fn forget(&mut self, fault: Option<BootFault>) {
        (self.checked, self.timeouts, self.report) = (0, 0, Report::failed(fault));
    }

    fn check(&mut self, register: Register, timeouts: Timeouts, order: &mut impl FnMut(Order)) {
        self.spring.into_iter().for_each(|_| order(self.holding()));
        if self.report.age > timeouts.reply {
            self.report.fault.get_or_insert(BootFault::NoReply);
        }
        self.timeouts = self.timeouts.checked_sub(1).unwrap_or_else(|| {
            order(Order::Read(register));
            timeouts.reply
        });
    }

    /// Keeps the spring where it is, and the drive's timeout fed.
    fn holding(&self) -> Order {
        self.spring.map_or(Order::Poll, |spring| Order::Follow(Target { speed: 0, ..spring }))
    }

    fn command(&mut self, command: &Command, order: &mut impl FnMut(Order)) {
        let Some(state) = self.report.feedback.map(|it| it.state) else { return order(self.holding()) };
        match (command.goal, state) {
            _ if command.cut_torque => {
                self.spring = None;
                order(Order::Disable);
            }
            // It keeps the last spring that reached it.
            (Goal::QuickStop, _) => {
                self.spring = None;
                order(Order::Poll);
            }
            (_, DriveState::Fault) if command.reset_fault => order(Order::ClearError),
            (Goal::Enabled, _) => {
                // First, so that no target which another master left there is ever followed.
                order(Order::Follow(*self.spring.insert(command.target)));
                if state == DriveState::SwitchOnDisabled {
                    order(Order::Enable);
                }
            }
            (_, DriveState::OperationEnabled) => order(Order::Disable),
            // An unknown status may hide a motor under load.
            (_, DriveState::NotReady) => order(self.holding()),
            _ => {
                self.spring = None;
                order(Order::Poll);
            }
        }
    }
}
