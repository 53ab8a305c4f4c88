//! `commission --measure`: the operator at this terminal, and the drives on their bus.

use std::fmt;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use armwarden_canbridge::Frame;
use armwarden_canbridge::bus::BusAddress;
use armwarden_commissioning::{Findings, Question, Site, handy_unit, is_yes, measure};
use armwarden_config::{Cell, Source};
use armwarden_runtime::{Deadline, Interrupt, Link, RealTime, StateDir, bus_address, standby};
use armwarden_supervisor::Memory;
use armwarden_tables::replace_file;
use serde::Serialize;

use crate::output::{Finding, Format, cannot_write, note};

const ANSWERS_RAN_OUT: &str = "the answers have run out; run this in a terminal";
/// The most traffic that can have come while a standby put the arm down.
const LONGEST_BACKLOG: Duration = Duration::from_secs(20);

struct Terminal {
    link: Link,
    cycle: Duration,
    deadline: Deadline,
    /// None once it has come.
    interrupt: Option<Interrupt>,
    /// Read on a thread of their own, since the cycles go on meanwhile.
    lines: Receiver<String>,
}

impl Site for Terminal {
    fn cycle(&mut self, frames: Vec<Frame>, answer: &mut dyn FnMut(&Frame) -> Vec<Frame>) -> Result<()> {
        self.link.drop_stale();
        self.link.allow(self.cycle);
        frames.into_iter().for_each(|frame| self.link.send(frame));
        self.deadline.advance(self.cycle);
        loop {
            self.link.flush();
            Link::wait([&self.link], false, self.deadline.instant());
            while let Some(frame) = self.link.receive() {
                answer(&frame).into_iter().for_each(|frame| self.link.send(frame));
            }
            if self.deadline.missed(self.cycle, 0.5).is_some() {
                self.link.flush();
                let came = self.interrupt.take_if(|it| it.came());
                ensure!(came.is_none(), "interrupted; nothing was written");
                return Ok(());
            }
        }
    }

    fn ask(&mut self, _: Question, words: &str) {
        prompt(&self.lines, words);
    }

    fn answer(&mut self) -> Result<Option<String>> {
        match self.lines.try_recv() {
            Err(TryRecvError::Disconnected) => bail!(ANSWERS_RAN_OUT),
            line => Ok(line.ok()),
        }
    }

    fn tell(&mut self, words: &str) {
        note(words);
    }
}

/// What was typed before a question is no answer to it. A spare Enter would otherwise move the arm.
fn prompt(lines: &Receiver<String>, words: &str) {
    while lines.try_recv().is_ok() {}
    note(words);
}

/// Only `yes` agrees.
fn agrees(lines: &Receiver<String>, words: &str) -> Result<bool> {
    prompt(lines, words);
    Ok(is_yes(&lines.recv().context(ANSWERS_RAN_OUT)?))
}

/// A latched arm is moved only once the operator has reset it.
fn reset_latch(cell: &Cell, state: &StateDir, lines: &Receiver<String>) -> Result<()> {
    let reason = match state.latch().recall()? {
        Memory::Clear => return Ok(()),
        Memory::Powered => "the last run or measurement did not finish".into(),
        Memory::Latched(cause) => cause.describe(cell),
    };
    let words = format!("The arm is latched: {reason}. Type yes to reset it.");
    ensure!(agrees(lines, &words)?, "the arm stays latched");
    Ok(())
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    findings: Findings,
    /// The cell.toml that they were written into, if the operator agreed.
    written: Option<PathBuf>,
}

pub fn run(
    name: &str,
    joints: &[usize],
    drives: Option<BusAddress>,
    state: PathBuf,
    format: Format,
) -> Result<Finding> {
    ensure!(
        Cell::folder(name).is_some(),
        "a preset cannot be changed; copy it with `armwarden init --preset {name}`"
    );
    let (cell, path) = Cell::read_for_learning(Path::new(name))?;
    let drives = drives.map_or_else(|| bus_address("drives", &cell.drives.bus), Ok)?;
    // So that no supervisor runs meanwhile.
    let state = StateDir::claim(state)?;
    let (typed, lines) = mpsc::channel();
    std::thread::spawn(move || {
        std::io::stdin().lock().lines().map_while(Result::ok).try_for_each(|it| typed.send(it))
    });
    reset_latch(&cell, &state, &lines)?;
    let mut link = Link::open(&drives).context("the drives' bus")?;
    standby::relieve(&state)?;
    // Its last frames would pass for another master's.
    link.allow(LONGEST_BACKLOG);
    while link.receive().is_some() {}
    RealTime::request(RealTime::CONTROL_PRIORITY);
    let mut terminal = Terminal {
        link,
        cycle: cell.cycle,
        deadline: Deadline::now(),
        interrupt: Some(Interrupt::catch()?),
        lines,
    };
    note(
        "Each joint is moved slowly: first by a few counts, and in the end through its free range. No limit or zone can \
         be trusted yet. Begin with the arm 15° from every limit and obstacle, and keep a hand on the hardware stop.",
    );
    state.latch().store(Memory::Powered)?;
    let findings = measure(&cell, joints, &mut terminal)?;
    state.latch().store(Memory::Clear)?;

    let toml = findings.written_into(&cell.source.toml)?;
    note(&describe(&cell, &findings));
    Cell::from_source(Source { toml: toml.clone(), ..cell.source.clone() })
        .context("these values make no valid cell")?;
    let agrees = agrees(&terminal.lines, &format!("Type yes to write this into {}.", path.display()))?;
    if agrees {
        let is_unchanged =
            Cell::read_for_learning(&path).is_ok_and(|(now, _)| now.source.toml == cell.source.toml);
        ensure!(
            is_unchanged,
            "{} has been changed meanwhile; enter the values above by hand",
            path.display()
        );
        replace_file(&path, toml.as_bytes()).with_context(|| cannot_write(&path))?;
    }
    let report = Report { findings, written: agrees.then_some(path) };
    format.print(&report)?;
    Ok(Finding::when(!report.findings.are_sound()))
}

fn describe(cell: &Cell, findings: &Findings) -> String {
    let mut lines = Vec::new();
    for found in &findings.joints {
        let kinds =
            cell.joints.iter().filter(|joint| joint.name == found.joint).map(|joint| handy_unit(joint.kind));
        lines.extend(kinds.map(|(unit, per_si)| {
            format!("\n{}, which sags by {:.2} {unit}:", found.joint, found.sag * per_si)
        }));
        lines.extend(found.settings.iter().map(|(key, value)| format!("  drive.{key} = {value}")));
        lines.extend(found.brake_time_ms.map(|ms| format!("  drive.brake-time-ms = {ms:.0}")));
        lines.push(match (&found.problem, found.quick_stop) {
            (Some(problem), _) => format!("  PROBLEM: {problem}"),
            (None, Some(_)) => "  It stops by itself as the guard counts on.".into(),
            (None, None) => "  Its stops were NOT tried.".into(),
        });
    }
    lines.join("\n")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.written {
            Some(path) => write!(
                f,
                "Wrote {}. Run `armwarden check`, and learn any model or job again.",
                path.display()
            ),
            None => f.write_str("Nothing was written."),
        }
    }
}
