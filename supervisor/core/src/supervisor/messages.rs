//! A network planner's messages about the motion: setpoints, targets and trajectories.

use armwarden_kernel::Kernel;

use super::follow::Follower;
use crate::network::{Message, Refusal};
use crate::settings::PlannerInput;
use crate::targets::Target;
use crate::{CellSettings, Rules, Verdict};

impl Follower {
    /// Take in such a `message`, while the drives are `following` this planner or not. Gives any verdict on it.
    pub fn take_motion(
        &mut self,
        cell: &CellSettings,
        rules: &Rules,
        kernel: &Kernel,
        following: bool,
        message: &Message,
    ) -> Result<Option<Verdict>, Refusal> {
        let (takes_targets, trajectory) =
            (cell.planner.input == PlannerInput::Targets, &mut self.network.trajectory);
        let rests = rules
            .kernel
            .joints
            .iter()
            .zip(kernel.sent())
            .all(|(joint, it)| it.v.abs() <= joint.creep_speed());
        match *message {
            Message::Setpoint(_) if !following => return Err(Refusal::NotRunning),
            Message::Setpoint(ref target) if takes_targets => {
                self.network
                    .admit_target(cell, rules, target)
                    .inspect_err(|_| self.targets.discard_staged())?;
                return Ok(Some(self.judge_target(cell, rules, Target { t: target.t, q: target.q })));
            }
            Message::Setpoint(ref setpoint) => {
                return self.network.receive(cell, rules, &mut self.path, setpoint).map(Some);
            }
            Message::FutureTarget { t, q } if takes_targets && following => {
                self.targets.stage(Target { t, q })
            }
            Message::Trajectory(header) => {
                let was_active = trajectory.is_active();
                // Even one that is refused is shown, as aborted, so that its feeder learns of that.
                trajectory.begin(header);
                let refusal = [
                    (!cell.planner.trajectories, Refusal::Kind),
                    (!following || self.network.is_finishing(), Refusal::NotRunning),
                    (was_active || !rests || self.network.is_streaming(), Refusal::Busy),
                ];
                if let Some((_, refusal)) = refusal.into_iter().find(|(applies, _)| *applies) {
                    self.network.trajectory.abort();
                    return Err(refusal);
                }
                self.start(cell, rules, kernel);
                return Ok(Some(self.path.count_alone(rules, None)));
            }
            Message::ControlPoint(point) => trajectory.push(point),
            // At rest a planner may try again, since nothing has moved.
            Message::Rejected(violation) if following && (trajectory.is_moving() || !rests) => {
                return Ok(Some(self.path.count_alone(rules, Some(violation))));
            }
            Message::Pause(is_paused) => self.network.is_paused = is_paused,
            Message::Replace => trajectory.cancel(),
            Message::Cancel => {
                self.network.cancel();
                self.targets.cancel();
            }
            Message::Override(share) if (0.0..=1.0).contains(&share) => self.overrides.set_planner(share),
            Message::Override(_) => return Err(Refusal::Malformed),
            _ => {}
        }
        Ok(None)
    }
}
