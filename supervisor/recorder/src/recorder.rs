//! The disk's side of the recorder: what the tap took goes into a run of files.

use std::fmt;
use std::fs::File;
use std::io;
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_supervisor::{Input, Memory, Output, Severity, Status, Supervisor, Variables};
use rtrb::Consumer;

use crate::tap::Token;
use crate::{Feed, Folder, Note, Opening, Writer};

/// This long before and after an alarm belongs to its incident.
const AROUND_INCIDENT: Duration = Duration::from_secs(30);
/// How long after a failure the disk is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Something that the operator should be told.
#[derive(Debug)]
pub enum Notice {
    /// Recording has stopped. It is tried again and again, and further failures are not told.
    Failed(io::Error),
    /// Recording goes on after a gap.
    Resumed {
        /// How many cycles are missing.
        lost_cycles: u64,
    },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Failed(error) => write!(f, "nothing is being recorded: {error}"),
            Self::Resumed { lost_cycles } => {
                write!(f, "recording again, after a gap of {lost_cycles} cycles")
            }
        }
    }
}

/// The file that is being written.
struct Current {
    writer: Writer<File>,
    /// The same file, to measure and to sync.
    file: File,
    since: Duration,
    /// The number of its latest cycle.
    cycles: u64,
    marked: bool,
    /// The size at which to ask for its successor, until that has been done.
    full_at: Option<u64>,
}

/// Writes what a [`Tap`](crate::Tap) takes. A gap always lies between two files.
pub struct Recorder {
    feed: Feed,
    folder: Folder,
    cell: Cell,
    /// That of the next file.
    opening: Opening,
    current: Option<Current>,
    /// The number of the latest cycle that is known to be on the disk.
    stored_cycles: u64,
    /// When the latest incident began, until its files are marked, and when it is over.
    incident_began: Option<Duration>,
    incident_ends: Option<Duration>,
    /// While the disk fails: when to try it next.
    retry_at: Option<Duration>,
    notices: Vec<Notice>,
}

impl Recorder {
    /// For a supervisor of `cell` that started with `memory` at the Unix time `started`.
    pub fn new(feed: Feed, folder: Folder, cell: Cell, memory: Memory, started: Duration) -> Self {
        let mut notices = Vec::new();
        // The last run crashed, and its last file tells how.
        if memory == Memory::Powered {
            notices.extend(folder.mark_newest(1).err().map(Notice::Failed));
        }
        Self {
            feed,
            folder,
            cell,
            opening: Opening { started, memory: Some(memory), ..Opening::default() },
            current: None,
            stored_cycles: 0,
            incident_began: None,
            incident_ends: None,
            retry_at: None,
            notices,
        }
    }

    /// Write out all that has come. After this, a kill loses none of it.
    pub fn work(&mut self) -> Vec<Notice> {
        for _ in 0..self.feed.tokens.slots() {
            let Ok(token) = self.feed.tokens.pop() else { break };
            self.attempt(|recorder| recorder.take(token));
        }
        self.attempt(Self::flush);
        if self.current.is_none() && self.retry_at.is_some_and(|time| self.opening.now >= time) {
            self.feed.ask_for_start();
        }
        std::mem::take(&mut self.notices)
    }

    /// Record something that happened outside the core.
    pub fn note(&mut self, note: &Note) {
        self.attempt(|recorder| recorder.write(|writer| writer.note(note)));
    }

    /// Write out all that has come, and close the file.
    pub fn finish(mut self) -> Vec<Notice> {
        self.notices = self.work();
        self.attempt(Self::close);
        self.notices
    }

    fn attempt(&mut self, job: impl FnOnce(&mut Self) -> io::Result<()>) {
        let Err(error) = job(self) else { return };
        self.current = None;
        if self.retry_at.replace(self.opening.now + RETRY_AFTER).is_none() {
            self.notices.push(Notice::Failed(error));
        }
    }

