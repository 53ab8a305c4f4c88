//! A log of motion, whether it is a CSV, a rosbag2 or a recording.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use armwarden_config::Cell;
use armwarden_supervisor::model_check::Reading;
use armwarden_supervisor::network::{Answer, Message, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::{Event, Input, Measured, Mode, Output};
use armwarden_tables::{JointLog, JointValues, LogKind, Sample};

use crate::rosbag::Rosbag;
use crate::{Error, Folder, Recording, Step, is_recording};

/// How far the setpoints' clock may fall behind the recording's before a rest is used to set it right, in s.
const LONGEST_LAG: f64 = 0.5;
/// Less than any two setpoints are apart, in s.
const SHORTEST_STEP: f64 = 1e-4;

/// The rows of a log. It ends after its first error.
///
/// A recording has one for each setpoint that was judged, good or bad, with what the drives reported in that
/// cycle. As for the guard, setpoints from a bus are a cycle apart however they arrived, and those from a
/// network have the times that they state. A sample's `line` is the number of its cycle.
pub struct Log(Source, Readings);

/// What the drives measured, each with its line, or None for a gap. It is kept only once it has been asked for.
type Readings = Option<Vec<(u64, Option<Reading>)>>;

/// A sample, and what only a recording knows of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// As a table would have it.
    pub sample: Sample,
    /// The speeds and torques that a network planner stated with it.
    pub stated: Claims,
    /// If it is the first since the drives were enabled, where the arm stood.
    pub starts_from: Option<JointValues>,
    /// Cycles before it are missing from the recording, so it does not go on from the row before.
    pub after_a_gap: bool,
    /// The supervisor judged it bad.
    pub bad: bool,
}

enum Source {
    Table(Box<JointLog>),
    Rosbag(Box<Rosbag>),
    Recording(Box<Setpoints>),
}

impl Log {
    /// Open a CSV, a rosbag2, a recording, or the latest run in a folder of recordings, of these joints.
    pub fn open(path: &Path, joint_names: &[&str]) -> Result<Self, Error> {
        if let Some(bag) = Rosbag::open(path, joint_names)? {
            return Ok(Self(Source::Rosbag(Box::new(bag)), None));
        }
        let mut files = match path.is_dir() {
            true => Folder::latest_run(path)?,
            false if is_recording(path) => vec![path.into()],
            false => return Ok(Self(Source::Table(Box::new(JointLog::open(path, joint_names)?)), None)),
        };
        let first = Recording::open(&files.remove(0))?;
        Ok(Self(Source::Recording(Box::new(Setpoints::new(first, files.into(), joint_names)?)), None))
    }

    /// Keep what was measured, for [`take_readings`](Self::take_readings).
    #[must_use]
    pub fn with_readings(self) -> Self {
        Self(self.0, Some(Vec::new()))
    }

    /// What was measured up to the latest row, with its line. A recording has a reading for each cycle in which
    /// the drives were in operation, with the setpoint that they were sent, and None where that breaks off.
    pub fn take_readings(&mut self) -> impl Iterator<Item = (u64, Option<Reading>)> {
        self.1.iter_mut().flat_map(|readings| readings.drain(..))
    }

    /// What it holds.
    pub fn kind(&self) -> LogKind {
        match &self.0 {
            Source::Table(table) => table.kind(),
            Source::Rosbag(_) => LogKind::Measurement,
            Source::Recording(_) => LogKind::Commanded,
        }
    }

    /// Whether it leaves no doubt that its times are in seconds.
    pub fn states_seconds(&self) -> bool {
        !matches!(&self.0, Source::Table(table) if !table.states_seconds())
    }

    /// Whether it is a recording in which the model check has stopped the arm so far.
    pub fn has_a_mismatch(&self) -> bool {
        matches!(&self.0, Source::Recording(setpoints) if setpoints.mismatch)
    }

