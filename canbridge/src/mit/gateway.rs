//! The proxy nodes of MIT-type drives. Each answers at once, with its real drive's last state.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::wire::{DISABLED, ENABLED, LINK_LOST, payload};
use super::{Motor, Order, Register, Reply};
use crate::family::{
    Denial, DriveState, Feedback, GatewayEvent, Goal, MAX_AXES, RelayedRequest, Request, Settings, Target,
};
use crate::{Frame, FrameKind};

/// The supervisor's latch, as the planner sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Latch {
    Clear,
    Set,
    /// The operator has reset it, and the planner has yet to ask.
    Lifted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ProxyNode {
    node: u8,
    motor: Motor,
    feedback: Option<Feedback>,
    latch: Latch,
    enabled: bool,
    /// The latest since it was enabled.
    target: Option<Target>,
    /// What the planner believes the drive's to be.
    timeout: u32,
}

/// The [`Gateway`](crate::family::Gateway) of MIT-type drives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gateway {
    #[serde(alias = "stand_ins")]
    proxy_nodes: ArrayVec<ProxyNode, MAX_AXES>,
    /// Whether CAN FD frames are taken. Classic ones always are, since the maker's tools send them.
    fd: bool,
    maintenance: bool,
    /// The errands that may still be relayed in this cycle.
    errands: usize,
}

impl Gateway {
    pub(crate) fn new(settings: &Settings) -> Self {
        let proxy_nodes = settings.axes.iter().take(MAX_AXES).map(|axis| ProxyNode {
            node: axis.node,
            motor: axis.motor,
            feedback: None,
            latch: Latch::Clear,
            enabled: false,
            target: None,
            timeout: 0,
        });
        Self { proxy_nodes: proxy_nodes.collect(), fd: settings.fd, maintenance: false, errands: 0 }
    }

    pub(crate) fn request(&self, axis: usize) -> Request {
        let Some(&ProxyNode { enabled: true, target, .. }) = self.proxy_nodes.get(axis) else {
            return Request::default();
        };
        Request {
            goal: Goal::Enabled,
            following: target.is_some(),
            target: target.unwrap_or_default(),
            ..Request::default()
        }
    }

    pub(crate) fn handle_frame(
        &mut self,
        frame: &Frame,
        unpowered: bool,
        send: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        let (id, fd) = (frame.id, frame.kind == FrameKind::Fd);
        let order = Order::parse(frame).filter(|_| self.fd || !fd);
        let axis = order.and_then(|(node, _)| self.proxy_nodes.iter().position(|it| it.node == node));
        let Some(((node, order), axis)) = order.zip(axis) else {
            let denial = match self.proxy_nodes.iter().any(|it| id == it.motor.reply_id.into()) {
                true => Denial::ForgedFeedback { id },
                false if self.proxy_nodes.iter().any(|it| id == it.node.into()) => Denial::Malformed { id },
                false => Denial::ForeignId { id },
            };
            return (frame.kind != FrameKind::Error).then_some(GatewayEvent::Denied(denial));
        };
        let proxy_node = self.proxy_nodes.get_mut(axis).filter(|it| it.feedback.is_some())?;
        let (reply, event) = match order {
            Order::Read(register) | Order::Write(register, _) => proxy_node.serve(register, order),
            Order::SetZero | Order::Save => {
                let denial = match (self.maintenance, unpowered) {
                    (false, _) => Some(Denial::NeedsMaintenance { node }),
                    (true, false) => Some(Denial::ZeroWhilePowered { node }),
                    (true, true) => self.errands.checked_sub(1).map_or(Some(Denial::Flood { id }), |left| {
                        self.errands = left;
                        None
                    }),
                };
                let relay = GatewayEvent::Relay { axis, request: RelayedRequest::Mit(order) };
                (proxy_node.state(), Some(denial.map_or(relay, GatewayEvent::Denied)))
            }
            _ => {
                let is_target = proxy_node.obey(order);
                (proxy_node.state(), is_target.then_some(GatewayEvent::Target { axis }))
            }
        };
        reply.into_iter().for_each(|reply| send(reply.frame(node, proxy_node.motor.reply_id, fd)));
        event
    }

