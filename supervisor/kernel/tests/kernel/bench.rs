//! A kernel on a test bench: with drives that do at once what they are told, and whose reports a test may alter.

use armwarden_dynamics::{Impedances, Joints, MAX_JOINTS, Motion, Motions, bounded, per_joint};
use armwarden_kernel::{
    Command, Conditions, DriveMode, DriveState, Fault, Feedback, IndexSet, InputFunction, Inputs, Kernel,
    Loads, Power, PowerCommand, Proposal, ProtectiveStop, RecoveryAllowance, SafetyInput, Setpoint, Settings,
    Sighting, StopStart, VerifiedStop, Vibration, Violation,
};

use crate::arms::{joints, motions};

/// The channels of a safety input.
pub type Channels = Option<[bool; 2]>;
pub const HIGH: Channels = Some([true; 2]);
pub const LOW: Channels = Some([false; 2]);
pub const SPLIT: Channels = Some([true, false]);
pub const STALE: Channels = None;

/// A door, whose stop lasts until a restart.
pub const DOOR: InputFunction = InputFunction::ProtectiveStop { restarts_itself: false };

/// An input whose channels may differ for three cycles.
pub fn input(function: InputFunction) -> SafetyInput {
    SafetyInput { function: Some(function), discrepancy_time: 0.03, ..SafetyInput::default() }
}

#[derive(Clone)]
pub struct Bench {
    pub settings: Settings,
    pub kernel: Kernel,
    /// For the next step. The missed cycles, the reset, the release and the restart count for that one alone.
    pub inputs: Inputs,
    /// For every step.
    pub proposal: Proposal,
}

impl Bench {
    /// At `pose`, with every drive disabled and asked to enable.
    pub fn unpowered(settings: Settings, pose: &[f64]) -> Self {
        let report = |&position| Some(Feedback { position, ..Feedback::default() });
        let feedback = per_joint(joints(pose).iter().take(settings.joints.len()).map(report));
        let inputs = Inputs { feedback, crash_is_remembered: true, ..Inputs::default() };
        let proposal = Proposal { enable: [true; MAX_JOINTS], ..Proposal::default() };
        Self { settings, kernel: Kernel::default(), inputs, proposal }
    }

    /// Enabled at `pose`, and confirmed to stand.
    pub fn standing(settings: Settings, pose: &[f64]) -> Self {
        let mut bench = Self::unpowered(settings, pose);
        bench.run(7);
        assert!(bench.kernel.is_ready() && bench.kernel.has_stopped());
        bench
    }

    /// In this motion, which it has come to at steady accelerations.
    pub fn moving(settings: Settings, motion: &[[f64; 3]]) -> Self {
        let (motion, dt) = (motions(motion), settings.cycle);
        let before = |cycles: i32| motion.map(|it| it.after(-f64::from(cycles) * dt, 0.0));
        let poses: Vec<Joints> = (0..100).rev().map(|cycles| before(cycles).map(|it| it.q)).collect();
        let mut command = Impedances::default();
        for (command, weight) in command.iter_mut().zip(settings.workspace.model.gravity(&poses[99])) {
            command.effort = weight;
        }
        let mut bench =
            Self { kernel: Kernel::resume(&settings, &poses, command), ..Self::unpowered(settings, &[]) };
        bench.inputs.feedback.iter_mut().flatten().for_each(|it| it.state = DriveState::Enabled);
        bench.follow(&before(1));
        assert_eq!(bench.kernel.latch(), None);
        bench
    }

    /// With these safety inputs and their channels, after one cycle in which the operator has restarted it.
    pub fn wired(mut self, inputs: &[(SafetyInput, Channels)]) -> Self {
        for (number, &(input, channels)) in inputs.iter().enumerate() {
            self.settings.safeguards.inputs.push(input);
            self.inputs.channels[number] = channels;
        }
        self.inputs.operator.restart = true;
        _ = if self.kernel.is_moving() { self.go_on() } else { self.step() };
        self
    }

    /// One cycle with no setpoint for each of these `channels` of an input. Gives the protective stop after the last.
    pub fn signal(&mut self, input: usize, channels: &[Channels]) -> Option<ProtectiveStop> {
        for &channels in channels {
            self.inputs.channels[input] = channels;
            self.step();
        }
        self.protective_stop()
    }

    pub fn protective_stop(&self) -> Option<ProtectiveStop> {
        self.kernel.safeguards().stop
    }

    /// One cycle with the operator's restart. Gives the protective stop that is left.
    pub fn restart(&mut self) -> Option<ProtectiveStop> {
        self.inputs.operator.restart = true;
        self.step();
        self.protective_stop()
    }

    /// One cycle of a planner whose slide is in this `motion`, and goes for an `acceleration` at a jerk of 20.
    pub fn accelerate(&mut self, motion: &mut Motion, acceleration: f64) -> Command {
        let dt = self.settings.cycle;
        *motion = motion.after(dt, bounded((acceleration - motion.a) / dt, 20.0));
        self.go_to(joints(&[motion.q]))
    }

