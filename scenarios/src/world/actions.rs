//! What a script does to the host, the arm, the floor or the operator.

use armwarden_supervisor::{Cause, Input, Order};
use rand::RngExt;

use super::{Delivery, World};
use crate::Action;
use crate::planner::injector::log_uniform;

/// The seconds for which a cell without a standby is left to its drives after a crash.
const RESTART_TIME: f64 = 3.0;

impl World {
    /// Have the host, the arm or the operator do what an `action` asks of them.
    pub fn act(&mut self, action: &Action) {
        let (underway, cycle) = (&mut self.underway, self.cell.cycle.as_secs_f64());
        let cycles = |seconds: f64| (seconds / cycle).round() as u32;
        let mut any_joint = || self.planner.routine_mut().injector.any_joint(&self.cell);
        match *action {
            Action::EmergencyStop {} => {
                self.plant
                    .emergency_stop(any_joint(), &mut |frame| underway.push_back(Delivery::FromPlant(frame)));
            }
            Action::LostFeedback {} => self.plant.mute(any_joint()),
            Action::Stall { .. } | Action::Suspend { .. } | Action::Crash {} if self.supervisor.is_none() => {
            }
            Action::Suspend { seconds } if self.cell.drives.standby => {
                self.host.suspend(&self.cell, Some(cycles(seconds).max(1)), &mut self.faults);
            }
            Action::Stall { seconds } | Action::Suspend { seconds } => self.host.stall(cycles(seconds)),
            Action::Crash {} => {
                match self.cell.drives.standby {
                    true => self.host.suspend(&self.cell, None, &mut self.faults),
                    false => self.host.stall(cycles(RESTART_TIME)),
                }
                self.scorer.shut_down(self.now, Cause::Crash.name());
            }
            Action::CableBreak {} => {
                let joints = self.cell.joints.len();
                let (frames, drives) =
                    (self.faults.random_range(0..=joints), self.faults.random_range(0..=joints));
                self.ring.iter_mut().for_each(|ring| ring.break_after(frames as u32, drives));
            }
            Action::Delay { .. } if self.site.as_ref().is_some_and(|site| site.is_besieged(self.now)) => {
                self.scorer.allow_stop();
            }
            Action::Runaway { speed, hertz } => {
                let joint = any_joint();
                let share =
                    log_uniform(speed, &mut self.faults) * if self.faults.random() { 1.0 } else { -1.0 };
                self.plant.run_away(joint, share * self.cell.joints[joint].job.speed, hertz);
            }
            Action::Reduce {} => self.order(Order::Reduce(true)),
            Action::Override { percent } => self.order(Order::Override(percent)),
            Action::Stop {} => underway.push_back(Delivery::ToCore(Input::Operator(Order::Stop))),
            Action::Reset {} => {
                self.plant.repair();
                underway.push_back(Delivery::ToCore(Input::Operator(Order::Reset)));
            }
            _ if action.is_the_floors() => {
                self.floor.iter_mut().for_each(|floor| floor.act(&self.cell, &mut self.plant, action));
                if *action == (Action::Restart {}) {
                    self.order(Order::Restart);
                }
            }
            _ if action.is_fault() => self.plant.suffer(action, &mut self.faults),
            _ => self.site.iter_mut().for_each(|site| site.launch(self.now, action)),
        }
    }
}
