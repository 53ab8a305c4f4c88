//! A simulated run, written as a recording.

use std::io::{self, Write};
use std::time::Duration;

use armwarden_idbn::Incident;
use armwarden_recorder::{Note, Opening, Writer};
use armwarden_supervisor::{Input, Memory, Output, Severity, Supervisor};

use crate::{Action, Observer, Outcome, World};

/// Passes a run on to a writer, up to the first failure.
struct Recorder<W: Write> {
    writer: Writer<W>,
    ticked: bool,
    result: io::Result<()>,
}

impl<W: Write> Recorder<W> {
    fn write(&mut self, job: impl FnOnce(&mut Writer<W>) -> io::Result<()>) {
        if self.result.is_ok() {
            self.result = job(&mut self.writer);
        }
    }

    fn note(&mut self, now: Duration, severity: Severity, message: String) {
        self.write(|writer| writer.note(&Note { t: now.as_secs_f64(), severity, message }));
    }

    fn end_cycle(&mut self, supervisor: &Supervisor) {
        if std::mem::take(&mut self.ticked) {
            self.write(|writer| writer.end_cycle(&supervisor.status()));
        }
    }
}

impl<W: Write> Observer for Recorder<W> {
    fn input(&mut self, now: Duration, supervisor: &Supervisor, input: &Input) {
        self.end_cycle(supervisor);
        self.ticked = matches!(input, Input::Tick);
        self.write(|writer| writer.input(now, input));
    }

    fn output(&mut self, _: Duration, output: &Output) {
        self.write(|writer| writer.output(output));
    }

    fn injected(&mut self, now: Duration, action: &Action) {
        self.note(now, Severity::Info, format!("injected: {action}"));
    }

    fn network_alarm(&mut self, now: Duration, incident: &Incident) {
        self.note(now, Severity::Alarm, incident.to_string());
    }
}

impl World {
    /// Run to the end, and write the rest of the run to `out` as a recording.
    pub fn record(mut self, out: impl Write) -> io::Result<Outcome> {
        let supervisor =
            self.supervisor().ok_or_else(|| io::Error::other("there is no supervisor to record"))?;
        let memory = (supervisor.status().counters.cycles == 0).then_some(Memory::Clear);
        let writer = Writer::new(
            out,
            &self.cell,
            supervisor,
            Opening { now: self.now(), memory, ..Opening::default() },
        )?;
        let mut recorder = Recorder { writer, ticked: false, result: Ok(()) };
        while !self.is_over() && recorder.result.is_ok() {
            self.step(&mut recorder);
        }
        self.supervisor().into_iter().for_each(|supervisor| recorder.end_cycle(supervisor));
        recorder.result?;
        recorder.writer.finish()?.flush()?;
        Ok(self.outcome())
    }
}
