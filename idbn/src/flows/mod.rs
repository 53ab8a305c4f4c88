//! From captured frames to connections and their KDD features.

mod capture;
mod flow;
mod packet;
mod services;
mod table;
mod windows;

use std::time::Duration;

pub use capture::{Capture, CaptureError, Ending, write_capture};
pub(crate) use flow::LOGIN_BYTES;
pub use flow::{Flow, Volume};
pub(crate) use packet::{Arp, Packet, TcpFlags};
pub use packet::{Frame, Link, Segment};

use crate::Connection;
use table::Table;
use windows::Windows;

/// Capture cards reorder packets by less than this; a longer step back is a clock that was set.
const LONGEST_REORDERING: Duration = Duration::from_secs(5);
/// Later than any capture format's clock, and early enough for no sum of times to overflow.
const END_OF_TIME: Duration = Duration::from_secs(u32::MAX as u64);

/// One look at a connection. The first is half a second after its first packet, and another comes
/// two seconds after the next packet, and so on, so a long-lived one is seen while it is open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// When the look was taken.
    pub time: Duration,
    /// The connection so far.
    pub flow: Flow,
    /// Its features.
    pub connection: Connection,
    /// Whether this is the first look at it.
    pub first: bool,
    /// Whether this is the first look at it since it was closed or reset.
    pub ended: bool,
}

/// Follows connections in bounded memory. It reads no clock: call [`Self::advance`] when time passes
/// without a frame, and [`Self::finish`] at the end of a file.
#[derive(Default)]
pub struct Tracker {
    table: Table,
    windows: Windows,
    now: Duration,
    /// How far the caller's clock has been set back in all.
    setback: Duration,
}

impl Tracker {
    /// Take in a frame, and say whether it held TCP, UDP or ICMP.
    pub fn handle(&mut self, frame: Frame, out: &mut impl FnMut(Sample)) -> bool {
        self.advance(frame.time, out);
        let Some(packet) = Packet::decode(frame) else { return false };
        self.table.absorb(self.now, &packet, &mut |sample| out(self.windows.complete(sample)));
        true
    }

    /// Let time pass.
    pub fn advance(&mut self, time: Duration, out: &mut impl FnMut(Sample)) {
        let time = time.min(END_OF_TIME) + self.setback;
        if time + LONGEST_REORDERING < self.now {
            self.setback += self.now - time;
        }
        self.now = self.now.max(time);
        self.table.advance(self.now, &mut |sample| out(self.windows.complete(sample)));
    }

    /// The time of the latest frame, on the clock of the samples, which is never set back.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Take a last look at every connection, and forget them all.
    pub fn finish(&mut self, out: &mut impl FnMut(Sample)) {
        self.table.finish(&mut |sample| out(self.windows.complete(sample)));
    }
}
