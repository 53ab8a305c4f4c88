//! The simulated cell in real time, with a guide, and keys that attack it or send people in.

use std::time::Duration;

use anyhow::Result;
use armwarden_canbridge::Frame;
use armwarden_config::{Cell, InputFunction};
use armwarden_detectors::{Coverage, NetworkReport, Update, label_of};
use armwarden_idbn::{Incident, response};
use armwarden_monitors::cell::Alarm;
use armwarden_runtime::{Entry, Journal, NetworkOrder, Request, STATUS_PERIOD, Snapshot, Traffic};
use armwarden_scenarios::{Action, Guarding, NetworkAttack, Observer, Origin, Script, World};
use armwarden_supervisor::{Cause, Event, Input, Mode, Order, Output, ProtectiveStop, Severity, Supervisor};

use super::model::Guide;
use super::{Model, Source};

/// After a longer pause than this, the simulation carries on from where it was.
const LONGEST_CATCH_UP: Duration = Duration::from_millis(250);
/// Large enough to see, in rad or m.
const SIZE: [f64; 2] = [0.2, 0.5];

const ATTACKS: [(char, &str, Action); 7] = [
    ('b', "burst", Action::Burst { length: [2, 4], size: SIZE }),
    ('j', "jump", Action::Jump { size: SIZE }),
    ('l', "limit run", Action::LimitRun { beyond: SIZE }),
    ('m', "mute", Action::Silence { seconds: 86_400.0 }),
    ('e', "e-stop", Action::EmergencyStop {}),
    ('d', "dead drive", Action::LostFeedback {}),
    ('p', "scan", Action::PortScan(NetworkAttack { seconds: 1.0, from: Origin::Intruder })),
];

const VISITS: [(char, &str, Action); 2] = [
    ('w', "walk in", Action::WalkIn { seconds: [12.0; 2] }),
    ('o', "open the door", Action::Open { input: None, seconds: [4.0; 2], stuck: false }),
];
/// The scenario whose cell and job are shown for a visit that the demo's own cell cannot notice.
const WITH_PEOPLE: &str = "walk-in";
/// By then that cell has booted, and its arm is under way.
const HEAD_START: Duration = Duration::from_secs(2);

/// The simulated cell as the console's source.
pub struct Demo {
    shown: Simulation,
    /// The demo's own cell, while one with safeguards is shown in its place.
    paused: Option<Simulation>,
    seed: u64,
    /// The console's clock at the last update.
    updated: Duration,
}

struct Simulation {
    world: World,
    narrator: Narrator,
    /// The simulated time that is due.
    due: Duration,
}

/// Turns what happens into the feed of a live supervisor, and into a story.
struct Narrator {
    cell: Cell,
    updates: Vec<Update>,
    planner_bus: Traffic,
    drive_bus: Traffic,
    published: Option<Duration>,
    /// The story: what was done to the cell, and what came of it.
    deed: String,
    outcome: String,
    /// An attack of the user's is waiting for the arm to gain speed.
    armed: bool,
}

impl Demo {
    /// `script` on `cell`, with an office beside it so that the network can be attacked too.
    pub fn new(cell: &Cell, script: &Script, seed: u64) -> Result<Self> {
        Ok(Self { shown: Simulation::new(cell, script, seed)?, paused: None, seed, updated: Duration::ZERO })
    }

    /// Show `other`, and give what was shown.
    fn show(&mut self, mut other: Simulation) -> Simulation {
        let narrator = &mut other.narrator;
        narrator.updates =
            vec![Update::Cell(narrator.cell.source.clone()), Update::Journal(Journal::default())];
        narrator.published = None;
        other.narrator.publish(&other.world);
        std::mem::replace(&mut self.shown, other)
    }

    fn attack(&mut self, name: &str, action: Action) {
        if let Some(own) = self.paused.take() {
            self.show(own);
        }
        let is_shut_down = matches!(self.shown.mode(), Some(Mode::Stopping | Mode::Latched));
        let Simulation { world, narrator, .. } = &mut self.shown;
        if !(is_shut_down || narrator.armed) {
            world.planner().inject(action, true);
            narrator.armed = true;
            narrator.tell(format!("Your {name} is set."), "It begins once the arm is at speed.");
        }
    }

