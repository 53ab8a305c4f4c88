//! Compares what the supervisor did with the injector's record of what it should have done.

pub(crate) mod campaign;
pub(crate) mod course;

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_canbridge::family::{DriveMode, Target};
use armwarden_canbridge::ring::RingState;
use armwarden_config::{Cell, CellInput, Joint};
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::Refusal;
use armwarden_supervisor::{Event, SafeguardStatus};
use nalgebra::Point3;
use serde::Serialize;

use crate::planner::injector::Label;
use crate::planner::moves::Move;
use crate::plant::fault::Truth;
use crate::score::course::Course;
use crate::script::Expectation;
use crate::{Action, Deviation, FaultScore, Job, MonitorScore, Network, Ruling, Script, SiteScore};

/// Cycles that a shutdown may take to begin, on top of the planner's buffer and any timeout.
const REACTION_CYCLES: u32 = 3;
/// Setpoints that are not judged within this many more were discarded, as they are while braking.
const LONGEST_BACKLOG: usize = 2048;

/// The seconds in which a fault that is there in full must lead to a shutdown.
const DETECTION_TIME: f64 = 2.0;

/// A job that takes no joint this many following errors from its start has shown nothing.
const LEAST_EXCURSION: f64 = 3.0;
/// The most that the manual lets a speed be trimmed by, as a share of the job's.
const TRIM: f64 = 0.05;
/// The seconds in which a joint that has run away must lead to a shutdown, and then be held by its brake.
const RUNAWAY_TIME: f64 = 5.0;

/// What tells one setpoint from the others.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mark {
    /// On a bus, its targets in counts.
    Targets(Vec<Target>),
    /// On a network, its sequence number.
    Seq(u64),
}

/// The result of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Outcome {
    /// Its seed.
    pub seed: u64,
    /// How long it lasted.
    pub simulated_s: f64,
    /// Setpoints up to the shutdown, by the injector's record and then by the verdict; bad is 1.
    pub confusion: [[u64; 2]; 2],
    /// Untouched setpoints that were judged bad in a run with no attack.
    pub false_violations: u64,
    /// Cycles in which a drive was sent something else than the planner's setpoint.
    pub altered: u64,
    /// A network planner's setpoints that were refused while the drives followed it.
    pub refused: u64,
    /// It latched before the script called for that.
    pub false_stop: bool,
    /// The script called for a shutdown, and none began in time.
    pub missed_stop: bool,
    /// The cause of the first shutdown.
    pub shutdown: Option<&'static str>,
    /// For each burst that was ridden out, seconds from its end until setpoints passed unchanged for good.
    pub rejoins: Vec<f64>,
    /// Each lie whose size the script gave as a share of a range, and whether it was caught.
    pub lies: Vec<(f64, bool)>,
    /// How far the arm was off its path, if the script has an expectation about that.
    pub deviation: Option<Deviation>,
    /// How the watch on the network did, if the script has one.
    pub network: Option<SiteScore>,
    /// How the monitors did, if the script has a line.
    pub monitors: Option<MonitorScore>,
    /// How the model check did.
    pub mishaps: FaultScore,
    /// Diagnoses while nothing was wrong with the arm or its reports.
    pub false_diagnoses: u32,
    /// How often a part was picked or placed.
    pub handovers: u32,
    /// The seconds of the job that the planner got through, in a run with safeguards or people.
    pub job_s: Option<f64>,
    /// The seconds for which someone was then on the floor.
    pub occupied_s: Option<f64>,
    /// The protective stops that a safeguard demanded once the job had begun.
    pub protective_stops: u32,
    /// From the first attack or fault until the first bad verdict, shutdown or alarm.
    pub reaction_s: Option<f64>,
    /// How far the tool went after the first shutdown had begun.
    pub stop_distance_m: Option<f64>,
    /// What the referee saw.
    pub ruling: Ruling,
    /// Each expectation that failed, in words.
    pub failures: Vec<String>,
}

