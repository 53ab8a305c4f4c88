//! All of a cell's monitors at work.

use std::fmt;

use armwarden_idbn::Frame;
use serde::{Deserialize, Serialize};

use super::rows::Rows;
use super::sampler::{Observation, Sampler, Setup};
use crate::{Kind, Model, Sample, Verdict, Watch};

/// An alarm is over, and the next may be raised, once its monitor has been quiet for this many seconds.
const QUIET: f64 = 30.0;
const MOST_BLAMED: usize = 3;

/// A monitor's alarm, with its reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// Which.
    pub kind: Kind,
    /// Why.
    pub reason: String,
    /// The signals or identifiers to blame, likeliest first.
    pub blame: Vec<String>,
}

/// One monitor's score and alarms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MonitorStatus {
    /// Which.
    pub kind: Kind,
    /// Its verdicts so far.
    pub verdicts: u64,
    /// The highest score since the last status, or else the one before. From 1 on it flags.
    pub score: f32,
    /// Its alarms so far.
    pub alarms: u64,
    /// The latest, and whether that is still going on.
    pub latest: Option<(Alarm, bool)>,
}

/// One model at work, and its alarms.
struct Monitor {
    model: Model,
    /// None while the arm is not at work.
    run: Option<(Rows, Box<dyn Watch>)>,
    status: MonitorStatus,
    peak: Option<f32>,
    quiet_from: f64,
}

/// Watches a cell while its arm is at work.
pub struct Monitors {
    sampler: Sampler,
    monitors: Vec<Monitor>,
}

impl Monitors {
    /// With models that were learned for this cell.
    pub fn new(setup: Setup, models: impl IntoIterator<Item = Model>) -> Self {
        let monitor = |model: Model| Monitor {
            status: MonitorStatus { kind: model.kind, verdicts: 0, score: 0.0, alarms: 0, latest: None },
            model,
            run: None,
            peak: None,
            quiet_from: f64::MIN,
        };
        Self { sampler: Sampler::new(setup), monitors: models.into_iter().map(monitor).collect() }
    }

    /// Take in a frame of the cell's network.
    pub fn packet(&mut self, frame: Frame) {
        self.sampler.packet(frame);
    }

    /// Take in an observation, and give each alarm that begins.
    pub fn see(&mut self, observation: &Observation, out: &mut impl FnMut(Alarm)) {
        match observation {
            Observation::Frame(t, message) => {
                for monitor in self.monitors.iter_mut().filter(|monitor| monitor.model.kind == Kind::Bus) {
                    let verdict =
                        monitor.run.as_mut().and_then(|(_, watch)| watch.see(*t, Sample::Frame(message)));
                    if let Some(alarm) = verdict.and_then(|verdict| monitor.take(*t, verdict)) {
                        out(alarm);
                    }
                }
            }
            Observation::Arm(t, joints) => {
                let snapshot = self.sampler.cycle(*t, joints);
                for monitor in &mut self.monitors {
                    let model = &monitor.model;
                    let start = || {
                        (Rows::new(&model.about.signals, &self.sampler.setup, &model.habits), model.watch())
                    };
                    let (rows, watch) = monitor.run.get_or_insert_with(start);
                    let row =
                        snapshot.as_ref().filter(|_| model.kind != Kind::Bus).and_then(|it| rows.row(it));
                    let verdict = row.and_then(|row| watch.see(*t, Sample::Row(&row)));
                    if let Some(alarm) = verdict.and_then(|verdict| monitor.take(*t, verdict)) {
                        out(alarm);
                    }
                }
            }
            // What goes on after a stop and a reset must alarm again.
            Observation::Pause => {
                self.sampler.pause();
                self.monitors
                    .iter_mut()
                    .for_each(|monitor| (monitor.run, monitor.quiet_from) = (None, f64::MIN));
            }
        }
    }

    /// How each stands.
    pub fn statuses(&mut self) -> Vec<MonitorStatus> {
        let status = |monitor: &mut Monitor| {
            monitor.status.score = monitor.peak.take().unwrap_or(monitor.status.score);
            monitor.status.clone()
        };
        self.monitors.iter_mut().map(status).collect()
    }
}

impl Monitor {
    fn take(&mut self, t: f64, Verdict { score, alarm, mut blame, reason, .. }: Verdict) -> Option<Alarm> {
        self.status.verdicts += 1;
        self.peak = Some(self.peak.unwrap_or(0.0).max(score.min(f32::MAX)));
        let was_quiet = t >= self.quiet_from;
        if let Some((_, goes_on)) = &mut self.status.latest {
            *goes_on = !was_quiet;
        }
        if !alarm {
            return None;
        }
        self.quiet_from = t + QUIET;
        was_quiet.then(|| {
            blame.truncate(MOST_BLAMED);
            let alarm = Alarm { kind: self.model.kind, reason, blame };
            self.status.alarms += 1;
            self.status.latest = Some((alarm.clone(), true));
            alarm
        })
    }
}

impl MonitorStatus {
    /// In a word. It waits until the arm is at work, and every register has been seen.
    pub fn state(&self) -> &'static str {
        match self.latest {
            Some((_, true)) => "ALARM",
            _ if self.verdicts == 0 => "waiting",
            _ if self.score >= 1.0 => "unusual",
            _ => "normal",
        }
    }
}

impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the {} monitor: {}", self.kind, self.reason)?;
        if self.blame.is_empty() { Ok(()) } else { write!(f, "; look at {}", self.blame.join(", ")) }
    }
}
