//! `verify`: the guard's verdicts on a planned or recorded motion.

mod check;
mod degrees;

use std::collections::VecDeque;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_recorder::{Log, Recording, Row};
use armwarden_scenarios::{Guarding, Job, Script, Summary, World, resample};
use armwarden_supervisor::model_check::{self, Reading};
use armwarden_supervisor::plausibility::{Review, check_measured};
use armwarden_supervisor::{Cause, Event, Rule, Verdict, Violation};
use armwarden_tables::LogKind;
use indicatif::ProgressBar;
use serde::Serialize;

use self::check::{Check, Named};
use self::degrees::Degrees;
use crate::incident::{IncidentReport, ReportOption, Subject};
use crate::output::{Finding, Format, note};

/// How many violations are listed; all are counted.
const LISTED: usize = 10;
/// Time for the simulated arm to reach the first setpoint, and to settle after the last.
const SIMULATION_MARGIN_S: f64 = 1.5;
const LONGEST_SIMULATION_S: f64 = 7200.0;
const NO_SETPOINT: &str = "holds no setpoint; choose a recording of a time when the arm was enabled";

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// A recording, a folder of them, or a CSV with t and the columns qref, q, v and tau, numbered (q1) or named (q:JOINT), in SI units
    log: PathBuf,
    /// Also fly the commands on the simulated arm, through the supervisor
    #[arg(long)]
    simulate: bool,
    /// The seed of the simulated arm's masses and noise
    #[arg(long, default_value_t = 0, requires = "simulate")]
    seed: u64,
    #[command(flatten)]
    report: ReportOption,
}

#[derive(Default, Serialize)]
struct Report {
    /// Which checks the log's columns allow.
    checked: String,
    samples: u64,
    violations: u64,
    first: Option<Found>,
    listed: Vec<Found>,
    /// The place among those of the mismatch whose diagnosis is still to come.
    #[serde(skip)]
    undiagnosed: Option<usize>,
    /// When a running supervisor would first have shut the arm down.
    shutdown_t: Option<f64>,
    /// Each joint's measured less predicted effort, filtered at 5 Hz.
    residual_rms: Option<Vec<f64>>,
    simulation: Option<Summary>,
}

#[derive(Clone, Serialize)]
struct Found {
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

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    let mut log = Log::open(&args.log, &cell.joint_names())?.with_readings();
    ensure!(
        !args.simulate || log.kind() != LogKind::Measurement,
        "{} has tau and no qref, so it is a measurement with no commands to simulate",
        args.log.display()
    );