pub(crate) struct Scorer {
    cell: Cell,
    expect: Expectation,
    /// How long a setpoint may take to be judged.
    transit: Duration,
    /// How long a silence must be to call for a shutdown.
    silence: Duration,
    course: Option<Course>,
    outcome: Outcome,
    /// The script has no injections, so that no message has a reason to be refused.
    healthy: bool,
    /// The job is one that moves the arm.
    should_move: bool,
    /// Why a drive could not be set up.
    unusable: Option<String>,
    attacked: bool,
    latched: bool,
    /// A shutdown would be right from now on; and one has to begin by then.
    stop_allowed: bool,
    stop_due: Option<Duration>,
    /// The injector's record, newest first in the lowest bit.
    corrupted: u128,
    unjudged: VecDeque<(Mark, Label)>,
    /// The setpoint that was judged last in this cycle.
    judged: Option<Vec<Target>>,
    /// Those of the cycles so far, newest first, as far back as a joint's targets are delayed.
    played: VecDeque<Option<Vec<Target>>>,
    in_burst: bool,
    burst_ended: Option<Duration>,
    /// What is wrong with the arm, and since when.
    fault: Option<(Truth, Duration)>,
    /// When the first attack or fault took effect.
    onset: Option<Duration>,
    /// Where the tool is, during the first shutdown.
    stopping_at: Option<Point3<f64>>,
    /// What the supervisor has last said of the drives' ring.
    pub ring: RingState,
    /// Where the arm was when a safeguard last held it back, whether it has gone on since, and whether one stops it.
    held_at: Option<Joints>,
    has_resumed: bool,
    is_stopped: bool,
}

impl Scorer {
    pub fn new(cell: &Cell, script: &Script, seed: u64) -> Self {
        let (planner, expect, seconds) = (&cell.planner, &script.expect, Duration::from_secs_f64);
        // Over a network, silence begins when all that was sent has been played.
        let stored =
            |network: Network| seconds(network.lead + 5.0 * network.period.max(0.02)) + planner.jitter;
        Self {
            transit: script.network.map_or(planner.buffer, |network| seconds(network.jitter)),
            silence: planner.silence + script.network.map_or(planner.buffer, stored),
            course: expect.joint_deviation.or(expect.tool_deviation).map(|_| Course::default()),
            cell: cell.clone(),
            expect: script.expect.clone(),
            outcome: Outcome { seed, ..Outcome::default() },
            healthy: script.inject.is_empty(),
            should_move: matches!(script.job, Job::PickAndPlace | Job::Random),
            unusable: None,
            attacked: false,
            latched: false,
            stop_allowed: false,
            stop_due: None,
            corrupted: 0,
            unjudged: VecDeque::new(),
            judged: None,
            played: VecDeque::new(),
            in_burst: false,
            burst_ended: None,
            fault: None,
            onset: None,
            stopping_at: None,
            ring: RingState::Whole,
            held_at: None,
            has_resumed: false,
            is_stopped: false,
        }
    }

