//! The whole cell in simulated time: planner, supervisor and rig, joined by their frames.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{Servo, is_sync};
use armwarden_config::Cell;
use armwarden_supervisor::{Input, Memory, Mode, Order, Output, SetupError, Supervisor};
use rand::RngExt;

use crate::score::Scorer;
use crate::{Action, Outcome, Planner, Random, Rig, Script, Stream};

/// How far the planner's crystal may be from the supervisor's.
const CLOCK_ERROR: f64 = 100e-6;
/// How late the planner may be in each cycle, as a share of the cycle.
const JITTER: f64 = 0.4;
/// A cell that has not enabled by then never will.
const LONGEST_BOOT: Duration = Duration::from_secs(10);

/// What stands between the planner and the drives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarding {
    /// The supervisor.
    Full,
    /// A wire.
    Off,
}

/// Sees a run as it happens.
#[allow(unused_variables)]
pub trait Observer {
    /// The core is about to be given an input.
    fn input(&mut self, now: Duration, supervisor: &Supervisor, input: &Input) {}
    /// The core gave an output.
    fn output(&mut self, now: Duration, output: &Output) {}
    /// An injection began.
    fn injected(&mut self, now: Duration, action: &Action) {}
}

impl Observer for () {}

/// Something on its way.
enum Delivery {
    FromPlanner(Frame),
    FromRig(Frame),
    ToPlanner(Frame),
    ToRig(Frame),
    ToCore(Input),
}

/// One run of a script.
pub struct World {
    cell: Cell,
    seconds: f64,
    planner: Planner,
    supervisor: Option<Supervisor>,
    rig: Rig,
    scorer: Scorer,
    underway: VecDeque<Delivery>,
    /// What waits in the sockets of a supervisor that its host is not running, and for how many cycles.
    backlog: Vec<Input>,
    stalled: u32,
    now: Duration,
    next_tick: Duration,
    /// The planner's clock: its period, its next cycle, and that cycle with its jitter.
    planner_period: Duration,
    planner_due: Duration,
    planner_acts: Duration,
    clock: Random,
}

impl World {
    /// `script` on `cell`. Every choice and all noise come from `seed`.
    pub fn new(cell: &Cell, script: &Script, guarding: Guarding, seed: u64) -> Result<Self, SetupError> {
        let planner = Planner::new(cell, script, seed);
        let mut rig = Rig::new(cell, planner.pose(), seed);
        let mut underway = VecDeque::new();
        rig.start(&mut |frame| underway.push_back(Delivery::FromRig(frame)));
        let mut clock = Stream::Clock.seeded(seed);
        let planner_due = cell.cycle.mul_f64(clock.random());
        Ok(Self {
            cell: cell.clone(),
            seconds: script.seconds,
            planner,
            supervisor: (guarding == Guarding::Full)
                .then(|| Supervisor::new(cell.clone(), Memory::Clear))
                .transpose()?,
            rig,
            scorer: Scorer::new(cell, script, seed),
            underway,
            backlog: Vec::new(),
            stalled: 0,
            now: Duration::ZERO,
            next_tick: Duration::ZERO,
            planner_period: cell.cycle.mul_f64(1.0 + clock.random_range(-CLOCK_ERROR..CLOCK_ERROR)),
            planner_due,
            planner_acts: planner_due,
            clock,
        })
    }

    /// Run to the end.
    pub fn run(mut self, observer: &mut dyn Observer) -> Outcome {
        while !self.is_over() {
            self.step(observer);
        }
        self.outcome()
    }