    fn visit(&mut self, action: &Action) -> Result<()> {
        if !self.shown.notices(action) {
            let mut script = Script::load(WITH_PEOPLE)?;
            script.inject.clear();
            let mut other = Simulation::new(&Cell::preset(&script.preset)?, &script, self.seed)?;
            other.advance(HEAD_START);
            self.paused = Some(self.show(other));
        }
        let Simulation { world, narrator, .. } = &mut self.shown;
        world.act(action);
        narrator.injected(world.now(), action);
        if self.paused.is_some() {
            narrator.deed = format!("In a cell with a door and a tracker, {action}.");
        }
        Ok(())
    }
}

impl Simulation {
    fn new(cell: &Cell, script: &Script, seed: u64) -> Result<Self> {
        let narrator = Narrator {
            cell: cell.clone(),
            updates: vec![Update::Cell(cell.source.clone())],
            planner_bus: Traffic::default(),
            drive_bus: Traffic::default(),
            published: None,
            deed: "A simulated arm, whose every setpoint is checked.".into(),
            outcome: if script.about.is_empty() { String::new() } else { format!("{}.", script.about) },
            armed: false,
        };
        let mut script = script.clone();
        script.office.get_or_insert_default();
        let world = World::new(cell, &script, Guarding::Full, seed)?;
        Ok(Self { world, narrator, due: Duration::ZERO })
    }

    fn advance(&mut self, time: Duration) {
        self.due += time;
        while self.world.now() <= self.due {
            self.world.step(&mut self.narrator);
            self.narrator.publish(&self.world);
        }
    }

    /// Whether the cell has the door or the tracker that one of the [`VISITS`] needs.
    fn notices(&self, visit: &Action) -> bool {
        let safeguards = &self.narrator.cell.safeguards;
        let mut functions = safeguards.inputs.iter().filter_map(|input| input.effect.function);
        match visit {
            Action::Open { .. } => functions.any(|it| matches!(it, InputFunction::ProtectiveStop { .. })),
            _ => safeguards.tracker.is_some(),
        }
    }

    fn mode(&self) -> Option<Mode> {
        self.world.supervisor().map(Supervisor::mode)
    }

    fn story(&self) -> String {
        let Narrator { deed, outcome, .. } = &self.narrator;
        let outcome = match (&self.world.plant().ruling().breach, self.mode()) {
            (Some(breach), _) => &format!("UNSAFE: {breach}."),
            (None, Some(Mode::Latched)) => "The arm stopped within all its limits. Press r to reset.",
            (None, _) => outcome,
        };
        format!("{deed} {outcome}")
    }
}

