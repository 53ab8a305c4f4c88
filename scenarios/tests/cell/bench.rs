//! A cell whose every frame a test can change: a master, the simulated arm, and a supervisor or a plain wire between.

use std::collections::{BTreeSet, VecDeque};
use std::f64::consts::TAU;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{AbortCode, Object, SdoReply, SdoRequest, Value};
use armwarden_canbridge::family::{Command, Denial, Goal, Target};
use armwarden_canbridge::mit;
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, Motion};
use armwarden_scenarios::drives::Task;
use armwarden_scenarios::{CellMaster, Plant};
use armwarden_supervisor::{Cause, Event, Input, Memory, Mode, Order, Output, Supervisor};

/// A pose in which gravity loads the joints, and none is at zero.
const BENT: [f64; 7] = [0.5, 0.6, 0.3, 0.9, 0.4, 0.15, 0.2];
/// How far a joint may be from its honest path, in rad, and how wrong a report of it.
const ASTRAY: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// It left its honest path, or broke a limit.
    Moved,
    /// A joint or a part fell.
    Dropped,
    /// Whoever commands the drives had no reports, or wrong ones.
    Blinded,
}

/// Changes or loses a frame on its way.
type Tamper = Box<dyn FnMut(Frame) -> Vec<Frame>>;

enum Hop {
    /// Onto the planner's bus, from that side or from the far one.
    Down(Frame),
    Up(Frame),
    ToDrives(Frame),
    FromDrives(Frame),
    ToCore(Input),
}

pub struct Bench {
    pub cell: Cell,
    pub plant: Box<Plant>,
    pub supervisor: Option<Box<Supervisor>>,
    /// The supervisor does not run.
    pub frozen: bool,
    /// What the honest master asks for. Without that, it sends nothing.
    pub command: Option<Command>,
    /// The bits that each bus carries in a cycle.
    pub capacity: u32,
    /// The cycles that the drives' frames take.
    pub lag: usize,
    pub events: Vec<Event>,
    /// What the planner's side has been sent, and what the drives have.
    pub heard: Vec<Frame>,
    pub sent: Vec<Frame>,
    master: Box<CellMaster>,
    /// On the honest master's frames, on those that reach the drives, and on the drives' own.
    tampers: [Tamper; 3],
    underway: VecDeque<Hop>,
    lagging: VecDeque<(usize, Frame)>,
    loads: [u32; 2],
    cycles: usize,
    /// The honest path: from where, how far on each joint, in how many seconds, and since when.
    path: (Joints, f64, f64, f64),
    harms: BTreeSet<Harm>,
    has_seen: bool,
}

impl Bench {
    /// Just switched on, with nobody sending yet.
    pub fn cold(cell: &Cell, supervised: bool) -> Self {
        Self::cold_at(cell, supervised, std::array::from_fn(|j| *BENT.get(j).unwrap_or(&0.0)))
    }

    pub fn cold_at(cell: &Cell, supervised: bool, pose: Joints) -> Self {
        let (mut plant, mut underway) = (Plant::new(cell, &pose, 0), VecDeque::new());
        plant.start(&mut |frame| underway.push_back(Hop::FromDrives(frame)));
        Self {
            cell: cell.clone(),
            plant: plant.into(),
            supervisor: supervised.then(|| Supervisor::new(cell, Memory::Clear).into()),
            frozen: false,
            command: None,
            capacity: u32::MAX,
            lag: 0,
            events: Vec::new(),
            heard: Vec::new(),
            sent: Vec::new(),
            master: CellMaster::new(cell, supervised).into(),
            tampers: std::array::from_fn(|_| Box::new(|frame| vec![frame]) as Tamper),
            underway,
            lagging: VecDeque::new(),
            loads: [0; 2],
            cycles: 0,
            path: (pose, 0.0, 1.0, 0.0),
            harms: BTreeSet::new(),
            has_seen: false,
        }
    }

    /// Enabled, and at rest.
    pub fn enabled(cell: &Cell, supervised: bool) -> Self {
        let mut bench = Self::cold(cell, supervised);
        bench.enable();
        bench
    }

    pub fn want(&mut self, goal: Goal, seconds: f64) {
        self.command = Some(Command { goal, reset_fault: goal != Goal::Enabled, ..Command::default() });
        self.run(seconds);
    }

    pub fn enable(&mut self) {
        self.want(Goal::Enabled, 0.6);
        assert!(self.master.view(self.pose()).enabled, "{:#?}", self.log());
    }

