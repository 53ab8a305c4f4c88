//! Slow moves of an arm that is not known yet. They are given in the drives' counts.
//!
//! Each move has a cell of its own, whose limits leave room for that move alone, so the kernel holds the drives to it.
//! The drives are put down between two moves, since the operator then works at the arm.

use std::f64::consts::TAU;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use armwarden_canbridge::family::{DriveMode, OwnStop};
use armwarden_config::Cell;
use armwarden_dynamics::{Limits, MAX_JOINTS, per_joint};
use armwarden_supervisor::{CellSettings, Jog, JogOrder};

use crate::{Question, Site};

/// The counts in a rad or m that a drive is taken to have until its scale is found. So fine a scale lets no servo's
/// ordinary error count as a fault.
const UNKNOWN_SCALE: f64 = (1 << 24) as f64 / TAU;
/// The lag that each drive is taken to have. The kernel accepts from none to twice this.
const LAG: Duration = Duration::from_millis(150);
/// The stated following errors may be too tight, so a move allows this many times those, and its travel in that lag.
const ERROR_FACTOR: f64 = 3.0;
/// In s: a move's ramp, the shortest move, the rest before and after it, and how long a stop is watched.
const RAMP_TIME: f64 = 0.8;
const SHORTEST_MOVE: f64 = 3.0;
const SETTLING_TIME: f64 = 0.6;
const WATCHING_TIME: f64 = 0.85;
/// The seconds in which a drive is told to make its quick stop, when that is measured.
pub const QUICK_STOP_TIME: f64 = 0.4;
/// The limits of a joint that hardly moves are those for this many counts a second.
const LEAST_SPEED: f64 = 400.0;
/// How long the drives may take to report, to be enabled or to be put down, in s.
const TIMEOUT: f64 = 15.0;

/// The counts by which a move may take a joint on when it is [interrupted](Arm::interrupt), for each count a second.
pub const INTERRUPTED_TRAVEL: f64 = RAMP_TIME + 2.0 * SETTLING_TIME + 2.0 * WATCHING_TIME;

/// One joint in one cycle, in its drive's counts.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The target that the feedback answers.
    pub sent: f64,
    pub position: f64,
    pub speed: f64,
}

pub struct Arm<'a> {
    pub site: &'a mut dyn Site,
    /// The arm as it is believed to be so far.
    pub cell: CellSettings,
    /// Each joint's counts at the start, to which it is brought back.
    pub home: [i32; MAX_JOINTS],
    /// The most counts by which each has sunk as its brake closed or opened.
    pub sag: [f64; MAX_JOINTS],
    /// The operator may have come near the arm since the last move.
    is_attended: bool,
    /// The last order left the drives to stop by themselves, so they may be anywhere.
    is_left_alone: bool,
    jog: Box<Jog>,
}

impl<'a> Arm<'a> {
    /// Waits until every drive reports. The scales of the `unknown` joints are not relied on.
    pub fn connect(cell: &Cell, unknown: &[usize], site: &'a mut dyn Site) -> Result<Self> {
        let mut cell = cell.settings.clone();
        unknown.iter().for_each(|&j| cell.joints[j].drive.counts_per_unit = UNKNOWN_SCALE);
        let jog = Box::new(Jog::new(&cell_of_move(&cell, &[0; MAX_JOINTS], &[0.0; MAX_JOINTS], 1.0)));
        let mut arm = Self {
            site,
            cell,
            home: Default::default(),
            sag: Default::default(),
            is_attended: true,
            is_left_alone: false,
            jog,
        };
        arm.run_until("report", JogOrder::Wait, Jog::is_reporting)?;
        arm.home = arm.counts();
        Ok(arm)
    }

    /// Where each drive says that it is.
    pub fn counts(&self) -> [i32; MAX_JOINTS] {
        per_joint(
            (0..self.cell.joints.len()).map(|j| self.jog.report(j).feedback.map_or(0, |it| it.position)),
        )
    }

