//! When a TPDO goes out.

use serde::{Deserialize, Serialize};

use super::process::Image;
use crate::Frame;
use crate::canopen::object::Value;
use crate::canopen::pdo::Pdo;

/// A TPDO, and what it last sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transmitter {
    pub pdo: Pdo,
    syncs: u8,
    quiet_us: u32,
    sent: Option<u64>,
}

impl Transmitter {
    pub fn new(pdo: Pdo) -> Self {
        Self { pdo, syncs: 0, quiet_us: u32::MAX, sent: None }
    }

    /// Makes the next payload count as changed.
    pub fn forget(&mut self) {
        self.sent = None;
    }

    pub fn handle_sync(&mut self, image: &Image, send: &mut impl FnMut(Frame)) {
        let Some(id) = self.pdo.id().filter(|_| self.pdo.is_synchronous()) else { return };
        self.syncs = self.syncs.saturating_add(1);
        if self.syncs >= self.pdo.transmission {
            // Type 0 goes with the first SYNC after a change.
            self.transmit(id, image, self.pdo.transmission != 0, send);
        }
    }

    pub fn advance(&mut self, dt_us: u32, image: &Image, send: &mut impl FnMut(Frame)) {
        let Some(id) = self.pdo.id().filter(|_| !self.pdo.is_synchronous()) else { return };
        self.quiet_us = self.quiet_us.saturating_add(dt_us);
        if self.quiet_us >= 100 * u32::from(self.pdo.inhibit_time) {
            let timer_us = 1000 * u32::from(self.pdo.event_timer);
            self.transmit(id, image, timer_us != 0 && self.quiet_us >= timer_us, send);
        }
    }

    fn transmit(&mut self, id: u16, image: &Image, even_unchanged: bool, send: &mut impl FnMut(Frame)) {
        let payload = self.pdo.pack(|object| image.read(object).map_or(0, Value::bits));
        if even_unchanged || self.sent != Some(payload) {
            send(Frame::new(id, payload.to_le_bytes().get(..self.pdo.size()).unwrap_or_default()));
            (self.syncs, self.quiet_us, self.sent) = (0, 0, Some(payload));
        }
    }
}
