//! The plausibility check: is the planner behaving?
//!
//! It looks only at what was received. The kernel looks only at what is sent, and keeps the arm safe even if this
//! check is fooled.

mod claims;
mod forward;
mod job_range;
mod measured;
mod outlier_filter;
mod review;
mod trace;
mod window;

use armwarden_dynamics::{Joints, Motion, Motions, bounded};
use armwarden_kernel::{RecoveryAllowance, StopStart};
use itertools::izip;
use serde::{Deserialize, Serialize};

use self::claims::SPEED_ROUNDING;
pub use self::claims::{Claims, MISMATCH_SPAN, Stated, mismatch_growth};
use self::forward::ForwardSimulation;
use self::job_range::JobRange;
pub use self::measured::{MeasuredMotion, check_measured};
use self::outlier_filter::OutlierFilter;
pub use self::review::Review;
pub(crate) use self::trace::{Mask, Sample, nanoseconds};
pub(crate) use self::window::Window;
use crate::range_ends::short_of;
use crate::{Rule, Rules, Violation};

/// A planner's first setpoint may already be part of its first move. Leaving this many cycles open
/// before it makes that legal.
const OPEN_CYCLES: i64 = 3;
/// In radii of the learned paths: enough for the planner's idea of the pose to differ from ours by some counts.
pub(crate) const PATH_SLACK: f64 = 0.02;

/// What the check found of one setpoint, and what it now thinks of those before it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assessment {
    pub violation: Option<Violation>,
    /// Which of the newest setpoints are bad, and for how many that is said.
    pub bad: Mask,
    pub covered: u32,
    /// Every good explanation of the stream has too many bad setpoints in a row.
    pub is_exhausted: bool,
    /// It would have made a joint jump, or stop dead.
    pub is_abrupt: bool,
}

impl Assessment {
    /// Of a setpoint that says nothing of those before it.
    pub fn alone(violation: Option<Violation>) -> Self {
        Self { violation, bad: violation.is_some().into(), covered: 1, is_exhausted: false, is_abrupt: false }
    }
}

/// The latest good setpoint, and the planner's motion there.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub motion: Motions,
    pub stated_speed: Option<Joints>,
    /// How many bad setpoints came after it.
    pub age: u32,
}

/// Judges a stream of setpoints.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PlausibilityCheck {
    filter: OutlierFilter,
    range: JobRange,
    simulation: ForwardSimulation,
    /// Where the arm stands, until a setpoint close to it has come.
    waiting_at: Option<Joints>,
    /// How many radii off the learned paths the arm started, until it is back on them.
    off_path: Option<f64>,
    /// That allowance has been made. A planner cannot get a new one by stopping and starting.
    has_started: bool,
    /// Samples that have no safe stop, however smooth they are.
    refused: Mask,
    /// How many samples this stream has had.
    samples: u32,
    reference: Option<Reference>,
    /// The arm has fallen further behind the stream than its tolerance. No setpoint is good for as long as it is.
    pub lagging: Option<Violation>,
}

impl PlausibilityCheck {
    /// Expect a stream that starts from rest at `pose`.
    pub fn start_at(&mut self, rules: &Rules, pose: &Joints) {
        self.join(rules, pose);
        self.waiting_at = Some(*pose);
        if !std::mem::replace(&mut self.has_started, true) {
            self.off_path =
                rules.job.as_ref().and_then(|job| job.off_path(pose)).map(|radii| radii + PATH_SLACK);
        }
        self.reference = Some(Reference { motion: pose.map(Motion::rest), ..Reference::default() });
    }

    /// Join a stream near `pose` that is already in motion. Its first few samples are judged only
    /// as far as they can be without a past.
    pub fn join(&mut self, rules: &Rules, pose: &Joints) {
        self.filter.forget();
        self.range.start_at(rules, pose);
        self.simulation.start_at(rules, pose);
        (self.waiting_at, self.reference, self.refused, self.samples, self.lagging) =
            (None, None, 0, 0, None);
    }

