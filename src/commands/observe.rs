//! `run --observe`: listen to a cell that is not supervised, and never send.

use std::fmt;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use armwarden_canbridge::bus::{self, BusAddress, BusError};
use armwarden_config::Cell;
use armwarden_runtime::Interrupt;
use armwarden_supervisor::{Event, ListenOnly, Observed, Severity};
use serde::Serialize;

use super::joint_table::{JointTable, Row, row_of};
use crate::output::{Finding, Format, cannot_write, note};

/// How often the loop looks up from the bus for a signal.
const POLL_PERIOD: Duration = Duration::from_millis(100);
/// A stretch of work is logged once it is this long, and goes on in another file after the second time. In seconds.
const SHORTEST_LOG: f64 = 2.0;
const LONGEST_LOG: f64 = 300.0;
/// A cell that does not fit its arm may have a finding in every cycle, so only this many are told in a second.
const TOLD_PER_SECOND: u32 = 10;
/// The share by which the master's period may differ from the cell's cycle.
const CLOCK_TOLERANCE: f64 = 0.01;

#[derive(Default, Serialize)]
struct Report {
    frames: u64,
    /// How often frames were lost, or the bus was down.
    gaps: u64,
    setpoints: u64,
    violations: u64,
    denied_frames: u64,
    shutdowns: u64,
    /// The first thing that a supervisor would have objected to.
    first: Option<String>,
    /// The master's, and the cell's.
    period_s: Option<f64>,
    cycle_s: f64,
    logs: Vec<PathBuf>,
}

/// One CSV for each stretch in which the arm is at work.
struct LogWriter {
    /// None if nothing is to be logged, or no more.
    folder: Option<PathBuf>,
    budget: u64,
    joints: usize,
    waiting: Vec<Row>,
    /// With the time of its first row.
    open: Option<(JointTable, f64)>,
    written: Vec<PathBuf>,
}

pub fn run(
    cell: &Cell,
    address: &BusAddress,
    logs: Option<(PathBuf, u64)>,
    format: Format,
) -> Result<Finding> {
    let (folder, budget) = logs.unzip();
    if let Some(folder) = &folder {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {}; give --record another folder", folder.display()))?;
    }
    let (budget, joints) = (budget.unwrap_or_default(), cell.joints.len());
    let mut log_writer =
        LogWriter { folder, budget, joints, waiting: Vec::new(), open: None, written: Vec::new() };
    let (mut listener, interrupt) = (ListenOnly::new(cell), Interrupt::catch()?);
    // It is used here for nothing but to receive.
    let mut bus = bus::open(address).context("the bus to observe")?;
    note(&format!(
        "observing {} on {}, until Ctrl-C. Nothing is sent, so the arm is NOT guarded.",
        cell.name,
        bus.address()
    ));

    let mut report = Report { cycle_s: cell.cycle.as_secs_f64(), ..Report::default() };
    let (started, mut told) = (Instant::now(), (0, 0));
    while !interrupt.came() {
        let frame = match bus.receive() {
            Ok(Some(frame)) => frame,
            Ok(None) => {
                bus::wait(&[&*bus], POLL_PERIOD);
                continue;
            }
            Err(error) => {
                report.gaps += 1;
                note(if error == BusError::Down {
                    "the bus is down"
                } else {
                    "frames were lost, which may look like a fault"
                });
                continue;
            }
        };
        report.frames += 1;
        let now = started.elapsed();
        listener.handle_frame(now, &frame, &mut |sight| match sight {
            Observed::Cycle(reading) => log_writer.write(Some(row_of(&reading))),
            Observed::Pause => log_writer.write(None),
            Observed::Event(event) if event.severity() > Severity::Info => {
                let text = format!("{:8.3} s  would be: {}", now.as_secs_f64(), event.describe(cell));
                told = (now.as_secs(), if told.0 == now.as_secs() { told.1 + 1 } else { 1 });
                if told.1 <= TOLD_PER_SECOND
                    || matches!(event, Event::Shutdown(_)) && told.1 <= 2 * TOLD_PER_SECOND
                {
                    note(&text);
                }
                report.first.get_or_insert(text);
            }
            Observed::Event(_) => {}
        });
    }
    log_writer.write(None);
    let counters = listener.counters();
    let report = Report {
        setpoints: counters.setpoints,
        violations: counters.violations,
        denied_frames: counters.denied_frames,
        shutdowns: counters.shutdowns,
        period_s: listener.period().map(|period| period.as_secs_f64()),
        logs: log_writer.written,
        ..report
    };
    format.print(&report)?;
    Ok(Finding::when(report.first.is_some() || report.setpoints == 0))
}

impl LogWriter {
    /// Take the next row, or the end of a stretch. Whatever goes wrong, the watching goes on.
    fn write(&mut self, row: Option<Row>) {
        if let Err(error) = self.try_write(row) {
            (self.folder, self.open) = (None, None);
            note(&format!("nothing more is logged: {error:#}"));
        }
    }

    fn try_write(&mut self, row: Option<Row>) -> Result<()> {
        let is_over = |(_, began): &mut (JointTable, f64)| row.is_none_or(|(t, _)| t - *began > LONGEST_LOG);
        self.open.take_if(is_over).map(|(table, _)| table.finish()).transpose()?;
        let (Some(row), Some(folder)) = (row, &self.folder) else {
            self.waiting.clear();
            return Ok(());
        };
        self.waiting.push(row);
        let first = self.waiting[0];
        if self.open.is_none() && row.0 - first.0 >= SHORTEST_LOG {
            let used: u64 = fs::read_dir(folder)?
                .filter_map(|entry| entry.ok()?.metadata().ok())
                .map(|it| it.len())
                .sum();
            anyhow::ensure!(used < self.budget, "{} has reached --record-budget", folder.display());
            let path = folder.join(format!(
                "observed-{}-{:03}.csv",
                UNIX_EPOCH.elapsed()?.as_secs(),
                self.written.len()
            ));
            let table =
                JointTable::create(&path, self.joints, &first).with_context(|| cannot_write(&path))?;
            self.open = Some((table, first.0));
            self.written.push(path);
        }
        let Some((table, _)) = &mut self.open else { return Ok(()) };
        Ok(self.waiting.drain(..).try_for_each(|row| table.write(&row))?)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { frames, setpoints, violations, denied_frames, shutdowns, cycle_s, .. } = self;
        writeln!(
            f,
            "Heard {frames} frames, with {setpoints} setpoints. A supervisor would have refused {violations} of those,"
        )?;
        writeln!(f, "denied {denied_frames} other frame(s), and shut the arm down {shutdowns} time(s).")?;
        if let Some(first) = &self.first {
            writeln!(f, "The first finding: {}", first.trim_start())?;
        }
        if *setpoints == 0 {
            writeln!(
                f,
                "The arm was never seen at work. Start before the master boots, and check the cell's nodes and `mode`."
            )?;
        }
        if let Some(period) = self.period_s.filter(|period| (period / cycle_s - 1.0).abs() > CLOCK_TOLERANCE)
        {
            writeln!(
                f,
                "The master's period is {:.2} ms. Set `cycle-ms` to it: verdicts and logs go by that.",
                1e3 * period
            )?;
        }
        match self.logs.first().and_then(|log| log.parent()) {
            Some(folder) => writeln!(
                f,
                "{} log(s) are in {}, for `learn` and `verify`.",
                self.logs.len(),
                folder.display()
            ),
            None => Ok(()),
        }
    }
}
