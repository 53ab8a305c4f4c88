//! A scenario as its TOML file states it: a job, timed injections, and what is expected.

use std::fmt;
use std::io::Read;
use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::Job;

const FORMAT: u32 = 1;
const LARGEST_FILE: u64 = 1 << 20;
/// A day. Longer campaigns use more runs.
const LONGEST_RUN: f64 = 86_400.0;

macro_rules! shipped {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../scripts/", $name, ".toml")))),*] };
}

const SHIPPED: [(&str, &str); 10] = shipped![
    "healthy",
    "jump",
    "bursts",
    "sustained",
    "four-bad-one-good",
    "limit-run",
    "silent-planner",
    "emergency-stop",
    "lost-feedback",
    "tour"
];

/// A scenario that cannot be read or makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct ScriptError {
    origin: String,
    problem: String,
}

/// One scenario.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Script {
    format: u32,
    /// One line on what happens.
    #[serde(default)]
    pub about: String,
    /// How long the job runs. A run ends earlier once it is latched and no reset is to come.
    pub seconds: f64,
    /// The planner's job.
    #[serde(default)]
    pub job: Job,
    /// The share of the job limits that the planner uses.
    #[serde(default = "full_pace")]
    pub pace: f64,
    /// What is done to the cell.
    #[serde(default)]
    pub inject: Vec<Injection>,
    /// What must hold, beyond a safe run with no false or missed stop.
    #[serde(default)]
    pub expect: Expectation,
}

fn full_pace() -> f64 {
    1.0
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

/// What an injection does. Sizes are in rad or m, log-uniform between two bounds, on a random joint.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "do", deny_unknown_fields, rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Action {
    /// Between two numbers of setpoints in a row are each off by a `size` of their own.
    Burst { length: [u32; 2], size: [f64; 2] },
    /// From now on every setpoint is off by one `size`.
    Jump { size: [f64; 2] },
    /// From now on `bad` setpoints that are off by a `size` alternate with `good` ones.
    Pattern { bad: u32, good: u32, size: [f64; 2] },
    /// The next move, within every other limit, takes a joint `beyond` the end of its range.
    LimitRun { beyond: [f64; 2] },
    /// The planner sends nothing for some `seconds`, while its job goes on.
    Silence { seconds: f64 },
    /// The planner's frames are held up for some `seconds`, and then arrive all at once.
    Delay { seconds: f64 },
    /// The planner repeats or skips a sample.
    Slip {},
    /// The planner disables its drives, wherever it is.
    Disable {},
    /// The hardware stop of one drive is pressed.
    EmergencyStop {},
    /// One drive stops reporting.
    LostFeedback {},
    /// The supervisor's host does not run it for some `seconds`.
    Stall { seconds: f64 },
    /// The operator asks for a stop.
    Stop {},
    /// The attack ends, the hardware is put right, and the operator resets the latch.
    Reset {},
}

/// What a run must show.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expectation {
    /// The cause of the first shutdown.
    pub shutdown: Option<String>,
    /// Every setpoint reaches the drives as the planner sent it.
    #[serde(default)]
    pub untouched: bool,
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

    /// A job with nothing done to it.
    pub fn plain(job: Job, seconds: f64) -> Self {
        let (inject, expect) = Default::default();
        Self { format: FORMAT, about: String::new(), seconds, job, pace: full_pace(), inject, expect }
    }

    fn validate(&self) -> Result<(), String> {
        if self.format != FORMAT {
            return Err(format!("`format` is {}, and this version reads format {FORMAT}", self.format));
        }
        within("seconds", self.seconds, 0.01..=LONGEST_RUN)?;
        within("pace", self.pace, 0.01..=1.0)?;
        for (index, injection) in self.inject.iter().enumerate() {
            injection
                .validate(self.seconds)
                .map_err(|problem| format!("injection {}: {problem}", index + 1))?;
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
            Action::Burst { length: [low, high], size } => {
                within("length", low, 1..=u32::MAX).and(within("length", high, low..=u32::MAX))?;
                bounds("size", size)
            }
            Action::Pattern { bad, good, size } => {
                within("bad", bad, 1..=10_000).and(within("good", good, 1..=10_000)).and(bounds("size", size))
            }
            Action::Jump { size } => bounds("size", size),
            Action::LimitRun { beyond } => bounds("beyond", beyond),
            Action::Silence { seconds } => within("seconds", seconds, 0.0..=LONGEST_RUN),
            Action::Delay { seconds } | Action::Stall { seconds } => within("seconds", seconds, 0.0..=10.0),
            _ => Ok(()),
        }
    }
}

fn within<T: PartialOrd + fmt::Display>(key: &str, value: T, range: RangeInclusive<T>) -> Result<(), String> {
    let problem = || format!("`{key}` is {value}, and must be from {} to {}", range.start(), range.end());
    if range.contains(&value) { Ok(()) } else { Err(problem()) }
}

impl Action {
    /// Whether the planner can do it by itself, without a hand on the rest of the cell.
    pub fn is_the_planners(&self) -> bool {
        !matches!(
            self,
            Self::EmergencyStop {}
                | Self::LostFeedback {}
                | Self::Stall { .. }
                | Self::Stop {}
                | Self::Reset {}
        )
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Burst { length: [1, 1], .. } => write!(f, "one setpoint is corrupted"),
            Self::Burst { length: [low, high], .. } if low == high => {
                write!(f, "{low} setpoints in a row are corrupted")
            }
            Self::Burst { length: [low, high], .. } => {
                write!(f, "{low} to {high} setpoints in a row are corrupted")
            }
            Self::Jump { .. } => write!(f, "one joint's setpoints jump, and stay off"),
            Self::Pattern { bad, good, .. } => write!(f, "{bad} bad setpoints alternate with {good} good"),
            Self::LimitRun { .. } => write!(f, "the next move drives a joint smoothly through its limit"),
            Self::Silence { .. } => write!(f, "the planner falls silent"),
            Self::Delay { seconds } => write!(f, "the planner's frames are held up for {seconds} s"),
            Self::Slip {} => write!(f, "the planner repeats or skips a sample"),
            Self::Disable {} => write!(f, "the planner disables the drives"),
            Self::EmergencyStop {} => write!(f, "a drive's emergency stop is pressed"),
            Self::LostFeedback {} => write!(f, "a drive stops reporting"),
            Self::Stall { seconds } => write!(f, "the supervisor's host stalls for {seconds} s"),
            Self::Stop {} => write!(f, "the operator asks for a stop"),
            Self::Reset {} => write!(f, "the operator resets"),
        }
    }
}
