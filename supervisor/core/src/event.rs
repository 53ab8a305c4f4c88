//! Everything that goes into the core, and everything that comes out.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::SafetyNodeFault;
use armwarden_canbridge::family::{BootFault, Denial, DriveWarning, Target};
use armwarden_canbridge::ring::RingState;
use armwarden_dynamics::MAX_JOINTS;
use armwarden_dynamics::geometry::People;
use serde::{Deserialize, Serialize};

use crate::cause::joint_name;
use crate::model_check::Diagnosis;
use crate::network::{Answer, Message, Refusal};
use crate::settings::{Loads, MonitorKind};
use crate::{
    Cause, CellSettings, Level, Memory, Mode, ProtectiveStop, Rule, Violation, describe_level, describe_stop,
};

/// One thing that the core is told. The same inputs always give the same outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// A frame from the planner's bus.
    Planner(Frame),
    /// A frame from the drives' bus.
    Drives(Frame),
    /// A request of the network planner.
    Network(Message),
    /// A cycle is due.
    Tick,
    /// This many cycles were skipped, because the host did not run us in time.
    Missed(u32),
    /// The drives' bus is down.
    DriveBusDown,
    /// The network's detector asks for a stop: an attack that cannot be cut off degrades the planner's link.
    NetworkAttack,
    /// A monitor that the cell lets ask for a stop has raised an alarm.
    Monitor(MonitorKind),
    /// An order from the local operator.
    Operator(Order),
    /// The last [`Output::Remember`] would now survive a power cut.
    Remembered,
    /// The standby has sent cycles in our place. This is what [`Standby::hand_back`](crate::Standby::hand_back) packed.
    HandBack(Vec<u8>),
    /// The drives' ring has broken, or is whole again.
    Ring(RingState),
    /// All that has come from the drives is taken in. The planner need not wait for the tick to be shown it.
    DrivesHeard,
    /// A report of the tracker, as a [`ReportFilter`](crate::tracker::ReportFilter) has passed it.
    Tracker {
        /// None if it is blind.
        people: Option<People>,
        /// The time since they were measured, by the tracker's stamp.
        age: Duration,
    },
}

/// What the local operator can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// Shut down in good order, and latch.
    Stop,
    /// Clear the latch. It moves nothing.
    Reset,
    /// Put on record that the operator has seen the alarms so far. It changes nothing else.
    Acknowledge,
    /// Set reduced mode, in which the tool and the elbow may move at 250 mm/s; or end it.
    Reduce(bool),
    /// Let the planner home and calibrate the drives for this long, and move nothing else; zero ends that.
    Maintain(Duration),
    /// Take the torque off joints that have no brake. The arm is supported.
    Release,
    /// Stop in good order without latching, because the process is to end.
    Exit,
    /// Set the speed override to this percentage, up to 100.
    Override(u8),
    /// End the protective stops whose causes are gone. Nobody is in the cell.
    Restart,
}

/// One thing that the core asks for or reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    /// Send this on the planner's bus.
    Planner(Frame),
    /// Send this on the drives' bus.
    Drives(Frame),
    /// Tell the network planner.
    Network(Answer),
    /// Store this durably, then answer with [`Input::Remembered`].
    Remember(Memory),
    /// A setpoint from the planner's bus was judged.
    Judged {
        /// The positions that it stands for, in counts.
        targets: [i32; MAX_JOINTS],
        /// All of it, in a mode where positions are not all.
        asked: Option<[Target; MAX_JOINTS]>,
        /// Whether it was found good.
        good: bool,
    },
    /// Something for the log.
    Event(Event),
}

