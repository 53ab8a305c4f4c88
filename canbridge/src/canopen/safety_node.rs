//! The master of an I/O node (CiA 401) that carries safety inputs or outputs. Only the supervisor speaks to it.
//!
//! It keeps the node's default mapping. The inputs answer each SYNC in TPDO1, so their age shows whether they still come.
//! The outputs go in RPDO1, and the node drops them by itself when the supervisor's heartbeat ends.

use serde::{Deserialize, Serialize};

use super::master::watchdog_ms;
use super::nmt::{self, NmtCommand};
use super::object::{self, Object};
use super::step::Step;
use super::{Direction, Entry, SdoReply, SdoRequest, Slot, id, pdo};
use crate::family::{BootFault, Expected, Settings, Timeouts};
use crate::{Frame, FrameKind};

/// The arrays of CiA 401 that have one entry for each byte of inputs or outputs.
const READ_INPUT: u16 = 0x6000;
const INPUT_POLARITY: u16 = 0x6002;
const WRITE_OUTPUT: u16 = 0x6200;
const OUTPUT_POLARITY: u16 = 0x6202;
const ERROR_MODE: u16 = 0x6206;
const ERROR_VALUE: u16 = 0x6207;
/// The records of CiA 301 that set up the first PDO of each direction.
const RPDO_PARAMETERS: u16 = 0x1400;
const RPDO_MAPPING: u16 = 0x1600;
const TPDO_PARAMETERS: u16 = 0x1800;
const TPDO_MAPPING: u16 = 0x1A00;
/// What the node does when a heartbeat is lost. At 0 it leaves operation.
const COMMUNICATION_ERROR: Object = Object::new(0x1029, 1);
const EVERY_SYNC: u8 = 1;

/// Why such a node is not ready. Its master keeps trying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum SafetyNodeFault {
    /// A request went unanswered.
    #[error("it does not answer; check its power, cable, node id and bit rate")]
    NoAnswer,
    /// An entry of its mapping is not the default one.
    #[error(
        "object {0} does not map that byte of its digital inputs or outputs (6000, 6200); check the cell's `bits`, or \
         restore the node's default mapping"
    )]
    Mapping(Object),
    /// It has outputs, and could not notice the supervisor's death.
    #[error(
        "it has no heartbeat consumer (object 1016), so its outputs would stay on if the supervisor died"
    )]
    NoWatchdog,
    /// It does not take a value that is needed.
    #[error("it does not take the value that object {0} needs; look that up in its manual")]
    Refused(Object),
    /// It took its configuration, and does not report.
    #[error("it is set up, but its inputs do not answer the SYNC")]
    NoInputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    /// It is booted after these cycles.
    Waiting(u32),
    /// The exchange with this number is under way.
    Booting(usize),
    Operational,
}

/// One node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SafetyNode {
    node: u8,
    /// The bits that the cell uses, in the order of the PDOs.
    used_inputs: u64,
    used_outputs: u64,
    /// The entry for its heartbeat consumer.
    watchdog: u32,
    timeouts: Timeouts,
    phase: Phase,
    /// The cycles since its last reply, or in operation since its last inputs.
    silence: u32,
    inputs: Option<u64>,
    /// The length of its RPDO1, which may map more than is used.
    output_bytes: u8,
    fault: Option<SafetyNodeFault>,
}

impl SafetyNode {
    /// For the `node` with these bits in use, on the bus of drives with these `settings`.
    pub fn new(settings: &Settings, node: u8, used_inputs: u64, used_outputs: u64) -> Self {
        Self {
            node,
            used_inputs,
            used_outputs,
            watchdog: u32::from(settings.own_node) << 16 | watchdog_ms(settings),
            timeouts: Timeouts::new(settings.cycle),
            phase: Phase::Waiting(0),
            silence: 0,
            inputs: None,
            output_bytes: 0,
            fault: None,
        }
    }

    /// Its node id.
    pub fn node(&self) -> u8 {
        self.node
    }

    /// Its inputs, unless more than so many SYNCs have gone unanswered.
    pub fn inputs(&self, timeout: u32) -> Option<u64> {
        self.inputs.filter(|_| self.silence <= timeout)
    }

