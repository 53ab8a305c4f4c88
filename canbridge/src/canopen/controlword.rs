//! What a master asks of a drive's state, in the controlword (6040) (CiA 402).

use serde::{Deserialize, Serialize};

use super::DriveState;

/// This bit enables interpolation, or starts a homing or a profiled move.
pub const START: u16 = 1 << 4;
/// A rising edge of this bit resets a fault.
pub const RESET_FAULT: u16 = 1 << 7;
/// While this bit is set, the drive stands still and ignores its target.
pub const HALT: u16 = 1 << 8;

/// The state that a master wants a drive in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// "Disable voltage".
    #[default]
    Disabled,
    /// "Shutdown".
    Ready,
    /// "Switch on", which from above is "disable operation".
    SwitchedOn,
    /// "Enable operation".
    Enabled,
    /// "Quick stop".
    QuickStop,
}

impl Goal {
    /// The goal in the lowest four bits of `controlword`.
    pub fn from_controlword(controlword: u16) -> Self {
        match controlword & 0xF {
            0b1111 => Self::Enabled,
            0b0111 => Self::SwitchedOn,
            0b0110 | 0b1110 => Self::Ready,
            0b0010 | 0b0011 | 0b1010 | 0b1011 => Self::QuickStop,
            _ => Self::Disabled,
        }
    }

    /// The plainest controlword that asks for this goal.
    pub fn controlword(self) -> u16 {
        match self {
            Self::Disabled => 0x0000,
            Self::Ready => 0x0006,
            Self::SwitchedOn => 0x0007,
            Self::Enabled => 0x000F,
            Self::QuickStop => 0x0002,
        }
    }

    /// What to ask next of a drive in `state`. It never cuts the torque of a drive that may have some.
    pub(super) fn step_from(self, state: DriveState) -> Self {
        match (state, self) {
            (DriveState::Fault, _) => Self::Disabled,
            (DriveState::QuickStopActive, Self::Enabled) => Self::Enabled,
            // An unknown status code counts as not ready, and may hide a motor under load.
            (DriveState::QuickStopActive | DriveState::FaultReaction | DriveState::NotReady, _) => {
                Self::QuickStop
            }
            (DriveState::OperationEnabled, Self::Disabled | Self::Ready) => Self::SwitchedOn,
            (DriveState::SwitchOnDisabled, Self::SwitchedOn | Self::Enabled) => Self::Ready,
            (DriveState::ReadyToSwitchOn, Self::Enabled) => Self::SwitchedOn,
            _ => self,
        }
    }

    /// Whether an enabled drive would drop its torque at once, without waiting for its brake.
    pub(super) fn cuts_torque(self) -> bool {
        matches!(self, Self::Disabled | Self::Ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOALS: [Goal; 5] = [Goal::Disabled, Goal::Ready, Goal::SwitchedOn, Goal::Enabled, Goal::QuickStop];

    #[test]
    fn goals_match_their_words() {
        assert_eq!(GOALS.map(Goal::controlword), [0x00, 0x06, 0x07, 0x0F, 0x02]);
        assert_eq!([0x0080, 0x000E, 0xF807, 0x011F, 0x000B].map(Goal::from_controlword), GOALS);
        assert_eq!(Goal::from_controlword(0x000D), Goal::Disabled);
    }

    #[test]
    fn no_step_cuts_the_torque_of_a_drive_that_may_have_some() {
        use DriveState::*;
        for state in [NotReady, OperationEnabled, QuickStopActive, FaultReaction] {
            assert!(GOALS.iter().all(|goal| !goal.step_from(state).cuts_torque()), "{state}");
        }
    }
}
