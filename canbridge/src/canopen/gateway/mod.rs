//! The planner's side of the supervisor: a stand-in node for each drive, and a denial for all else.

mod denial;
mod policy;
mod relay;
mod sdo;
mod stand_in;

use std::time::Duration;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

pub use self::denial::Denial;
pub use self::policy::may_allow_write;
use self::stand_in::StandIn;
use super::node::{Received, is_sync_payload};
use super::{AbortCode, Feedback, Goal, MAX_AXES, NmtCommand, SdoReply, SdoRequest, cycles, id, micros, nmt};
use crate::{Frame, FrameKind};

/// Frees a relay whose outcome was never handed back. The master's own timeout is shorter.
const RELAY_TIMEOUT: Duration = Duration::from_secs(1);

/// What a [`Gateway`] needs to know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewaySettings {
    /// Each axis's node id, from 1 to 127.
    pub nodes: ArrayVec<u8, MAX_AXES>,
    /// The time between calls of [`Gateway::cycle`].
    pub cycle: Duration,
    /// The index and sub-index of each object that the planner may write on the real drives while they
    /// are off. Those that fail [`may_allow_write`] stay closed.
    pub allow_writes: ArrayVec<(u16, u8), 32>,
}

/// What the planner now asks of one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// The level of its last controlword.
    pub goal: Goal,
    /// Whether the target counts: enabled, in mode 8, not halted, and with no position offset.
    pub following: bool,
    /// The target position, in counts.
    pub target: i32,
}

/// Something that the gateway's owner should know or do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GatewayEvent {
    /// The planner's SYNC came, and its synchronous RPDOs have taken effect.
    Sync,
    /// A target came for immediate effect, in an asynchronous RPDO or by SDO.
    Target {
        /// Whose target.
        axis: usize,
    },
    /// Pass this to [`Master::relay`](super::Master::relay), and hand back the outcome with
    /// [`Gateway::relayed`] or [`Gateway::refuse_relay`].
    Relay {
        /// Which drive to ask.
        axis: usize,
        /// What to ask.
        request: SdoRequest,
    },
    /// A frame was turned down.
    Denied(Denial),
    /// A write to a watchdog object or an option code was acknowledged. The drive keeps our value.
    Overruled {
        /// The stand-in.
        axis: usize,
        /// The object's index.
        index: u16,
        /// Its sub-index.
        sub: u8,
    },
}

