//! The ports, the guard and the escalation, joined into one machine.

mod approaching;
mod checking;
mod following;
mod operating;
mod turn;

use std::time::Duration;

use armwarden_canbridge::family::{BootFault, Goal};
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_JOINTS};
use serde::{Deserialize, Serialize};

use crate::drive_port::DrivePort;
use crate::guard::{Guard, Rules};
use crate::model_check::{ModelCheck, Twin};
use crate::network::NetworkPort;
use crate::pilot::Pilot;
use crate::planner_port::PlannerPort;
use crate::{Cause, Counters, Input, JointStatus, Memory, Mode, Output, Status, TokenBucket};
pub use operating::LONGEST_MAINTENANCE;
use turn::Turn;

/// The safety supervisor of one cell.
///
/// Give it every frame as it arrives and an [`Input::Tick`] every [`period`](Self::period), through
/// [`handle`](Self::handle), and carry out its outputs in order. Times count from any fixed moment.
#[derive(Clone, Debug)]
pub struct Supervisor {
    cell: Cell,
    rules: Rules,
    /// The same, at the network planner's period.
    stream_rules: Rules,
    twin: Option<Twin>,
    state: State,
}

/// All that changes in a [`Supervisor`]. With the cell, it is enough to carry on bit for bit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    /// The ports are too large for a stack. They are boxed once, and never replaced.
    planner: Box<PlannerPort>,
    pilot: Pilot,
    network: Box<NetworkPort>,
    guard: Guard,
    drives: Box<DrivePort>,
    check: ModelCheck,
    activity: Activity,
    latch: Option<Cause>,
    reduced: bool,
    /// Until when it is granted, and whether it has been since the last reset.
    maintenance: Option<Duration>,
    was_maintained: bool,
    exiting: bool,
    /// What was last handed over to be stored, and whether that has been done.
    memory: (Memory, bool),
    /// The planner's latest setpoint, and the violations in a row up to it.
    commanded: Joints,
    run: u32,
    /// Cycles in motion since the last setpoint.
    silent: u32,
    /// Cycles for which a master has had the drives enabled, and no setpoint of its has counted.
    unheard: u32,
    /// While holding, the cycles since the setpoints have been good again.
    rejoining: Option<u32>,
    /// The mode, and each drive's fault, as events last told of them.
    announced: Option<Mode>,
    boot_faults: [Option<BootFault>; MAX_JOINTS],
    chatter: TokenBucket<1, 32>,
    counters: Counters,
}

/// What moves the arm. `Following` is entered only once a stop is over, and never while latched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Activity {
    Resting,
    Approaching,
    Following,
    Braking,
    /// The stop has been sent in full, and the arm is not yet seen to stand still.
    Settling,
}

impl Supervisor {
    /// A supervisor that starts with what its last run left in `memory`.
    pub fn new(cell: Cell, memory: Memory) -> Self {
        let latch = match memory {
            Memory::Clear => None,
            Memory::Powered => Some(Cause::Crash),
            Memory::Latched(cause) => Some(cause),
        };
        let mut drives = Box::new(DrivePort::new(&cell));
        if let Some(Cause::Mismatch { diagnosis: Some(diagnosis), .. }) = &latch {
            drives.distrust(diagnosis);
        }
        let state = State {
            planner: PlannerPort::new(&cell, latch.is_some()).into(),
            pilot: Pilot::default(),
            network: Box::default(),
            guard: Guard::default(),
            drives,
            check: ModelCheck::default(),
            activity: Activity::Resting,
            latch,
            reduced: false,
            maintenance: None,
            was_maintained: false,
            exiting: false,
            memory: (memory, true),
            commanded: Joints::default(),
            run: 0,
            silent: 0,
            unheard: 0,
            rejoining: None,
            announced: None,
            boot_faults: Default::default(),
            chatter: TokenBucket::default(),
            counters: Counters::default(),
        };
        Self::restore(cell, state)
    }

    /// Carry on from a saved [`state`](Self::state) of the same cell.
    pub fn restore(cell: Cell, state: State) -> Self {
        let rules = Rules::new(&cell);
        let mut stream_rules = rules.clone();
        turn::time_for_stream(&mut stream_rules, &cell, state.network.period().unwrap_or(cell.cycle));
        Self { rules, stream_rules, twin: Twin::new(&cell).filter(|_| cell.checks_model()), cell, state }
    }

