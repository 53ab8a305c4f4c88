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
use armwarden_tables::replace_file;
use serde::Serialize;

use crate::output::{Finding, Format, cannot_write, note};

const ANSWERS_RAN_OUT: &str = "the answers have run out; run this in a terminal";

struct Terminal {
    link: Link,
    cycle: Duration,
    deadline: Deadline,
    interrupt: Interrupt,
    /// Read on a thread of their own, since the cycles go on meanwhile.
    lines: Receiver<String>,
}

impl Site for Terminal {
    fn cycle(&mut self, frames: Vec<Frame>, answer: &mut dyn FnMut(&Frame) -> Vec<Frame>) -> Result<()> {
        ensure!(
            !self.interrupt.came(),
            "interrupted; the drives stop by themselves, and nothing was written"
        );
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
                return Ok(());
            }
        }
    }

    fn ask(&mut self, _: Question, words: &str) {
        note(words);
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
    standby::relieve(&state)?;
    let link = Link::open(&drives).context("the drives' bus")?;
    RealTime::request(RealTime::CONTROL_PRIORITY);
    let mut terminal = Terminal {
        link,
        cycle: cell.cycle,
        deadline: Deadline::now(),
        interrupt: Interrupt::catch()?,
        lines,
    };
    note(
        "Each joint is moved slowly: first by a few counts, and in the end through its free range. No limit or zone can \
         be trusted yet. Begin with the arm 15° from every limit and obstacle, and keep a hand on the hardware stop.",
    );
    let findings = measure(&cell, joints, &mut terminal)?;

    let toml = findings.written_into(&cell.source.toml)?;
    note(&describe(&cell, &findings));
    Cell::from_source(Source { toml: toml.clone(), ..cell.source.clone() })
        .context("these values make no valid cell")?;
    note(&format!("Type yes to write this into {}.", path.display()));
    let agrees = is_yes(&terminal.lines.recv().context(ANSWERS_RAN_OUT)?);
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