    fn take(&mut self, token: Token) -> io::Result<()> {
        match token {
            Token::Start(now, bytes) => self.feed.unpack(bytes).and_then(|state| self.open(now, state)),
            Token::FromPlanner(now, frame) => self.input(now, &Input::Planner(frame)),
            Token::FromDrives(now, frame) => self.input(now, &Input::Drives(frame)),
            Token::Input(now, bytes) => self.feed.unpack(bytes).and_then(|input| self.input(now, &input)),
            Token::ToPlanner(frame) => self.output(&Output::Planner(frame)),
            Token::ToDrives(frame) => self.output(&Output::Drives(frame)),
            Token::Output => next(&mut self.feed.outputs).and_then(|output| self.output(&output)),
            Token::End => next(&mut self.feed.statuses).and_then(|status| self.end_cycle(&status)),
        }
    }

    fn input(&mut self, now: Duration, input: &Input) -> io::Result<()> {
        self.opening.now = now;
        self.write(|writer| writer.input(now, input))
    }

    fn output(&mut self, output: &Output) -> io::Result<()> {
        if matches!(output, Output::Event(event) if event.severity() == Severity::Alarm) {
            self.incident_began.get_or_insert(self.opening.now);
            self.incident_ends = Some(self.opening.now + AROUND_INCIDENT);
        }
        self.write(|writer| writer.output(output))
    }

    fn end_cycle(&mut self, status: &Status) -> io::Result<()> {
        let Some(current) = &mut self.current else { return Ok(()) };
        current.cycles = status.counters.cycles;
        let size = current.file.metadata()?.len();
        if current.full_at.take_if(|full| size >= *full).is_some() {
            self.feed.ask_for_start();
        }
        current.writer.end_cycle(status)
    }

    fn write(&mut self, job: impl FnOnce(&mut Writer<File>) -> io::Result<()>) -> io::Result<()> {
        self.current.as_mut().map_or(Ok(()), |current| job(&mut current.writer))
    }

    fn open(&mut self, now: Duration, variables: Variables) -> io::Result<()> {
        let (started, memory) = (self.opening.started, self.opening.memory.take());
        self.opening.now = now;
        self.close()?;
        let supervisor = Supervisor::restore(&self.cell, variables);
        let cycles = supervisor.status().counters.cycles;
        let lost_cycles = cycles.saturating_sub(self.stored_cycles);
        let file = self.folder.create(started + now)?;
        let writer = Writer::new(
            file.try_clone()?,
            &self.cell,
            &supervisor,
            Opening { started, now, memory, lost_cycles },
        )?;
        let full_at = Some(file.metadata()?.len() + self.folder.file_limit());
        self.current = Some(Current { writer, file, since: now, cycles, marked: false, full_at });
        self.stored_cycles = cycles;
        if self.retry_at.take().is_some() || lost_cycles > 0 {
            self.notices.push(Notice::Resumed { lost_cycles });
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let Some(current) = &mut self.current else { return Ok(()) };
        current.writer.flush()?;
        self.stored_cycles = current.cycles;

        let began = self.incident_began.take();
        if !current.marked && self.incident_ends.is_some_and(|end| current.since <= end) {
            let is_first = current.since.is_zero();
            let reaches_back = began.is_some_and(|began| began < current.since + AROUND_INCIDENT);
            self.folder.mark_newest(if reaches_back && !is_first { 2 } else { 1 })?;
            current.marked = true;
        }
        // Someone may well cut the power next.
        if self.incident_ends.is_some_and(|end| self.opening.now <= end) {
            current.file.sync_data()?;
        }
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.flush()?;
        let Some(Current { mut writer, .. }) = self.current.take() else { return Ok(()) };
        writer.abandon_cycle();
        writer.finish()?.sync_data()
    }
}

/// What a token stands for. The tap puts it in before the token.
fn next<T>(ring: &mut Consumer<T>) -> io::Result<T> {
    ring.pop().map_err(io::Error::other)
}
