//! Why the arm was shut down, and what must be remembered of it across a restart.

use armwarden_canbridge::family::DriveState;
use armwarden_kernel::{Fault, HOMING_SPEED, ProtectiveStop};
use serde::{Deserialize, Serialize};

use crate::model_check::Diagnosis;
use crate::settings::MonitorKind;
use crate::violation::figure;
use crate::{CellSettings, Measured, Rule, Violation};

/// The reason for a controlled shutdown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// Too many bad setpoints in a row.
    ViolationsInARow {
        /// The latest of them.
        last: Violation,
    },
    /// Too many of the latest setpoints were bad.
    ViolationsInWindow {
        /// The latest of them.
        last: Violation,
    },
    /// The planner fell silent while the arm moved.
    PlannerSilent,
    /// The planner sent setpoints faster than the cell's cycle for too long.
    PlannerTooFast,
    /// A powered drive stopped reporting.
    FeedbackLost {
        /// The joint's index in the cell.
        joint: usize,
    },
    /// A joint is not where its drive should have taken it.
    FollowingError {
        /// The joint's index in the cell.
        joint: usize,
        /// Measured less predicted position.
        error: f64,
    },
    /// The arm itself is beyond a limit or in a zone, or has sagged too near to one while its drives were off.
    OutsideLimits {
        /// Which, and by how much.
        violation: Violation,
    },
    /// A joint did not come to rest in time, so the drives were told to stop by themselves and close their brakes.
    NoStandstill {
        /// The joint's index in the cell.
        joint: usize,
    },
    /// A command of the supervisor's own failed the kernel's last check, and was not sent.
    OutputCheck {
        /// What was wrong with it.
        violation: Violation,
    },
    /// The drives' reports do not fit the learned model.
    Mismatch {
        /// The first that did not.
        violation: Violation,
        /// What that looks like, once the evidence is in.
        diagnosis: Option<Diagnosis>,
    },
    /// A drive left operation by itself: an emergency stop or a fault, and no attack.
    ExternalStop {
        /// The joint's index in the cell.
        joint: usize,
        /// What the drive reported.
        state: DriveState,
    },
    /// Something else sent a command on the drives' bus.
    ForeignCommand {
        /// Its CAN identifier.
        id: u32,
    },
    /// The drives' bus went down.
    DriveBusDown,
    /// The supervisor did not run for longer than the standby or the drives' watchdog waits, or lost track of the arm.
    Stalled,
    /// An attack on the network could not be cut off, and degraded the planner's link.
    NetworkAttack,
    /// A monitor raised an alarm, and the cell lets it ask for a stop.
    Monitor(MonitorKind),
    /// A drive that was homing by itself went too fast.
    HomingTooFast {
        /// The joint's index in the cell.
        joint: usize,
    },
    /// Maintenance has ended, and may have changed what a count means.
    MaintenanceOver,
    /// The operator asked.
    Operator,
    /// The supervisor's last run ended while the drives were powered.
    Crash,
    /// A safety input demanded a stop during a move of commissioning, which cannot be resumed.
    Safeguard(ProtectiveStop),
}

