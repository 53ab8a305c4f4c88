//! The planner's side of the supervisor: a proxy node for each drive, and a denial for all else.

mod policy;
mod profile_position;
mod proxy_node;
mod relay;
mod sdo;

use std::time::Duration;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

pub use self::policy::{is_answered_locally, is_makers_own, may_allow_write, may_pin};
use self::proxy_node::ProxyNode;
use super::node::{Received, is_sync_payload};
use super::{AbortCode, DriveState, NmtCommand, Object, SdoReply, id, is_from_node, nmt, object};
use crate::family::{
    Denial, Feedback, GatewayEvent, MAX_AXES, MAX_LISTED, Request, Settings, cycles, micros,
};
use crate::{Frame, FrameKind};

/// Frees a relay whose outcome was never handed back. The master's own timeout is shorter.
const RELAY_TIMEOUT: Duration = Duration::from_secs(1);

/// The [`Gateway`](crate::family::Gateway) of CiA 402 drives. A proxy node sends its boot-up when its drive first reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gateway {
    #[serde(alias = "stand_ins")]
    proxy_nodes: ArrayVec<ProxyNode, MAX_AXES>,
    allow_writes: ArrayVec<Object, MAX_LISTED>,
    cycle_us: u32,
    /// In cycles.
    relay_timeout: u32,
    /// Whether all drives were off when we last heard.
    unpowered: bool,
    /// Whether this cycle's one relay is still to be had.
    may_relay: bool,
    last_relayed: usize,
}

