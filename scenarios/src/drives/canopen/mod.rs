//! A simulated CiA 402 drive, as trusting as a real one.

mod autonomy;
mod dictionary;
mod maker;
mod power;

use std::time::Duration;

use self::autonomy::Autonomy;
use self::dictionary::{BRAKE_RELEASE, Dictionary, HOME_OFFSET, HOMING_SPEED, MAX_TORQUE};
pub(crate) use self::maker::Maker;
use self::maker::{BUFFER_ORGANISATION, COMMUTATION_SEARCH_US, EXTENDED_STATUS};
use self::power::{Power, StopOptions};
use crate::drives::{Demand, Measurement, Task};
use armwarden_canbridge::canopen::HOMING_METHOD;
use armwarden_canbridge::canopen::controlword::{HALT, RESET_FAULT, START};
use armwarden_canbridge::canopen::node::{Node, Orders, Received, Served, is_sync_payload};
use armwarden_canbridge::canopen::{
    AbortCode, DeviceFile, DriveState, Goal, HOMING_MODE, Layout, NmtCommand, PROFILE_POSITION_MODE,
    SdoReply, SdoRequest, Value, emcy, id, nmt, object, support_bit,
};
use armwarden_canbridge::family::{DriveMode, OwnStop, Settings, micros};
use armwarden_canbridge::{Frame, FrameKind};

/// The statusword's bits "voltage enabled" and "remote".
const ALWAYS_SET: u16 = 0x0210;
/// Its bits "follows the target", and in homing mode "attained" and "target reached".
const FOLLOWING: u16 = 0x1000;
const HOMED: u16 = 0x1400;
/// The motor is at rest below the speed that a quick stop takes away in this fraction of a second.
const REST_FRACTION: u32 = 100;
/// The identifier of layer setting requests, and the one of them that switches to a new bit rate.
const LSS_REQUEST: u16 = 0x7E5;
const ACTIVATE_BIT_TIMING: u8 = 0x15;

/// It obeys any master, and when enabled follows whatever target it holds, however stale. "Shutdown"
/// and "disable voltage" cut the torque before the brake has closed; "disable operation" waits for it.
#[derive(Clone, Debug)]
pub struct Drive {
    node: Node,
    power: Power,
    dictionary: Dictionary,
    maker: Option<Maker>,
    /// The counts of speed a second for one count of its quick stop deceleration.
    pub(super) acceleration_unit: f64,
    /// Whether it reacts at all to the loss of its master.
    has_own_stop: bool,
    autonomy: Autonomy,
    /// For how long it has yet to search for its commutation, once it is enabled.
    commutation_us: u32,
    measurement: Measurement,
    /// What its encoder reads at the home that it has found.
    home: i32,
    /// The time since its master last fed its watchdog; `None` until that has been done.
    silence_us: Option<u32>,
    stop_input: bool,
    /// A SYNC or a target has come since the last cycle.
    synchronised: bool,
}

impl Drive {
    /// A drive with its brake closed. Without a `device`, it has every mode, and the PDOs that a supervisor maps.
    pub fn new(
        node: u8,
        settings: &Settings,
        brake_time: Option<Duration>,
        device: Option<&DeviceFile>,
    ) -> Self {
        let at_power_on =
            |device: &DeviceFile| Layout::read(|object| device.default_value(object, node).map(Value::bits));
        let axis = settings.axes.iter().find(|axis| axis.node == node);
        let profile = axis.map(|axis| axis.profile.clone()).unwrap_or_default();
        let expected = profile.expected.iter().map(|it| (it.object, it.value.into()));
        let to_be_pinned =
            settings.pinned_on(node).map(|(object, value)| (object, Value::new(0, value.size())));
        let dictionary = Dictionary::new(device.cloned(), node, to_be_pinned.chain(expected).collect());
        let maker = Maker::of(device, &profile);
        Self {
            maker,
            commutation_us: if maker == Some(Maker::Schunk) { COMMUTATION_SEARCH_US } else { 0 },
            acceleration_unit: 1.0,
            has_own_stop: !dictionary.lacks(object::CONNECTION_LOST_OPTION)
                || profile.own_stop == OwnStop::Measured,
            node: Node::new(node, device.map_or_else(|| Layout::own(settings), at_power_on)),
            power: Power::new(brake_time.map(micros)),
            dictionary,
            autonomy: Autonomy::None,
            measurement: Measurement::default(),
            home: 0,
            silence_us: None,
            stop_input: false,
            synchronised: false,
        }
    }