    /// The counts by which joint `j` is from its home.
    pub fn offset(&self, j: usize) -> f64 {
        self.counts()[j].wrapping_sub(self.home[j]).into()
    }

    /// Waits for the operator's answer. Joints without a brake go on holding.
    pub fn ask(&mut self, question: Question, words: &str) -> Result<String> {
        self.site.ask(question, words);
        loop {
            if let Some(answer) = self.site.answer()? {
                let has_kept_away = matches!(question, Question::StandClear | Question::PositionIfMoved(_));
                self.is_attended = !has_kept_away || !answer.trim().is_empty();
                if matches!(question, Question::StandClear) {
                    self.jog.restart();
                }
                return Ok(answer);
            }
            self.cycle(JogOrder::Wait)?;
        }
    }

    /// Brings joint `j` back to where it was at the start, at its slow speed.
    pub fn go_home(&mut self, j: usize) -> Result<()> {
        self.travel(j, 0.0, self.slow_speed(j)).map(drop)
    }

    /// The counts a second at which joint `j` is moved, once its scale is known.
    pub fn slow_speed(&self, j: usize) -> f64 {
        crate::slow_speed(&self.cell, j, &self.pose()) * self.cell.joints[j].drive.counts_per_unit.abs()
    }

    /// The pose at the start, as it is believed to be.
    pub fn pose(&self) -> armwarden_dynamics::Joints {
        per_joint(
            self.cell.joints.iter().zip(self.home).map(|(joint, counts)| joint.drive.position(counts, 0.0)),
        )
    }

    /// Moves joint `j` to this `offset` from its home, at no more than `speed`, and the others to theirs.
    pub fn travel(&mut self, j: usize, offset: f64, speed: f64) -> Result<Vec<Sample>> {
        let seconds = ((offset - self.offset(j)).abs() / speed + RAMP_TIME).max(SHORTEST_MOVE);
        let mut samples = self.set_off(j, offset, seconds, seconds)?;
        samples.extend(self.watch(j, JogOrder::Hold, SETTLING_TIME)?);
        let held = self.counts();
        self.put_down()?;
        self.note_sag(held);
        Ok(samples)
    }

    /// Moves joint `j` at this `speed`, which has a sign, and then gives the `order`. Gives what the joint does from its
    /// last target on, and the quick stop deceleration that its drive was set to.
    pub fn interrupt(&mut self, j: usize, speed: f64, order: JogOrder) -> Result<(Vec<Sample>, u32)> {
        let offset = self.offset(j) + speed * (INTERRUPTED_TRAVEL - RAMP_TIME);
        self.set_off(j, offset, INTERRUPTED_TRAVEL, RAMP_TIME + SETTLING_TIME)?;
        let deceleration = self.jog.cell().bus_settings().axes[j].quick_stop_deceleration;
        let run_on =
            if order == JogOrder::FallSilent { self.cell.drives.watchdog.as_secs_f64() } else { 0.0 };
        let samples = self.watch(j, order, run_on + WATCHING_TIME)?;
        if order == JogOrder::FallSilent {
            self.settle(JogOrder::QuickStop)?;
        }
        Ok((samples, deceleration))
    }

    /// Takes the drives back in hand after an interrupted move, and puts them down. A new kernel has no latch, and its
    /// boot sets the quick stop anew, which ends one that was far too soft.
    pub fn recover(&mut self) -> Result<()> {
        self.jog.start_over(&cell_of_move(&self.cell, &self.counts(), &[0.0; MAX_JOINTS], 1.0));
        self.run_until("report", JogOrder::Wait, Jog::is_reporting)?;
        self.watch(0, JogOrder::Wait, SETTLING_TIME)?;
        self.enable()?;
        self.put_down()
    }

