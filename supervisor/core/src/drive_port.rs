//! The drives' side: their reports become the kernel's feedback, and its commands become frames.

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{Command, DriveState, Feedback, Goal, Master, MasterEvent};
use armwarden_dynamics::{Joints, MAX_JOINTS, per_joint};
use armwarden_kernel::{self as kernel, DriveMode, Kernel, Power, PowerCommand, SensorFaults};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::delay::DelayLine;
use crate::model_check::Diagnosis;
use crate::safety_io::SafetyIo;
use crate::settings::{Joint, Targets};
use crate::{CellSettings, Measured, Rules};

/// For this many cycles after a reset, reports from before it may still come.
const REPORTS_UNDER_WAY: u32 = 4;

/// Our own master of the drives, and what it last heard of each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DrivePort {
    pub master: Master,
    /// None for a drive that is not reporting.
    pub measured: [Option<Measured>; MAX_JOINTS],
    /// Some drive's last report was late, or came along with a late one.
    pub is_uneven: bool,
    /// The signals that the model check has found to be wrong, and the cycles until a reset has cleared those.
    pub sensor_faults: [SensorFaults; MAX_JOINTS],
    cleared_in: u32,
    pub delay_line: DelayLine,
    pub io: SafetyIo,
}

impl DrivePort {
    pub fn new(cell: &CellSettings) -> Self {
        let (measured, is_uneven, sensor_faults, cleared_in) = Default::default();
        let (master, delay_line) = (Master::new(&cell.bus_settings()), DelayLine::new(cell));
        Self { master, measured, is_uneven, sensor_faults, cleared_in, delay_line, io: SafetyIo::new(cell) }
    }

