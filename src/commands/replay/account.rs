//! What a recording holds, and where a replay departs from it.

use std::fmt;

use armwarden_config::Cell;
use armwarden_recorder::{Cycle, Decision, Header, Replay, Step};
use armwarden_supervisor::{Output, Status};
use serde::Serialize;

use super::tally::Tally;
use crate::incident::IncidentReport;

/// How many differences are listed; all are counted.
const LISTED: usize = 5;

#[derive(Serialize)]
pub struct Account {
    files: Vec<String>,
    #[serde(skip)]
    cell: Cell,
    /// The release that recorded it, and the fingerprint of its cell.
    version: String,
    fingerprint: String,
    /// The fingerprint of the cell that decides, if it is another.
    changed_cell: Option<String>,
    /// When the supervisor started, if it ran on a real clock, and the recording's span in seconds since.
    started: Option<String>,
    start_t: Option<f64>,
    end_t: f64,
    pub cycles: u64,
    /// Cycles that the recorder lost, and cycles of files that were not given.
    missing_cycles: u64,
    /// A file was never closed, or is only partly there.
    pub cut_short: bool,
    /// Inputs and outputs that only another release understands.
    unknown_steps: u64,
    /// Cycles that could not be decided again, and why.
    undecided_cycles: u64,
    undecided: Option<String>,
    /// Cycles in which any output differs.
    differences: u64,
    /// When the drives would first have been sent elsewhere.
    diverged_t: Option<f64>,
    /// The first differences. Those in frames alone are left out after the first.
    listed: Vec<Difference>,
    recorded: Tally,
    replayed: Tally,
    /// The number that the next file's first cycle should have.
    #[serde(skip)]
    next_cycle: Option<u64>,
}

#[derive(Serialize)]
struct Difference {
    t: f64,
    recorded: String,
    replayed: String,
}

impl Account {
    pub fn new(files: Vec<String>, header: &Header, cell: Cell, deciding: &Cell) -> Self {
        Self {
            files,
            version: header.version.clone(),
            fingerprint: header.fingerprint.clone(),
            changed_cell: Some(deciding.fingerprint()).filter(|it| *it != cell.fingerprint()),
            cell,
            started: header.started(),
            start_t: None,
            end_t: 0.0,
            cycles: 0,
            missing_cycles: 0,
            cut_short: false,
            unknown_steps: 0,
            undecided_cycles: 0,
            undecided: None,
            differences: 0,
            diverged_t: None,
            listed: Vec::new(),
            recorded: Tally::default(),
            replayed: Tally::default(),
            next_cycle: None,
        }
    }

    /// The next file begins.
    pub fn open(&mut self, header: &Header) {
        let skipped = self
            .next_cycle
            .replace(header.earlier_cycles)
            .map(|due| header.earlier_cycles.saturating_sub(due));
        self.missing_cycles = self.missing_cycles.saturating_add(skipped.unwrap_or(header.lost_cycles));
    }

    /// It cannot be decided again.
    pub fn undecided(&mut self, why: String) {
        self.undecided.get_or_insert(why);
    }

    /// Count `cycle`, and have `replay` decide it again.
    pub fn count(&mut self, cycle: &Cycle, replay: Option<&mut Replay>) {
        let ticks = u64::from(cycle.has_tick());
        self.cycles += ticks;
        self.next_cycle = self.next_cycle.map(|number| number.saturating_add(ticks));
        self.end_t = cycle.time.as_secs_f64();
        self.start_t.get_or_insert(self.end_t);
        cycle.notes.iter().for_each(|note| self.recorded.note(note));
        for (time, step) in &cycle.steps {
            match step {
                Step::Output(output) => self.recorded.count(&self.cell, *time, output),
                Step::Unknown => self.unknown_steps += 1,
                Step::Input(_) => {}
            }
        }

        let Some(replay) = replay else { return self.undecided_cycles += ticks };
        let differing =
            replay.decide(cycle, &mut |cell, time, output| self.replayed.count(cell, time, output));
        if differing.is_empty() {
            return;
        }
        self.differences += 1;
        for decision in &differing {
            self.list(decision, replay.cell());
        }
        let sent = |status: &Status| status.joints.iter().map(|joint| joint.sent).collect::<Vec<_>>();
        let departs = |recorded: &Status| sent(recorded) != sent(&replay.supervisor().status());
        if self.diverged_t.is_none() && cycle.status.as_ref().is_some_and(departs) {
            self.diverged_t = Some(self.end_t);
        }
    }

    /// Whether all of it was decided again, and nothing differs.
    pub fn is_confirmed(&self) -> bool {
        self.differences == 0 && self.undecided.is_none() && self.unknown_steps == 0
    }