    /// Enables the drives, and sends the first `played` seconds of a move that takes so many `seconds`.
    fn set_off(&mut self, j: usize, offset: f64, seconds: f64, played: f64) -> Result<Vec<Sample>> {
        if self.is_attended {
            let name = &self.cell.joints[j].name;
            self.ask(Question::StandClear, &format!("Stand clear, and press Enter to move {name}."))?;
        }
        let start = self.counts();
        let ways = per_joint(
            (0..self.cell.joints.len()).map(|k| if k == j { offset } else { 0.0 } - self.offset(k)),
        );
        let mut cell = cell_of_move(&self.cell, &start, &ways, seconds);
        if played < seconds {
            // A stop from so low a speed can be measured only if it is gentle.
            let joint = &mut cell.joints[j];
            joint.job.acceleration = joint.job.speed / QUICK_STOP_TIME;
            joint.hard.acceleration = joint.job.acceleration;
        }
        self.jog.start_over(&cell);
        self.enable()?;
        self.note_sag(start);

        let (from, cycle) = (self.jog.sent(), self.cell.cycle.as_secs_f64());
        let mut samples = Vec::new();
        for step in 1..=(played / cycle).ceil() as u32 {
            let share = share_of_way(f64::from(step) * cycle, seconds);
            let joints = self.jog.cell().joints.iter().zip(from).zip(ways);
            let pose = per_joint(
                joints.map(|((joint, from), way)| from + share * way / joint.drive.counts_per_unit),
            );
            self.cycle(JogOrder::MoveTo(pose))?;
            samples.push(self.sample(j));
        }
        Ok(samples)
    }

    fn enable(&mut self) -> Result<()> {
        self.run_until("report", JogOrder::Wait, Jog::is_reporting)?;
        while self.jog.is_held() {
            self.ask(
                Question::StandClear,
                "A safety input has called for a stop. Stand clear, close the cell, and press Enter to go on.",
            )?;
            self.cycle(JogOrder::Wait)?;
        }
        self.run_until("enable", JogOrder::Hold, Jog::is_ready)?;
        self.watch(0, JogOrder::Hold, SETTLING_TIME).map(drop)
    }

    fn put_down(&mut self) -> Result<()> {
        self.run_until("come to rest", JogOrder::Wait, Jog::is_parked)?;
        self.watch(0, JogOrder::Wait, SETTLING_TIME).map(drop)
    }

    /// The joints were at these `counts`, and have not been told to move since.
    fn note_sag(&mut self, counts: [i32; MAX_JOINTS]) {
        for (j, now) in self.counts().into_iter().enumerate() {
            self.sag[j] = self.sag[j].max(f64::from(now.wrapping_sub(counts[j])).abs());
        }
    }

    fn sample(&self, j: usize) -> Sample {
        let drive = &self.jog.cell().joints[j].drive;
        let speed = self.jog.report(j).feedback.map_or(0, |it| it.velocity).into();
        Sample {
            sent: drive.counts(self.jog.sent()[j]).wrapping_sub(self.home[j]).into(),
            position: self.offset(j),
            speed,
        }
    }

    /// Gives the same `order` for some `seconds`. Each sample is sent what the joint was before the first.
    fn watch(&mut self, j: usize, order: JogOrder, seconds: f64) -> Result<Vec<Sample>> {
        let (sent, cycles) = (self.sample(j).sent, (seconds / self.cell.cycle.as_secs_f64()).ceil() as u32);
        (0..cycles).map(|_| self.cycle(order).map(|()| Sample { sent, ..self.sample(j) })).collect()
    }

    fn run_until(&mut self, what: &str, order: JogOrder, is_done: fn(&Jog) -> bool) -> Result<()> {
        for _ in 0..(TIMEOUT / self.cell.cycle.as_secs_f64()) as u32 {
            self.cycle(order)?;
            if is_done(&self.jog) {
                return Ok(());
            }
        }
        let fault = |j: usize| {
            Some(format!("; the drive of {}: {}", self.cell.joints[j].name, self.jog.report(j).fault?))
        };
        bail!("the drives did not {what}{}", (0..self.cell.joints.len()).find_map(fault).unwrap_or_default())
    }