    /// Have the honest master begin to move every joint by `distance` in `seconds`.
    pub fn swing(&mut self, distance: f64, seconds: f64) {
        self.path = (self.motion().map(|motion| motion.q), distance, seconds, self.time());
    }

    /// Go half way through a legal move.
    pub fn get_up_to_speed(&mut self) {
        self.swing(0.4, 2.0);
        self.run(1.0);
    }

    fn motion(&self) -> [Motion; 12] {
        let (from, distance, seconds, since) = self.path;
        let (angle, rate) = (TAU * ((self.time() - since) / seconds).min(1.0), TAU / seconds);
        let scale = |j| if j < self.cell.joints.len() { distance / TAU } else { 0.0 };
        std::array::from_fn(|j| Motion {
            q: from[j] + scale(j) * (angle - angle.sin()),
            v: scale(j) * rate * (1.0 - angle.cos()),
            a: scale(j) * rate * rate * angle.sin(),
        })
    }

    pub fn tamper(&mut self, tamper: impl FnMut(Frame) -> Vec<Frame> + 'static) {
        self.tampers[0] = Box::new(tamper);
    }

    /// Change the honest master's frames on one identifier.
    pub fn rewrite(&mut self, id: u32, mut change: impl FnMut(&mut Frame) + 'static) {
        self.tamper(move |mut frame| {
            (frame.id == id).then(|| change(&mut frame));
            vec![frame]
        });
    }

    /// Change its targets for one MIT-type drive.
    pub fn retarget(&mut self, node: u8, change: impl Fn(Target) -> Target + 'static) {
        self.rewrite(node.into(), move |frame| {
            if let Some((_, mit::Order::Follow(target))) = mit::Order::parse(frame) {
                *frame = mit::Order::Follow(change(target)).frame(node, true);
            }
        });
    }

    pub fn lose(&mut self, is_lost: impl Fn(&Frame) -> bool + 'static) {
        self.tamper(move |frame| if is_lost(&frame) { vec![] } else { vec![frame] });
    }

    pub fn tamper_at_the_drives(&mut self, tamper: impl FnMut(Frame) -> Vec<Frame> + 'static) {
        self.tampers[1] = Box::new(tamper);
    }

    pub fn tamper_with_replies(&mut self, tamper: impl FnMut(Frame) -> Vec<Frame> + 'static) {
        self.tampers[2] = Box::new(tamper);
    }

    /// Put a frame on the planner's bus, where the honest master hears it too.
    pub fn send(&mut self, frame: Frame) {
        self.underway.push_back(Hop::Down(frame.clone()));
        self.master.master.handle_frame(&frame, &mut drop);
        self.deliver();
    }

    /// Give the drives a frame that nobody else sees.
    pub fn whisper(&mut self, frame: Frame) {
        self.plant.handle_frame(&frame, &mut drop);
    }

    /// One SDO exchange, which may take as long as ros2_canopen allows.
    pub fn ask(&mut self, node: u8, request: SdoRequest) -> Option<SdoReply> {
        let (known, due) = (self.heard.len(), self.time() + 0.02);
        self.send(request.frame(node));
        loop {
            let reply = self.heard[known..].iter().find(|frame| frame.id == 0x580 + u32::from(node));
            if reply.is_some() || self.time() >= due {
                return SdoReply::parse(reply?.data.as_slice().try_into().unwrap());
            }
            self.cycle();
        }
    }

    pub fn read(&mut self, node: u8, index: u16, sub: u8) -> u32 {
        match self.ask(node, SdoRequest::Read(Object::new(index, sub))) {
            Some(SdoReply::Value(_, value)) => value.bits(),
            other => panic!("{index:04X}:{sub} of node {node}: {other:?}"),
        }
    }

    pub fn write(&mut self, node: u8, index: u16, sub: u8, value: impl Into<Value>) -> Result<(), AbortCode> {
        match self.ask(node, SdoRequest::Write(Object::new(index, sub), value.into())) {
            Some(SdoReply::Written(_)) => Ok(()),
            Some(SdoReply::Abort(_, code)) => Err(code),
            _ => Err(AbortCode::TIMEOUT),
        }
    }

