//! The core's side of a trajectory: it keeps the control points that have come, and says where the arm should be.

use armwarden_dynamics::{Joints, MAX_JOINTS, per_joint};
use armwarden_kernel::Kernel;
use itertools::izip;
use serde::{Deserialize, Serialize};

use super::lookahead::Lookahead;
use super::player::{Player, Spline};
use super::{ControlPoint, Header, Phase, Progress, STEP};
use crate::path::{Aim, Pace};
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
/// After a protective stop the arm goes back onto its path at this share of its job's speeds.
const RETURN_SHARE: f64 = 0.05;

/// How far a stop for a safeguard has come. It is the kernel's own, which leaves a path that curves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Interruption {
    Braking,
    /// The player rests where the path is nearest to the arm.
    Standing,
    /// The arm is on its way there.
    Returning,
}

/// What a trajectory asks of one cycle.
pub(crate) enum Step {
    Follow(Aim),
    /// It has not begun, or is over.
    Stay,
    /// The arm is to follow its verified stop.
    Brake,
}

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
    interruption: Option<Interruption>,
    lookahead: Lookahead,
}

impl TrajectoryPort {
    pub fn is_active(&self) -> bool {
        self.progress.is_some_and(|progress| !progress.phase.is_over())
    }

    /// Whether the arm is under way on it.
    pub fn is_moving(&self) -> bool {
        self.is_active() && self.player.as_ref().is_some_and(|player| !player.rests())
    }

    /// The switched zone short of which it waits.
    pub fn waits_for_zone(&self) -> Option<usize> {
        self.lookahead.zone.filter(|_| self.is_active())
    }

    pub fn begin(&mut self, header: Header) {
        self.points.clear();
        self.progress = Some(Progress { header, phase: Phase::Playing, played: 0.0 });
        (self.dropped, self.player, self.is_cancelled) = (0, None, false);
        (self.share, self.awaited, self.interruption, self.lookahead) =
            (1.0, None, None, Lookahead::default());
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

    /// The kernel has refused a step for a safeguard. Let its stop run out, and then go on; more gently, unless that
    /// was `for_a_person`, of whom the speed scale will know.
    pub fn interrupt(&mut self, for_a_person: bool) {
        self.interruption = Some(Interruption::Braking);
        self.share *= if for_a_person { 1.0 } else { RETRY_SHARE };
    }

    /// Where the arm should be after this cycle. It may still be `steered`, and may have this `scale` of its top speeds.
    pub fn step(
        &mut self,
        rules: &Rules,
        kernel: &Kernel,
        scale: f64,
        steered: bool,
        is_paused: bool,
    ) -> Step {
        let (dynamics, dt, safeguards) = (&rules.trajectories, rules.kernel.cycle, kernel.safeguards());
        let Some(progress) = self.progress.as_mut() else { return Step::Stay };
        let (spline, sent) =
            (Spline { points: &self.points, first: self.dropped }, &kernel.sent().map(|it| it.q));
        // It must always be able to stop on the points that it has.
        let needed = dynamics.longest_stop().min(0.5 * LEAD as f64 * STEP) + STEP;
        let is_starved = spline.end() < progress.duration().min(progress.played + needed);
        if self.player.is_none() && (is_starved || self.is_cancelled) {
            progress.phase = if self.is_cancelled { Phase::Cancelled } else { Phase::Playing };
            return Step::Stay;
        }
        let player = self.player.get_or_insert_with(|| Player::new(dynamics, spline));
        self.lookahead.step(rules, safeguards.zones, spline, player, sent);
        let is_held = is_paused || rules.speed_override == 0.0 || scale == 0.0 || safeguards.stop.is_some();
        let is_held = is_held || self.lookahead.zone.is_some();

        let must_stand = is_held || self.is_cancelled || self.share < LEAST_SHARE;
        let stands = !kernel.is_moving();
        self.interruption = match self.interruption {
            None if safeguards.stop.is_some() => Some(Interruption::Braking),
            Some(Interruption::Returning) if must_stand => Some(Interruption::Braking),
            Some(Interruption::Braking) if stands => {
                player.rest_near(dynamics, spline, sent);
                Some(Interruption::Standing)
            }
            Some(Interruption::Standing) if !must_stand => {
                let times = izip!(&rules.kernel.joints, sent, player.motion)
                    .map(|(joint, sent, it)| (it.q - sent).abs() / (RETURN_SHARE * joint.job.speed));
                self.awaited = Some(-times.fold(0.0, f64::max));
                Some(Interruption::Returning)
            }
            unchanged => unchanged,
        };
        if let Some(Interruption::Braking | Interruption::Standing) = self.interruption {
            (progress.played, self.awaited) = (player.time, None);
            progress.phase = match stands {
                true if self.share < LEAST_SHARE => Phase::Aborted,
                true if self.is_cancelled => Phase::Cancelled,
                true => Phase::Paused,
                false => Phase::Playing,
            };
            return Step::Brake;
        }

        let is_off_path = izip!(&rules.kernel.joints, sent, player.motion).any(|(joint, sent, motion)| {
            (sent - motion.q).abs() > OFF_PATH.max(4.0 * joint.resolution.position)
        });
        // On the way back, the time that passes counts for as much as the arm may use of it.
        let waited = if player.rests() { dt * (scale / RETURN_SHARE).min(1.0) } else { 0.0 };
        self.awaited = match self.awaited {
            None if is_off_path => {
                self.share *= RETRY_SHARE;
                Some(0.0)
            }
            Some(seconds) if is_off_path || steered => Some(seconds + waited),
            _ => None,
        };
        self.interruption = self.interruption.filter(|_| self.awaited.is_some());
        self.share += if self.awaited.is_none() { RECOVERY_RATE * dt * self.share } else { 0.0 };
        self.share = self.share.min(1.0);

        let stops = is_held || is_starved || self.is_cancelled || self.awaited.is_some();
        let most = greatest_pace(rules, kernel, scale, &spline.tangent(player.time));
        player.step(dynamics, spline, if stops { 0.0 } else { self.share * rules.speed_override }, most);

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
        let pace = self.interruption.map_or(Pace::Quickest, |_| Pace::Job {
            speeds: per_joint(rules.kernel.joints.iter().map(|it| RETURN_SHARE.min(scale) * it.job.speed)),
            accelerations: [f64::INFINITY; MAX_JOINTS],
        });
        Step::Follow(Aim { pace, ..Aim::new(player.motion, true) })
    }
}

/// The greatest pace along a `tangent` within the limits that a trajectory's check could not know of: the `scale` of
/// the top speeds, reduced speed, and the slow zones that are switched on.
fn greatest_pace(rules: &Rules, kernel: &Kernel, scale: f64, tangent: &Joints) -> f64 {
    let (settings, safeguards, sent) = (&rules.kernel, kernel.safeguards(), kernel.sent().map(|it| it.q));
    let scaled = izip!(&settings.joints, tangent).map(|(joint, v)| scale * joint.top_speed() / v.abs());
    let most = if scale < 1.0 { scaled.fold(f64::INFINITY, f64::min) } else { f64::INFINITY };
    most.min(point_speed::switched_factor(settings, safeguards, &sent, tangent))
}
