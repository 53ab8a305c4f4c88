//! One step of the kernel: sense, ask for a proposal, move or stop, switch the drives, and check what leaves.

use armwarden_dynamics::{
    Impedance, Impedances, IndexSet, Joints, MAX_JOINTS, Motion, Motions, between, bounded, per_joint,
};
use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::axis::{Axis, Permissions};
use crate::output::{self, OutputStage};
use crate::{
    AxisCommand, Command, Conditions, ControlMode, DriveState, Fault, History, Inputs, Joint, Limit,
    Observer, Power, PowerCommand, Proposal, RecoveryAllowance, Safeguards, SafetyOutputs, Setpoint,
    Settings, StopStart, VerifiedStop, Vibration, Violation, monitor,
};

/// The seconds in which the arm must come to rest once our stop has been sent in full, beside four times its lag.
const SETTLING_TIME: f64 = 1.0;
/// The seconds that the drives' own stop gets beyond its ramp, before the torque of a joint that still moves is cut.
const QUICK_STOP_GRACE: f64 = 0.5;
/// For this many seconds after the operator's reset the drives' faults are being reset, and do not latch again.
const FAULT_RESET_TIME: f64 = 1.0;
/// A drive's own filters smooth over a gap of up to this share of its lag, and its feedback would not yet show it.
const SHORT_STALL: f64 = 0.5;
/// After a longer one, a position drive is taken to trail by this share of its own lag. That is less than any does,
/// so its new target is never ahead of where it was going: it may be slowed, and is never hurried.
const LEAST_TRAIL: f64 = 0.4;
/// Once reduced speed is set, an arm that slows along its path must be down to it, or able to rest, within this many
/// times the length of the stop that it then had. A path that curves leaves it less acceleration to brake with.
const SLOWING_STOPS: f64 = 2.0;

/// Where the arm is in its way to rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    /// It stands, or is given up on. Each joint is held where it is.
    #[default]
    Standstill,
    /// It follows proposals, or has followed the verified stop for this many cycles since the last.
    Moving(u32),
    /// That stop has been sent in full for this many cycles, and the arm is not yet seen to stand.
    Settling(u32),
    /// The drives have had no command for this many cycles, and are being asked where they are.
    Polling(u32),
    /// They are stopping by themselves, and have this many cycles left for it.
    QuickStop(u32),
}

/// All that changes in the kernel. With the [`Settings`], it is enough to carry on bit for bit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kernel {
    latch: Option<Fault>,
    phase: Phase,
    axes: [Axis; MAX_JOINTS],
    /// Every drive follows us, and has done so since the history and the allowance were started.
    is_started: bool,
    /// The motion that was sent last, the positions before it, and the stop behind the last proposal that passed.
    sent: Motions,
    history: History,
    stop: VerifiedStop,
    allowance: RecoveryAllowance,
    vibration: Vibration,
    observer: Observer,
    output: OutputStage,
    /// The seconds of travel by which a stall may still have each joint off its path.
    stall_time: f64,
    /// Cycles left in which the drives' faults are reset.
    resetting: u32,
    /// The operator has asked that joints without a brake lose their torque too.
    releasing: bool,
    safeguards: Safeguards,
    /// The seconds that are left for slowing to reduced speed. Once the arm is sent no faster, minus those since.
    slowing_time: f64,
}

impl Kernel {
    /// One that is latched from the start, as after a crash.
    pub fn latched() -> Self {
        Self { latch: Some(Fault::Requested), ..Self::default() }
    }

    /// For a replay: one whose drives are enabled, and were sent these `poses`, oldest first, and last this `command`.
    pub fn resume(settings: &Settings, poses: &[Joints], command: Impedances) -> Self {
        let (mut kernel, first) = (Self::default(), poses.first().copied().unwrap_or_default());
        kernel.history.restart(settings, &first.map(Motion::rest));
        kernel.axes = per_joint(settings.joints.iter().zip(first).map(|(_, q)| Axis::enabled_at(q)));
        for pose in poses {
            kernel.sent = kernel.history.estimate(settings, pose);
            kernel.record(settings, &Inputs::default(), command);
        }
        _ = kernel.allowance.start_at(settings, Default::default(), &kernel.sent.map(|it| it.q));
        kernel.is_started = true;
        kernel.take_over(settings, &Inputs::default(), kernel.sent);
        kernel
    }

