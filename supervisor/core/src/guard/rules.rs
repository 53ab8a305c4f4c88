//! The numbers that the guard derives from a cell, once.

use std::sync::Arc;
use std::time::Duration;

use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Cell, GuardSettings, Joint, Limits, Loads, Safeguard};
use armwarden_dynamics::{Braking, FRICTION_SPEED, MAX_JOINTS, Model};
use arrayvec::ArrayVec;

use super::Motions;
use super::arm_stop::ArmStop;
use super::room::{Room, SLACK};
use super::space::Space;
use super::sway::Springs;
use super::trace::CAPACITY;
use super::window::Window;
use crate::job::JobRules;

/// The share of the hard jerk that stops and rejoins are planned with. The rest absorbs the error
/// of the acceleration that is estimated when the planner's setpoints hand over to ours.
const JERK_SHARE: f64 = 0.8;

/// Everything about a cell that the guard needs and never changes.
#[derive(Clone, Debug)]
pub struct Rules {
    pub(crate) joints: ArrayVec<JointRules, MAX_JOINTS>,
    /// One for each load; none in a kinematic cell.
    pub(crate) models: Arc<[Model]>,
    /// Those that the tool may be carrying.
    pub(crate) loads: Loads,
    pub(crate) springs: Option<Springs>,
    pub(crate) job: Option<Arc<JobRules>>,
    pub(crate) space: Arc<Space>,
    pub(crate) checks_stops: bool,
    /// The operator has set reduced mode.
    pub(crate) reduced: bool,
    /// The time between setpoints.
    pub(crate) cycle: Duration,
    /// Setpoints are so far apart that the motion between them is a rough estimate.
    pub(crate) coarse: bool,
    pub(crate) settings: GuardSettings,
    pub(crate) synchronised: bool,
    /// The drives are given torques.
    pub(crate) compliant: bool,
    /// What received setpoints must fit.
    pub(crate) job_window: Window,
    /// What sent setpoints must fit.
    pub(crate) hard_window: Window,
    /// Seconds for which the last good motion stays within the hold deviation of any legal one.
    pub(crate) longest_hold: f64,
}

/// One joint's part of the [`Rules`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct JointRules {
    pub job: Limits,
    pub hard: Limits,
    /// One position count. A master that truncates is wrong by up to that much.
    pub count: f64,
    /// How far past the job's range a setpoint may be, because the planner's idea of the pose is not quite ours.
    pub overrun: f64,
    pub following_error: f64,
    /// Seconds.
    pub lag: f64,
    /// The effort limit less its margin.
    pub usable_effort: f64,
    /// The effort that its link may ring with; infinite if it is rigid.
    pub ringing: f64,
    pub stiffness: f64,
    pub dry_friction: f64,
    /// A measured speed below this may be that of a joint at rest.
    pub creep: f64,
    pub braking: Braking,
    /// The most that a stop or a rejoin may reach: half way from the job's speed to the hard one,
    /// which leaves the other half to the servo.
    pub top_speed: f64,
    /// How many samples apart the points of a speed and acceleration estimate are.
    pub spacing: usize,
    /// The same, where a sample may have been repeated or skipped.
    pub slip_spacing: usize,
    /// The worst errors of that estimate on a legal motion, from rounding and from its delay.
    pub speed_doubt: f64,
    pub acceleration_doubt: f64,
    /// A step in position that the cycles after it can absorb within the hard limits.
    pub smooth_step: f64,
}

impl Rules {
    /// The rules for setpoints that come at the cell's cycle.
    pub fn new(cell: &Cell) -> Self {
        let job = cell.job.as_ref().map(|job| Arc::new(JobRules::new(cell, job)));
        Self::assemble(
            cell,
            cell.cycle,
            if cell.kinematic_only { Arc::default() } else { cell.laden_models().into() },
            Springs::new(cell),
            job,
            Arc::new(Space::new(cell)),
        )
    }

    /// Change them for timed setpoints that come about every `cycle`, from a network planner or a
    /// log. It does not allocate.
    pub fn retime(&mut self, cell: &Cell, cycle: Duration) {
        let retimed = Self::assemble(
            cell,
            cycle,
            self.models.clone(),
            self.springs.take(),
            self.job.take(),
            self.space.clone(),
        );
        *self = Self { reduced: self.reduced, loads: self.loads, ..retimed };
    }