    /// Takes a frame from the drives' bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> Option<MasterEvent> {
        let is_foreign = self.io.handle_frame(frame, send);
        self.master
            .handle_frame(frame, send)
            .or(is_foreign.then_some(MasterEvent::ForeignCommand { id: frame.id }))
    }

    /// Take in this cycle's reports. A counter that has wrapped is read on the turn that is `near` some pose.
    pub fn feedback(
        &mut self,
        cell: &CellSettings,
        rules: &Rules,
        near: &Joints,
    ) -> [Option<kernel::Feedback>; MAX_JOINTS] {
        if self.cleared_in == 1 {
            self.sensor_faults = Default::default();
        }
        (self.cleared_in, self.is_uneven) = (self.cleared_in.saturating_sub(1), false);
        let timeout = rules.cycles(cell.drives.feedback_timeout);
        per_joint(izip!(0.., &cell.joints, &mut self.measured, near).map(|(j, joint, measured, &near)| {
            let report = self.master.report(j);
            let latest = report.feedback.map(|feedback| measure(joint, &feedback, near));
            self.is_uneven |= !report.is_in_step();
            *measured = latest.filter(|_| report.age <= timeout);
            let (feedback, Measured { position, speed, .. }) = report.feedback.zip(latest)?;
            let (state, mode) = (power_stage(feedback.state), mode(cell, &feedback));
            Some(kernel::Feedback { state, mode, position, speed, age: report.age })
        }))
    }

    /// Send the kernel's `command`. `wanted` only chooses between the states in which a drive has no torque.
    pub fn send(
        &mut self,
        cell: &CellSettings,
        command: &kernel::Command,
        wanted: &[Goal],
        send: &mut impl FnMut(Frame),
    ) -> (Targets, Option<MasterEvent>) {
        if command.polls {
            self.master.poll(send);
            self.delay_line.interrupt();
            return Default::default();
        }
        let mut commands =
            per_joint(izip!(&cell.joints, &command.axes, wanted).map(|(joint, axis, &wanted)| Command {
                goal: match (axis.power, wanted) {
                    (PowerCommand::Enable, _) => Goal::Enabled,
                    (PowerCommand::QuickStop, _) => Goal::QuickStop,
                    (PowerCommand::CloseBrake, _) | (PowerCommand::Off, Goal::Enabled | Goal::SwitchedOn) => {
                        Goal::SwitchedOn
                    }
                    (PowerCommand::Off, Goal::Ready) => Goal::Ready,
                    (PowerCommand::Off | PowerCommand::CutTorque, _) => Goal::Disabled,
                },
                target: joint.drive.encode(&axis.target),
                reset_fault: axis.reset_fault,
                homing: axis.homing,
                cut_torque: axis.power == PowerCommand::CutTorque,
                halt: false,
            }));
        let targets = commands.map(|command| command.target);
        let is_enabled =
            |j: usize| self.measured[j].is_none_or(|it| it.state == DriveState::OperationEnabled);
        let pace = |j: usize| {
            let counts = cell
                .joints
                .get(j)
                .zip(self.measured[j])
                .map(|(joint, it)| it.speed * joint.drive.counts_per_unit);
            counts.unwrap_or(0.0) * cell.cycle.as_secs_f64()
        };
        self.delay_line.apply(&mut commands, is_enabled, pace);
        let event = self.master.cycle(&commands, send);
        self.io.cycle(cell, command.outputs, send);
        (targets, event)
    }

    /// Until the next reset, rely on none of the signals that `diagnosis` names.
    pub fn distrust(&mut self, diagnosis: &Diagnosis) {
        self.cleared_in = 0;
        for (j, faults) in self.sensor_faults.iter_mut().enumerate() {
            faults.position |= diagnosis.position.has(j);
            faults.speed |= diagnosis.speed.has(j);
        }
    }

    /// The operator has reset the latch.
    pub fn reset(&mut self) {
        self.cleared_in = REPORTS_UNDER_WAY;
    }

    /// The feedback that the planner is shown. A joint that we keep holding for want of a brake is
    /// shown in the state that was asked for, or a stock master would wait for ever.
    pub fn feedback_for_planner(
        &self,
        cell: &CellSettings,
        kernel: &Kernel,
        wanted: &[Goal],
    ) -> ArrayVec<Option<Feedback>, MAX_JOINTS> {
        let rests = kernel.sent().iter().all(|motion| motion.v == 0.0);
        let shown = izip!(0.., &cell.joints, self.measured, kernel.power(), wanted).map(
            |(j, joint, measured, power, wanted)| {
                let feedback = measured.and(self.master.report(j).feedback)?;
                let is_kept_holding = power == Power::On && joint.drive.brake_time.is_none() && rests;
                let state = match wanted {
                    Goal::SwitchedOn if is_kept_holding => DriveState::SwitchedOn,
                    Goal::Ready if is_kept_holding => DriveState::ReadyToSwitchOn,
                    Goal::Disabled | Goal::QuickStop if is_kept_holding => DriveState::SwitchOnDisabled,
                    _ => feedback.state,
                };
                Some(Feedback { state, ..feedback })
            },
        );
        shown.collect()
    }
}

pub(crate) fn measure(joint: &Joint, feedback: &Feedback, near: f64) -> Measured {
    Measured {
        state: feedback.state,
        position: joint.drive.position(feedback.position, near),
        speed: joint.drive.speed(feedback.velocity),
        effort: joint.drive.effort(feedback.torque),
    }
}

fn power_stage(state: DriveState) -> kernel::DriveState {
    match state {
        DriveState::OperationEnabled => kernel::DriveState::Enabled,
        DriveState::QuickStopActive => kernel::DriveState::QuickStop,
        DriveState::FaultReaction => kernel::DriveState::FaultReaction,
        DriveState::Fault => kernel::DriveState::Fault,
        _ => kernel::DriveState::Disabled,
    }
}

fn mode(cell: &CellSettings, feedback: &Feedback) -> DriveMode {
    match feedback.mode == cell.drives.mode.code() {
        true => DriveMode::Commanded,
        false if feedback.is_in_homing_mode() => DriveMode::Homing,
        false => DriveMode::Other,
    }
}
