//! The simulated drive's CiA 402 state machine, and its brake.

use armwarden_canbridge::canopen::DriveState::{self, *};
use armwarden_canbridge::canopen::Goal;

/// How the option codes say to stop.
#[derive(Clone, Copy, Debug)]
pub struct StopOptions {
    /// 605A: 0 cuts the torque, 1 to 4 ramp down and switch off, 5 and above ramp down and hold.
    pub quick_stop: u32,
    /// 605C: 0 cuts the torque.
    pub disable_operation: u32,
    /// 605E: 0 cuts the torque.
    pub fault: u32,
}

#[derive(Clone, Debug)]
pub struct Power {
    state: DriveState,
    /// The state to enter once the motor is at rest and the brake has closed.
    leaving_for: Option<DriveState>,
    /// How long the brake takes to close; `None` without one.
    brake_us: Option<u32>,
    /// How long it has been closing; `None` while it is held open.
    closing_us: Option<u32>,
    /// With no brake to take over, a drive that faults under load holds until it is enabled again.
    holds_load: bool,
    /// How long it takes from "switched on" to "operation enabled", and how long it has been at that.
    pub enabling_us: u32,
    enabling_for_us: Option<u32>,
}

impl Power {
    pub fn new(brake_us: Option<u32>) -> Self {
        Self {
            state: SwitchOnDisabled,
            leaving_for: None,
            brake_us,
            closing_us: brake_us,
            holds_load: false,
            enabling_us: 0,
            enabling_for_us: None,
        }
    }

    pub fn state(&self) -> DriveState {
        self.state
    }

    pub fn has_torque(&self) -> bool {
        self.state.is_powered() || self.holds_load
    }

    /// Whether the drive is enabled and not on its way out.
    pub fn is_operating(&self) -> bool {
        self.state == OperationEnabled && self.leaving_for.is_none()
    }

    pub fn is_enabling(&self) -> bool {
        self.state == SwitchedOn && self.enabling_for_us.is_some()
    }

    pub fn is_brake_closed(&self) -> bool {
        self.closing_us.zip(self.brake_us).is_some_and(|(closing, needed)| closing >= needed)
    }

    /// Changes state at once. A brake opens at once too, but takes its time to close.
    pub fn enter(&mut self, state: DriveState) {
        (self.state, self.leaving_for) = (state, None);
        if state.is_powered() {
            (self.closing_us, self.holds_load) = (None, false);
        } else {
            self.closing_us.get_or_insert(0);
        }
    }

    /// Loses all torque, as a drive that restarts does.
    pub fn restart(&mut self, state: DriveState) {
        self.holds_load = false;
        self.enter(state);
    }

    /// Takes a controlword's command.
    pub fn command(&mut self, goal: Goal, options: StopOptions) {
        let is_enabling = (self.state, goal) == (SwitchedOn, Goal::Enabled);
        self.enabling_for_us = is_enabling.then(|| self.enabling_for_us.unwrap_or(0));
        match (self.state, goal) {
            _ if self.enabling_for_us.is_some_and(|us| us < self.enabling_us) => {}
            (NotReady | FaultReaction | Fault, _) => {}
            (_, Goal::Disabled) => self.enter(SwitchOnDisabled),
            (QuickStopActive, Goal::Enabled) if self.leaving_for.is_none() => self.enter(OperationEnabled),
            (QuickStopActive, _) => {}
            (OperationEnabled, Goal::QuickStop) if options.quick_stop != 0 => {
                self.enter(QuickStopActive);
                self.leaving_for = (options.quick_stop < 5).then_some(SwitchOnDisabled);
            }
            (_, Goal::QuickStop) => self.enter(SwitchOnDisabled),
            (_, Goal::Ready) => self.enter(ReadyToSwitchOn),
            (SwitchOnDisabled, _) => {}
            (OperationEnabled, Goal::SwitchedOn)
                if options.disable_operation != 0 && self.brake_us.is_some() =>
            {
                self.leaving_for = Some(SwitchedOn);
            }
            (_, Goal::SwitchedOn) => self.enter(SwitchedOn),
            (_, Goal::Enabled) => self.enter(OperationEnabled),
        }
    }

    pub fn fail(&mut self, options: StopOptions) {
        if self.state.is_powered() && options.fault != 0 {
            (self.state, self.leaving_for) = (FaultReaction, Some(Fault));
        } else {
            self.enter(Fault);
        }
    }

    pub fn advance(&mut self, dt_us: u32, at_rest: bool) {
        if let Some(closing_us) = &mut self.closing_us {
            *closing_us = closing_us.saturating_add(dt_us);
        }
        if let Some(us) = &mut self.enabling_for_us {
            *us = us.saturating_add(dt_us);
        }
        let Some(next) = self.leaving_for else { return };
        if at_rest {
            self.closing_us.get_or_insert(0);
        }
        if self.is_brake_closed() || (at_rest && self.brake_us.is_none()) {
            self.holds_load = next == Fault && self.brake_us.is_none();
            self.enter(next);
        }
    }
}
