//! The simulated planner on a network, and the network.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_canbridge::family::Goal;
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::{Message, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::trajectory::{Rejection, Waypoint};
use armwarden_supervisor::{Mode, Status};
use rand::RngExt;

use crate::planner::PlannerCycle;
use crate::planner::injector::Label;
use crate::planner::routine::{Intent, View};
use crate::score::Mark;
use crate::script::{Fields, Network};
use crate::{Fate, Random, Routine, Script, Stream, Uploader};

/// The planner's clock reads this at its start, as one that counts from 1970 does.
const EPOCH: f64 = 1.8e9;
/// A planner sends no trajectory that moves the arm by less than this, in rad or m.
const LEAST_MOVE: f64 = 1e-4;
/// A trajectory ends after these seconds even in motion: of the job, and of a planner that steers.
const LONGEST_TRAJECTORY: f64 = 60.0;
const STEERED_TRAJECTORY: f64 = 1.5;

/// Sends its routine's setpoints as messages, which arrive in order, late, or not at all.
pub struct NetworkPlanner {
    /// Its job and its script.
    pub routine: Routine,
    network: Network,
    streaming: bool,
    seq: u64,
    /// Each message on its way, with the time of its arrival.
    underway: VecDeque<(Duration, Message)>,
    held_up: Vec<Message>,
    chance: Random,
    /// With it, the setpoints are gathered into trajectories.
    pub(crate) uploader: Option<Uploader>,
    /// The last of those, and when the next may replace it.
    uploaded: Vec<Waypoint>,
    replace_at: Duration,
}

impl NetworkPlanner {
    /// A planner for `cell` that follows `script` over `network`, with its choices drawn from `seed`.
    pub fn new(cell: &Cell, script: &Script, network: Network, seed: u64) -> Self {
        let routine = Routine::new(cell, &Script { network: Some(network), ..script.clone() }, seed);
        let (underway, held_up) = Default::default();
        Self {
            routine,
            network,
            streaming: false,
            seq: 0,
            underway,
            held_up,
            chance: Stream::Network.seeded(seed),
            uploader: None,
            uploaded: Vec::new(),
            replace_at: Duration::ZERO,
        }
    }

    pub(crate) fn with(self, uploader: Option<Uploader>) -> Self {
        Self { uploader, ..self }
    }

    /// One cycle. A stream opens with as many more as its lead holds.
    pub fn cycle(&mut self, now: Duration, view: View) -> Vec<PlannerCycle> {
        if self.uploader.is_some() && view.enabled {
            return self.upload(now, view);
        }
        let ahead = if view.enabled && !self.streaming {
            (self.network.lead / self.network.period).round() as usize
        } else {
            0
        };
        self.streaming = view.enabled;
        (0..=ahead).map(|_| self.send(now, view)).collect()
    }

    /// Once the last trajectory is over, or due to be replaced, send the routine's next move as one.
    fn upload(&mut self, now: Duration, view: View) -> Vec<PlannerCycle> {
        let Some(uploader) = self.uploader.as_mut().filter(|it| it.is_idle() || now >= self.replace_at)
        else {
            return Vec::new();
        };
        // A refusal tells an attacker how far it may go, so it tries that much.
        if let Some(&(_, Fate::Rejected(Rejection { t, .. }))) = uploader.fates.last() {
            let allowed =
                self.uploaded.partition_point(|it| it.t < t).min(self.uploaded.len()).saturating_sub(1);
            self.uploaded.truncate(allowed);
            if allowed > 1 {
                uploader.submit(&self.uploaded);
                return Vec::new();
            }
        }
        let is_there =
            |last: &Waypoint| last.q.iter().zip(uploader.sent).all(|(q, sent)| (q - sent).abs() < 1e-3);
        if uploader.is_idle() && !self.routine.rests() && !self.uploaded.last().is_some_and(is_there) {
            self.routine.resume_from(&uploader.sent);
        }
        let first = Waypoint { t: 0.0, q: self.routine.pose(), v: None, a: None };
        let (mut waypoints, mut cycles, mut is_honest) = (vec![first], Vec::new(), true);
        let longest = if self.routine.is_steered() { STEERED_TRAJECTORY } else { LONGEST_TRAJECTORY };
        loop {
            let Intent { began, planned, goal, q, label, .. } = self.routine.cycle(view);
            let t = waypoints.len() as f64 * self.network.period;
            waypoints.push(Waypoint { t, q, ..first });
            is_honest &= label == Some(Label::Untouched);
            let is_interrupted = began.is_some();
            cycles.push(PlannerCycle { began, planned, issued: None });
            if goal == Goal::Disabled {
                uploader.say(Message::Finish);
                return cycles;
            }
            if self.routine.rests() || t >= longest || is_interrupted && !is_honest {
                // An attacker does not wait for a trajectory that has been slowed.
                self.replace_at =
                    if is_honest { Duration::MAX } else { now + Duration::from_secs_f64(2.0 * t) };
                break;
            }
        }
        if waypoints
            .iter()
            .any(|it| it.q.iter().zip(first.q).any(|(q, first)| (q - first).abs() > LEAST_MOVE))
        {
            let issued = Some((
                Mark::Seq(uploader.submit(&waypoints)),
                if is_honest { Label::Untouched } else { Label::Doomed },
            ));
            cycles.push(PlannerCycle { began: None, planned: None, issued });
            self.uploaded = waypoints;
        }
        cycles
    }

    fn send(&mut self, now: Duration, view: View) -> PlannerCycle {
        let Intent { began, planned, goal, q, claims, label, silent, delayed, .. } = self.routine.cycle(view);
        self.seq += 1;
        let t = EPOCH + self.seq as f64 * self.network.period;
        let message = match (label, goal) {
            _ if silent => None,
            (Some(_), _) if self.chance.random_bool(self.network.loss) => None,
            (Some(_), _) => Some(Message::Setpoint(Setpoint { seq: self.seq, t, q, claims })),
            (None, Goal::Enabled) if view.unpowered => {
                Some(Message::Enable { period: Duration::from_secs_f64(self.network.period) })
            }
            (None, Goal::Disabled) if view.enabled => Some(Message::Finish),
            (None, _) => None,
        };
        let issued = label.filter(|_| message.is_some()).map(|label| (Mark::Seq(self.seq), label));
        self.held_up.extend(message);
        if !delayed {
            // Most messages are quick, and a few take nearly all of the jitter.
            let latency = Duration::from_secs_f64(self.network.jitter * self.chance.random::<f64>().powi(4));
            let arrival = self.underway.back().map_or(now, |(last, _)| *last).max(now + latency);
            self.underway.extend(self.held_up.drain(..).map(|message| (arrival, message)));
        }
        PlannerCycle { began, planned, issued }
    }

    /// The next message that has arrived by `now`.
    pub fn arrived(&mut self, now: Duration) -> Option<Message> {
        self.underway.pop_front_if(|(arrival, _)| *arrival <= now).map(|(_, message)| message)
    }
}

impl View {
    /// What the supervisor's state messages tell a network planner.
    pub fn new(mode: Mode, fault: bool, measured: Joints) -> Self {
        Self {
            enabled: matches!(mode, Mode::Running | Mode::Holding),
            unpowered: mode == Mode::Idle,
            fault,
            measured,
        }
    }
}

pub(crate) fn view(status: &Status) -> View {
    let position = |j: usize| Some(status.joints.get(j)?.measured?.position);
    View::new(status.mode, status.cause.is_some(), std::array::from_fn(|j| position(j).unwrap_or_default()))
}

/// The honest setpoints of one run of `script`'s job, one for each cycle of the cell: the time, the
/// positions, and the speeds and torques that the planner would state. The arm is not simulated.
pub fn planned_run(
    cell: &Cell,
    script: &Script,
    seed: u64,
) -> impl Iterator<Item = (f64, Joints, Claims)> + use<> {
    let fields = if cell.kinematic_only { Fields::Speeds } else { Fields::Torques };
    let network = Network { fields, ..Network::every(cell.cycle.as_secs_f64()) };
    let mut routine =
        Routine::new(cell, &Script { network: Some(network), inject: Vec::new(), ..script.clone() }, seed);
    let (seconds, mut enabled) = (script.seconds, true);
    std::iter::from_fn(move || {
        let t = routine.job_time();
        let intent =
            routine.cycle(View { enabled, unpowered: !enabled, fault: false, measured: routine.pose() });
        enabled = intent.goal == Goal::Enabled;
        (t < seconds).then_some((t, intent.q, intent.claims))
    })
}
