//! The inputs and outputs of one cycle, laid out as `schemas/Cycle.msg` says.

use std::io;
use std::time::Duration;

use armwarden_canbridge::{Frame, FrameKind};
use armwarden_supervisor::{Input, Output};
use bytes::{Buf, BufMut};

use crate::container::{get_counted, put_counted};
use crate::error::invalid;
use crate::format::{nanoseconds, pack, unpack};

const FROM_PLANNER: u8 = 0;
const FROM_DRIVES: u8 = 1;
const TO_PLANNER: u8 = 2;
const TO_DRIVES: u8 = 3;
const INPUT: u8 = 4;
const OUTPUT: u8 = 5;

const FRAME_KINDS: [FrameKind; 4] = [FrameKind::Data, FrameKind::Remote, FrameKind::Fd, FrameKind::Error];
const EXTENDED: u8 = 0x80;

/// Only a flood makes a cycle this long. It goes on in another message, from its next input.
const FULL: u32 = 4096;
/// The most steps that are read from one message.
const MAX_STEPS: u32 = 2 * FULL;

/// One thing that went into the core or came out.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// It was given this.
    Input(Input),
    /// It answered the last input with this.
    Output(Output),
    /// An input or output that only another release understands.
    Unknown,
}

/// A message that is being filled.
#[derive(Default)]
pub(crate) struct Steps {
    bytes: Vec<u8>,
    count: u32,
    latest: Duration,
}

impl Steps {
    pub fn input(&mut self, now: Duration, input: &Input) -> io::Result<()> {
        match input {
            Input::Planner(frame) => self.frame(now, FROM_PLANNER, frame),
            Input::Drives(frame) => self.frame(now, FROM_DRIVES, frame),
            other => self.put(now, INPUT, 0, 0, &pack(other)?),
        }
        Ok(())
    }

    pub fn output(&mut self, output: &Output) -> io::Result<()> {
        match output {
            Output::Planner(frame) => self.frame(self.latest, TO_PLANNER, frame),
            Output::Drives(frame) => self.frame(self.latest, TO_DRIVES, frame),
            other => self.put(self.latest, OUTPUT, 0, 0, &pack(other)?),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count >= FULL
    }

    /// The message so far. The next step starts another.
    pub fn take(&mut self) -> Vec<u8> {
        let message = [&self.count.to_le_bytes(), &self.bytes[..]].concat();
        self.bytes.clear();
        (self.count, self.latest) = (0, Duration::ZERO);
        message
    }

    fn frame(&mut self, now: Duration, kind: u8, frame: &Frame) {
        let code = FRAME_KINDS.iter().take_while(|&&known| known != frame.kind).count() as u8;
        self.put(now, kind, code | if frame.extended { EXTENDED } else { 0 }, frame.id, &frame.data);
    }

    fn put(&mut self, now: Duration, kind: u8, flags: u8, id: u32, data: &[u8]) {
        self.bytes.put_u64_le(nanoseconds(now).wrapping_sub(nanoseconds(self.latest)));
        self.bytes.put_slice(&[kind, flags]);
        self.bytes.put_u32_le(id);
        put_counted(&mut self.bytes, data);
        (self.count, self.latest) = (self.count + 1, now);
    }
}

/// Append the steps of `message`, each with its time.
pub(crate) fn decode(mut message: &[u8], steps: &mut Vec<(Duration, Step)>) -> io::Result<()> {
    let count = message.try_get_u32_le()?;
    if count > MAX_STEPS {
        return Err(invalid(format!("a cycle claims {count} steps, and the limit is {MAX_STEPS}")));
    }
    let mut time = 0_u64;
    for _ in 0..count {
        time = time.wrapping_add(message.try_get_u64_le()?);
        let (kind, flags, id) = (message.try_get_u8()?, message.try_get_u8()?, message.try_get_u32_le()?);
        let data = get_counted(&mut message)?;
        let frame = || {
            let kind = *FRAME_KINDS.get(usize::from(flags & !EXTENDED))?;
            Some(Frame { id, extended: flags & EXTENDED != 0, kind, data: data.try_into().ok()? })
        };
        let step = match kind {
            FROM_PLANNER => frame().map(Input::Planner).map(Step::Input),
            FROM_DRIVES => frame().map(Input::Drives).map(Step::Input),
            TO_PLANNER => frame().map(Output::Planner).map(Step::Output),
            TO_DRIVES => frame().map(Output::Drives).map(Step::Output),
            INPUT => unpack(data).ok().map(Step::Input),
            OUTPUT => unpack(data).ok().map(Step::Output),
            _ => None,
        };
        steps.push((Duration::from_nanos(time), step.unwrap_or(Step::Unknown)));
    }
    Ok(())
}
