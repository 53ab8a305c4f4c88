//! Reads one recording, a cycle at a time.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_supervisor::{Input, Memory, Status};
use mcap::MAGIC;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::container;
use crate::error::{Error, invalid};
use crate::format::{FORMAT, Header, Note, Topic, unpack};
use crate::samples::Samples;
use crate::snapshot::Snapshot;
use crate::step::{self, Step};
use crate::{format_1, joints};

/// The most notes that are kept of one cycle.
const MAX_NOTES: usize = 1024;
/// The largest message but the header: ten times a real state.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

type Messages = container::Reader<BufReader<File>>;

/// What happened up to a tick.
#[derive(Debug, Default)]
pub struct Cycle {
    /// The time of its last input, since the supervisor started.
    pub time: Duration,
    /// Each input, followed by its outputs.
    pub steps: Vec<(Duration, Step)>,
    /// The status after the tick. Its counters may be 0.2 s old.
    /// None if the steps end without a tick, or if only another release understands it.
    pub status: Option<Status>,
    /// What happened outside the core.
    pub notes: Vec<Note>,
}

impl Cycle {
    /// Only the end of a run, or the first part of a flooded cycle, has none.
    pub fn has_tick(&self) -> bool {
        self.steps.iter().rev().any(|(_, step)| matches!(step, Step::Input(Input::Tick)))
    }
}

/// An open recording.
pub struct Recording {
    path: PathBuf,
    messages: Messages,
    header: Header,
    pub(crate) memory: Option<Memory>,
    /// The message with the state before the first cycle. It is large, and only a replay needs it.
    state: Vec<u8>,
    /// The latest status that was stored whole.
    status: Option<Status>,
    samples: Samples,
    cycle: Cycle,
}

/// Whether `path` is a file that starts as a recording does. A pipe is left unread.
pub fn is_recording(path: &Path) -> bool {
    first_bytes::<{ MAGIC.len() }>(path).is_some_and(|start| start == MAGIC)
}

/// The first `N` bytes of `path`, if it is a file that has so many. A pipe is left unread.
pub(crate) fn first_bytes<const N: usize>(path: &Path) -> Option<[u8; N]> {
    let mut start = [0; N];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read.then_some(start)
}