    /// Let the next stream start wherever the arm then is, as the first one may.
    pub fn reset(&mut self) {
        (self.has_started, self.range, self.simulation) = Default::default();
    }

    /// Make no allowance for starting off the learned paths or inside a zone, and take the links to be quiet.
    fn expect_clean_start(&mut self, rules: &Rules) {
        self.reset();
        (self.off_path, self.has_started) = (None, true);
        self.simulation.allowance = RecoveryAllowance::none(&rules.kernel);
    }

    /// Go one cycle with no setpoint, in which the links ring out.
    pub fn rest(&mut self, rules: &Rules) {
        self.simulation.ring(rules, None);
    }

    /// The setpoints that count as bad; the newest is bit 0. Those before a start count as good.
    pub fn bad(&self) -> Mask {
        !self.filter.trusted() | self.refused
    }

    /// Whether the last good setpoint could be the end of a move.
    pub fn planner_rests(&self, rules: &Rules) -> bool {
        self.reference.as_ref().is_some_and(|good| match good.stated_speed {
            Some(speeds) => speeds.iter().all(|speed| speed.abs() <= SPEED_ROUNDING),
            None => izip!(&good.motion, &rules.stream.estimation).all(|(motion, estimation)| {
                motion.v.abs() <= estimation.speed_uncertainty
                    && motion.a.abs() <= estimation.acceleration_uncertainty
            }),
        })
    }

    pub fn reference(&self) -> Option<&Reference> {
        self.reference.as_ref()
    }

    /// Whether the newest setpoint is taken for what the planner meant, even if it has no safe stop.
    pub fn believes_latest(&self) -> bool {
        self.filter.trusted() & 1 == 1 && self.waiting_at.is_none()
    }

    /// Whether `sample` would continue those that are believed.
    pub fn fits(&self, rules: &Rules, sample: &Sample) -> bool {
        let (stream, filter) = (&rules.stream, &self.filter);
        stream.window.failing_joints(filter.trace(), filter.trusted(), sample, stream.may_slip) == 0
    }

    /// Take the stream to have been at `pose(n)` for `n` setpoints before `time`, as far back as an estimate looks.
    /// What has been distrusted still counts.
    pub fn replace_past(&mut self, rules: &Rules, time: i64, pose: impl Fn(usize) -> Joints) {
        let widest = rules.stream.estimation.iter().map(|it| it.spacing).max().unwrap_or(1);
        let earlier =
            |age| Sample { time: time - age as i64 * nanoseconds(rules.stream.period), q: pose(age) };
        self.refused = self.bad();
        self.filter.start_with((1..=2 * widest).rev().map(earlier));
    }

    /// Judge the next setpoint.
    pub fn examine(&mut self, rules: &Rules, sample: Sample, claims: &Claims) -> Assessment {
        let expected = self.reference;
        let violation = match self.check_start(rules, &sample) {
            Ok(()) => self.check(rules, sample, claims).err(),
            Err(violation) => {
                self.refused = self.refused << 1 | 1;
                Some(violation)
            }
        };
        self.assess(violation, violation.and(expected).is_some_and(|good| is_abrupt(rules, &good, &sample.q)))
    }

    /// Judge a command that sets torques by its `outcome`, and its springs' positions, if it has any, as a stream.
    pub fn examine_torques(
        &mut self,
        rules: &Rules,
        aimed_at: Option<Sample>,
        starts_over: bool,
        outcome: &Result<StopStart, Violation>,
    ) -> Assessment {
        if aimed_at.is_none() || starts_over {
            // What the filter has distrusted still counts.
            self.refused = self.bad();
            self.filter.forget();
            self.waiting_at = aimed_at.map(|sample| sample.q);
        }
        let too_far = aimed_at.and_then(|sample| self.check_start(rules, &sample).err());
        let misfit = aimed_at.filter(|_| too_far.is_none()).and_then(|sample| {
            let out_of_range = self.range.check_setpoint(rules, &sample.q).err();
            let stated = Stated::new(None, sample.q, &Claims::default());
            out_of_range.or(self.filter.take_in(rules, sample, &stated, out_of_range.is_some()))
        });
        let refusal =
            too_far.or_else(|| misfit.is_none().then(|| self.check_outcome(rules, outcome).err()).flatten());
        self.refused = self.refused << 1 | Mask::from(refusal.is_some());
        self.assess(misfit.or(refusal), outcome.is_err_and(|violation| violation.rule == Rule::Effort))
    }