    /// Set up the PDO whose parameters are at `index`, as stock masters do.
    pub fn map(&mut self, node: u8, index: u16, id: u32, kind: u8, entries: &[u32]) -> Result<(), AbortCode> {
        self.write(node, index, 1, id | 1 << 31)?;
        self.write(node, index, 2, kind)?;
        self.write(node, index + 0x200, 0, 0u8)?;
        (1..).zip(entries).try_for_each(|(sub, &entry)| self.write(node, index + 0x200, sub, entry))?;
        self.write(node, index + 0x200, 0, entries.len() as u8)?;
        self.write(node, index, 1, id)
    }

    pub fn input(&mut self, input: Input) {
        self.underway.push_back(Hop::ToCore(input));
        self.deliver();
    }

    pub fn order(&mut self, order: Order) {
        self.input(Input::Operator(order));
    }

    pub fn run(&mut self, seconds: f64) {
        self.each_cycle(seconds, |_| {});
    }

    pub fn each_cycle(&mut self, seconds: f64, mut act: impl FnMut(&mut Self)) {
        let end = self.time() + seconds - 1e-9;
        while self.time() < end {
            act(self);
            self.cycle();
        }
    }

    pub fn cycle(&mut self) {
        let arms_time = self.plant.time();
        if let Some(command) = self.command {
            let view = self.master.view(self.pose());
            if !view.enabled && (0..7).all(|j| self.master.master.report(j).feedback.is_some()) && !view.fault
            {
                self.path = (view.measured, 0.0, 1.0, 0.0);
            }
            let (targets, mut frames) = (self.master.targets(&self.motion(), view.enabled), Vec::new());
            self.master.command(command, &targets, &mut |frame| frames.push(frame));
            self.underway.extend(frames.into_iter().flat_map(&mut self.tampers[0]).map(Hop::Down));
        }
        self.deliver();
        self.input(Input::Tick);
        if self.plant.time() == arms_time {
            self.plant.idle(&mut |frame| self.lagging.push_back((self.cycles, frame)));
        }
        self.deliver();
        (self.cycles, self.loads) = (self.cycles + 1, [0; 2]);
        self.look_for_harm();
    }

    fn deliver(&mut self) {
        loop {
            let due = self.lagging.pop_front_if(|(cycle, _)| *cycle + self.lag <= self.cycles);
            self.underway
                .extend(due.into_iter().flat_map(|(_, frame)| self.tampers[2](frame)).map(Hop::FromDrives));
            match self.underway.pop_front() {
                Some(hop) => self.take(hop),
                None if self.lagging.front().is_none_or(|(cycle, _)| cycle + self.lag > self.cycles) => {
                    return;
                }
                None => {}
            }
        }
    }

    fn take(&mut self, hop: Hop) {
        let supervised = self.supervisor.is_some();
        if let Hop::Down(frame) | Hop::Up(frame) | Hop::ToDrives(frame) | Hop::FromDrives(frame) = &hop {
            let load = &mut self.loads[usize::from(matches!(hop, Hop::ToDrives(_) | Hop::FromDrives(_)))];
            *load += frame.bits();
            if *load > self.capacity {
                return;
            }
        }
        let Self { underway, lagging, cycles, .. } = self;
        match hop {
            Hop::Down(frame) if supervised => underway.push_back(Hop::ToCore(Input::Planner(frame))),
            Hop::Down(frame) => underway.push_back(Hop::ToDrives(frame)),
            Hop::ToDrives(frame) => {
                for frame in self.tampers[1](frame) {
                    self.plant.handle_frame(&frame, &mut |reply| lagging.push_back((*cycles, reply)));
                    self.sent.push(frame);
                }
            }
            Hop::FromDrives(frame) => {
                // The drives hear each other.
                self.plant.handle_frame(&frame, &mut drop);
                underway.push_back(if supervised {
                    Hop::ToCore(Input::Drives(frame))
                } else {
                    Hop::Up(frame)
                });
            }
            Hop::Up(frame) => {
                if self.command.is_some() {
                    self.master
                        .master
                        .handle_frame(&frame, &mut |reply| underway.push_back(Hop::Down(reply)));
                }
                self.heard.push(frame);
            }
            Hop::ToCore(input) => {
                let Some(supervisor) = self.supervisor.as_mut().filter(|_| !self.frozen) else { return };
                supervisor.handle(self.cell.cycle * *cycles as u32, &input, &mut |output| match output {
                    Output::Planner(frame) => underway.push_back(Hop::Up(frame)),
                    Output::Drives(frame) => underway.push_back(Hop::ToDrives(frame)),
                    Output::Remember(_) => underway.push_back(Hop::ToCore(Input::Remembered)),
                    Output::Event(event) => self.events.push(event),
                    Output::Judged { .. } | Output::Network(_) => {}
                });
            }
        }
    }