    /// For a replay: go on with these `safeguards`.
    pub fn resume_safeguards(&mut self, safeguards: Safeguards) {
        self.safeguards = safeguards;
    }

    /// Take one step. `propose` is shown the kernel once it has taken in the `inputs`.
    pub fn step(
        &mut self,
        settings: &Settings,
        inputs: &Inputs,
        propose: impl FnOnce(&Self) -> Proposal,
    ) -> Command {
        if inputs.operator.reset && self.is_parked(settings) {
            self.reset(settings);
        }
        let drift = self.sense(settings, inputs);
        let proposal = propose(self);
        if proposal.shut_down {
            self.trip(Fault::Requested);
        }
        if self.is_polling() {
            return Command { polls: true, ..Command::default() };
        }

        let from = self.sent;
        let may_move = self.is_ready() && !inputs.operator.maintenance && self.safeguards.stop.is_none();
        let setpoint = proposal.setpoint.filter(|_| may_move);
        let verdict =
            setpoint.map(|setpoint| self.follow(settings, inputs, &setpoint, proposal.slows_on_path));
        let passed = setpoint.filter(|_| verdict == Some(Ok(())));
        if passed.is_none() {
            self.brake(settings, inputs);
        }
        let (mut axes, from) = self.switch(settings, inputs, &proposal, from);

        let segment = [&from, &self.sent];
        let mut targets = match passed {
            Some(Setpoint::Impedance(command)) => per_joint(command.into_iter().take(settings.joints.len())),
            _ if settings.mode.is_compliant() => {
                self.output.torque_targets(settings, segment, &self.observer)
            }
            Some(Setpoint::Position { feed_forward, .. }) => {
                self.output.servo_targets(settings, segment, drift, feed_forward)
            }
            None => self.output.servo_targets(settings, segment, drift, None),
        };
        if let Err(violation) = output::check(settings, &targets, self.observer.now()) {
            targets = *self.observer.sent();
            self.quick_stop(settings, Fault::Output(violation));
            for axis in axes.iter_mut().filter(|axis| axis.power == PowerCommand::Enable) {
                axis.power = PowerCommand::QuickStop;
            }
        }
        self.record(settings, inputs, targets);
        izip!(&mut axes, targets).for_each(|(axis, target)| axis.target = target);
        let outputs = self.outputs(settings, inputs);
        Command { axes, polls: false, refusal: verdict.and_then(Result::err), outputs }
    }

    /// Latch, keeping the first fault. From now on no proposal passes, so the arm follows its verified stop.
    fn trip(&mut self, fault: Fault) {
        self.latch.get_or_insert(fault);
    }

    /// Latch, and leave every drive to its own stop, which was verified along with ours.
    fn quick_stop(&mut self, settings: &Settings, fault: Fault) {
        self.trip(fault);
        let any_newly_stopped =
            self.axes.iter().any(|axis| axis.power != Power::Off && !axis.stops_by_itself);
        if any_newly_stopped || self.is_polling() {
            let ramp = |(joint, axis, sent): (&Joint, &Axis, Motion)| {
                sent.v.abs().max(axis.feedback.map_or(0.0, |it| it.speed.abs().min(joint.hard.speed)))
                    / joint.top_acceleration()
            };
            let longest = izip!(&settings.joints, &self.axes, self.sent).map(ramp).fold(0.0, f64::max);
            self.phase = Phase::QuickStop(settings.cycles(longest + QUICK_STOP_GRACE));
        }
        self.axes.iter_mut().for_each(|axis| axis.stops_by_itself |= axis.power != Power::Off);
    }

    /// The operator has cleared the latch. The next start may be wherever the arm then is, if the latch has said that
    /// it is too far out, or if it is not where we left it. Otherwise a planner would gain room by provoking stops.
    fn reset(&mut self, settings: &Settings) {
        let was_moved = izip!(&settings.joints, self.sent, self.stop.end())
            .any(|(joint, now, left_at)| (now.q - left_at).abs() > joint.following_error);
        if matches!(self.latch.take(), Some(Fault::OutsideLimits(_))) || was_moved {
            self.allowance = RecoveryAllowance::default();
        }
        (self.phase, self.is_started) = (Phase::Standstill, false);
        self.resetting = settings.cycles(FAULT_RESET_TIME);
        (self.vibration, self.output) = Default::default();
        self.axes.iter_mut().for_each(|axis| axis.stops_by_itself = false);
    }

