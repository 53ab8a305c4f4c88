//! An MIT-type drive that works a gripper. Its motion is the planner's business, and only letting go is ours.

use serde::{Deserialize, Serialize};

use super::wire::payload;
use super::{KD_PER_COUNT, Motor, Order, Register, Reply};
use crate::Frame;
use crate::family::{Denial, DriveMode, Feedback, Permits, Side, Target};

/// A gripper stands still, and so may be holding something, below this speed in rad/s.
const STILL: f64 = 0.1;
/// A planner that only says "close" or "open" gets these shares of the gripping torque, against a damper that lets
/// that torque move the fingers at this many rad/s.
const CLOSING: f64 = 1.2;
const OPENING: f64 = -0.5;
const FREE_SPEED: f64 = 2.0;

/// What a gripper is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GripperSettings {
    /// Its node id.
    pub node: u8,
    /// Its registers.
    pub motor: Motor,
    /// The least torque that holds a part, in N m. Its sign is the direction of closing.
    pub grip: f64,
    /// Whether frames are CAN FD.
    pub fd: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gripper {
    settings: GripperSettings,
    target: Option<Target>,
    position: i32,
    gripping: bool,
}

impl Gripper {
    pub fn new(settings: GripperSettings) -> Self {
        Self { settings, target: None, position: 0, gripping: false }
    }

    pub fn owns(&self, frame: &Frame) -> bool {
        Order::parse(frame).is_some_and(|(node, _)| node == self.settings.node)
    }

    pub fn command(
        &mut self,
        frame: &Frame,
        permits: Permits,
        send: &mut impl FnMut(Side, Frame),
    ) -> Result<(), Denial> {
        let GripperSettings { node, motor, grip, fd } = self.settings;
        let (_, order) = Order::parse(frame).ok_or(Denial::Malformed { id: frame.id })?;
        let releases = match order {
            Order::Follow(target) => motor.torque_at_rest(&target, self.position) / grip < 1.0,
            Order::Disable => true,
            Order::Write(Register::MODE, mode) if mode == DriveMode::Mit.code() as u32 && self.gripping => {
                // A drive may forget its target when its mode is written.
                send(
                    Side::Planner,
                    Reply::Register(Register::MODE, mode, true).frame(node, motor.reply_id, fd),
                );
                send(Side::Drives, self.reminder());
                return Ok(());
            }
            Order::Write(Register::MODE, mode) if mode == DriveMode::Mit.code() as u32 => false,
            Order::Write(Register::MODE, mode) => return Err(Denial::GripperMode { node, mode }),
            Order::Write(register, _) => return Err(Denial::Register { node, register }),
            Order::SetZero | Order::Save => return Err(Denial::ForeignId { id: frame.id }),
            Order::Enable | Order::ClearError | Order::Poll | Order::Read(_) => false,
        };
        if releases && self.gripping && !permits.release {
            send(Side::Drives, self.reminder());
            return Err(Denial::Release { node });
        }
        self.gripping &= !releases;
        self.target = match order {
            Order::Follow(target) => Some(target),
            Order::Disable => None,
            _ => self.target,
        };
        send(Side::Drives, order.frame(node, fd));
        Ok(())
    }

    pub fn hear(&mut self, frame: &Frame) -> bool {
        let GripperSettings { node, motor, grip, .. } = self.settings;
        let Some((_, data)) = payload(frame).filter(|&(id, _)| id == motor.reply_id) else { return false };
        if let Some(Reply::State(Feedback { position, velocity, torque, .. })) = Reply::parse(node, data) {
            let [_, rad_per_s, newton_metres] = motor.units();
            let share = f64::from(torque) * newton_metres / grip;
            // It ends well below where it begins, so that easing off to the very edge frees nothing.
            let begins = share >= 1.0 && (f64::from(velocity) * rad_per_s).abs() < STILL;
            (self.position, self.gripping) = (position, begins || self.gripping && share >= 0.5);
        }
        true
    }

    pub fn grip_frames(&self, closed: bool) -> [Frame; 2] {
        let GripperSettings { node, motor, grip, fd } = self.settings;
        let torque = grip * if closed { CLOSING } else { OPENING };
        let (effort, kd) =
            ((torque / motor.units()[2]).round() as i16, (grip.abs() / FREE_SPEED / KD_PER_COUNT) as u16);
        [Order::Enable, Order::Follow(Target { effort, kd, ..Target::default() })]
            .map(|order| order.frame(node, fd))
    }

    /// Its last target again, which feeds its timeout and brings its state.
    pub fn reminder(&self) -> Frame {
        self.target.map_or(Order::Poll, Order::Follow).frame(self.settings.node, self.settings.fd)
    }
}