    /// Whether it is in operation, and any inputs have come.
    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Operational
            && (self.inputs(self.timeouts.reply).is_some() || self.used_inputs == 0)
    }

    /// Why it is not ready, if that is known.
    pub fn fault(&self) -> Option<SafetyNodeFault> {
        self.fault
    }

    /// Whether it might obey `frame`, which another device has sent.
    pub fn is_commanded_by(&self, frame: &Frame) -> bool {
        super::master::is_command(frame, [self.node].into_iter())
    }

    /// Takes a frame from the drives' bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        let ours = id::standard(frame, FrameKind::Data).map(id::split).filter(|&(_, node)| node == self.node);
        let (Some((service, _)), data) = (ours, frame.data.as_slice()) else { return };
        match (service, self.phase) {
            (id::HEARTBEAT, _) if nmt::is_boot_up(data) => self.give_up(None, 0),
            (id::EMCY, Phase::Operational)
                if super::emcy::parse(data) == Some(super::emcy::HEARTBEAT_LOST) =>
            {
                self.give_up(None, 0);
            }
            (id::TPDO1, Phase::Operational)
                if bytes(self.used_inputs).all(|(sub, _)| data.len() >= sub.into()) =>
            {
                let bits = data.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                (self.inputs, self.silence, self.fault) = (Some(bits), 0, None);
            }
            (id::SDO_REPLY, Phase::Operational) if self.used_inputs == 0 => self.silence = 0,
            (id::SDO_REPLY, Phase::Booting(number)) => {
                if let Some(reply) = data.try_into().ok().and_then(SdoReply::parse) {
                    self.handle_reply(number, reply, send);
                }
            }
            _ => {}
        }
    }

    /// Ends a cycle, whose SYNC has been sent, with these `outputs`.
    pub fn cycle(&mut self, outputs: u64, send: &mut impl FnMut(Frame)) {
        self.silence = self.silence.saturating_add(1);
        let is_overdue = self.silence > self.timeouts.retry;
        match self.phase {
            Phase::Waiting(0) => {
                // Our heartbeat goes on, and a node that is merely pre-operational would keep its outputs.
                send(NmtCommand::Stop.frame(self.node));
                send(NmtCommand::EnterPreOperational.frame(self.node));
                self.begin_step(0, send);
            }
            Phase::Waiting(cycles) => self.phase = Phase::Waiting(cycles - 1),
            Phase::Booting(_) if is_overdue => self.give_up(Some(SafetyNodeFault::NoAnswer), 0),
            // A node that has left operation, as it does after a stall of ours, stops answering.
            Phase::Operational if is_overdue && self.used_inputs != 0 => {
                self.give_up(Some(SafetyNodeFault::NoInputs), 0);
            }
            Phase::Operational if is_overdue => self.give_up(Some(SafetyNodeFault::NoAnswer), 0),
            Phase::Operational => self.operate(outputs, send),
            // It may have dropped a request that came as it changed its state.
            Phase::Booting(number) if self.silence == self.timeouts.reply => {
                self.steps().nth(number).into_iter().for_each(|step| send(step.request().frame(self.node)));
            }
            Phase::Booting(_) => {}
        }
    }

    fn operate(&self, outputs: u64, send: &mut impl FnMut(Frame)) {
        if self.used_outputs != 0 {
            let data = &outputs.to_le_bytes()[..self.output_bytes.min(8).into()];
            send(Frame::new(id::of(id::RPDO1, self.node), data));
        }
        // One without inputs shows neither that it is there nor that it has left operation.
        if self.used_inputs == 0 && self.silence == self.timeouts.retry / 2 {
            send(NmtCommand::Start.frame(self.node));
            send(SdoRequest::Read(object::ERROR_REGISTER).frame(self.node));
        }
    }

    fn give_up(&mut self, fault: Option<SafetyNodeFault>, cycles: u32) {
        (self.phase, self.inputs, self.fault) = (Phase::Waiting(cycles), None, fault.or(self.fault));
    }

    fn begin_step(&mut self, number: usize, send: &mut impl FnMut(Frame)) {
        let request = self.steps().nth(number).map(Step::request);
        send(request.map_or(NmtCommand::Start.frame(self.node), |request| request.frame(self.node)));
        (self.phase, self.silence) = (request.map_or(Phase::Operational, |_| Phase::Booting(number)), 0);
        // A node without inputs has no more to show.
        self.fault = self.fault.filter(|_| request.is_some() || self.used_inputs != 0);
    }

    fn handle_reply(&mut self, number: usize, reply: SdoReply, send: &mut impl FnMut(Frame)) {
        let Some(step) = self.steps().nth(number).filter(|it| it.request().is_answered_by(reply)) else {
            return;
        };
        let mut verdict = step.check(reply);
        if let SdoReply::Value(object @ Object { index: RPDO_MAPPING, sub: 0 }, count) = reply {
            self.output_bytes = count.bits() as u8;
            if bytes(self.used_outputs).any(|(sub, _)| sub > self.output_bytes) {
                verdict = Err(BootFault::Unexpected { object, expected: 0, read: count.bits() });
            }
        }
        let fault = match (verdict, step.request()) {
            (Ok(()), _) => return self.begin_step(number + 1, send),
            (_, SdoRequest::Read(object @ Object { index: RPDO_MAPPING | TPDO_MAPPING, .. })) => {
                SafetyNodeFault::Mapping(object)
            }
            (Err(BootFault::Refused { code, .. }), SdoRequest::Write(object::HEARTBEAT_CONSUMER, _))
                if code.is_missing() =>
            {
                SafetyNodeFault::NoWatchdog
            }
            _ => SafetyNodeFault::Refused(step.object),
        };
        self.give_up(Some(fault), self.timeouts.retry);
    }

    /// Every exchange of the boot, in order. Where the node lacks an optional object, it behaves as we would set that.
    fn steps(&self) -> impl Iterator<Item = Step> + use<> {
        let expect =
            |index, sub, value, mask| Step::expect(Expected { object: Object::new(index, sub), value, mask });
        let maps = move |mapping, array, sub| {
            expect(mapping, sub, Entry::new(Object::new(array, sub), 8).0, u32::MAX)
        };
        let set = |index, sub, value: u8| Step::write(Object::new(index, sub), value).optional().verified();
        let (tpdo, rpdo) =
            (Slot(Direction::Transmit, 0).cob_id(self.node), u32::from(id::of(id::RPDO1, self.node)));

        let cob_id = |value: u32| Step::write(Object::new(TPDO_PARAMETERS, 1), value).optional();
        let transmission = Step::write(Object::new(TPDO_PARAMETERS, 2), EVERY_SYNC).verified();
        let synchronous = [cob_id(tpdo | pdo::OFF)].into_iter().chain(transmission).chain([cob_id(tpdo)]);
        let inputs = bytes(self.used_inputs).flat_map(move |(sub, _)| {
            [maps(TPDO_MAPPING, READ_INPUT, sub)].into_iter().chain(set(INPUT_POLARITY, sub, 0))
        });

        let watchdog = (Step::write(object::HEARTBEAT_CONSUMER, self.watchdog).verified().into_iter())
            .chain(set(COMMUNICATION_ERROR.index, COMMUNICATION_ERROR.sub, 0))
            .chain([expect(RPDO_PARAMETERS, 1, rpdo, !pdo::NO_REMOTE), expect(RPDO_MAPPING, 0, 0, 0)]);
        let outputs = bytes(self.used_outputs).flat_map(move |(sub, used)| {
            // Some nodes take only the bits that they have, and in others all are fixed at 1.
            let mode = Step::write(Object::new(ERROR_MODE, sub), used).optional();
            let falls =
                [set(OUTPUT_POLARITY, sub, 0), [mode, mode.read_back(used.into())], set(ERROR_VALUE, sub, 0)];
            [maps(RPDO_MAPPING, WRITE_OUTPUT, sub)].into_iter().chain(falls.into_iter().flatten())
        });

        let [has_inputs, has_outputs] = [self.used_inputs != 0, self.used_outputs != 0];
        (inputs.chain(synchronous).filter(move |_| has_inputs))
            .chain(watchdog.chain(outputs).filter(move |_| has_outputs))
    }
}

/// The bytes of a PDO up to the last that has any of these `bits`: each one's subindex, and its bits.
fn bytes(bits: u64) -> impl Iterator<Item = (u8, u8)> {
    (1..).zip(bits.to_le_bytes()).take((u64::BITS - bits.leading_zeros()).div_ceil(8) as usize)
}
