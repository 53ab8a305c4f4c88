//! A simulated gripper or I/O node on the drives' bus. A gripper always finds a part between its fingers.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{AbortCode, IoSettings, NmtCommand, Object, SdoReply, SdoRequest, Value};
use armwarden_canbridge::family::AccessorySettings;
use armwarden_canbridge::mit::GripperSettings;

use crate::drives::{Drive, Measurement, Task, mit};

/// The first output PDO and the heartbeat, less the node id.
const OUTPUTS: u32 = 0x200;
const HEARTBEAT: u16 = 0x700;
const SDO_REQUEST: u32 = 0x600;
/// The mapping of that PDO, and the bytes of outputs that it maps (CiA 401).
const MAPPING: u16 = 0x1600;
const OUTPUT_BYTES: u16 = 0x6200;
/// How far from zero the fingers meet the part, and where they start, in rad against the direction of closing.
const PART: f64 = 0.3;
const OPEN: f64 = 1.0;
/// The speed that the fingers reach for each N m, in rad/s.
const MOBILITY: f64 = 2.0;

pub(crate) enum Accessory {
    /// With the outputs that it holds.
    Outputs(IoSettings, u64),
    Fingers {
        settings: GripperSettings,
        drive: Box<Drive>,
        opening: f64,
        effort: f64,
    },
}

impl Accessory {
    pub fn new(settings: &AccessorySettings) -> Self {
        match settings {
            AccessorySettings::Canopen(settings) => Self::Outputs(settings.clone(), 0),
            &AccessorySettings::Mit(settings) => {
                let drive = Drive::Mit(mit::Drive::new(settings.node, settings.motor)).into();
                Self::Fingers { settings, drive, opening: OPEN, effort: 0.0 }
            }
        }
    }

    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        let (IoSettings { node, .. }, outputs) = match self {
            Self::Fingers { drive, .. } => return drive.handle_frame(frame, send),
            Self::Outputs(settings, outputs) => (&*settings, outputs),
        };
        if frame.id == OUTPUTS + u32::from(*node) {
            *outputs = frame.data.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        }
        if frame.id == SDO_REQUEST + u32::from(*node)
            && let Some(request) =
                frame.data.as_slice().try_into().ok().and_then(|it| SdoRequest::parse(it).ok())
        {
            send(answer(request, *outputs).frame(*node));
        }
        let command =
            NmtCommand::parse(&frame.data).filter(|&(_, to)| frame.id == 0 && [0, *node].contains(&to));
        if let Some((command @ (NmtCommand::Stop | NmtCommand::ResetNode), _)) = command {
            *outputs = 0;
            (command == NmtCommand::ResetNode).then(|| send(Frame::new(HEARTBEAT + u16::from(*node), &[0])));
        }
    }

    pub fn advance(&mut self, dt: Duration) {
        let Self::Fingers { settings, drive, opening, effort } = self else { return };
        let ([rad, rad_per_s, newton_metres], closing, before) =
            (settings.motor.units(), settings.grip.signum(), *opening);
        let position = |opening: f64| (-closing * opening / rad) as i32;
        let torque = |opening| match drive.demand().task {
            Task::Follow(_, target) => settings.motor.torque_at_rest(&target, position(opening)),
            _ => 0.0,
        };
        *opening = (before - closing * torque(before) * MOBILITY * dt.as_secs_f64()).max(PART);
        *effort = torque(*opening);
        let velocity = (closing * (before - *opening) / dt.as_secs_f64() / rad_per_s) as i32;
        let measurement =
            Measurement { position: position(*opening), velocity, torque: (*effort / newton_metres) as i16 };
        drive.advance(dt, measurement, &mut drop);
    }

    pub fn grips(&self) -> bool {
        match *self {
            Self::Outputs(IoSettings { grip, .. }, outputs) => {
                grip.is_some_and(|(mask, value)| outputs & mask == value)
            }
            Self::Fingers { settings, opening, effort, .. } => {
                opening == PART && effort / settings.grip >= 1.0
            }
        }
    }
}

/// The reply of an I/O node that holds these `outputs`. It takes any write, to no effect.
fn answer(request: SdoRequest, outputs: u64) -> SdoReply {
    match request {
        SdoRequest::Read(object @ Object { index: MAPPING, sub: sub @ 1..=8 }) => {
            SdoReply::Value(object, (u32::from(OUTPUT_BYTES) << 16 | u32::from(sub) << 8 | 8).into())
        }
        SdoRequest::Read(object @ Object { index: OUTPUT_BYTES, sub: sub @ 1..=8 }) => {
            SdoReply::Value(object, Value::from(outputs.to_le_bytes()[usize::from(sub) - 1]))
        }
        SdoRequest::Write(object, _) => SdoReply::Written(object),
        _ => request.refusal(AbortCode::NO_OBJECT),
    }
}
