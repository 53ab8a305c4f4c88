//! The drive's side of CANopen, shared by the gateway's proxy nodes and the simulated drive.
//!
//! A [`Node`] does the communication. It hands what a master commands to its owner as [`Orders`], and
//! reports what the owner has put in its [`Image`].

mod options;
mod process;
mod server;
mod transmitter;

use serde::{Deserialize, Serialize};

use self::options::Options;
pub use self::process::{Image, Orders};
pub use self::server::Served;
use self::transmitter::Transmitter;
use super::nmt::{NmtCommand, NmtState};
use super::pdo::{Direction, Pdo, SLOTS, Slot};
use super::{Layout, Object, emcy};
use crate::Frame;

/// What became of a frame that was offered as an RPDO.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// The node is not operational.
    Ignored,
    /// It should have had this many bytes at least.
    TooShort(usize),
    /// The orders take effect now.
    Immediate(Orders),
    /// The node keeps the orders for the next SYNC.
    Deferred(Orders),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    id: u8,
    /// Its PDOs after a reset.
    defaults: Layout,
    state: NmtState,
    heartbeat_ms: u16,
    since_heartbeat_us: u32,
    guard_toggle: bool,
    rpdos: [Pdo; SLOTS],
    tpdos: [Transmitter; SLOTS],
    deferred: Orders,
    /// Its error history (1003), which holds the latest error until a master clears it.
    #[serde(default)]
    last_error: Option<u16>,
    pub options: Options,
    pub image: Image,
}

impl Node {
    /// A node that is silent until it is reset.
    pub fn new(id: u8, defaults: Layout) -> Self {
        let pdo = |direction, number| {
            let slot = Slot(direction, number as u16);
            Pdo::new(slot, id, &defaults[slot])
        };
        Self {
            id,
            state: NmtState::Initialising,
            heartbeat_ms: 0,
            since_heartbeat_us: 0,
            guard_toggle: false,
            rpdos: std::array::from_fn(|number| pdo(Direction::Receive, number)),
            tpdos: std::array::from_fn(|number| Transmitter::new(pdo(Direction::Transmit, number))),
            deferred: Orders::default(),
            last_error: None,
            options: Options::default(),
            image: Image::default(),
            defaults,
        }
    }

    /// The same node as it was made.
    pub fn unbooted(&self) -> Self {
        Self::new(self.id, self.defaults.clone())
    }

    pub fn id(&self) -> u8 {
        self.id
    }

    /// Whether the node has sent its boot-up.
    pub fn is_up(&self) -> bool {
        self.state != NmtState::Initialising
    }

    /// Whether the state allows SDOs and emergency messages.
    pub fn is_responsive(&self) -> bool {
        matches!(self.state, NmtState::PreOperational | NmtState::Operational)
    }

    pub fn obey(&mut self, command: NmtCommand, send: &mut impl FnMut(Frame)) {
        match command {
            NmtCommand::Start => {
                self.tpdos.iter_mut().for_each(Transmitter::forget);
                self.state = NmtState::Operational;
                return;
            }
            NmtCommand::Stop => self.state = NmtState::Stopped,
            NmtCommand::EnterPreOperational => self.state = NmtState::PreOperational,
            NmtCommand::ResetCommunication => {
                self.options.reset_communication();
                self.boot(self.options.clone(), self.image.clone(), send);
            }
            NmtCommand::ResetNode => {
                let image = Image { orders: Orders::default(), ..self.image };
                self.boot(Options::default(), image, send);
            }
        }
        self.deferred = Orders::default();
    }

    fn boot(&mut self, options: Options, image: Image, send: &mut impl FnMut(Frame)) {
        *self = Self { state: NmtState::PreOperational, options, image, ..self.unbooted() };
        send(NmtState::Initialising.heartbeat(self.id));
    }

    /// Whether a master has set its heartbeat going.
    pub fn produces_heartbeats(&self) -> bool {
        self.heartbeat_ms != 0
    }

    /// Answers a node guarding request.
    pub fn answer_guard(&mut self, send: &mut impl FnMut(Frame)) {
        if self.is_up() {
            send(self.state.guard_reply(self.id, self.guard_toggle));
            self.guard_toggle = !self.guard_toggle;
        }
    }

    /// Shows `code` as the present error, and announces it.
    pub fn report_error(&mut self, code: u16, send: &mut impl FnMut(Frame)) {
        self.image.error_code = code;
        if code != emcy::CLEARED {
            self.last_error = Some(code);
        }
        if self.is_responsive() {
            send(emcy::frame(self.id, code));
        }
    }

    /// The PDO that is switched on with this identifier, if any.
    pub fn slot_of(&self, id: u16) -> Option<Slot> {
        let pdos = self.rpdos.iter().chain(self.tpdos.iter().map(|tpdo| &tpdo.pdo));
        Slot::all().zip(pdos).find(|(_, pdo)| pdo.id() == Some(id)).map(|(slot, _)| slot)
    }

    /// The TPDO that is switched on with this identifier, if any.
    pub fn tpdo(&self, id: u16) -> Option<&Pdo> {
        self.tpdos.iter().map(|tpdo| &tpdo.pdo).find(|pdo| pdo.id() == Some(id))
    }

    /// Whether a TPDO that is switched on carries `object`.
    pub fn transmits(&self, object: Object) -> bool {
        self.tpdos
            .iter()
            .any(|it| it.pdo.id().is_some() && it.pdo.mapped().any(|entry| entry.object() == object))
    }

    /// Offers a frame as an RPDO; `None` if no RPDO has this identifier. Bytes past the mapping are ignored.
    pub fn receive(&mut self, id: u16, data: &[u8]) -> Option<Received> {
        let pdo = self.rpdos.iter().find(|pdo| pdo.id() == Some(id))?;
        if self.state != NmtState::Operational {
            return Some(Received::Ignored);
        }
        if data.len() < pdo.size() {
            return Some(Received::TooShort(pdo.size()));
        }
        let mut orders = Orders::default();
        pdo.unpack(data, |object, bits| orders.set(object, bits));
        if !pdo.is_synchronous() {
            return Some(Received::Immediate(orders));
        }
        self.deferred.amend(&orders);
        Some(Received::Deferred(orders))
    }

    /// The orders that waited for a SYNC.
    pub fn take_deferred(&mut self) -> Orders {
        std::mem::take(&mut self.deferred)
    }

    /// Sends the TPDOs that are due at a SYNC.
    pub fn answer_sync(&mut self, send: &mut impl FnMut(Frame)) {
        if self.state == NmtState::Operational {
            self.tpdos.iter_mut().for_each(|tpdo| tpdo.handle_sync(&self.image, send));
        }
    }

    /// Lets time pass, and sends the heartbeat and the event-driven TPDOs that fall due.
    pub fn advance(&mut self, dt_us: u32, send: &mut impl FnMut(Frame)) {
        if self.produces_heartbeats() {
            let period_us = 1000 * u32::from(self.heartbeat_ms);
            self.since_heartbeat_us = self.since_heartbeat_us.saturating_add(dt_us);
            if self.since_heartbeat_us >= period_us {
                self.since_heartbeat_us %= period_us;
                send(self.state.heartbeat(self.id));
            }
        }
        if self.state == NmtState::Operational {
            self.tpdos.iter_mut().for_each(|tpdo| tpdo.advance(dt_us, &self.image, send));
        }
    }
}

/// Whether this is a SYNC's payload: nothing, or a counter.
pub fn is_sync_payload(data: &[u8]) -> bool {
    data.len() <= 1
}