    let opening = log.by_ref().take(Review::OPENING).collect::<Result<Vec<_>, _>>()?;
    ensure!(!opening.is_empty(), "{} {NO_SETPOINT}", args.log.display());
    let commands: Vec<_> =
        opening.iter().filter_map(|Row { sample, .. }| Some((sample.t, sample.command?))).collect();
    let mut review = Review::new(&cell, &commands);
    let mut readings: VecDeque<_> = log.take_readings().collect();
    let (mut check, against_model) =
        Check::of(&cell, &readings.iter().filter_map(|(_, reading)| *reading).collect::<Vec<_>>());
    let checked = match log.kind() {
        LogKind::Plan => "commands".into(),
        LogKind::Commanded => format!("commands, and any measured positions{against_model}"),
        LogKind::Measurement => format!("measured positions, as it has tau and no qref{against_model}"),
    };
    let mut report = Report { checked, ..Report::default() };
    let subject = if args.simulate { Subject::Supervised } else { Subject::Log };
    let new_page = |_| IncidentReport::new(&cell, subject, args.log.display().to_string());
    let mut page = args.report.page.as_ref().map(new_page);
    let (mut knots, mut degrees) = (Vec::new(), Degrees::default());
    let spinner = ProgressBar::new_spinner();
    let mut opening = opening.into_iter();
    while let Some(Row { sample, stated, starts_from, after_a_gap, .. }) =
        opening.next().map(Ok).or_else(|| log.next()).transpose()?
    {
        readings.extend(log.take_readings());
        while let Some(reading) = readings.pop_front_if(|(line, _)| *line <= sample.line) {
            let Some(check) = &mut check else { continue };
            report.check(&cell, check, reading, page.as_mut().filter(|_| !args.simulate));
            review.carry(check.loads());
        }
        degrees.see(&cell, &sample);
        if let Some(q) = sample.command.filter(|_| after_a_gap) {
            ensure!(
                !args.simulate,
                "{} has a gap, which cannot be flown; give one of its files",
                args.log.display()
            );
            note(&format!("note: {} has a gap before t = {} s", args.log.display(), shown(sample.t)));
            review.resume_at(&q);
        }
        if let Some(pose) = &starts_from {
            review.start_at(pose);
        }
        let verdict = sample.command.map(|q| review.examine(sample.t, q, &stated));
        let measured = sample.position.and_then(|q| check_measured(&cell, &q).err());
        report.count(&cell, &sample, verdict, measured);
        if let Some(page) = page.as_mut().filter(|_| !args.simulate) {
            page.row(&sample, verdict, measured);
        }
        knots.extend(sample.command.filter(|_| args.simulate).map(|q| (sample.t, q)));
        if report.samples.is_multiple_of(50_000) {
            spinner.set_message(format!("{} samples", report.samples));
        }
    }
    if let Some(complaint) = degrees.complaint(&cell).filter(|_| log.recording().is_none()) {
        bail!("{}, {complaint}", args.log.display());
    }
    if let Some(check) = &mut check {
        for reading in log.take_readings().chain([(0, None)]) {
            report.check(&cell, check, reading, page.as_mut().filter(|_| !args.simulate));
        }
        report.residual_rms = check.residual_rms();
    }
    if args.simulate {
        spinner.set_message("simulating");
        report.simulation = Some(simulate(&cell, &knots, args.seed, page.as_mut())?);
    }
    spinner.finish_and_clear();
    if log.recording().is_some_and(Recording::is_cut_short) {
        note(&format!("warning: {} ends abruptly; what it holds was checked", args.log.display()));
    }

    report.first = report.listed.first().cloned();
    if let Some((mut page, path)) = page.zip(args.report.page) {
        report.annotate(&mut page, args.seed);
        page.write(&path)?;
    }
    format.print(&report)?;
    let failed_in_flight = report.simulation.is_some_and(|simulation| !simulation.failures.is_empty());
    Ok(Finding::when(report.violations > 0 || failed_in_flight))
}

/// To the microsecond, without the last digits that sums of times leave.
fn shown(t: f64) -> f64 {
    (t * 1e6).round() / 1e6
}

fn simulate(
    cell: &Cell,
    knots: &[(f64, Joints)],
    seed: u64,
    page: Option<&mut IncidentReport>,
) -> Result<Summary> {
    let seconds = knots.first().zip(knots.last()).map_or(0.0, |(first, last)| last.0 - first.0);
    ensure!(
        seconds <= LONGEST_SIMULATION_S,
        "the log lasts {seconds:.0} s, and --simulate takes at most {LONGEST_SIMULATION_S} s; split it, \
         or check that t is in seconds"
    );
    let job = Job::Setpoints(resample(knots, cell.cycle.as_secs_f64()).into());
    let mut script = Script::plain(job, seconds + SIMULATION_MARGIN_S);
    script.job_thresholds = cell.job.is_some();
    let world = World::new(cell, &script, Guarding::Full, seed)?;
    Ok(Summary::of(&[match page {
        Some(page) => page.follow(world),
        None => world.run(&mut ()),
    }]))
}

impl Report {
    /// A simulation's page shows the flight, so it must also be told what the log itself came to.
    fn annotate(&self, page: &mut IncidentReport, seed: u64) {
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

    fn count(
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

    fn check(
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

    fn list(&mut self, cell: &Cell, violation: Violation, t: f64, line: u64) {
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