    /// Take in the inputs, and act on every fault that they show. Gives how far each joint has drifted.
    fn sense(&mut self, settings: &Settings, inputs: &Inputs) -> Joints {
        let zones_before = self.safeguards.zones;
        self.safeguards.sense(settings, inputs, &self.sent.map(|motion| motion.q));
        let left = self.slowing_time - settings.cycle * (1.0 + f64::from(inputs.missed));
        self.slowing_time = match (self.safeguards.reduced, self.safeguards.stop) {
            (true, _) if self.stop.is_reduced || self.phase == Phase::Standstill => left.min(0.0),
            (_, Some(_)) => 0.0,
            (true, None) => left.max(0.0),
            (false, None) => SLOWING_STOPS * (self.stop.duration - self.braked_for(settings)),
        };
        if inputs.missed > 0 && !self.is_unpowered() {
            self.stall(settings, inputs.missed);
        }
        if inputs.bus_down && !self.is_unpowered() {
            self.quick_stop(settings, Fault::BusDown);
        }
        for (j, joint, axis, report, faults) in
            izip!(0.., &settings.joints, &mut self.axes, inputs.feedback, inputs.sensor_faults)
        {
            axis.sense(settings, joint, report, faults);
            self.latch = self.latch.or(monitor::check_drive(j, joint, axis, self.resetting > 0).err());
            if report.is_none() {
                // It is being set up again, and will be found in whatever state it is in.
                axis.power = Power::Off;
            }
        }
        if settings.mode.is_compliant() {
            self.observe(settings, inputs);
        }
        if let Phase::Polling(cycles) = self.phase {
            self.poll(settings, inputs, cycles);
            return Default::default();
        }

        let errors = per_joint(
            izip!(&self.axes, inputs.sensor_faults)
                .map(|(axis, faults)| monitor::following_error(settings, axis, faults)),
        );
        let off_path = monitor::check_path(settings, &self.axes, &errors, self.stall_time).err();
        self.latch = self.latch.or(off_path);
        // One silent drive may still hear us, and is given the rest of the stop. Several mean a broken bus. And a
        // torque has no stop of its own in it, so without sound feedback each drive has to make one.
        let silent = self.axes.iter().filter(|axis| axis.is_silent()).count();
        let in_doubt = off_path.is_some()
            || inputs.diagnosing
            || self.joints(settings).any(|axis| axis.power == Power::On && !axis.is_believed);
        if silent > 1 || in_doubt && settings.mode == ControlMode::Torque {
            self.quick_stop(settings, Fault::Requested);
        }
        self.check_pose(settings, inputs);
        // A zone that is switched on around the arm, or in the way of its stop, latches.
        let zones = self.safeguards.zones.without(zones_before);
        if !zones.is_empty() && self.is_ready() {
            let conditions = Conditions { zones, sighting: None, ..self.conditions(inputs) };
            let verdict = self.stop.check_zones(settings, &conditions, self.braked_for(settings));
            self.latch = verdict.err().map(Fault::OutsideLimits);
        }
        per_joint(izip!(&settings.joints, &self.axes, errors).map(monitor::drift))
    }

    fn observe(&mut self, settings: &Settings, inputs: &Inputs) {
        let fresh = |axis: Axis| axis.feedback.filter(|it| axis.is_believed && it.age == 0);
        let feedback =
            self.axes.map(|axis| fresh(axis).map(|it| Motion { q: it.position, v: it.speed, a: 0.0 }));
        let driven = self.joints(settings).all(Axis::follows) && inputs.missed == 0;
        // A spring finishes a stop by itself, and must not be talked out of it by a sensor that is wrong.
        let learns = self.latch.is_none() || settings.mode == ControlMode::Torque;
        self.observer.sense(settings, feedback, driven, learns && self.stall_time < settings.cycle);
    }