    /// The recording, if it is one.
    pub fn recording(&self) -> Option<&Recording> {
        match &self.0 {
            Source::Table(_) | Source::Rosbag(_) => None,
            Source::Recording(setpoints) => Some(&setpoints.recording),
        }
    }
}

impl Iterator for Log {
    type Item = Result<Row, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let sample = match &mut self.0 {
            Source::Table(table) => table.next()?.map_err(Error::from),
            Source::Rosbag(bag) => bag.next()?,
            Source::Recording(setpoints) if setpoints.failed => return None,
            Source::Recording(setpoints) => {
                return setpoints.next(&mut self.1).inspect_err(|_| setpoints.failed = true).transpose();
            }
        };
        if let (
            Some(readings),
            &Ok(Sample { line, t, command, position: Some(position), speed, effort, .. }),
        ) = (&mut self.1, &sample)
        {
            readings.push((
                line,
                Some(Reading { t, command, position, speed, effort, uneven: false, steered: false }),
            ));
        }
        let (stated, starts_from, after_a_gap, bad) = Default::default();
        Some(sample.map(|sample| Row { sample, stated, starts_from, after_a_gap, bad }))
    }
}

struct Setpoints {
    recording: Recording,
    /// The rest of the run.
    later: VecDeque<PathBuf>,
    /// The recorded cell, which knows the drives' units.
    cell: Cell,
    /// For each joint that is asked for, its index in the recording.
    order: Vec<usize>,
    cycles: u64,
    due: VecDeque<Row>,
    /// Where the arm stood when it was enabled, until a setpoint has come.
    enabled_at: Option<JointValues>,
    /// The supervisor's own count at the latest cycle, and whether cycles have been missing since the latest row.
    counted: u64,
    has_a_gap: bool,
    clock: Clock,
    mismatch: bool,
    failed: bool,
}

impl Setpoints {
    fn new(recording: Recording, later: VecDeque<PathBuf>, joint_names: &[&str]) -> Result<Self, Error> {
        let (cell, recorded) = (recording.cell()?, &recording.header().joints);
        let find = |&name: &&str| {
            recorded.iter().position(|joint| joint == name).ok_or_else(|| {
                let problem =
                    format!("it has no joint {name:?}, only {recorded:?}; check that it is of this arm");
                Error::new(recording.path(), problem)
            })
        };
        let order = joint_names.iter().map(find).collect::<Result<_, _>>()?;
        let due = VecDeque::new();
        Ok(Self {
            recording,
            later,
            cell,
            order,
            cycles: 0,
            due,
            enabled_at: None,
            counted: 0,
            has_a_gap: false,
            clock: Clock::default(),
            mismatch: false,
            failed: false,
        })
    }

    fn next(&mut self, readings: &mut Readings) -> Result<Option<Row>, Error> {
        while self.due.is_empty() {
            if !self.read_cycle(readings)? {
                let Some(next) = self.later.pop_front() else { break };
                self.recording = Recording::open(&next)?;
                if self.recording.header().earlier_cycles > self.counted {
                    (self.has_a_gap, self.enabled_at, self.clock.offset) = (true, None, None);
                    readings.iter_mut().for_each(|readings| readings.push((self.cycles + 1, None)));
                }
            }
        }
        Ok(self.due.pop_front())
    }

