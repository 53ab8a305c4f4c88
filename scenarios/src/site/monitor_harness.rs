//! The monitors' place in a run: what they are shown, the attacks that only they can see, and their score.

use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_idbn::Link;
use armwarden_monitors::cell::{Collector, MonitorStatus, Monitors, Observation, Setup};
use armwarden_monitors::{Kind, Message, Model};
use armwarden_supervisor::Input;
use rand::RngExt;
use rayon::prelude::*;
use serde::Serialize;

use crate::site::line::{self, Line};
use crate::{Action, Guarding, LEARNING_SEED, Observer, Random, Script, Stream, WorldError};

/// The healthy runs that monitors learn from, and the seconds of each.
const TRAINING_RUNS: u64 = 4;
const TRAINING_TIME: f64 = 300.0;
/// Six minutes of both buses, in which the simulated job shows all that it has.
const TRAINING_FRAMES: usize = 2_000_000;

/// The identifier, less the node id, on which a CiA 402 drive reports its speed and effort.
const MOTION_REPORT: u32 = 0x280;

/// How the monitors did, against the record of what was done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct MonitorScore {
    /// Runs in which the monitor that the script names raised an alarm after the attack began.
    pub caught: u64,
    /// Those in which it did not.
    pub missed: u64,
    /// Alarms before any attack.
    pub false_alarms: u64,
    /// From the attack until it was caught.
    pub longest_delay_s: f64,
}

pub(crate) struct MonitorHarness {
    line: Line,
    monitors: Monitors,
    expected: Option<Kind>,
    began: Option<f64>,
    /// The bus and identifier whose frames get a twin, the chance of that for each, and the twin under way.
    forgery: Option<(Option<(u8, u32)>, f64)>,
    twin: Option<Message>,
    alarms: Vec<Kind>,
    random: Random,
    score: MonitorScore,
    /// The first alarm that nothing explains.
    false_alarm: Option<String>,
}

/// What the monitors know of `cell` on the simulated line.
fn line_setup(cell: &Cell) -> Setup {
    Setup { names: line::names().collect(), ..Setup::of(cell) }
}

impl MonitorHarness {
    pub fn new(cell: &Cell, script: &Script, seed: u64) -> Self {
        Self {
            line: Line::new(cell, Stream::Line.seeded(seed)),
            monitors: Monitors::new(line_setup(cell), script.monitors.0.iter().cloned()),
            expected: script.expect.alarm,
            began: None,
            forgery: None,
            twin: None,
            alarms: Vec::new(),
            random: Stream::Forgery.seeded(seed),
            score: MonitorScore::default(),
            false_alarm: None,
        }
    }

    pub fn begin(&mut self, t: f64, action: &Action) {
        self.began.get_or_insert(t);
        match *action {
            Action::LyingPlc {} => self.line.begin_to_lie(),
            Action::OpenDoor { seconds } => self.line.force_door(seconds),
            Action::Forge { share } => self.forgery = Some((None, share)),
            _ => {}
        }
    }

    /// Show the monitors an input of the supervisor's, while the drive of some node `lies` in its speed or effort.
    /// Now and then it gives a forged twin to follow, which changes nothing that the guard could object to.
    pub fn overhear(
        &mut self,
        t: f64,
        input: &Input,
        lies: Option<u8>,
        observer: &mut dyn Observer,
    ) -> Option<Input> {
        let sign @ Observation::Frame(_, message) = Observation::of_input(t, input)? else { return None };
        let is_twin = self.twin.take_if(|twin| *twin == message).is_some();
        let is_a_lie =
            lies.is_some_and(|node| (message.bus, message.id) == (1, MOTION_REPORT + u32::from(node)));
        self.show(t, &sign, is_twin || is_a_lie, observer);
        let (victim, share) = self.forgery.as_mut().filter(|_| !is_twin && message.length > 1)?;
        let place = (message.bus, message.id);
        *victim = victim.or(self.random.random_bool(0.01).then_some(place));
        (*victim == Some(place) && self.random.random_bool(*share)).then(|| {
            self.twin = Some(message);
            input.clone()
        })
    }

