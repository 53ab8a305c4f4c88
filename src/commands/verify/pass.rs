//! One pass through a log.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_recorder::{Log, Recording, Row};
use armwarden_supervisor::plausibility::{Claims, MeasuredMotion, Review};
use armwarden_supervisor::{Rule, Violation};
use armwarden_tables::{LogKind, Sample};
use indicatif::ProgressBar;
use itertools::izip;

use super::check::Check;
use super::degrees::Degrees;
use super::dry_run::{Playing, Sent};
use super::milliseconds::Milliseconds;
use super::precision::{Metronome, Precision};
use super::report::{Report, shown};
use super::{Args, Input, median_step};
use crate::incident::{IncidentReport, Subject};
use crate::output::note;

/// A jerk takes this many samples to show.
const LEAST_SAMPLES: usize = 4;
/// Samples that are this many seconds apart are more likely to be in milliseconds.
const DOUBTFUL_STEP: f64 = 0.2;
const IN_SECONDS: &str = "convert the times to seconds, or if they are, name the column `t [s]`";

/// What comes of it.
pub struct Pass {
    pub report: Report,
    pub page: Option<IncidentReport>,
    /// The commands and their times, if they are to be simulated.
    pub knots: Vec<(f64, Joints)>,
    /// What the drives would be sent, if that is to be written.
    pub sent: Sent,
    /// Of a table's commands.
    pub precision: Precision,
    /// The furthest that a time stamp is from when its command was taken to be due, in s.
    pub drift: f64,
}

