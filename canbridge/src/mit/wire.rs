//! The frames, as Enactic's `openarm_can` builds and reads them.
//!
//! Positions count from the code 8000, which is half a count above zero. Speeds and torques count in half steps, so
//! that their zero is exact, and every code is an odd number.

use serde::{Deserialize, Serialize};

use super::Register;
use crate::family::{DriveMode, DriveState, Feedback, Target};
use crate::{Frame, FrameKind};

/// One count of stiffness, in N m/rad.
pub const KP_PER_COUNT: f64 = 500.0 / FULL_12_BITS as f64;
/// One count of damping, in N m s/rad.
pub const KD_PER_COUNT: f64 = 5.0 / FULL_12_BITS as f64;

pub(super) const FULL_12_BITS: i32 = 0xFFF;
pub(super) const FULL_16_BITS: i32 = 0xFFFF;
const MIDDLE_16_BITS: i32 = 0x8000;

/// Any drive can be addressed on this identifier.
pub(super) const BROADCAST: u16 = 0x7FF;
const READ: u8 = 0x33;
const WRITE: u8 = 0x55;
const SAVE: u8 = 0xAA;
const POLL: u8 = 0xCC;
/// The last byte of each order that is otherwise all ones.
const MAGIC: [(u8, Order); 4] =
    [(0xFB, Order::ClearError), (0xFC, Order::Enable), (0xFD, Order::Disable), (0xFE, Order::SetZero)];

/// The status of a drive that is limp.
pub const DISABLED: u16 = 0x0;
/// That of one that follows its spring.
pub const ENABLED: u16 = 0x1;
/// That of one whose timeout has run out.
pub const LINK_LOST: u16 = 0xD;

/// What a master sends to one drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Set the spring, the damper and the torque.
    Follow(Target),
    /// Give torque.
    Enable,
    /// Fall limp.
    Disable,
    /// Call the present position zero.
    SetZero,
    /// Leave an error state.
    ClearError,
    /// Only report.
    Poll,
    /// Tell a register.
    Read(Register),
    /// Set one, until the power goes.
    Write(Register, u32),
    /// Keep the registers for good.
    Save,
}

impl Order {
    /// The order in `frame`, and the node that it is for.
    pub fn parse(frame: &Frame) -> Option<(u8, Self)> {
        let (id, data) = payload(frame)?;
        if id == BROADCAST {
            let [node, 0, operation, register, value @ ..] = data else { return None };
            let order = match operation {
                READ => Self::Read(Register(register)),
                WRITE => Self::Write(Register(register), u32::from_le_bytes(value)),
                SAVE => Self::Save,
                POLL => Self::Poll,
                _ => return None,
            };
            return Some((node, order));
        }
        let magic = MAGIC.iter().find(|(last, _)| data == magic_payload(*last));
        let bits = u64::from_be_bytes(data);
        let target = Target {
            position: (bits >> 48) as i32 - MIDDLE_16_BITS,
            speed: from_12_bits(bits >> 36),
            kp: (bits >> 24) as u16 & 0xFFF,
            kd: (bits >> 12) as u16 & 0xFFF,
            effort: from_12_bits(bits) as i16,
        };
        Some((id.try_into().ok()?, magic.map_or(Self::Follow(target), |&(_, order)| order)))
    }

    /// The frame that gives this order to `node`. Values are held within their ranges.
    pub fn frame(self, node: u8, fd: bool) -> Frame {
        let broadcast =
            |operation, register, value| (BROADCAST, register_payload(node, operation, register, value));
        let (id, data) = match self {
            Self::Follow(Target { position, speed, effort, kp, kd }) => {
                // The highest position is left out, so that no target can spell one of the magic orders.
                let position = to_16_bits(position).min(0xFFFE);
                let [kp, kd] = [kp, kd].map(|gain| u64::from(gain.min(0xFFF)));
                let bits = position << 48
                    | to_12_bits(speed) << 36
                    | kp << 24
                    | kd << 12
                    | to_12_bits(effort.into());
                (node.into(), bits.to_be_bytes())
            }
            Self::Poll => broadcast(POLL, Register(0), 0),
            Self::Read(register) => broadcast(READ, register, 0),
            Self::Write(register, value) => broadcast(WRITE, register, value),
            Self::Save => broadcast(SAVE, Register(1), 0),
            Self::Enable | Self::Disable | Self::SetZero | Self::ClearError => {
                let last = MAGIC.iter().find(|(_, order)| *order == self).map_or(0, |&(last, _)| last);
                (node.into(), magic_payload(last))
            }
        };
        frame(id, data, fd)
    }
}

/// What a drive answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Its state.
    State(Feedback),
    /// A register, and whether it has just been written.
    Register(Register, u32, bool),
}

