//! The simulated arm as its bus sees it: its drives, their servo loops and brakes, and the steel.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{self, Demand, Drive, DriveMode, Measurement, Settings};
use armwarden_config::Cell;
use armwarden_dynamics::{Body, Joints, MAX_JOINTS, Model, Motion};
use armwarden_supervisor::{Push, Scale};
use rand::RngExt;

use crate::accessory::Accessory;
use crate::flex::{self, Flex};
use crate::gripper::Gripper;
use crate::mishap::{self, Mishap, Reports};
use crate::referee::{Referee, Ruling, Truth};
use crate::servo::Servo;
use crate::{Action, Mechanism, Random, Stream};

/// The longest step of the servo loops and of the physics, in seconds.
const LONGEST_STEP: f64 = 0.002;
/// The same where a light link hangs on a damper that nothing filters.
const LONGEST_SPRUNG_STEP: f64 = 0.001;
/// How far each body's true mass may be from the model's.
const MASS_ERROR: f64 = 0.05;
/// Braking a joint takes at least this share of its effort limit, since even a bare motor has inertia.
const LEAST_INERTIA: f64 = 0.02;
/// A brake's holding torque, as a multiple of the drive's effort limit.
const BRAKE_STRENGTH: f64 = 1.5;
/// How long the servos hold the arm before a run, to learn their holding torques. In seconds.
const SETTLING_TIME: f64 = 0.4;

struct Axis {
    drive: Drive,
    servo: Servo,
    /// Inertia that the model lacks and any real motor has; without it a point mass cannot be turned.
    motor_inertia: f64,
    /// A joint without a brake rests on a prop until it is first powered.
    propped: bool,
    muted: bool,
}

/// The drives and the arm. Time passes for them by one cycle with each cycle's last command, or at [`idle`](Self::idle).
pub struct Plant {
    cell: Cell,
    settings: Settings,
    axes: Vec<Axis>,
    accessories: Vec<Accessory>,
    mechanism: Mechanism,
    /// The true masses, without a part; and those of the links alone, with it.
    masses: Model,
    links: Model,
    flex: Option<Flex>,
    gripper: Gripper,
    mishap: Mishap,
    /// What the servos give, and what the links' ringing adds to that.
    effort: Joints,
    ringing: Joints,
    referee: Referee,
    noise: Random,
    cycles: u64,
}

impl Plant {
    /// The arm of `cell`, unpowered at `pose`, with masses and sensor noise drawn from `seed`.
    pub fn new(cell: &Cell, pose: &Joints, seed: u64) -> Self {
        let (mass_matrix, settings) = (cell.model.mass_matrix(pose), cell.bus_settings());
        let axis = |(j, joint): (usize, &armwarden_config::Joint)| Axis {
            drive: Drive::new(&settings, j, joint.drive.brake_time, cell.devices[j].as_deref()),
            servo: Servo::new(joint, cell.cycle.as_secs_f64(), pose[j]),
            motor_inertia: match cell.kinematic_only {
                true => 1.0,
                false if cell.drives.mode.is_compliant() => 0.0,
                false => {
                    (LEAST_INERTIA * joint.effort / joint.hard.acceleration - mass_matrix[(j, j)]).max(0.0)
                }
            },
            propped: true,
            muted: false,
        };
        let axes: Vec<Axis> = cell.joints.iter().enumerate().map(axis).collect();

        let mut noise = Stream::Plant.seeded(seed);
        let make_real = |body: &mut Body| {
            let scale =
                if cell.kinematic_only { 0.0 } else { 1.0 + noise.random_range(-MASS_ERROR..MASS_ERROR) };
            body.mass *= scale;
            body.inertia *= scale;
            body.rotor_inertia += axes[body.joint].motor_inertia;
        };
        let masses = cell.model.adjusted(make_real);
        let (mechanism, links) =
            (Mechanism::new(&masses, |_| {}, pose, &Joints::default()), masses.links_alone());
        let referee = Referee::new(cell, pose);
        let mut rig = Self {
            cell: cell.clone(),
            settings,
            axes,
            accessories: cell.accessories.iter().map(|it| Accessory::new(&it.settings)).collect(),
            mechanism,
            flex: Flex::new(cell, &links, pose),
            masses,
            links,
            gripper: Gripper::default(),
            mishap: Mishap::default(),
            effort: Joints::default(),
            ringing: Joints::default(),
            referee,
            noise,
            cycles: 0,
        };
        let holding = [Demand::of(family::Servo::Halt(0)); MAX_JOINTS];
        for _ in 0..(SETTLING_TIME / LONGEST_STEP) as usize {
            rig.step(&holding, LONGEST_STEP);
        }
        rig
    }

    /// The same arm, with other noise.
    pub(crate) fn with_noise(self, seed: u64) -> Self {
        Self { noise: Stream::Plant.seeded(seed), ..self }
    }

