//! The ports, the setpoint path and the kernel, joined by one state machine.

mod checkpoint;
mod cycle;
mod dry_run;
mod follow;
mod handover;
mod inputs;
mod messages;
mod mode;
mod operator;
mod overrides;
mod report;
mod safeguards;

use std::time::Duration;

use armwarden_canbridge::family::Goal;
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_kernel::{Kernel, Operator};
use serde::{Deserialize, Serialize};

pub use self::checkpoint::Checkpoint;
pub use self::dry_run::DryRun;
use self::follow::Follower;
pub use self::mode::Mode;
use self::mode::Trigger;
pub use self::operator::LONGEST_MAINTENANCE;
use self::report::{Outbox, Reported};
use self::safeguards::{Report, Told};
use crate::drive_port::DrivePort;
use crate::model_check::{ModelCheck, ReferenceModel};
use crate::standby::Elapsed;
use crate::{Cause, CellSettings, Counters, Event, Input, JointStatus, Memory, Output, Rules, Status};

/// The safety supervisor of one cell.
///
/// Give it every frame as it arrives and an [`Input::Tick`] every [`period`](Self::period), through
/// [`handle`](Self::handle), and carry out its outputs in order. Times count from any fixed moment.
#[derive(Clone, Debug)]
pub struct Supervisor {
    cell: CellSettings,
    rules: Box<Rules>,
    /// What the feedback is checked against, if a model was learned.
    reference: Option<ReferenceModel>,
    variables: Variables,
}

/// All that changes in a [`Supervisor`]. With the cell, it is enough to carry on bit for bit.
///
/// Its layout is private, and no file format. The large parts are boxed once, and never replaced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variables {
    mode: Mode,
    /// Why it is stopping or latched.
    cause: Option<Cause>,
    kernel: Box<Kernel>,
    follower: Box<Follower>,
    drives: Box<DrivePort>,
    model_check: ModelCheck,
    /// What the kernel is told at its next step: the operator's orders, the cycles missed, and a failure of the bus.
    operator: Operator,
    missed: u32,
    is_bus_down: bool,
    report: Option<Report>,
    /// A timed stream has been ended for a safeguard, and may not start again until the arm is free to move at full speed.
    is_interrupted: bool,
    elapsed: Elapsed,
    /// The cycles that the standby has sent, and whose setpoints are yet to be passed over.
    skipped: u32,
    /// Until when maintenance is granted, and whether it has been since the last reset.
    maintenance_ends: Duration,
    was_maintained: bool,
    is_exiting: bool,
    /// What was last handed over to be stored, and whether that has been done.
    memory: Memory,
    is_remembered: bool,
    reported: Reported,
    told: Told,
    counters: Counters,
}

impl Supervisor {
    /// A supervisor that starts with what its last run left in `memory`.
    pub fn new(cell: &CellSettings, memory: Memory) -> Self {
        let cause = match memory {
            Memory::Clear => None,
            Memory::Powered => Some(Cause::Crash),
            Memory::Latched(cause) => Some(cause),
        };
        let mut drives = Box::new(DrivePort::new(cell));
        if let Some(Cause::Mismatch { diagnosis: Some(diagnosis), .. }) = &cause {
            drives.distrust(diagnosis);
        }
        let variables = Variables {
            mode: if cause.is_some() { Mode::Latched } else { Mode::Idle },
            cause,
            kernel: Box::new(if cause.is_some() { Kernel::latched() } else { Kernel::default() }),
            follower: Box::new(Follower::new(cell, cause.is_some())),
            drives,
            model_check: ModelCheck::default(),
            operator: Operator::default(),
            missed: 0,
            is_bus_down: false,
            report: None,
            is_interrupted: false,
            told: Told::default(),
            elapsed: Elapsed::default(),
            skipped: 0,
            maintenance_ends: Duration::ZERO,
            was_maintained: false,
            is_exiting: false,
            memory,
            is_remembered: true,
            reported: Reported::default(),
            counters: Counters::default(),
        };
        Self::restore(cell, variables)
    }

    /// Carry on from the saved [`variables`](Self::variables) of a supervisor of the same cell.
    pub fn restore(cell: &CellSettings, variables: Variables) -> Self {
        let reference = ReferenceModel::new(cell).filter(|_| cell.checks_model());
        Self { cell: cell.clone(), rules: Box::new(Rules::new(cell)), reference, variables }
    }

    /// All that has changed since the start.
    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// The cell that it guards.
    pub fn cell(&self) -> &CellSettings {
        &self.cell
    }

    /// Take in one input. It never allocates, blocks or panics, if `out` does not.
    pub fn handle(&mut self, now: Duration, input: &Input, out: &mut dyn FnMut(Output)) {
        let (out, Self { cell, rules, variables, .. }) = (&mut Outbox { now, send: out }, &mut *self);
        rules.reduced = variables.operator.reduced || variables.kernel.safeguards().reduced;
        rules.loads = variables.model_check.loads();
        variables.follower.adapt(cell, rules);
        match input {
            Input::Planner(frame) => self.planner_frame(frame, out),
            Input::Drives(frame) => self.drive_frame(frame, out),
            Input::Network(message) => self.network_message(message, out),
            Input::Tick => self.cycle(out),
            Input::Missed(cycles) => self.missed(*cycles, out),
            Input::HandBack(packed) => self.take_back(packed, out),
            Input::DrivesHeard => self.show_motion(),
            Input::Tracker { people, age } => self.tracker_report(people.clone(), *age, out),
            Input::Ring(state) => out.event(Event::Ring(*state)),
            Input::DriveBusDown => {
                self.variables.is_bus_down = true;
                self.shut_down_if_powered(Cause::DriveBusDown, out);
            }
            Input::NetworkAttack => self.shut_down_if_powered(Cause::NetworkAttack, out),
            Input::Monitor(kind) => self.shut_down_if_powered(Cause::Monitor(*kind), out),
            Input::Operator(order) => self.obey(*order, out),
            Input::Remembered => self.variables.is_remembered = true,
        }
    }

