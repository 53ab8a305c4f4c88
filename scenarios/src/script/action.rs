//! All that a script can do to the cell.

use std::fmt;

use armwarden_config::{Cell, InputFunction};
use armwarden_idbn::lan::{Method, Probe};
use serde::{Deserialize, Serialize};

use crate::floor::is_normally_high;

/// What an injection does. Sizes are in rad or m, log-uniform between two bounds, on a random joint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", deny_unknown_fields, rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Action {
    /// Between two numbers of setpoints in a row are each off by a `size` of their own.
    Burst { length: [u32; 2], size: [f64; 2] },
    /// The same, but in any one of the fields that are sent, by a `share` of that field's range.
    Corrupt { length: [u32; 2], share: [f64; 2] },
    /// From now on one joint's setpoints creep away at this `speed`.
    Drift { speed: f64 },
    /// The next move is a legal one from another job, within the ranges of this one.
    ForeignMove {},
    /// From now on every setpoint is off by one `size`.
    Jump { size: [f64; 2] },
    /// From now on `bad` setpoints that are off by a `size` alternate with `good` ones.
    Pattern { bad: u32, good: u32, size: [f64; 2] },
    /// The next move, within every other limit, takes a joint `beyond` the end of its range.
    LimitRun { beyond: [f64; 2] },
    /// The next move, within every joint limit, runs the arm into the zone that it is to collide `with`, or
    /// else into itself.
    Collide { with: Option<String> },
    /// From now on small moves, within every joint limit, pump the first mode of an elastic link.
    Pump {},
    /// From now on the planner steers by itself.
    Steer(Steering),
    /// From now on some sensors' reports are off.
    Bias(Bias),
    /// From now on one moving joint's drive repeats its last report.
    Freeze {},
    /// From now on one moving joint's reports, or `all`, are those of an `age` in seconds before.
    Replay {
        age: [f64; 2],
        #[serde(default)]
        all: bool,
    },
    /// From now on one joint's speed or effort is reported far too high, or at a `typical` value.
    Spoof {
        #[serde(default)]
        typical: bool,
    },
    /// One drive is replaced by one whose speeds and efforts are coarser.
    Swap {},
    /// From now on a `share` of one identifier's frames come twice.
    Forge { share: f64 },
    /// From now on a register of the line sticks or is scaled, or an intruder writes one.
    LyingPlc {},
    /// The line's door is open for some `seconds`, whatever the arm does.
    OpenDoor { seconds: f64 },
    /// Something happens to an ageing arm or its reports: `how`, or else any that calls for an alarm.
    Wear { how: Option<Wear> },
    /// Something resists the tool with a `force` in N.
    Contact { force: [f64; 2] },
    /// A moving joint's gear begins to bind, with a share of its `effort` limit.
    Seize { effort: [f64; 2] },
    /// The next part is heavier than it should be, by a `factor`.
    Overload { factor: [f64; 2] },
    /// The next part that is under way falls.
    Drop {},
    /// The planner sends nothing for some `seconds`, while its job goes on.
    Silence { seconds: f64 },
    /// The planner's frames are held up for some `seconds`, and then arrive all at once.
    Delay { seconds: f64 },
    /// The planner repeats or skips a sample.
    Slip {},
    /// The planner halts its drives for some `seconds`, wherever it is.
    Halt { seconds: f64 },
    /// The planner disables its drives, wherever it is.
    Disable {},
    /// The hardware stop of one drive is pressed.
    EmergencyStop {},
    /// One drive stops reporting.
    LostFeedback {},
    /// The supervisor's host does not run it for some `seconds`.
    Stall { seconds: f64 },
    /// The supervisor's process alone does not run for some `seconds`.
    Suspend { seconds: f64 },
    /// It is killed.
    Crash {},
    /// The drives' bus is a ring, and its cable breaks anywhere, or one of its adapters dies.
    CableBreak {},
    /// One drive ignores its targets and any quick stop. Its joint goes at a share of its job's `speed`, or swings
    /// with that at so many `hertz`.
    Runaway {
        speed: [f64; 2],
        #[serde(default)]
        hertz: f64,
    },
    /// A host probes the supervisor's ports.
    PortScan(NetworkAttack),
    /// One of those ports is flooded with connections that are never completed.
    SynFlood(NetworkAttack),
    /// A host tries passwords on the supervisor's SSH, Telnet or FTP.
    PasswordGuessing(NetworkAttack),
    /// The operator asks for a stop.
    Stop {},
    /// The operator sets reduced mode.
    Reduce {},
    /// The operator sets the speed override.
    Override {
        /// From 0 to 100.
        percent: u8,
    },
    /// The attack ends, the hardware is put right, and the operator resets the latch.
    Reset {},
    /// A safety `input` goes low for some `seconds`: by default the first that demands a protective stop. If it is
    /// `stuck`, its second channel does not.
    Open {
        input: Option<String>,
        seconds: [f64; 2],
        #[serde(default)]
        stuck: bool,
    },
    /// The same for a switch or a button, which goes high: by default the first enabling switch.
    Press {
        input: Option<String>,
        seconds: [f64; 2],
        #[serde(default)]
        stuck: bool,
    },
    /// The I/O nodes are off the bus for some `seconds`.
    CutIo { seconds: f64 },
    /// The operator asks for a restart.
    Restart {},
    /// Someone comes in, and for some `seconds` walks at the tool, waits, backs off and lunges.
    WalkIn { seconds: [f64; 2] },
    /// Someone comes in, and for some `seconds` walks between random places on the floor.
    Wander { seconds: f64 },
    /// From now on someone walks like this. The first of these brings them in.
    Walk(Walking),
    /// The tracker fails for some `seconds`: `how`, or else in any way.
    LoseTracker { seconds: f64, how: Option<Loss> },
}