    /// While any drive follows us, hold the measured pose to the limits and zones. Until all do, start from it.
    fn check_pose(&mut self, settings: &Settings, inputs: &Inputs) {
        let following = self.joints(settings).filter(|axis| axis.follows()).count();
        let measured = self.axes.get(..settings.joints.len()).and_then(monitor::measured_pose);
        // Maintenance begins once the arm stands. Before that, a new start would take it to be at rest.
        let is_maintained = inputs.operator.maintenance && self.phase == Phase::Standstill;
        let Some(measured) = measured.filter(|_| following > 0 && !is_maintained) else {
            self.is_started = false;
            return;
        };
        self.is_started &= following == settings.joints.len();
        if !self.is_started && self.latch.is_none() {
            let (pose, present) = (self.sent.map(|motion| motion.q), (inputs.loads, self.safeguards.zones));
            self.latch = self.allowance.start_at(settings, present, &pose).err().map(Fault::OutsideLimits);
            (self.is_started, self.stop) =
                (following == settings.joints.len(), VerifiedStop::standing(&pose));
            self.history.restart(settings, &pose.map(Motion::rest));
            self.vibration.restart();
        }
        self.latch =
            self.latch.or_else(|| monitor::check_pose(settings, &self.conditions(inputs), &measured).err());
    }

    /// The seconds of the verified stop that have been sent.
    fn braked_for(&self, settings: &Settings) -> f64 {
        let Phase::Moving(cycles) = self.phase else { return self.stop.duration };
        f64::from(cycles) * settings.cycle
    }

    /// The host has left the drives without commands for some cycles. They may have stopped dead on their last
    /// target, or run on, and a target that fits the one would throw the other.
    fn stall(&mut self, settings: &Settings, missed: u32) {
        let earlier = if let Phase::Polling(cycles) = self.phase { cycles } else { 0 };
        let (cycles, seconds) = (earlier.saturating_add(missed), f64::from(missed) * settings.cycle);
        let is_negligible = izip!(&settings.joints, self.sent)
            .all(|(joint, it)| it.v.abs() * seconds <= joint.resolution.position);
        let is_short = settings.mode == ControlMode::Position
            && self.stall_time + seconds <= SHORT_STALL * settings.least_lag();
        self.stall_time += seconds;
        if settings.outlasts_watchdog(cycles) {
            self.quick_stop(settings, Fault::Stalled);
        } else if earlier > 0 || matches!(self.phase, Phase::Moving(_)) && !is_negligible && !is_short {
            self.phase = Phase::Polling(cycles);
        }
    }

    /// The drives have had no command for `cycles`. Once each has said where it is, go on from there, if that has a
    /// verified stop. Otherwise, and before their watchdogs would, leave them to their own.
    fn poll(&mut self, settings: &Settings, inputs: &Inputs, cycles: u32) {
        let has_answered = inputs.missed == 0
            && self.joints(settings).all(|it| it.is_believed && it.feedback.is_some_and(|it| it.age == 0));
        if !has_answered {
            (self.phase, self.stall_time) =
                (Phase::Polling(cycles.saturating_add(1)), self.stall_time + settings.cycle);
            if settings.outlasts_watchdog(cycles.saturating_add(1)) {
                self.quick_stop(settings, Fault::Stalled);
            }
            return;
        }
        let terms = izip!(&settings.joints, &self.axes, self.sent, self.observer.now());
        let motion = per_joint(terms.map(|(joint, axis, sent, &now)| {
            let (measured, ran_on) =
                (axis.feedback.unwrap_or_default(), sent.q + sent.v * f64::from(cycles) * settings.cycle);
            let (v, trail) = (
                between(measured.speed, 0.0, sent.v),
                settings.cycle + LEAST_TRAIL * (joint.lag - settings.cycle),
            );
            match settings.mode {
                ControlMode::Position => {
                    Motion { q: between(measured.position + v * trail, sent.q, ran_on), v, a: 0.0 }
                }
                ControlMode::Velocity => Motion { q: ran_on, v: sent.v, a: 0.0 },
                ControlMode::Torque | ControlMode::Impedance => Motion { a: 0.0, ..now },
            }
        }));
        self.history.restart(settings, &motion);
        izip!(&mut self.axes, &settings.joints, motion)
            .for_each(|(axis, joint, it)| axis.predicted = it.after(-joint.lag, 0.0));
        self.take_over(settings, inputs, motion);
    }

