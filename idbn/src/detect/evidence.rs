//! The recent past, from which an alarm takes its evidence.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

use arrayvec::ArrayVec;

use super::{Attack, Scored};
use crate::flows::{Arp, Packet};
use crate::{Frame, Link, write_capture};

/// Room for the headers of a tagged IPv6 frame with TCP options.
const KEPT_BYTES: usize = 128;
const REMEMBERED_PACKETS: usize = 16_384;
const REMEMBERED_FLOWS: usize = 1024;

/// The start of a frame. In evidence it ends with its headers, since what follows may be a password.
#[derive(Clone, Debug, PartialEq)]
pub struct KeptFrame {
    time: Duration,
    link: Link,
    bytes: ArrayVec<u8, KEPT_BYTES>,
}

impl KeptFrame {
    /// What was kept.
    pub fn frame(&self) -> Frame<'_> {
        Frame { time: self.time, link: self.link, bytes: &self.bytes }
    }
}

/// The latest flows and packets of the hosts that an alarm names, oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// At most [`Self::MOST_FLOWS`]. The last one raised the alarm.
    pub flows: Vec<Scored>,
    /// At most [`Self::MOST_PACKETS`].
    pub packets: Vec<KeptFrame>,
}

impl Evidence {
    /// The most flows that an alarm carries.
    pub const MOST_FLOWS: usize = 64;
    /// The most packets that an alarm carries.
    pub const MOST_PACKETS: usize = 256;

    /// Write the packets as pcapng.
    pub fn write_packets(&self, to: impl Write) -> io::Result<()> {
        write_capture(to, self.packets.iter().map(|kept| (kept.time, kept.link, &kept.bytes)))
    }
}

#[derive(Default)]
pub(super) struct Past {
    flows: VecDeque<Scored>,
    packets: VecDeque<KeptFrame>,
}

impl Past {
    pub fn add_frame(&mut self, Frame { time, link, bytes }: Frame) {
        let bytes = ArrayVec::try_from(&bytes[..bytes.len().min(KEPT_BYTES)]).unwrap_or_default();
        remember(&mut self.packets, REMEMBERED_PACKETS, KeptFrame { time, link, bytes });
    }

    pub fn add_flow(&mut self, scored: Scored) {
        remember(&mut self.flows, REMEMBERED_FLOWS, scored);
    }

    pub fn evidence(&self, attack: &Attack) -> Evidence {
        let flows = latest(&self.flows, Evidence::MOST_FLOWS, |Scored { sample, .. }| {
            attack.involves([sample.flow.originator.ip(), sample.flow.responder.ip()])
        });
        let mut packets = latest(&self.packets, Evidence::MOST_PACKETS, |kept| {
            let hosts =
                Packet::decode(kept.frame()).map(|packet| [packet.source.ip(), packet.destination.ip()]);
            let hosts = hosts.or_else(|| Arp::decode(kept.frame()).map(|arp| [arp.asker, arp.sought]));
            hosts.is_some_and(|hosts| attack.involves(hosts))
        });
        packets.iter_mut().for_each(|kept| kept.bytes.truncate(kept.frame().header_bytes()));
        Evidence { flows, packets }
    }
}

fn remember<T>(past: &mut VecDeque<T>, capacity: usize, item: T) {
    if past.len() == capacity {
        past.pop_front();
    }
    past.push_back(item);
}

fn latest<T: Clone>(past: &VecDeque<T>, most: usize, wanted: impl Fn(&T) -> bool) -> Vec<T> {
    let mut found: Vec<T> = past.iter().rev().filter(|item| wanted(item)).take(most).cloned().collect();
    found.reverse();
    found
}