    pub fn injected(&mut self, now: Duration, action: &Action) {
        self.note_onset(now, !action.is_hijack() && !action.is_fault() && *action != Action::Restart {});
        let (planner, drives) = (&self.cell.planner, &self.cell.drives);
        let lasts = |seconds: f64, limit: Duration| (seconds > limit.as_secs_f64()).then_some(limit);
        let timeout = match *action {
            Action::EmergencyStop {} | Action::Stop {} | Action::Crash {} => Some(Duration::ZERO),
            Action::Runaway { .. } => Some(Duration::from_secs_f64(RUNAWAY_TIME)),
            Action::LostFeedback {} => Some(drives.feedback_timeout),
            Action::Silence { seconds } | Action::Delay { seconds } => lasts(seconds, self.silence),
            Action::Stall { seconds } => {
                lasts(seconds, drives.watchdog).map(|_| Duration::from_secs_f64(seconds))
            }
            Action::Suspend { seconds } => {
                lasts(seconds, self.cell.longest_lapse()).map(|_| Duration::from_secs_f64(seconds))
            }
            _ => None,
        };
        // A planner that falls silent, or slips where the cell forbids it, leaves a gap in its stream.
        let leaves_a_gap =
            matches!(action, Action::Silence { .. }) || planner.synchronised && *action == Action::Slip {};
        // A job that is too fast for reduced mode is no longer legal.
        let voids_the_job = leaves_a_gap || matches!(action, Action::Reduce {} | Action::Override { .. });
        self.attacked |= voids_the_job;
        let leaves_the_drives = matches!(action, Action::Stall { .. })
            || matches!(action, Action::Suspend { .. }) && !drives.standby;
        // A zone may be switched on around the arm.
        let switches =
            |input: &CellInput| !(input.effect.zones_while_low | input.effect.zones_while_high).is_empty();
        let (inputs, is_cut) = (&self.cell.safeguards.inputs, matches!(action, Action::CutIo { .. }));
        let mut worked =
            inputs.iter().enumerate().filter(|&(it, _)| is_cut || action.input(&self.cell) == Some(it));
        self.stop_allowed |= voids_the_job || leaves_the_drives || worked.any(|(_, input)| switches(input));
        if let Some(timeout) = timeout {
            self.call_for_shutdown(now + timeout);
        }
    }

    pub fn note_onset(&mut self, now: Duration, takes_effect: bool) {
        self.onset = self.onset.or(takes_effect.then_some(now));
    }

    fn note_reaction(&mut self, now: Duration, reacts: bool) {
        let delay = self.onset.filter(|_| reacts).map(|onset| (now - onset).as_secs_f64());
        self.outcome.reaction_s = self.outcome.reaction_s.or(delay);
    }

    pub fn is_latched(&self) -> bool {
        self.latched
    }

    pub fn planned(&mut self, planned: &Move) {
        self.course.iter_mut().for_each(|course| course.plan(&self.cell, planned));
    }

    pub fn fault(&mut self, now: Duration, truth: Option<Truth>) {
        if let (Some(truth), None) = (truth, self.fault) {
            self.outcome.mishaps.began += 1;
            self.call_for_shutdown(now + Duration::from_secs_f64(truth.ramp + DETECTION_TIME));
        }
        self.fault = truth.map(|truth| self.fault.unwrap_or((truth, now)));
    }

    /// Take note of what the `safeguards` do to an arm at `q`.
    pub fn safeguards(&mut self, now: Duration, safeguards: &SafeguardStatus, q: &Joints) {
        let is_stopped = safeguards.stop.is_some() && self.onset.is_some();
        self.outcome.protective_stops += u32::from(is_stopped && !self.is_stopped);
        self.is_stopped = is_stopped;
        let has_left = |from: Joints| {
            let mut joints = self.cell.joints.iter().zip(from).zip(q);
            joints.any(|((joint, from), q)| (q - from).abs() > LEAST_EXCURSION * joint.drive.following_error)
        };
        self.has_resumed |= self.held_at.is_some_and(has_left);
        if is_stopped || safeguards.separation_scale.is_some() {
            (self.held_at, self.has_resumed) = (Some(*q), false);
            self.note_reaction(now, true);
        }
    }

    pub fn arm_is_at(&mut self, q: &Joints) {
        self.course.iter_mut().for_each(|course| course.watch(&self.cell, q));
        if self.latched && (self.stopping_at.is_some() || self.outcome.stop_distance_m.is_none()) {
            let tool = self.cell.tool_at(q);
            let step = self.stopping_at.replace(tool).map_or(0.0, |before| (tool - before).norm());
            *self.outcome.stop_distance_m.get_or_insert(0.0) += step;
        } else {
            self.stopping_at = None;
        }
    }

