//! Network management and heartbeats (CiA 301).

use serde::{Deserialize, Serialize};

use super::id;
use crate::{Frame, FrameKind};

/// A master's command to one node, or to all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NmtCommand {
    /// Let PDOs flow.
    Start = 0x01,
    /// Silence all but heartbeats.
    Stop = 0x02,
    /// Silence PDOs.
    EnterPreOperational = 0x80,
    /// Restart the whole device.
    ResetNode = 0x81,
    /// Restore the communication objects.
    ResetCommunication = 0x82,
}

impl NmtCommand {
    /// The frame that commands `node`, or all nodes for 0.
    pub fn frame(self, node: u8) -> Frame {
        Frame::new(id::NMT, &[self as u8, node])
    }

    /// The command in a payload, and the node that it is for.
    pub fn parse(data: &[u8]) -> Option<(Self, u8)> {
        let &[code, node] = data else { return None };
        [Self::Start, Self::Stop, Self::EnterPreOperational, Self::ResetNode, Self::ResetCommunication]
            .into_iter()
            .find(|&command| command as u8 == code)
            .map(|command| (command, node))
    }
}

/// Whether a command for `addressee` concerns `node`.
pub fn addresses(addressee: u8, node: u8) -> bool {
    addressee == 0 || addressee == node
}

/// A node's state, numbered as in its heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NmtState {
    /// Not on the bus yet. A heartbeat in this state is the boot-up message.
    Initialising = 0x00,
    Stopped = 0x04,
    Operational = 0x05,
    PreOperational = 0x7F,
}

impl NmtState {
    pub fn heartbeat(self, node: u8) -> Frame {
        self.guard_reply(node, false)
    }

    pub fn guard_reply(self, node: u8, toggle: bool) -> Frame {
        Frame::new(id::of(id::HEARTBEAT, node), &[self as u8 | u8::from(toggle) << 7])
    }
}

/// The remote frame that asks `node` for its state, and feeds its life guard.
pub fn guard_request(node: u8) -> Frame {
    Frame { kind: FrameKind::Remote, ..Frame::new(id::of(id::HEARTBEAT, node), &[]) }
}

/// Whether this payload can only be a guard reply. Every other one has the toggle bit, which no heartbeat has.
pub fn is_toggled(data: &[u8]) -> bool {
    data.first().is_some_and(|state| state & 0x80 != 0)
}

/// Whether a heartbeat's payload announces a boot-up.
pub fn is_boot_up(data: &[u8]) -> bool {
    data == [NmtState::Initialising as u8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_a_code_and_a_node() {
        assert_eq!(NmtCommand::EnterPreOperational.frame(3), Frame::new(0, &[0x80, 3]));
        assert_eq!(NmtCommand::parse(&[0x82, 0]), Some((NmtCommand::ResetCommunication, 0)));
        for malformed in [&[0x03, 1][..], &[0x01], &[0x01, 1, 0]] {
            assert_eq!(NmtCommand::parse(malformed), None);
        }
    }

    #[test]
    fn heartbeats_carry_the_state() {
        assert_eq!(NmtState::Initialising.heartbeat(5), Frame::new(0x705, &[0x00]));
        assert_eq!(NmtState::PreOperational.heartbeat(5), Frame::new(0x705, &[0x7F]));
        assert_eq!(NmtState::Operational.guard_reply(5, true), Frame::new(0x705, &[0x85]));
    }
}
