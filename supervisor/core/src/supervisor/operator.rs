//! The local operator's orders.

use std::time::Duration;

use armwarden_canbridge::family::Goal;

use super::{Mode, Outbox, Supervisor, Trigger};
use crate::{Cause, Event, Order};

/// The longest that maintenance is granted for at a time.
pub const LONGEST_MAINTENANCE: Duration = Duration::from_secs(30 * 60);

impl Supervisor {
    /// An order that does not suit the present mode is ignored, and the status shows that.
    pub(super) fn obey(&mut self, order: Order, out: &mut Outbox) {
        match order {
            Order::Stop => self.shut_down(Cause::Operator, out),
            Order::Reset => self.reset(out),
            Order::Acknowledge => out.event(Event::Acknowledged),
            Order::Reduce(reduced) => {
                self.variables.operator.reduced = reduced;
                out.event(Event::Reduced(reduced));
            }
            Order::Override(percent) => {
                self.variables.follower.overrides.set_operator(&self.rules, percent);
                out.event(Event::Override(self.variables.follower.overrides.operator));
            }
            Order::Maintain(Duration::ZERO) if self.mode() == Mode::Maintenance => {
                self.shut_down(Cause::MaintenanceOver, out);
            }
            Order::Maintain(Duration::ZERO) => {}
            Order::Maintain(time) => self.grant_maintenance(time.min(LONGEST_MAINTENANCE), out),
            Order::Release => self.release(out),
            Order::Restart => {
                self.variables.operator.restart = true;
                out.event(Event::Restart);
            }
            Order::Exit => {
                self.variables.is_exiting = true;
                self.dismiss_planner(out);
            }
        }
    }

    fn reset(&mut self, out: &mut Outbox) {
        let variables = &mut self.variables;
        if variables.is_exiting || !variables.mode.fire(Trigger::Reset) {
            return;
        }
        // Whatever the planner was allowed to change is checked again before anything is enabled.
        if std::mem::take(&mut variables.was_maintained) {
            variables.drives.master.verify_again();
        }
        (variables.cause, variables.model_check, variables.operator.reset) = (None, Default::default(), true);
        variables.is_interrupted = false;
        variables.follower.bus.gateway.allow_recovery();
        variables.follower.path.reset();
        variables.drives.reset();
        out.event(Event::Reset);
    }

    fn grant_maintenance(&mut self, time: Duration, out: &mut Outbox) {
        let variables = &mut self.variables;
        if !variables.is_exiting && variables.mode.fire(Trigger::Maintain) {
            (variables.maintenance_ends, variables.was_maintained) = (out.now.saturating_add(time), true);
            variables.follower.bus.gateway.set_maintenance(true);
            out.event(Event::Maintenance(time));
        }
    }

    fn release(&mut self, out: &mut Outbox) {
        let rests = matches!(self.mode(), Mode::Idle | Mode::Maintenance | Mode::Latched);
        if rests && !self.wanted().contains(&Goal::Enabled) {
            self.variables.operator.release = true;
            out.event(Event::Released);
        }
    }
}
