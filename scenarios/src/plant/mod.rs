//! The simulated arm as its bus sees it: its drives, their loops and brakes, and the steel.

mod accessory;
mod axis;
pub(crate) mod fault;
mod flex;
pub(crate) mod gripper;
mod io_node;
mod kinematics;
mod linkage;
mod machine;
mod masses;
mod mechanism;
mod multibody;
mod quirks;
mod safety_io;
mod servo;
mod units;

use std::f64::consts::TAU;
use std::ops::Range;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::Settings;
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_JOINTS};
use nalgebra::Vector3;
use rand::RngExt;

use self::accessory::Accessory;
use self::axis::{Axis, Runaway};
use self::fault::{InjectedFault, Reports};
use self::flex::Flex;
use self::gripper::Gripper;
use self::io_node::IoNode;
pub(crate) use self::kinematics::Poses;
pub use self::machine::Machine;
pub(crate) use self::machine::Site;
pub use self::masses::stand_in_note;
use self::masses::{greatest_inertias, true_machine};
pub use self::mechanism::{Load, Mechanism};
pub use self::quirks::{Quirks, Tuning};
use self::servo::Servo;
pub(crate) use self::units::Units;
use crate::drives::{Demand, Drive, Measurement, Task};
use crate::referee::people::{INSTANT, Presence};
use crate::referee::{Referee, Ruling, Truth};
use crate::{Action, LEARNING_SEED, Random, Stream};

/// The longest step of the loops and of the physics, in seconds.
const LONGEST_STEP: f64 = 0.002;

/// The drives and the arm. Time passes for them by one cycle with each cycle's last command, or at [`idle`](Self::idle).
pub struct Plant {
    cell: Cell,
    settings: Settings,
    axes: Vec<Axis>,
    accessories: Vec<Accessory>,
    io_nodes: Vec<IoNode>,
    mechanism: Mechanism,
    /// The true masses, without a part and with what the gripper holds.
    unladen: Machine,
    machine: Machine,
    flex: Option<Flex>,
    gripper: Gripper,
    fault: InjectedFault,
    /// What the links' ringing adds to each joint's effort.
    ringing: Joints,
    referee: Referee,
    noise: Random,
    cycles: u64,
}

impl Plant {
    /// The arm of `cell`, unpowered at `pose`, with its masses, its drives and their noise drawn from `seed`.
    /// A learned model is of one arm's drives, so a cell that checks one always has those that it was learned from.
    pub fn new(cell: &Cell, pose: &Joints, seed: u64) -> Self {
        Self::with_drives_of(cell, pose, seed, if cell.checks_model() { LEARNING_SEED } else { seed })
    }

    /// The same, with the drives tuned as those of `tuning_seed` are.
    pub(crate) fn with_drives_of(cell: &Cell, pose: &Joints, seed: u64, tuning_seed: u64) -> Self {
        let (mut noise, settings) = (Stream::Plant.seeded(seed), cell.bus_settings());
        let machine = true_machine(cell, pose, &mut noise);
        let mut tuning = Stream::Tuning.seeded(tuning_seed);
        let (inertias, weight) =
            (greatest_inertias(cell, &machine, pose, &mut tuning), machine.weight(&machine.poses(pose)));
        let mut bodies: Vec<_> = machine.bodies.iter().collect();
        bodies.sort_by_key(|body| body.number);
        let drives = Tuning::draw(cell, &mut tuning).into_iter().zip(Quirks::draw(cell, &mut noise));
        let axis = |(j, (tuning, quirks)): (usize, (Tuning, Quirks))| {
            let mut drive =
                Drive::new(&settings, j, cell.joints[j].drive.brake_time, cell.devices[j].as_deref());
            drive.set_acceleration_unit(machine.units[j].acceleration);
            let servo = Servo::new(
                tuning,
                inertias[j] + bodies[j].rotor_inertia,
                weight[j] + bodies[j].balance_at(pose[j]),
            );
            Axis::new(drive, servo, quirks, machine.units[j], cell.joints[j].effort)
        };
        Self {
            axes: drives.enumerate().map(axis).collect(),
            cell: cell.clone(),
            settings,
            accessories: cell.accessories.iter().map(|it| Accessory::new(&it.settings)).collect(),
            io_nodes: Vec::new(),
            mechanism: Mechanism::new(&machine, pose, &Joints::default()),
            flex: Flex::new(cell, &machine, pose),
            referee: Referee::new(cell, &machine, pose),
            unladen: machine.clone(),
            machine,
            gripper: Gripper::default(),
            fault: InjectedFault::default(),
            ringing: Joints::default(),
            noise,
            cycles: 0,
        }
        .with_safety_nodes()
    }

