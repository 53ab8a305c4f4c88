//! The core's side of a trajectory: it keeps the control points that have come, and says where the arm should be.

use armwarden_dynamics::{Joints, Motions};
use itertools::izip;
use serde::{Deserialize, Serialize};

use super::player::{Player, Spline};
use super::{ControlPoint, Header, Phase, Progress, STEP};
use crate::preallocated::Preallocated;
use crate::{Rules, point_speed};

/// The control points that are kept: those ahead, and those that still count in the moving average.
const CAPACITY: usize = 512;
/// How many the feeder may be ahead, and how many that have been played gather before they are dropped.
pub(super) const LEAD: usize = 400;
const DROPPED_AT_ONCE: usize = 64;
/// The arm has left the path once it is sent this far from it, in rad or m.
const OFF_PATH: f64 = 1e-3;
/// It then waits on the path, and goes on at this share of its pace, which recovers by this much each second.
const RETRY_SHARE: f64 = 0.6;
const RECOVERY_RATE: f64 = 0.1;
/// The trajectory is given up below this share, or if the arm has not come back in these seconds of waiting.
const LEAST_SHARE: f64 = 0.03;
const LONGEST_WAIT: f64 = 3.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TrajectoryPort {
    /// The latest trajectory, even once it is over.
    pub progress: Option<Progress>,
    points: Preallocated<ControlPoint, CAPACITY>,
    dropped: usize,
    /// None until enough of them have come.
    player: Option<Player>,
    is_cancelled: bool,
    /// What is left of the pace after the kernel's refusals, and for how long the arm has been awaited since the last.
    share: f64,
    awaited: Option<f64>,
    /// For how many more seconds the arm may be too fast for reduced mode, and for how many it has not been.
    slowing: f64,
    slow_for: f64,
}

impl TrajectoryPort {
    pub fn is_active(&self) -> bool {
        self.progress.is_some_and(|progress| !progress.phase.is_over())
    }

    /// Whether the arm is under way on it.
    pub fn is_moving(&self) -> bool {
        self.is_active() && self.player.as_ref().is_some_and(|player| !player.rests())
    }

    pub fn begin(&mut self, header: Header) {
        self.points.clear();
        self.progress = Some(Progress { header, phase: Phase::Playing, played: 0.0 });
        (self.dropped, self.player, self.is_cancelled) = (0, None, false);
        (self.share, self.awaited, self.slowing) = (1.0, None, 0.0);
    }

    /// The next control point. One for which there is no room would leave a hole, and so ends the trajectory.
    pub fn push(&mut self, point: ControlPoint) {
        self.is_cancelled |= self.is_active() && !self.is_cancelled && !self.points.push(point);
    }

    /// Bring the arm to rest on its path, and discard the remainder.
    pub fn cancel(&mut self) {
        self.is_cancelled = true;
    }

    /// The arm no longer follows.
    pub fn abort(&mut self) {
        if let Some(progress) = self.progress.as_mut().filter(|progress| !progress.phase.is_over()) {
            progress.phase = Phase::Aborted;
        }
    }

    /// Reduced mode has been set. The arm gets the time of a stop to slow down on its path.
    pub fn begin_slowing(&mut self, rules: &Rules) {
        (self.slowing, self.slow_for) = (rules.trajectories.longest_stop(), 0.0);
    }

    /// Whether it is still at that. The kernel would leave the path to be slow at once.
    pub fn is_slowing(&self) -> bool {
        self.is_moving() && self.slowing > 0.0
    }

    /// Where the arm should be after this cycle, having been `sent` to a pose, and still `steered` or not.
    pub fn step(&mut self, rules: &Rules, sent: &Joints, steered: bool, is_paused: bool) -> Option<Motions> {
        let (dynamics, dt) = (&rules.trajectories, rules.kernel.cycle);
        let progress = self.progress.as_mut()?;
        let spline = Spline { points: &self.points, first: self.dropped };
        // It must always be able to stop on the points that it has.
        let needed = dynamics.longest_stop().min(0.5 * LEAD as f64 * STEP) + STEP;
        let is_starved = spline.end() < progress.duration().min(progress.played + needed);
        if self.player.is_none() && (is_starved || self.is_cancelled) {
            progress.phase = if self.is_cancelled { Phase::Cancelled } else { Phase::Playing };
            return None;
        }
        let player = self.player.get_or_insert_with(|| Player::new(dynamics, spline));

        let is_off_path = izip!(&rules.kernel.joints, sent, player.motion).any(|(joint, sent, motion)| {
            (sent - motion.q).abs() > OFF_PATH.max(4.0 * joint.resolution.position)
        });
        self.awaited = match self.awaited {
            None if is_off_path => {
                self.share *= RETRY_SHARE;
                Some(0.0)
            }
            Some(seconds) if is_off_path || steered => Some(seconds + if player.rests() { dt } else { 0.0 }),
            _ => None,
        };
        self.share += if self.awaited.is_none() { RECOVERY_RATE * dt * self.share } else { 0.0 };
        self.share = self.share.min(1.0);

        let is_held = is_paused || rules.speed_override == 0.0;
        let stops = is_held || is_starved || self.is_cancelled || self.awaited.is_some();
        let reduced = || point_speed::reduced_factor(&rules.kernel, sent, &spline.tangent(player.time));
        let most = if rules.reduced { reduced() } else { f64::INFINITY };
        player.step(dynamics, spline, if stops { 0.0 } else { self.share * rules.speed_override }, most);
        self.slow_for = if player.pace <= most { self.slow_for + dt } else { 0.0 };
        self.slowing = if self.slow_for > dynamics.smoothing { 0.0 } else { self.slowing - dt };

        let is_stuck = self.share < LEAST_SHARE || self.awaited.is_some_and(|seconds| seconds > LONGEST_WAIT);
        progress.played = player.time;
        progress.phase = match player.rests() {
            true if is_stuck => Phase::Aborted,
            true if self.awaited.is_some() => Phase::Playing,
            true if player.time >= progress.duration() => Phase::Done,
            true if self.is_cancelled => Phase::Cancelled,
            true if is_held => Phase::Paused,
            _ => Phase::Playing,
        };

        let spent = Spline::index(player.earliest()).saturating_sub(self.dropped);
        if spent >= DROPPED_AT_ONCE {
            self.points.drop_first(spent);
            self.dropped += spent;
        }
        Some(player.motion)
    }
}
