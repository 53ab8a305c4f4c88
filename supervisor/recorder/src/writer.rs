//! Writes one recording.

use std::io::{self, Write};
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_supervisor::{Input, Memory, Output, Status, Supervisor};
use serde::Serialize;

use crate::format::{FORMAT, Header, Note, Topic, nanoseconds, pack};
use crate::samples::{self, Samples};
use crate::snapshot::Snapshot;
use crate::step::Steps;
use crate::{container, joints};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The whole status is stored at least this often, for its counters.
const STATUS_PERIOD: Duration = Duration::from_millis(200);
/// The joints' numbers are stored for other programs this often.
const JOINTS_PERIOD: Duration = Duration::from_millis(50);

/// Where in a supervisor's run a file starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Opening {
    /// The Unix time of the supervisor's start; zero in a simulation.
    pub started: Duration,
    /// The time since then.
    pub now: Duration,
    /// What the supervisor started with, if it has had no input yet.
    pub memory: Option<Memory>,
    /// Cycles just before the file that were not recorded.
    pub lost_cycles: u64,
}

/// Give it each input, then that input's outputs, and the status after each tick.
pub struct Writer<W: Write> {
    file: container::Writer<W>,
    cell: Cell,
    started: Duration,
    /// The time of the latest input.
    now: Duration,
    steps: Steps,
    /// The status that was last stored whole, and when the next is due.
    status: Status,
    status_due: Duration,
    joints_due: Duration,
    samples: Samples,
}

impl<W: Write> Writer<W> {
    /// Start a file with `cell`, and a snapshot of its `supervisor`.
    pub fn new(out: W, cell: &Cell, supervisor: &Supervisor, opening: Opening) -> io::Result<Self> {
        let (cell, status) = (cell.clone(), supervisor.status());
        let Opening { started, now, memory, lost_cycles } = opening;
        let header = Header {
            format: FORMAT,
            version: VERSION.into(),
            cell: cell.name.clone(),
            fingerprint: cell.fingerprint(),
            joints: cell.joints.iter().map(|joint| joint.name.clone()).collect(),
            counts_per_unit: samples::counts_per_unit(&cell),
            source: cell.source.clone(),
            started_ns: nanoseconds(started),
            earlier_cycles: status.counters.cycles,
            lost_cycles,
        };
        let file = container::Writer::new(out, &format!("armwarden {VERSION}"))?;
        let (steps, samples) = (Steps::default(), Samples::new(&header.counts_per_unit));
        let mut writer =
            Self { file, cell, started, now, steps, status, status_due: now, joints_due: now, samples };
        writer.message(Topic::Header, &serde_json::to_vec(&header)?)?;
        memory.iter().try_for_each(|memory| writer.packed(Topic::Memory, memory))?;
        writer.packed(Topic::State, &Snapshot::of(supervisor)?)?;
        writer.flush()?;
        Ok(writer)
    }

    /// The core was given `input`.
    pub fn input(&mut self, now: Duration, input: &Input) -> io::Result<()> {
        if self.steps.is_full() {
            self.write_steps()?;
        }
        self.now = now;
        self.steps.input(now, input)
    }

    /// It answered the latest input with `output`.
    pub fn output(&mut self, output: &Output) -> io::Result<()> {
        if let Output::Event(event) = output {
            self.status_due = self.now;
            let (t, severity, message) =
                (self.now.as_secs_f64(), event.severity(), event.describe(&self.cell));
            self.message(Topic::Events, &serde_json::to_vec(&Note { t, severity, message })?)?;
        }
        self.steps.output(output)
    }

    /// A tick has been handled, and has left `status`.
    pub fn end_cycle(&mut self, status: &Status) -> io::Result<()> {
        if self.now >= self.status_due || joints::is_news(&self.status, status) {
            (self.status, self.status_due) = (status.clone(), self.now + STATUS_PERIOD);
            self.packed(Topic::Status, status)?;
        }
        if self.now >= self.joints_due {
            self.joints_due = self.now + JOINTS_PERIOD;
            self.message(Topic::Joints, &joints::encode(status))?;
        }
        let sample = self.samples.encode(status)?;
        self.byte_array(Topic::Samples, &sample)?;
        self.write_steps()
    }

    /// Something happened outside the core.
    pub fn note(&mut self, note: &Note) -> io::Result<()> {
        self.message(Topic::Notes, &serde_json::to_vec(note)?)
    }

    /// Write out every cycle that has ended.
    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }

    /// Close the file properly.
    pub fn finish(mut self) -> io::Result<W> {
        if !self.steps.is_empty() {
            self.write_steps()?;
        }
        self.file.finish()
    }

    /// Forget the cycle that has not ended, since some of it is missing.
    pub(crate) fn abandon_cycle(&mut self) {
        self.steps.take();
    }

    fn write_steps(&mut self) -> io::Result<()> {
        let steps = self.steps.take();
        self.message(Topic::Cycles, &steps)
    }

    fn packed(&mut self, topic: Topic, value: &impl Serialize) -> io::Result<()> {
        self.byte_array(topic, &pack(value)?)
    }

    fn byte_array(&mut self, topic: Topic, bytes: &[u8]) -> io::Result<()> {
        let mut message = Vec::new();
        container::put_counted(&mut message, bytes);
        self.message(topic, &message)
    }

    fn message(&mut self, topic: Topic, data: &[u8]) -> io::Result<()> {
        self.file.message(topic, nanoseconds(self.started + self.now), data)
    }
}
