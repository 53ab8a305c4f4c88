//! A simulated I/O node (CiA 401) with eight bytes of inputs and of outputs, and its default mapping.

use std::collections::BTreeMap;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{AbortCode, NmtCommand, Object, SdoReply, SdoRequest, Value};

/// Identifiers, less the node id.
const SYNC: u32 = 0x080;
const TPDO1: u16 = 0x180;
const RPDO1: u16 = 0x200;
const SDO_REQUEST: u32 = 0x600;
const HEARTBEAT: u32 = 0x700;

const HEARTBEAT_CONSUMER: (u16, u8) = (0x1016, 1);
const TRANSMISSION_TYPE: (u16, u8) = (0x1800, 2);
const INPUT_POLARITY: u16 = 0x6002;
const ERROR_MODE: u16 = 0x6206;
const ERROR_VALUE: u16 = 0x6207;

pub(crate) struct IoNode {
    pub node: u8,
    /// The levels at its terminals.
    pub inputs: u64,
    pub outputs: u64,
    /// Its cable is cut.
    pub is_cut_off: bool,
    is_operational: bool,
    objects: BTreeMap<(u16, u8), Value>,
    /// Since the heartbeat that it watches, once one has come.
    silence: Option<Duration>,
}

impl IoNode {
    /// As an earlier master might have left it: with inverted inputs, and outputs that hold on an error.
    pub fn new(node: u8) -> Self {
        let mut objects = BTreeMap::from([
            (HEARTBEAT_CONSUMER, 0_u32.into()),
            ((0x1400, 1), u32::from(RPDO1 + u16::from(node)).into()),
            ((0x1600, 0), 8_u8.into()),
            ((0x1800, 1), u32::from(TPDO1 + u16::from(node)).into()),
            (TRANSMISSION_TYPE, 255_u8.into()),
        ]);
        for sub in 1..=8 {
            let entry = |array: u32| (array << 16 | u32::from(sub) << 8 | 8).into();
            objects.extend([((0x1600, sub), entry(0x6200)), ((0x1A00, sub), entry(0x6000))]);
            let bytes = [(INPUT_POLARITY, u8::MAX), (ERROR_MODE, 0), (ERROR_VALUE, u8::MAX)];
            objects.extend(bytes.map(|(array, value)| ((array, sub), value.into())));
        }
        Self { node, inputs: 0, outputs: 0, is_cut_off: false, is_operational: false, objects, silence: None }
    }

    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        let (node, watched) = (u16::from(self.node), self.objects[&HEARTBEAT_CONSUMER].bits() >> 16);
        match frame.id {
            _ if self.is_cut_off => {}
            0 => {
                let command = NmtCommand::parse(&frame.data).filter(|(_, to)| [0, self.node].contains(to));
                if command.is_some_and(|it| it.0 == NmtCommand::Stop) {
                    self.fail();
                }
                self.is_operational = command.map_or(self.is_operational, |it| it.0 == NmtCommand::Start);
            }
            SYNC if self.is_operational && self.objects[&TRANSMISSION_TYPE].bits() == 1 => {
                send(Frame::new(TPDO1 + node, &(self.inputs ^ self.array(INPUT_POLARITY)).to_le_bytes()));
            }
            id if id == u32::from(RPDO1 + node) && self.is_operational => {
                self.outputs = frame.data.as_slice().try_into().map_or(self.outputs, u64::from_le_bytes);
            }
            id if id == SDO_REQUEST + u32::from(node) => {
                let request = frame.data.as_slice().try_into().ok().and_then(|it| SdoRequest::parse(it).ok());
                request.into_iter().for_each(|request| send(self.serve(request).frame(self.node)));
            }
            id if id == HEARTBEAT + watched => self.silence = Some(Duration::ZERO),
            _ => {}
        }
    }

    pub fn advance(&mut self, dt: Duration) {
        let timeout = Duration::from_millis((self.objects[&HEARTBEAT_CONSUMER].bits() & 0xFFFF).into());
        self.silence = self.silence.map(|silence| silence + dt);
        if self.silence.take_if(|silence| *silence > timeout).is_some() {
            self.fail();
        }
    }

    fn fail(&mut self) {
        let mode = self.array(ERROR_MODE);
        (self.outputs, self.is_operational) = (self.outputs & !mode | self.array(ERROR_VALUE) & mode, false);
    }

    fn serve(&mut self, request: SdoRequest) -> SdoReply {
        let key = |Object { index, sub }| (index, sub);
        match request {
            SdoRequest::Read(object) if self.objects.contains_key(&key(object)) => {
                SdoReply::Value(object, self.objects[&key(object)])
            }
            SdoRequest::Write(object, value) if self.objects.contains_key(&key(object)) => {
                self.objects.insert(key(object), value);
                SdoReply::Written(object)
            }
            _ => request.refusal(AbortCode::NO_OBJECT),
        }
    }

    fn array(&self, index: u16) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|byte| self.objects[&(index, byte as u8 + 1)].bits() as u8))
    }
}