    pub(crate) fn cycle(
        &mut self,
        feedback: &[Option<Feedback>],
        _: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        for (proxy_node, &feedback) in self.proxy_nodes.iter_mut().zip(feedback) {
            proxy_node.feedback = feedback;
            if feedback.is_none() {
                proxy_node.withdraw();
            }
        }
        self.errands = self.proxy_nodes.len();
        None
    }

    pub(crate) fn show_motion(
        &mut self,
        axis: usize,
        &Feedback { position, velocity, torque, .. }: &Feedback,
    ) {
        if let Some(shown) = self.proxy_nodes.get_mut(axis).and_then(|it| it.feedback.as_mut()) {
            *shown = Feedback { position, velocity, torque, ..*shown };
        }
    }

    pub(crate) fn raise_fault(&mut self, _: &mut impl FnMut(Frame)) {
        for proxy_node in &mut self.proxy_nodes {
            proxy_node.latch = Latch::Set;
            proxy_node.withdraw();
        }
    }

    pub(crate) fn allow_recovery(&mut self) {
        self.proxy_nodes
            .iter_mut()
            .filter(|it| it.latch == Latch::Set)
            .for_each(|it| it.latch = Latch::Lifted);
    }

    pub(crate) fn set_maintenance(&mut self, granted: bool) {
        self.maintenance = granted;
    }

    pub(crate) fn reported(&self) -> [bool; 2] {
        [true; 2]
    }

    pub(crate) fn overhear(&self, frame: &Frame, feedback: &mut [Option<Feedback>]) -> Option<usize> {
        let (id, data) = payload(frame)?;
        let (axis, proxy_node) =
            self.proxy_nodes.iter().enumerate().find(|(_, it)| it.motor.reply_id == id)?;
        if let Some(Reply::State(state)) = Reply::parse(proxy_node.node, data) {
            *feedback.get_mut(axis)? = Some(state);
        }
        Some(axis)
    }

    pub(crate) fn assume_enabled(&mut self) {
        self.proxy_nodes.iter_mut().for_each(|proxy_node| proxy_node.enabled = true);
    }
}

impl ProxyNode {
    fn withdraw(&mut self) {
        (self.enabled, self.target) = (false, None);
    }

    /// Tells whether `order` was a target that counts.
    fn obey(&mut self, order: Order) -> bool {
        if self.latch == Latch::Lifted && matches!(order, Order::Enable | Order::Disable | Order::ClearError)
        {
            self.latch = Latch::Clear;
        }
        match order {
            Order::Enable => self.enabled = self.latch == Latch::Clear,
            Order::Disable => self.withdraw(),
            Order::Follow(target) if self.enabled => {
                self.target = Some(target);
                return true;
            }
            _ => {}
        }
        false
    }

    fn state(&self) -> Option<Reply> {
        let feedback = self.feedback?;
        let status = match feedback.state {
            DriveState::Fault | DriveState::NotReady => feedback.status,
            _ if self.latch != Latch::Clear => LINK_LOST,
            DriveState::OperationEnabled if self.enabled => ENABLED,
            _ => DISABLED,
        };
        Some(Reply::State(Feedback { status, ..feedback }))
    }

    /// No register of the real drive is ever written. The planner may write the value that one has.
    fn serve(&mut self, register: Register, order: Order) -> (Option<Reply>, Option<GatewayEvent>) {
        let written = if let Order::Write(_, value) = order { Some(value) } else { None };
        let reply = |value| Reply::Register(register, value, written.is_some());
        if register == Register::TIMEOUT {
            self.timeout = written.unwrap_or(self.timeout);
            return (Some(reply(self.timeout)), written.map(|_| GatewayEvent::Overruled));
        }
        let value = self.motor.read(self.node, register);
        let is_allowed =
            value.is_some_and(|value| written.is_none_or(|written| register.agrees(value, written)));
        let denial = Denial::Register { node: self.node, register };
        (value.map(reply), (!is_allowed).then_some(GatewayEvent::Denied(denial)))
    }
}
