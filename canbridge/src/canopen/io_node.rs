//! A CANopen node that is no joint: a gripper, or a block of inputs and outputs.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::nmt::{self, NmtState};
use super::object::{self, Object};
use super::output_reader::OutputReader;
use super::{NmtCommand, SdoReply, SdoRequest, id, is_from_node, may_allow_write};
use crate::family::{Denial, MAX_LISTED, Permits, Side};
use crate::{Frame, FrameKind};

const RPDOS: [u16; 4] = [id::RPDO1, id::RPDO2, id::RPDO3, id::RPDO4];

/// What the planner may use of a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IoSettings {
    /// Its node id.
    pub node: u8,
    /// The bytes of each RPDO that is allowed; 0 for one that is not.
    pub outputs: [u8; 4],
    /// The bits of RPDO1 that work a gripper, and their value while it grips.
    pub grip: Option<(u64, u64)>,
    /// The objects that may be written, if [`may_allow_write`] agrees.
    pub allow_writes: ArrayVec<Object, MAX_LISTED>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IoNode {
    settings: IoSettings,
    gripping: bool,
    /// What was last sent in RPDO1, so that a grip leaves its other outputs as they are.
    #[serde(default)]
    outputs: u64,
    /// Until a gripper's outputs are known, it is taken to grip.
    #[serde(default)]
    reader: Option<OutputReader>,
    /// Its outputs are still those of power-on, so no master has set it up.
    #[serde(default)]
    is_fresh: bool,
}

impl IoNode {
    pub fn new(settings: IoSettings) -> Self {
        let reader = settings.grip.map(|_| OutputReader::new(settings.outputs[0]));
        Self { gripping: reader.is_some(), settings, outputs: 0, reader, is_fresh: false }
    }

    fn grips_with(&self, outputs: u64) -> bool {
        self.settings.grip.is_some_and(|(mask, value)| outputs & mask == value)
    }

    fn set_outputs(&mut self, outputs: u64) {
        (self.gripping, self.outputs) = (self.grips_with(outputs), outputs);
        (self.reader, self.is_fresh) = (None, false);
    }

    /// It holds these `outputs`, and not by a command that we passed on.
    fn find_outputs(&mut self, outputs: u64) {
        self.set_outputs(outputs);
        self.is_fresh = outputs == 0;
    }

    pub fn cycle(&mut self, send: &mut impl FnMut(Frame)) {
        if let Some(request) = self.reader.as_mut().and_then(OutputReader::cycle) {
            send(request.frame(self.settings.node));
        }
    }

    pub fn owns(&self, frame: &Frame) -> bool {
        match id::standard(frame, FrameKind::Data).map(id::split) {
            Some((id::NMT, 0)) => {
                NmtCommand::parse(&frame.data).is_some_and(|(_, to)| nmt::addresses(to, self.settings.node))
            }
            Some((service, node)) => {
                node == self.settings.node && (service == id::SDO_REQUEST || RPDOS.contains(&service))
            }
            None => *frame == nmt::guard_request(self.settings.node),
        }
    }

    pub fn command(
        &mut self,
        frame: &Frame,
        permits: Permits,
        send: &mut impl FnMut(Side, Frame),
    ) -> Result<(), Denial> {
        let (node, data, malformed) =
            (self.settings.node, frame.data.as_slice(), Denial::Malformed { id: frame.id });
        let (service, _) = id::split(frame.id as u16);
        match service {
            id::HEARTBEAT => send(Side::Drives, nmt::guard_request(node)),
            // A node that stops or restarts drops its outputs. A master means no release by that, wherever the arm is.
            id::NMT => match NmtCommand::parse(data).ok_or(malformed)?.0 {
                command if command == NmtCommand::Start || !self.gripping => {
                    send(Side::Drives, command.frame(node));
                    if command == NmtCommand::ResetNode {
                        self.find_outputs(0);
                    }
                }
                NmtCommand::ResetNode | NmtCommand::ResetCommunication => {
                    send(Side::Planner, NmtState::Initialising.heartbeat(node));
                }
                _ => {}
            },
            id::SDO_REQUEST => return self.serve(data.try_into().map_err(|_| malformed)?, permits, send),
            _ => {
                let size = RPDOS
                    .iter()
                    .zip(self.settings.outputs)
                    .find(|(rpdo, _)| **rpdo == service)
                    .map_or(0, |it| it.1);
                if size == 0 {
                    return Err(Denial::ForeignId { id: frame.id });
                }
                let data = data.get(..size.into()).ok_or(malformed)?;
                if service == id::RPDO1 {
                    let outputs = data.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    if self.gripping && !self.grips_with(outputs) && !permits.release {
                        return Err(Denial::Release { node });
                    }
                    self.set_outputs(outputs);
                }
                send(Side::Drives, Frame::new(id::of(service, node), data));
            }
        }
        Ok(())
    }

    /// It opens with each of the gripper's bits the other way.
    pub fn grip_frames(&self, closed: bool) -> Option<[Frame; 2]> {
        let (mask, value) = self.settings.grip?;
        let outputs = self.outputs & !mask | mask & if closed { value } else { !value };
        self.output_frames(1, outputs.to_le_bytes().get(..self.settings.outputs[0].into())?)
    }

    pub fn output_frames(&self, rpdo: usize, data: &[u8]) -> Option<[Frame; 2]> {
        let (node, service) = (self.settings.node, *RPDOS.get(rpdo.checked_sub(1)?)?);
        Some([NmtCommand::Start.frame(node), Frame::new(id::of(service, node), data)])
    }

    fn serve(
        &self,
        data: [u8; 8],
        permits: Permits,
        send: &mut impl FnMut(Side, Frame),
    ) -> Result<(), Denial> {
        let node = self.settings.node;
        let is_listed = |object| self.settings.allow_writes.contains(&object) && may_allow_write(object);
        let (object, denial) = match SdoRequest::parse(data) {
            Err(object) => (object, Denial::UnsupportedTransfer { node }),
            Ok(SdoRequest::Write(object, _)) if object != object::HEARTBEAT_PERIOD && !is_listed(object) => {
                (object, Denial::ObjectNotAllowed { node, object })
            }
            // It was not restarted, so it still has what the master's last boot gave it.
            Ok(SdoRequest::Write(object, _))
                if is_listed(object) && self.gripping && self.reader.is_none() && !self.is_fresh =>
            {
                send(Side::Planner, SdoReply::Written(object).frame(node));
                return Ok(());
            }
            Ok(SdoRequest::Write(object, _)) if is_listed(object) && !permits.writes => {
                (object, Denial::NotWhilePowered { node, object })
            }
            Ok(request) => {
                send(Side::Drives, request.frame(node));
                return Ok(());
            }
        };
        send(Side::Planner, SdoReply::Abort(object, denial.abort_code()).frame(node));
        Err(denial)
    }

    pub fn hear(&mut self, frame: &Frame) -> bool {
        if !is_from_node(frame, self.settings.node) {
            return false;
        }
        match (id::split(frame.id as u16).0, &mut self.reader) {
            // Any other boot-up may be the late answer to a reset that a grip has followed.
            (id::HEARTBEAT, Some(_)) if nmt::is_boot_up(&frame.data) => self.find_outputs(0),
            (id::SDO_REPLY, Some(reader)) => {
                let reply = frame.data.as_slice().try_into().ok().and_then(SdoReply::parse);
                let is_ours = reply.is_some_and(|reply| reader.handle_reply(reply));
                if let Some(outputs) = reader.outputs() {
                    self.find_outputs(outputs);
                }
                return !is_ours;
            }
            _ => {}
        }
        true
    }
}