    /// Starts the drive, or restarts it with the torque cut and its objects at their defaults.
    pub fn start(&mut self, send: &mut impl FnMut(Frame)) {
        self.node.obey(NmtCommand::ResetNode, send);
        self.power.restart(if self.stop_input { DriveState::Fault } else { DriveState::SwitchOnDisabled });
        self.node.image.error_code = if self.stop_input { emcy::EXTERNAL } else { emcy::CLEARED };
        self.dictionary.reset();
        let codes =
            DriveMode::CIA_402.map(DriveMode::code).into_iter().chain([PROFILE_POSITION_MODE, HOMING_MODE]);
        let stated = Some(self.dictionary.get(object::SUPPORTED_MODES)).filter(|&modes| modes != 0);
        self.node.image.supported_modes = stated.unwrap_or(codes.map(support_bit).sum());
        self.silence_us = None;
        self.show_state();
    }

    pub(crate) fn set_enabling_time(&mut self, time: Duration) {
        self.power.enabling_us = micros(time);
    }

    pub(crate) fn is_enabling(&self) -> bool {
        self.power.is_enabling()
    }

    /// The state that the drive reports.
    pub fn state(&self) -> DriveState {
        self.power.state()
    }

    /// What the motor and the brake are to do now.
    pub fn demand(&self) -> Demand {
        let task = self.streamed().map(|mode| {
            let mut target = self.node.image.orders.target(mode);
            target.position =
                target.position.wrapping_sub(if mode.has_positions() { self.shift() } else { 0 });
            Task::Follow(mode, target)
        });
        let idle =
            if self.power.has_torque() { Task::Halt(self.quick_stop_deceleration()) } else { Task::Off };
        Demand {
            task: task.or(self.autonomy.task()).unwrap_or(idle),
            brake_closed: self.power.is_brake_closed() && self.dictionary.get(BRAKE_RELEASE) == 0,
            // A file that gives no limit leaves it at zero.
            max_torque: Some(self.dictionary.get(MAX_TORQUE) as u16)
                .filter(|&most| most > 0)
                .unwrap_or(u16::MAX),
            synchronised: self.synchronised || self.streamed().is_none(),
        }
    }

