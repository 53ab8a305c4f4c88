//! The control thread. It never allocates or panics, and blocks only to wait for a frame or its deadline.

use std::time::{Duration, Instant};

use armwarden_canbridge::ring::RingState;
use armwarden_recorder::Tap;
use armwarden_supervisor::network::Answer;
use armwarden_supervisor::{Event, HANDOVER_BYTES, Input, Memory, Order, Output, Status, Supervisor};
use rtrb::{Consumer, Producer, RingBuffer};
use serde::{Deserialize, Serialize};

use super::drive_bus::Frames;
use super::link::Traffic;
use super::planner::{PlannerChannel, PlannerSide};
use super::standby::Turns;
use super::timing::{Stopwatch, Timing};
use super::tracker::ReportReceiver;
use super::{Deadline, DriveBus, Interrupt, Link, Probe, RealTime};

/// After a signal, how long to wait for a standstill that may never be confirmed. The drives'
/// watchdogs take over from there.
const LONGEST_EXIT: Duration = Duration::from_secs(15);
/// A cycle is skipped if it would begin later than this share of one. A standby has sent it well before.
const LATEST: f64 = 0.9;
/// Frames come in bursts, and waking costs more than a frame does. So they are taken at most this often, which is less
/// than a full classic frame lasts at 1 Mbit/s.
const INTAKE_PERIOD: Duration = Duration::from_micros(100);
/// How often the status is published. A cycle with a bad setpoint always is, so that a console sees it.
pub const STATUS_PERIOD: Duration = Duration::from_millis(20);

/// The supervisor and its surroundings at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// Since the supervisor started.
    pub uptime: Duration,
    /// The core's own.
    pub status: Status,
    /// What the host grants the control thread.
    pub host: RealTime,
    /// Totals on the planner's side.
    pub planner_bus: Traffic,
    /// Totals on the drives' side.
    pub drive_bus: Traffic,
    /// Whether that is a ring with a break.
    #[serde(default)]
    pub ring: RingState,
    /// What the cycles have cost.
    pub timing: Timing,
    /// Orders of the operator that the core has taken in.
    pub orders: u64,
    /// Events that found their ring full.
    pub lost_events: u64,
    /// The disk has fallen so far behind that nothing is being recorded.
    pub recorder_is_dropping: bool,
}

impl Snapshot {
    /// Of a core that runs on no real host.
    pub fn of(uptime: Duration, status: Status) -> Self {
        let (host, planner_bus, drive_bus, timing, orders, lost_events) = Default::default();
        Self {
            uptime,
            status,
            host,
            planner_bus,
            drive_bus,
            ring: RingState::Whole,
            timing,
            orders,
            lost_events,
            recorder_is_dropping: false,
        }
    }
}

/// The other ends of the control thread's rings.
pub struct Remote {
    pub inputs: Producer<Input>,
    pub events: Consumer<(Duration, Event)>,
    pub memories: Consumer<Memory>,
    pub snapshots: Consumer<Snapshot>,
}

pub struct Control {
    supervisor: Supervisor,
    planner: PlannerSide,
    /// None without a tracker.
    reports: Option<ReportReceiver>,
    drives: DriveBus,
    /// The frames of the tick that is being handled. They are sent together, once the standby could go on from them.
    cycle_frames: Frames,
    /// None without a standby.
    turns: Option<Turns>,
    /// Room for what it hands back.
    handed_back: Vec<u8>,
    /// When the next cycle is due, and when the last one was.
    deadline: Deadline,
    last_due: Instant,
    interrupt: Interrupt,
    inputs: Consumer<Input>,
    events: Producer<(Duration, Event)>,
    /// The core asks for one at a time, so this ring is never full.
    memories: Producer<Memory>,
    snapshots: Producer<Snapshot>,
    published: Option<Instant>,
    tap: Option<Tap>,
    probe: Option<Box<dyn Probe>>,
    started: Instant,
    /// The time of the inputs that are being handled. Those that come together share one, which keeps recordings small.
    now: Duration,
    host: RealTime,
    stopwatch: Stopwatch,
    orders: u64,
    lost_events: u64,
}