/// Something that an operator may want to know.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// The supervisor is now in this mode.
    Mode(Mode),
    /// A setpoint was bad, and the last good motion is held.
    Violation {
        /// What was wrong.
        violation: Violation,
        /// Violations in a row so far.
        run: u32,
        /// Whether it raises an alarm.
        alarm: bool,
    },
    /// The planner's setpoints reach the drives unchanged again.
    Rejoined {
        /// Since the first good setpoint after the last bad or late one.
        after: Duration,
    },
    /// A setpoint did not come in time while the arm moved, and the last good motion is held.
    Late,
    /// The drives have been enabled for a while, and the master does not ask all of them to follow.
    NotFollowing,
    /// It has asked for a while, and no setpoint has come.
    NoSetpoints,
    /// A controlled shutdown has begun.
    Shutdown(Cause),
    /// The model check has weighed the evidence of a mismatch.
    Diagnosis(Diagnosis),
    /// The torques have confirmed what the tool carries.
    Load(Loads),
    /// The operator cleared the latch.
    Reset,
    /// The operator has seen the alarms so far.
    Acknowledged,
    /// The operator set reduced mode, or ended it.
    Reduced(bool),
    /// The operator granted maintenance for this long.
    Maintenance(Duration),
    /// The operator took the torque off joints that have no brake.
    Released,
    /// The planner's feed-forward values for this joint do not fit its motion, and are cut down.
    Trimmed(usize),
    /// A frame from the planner's side was refused.
    Denied(Denial),
    /// A message from the network planner was refused.
    Refused(Refusal),
    /// For the first time, a write to an object that the supervisor owns was acknowledged and not passed on.
    Overruled,
    /// A drive sent an emergency message.
    DriveEmergency {
        /// The joint's index in the cell.
        joint: usize,
        /// Its error code.
        code: u16,
    },
    /// A drive cannot be set up, so nothing will be enabled.
    DriveUnusable {
        /// The joint's index in the cell.
        joint: usize,
        /// Why.
        fault: BootFault,
    },
    /// The host skipped this many cycles.
    Missed(u32),
    /// The planner's setpoints are good, but cannot be sent unchanged.
    Steering {
        /// The index of the joint for which they cannot.
        joint: usize,
        /// What they would break.
        rule: Rule,
    },
    /// The operator set the speed override to this percentage.
    Override(u8),
    /// A timed stream has not slowed or stopped as it had to, and is ended.
    ProtectiveStop,
    /// A trajectory was refused while the arm rested.
    Rejected(Violation),
    /// A drive that follows its targets has begun to show some trouble.
    DriveWarning {
        /// The joint's index in the cell.
        joint: usize,
        /// Which.
        warning: DriveWarning,
    },
    /// The control thread was late, and the standby sent this many cycles.
    Lapse(u32),
    /// The drives' ring has broken, or is whole again.
    Ring(RingState),
    /// A safety input has changed.
    Input {
        /// Its number in the cell.
        input: usize,
        /// Its new state.
        level: Level,
    },
    /// An input has switched a zone.
    Zone {
        /// Its number in the cell.
        zone: usize,
        /// Whether it now holds.
        is_on: bool,
    },
    /// The safeguards demand a protective stop, or now do so for another reason.
    Safeguard(ProtectiveStop),
    /// They no longer do.
    Resumed,
    /// The operator has asked for a restart.
    Restart,
    /// An I/O node cannot be set up, so its signals are in their safe state.
    SafetyNodeUnusable {
        /// Its id.
        node: u8,
        /// Why.
        fault: SafetyNodeFault,
    },
}

/// How much attention an event needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Ordinary operation.
    Info,
    /// Dealt with, and worth a look.
    Warning,
    /// The operator should act.
    Alarm,
}

impl Severity {
    /// Its word in a log.
    pub fn label(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Alarm => "ALARM",
        }
    }
}

impl Event {
    /// How much attention it needs.
    pub fn severity(&self) -> Severity {
        match self {
            Self::Mode(_)
            | Self::Rejoined { .. }
            | Self::Reset
            | Self::Load(_)
            | Self::Acknowledged
            | Self::Reduced(_)
            | Self::Override(_)
            | Self::Overruled
            | Self::Steering { .. }
            | Self::Ring(RingState::Whole)
            | Self::Input { level: Level::Low | Level::High, .. }
            | Self::Zone { .. }
            | Self::Safeguard(ProtectiveStop::Person)
            | Self::Resumed
            | Self::Restart
            | Self::NotFollowing
            | Self::NoSetpoints => Severity::Info,
            Self::Violation { alarm: true, .. }
            | Self::Shutdown(_)
            | Self::Diagnosis(_)
            | Self::Ring(_)
            | Self::Input { .. } => Severity::Alarm,
            _ => Severity::Warning,
        }
    }