/// With a `period` in s, the commands are taken to be that far apart, whatever their time stamps say.
pub fn pass(cell: &Cell, args: &Args, period: Option<f64>) -> Result<Pass> {
    let (mut log, name) = (Log::open(&args.log, &cell.joint_names())?.with_readings(), args.log.display());
    let input = args.input(cell);
    let needs_commands = args.simulate || args.out.is_some() || args.input.is_some();
    ensure!(
        !needs_commands || log.kind() != LogKind::Measurement,
        "{name} is a measurement, with no commands to simulate"
    );
    let opening = log.by_ref().take(Review::OPENING).collect::<Result<Vec<_>, _>>()?;
    check_opening(&log, &opening, input).map_err(|problem| anyhow::anyhow!("{name} {problem}"))?;

    let (first, is_recording) = (opening[0].sample, log.recording().is_some());
    let clock = || {
        let mut metronome = period.map(Metronome::new);
        move |t: f64| metronome.as_mut().map_or(t, |metronome| metronome.due(t))
    };
    let (mut due, mut due_in_opening) = (clock(), clock());
    let command = |Row { sample, .. }: &Row| Some((due_in_opening(sample.t), sample.command?));
    let mut review = Review::new(cell, &Vec::from_iter(opening.iter().filter_map(command)));
    let step = median_step(&opening, |row| row.sample.t).unwrap_or(1.0);
    let mut precision = Precision::new(step);
    // Setpoints that may not be trailed are judged without playing them. So are those that a supervisor has played.
    let may_trail = input == Input::Setpoints && cell.planner.tolerance > 0.0 && !is_recording;
    let trails = may_trail && begins_at_rest(cell, &opening);
    let is_played = input != Input::Setpoints || args.out.is_some() || trails;
    let play = |t, q| {
        Playing::new(cell, input, (t, q), period.unwrap_or(step), args.out.is_some()).filter(|_| is_played)
    };
    let (mut playing, mut sent) = (first.command.and_then(|q| play(first.t, q)), Sent::new());
    ensure!(
        playing.is_some() || args.out.is_none(),
        "{name} has its setpoints {} s apart, and no port takes that rate; try --as trajectory",
        shown(step)
    );
    let mut readings: VecDeque<_> = log.take_readings().collect();
    let (mut check, against_model) =
        Check::of(cell, &readings.iter().filter_map(|(_, reading)| *reading).collect::<Vec<_>>());
    let mut report = Report::default();
    report.checked = what_is_checked(&first, period, input) + &against_model;

    let subject = if args.simulate { Subject::Supervised } else { Subject::Log };
    let mut page = args.report.page.as_ref().map(|_| IncidentReport::new(cell, subject, name.to_string()));
    let (mut knots, mut degrees, mut milliseconds) =
        (Vec::new(), Degrees::default(), Milliseconds::default());
    let (mut motion, spinner, mut opening) =
        (MeasuredMotion::new(cell), ProgressBar::new_spinner(), opening.into_iter());
    let (mut drift, mut last_t, mut furthest) = (0.0_f64, first.t, None::<Violation>);
    while let Some(Row { sample, stated, starts_from, after_a_gap, .. }) =
        opening.next().map(Ok).or_else(|| log.next()).transpose()?
    {
        readings.extend(log.take_readings());
        while let Some(reading) = readings.pop_front_if(|(line, _)| *line <= sample.line) {
            let Some(check) = &mut check else { continue };
            report.check(cell, check, reading, page.as_mut().filter(|_| !args.simulate));
            review.carry(check.loads());
        }
        if let Some(q) = sample.command.filter(|_| after_a_gap) {
            ensure!(!args.simulate, "{name} has a gap, which cannot be flown; give one of its files");
            note(&format!("note: {name} has a gap before t = {} s", shown(sample.t)));
            review.resume_at(&q);
        }
        if let Some(pose) = &starts_from {
            review.start_at(pose);
            sent.extend(
                std::mem::replace(&mut playing, play(sample.t, *pose))
                    .into_iter()
                    .flat_map(|it| it.finish(&mut report)),
            );
        }
        if !is_recording {
            degrees.see(cell, &sample);
            milliseconds.see(cell, &sample);
            sample.command.into_iter().for_each(|q| precision.see(sample.t, q));
        }
        // A recording's rows have the times of their setpoints, and not those of their measurements.
        let (t, measured_at) = (due(sample.t), (!is_recording).then_some(sample.t));
        // A plan states its speeds, as a network planner may. In any other table they are measured.
        let stated =
            if log.kind() == LogKind::Plan { Claims { speed: sample.speed, ..stated } } else { stated };
        let played =
            playing.as_mut().zip(sample.command).map(|(playing, q)| playing.take(t, q, &sample, stated));
        let played = played.transpose().map_err(|problem| anyhow::anyhow!("{name}, {problem}"))?.flatten();
        let verdict = match input {
            // Unlike the arm that plays it, the review can join a log in motion.
            Input::Setpoints => {
                let reviewed = sample.command.map(|q| review.examine(t, q, &stated));
                played
                    .filter(|it| trails && it.violation.is_some_and(|it| it.rule == Rule::Tolerance))
                    .or(reviewed)
            }
            Input::Trajectory | Input::Targets => played,
        };
        let measured = (log.kind() != LogKind::Plan)
            .then(|| motion.check(measured_at, sample.position, sample.speed, sample.effort).err())
            .flatten();
        let followed =
            sample.command.zip(sample.position).filter(|_| !is_recording && input == Input::Setpoints);
        let strays = followed.and_then(|(command, q)| motion.check_following(t, command, &q).err());
        // A log is often of another controller, whose drives the default says nothing about.
        let measured = measured.or(strays.filter(|_| cell.states_following_errors()));
        furthest = furthest.into_iter().chain(strays).max_by(|one, other| one.value.total_cmp(&other.value));
        (drift, last_t) = (drift.max((t - sample.t).abs()), sample.t);
        report.count(cell, &sample, verdict, measured);
        if let Some(page) = page.as_mut().filter(|_| !args.simulate) {
            page.row(&sample, verdict, measured);
        }
        knots.extend(sample.command.filter(|_| args.simulate).map(|q| (t, q)));
        if report.samples.is_multiple_of(50_000) {
            spinner.set_message(format!("{} samples", report.samples));
        }
    }
    match &playing {
        Some(playing) if playing.has_shut_down() && input == Input::Targets => {
            report.checked += "; NO target after the shutdown"
        }
        Some(playing) if trails && (!playing.has_shut_down() || report.violations > 0) => {}
        _ if may_trail && first.command.is_some() => {
            report.checked +=
                "; NOT whether the arm keeps up, which takes a log from rest at a planner's rate";
        }
        _ => {}
    }
    sent.extend(playing.into_iter().flat_map(|playing| playing.finish(&mut report)));
    spinner.finish_and_clear();
    if let Some(complaint) = degrees.complaint(cell) {
        bail!("{name}, {complaint}");
    }
    ensure!(
        log.states_seconds() || !milliseconds.is_likely(),
        "{name} moves the arm at under a hundredth of its speed, so its times look like milliseconds; {IN_SECONDS}"
    );
    if let Some(check) = &mut check {
        for reading in log.take_readings().chain([(0, None)]) {
            report.check(cell, check, reading, page.as_mut().filter(|_| !args.simulate));
        }
        report.residual_rms = check.residual_rms();
    }
    if log.recording().is_some_and(Recording::is_cut_short) {
        note(&format!("warning: {name} ends abruptly; what it holds was checked"));
    }
    if let Some(furthest) = furthest.filter(|_| !cell.states_following_errors()) {
        report.checked += "; NOT the following error, which the cell does not state";
        note(&format!(
            "warning: {}, which would stop a supervised arm; state `drive.following-error`",
            furthest.describe(cell)
        ));
    }
    report.checked += &format!("; over {} s", shown(last_t - first.t));
    report.first = report.listed.first().cloned();
    Ok(Pass { report, page, knots, sent, precision, drift })
}

