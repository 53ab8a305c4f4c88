//! CAN logs: a recording's frames written as one, and one played to a supervisor.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use armwarden_canbridge::Frame;
use armwarden_canbridge::family::Settings;
use armwarden_canbridge::log::{Entry, Reader};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_recorder::{Cycle, Header, Step};
use armwarden_scenarios::{Observer, Playback};
use armwarden_supervisor::{Event, Input, Mode, Output};
use serde::Serialize;

use super::Args;
use super::tally::Tally;
use crate::incident::{IncidentReport, Subject};
use crate::output::{Finding, Format, cannot_write, note};

/// What an export calls the two buses.
const PLANNER: &str = "planner";
const DRIVES: &str = "drives";
/// Time for the supervisor to set up the simulated drives, before the log's first frame.
const BOOT_TIME: Duration = Duration::from_secs(1);
/// How long the end of a log is waited out, while the arm is being stopped.
const LONGEST_STOP: Duration = Duration::from_secs(15);
/// Time stamps of one bus may be out of order by this much.
const DISORDER: Duration = Duration::from_millis(1);
/// More buses than any host has.
const MOST_INTERFACES: usize = 64;

/// A candump log that is being written.
pub struct Export {
    path: PathBuf,
    out: BufWriter<File>,
    started: Duration,
    has_messages: bool,
}

impl Export {
    pub fn create(path: &Path, header: &Header) -> Result<Self> {
        let out = BufWriter::new(File::create(path).with_context(|| cannot_write(path))?);
        Ok(Self {
            path: path.into(),
            out,
            started: Duration::from_nanos(header.started_ns),
            has_messages: false,
        })
    }

    pub fn write(&mut self, cycle: &Cycle) -> Result<()> {
        for (time, step) in &cycle.steps {
            self.has_messages |= matches!(step, Step::Input(Input::Network(_)));
            let (interface, frame, sent) = match step {
                Step::Input(Input::Planner(frame)) => (PLANNER, frame, false),
                Step::Input(Input::Drives(frame)) => (DRIVES, frame, false),
                Step::Output(Output::Planner(frame)) => (PLANNER, frame, true),
                Step::Output(Output::Drives(frame)) => (DRIVES, frame, true),
                _ => continue,
            };
            let (time, sent) = (Some(self.started + *time), Some(sent));
            let entry = Entry { time, interface: interface.into(), frame: frame.clone(), sent };
            writeln!(self.out, "{entry}").with_context(|| cannot_write(&self.path))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if self.has_messages {
            note(
                "note: a network planner's setpoints are no frames, so the export has only what the drives got",
            );
        }
        self.out.flush().with_context(|| cannot_write(&self.path))
    }
}

#[derive(Default, Serialize)]
struct Report {
    interface: String,
    /// The frames on that bus, and those of them that the drives did not send.
    frames: u64,
    played_frames: u64,
    cycles: u64,
    /// Bad setpoints and denied frames: what the supervisor would not have let through.
    differences: u64,
    denied_frames: u64,
    first_denial: Option<String>,
    replayed: Tally,
}

/// Sees the supervisor at work on a log.
struct Reporter<'a> {
    cell: &'a Cell,
    report: Report,
    page: Option<IncidentReport>,
    /// The first setpoint, which is where the planner found the arm.
    first_pose: Option<Joints>,
}

impl Observer for Reporter<'_> {
    fn output(&mut self, now: Duration, output: &Output) {
        self.report.replayed.count(self.cell, now, output);
        if let Some(page) = &mut self.page {
            page.output(now, output);
        }
        if let Output::Event(Event::Denied(denial)) = output {
            self.report.first_denial.get_or_insert_with(|| denial.to_string());
        }
        if let (Output::Judged { targets, .. }, None) = (output, self.first_pose) {
            let position =
                |j: usize| self.cell.joints.get(j).map_or(0.0, |it| it.drive.position(targets[j], 0.0));
            self.first_pose = Some(std::array::from_fn(position));
        }
    }
}

#[derive(Serialize)]
struct Converted {
    frames: u64,
}

fn convert(path: &Path, export: &Path) -> Result<Converted> {
    ensure!(
        export.canonicalize().ok() != path.canonicalize().ok(),
        "--export would overwrite {}",
        path.display()
    );
    let (mut out, mut frames) =
        (BufWriter::new(File::create(export).with_context(|| cannot_write(export))?), 0);
    for entry in entries(path)? {
        writeln!(out, "{}", entry?).with_context(|| cannot_write(export))?;
        frames += 1;
    }
    out.flush().with_context(|| cannot_write(export)).map(|()| Converted { frames })
}

impl fmt::Display for Converted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Wrote {} frames.", self.frames)
    }
}