    /// The same arm, with other noise.
    pub(crate) fn with_noise(self, seed: u64) -> Self {
        Self { noise: Stream::Plant.seeded(seed), ..self }
    }

    /// How one drive is tuned and behaves, to be read or changed.
    pub fn drive_mut(&mut self, joint: usize) -> (&mut Tuning, &mut Quirks) {
        let Axis { servo, quirks, .. } = &mut self.axes[joint];
        (&mut servo.tuning, quirks)
    }

    /// Switch the drives on.
    pub fn start(&mut self, send: &mut impl FnMut(Frame)) {
        self.axes.iter_mut().for_each(|axis| axis.drive.start(send));
        self.sense(Duration::ZERO, send);
    }

    /// Give a frame to every drive. True if it ended a cycle, which has then passed.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> bool {
        self.handle_frame_at(0..self.axes.len(), frame, send)
    }

    /// The same for these `drives` alone. The accessories hear what the first drive does, and the last ends the cycle.
    pub fn handle_frame_at(
        &mut self,
        drives: Range<usize>,
        frame: &Frame,
        send: &mut impl FnMut(Frame),
    ) -> bool {
        for Axis { drive, muted, .. } in &mut self.axes[drives.clone()] {
            drive.handle_frame(frame, &mut unless(*muted, send));
        }
        if drives.contains(&0) {
            self.accessories.iter_mut().for_each(|accessory| accessory.handle_frame(frame, send));
            self.io_nodes.iter_mut().for_each(|node| node.handle_frame(frame, send));
        }
        let closes = self.settings.closes_cycle(frame) && drives.contains(&(self.axes.len() - 1));
        if closes {
            self.idle(send);
        }
        closes
    }

    /// Let a cycle pass.
    pub fn idle(&mut self, send: &mut impl FnMut(Frame)) {
        let cycle = self.cell.cycle.as_secs_f64();
        for (j, axis) in self.axes.iter_mut().enumerate() {
            axis.begin_cycle(self.mechanism.q()[j], self.mechanism.v()[j], cycle);
        }
        self.accessories.iter_mut().for_each(|accessory| accessory.advance(self.cell.cycle));
        self.io_nodes.iter_mut().for_each(|node| node.advance(self.cell.cycle));
        self.handle_parts(cycle);
        self.sag(cycle);

        let steps = (cycle / LONGEST_STEP - 1e-9).ceil();
        for step in 1..=steps as u32 {
            self.step(cycle / steps);
            let t = (self.cycles as f64 + f64::from(step) / steps) * cycle;
            for (j, (Axis { demand, asked, .. }, joint)) in
                self.axes.iter().zip(&self.cell.joints).enumerate()
            {
                let truth = Truth {
                    q: self.mechanism.q()[j],
                    v: self.mechanism.v()[j],
                    effort: asked + self.ringing[j],
                    held: demand.brake_closed || demand.task != Task::Off,
                    stops_by_itself: matches!(demand.task, Task::Halt(_)),
                };
                self.referee.watch(t, j, joint, &truth);
            }
        }
        self.cycles += 1;
        if self.referee.watches_body() {
            let (q, by) = (self.mechanism.q(), self.flex.as_ref().map(Flex::deflection).unwrap_or_default());
            let poses = self.machine.poses(&std::array::from_fn(|j| q[j] + by[j]));
            self.referee.watch_body(
                self.time(),
                &self.cell,
                &self.machine,
                self.gripper.load_number(),
                &poses,
            );
        }
        if self.referee.watches_people() {
            let (q, v) = (self.mechanism.q(), self.mechanism.v());
            let [now, next] =
                [0.0, INSTANT].map(|t| self.machine.poses(&std::array::from_fn(|j| q[j] + v[j] * t)));
            self.referee.watch_people(
                self.time(),
                &self.cell,
                &self.machine,
                self.gripper.load_number(),
                [&now, &next],
            );
        }
        self.sense(self.cell.cycle, send);
    }

    /// Pick, place or drop a part, when its time has come.
    fn handle_parts(&mut self, seconds: f64) {
        let tool = || self.machine.tool.place(&self.machine.poses(self.mechanism.q()));
        let handled = !self.cell.parts.is_empty() && self.gripper.step(&self.cell, tool(), seconds);
        if self.fault.step(seconds, &mut self.gripper) || handled {
            self.machine = self.unladen.clone();
            if let Some((part, share)) = self.gripper.load() {
                self.machine.attach(self.unladen.tool, self.unladen.parts[part].scaled(share));
            }
            self.mechanism.weigh(&self.machine);
            if let Some(flex) = &mut self.flex {
                flex.reweigh(&self.machine, self.mechanism.q(), self.mechanism.v());
            }
        }
    }

    /// Let the joints that have just been left to their brakes sink through the play in those.
    fn sag(&mut self, seconds: f64) {
        if self.axes.iter().any(Axis::is_sagging) {
            let (weight, mut sunk) =
                (self.machine.weight(&self.machine.poses(self.mechanism.q())), Joints::default());
            for (j, axis) in self.axes.iter_mut().enumerate().filter(|(_, axis)| axis.is_sagging()) {
                sunk[j] = axis.sag(weight[j], seconds);
            }
            self.mechanism.shift(&sunk);
        }
    }

    /// One step of the loops and the physics.
    fn step(&mut self, seconds: f64) {
        let (q, v) = (*self.mechanism.q(), *self.mechanism.v());
        let ((push, binding), mut loads) = (self.fault.loads(), [Load::default(); MAX_JOINTS]);
        self.mechanism.push = Some((self.machine.tool, push));
        for (j, axis) in self.axes.iter_mut().enumerate() {
            loads[j] = axis.load(q[j], v[j], seconds);
            loads[j].friction += binding[j];
        }
        let is_clamped = self.axes.iter().zip(v).all(|(axis, v)| axis.demand.brake_closed && v.abs() < 1e-4);
        if !is_clamped {
            self.mechanism.step(seconds, &loads);
        }
        for (j, axis) in self.axes.iter_mut().enumerate() {
            axis.end_step(v[j], self.mechanism.v()[j], seconds);
        }
        if let Some(flex) = &mut self.flex {
            self.ringing = flex.step(&self.machine, self.mechanism.q(), self.mechanism.v(), seconds);
        }
    }

    /// Give each drive its sensors' readings: quantised, and noisy by about a count.
    fn sense(&mut self, elapsed: Duration, send: &mut impl FnMut(Frame)) {
        let mut reports = Reports::default();
        for (j, Axis { units, effort, .. }) in self.axes.iter().enumerate() {
            let speed_noise = if units.is_mit { 2.0 * units.speed } else { 20.0 * units.position };
            let mut noise = |size: f64| size * self.noise.random_range(-1.0..1.0);
            reports[j] = Measurement {
                position: units.counts(self.mechanism.q()[j] + noise(0.75 * units.position)),
                velocity: units.speed_counts(self.mechanism.v()[j] + noise(speed_noise)),
                torque: units.effort_counts(effort + self.ringing[j] + noise(5.0 * units.effort)),
            };
        }
        let forged = self.fault.report(&self.cell, &self.machine.units, reports);
        for ((axis, honest), report) in self.axes.iter_mut().zip(reports).zip(forged) {
            axis.drive.advance(elapsed, honest, &mut unless(axis.muted, send));
            axis.drive.report(report);
        }
    }

    /// Begin one of the actions that forge feedback, or are physical faults.
    pub(crate) fn suffer(&mut self, action: &Action, random: &mut Random) {
        let state = [self.mechanism.q(), self.mechanism.v()];
        if let Some(joint) =
            self.fault.begin(action, &self.cell, &self.machine, state, &mut self.gripper, random)
        {
            self.referee.drive_has_failed(joint);
        }
    }

    /// What has begun to go wrong.
    pub(crate) fn fault(&self) -> Option<fault::Truth> {
        self.fault.truth()
    }

    /// The torque or force that one drive truly gives.
    pub fn effort(&self, joint: usize) -> f64 {
        self.axes[joint].effort
    }

    /// How often a part has been picked or placed.
    pub fn handovers(&self) -> u32 {
        self.gripper.handovers
    }

    /// Whether each accessory holds a part.
    pub fn grips(&self) -> impl Iterator<Item = bool> {
        self.accessories.iter().map(Accessory::grips)
    }

    /// Press the hardware stop of one drive.
    pub fn emergency_stop(&mut self, joint: usize, send: &mut impl FnMut(Frame)) {
        self.axes[joint].drive.emergency_stop(send);
    }

    /// Cut the wire on which one drive reports. An MIT-type drive has no stop of its own to fall back on but its last
    /// spring, so it counts as failed.
    pub fn mute(&mut self, joint: usize) {
        self.axes[joint].muted = true;
        if self.axes[joint].units.is_mit {
            self.referee.drive_has_failed(joint);
        }
    }

    /// From now on one drive ignores its targets and any quick stop, for as long as it has torque. Its joint goes at
    /// `speed`, or swings with that speed at so many `hertz`.
    pub fn run_away(&mut self, joint: usize, speed: f64, hertz: f64) {
        self.axes[joint].runaway = Some(Runaway { speed, frequency: TAU * hertz, age: 0.0 });
        self.referee.drive_has_failed(joint);
    }

    /// Release every hardware stop, and mend every wire and drive.
    pub fn repair(&mut self) {
        self.fault.repair();
        for axis in &mut self.axes {
            axis.drive.release_emergency_stop();
            (axis.muted, axis.runaway) = (false, None);
        }
    }

    /// What each drive is doing.
    pub fn demands(&self) -> impl Iterator<Item = Demand> {
        self.axes.iter().map(|axis| axis.drive.demand())
    }

    /// The arm's true state.
    pub fn mechanism(&self) -> &Mechanism {
        &self.mechanism
    }

    /// The time that has passed for the arm, in seconds.
    pub fn time(&self) -> f64 {
        self.cycles as f64 * self.cell.cycle.as_secs_f64()
    }

    /// The supervisor's whole host is stalled or dead in the coming cycle.
    pub fn host_is_down(&mut self) {
        self.referee.host_is_down(self.time());
    }

    /// The operator has set reduced mode, or ended it.
    pub fn reduce(&mut self, reduced: bool) {
        self.referee.reduce(reduced, self.time(), &self.cell);
    }

    /// Tell the referee of the people and the safeguards.
    pub(crate) fn show_referee(&mut self, presence: Presence) {
        self.referee.presence = presence;
    }

    /// Where the tool truly is.
    pub(crate) fn tool_place(&self) -> Vector3<f64> {
        self.machine.tool.place(&self.machine.poses(self.mechanism.q())).coords
    }

    /// What the referee has seen so far.
    pub fn ruling(&self) -> &Ruling {
        self.referee.ruling()
    }
}

fn unless(muted: bool, send: &mut impl FnMut(Frame)) -> impl FnMut(Frame) {
    move |frame| {
        if !muted {
            send(frame);
        }
    }
}