/// Whether its first step is one that an arm at rest can make.
fn begins_at_rest(cell: &Cell, opening: &[Row]) -> bool {
    let Some([first, second]) = opening.first_chunk().map(|rows| rows.each_ref().map(|row| row.sample))
    else {
        return true;
    };
    let steps =
        izip!(&cell.joints, first.command.into_iter().flatten(), second.command.into_iter().flatten());
    steps.into_iter().all(|(joint, from, to)| {
        let rounding = 2.0 / joint.drive.counts_per_unit.abs();
        (to - from).abs() <= 2.0 * joint.hard.acceleration * (second.t - first.t).powi(2) + rounding
    })
}

/// Refuses a log that would pass only because it shows too little.
fn check_opening(log: &Log, opening: &[Row], input: Input) -> Result<(), String> {
    match (opening.len(), median_step(opening, |row| row.sample.t)) {
        (0, _) if log.recording().is_some() => {
            Err("holds no setpoint; choose a recording of a time when the arm was enabled".into())
        }
        // A trajectory is checked between its waypoints too, however few they are.
        (1.., _) if input == Input::Trajectory => Ok(()),
        (count, _) if count < LEAST_SAMPLES && log.recording().is_none() => Err(format!(
            "has {count} samples, too few to show a speed, an acceleration and a jerk; give at least {LEAST_SAMPLES}"
        )),
        (_, Some(step)) if step >= DOUBTFUL_STEP && !log.states_seconds() => Err(format!(
            "has its samples {} apart, which looks like milliseconds or less; {IN_SECONDS}",
            shown(step)
        )),
        _ => Ok(()),
    }
}

/// In words, for a log that begins with `first`.
fn what_is_checked(first: &Sample, period: Option<f64>, input: Input) -> String {
    let commands = first.command.map(|_| match period {
        Some(period) => {
            format!("commands, {} ms apart, since their time stamps jitter about that", shown(1e3 * period))
        }
        None if input == Input::Trajectory => "a trajectory's waypoints".into(),
        None if input == Input::Targets => "targets".into(),
        None => "commands".into(),
    });
    let lacking = match (first.speed, first.effort) {
        (Some(_), Some(_)) => "",
        (Some(_), None) => ", but NO efforts",
        (None, Some(_)) => ", but NO reported speeds",
        (None, None) => ", but NO efforts or reported speeds",
    };
    match (commands, first.position) {
        (Some(commands), None) if first.speed.is_some() && input != Input::Targets => {
            format!("{commands}, with their speeds")
        }
        (Some(commands), None) => commands,
        (Some(commands), Some(_)) => format!("{commands}, and the measurements{lacking}"),
        (None, _) => format!("NO commands, as it has no qref; the measurements{lacking}"),
    }
}
