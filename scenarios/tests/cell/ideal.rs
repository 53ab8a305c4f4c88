//! The setpoint path and the kernel, on drives that are wherever they were last sent.

use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_kernel::{DriveMode, DriveState, Feedback, Inputs, Kernel, Proposal};
use armwarden_supervisor::{Rules, SetpointPath, Verdict};

pub struct IdealCell {
    rules: Rules,
    path: SetpointPath,
    pub kernel: Kernel,
}

impl IdealCell {
    pub fn enabled_at(cell: &Cell, pose: &Joints) -> Self {
        let mut ideal =
            Self { rules: Rules::new(cell), path: SetpointPath::default(), kernel: Kernel::default() };
        (0..2).for_each(|_| ideal.step(*pose, false));
        assert!(ideal.kernel.is_ready());
        ideal.path.start_at(&ideal.rules, pose);
        ideal
    }

    pub fn judge(&mut self, q: Joints) -> Verdict {
        self.path.judge_positions(&self.rules, q)
    }

    /// One cycle with the planner, whatever the verdicts were.
    pub fn follow(&mut self) {
        self.step(self.kernel.predicted(), true);
    }

    pub fn brake(&mut self) {
        self.step(self.kernel.predicted(), false);
    }

    pub fn sent(&self) -> Joints {
        self.kernel.sent().map(|motion| motion.q)
    }

    fn step(&mut self, measured: Joints, follows: bool) {
        let Self { rules, path, kernel } = self;
        let report = |position| {
            Some(Feedback {
                state: DriveState::Enabled,
                mode: DriveMode::Commanded,
                position,
                speed: 0.0,
                age: 0,
            })
        };
        let (inputs, mut setpoint) = (Inputs { feedback: measured.map(report), ..Inputs::default() }, None);
        let command = kernel.step(&rules.kernel, &inputs, |kernel| {
            setpoint = follows.then(|| path.follow_positions(rules, kernel, None)).flatten();
            Proposal { setpoint, enable: [true; MAX_JOINTS], ..Proposal::default() }
        });
        path.sent(rules, kernel, setpoint.as_ref(), command.refusal);
        assert_eq!(kernel.latch(), None);
    }
}