impl Gateway {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            proxy_nodes: settings
                .axes
                .iter()
                .take(MAX_AXES)
                .map(|axis| ProxyNode::new(axis.node, settings))
                .collect(),
            allow_writes: settings.access.allow_writes.iter().copied().take(MAX_LISTED).collect(),
            cycle_us: micros(settings.cycle),
            relay_timeout: cycles(RELAY_TIMEOUT, settings.cycle),
            unpowered: false,
            may_relay: true,
            last_relayed: 0,
        }
    }

    pub(crate) fn request(&self, axis: usize) -> Request {
        self.proxy_nodes.get(axis).map(ProxyNode::request).unwrap_or_default()
    }

    pub(crate) fn handle_frame(
        &mut self,
        frame: &Frame,
        unpowered: bool,
        send: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        self.unpowered = unpowered;
        let malformed = Some(GatewayEvent::Denied(Denial::Malformed { id: frame.id }));
        let Some(id) = id::standard(frame, FrameKind::Data) else {
            return if frame.kind == FrameKind::Error || self.answer_guard(frame, send) {
                None
            } else {
                malformed
            };
        };
        let data = frame.data.as_slice();
        let (service, node) = id::split(id);
        match (service, self.axis_of(node)) {
            _ if id == id::SYNC && is_sync_payload(data) => {
                for proxy_node in &mut self.proxy_nodes {
                    let orders = proxy_node.node.take_deferred();
                    proxy_node.apply(&orders);
                    proxy_node.node.answer_sync(send);
                }
                Some(GatewayEvent::Sync)
            }
            _ if id == id::SYNC => malformed,
            _ if id == id::NMT => {
                let Some((command, addressee)) = NmtCommand::parse(data) else { return malformed };
                (self.proxy_nodes.iter_mut())
                    .filter(|proxy_node| {
                        proxy_node.node.is_up() && nmt::addresses(addressee, proxy_node.node.id())
                    })
                    .for_each(|proxy_node| proxy_node.obey(command, send));
                None
            }
            (id::SDO_REQUEST, Some(axis)) => {
                data.try_into().map_or(malformed, |data| self.handle_sdo(axis, data, send))
            }
            (id::EMCY | id::SDO_REPLY | id::HEARTBEAT, Some(_)) => {
                Some(GatewayEvent::Denied(Denial::ForgedFeedback { id: frame.id }))
            }
            // A master's own heartbeat and clock are harmless, and of no use: we watch its commands.
            (id::HEARTBEAT, None) => None,
            _ if id == id::TIME => None,
            _ => self.handle_pdo(id, data),
        }
    }

    fn axis_of(&self, node: u8) -> Option<usize> {
        self.proxy_nodes.iter().position(|proxy_node| proxy_node.node.id() == node)
    }

    /// Answers `frame` if it is a node guarding request, and tells whether it was.
    fn answer_guard(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> bool {
        let id = id::standard(frame, FrameKind::Remote);
        let mut nodes = self.proxy_nodes.iter_mut().map(|proxy_node| &mut proxy_node.node);
        nodes
            .find(|node| id == Some(id::of(id::HEARTBEAT, node.id())))
            .map(|node| node.answer_guard(send))
            .is_some()
    }

    fn handle_pdo(&mut self, id: u16, data: &[u8]) -> Option<GatewayEvent> {
        for (axis, proxy_node) in self.proxy_nodes.iter_mut().enumerate() {
            let Some(received) = proxy_node.node.receive(id, data) else { continue };
            return match received {
                Received::Ignored => None,
                Received::TooShort(_) => Some(GatewayEvent::Denied(Denial::Malformed { id: id.into() })),
                Received::Deferred(orders) => proxy_node.vet(&orders).map(GatewayEvent::Denied),
                Received::Immediate(orders) => {
                    let denial = proxy_node.vet(&orders).map(GatewayEvent::Denied);
                    let has_target = proxy_node.apply(&orders);
                    denial.or(has_target.then_some(GatewayEvent::Target { axis }))
                }
            };
        }
        let forged = self.proxy_nodes.iter().any(|proxy_node| proxy_node.node.slot_of(id).is_some());
        let id = id.into();
        Some(GatewayEvent::Denied(if forged {
            Denial::ForgedFeedback { id }
        } else {
            Denial::ForeignId { id }
        }))
    }

    /// Also sends the heartbeats and event-driven TPDOs.
    pub(crate) fn cycle(
        &mut self,
        feedback: &[Option<Feedback>],
        send: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        for (axis, proxy_node) in self.proxy_nodes.iter_mut().enumerate() {
            let feedback = feedback.get(axis).copied().flatten();
            self.unpowered &= !feedback.is_some_and(|feedback| feedback.state.is_powered());
            proxy_node.mirror(feedback, send);
            proxy_node.node.advance(self.cycle_us, send);
            if proxy_node.relay.count_cycle(self.relay_timeout) {
                proxy_node.abort_relay(AbortCode::TIMEOUT, send);
            }
        }
        self.may_relay = true;
        let first = self.last_relayed.saturating_add(1);
        (first..self.proxy_nodes.len()).chain(0..first).find_map(|axis| self.release(axis, send))
    }

    pub(crate) fn show_motion(&mut self, axis: usize, feedback: &Feedback) {
        self.proxy_nodes.get_mut(axis).into_iter().for_each(|node| node.show_motion(feedback));
    }

    pub(crate) fn show_demands(&mut self, counts: &[i32]) {
        self.proxy_nodes.iter_mut().zip(counts).for_each(|(node, &demand)| node.show_demand(demand));
    }

    pub(crate) fn raise_fault(&mut self, send: &mut impl FnMut(Frame)) {
        self.proxy_nodes.iter_mut().for_each(|proxy_node| proxy_node.raise_fault(send));
    }

    pub(crate) fn allow_recovery(&mut self) {
        self.proxy_nodes.iter_mut().for_each(ProxyNode::allow_recovery);
    }

    pub(crate) fn set_maintenance(&mut self, granted: bool) {
        self.proxy_nodes.iter_mut().for_each(|proxy_node| proxy_node.maintenance = granted);
    }

    pub(crate) fn relayed(&mut self, axis: usize, reply: Option<SdoReply>, send: &mut impl FnMut(Frame)) {
        if let Some(proxy_node) = self.proxy_nodes.get_mut(axis) {
            proxy_node.finish_relay(|request| reply.unwrap_or(request.refusal(AbortCode::WRONG_STATE)), send);
        }
    }

    pub(crate) fn reported(&self) -> [bool; 2] {
        [object::VELOCITY, object::TORQUE]
            .map(|object| self.proxy_nodes.iter().all(|it| it.node.transmits(object)))
    }

    /// The master has mapped the real drive just as it has the proxy node.
    pub(crate) fn overhear(&self, frame: &Frame, feedback: &mut [Option<Feedback>]) -> Option<usize> {
        let id = id::standard(frame, FrameKind::Data)?;
        let mut nodes = self.proxy_nodes.iter().map(|proxy_node| &proxy_node.node).enumerate();
        let (axis, node) =
            nodes.find(|(_, node)| node.tpdo(id).is_some() || is_from_node(frame, node.id()))?;
        if let Some(pdo) = node.tpdo(id).filter(|pdo| pdo.size() <= frame.data.len()) {
            let feedback = feedback.get_mut(axis)?.get_or_insert_default();
            pdo.unpack(&frame.data, |object, bits| match object {
                object::STATUSWORD => feedback.state = DriveState::from_statusword(bits as u16),
                object::POSITION => feedback.position = bits as i32,
                object::VELOCITY => feedback.velocity = bits as i32,
                object::TORQUE => feedback.torque = bits as i16,
                _ => {}
            });
        }
        Some(axis)
    }

    pub(crate) fn assume_enabled(&mut self) {
        self.proxy_nodes.iter_mut().for_each(ProxyNode::assume_enabled);
    }
}
