//! The simulated planner as a CANopen master.

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{Command, DriveState, Feedback, Master};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::{Scale, master_settings};

use crate::injector::Label;
use crate::moves::Move;
use crate::routine::{View, Wish};
use crate::score::Mark;
use crate::{Action, Routine, Script};

/// What a planner did in one cycle.
pub struct Turn {
    /// The injection that began.
    pub began: Option<Action>,
    pub(crate) planned: Option<Move>,
    /// The setpoint that it sent for the drives to follow, and whether it was honest.
    pub(crate) issued: Option<(Mark, Label)>,
}

/// A master of the drives of one cell, in the cell's units.
pub(crate) struct CellMaster {
    cell: Cell,
    pub master: Master,
}

impl CellMaster {
    pub fn new(cell: &Cell) -> Self {
        let is_free = |node: &u8| cell.joints.iter().all(|joint| joint.drive.node != *node);
        let own_node = (1..=127).rev().filter(|&node| node != cell.drives.supervisor_node).find(is_free);
        Self {
            cell: cell.clone(),
            master: Master::new(master_settings(cell, own_node.expect("a cell has at most 12 nodes"))),
        }
    }

    /// The arm, which is expected `near` some pose.
    pub fn view(&self, near: Joints) -> View {
        let feedback = || (0..self.cell.joints.len()).map(|j| self.master.axis(j).feedback());
        let all = |test: fn(DriveState) -> bool| {
            feedback().all(|drive| drive.is_some_and(|drive| test(drive.state)))
        };
        let mut measured = near;
        for ((q, joint), feedback) in measured.iter_mut().zip(&self.cell.joints).zip(feedback()) {
            *q = feedback.map_or(*q, |Feedback { position, .. }| joint.drive.position(position, *q));
        }
        View {
            enabled: all(|state| state == DriveState::OperationEnabled),
            unpowered: all(|state| !state.is_powered()),
            fault: feedback().flatten().any(|drive| drive.state == DriveState::Fault),
            measured,
        }
    }

    /// Send `command` to every drive, each with its own target from `q`. Returns those targets.
    pub fn command(&mut self, command: Command, q: &Joints, send: &mut impl FnMut(Frame)) -> Vec<i32> {
        let targets: Vec<i32> =
            self.cell.joints.iter().zip(q).map(|(joint, &q)| joint.drive.counts(q)).collect();
        let commands: Vec<_> = targets.iter().map(|&target| Command { target, ..command }).collect();
        _ = self.master.cycle(&commands, send);
        targets
    }
}

/// Boots and enables the drives, and sends them its routine's setpoints.
pub struct Planner {
    /// Its job and its script.
    pub routine: Routine,
    drives: CellMaster,
    delayed: Vec<Frame>,
}

impl Planner {
    /// A planner for `cell` that follows `script`, with its choices drawn from `seed`.
    pub fn new(cell: &Cell, script: &Script, seed: u64) -> Self {
        let on_the_bus = Script { network: None, ..script.clone() };
        Self {
            routine: Routine::new(cell, &on_the_bus, seed),
            drives: CellMaster::new(cell),
            delayed: Vec::new(),
        }
    }

    /// Whether the drives report a fault, as they do when the supervisor has shut the arm down.
    pub fn sees_fault(&self) -> bool {
        self.drives.view(self.routine.pose()).fault
    }

    /// Take in a frame from its bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        self.drives.master.handle_frame(frame, send);
    }

    /// Send one cycle's frames.
    pub fn cycle(&mut self, send: &mut impl FnMut(Frame)) -> Turn {
        let view = self.drives.view(self.routine.pose());
        let Wish { began, planned, goal, halt, q, label, silent, delayed, .. } = self.routine.cycle(view);
        let command = Command { goal, target: 0, reset_fault: view.fault, halt };
        let targets =
            (!silent).then(|| self.drives.command(command, &q, &mut |frame| self.delayed.push(frame)));
        if !delayed {
            self.delayed.drain(..).for_each(send);
        }
        Turn { began, planned, issued: targets.map(Mark::Targets).zip(label) }
    }
}
