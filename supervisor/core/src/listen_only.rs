//! Listen-only mode: the verdicts on a cell that we do not supervise, from the frames on that cell's one bus.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{DriveState, GatewayEvent, Listener};
use armwarden_dynamics::{Joints, MAX_JOINTS, Motion};
use armwarden_kernel::Observer;
use itertools::izip;

use crate::bus::Sampler;
use crate::drive_port::measure;
use crate::model_check::{Finding, ModelCheck, Reading, ReferenceModel};
use crate::path::Context;
use crate::settings::Targets;
use crate::{Cause, CellSettings, Counters, Event, Measured, Mode, Rules, SetpointPath};

/// What [`ListenOnly`] has to tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Observed {
    /// A supervisor would have reported this.
    Event(Event),
    /// One cycle of the arm at work.
    Cycle(Reading),
    /// Those have ended for now.
    Pause,
}

/// A supervisor that only listens. It has no way to send. After each shutdown that it would have made, it joins the stream again.
#[derive(Debug)]
pub struct ListenOnly {
    cell: CellSettings,
    rules: Rules,
    reference: Option<ReferenceModel>,
    listener: Listener,
    sampler: Sampler,
    path: SetpointPath,
    /// A stream is being judged.
    is_judging: bool,
    observer: Observer,
    check: ModelCheck,
    pose: Joints,
    /// When the last setpoint came, while the drives are at work.
    heard: Option<Duration>,
    /// The setpoints that came right after another, and the time that they took.
    paced: (u32, Duration),
    counters: Counters,
}

impl ListenOnly {
    /// One that has heard nothing yet.
    pub fn new(cell: &CellSettings) -> Self {
        let (rules, mut cell) = (Rules::new(cell), cell.clone());
        // Having no clock of its own to sample by, it closes each setpoint by its frames.
        cell.planner.synchronised = true;
        Self {
            rules,
            reference: ReferenceModel::new(&cell).filter(|_| cell.checks_model()),
            listener: Listener::new(&cell.bus_settings()),
            sampler: Sampler::default(),
            path: SetpointPath::default(),
            is_judging: false,
            observer: Observer::default(),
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
    pub fn handle_frame(&mut self, now: Duration, frame: &Frame, out: &mut dyn FnMut(Observed)) {
        let is_an_accessorys = || self.cell.accessories.iter().any(|it| it.settings.concerns(frame));
        let event = self.listener.handle_frame(frame);
        let (cell, gateway) = (&self.cell, self.listener.gateway());
        let targets = match event {
            Some(GatewayEvent::Sync) => Some(self.sampler.on_sync(cell, gateway)),
            Some(GatewayEvent::Target { axis }) => {
                self.sampler.on_target(cell, gateway, axis, now, !self.is_judging)
            }
            Some(GatewayEvent::Denied(denial)) if !is_an_accessorys() => {
                self.counters.denied_frames += 1;
                return out(Observed::Event(Event::Denied(denial)));
            }
            _ => None,
        };
        targets.iter().for_each(|targets| self.cycle(now, targets, out));
    }

    fn cycle(&mut self, now: Duration, targets: &Targets, out: &mut dyn FnMut(Observed)) {
        self.counters.cycles += 1;
        let measured = self.measured();
        let gap = self.heard.map(|heard| now.saturating_sub(heard));
        let is_late = gap.is_some_and(|gap| gap > self.cell.planner.silence);
        if is_late && !self.rules.is_at_rest(&self.observer) {
            self.would_shut_down(Cause::PlannerSilent, out);
        }
        if (measured.is_none() || is_late) && self.heard.take().is_some() {
            self.is_judging = false;
            self.check = ModelCheck::default();
            out(Observed::Pause);
        }
        let Some(measured) = measured else { return };
        if let Some((_, gap)) = self.heard.replace(now).zip(gap) {
            self.paced = (self.paced.0.saturating_add(1), self.paced.1.saturating_add(gap));
        }
        self.pose = measured.map(|it| it.position);
        let motion = measured.map(|it| Some(Motion { q: it.position, v: it.speed, a: 0.0 }));
        let is_driven = self.rules.kernel.mode.is_compliant() && self.is_judging;
        self.observer.sense(&self.rules.kernel, motion, is_driven, true);
        let command = self.judge(targets, out);
        self.observer.commit(self.cell.decode(targets));

        let [has_speeds, has_efforts] = self.listener.gateway().reported();
        let reading = Reading {
            t: self.counters.cycles as f64 * self.rules.dt(),
            command: Some(command),
            position: self.pose,
            speed: has_speeds.then(|| measured.map(|it| it.speed)),
            effort: has_efforts.then(|| measured.map(|it| it.effort)),
            ..Reading::default()
        };
        match self.reference.as_ref().and_then(|reference| self.check.step(&self.cell, reference, &reading)) {
            Some(Finding::Mismatch(violation)) => {
                self.would_shut_down(Cause::Mismatch { violation, diagnosis: None }, out)
            }
            Some(Finding::Diagnosis(_, diagnosis)) => out(Observed::Event(Event::Diagnosis(diagnosis))),
            Some(Finding::Load(_)) | None => self.rules.loads = self.check.loads(),
        }
        out(Observed::Cycle(reading));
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
    fn judge(&mut self, targets: &Targets, out: &mut dyn FnMut(Observed)) -> Joints {
        let Self { cell, rules, path, observer, pose, .. } = self;
        let (has_positions, rests) = (cell.drives.mode.has_positions(), rules.is_at_rest(observer));
        let is_far = |q: &Joints| {
            izip!(&cell.joints, q, &*pose).any(|(it, q, pose)| (q - pose).abs() > it.drive.following_error)
        };
        let aimed_at = if has_positions { cell.positions(targets, pose) } else { *pose };
        if !self.is_judging {
            if cell.planner.approach_speed.is_some() && (is_far(&aimed_at) || !rests) {
                // A supervisor would be making its own way there.
                return aimed_at;
            }
            path.reset();
            path.start_at(rules, pose);
            if !rests || !is_far(&aimed_at) {
                path.check.join(rules, pose);
            }
            observer.commit(cell.decode(targets));
            out(Observed::Event(Event::Mode(Mode::Running)));
        }
        let context = Context { cell, rules, observer };
        let (verdict, command) = (path.judge_targets(context, targets), path.commanded);
        path.pass_unseen(context);
        // No trim keeps a drive that follows speeds on their sum.
        self.is_judging = has_positions || !rests || !is_far(&command);
        self.counters.count(&verdict);
        verdict.event().into_iter().for_each(|event| out(Observed::Event(event)));
        verdict.shutdown.into_iter().for_each(|cause| self.would_shut_down(cause, out));
        command
    }

    fn would_shut_down(&mut self, cause: Cause, out: &mut dyn FnMut(Observed)) {
        (self.is_judging, self.counters.shutdowns) = (false, self.counters.shutdowns + 1);
        out(Observed::Event(Event::Shutdown(cause)));
    }
}
