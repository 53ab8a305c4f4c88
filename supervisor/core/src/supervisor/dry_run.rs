//! The core's own following and the kernel, on drives that are exactly where their lag has them. It is for `verify`.

use std::time::Duration;

use armwarden_dynamics::{Joints, MAX_JOINTS, Motion, per_joint};
use armwarden_kernel::{DriveMode, DriveState, Feedback, Inputs, Kernel, Proposal, Setpoint};

use super::Mode;
use super::follow::Follower;
use crate::network::{Message, Refusal};
use crate::path::Context;
use crate::settings::PlannerInput;
use crate::trajectory::View;
use crate::{CellSettings, Rules, Verdict};

/// An arm that is enabled for one planner. It does not shut down, whatever the verdicts.
pub struct DryRun<'a> {
    cell: &'a CellSettings,
    rules: Rules,
    kernel: Box<Kernel>,
    follower: Box<Follower>,
    /// Where the arm stands until the kernel has taken it over.
    start: Joints,
}

impl<'a> DryRun<'a> {
    /// At rest at `pose`, for a network planner with this `period`, or else for a master on the bus.
    pub fn new(cell: &'a CellSettings, pose: &Joints, period: Option<Duration>) -> Result<Self, Refusal> {
        let (rules, follower) =
            (Rules::new(&cell.without_safeguards()), Box::new(Follower::new(cell, false)));
        let mut run = Self { cell, rules, kernel: Box::default(), follower, start: *pose };
        period.map_or(Ok(()), |period| run.follower.network.enable(period))?;
        run.follower.adapt(cell, &mut run.rules);
        (0..2).for_each(|_| run.cycle(false));
        run.follower.start(cell, &run.rules, &run.kernel);
        Ok(run)
    }

    /// The rules that it goes by.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// A network planner's message about the motion.
    pub fn take(&mut self, message: &Message) -> Result<Option<Verdict>, Refusal> {
        let verdict = self.follower.take_motion(self.cell, &self.rules, &self.kernel, true, message);
        self.follower.adapt(self.cell, &mut self.rules);
        verdict
    }

    /// A master's setpoint for the next cycle.
    pub fn take_positions(&mut self, q: Joints) -> Verdict {
        self.follower.path.judge_positions(&self.rules, q)
    }

    /// The seconds by which a network planner's setpoints are played after their time.
    pub fn delay(&self) -> f64 {
        let is_timed = self.cell.planner.input == PlannerInput::Setpoints
            && self.follower.network.trajectory.progress.is_none();
        self.follower.network.period().filter(|_| is_timed).map_or(0.0, |_| self.follower.network.delay())
    }

    /// What a feeder would see of it.
    pub fn view(&self) -> View {
        View {
            follows: self.kernel.is_ready(),
            sent: self.kernel.sent().map(|motion| motion.q),
            loads: self.rules.loads,
            trajectory: self.follower.network.trajectory.progress,
        }
    }

    /// A network planner's proposal for one cycle, which is not put to the kernel. It is for benchmarks.
    pub fn propose(&mut self) -> Option<Setpoint> {
        let context = Context { cell: self.cell, rules: &self.rules, observer: self.kernel.observer() };
        self.follower.step(context, &self.kernel, Mode::Running, Duration::ZERO).setpoint
    }

    /// Go one cycle, in which the arm `follows` the planner, or else brakes.
    pub fn cycle(&mut self, follows: bool) {
        let Self { cell, rules, kernel, follower, start } = self;
        let positions = if kernel.is_ready() { kernel.predicted() } else { *start };
        let report = |(position, sent): (f64, &Motion)| {
            Some(Feedback {
                state: DriveState::Enabled,
                mode: DriveMode::Commanded,
                position,
                speed: sent.v,
                age: 0,
            })
        };
        let feedback = per_joint(positions.into_iter().zip(kernel.sent()).map(report));
        let mut setpoint = None;
        let command = kernel.step(&rules.kernel, &Inputs { feedback, ..Inputs::default() }, |kernel| {
            let context = Context { cell, rules, observer: kernel.observer() };
            setpoint = match follower.network.period() {
                _ if !follows => None,
                Some(_) => follower.step(context, kernel, Mode::Running, Duration::ZERO).setpoint,
                None => follower.path.follow_positions(rules, kernel, None),
            };
            Proposal { setpoint, enable: [true; MAX_JOINTS], ..Proposal::default() }
        });
        follower.path.sent(rules, kernel, setpoint.as_ref(), command.refusal);
    }
}