impl Cause {
    /// A short name that scripts can match.
    pub fn name(&self) -> &'static str {
        match self {
            Self::ViolationsInARow { .. } => "violations-in-a-row",
            Self::ViolationsInWindow { .. } => "violations-in-window",
            Self::PlannerSilent => "planner-silent",
            Self::PlannerTooFast => "planner-too-fast",
            Self::FeedbackLost { .. } => "feedback-lost",
            Self::FollowingError { .. } => "following-error",
            Self::OutsideLimits { .. } => "outside-limits",
            Self::NoStandstill { .. } => "no-standstill",
            Self::OutputCheck { .. } => "output-check",
            Self::Mismatch { .. } => "mismatch",
            Self::ExternalStop { .. } => "external-stop",
            Self::ForeignCommand { .. } => "foreign-command",
            Self::DriveBusDown => "drive-bus-down",
            Self::Stalled => "stalled",
            Self::NetworkAttack => "network-attack",
            Self::Monitor(_) => "monitor",
            Self::HomingTooFast { .. } => "homing-too-fast",
            Self::MaintenanceOver => "maintenance-over",
            Self::Operator => "operator",
            Self::Crash => "crash",
            Self::Safeguard(_) => "safeguard",
        }
    }

    /// The joint that it is about, if it is about one.
    pub fn joint(&self) -> Option<usize> {
        match *self {
            Self::ViolationsInARow { last: violation }
            | Self::ViolationsInWindow { last: violation }
            | Self::Mismatch { violation, .. } => Some(violation.joint),
            Self::FeedbackLost { joint }
            | Self::FollowingError { joint, .. }
            | Self::ExternalStop { joint, .. }
            | Self::HomingTooFast { joint } => Some(joint),
            _ => None,
        }
    }

    /// Why the kernel has latched, with what the drives last reported.
    pub(crate) fn of_fault(fault: Fault, measured: &[Option<Measured>]) -> Self {
        match fault {
            Fault::Requested => Self::Operator,
            Fault::FeedbackLost { joint } => Self::FeedbackLost { joint },
            Fault::DriveStopped { joint } => Self::ExternalStop {
                joint,
                state: measured.get(joint).copied().flatten().unwrap_or_default().state,
            },
            Fault::FollowingError { joint, error } => Self::FollowingError { joint, error },
            Fault::OutsideLimits(violation) => {
                let violation = Violation::from(violation);
                let rule =
                    if violation.rule == Rule::Position { Rule::MeasuredPosition } else { violation.rule };
                Self::OutsideLimits { violation: Violation { rule, ..violation } }
            }
            Fault::HomingTooFast { joint } => Self::HomingTooFast { joint },
            Fault::NoStandstill { joint } => Self::NoStandstill { joint },
            Fault::Stalled => Self::Stalled,
            Fault::BusDown => Self::DriveBusDown,
            Fault::Output(violation) => Self::OutputCheck { violation: violation.into() },
        }
    }

    /// The cause in plain words.
    pub fn describe(&self, cell: &CellSettings) -> String {
        let guard = &cell.guard;
        match *self {
            Self::ViolationsInARow { last } => {
                format!("{} bad setpoints in a row; the last: {}", guard.stop_after, last.describe(cell))
            }
            Self::ViolationsInWindow { last } => format!(
                "{} of the last {} setpoints were bad; the last: {}",
                guard.window_violations,
                guard.window,
                last.describe(cell)
            ),
            Self::PlannerSilent => "the planner fell silent while the arm moved".into(),
            Self::PlannerTooFast => {
                format!(
                    "the planner sends faster than one setpoint every {:?}; match `cycle-ms` to it",
                    cell.cycle
                )
            }
            Self::FeedbackLost { joint } => {
                format!("the drive of {} stopped reporting", joint_name(cell, joint))
            }
            Self::FollowingError { joint, error } => format!(
                "{} is {} {} from where its drive should have taken it; if nothing is in its way, check its \
                 `drive.lag-ms` and `following-error`",
                joint_name(cell, joint),
                figure(error.abs()),
                cell.joints.get(joint).map_or("", |joint| joint.unit())
            ),
            Self::OutsideLimits { violation } if violation.obstacle.is_some() => {
                Violation { rule: Rule::MeasuredClearance, ..violation }.describe(cell)
            }
            Self::NoStandstill { joint } => {
                format!("{} did not come to rest, so the drives were told to stop and brake", joint_name(cell, joint))
            }
            Self::OutputCheck { violation } => format!("a command was withheld: {}", violation.describe(cell)),
            Self::OutsideLimits { violation } | Self::Mismatch { violation, diagnosis: None } => violation.describe(cell),
            Self::Mismatch { diagnosis: Some(diagnosis), .. } => {
                format!("the arm does not fit its model, and {}", diagnosis.describe(cell))
            }
            Self::ExternalStop { joint, state } => {
                format!(
                    "external stop: the drive of {} left operation by itself ({state})",
                    joint_name(cell, joint)
                )
            }
            Self::ForeignCommand { id } => {
                format!("another device sent a command (id {id:03X}) on the drives' bus")
            }
            Self::DriveBusDown => "the drives' bus went down".into(),
            Self::Stalled => {
                "the supervisor or its host stalled for too long; on a noisy host, raise `watchdog-ms` under [drives]".into()
            }
            Self::NetworkAttack => {
                "an attack on the network cannot be cut off, and holds up the planner's setpoints".into()
            }
            Self::HomingTooFast { joint } => {
                format!(
                    "{} was homed at more than {} % of its speed",
                    joint_name(cell, joint),
                    100.0 * HOMING_SPEED
                )
            }
            Self::Monitor(kind) => format!("the {kind} monitor raised an alarm, and asked for a stop"),
            Self::MaintenanceOver => "maintenance is over, and may have moved a joint's zero".into(),
            Self::Safeguard(stop) => format!("protective stop: {}", crate::describe_stop(cell, stop, &[])),
            Self::Operator => "the operator asked for a stop".into(),
            Self::Crash => "the supervisor's last run ended while the drives were powered".into(),
        }
    }
}

pub(crate) fn joint_name(cell: &CellSettings, joint: usize) -> &str {
    cell.joints.get(joint).map_or("an unknown joint", |joint| &joint.name)
}

/// What the next start of the supervisor must know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Memory {
    /// Nothing: it may start idle.
    #[default]
    Clear,
    /// The drives may be powered. This is stored before they are, so finding it means a crash.
    Powered,
    /// It is latched until the operator resets it.
    Latched(Cause),
}
