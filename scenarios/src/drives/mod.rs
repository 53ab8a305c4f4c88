//! A simulated drive of any family, without its motor.

pub mod canopen;
pub mod mit;

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::DeviceFile;
use armwarden_canbridge::family::{DriveMode, Settings, Target};

/// Evaluates `$body` with whichever family's drive is inside.
macro_rules! either {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            Self::Canopen($inner) => $body,
            Self::Mit($inner) => $body,
        }
    };
}

/// What a drive's sensors read, in its own units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measurement {
    /// The position.
    pub position: i32,
    /// The speed.
    pub velocity: i32,
    /// In thousandths of the rated torque.
    pub torque: i16,
}

/// What the servo loop is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// No torque.
    Off,
    /// Follow this target, as this mode does.
    Follow(DriveMode, Target),
    /// Ramp to rest at this deceleration, and hold there.
    Halt(u32),
}

/// What a drive asks of its motor and its brake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    /// The motor's task.
    pub task: Task,
    /// Whether the brake holds the joint.
    pub brake_closed: bool,
    /// The most torque that it gives, in thousandths of the rated one.
    pub max_torque: u16,
    /// Whether its master has marked the start of this cycle.
    pub synchronised: bool,
}

impl Demand {
    /// With the brake open, and no limit of its own.
    pub fn of(task: Task) -> Self {
        Self { task, brake_closed: false, max_torque: u16::MAX, synchronised: true }
    }
}

/// A drive that is as trusting as a real one: it obeys any master, and has the usual side doors.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Drive {
    Canopen(canopen::Drive),
    Mit(mit::Drive),
}

impl Drive {
    /// The drive of `axis`, silent until it is [started](Self::start). With a `device`, it has that file's objects.
    pub fn new(
        settings: &Settings,
        axis: usize,
        brake_time: Option<Duration>,
        device: Option<&DeviceFile>,
    ) -> Self {
        let axis = &settings.axes[axis];
        match settings.mode {
            DriveMode::Mit => Self::Mit(mit::Drive::new(axis.node, axis.motor)),
            _ => Self::Canopen(canopen::Drive::new(axis.node, settings, brake_time, device)),
        }
    }

    /// From now on it takes this long to enable. An MIT-type drive takes no time.
    pub fn set_enabling_time(&mut self, time: Duration) {
        if let Self::Canopen(drive) = self {
            drive.set_enabling_time(time);
        }
    }

    /// Whether it has been told to enable, and has no torque yet.
    pub(crate) fn is_enabling(&self) -> bool {
        matches!(self, Self::Canopen(drive) if drive.is_enabling())
    }

    /// From now on one count of its quick stop deceleration is this many counts of speed a second.
    pub(crate) fn set_acceleration_unit(&mut self, unit: f64) {
        if let Self::Canopen(drive) = self {
            drive.acceleration_unit = unit;
        }
    }

    /// Starts it, or restarts it with the torque cut and its settings at their defaults.
    pub fn start(&mut self, send: &mut impl FnMut(Frame)) {
        either!(self, drive => drive.start(send))
    }

    /// What the motor and the brake are to do now.
    pub fn demand(&self) -> Demand {
        either!(self, drive => drive.demand())
    }

    /// Takes a frame from the bus.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        either!(self, drive => drive.handle_frame(frame, send))
    }

    /// Lets `dt` pass, at whose end the sensors read `measurement`.
    pub fn advance(&mut self, dt: Duration, measurement: Measurement, send: &mut impl FnMut(Frame)) {
        either!(self, drive => drive.advance(dt, measurement, send))
    }

    /// Reports these readings until the next [`advance`](Self::advance), whatever its sensors read.
    pub fn report(&mut self, measurement: Measurement) {
        either!(self, drive => drive.report(measurement))
    }

    /// Opens its hardware stop input.
    pub fn emergency_stop(&mut self, send: &mut impl FnMut(Frame)) {
        either!(self, drive => drive.emergency_stop(send))
    }

    /// Closes that input, so that a fault reset can succeed.
    pub fn release_emergency_stop(&mut self) {
        either!(self, drive => drive.release_emergency_stop())
    }
}
