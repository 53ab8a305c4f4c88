//! The simulated planner on a network, and the network.

use std::collections::VecDeque;
use std::time::Duration;

use armwarden_canbridge::family::Goal;
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::{Message, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::{Mode, Status};
use rand::RngExt;

use crate::planner::PlannerCycle;
use crate::planner::routine::{Intent, View};
use crate::score::Mark;
use crate::script::{Fields, Network};
use crate::{Random, Routine, Script, Stream};

/// The planner's clock reads this at its start, as one that counts from 1970 does.
const EPOCH: f64 = 1.8e9;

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
        }
    }

    /// One cycle. A stream opens with as many more as its lead holds.
    pub fn cycle(&mut self, now: Duration, view: View) -> Vec<PlannerCycle> {
        let ahead = if view.enabled && !self.streaming {
            (self.network.lead / self.network.period).round() as usize
        } else {
            0
        };
        self.streaming = view.enabled;
        (0..=ahead).map(|_| self.send(now, view)).collect()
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
