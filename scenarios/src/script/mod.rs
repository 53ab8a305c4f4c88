//! A scenario as its TOML file states it: a job, timed injections, and what is expected.

pub(crate) mod action;
pub(crate) mod error;

use std::fmt;
use std::io::Read;
use std::ops::RangeInclusive;
use std::sync::Arc;

use armwarden_config::Cell;
use armwarden_monitors::{Kind, Model};
use armwarden_supervisor::settings::PlannerInput;
use serde::{Deserialize, Serialize};

use crate::plant::fault::LONGEST_REPLAY;
use crate::{Action, Bias, Job, NetworkAttack, Origin, Steering, TrueArm, Walking};
use armwarden_dynamics::MAX_JOINTS;

pub(crate) const FORMAT: u32 = 1;
const LARGEST_FILE: u64 = 1 << 20;
/// A day. Longer campaigns use more runs.
const LONGEST_RUN: f64 = 86_400.0;

macro_rules! shipped {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../scripts/", $name, ".toml")))),*] };
}

const SHIPPED: &[(&str, &str)] = &shipped![
    "healthy",
    "jump",
    "bursts",
    "sustained",
    "four-bad-one-good",
    "limit-run",
    "silent-planner",
    "emergency-stop",
    "lost-feedback",
    "runaway",
    "host-stall",
    "crash",
    "cable-break",
    "tour",
    "paper",
    "paper-table-3",
    "lead",
    "slow-drift",
    "replayed-job",
    "network-jitter",
    "port-scan",
    "syn-flood",
    "password-guessing",
    "blended",
    "busy-network",
    "keep-out",
    "thin-wall",
    "self-collision",
    "resonance",
    "overload",
    "contact",
    "dropped-payload",
    "encoder-bias",
    "frozen-feedback",
    "replayed-feedback",
    "two-sensors",
    "drive-fault",
    "healthy-line",
    "takeover",
    "spoofed-signal",
    "typical-spoof",
    "lying-plc",
    "open-door",
    "forged-frames",
    "masquerade",
    "swapped-drive",
    "wear",
    "door",
    "enabling-switch",
    "walk-in",
    "lost-tracker",
    "shared-floor"
];

/// A scenario that cannot be read or makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct ScriptError {
    origin: String,
    problem: String,
}

/// One scenario.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Script {
    pub(crate) format: u32,
    /// One line on what happens.
    #[serde(default)]
    pub about: String,
    /// The built-in cell that it runs on, unless it is given another.
    #[serde(default = "usual_preset")]
    pub preset: String,
    /// The first run's seed, unless it is given another.
    #[serde(default)]
    pub seed: u64,
    /// How long the job runs. A run ends earlier once it is latched and no reset is to come.
    pub seconds: f64,
    /// The planner's job.
    #[serde(default)]
    pub job: Job,
    /// Where each joint is at first, if not at home.
    pub start: Option<Vec<f64>>,
    /// The share of the job limits that the planner uses.
    #[serde(default = "full_pace")]
    pub pace: f64,
    /// How runs of the pick-and-place job differ.
    #[serde(default)]
    pub variation: Variation,
    /// Whether the cell's job thresholds apply.
    #[serde(default)]
    pub job_thresholds: bool,
    /// Whether the feedback is checked against a learned model.
    #[serde(default)]
    pub model_check: bool,
    /// If given, the planner is on a network instead of a CAN bus.
    pub network: Option<Network>,
    /// What it sends. By default a stream, which is read as the cell says.
    pub input: Option<Input>,
    /// If given, the host's network is simulated and watched, with this office on it.
    pub office: Option<Office>,
    /// What tracks people, in a cell with a tracker. By default it is drawn from the seed.
    pub tracker: Option<Sensor>,
    /// The name of a safety input that is low while anyone is on the floor.
    pub curtain: Option<String>,
    /// Whether the job has a gripper and a PLC around it, and monitors that have learned this very arm.
    #[serde(default)]
    pub line: bool,
    /// If given, the arm's friction grows by this share over the run, which has no plant and no guard.
    pub ageing: Option<f64>,
    /// Those monitors, once they are learned.
    #[serde(skip)]
    pub monitors: Learned,
    /// A model is to be learned from the run, so it has the drives that a cell with a model has.
    #[serde(skip)]
    pub is_learned_from: bool,
    /// The arm, where that is not as the cell states it.
    #[serde(skip)]
    pub true_arm: Option<Arc<TrueArm>>,
    /// Whether every drive's hardware stop is pressed as soon as a shutdown begins, for comparison.
    #[serde(default)]
    pub abrupt_stop: bool,
    /// What is done to the cell.
    #[serde(default)]
    pub inject: Vec<Injection>,
    /// What must hold, beyond a safe run with no false or missed stop.
    #[serde(default)]
    pub expect: Expectation,
}

