//! Modbus/TCP, decoded from a capture. Nothing is ever sent.

mod unit;

use std::net::SocketAddr;

use armwarden_idbn::{Frame, Segment};
use hashlink::LruCache;

pub use self::unit::{Block, Table, Unit};
use self::unit::{HEADER, length_of};

/// The port that servers usually listen on.
pub const PORT: u16 = 502;

/// Directions of connections that are followed at once, and requests that may wait for their answer on each.
const MOST_FLOWS: usize = 512;
const MOST_PENDING: usize = 32;
/// In bytes: a whole window of TCP.
const LONGEST_REPEAT: u32 = 65_535;

/// One direction of a connection.
#[derive(Default)]
struct Flow {
    /// The sequence number of the next new byte.
    next: Option<u32>,
    /// How many bytes came before that one with no gap. Only those can be repeated.
    unbroken: u32,
    /// The start of a unit that is not all there yet.
    bytes: Vec<u8>,
    /// A client's requests that have had no answer.
    pending: Vec<Unit>,
}

/// Turns frames into requests and answers, in bounded memory.
pub struct Decoder {
    ports: Vec<u16>,
    flows: LruCache<[SocketAddr; 2], Flow>,
}

impl Decoder {
    /// For servers on these ports.
    pub fn new(ports: &[u16]) -> Self {
        Self { ports: ports.into(), flows: LruCache::new(MOST_FLOWS) }
    }

    /// Gives each unit that `frame` completes.
    pub fn handle(&mut self, frame: Frame, out: &mut impl FnMut(&Unit)) {
        let Some(segment @ Segment { source, destination, .. }) = frame.segment() else { return };
        let is_request = self.ports.contains(&destination.port());
        if !is_request && !self.ports.contains(&source.port()) {
            return;
        }
        let ends = if is_request { [source, destination] } else { [destination, source] };
        let mut flow = self.flows.remove(&[source, destination]).unwrap_or_default();
        flow.append(segment);
        while flow.bytes.len() >= HEADER {
            // What is no Modbus is dropped, and the next segment is tried afresh.
            let Some(length) = length_of(&flow.bytes) else {
                flow.bytes.clear();
                break;
            };
            let Some(bytes) = flow.bytes.get(..length) else { break };
            let mut unit = Unit::parse(ends, is_request, bytes);
            flow.bytes.drain(..length);
            if is_request {
                flow.pending.retain(|earlier| earlier.transaction != unit.transaction);
                flow.pending.drain(..flow.pending.len().saturating_sub(MOST_PENDING - 1));
                flow.pending.push(unit.clone());
            } else if let Some(Flow { pending, .. }) = self.flows.get_mut(&ends)
                && let Some(place) = pending.iter().position(|request| unit.answers(request))
            {
                unit.complete(pending.remove(place));
            }
            out(&unit);
        }
        self.flows.insert([source, destination], flow);
    }
}

impl Flow {
    /// Takes what is new in `segment`. After a gap, a unit is taken to begin there.
    fn append(&mut self, Segment { sequence, opens, payload, .. }: Segment) {
        if opens {
            *self = Self::default();
        }
        if payload.is_empty() {
            return;
        }
        let repeated = self.next.map(|next| next.wrapping_sub(sequence)).filter(|&it| it <= self.unbroken);
        if repeated.is_none() {
            self.bytes.clear();
            self.unbroken = 0;
        }
        if let Some(new @ [_, ..]) = payload.get(repeated.unwrap_or(0) as usize..) {
            self.bytes.extend(new);
            self.unbroken = (self.unbroken + new.len() as u32).min(LONGEST_REPEAT);
            self.next = Some(sequence.wrapping_add(payload.len() as u32));
        }
    }
}