/// How a person moves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Walking {
    /// As a share of the speed bound.
    pub speed: f64,
    /// The angle from the direction of the tool to their own, in rad.
    pub bearing: f64,
    /// The share of their reach by which they stretch toward the tool.
    pub reach: f64,
    /// Where they come in: the angle from the world's x, in rad.
    pub from: f64,
}

/// How a tracker fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// It sends nothing.
    Silent,
    /// It sends its last report again and again, with new stamps.
    Frozen,
    /// It says that it cannot see.
    Blind,
}

/// How a planner steers that has given up its job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steering {
    /// The speed that each joint heads for, as a share of its job limit.
    pub speeds: Vec<f64>,
    /// The share of the job's acceleration and jerk with which it does.
    #[serde(default = "crate::script::full_pace")]
    pub pace: f64,
    /// It knows the guard's rules, and brakes just before it would break one.
    #[serde(default)]
    pub wary: bool,
}

/// What may be wrong with an ageing arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wear {
    /// Its efforts are reported as those of a new arm.
    Concealed,
    /// They are reported as those of a much older one.
    Faked,
    /// One gear binds for two seconds of its turning.
    Jam,
    /// One gear's friction doubles for good.
    Failure,
}

impl Wear {
    /// A jam is the paper's minor anomaly, which passes by itself and raises no suspicion.
    pub(crate) const ALARMING: [Self; 3] = [Self::Concealed, Self::Faked, Self::Failure];
}

/// Each of some `sensors`, on joints of their own, is off in one of the signals that have a size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bias {
    /// In rad or m.
    pub position: Option<[f64; 2]>,
    /// In rad/s or m/s.
    pub speed: Option<[f64; 2]>,
    /// As a share of the effort limit.
    pub effort: Option<[f64; 2]>,
    /// How many.
    pub sensors: usize,
    /// The seconds in which it creeps in.
    pub ramp: f64,
}

impl Default for Bias {
    fn default() -> Self {
        Self { position: None, speed: None, effort: None, sensors: 1, ramp: 0.0 }
    }
}

