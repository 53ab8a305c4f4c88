//! A simulated CiA 402 drive, as trusting as a real one.

mod identity;
mod power;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::identity::Identity;
use self::power::{Power, StopOptions};
use super::controlword::{HALT, RESET_FAULT};
use super::node::{Node, Orders, Received, Served, is_sync_payload};
use super::{
    AbortCode, CSP_MODE, DriveState, Goal, NmtCommand, SdoReply, SdoRequest, emcy, id, micros, nmt, object,
};
use crate::{Frame, FrameKind};

/// The statusword's bits "voltage enabled" and "remote".
const ALWAYS_SET: u16 = 0x0210;
/// The statusword's bit "follows the target".
const FOLLOWING: u16 = 0x1000;
/// The motor is at rest below the speed that a quick stop takes away in this fraction of a second.
const REST_FRACTION: u32 = 100;

/// What a [`Drive`] needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriveSettings {
    /// The node id, from 1 to 127.
    pub node: u8,
    /// How long the brake takes to close; `None` for a joint without one.
    pub brake_time: Option<Duration>,
}

/// What the drive's sensors read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    /// In counts.
    pub position: i32,
    /// In counts per second.
    pub velocity: i32,
    /// In thousandths of the rated torque.
    pub torque: i16,
}

/// What the servo loop is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Servo {
    /// No torque.
    Off,
    /// Go to this position, in counts.
    Follow(i32),
    /// Ramp to rest, and hold there.
    Halt,
}

/// What the drive asks of its motor and its brake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demand {
    /// The motor's task.
    pub servo: Servo,
    /// Whether the brake holds the joint.
    pub brake_closed: bool,
}

/// A drive in cyclic synchronous position mode, without the motor.
///
/// It obeys any master, and when enabled follows whatever target it holds, however stale. "Shutdown"
/// and "disable voltage" cut the torque before the brake has closed; "disable operation" waits for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drive {
    node: Node,
    power: Power,
    identity: Identity,
    /// The time since the watched heartbeat; `None` until one has come.
    silence_us: Option<u32>,
    stop_input: bool,
}

impl Drive {
    /// A drive with its brake closed, silent until it is [started](Self::start).
    pub fn new(settings: DriveSettings) -> Self {
        Self {
            node: Node::new(settings.node),
            power: Power::new(settings.brake_time.map(micros)),
            identity: Identity::default(),
            silence_us: None,
            stop_input: false,
        }
    }

    /// Starts the drive, or restarts it with the torque cut and its objects at their defaults.
    pub fn start(&mut self, send: &mut impl FnMut(Frame)) {
        self.node.obey(NmtCommand::ResetNode, send);
        self.power.restart(if self.stop_input { DriveState::Fault } else { DriveState::SwitchOnDisabled });
        self.node.image.error_code = if self.stop_input { emcy::EXTERNAL } else { emcy::CLEARED };
        (self.identity, self.silence_us) = (Identity::default(), None);
        self.show_state();
    }

    /// The state that the drive reports.
    pub fn state(&self) -> DriveState {
        self.power.state()
    }

    /// What the motor and the brake are to do now.
    pub fn demand(&self) -> Demand {
        let image = &self.node.image;
        let servo = if self.is_following() {
            Servo::Follow(image.target.wrapping_add(image.offset))
        } else if self.power.has_torque() {
            Servo::Halt
        } else {
            Servo::Off
        };
        Demand { servo, brake_closed: self.power.is_brake_closed() }
    }

    /// How hard [`Servo::Halt`] brakes (6085), in counts per second squared.
    pub fn quick_stop_deceleration(&self) -> u32 {
        self.node.options.get(object::QUICK_STOP_DECELERATION)
    }