    /// Go on from a `motion` that we have not led up to, if it has a verified stop.
    fn take_over(&mut self, settings: &Settings, inputs: &Inputs, motion: Motions) {
        let start = StopStart::of_positions(settings, motion);
        match VerifiedStop::verify(settings, &self.conditions(inputs), &start) {
            Ok(stop) => (self.sent, self.stop, self.phase) = (motion, stop, Phase::Moving(0)),
            Err(_) => self.quick_stop(settings, Fault::Stalled),
        }
    }

    /// Take the step to `setpoint`, if it keeps the limits and has a verified stop behind it.
    fn follow(
        &mut self,
        settings: &Settings,
        inputs: &Inputs,
        setpoint: &Setpoint,
        slows_on_path: bool,
    ) -> Result<(), Violation> {
        let start = match setpoint {
            Setpoint::Position { q, feed_forward } => {
                let fed = feed_forward.iter().flatten().flat_map(|values| izip!(0.., values));
                { fed }.try_for_each(|(j, &value)| Limit::Effort.at_most(j, value, f64::MAX))?;
                self.history.check(settings, q).collect::<Result<(), _>>()?;
                let mut motion = self.history.estimate(settings, q);
                if settings.mode.is_compliant() {
                    // The arm is made to follow the change in speed, so that is the acceleration to verify.
                    for (j, joint, to, from) in izip!(0.., &settings.joints, &mut motion, self.sent) {
                        self.output.check_headroom(j, joint)?;
                        to.a = (to.v - from.v) / settings.cycle;
                        // Each of the two speeds is known to four counts a cycle.
                        let counts = 8.0 * joint.resolution.position / (settings.cycle * settings.cycle);
                        Limit::Acceleration.at_most(j, to.a, joint.hard.acceleration + counts)?;
                        to.a = bounded(to.a, joint.hard.acceleration);
                    }
                }
                StopStart::of_positions(settings, motion)
            }
            Setpoint::Impedance(command) if settings.mode.is_compliant() => {
                self.observer.predict(settings, inputs.loads, command)?
            }
            Setpoint::Impedance(_) => {
                return Err(Violation { limit: Limit::Effort, joint: 0, value: f64::NAN, bound: 0.0 });
            }
        };
        let verify = |conditions| VerifiedStop::verify(settings, &conditions, &start);
        let (conditions, time) = (self.conditions(inputs), self.slowing_time);
        self.stop = verify(conditions).or_else(|violation| {
            let may_be_fast = conditions.reduced && slows_on_path && time > 0.0;
            let slowing = may_be_fast.then(|| verify(Conditions { reduced: false, ..conditions }).ok());
            slowing.flatten().filter(|stop| stop.duration <= time).ok_or(violation)
        })?;
        (self.sent, self.phase) = (start.motion, Phase::Moving(0));
        Ok(())
    }

    /// Go one cycle along the stop sequence: the verified stop, the wait for standstill, and if that does not come,
    /// the drives' own stop and then their brakes.
    fn brake(&mut self, settings: &Settings, inputs: &Inputs) {
        // A joint that settles into its closed brake does not start the sequence again, nor does a homing that is allowed.
        let may_home = self.may_home(inputs);
        let counts = |axis: &Axis| self.phase != Phase::Standstill || axis.has_torque && !may_home;
        let moving = izip!(0.., self.joints(settings))
            .find(|(_, axis)| counts(axis) && !axis.is_still(settings))
            .map(|(joint, _)| joint);
        self.sent = self.sent.map(|motion| Motion::rest(motion.q));
        self.phase = match (self.phase, moving) {
            (Phase::Moving(cycles), _) => {
                let (cycles, seconds) =
                    (cycles.saturating_add(1), f64::from(cycles) * settings.cycle + settings.cycle);
                self.sent = self.stop.at(seconds);
                if self.stop.is_over(seconds) { Phase::Settling(0) } else { Phase::Moving(cycles) }
            }
            (Phase::QuickStop(cycles), Some(_)) => Phase::QuickStop(cycles.saturating_sub(1)),
            (_, None) => Phase::Standstill,
            (Phase::Settling(cycles), Some(_)) => Phase::Settling(cycles.saturating_add(1)),
            // An arm that is powered may begin to move again while it should stand.
            (_, Some(_)) => Phase::Settling(0),
        };
        if let (Phase::Settling(cycles), Some(joint)) = (self.phase, moving)
            && cycles > settings.cycles(SETTLING_TIME + settings.settling_time())
        {
            self.phase = Phase::QuickStop(0);
            self.quick_stop(settings, Fault::NoStandstill { joint });
        }
    }

