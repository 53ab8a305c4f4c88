//! The port of a network planner, which sends timed setpoints at a rate of its own.
//!
//! Each setpoint is judged as it arrives, which may be well before it is due. The good ones become
//! one aim for each cycle of the drives, which goes down the same path as any setpoint.

mod message;
mod timeline;

use std::time::Duration;

use armwarden_dynamics::{Joints, Motion, Motions};
use serde::{Deserialize, Serialize};

pub use message::{Answer, Message, PERIODS, Refusal, Setpoint};
pub use timeline::{Knot, Timeline};

use crate::plausibility::{Sample, nanoseconds};
use crate::settings::PlannerInput;
use crate::trajectory::TrajectoryPort;
use crate::{CellSettings, Rules, SetpointPath, Verdict};

/// In ns. A shorter gap after a standstill may be the lost start of a move.
const SHORTEST_PAUSE: i64 = 600_000_000;
/// In ns: how far ahead a setpoint may be that leaves the arm at rest.
const LONGEST_REST: i64 = 60_000_000_000;
/// Larger than any time since 1970 in seconds, and than any honest value.
const LARGEST_NUMBER: f64 = 4e9;
/// A planner is silent once this many setpoints in a row are overdue, if that is longer than the
/// cell's own limit.
const SILENT_PERIODS: u32 = 3;

/// What the stream asks of one cycle.
pub(crate) enum Step {
    /// Go there; or brake for now, since the last good setpoint is too long ago.
    Follow {
        aim: Option<Motions>,
        is_late: bool,
    },
    /// All is played, and the planner has finished.
    Ended,
    Silent,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NetworkPort {
    /// The stream's period, for as long as the planner wants the drives enabled.
    period: Option<Duration>,
    finishing: bool,
    /// It holds targets and later trajectories too, until the planner resumes, cancels or no longer has the arm.
    pub is_paused: bool,

    timeline: Timeline,
    /// Where the arm stands until the first good setpoint.
    pose: Joints,
    /// The last setpoint that was taken in: its number, and its time.
    last: Option<(u64, i64)>,
    pub trajectory: TrajectoryPort,
}

impl NetworkPort {
    pub fn period(&self) -> Option<Duration> {
        self.period
    }

    pub fn enable(&mut self, period: Duration) -> Result<(), Refusal> {
        match self.period {
            _ if !PERIODS.contains(&period) => Err(Refusal::Period),
            Some(same) if same == period && !self.finishing => Ok(()),
            Some(_) => Err(Refusal::Busy),
            None => {
                (self.period, self.finishing, self.last) = (Some(period), false, None);
                Ok(())
            }
        }
    }

    pub fn finish(&mut self) {
        self.finishing = true;
        self.cancel();
    }

    /// Discard any trajectory, and a pause.
    pub fn cancel(&mut self) {
        self.trajectory.cancel();
        self.is_paused = false;
    }

    pub fn is_finishing(&self) -> bool {
        self.finishing
    }

    pub fn disable(&mut self) {
        (self.period, self.is_paused) = (None, false);
        self.trajectory.abort();
    }

    /// Begin a stream from rest at `pose`. `rules` are those for the stream's period.
    pub fn start_at(&mut self, cell: &CellSettings, rules: &Rules, pose: Joints) {
        self.timeline.restart(rules.stream.period, cell.planner.jitter);
        self.pose = pose;
    }

    /// Its period, its playhead and its setpoints.
    pub fn stream(&self) -> Option<(Duration, i64, Vec<Knot>)> {
        Some((self.period?, self.timeline.playhead(), self.timeline.knots().to_vec()))
    }

    /// Go on with such a stream.
    pub fn resume(&mut self, cell: &CellSettings, period: Duration, playhead: i64, knots: &[Knot]) {
        if self.enable(period).is_ok() {
            self.timeline.restart(period, cell.planner.jitter);
            self.timeline.resume(playhead, knots);
        }
    }

    /// The time of a setpoint or a target in ns, if it is well formed and in its turn.
    fn admit(&self, cell: &CellSettings, rules: &Rules, setpoint: &Setpoint) -> Result<i64, Refusal> {
        let Setpoint { seq, t, q, claims } = *setpoint;
        let mut numbers = [Some(q), claims.speed, claims.effort].into_iter().flatten().flatten().chain([t]);
        if !numbers.all(|number| number.abs() < LARGEST_NUMBER) {
            return Err(Refusal::Malformed);
        }
        let (time, least_step) = match cell.planner.input {
            PlannerInput::Setpoints => (self.time_of(rules, t), nanoseconds(rules.stream.period) / 2),
            PlannerInput::Targets => ((t * 1e9) as i64, 0),
        };
        match self.last {
            _ if self.finishing || self.period.is_none() => Err(Refusal::NotRunning),
            _ if self.trajectory.is_active() => Err(Refusal::Busy),
            Some((last, _)) if seq <= last => Err(Refusal::Replayed),
            Some((_, last)) if time - last < least_step => Err(Refusal::Reordered),
            _ => Ok(time),
        }
    }

    /// Take note of a target, which is judged elsewhere.
    pub fn admit_target(
        &mut self,
        cell: &CellSettings,
        rules: &Rules,
        target: &Setpoint,
    ) -> Result<(), Refusal> {
        self.last = Some((target.seq, self.admit(cell, rules, target)?));
        Ok(())
    }