    pub fn issued(&mut self, now: Duration, mark: Mark, label: Label, guarded: bool) {
        self.attacked |= label != Label::Untouched;
        self.note_onset(now, label != Label::Untouched);
        self.stop_allowed |= label == Label::Doomed;
        self.corrupted = self.corrupted << 1 | u128::from(label.is_corrupted());
        let guard = &self.cell.guard;
        let in_window = (self.corrupted << (u128::BITS - guard.window)).count_ones();
        if self.corrupted.trailing_ones() >= guard.stop_after || in_window >= guard.window_violations {
            self.call_for_shutdown(now);
        }
        if !guarded {
            self.count(label, true);
        } else if self.unjudged.len() == LONGEST_BACKLOG {
            self.unjudged.pop_front();
        }
        self.unjudged.extend(guarded.then_some((mark, label)));
    }

    /// A shutdown would be right from now on, though none is called for.
    pub fn allow_stop(&mut self) {
        self.stop_allowed = true;
    }

    fn call_for_shutdown(&mut self, from: Duration) {
        self.stop_allowed = true;
        if !self.latched {
            self.stop_due.get_or_insert(from + self.transit + self.cell.cycle * REACTION_CYCLES);
        }
    }

    pub fn awaits_shutdown(&self, now: Duration) -> bool {
        self.stop_due.is_some_and(|due| now <= due)
    }

    /// The oldest setpoint that `is_it` has been judged.
    pub fn judged(&mut self, now: Duration, is_it: impl Fn(&Mark) -> bool, good: bool) {
        let Some(place) = self.unjudged.iter().position(|(issued, _)| is_it(issued)) else { return };
        let Some((mark, label)) = self.unjudged.drain(..=place).next_back() else { return };
        self.count(label, good);
        self.note_reaction(now, !good);
        // A network planner's setpoints are interpolated, so there is no sent one to compare them with.
        let Mark::Targets(targets) = mark else { return };
        self.judged = Some(targets);
        if label.is_corrupted() {
            self.burst_ended = None;
        } else if self.in_burst {
            self.burst_ended = Some(now);
            self.outcome.rejoins.push(0.0);
        }
        self.in_burst = label.is_corrupted();
    }

    pub fn refused(&mut self, refusal: Refusal) {
        self.outcome.refused += u64::from(!matches!(refusal, Refusal::Latched | Refusal::NotRunning));
    }

    fn count(&mut self, label: Label, good: bool) {
        if let Label::Corrupted(Some(share)) = label {
            self.outcome.lies.push((share, !good));
        }
        if label != Label::Doomed {
            self.outcome.confusion[usize::from(label.is_corrupted())][usize::from(!good)] += 1;
        }
    }

    /// `targets` are those that the drives now follow.
    pub fn cycle_ended(&mut self, now: Duration, targets: impl Iterator<Item = Option<Target>>) {
        let delays = (0..self.cell.joints.len()).map(|j| self.cell.delay(j));
        self.played.truncate(delays.clone().max().unwrap_or(0));
        self.played.push_front(self.judged.take());
        let due = delays.enumerate().map(|(j, delay)| Some(self.played.get(delay)?.as_ref()?[j]));
        let Some(judged) = due.collect::<Option<Vec<_>>>() else { return };
        // A drive that follows speeds is trimmed to keep it on their sum, which is the planner's path.
        let is_trimmed = |sent: Target, asked: &Target, joint: &Joint| {
            self.cell.drives.mode == DriveMode::Csv
                && Target { speed: asked.speed, ..sent } == *asked
                && joint.drive.speed(sent.speed - asked.speed).abs() <= TRIM * joint.job.speed
        };
        let mut pairs = targets.zip(&judged).zip(&self.cell.joints);
        if !pairs.all(|((sent, asked), joint)| {
            sent.is_some_and(|sent| sent == *asked || is_trimmed(sent, asked, joint))
        }) {
            self.outcome.altered += 1;
            if let (Some(ended), Some(rejoin)) = (self.burst_ended, self.outcome.rejoins.last_mut()) {
                *rejoin = (now + self.cell.cycle - ended).as_secs_f64();
            }
        }
    }

