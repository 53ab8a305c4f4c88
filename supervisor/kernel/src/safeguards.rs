//! What lets people near the arm: the safety inputs and the tracker, and what they demand of it.
//!
//! An input is high while all is well, as when its door is closed. So a broken wire demands what an open door does.

use armwarden_dynamics::{IndexSet, Joints};
use arrayvec::ArrayVec;
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::{Inputs, Separation, Settings, Sighting};

/// The most safety inputs that a cell may have.
pub const MAX_INPUTS: usize = 16;
/// In a set of inputs, this stands for the tracker.
const TRACKER: usize = MAX_INPUTS;

/// A cell's safeguards. The default is none.
#[derive(Clone, Debug, Default)]
pub struct SafeguardSettings {
    /// Each is known by its place here.
    pub inputs: ArrayVec<SafetyInput, MAX_INPUTS>,
    /// The zones of which an output tells whether the arm is clear.
    pub watched: IndexSet,
    /// The seconds that a stop of ours may last, so that the cell can state how long a protective stop takes.
    pub longest_stop: Option<f64>,
    /// None without a tracker.
    pub separation: Option<Separation>,
}

/// What one safety input does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct SafetyInput {
    /// None if it only switches zones.
    pub function: Option<InputFunction>,
    /// The seconds for which its channels may differ.
    pub discrepancy_time: f64,
    /// The zones that are on unless it is high.
    pub zones_while_low: IndexSet,
    /// Those that are on unless it is low.
    pub zones_while_high: IndexSet,
}

/// What a safety input is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum InputFunction {
    /// The arm stops unless it is high. The stop lasts until a restart, unless it `restarts_itself`.
    ProtectiveStop { restarts_itself: bool },
    /// The arm keeps reduced speed unless it is high.
    ReducedSpeed,
    /// It is high in the switch's middle position. The arm then keeps reduced speed, and may move in spite of the
    /// protective stops of the inputs that it `overrides`.
    EnablingSwitch { overrides: IndexSet },
    /// It gives the operator's restart when it is released, so one that is stuck gives none.
    Restart,
}

/// The state of a safety input. All but the last count as its safe state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Its node does not report.
    #[default]
    Stale,
    /// Its channels have differed for too long. It stays so until both are low.
    Discrepant,
    /// They have differed for these cycles.
    Changing(u32),
    /// Both are low.
    Low,
    /// Both are high.
    High,
}

impl Level {
    /// After a cycle with these `channels`, which may differ for `longest` cycles.
    fn next(self, channels: Option<[bool; 2]>, longest: u32) -> Self {
        match (channels, self) {
            (Some([false, false]), _) => Self::Low,
            (_, Self::Discrepant) => Self::Discrepant,
            (None, _) => Self::Stale,
            (Some([true, true]), _) => Self::High,
            (_, Self::Changing(cycles)) if cycles >= longest => Self::Discrepant,
            (_, Self::Changing(cycles)) => Self::Changing(cycles.saturating_add(1)),
            _ => Self::Changing(1),
        }
    }

    /// Whether something is wrong with its wiring or its node.
    pub fn is_faulty(self) -> bool {
        matches!(self, Self::Stale | Self::Discrepant)
    }
}

/// Why the arm may not move. It keeps its torque, and nothing is latched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProtectiveStop {
    /// The input with this number is not high.
    Input(usize),
    /// The tracker has seen nothing for too long.
    TrackerLost,
    /// One of those has been so, as each is at power-on, and the operator has not restarted since.
    AwaitingRestart,
    /// Someone could reach the arm before even the slowest move had ended.
    Person,
}

/// The state of a cell's safeguards. The default is that of power-on.
///
/// Recordings store it, so the names of its fields are part of their format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Safeguards {
    /// Of each input.
    pub levels: [Level; MAX_INPUTS],
    /// The inputs, and the tracker, that have demanded no stop since a restart.
    restarted: IndexSet,
    /// The buttons that have been let go, and the enabling switches during the present stop. One that is tied down is not.
    released: IndexSet,
    /// The restart buttons that have been pressed, with no new stop since.
    pressed: IndexSet,
    /// What the tracker saw last, unless that is too long ago.
    pub sighting: Option<Sighting>,
    /// How far the nearest person then was from where the arm is now, in m.
    pub distance: Option<f64>,
    /// The first reason for which the arm may not move.
    pub stop: Option<ProtectiveStop>,
    /// The operator or an input has set reduced speed.
    pub reduced: bool,
    /// The switched zones that are on.
    pub zones: IndexSet,
}