    /// Switch each drive's power. A drive that does not follow us is sent its own position, and so also starts `from` it.
    fn switch(
        &mut self,
        settings: &Settings,
        inputs: &Inputs,
        proposal: &Proposal,
        mut from: Motions,
    ) -> ([AxisCommand; MAX_JOINTS], Motions) {
        let stands =
            self.phase == Phase::Standstill && self.joints(settings).all(|axis| axis.is_still(settings));
        let (still, is_free) = (stands && !inputs.diagnosing, self.latch.is_none());
        let wanted = proposal.enable.map(|wanted| wanted && is_free);
        self.releasing = (self.releasing || inputs.operator.release)
            && still
            && !self.is_unpowered()
            && !wanted.contains(&true);
        let may_home = self.may_home(inputs) && self.phase == Phase::Standstill;
        let permissions = Permissions {
            still,
            may_enable: is_free
                && self.safeguards.stop.is_none()
                && inputs.crash_is_remembered
                && self.joints(settings).all(|axis| axis.is_believed),
            is_supported: self.releasing,
            is_overdue: self.phase == Phase::QuickStop(0),
        };
        // A silent drive is sent the rest of the stop, unless a spring would then throw it when it hears us again.
        let is_sent_our_stop =
            matches!(self.phase, Phase::Moving(_)) && settings.mode != ControlMode::Impedance;
        let reset_fault = self.resetting > 0;
        self.resetting = self.resetting.saturating_sub(1);

        let asked = izip!(wanted, proposal.homing, inputs.sensor_faults);
        let axes = izip!(&settings.joints, &mut self.axes, asked, &mut from, &mut self.sent);
        let commands = per_joint(axes.map(|(joint, axis, (wanted, homing, faults), from, sent)| {
            axis.stops_by_itself |= axis.is_silent() && !is_sent_our_stop;
            // It may have sagged until the very moment when it got its torque.
            let was_off = matches!(axis.power, Power::Off | Power::Enabling);
            let power = axis.switch(settings, joint, wanted, faults.position, permissions);
            // It leaves homing mode only at rest, since its next target is where it then stands.
            let homing =
                homing.filter(|_| may_home).or((axis.is_in_homing_mode() && !still).then_some(false));
            axis.homing = homing.is_some() || axis.is_in_homing_mode();
            let is_on_its_own = was_off || axis.is_in_homing_mode() || axis.stops_by_itself;
            if let Some(feedback) =
                axis.feedback.filter(|it| it.state != DriveState::Enabled || is_on_its_own)
            {
                [*from, *sent, axis.predicted] = [Motion::rest(feedback.position); 3];
            }
            AxisCommand { power, target: Impedance::default(), homing, reset_fault }
        }));
        (commands, from)
    }

    /// A drive that homes itself has no verified stop, so nobody may be in the tracker's sight.
    fn may_home(&self, inputs: &Inputs) -> bool {
        let Safeguards { stop, distance, .. } = self.safeguards;
        inputs.operator.maintenance && self.latch.is_none() && stop.is_none() && distance.is_none()
    }

    /// Note what leaves in this cycle.
    fn record(&mut self, settings: &Settings, inputs: &Inputs, targets: Impedances) {
        let pose = self.sent.map(|motion| motion.q);
        self.history.push(pose);
        self.observer.commit(targets);
        if self.is_started {
            self.allowance.close_in(settings, (inputs.loads, self.safeguards.zones), &pose);
        }
        if let Some(elasticity) = &settings.elasticity {
            self.vibration.step(settings, &elasticity.bank, self.is_started.then_some(&self.sent));
        }
        for (joint, axis, sent) in izip!(&settings.joints, &mut self.axes, self.sent) {
            axis.predict(settings, joint, sent);
        }
        // What a stall has done dies away as the drives settle, in a few times their lag.
        let kept = 1.0 - settings.cycle / (settings.cycle + 4.0 * settings.least_lag());
        self.stall_time = if self.stall_time > 1e-6 { kept * self.stall_time } else { 0.0 };
    }