    /// All that has changed since the start.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The cell that it guards.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// Take in one input. It never allocates, blocks or panics, if `out` does not.
    pub fn handle(&mut self, now: Duration, input: &Input, out: &mut dyn FnMut(Output)) {
        let Self { cell, rules, stream_rules, twin, state } = self;
        for rules in [&mut *rules, stream_rules] {
            (rules.reduced, rules.loads) = (state.reduced, state.check.loads());
        }
        Turn { cell, rules, stream_rules, twin: twin.as_ref(), state, now, out }.handle(input);
    }

    /// The time from this tick to the next: the cell's cycle, trimmed to follow the planner's clock.
    pub fn period(&self) -> Duration {
        self.state.planner.playout.period(&self.cell)
    }

    /// After [`Order::Exit`](crate::Order::Exit): the arm is at rest and put down, and that has been stored.
    pub fn may_exit(&self) -> bool {
        self.state.exiting
            && self.state.memory == (self.state.to_remember(&self.cell), true)
            && self.state.is_parked(&self.cell)
    }

    /// What it is doing.
    pub fn mode(&self) -> Mode {
        self.state.mode(&self.cell)
    }

    /// What it is doing, why, and where each joint is.
    pub fn status(&self) -> Status {
        let State { drives, guard, activity, commanded, .. } = &self.state;
        let (sent, predicted) = (drives.sent(), drives.predicted());
        let stop = if *activity == Activity::Resting { sent } else { guard.stop_pose() };
        let joint = |j: usize| JointStatus {
            commanded: activity.obeys().then_some(commanded[j]),
            sent: sent[j],
            predicted: predicted[j],
            stop: stop[j],
            measured: drives.measured(j),
            fault: drives.master.report(j).fault,
        };
        Status {
            mode: self.mode(),
            cause: self.state.latch,
            reduced: self.state.reduced,
            loads: self.state.check.loads(),
            unexplained: self.state.check.unexplained(),
            uneven: drives.is_uneven(),
            run: self.state.run,
            counters: self.state.counters,
            joints: (0..self.rules.joints.len()).map(joint).collect(),
        }
    }
}

impl Activity {
    /// Whether the planner has a say in it.
    fn obeys(self) -> bool {
        matches!(self, Self::Approaching | Self::Following)
    }
}

impl State {
    /// Begin to follow the planner, with the arm at rest at `pose`.
    fn follow_from(&mut self, rules: &Rules, pose: Joints) {
        self.guard.start_at(rules, &pose);
        (self.commanded, self.pilot) = (pose, Pilot::at(pose));
        (self.activity, self.run, self.silent, self.rejoining) = (Activity::Following, 0, 0, None);
    }

    fn mode(&self, cell: &Cell) -> Mode {
        match (self.activity, self.latch) {
            (_, Some(_)) if self.is_parked(cell) => Mode::Latched,
            (_, Some(_)) => Mode::Stopping,
            (Activity::Resting, None) if self.maintenance.is_some() => Mode::Maintenance,
            (Activity::Resting, None) => Mode::Idle,
            (Activity::Approaching, None) => Mode::Approaching,
            (Activity::Following, None) if self.rejoining.is_some() => Mode::Holding,
            (Activity::Following, None) => Mode::Running,
            (Activity::Braking | Activity::Settling, None) => Mode::Braking,
        }
    }

    fn is_parked(&self, cell: &Cell) -> bool {
        self.activity == Activity::Resting && !self.check.is_inquiring() && self.drives.is_parked(cell)
    }

    fn obeys_planner(&self) -> bool {
        self.latch.is_none() && !self.exiting
    }

    /// What the planner asks of each drive, as far as it has a say.
    fn wanted(&self, cell: &Cell) -> [Goal; MAX_JOINTS] {
        match self.network.period() {
            _ if !self.obeys_planner() => [Goal::Disabled; MAX_JOINTS],
            Some(_) => [Goal::Enabled; MAX_JOINTS],
            None => self.planner.wanted(cell),
        }
    }

    fn to_remember(&self, cell: &Cell) -> Memory {
        let asked = self.wanted(cell).contains(&Goal::Enabled);
        match self.latch {
            Some(cause) => Memory::Latched(cause),
            None if self.exiting && self.is_parked(cell) && !self.was_maintained => Memory::Clear,
            None if asked
                || self.maintenance.is_some()
                || self.was_maintained
                || !self.drives.is_unpowered() =>
            {
                Memory::Powered
            }
            None => Memory::Clear,
        }
    }
}