    fn read_cycle(&mut self, readings: &mut Readings) -> Result<bool, Error> {
        let Some(cycle) = self.recording.next_cycle()? else { return Ok(false) };
        let Some(status) = &cycle.status else { return Ok(true) };
        (self.cycles, self.counted) = (self.cycles + 1, status.counters.cycles);
        let ordered = |value: &dyn Fn(usize) -> Option<f64>| {
            let mut values = JointValues::default();
            for (slot, &joint) in values.iter_mut().zip(&self.order) {
                *slot = value(joint)?;
            }
            Some(values)
        };
        let measured = |part: fn(Measured) -> f64| ordered(&|j| status.joints[j].measured.map(part));
        let (position, speed, effort) =
            (measured(|it| it.position), measured(|it| it.speed), measured(|it| it.effort));
        let (now, mut sent) = (cycle.time.as_secs_f64(), None);
        if let Some(readings) = readings {
            let in_order = |values: JointValues| ordered(&|j| Some(values[j])).unwrap_or_default();
            let reading = status.reading(&self.cell, now).map(|it| Reading {
                command: it.command.map(in_order),
                position: in_order(it.position),
                speed: it.speed.map(in_order),
                effort: it.effort.map(in_order),
                ..it
            });
            let missed = cycle
                .steps
                .iter()
                .any(|(_, step)| matches!(step, Step::Input(Input::Missed(_) | Input::HandBack(_))));
            if (missed || reading.is_none()) && readings.last().is_none_or(|(_, last)| last.is_some()) {
                readings.push((self.cycles, None));
            }
            readings.extend(reading.map(|reading| (self.cycles, Some(reading))));
        }
        for (_, step) in &cycle.steps {
            let (t, command, claims, bad) = match (step, sent) {
                (Step::Output(Output::Judged { targets, good, .. }), _) => {
                    let target = |j: usize| {
                        Some(self.cell.joints[j].drive.position(targets[j], status.joints[j].sent))
                    };
                    let command = ordered(&target);
                    (
                        self.clock.next_on_bus(now, self.cell.cycle.as_secs_f64(), command),
                        command,
                        Claims::default(),
                        !good,
                    )
                }
                (
                    Step::Output(Output::Network(Answer::Verdict { verdict, .. })),
                    Some(&Setpoint { t, q, claims, .. }),
                ) => {
                    (self.clock.stated(now, t), ordered(&|j| Some(q[j])), claims, verdict.violation.is_some())
                }
                (Step::Input(Input::Network(Message::Setpoint(setpoint))), _) => {
                    sent = Some(setpoint);
                    continue;
                }
                (Step::Output(Output::Event(Event::Mode(Mode::Running))), _) => {
                    (self.clock.offset, self.enabled_at) = (None, ordered(&|j| Some(status.joints[j].sent)));
                    continue;
                }
                (Step::Output(Output::Event(Event::Diagnosis(_))), _) => {
                    self.mismatch = true;
                    continue;
                }
                _ => continue,
            };
            let claimed =
                |values: Option<JointValues>| values.and_then(|values| ordered(&|j| Some(values[j])));
            let stated = Claims { speed: claimed(claims.speed), effort: claimed(claims.effort) };
            if position.is_some() {
                let sample =
                    Sample { line: self.cycles, t, command, position, speed, effort, acceleration: None };
                let (starts_from, after_a_gap) =
                    (self.enabled_at.take(), std::mem::take(&mut self.has_a_gap));
                self.due.push_back(Row { sample, stated, starts_from, after_a_gap, bad });
            }
        }
        Ok(true)
    }
}

/// Times the samples as the guard timed their setpoints, and as near to the recording's clock as that allows.
#[derive(Default)]
struct Clock {
    /// The time of the latest sample, and its command if it came from a bus.
    latest: Option<f64>,
    command: Option<JointValues>,
    /// From a network planner's clock to the recording's. None at the start of any stream.
    offset: Option<f64>,
}

impl Clock {
    fn next_on_bus(&mut self, now: f64, cycle: f64, command: Option<JointValues>) -> f64 {
        let next = self.latest.map_or(now, |latest| latest + cycle);
        let rests = std::mem::replace(&mut self.command, command) == command;
        let starts = self.offset.replace(0.0).is_none();
        *self.latest.insert(if starts || rests && now - next > LONGEST_LAG { now.max(next) } else { next })
    }

    fn stated(&mut self, now: f64, t: f64) -> f64 {
        let earliest = self.latest.map_or(f64::MIN, |latest| latest + SHORTEST_STEP);
        let offset = self.offset.filter(|offset| t + offset >= earliest).unwrap_or(now.max(earliest) - t);
        self.offset = Some(offset);
        *self.latest.insert(t + offset)
    }
}