    /// What drive `j` will report in the next step.
    pub fn report(&mut self, j: usize) -> &mut Feedback {
        self.inputs.feedback[j].as_mut().unwrap()
    }

    /// One cycle with no setpoint.
    pub fn step(&mut self) -> Command {
        self.propose(None)
    }

    pub fn run(&mut self, cycles: u32) {
        (0..cycles).for_each(|_| _ = self.step());
    }

    /// One cycle with no setpoint. Gives what the first two drives are to do with their power.
    pub fn powers(&mut self) -> [PowerCommand; 2] {
        let axes = self.step().axes;
        [axes[0].power, axes[1].power]
    }

    /// Where the arm would be after another cycle of the motion that it was sent.
    pub fn onward(&self) -> Joints {
        self.kernel.sent().map(|it| it.after(self.settings.cycle, 0.0).q)
    }

    /// One cycle in which it is asked to go there.
    pub fn go_on(&mut self) -> Command {
        self.go_to(self.onward())
    }

    pub fn go_to(&mut self, q: Joints) -> Command {
        self.propose(Some(Setpoint::Position { q, feed_forward: None }))
    }

    pub fn propose(&mut self, setpoint: Option<Setpoint>) -> Command {
        let before = *self.kernel.sent();
        let proposal = Proposal { setpoint, ..self.proposal };
        let command = self.kernel.step(&self.settings, &self.inputs, |_| proposal);
        (self.inputs.missed, self.inputs.operator.reset, self.inputs.operator.release) = (0, false, false);
        self.inputs.operator.restart = false;
        if command.polls {
            return command;
        }
        for (report, axis) in self.inputs.feedback.iter_mut().flatten().zip(command.axes) {
            report.mode = if axis.homing.is_some() { DriveMode::Homing } else { DriveMode::Commanded };
            report.state = match (axis.power, report.state) {
                (PowerCommand::Enable, _) => DriveState::Enabled,
                (PowerCommand::QuickStop, DriveState::Enabled) => DriveState::QuickStop,
                (PowerCommand::CloseBrake | PowerCommand::CutTorque, _) => DriveState::Disabled,
                (_, state) => state,
            };
        }
        self.follow(&before);
        command
    }

    /// Each enabled drive reports just what its lag should have it at, or where torques move it, its motion `before`.
    fn follow(&mut self, before: &Motions) {
        let lagged = self.kernel.predicted();
        for (j, report) in self.inputs.feedback.iter_mut().flatten().enumerate() {
            if report.state == DriveState::Enabled && self.kernel.power()[j] == Power::On {
                report.position = if self.settings.mode.is_compliant() { before[j].q } else { lagged[j] };
                report.speed = before[j].v;
            }
        }
    }

    /// How often `cycle` has to be run until it says yes.
    pub fn count(&mut self, mut cycle: impl FnMut(&mut Self) -> bool) -> u32 {
        (1..400).find(|_| cycle(self)).expect("it never happens")
    }

    /// What a copy of it has latched for, after a `change` and one cycle of going on.
    pub fn fault_after(&self, change: impl FnOnce(&mut Self)) -> Result<(), Fault> {
        let mut bench = self.clone();
        change(&mut bench);
        bench.go_on();
        bench.kernel.latch().map_or(Ok(()), Err)
    }
}

/// The verification of stops, with no kernel around it.
pub struct Verifier {
    pub settings: Settings,
    pub allowance: RecoveryAllowance,
    pub vibration: Vibration,
    pub loads: Loads,
    pub reduced: bool,
    pub zones: IndexSet,
    pub sighting: Option<Sighting>,
    /// Of every joint: see [`StopStart`].
    pub uncertainty: f64,
    pub run_on: f64,
}

impl Verifier {
    /// With exact accelerations, and drives that do not run on.
    pub fn new(settings: Settings) -> Self {
        let (allowance, vibration, loads) =
            (RecoveryAllowance::none(&settings), Vibration::default(), Loads::default());
        Self {
            settings,
            allowance,
            vibration,
            loads,
            reduced: false,
            zones: IndexSet::default(),
            sighting: None,
            uncertainty: 0.0,
            run_on: 0.0,
        }
    }

    pub fn verify(&self, motion: &[[f64; 3]]) -> Result<VerifiedStop, Violation> {
        let Self { allowance, vibration, loads, reduced, zones, sighting, .. } = self;
        let conditions = Conditions {
            allowance,
            vibration,
            loads: *loads,
            reduced: *reduced,
            zones: *zones,
            sighting: sighting.as_ref(),
        };
        let (uncertainty, run_on) = ([self.uncertainty; MAX_JOINTS], [self.run_on; MAX_JOINTS]);
        VerifiedStop::verify(
            &self.settings,
            &conditions,
            &StopStart { motion: motions(motion), uncertainty, run_on },
        )
    }
}