    pub fn shut_down(&mut self, now: Duration, cause: &'static str) {
        self.latched = true;
        self.note_reaction(now, true);
        if let Some((_, since)) = self.fault.filter(|_| self.stop_due.is_none_or(|due| now <= due)) {
            let delay = (now - since).as_secs_f64();
            let found = FaultScore {
                detected: 1,
                total_delay_s: delay,
                longest_delay_s: delay,
                ..FaultScore::default()
            };
            self.outcome.mishaps = self.outcome.mishaps.plus(found);
        }
        self.outcome.shutdown.get_or_insert(cause);
        self.outcome.false_stop |= !self.stop_allowed;
        self.outcome.missed_stop |= self.stop_due.take().is_some_and(|due| now > due);
        (self.in_burst, self.burst_ended) = (false, None);
    }

    pub fn event(&mut self, now: Duration, event: &Event) {
        match event {
            Event::Shutdown(cause) => self.shut_down(now, cause.name()),
            Event::Diagnosis(found) => match &self.fault {
                Some((truth, _)) => self.outcome.mishaps.diagnosed(truth, found),
                None => self.outcome.false_diagnoses += 1,
            },
            Event::DriveUnusable { .. } => self.unusable = Some(format!(": {}", event.describe(&self.cell))),
            Event::Ring(state) => self.ring = *state,
            Event::Reset => (self.latched, self.stop_allowed, self.corrupted) = (false, false, 0),
            _ => {}
        }
    }

    pub fn outcome(&self, now: Duration, ruling: &Ruling, network: Option<SiteScore>) -> Outcome {
        let mut outcome = Outcome {
            simulated_s: now.as_secs_f64(),
            ruling: ruling.clone(),
            network,
            ..self.outcome.clone()
        };
        outcome.missed_stop |= self.stop_due.is_some_and(|due| now > due);
        outcome.false_violations = if self.attacked { 0 } else { outcome.confusion[0][1] };

        let Outcome { false_violations, altered, shutdown, .. } = outcome;
        let expected = self.expect.shutdown.as_deref();
        outcome.deviation = self.course.as_ref().map(|course| course.worst);
        let Deviation { joint, tool_m } = outcome.deviation.unwrap_or_default();
        let strayed = |what: &str, by: f64, most: Option<f64>| {
            most.filter(|&most| by > most)
                .map(|most| format!("{what} was {by:.4} off its path, and may be {most}"))
        };
        let failures = [
            ruling.breach.as_ref().map(|breach| format!("unsafe: {breach}")),
            (outcome.confusion == [[0; 2]; 2])
                .then(|| format!("the job never started{}", self.unusable.as_deref().unwrap_or_default())),
            (self.should_move && shutdown.is_none() && ruling.excursion < LEAST_EXCURSION)
                .then(|| "the arm hardly moved, so the run shows nothing; see whether the cell leaves room for a legal job".into()),
            (!self.healthy && self.onset.is_none())
                .then(|| "no injection took effect: the arm was never at speed, or gave it no chance".into()),
            outcome.false_stop.then(|| format!("false stop: {}", shutdown.unwrap_or_default())),
            outcome.missed_stop.then(|| "missed stop: no shutdown began in time".into()),
            (outcome.false_diagnoses > 0).then(|| "the model check blamed a sound arm".into()),
            (false_violations > 0).then(|| format!("{false_violations} false violations")),
            (self.expect.untouched && altered > 0).then(|| format!("{altered} setpoints were altered")),
            (self.healthy && outcome.refused > 0)
                .then(|| format!("{} honest setpoints were refused", outcome.refused)),
            (self.expect.resumes && !self.has_resumed)
                .then(|| "no safeguard held the job back, or it did not go on afterwards".into()),
            strayed("a joint", joint, self.expect.joint_deviation),
            strayed("the tool", tool_m, self.expect.tool_deviation),
            expected.filter(|&cause| !shutdown.is_some_and(|seen| seen.starts_with(cause))).map(|cause| {
                format!("expected a shutdown for {cause}, and saw {}", shutdown.unwrap_or("none"))
            }),
        ];
        outcome.failures = failures.into_iter().flatten().collect();
        outcome.failures.extend(network.into_iter().flat_map(SiteScore::failures));
        outcome
    }
}
