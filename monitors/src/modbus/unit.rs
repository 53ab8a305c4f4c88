//! One request or answer, after the Modbus Application Protocol 1.1b3.

use std::fmt;
use std::net::SocketAddr;

use serde::Serialize;

/// The bytes up to and including the function code.
pub(super) const HEADER: usize = 8;
const EXCEPTION: u8 = 0x80;

/// One of a server's four tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Table {
    Coil,
    Discrete,
    Holding,
    Input,
}

/// Neighbouring places in a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Block {
    /// Which.
    pub table: Table,
    /// The first, counted from 0. An answer to a read has it only from its request.
    pub address: Option<u16>,
    /// How many there are.
    pub count: u16,
    /// What is read or written; none in a request to read. Bits are 0 or 1.
    pub values: Vec<u16>,
}

/// An application data unit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Unit {
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub is_request: bool,
    pub transaction: u16,
    /// The device behind the server.
    pub unit: u8,
    pub function: u8,
    /// Why the server refused.
    pub exception: Option<u8>,
    /// None for a function that neither reads nor writes a table, and for a malformed unit.
    pub block: Option<Block>,
}

/// The length of the unit that `bytes` begin with, if they look like one.
pub(super) fn length_of(bytes: &[u8]) -> Option<usize> {
    let [_, _, 0, 0, 0, rest @ 2..=254, _, function, ..] = *bytes else { return None };
    (function & !EXCEPTION != 0).then_some(6 + usize::from(rest))
}

impl Unit {
    /// `bytes` are as long as [`length_of`] says.
    pub(super) fn parse([client, server]: [SocketAddr; 2], is_request: bool, bytes: &[u8]) -> Self {
        let (function, data) = (bytes[7] & !EXCEPTION, &bytes[HEADER..]);
        let is_refusal = bytes[7] & EXCEPTION != 0;
        Self {
            client,
            server,
            is_request,
            transaction: u16::from_be_bytes([bytes[0], bytes[1]]),
            unit: bytes[6],
            function,
            exception: data.first().copied().filter(|_| is_refusal),
            block: block(function, is_request, data).filter(|_| !is_refusal),
        }
    }

    pub(super) fn answers(&self, request: &Self) -> bool {
        (self.transaction, self.unit, self.function) == (request.transaction, request.unit, request.function)
    }

    /// Takes from its `request` what an answer leaves out.
    pub(super) fn complete(&mut self, request: Self) {
        let (Some(own), Some(asked)) = (&mut self.block, request.block) else { return };
        if own.address.is_none() {
            own.values.truncate(asked.count.into());
            (own.address, own.count) = (asked.address, own.values.len() as u16);
        } else if own.values.is_empty() {
            own.values = asked.values;
        }
    }
}

fn block(function: u8, is_request: bool, data: &[u8]) -> Option<Block> {
    let table = match function {
        1 | 5 | 15 => Table::Coil,
        2 => Table::Discrete,
        3 | 6 | 16 | 23 => Table::Holding,
        4 => Table::Input,
        _ => return None,
    };
    let word = |place: usize| Some(u16::from_be_bytes(*data.get(place..)?.first_chunk()?));
    // A count of bytes, and those bytes.
    let values = |place: usize| {
        let bytes = data.get(place + 1..)?.get(..usize::from(*data.get(place)?))?;
        Some(match table {
            Table::Coil | Table::Discrete => {
                bytes.iter().flat_map(|byte| (0..8).map(move |bit| u16::from(byte >> bit & 1))).collect()
            }
            _ => bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect::<Vec<_>>(),
        })
    };
    let (address, count, mut values) = match (function, is_request) {
        (1..=4 | 23, false) => values(0).map(|values| (None, values.len() as u16, values))?,
        (5, _) => (word(0), 1, vec![u16::from(word(2)? != 0)]),
        (6, _) => (word(0), 1, vec![word(2)?]),
        (15 | 16, true) => (word(0), word(2)?, values(4)?),
        _ => (word(0), word(2)?, Vec::new()),
    };
    values.truncate(count.into());
    Some(Block { table, address, count, values })
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["coil", "discrete", "holding", "input"][*self as usize])
    }
}