    /// Whether the script's time is up, or nothing more can happen.
    pub fn is_over(&self) -> bool {
        let latched = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.mode() == Mode::Latched);
        let never_started = self.planner.job_time() == 0.0 && self.now > LONGEST_BOOT;
        let wrecked = self.supervisor.is_none() && self.rig.ruling().breach.is_some();
        let settled = !self.scorer.awaits_shutdown(self.now) && self.planner.job_time() >= self.seconds;
        let stopping = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.mode() == Mode::Stopping);
        let overtime = self.planner.job_time() >= self.seconds + LONGEST_BOOT.as_secs_f64();
        settled && !stopping
            || overtime
            || latched && !self.planner.injector.will_reset()
            || never_started
            || wrecked
    }

    /// The score so far.
    pub fn outcome(&self) -> Outcome {
        self.scorer.outcome(self.now, self.rig.ruling())
    }

    /// Run up to and including the supervisor's next cycle.
    pub fn step(&mut self, observer: &mut dyn Observer) {
        while self.planner_acts <= self.next_tick {
            self.now = self.planner_acts;
            self.planner_cycle(observer);
            self.planner_due += self.planner_period;
            self.planner_acts =
                self.planner_due + self.cell.cycle.mul_f64(self.clock.random_range(0.0..JITTER));
        }
        self.now = self.next_tick;
        let underway = &mut self.underway;
        if self.supervisor.is_some() && self.stalled == 0 {
            underway.extend(self.backlog.drain(..).chain([Input::Tick]).map(Delivery::ToCore));
        } else if self.stalled > 0 {
            self.stalled -= 1;
            self.rig.idle(&mut |frame| underway.push_back(Delivery::FromRig(frame)));
        }
        self.deliver(observer);
        let targets = self.rig.demands().map(|demand| match demand.servo {
            Servo::Follow(target) => Some(target),
            _ => None,
        });
        self.scorer.cycle_ended(self.now, targets);
        self.next_tick += self.supervisor.as_ref().map_or(self.cell.cycle, Supervisor::period);
    }

    fn planner_cycle(&mut self, observer: &mut dyn Observer) {
        let underway = &mut self.underway;
        let turn = self.planner.cycle(&mut |frame| underway.push_back(Delivery::FromPlanner(frame)));
        // With nothing in between, the drives' time would stand still while the planner is quiet.
        let syncs = |delivery: &Delivery| matches!(delivery, Delivery::FromPlanner(frame) if is_sync(frame));
        if self.supervisor.is_none() && !underway.iter().any(syncs) {
            self.rig.idle(&mut |frame| underway.push_back(Delivery::FromRig(frame)));
        }
        if let Some(action) = &turn.began {
            observer.injected(self.now, action);
            self.scorer.injected(self.now, action);
            self.act(action);
        }
        if let Some((targets, label)) = turn.issued {
            self.scorer.issued(self.now, targets, label, self.supervisor.is_some());
        }
        self.deliver(observer);
    }

    /// Do what the planner cannot do by itself.
    fn act(&mut self, action: &Action) {
        let underway = &mut self.underway;
        let mut any_joint = || self.planner.injector.any_joint(&self.cell);
        match *action {
            Action::EmergencyStop {} => {
                self.rig
                    .emergency_stop(any_joint(), &mut |frame| underway.push_back(Delivery::FromRig(frame)));
            }
            Action::LostFeedback {} => self.rig.mute(any_joint()),
            Action::Stall { seconds } if self.supervisor.is_some() => {
                self.stalled = (seconds / self.cell.cycle.as_secs_f64()).round() as u32;
                self.backlog.push(Input::Missed(self.stalled));
            }
            Action::Stop {} => underway.push_back(Delivery::ToCore(Input::Operator(Order::Stop))),
            Action::Reset {} => {
                self.rig.repair();
                underway.push_back(Delivery::ToCore(Input::Operator(Order::Reset)));
            }
            _ => {}
        }
    }

    fn deliver(&mut self, observer: &mut dyn Observer) {
        let Self { planner, supervisor, rig, scorer, underway, backlog, now, .. } = self;
        while let Some(delivery) = underway.pop_front() {
            let input = match (delivery, supervisor.is_some()) {
                (Delivery::ToPlanner(frame), _) | (Delivery::FromRig(frame), false) => {
                    planner
                        .handle_frame(&frame, &mut |frame| underway.push_back(Delivery::FromPlanner(frame)));
                    continue;
                }
                (Delivery::ToRig(frame), _) | (Delivery::FromPlanner(frame), false) => {
                    rig.handle_frame(&frame, &mut |frame| underway.push_back(Delivery::FromRig(frame)));
                    continue;
                }
                (Delivery::FromPlanner(frame), true) => Input::Planner(frame),
                (Delivery::FromRig(frame), true) => Input::Drives(frame),
                (Delivery::ToCore(input), _) => input,
            };
            let Some(supervisor) = supervisor else { continue };
            if !backlog.is_empty() {
                backlog.push(input);
                continue;
            }
            observer.input(*now, supervisor, &input);
            supervisor.handle(*now, &input, &mut |output| {
                observer.output(*now, &output);
                match output {
                    Output::Planner(frame) => underway.push_back(Delivery::ToPlanner(frame)),
                    Output::Drives(frame) => underway.push_back(Delivery::ToRig(frame)),
                    Output::Remember(_) => underway.push_back(Delivery::ToCore(Input::Remembered)),
                    Output::Judged { targets, good } => scorer.judged(*now, &targets, good),
                    Output::Event(event) => scorer.event(*now, &event),
                }
            });
        }
    }

    /// Give the supervisor an order of the operator's, before its next cycle.
    pub fn order(&mut self, order: Order) {
        self.underway.push_back(Delivery::ToCore(Input::Operator(order)));
    }

    /// Simulated time since the cell was switched on.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// None if the cell is not guarded.
    pub fn supervisor(&self) -> Option<&Supervisor> {
        self.supervisor.as_ref()
    }

    /// The drives and the arm.
    pub fn rig(&self) -> &Rig {
        &self.rig
    }

    /// The planner, which also takes injections that are not in the script.
    pub fn planner(&mut self) -> &mut Planner {
        &mut self.planner
    }
}