    /// Add what the replay found to a page that shows the recording.
    pub fn annotate(&self, page: &mut IncidentReport) {
        page.fact("Supervisor started", self.started.clone().unwrap_or_default());
        page.fact("Recorded by", format!("Armwarden {}", self.version));
        page.fact("Replay", self.verdict());
        self.flaws().into_iter().for_each(|flaw| page.finding(flaw));
        if self.differences > 0 {
            page.finding(format!("{} This page shows what was recorded.", self.verdict()));
        }
    }

    fn list(&mut self, decision: &Decision, deciding: &Cell) {
        if self.listed.len() >= LISTED {
            return;
        }
        let replayed: Vec<_> = decision.replayed.iter().collect();
        let (mut then, mut now) = (words(&self.cell, &decision.recorded), words(deciding, &replayed));
        if then == now {
            if !self.listed.is_empty() {
                return;
            }
            let alike = decision.recorded.iter().zip(&replayed).take_while(|(then, now)| then == now).count();
            [then, now] = [&decision.recorded, &replayed].map(|outputs| detail(outputs.get(alike).copied()));
        }
        self.listed.push(Difference { t: decision.time.as_secs_f64(), recorded: then, replayed: now });
    }

    /// What is missing from the recording, or from the replay.
    fn flaws(&self) -> Vec<String> {
        let Self { missing_cycles, unknown_steps, undecided_cycles, version, .. } = self;
        let flaws = [
            (*missing_cycles > 0).then(|| format!("There is a gap: {missing_cycles} cycles are missing.")),
            self.cut_short.then(|| {
                "It ends abruptly: the supervisor is still running or was killed, or a copy is incomplete.".into()
            }),
            (*unknown_steps > 0).then(|| {
                format!("{unknown_steps} inputs and outputs were skipped: only Armwarden {version} understands them.")
            }),
            self.undecided.as_ref().map(|why| format!("{undecided_cycles} cycles were read but not decided again: {why}.")),
        ];
        flaws.into_iter().flatten().collect()
    }

    fn verdict(&self) -> String {
        let decided = self.cycles - self.undecided_cycles;
        let how = if self.changed_cell.is_some() { "With the changed cell" } else { "Decided again" };
        match self.differences {
            0 if decided == 0 => "No cycle was decided again.".into(),
            0 => format!("{how}, every decision and frame of {decided} cycles is the same."),
            count => format!("{how}, {count} of {decided} cycles differ."),
        }
    }
}

/// The events among `outputs`, or else their verdict.
fn words(cell: &Cell, outputs: &[&Output]) -> String {
    let event =
        |output: &&Output| if let Output::Event(event) = output { Some(event.describe(cell)) } else { None };
    let events: Vec<_> = outputs.iter().filter_map(event).collect();
    match events.is_empty() {
        true => "no event".into(),
        false => events.join("; "),
    }
}

fn detail(output: Option<&Output>) -> String {
    match output {
        Some(Output::Planner(frame)) => format!("{frame} to the planner"),
        Some(Output::Drives(frame)) => format!("{frame} to the drives"),
        Some(other) => format!("{other:?}"),
        None => "nothing".into(),
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { cycles, end_t, .. } = self;
        let (name, start_t) = (&self.cell.name, self.start_t.unwrap_or_default());
        let since = self.started.as_ref().map_or(String::new(), |started| format!(" after {started}"));
        writeln!(
            f,
            "{name}: {cycles} cycles in {} file(s), from {start_t:.3} s to {end_t:.3} s{since}",
            self.files.len()
        )?;
        self.flaws().iter().try_for_each(|flaw| writeln!(f, "{flaw}"))?;
        writeln!(f, "\nRecorded: {}", self.recorded)?;
        if self.differences > 0 {
            writeln!(f, "Replayed: {}", self.replayed)?;
        }
        writeln!(f, "{}", self.verdict())?;
        for Difference { t, recorded, replayed } in &self.listed {
            writeln!(f, "{t:10.3} s  was     {recorded}\n{:14}now     {replayed}", "")?;
        }
        if let Some(t) = self.diverged_t {
            writeln!(
                f,
                "From {t:.3} s the drives would be sent elsewhere. The recorded arm and planner cannot react"
            )?;
            writeln!(
                f,
                "to that, so what the replay decides later, such as a following error, need not be real."
            )?;
        }
        if self.differences > 0 && self.version != env!("CARGO_PKG_VERSION") {
            writeln!(f, "It was recorded by Armwarden {}, which may decide differently.", self.version)?;
        }
        Ok(())
    }
}