    /// The event in plain words.
    pub fn describe(&self, cell: &CellSettings) -> String {
        match *self {
            Self::Mode(mode) => format!("{mode}: {}", mode.meaning()),
            Self::Violation { violation, run, .. } => {
                let most = cell.guard.stop_after;
                format!("bad setpoint {}/{most}: {}", run.min(most), violation.describe(cell))
            }
            Self::Rejoined { after } => format!("rejoined the planner's path after {} ms", after.as_millis()),
            Self::Late => {
                "a setpoint is late; if that is usual, raise `buffer-ms` or `jitter-ms` under [planner], or for a planner \
                 with a slower cycle of its own set `input = \"targets\"`"
                    .into()
            }
            Self::NotFollowing => {
                let to_do = cell.drives.mode.how_to_follow();
                format!("the drives are enabled but not moved: the master must {to_do}")
            }
            Self::NoSetpoints => {
                "no setpoint has come yet: a synchronous RPDO takes effect only at a SYNC".into()
            }
            Self::Shutdown(cause) => format!("controlled shutdown: {}", cause.describe(cell)),
            Self::Diagnosis(diagnosis) => format!("diagnosis: {}", diagnosis.describe(cell)),
            Self::Load(loads) => format!("the tool carries {}", cell.describe_loads(loads)),
            Self::Reset => "the operator reset the latch".into(),
            Self::Acknowledged => "the operator acknowledged the alarms".into(),
            Self::Reduced(true) => "reduced mode: the tool and the elbow may move at 250 mm/s".into(),
            Self::Reduced(false) => "the operator ended reduced mode".into(),
            Self::Maintenance(time) => format!("the operator granted maintenance for {} s", time.as_secs()),
            Self::Released => "the operator let go of the joints that have no brake".into(),
            Self::Trimmed(joint) => {
                format!(
                    "the feed-forward values of {} do not fit its motion, and are cut down",
                    joint_name(cell, joint)
                )
            }
            Self::Refused(refusal) => format!("refused a message: {refusal}"),
            Self::Denied(denial) => format!("denied: {denial}"),
            Self::Overruled => {
                "the planner's watchdog and stop settings are acknowledged, and not passed on".into()
            }
            Self::DriveEmergency { joint, code } => {
                format!("the drive of {} reports emergency {code:04X}", joint_name(cell, joint))
            }
            Self::DriveUnusable { joint, fault } => {
                format!("the drive of {}: {fault}", joint_name(cell, joint))
            }
            Self::DriveWarning { joint, warning } => format!("the drive of {}: {warning}", joint_name(cell, joint)),
            Self::Override(percent) => format!("the operator set the speed override to {percent} %"),
            Self::ProtectiveStop => {
                "protective stop: the setpoints are too fast for reduced mode, the speed scale or a safeguard; slow them, and enable again"
                    .into()
            }
            Self::Rejected(violation) => format!("refused a trajectory: {}", violation.describe(cell)),
            Self::Steering { joint, rule } => {
                let what = match rule {
                    Rule::Position | Rule::StopPosition => "the end of its range",
                    Rule::Speed | Rule::StopSpeed => "its speed limit",
                    Rule::Acceleration => "its acceleration limit",
                    Rule::Jerk => "its jerk limit",
                    Rule::Clearance => "a zone or another link",
                    Rule::ToolSpeed | Rule::ElbowSpeed => "the speed limit of the tool or the elbow",
                    _ => "its effort limit",
                };
                format!("steering, since good setpoints take {} too near to {what}", joint_name(cell, joint))
            }
            Self::Input { input, level } => format!("{} {}", cell.input_name(input), describe_level(level)),
            Self::Zone { zone, is_on } => format!("{} is switched {}", cell.zone_name(zone), if is_on { "on" } else { "off" }),
            Self::Safeguard(stop) => format!("protective stop: {}", describe_stop(cell, stop, &[])),
            Self::Resumed => "the protective stop has ended".into(),
            Self::Restart => "the operator asked for a restart".into(),
            Self::SafetyNodeUnusable { node, fault } => format!("I/O node {node}: {fault}"),
            Self::Missed(cycles) => format!("the host made the supervisor miss {cycles} cycle(s)"),
            Self::Lapse(cycles) => format!("the control thread was late, and the standby sent {cycles} cycle(s)"),
            Self::Ring(state) => place_of_break(cell, state).map_or("the drives' ring is whole again".into(), |place| {
                format!("the drives' ring is broken {place}; have it mended, since a second break stops the arm")
            }),
        }
    }
}

/// Where the drives' ring is broken, if it is.
pub fn place_of_break(cell: &CellSettings, ring: RingState) -> Option<String> {
    let RingState::Broken { near, far } = ring else { return None };
    let names = |bits: u16| {
        let joints = (0..cell.joints.len()).filter(move |j| bits >> j & 1 == 1);
        joints.map(|j| joint_name(cell, j)).collect::<Vec<_>>()
    };
    let (near_side, far_side) = (names(near), names(far));
    let all = names(u16::MAX);
    Some(match (&near_side[..], &far_side[..]) {
        ([], []) => "at a place that no drive's frames show".into(),
        ([], _) => "between the first adapter and the drives, or that adapter is dead".into(),
        (_, []) => "between the drives and the second adapter, or that adapter is dead".into(),
        ([.., last], [first, ..]) if [&near_side[..], &far_side[..]].concat() == all => {
            format!("between {last} and {first}")
        }
        _ => format!("between the drives of {} and those of {}", near_side.join(", "), far_side.join(", ")),
    })
}
