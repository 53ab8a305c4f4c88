//! The control thread's side of the recorder. It only copies into rings that exist already.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_supervisor::{Input, Output, Status, Supervisor, Variables};
use rtrb::{Consumer, Producer, RingBuffer};

/// How long the disk may stall: a seven-axis arm at 250 Hz fills these rings in 3 s. They are locked in memory.
const TOKENS: usize = 37_000;
const OTHERS: usize = 1 << 12;
const STATUSES: usize = 768;
/// Twice a packed state with a network planner's longest lead.
const STATE_BYTES: usize = 1 << 19;

/// What happened next. Nearly all is frames, so whatever is larger waits in a ring of its own.
#[derive(Clone)]
pub(crate) enum Token {
    /// A file starts at this time, with a packed state of this many bytes.
    Start(Duration, usize),
    FromPlanner(Duration, Frame),
    FromDrives(Duration, Frame),
    ToPlanner(Frame),
    ToDrives(Frame),
    /// The standby hands back, in this many of the packed bytes.
    HandBack(Duration, usize),
    /// The next of the other inputs.
    Input(Duration),
    /// The next of the other outputs.
    Output,
    /// A cycle ends, with the next of the statuses.
    End,
}

/// Takes a copy of all that goes through the core. It never allocates, blocks or panics.
///
/// When a ring is full it drops everything, until there is room to start a new file.
pub struct Tap {
    tokens: Producer<Token>,
    inputs: Producer<Input>,
    outputs: Producer<Output>,
    statuses: Producer<Status>,
    /// Packed, since a clone would allocate.
    states: Producer<u8>,
    packing: Box<[u8]>,
    wants_start: Arc<AtomicBool>,
    dropping: bool,
    now: Duration,
}

/// The other end of a [`Tap`].
pub struct Feed {
    pub(crate) tokens: Consumer<Token>,
    pub(crate) inputs: Consumer<Input>,
    pub(crate) outputs: Consumer<Output>,
    pub(crate) statuses: Consumer<Status>,
    states: Consumer<u8>,
    wants_start: Arc<AtomicBool>,
}

impl Tap {
    /// A tap whose first file starts with `supervisor` as it is now, at time zero.
    pub fn new(supervisor: &Supervisor) -> (Self, Feed) {
        let (to_tokens, tokens) = ring(TOKENS, &Token::End);
        let (to_inputs, inputs) = ring(OTHERS, &Input::Tick);
        let (to_outputs, outputs) = ring(OTHERS, &Output::Remember(Default::default()));
        let (to_statuses, statuses) = ring(STATUSES, &supervisor.status());
        let (to_states, states) = ring(STATE_BYTES, &0);
        let feed = Feed { tokens, inputs, outputs, statuses, states, wants_start: Arc::default() };
        let mut tap = Self {
            tokens: to_tokens,
            inputs: to_inputs,
            outputs: to_outputs,
            statuses: to_statuses,
            states: to_states,
            packing: vec![u8::MAX; STATE_BYTES].into(),
            wants_start: feed.wants_start.clone(),
            dropping: false,
            now: Duration::ZERO,
        };
        tap.start_file(supervisor);
        (tap, feed)
    }

    /// The core is given `input`.
    pub fn input(&mut self, now: Duration, input: &Input) {
        self.now = now;
        self.push(|tap| match input {
            Input::Planner(frame) => Some(Token::FromPlanner(now, frame.clone())),
            Input::Drives(frame) => Some(Token::FromDrives(now, frame.clone())),
            Input::HandBack(packed) => {
                put(&mut tap.states, packed).then_some(Token::HandBack(now, packed.len()))
            }
            other => tap.inputs.push(other.clone()).is_ok().then_some(Token::Input(now)),
        });
    }

    /// It answers the latest input with `output`.
    pub fn output(&mut self, output: &Output) {
        self.push(|tap| match output {
            Output::Planner(frame) => Some(Token::ToPlanner(frame.clone())),
            Output::Drives(frame) => Some(Token::ToDrives(frame.clone())),
            other => tap.outputs.push(other.clone()).is_ok().then_some(Token::Output),
        });
    }

    /// It has handled a tick.
    pub fn end_cycle(&mut self, supervisor: &Supervisor) {
        self.push(|tap| tap.statuses.push(supervisor.status()).is_ok().then_some(Token::End));
        if self.dropping || self.wants_start.load(Ordering::Relaxed) {
            self.start_file(supervisor);
        }
    }

    /// Whether the disk has fallen so far behind that nothing is being recorded.
    pub fn is_dropping(&self) -> bool {
        self.dropping
    }

    fn start_file(&mut self, supervisor: &Supervisor) {
        let has_room = self.tokens.slots() > TOKENS / 2
            && self.inputs.slots().min(self.outputs.slots()) > OTHERS / 2
            && self.statuses.slots() > STATUSES / 2;
        if has_room && self.states.slots() > STATE_BYTES / 2 {
            self.wants_start.store(false, Ordering::Relaxed);
            self.dropping = false;
            self.push(|tap| {
                let packed = postcard::to_slice(supervisor.variables(), &mut tap.packing).ok()?;
                put(&mut tap.states, packed).then_some(Token::Start(tap.now, packed.len()))
            });
        }
    }

    /// `prepare` is called only when its token has room, so that the rings stay in step.
    fn push(&mut self, prepare: impl FnOnce(&mut Self) -> Option<Token>) {
        self.dropping = self.dropping
            || self.tokens.is_full()
            || prepare(self).is_none_or(|token| self.tokens.push(token).is_err());
    }
}

impl Feed {
    /// Throw away what has come, as a benchmark of the tap does.
    pub fn discard(&mut self) {
        empty(&mut self.tokens);
        empty(&mut self.inputs);
        empty(&mut self.outputs);
        empty(&mut self.statuses);
        empty(&mut self.states);
    }

    /// The state of a [`Token::Start`].
    pub(crate) fn state(&mut self, bytes: usize) -> io::Result<Variables> {
        postcard::from_bytes(&self.packed(bytes)?).map_err(io::Error::other)
    }

    /// The next of the packed bytes.
    pub(crate) fn packed(&mut self, bytes: usize) -> io::Result<Vec<u8>> {
        let mut packed = vec![0; bytes];
        self.states.read_exact(&mut packed).map(|()| packed)
    }

    /// Have a new file start after the next cycle.
    pub(crate) fn ask_for_start(&self) {
        self.wants_start.store(true, Ordering::Relaxed);
    }
}

/// False, with nothing put in, if `bytes` do not all fit.
fn put(ring: &mut Producer<u8>, bytes: &[u8]) -> bool {
    bytes.len() <= ring.slots() && ring.write_all(bytes).is_ok()
}

/// A ring whose memory has been used once, so that the control thread meets no page fault in it.
fn ring<T: Clone>(capacity: usize, filler: &T) -> (Producer<T>, Consumer<T>) {
    let (mut producer, mut consumer) = RingBuffer::new(capacity);
    while producer.push(filler.clone()).is_ok() {}
    empty(&mut consumer);
    (producer, consumer)
}

fn empty<T>(ring: &mut Consumer<T>) {
    while ring.pop().is_ok() {}
}
