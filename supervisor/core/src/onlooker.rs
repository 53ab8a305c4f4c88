//! The guard's verdicts on a cell that it does not supervise, from the frames on that cell's one bus.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{DriveState, GatewayEvent, Listener};
use armwarden_config::Cell;
use armwarden_dynamics::{Joints, MAX_JOINTS, Motion};

use crate::actuation::{Forecast, Targets, decode};
use crate::drive_port::measure;
use crate::guard::{Guard, Rules};
use crate::model_check::{Finding, ModelCheck, Reading, Twin};
use crate::pilot::{Pilot, Scene, positions};
use crate::sampler::Sampler;
use crate::{Cause, Counters, Event, Measured, Mode};

/// What an [`Onlooker`] has to tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Sight {
    /// A supervisor would have reported this.
    Event(Event),
    /// One cycle of the arm at work.
    Cycle(Reading),
    /// Those have ended for now.
    Pause,
}

/// It has no way to send. After each shutdown that it would have made, it joins the stream again.
#[derive(Debug)]
pub struct Onlooker {
    cell: Cell,
    rules: Rules,
    twin: Option<Twin>,
    listener: Listener,
    sampler: Sampler,
    guard: Guard,
    /// None while no stream is being judged.
    pilot: Option<Pilot>,
    forecast: Forecast,
    check: ModelCheck,
    pose: Joints,
    /// When the last setpoint came, while the drives are at work.
    heard: Option<Duration>,
    /// The setpoints that came right after another, and the time that they took.
    paced: (u32, Duration),
    counters: Counters,
}

impl Onlooker {
    /// An onlooker that has heard nothing yet.
    pub fn new(mut cell: Cell) -> Self {
        let rules = Rules::new(&cell);
        // Having no clock of its own to sample by, it closes each setpoint by its frames.
        cell.planner.synchronised = true;
        Self {
            rules,
            twin: Twin::new(&cell).filter(|_| cell.checks_model()),
            listener: Listener::new(&cell.bus_settings()),
            sampler: Sampler::default(),
            guard: Guard::default(),
            pilot: None,
            forecast: Forecast::default(),
            check: ModelCheck::default(),
            pose: cell.home(),
            heard: None,
            paced: Default::default(),
            counters: Counters::default(),
            cell,
        }
    }

    /// Totals so far. A cycle is one of the master's.
    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// The mean time between the master's setpoints.
    pub fn period(&self) -> Option<Duration> {
        self.paced.1.checked_div(self.paced.0)
    }

    /// Take in the next frame, whoever sent it.
    pub fn handle_frame(&mut self, now: Duration, frame: &Frame, out: &mut dyn FnMut(Sight)) {
        let is_an_accessorys = || self.cell.accessories.iter().any(|it| it.settings.concerns(frame));
        let event = self.listener.handle_frame(frame);
        let (cell, gateway) = (&self.cell, self.listener.gateway());
        let targets = match event {
            Some(GatewayEvent::Sync) => Some(self.sampler.on_sync(cell, gateway)),
            Some(GatewayEvent::Target { axis }) => {
                self.sampler.on_target(cell, gateway, axis, now, self.pilot.is_none())
            }
            Some(GatewayEvent::Denied(denial)) if !is_an_accessorys() => {
                self.counters.denied_frames += 1;
                return out(Sight::Event(Event::Denied(denial)));
            }
            _ => None,
        };
        targets.iter().for_each(|targets| self.cycle(now, targets, out));
    }

