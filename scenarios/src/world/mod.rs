//! The whole cell in simulated time: planner, supervisor and plant, joined by their frames.

mod actions;
mod delivery;

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::geometry::Capsule;
use armwarden_idbn::{Incident, IntrusionDetector, Response};
use armwarden_monitors::cell::{Alarm, MonitorStatus, Observation};
use armwarden_supervisor::{Input, Memory, Mode, Order, Output, ProtectiveStop, Status, Supervisor};
use rand::RngExt;

use self::delivery::Delivery;
use crate::baseline::Baseline;
use crate::cable::SimulatedRing;
use crate::drives::Task;
use crate::floor::Floor;
use crate::host::{Host, Turn};
use crate::planner::network::{self, NetworkPlanner};
use crate::score::{Mark, Scorer};
use crate::site::Site;
use crate::site::monitor_harness::MonitorHarness;
use crate::{
    Action, Fate, LEARNING_SEED, Network, Outcome, Planner, Plant, Random, Routine, Script, Stream, Uploader,
    WorldError,
};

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
    /// The paper's thresholds, in front of an interpolator.
    Paper,
    /// A wire, or for a network planner only the interpolator.
    Off,
}

/// Sees a run as it happens.
#[allow(unused_variables, reason = "each method does nothing unless it is given a body")]
pub trait Observer {
    /// The core is about to be given an input.
    fn input(&mut self, now: Duration, supervisor: &Supervisor, input: &Input) {}
    /// The core gave an output.
    fn output(&mut self, now: Duration, output: &Output) {}
    /// An injection began.
    fn injected(&mut self, now: Duration, action: &Action) {}
    /// The watch on the network raised an alarm.
    fn network_alarm(&mut self, now: Duration, incident: &Incident) {}
    /// The monitors are shown a sign, which may be part of an attack.
    fn sign(&mut self, sign: &Observation, is_attack: bool) {}
    /// They are shown a packet of the line.
    fn packet(&mut self, frame: armwarden_idbn::Frame) {}
    /// One raised an alarm.
    fn monitor_alarm(&mut self, now: Duration, alarm: &Alarm) {}
}

impl Observer for () {}

/// The planner, on its bus or on a network.
enum Source {
    Bus(Box<Planner>),
    NetworkPlanner(Box<NetworkPlanner>),
}

impl Source {
    fn routine(&self) -> &Routine {
        match self {
            Self::Bus(planner) => &planner.routine,
            Self::NetworkPlanner(remote) => &remote.routine,
        }
    }

    fn routine_mut(&mut self) -> &mut Routine {
        match self {
            Self::Bus(planner) => &mut planner.routine,
            Self::NetworkPlanner(remote) => &mut remote.routine,
        }
    }
}

/// One run of a script.
pub struct World {
    pub(crate) cell: Cell,
    seconds: f64,
    abrupt_stop: bool,
    planner: Source,
    /// At most one of these stands between the planner and the drives.
    supervisor: Option<Box<Supervisor>>,
    baseline: Option<Box<Baseline>>,
    plant: Plant,
    /// The host's network, if the script has one and there is a supervisor to watch it.
    site: Option<Site>,
    /// The line and its monitors, likewise.
    harness: Option<Box<MonitorHarness>>,
    /// The people around the arm, if the cell has safeguards or the script has people.
    floor: Option<Box<Floor>>,
    scorer: Scorer,
    underway: VecDeque<Delivery>,
    host: Host,
    /// The drives' cable, if the script breaks it.
    ring: Option<SimulatedRing>,
    now: Duration,
    next_tick: Duration,
    /// The planner's clock: its period, its next cycle, and that cycle with its jitter.
    planner_period: Duration,
    planner_due: Duration,
    planner_acts: Duration,
    clock: Random,
    faults: Random,
}

