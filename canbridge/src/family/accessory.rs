//! A gripper or an I/O node on the drives' bus, which the planner reaches by an allow-list.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::Denial;
use crate::{Frame, canopen, mit};

/// The frames that the planner may send to one accessory in a cycle while the arm rests, as a master's boot needs.
const FRAMES_AT_REST: u8 = 16;

/// One of the supervisor's two buses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Side {
    Planner,
    Drives,
}

/// What an accessory is, and what of it the planner may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum AccessorySettings {
    Canopen(canopen::IoSettings),
    Mit(mit::GripperSettings),
}

/// What the arm's state allows an accessory just now.
#[derive(Clone, Copy, Debug)]
pub struct Permits {
    /// To let go of a part.
    pub release: bool,
    /// To have a listed object written: no drive has torque.
    pub writes: bool,
}

/// What a planner that has no bus may ask of an accessory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AccessoryOrder {
    /// Close the gripper, or open it.
    Grip(bool),
    /// Send this data in the RPDO with this number, from 1 to 4.
    Output(usize, ArrayVec<u8, 8>),
}

impl AccessorySettings {
    /// Whether it can hold a part.
    pub fn is_gripper(&self) -> bool {
        !matches!(self, Self::Canopen(settings) if settings.grip.is_none())
    }

    /// The frames that it may be sent in a cycle, on average, while the arm moves. Each may get an answer.
    pub fn frames_per_cycle(&self) -> u8 {
        match self {
            Self::Canopen(settings) => {
                settings.outputs.iter().filter(|&&bytes| bytes > 0).count().max(1) as u8
            }
            Self::Mit(_) => 2,
        }
    }

    /// Whether `frame` is for this accessory, or from it.
    pub fn concerns(&self, frame: &Frame) -> bool {
        let mut device = Accessory::new(self).device;
        device.owns(frame) || device.hear(frame)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Device {
    Canopen(canopen::IoNode),
    Mit(mit::Gripper),
}

impl Device {
    fn owns(&self, frame: &Frame) -> bool {
        either!(self, device => device.owns(frame))
    }

    fn command(
        &mut self,
        frame: &Frame,
        permits: Permits,
        send: &mut impl FnMut(Side, Frame),
    ) -> Result<(), Denial> {
        either!(self, device => device.command(frame, permits, send))
    }

    fn hear(&mut self, frame: &Frame) -> bool {
        either!(self, device => device.hear(frame))
    }
}

/// It never releases a grip by itself, so a grip lasts through any stop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accessory {
    device: Device,
    frames_per_cycle: u8,
    /// How many more frames it may be sent, and whether the planner has sent one in this cycle.
    allowance: u8,
    was_addressed: bool,
}

impl Accessory {
    /// A gripper may have been left gripping, and is asked.
    pub fn new(settings: &AccessorySettings) -> Self {
        let device = match settings {
            AccessorySettings::Canopen(settings) => Device::Canopen(canopen::IoNode::new(settings.clone())),
            AccessorySettings::Mit(settings) => Device::Mit(mit::Gripper::new(*settings)),
        };
        Self {
            device,
            frames_per_cycle: settings.frames_per_cycle(),
            allowance: FRAMES_AT_REST,
            was_addressed: false,
        }
    }

    /// Takes a frame from the planner's bus, and says what became of it; `None` if it is not for this accessory.
    pub fn command(
        &mut self,
        frame: &Frame,
        permits: impl FnOnce() -> Permits,
        send: &mut impl FnMut(Side, Frame),
    ) -> Option<Result<(), Denial>> {
        self.device.owns(frame).then(|| {
            self.allowance = self.allowance.checked_sub(1).ok_or(Denial::Flood { id: frame.id })?;
            self.was_addressed = true;
            self.device.command(frame, permits(), send)
        })
    }

    /// The frames with which a master would give this `order`, to be taken as [`command`](Self::command)s. The first
    /// makes the device ready. None if it is not of that kind.
    pub fn frames(&self, order: &AccessoryOrder) -> Option<[Frame; 2]> {
        match (&self.device, order) {
            (Device::Canopen(node), &AccessoryOrder::Grip(closed)) => node.grip_frames(closed),
            (Device::Canopen(node), AccessoryOrder::Output(rpdo, data)) => node.output_frames(*rpdo, data),
            (Device::Mit(gripper), &AccessoryOrder::Grip(closed)) => Some(gripper.grip_frames(closed)),
            (Device::Mit(_), AccessoryOrder::Output(..)) => None,
        }
    }

    /// Takes a frame from the drives' bus, and tells whether it is this accessory's, for the planner to hear.
    pub fn hear(&mut self, frame: &Frame) -> bool {
        self.device.hear(frame)
    }

    /// Ends a cycle. What it sends is for the drives' bus.
    pub fn cycle(&mut self, arm_rests: bool, send: &mut impl FnMut(Frame)) {
        // Jitter may bring the frames of two cycles in one.
        let refilled = (self.allowance + self.frames_per_cycle).min(2 * self.frames_per_cycle + 1);
        self.allowance = if arm_rests { FRAMES_AT_REST } else { refilled };
        let was_addressed = std::mem::take(&mut self.was_addressed);
        match &mut self.device {
            Device::Canopen(node) => node.cycle(send),
            Device::Mit(gripper) if !was_addressed => send(gripper.reminder()),
            Device::Mit(_) => {}
        }
    }
}
