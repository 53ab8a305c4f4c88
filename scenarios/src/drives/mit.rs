//! A simulated MIT-type drive.

use std::time::Duration;

use crate::drives::{Demand, Measurement, Task};
use armwarden_canbridge::family::{DriveMode, Feedback, Target, micros};
use armwarden_canbridge::mit::{DISABLED, ENABLED, LINK_LOST, Motor, Order, Register, Reply};
use armwarden_canbridge::{Frame, FrameKind};

/// The control mode that takes a speed, 200 above the drive's own identifier.
const SPEED_MODE: u32 = 3;
/// What a drive reports when its emergency stop has cut its supply.
const UNDER_VOLTAGE: u16 = 0x9;
const TEMPERATURES: [u8; 2] = [31, 29];

/// When it is enabled, it follows whatever target it holds, however stale.
#[derive(Clone, Debug)]
pub struct Drive {
    node: u8,
    /// As the cell has it, which the units of measurements and demands stand for.
    nominal: Motor,
    /// PMAX as it is now, over the nominal one.
    stretch: f64,
    zero: i32,
    mode: u32,
    timeout: u32,
    silence_us: u32,
    status: u16,
    task: Task,
    measurement: Measurement,
    stop_input: bool,
}

impl Drive {
    /// A drive that is disabled.
    pub fn new(node: u8, motor: Motor) -> Self {
        Self {
            node,
            nominal: motor,
            stretch: 1.0,
            zero: 0,
            mode: DriveMode::Mit.code() as u32,
            timeout: 0,
            silence_us: 0,
            status: DISABLED,
            task: Task::Off,
            measurement: Measurement::default(),
            stop_input: false,
        }
    }

    pub(crate) fn start(&mut self, _: &mut impl FnMut(Frame)) {
        *self = Self { zero: self.zero, measurement: self.measurement, ..Self::new(self.node, self.nominal) };
    }

    pub(crate) fn demand(&self) -> Demand {
        Demand::of(if self.status == ENABLED { self.task } else { Task::Off })
    }

    pub(crate) fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) {
        let order = match Order::parse(frame) {
            Some((node, order)) if node == self.node => order,
            _ if frame.id == 0x200 + u32::from(self.node) && self.mode == SPEED_MODE => {
                let speed = f32::from_le_bytes(frame.data.first_chunk().copied().unwrap_or_default());
                let speed = (f64::from(speed) / self.nominal.units()[1]) as i32;
                self.task = Task::Follow(DriveMode::Csv, Target { speed, ..Target::default() });
                Order::Poll
            }
            _ => return,
        };
        self.silence_us = 0;
        self.obey(order);
        let reply = match order {
            Order::Read(register) | Order::Write(register, _) => {
                Reply::Register(register, self.read(register), matches!(order, Order::Write(..)))
            }
            _ => {
                let Measurement { position, velocity, torque } = self.measurement;
                let position = (f64::from(position - self.zero) / self.stretch) as i32;
                let (status, temperatures) = (self.status, TEMPERATURES);
                Reply::State(Feedback {
                    status,
                    position,
                    velocity,
                    torque,
                    temperatures,
                    ..Feedback::default()
                })
            }
        };
        send(reply.frame(self.node, self.nominal.reply_id, frame.kind == FrameKind::Fd));
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Follow(target) if self.mode != SPEED_MODE => {
                let position = (f64::from(target.position) * self.stretch) as i32 + self.zero;
                self.task = Task::Follow(DriveMode::Mit, Target { position, ..target });
            }
            Order::Enable if self.status == DISABLED => self.status = ENABLED,
            Order::Disable if self.status == ENABLED => self.status = DISABLED,
            Order::ClearError if self.status != ENABLED && !self.stop_input => self.status = DISABLED,
            Order::SetZero => self.zero = self.measurement.position,
            Order::Write(Register::TIMEOUT, ticks) => self.timeout = ticks,
            Order::Write(Register::MODE, mode) => self.mode = mode,
            Order::Write(Register::PMAX, bits) => {
                self.stretch = (f64::from(f32::from_bits(bits)) / self.nominal.ranges[0]).clamp(0.01, 100.0);
            }
            _ => {}
        }
    }

    fn read(&self, register: Register) -> u32 {
        match register {
            Register::TIMEOUT => self.timeout,
            Register::MODE => self.mode,
            Register::PMAX => ((self.stretch * self.nominal.ranges[0]) as f32).to_bits(),
            _ => self.nominal.read(self.node, register).unwrap_or_default(),
        }
    }

    pub(crate) fn advance(&mut self, dt: Duration, measurement: Measurement, _: &mut impl FnMut(Frame)) {
        self.report(measurement);
        self.silence_us = self.silence_us.saturating_add(micros(dt));
        if self.status == ENABLED && self.timeout != 0 && self.silence_us / Register::TICK_US > self.timeout {
            self.status = LINK_LOST;
        }
    }

    pub(crate) fn report(&mut self, measurement: Measurement) {
        self.measurement = measurement;
    }

    /// It has no brake, so this drops its joint.
    pub(crate) fn emergency_stop(&mut self, _: &mut impl FnMut(Frame)) {
        (self.stop_input, self.status) = (true, UNDER_VOLTAGE);
    }

    pub(crate) fn release_emergency_stop(&mut self) {
        self.stop_input = false;
    }
}