impl World {
    /// `script` on `cell`. Every choice and all noise come from `seed`.
    pub fn new(cell: &Cell, script: &Script, guarding: Guarding, seed: u64) -> Result<Self, WorldError> {
        let thresholds = match script.job_thresholds || guarding == Guarding::Paper {
            true => Some(cell.job.clone().ok_or(WorldError::NoThresholds)?),
            false => None,
        };
        WorldError::check(cell, script)?;
        let cell = &script.cell(cell);
        // The paper's method judges messages, so a planner on a bus is moved to a network for it. So is one with targets,
        // where its frames have no positions.
        let lacks_positions =
            script.input == Some(crate::Input::Targets) && !cell.drives.mode.has_positions();
        let needs_network = guarding == Guarding::Paper || lacks_positions;
        let network = script.network.or(needs_network.then(|| Network::every(cell.cycle.as_secs_f64())));
        let planner = match network {
            Some(network) => {
                let uploads = script.input == Some(crate::Input::Trajectories) && guarding == Guarding::Full;
                let uploader = uploads.then(|| Uploader::new(cell));
                Source::NetworkPlanner(NetworkPlanner::new(cell, script, network, seed).with(uploader).into())
            }
            None => Source::Bus(Planner::new(cell, script, seed, guarding == Guarding::Full).into()),
        };
        let baseline = (network.is_some() && guarding != Guarding::Full)
            .then(|| Baseline::new(cell, thresholds.filter(|_| guarding == Guarding::Paper)).into());
        let period = network.map_or(cell.cycle, |network| Duration::from_secs_f64(network.period));
        let clock_error = network.map_or(0.0, |network| network.clock_error).max(CLOCK_ERROR);
        let pose = planner.routine().pose();
        let mut plant = match &script.true_arm {
            Some(arm) => arm.plant(&pose, seed),
            None if script.line => Plant::new(cell, &pose, LEARNING_SEED).with_noise(seed),
            None if script.is_learned_from => Plant::with_drives_of(cell, &pose, seed, LEARNING_SEED),
            None => Plant::new(cell, &pose, seed),
        };
        let mut underway = VecDeque::new();
        plant.start(&mut |frame| underway.push_back(Delivery::FromPlant(frame)));
        let mut clock = Stream::Clock.seeded(seed);
        let planner_due = cell.cycle.mul_f64(clock.random());
        Ok(Self {
            cell: cell.clone(),
            seconds: script.seconds,
            abrupt_stop: script.abrupt_stop,
            planner,
            supervisor: (guarding == Guarding::Full).then(|| Supervisor::new(cell, Memory::Clear).into()),
            baseline,
            plant,
            site: script.office.filter(|_| guarding == Guarding::Full).map(|office| Site::new(office, seed)),
            harness: (script.line && guarding == Guarding::Full)
                .then(|| MonitorHarness::new(cell, script, seed).into()),
            floor: Floor::new(cell, script, seed).map(Box::new),
            scorer: Scorer::new(cell, script, seed),
            underway,
            host: Host::default(),
            ring: (guarding == Guarding::Full
                && script.inject.iter().any(|it| it.action == Action::CableBreak {}))
            .then(|| SimulatedRing::new(cell)),
            now: Duration::ZERO,
            next_tick: Duration::ZERO,
            planner_period: period.mul_f64(1.0 + clock.random_range(-clock_error..clock_error)),
            planner_due,
            planner_acts: planner_due,
            clock,
            faults: Stream::Fault.seeded(seed),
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
        let (mode, routine) = (self.supervisor().map(Supervisor::mode), self.planner.routine());
        let at_rest = self.plant.mechanism().v().iter().all(|v| v.abs() < 1e-3);
        let latched = mode == Some(Mode::Latched) && !routine.injector.will_reset()
            || self.baseline.as_ref().is_some_and(|baseline| baseline.has_shut_down() && at_rest);
        let latched = latched || self.host.has_ended();
        let never_started = routine.job_time() == 0.0 && self.now > LONGEST_BOOT;
        // The paper's verdicts are scored to the end, whatever they have let happen to the arm.
        let wrecked = mode.is_none() && self.baseline.is_none() && self.plant.ruling().breach.is_some();
        let time = self.floor.as_ref().map_or(routine.job_time(), |floor| floor.time(&self.plant));
        let done = time >= self.seconds && !self.scorer.awaits_shutdown(self.now);
        let overtime = time >= self.seconds + LONGEST_BOOT.as_secs_f64();
        let caught =
            self.harness.as_ref().is_some_and(|harness| harness.has_caught()) && self.underway.is_empty();
        (done || caught) && mode != Some(Mode::Stopping) || overtime || latched || never_started || wrecked
    }

    /// The score so far.
    pub fn outcome(&self) -> Outcome {
        let network = self.site.as_ref().map(|site| site.score(self.now));
        let mut outcome = self.scorer.outcome(self.now, self.plant.ruling(), network);
        outcome.failures.extend(self.harness.iter().flat_map(|harness| harness.failures()));
        if self.ring.as_ref().is_some_and(|ring| ring.cable.state() != self.scorer.ring) {
            outcome.failures.push("no alarm said rightly where the ring is broken".into());
        }
        let monitors = self.harness.as_ref().map(|it| it.score());
        let alarms = [
            monitors.map(|it| (it.caught, it.longest_delay_s)),
            network.map(|it| (it.caught, it.longest_delay_s)),
        ];
        let alarmed = alarms.into_iter().flatten().find_map(|(caught, delay)| (caught > 0).then_some(delay));
        Outcome {
            handovers: self.plant.handovers(),
            monitors,
            job_s: self.floor.as_ref().map(|_| self.planner.routine().job_time()),
            occupied_s: self.floor.as_ref().map(|floor| floor.occupied),
            reaction_s: alarmed.or(outcome.reaction_s),
            ..outcome
        }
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
        let arms_time = self.plant.time();
        let turn = self.host.begin_cycle(|input| self.underway.push_back(Delivery::ToCore(input)));
        let news = self.ring.as_mut().and_then(SimulatedRing::end_cycle);
        self.underway.extend(news.map(Input::Ring).map(Delivery::ToCore));
        self.take_messages();
        self.watch_network(observer);
        self.watch_floor(observer);
        let underway = &mut self.underway;
        if let Some(baseline) = &mut self.baseline {
            baseline.tick(&mut |frame| underway.push_back(Delivery::ToPlant(frame)));
        }
        match turn {
            Turn::Supervisor | Turn::Both => underway.push_back(Delivery::ToCore(Input::Tick)),
            Turn::Standby => {}
            Turn::Nobody => self.plant.host_is_down(),
        }
        self.deliver(observer);
        if matches!(turn, Turn::Standby | Turn::Both) {
            self.host.run_standby(&mut |frame| self.underway.push_back(Delivery::ToPlant(frame)));
            self.deliver(observer);
        }
        if self.supervisor.is_some() || self.baseline.is_some() {
            self.keep_time(arms_time, observer);
        }
        if turn == Turn::Supervisor && matches!(self.planner, Source::Bus(_)) {
            self.underway.push_back(Delivery::ToCore(Input::DrivesHeard));
            self.deliver(observer);
        }
        let targets = self.plant.demands().map(|demand| match demand.task {
            Task::Follow(_, target) => Some(target),
            _ => None,
        });
        self.scorer.cycle_ended(self.now, targets);
        self.scorer.note_onset(self.now, self.plant.fault().is_some());
        // What only monitors can see calls for no shutdown.
        self.scorer.fault(
            self.now,
            self.plant.fault().filter(|_| self.harness.is_none() || self.cell.checks_model()),
        );
        self.run_monitors(observer);
        if self.abrupt_stop && self.scorer.is_latched() {
            for joint in 0..self.cell.joints.len() {
                self.plant
                    .emergency_stop(joint, &mut |frame| self.underway.push_back(Delivery::FromPlant(frame)));
            }
        }
        self.scorer.arm_is_at(self.plant.mechanism().q());
        self.next_tick += self.supervisor().map_or(self.cell.cycle, Supervisor::period);
    }

    fn planner_cycle(&mut self, observer: &mut dyn Observer) {
        let underway = &mut self.underway;
        let judged = self.supervisor.is_some() || self.baseline.is_some();
        let turns = match &mut self.planner {
            Source::Bus(planner) => {
                vec![planner.cycle(&mut |frame| underway.push_back(Delivery::FromPlanner(frame)))]
            }
            Source::NetworkPlanner(remote) => {
                let view = self.supervisor.as_ref().map(|supervisor| network::view(&supervisor.status()));
                let view = view.or(self.baseline.as_ref().map(|baseline| baseline.view()));
                remote.cycle(self.now, view.expect("something interpolates a network planner's setpoints"))
            }
        };
        let arms_time = self.plant.time();
        for turn in turns {
            if let Some(action) = &turn.began {
                observer.injected(self.now, action);
                self.scorer.injected(self.now, action);
                self.harness.iter_mut().for_each(|harness| harness.begin(self.now.as_secs_f64(), action));
                self.act(action);
            }
            turn.planned.iter().for_each(|planned| self.scorer.planned(planned));
            if let Some((mark, label)) = turn.issued {
                self.scorer.issued(self.now, mark, label, judged);
            }
        }
        self.deliver(observer);
        if !judged {
            self.keep_time(arms_time, observer);
        }
    }

    /// The arm's time passes with its master's commands. If none has come `since`, it passes all the same.
    fn keep_time(&mut self, since: f64, observer: &mut dyn Observer) {
        if self.plant.time() == since {
            self.plant.idle(&mut |frame| self.underway.push_back(Delivery::FromPlant(frame)));
            self.deliver(observer);
        }
    }

    fn take_messages(&mut self) {
        let Source::NetworkPlanner(remote) = &mut self.planner else { return };
        if let Some((uploader, supervisor)) = remote.uploader.as_mut().zip(self.supervisor.as_ref()) {
            let known = uploader.fates.len();
            self.underway
                .extend(uploader.serve(&supervisor.status()).map(Input::Network).map(Delivery::ToCore));
            for (seq, fate) in
                uploader.fates[known..].iter().filter(|(_, fate)| !matches!(fate, Fate::Ended(_)))
            {
                self.scorer.judged(
                    self.now,
                    |mark| *mark == Mark::Seq(*seq),
                    matches!(fate, Fate::Accepted(_)),
                );
            }
        }
        while let Some(message) = remote.arrived(self.now) {
            let Some(baseline) = &mut self.baseline else {
                self.underway.push_back(Delivery::ToCore(Input::Network(message)));
                continue;
            };
            if let Some((seq, good)) = baseline.hear(&message) {
                self.scorer.judged(self.now, |mark| *mark == Mark::Seq(seq), good);
                if baseline.has_shut_down() {
                    self.scorer.shut_down(self.now, "violations-in-a-row");
                }
            }
        }
    }

    fn watch_network(&mut self, observer: &mut dyn Observer) {
        let (Some(site), Some(supervisor)) = (&mut self.site, &self.supervisor) else { return };
        for duty in site.step(self.now, supervisor.status().counters.waited(self.cell.cycle)) {
            match duty {
                Response::Alarm(incident) => observer.network_alarm(self.now, &incident),
                Response::Stop(_) => self.underway.push_back(Delivery::ToCore(Input::NetworkAttack)),
                Response::Keep(..) | Response::Firewall => {}
            }
        }
    }

    fn watch_floor(&mut self, observer: &mut dyn Observer) {
        let (Some(floor), has_begun) = (&mut self.floor, self.planner.routine().job_time() > 0.0) else {
            return;
        };
        let due: Vec<_> = std::iter::from_fn(|| floor.due(&self.cell, &self.plant, has_begun)).collect();
        for action in due {
            observer.injected(self.now, &action);
            self.scorer.injected(self.now, &action);
            self.act(&action);
        }
        let report = self.floor.as_mut().and_then(|floor| floor.step(&self.cell, &mut self.plant));
        self.underway.extend(report.map(Delivery::ToCore));
        let Some(Status { safeguards, .. }) = self.supervisor().map(Supervisor::status) else { return };
        self.scorer.safeguards(self.now, &safeguards, self.plant.mechanism().q());
        // The operator ends the stop of power-on.
        if !has_begun && safeguards.stop == Some(ProtectiveStop::AwaitingRestart) {
            self.order(Order::Restart);
        }
    }

    fn run_monitors(&mut self, observer: &mut dyn Observer) {
        let (Some(harness), Some(supervisor)) = (&mut self.harness, &self.supervisor) else { return };
        let (t, routine) = (self.now.as_secs_f64(), self.planner.routine());
        harness.step_line(
            t,
            self.cell.cycle.as_secs_f64(),
            self.plant.mechanism().q(),
            routine.stays(),
            observer,
        );
        let is_attack = routine.is_astray() || self.plant.fault().is_some() || harness.is_tampered_with();
        harness.show(t, &Observation::of_status(t, &supervisor.status()), is_attack, observer);
        for kind in harness.take_alarms().filter(|kind| self.cell.monitors.stop.contains(kind)) {
            self.scorer.allow_stop();
            self.underway.push_back(Delivery::ToCore(Input::Monitor(kind)));
        }
    }

    /// Give the supervisor an order of the operator's, before its next cycle.
    pub fn order(&mut self, order: Order) {
        if let Order::Reduce(reduced) = order {
            self.plant.reduce(reduced);
        }
        self.underway.push_back(Delivery::ToCore(Input::Operator(order)));
    }

    /// Put a new supervisor in the old one's place, which starts with this `memory`.
    pub fn restart(&mut self, memory: Memory) {
        self.restart_with(&self.cell.clone(), memory);
    }

    /// The same with one that is told of another `cell` than the true one.
    pub fn restart_with(&mut self, cell: &Cell, memory: Memory) {
        self.supervisor = Some(Supervisor::new(cell, memory).into());
    }

    /// Simulated time since the cell was switched on.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// None if the cell is not guarded.
    pub fn supervisor(&self) -> Option<&Supervisor> {
        self.supervisor.as_deref()
    }

    /// The watch on the network, if there is one.
    pub fn intrusion_detector(&mut self) -> Option<&mut IntrusionDetector> {
        self.site.as_mut().map(|site| &mut site.sentry)
    }

    /// How the monitors stand.
    pub fn monitor_statuses(&mut self) -> Vec<MonitorStatus> {
        self.harness.as_mut().map(|harness| harness.monitor_statuses()).unwrap_or_default()
    }

    /// Every part of everyone around the arm, as they truly are.
    pub fn people(&self) -> impl Iterator<Item = Capsule> {
        self.floor.iter().flat_map(|floor| floor.bodies())
    }

    /// The drives and the arm.
    pub fn plant(&self) -> &Plant {
        &self.plant
    }

    /// The same, to be changed.
    pub fn plant_mut(&mut self) -> &mut Plant {
        &mut self.plant
    }

    /// In a script with trajectories, what sends them. It also takes some that are not in the script.
    pub fn uploader(&mut self) -> Option<&mut Uploader> {
        if let Source::NetworkPlanner(remote) = &mut self.planner { remote.uploader.as_mut() } else { None }
    }

    /// The planner, which also takes injections that are not in the script.
    pub fn planner(&mut self) -> &mut Routine {
        self.planner.routine_mut()
    }
}