impl Reply {
    /// The reply of `node` in a payload. Both kinds share an identifier, and a register's could be mistaken for the
    /// state of a drive within 0.1 rad of the lower end of its range, where no cell lets it go.
    pub fn parse(node: u8, data: [u8; 8]) -> Option<Self> {
        if let [sender, 0, operation @ (READ | WRITE | SAVE), register, value @ ..] = data
            && sender == node
        {
            let reply = Self::Register(Register(register), u32::from_le_bytes(value), operation == WRITE);
            return (operation != SAVE).then_some(reply);
        }
        let bits = u64::from_be_bytes(data);
        let status = u16::from(data[0] >> 4);
        (data[0] & 0xF == node & 0xF).then_some(Self::State(Feedback {
            state: match status {
                DISABLED => DriveState::SwitchOnDisabled,
                ENABLED => DriveState::OperationEnabled,
                0x8..=0xE => DriveState::Fault,
                _ => DriveState::NotReady,
            },
            status,
            mode: DriveMode::Mit.code(),
            position: i32::from((bits >> 40) as u16) - MIDDLE_16_BITS,
            velocity: from_12_bits(bits >> 28),
            torque: from_12_bits(bits >> 16) as i16,
            temperatures: [data[6], data[7]],
        }))
    }

    /// The frame with which `node` answers on `id`. Of a state, the `status` counts.
    pub fn frame(self, node: u8, id: u16, fd: bool) -> Frame {
        let data = match self {
            Self::Register(register, value, written) => {
                register_payload(node, if written { WRITE } else { READ }, register, value)
            }
            Self::State(Feedback { status, position, velocity, torque, temperatures, .. }) => {
                let head = u64::from(status & 0xF) << 4 | u64::from(node & 0xF);
                let motion =
                    to_16_bits(position) << 24 | to_12_bits(velocity) << 12 | to_12_bits(torque.into());
                (head << 56 | motion << 16 | u64::from(u16::from_be_bytes(temperatures))).to_be_bytes()
            }
        };
        frame(id, data, fd)
    }
}

/// The identifier and the data of `frame`, if it has the one form that these drives use.
pub(crate) fn payload(frame: &Frame) -> Option<(u16, [u8; 8])> {
    let is_plain = matches!(frame.kind, FrameKind::Data | FrameKind::Fd) && !frame.extended;
    Some((frame.id.try_into().ok().filter(|_| is_plain)?, frame.data.as_slice().try_into().ok()?))
}

fn frame(id: u16, data: [u8; 8], fd: bool) -> Frame {
    Frame { kind: if fd { FrameKind::Fd } else { FrameKind::Data }, ..Frame::new(id, &data) }
}

fn magic_payload(last: u8) -> [u8; 8] {
    [0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, last]
}

fn register_payload(node: u8, operation: u8, register: Register, value: u32) -> [u8; 8] {
    let [a, b, c, d] = value.to_le_bytes();
    [node, 0, operation, register.0, a, b, c, d]
}

fn from_12_bits(bits: u64) -> i32 {
    2 * (bits & 0xFFF) as i32 - FULL_12_BITS
}

fn to_12_bits(half_steps: i32) -> u64 {
    (half_steps.saturating_add(FULL_12_BITS) / 2).clamp(0, FULL_12_BITS) as u64
}

fn to_16_bits(position: i32) -> u64 {
    position.saturating_add(MIDDLE_16_BITS).clamp(0, FULL_16_BITS) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_match_their_bytes() {
        // What OpenArm's driver sends its first joint on activation: zero, with kp = 70 and kd = 2.75.
        let home = Target { position: -1, speed: -1, effort: -1, kp: 573, kd: 2252 };
        for (order, id, data) in [
            (Order::Follow(home), 1, [0x7F, 0xFF, 0x7F, 0xF2, 0x3D, 0x8C, 0xC7, 0xFF]),
            (Order::Enable, 1, [0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFC]),
            (Order::Poll, 0x7FF, [1, 0, 0xCC, 0, 0, 0, 0, 0]),
            (Order::Write(Register::TIMEOUT, 4000), 0x7FF, [1, 0, 0x55, 9, 0xA0, 0x0F, 0, 0]),
        ] {
            assert_eq!(order.frame(1, false), Frame::new(id, &data));
            assert_eq!(Order::parse(&order.frame(1, true)), Some((1, order)));
        }
    }

    #[test]
    fn a_target_past_the_ends_of_its_ranges_neither_wraps_nor_spells_an_order() {
        for effort in 4080..4100 {
            let target = Target { position: i32::MAX, speed: i32::MAX, effort, kp: u16::MAX, kd: u16::MAX };
            let Some((_, Order::Follow(sent))) = Order::parse(&Order::Follow(target).frame(1, false)) else {
                panic!("{target:?} became an order");
            };
            assert_eq!((sent.position, sent.speed), (32766, 4095));
        }
        let lowest = Order::Follow(Target { speed: i32::MIN, ..Target::at(i32::MIN) }).frame(1, false);
        assert_eq!(lowest.data[..3], [0; 3]);
    }

    #[test]
    fn a_state_whose_third_byte_looks_like_a_register_reply_is_a_state() {
        let data = [0x13, 0x80, 0x33, 0x80, 0x08, 0x00, 31, 29];
        let Some(reply @ Reply::State(state)) = Reply::parse(3, data) else { panic!("not a state") };
        assert_eq!((state.state, state.position, state.velocity), (DriveState::OperationEnabled, 0x33, 1));
        assert_eq!(reply.frame(3, 0x13, false), Frame::new(0x13, &data));
        assert_eq!(Reply::parse(4, data), None);
    }
}