impl Safeguards {
    /// Begin a cycle, with the arm at `pose`.
    pub(crate) fn sense(&mut self, settings: &Settings, inputs: &Inputs, pose: &Joints) {
        let SafeguardSettings { inputs: wired, separation, .. } = &settings.safeguards;
        let (mut restart, mut is_held, run_on) =
            (inputs.operator.restart, false, settings.watchdog + settings.cycle);
        let [mut demands, mut interlocked] = [IndexSet::default(); 2];
        (self.reduced, self.zones) = (inputs.operator.reduced, IndexSet::default());
        for (number, input, level, channels) in izip!(0.., wired, &mut self.levels, inputs.channels) {
            *level = level.next(channels, settings.cycles(input.discrepancy_time));
            let [is_low, is_high] = [*level == Level::Low, *level == Level::High];
            let unless = |is_off, zones| if is_off { IndexSet::default() } else { zones };
            self.zones =
                self.zones | unless(is_high, input.zones_while_low) | unless(is_low, input.zones_while_high);
            match input.function {
                Some(InputFunction::ProtectiveStop { restarts_itself }) => {
                    demands.set(number, !is_high);
                    interlocked.set(number, !restarts_itself);
                }
                Some(InputFunction::ReducedSpeed) => self.reduced |= !is_high,
                Some(InputFunction::EnablingSwitch { .. }) => is_held |= is_high,
                Some(InputFunction::Restart) => {
                    restart |= is_low && self.pressed.has(number);
                    let is_pressed = is_high && self.released.has(number) || self.pressed.has(number);
                    self.released
                        .set(number, is_low || self.released.has(number) && !is_high && !level.is_faulty());
                    self.pressed.set(number, is_pressed && !is_low && !level.is_faulty());
                }
                None => {}
            }
        }
        if let Some(separation) = separation {
            self.watch(settings, separation, inputs, pose);
            demands.set(TRACKER, self.sighting.is_none());
            interlocked.set(TRACKER, !separation.restarts_itself);
        }

        // Whoever holds an enabling switch is in the cell.
        self.reduced |= is_held;
        self.restarted = if restart && !is_held { IndexSet::ALL } else { self.restarted }.without(demands);
        self.pressed = if (demands & interlocked).is_empty() { self.pressed } else { IndexSet::default() };
        let stops = demands | interlocked.without(self.restarted);
        let stops = stops.without(self.overridden(wired, stops));
        // Each sighting ages until the next one comes, so without hysteresis a person who stands would toggle the stop.
        let was_near = f64::from(self.stop == Some(ProtectiveStop::Person));
        let needed = izip!(separation, &self.sighting)
            .map(|(it, seen)| it.distance(settings, seen, run_on + was_near * it.timeout));
        let is_near = izip!(self.distance, needed).any(|(distance, needed)| distance <= needed);
        self.stop = match (demands & stops).iter().next() {
            Some(TRACKER) => Some(ProtectiveStop::TrackerLost),
            Some(input) => Some(ProtectiveStop::Input(input)),
            None if !stops.is_empty() => Some(ProtectiveStop::AwaitingRestart),
            None => is_near.then_some(ProtectiveStop::Person),
        };
    }

    /// Take in what the tracker has seen, or let the last of that age.
    fn watch(&mut self, settings: &Settings, separation: &Separation, inputs: &Inputs, pose: &Joints) {
        if let Some(sighting) = &mut self.sighting {
            sighting.age += settings.cycle * (1.0 + f64::from(inputs.missed));
        }
        let is_usable = |it: &Sighting| (0.0..=separation.timeout).contains(&it.age) && it.people.is_valid();
        self.sighting = inputs.sighting.clone().or(self.sighting.take()).filter(is_usable);
        let seen = self.sighting.as_ref().filter(|it| !it.people.capsules.is_empty());
        self.distance = seen.map(|it| separation.arm.distance(&it.people, pose, &settings.resting_errors()));
    }

    /// The inputs whose `stops` an enabling switch suspends.
    fn overridden(&mut self, wired: &[SafetyInput], stops: IndexSet) -> IndexSet {
        let mut overridden = IndexSet::default();
        for (number, input, level) in izip!(0.., wired, self.levels) {
            let Some(InputFunction::EnablingSwitch { overrides }) = input.function else { continue };
            let is_released = level == Level::Low || self.released.has(number) && !level.is_faulty();
            self.released.set(number, is_released && !(stops & overrides).is_empty());
            if level == Level::High && self.released.has(number) {
                overridden = overridden | overrides;
            }
        }
        overridden
    }

    /// Whether every input and the tracker report as they should.
    pub(crate) fn is_healthy(&self, settings: &Settings) -> bool {
        let SafeguardSettings { inputs, separation, .. } = &settings.safeguards;
        !self.levels.iter().take(inputs.len()).any(|level| level.is_faulty())
            && separation.is_some() == self.sighting.is_some()
    }
}