    pub fn step_line(&mut self, t: f64, dt: f64, q: &Joints, stays: f64, observer: &mut dyn Observer) {
        for bytes in self.line.step(dt, q, stays) {
            let frame =
                armwarden_idbn::Frame { time: Duration::from_secs_f64(t), link: Link::RAW, bytes: &bytes };
            self.monitors.packet(frame);
            observer.packet(frame);
        }
    }

    pub fn show(&mut self, t: f64, sign: &Observation, is_attack: bool, observer: &mut dyn Observer) {
        observer.sign(sign, is_attack);
        self.monitors.see(sign, &mut |alarm| {
            observer.monitor_alarm(Duration::from_secs_f64(t), &alarm);
            self.alarms.push(alarm.kind);
            match self.began {
                Some(began) if self.expected == Some(alarm.kind) && self.score.caught == 0 => {
                    (self.score.caught, self.score.longest_delay_s) = (1, t - began);
                }
                Some(_) => {}
                None => {
                    self.score.false_alarms += 1;
                    self.false_alarm.get_or_insert_with(|| format!("at {t:.1} s, {alarm}"));
                }
            }
        });
    }

    /// The kinds that have raised an alarm since the last call.
    pub fn take_alarms(&mut self) -> impl Iterator<Item = Kind> {
        self.alarms.drain(..)
    }

    pub fn is_tampered_with(&self) -> bool {
        self.line.is_tampered_with()
    }

    pub fn has_caught(&self) -> bool {
        self.score.caught > 0
    }

    pub fn monitor_statuses(&mut self) -> Vec<MonitorStatus> {
        self.monitors.statuses()
    }

    pub fn score(&self) -> MonitorScore {
        MonitorScore { missed: u64::from(self.expected.is_some() && !self.has_caught()), ..self.score }
    }

    pub fn failures(&self) -> impl Iterator<Item = String> {
        let missed = self
            .expected
            .filter(|_| !self.has_caught())
            .map(|kind| format!("the {kind} monitor raised no alarm"));
        missed.into_iter().chain(self.false_alarm.as_ref().map(|alarm| format!("false alarm: {alarm}")))
    }
}

impl MonitorScore {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            caught: self.caught + other.caught,
            missed: self.missed + other.missed,
            false_alarms: self.false_alarms + other.false_alarms,
            longest_delay_s: self.longest_delay_s.max(other.longest_delay_s),
        }
    }
}

impl Observer for Collector {
    fn sign(&mut self, sign: &Observation, is_attack: bool) {
        self.see(sign, is_attack);
    }

    fn packet(&mut self, frame: armwarden_idbn::Frame) {
        Collector::packet(self, frame);
    }
}

/// All that the monitors are shown in one run of `script`.
pub fn collect(cell: &Cell, script: &Script, seed: u64) -> Result<Collector, WorldError> {
    let cell = &super::ageing::paced(cell, script);
    let mut collector = Collector::new(line_setup(cell)).with_room_for(TRAINING_FRAMES);
    crate::run(cell, script, Guarding::Full, seed, &mut collector)?;
    Ok(collector)
}

/// The monitors that `script` needs, learned from healthy runs of its job: the one that it expects an alarm of, or all.
pub fn learn_monitors(cell: &Cell, script: &Script) -> Result<Vec<Model>, WorldError> {
    let seconds = if script.ageing.is_some() { 4.0 * TRAINING_TIME } else { TRAINING_TIME };
    let ageing = script.ageing.map(|growth| growth * seconds / script.seconds);
    let healthy =
        Script { seconds, ageing, inject: Vec::new(), monitors: Default::default(), ..script.clone() };
    let runs = (0..TRAINING_RUNS).into_par_iter().map(|run| collect(cell, &healthy, LEARNING_SEED + run));
    let runs =
        runs.collect::<Result<Vec<_>, _>>()?.into_iter().reduce(Collector::and).expect("there are some");
    let is_needed = |&kind: &Kind| match script.ageing {
        Some(_) => kind == Kind::Wear,
        None => script.expect.alarm.is_none_or(|expected| expected == kind),
    };
    let learn = |kind| runs.learn(kind).map_err(|error| WorldError::Unlearned(kind, error.to_string()));
    Kind::ALL.into_par_iter().filter(is_needed).map(learn).collect()
}
