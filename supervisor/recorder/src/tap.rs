//! The control thread's side of the recorder. It only copies into rings that exist already.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_supervisor::{Input, Output, Status, Supervisor};
use rtrb::{Consumer, Producer, RingBuffer};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How long the disk may stall: a seven-axis arm at 250 Hz fills these rings in 3 s. They are locked in memory.
const TOKENS: usize = 37_000;
const OUTPUTS: usize = 1 << 12;
const STATUSES: usize = 768;
/// Twice a packed state with a network planner's longest lead. The inputs that are no frames share that ring.
const PACKED_BYTES: usize = 1 << 19;

/// What happened next. Nearly all is frames, so whatever is larger waits in a ring of its own.
#[derive(Clone)]
pub(crate) enum Token {
    /// A file starts at this time, with a packed state of this many bytes.
    Start(Duration, usize),
    FromPlanner(Duration, Frame),
    FromDrives(Duration, Frame),
    ToPlanner(Frame),
    ToDrives(Frame),
    /// Any other input, in this many of the packed bytes.
    Input(Duration, usize),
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
    outputs: Producer<Output>,
    statuses: Producer<Status>,
    /// States and inputs, since a clone would allocate, or be mostly unused room.
    packed: Producer<u8>,
    packing: Box<[u8]>,
    wants_start: Arc<AtomicBool>,
    dropping: bool,
    now: Duration,
}

/// The other end of a [`Tap`].
pub struct Feed {
    pub(crate) tokens: Consumer<Token>,
    pub(crate) outputs: Consumer<Output>,
    pub(crate) statuses: Consumer<Status>,
    packed: Consumer<u8>,
    wants_start: Arc<AtomicBool>,
}

impl Tap {
    /// A tap whose first file starts with `supervisor` as it is now, at time zero.
    pub fn new(supervisor: &Supervisor) -> (Self, Feed) {
        let (to_tokens, tokens) = ring(TOKENS, &Token::End);
        let (to_outputs, outputs) = ring(OUTPUTS, &Output::Remember(Default::default()));
        let (to_statuses, statuses) = ring(STATUSES, &supervisor.status());
        let (to_packed, packed) = ring(PACKED_BYTES, &0);
        let feed = Feed { tokens, outputs, statuses, packed, wants_start: Arc::default() };
        let mut tap = Self {
            tokens: to_tokens,
            outputs: to_outputs,
            statuses: to_statuses,
            packed: to_packed,
            packing: vec![u8::MAX; PACKED_BYTES / 2].into(),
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
            other => tap.pack(other).map(|bytes| Token::Input(now, bytes)),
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
            && self.outputs.slots() > OUTPUTS / 2
            && self.statuses.slots() > STATUSES / 2;
        if has_room && self.packed.slots() > PACKED_BYTES / 2 {
            self.wants_start.store(false, Ordering::Relaxed);
            self.dropping = false;
            self.push(|tap| tap.pack(supervisor.variables()).map(|bytes| Token::Start(tap.now, bytes)));
        }
    }

    /// Gives the number of bytes; None, with nothing put in, if they do not all fit.
    fn pack(&mut self, value: &impl Serialize) -> Option<usize> {
        let bytes = postcard::to_slice(value, &mut self.packing).ok()?;
        (bytes.len() <= self.packed.slots() && self.packed.write_all(bytes).is_ok()).then_some(bytes.len())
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
        empty(&mut self.outputs);
        empty(&mut self.statuses);
        empty(&mut self.packed);
    }

    /// The state of a [`Token::Start`], or the input of a [`Token::Input`].
    pub(crate) fn unpack<T: DeserializeOwned>(&mut self, bytes: usize) -> io::Result<T> {
        let mut packed = vec![0; bytes];
        self.packed.read_exact(&mut packed)?;
        postcard::from_bytes(&packed).map_err(io::Error::other)
    }

    /// Have a new file start after the next cycle.
    pub(crate) fn ask_for_start(&self) {
        self.wants_start.store(true, Ordering::Relaxed);
    }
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