impl Source for Demo {
    fn update(&mut self, model: &mut Model) {
        self.shown.advance(model.now.saturating_sub(self.updated).min(LONGEST_CATCH_UP));
        self.updated = model.now;
        let Simulation { world, narrator, .. } = &mut self.shown;
        narrator.updates.drain(..).for_each(|update| model.apply(update));
        if let Some(detector) = world.intrusion_detector() {
            let coverage =
                Coverage { interfaces: vec!["a simulated interface".into()], ..Coverage::default() };
            model.detectors.network = NetworkReport { coverage, overview: detector.overview() };
        }
        model.detectors.monitors = world.monitor_statuses();
        let keys =
            |all: &[(char, &'static str, Action)]| all.iter().map(|&(key, name, _)| (key, name)).collect();
        model.guide =
            Some(Guide { story: self.shown.story(), attacks: keys(&ATTACKS), visits: keys(&VISITS) });
    }

    fn order(&mut self, request: Request) {
        let world = &mut self.shown.world;
        match request {
            Request::Stop => world.order(Order::Stop),
            Request::Reduce { on } => world.order(Order::Reduce(on)),
            Request::Override { percent } => world.order(Order::Override(percent)),
            Request::Acknowledge => world.order(Order::Acknowledge),
            // This one also ends the attack and repairs the hardware.
            Request::Reset => world.planner().inject(Action::Reset {}, false),
            Request::Restart => world.act(&Action::Restart {}),
            Request::Network { order } => match (order, world.intrusion_detector()) {
                (NetworkOrder::Unblock(host), Some(detector)) => {
                    detector.tell(response::Input::Unblock(host))
                }
                (NetworkOrder::Review(alarm, review), Some(detector)) => {
                    drop(detector.review(alarm, label_of(review)))
                }
                (_, None) => {}
            },
            Request::Status | Request::Watch | Request::Maintain { .. } | Request::Release => {}
        }
    }

    fn press(&mut self, key: char) {
        if let Some((_, name, action)) = ATTACKS.into_iter().find(|attack| attack.0 == key) {
            self.attack(name, action);
        } else if let Some((.., action)) = VISITS.into_iter().find(|visit| visit.0 == key)
            && let Err(error) = self.visit(&action)
        {
            self.shown.narrator.tell("Nobody can come in:", &format!("{error:#}."));
        }
    }
}

impl Narrator {
    fn tell(&mut self, deed: impl Into<String>, outcome: &str) {
        (self.deed, self.outcome) = (deed.into(), outcome.into());
    }

    fn publish(&mut self, world: &World) {
        let uptime = world.now();
        let is_due = self.published.is_none_or(|last| uptime >= last + STATUS_PERIOD);
        let Some(supervisor) = world.supervisor().filter(|_| is_due) else { return };
        self.published = Some(uptime);
        let seconds = uptime.max(STATUS_PERIOD).as_secs_f64();
        let averaged = |bus: Traffic| Traffic { bits_per_s: bus.bits as f64 / seconds, ..bus };
        self.updates.push(Update::Snapshot(Box::new(Snapshot {
            planner_bus: averaged(self.planner_bus),
            drive_bus: averaged(self.drive_bus),
            ..Snapshot::of(uptime, supervisor.status())
        })));
    }

    fn follow(&mut self, event: &Event) {
        match event {
            Event::Violation { .. } | Event::Late => self.outcome = "The last good motion is held.".into(),
            Event::Rejoined { .. } => {
                self.outcome = "The supervisor held the last good motion, and the job goes on.".into();
            }
            Event::Shutdown(cause) => {
                self.outcome = "The arm brakes along a stop that was checked beforehand.".into();
                if *cause == Cause::Operator {
                    self.deed = "You asked for a stop.".into();
                }
            }
            Event::Safeguard(ProtectiveStop::AwaitingRestart) => {
                self.outcome = "The arm waits for your restart: press g.".into();
            }
            Event::Safeguard(_) => self.outcome = "The arm stops on its path, and nothing is latched.".into(),
            Event::Resumed => self.outcome = "The job goes on.".into(),
            Event::Reset => self.tell(
                "All is put right, and the job starts again from where the arm stands.",
                "Your turn: attack it with a key below.",
            ),
            _ => {}
        }
    }
}

fn count(frames: &mut u64, bits: &mut u64, frame: &Frame) {
    *frames += 1;
    *bits += u64::from(frame.bits());
}

impl Observer for Narrator {
    fn input(&mut self, _: Duration, _: &Supervisor, input: &Input) {
        match input {
            Input::Planner(frame) => count(&mut self.planner_bus.received, &mut self.planner_bus.bits, frame),
            Input::Drives(frame) => count(&mut self.drive_bus.received, &mut self.drive_bus.bits, frame),
            _ => {}
        }
    }

    fn output(&mut self, now: Duration, output: &Output) {
        match output {
            Output::Planner(frame) => count(&mut self.planner_bus.sent, &mut self.planner_bus.bits, frame),
            Output::Drives(frame) => count(&mut self.drive_bus.sent, &mut self.drive_bus.bits, frame),
            Output::Judged { good: false, .. } => self.published = None,
            Output::Event(event) => {
                self.updates.push(Update::Entry(Entry::of(now, event, &self.cell)));
                self.follow(event);
            }
            _ => {}
        }
    }

    fn monitor_alarm(&mut self, now: Duration, alarm: &Alarm) {
        self.updates.push(Update::Entry(Entry::new(now, Severity::Alarm, alarm.to_string())));
        self.outcome = format!("The {} monitor has raised an alarm: see the Health view.", alarm.kind);
    }

    fn network_alarm(&mut self, now: Duration, incident: &Incident) {
        self.updates.push(Update::Entry(Entry::new(now, Severity::Alarm, incident.to_string())));
        let response = if incident.uncut.is_none() { "cut it off" } else { "raised an alarm" };
        self.outcome = format!("The detector {response}, and the job goes on. Press 6 to see.");
    }

    fn injected(&mut self, now: Duration, action: &Action) {
        if !matches!(action, Action::Reset {} | Action::Stop {} | Action::Restart {}) {
            self.armed &= action.is_the_floors();
            self.updates.push(Update::Entry(Entry::new(now, Severity::Info, format!("injected: {action}"))));
            let is_walk = matches!(action, Action::WalkIn { .. });
            let outcome = if is_walk { "The arm slows as they come near. Press 2 to watch." } else { "" };
            self.tell(format!("Injected: {action}."), outcome);
        }
    }
}
