//! The node that the planner takes for one drive.

use std::num::NonZeroU32;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::profile_position::SetPoints;
use super::relay::Relay;
use crate::Frame;
use crate::canopen::controlword::{HALT, RESET_FAULT, START};
use crate::canopen::layout::target_of;
use crate::canopen::node::{Node, Orders};
use crate::canopen::{
    AbortCode, DriveState, Goal, HOMING_MODE, Layout, NmtCommand, Object, PROFILE_POSITION_MODE, SdoReply,
    SdoRequest, Value, emcy, object, support_bit,
};
use crate::family::{Denial, DriveMode, Feedback, MAX_LISTED, Profile, Request, Settings};

/// The statusword's bits whose meaning depends on the mode, and the one of them that says "homing error".
const MODE_BITS: u16 = 0x3400;
const HOMING_ERROR: u16 = 0x2000;
/// "Target reached", which in homing mode means that none is under way.
const AT_REST: u16 = 0x0400;

/// The supervisor's latch, as the planner sees it. Nothing from upstream can lift it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Fault {
    recoverable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyNode {
    pub node: Node,
    pub relay: Relay,
    pub maintenance: bool,
    /// The one mode that moves it.
    mode: DriveMode,
    pinned: ArrayVec<(Object, Value), MAX_LISTED>,
    /// The state in the last feedback.
    state: DriveState,
    fault: Option<Fault>,
    /// An enable counts only after some other command, as it does for a drive that has left its fault.
    #[serde(default)]
    awaits_disable: bool,
    /// Whether the planner has written a target since the axis was last enabled.
    has_target: bool,
    /// None if the cell does not serve profile position.
    #[serde(default)]
    set_points: Option<SetPoints>,
}

impl ProxyNode {
    pub fn new(node: u8, settings: &Settings) -> Self {
        Self {
            node: Node::new(node, settings.access.layout.clone().unwrap_or_else(|| Layout::own(settings))),
            relay: Relay::default(),
            maintenance: false,
            mode: settings.mode,
            pinned: settings.pinned_on(node).collect(),
            state: DriveState::NotReady,
            fault: None,
            awaits_disable: false,
            has_target: false,
            set_points: settings.profile_position.then(SetPoints::default),
        }
    }

    pub fn request(&self) -> Request {
        let image = &self.node.image;
        let (controlword, mode) = (image.controlword(), image.mode());
        let goal = Goal::from_controlword(controlword);
        let (goes, started) = (goal == Goal::Enabled && controlword & HALT == 0, controlword & START != 0);
        let profile = self.set_points.filter(|_| mode == PROFILE_POSITION_MODE).map(|set_points| {
            let [speed, up, down] = object::PROFILE.map(|it| image.orders.get(it).and_then(NonZeroU32::new));
            Profile { goal: set_points.current, speed, acceleration: up.into_iter().chain(down).min() }
        });
        let streams = mode == self.mode.code() && (started || self.mode != DriveMode::Ip);
        Request {
            goal,
            following: goes && (streams || profile.is_some()),
            profile,
            target: image.orders.target(self.mode),
            homing: (mode == HOMING_MODE).then_some(goes && started),
        }
    }

    /// Shows the real drive's feedback, and comes and goes with it.
    pub fn mirror(&mut self, feedback: Option<Feedback>, send: &mut impl FnMut(Frame)) {
        let Some(feedback) = feedback else {
            if self.node.is_up() {
                (self.node, self.relay) = (self.node.unbooted(), Relay::default());
                (self.state, self.has_target) = (DriveState::NotReady, false);
                self.set_points.iter_mut().for_each(SetPoints::clear);
            }
            return;
        };
        self.show_motion(&feedback);
        let image = &mut self.node.image;
        image.statusword = match image.mode() == HOMING_MODE && feedback.mode != HOMING_MODE {
            // What the real drive says of its own mode must not pass for a finished homing.
            true if !self.maintenance && image.controlword() & START != 0 => {
                feedback.status & !MODE_BITS | AT_REST | HOMING_ERROR
            }
            true => feedback.status & !MODE_BITS | AT_REST,
            false => feedback.status,
        };
        // Stock masters home every drive that offers it.
        image.supported_modes = support_bit(self.mode.code())
            | if self.maintenance { support_bit(HOMING_MODE) } else { 0 }
            | self.set_points.map_or(0, |_| support_bit(PROFILE_POSITION_MODE));
        if feedback.state != DriveState::OperationEnabled {
            self.has_target &= self.state != DriveState::OperationEnabled;
            if !self.has_target {
                image.aim_at_rest();
            }
        }
        self.state = feedback.state;
        self.show_state();
        if !self.node.is_up() {
            self.obey(NmtCommand::ResetNode, send);
        }
        // ros_canopen does not try to reset a fault while the error register shows an error.
        if !self.is_latched() && self.node.image.error_code != emcy::CLEARED {
            self.node.report_error(emcy::CLEARED, send);
        }
    }

    pub fn show_motion(&mut self, &Feedback { position, velocity, torque, .. }: &Feedback) {
        let image = &mut self.node.image;
        (image.position, image.velocity, image.torque) = (position, velocity, torque);
    }

    pub fn show_demand(&mut self, demand: i32) {
        self.set_points.iter_mut().for_each(|set_points| set_points.advance(demand));
    }

