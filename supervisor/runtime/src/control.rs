//! The control thread. It never allocates or panics, and blocks only to wait for a frame or its deadline.

use std::time::{Duration, Instant};

use armwarden_recorder::Tap;
use armwarden_supervisor::network::Answer;
use armwarden_supervisor::{Event, Input, Memory, Order, Output, Status, Supervisor};
use rtrb::{Consumer, Producer, RingBuffer};
use serde::{Deserialize, Serialize};

use super::link::Traffic;
use super::planner::{PlannerChannel, PlannerSide};
use super::timing::{Stopwatch, Timing};
use super::{Deadline, Interrupt, Link, Probe, RealTime};

/// After a signal, how long to wait for a standstill that may never be confirmed. The drives'
/// watchdogs take over from there.
const LONGEST_EXIT: Duration = Duration::from_secs(15);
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
    drives: Link,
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
    host: RealTime,
    stopwatch: Stopwatch,
    orders: u64,
    lost_events: u64,
}

impl Control {
    pub fn new(
        supervisor: Supervisor,
        planner: PlannerSide,
        drives: Link,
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
            drives,
            interrupt,
            inputs,
            events,
            memories,
            snapshots,
            published: None,
            tap,
            probe,
            started,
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

    /// Supervise until a signal has come and the arm is put down.
    pub fn run(&mut self) -> Snapshot {
        self.host = RealTime::request();
        let cycle = self.supervisor.cell().cycle;
        let mut deadline = Deadline::now();
        let mut exiting: Option<Instant> = None;
        while !self.supervisor.may_exit() && exiting.is_none_or(|since| since.elapsed() < LONGEST_EXIT) {
            match self.planner.link() {
                Some(planner) => Link::wait([&mut self.drives, planner], deadline.instant()),
                None => Link::wait([&mut self.drives], deadline.instant()),
            }
            let (due, woke) = (deadline.instant(), Instant::now());
            let Some(missed) = deadline.missed(cycle) else {
                self.take_frames();
                self.stopwatch.worked(woke.elapsed());
                continue;
            };
            // The service has ended only if it failed, and then the operator can no longer reach us.
            if exiting.is_none() && (self.interrupt.came() || self.inputs.is_abandoned()) {
                exiting = Some(Instant::now());
                self.handle(&Input::Operator(Order::Exit));
            }
            self.cycle(missed, cycle);
            self.take_messages();
            self.stopwatch.cycled(woke.saturating_duration_since(due), woke.elapsed());
            deadline.advance(self.supervisor.period());
            if self.published.is_none_or(|last| last.elapsed() >= STATUS_PERIOD) {
                self.published = Some(Instant::now());
                _ = self.snapshots.push(self.snapshot());
            }
        }
        self.snapshot()
    }

    fn cycle(&mut self, missed: u32, cycle: Duration) {
        if missed > 0 {
            self.handle(&Input::Missed(missed));
        }
        for link in [&mut self.drives].into_iter().chain(self.planner.link()) {
            link.drop_stale();
            link.allow(cycle.saturating_mul(missed.saturating_add(1)));
        }
        self.take_frames();
        while let Ok(input) = self.inputs.pop() {
            self.orders += u64::from(matches!(input, Input::Operator(_)));
            self.handle(&input);
        }
        if self.drives.was_down() {
            self.handle(&Input::DriveBusDown);
        }
        self.handle(&Input::Tick);
        if let Some(tap) = &mut self.tap {
            tap.end_cycle(&self.supervisor);
        }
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
        while let Some(frame) = self.drives.receive() {
            self.handle(&Input::Drives(frame));
        }
        while let Some(frame) = self.planner.link().and_then(Link::receive) {
            self.handle(&Input::Planner(frame));
        }
    }

    fn handle(&mut self, input: &Input) {
        let now = self.started.elapsed();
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
            timing: self.stopwatch.timing(),
            orders: self.orders,
            lost_events: self.lost_events,
            recorder_is_dropping: self.tap.as_ref().is_some_and(Tap::is_dropping),
        }
    }
}
