//! Logs of planned or recorded motion.

use std::path::Path;

use crate::error::Error;
use crate::joints::{Group, JointValues};
use crate::table::Table;
use crate::units::{EFFORT, POSITION, SPEED, TIME};

/// What a log holds, going by its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogKind {
    /// It has `qref`: commands, and perhaps what the arm made of them.
    Commanded,
    /// It has `tau` and no `qref`: what an arm did, without its commands.
    Measurement,
    /// It has neither, so `q` is the command.
    Plan,
}

/// One row of a log. A field is `Some` in every sample of a log, or in none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The line of the file, counted from 1.
    pub line: u64,
    /// The time in s, later than that of the sample before.
    pub t: f64,
    /// Commanded positions in rad or m: `qref`, or the `q` of a plan.
    pub command: Option<JointValues>,
    /// Measured positions in rad or m: `q`, except in a plan.
    pub position: Option<JointValues>,
    /// Speeds in rad/s or m/s: `v`.
    pub speed: Option<JointValues>,
    /// Efforts in N m or N: `tau`.
    pub effort: Option<JointValues>,
}

/// The samples in a table's `t`, `qref`, `q`, `v` and `tau` columns. It ends after its first error.
pub struct JointLog {
    table: Table,
    kind: LogKind,
    time: usize,
    command: Option<Group>,
    position: Option<Group>,
    speed: Option<Group>,
    effort: Option<Group>,
    last_t: f64,
    failed: bool,
}

impl JointLog {
    /// Opens a log of these joints.
    pub fn open(path: impl AsRef<Path>, joint_names: &[&str]) -> Result<Self, Error> {
        Self::new(Table::open(path)?, joint_names)
    }

    /// Reads a log of these joints from an open table.
    pub fn new(table: Table, joint_names: &[&str]) -> Result<Self, Error> {
        let time = table.find(&["t", "time"])?.ok_or_else(|| {
            table.missing("column `t`", "add the time in s, and separate cells by commas, semicolons or tabs")
        })?;
        table.check_unit(time, &TIME)?;
        let group = |prefix, quantity| Group::find(&table, prefix, quantity, joint_names);
        let (q, qref) = (group("q", &POSITION)?, group("qref", &POSITION)?);
        let (speed, effort) = (group("v", &SPEED)?, group("tau", &EFFORT)?);
        let (kind, command, position) = match (qref, q) {
            (None, None) => return Err(Group::missing(&table, "q")),
            (None, q) if effort.is_some() => (LogKind::Measurement, None, q),
            (None, q) => (LogKind::Plan, q, None),
            (qref, q) => (LogKind::Commanded, qref, q),
        };
        Ok(Self {
            table,
            kind,
            time,
            command,
            position,
            speed,
            effort,
            last_t: f64::NEG_INFINITY,
            failed: false,
        })
    }

    /// What the log holds.
    pub fn kind(&self) -> LogKind {
        self.kind
    }

    fn read(&mut self) -> Result<Option<Sample>, Error> {
        let Some(mut row) = self.table.next_row()? else { return Ok(None) };
        let (line, t) = (row.line(), row.number(self.time)?);
        if t <= self.last_t {
            let problem = format!(
                "the time {t:?} is not after the {:?} before it; keep one run to a file, in order, \
                 with enough decimals to tell its samples apart",
                self.last_t
            );
            return Err(row.error(self.time, problem));
        }
        self.last_t = t;
        let mut read = |group: &Option<Group>| group.as_ref().map(|group| group.read(&mut row)).transpose();
        Ok(Some(Sample {
            line,
            t,
            command: read(&self.command)?,
            position: read(&self.position)?,
            speed: read(&self.speed)?,
            effort: read(&self.effort)?,
        }))
    }
}

impl Iterator for JointLog {
    type Item = Result<Sample, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.read().inspect_err(|_| self.failed = true).transpose()
    }
}
