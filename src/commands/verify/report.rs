//! What `verify` has found.

use std::fmt;

use armwarden_config::Cell;
use armwarden_scenarios::Summary;
use armwarden_supervisor::model_check::{self, Reading};
use armwarden_supervisor::{Cause, Event, Rule, Verdict, Violation};
use serde::Serialize;

use super::check::{Check, Named};
use crate::incident::IncidentReport;

/// How many violations are listed; all are counted.
const LISTED: usize = 10;

#[derive(Default, Serialize)]
pub struct Report {
    /// Which checks the log's columns allow.
    pub checked: String,
    pub samples: u64,
    pub violations: u64,
    pub first: Option<Found>,
    pub listed: Vec<Found>,
    /// The place among those of the mismatch whose diagnosis is still to come.
    #[serde(skip)]
    undiagnosed: Option<usize>,
    /// When a running supervisor would first have shut the arm down.
    shutdown_t: Option<f64>,
    /// Each joint's measured less predicted effort, filtered at 5 Hz.
    pub residual_rms: Option<Vec<f64>>,
    pub simulation: Option<Summary>,
    /// For a trajectory that has passed.
    pub played: Option<Played>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Played {
    pub planned_s: f64,
    pub seconds: f64,
    /// The arm has come to its end.
    pub is_whole: bool,
}

#[derive(Clone, Serialize)]
pub struct Found {
    t: f64,
    line: u64,
    joint: String,
    rule: Rule,
    value: f64,
    limit: f64,
    message: String,
    /// For a mismatch with the model, what it looks like, and the joints and signals that are named.
    diagnosis: Option<Named>,
}

/// To the microsecond, without the last digits that sums of times leave.
pub fn shown(t: f64) -> f64 {
    (t * 1e6).round() / 1e6
}

impl Report {
    /// A simulation's page shows the flight, so it must also be told what the log itself came to.
    pub fn annotate(&self, page: &mut IncidentReport, seed: u64) {
        page.fact("Checked", &self.checked);
        if self.simulation.is_none() {
            return;
        }
        page.fact("Simulated", format!("with seed {seed}; times are the simulation's, and not the log's"));
        if let Some(Found { t, line, message, .. }) = &self.first {
            let count = self.violations;
            page.finding(format!(
                "The log has {count} violation(s). The first, at t = {} s on line {line}: {message}.",
                shown(*t)
            ));
        }
    }

    pub fn count(
        &mut self,
        cell: &Cell,
        sample: &armwarden_tables::Sample,
        verdict: Option<Verdict>,
        measured: Option<Violation>,
    ) {
        self.samples += 1;
        if verdict.is_some_and(|verdict| verdict.shutdown.is_some()) {
            self.shutdown_t.get_or_insert(sample.t);
        }
        if let Some(violation) = verdict.and_then(|verdict| verdict.violation).or(measured) {
            self.list(cell, violation, sample.t, sample.line);
        }
    }

    pub fn check(
        &mut self,
        cell: &Cell,
        check: &mut Check,
        (line, reading): (u64, Option<Reading>),
        page: Option<&mut IncidentReport>,
    ) {
        let event = match check.step(cell, reading) {
            Some(model_check::Finding::Mismatch(violation)) => {
                self.shutdown_t.get_or_insert(check.t);
                self.undiagnosed = Some(self.listed.len());
                self.list(cell, violation, check.t, line);
                Event::Shutdown(Cause::Mismatch { violation, diagnosis: None })
            }
            Some(model_check::Finding::Diagnosis(_, diagnosis)) => {
                if let Some(found) = self.undiagnosed.take().and_then(|place| self.listed.get_mut(place)) {
                    found.message += &format!("; {}", diagnosis.describe(cell));
                    found.diagnosis = Some(Named::of(cell, &diagnosis));
                }
                Event::Diagnosis(diagnosis)
            }
            Some(model_check::Finding::Load(loads)) => Event::Load(loads),
            None => return,
        };
        if let Some(page) = page {
            page.event(check.t, &event);
        }
    }

    pub fn list(&mut self, cell: &Cell, violation: Violation, t: f64, line: u64) {
        self.violations += 1;
        if self.listed.len() < LISTED {
            let Violation { rule, joint, value, limit, .. } = violation;
            let (joint, message) = (cell.joints[joint].name.clone(), violation.describe(cell));
            self.listed.push(Found { t, line, joint, rule, value, limit, message, diagnosis: None });
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} samples, {} violations (checked: {})", self.samples, self.violations, self.checked)?;
        for Found { t, line, message, .. } in &self.listed {
            writeln!(f, "  t = {} s, line {line}: {message}", shown(*t))?;
        }
        if self.violations > self.listed.len() as u64 {
            writeln!(f, "  and {} more", self.violations - self.listed.len() as u64)?;
        }
        if let Some(rms) = &self.residual_rms {
            let each: Vec<_> = rms.iter().map(|rms| format!("{rms:.2}")).collect();
            writeln!(f, "Unexplained effort by joint, RMS at 5 Hz: {}", each.join(", "))?;
        }
        if let Some(t) = self.shutdown_t {
            writeln!(f, "The supervisor would shut the arm down at t = {} s.", shown(t))?;
        }
        if let Some(Played { planned_s, seconds, is_whole }) = self.played {
            let outcome =
                if is_whole { "It is played in" } else { "The arm is STOPPED short of its end after" };
            writeln!(f, "{outcome} {seconds:.2} s, and was planned for {planned_s:.2} s.")?;
        }
        let Some(flight) = &self.simulation else { return Ok(()) };
        writeln!(
            f,
            "Simulated: {} violations, {} setpoints altered, {}; the arm reached {:.0} % of a speed limit and \
             {:.0} % of an effort limit, and {}.",
            flight.false_violations,
            flight.altered_setpoints,
            if flight.shutdowns > 0 { "a shutdown" } else { "no shutdown" },
            100.0 * flight.peak_speed,
            100.0 * flight.peak_effort,
            if flight.unsafe_runs > 0 { "broke a hard limit" } else { "stayed within its hard limits" },
        )
    }
}