    /// The time from this tick to the next: the cell's cycle, trimmed to follow the planner's clock.
    pub fn period(&self) -> Duration {
        self.variables.follower.bus.buffer.period(&self.cell)
    }

    /// After [`Order::Exit`](crate::Order::Exit): the arm is at rest and put down, and that has been stored.
    pub fn may_exit(&self) -> bool {
        let Variables { is_exiting, is_remembered, memory, .. } = self.variables;
        is_exiting && is_remembered && memory == self.to_remember() && self.is_parked()
    }

    /// What it is doing.
    pub fn mode(&self) -> Mode {
        self.variables.mode
    }

    /// What it is doing, why, and where each joint is.
    pub fn status(&self) -> Status {
        let Variables { mode, cause, ref kernel, ref follower, ref drives, ref model_check, .. } =
            self.variables;
        let (sent, predicted, stop) = (self.sent(), kernel.predicted(), kernel.stop_pose());
        let joint = |j: usize| JointStatus {
            commanded: mode.follows_planner().then_some(follower.path.commanded[j]),
            sent: sent[j],
            predicted: predicted[j],
            stop: stop[j],
            measured: drives.measured[j],
            fault: drives.master.report(j).fault,
        };
        Status {
            mode,
            cause,
            reduced: self.variables.operator.reduced,
            operator_override: follower.overrides.operator,
            speed_scale: follower.overrides.share().min(follower.scale(kernel)),
            safeguards: self.safeguard_status(),
            trajectory: follower.network.trajectory.progress,
            loads: model_check.loads(),
            unexplained: model_check.unexplained(),
            uneven: drives.is_uneven,
            run: follower.path.run(),
            counters: self.variables.counters,
            joints: (0..self.rules.kernel.joints.len()).map(joint).collect(),
        }
    }

    /// The pose that was sent last.
    fn sent(&self) -> Joints {
        self.variables.kernel.sent().map(|motion| motion.q)
    }

    fn is_parked(&self) -> bool {
        let Variables { mode, kernel, model_check, .. } = &self.variables;
        !mode.follows_planner() && !model_check.is_diagnosing() && kernel.is_parked(&self.rules.kernel)
    }

    fn obeys_planner(&self) -> bool {
        self.variables.cause.is_none() && !self.variables.is_exiting
    }

    /// What the planner asks of each drive, as far as it has a say.
    fn wanted(&self) -> [Goal; MAX_JOINTS] {
        match self.variables.follower.network.period() {
            _ if !self.obeys_planner() => [Goal::Disabled; MAX_JOINTS],
            // A protective stop keeps the torque on, although it has shown the planner a fault.
            _ if self.variables.is_interrupted && self.variables.kernel.is_ready() => {
                [Goal::Enabled; MAX_JOINTS]
            }
            Some(_) => [Goal::Enabled; MAX_JOINTS],
            None => self.variables.follower.bus.wanted(&self.cell),
        }
    }

    fn crash_is_remembered(&self) -> bool {
        let Variables { memory, is_remembered, is_exiting, .. } = self.variables;
        memory == Memory::Powered && is_remembered && !is_exiting
    }

    fn to_remember(&self) -> Memory {
        let Variables { mode, cause, was_maintained, is_exiting, ref kernel, .. } = self.variables;
        let may_be_powered =
            mode == Mode::Maintenance || self.wanted().contains(&Goal::Enabled) || !kernel.is_unpowered();
        match cause {
            Some(cause) => Memory::Latched(cause),
            None if was_maintained => Memory::Powered,
            None if may_be_powered && !(is_exiting && self.is_parked()) => Memory::Powered,
            None => Memory::Clear,
        }
    }

    fn shut_down_if_powered(&mut self, cause: Cause, out: &mut Outbox) {
        if !self.variables.kernel.is_unpowered() {
            self.shut_down(cause, out);
        }
    }

    /// Begin a controlled shutdown, unless one has begun. The kernel is asked to latch at its next step.
    fn shut_down(&mut self, cause: Cause, out: &mut Outbox) {
        if self.variables.mode.fire(Trigger::Shutdown) {
            self.variables.cause = Some(cause);
            self.variables.counters.shutdowns += 1;
            out.event(Event::Shutdown(cause));
            self.dismiss_planner(out);
            self.note_parking();
        }
    }

    /// End a timed stream that will not slow. Once the arm rests, the planner may enable again with no reset.
    fn stop_protectively(&mut self, out: &mut Outbox) {
        let Variables { kernel, follower, is_interrupted, .. } = &mut self.variables;
        *is_interrupted = follower.scale(kernel) < 1.0;
        self.dismiss_planner(out);
        self.rate_limited(Event::ProtectiveStop, out);
    }

    fn note_parking(&mut self) {
        let trigger = if self.is_parked() { Trigger::Parked } else { Trigger::Unparked };
        self.variables.mode.fire(trigger);
    }

    /// Take no more from the planner, and show it a fault.
    fn dismiss_planner(&mut self, out: &mut Outbox) {
        let Follower { bus, network, .. } = &mut *self.variables.follower;
        bus.close();
        bus.gateway.raise_fault(&mut out.planner_bus());
        bus.gateway.set_maintenance(false);
        network.disable();
        self.variables.mode.fire(Trigger::StreamEnded);
    }
}