/// Show what a supervisor would have made of the planner in the log at `path`.
pub fn play(path: &Path, args: &Args, format: Format) -> Result<Finding> {
    let interfaces = interfaces(path)?;
    let name = path.display();
    if let Some(export) = &args.export {
        ensure!(
            args.cell.is_none() && args.report.page.is_none(),
            "--export converts {name}, and takes no --cell or --report"
        );
        format.print(&convert(path, export)?)?;
        return Ok(Finding::None);
    }
    let cell = args
        .cell
        .as_deref()
        .with_context(|| format!("{name} is a CAN log, which has no cell; give --cell"))?;
    let cell = Cell::load(cell)?;
    let only = interfaces.first().filter(|_| interfaces.len() == 1);
    let usual = || only.or(interfaces.get(PLANNER)).or(interfaces.get(&cell.planner.bus));
    let Some(interface) = args.interface.as_ref().map_or_else(usual, |wanted| interfaces.get(wanted)) else {
        bail!("{name} has the buses {interfaces:?}; name the planner's with --interface");
    };

    // Only the supervisor can tell the first setpoint, since the master may have mapped its PDOs anew.
    let reporter = |page| Reporter { cell: &cell, report: Report::default(), page, first_pose: None };
    let mut scout = reporter(None);
    scout.attend(path, interface, &cell.home(), |scout| scout.first_pose.is_some())?;
    let source = format!("{name} on the simulated arm");
    let mut reporter =
        reporter(args.report.page.as_ref().map(|_| IncidentReport::new(&cell, Subject::Supervised, source)));
    reporter.attend(path, interface, &scout.first_pose.unwrap_or_else(|| cell.home()), |_| false)?;

    let Reporter { report, page, .. } = reporter;
    page.zip(args.report.page.as_ref()).map(|(page, path)| page.write(path)).transpose()?;
    format.print(&report)?;
    Ok(Finding::when(
        report.differences > 0 || report.replayed.shutdowns > 0 || report.replayed.setpoints == 0,
    ))
}

impl Reporter<'_> {
    /// Play the log to an arm that stands at `pose`, until it ends or we `have_seen_enough`.
    fn attend(
        &mut self,
        path: &Path,
        interface: &str,
        pose: &Joints,
        have_seen_enough: fn(&Self) -> bool,
    ) -> Result<()> {
        let cell = self.cell;
        let mut playback = Playback::new(cell, pose);
        let mut clock = Clock { cell, settings: cell.bus_settings(), now: BOOT_TIME, stamp: None };
        for entry in entries(path)? {
            let Entry { time, frame, .. } = match entry? {
                _ if have_seen_enough(self) => return Ok(()),
                entry if entry.interface == interface => entry,
                _ => continue,
            };
            self.report.frames += 1;
            let now = clock
                .time_of(time, &frame)
                .with_context(|| format!("{}, frame {}", path.display(), self.report.frames))?;
            if clock.settings.sender(&frame).is_none() {
                self.report.played_frames += 1;
                while self.cycle_by(now, &mut playback) {}
                playback.send(now, frame, self);
            }
        }
        // The end of a log is not the planner falling silent, but a stop that has begun is seen through.
        while self.cycle_by(clock.now + cell.planner.buffer, &mut playback) {}
        let is_stopping =
            |playback: &Playback| matches!(playback.supervisor().mode(), Mode::Braking | Mode::Stopping);
        while is_stopping(&playback) && self.cycle_by(clock.now + LONGEST_STOP, &mut playback) {}

        let counters = playback.supervisor().status().counters;
        self.report.interface = interface.into();
        (self.report.cycles, self.report.denied_frames) = (counters.cycles, counters.denied_frames);
        self.report.differences = counters.violations + counters.denied_frames;
        Ok(())
    }

    fn cycle_by(&mut self, time: Duration, playback: &mut Playback) -> bool {
        let Some(now) = playback.cycle_by(time, self) else { return false };
        if let Some(page) = &mut self.page {
            page.cycle(now, &playback.supervisor().status());
        }
        true
    }
}

/// Turns a log's time stamps into the supervisor's time.
struct Clock<'a> {
    cell: &'a Cell,
    settings: Settings,
    now: Duration,
    stamp: Option<Duration>,
}

impl Clock<'_> {
    fn time_of(&mut self, stamp: Option<Duration>, frame: &Frame) -> Result<Duration> {
        let Some(stamp) = stamp else {
            self.now += self.cell.cycle * u32::from(self.settings.closes_cycle(frame));
            return Ok(self.now);
        };
        let latest = self.stamp.unwrap_or(stamp);
        ensure!(
            latest.saturating_sub(stamp) <= DISORDER,
            "the time goes back; keep one run to a log, and make it with `candump -l`, not with -td"
        );
        // Nothing more happens in a pause once its silence has stopped the arm.
        self.now += stamp.saturating_sub(latest).min(self.cell.planner.silence + LONGEST_STOP);
        self.stamp = Some(latest.max(stamp));
        Ok(self.now)
    }
}

fn entries(path: &Path) -> Result<impl Iterator<Item = Result<Entry>>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let explain = || format!("{} is neither a recording nor a sound CAN log", path.display());
    Ok(Reader::new(BufReader::new(file)).map(move |entry| entry.with_context(explain)))
}

/// Check the whole log, and give its buses.
fn interfaces(path: &Path) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in entries(path)? {
        names.insert(entry?.interface);
        ensure!(names.len() <= MOST_INTERFACES, "{} has more than {MOST_INTERFACES} buses", path.display());
    }
    Ok(names)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { interface, frames, played_frames, denied_frames, .. } = self;
        writeln!(f, "{frames} frames on {interface}, of which {played_frames} are not the drives'.")?;
        writeln!(
            f,
            "They were played to a supervisor on the simulated arm, from {BOOT_TIME:?} after its start."
        )?;
        write!(f, "\nReplayed: {}", self.replayed)?;
        if let Some(denial) = &self.first_denial {
            writeln!(f, "{denied_frames} frame(s) would be denied; the first: {denial}")?;
        }
        if self.replayed.setpoints == 0 {
            writeln!(
                f,
                "No setpoint was judged. Start the log before the master boots, and check the cell's nodes."
            )?;
        }
        Ok(())
    }
}