/// The nodes that the planner takes for its drives.
///
/// Give it every frame from the planner's bus, call [`cycle`](Self::cycle) once a cycle, and read what
/// the planner wants with [`request`](Self::request).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gateway {
    stand_ins: ArrayVec<StandIn, MAX_AXES>,
    allow_writes: ArrayVec<(u16, u8), 32>,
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
    /// A gateway whose stand-ins are silent until their drives report.
    pub fn new(settings: GatewaySettings) -> Self {
        Self {
            stand_ins: settings.nodes.into_iter().map(StandIn::new).collect(),
            allow_writes: settings.allow_writes,
            cycle_us: micros(settings.cycle),
            relay_timeout: cycles(RELAY_TIMEOUT, settings.cycle),
            unpowered: false,
            may_relay: true,
            last_relayed: 0,
        }
    }

    /// What the planner now asks of `axis`.
    pub fn request(&self, axis: usize) -> Request {
        self.stand_ins.get(axis).map(StandIn::request).unwrap_or_default()
    }

    /// Takes a frame from the planner's bus. `unpowered` says that no drive has torque.
    pub fn handle_frame(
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
                for stand_in in &mut self.stand_ins {
                    let orders = stand_in.node.take_deferred();
                    stand_in.apply(orders, send);
                    stand_in.node.answer_sync(send);
                }
                Some(GatewayEvent::Sync)
            }
            _ if id == id::SYNC => malformed,
            _ if id == id::NMT => {
                let Some((command, addressee)) = NmtCommand::parse(data) else { return malformed };
                (self.stand_ins.iter_mut())
                    .filter(|stand_in| stand_in.node.is_up() && nmt::addresses(addressee, stand_in.node.id()))
                    .for_each(|stand_in| stand_in.obey(command, send));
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
            _ => self.handle_pdo(id, data, send),
        }
    }

    fn axis_of(&self, node: u8) -> Option<usize> {
        self.stand_ins.iter().position(|stand_in| stand_in.node.id() == node)
    }

    /// Answers `frame` if it is a node guarding request, and tells whether it was.
    fn answer_guard(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> bool {
        let id = id::standard(frame, FrameKind::Remote);
        let mut nodes = self.stand_ins.iter_mut().map(|stand_in| &mut stand_in.node);
        nodes
            .find(|node| id == Some(id::of(id::HEARTBEAT, node.id())))
            .map(|node| node.answer_guard(send))
            .is_some()
    }

    fn handle_pdo(&mut self, id: u16, data: &[u8], send: &mut impl FnMut(Frame)) -> Option<GatewayEvent> {
        for (axis, stand_in) in self.stand_ins.iter_mut().enumerate() {
            let Some(received) = stand_in.node.receive(id, data) else { continue };
            return match received {
                Received::Ignored => None,
                Received::WrongLength => Some(GatewayEvent::Denied(Denial::Malformed { id: id.into() })),
                Received::Deferred(orders) => stand_in.vet(orders).map(GatewayEvent::Denied),
                Received::Immediate(orders) => {
                    stand_in.apply(orders, send);
                    let target = orders.target.map(|_| GatewayEvent::Target { axis });
                    stand_in.vet(orders).map(GatewayEvent::Denied).or(target)
                }
            };
        }
        let forged = self.stand_ins.iter().any(|stand_in| stand_in.node.slot_of(id).is_some());
        let id = id.into();
        Some(GatewayEvent::Denied(if forged {
            Denial::ForgedFeedback { id }
        } else {
            Denial::ForeignId { id }
        }))
    }

    /// Gives each stand-in its drive's feedback, and sends the heartbeats and event-driven TPDOs.
    ///
    /// A stand-in without feedback is silent, like a drive without power, and sends its boot-up when
    /// feedback comes. The event is for an SDO request that has waited its turn.
    #[must_use = "a queued SDO request may be due to be relayed"]
    pub fn cycle(
        &mut self,
        feedback: &[Option<Feedback>],
        send: &mut impl FnMut(Frame),
    ) -> Option<GatewayEvent> {
        for (axis, stand_in) in self.stand_ins.iter_mut().enumerate() {
            let feedback = feedback.get(axis).copied().flatten();
            self.unpowered &= !feedback.is_some_and(|feedback| feedback.state.is_powered());
            stand_in.mirror(feedback, send);
            stand_in.node.advance(self.cycle_us, send);
            if stand_in.relay.count_cycle(self.relay_timeout) {
                stand_in.abort_relay(AbortCode::TIMEOUT, send);
            }
        }
        self.may_relay = true;
        let first = self.last_relayed.saturating_add(1);
        (first..self.stand_ins.len()).chain(0..first).find_map(|axis| self.release(axis, send))
    }

    /// Makes every stand-in announce the error `code`, report a fault, and discard the planner's commands.
    pub fn raise_fault(&mut self, code: u16, send: &mut impl FnMut(Frame)) {
        self.stand_ins.iter_mut().for_each(|stand_in| stand_in.raise_fault(code, send));
    }

    /// Lets each stand-in leave its fault at the next controlword that is not an enable.
    pub fn allow_recovery(&mut self) {
        self.stand_ins.iter_mut().for_each(StandIn::allow_recovery);
    }

    /// Gives the planner the drive's reply to a relayed request.
    pub fn relayed(&mut self, axis: usize, reply: SdoReply, send: &mut impl FnMut(Frame)) {
        if let Some(stand_in) = self.stand_ins.get_mut(axis) {
            stand_in.finish_relay(|_| reply, send);
        }
    }

    /// Aborts a request that could not be relayed.
    pub fn refuse_relay(&mut self, axis: usize, send: &mut impl FnMut(Frame)) {
        if let Some(stand_in) = self.stand_ins.get_mut(axis) {
            stand_in.abort_relay(AbortCode::WRONG_STATE, send);
        }
    }
}
