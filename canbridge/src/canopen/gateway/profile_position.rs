//! The set-point handshake of profile position mode (CiA 402). The supervisor makes the move, and no drive does.

use serde::{Deserialize, Serialize};

use crate::canopen::controlword::{HALT, START};

/// In the controlword: the set-point replaces the one under way, and it counts from the one before.
const CHANGE_IMMEDIATELY: u16 = 1 << 5;
const RELATIVE: u16 = 1 << 6;
/// In the statusword.
const TARGET_REACHED: u16 = 1 << 10;
const ACKNOWLEDGE: u16 = 1 << 12;

/// The set-points of one axis, in counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetPoints {
    /// The latest that has been begun, and one that waits for it to be reached.
    pub current: Option<i32>,
    next: Option<i32>,
    is_acknowledged: bool,
    /// The position that the drive was sent last, and whether that was the one before too.
    demand: i32,
    is_still: bool,
}

impl SetPoints {
    /// The controlword has gone from `before` to `word`, with this `target` (607A).
    pub fn command(&mut self, before: u16, word: u16, target: i32) {
        self.is_acknowledged &= word & START != 0;
        let is_immediate = word & CHANGE_IMMEDIATELY != 0 || self.next.is_none() && self.is_reached();
        if word & !before & START == 0 || !is_immediate && self.next.is_some() {
            return;
        }
        let origin = if word & RELATIVE != 0 { self.current.unwrap_or(self.demand) } else { 0 };
        let goal = Some(origin.wrapping_add(target));
        (self.current, self.next) = if is_immediate { (goal, None) } else { (self.current, goal) };
        self.is_acknowledged = true;
    }

    /// A cycle has passed, in which the drive was sent this `demand`.
    pub fn advance(&mut self, demand: i32) {
        self.is_still = std::mem::replace(&mut self.demand, demand) == demand;
        if self.is_reached() {
            self.current = self.next.take().or(self.current);
        }
    }

    pub fn clear(&mut self) {
        (self.current, self.next, self.is_acknowledged) = (None, None, false);
    }

    /// The mode's own bits of the statusword. Under a halt, "target reached" means a standstill.
    pub fn status(&self, controlword: u16) -> u16 {
        let is_reached = if controlword & HALT != 0 { self.is_still } else { self.is_reached() };
        let is_taken = self.is_acknowledged || self.next.is_some();
        (u16::from(is_reached) * TARGET_REACHED) | (u16::from(is_taken) * ACKNOWLEDGE)
    }

    fn is_reached(&self) -> bool {
        self.current.is_none_or(|goal| self.is_still && goal.wrapping_sub(self.demand).unsigned_abs() <= 1)
    }
}
