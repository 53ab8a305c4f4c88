//! Logs of planned or recorded motion.

use std::path::Path;

use crate::error::Error;
use crate::header::Column;
use crate::joints::{BARE, Group, JointValues, without_ending};
use crate::table::{Table, is_date, same_name};
use crate::units::{ACCELERATION, EFFORT, POSITION, SPEED, TIME};
use crate::unread::{self, Signal};

/// The names of each group of columns: ours, then those of UR's RTDE, and the fields of a ROS JointState. RTDE has no
/// measured torque: its `target_moment` is the controller's model.
const COMMAND: &[&str] = &["qref", "q_ref", "target_q"];
const MEASURED_POSITION: &[&str] = &["actual_q", "/position"];
const SPEEDS: &[&str] = &["v", "actual_qd", "/velocity"];
const EFFORTS: &[&str] = &["tau", "/effort"];

/// The names that a column of times may have, the best first. A message's own stamp is steadier than its arrival.
const TIMES: [&[&str]; 4] = [&["t", "time"], &["timestamp", "stamp"], &["__time"], &["sec"]];
const STAMP: &str = "/header/stamp";
/// ROS publishes nothing, or NaN, for what a drive does not report.
const UNREPORTED: &[&str] = &["", "nan"];

/// What a log holds, going by its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogKind {
    /// It has `qref`: commands, and perhaps what the arm made of them.
    Commanded,
    /// What an arm did, without its commands: it has `tau` and no `qref`, or is in a format for measurements.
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
    /// A plan's accelerations in rad/s² or m/s²: `a`.
    pub acceleration: Option<JointValues>,
}

/// The samples in a table's `t`, `qref`, `q`, `v` and `tau` columns. It ends after its first error.
///
/// It also reads what PlotJuggler, `ros2 topic echo --csv` and UR's RTDE recorder write.
pub struct JointLog {
    table: Table,
    kind: LogKind,
    /// The columns of the time, and of any nanoseconds to be added to it.
    time: usize,
    nanoseconds: Option<usize>,
    command: Option<Group>,
    position: Option<Group>,
    speed: Option<Group>,
    effort: Option<Group>,
    acceleration: Option<Group>,
    /// The groups that the first row has no values for.
    unreported: Vec<Group>,
    last_t: Option<f64>,
    /// Its times so far have been dates.
    is_dated: bool,
    failed: bool,
}

impl JointLog {
    /// Opens a log of these joints.
    pub fn open(path: impl AsRef<Path>, joint_names: &[&str]) -> Result<Self, Error> {
        Self::new(Table::open(path)?, joint_names)
    }

    /// Reads a log of these joints from an open table.
    pub fn new(table: Table, joint_names: &[&str]) -> Result<Self, Error> {
        let group = |prefixes, quantity| Group::find(&table, prefixes, quantity, joint_names);
        let (time, qref) = (time_column(&table, joint_names)?, group(COMMAND, &POSITION)?);
        let q = group(&["q"], &POSITION)?.map_or_else(|| group(&[BARE], &POSITION), |q| Ok(Some(q)))?;
        let (speed, effort) = (group(SPEEDS, &SPEED)?, group(EFFORTS, &EFFORT)?);
        let measured = if q.is_none() { group(MEASURED_POSITION, &POSITION)? } else { None };
        let (kind, command, position) = match (qref, q, measured) {
            (None, None, None) => return Err(Group::missing(&table, "q")),
            (None, Some(q), _) if effort.is_none() => (LogKind::Plan, Some(q), None),
            (None, q, measured) => (LogKind::Measurement, None, q.or(measured)),
            (qref, q, measured) => (LogKind::Commanded, qref, q.or(measured)),
        };
        let is_a_plan_with_speeds = kind == LogKind::Plan && speed.is_some();
        let acceleration = if is_a_plan_with_speeds { group(&["a"], &ACCELERATION)? } else { None };
        let signals = [
            (Signal::Command, kind == LogKind::Commanded),
            (Signal::Position, position.is_some()),
            (Signal::Speed, speed.is_some()),
            (Signal::Effort, effort.is_some()),
        ];
        for (signal, _) in signals.into_iter().filter(|(_, is_read)| !is_read) {
            unread::refuse(&table, signal, joint_names)?;
        }
        let nanoseconds = table.find(&["nanosec"])?.filter(|_| table.columns()[time].name == "sec");
        Ok(Self {
            table,
            kind,
            time,
            nanoseconds,
            command,
            position,
            speed,
            effort,
            acceleration,
            unreported: Vec::new(),
            last_t: None,
            is_dated: false,
            failed: false,
        })
    }

    /// What the log holds.
    pub fn kind(&self) -> LogKind {
        self.kind
    }

    /// Whether its header, its format or its dates leave no doubt that its times are in seconds.
    pub fn states_seconds(&self) -> bool {
        let Column { name, units } = &self.table.columns()[self.time];
        self.is_dated
            || self.nanoseconds.is_some()
            || without_ending(name, STAMP).is_some()
            || !units.is_empty()
    }

    fn read(&mut self) -> Result<Option<Sample>, Error> {
        while let Some(mut row) = self.table.next_row()? {
            // A table of several topics has rows for the others' messages.
            if [&self.command, &self.position].into_iter().flatten().all(|group| group.is_blank(&row, &[""]))
            {
                continue;
            }
            let nanoseconds = self.nanoseconds.map_or(Ok(0.0), |column| row.number(column))?;
            let (line, t) = (row.line(), row.time(self.time)? + 1e-9 * nanoseconds);
            match self.last_t.replace(t) {
                Some(last) if t <= last => {
                    let problem = format!(
                        "the time {t:?} is not after the {last:?} before it; keep one run to a file, in order, \
                         with enough decimals to tell its samples apart"
                    );
                    return Err(row.error(self.time, problem));
                }
                Some(_) => {}
                None => {
                    self.is_dated = is_date(row.text(self.time));
                    for group in [&mut self.speed, &mut self.effort] {
                        self.unreported.extend(group.take_if(|group| group.is_blank(&row, UNREPORTED)));
                    }
                }
            }
            if let Some(column) =
                self.unreported.iter().find_map(|group| group.first_filled(&row, UNREPORTED))
            {
                let problem = "has a value here, and none in the first row; remove the rows that have none";
                return Err(row.error(column, problem));
            }
            let mut read =
                |group: &Option<Group>| group.as_ref().map(|group| group.read(&mut row)).transpose();
            let (command, position) = (read(&self.command)?, read(&self.position)?);
            let (speed, effort, acceleration) =
                (read(&self.speed)?, read(&self.effort)?, read(&self.acceleration)?);
            return Ok(Some(Sample { line, t, command, position, speed, effort, acceleration }));
        }
        Ok(None)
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

fn time_column(table: &Table, joint_names: &[&str]) -> Result<usize, Error> {
    let topic = |column: &Column| {
        let topic = without_ending(&column.name, &format!("/{}/position", joint_names.first()?))?;
        table.columns().iter().position(|stamp| same_name(&stamp.name, &format!("{topic}{STAMP}")))
    };
    let named = || TIMES.into_iter().find_map(|names| table.find(names).transpose());
    let time = table.columns().iter().find_map(topic).map(Ok).or_else(named).ok_or_else(|| {
        table.missing("column `t`", "add the time in s, and separate cells by commas, semicolons or tabs")
    })??;
    table.check_unit(time, &TIME).map(|()| time)
}