    /// An order to stop is expected to latch. After any other latch the arm is put down, and that is an error.
    fn cycle(&mut self, order: JogOrder) -> Result<()> {
        self.step(order)?;
        let Some(cause) = self.jog.cause().filter(|_| !self.is_left_alone) else { return Ok(()) };
        let reason = cause.describe(self.jog.cell());
        self.settle(JogOrder::Wait).context(reason.clone())?;
        bail!("the arm was stopped: {reason}")
    }

    /// Brings the arm to rest and puts it down, whatever it was doing.
    pub fn park(&mut self) -> Result<()> {
        self.settle(if self.is_left_alone { JogOrder::QuickStop } else { JogOrder::Wait })
    }

    /// Gives the `order` until the kernel has done all that it can to stop the arm. It closes the brake of a joint that
    /// goes on too long.
    fn settle(&mut self, order: JogOrder) -> Result<()> {
        for _ in 0..(TIMEOUT / self.cell.cycle.as_secs_f64()) as u32 {
            self.step(order)?;
            if self.jog.is_parked() {
                return Ok(());
            }
        }
        bail!("USE THE HARDWARE STOP: the arm does not come to rest")
    }

    fn step(&mut self, order: JogOrder) -> Result<()> {
        self.is_left_alone = matches!(order, JogOrder::QuickStop | JogOrder::FallSilent);
        let mut frames = Vec::new();
        self.jog.cycle(order, &mut |frame| frames.push(frame));
        self.site.cycle(frames, &mut |frame| {
            let mut answers = Vec::new();
            self.jog.handle_frame(frame, &mut |frame| answers.push(frame));
            answers
        })
    }
}

/// How much of its way a move of so many `seconds` has gone at time `t`. Its speed is steady between two ramps.
fn share_of_way(t: f64, seconds: f64) -> f64 {
    let ramped = |t: f64| t.clamp(0.0, RAMP_TIME).powi(2) / (2.0 * RAMP_TIME) + (t - RAMP_TIME).max(0.0);
    let cruise = seconds - RAMP_TIME;
    (ramped(t) - ramped(t - cruise)) / cruise
}

/// `cell` with room for no more than one move: so many counts from the `start`, which is its zero, in so many `seconds`.
fn cell_of_move(cell: &CellSettings, start: &[i32], ways: &[f64], seconds: f64) -> CellSettings {
    let mut cell =
        CellSettings { kinematic_only: true, geometry: None, job: None, learned: None, ..cell.clone() };
    cell.drives.feed_forward = false;
    // A drive may lack the objects that set its own stop.
    cell.drives.profiles.iter_mut().for_each(|profile| profile.own_stop = OwnStop::Unknown);
    if cell.drives.mode != DriveMode::Ip {
        cell.drives.mode = DriveMode::Csp;
    }
    for ((joint, &start), way) in cell.joints.iter_mut().zip(start).zip(ways) {
        let drive = &mut joint.drive;
        (drive.zero_counts, drive.lag) = (start, LAG);
        let speed = (way.abs() / (seconds - RAMP_TIME)).max(LEAST_SPEED) / drive.counts_per_unit.abs();
        let way = way / drive.counts_per_unit;
        drive.following_error = ERROR_FACTOR * drive.following_error + speed * LAG.as_secs_f64();
        // The kernel keeps a following error from each end, and room for the drive's own stop.
        let room = 2.0 * drive.following_error
            + speed * (QUICK_STOP_TIME + 2.0 * cell.drives.watchdog.as_secs_f64());
        let acceleration = joint.job.acceleration.max(speed / QUICK_STOP_TIME);
        joint.job = Limits {
            lower: way.min(0.0) - room,
            upper: way.max(0.0) + room,
            speed: 1.1 * speed,
            acceleration,
            jerk: f64::INFINITY,
        };
        joint.hard = Limits { jerk: 20.0 * acceleration / QUICK_STOP_TIME, ..joint.job };
        (joint.stiffness, joint.home, joint.drive.position_uncertainty) = (f64::INFINITY, None, 0.0);
    }
    cell
}