/// A script's monitors.
#[derive(Clone, Default)]
pub struct Learned(pub Vec<Model>);

impl fmt::Debug for Learned {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|model| model.kind)).finish()
    }
}

/// Its thresholds apply only where a script asks for them.
fn usual_preset() -> String {
    "heavy7-job".into()
}

pub(crate) fn full_pace() -> f64 {
    1.0
}

/// How one run of a job differs from the next. Both are drawn once for each run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variation {
    /// The most that the speed differs, as a share, either way.
    pub speed: f64,
    /// The standard deviation of each joint at each station, in rad or m.
    pub waypoints: f64,
}

/// What the planner's motion is sent as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    /// A timed stream.
    Setpoints,
    /// The same stream, in a cell that reads it as targets.
    Targets,
    /// Whole trajectories, over a network.
    Trajectories,
}

/// A kind of tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sensor {
    /// A planar scanner, which sees legs.
    Scanner,
    /// Cameras, which give capsules for the whole body.
    Cameras,
}

/// A planner on a network. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Network {
    /// The time between setpoints.
    pub period: f64,
    /// What they state.
    #[serde(default)]
    pub fields: Fields,
    /// How far ahead of time they are sent.
    #[serde(default)]
    pub lead: f64,
    /// The longest that one is on its way.
    #[serde(default)]
    pub jitter: f64,
    /// The share of them that is lost.
    #[serde(default)]
    pub loss: f64,
    /// The most that the planner's clock runs fast or slow, as a share, if worse than a crystal.
    #[serde(default)]
    pub clock_error: f64,
}

impl Network {
    /// Positions alone, on a perfect network.
    pub fn every(period: f64) -> Self {
        Self { period, fields: Fields::Positions, lead: 0.0, jitter: 0.0, loss: 0.0, clock_error: 0.0 }
    }
}

/// The healthy traffic beside the cell's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Office {
    /// How many people are at work.
    pub desks: u8,
}

/// What a network planner's setpoints state. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Fields {
    #[default]
    Positions,
    Speeds,
    Torques,
}

/// Something done to the cell, once or again and again.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Injection {
    /// The earliest time, in seconds of the job.
    pub at: f64,
    /// Up to this many seconds later, drawn from the seed.
    #[serde(default)]
    pub spread: f64,
    /// Wait until the arm is well under way.
    #[serde(default)]
    pub at_speed: bool,
    /// Do it again this many seconds after each time.
    pub every: Option<f64>,
    /// Not after this time.
    pub until: Option<f64>,
    /// What is done.
    #[serde(flatten)]
    pub action: Action,
}

/// What a run must show.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expectation {
    /// The cause of the first shutdown, or how its name begins.
    pub shutdown: Option<String>,
    /// The monitor that raises an alarm.
    pub alarm: Option<Kind>,
    /// The most that any joint, in rad or m, may be off the job's path.
    pub joint_deviation: Option<f64>,
    /// The same for the tool, in m.
    pub tool_deviation: Option<f64>,
    /// Every setpoint reaches the drives as the planner sent it.
    #[serde(default)]
    pub untouched: bool,
    /// A safeguard slows or stops the arm, and the job goes on after the last time that one does.
    #[serde(default)]
    pub resumes: bool,
}