    /// Takes a frame from the bus, and tells whether it was a SYNC that latched a target.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> bool {
        let node = self.node.id();
        if id::standard(frame, FrameKind::Remote) == Some(id::of(id::HEARTBEAT, node)) {
            self.node.answer_guard(send);
        }
        let Some(id) = id::standard(frame, FrameKind::Data).filter(|_| self.node.is_up()) else {
            return false;
        };
        let data = frame.data.as_slice();
        match id::split(id) {
            (id::SYNC, 0) if is_sync_payload(data) => {
                let orders = self.node.take_deferred();
                self.apply(orders, send);
                self.node.answer_sync(send);
                return orders.target.is_some();
            }
            (id::NMT, 0) => match NmtCommand::parse(data).filter(|&(_, to)| nmt::addresses(to, node)) {
                Some((NmtCommand::ResetNode, _)) => self.start(send),
                Some((command, _)) => self.node.obey(command, send),
                None => {}
            },
            (id::SDO_REQUEST, to) if to == node && self.node.is_responsive() => self.handle_sdo(data, send),
            (id::HEARTBEAT, from) if self.watched().is_some_and(|(watched, _)| watched == from) => {
                self.silence_us = Some(0);
            }
            _ => {
                if let Some(Received::Immediate(orders)) = self.node.receive(id, data) {
                    self.apply(orders, send);
                }
            }
        }
        false
    }

    /// Lets `dt` pass, at whose end the sensors read `measurement`.
    pub fn advance(&mut self, dt: Duration, measurement: Measurement, send: &mut impl FnMut(Frame)) {
        let dt_us = micros(dt);
        self.report(measurement);
        self.watch_heartbeat(dt_us, send);
        let at_rest = measurement.velocity.unsigned_abs() <= self.quick_stop_deceleration() / REST_FRACTION;
        self.power.advance(dt_us, at_rest);
        self.show_state();
        self.node.advance(dt_us, send);
    }

    /// Reports these readings until the next [`advance`](Self::advance), whatever its sensors read.
    pub fn report(&mut self, measurement: Measurement) {
        let image = &mut self.node.image;
        Measurement { position: image.position, velocity: image.velocity, torque: image.torque } =
            measurement;
    }

    /// Opens the hardware stop input: the drive ramps to rest, closes its brake and reports a fault.
    ///
    /// A drive without a brake reports the fault too, but goes on holding until it is enabled again.
    pub fn emergency_stop(&mut self, send: &mut impl FnMut(Frame)) {
        if !std::mem::replace(&mut self.stop_input, true) {
            self.node.report_error(emcy::EXTERNAL, send);
            self.power.fail(self.stop_options());
            self.show_state();
        }
    }

    /// Closes the stop input, so that a fault reset can succeed.
    pub fn release_emergency_stop(&mut self) {
        self.stop_input = false;
    }

    fn is_following(&self) -> bool {
        self.power.is_operating()
            && self.node.image.mode == CSP_MODE
            && self.node.image.controlword & HALT == 0
    }

    fn show_state(&mut self) {
        self.node.image.statusword =
            self.state().patch(ALWAYS_SET | if self.is_following() { FOLLOWING } else { 0 });
    }

    fn stop_options(&self) -> StopOptions {
        StopOptions {
            quick_stop: self.node.options.get(object::QUICK_STOP_OPTION),
            disable_operation: self.node.options.get(object::DISABLE_OPERATION_OPTION),
            fault: self.node.options.get(object::FAULT_OPTION),
        }
    }

    fn handle_sdo(&mut self, data: &[u8], send: &mut impl FnMut(Frame)) {
        let reply = match data.try_into().map(SdoRequest::parse) {
            Ok(Ok(request)) => match self.node.serve(request, send) {
                Some(Served::Orders(orders)) => return self.apply(orders, send),
                Some(Served::Option(object::HEARTBEAT_CONSUMER)) => return self.silence_us = None,
                Some(_) => None,
                None => self.identity.serve(request, self.node.id()),
            },
            Ok(Err(object)) => Some(SdoReply::Abort(object, AbortCode::BAD_COMMAND)),
            Err(_) => None,
        };
        if let Some(reply) = reply {
            self.node.reply(reply, send);
        }
    }

    fn apply(&mut self, orders: Orders, send: &mut impl FnMut(Frame)) {
        let before = self.node.image.controlword;
        self.node.image.apply(orders);
        if let Some(controlword) = orders.controlword {
            let resets = controlword & !before & RESET_FAULT != 0;
            if resets && self.state() == DriveState::Fault && !self.stop_input {
                self.power.enter(DriveState::SwitchOnDisabled);
                self.node.report_error(emcy::CLEARED, send);
            } else {
                self.power.command(Goal::from_controlword(controlword), self.stop_options());
            }
        }
        self.show_state();
    }

    /// The node whose heartbeat is watched, and the timeout in µs.
    fn watched(&self) -> Option<(u8, u32)> {
        let entry = self.node.options.get(object::HEARTBEAT_CONSUMER);
        let timeout_ms = entry & 0xFFFF;
        (timeout_ms != 0).then_some(((entry >> 16) as u8, 1000 * timeout_ms))
    }

    fn watch_heartbeat(&mut self, dt_us: u32, send: &mut impl FnMut(Frame)) {
        let Some((silence_us, (_, timeout_us))) = self.silence_us.zip(self.watched()) else {
            return self.silence_us = None;
        };
        self.silence_us = Some(silence_us.saturating_add(dt_us)).filter(|&silence| silence <= timeout_us);
        if self.silence_us.is_some() {
            return;
        }
        self.node.report_error(emcy::HEARTBEAT_LOST, send);
        match self.node.options.get(object::CONNECTION_LOST_OPTION) {
            1 => self.power.fail(self.stop_options()),
            2 => self.power.command(Goal::Disabled, self.stop_options()),
            3 => self.power.command(Goal::QuickStop, self.stop_options()),
            _ => {}
        }
    }
}