    /// Whether the arm may be taken to `q`, and left standing there.
    pub fn check_goal(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        self.range.check_setpoint(rules, q)?;
        self.check_job(rules, q)?;
        self.simulation.check_stop(rules, &StopStart::of_positions(&rules.kernel, q.map(Motion::rest)))
    }

    /// Whether `q` is part of the learned job, if there is one.
    pub fn check_job(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        rules.job.as_ref().map_or(Ok(()), |job| job.check_pose(q, self.off_path))
    }

    /// Refuses `q` if it is a stream's first setpoint, and far from the arm.
    pub fn check_distance(&self, rules: &Rules, q: &Joints) -> Result<(), Violation> {
        let Some(pose) = self.waiting_at else { return Ok(()) };
        izip!(0.., &rules.kernel.joints, q, pose).try_for_each(|(j, joint, &q, pose)| {
            let is_near = |q: f64| Rule::Start.at_most(j, q - pose, joint.following_error);
            is_near(short_of(joint, q)).or_else(|_| is_near(q))
        })
    }

    fn assess(&mut self, violation: Option<Violation>, is_abrupt: bool) -> Assessment {
        self.samples = self.samples.saturating_add(1);
        let is_exhausted = self.filter.is_exhausted();
        Assessment { violation, bad: self.bad(), covered: self.samples, is_exhausted, is_abrupt }
    }

    fn check_start(&mut self, rules: &Rules, sample: &Sample) -> Result<(), Violation> {
        self.check_distance(rules, &sample.q)?;
        if self.waiting_at.take().is_some() {
            let time = sample.time - OPEN_CYCLES * nanoseconds(rules.stream.period);
            self.filter.rest_until(rules, Sample { time, ..*sample });
        }
        Ok(())
    }

    fn check(&mut self, rules: &Rules, sample: Sample, claims: &Claims) -> Result<(), Violation> {
        let seconds = self.filter.trace().get(0).map_or(rules.dt(), |last| sample.seconds_since(last));
        let beyond_limits =
            self.range.check_setpoint(rules, &sample.q).and_then(|()| claims.check(rules)).err();
        let beyond_job =
            self.check_job(rules, &sample.q).and_then(|()| self.check_efforts(rules, claims.effort)).err();
        let compares_torques = rules.job.as_ref().is_some_and(|job| job.effort_mismatch.is_some());
        let stated = Stated::new(rules.job_model().filter(|_| compares_torques), sample.q, claims);
        let misfit = self.filter.take_in(rules, sample, &stated, beyond_limits.or(beyond_job).is_some());

        let distrust = beyond_limits.or(misfit).or(beyond_job);
        let reference = distrust.is_none().then(|| self.estimate(rules, self.filter.trusted())).flatten();
        let smooth = reference.as_ref().filter(|_| !self.has_just_slipped(rules));
        self.simulation.ring(rules, smooth.map(|reference| &reference.motion));
        let refusal = match reference {
            Some(reference) => self.simulate(rules, &reference, seconds).err(),
            // Too few samples have come for a speed. The arm must at least be able to stand there.
            None if distrust.is_none() => self.check_goal(rules, &sample.q).err(),
            None => None,
        };
        let refusal = refusal.or(self.lagging);
        self.refused = self.refused << 1 | Mask::from(refusal.is_some());
        let Some(violation) = distrust.or(refusal) else {
            self.reference = reference.or(self.reference);
            self.close_in(rules, &sample.q);
            return Ok(());
        };
        // The filter may just have withdrawn an earlier sample, so look again for the last good one.
        self.reference = self.estimate(rules, !self.bad());
        Err(violation)
    }