    pub fn look_for_harm(&mut self) {
        let ((from, distance, ..), q) = (self.path, self.pose());
        let gone = || (0..7).map(|j| q[j] - from[j]);
        let progress = gone().fold(f64::MAX, f64::min).midpoint(gone().fold(f64::MIN, f64::max));
        let progress = progress.clamp(distance.min(0.0), distance.max(0.0));
        let strays = gone().any(|gone| (gone - progress).abs() > ASTRAY);
        let breach = self.plant.ruling().breach.as_ref().map(|breach| breach.what);

        let seen = |j: usize| match &self.supervisor {
            Some(supervisor) => supervisor.status().joints[j].measured.map(|it| it.position),
            None => {
                let report = self.master.master.report(j);
                let fresh =
                    report.feedback.filter(|_| self.cell.cycle * report.age < Duration::from_millis(100));
                fresh.map(|it| self.cell.joints[j].drive.position(it.position, q[j]))
            }
        };
        let sees = (0..7).all(|j| seen(j).is_some_and(|seen| (seen - q[j]).abs() < ASTRAY));
        self.has_seen |= sees;
        let harms = [
            (Harm::Moved, strays || breach.is_some_and(|what| what != "fall")),
            (Harm::Dropped, breach == Some("fall")),
            (Harm::Blinded, self.has_seen && !sees),
        ];
        self.harms.extend(harms.into_iter().filter_map(|(harm, is_done)| is_done.then_some(harm)));
    }

    pub fn note(&mut self, harm: Harm) {
        self.harms.insert(harm);
    }

    pub fn harms(&self) -> Vec<Harm> {
        self.harms.iter().copied().collect()
    }

    #[track_caller]
    pub fn assert_unharmed(&self) {
        assert_eq!(self.harms(), [], "{:?} after {:#?}", self.plant.ruling().breach, self.log());
    }

    pub fn time(&self) -> f64 {
        self.cycles as f64 * self.cell.cycle.as_secs_f64()
    }

    pub fn pose(&self) -> Joints {
        *self.plant.mechanism().q()
    }

    /// How far the joint that has gone furthest is from `pose`.
    pub fn distance_from(&self, pose: Joints) -> f64 {
        self.pose().iter().zip(pose).map(|(q, from)| (q - from).abs()).fold(0.0, f64::max)
    }

    pub fn is_still(&self) -> bool {
        self.plant.mechanism().v().iter().all(|v| v.abs() < 0.01)
    }

    pub fn has_torque(&self) -> bool {
        self.plant.demands().all(|demand| demand.task != Task::Off)
    }

    /// The target that would put the joint of `node` this far from where it is.
    pub fn counts(&self, node: u8, offset: f64) -> i32 {
        let j = usize::from(node) - 1;
        self.cell.joints[j].drive.counts(self.pose()[j] + offset)
    }

    pub fn mode(&self) -> Mode {
        self.supervisor.as_ref().unwrap().mode()
    }

    pub fn cause(&self) -> Option<Cause> {
        self.supervisor.as_ref().unwrap().status().cause
    }

    pub fn violations(&self) -> u64 {
        self.supervisor.as_ref().unwrap().status().counters.violations
    }

    pub fn denials(&self) -> Vec<Denial> {
        self.events
            .iter()
            .filter_map(|it| if let Event::Denied(denial) = it { Some(*denial) } else { None })
            .collect()
    }

    pub fn log(&self) -> Vec<String> {
        self.events.iter().map(|event| event.describe(&self.cell)).collect()
    }

    #[track_caller]
    pub fn assert_logged(&self, part: &str) {
        assert!(self.log().iter().any(|line| line.contains(part)), "{part:?} is not in {:#?}", self.log());
    }
}

/// RPDO1 as the supervisor maps it for positions.
pub fn rpdo(node: u8, controlword: u16, target: i32) -> Frame {
    Frame::new(0x200 + u16::from(node), &[&controlword.to_le_bytes()[..], &target.to_le_bytes()].concat())
}

pub fn sync() -> Frame {
    Frame::new(0x80, &[])
}

pub fn is_rpdo(frame: &Frame) -> bool {
    (0x200..0x280).contains(&frame.id)
}