    fn assemble(
        cell: &Cell,
        cycle: Duration,
        models: Arc<[Model]>,
        springs: Option<Springs>,
        job: Option<Arc<JobRules>>,
        space: Arc<Space>,
    ) -> Self {
        let dt = cycle.as_secs_f64();
        let joints: ArrayVec<_, MAX_JOINTS> =
            (0..cell.joints.len().min(MAX_JOINTS)).map(|j| JointRules::new(cell, j, dt)).collect();
        let deviation = cell.guard.hold_deviation;
        let hold =
            |job: Limits| (6.0 * deviation / job.jerk).cbrt().max((deviation / job.acceleration).sqrt());
        // A joint whose jerk is not judged is not held to any on the way out either.
        let sendable = |joint: &JointRules| Limits {
            speed: joint.own_speed(),
            jerk: if joint.job.jerk.is_finite() { joint.braking.jerk } else { f64::INFINITY },
            ..joint.hard
        };
        Self {
            models,
            loads: Loads::default(),
            springs: springs.map(|springs| springs.retimed(cell, dt)),
            job,
            space,
            checks_stops: cell.keeps(Safeguard::StopCheck),
            reduced: false,
            cycle,
            coarse: cycle > cell.cycle.mul_f64(1.5),
            settings: cell.guard,
            synchronised: cell.planner.synchronised,
            compliant: cell.drives.mode.is_compliant(),
            job_window: Window::new(joints.iter().map(|joint| (joint.job, joint.count)), dt),
            hard_window: Window::new(joints.iter().map(|joint| (sendable(joint), joint.count)), dt),
            longest_hold: joints.iter().map(|joint| hold(joint.job)).fold(f64::INFINITY, f64::min),
            joints,
        }
    }

    /// How each joint brakes in the quickest stop that the guard plans.
    pub fn braking(&self) -> impl Iterator<Item = Braking> {
        self.joints.iter().map(|joint| joint.braking)
    }

    /// Whether there is a stop from `motions` that keeps every limit and zone.
    pub fn can_stop(&self, motions: &Motions) -> bool {
        ArmStop::verify(self, &Room::strict(self), motions, motions).is_ok()
    }

    pub(crate) fn dt(&self) -> f64 {
        self.cycle.as_secs_f64()
    }

    /// The whole cycles that cover `time`.
    pub(crate) fn cycles(&self, time: Duration) -> u32 {
        (time.as_secs_f64() / self.dt() - 1e-9).ceil() as u32
    }
}

impl JointRules {
    /// The most that the supervisor goes at by its own choice, which no doubt about an estimate excuses.
    pub fn own_speed(&self) -> f64 {
        self.top_speed.min(self.hard.speed)
    }

    fn new(cell: &Cell, j: usize, dt: f64) -> Self {
        let joint @ &Joint { job, hard, drive, .. } = &cell.joints[j];
        // Where positions are sums of speeds, the rounding of those adds up over the few cycles that it matters for.
        let summed = if cell.drives.mode == DriveMode::Csv { 4.0 * drive.speed_unit * dt } else { 0.0 };
        let count = summed.max(1.0) / drive.counts_per_unit.abs();
        let judged_jerk = if job.jerk.is_finite() { job.jerk } else { 0.0 };
        let braking =
            Braking { acceleration: hard.acceleration, jerk: (JERK_SHARE * hard.jerk).max(judged_jerk) };

        // Wider points see less rounding and more jerk; this spacing balances the two.
        let spacing_for = |noise: f64| {
            let seconds = (4.0 * noise / job.jerk.min(hard.jerk)).cbrt();
            ((seconds / dt).ceil() as usize).clamp(1, CAPACITY / 4)
        };
        let spacing = spacing_for(count);
        let h = spacing as f64 * dt;
        let speed_doubt = 4.0 * count / h + (job.jerk * h * h / 3.0).min(job.acceleration * h);
        let acceleration_doubt = 4.0 * count / (h * h) + (job.jerk * h).min(2.0 * job.acceleration);

        // A job that runs at the hard speed must not fail on those doubts alone.
        let overshoot = if job.jerk.is_finite() {
            let seen = |a: f64| (a + acceleration_doubt).min(job.acceleration).powi(2) / (2.0 * braking.jerk);
            let worst_at = acceleration_doubt * job.jerk / (braking.jerk - job.jerk);
            let a = worst_at.min(job.acceleration - acceleration_doubt).max(0.0);
            seen(a) - a * a / (2.0 * job.jerk)
        } else {
            0.0
        };
        // Where jerk is not judged, an estimate is cut off at the top speed, and a stop may brake at once from there.
        let needs_room =
            job.jerk.is_finite() || cell.drives.mode.is_compliant() || dt > cell.cycle.as_secs_f64();
        Self {
            job,
            hard,
            count,
            overrun: if summed > 0.0 { count.max(SLACK * drive.following_error) } else { count },
            following_error: drive.following_error,
            lag: drive.lag.as_secs_f64(),
            usable_effort: joint.effort * (1.0 - cell.guard.effort_margin),
            ringing: if joint.stiffness.is_finite() {
                joint.effort * cell.guard.ringing
            } else {
                f64::INFINITY
            },
            stiffness: joint.stiffness,
            dry_friction: cell
                .model
                .bodies()
                .iter()
                .find(|it| it.joint == j)
                .map_or(0.0, |it| it.coulomb_friction),
            creep: 2.0 * drive.speed_unit / drive.counts_per_unit.abs() + FRICTION_SPEED,
            braking,
            top_speed: job
                .speed
                .midpoint(hard.speed)
                .max(job.speed + if needs_room { speed_doubt + overshoot } else { 0.0 }),
            spacing,
            slip_spacing: spacing_for(count + 0.5 * job.speed * dt),
            speed_doubt,
            acceleration_doubt,
            smooth_step: 2.0 * count + (0.5 * job.jerk * dt).min(0.15 * job.acceleration) * dt * dt,
        }
    }
}