impl Control {
    pub fn new(
        supervisor: Supervisor,
        planner: PlannerSide,
        drives: DriveBus,
        turns: Option<Turns>,
        interrupt: Interrupt,
        tap: Option<Tap>,
        probe: Option<Box<dyn Probe>>,
    ) -> (Self, Remote) {
        let (to_control, inputs) = RingBuffer::new(64);
        let (events, from_events) = RingBuffer::new(1024);
        let (memories, from_memories) = RingBuffer::new(1);
        let (snapshots, from_snapshots) = RingBuffer::new(32);
        let (started, host) = (Instant::now(), RealTime::default());
        let control = Self {
            supervisor,
            planner,
            reports: None,
            drives,
            cycle_frames: Frames::new(),
            turns,
            handed_back: vec![u8::MAX; HANDOVER_BYTES],
            deadline: Deadline::now(),
            last_due: started,
            interrupt,
            inputs,
            events,
            memories,
            snapshots,
            published: None,
            tap,
            probe,
            started,
            now: Duration::ZERO,
            host,
            stopwatch: Stopwatch::default(),
            orders: 0,
            lost_events: 0,
        };
        (
            control,
            Remote {
                inputs: to_control,
                events: from_events,
                memories: from_memories,
                snapshots: from_snapshots,
            },
        )
    }

    /// Take these `reports` of a tracker before each tick.
    pub fn track(&mut self, reports: ReportReceiver) {
        self.reports = Some(reports);
    }

    /// Supervise until a signal has come and the arm is put down.
    pub fn run(&mut self) -> Snapshot {
        self.host = RealTime::request(RealTime::CONTROL_PRIORITY);
        let cycle = self.supervisor.cell().cycle;
        self.deadline = Deadline::now();
        let mut exiting: Option<Instant> = None;
        while !self.supervisor.may_exit() && exiting.is_none_or(|since| since.elapsed() < LONGEST_EXIT) {
            let links = self.drives.links().chain(self.planner.link().map(|link| &*link));
            Link::wait(links, self.drives.is_sending(), self.deadline.instant());
            let (due, woke) = (self.deadline.instant(), Instant::now());
            self.now = Duration::from_micros(woke.saturating_duration_since(self.started).as_micros() as u64);
            // In this order, so that no cycle which the standby has sent counts as missed.
            let missed = self.deadline.missed(cycle, LATEST);
            if self.is_overtaken() {
                self.take_back();
                self.stopwatch.worked(woke.elapsed());
                continue;
            }
            let Some(missed) = missed else {
                self.take_frames();
                self.flush();
                self.stopwatch.worked(woke.elapsed());
                if !self.drives.is_sending() {
                    Link::wait([], false, due.min(woke + INTAKE_PERIOD));
                }
                continue;
            };
            self.last_due = self.deadline.instant();
            self.turns.iter().for_each(|turns| turns.announce_work(due));
            // The service has ended only if it failed, and then the operator can no longer reach us.
            if exiting.is_none() && (self.interrupt.came() || self.inputs.is_abandoned()) {
                exiting = Some(Instant::now());
                self.handle(&Input::Operator(Order::Exit));
            }
            self.cycle(missed, cycle);
            if self.is_overtaken() {
                self.take_back();
            }
            self.take_messages();
            self.flush();
            self.stopwatch.cycled(woke.saturating_duration_since(due), woke.elapsed());
            if self.published.is_none_or(|last| last.elapsed() >= STATUS_PERIOD) {
                self.published = Some(Instant::now());
                _ = self.snapshots.push(self.snapshot());
            }
        }
        self.snapshot()
    }

    fn is_overtaken(&self) -> bool {
        self.turns.as_ref().is_some_and(|turns| turns.is_overtaken(&self.drives))
    }

    /// Go on from the standby's last cycle, and take in what the planner has sent meanwhile.
    fn take_back(&mut self) {
        let Some(turns) = &mut self.turns else { return };
        turns.announce_work(self.last_due);
        // If the standby has been quicker, this is tried again at once.
        self.deadline = Deadline::now();
        let Some((due, handover)) = turns.take_over(&mut self.drives) else { return };
        let lapse = due.saturating_duration_since(self.last_due);
        self.deadline = Deadline::at(due);
        self.handed_back.clear();
        self.handed_back.extend(handover.iter().take(HANDOVER_BYTES));
        let input = Input::HandBack(std::mem::take(&mut self.handed_back));
        self.handle(&input);
        if let Input::HandBack(room) = input {
            self.handed_back = room;
        }
        self.drives.allow(lapse);
        self.planner.link().into_iter().for_each(|link| link.allow(lapse));
        // The arm has latched, and the master has given up on these. Answering them all would take many cycles.
        let cell = self.supervisor.cell();
        if lapse > cell.longest_lapse().saturating_add(cell.cycle.saturating_mul(2)) {
            while self.planner.link().and_then(Link::receive).is_some() {}
        }
        self.take_frames();
        self.take_messages();
        self.flush();
    }

