//! All that the console knows of the supervisor.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_detectors::{DetectorReport, Update};
use armwarden_runtime::{Journal, MOST_CONSOLES, Snapshot, Trace};
use armwarden_supervisor::{JointStatus, Mode, ProtectiveStop};

use super::figure::Figure;

/// Ten times the longest cycle that a cell may have.
const STALE_AFTER: Duration = Duration::from_secs(1);
/// A burst is over in milliseconds, so it stays on show for this long.
const AFTERGLOW: Duration = Duration::from_secs(3);
const NOTICE_TIME: Duration = Duration::from_secs(6);

/// All that the console knows of the supervisor.
#[derive(Default)]
pub struct Model {
    /// The console's own clock.
    pub now: Duration,
    /// The log, and the alarms that wait.
    pub journal: Journal,
    /// The intrusion detector and the monitors.
    pub detectors: DetectorReport,
    /// Only the demo has one.
    pub guide: Option<Guide>,
    cell: Option<(Cell, Figure)>,
    trace: Trace,
    latest: Option<Snapshot>,
    /// When the latest snapshot came, and why no more do.
    heard: Duration,
    lost: Option<String>,
    /// A word to the operator, and when it was given.
    notice: Option<(String, Duration)>,
}

/// What the demo tells a newcomer.
pub struct Guide {
    pub story: String,
    /// Its own keys, with their names: those that attack, and those that bring people.
    pub attacks: Vec<(char, &'static str)>,
    pub visits: Vec<(char, &'static str)>,
}

/// What the panels draw from, once there is anything to draw.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub cell: &'a Cell,
    pub figure: &'a Figure,
    pub trace: &'a Trace,
    pub latest: &'a Snapshot,
}

impl Model {
    /// Take in a line of the feed.
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Full => self.lose(format!("{MOST_CONSOLES} consoles are attached already; close one")),
            Update::Cell(source) => {
                (self.cell, self.latest, self.lost, self.trace) = Default::default();
                match Cell::from_source(source) {
                    Ok(cell) => self.cell = Some((cell.clone(), Figure::new(&cell))),
                    Err(error) => self.lose(format!("the supervisor's cell cannot be read: {error}")),
                }
            }
            Update::Journal(journal) => self.journal = journal,
            Update::Entry(entry) => self.journal.add(entry),
            Update::Detectors(detectors) => self.detectors = *detectors,
            Update::Past(snapshot) => self.remember(&snapshot),
            Update::Snapshot(snapshot) => {
                self.remember(&snapshot);
                (self.latest, self.heard) = (Some(*snapshot), self.now);
            }
        }
    }

    fn remember(&mut self, snapshot: &Snapshot) {
        self.trace.add(snapshot);
        if let Some((cell, figure)) = &mut self.cell {
            figure.make_room(cell, &snapshot.status);
        }
    }

    /// The feed has ended. The first reason stands until it begins again.
    pub fn lose(&mut self, reason: String) {
        self.lost.get_or_insert(reason);
    }

    pub(crate) fn notify(&mut self, text: impl Into<String>) {
        self.notice = Some((text.into(), self.now));
    }

    pub(crate) fn notice(&self) -> Option<&str> {
        self.notice.as_ref().filter(|(_, given)| self.now < *given + NOTICE_TIME).map(|(text, _)| &**text)
    }

    /// The last that was heard, however old.
    pub fn scene(&self) -> Option<Scene<'_>> {
        let (cell, figure) = self.cell.as_ref()?;
        Some(Scene { cell, figure, trace: &self.trace, latest: self.latest.as_ref()? })
    }

    /// The same, only if it is true now.
    pub fn live(&self) -> Option<Scene<'_>> {
        self.scene().filter(|_| self.lost.is_none() && self.silence() < STALE_AFTER)
    }

    pub(crate) fn silence(&self) -> Duration {
        self.now.saturating_sub(self.heard)
    }

    pub(crate) fn lost(&self) -> Option<&str> {
        self.lost.as_deref()
    }

    pub(crate) fn is_latched(&self) -> bool {
        self.live().is_some_and(|scene| scene.latest.status.mode == Mode::Latched)
    }

    pub(crate) fn has_safeguards(&self) -> bool {
        self.scene().is_some_and(|scene| !scene.cell.safeguards.is_empty())
    }

    /// Whether a protective stop lacks only the operator's restart.
    pub(crate) fn awaits_restart(&self) -> bool {
        let stop = self.live().and_then(|scene| scene.latest.status.safeguards.stop);
        stop == Some(ProtectiveStop::AwaitingRestart)
    }
}

impl<'a> Scene<'a> {
    /// The snapshots of the last moments, or of those before the latch; newest first.
    fn lately(self) -> impl Iterator<Item = &'a Snapshot> {
        let end = self.trace.iter().next_back().map(|last| last.uptime).unwrap_or_default();
        let is_shut_down = self.latest.status.cause.is_some();
        // A reset wipes the slate.
        let is_recent = move |old: &&Snapshot| {
            end.saturating_sub(old.uptime) < AFTERGLOW && (is_shut_down || old.status.cause.is_none())
        };
        self.trace.iter().rev().take_while(is_recent)
    }

    /// The longest run of bad setpoints of late.
    pub fn recent_run(self) -> u32 {
        self.lately().map(|snapshot| snapshot.status.run).fold(self.latest.status.run, u32::max)
    }

    /// Of the setpoints refused of late, the one furthest from what was sent.
    pub fn refused(self) -> Option<&'a [JointStatus]> {
        let worst = |joints: &[JointStatus]| joints.iter().map(held_back).fold(0.0, f64::max);
        let refused = self.lately().filter(|snapshot| is_refusal(snapshot));
        refused.map(|snapshot| &snapshot.status.joints[..]).max_by(|a, b| worst(a).total_cmp(&worst(b)))
    }

    /// The joint that the latest trouble was about.
    pub fn suspect(self) -> Option<usize> {
        self.latest.status.cause.and_then(|cause| cause.joint()).or_else(|| {
            let joints = self.refused()?.iter().map(held_back).enumerate();
            joints.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(joint, _)| joint)
        })
    }
}

/// Whether the planner's latest setpoint was a bad one.
pub fn is_refusal(snapshot: &Snapshot) -> bool {
    snapshot.status.run > 0 && snapshot.status.joints.iter().all(|joint| joint.commanded.is_some())
}

fn held_back(joint: &JointStatus) -> f64 {
    joint.commanded.map_or(0.0, |commanded| (commanded - joint.sent).abs())
}
