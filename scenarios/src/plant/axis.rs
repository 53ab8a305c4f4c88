//! One simulated axis: its drive, its loops, its motor and its brake.

use std::time::Duration;

use armwarden_canbridge::family::DriveMode;

use super::mechanism::Load;
use super::quirks::Quirks;
use super::servo::{Input, Servo};
use super::units::Units;
use crate::drives::{Demand, Drive, Task};

/// A brake's holding torque, as a multiple of the drive's effort limit.
const BRAKE_STRENGTH: f64 = 1.5;
/// How fast a joint sinks through the play of its brake, in rad/s or m/s.
const SAG_SPEED: f64 = 0.01;
/// A brake has play only for a weight above this share of the effort limit.
const SAG_LOAD: f64 = 0.02;

/// A drive that has lost control of its joint, and goes on saying that all is well.
#[derive(Clone, Copy, Debug)]
pub(super) struct Runaway {
    /// The speed that it heads for, in rad/s or m/s, and the angular frequency at which that swings; 0 for a creep.
    pub speed: f64,
    pub frequency: f64,
    /// Seconds since it began.
    pub age: f64,
}

pub(super) struct Axis {
    pub drive: Drive,
    pub servo: Servo,
    pub quirks: Quirks,
    pub units: Units,
    pub effort_limit: f64,
    /// What the drive asks of motor and brake in this cycle.
    pub demand: Demand,
    /// A joint without a brake rests on a prop until it is first powered.
    pub propped: bool,
    /// The wire on which it reports is cut.
    pub muted: bool,
    pub runaway: Option<Runaway>,
    /// How much further its closed brake will let the joint sink.
    pub play: f64,
    /// What the motor was asked for in the last step, what it gave, and the speed that the joint gained.
    pub asked: f64,
    pub effort: f64,
    gained: f64,
    was_enabling: bool,
    /// This step's unsaturated load, and whether the motor can give that.
    wanted: Load,
    saturated: bool,
}

impl Axis {
    pub fn new(drive: Drive, servo: Servo, quirks: Quirks, units: Units, effort_limit: f64) -> Self {
        let (muted, runaway, play, asked, effort, gained, wanted, saturated) = Default::default();
        let (demand, propped) = (drive.demand(), true);
        Self {
            drive,
            servo,
            quirks,
            units,
            effort_limit,
            demand,
            propped,
            muted,
            runaway,
            play,
            asked,
            effort,
            gained,
            was_enabling: false,
            wanted,
            saturated,
        }
    }

    /// Take the drive's demand for the next `cycle` seconds, with the joint at `q` and `v`.
    pub fn begin_cycle(&mut self, q: f64, v: f64, cycle: f64) {
        self.demand = self.drive.demand();
        if self.demand.task == Task::Off {
            self.drive.set_enabling_time(Duration::from_secs_f64(self.quirks.enabling_time));
        }
        self.propped &= self.demand.task == Task::Off;
        self.demand.brake_closed |= self.propped;
        if !self.demand.brake_closed {
            self.play = self.quirks.brake_sag;
        }
        if !std::mem::replace(&mut self.was_enabling, self.drive.is_enabling()) && self.was_enabling {
            self.play += self.quirks.opening_sag;
        }
        let units = self.units;
        let input = match (self.demand.task, &mut self.runaway) {
            _ if self.demand.brake_closed => return self.servo.open(None),
            (Task::Off, _) => return self.servo.open(None),
            (_, Some(Runaway { speed, frequency, age })) => {
                *age += cycle;
                Input::Speed(*speed * (*frequency * *age).cos())
            }
            (Task::Follow(DriveMode::Cst | DriveMode::Mit, _), _) => {
                return self.servo.open(Some(self.effort));
            }
            (Task::Follow(DriveMode::Csv, target), _) => Input::Speed(f64::from(target.speed) * units.speed),
            (Task::Follow(..), _) if self.quirks.runs_on && !self.demand.synchronised => Input::RunOn,
            (Task::Follow(_, target), _) => {
                Input::Position(units.position_of(target.position, q), f64::from(target.speed) * units.speed)
            }
            (Task::Halt(deceleration), _) => Input::Halt(f64::from(deceleration) * units.speed.abs()),
        };
        self.servo.begin_cycle(input, q, v, cycle);
    }

    /// What acts on the joint for the next `seconds`.
    pub fn load(&mut self, q: f64, v: f64, seconds: f64) -> Load {
        let units = self.units;
        self.wanted = match self.demand.task {
            _ if self.demand.brake_closed => Load::default(),
            Task::Off => Load::default(),
            Task::Follow(DriveMode::Cst | DriveMode::Mit, target) if self.runaway.is_none() => {
                let [kp, kd] = units.gains(&target);
                let spring = kp * (units.position_of(target.position, q) - q);
                let effort = spring
                    + kd * f64::from(target.speed) * units.speed
                    + f64::from(target.effort) * units.effort;
                Load { effort, damping: kd + 0.5 * kp * seconds, friction: 0.0 }
            }
            Task::Follow(_, target) => {
                let load = self.servo.load(q, seconds);
                Load { effort: load.effort + f64::from(target.effort) * units.effort, ..load }
            }
            Task::Halt(_) => self.servo.load(q, seconds),
        };
        let most = self.effort_limit.min(f64::from(self.demand.max_torque) * units.effort.abs());
        let expected = self.wanted.effort - self.wanted.damping * (v + self.gained);
        self.saturated = expected.abs() > most;
        self.effort = expected.clamp(-most, most);
        let load = if self.saturated { Load { effort: self.effort, ..Load::default() } } else { self.wanted };
        let brake = if self.demand.brake_closed {
            BRAKE_STRENGTH * self.effort_limit.min(f64::MAX.sqrt())
        } else {
            0.0
        };
        Load { friction: brake, ..load }
    }

    /// The step has taken the joint's speed `from` one value `to` another.
    pub fn end_step(&mut self, from: f64, to: f64, seconds: f64) {
        (self.asked, self.gained) = (self.wanted.effort - self.wanted.damping * to, to - from);
        if !self.saturated {
            self.effort = self.asked;
            if self.servo.is_closed() {
                self.servo.integrate(to, seconds);
            }
        }
    }

    /// Whether the joint hangs on a brake that has play left.
    pub fn is_sagging(&self) -> bool {
        self.demand.brake_closed && self.demand.task == Task::Off && self.play > 0.0
    }

    /// How far the joint sinks in `seconds` while it is sagging, where holding it takes the effort `weight`.
    pub fn sag(&mut self, weight: f64, seconds: f64) -> f64 {
        let step = self.play.min(SAG_SPEED * seconds);
        self.play -= step;
        if weight.abs() > SAG_LOAD * self.effort_limit { -step.copysign(weight) } else { 0.0 }
    }
}