    /// What it vouches for in this cycle. An arm that has been shut down may be anywhere until it is seen to stand.
    fn outputs(&self, settings: &Settings, inputs: &Inputs) -> SafetyOutputs {
        let measured = self.axes.get(..settings.joints.len()).and_then(monitor::measured_pose);
        let Some(pose) = measured.filter(|_| !inputs.operator.maintenance) else {
            return SafetyOutputs::default();
        };
        let at_rest = self.joints(settings).all(|axis| axis.is_still(settings));
        let is_on_path = self.is_ready() && matches!(self.phase, Phase::Moving(_) | Phase::Settling(_));
        // The arm trails what is sent, so its stop says nothing of where it still is, or of how fast.
        let ahead = if at_rest { settings.safeguards.watched } else { IndexSet::default() };
        let ahead = if is_on_path { self.stop.clear } else { ahead };
        let has_slowed = is_on_path && self.slowing_time < -settings.settling_time();
        SafetyOutputs {
            at_rest,
            reduced: self.safeguards.reduced && (at_rest || has_slowed && self.stop.is_reduced),
            healthy: self.latch.is_none() && self.safeguards.is_healthy(settings),
            clear: settings.workspace.clear_of(ahead, inputs.loads, &pose, &settings.resting_errors()),
        }
    }

    fn joints(&self, settings: &Settings) -> impl Iterator<Item = &Axis> {
        self.axes.iter().take(settings.joints.len())
    }

    /// What a stop is verified under in this cycle.
    fn conditions(&self, inputs: &Inputs) -> Conditions<'_> {
        Conditions {
            allowance: &self.allowance,
            vibration: &self.vibration,
            loads: inputs.loads,
            reduced: self.safeguards.reduced,
            zones: self.safeguards.zones,
            sighting: self.safeguards.sighting.as_ref().filter(|it| !it.people.capsules.is_empty()),
        }
    }
}

/// What others may know of the kernel.
impl Kernel {
    /// Why it has latched, if it has.
    pub fn latch(&self) -> Option<Fault> {
        self.latch
    }

    /// Whether it examines setpoints: every drive follows it, and nothing is latched.
    pub fn is_ready(&self) -> bool {
        self.is_started && self.latch.is_none()
    }

    /// What the safety inputs and the tracker show, and demand.
    pub fn safeguards(&self) -> &Safeguards {
        &self.safeguards
    }

    /// The motion that was sent last.
    pub fn sent(&self) -> &Motions {
        &self.sent
    }

    /// The positions that were sent.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// In a mode that sets torques, where the arm is by now.
    pub fn observer(&self) -> &Observer {
        &self.observer
    }

    /// Where the arm would come to rest if it braked now.
    pub fn stop_pose(&self) -> Joints {
        if let Phase::Moving(_) = self.phase { self.stop.end() } else { self.sent.map(|motion| motion.q) }
    }

    /// Where each joint's lag should have it.
    pub fn predicted(&self) -> Joints {
        self.axes.map(|axis| axis.predicted.q)
    }

    /// Each drive's torque.
    pub fn power(&self) -> [Power; MAX_JOINTS] {
        self.axes.map(|axis| axis.power)
    }

    /// Whether some of a stop is yet to be sent.
    pub fn is_moving(&self) -> bool {
        matches!(self.phase, Phase::Moving(_) | Phase::Polling(_))
    }

    /// Whether the host has stalled, and it is not yet known where that has left the arm.
    pub fn is_polling(&self) -> bool {
        matches!(self.phase, Phase::Polling(_))
    }

    /// Whether the stop sequence is over: the arm stands, or all has been done that can be to make it.
    pub fn has_stopped(&self) -> bool {
        matches!(self.phase, Phase::Standstill | Phase::QuickStop(0))
    }

    /// Whether no drive has torque, or has been asked to.
    pub fn is_unpowered(&self) -> bool {
        self.axes.iter().all(|axis| axis.power == Power::Off && !axis.has_torque)
    }

    /// Whether it has stopped, and nothing is left to put down: only joints without a brake or feedback still hold.
    pub fn is_parked(&self, settings: &Settings) -> bool {
        let is_down = |(axis, joint): (&Axis, &Joint)| {
            axis.power == Power::Off || !axis.is_seen || axis.power == Power::On && joint.brake_time.is_none()
        };
        self.has_stopped() && izip!(&self.axes, &settings.joints).all(is_down)
    }
}
