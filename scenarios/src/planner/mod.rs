//! The simulated planner as a master on a CAN bus.

pub(crate) mod adversary;
mod clearance;
pub(crate) mod collision_course;
pub(crate) mod controller;
pub(crate) mod injector;
pub(crate) mod job;
pub(crate) mod legality;
pub(crate) mod moves;
pub(crate) mod network;
pub(crate) mod pump;
pub(crate) mod routine;
mod speed_limits;
pub(crate) mod spline;
pub(crate) mod stations;
pub(crate) mod uploader;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{Command, DriveState, Feedback, Master, Settings, Target};
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, Motions};

use crate::planner::controller::Controller;
use crate::planner::injector::Label;
use crate::planner::moves::Move;
use crate::planner::routine::{Intent, View};
use crate::score::Mark;
use crate::{Action, Routine, Script};

/// What a planner did in one cycle.
pub struct PlannerCycle {
    /// The injection that began.
    pub began: Option<Action>,
    pub(crate) planned: Option<Move>,
    /// The setpoint that it sent for the drives to follow, and whether it was honest.
    pub(crate) issued: Option<(Mark, Label)>,
}

/// A master of the drives of one cell, in the cell's units.
pub struct CellMaster {
    cell: Cell,
    /// It takes the frames from the bus.
    pub master: Master,
    controller: Controller,
}

impl CellMaster {
    /// `supervised` says that a supervisor stands between it and the drives, and delays both ways.
    pub fn new(cell: &Cell, supervised: bool) -> Self {
        let is_free = |node: &u8| cell.joints.iter().all(|joint| joint.drive.node != *node);
        let own_node = (1..=127).rev().filter(|&node| node != cell.drives.supervisor_node).find(is_free);
        let settings =
            Settings { own_node: own_node.expect("a cell has at most 12 nodes"), ..cell.bus_settings() };
        Self {
            cell: cell.clone(),
            master: Master::new(&settings),
            controller: Controller::new(cell, supervised),
        }
    }

    /// The arm, which is expected `near` some pose.
    pub fn view(&self, near: Joints) -> View {
        let feedback = || (0..self.cell.joints.len()).map(|j| self.master.report(j).feedback);
        let all = |test: fn(DriveState) -> bool| {
            feedback().all(|drive| drive.is_some_and(|drive| test(drive.state)))
        };
        let mut measured = near;
        for ((q, units), feedback) in measured.iter_mut().zip(&self.controller.units).zip(feedback()) {
            *q = feedback.map_or(*q, |Feedback { position, .. }| units.position_of(position, *q));
        }
        View {
            enabled: all(|state| state == DriveState::OperationEnabled),
            unpowered: all(|state| !state.is_powered()),
            fault: feedback().flatten().any(|drive| drive.state == DriveState::Fault),
            measured,
        }
    }

    /// The targets that take the arm along `motion`, once a cycle. Unless it is `followed`, they hold it there.
    pub fn targets(&mut self, motion: &Motions, followed: bool) -> Vec<Target> {
        let feedback =
            (0..self.cell.joints.len()).map(|j| self.master.report(j).feedback.unwrap_or_default());
        self.controller.targets(&self.cell, motion, &feedback.collect::<Vec<_>>(), followed)
    }

    /// Send `command` to every drive, each with its own target.
    pub fn command(&mut self, command: Command, targets: &[Target], send: &mut impl FnMut(Frame)) {
        let commands: Vec<_> = targets.iter().map(|&target| Command { target, ..command }).collect();
        _ = self.master.cycle(&commands, send);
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
    /// A planner for `cell` that follows `script`, with its choices drawn from `seed`. In a mode that sets
    /// torques it has to know whether it is `supervised`, which delays its loop.
    pub fn new(cell: &Cell, script: &Script, seed: u64, supervised: bool) -> Self {
        let on_the_bus = Script { network: None, ..script.clone() };
        Self {
            routine: Routine::new(cell, &on_the_bus, seed),
            drives: CellMaster::new(cell, supervised),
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
    pub fn cycle(&mut self, send: &mut impl FnMut(Frame)) -> PlannerCycle {
        let view = self.drives.view(self.routine.pose());
        let Intent { began, planned, goal, halt, motion, q, label, silent, delayed, .. } =
            self.routine.cycle(view);
        let mut targets = self.drives.targets(&motion, label.is_some());
        self.drives.controller.corrupt(&self.drives.cell, &motion, &q, &mut targets);
        if !silent {
            let command = Command { goal, reset_fault: view.fault, halt, ..Command::default() };
            self.drives.command(command, &targets, &mut |frame| self.delayed.push(frame));
        }
        if !delayed {
            self.delayed.drain(..).for_each(send);
        }
        PlannerCycle { began, planned, issued: (!silent).then_some(Mark::Targets(targets)).zip(label) }
    }
}
