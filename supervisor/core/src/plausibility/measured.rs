//! What an arm was measured to do, against the hard limits and the zones. It is for logs, and allocates.

use std::collections::VecDeque;

use armwarden_dynamics::{Interval, Joints};
use armwarden_kernel::{Settings, Workspace};
use itertools::izip;

use crate::{CellSettings, Rule, Violation};

/// Speeds and accelerations are means over about these seconds. The shorter sees a brief excess, and the longer a slight one.
const SPANS: [f64; 2] = [0.05, 0.2];
/// A speed that a drive reports, or that a point of the arm has, may be this many times its limit, for its noise.
const SPEED_NOISE: f64 = 1.05;

/// A time in s, and a pose.
type Measurement = (f64, Joints);

/// Check measured positions against the machine's range.
pub fn check_measured(cell: &CellSettings, q: &Joints) -> Result<(), Violation> {
    izip!(0.., &cell.joints, q).try_for_each(|(j, joint, &q)| {
        Rule::MeasuredPosition.within(j, q, Interval { lower: joint.hard.lower, upper: joint.hard.upper })
    })
}

/// Checks one measurement after another.
pub struct MeasuredMotion<'a> {
    cell: &'a CellSettings,
    settings: Settings,
    /// Those within the range, oldest first, as far back as an acceleration looks.
    past: VecDeque<Measurement>,
    /// The commands that a drive may still be following, oldest first.
    commands: VecDeque<Measurement>,
}

impl<'a> MeasuredMotion<'a> {
    /// For the arm of `cell`.
    pub fn new(cell: &'a CellSettings) -> Self {
        Self { cell, settings: cell.kernel_settings(), past: VecDeque::new(), commands: VecDeque::new() }
    }

    /// Check what is known of the next measurement: its `time`, its pose `q`, its speeds and its efforts.
    pub fn check(
        &mut self,
        time: Option<f64>,
        q: Option<Joints>,
        speed: Option<Joints>,
        effort: Option<Joints>,
    ) -> Result<(), Violation> {
        q.map_or(Ok(()), |q| check_measured(self.cell, &q))?;
        let motion = time.zip(q).map_or(Ok(()), |now| self.check_motion(now));
        for (j, joint) in self.cell.joints.iter().enumerate() {
            let (speed, effort) = (speed.map_or(0.0, |it| it[j]), effort.map_or(0.0, |it| it[j]));
            check_mean(
                Rule::MeasuredSpeed,
                j,
                speed,
                joint.hard.speed,
                (SPEED_NOISE - 1.0) * joint.hard.speed,
            )?;
            Rule::MeasuredEffort.at_most(j, effort, joint.effort)?;
        }
        motion.and_then(|()| q.map_or(Ok(()), |q| self.check_clearance(&q)))
    }

    /// Check the pose `q` at time `t` against the commands so far, of which the latest is `command`. As in the kernel,
    /// a drive may trail them by up to twice its stated lag and a cycle.
    pub fn check_following(&mut self, t: f64, command: Joints, q: &Joints) -> Result<(), Violation> {
        let lag = self.settings.joints.iter().map(|joint| joint.lag).fold(0.0, f64::max);
        let since = t - 2.0 * lag - self.settings.cycle;
        self.commands.push_back((t, command));
        while self.commands.get(1).is_some_and(|&(then, _)| then <= since) {
            self.commands.pop_front();
        }
        if self.commands.front().is_some_and(|&(first, _)| first > since) {
            return Ok(());
        }
        izip!(0.., &self.settings.joints, q).try_for_each(|(j, joint, &q)| {
            let commands = || self.commands.iter().map(|(_, command)| command[j]);
            let (lowest, highest) =
                (commands().fold(f64::INFINITY, f64::min), commands().fold(f64::NEG_INFINITY, f64::max));
            Rule::MeasuredFollowingError.at_most(
                j,
                (lowest - q).max(q - highest).max(0.0),
                joint.following_error,
            )
        })
    }

    /// Each position may be off by half the following error.
    fn check_motion(&mut self, now @ (t, q): Measurement) -> Result<(), Violation> {
        while self.past.get(2).is_some_and(|&(then, _)| then < t - 3.0 * SPANS[1]) {
            self.past.pop_front();
        }
        self.past.push_back(now);
        let before =
            |t: f64| self.past.partition_point(|it| it.0 <= t).checked_sub(1).map(|at| self.past[at]);
        for span in SPANS {
            // Early in a log, the shorter mean is over all that there is.
            let first = self.past.front().copied().filter(|first| span == SPANS[0] && first.0 < t);
            let Some(middle @ (t1, q1)) = before(t - span).or(first) else { break };
            let oldest = before(t1 - span);
            for (j, joint) in self.settings.joints.iter().enumerate() {
                let (speed, noise) = ((q[j] - q1[j]) / (t - t1), joint.following_error / (t - t1));
                check_mean(Rule::MeasuredSpeed, j, speed, joint.hard.speed, noise)?;
                let Some((t2, q2)) = oldest else { continue };
                let (earlier, per_second) = ((q1[j] - q2[j]) / (t1 - t2), 2.0 / (t - t2));
                let noise = per_second * (noise + joint.following_error / (t1 - t2));
                check_mean(
                    Rule::MeasuredAcceleration,
                    j,
                    per_second * (speed - earlier),
                    joint.hard.acceleration,
                    noise,
                )?;
            }
            if span == SPANS[1] {
                self.check_point_speeds(middle, now)?;
            }
        }
        Ok(())
    }

    fn check_point_speeds(&self, (then, from): Measurement, (now, to): Measurement) -> Result<(), Violation> {
        let workspace @ Workspace { model, points, .. } = &self.settings.workspace;
        let slow_zones = || workspace.slow_zones(Default::default());
        points.iter().filter(|point| point.speed.is_finite() || slow_zones().next().is_some()).try_for_each(
            |point| {
                let (ends, length) = model.step_of(point.extent, [&from, &to]);
                let inside = slow_zones().filter(|it| ends.iter().all(|&end| it.zone.distance(end) < 0.0));
                let limit = inside.fold(point.speed, |least, it| least.min(it.speed));
                let (joint, speed) = (point.extent.link.joint().unwrap_or_default(), length / (now - then));
                check_mean(Rule::MeasuredPointSpeed, joint, speed, limit, (SPEED_NOISE - 1.0) * limit)
            },
        )
    }

    /// Of the arm itself, since a log does not say what it carries.
    fn check_clearance(&self, q: &Joints) -> Result<(), Violation> {
        let mut verdict = Ok(());
        if let Some(geometry) = &self.cell.geometry {
            geometry.collision.clearances_at(q, &Joints::default(), 0.0, &mut |found| {
                let violation = Violation::new(Rule::MeasuredClearance, found.joint, found.metres, 0.0);
                verdict = verdict.and(Err(violation.between(found.body, found.obstacle)));
            });
        }
        verdict
    }
}

/// Passes a `value` that is within `limit`, but for its `noise`.
fn check_mean(rule: Rule, joint: usize, value: f64, limit: f64, noise: f64) -> Result<(), Violation> {
    rule.at_most(joint, value, limit + noise).map_err(|violation| Violation { limit, ..violation })
}
