//! What the core derives from a cell to judge a stream of setpoints.

use std::time::Duration;

use armwarden_dynamics::elastic::Bank;
use armwarden_dynamics::{MAX_JOINTS, Model, Motions};
use armwarden_kernel::{
    self as kernel, Conditions, Estimation, Limits, Loads, Observer, RecoveryAllowance, StopStart,
    VerifiedStop, Vibration,
};
use arrayvec::ArrayVec;

use crate::CellSettings;
use crate::job::JobRules;
use crate::plausibility::Window;
use crate::settings::GuardSettings;
use crate::trajectory::Dynamics;

/// The rules of one cell, for the stream that it is following.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The limits and zones.
    pub kernel: kernel::Settings,
    pub(crate) guard: GuardSettings,
    pub(crate) job: Option<JobRules>,
    pub(crate) stream: Stream,
    /// What the tool may be carrying.
    pub(crate) loads: Loads,
    /// The operator or an input has set reduced speed.
    pub(crate) reduced: bool,
    /// The share of its speed at which the arm is to go: the lower of the operator's override and the planner's.
    pub(crate) speed_override: f64,
    /// How far behind a stream of setpoints the arm may be.
    pub(crate) tolerance: f64,
    pub(crate) trajectories: Dynamics,
    /// The seconds for which the last good motion stays within the hold deviation of any legal one.
    pub(crate) longest_hold: f64,
}

/// The rules that depend on a stream's timing.
#[derive(Clone, Debug)]
pub(crate) struct Stream {
    /// The time between its setpoints.
    pub period: Duration,
    /// That is so long that the motion between them is a rough estimate.
    pub is_coarse: bool,
    /// Its setpoints are a master's, and have no times of their own.
    pub is_on_the_bus: bool,
    /// A sample may be repeated or skipped, as by a master that is not synchronised.
    pub may_slip: bool,
    /// What its setpoints must fit.
    pub window: Window,
    /// How each joint's motion is estimated from them: as a rule, and after a slip.
    pub estimation: ArrayVec<Estimation, MAX_JOINTS>,
    pub slip_spacing: ArrayVec<usize, MAX_JOINTS>,
    /// For an elastic arm, its oscillators in steps of the period.
    pub bank: Option<Bank>,
}

impl Rules {
    /// For a master on the planner's bus.
    pub fn new(cell: &CellSettings) -> Self {
        let (kernel, deviation) = (cell.kernel_settings(), cell.guard.hold_deviation);
        let hold =
            |job: Limits| (6.0 * deviation / job.jerk).cbrt().max((deviation / job.acceleration).sqrt());
        Self {
            guard: cell.guard,
            job: cell.job.as_ref().map(|job| JobRules::new(cell, job)),
            stream: Stream::new(cell, &kernel, cell.cycle, true),
            loads: Loads::default(),
            reduced: false,
            speed_override: 1.0,
            tolerance: cell.planner.tolerance,
            trajectories: Dynamics::new(&kernel),
            longest_hold: cell.joints.iter().map(|joint| hold(joint.job)).fold(f64::INFINITY, f64::min),
            kernel,
        }
    }

    /// Change them for a network planner with this `period`, or else for a master. It does not allocate.
    pub(crate) fn retime(&mut self, cell: &CellSettings, period: Option<Duration>) {
        let (period, is_on_the_bus) = (period.unwrap_or(cell.cycle), period.is_none());
        if (self.stream.period, self.stream.is_on_the_bus) != (period, is_on_the_bus) {
            self.stream = Stream::new(cell, &self.kernel, period, is_on_the_bus);
        }
    }

    /// Whether the kernel would verify a stop from `motions`, for an arm that started well within its limits.
    pub fn can_stop(&self, motions: &Motions) -> bool {
        self.stop_from(motions).is_some()
    }

    /// That stop, and how it starts.
    pub(crate) fn stop_from(&self, motions: &Motions) -> Option<(StopStart, VerifiedStop)> {
        let (allowance, vibration) = (RecoveryAllowance::none(&self.kernel), Vibration::default());
        let start = StopStart::of_positions(&self.kernel, *motions);
        let stop = VerifiedStop::verify(&self.kernel, &self.conditions(&allowance, &vibration), &start);
        Some((start, stop.ok()?))
    }

    /// Whether an arm that is moved by torques is as good as still.
    pub(crate) fn is_at_rest(&self, observer: &Observer) -> bool {
        self.kernel.joints.iter().zip(observer.now()).all(|(joint, now)| now.v.abs() <= joint.creep_speed())
    }

    /// What a planner is judged under. It is not blamed for switched zones or people, of which it may not know.
    pub(crate) fn conditions<'a>(
        &self,
        allowance: &'a RecoveryAllowance,
        vibration: &'a Vibration,
    ) -> Conditions<'a> {
        let (zones, sighting) = Default::default();
        Conditions { allowance, vibration, loads: self.loads, reduced: self.reduced, zones, sighting }
    }

    /// The model that a job's efforts were learned with; None in a kinematic cell.
    pub(crate) fn job_model(&self) -> Option<&Model> {
        (!self.kernel.models.is_empty()).then_some(&self.kernel.workspace.model)
    }

    /// The seconds between two setpoints.
    pub(crate) fn dt(&self) -> f64 {
        self.stream.period.as_secs_f64()
    }

    /// The whole cycles of the drives that cover `time`.
    pub(crate) fn cycles(&self, time: Duration) -> u32 {
        self.kernel.cycles(time.as_secs_f64())
    }
}

impl Stream {
    pub fn new(
        cell: &CellSettings,
        kernel: &kernel::Settings,
        period: Duration,
        is_on_the_bus: bool,
    ) -> Self {
        let (dt, joints) = (period.as_secs_f64(), || kernel.joints.iter());
        let estimation = |joint: &kernel::Joint, slip: f64| {
            Estimation::new(&joint.job, &joint.hard, joint.resolution.position + slip, dt)
        };
        // A test of acceleration allows for four such errors, so a jump of more than the tolerance is seen at once.
        let noise = |joint: &kernel::Joint| joint.resolution.position + 0.25 * cell.planner.tolerance;
        // With a tolerance, a stream may overstep the job as far as the arm can follow.
        let limits = |joint: &kernel::Joint| match cell.planner.tolerance > 0.0 {
            true => Limits {
                speed: joint.top_speed(),
                acceleration: joint.top_acceleration(),
                jerk: joint.top_jerk(),
                ..joint.job
            },
            false => joint.job,
        };
        Self {
            period,
            is_coarse: period > cell.cycle.mul_f64(1.5),
            is_on_the_bus,
            may_slip: is_on_the_bus && !cell.planner.synchronised,
            window: Window::new(joints().map(|joint| (limits(joint), noise(joint))), dt),
            estimation: joints().map(|joint| estimation(joint, 0.0)).collect(),
            slip_spacing: joints()
                .map(|joint| estimation(joint, 0.5 * joint.job.speed * dt).spacing)
                .collect(),
            bank: kernel.elasticity.as_ref().map(|it| cell.oscillators(it.first_mode, dt)),
        }
    }
}