    fn cycle(&mut self, now: Duration, targets: &Targets, out: &mut dyn FnMut(Sight)) {
        self.counters.cycles += 1;
        let measured = self.measured();
        let gap = self.heard.map(|heard| now.saturating_sub(heard));
        let is_late = gap.is_some_and(|gap| gap > self.cell.planner.silence);
        if is_late && !self.forecast.rests(&self.rules) {
            self.would_shut_down(Cause::PlannerSilent, out);
        }
        if (measured.is_none() || is_late) && self.heard.take().is_some() {
            self.pilot = None;
            self.check = ModelCheck::default();
            out(Sight::Pause);
        }
        let Some(measured) = measured else { return };
        if let Some((_, gap)) = self.heard.replace(now).zip(gap) {
            self.paced = (self.paced.0.saturating_add(1), self.paced.1.saturating_add(gap));
        }
        self.pose = measured.map(|it| it.position);
        let motion = measured.map(|it| Some(Motion { q: it.position, v: it.speed, a: 0.0 }));
        let is_pushed = self.cell.drives.mode.is_compliant() && self.pilot.is_some();
        self.forecast.sense(&self.rules, motion, is_pushed, true);
        let command = self.judge(targets, out);
        self.forecast.commit(decode(&self.cell, targets));

        let [has_speeds, has_efforts] = self.listener.gateway().reported();
        let reading = Reading {
            t: self.counters.cycles as f64 * self.rules.dt(),
            command: Some(command),
            position: self.pose,
            speed: has_speeds.then(|| measured.map(|it| it.speed)),
            effort: has_efforts.then(|| measured.map(|it| it.effort)),
            ..Reading::default()
        };
        match self.twin.as_ref().and_then(|twin| self.check.step(&self.cell, twin, &reading)) {
            Some(Finding::Mismatch(violation)) => {
                self.would_shut_down(Cause::Mismatch { violation, diagnosis: None }, out)
            }
            Some(Finding::Diagnosis(_, diagnosis)) => out(Sight::Event(Event::Diagnosis(diagnosis))),
            Some(Finding::Load(_)) | None => self.rules.loads = self.check.loads(),
        }
        out(Sight::Cycle(reading));
    }

    /// None unless every drive follows its master.
    fn measured(&self) -> Option<[Measured; MAX_JOINTS]> {
        let mut measured = [Measured::default(); MAX_JOINTS];
        for (j, joint) in self.cell.joints.iter().enumerate() {
            let feedback = self.listener.feedback(j).filter(|it| it.state == DriveState::OperationEnabled)?;
            measured[j] = self
                .listener
                .gateway()
                .request(j)
                .following
                .then(|| measure(joint, &feedback, self.pose[j]))?;
        }
        Some(measured)
    }

    /// Gives the pose that `targets` stand for.
    fn judge(&mut self, targets: &Targets, out: &mut dyn FnMut(Sight)) -> Joints {
        let Self { cell, rules, guard, forecast, pose, .. } = self;
        let aimed_at = if cell.drives.mode.has_positions() { positions(cell, targets, pose) } else { *pose };
        let is_far = cell
            .joints
            .iter()
            .enumerate()
            .any(|(j, it)| (aimed_at[j] - pose[j]).abs() > it.drive.following_error);
        let may_approach = cell.planner.approach_speed.is_some() && (is_far || !forecast.rests(rules));
        let pilot = match &mut self.pilot {
            Some(pilot) => pilot,
            // A supervisor would be making its own way there.
            None if may_approach => return aimed_at,
            None => {
                guard.forgive();
                guard.start_at(rules, pose);
                if !forecast.rests(rules) || !is_far {
                    guard.join(rules, pose);
                }
                forecast.commit(decode(cell, targets));
                out(Sight::Event(Event::Mode(Mode::Running)));
                self.pilot.insert(Pilot::at(*pose))
            }
        };
        let scene = Scene { cell, rules, forecast };
        let (verdict, command) = pilot.judge(scene, guard, targets);
        pilot.follow(scene, guard);
        // No trim keeps a drive that follows speeds on their sum.
        let strays = cell
            .joints
            .iter()
            .enumerate()
            .any(|(j, it)| (command[j] - pose[j]).abs() > it.drive.following_error);
        if strays && !cell.drives.mode.has_positions() && forecast.rests(rules) {
            self.pilot = None;
        }
        self.counters.count(&verdict);
        verdict.event().into_iter().for_each(|event| out(Sight::Event(event)));
        verdict.shutdown.into_iter().for_each(|cause| self.would_shut_down(cause, out));
        command
    }

    fn would_shut_down(&mut self, cause: Cause, out: &mut dyn FnMut(Sight)) {
        (self.pilot, self.counters.shutdowns) = (None, self.counters.shutdowns + 1);
        out(Sight::Event(Event::Shutdown(cause)));
    }
}