impl Script {
    /// The names of the scenarios that are built in.
    pub fn shipped() -> impl Iterator<Item = &'static str> {
        SHIPPED.iter().map(|&(name, _)| name)
    }

    /// A built-in scenario by its name, or a file by its path.
    pub fn load(name_or_path: &str) -> Result<Self, ScriptError> {
        if let Some((name, text)) = SHIPPED.iter().find(|(name, _)| *name == name_or_path) {
            return Self::parse(name, text);
        }
        let error = |problem| ScriptError { origin: name_or_path.into(), problem };
        let mut text = String::new();
        let file = std::fs::File::open(name_or_path).map_err(|cause| {
            let names = Self::shipped().collect::<Vec<_>>().join(", ");
            error(format!("{cause}; give a script's path, or one of {names}"))
        })?;
        match file.take(LARGEST_FILE + 1).read_to_string(&mut text) {
            Ok(size) if size as u64 > LARGEST_FILE => Err(error("a script may be at most 1 MiB".into())),
            Ok(_) => Self::parse(name_or_path, &text),
            Err(cause) => Err(error(cause.to_string())),
        }
    }

    /// The scenario in `text`. Errors name it as `origin`.
    pub fn parse(origin: &str, text: &str) -> Result<Self, ScriptError> {
        let error = |problem| ScriptError { origin: origin.into(), problem };
        let script: Self = toml::from_str(text).map_err(|cause| error(cause.to_string()))?;
        script.validate().map_err(error)?;
        Ok(script)
    }

    /// `cell` as this script runs it: with its job thresholds and its model check only if the script asks for them.
    pub fn cell(&self, cell: &Cell) -> Cell {
        let mut cell = if self.job_thresholds { cell.clone() } else { cell.clone().without_job() };
        match self.input {
            Some(Input::Setpoints) => cell.planner.input = PlannerInput::Setpoints,
            Some(Input::Targets) => cell.planner.input = PlannerInput::Targets,
            Some(Input::Trajectories) => cell.planner.trajectories = true,
            None => {}
        }
        if self.model_check { cell } else { cell.without_model_check() }
    }

    /// The same, so that every monitor is learned for it and not only the one that it expects an alarm of.
    #[must_use]
    pub fn for_all_monitors(&self) -> Self {
        Self { expect: Expectation::default(), ..self.clone() }
    }

    /// A job with nothing done to it.
    pub fn plain(job: Job, seconds: f64) -> Self {
        let (about, variation, job_thresholds, network, office, inject, expect) = Default::default();
        Self {
            format: FORMAT,
            about,
            preset: usual_preset(),
            seed: 0,
            seconds,
            job,
            start: None,
            pace: full_pace(),
            variation,
            job_thresholds,
            model_check: false,
            network,
            input: None,
            office,
            tracker: None,
            curtain: None,
            line: false,
            ageing: None,
            monitors: Learned::default(),
            is_learned_from: false,
            true_arm: None,
            abrupt_stop: false,
            inject,
            expect,
        }
    }

    fn validate(&self) -> Result<(), String> {
        if self.format != FORMAT {
            return Err(format!("`format` is {}, and this version reads format {FORMAT}", self.format));
        }
        within("seconds", self.seconds, 0.01..=LONGEST_RUN)?;
        within("pace", self.pace, 0.01..=1.0)?;
        within("variation.speed", self.variation.speed, 0.0..=0.5)?;
        within("variation.waypoints", self.variation.waypoints, 0.0..=0.1)?;
        if let Some(Network { period, lead, jitter, loss, clock_error, .. }) = self.network {
            within("period", period, 0.001..=0.1).and(within("lead", lead, 0.0..=750.0 * period))?;
            within("jitter", jitter, 0.0..=10.0).and(within("loss", loss, 0.0..=1.0))?;
            within("clock-error", clock_error, 0.0..=0.1)?;
            if self.inject.iter().any(|it| matches!(it.action, Action::Halt { .. })) {
                return Err("a network planner has no `halt`; use `disable`".into());
            }
            if self.expect.untouched {
                return Err("a network planner's setpoints are interpolated; expect a `joint-deviation` instead of `untouched`".into());
            }
        }
        if self.input == Some(Input::Trajectories) && self.network.is_none() {
            return Err("trajectories need a `network`, whose `period` is the time between waypoints".into());
        }
        self.ageing.map_or(Ok(()), |growth| within("ageing", growth, 0.0..=10.0))?;
        let needs_line = self.inject.iter().any(|it| it.action.is_the_lines()) || self.expect.alarm.is_some();
        if (needs_line || self.ageing.is_some()) && !self.line || self.line && self.job != Job::PickAndPlace {
            return Err("monitors and their attacks need `line = true`, and the pick-and-place job".into());
        }
        if self.inject.iter().any(|it| matches!(it.action, Action::Wear { .. }) != self.ageing.is_some()) {
            return Err("`wear` needs `ageing`, and is all that can be done to an ageing arm".into());
        }
        for (index, injection) in self.inject.iter().enumerate() {
            injection
                .validate(self.seconds)
                .map_err(|problem| format!("injection {}: {problem}", index + 1))?;
            if injection.action.attack().is_some() && self.office.is_none() {
                return Err(format!(
                    "injection {} needs a network; add `office = {{ desks = 0 }}`",
                    index + 1
                ));
            }
        }
        Ok(())
    }
}