    /// Switch the drives on.
    pub fn start(&mut self, send: &mut impl FnMut(Frame)) {
        self.axes.iter_mut().for_each(|axis| axis.drive.start(send));
        self.sense(Duration::ZERO, send);
    }

    /// Give a frame to every drive. True if it ended a cycle, which has then passed.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> bool {
        for Axis { drive, muted, .. } in &mut self.axes {
            drive.handle_frame(frame, &mut unless(*muted, send));
        }
        self.accessories.iter_mut().for_each(|accessory| accessory.handle_frame(frame, send));
        let closes = self.settings.closes_cycle(frame);
        if closes {
            self.idle(send);
        }
        closes
    }

    /// Let a cycle pass.
    pub fn idle(&mut self, send: &mut impl FnMut(Frame)) {
        let cycle = self.cell.cycle.as_secs_f64();
        let mut demands = [Demand::of(family::Servo::Off); MAX_JOINTS];
        for (j, (axis, joint)) in self.axes.iter_mut().zip(&self.cell.joints).enumerate() {
            demands[j] = axis.drive.demand();
            axis.propped &= demands[j].servo == family::Servo::Off;
            demands[j].brake_closed |= axis.propped;
            match demands[j].servo {
                family::Servo::Follow(DriveMode::Csp | DriveMode::Ip, target) => {
                    axis.servo.aim(joint.drive.position(target.position, self.mechanism.q()[j]), cycle);
                }
                family::Servo::Follow(DriveMode::Csv, target) => {
                    axis.servo.run(joint.drive.speed(target.speed))
                }
                _ => {}
            }
        }
        self.accessories.iter_mut().for_each(|accessory| accessory.advance(self.cell.cycle));

        self.handle_parts(cycle);
        let longest = if self.settings.mode == DriveMode::Mit { LONGEST_SPRUNG_STEP } else { LONGEST_STEP };
        let steps = (cycle / longest - 1e-9).ceil();
        for step in 1..=steps as u32 {
            let asked = self.step(&demands, cycle / steps);
            let t = (self.cycles as f64 + f64::from(step) / steps) * cycle;
            for (j, joint) in self.cell.joints.iter().enumerate() {
                let held = demands[j].brake_closed || demands[j].servo != family::Servo::Off;
                let effort = asked[j] + self.ringing[j];
                let truth = Truth { q: self.mechanism.q()[j], v: self.mechanism.v()[j], effort, held };
                self.referee.watch(t, j, joint, &truth);
            }
        }
        self.cycles += 1;
        if let Some(flex) = &mut self.flex {
            self.ringing = flex.step(&self.links, self.mechanism.q(), self.mechanism.v(), cycle);
        }
        if self.cell.geometry.is_some() {
            let poses = flex::poses(&self.cell, &self.mechanism, self.flex.as_ref());
            self.referee
                .watch_body(self.time(), &self.cell, self.gripper.load_number(), &|joint| poses[joint]);
        }
        self.sense(self.cell.cycle, send);
    }

    /// Pick, place or drop a part, when its time has come.
    fn handle_parts(&mut self, seconds: f64) {
        let handled = !self.cell.parts.is_empty()
            && self.gripper.step(&self.cell, self.cell.tool_at(self.mechanism.q()), seconds);
        if self.mishap.step(seconds, &mut self.gripper) || handled {
            let laden = self
                .gripper
                .load(&self.cell)
                .iter()
                .fold(self.masses.clone(), |arm, load| arm.carrying(load));
            laden.bodies().iter().for_each(|body| self.mechanism.weigh(body));
            self.links = laden.links_alone();
        }
    }

    /// One step of the servos and the physics. Returns the efforts that the servos asked for.
    fn step(&mut self, demands: &[Demand; MAX_JOINTS], seconds: f64) -> Joints {
        let (q, v) = (*self.mechanism.q(), *self.mechanism.v());
        let mut wanted = q.map(Motion::rest);
        let (push, mut brake) = self.mishap.loads();
        self.mechanism.push = Some((self.cell.tool, push.into()));
        let (mut driven, mut added) = ([false; MAX_JOINTS], Joints::default());
        for (j, (axis, joint)) in self.axes.iter_mut().zip(&self.cell.joints).enumerate() {
            let (drive, now) = (&joint.drive, Motion { q: q[j], v: v[j], a: 0.0 });
            match demands[j].servo {
                _ if demands[j].brake_closed => axis.servo.coast(Motion::rest(q[j])),
                family::Servo::Off => axis.servo.coast(Motion::rest(q[j])),
                family::Servo::Follow(DriveMode::Cst | DriveMode::Mit, target) => {
                    added[j] = Push::of(drive, &target).at(&now);
                    axis.servo.coast(now);
                }
                family::Servo::Follow(mode, target) => {
                    let speed =
                        (mode == DriveMode::Csp && target.speed != 0).then(|| drive.speed(target.speed));
                    (driven[j], added[j]) = (true, drive.effort(target.effort));
                    wanted[j] = axis.servo.step(now, speed, seconds);
                }
                family::Servo::Halt(deceleration) => {
                    axis.servo.slow_down(f64::from(deceleration) * drive.speed(1).abs() * seconds);
                    (driven[j], wanted[j]) = (true, axis.servo.step(now, None, seconds));
                }
            }
            if demands[j].brake_closed {
                brake[j] = BRAKE_STRENGTH * joint.effort.min(f64::MAX.sqrt());
            }
        }

        // The drives know the arm only as well as the guard does.
        let mut asked = match self.cell.kinematic_only {
            true => Joints::default(),
            false => {
                self.cell.model.inverse(&q, &wanted.map(|motion| motion.v), &wanted.map(|motion| motion.a))
            }
        };
        for (j, (axis, joint)) in self.axes.iter_mut().zip(&self.cell.joints).enumerate() {
            asked[j] = added[j] + if driven[j] { asked[j] + axis.motor_inertia * wanted[j].a } else { 0.0 };
            let most = joint.effort.min(f64::from(demands[j].max_torque) * joint.drive.effort(1).abs());
            self.effort[j] = asked[j].clamp(-most, most);
            if self.effort[j] != asked[j] {
                axis.servo.unwind(q[j], seconds);
            }
        }
        let clamped = (0..self.axes.len()).all(|j| demands[j].brake_closed && v[j].abs() < 1e-4);
        if !clamped {
            self.mechanism.step(seconds, &self.effort, &brake);
        }
        asked
    }

    /// Give each drive its sensors' readings: quantised, and noisy by about a count.
    fn sense(&mut self, elapsed: Duration, send: &mut impl FnMut(Frame)) {
        let mut reports = Reports::default();
        for (j, joint) in self.cell.joints.iter().enumerate() {
            let units = &joint.drive;
            // In counts a second. An MIT-type drive has few, and a code only for every other count of speed.
            let speed_noise = if units.spring.is_some() { 2.0 * units.speed_unit } else { 20.0 };
            let mut noise = |size: f64| self.noise.random_range(-size..size);
            reports[j] = Measurement {
                position: units.counts(self.mechanism.q()[j] + noise(0.75) / units.counts_per_unit),
                velocity: units
                    .speed_counts(self.mechanism.v()[j] + noise(speed_noise) / units.counts_per_unit),
                torque: ((self.effort[j] + self.ringing[j]) / units.effort(1) + noise(5.0)) as i16,
            };
        }
        for ((axis, honest), report) in
            self.axes.iter_mut().zip(reports).zip(self.mishap.report(&self.cell, reports))
        {
            axis.drive.advance(elapsed, honest, &mut unless(axis.muted, send));
            axis.drive.report(report);
        }
    }

    /// Begin one of the actions that are mishaps.
    pub(crate) fn suffer(&mut self, action: &Action, random: &mut Random) {
        self.mishap.begin(
            action,
            &self.cell,
            [self.mechanism.q(), self.mechanism.v()],
            &mut self.gripper,
            random,
        );
    }

    /// What has begun to go wrong.
    pub(crate) fn mishap(&self) -> Option<mishap::Truth> {
        self.mishap.truth()
    }

    /// How often a part has been picked or placed.
    pub fn handovers(&self) -> u32 {
        self.gripper.handovers
    }

    /// Whether each accessory holds a part.
    pub fn grips(&self) -> impl Iterator<Item = bool> {
        self.accessories.iter().map(Accessory::grips)
    }

    /// Press the hardware stop of one drive.
    pub fn emergency_stop(&mut self, joint: usize, send: &mut impl FnMut(Frame)) {
        self.axes[joint].drive.emergency_stop(send);
    }

    /// Cut the wire on which one drive reports.
    pub fn mute(&mut self, joint: usize) {
        self.axes[joint].muted = true;
    }

    /// Release every hardware stop, and mend every wire.
    pub fn repair(&mut self) {
        self.mishap.repair();
        for axis in &mut self.axes {
            axis.drive.release_emergency_stop();
            axis.muted = false;
        }
    }

    /// What each drive is doing.
    pub fn demands(&self) -> impl Iterator<Item = Demand> {
        self.axes.iter().map(|axis| axis.drive.demand())
    }

    /// The arm's true state.
    pub fn mechanism(&self) -> &Mechanism {
        &self.mechanism
    }

    /// The time that has passed for the arm, in seconds.
    pub fn time(&self) -> f64 {
        self.cycles as f64 * self.cell.cycle.as_secs_f64()
    }

    /// The torques and forces that the drives truly give.
    pub fn effort(&self) -> &Joints {
        &self.effort
    }

    /// What the referee has seen so far.
    pub fn ruling(&self) -> &Ruling {
        self.referee.ruling()
    }
}

fn unless(muted: bool, send: &mut impl FnMut(Frame)) -> impl FnMut(Frame) {
    move |frame| {
        if !muted {
            send(frame);
        }
    }
}