    /// Fly the newest sample through the servo model and the dynamics, and on to a stop.
    fn simulate(&mut self, rules: &Rules, reference: &Reference, seconds: f64) -> Result<(), Violation> {
        self.simulation.check_ringing(rules)?;
        let efforts =
            rules.job.as_ref().and_then(|_| self.simulation.efforts(rules, &reference.motion, seconds));
        // Just after a slip the estimate is too rough to blame the planner for. The kernel still verifies what is sent.
        if self.has_just_slipped(rules) {
            return Ok(());
        }
        self.simulation.check_estimate(rules, reference)?;
        self.check_efforts(rules, efforts)
    }

    fn check_efforts(&self, rules: &Rules, efforts: Option<Joints>) -> Result<(), Violation> {
        let job = rules.job.as_ref().filter(|_| self.off_path.is_none());
        job.zip(efforts).map_or(Ok(()), |(job, efforts)| job.check_effort(&efforts))
    }

    fn check_outcome(
        &mut self,
        rules: &Rules,
        outcome: &Result<StopStart, Violation>,
    ) -> Result<(), Violation> {
        self.simulation.ring(rules, outcome.as_ref().ok().map(|start| &start.motion));
        let start = outcome.as_ref().map_err(|&violation| violation)?;
        let q = start.motion.map(|motion| motion.q);
        self.range.check_outcome(rules, &q)?;
        self.check_job(rules, &q)?;
        self.simulation.check_ringing(rules)?;
        self.simulation.check_stop(rules, start)?;
        self.close_in(rules, &q);
        Ok(())
    }

    /// The arm has come to `q`, and loses what allowance it no longer needs there.
    fn close_in(&mut self, rules: &Rules, q: &Joints) {
        self.range.close_in(rules, q);
        self.simulation.allowance.close_in(&rules.kernel, (rules.loads, Default::default()), q);
        self.off_path =
            self.off_path.filter(|_| rules.job.as_ref().is_some_and(|job| job.off_path(q).is_some()));
    }

    fn has_just_slipped(&self, rules: &Rules) -> bool {
        let since = self.filter.slipped().trailing_zeros() as usize;
        rules.stream.estimation.iter().any(|estimation| since <= 2 * estimation.spacing)
    }

    /// The motion at the newest of the `chosen` samples.
    fn estimate(&self, rules: &Rules, chosen: Mask) -> Option<Reference> {
        let (stream, slipped, mut motions) =
            (&rules.stream, self.has_just_slipped(rules), Motions::default());
        for (j, joint, motion) in izip!(0.., &rules.kernel.joints, &mut motions) {
            let spacing = if slipped { stream.slip_spacing[j] } else { stream.estimation[j].spacing };
            let Motion { q, v, a } = self.filter.trace().fit(chosen, j, spacing)?;
            *motion = Motion { q, v: bounded(v, joint.top_speed()), a: bounded(a, joint.job.acceleration) };
        }
        let age = chosen.trailing_zeros();
        Some(Reference { motion: motions, stated_speed: self.filter.stated_speed(age as usize), age })
    }
}

/// Whether `q` is further from the last good motion than a cycle at full speed, or freezes it.
fn is_abrupt(rules: &Rules, good: &Reference, q: &Joints) -> bool {
    let seconds = f64::from(good.age + 1) * rules.dt();
    izip!(&rules.kernel.joints, &rules.stream.estimation, &good.motion, q).any(
        |(joint, estimation, motion, &q)| {
            let jumps = (q - motion.after(seconds, 0.0).q).abs() > joint.job.speed * rules.dt();
            let stoppable = estimation.speed_uncertainty + joint.hard.acceleration * seconds;
            jumps || q == motion.q && motion.v.abs() > stoppable
        },
    )
}