    fn show_state(&mut self) {
        let image = &mut self.node.image;
        if let Some(set_points) = self.set_points.filter(|_| image.mode() == PROFILE_POSITION_MODE) {
            image.statusword = image.statusword & !MODE_BITS | set_points.status(image.controlword());
        }
        let state = if self.fault.is_some() { DriveState::Fault } else { self.state };
        self.node.image.statusword = state.patch(self.node.image.statusword);
    }

    /// Whether it shows a fault that the operator has yet to reset.
    fn is_latched(&self) -> bool {
        self.fault == Some(Fault { recoverable: false })
    }

    /// Forgets what the planner has asked for. The fault reset bit stays, since only its rising edge counts.
    fn withdraw(&mut self) {
        let kept = self.node.image.controlword() & RESET_FAULT;
        self.node.image.orders.set(object::CONTROLWORD, kept.into());
        self.node.image.aim_at_rest();
        self.has_target = false;
        self.set_points.iter_mut().for_each(SetPoints::clear);
    }

    pub fn obey(&mut self, command: NmtCommand, send: &mut impl FnMut(Frame)) {
        self.node.obey(command, send);
        if command != NmtCommand::Start {
            self.withdraw();
        }
        if matches!(command, NmtCommand::ResetNode | NmtCommand::ResetCommunication) {
            self.relay.cancel();
            if self.is_latched() {
                self.node.report_error(emcy::EXTERNAL, send);
            }
        }
    }

    pub fn assume_enabled(&mut self) {
        self.node.obey(NmtCommand::Start, &mut drop);
        self.node.image.orders.set(object::CONTROLWORD, (Goal::Enabled.controlword() | START).into());
        self.node.image.orders.set(object::MODE, self.mode.code() as u32);
    }

    pub fn pins(&self, object: Object) -> bool {
        self.pinned.iter().any(|pinned| pinned.0 == object)
    }

    /// Whether `request` writes the value that is pinned already.
    pub fn repeats_pinned(&self, request: SdoRequest) -> bool {
        let SdoRequest::Write(object, value) = request else { return false };
        self.pinned.iter().any(|&pinned| pinned == (object, value.sized_like(pinned.1)))
    }

    /// No mode, and homing, which stock masters pass through as they start, move nothing by themselves.
    fn accepts(&self, mode: i8) -> bool {
        [self.mode.code(), 0, HOMING_MODE].contains(&mode)
            || mode == PROFILE_POSITION_MODE && self.set_points.is_some()
    }

    /// What is wrong with `orders`, if anything.
    pub fn vet(&self, orders: &Orders) -> Option<Denial> {
        let (node, supervised, image) = (self.node.id(), self.mode, &self.node.image);
        let starts = orders.controlword().is_some_and(|word| word & !image.controlword() & START != 0);
        match orders.mode().unwrap_or(image.mode()) {
            PROFILE_POSITION_MODE if self.set_points.is_none() => {
                Some(Denial::ProfilePosition { node, supervised })
            }
            HOMING_MODE if starts && !self.maintenance => Some(Denial::NeedsMaintenance { node }),
            mode => (!self.accepts(mode)).then_some(Denial::UnsupportedMode { node, mode, supervised }),
        }
    }

    /// Tells whether they had a target.
    pub fn apply(&mut self, orders: &Orders) -> bool {
        let has_target = orders.get(target_of(self.mode)).is_some();
        let before = self.node.image.controlword();
        self.node.image.orders.amend(orders);
        self.take_set_point(before);
        if !self.accepts(self.node.image.mode()) {
            self.node.image.orders.set(object::MODE, 0);
        }
        self.has_target |= has_target;
        if let Some(controlword) = orders.controlword().filter(|_| !self.is_latched()) {
            self.awaits_disable &= Goal::from_controlword(controlword) == Goal::Enabled;
            if self.fault.is_some() && (!self.awaits_disable || controlword & !before & RESET_FAULT != 0) {
                self.fault = None;
                self.show_state();
            }
        }
        if self.fault.is_some() || self.awaits_disable {
            self.withdraw();
        }
        has_target
    }

    /// The controlword was this `before` the latest orders. A master may ask for the acknowledge at once.
    fn take_set_point(&mut self, before: u16) {
        let (Some(set_points), image) = (&mut self.set_points, &self.node.image) else { return };
        let is_enabled = Goal::from_controlword(image.controlword()) == Goal::Enabled;
        if is_enabled && image.mode() == PROFILE_POSITION_MODE {
            set_points.command(
                before,
                image.controlword(),
                image.orders.get(object::TARGET).unwrap_or(0) as i32,
            );
            self.show_state();
        } else {
            set_points.clear();
        }
    }

    pub fn raise_fault(&mut self, send: &mut impl FnMut(Frame)) {
        self.fault = Some(Fault { recoverable: false });
        self.withdraw();
        self.show_state();
        self.node.report_error(emcy::EXTERNAL, send);
    }

    pub fn allow_recovery(&mut self) {
        if let Some(fault) = &mut self.fault {
            (fault.recoverable, self.awaits_disable) = (true, true);
        }
    }

    /// Ends the relayed exchange with the reply that `answer` gives to its request.
    pub fn finish_relay(
        &mut self,
        answer: impl FnOnce(SdoRequest) -> SdoReply,
        send: &mut impl FnMut(Frame),
    ) {
        if let Some(reply) = self.relay.finish(answer) {
            self.node.reply(reply, send);
        }
    }

    pub fn abort_relay(&mut self, code: AbortCode, send: &mut impl FnMut(Frame)) {
        self.finish_relay(|request| request.refusal(code), send);
    }
}