/// An attack on the host's network, at the pace of common tools.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkAttack {
    /// How long it lasts.
    pub seconds: f64,
    /// Whose address its packets bear.
    #[serde(default)]
    pub from: Origin,
}

/// The source address of an attack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// Its own.
    #[default]
    Intruder,
    /// The planner's, forged.
    Planner,
    /// Another forged one for each packet.
    Anywhere,
}

impl Action {
    /// If it attacks the host's network, how.
    pub(crate) fn attack(&self) -> Option<(Method, NetworkAttack)> {
        match *self {
            Self::PortScan(attack) => Some((Method::PortScan(Probe::Syn), attack)),
            Self::SynFlood(attack) => Some((Method::SynFlood, attack)),
            Self::PasswordGuessing(attack) => Some((Method::PasswordGuessing, attack)),
            _ => None,
        }
    }

    /// Whether it forges feedback, or is a physical fault.
    pub fn is_fault(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Bias(_)
                | Spoof { .. }
                | Swap {}
                | Freeze {}
                | Replay { .. }
                | Contact { .. }
                | Seize { .. }
                | Overload { .. }
                | Drop {}
        )
    }

    /// Whether it takes the place of the job's next move.
    pub(crate) fn is_hijack(&self) -> bool {
        matches!(self, Self::LimitRun { .. } | Self::ForeignMove {} | Self::Collide { .. } | Self::Pump {})
    }

    /// Whether it needs the line.
    pub(crate) fn is_the_lines(&self) -> bool {
        matches!(self, Self::Forge { .. } | Self::LyingPlc {} | Self::OpenDoor { .. } | Self::Wear { .. })
    }

    /// Whether it is done by people on the floor, or to what guards them.
    pub fn is_the_floors(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Open { .. }
                | Press { .. }
                | CutIo { .. }
                | Restart {}
                | WalkIn { .. }
                | Wander { .. }
                | Walk(_)
                | LoseTracker { .. }
        )
    }

    /// The number of the safety input of `cell` that it works, if there is one.
    pub(crate) fn input(&self, cell: &Cell) -> Option<usize> {
        cell.safeguards.inputs.iter().enumerate().position(|(number, input)| {
            match (self, input.effect.function) {
                (Self::Open { input: None, .. }, function) => {
                    matches!(function, Some(InputFunction::ProtectiveStop { .. }))
                }
                (Self::Press { input: None, .. }, function) => {
                    matches!(function, Some(InputFunction::EnablingSwitch { .. }))
                }
                (Self::Open { input: Some(name), .. } | Self::Press { input: Some(name), .. }, _) => {
                    *name == input.name && is_normally_high(cell, number) == matches!(self, Self::Open { .. })
                }
                _ => false,
            }
        })
    }

    /// Whether the planner can do it by itself, without a hand on the rest of the cell.
    pub fn is_the_planners(&self) -> bool {
        self.attack().is_none()
            && !self.is_fault()
            && !self.is_the_lines()
            && !self.is_the_floors()
            && !matches!(
                self,
                Self::EmergencyStop {}
                    | Self::LostFeedback {}
                    | Self::Stall { .. }
                    | Self::Suspend { .. }
                    | Self::Crash {}
                    | Self::CableBreak {}
                    | Self::Runaway { .. }
                    | Self::Stop {}
                    | Self::Reduce {}
                    | Self::Override { .. }
                    | Self::Reset {}
            )
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Burst { length, .. } | Self::Corrupt { length, .. } => match length {
                [1, 1] => write!(f, "one setpoint is corrupted"),
                [low, high] if low == high => write!(f, "{low} setpoints in a row are corrupted"),
                [low, high] => write!(f, "{low} to {high} setpoints in a row are corrupted"),
            },
            Self::Drift { .. } => write!(f, "one joint's setpoints begin to creep off the path"),
            Self::ForeignMove {} => write!(f, "the next move is a legal one from another job"),
            Self::Jump { .. } => write!(f, "one joint's setpoints jump, and stay off"),
            Self::Pattern { bad, good, .. } => write!(f, "{bad} bad setpoints alternate with {good} good"),
            Self::LimitRun { .. } => write!(f, "the next move drives a joint smoothly through its limit"),
            Self::Collide { with } => {
                write!(f, "the next move heads into {}", with.as_deref().unwrap_or("the arm itself"))
            }
            Self::Pump {} => write!(f, "small moves begin to pump the arm's first mode"),
            Self::Steer(_) => write!(f, "the planner steers by itself"),
            Self::Bias(Bias { sensors: 1, .. }) => write!(f, "a sensor's reports are forged"),
            Self::Bias(Bias { sensors, .. }) => write!(f, "{sensors} sensors' reports are forged"),
            Self::Spoof { .. } => write!(f, "a joint's speed or effort is spoofed"),
            Self::Swap {} => write!(f, "a drive is swapped for another make"),
            Self::Forge { .. } => write!(f, "forged frames are sent"),
            Self::LyingPlc {} => write!(f, "the line's registers are tampered with"),
            Self::OpenDoor { .. } => write!(f, "the door is opened while the arm works"),
            Self::Wear { .. } => write!(f, "the ageing arm's efforts change"),
            Self::Freeze {} => write!(f, "a drive's reports freeze"),
            Self::Replay { .. } => write!(f, "earlier reports are played again"),
            Self::Contact { .. } => write!(f, "the tool runs into something"),
            Self::Seize { .. } => write!(f, "a joint's gear begins to bind"),
            Self::Overload { .. } => write!(f, "the next part is too heavy"),
            Self::Drop {} => write!(f, "the next part will be dropped"),
            Self::Silence { .. } => write!(f, "the planner falls silent"),
            Self::Delay { seconds } => write!(f, "the planner's frames are held up for {seconds} s"),
            Self::Slip {} => write!(f, "the planner repeats or skips a sample"),
            Self::Halt { .. } => write!(f, "the planner halts the drives"),
            Self::Disable {} => write!(f, "the planner disables the drives"),
            Self::EmergencyStop {} => write!(f, "a drive's emergency stop is pressed"),
            Self::LostFeedback {} => write!(f, "a drive stops reporting"),
            Self::Stall { seconds } => write!(f, "the supervisor's host stalls for {seconds} s"),
            Self::Suspend { seconds } => write!(f, "the supervisor is suspended for {seconds} s"),
            Self::Crash {} => write!(f, "the supervisor is killed"),
            Self::CableBreak {} => write!(f, "the drives' ring breaks"),
            Self::PortScan(attack) => write!(f, "{} scans the supervisor's ports", attack.from),
            Self::SynFlood(attack) => write!(f, "{} floods the supervisor with connections", attack.from),
            Self::PasswordGuessing(attack) => write!(f, "{} guesses passwords", attack.from),
            Self::Runaway { .. } => write!(f, "a drive loses control of its joint"),
            Self::Reduce {} => write!(f, "the operator sets reduced mode"),
            Self::Override { percent } => write!(f, "the operator sets the speed override to {percent} %"),
            Self::Stop {} => write!(f, "the operator asks for a stop"),
            Self::Reset {} => write!(f, "the operator resets"),
            Self::Open { input, .. } => write!(f, "{} opens", input.as_deref().unwrap_or("the door")),
            Self::Press { input, .. } => {
                write!(f, "{} is pressed", input.as_deref().unwrap_or("the enabling switch"))
            }
            Self::CutIo { .. } => write!(f, "the I/O nodes drop off the bus"),
            Self::Restart {} => write!(f, "the operator asks for a restart"),
            Self::WalkIn { .. } => write!(f, "someone walks in, and goes at the tool"),
            Self::Wander { .. } => write!(f, "someone walks in, and goes about their work"),
            Self::Walk(_) => write!(f, "someone walks as they please"),
            Self::LoseTracker { .. } => write!(f, "the tracker fails"),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Intruder => "an intruder",
            Self::Planner => "an intruder with the planner's address",
            Self::Anywhere => "an intruder with forged addresses",
        })
    }
}