    /// Takes a frame from the bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        let node = self.node.id();
        // A node that produces heartbeats does no life guarding.
        if id::standard(frame, FrameKind::Remote) == Some(id::of(id::HEARTBEAT, node))
            && !self.node.produces_heartbeats()
        {
            self.node.answer_guard(send);
            self.silence_us =
                self.silence_us.or(Some(0)).map(|us| if self.watched().is_some() { us } else { 0 });
        }
        let Some(id) = id::standard(frame, FrameKind::Data).filter(|_| self.node.is_up()) else { return };
        let data = frame.data.as_slice();
        match id::split(id) {
            (id::SYNC, 0) if is_sync_payload(data) => {
                let orders = self.node.take_deferred();
                self.apply(&orders, send);
                self.node.answer_sync(send);
            }
            (id::NMT, 0) => match NmtCommand::parse(data).filter(|&(_, to)| nmt::addresses(to, node)) {
                Some((NmtCommand::ResetNode, _)) => self.start(send),
                Some((command, _)) => self.node.obey(command, send),
                None => {}
            },
            (id::SDO_REQUEST, to) if to == node && self.node.is_responsive() => {
                data.try_into().into_iter().for_each(|data| self.handle_sdo(data, send));
            }
            (id::HEARTBEAT, from) if self.watched().is_some_and(|(watched, _)| watched == from) => {
                self.silence_us = Some(0);
            }
            _ if id == LSS_REQUEST && data.first() == Some(&ACTIVATE_BIT_TIMING) => {
                self.node = self.node.unbooted()
            }
            _ => self.handle_pdo(id, data, send),
        }
    }

    /// Lets `dt` pass, at whose end the sensors read `measurement`.
    pub fn advance(&mut self, dt: Duration, measurement: Measurement, send: &mut impl FnMut(Frame)) {
        let dt_us = micros(dt);
        self.synchronised = false;
        if self.autonomy.advance(dt) {
            self.home = measurement.position;
        }
        self.report(measurement);
        self.watch_master(dt_us, send);
        let at_rest = measurement.velocity.unsigned_abs() <= self.quick_stop_deceleration() / REST_FRACTION;
        self.power.advance(dt_us, at_rest);
        self.commutation_us =
            self.commutation_us.saturating_sub(if self.power.is_operating() { dt_us } else { 0 });
        self.show_state();
        self.node.advance(dt_us, send);
    }

    pub(crate) fn report(&mut self, measurement: Measurement) {
        let (position, image) = (measurement.position.wrapping_add(self.shift()), &mut self.node.image);
        (image.position, image.velocity, image.torque) = (position, measurement.velocity, measurement.torque);
        self.measurement = measurement;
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

    /// From its encoder's counts to its positions.
    fn shift(&self) -> i32 {
        (self.dictionary.get(HOME_OFFSET) as i32).wrapping_sub(self.home)
    }

    /// In counts of speed a second.
    fn quick_stop_deceleration(&self) -> u32 {
        (f64::from(self.node.options.get(object::QUICK_STOP_DECELERATION)) * self.acceleration_unit) as u32
    }

    fn may_move(&self) -> bool {
        self.power.is_operating() && self.commutation_us == 0 && self.node.image.controlword() & HALT == 0
    }

    /// The mode in which it follows its master's targets, if it does.
    fn streamed(&self) -> Option<DriveMode> {
        let image = &self.node.image;
        let mode =
            DriveMode::CIA_402.into_iter().find(|mode| mode.code() == image.mode() && self.may_move())?;
        let has_buffer = self.maker != Some(Maker::Elmo) || self.node.options.get(BUFFER_ORGANISATION) == 1;
        (mode != DriveMode::Ip || image.controlword() & START != 0 && has_buffer).then_some(mode)
    }

    fn show_state(&mut self) {
        let (mode, started) = (self.node.image.mode(), self.node.image.controlword() & START != 0);
        self.autonomy = match self.autonomy {
            Autonomy::Moving { .. } if mode == PROFILE_POSITION_MODE && self.may_move() => self.autonomy,
            Autonomy::Searching { .. } if mode == HOMING_MODE && self.may_move() && started => self.autonomy,
            Autonomy::Homed if mode == HOMING_MODE => self.autonomy,
            _ => Autonomy::None,
        };
        let progress = match self.autonomy {
            Autonomy::Homed => HOMED,
            _ if self.streamed().is_some() => FOLLOWING,
            _ => 0,
        };
        self.node.image.statusword = self.state().patch(ALWAYS_SET | progress);
    }

    fn stop_options(&self) -> StopOptions {
        StopOptions {
            quick_stop: self.node.options.get(object::QUICK_STOP_OPTION),
            disable_operation: self.node.options.get(object::DISABLE_OPERATION_OPTION),
            fault: self.node.options.get(object::FAULT_OPTION),
        }
    }

    fn handle_pdo(&mut self, id: u16, data: &[u8], send: &mut impl FnMut(Frame)) {
        match self.node.receive(id, data) {
            Some(Received::Immediate(orders)) => self.apply(&orders, send),
            // It reads whatever its controller's mailbox holds.
            Some(Received::TooShort(size)) => self.handle_pdo(id, &[data, &[0; 8]].concat()[..size], send),
            _ => {}
        }
    }

    /// Why a drive of its file and its maker refuses `request`, if it does.
    fn objection(&self, request: SdoRequest) -> Option<AbortCode> {
        let makers = match (self.maker, request) {
            (Some(Maker::Elmo), SdoRequest::Write(object::PERIOD_VALUE | object::PERIOD_EXPONENT, _)) => {
                (self.streamed() == Some(DriveMode::Ip)).then_some(AbortCode::WRONG_STATE)
            }
            (Some(maker), SdoRequest::Write(object, value)) => {
                (!maker.admits(object, value)).then_some(AbortCode::BAD_VALUE)
            }
            _ => None,
        };
        self.dictionary.objection(request).or(makers)
    }

    fn handle_sdo(&mut self, data: [u8; 8], send: &mut impl FnMut(Frame)) {
        let reply = match SdoRequest::parse(data).map(|request| (request, self.objection(request))) {
            Ok((request, Some(code))) => Some(request.refusal(code)),
            Ok((SdoRequest::Read(EXTENDED_STATUS), None)) if self.maker == Some(Maker::Schunk) => {
                Some(SdoReply::Value(EXTENDED_STATUS, u8::from(self.commutation_us == 0).into()))
            }
            Ok((request, None)) => match self.node.serve(request, send) {
                Some(Served::Orders(orders)) => return self.apply(&orders, send),
                Some(Served::Option(object::HEARTBEAT_CONSUMER | object::GUARD_TIME)) => {
                    return self.silence_us = None;
                }
                Some(_) => None,
                None => self.dictionary.serve(request),
            },
            Err(object) => Some(SdoReply::Abort(object, AbortCode::BAD_COMMAND)),
        };
        if let Some(reply) = reply {
            self.node.reply(reply, send);
        }
    }

    fn apply(&mut self, orders: &Orders, send: &mut impl FnMut(Frame)) {
        let before = self.node.image.controlword();
        self.synchronised = true;
        self.node.image.orders.amend(orders);
        if let Some(controlword) = orders.controlword() {
            let rising = controlword & !before;
            if rising & RESET_FAULT != 0 && self.state() == DriveState::Fault && !self.stop_input {
                self.power.enter(DriveState::SwitchOnDisabled);
                self.node.report_error(emcy::CLEARED, send);
            } else {
                self.power.command(Goal::from_controlword(controlword), self.stop_options());
            }
            if rising & START != 0 {
                self.autonomy = self.started();
            }
        }
        self.show_state();
    }

    fn started(&self) -> Autonomy {
        match self.node.image.mode() {
            HOMING_MODE => {
                Autonomy::homing(self.dictionary.get(HOMING_METHOD), self.dictionary.get(HOMING_SPEED) as i32)
            }
            _ => Autonomy::Moving {
                demand: self.measurement.position.into(),
                goal: self.node.image.orders.target(DriveMode::Csp).position.wrapping_sub(self.shift()),
                // What a quick stop takes away in a quarter of a second.
                speed: f64::from(self.quick_stop_deceleration()) / 4.0,
            },
        }
    }

    /// The node whose heartbeat is watched, and the timeout in ms.
    fn watched(&self) -> Option<(u8, u32)> {
        let entry = self.node.options.get(object::HEARTBEAT_CONSUMER);
        (entry & 0xFFFF != 0).then_some(((entry >> 16) as u8, entry & 0xFFFF))
    }

    fn watch_master(&mut self, dt_us: u32, send: &mut impl FnMut(Frame)) {
        let life_time_ms =
            self.node.options.get(object::GUARD_TIME) * self.node.options.get(object::LIFE_TIME_FACTOR);
        let timeout_ms = self.watched().map_or(life_time_ms, |(_, timeout_ms)| timeout_ms);
        let Some(silence_us) = self.silence_us.filter(|_| timeout_ms != 0) else {
            return self.silence_us = None;
        };
        self.silence_us = Some(silence_us.saturating_add(dt_us)).filter(|us| us.div_ceil(1000) <= timeout_ms);
        if self.silence_us.is_some() {
            return;
        }
        self.node.report_error(emcy::HEARTBEAT_LOST, send);
        match self.node.options.get(object::CONNECTION_LOST_OPTION) {
            _ if !self.has_own_stop => {}
            1 => self.power.fail(self.stop_options()),
            2 => self.power.command(Goal::Disabled, self.stop_options()),
            3 if self.maker == Some(Maker::Maxon) => {
                self.power.command(Goal::QuickStop, StopOptions { quick_stop: 2, ..self.stop_options() });
            }
            3 => self.power.command(Goal::QuickStop, self.stop_options()),
            _ => {}
        }
    }
}
