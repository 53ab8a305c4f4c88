//! The drive's state, as the statusword (6041) shows it (CiA 402).

use std::fmt;

use serde::{Deserialize, Serialize};

/// A state of the CiA 402 power state machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriveState {
    /// Starting up, or showing a code that the profile does not define.
    #[default]
    NotReady,
    /// At rest, with no torque.
    SwitchOnDisabled,
    /// The first step toward operation.
    ReadyToSwitchOn,
    /// The last step before operation; still no torque.
    SwitchedOn,
    /// Following its target.
    OperationEnabled,
    /// Braking by itself, and then holding.
    QuickStopActive,
    /// Braking by itself after a fault.
    FaultReaction,
    /// Waiting for a fault reset.
    Fault,
}

impl DriveState {
    const ALL: [Self; 8] = [
        Self::OperationEnabled,
        Self::SwitchedOn,
        Self::ReadyToSwitchOn,
        Self::SwitchOnDisabled,
        Self::QuickStopActive,
        Self::FaultReaction,
        Self::Fault,
        Self::NotReady,
    ];

    /// The statusword's bits that matter in this state, and their value.
    fn code(self) -> (u16, u16) {
        match self {
            Self::NotReady => (0x4F, 0x00),
            Self::SwitchOnDisabled => (0x4F, 0x40),
            Self::ReadyToSwitchOn => (0x6F, 0x21),
            Self::SwitchedOn => (0x6F, 0x23),
            Self::OperationEnabled => (0x6F, 0x27),
            Self::QuickStopActive => (0x6F, 0x07),
            Self::FaultReaction => (0x4F, 0x0F),
            Self::Fault => (0x4F, 0x08),
        }
    }

    /// The state that `statusword` shows. An unknown code is [`NotReady`](Self::NotReady).
    pub fn from_statusword(statusword: u16) -> Self {
        Self::ALL.into_iter().find(|state| state.patch(statusword) == statusword).unwrap_or_default()
    }

    /// `statusword` changed to show this state, with its other bits kept.
    pub fn patch(self, statusword: u16) -> u16 {
        let (mask, value) = self.code();
        statusword & !mask | value
    }

    /// Whether the motor may have torque.
    pub fn is_powered(self) -> bool {
        matches!(self, Self::OperationEnabled | Self::QuickStopActive | Self::FaultReaction)
    }
}

impl fmt::Display for DriveState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotReady => "not ready",
            Self::SwitchOnDisabled => "disabled",
            Self::ReadyToSwitchOn => "ready to switch on",
            Self::SwitchedOn => "switched on",
            Self::OperationEnabled => "enabled",
            Self::QuickStopActive => "in quick stop",
            Self::FaultReaction => "reacting to a fault",
            Self::Fault => "in fault",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statuswords_show_their_states() {
        for (statusword, state) in [
            (0x0000, DriveState::NotReady),
            (0x0270, DriveState::SwitchOnDisabled),
            (0x0231, DriveState::ReadyToSwitchOn),
            (0x0233, DriveState::SwitchedOn),
            (0x1637, DriveState::OperationEnabled),
            (0x0217, DriveState::QuickStopActive),
            (0x023F, DriveState::FaultReaction),
            (0x0218, DriveState::Fault),
            (0xFFFF, DriveState::NotReady),
        ] {
            assert_eq!(DriveState::from_statusword(statusword), state);
        }
    }

    #[test]
    fn a_patch_changes_the_state_and_nothing_else() {
        for state in DriveState::ALL {
            for statusword in 0..=u16::MAX {
                assert_eq!(DriveState::from_statusword(state.patch(statusword)), state);
                assert_eq!(state.patch(statusword) & !0x6F, statusword & !0x6F);
            }
        }
    }
}
