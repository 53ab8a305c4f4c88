//! When one drive may gain torque, and when it may lose it.

use armwarden_canbridge::family::{DriveState, Goal};
use serde::{Deserialize, Serialize};

/// What bears on one drive's power in one cycle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Situation {
    /// What the drive last reported.
    pub state: DriveState,
    /// What the planner asks for, or Disabled if it has no say.
    pub wanted: Goal,
    /// The whole arm is confirmed to stand still.
    pub still: bool,
    /// Nothing is latched, every drive reports, and a crash would be remembered.
    pub may_enable: bool,
    /// The joint has a brake to hold it, or the operator has said that it is supported.
    pub is_supported: bool,
    /// Cycles from our order until the brake, if any, is closed and the drive has said so.
    pub closing_cycles: u32,
}

/// The supervisor's view of one drive's torque.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Power {
    /// No torque that we asked for.
    #[default]
    Off,
    /// Told to enable, and not yet there.
    Enabling,
    /// Following our setpoints.
    On,
    /// Told to close its brake, which it has done for this many cycles.
    Closing(u32),
}

impl Power {
    /// Move on by one cycle, and say where the drive should go.
    pub fn step(&mut self, now: Situation) -> Goal {
        use DriveState::{FaultReaction, OperationEnabled, QuickStopActive};
        let enabled = now.state == OperationEnabled;
        // A drive that was left holding by a quick stop is taken back in hand, to be put down properly.
        let to_enable =
            now.may_enable && (now.wanted == Goal::Enabled || now.state == QuickStopActive && now.still);
        *self = match *self {
            Self::Closing(cycles) if cycles < now.closing_cycles || enabled => {
                Self::Closing(cycles.saturating_add(1))
            }
            Self::On if enabled && now.is_supported && now.still && now.wanted != Goal::Enabled => {
                Self::Closing(0)
            }
            _ if enabled => Self::On,
            Self::On => Self::Off,
            _ if to_enable => Self::Enabling,
            // The order to enable may have been carried out without our knowing yet.
            Self::Enabling if now.state != QuickStopActive => Self::Closing(0),
            _ => Self::Off,
        };
        match (*self, now.state) {
            (Self::On | Self::Enabling, _) => Goal::Enabled,
            (_, QuickStopActive | FaultReaction) => Goal::QuickStop,
            (Self::Closing(_), _) => Goal::SwitchedOn,
            (Self::Off, _) => match now.wanted {
                Goal::Enabled => Goal::SwitchedOn,
                Goal::QuickStop => Goal::Disabled,
                wanted => wanted,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use DriveState::{OperationEnabled, QuickStopActive, SwitchedOn};

    use super::*;

    /// One step of a joint at rest with a brake that takes two cycles.
    fn step(mut power: Power, state: DriveState, wanted: Goal, may_enable: bool) -> (Power, Goal) {
        let goal = power.step(Situation {
            state,
            wanted,
            still: true,
            may_enable,
            is_supported: true,
            closing_cycles: 2,
        });
        (power, goal)
    }

    #[test]
    fn a_brake_gets_all_of_its_time_and_the_drives_word() {
        for (cycles, state, after) in [
            (1, SwitchedOn, (Power::Closing(2), Goal::SwitchedOn)),
            (2, SwitchedOn, (Power::Off, Goal::Disabled)),
            (2, OperationEnabled, (Power::Closing(3), Goal::SwitchedOn)),
        ] {
            assert_eq!(step(Power::Closing(cycles), state, Goal::Disabled, true), after);
        }
    }

    #[test]
    fn an_enabling_that_is_called_off_may_have_opened_the_brake() {
        assert_eq!(
            step(Power::Enabling, SwitchedOn, Goal::Disabled, false),
            (Power::Closing(0), Goal::SwitchedOn)
        );
        assert_eq!(
            step(Power::Enabling, QuickStopActive, Goal::Disabled, false),
            (Power::Off, Goal::QuickStop)
        );
    }

    #[test]
    fn a_drive_that_drops_out_is_not_enabled_again_in_the_same_breath() {
        assert_eq!(step(Power::On, SwitchedOn, Goal::Enabled, true), (Power::Off, Goal::SwitchedOn));
    }
}