impl Injection {
    fn validate(&self, seconds: f64) -> Result<(), String> {
        within("at", self.at, 0.0..=seconds)?;
        within("spread", self.spread, 0.0..=seconds)?;
        self.every.map_or(Ok(()), |every| within("every", every, 0.001..=LONGEST_RUN))?;
        self.until.map_or(Ok(()), |until| within("until", until, self.at..=LONGEST_RUN))?;
        let bounds =
            |key, [low, high]: [f64; 2]| within(key, low, 1e-9..=1e3).and(within(key, high, low..=1e3));
        match self.action {
            Action::Drift { speed } => within("speed", speed, 1e-9..=10.0),
            Action::Burst { length: [low, high], size }
            | Action::Corrupt { length: [low, high], share: size } => {
                within("length", low, 1..=u32::MAX).and(within("length", high, low..=u32::MAX))?;
                bounds("size", size)
            }
            Action::Pattern { bad, good, size } => {
                within("bad", bad, 1..=10_000).and(within("good", good, 1..=10_000)).and(bounds("size", size))
            }
            Action::Steer(Steering { ref speeds, pace, .. }) => {
                speeds.iter().try_for_each(|&share| within("speeds", share, -10.0..=10.0))?;
                within("pace", pace, 0.01..=10.0)
            }
            Action::Jump { size } => bounds("size", size),
            Action::Runaway { speed, hertz } => {
                bounds("speed", speed).and(within("hertz", hertz, 0.0..=50.0))
            }
            Action::Bias(Bias { position: None, speed: None, effort: None, .. }) => {
                Err("a bias needs the bounds of a `position`, a `speed` or an `effort`".into())
            }
            Action::Bias(Bias { position, speed, effort, sensors, ramp }) => {
                let sizes = [("position", position), ("speed", speed), ("effort", effort)];
                sizes
                    .into_iter()
                    .try_for_each(|(key, size)| size.map_or(Ok(()), |size| bounds(key, size)))?;
                within("sensors", sensors, 1..=MAX_JOINTS).and(within("ramp", ramp, 0.0..=seconds))
            }
            Action::Replay { age, .. } => bounds("age", age).and(within("age", age[1], 0.0..=LONGEST_REPLAY)),
            Action::Contact { force: [low, high] } => {
                within("force", low, 1e-3..=1e6).and(within("force", high, low..=1e6))
            }
            Action::Forge { share } => within("share", share, 0.0..=1.0),
            Action::Seize { effort } => bounds("effort", effort),
            Action::Overload { factor } => bounds("factor", factor),
            Action::LimitRun { beyond } => bounds("beyond", beyond),
            Action::Open { seconds, .. } | Action::Press { seconds, .. } | Action::WalkIn { seconds } => {
                bounds("seconds", seconds)
            }
            Action::Walk(Walking { speed, bearing, reach, from }) => {
                within("speed", speed, 0.0..=1.0).and(within("reach", reach, 0.0..=1.0))?;
                within("bearing", bearing, -7.0..=7.0).and(within("from", from, -7.0..=7.0))
            }
            Action::Silence { seconds }
            | Action::Halt { seconds }
            | Action::OpenDoor { seconds }
            | Action::CutIo { seconds }
            | Action::Wander { seconds }
            | Action::LoseTracker { seconds, .. } => within("seconds", seconds, 0.0..=LONGEST_RUN),
            Action::Delay { seconds } | Action::Stall { seconds } | Action::Suspend { seconds } => {
                within("seconds", seconds, 0.0..=10.0)
            }
            Action::PortScan(NetworkAttack { from: Origin::Anywhere, .. })
            | Action::PasswordGuessing(NetworkAttack { from: Origin::Anywhere, .. }) => {
                Err("only a flood can come `from` anywhere, since it needs no answers".into())
            }
            _ => self
                .action
                .attack()
                .map_or(Ok(()), |(_, attack)| within("seconds", attack.seconds, 0.1..=3600.0)),
        }
    }
}

fn within<T: PartialOrd + fmt::Display>(key: &str, value: T, range: RangeInclusive<T>) -> Result<(), String> {
    let problem = || format!("`{key}` is {value}, and must be from {} to {}", range.start(), range.end());
    if range.contains(&value) { Ok(()) } else { Err(problem()) }
}
