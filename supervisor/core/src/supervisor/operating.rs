//! The local operator's orders.

use std::time::Duration;

use armwarden_canbridge::family::Goal;

use super::turn::Turn;
use crate::{Cause, Event, Mode, Order};

/// The longest that maintenance is granted for at a time.
pub const LONGEST_MAINTENANCE: Duration = Duration::from_secs(30 * 60);

impl Turn<'_> {
    /// An order that does not suit the present mode is ignored, and the status shows that.
    pub(super) fn obey(&mut self, order: Order) {
        let mode = self.state.mode(self.cell);
        match order {
            Order::Stop => self.shut_down(Cause::Operator),
            Order::Reset if mode == Mode::Latched && !self.state.exiting => self.reset(),
            Order::Acknowledge => self.emit(Event::Acknowledged),
            Order::Reduce(reduced) => {
                self.state.reduced = reduced;
                self.emit(Event::Reduced(reduced));
            }
            Order::Maintain(Duration::ZERO) if mode == Mode::Maintenance => {
                self.shut_down(Cause::MaintenanceOver)
            }
            Order::Maintain(time) if !time.is_zero() && matches!(mode, Mode::Idle | Mode::Maintenance) => {
                let time = time.min(LONGEST_MAINTENANCE);
                self.state.maintenance = Some(self.now.saturating_add(time));
                self.state.planner.gateway.set_maintenance(true);
                self.emit(Event::Maintenance(time));
            }
            Order::Release
                if self.state.is_parked(self.cell) || matches!(mode, Mode::Idle | Mode::Maintenance) =>
            {
                if !self.state.wanted(self.cell).contains(&Goal::Enabled) {
                    self.state.drives.let_go();
                    self.emit(Event::Released);
                }
            }
            Order::Exit => {
                self.state.exiting = true;
                self.dismiss_planner();
            }
            Order::Reset | Order::Maintain(_) | Order::Release => {}
        }
    }

    fn reset(&mut self) {
        let state = &mut *self.state;
        // Whatever the planner was allowed to change is checked again before anything is enabled.
        if std::mem::take(&mut state.was_maintained) {
            state.drives.master.verify_again();
        }
        (state.latch, state.run, state.check) = (None, 0, Default::default());
        state.planner.gateway.allow_recovery();
        state.guard.forgive();
        state.network.forgive();
        state.drives.reset_faults(self.rules);
        self.emit(Event::Reset);
    }
}