    fn cycle(&mut self, missed: u32, cycle: Duration) {
        if missed > 0 {
            self.handle(&Input::Missed(missed));
        }
        let elapsed = cycle.saturating_mul(missed.saturating_add(1));
        if let Some(link) = self.planner.link() {
            link.drop_stale();
            link.allow(elapsed);
        }
        self.drives.allow(elapsed);
        self.take_frames();
        // The last cycle's SYNC may have waited for echoes that were among those.
        self.drives.flush();
        if let Some(state) = self.drives.end_cycle() {
            self.handle(&Input::Ring(state));
        }
        while let Ok(input) = self.inputs.pop() {
            self.orders += u64::from(matches!(input, Input::Operator(_)));
            self.handle(&input);
        }
        if self.drives.was_down() {
            self.handle(&Input::DriveBusDown);
        }
        if let Some(report) = self.reports.as_mut().and_then(|it| it.receive(self.started + self.now)) {
            self.handle(&report);
        }
        self.handle(&Input::Tick);
        self.deadline.advance(self.supervisor.period());
        let Self { drives, cycle_frames, supervisor, .. } = self;
        match &mut self.turns {
            Some(turns) => {
                turns.send_cycle(drives, cycle_frames, self.deadline.instant(), |buffer| {
                    supervisor.hand_over(buffer)
                });
            }
            None => drives.send_cycle(cycle_frames, [&[], &[]]),
        }
        cycle_frames.clear();
        if let Some(tap) = &mut self.tap {
            tap.end_cycle(&self.supervisor);
        }
    }

    /// Send what waits for either bus, and tell the standby until when it need not step in.
    fn flush(&mut self) {
        self.drives.flush();
        match &self.turns {
            // The standby is to go on at once.
            Some(_) if self.is_overtaken() => {}
            Some(turns) if self.drives.is_sending() => turns.announce_work(self.last_due),
            Some(turns) => turns.announce_rest(self.deadline.instant()),
            None => {}
        }
        self.planner.link().into_iter().for_each(Link::flush);
    }

    /// After the tick, so that judging a network planner's setpoints never delays the drives' SYNC.
    fn take_messages(&mut self) {
        let Some(channel) = self.planner.channel() else { return };
        channel.cycled(self.started.elapsed(), || self.supervisor.status());
        while let Some(message) = self.planner.channel().and_then(PlannerChannel::receive) {
            self.handle(&Input::Network(message));
        }
    }

    fn take_frames(&mut self) {
        let mut has_heard = false;
        while let Some(frame) = self.drives.receive() {
            self.handle(&Input::Drives(frame));
            has_heard = true;
        }
        if has_heard && self.planner.link().is_some() {
            self.handle(&Input::DrivesHeard);
        }
        while let Some(frame) = self.planner.link().and_then(Link::receive) {
            self.handle(&Input::Planner(frame));
        }
    }

    fn handle(&mut self, input: &Input) {
        let now = self.now;
        if let Some(tap) = &mut self.tap {
            tap.input(now, input);
        }
        self.supervisor.handle(now, input, &mut |output| {
            if let Some(tap) = &mut self.tap {
                tap.output(&output);
            }
            match output {
                Output::Planner(frame) => {
                    if let Some(link) = self.planner.link() {
                        link.send(frame);
                    }
                }
                Output::Network(answer) => {
                    if matches!(answer, Answer::Verdict { verdict, .. } if verdict.violation.is_some()) {
                        self.published = None;
                    }
                    if let Some(channel) = self.planner.channel() {
                        channel.answer(answer);
                    }
                }
                Output::Drives(frame) if matches!(input, Input::Tick) => {
                    _ = self.cycle_frames.try_push(frame)
                }
                Output::Drives(frame) => self.drives.send(frame),
                Output::Remember(memory) => _ = self.memories.push(memory),
                Output::Event(event) => {
                    self.lost_events += u64::from(self.events.push((now, event)).is_err())
                }
                Output::Judged { good: false, .. } => self.published = None,
                Output::Judged { .. } => {}
            }
        });
        if let Some(probe) = &mut self.probe {
            probe.after(now, input, &self.supervisor);
        }
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            uptime: self.started.elapsed(),
            status: self.supervisor.status(),
            host: self.host,
            planner_bus: self.planner.traffic(),
            drive_bus: self.drives.traffic(),
            ring: self.drives.ring_state(),
            timing: self.stopwatch.timing(),
            orders: self.orders,
            lost_events: self.lost_events,
            recorder_is_dropping: self.tap.as_ref().is_some_and(Tap::is_dropping),
        }
    }
}