impl Recording {
    /// Read up to the first cycle.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let stub = || Error::new(path, "it ends before its cell and its state are complete; copy it again");
        Self::open_unless_stub(path)?.ok_or_else(stub)
    }

    /// None for a file that a kill cut off at its very start.
    pub(crate) fn open_unless_stub(path: &Path) -> Result<Option<Self>, Error> {
        let file = File::open(path).map_err(|error| Error::new(path, format!("cannot be read: {error}")))?;
        Self::start(path, file).map_err(|problem| Error::new(path, problem))
    }

    fn start(path: &Path, file: File) -> io::Result<Option<Self>> {
        let (size, mut end) = (file.metadata()?.len(), [0; MAGIC.len()]);
        let last = size.checked_sub(MAGIC.len() as u64).filter(|&last| last > 0);
        let is_closed = last.is_some_and(|last| file.read_exact_at(&mut end, last).is_ok() && end == MAGIC);
        let mut messages = Messages::new(BufReader::new(file), is_closed);
        let (mut header, mut memory) = (None, None);
        let state = loop {
            match messages.next_message() {
                Ok(Some((Topic::Header, message))) => header = Some(read_header(message)?),
                Ok(Some((Topic::Memory, message))) => memory = packed(message).ok(),
                Ok(Some((Topic::State, message))) => break Some(message.to_vec()),
                Ok(_) => break None,
                Err(problem) if problem.kind() == io::ErrorKind::Unsupported => return Err(problem),
                Err(problem) => return Err(invalid(damaged(&messages, Duration::ZERO, &problem))),
            }
        };
        let Some((header, state)) = header.zip(state) else {
            let foreign = || invalid("it is an MCAP file, but not one that Armwarden recorded");
            return if messages.is_cut_short() { Ok(None) } else { Err(foreign()) };
        };
        Ok(Some(Self {
            path: path.into(),
            messages,
            samples: Samples::new(&header.counts_per_unit),
            header,
            memory,
            state,
            status: None,
            cycle: Cycle::default(),
        }))
    }

    /// The state before the first cycle, or why it does not fit this release.
    pub(crate) fn snapshot(&self) -> io::Result<Snapshot> {
        if self.header.format == 1 {
            packed::<format_1::State>(&self.state).map(Snapshot::from)
        } else {
            packed(&self.state)
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it says of itself.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The cell that was supervised.
    pub fn cell(&self) -> Result<Cell, Error> {
        let refuse = |problem| Error::new(&self.path, format!("the cell in it is not valid: {problem}"));
        let cell =
            Cell::from_source(self.header.source.clone()).map_err(|error| refuse(error.to_string()))?;
        let fits = cell.joints.iter().map(|joint| &joint.name).eq(&self.header.joints);
        fits.then_some(cell).ok_or_else(|| refuse("its joints are not the recorded ones".into()))
    }

    /// How many of the file's bytes have been read.
    pub fn position(&self) -> u64 {
        self.messages.position()
    }

    /// After the last cycle: whether the file was never closed, as after a kill, or is only partly there.
    pub fn is_cut_short(&self) -> bool {
        self.messages.is_cut_short()
    }

    /// The next cycle, or None at the end.
    pub fn next_cycle(&mut self) -> Result<Option<&Cycle>, Error> {
        match self.read_cycle() {
            Ok(found) => Ok(found.then_some(&self.cycle)),
            Err(problem) => Err(Error::new(&self.path, damaged(&self.messages, self.cycle.time, &problem))),
        }
    }

    fn read_cycle(&mut self) -> io::Result<bool> {
        let Self { messages, cycle, status, samples, header, .. } = self;
        cycle.steps.clear();
        cycle.notes.clear();
        cycle.status = None;
        while let Some((topic, mut message)) = messages.next_message()? {
            if message.len() > MAX_MESSAGE_BYTES {
                return Err(invalid(format!("a message is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)));
            }
            match topic {
                Topic::Status => {
                    *status =
                        packed(message).ok().filter(|it: &Status| it.joints.len() == header.joints.len());
                }
                Topic::Joints => {
                    cycle.status.clone_from(status);
                    cycle.status.iter_mut().try_for_each(|status| joints::decode(message, status))?;
                }
                Topic::Samples => {
                    cycle.status.clone_from(status);
                    samples.decode(container::get_counted(&mut message)?, cycle.status.as_mut())?;
                }
                Topic::Notes if cycle.notes.len() < MAX_NOTES && message.len() <= MAX_MESSAGE_BYTES / 64 => {
                    cycle.notes.extend(serde_json::from_slice(message).ok());
                }
                Topic::Cycles => {
                    step::decode(message, &mut cycle.steps)?;
                    cycle.time = cycle.steps.last().map_or(cycle.time, |&(time, _)| time);
                    return Ok(true);
                }
                Topic::Header | Topic::State | Topic::Memory | Topic::Events | Topic::Notes => {}
            }
        }
        Ok(false)
    }
}

/// The format is read first, because a newer one may have another header.
fn read_header(message: &[u8]) -> io::Result<Header> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let foreign = |error| invalid(format!("its header is not that of a recording: {error}"));
    let Versioned { format } = serde_json::from_slice(message).map_err(foreign)?;
    if format > FORMAT {
        return Err(invalid(format!(
            "it has format {format}, and this Armwarden reads up to {FORMAT}; upgrade it"
        )));
    }
    serde_json::from_slice(message).map_err(foreign)
}

fn packed<T: DeserializeOwned>(mut message: &[u8]) -> io::Result<T> {
    unpack(container::get_counted(&mut message)?)
}

fn damaged(messages: &Messages, after: Duration, problem: &io::Error) -> String {
    let (byte, seconds) = (messages.position(), after.as_secs_f64());
    format!(
        "it is damaged, or was rewritten by another program, at byte {byte} (after {seconds:.3} s): {problem}; \
         copy the original again, or keep what comes before with `head -c {byte}`"
    )
}
