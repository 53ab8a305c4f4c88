//! The node that the planner takes for one drive.

use serde::{Deserialize, Serialize};

use super::relay::Relay;
use super::{Denial, Request};
use crate::Frame;
use crate::canopen::controlword::HALT;
use crate::canopen::node::{Node, Orders};
use crate::canopen::{
    AbortCode, CSP_MODE, DriveState, Feedback, Goal, NmtCommand, SdoReply, SdoRequest, emcy,
};

/// No mode, and homing, which stock masters pass through as they start. Neither moves anything.
const IDLE_MODES: [i8; 2] = [0, 6];

/// The supervisor's latch, as the planner sees it. Nothing from upstream can lift it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Fault {
    code: u16,
    recoverable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StandIn {
    pub node: Node,
    pub relay: Relay,
    /// The state in the last feedback.
    state: DriveState,
    fault: Option<Fault>,
    /// Whether the planner has written a target since the axis was last enabled.
    has_target: bool,
}

impl StandIn {
    pub fn new(node: u8) -> Self {
        Self {
            node: Node::new(node),
            relay: Relay::default(),
            state: DriveState::NotReady,
            fault: None,
            has_target: false,
        }
    }

    pub fn request(&self) -> Request {
        let image = &self.node.image;
        let goal = Goal::from_controlword(image.controlword);
        let active = image.mode == CSP_MODE && image.controlword & HALT == 0 && image.offset == 0;
        Request { goal, following: goal == Goal::Enabled && active, target: image.target }
    }

    /// Shows the real drive's feedback, and comes and goes with it.
    pub fn mirror(&mut self, feedback: Option<Feedback>, send: &mut impl FnMut(Frame)) {
        let Some(feedback) = feedback else {
            if self.node.is_up() {
                *self = Self { fault: self.fault, ..Self::new(self.node.id()) };
            }
            return;
        };
        let image = &mut self.node.image;
        image.statusword = feedback.statusword;
        (image.position, image.velocity, image.torque) =
            (feedback.position, feedback.velocity, feedback.torque);
        if feedback.state != DriveState::OperationEnabled {
            self.has_target &= self.state != DriveState::OperationEnabled;
            if !self.has_target {
                image.target = image.position;
            }
        }
        self.state = feedback.state;
        self.show_state();
        if !self.node.is_up() {
            self.obey(NmtCommand::ResetNode, send);
        }
    }

    fn show_state(&mut self) {
        let state = if self.fault.is_some() { DriveState::Fault } else { self.state };
        self.node.image.statusword = state.patch(self.node.image.statusword);
    }

    /// Forgets what the planner has asked for.
    fn withdraw(&mut self) {
        let image = &mut self.node.image;
        (image.controlword, image.target, self.has_target) = (0, image.position, false);
    }

    pub fn obey(&mut self, command: NmtCommand, send: &mut impl FnMut(Frame)) {
        self.node.obey(command, send);
        if command != NmtCommand::Start {
            self.withdraw();
        }
        if matches!(command, NmtCommand::ResetNode | NmtCommand::ResetCommunication) {
            self.relay.cancel();
            if let Some(fault) = self.fault {
                self.node.report_error(fault.code, send);
            }
        }
    }

    /// What is wrong with `orders`, if anything.
    pub fn vet(&self, orders: Orders) -> Option<Denial> {
        let node = self.node.id();
        let mode = orders.mode.filter(|&mode| !is_accepted(mode));
        let offset = orders.offset.filter(|&offset| offset != 0);
        mode.map(|mode| Denial::UnsupportedMode { node, mode })
            .or(offset.map(|_| Denial::PositionOffset { node }))
    }

    pub fn apply(&mut self, orders: Orders, send: &mut impl FnMut(Frame)) {
        let mode = orders.mode.map(|mode| if is_accepted(mode) { mode } else { 0 });
        self.node.image.apply(Orders { mode, ..orders });
        self.has_target |= orders.target.is_some();
        let Some(fault) = self.fault else { return };
        if fault.recoverable
            && orders.controlword.is_some_and(|word| Goal::from_controlword(word) != Goal::Enabled)
        {
            self.fault = None;
            self.node.report_error(emcy::CLEARED, send);
            self.show_state();
        } else {
            self.withdraw();
        }
    }

    pub fn raise_fault(&mut self, code: u16, send: &mut impl FnMut(Frame)) {
        self.fault = Some(Fault { code, recoverable: false });
        self.withdraw();
        self.show_state();
        self.node.report_error(code, send);
    }

    pub fn allow_recovery(&mut self) {
        if let Some(fault) = &mut self.fault {
            fault.recoverable = true;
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

fn is_accepted(mode: i8) -> bool {
    mode == CSP_MODE || IDLE_MODES.contains(&mode)
}