    /// Whether some setpoint has yet to be played.
    pub fn is_streaming(&self) -> bool {
        self.timeline
            .newest()
            .is_some_and(|newest| self.timeline.playhead() - newest.time <= 3 * self.timeline.grid())
    }

    /// How long after its arrival the first setpoint is played, in s.
    pub fn delay(&self) -> f64 {
        self.timeline.delay() as f64 * 1e-9
    }

    pub fn receive(
        &mut self,
        cell: &CellSettings,
        rules: &Rules,
        path: &mut SetpointPath,
        setpoint: &Setpoint,
    ) -> Result<Verdict, Refusal> {
        let (Setpoint { seq, q, claims, .. }, time) = (*setpoint, self.admit(cell, rules, setpoint)?);
        if let Some(&newest) = self.timeline.newest() {
            let playhead = self.timeline.playhead();
            let paused = time <= playhead || newest.time < playhead && time - newest.time > SHORTEST_PAUSE;
            let rest = path.check.reference().filter(|_| paused && path.check.planner_rests(rules));
            if let Some(pose) = rest.map(|good| good.motion.map(|motion| motion.q)) {
                // Silence at standstill is no fault: the stream goes on from whenever it is heard again.
                path.check.start_at(rules, &pose);
                self.start_at(cell, rules, pose);
            } else if time <= playhead {
                return Err(Refusal::Stale);
            } else if !self.timeline.has_room() {
                return Err(Refusal::TooFarAhead);
            } else if self.is_past_bridging(cell, rules, time) {
                // What came before may still be playing, so the timeline goes on, and only the judging starts anew.
                let pose = self
                    .pause_until(rules, time, &q)
                    .filter(|_| path.check.planner_rests(rules))
                    .ok_or(Refusal::TooFarAhead)?;
                path.check.start_at(rules, &pose);
                self.timeline.rest_until(time - nanoseconds(rules.stream.period));
            } else if newest.v.is_some() != claims.speed.is_some() {
                // A speed is checked against the one before it, and must not be believed unchecked.
                return Err(Refusal::Fields);
            }
        }
        self.last = Some((seq, time));
        let verdict = path.judge_sample(rules, Sample { time, q }, &claims);
        self.timeline.push(Knot { time, q, v: claims.speed, good: false });
        self.timeline.revise(path.check.bad() as u32);
        Ok(verdict)
    }

    /// Nothing is judged between two setpoints, so the arm may move only across a gap that a
    /// burst, or a silence which is not yet too long, would leave as well.
    fn is_past_bridging(&self, cell: &CellSettings, rules: &Rules, time: i64) -> bool {
        let Some(good) = self.timeline.last_good() else { return false };
        let burst = nanoseconds(rules.stream.period * cell.guard.stop_after);
        let longest =
            burst.max(silence(cell, rules) + self.timeline.delay()) + nanoseconds(rules.stream.period);
        time - good.time > longest
    }

    /// Where a planner that rests has stood, if a setpoint `q` at `time` goes on from there.
    fn pause_until(&self, rules: &Rules, time: i64, q: &Joints) -> Option<Joints> {
        let good = self.timeline.last_good().filter(|good| time - good.time <= LONGEST_REST)?;
        let mut joints = rules.kernel.joints.iter().enumerate();
        let is_near = joints.all(|(j, joint)| (q[j] - good.q[j]).abs() <= joint.following_error);
        is_near.then_some(good.q)
    }

    /// `t` in ns. Seconds since 1970 are held only to a quarter of a microsecond, so a time that is
    /// that close to a whole number of periods after the last is taken to be exactly so.
    fn time_of(&self, rules: &Rules, t: f64) -> i64 {
        let (time, period) = ((t * 1e9) as i64, nanoseconds(rules.stream.period));
        let regular =
            self.last.map(|(_, last)| last + (time - last + period / 2).div_euclid(period) * period);
        regular.filter(|regular| (regular - time).abs() <= 1000).unwrap_or(time)
    }

    /// Move on by one cycle of the drives. The planner is `resting` if its last good setpoint could end a move.
    pub fn step(&mut self, cell: &CellSettings, rules: &Rules, resting: bool) -> Step {
        let Some(newest) = self.timeline.newest().map(|knot| knot.time) else {
            let waiting = Step::Follow { aim: Some(self.pose.map(Motion::rest)), is_late: false };
            return if self.finishing { Step::Ended } else { waiting };
        };
        self.timeline.advance(cell.cycle);

        let overdue = self.timeline.playhead() - newest;
        if resting && self.finishing && !self.is_streaming() {
            return Step::Ended;
        }
        if !resting && overdue > silence(cell, rules) {
            return Step::Silent;
        }
        // The spline looks one control point ahead, and that part of the hold is spent already.
        let coast = ((rules.longest_hold * 1e9) as i64 - self.timeline.grid()).max(0);
        let aim =
            self.timeline.motion(coast, resting).or_else(|| resting.then(|| self.pose.map(Motion::rest)));
        Step::Follow { aim, is_late: !resting && overdue > 0 }
    }

    /// The positions of the setpoint that is due, if it is a bad one.
    pub fn bad_setpoint(&self) -> Option<Joints> {
        self.timeline.current().filter(|knot| !knot.good).map(|knot| knot.q)
    }
}

/// How long the next setpoint of a moving stream may be overdue, in ns.
fn silence(cell: &CellSettings, rules: &Rules) -> i64 {
    nanoseconds(cell.planner.silence.max(rules.stream.period * SILENT_PERIODS))
}
