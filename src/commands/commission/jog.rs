//! One slow move of one joint, as a network planner of the running supervisor. The drives are off in between.

use std::f64::consts::TAU;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use armwarden_commissioning::{PACE, slow_speed};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_runtime::planner::{Certificates, Client, Endpoint, Reply, State, padded};
use armwarden_supervisor::Mode;
use armwarden_supervisor::network::{Message, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use tokio::runtime::Runtime;
use tokio::time::{Instant, timeout};

use super::verdict::Load;

const PERIOD: Duration = Duration::from_millis(20);
/// How far ahead setpoints are sent, and how long the arm is left to settle before and after, in seconds.
const LEAD: f64 = 0.5;
const SETTLING: f64 = 0.3;
/// How long the drives may take to report, to be enabled or to be put down.
const MOVE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Jog<'a> {
    cell: &'a Cell,
    /// Where the cell's certificates are.
    name: &'a str,
    endpoint: &'a Endpoint,
    runtime: Runtime,
}

/// What a move showed.
pub struct Trip {
    pub end: Joints,
    /// None if the cell has no torques to compare.
    pub load: Option<Load>,
}

impl<'a> Jog<'a> {
    pub fn new(cell: &'a Cell, name: &'a str, endpoint: &'a Endpoint) -> Result<Self> {
        Ok(Self {
            cell,
            name,
            endpoint,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        })
    }

    /// Where the arm is.
    pub fn pose(&self) -> Result<Joints> {
        self.runtime.block_on(async { pose_in(&mut self.connect().await?, Mode::Idle).await })
    }

    /// Move joint `j` by `way`.
    pub fn by(&self, j: usize, way: f64) -> Result<Trip> {
        self.runtime.block_on(async {
            let mut client = self.connect().await?;
            client.send([Message::Enable { period: PERIOD }].into_iter()).await?;
            let start = pose_in(&mut client, Mode::Running).await?;
            let load = self.travel(&mut client, start, j, way).await?;
            client.send([Message::Finish].into_iter()).await?;
            Ok(Trip { end: pose_in(&mut client, Mode::Idle).await?, load })
        })
    }

    async fn connect(&self) -> Result<Client> {
        let client = Client::connect(self.cell, self.endpoint, || Certificates::of(self.name)).await?;
        ensure!(
            client.fingerprint == self.cell.fingerprint(),
            "the supervisor runs another version of {}; restart it",
            self.name
        );
        Ok(client)
    }

    /// A cycloid. Gives the joint's mean load over the middle of it, where it is well under way.
    async fn travel(&self, client: &mut Client, start: Joints, j: usize, way: f64) -> Result<Option<Load>> {
        let (cell, job, size) = (self.cell, self.cell.joints[j].job, way.abs());
        let speed = slow_speed(cell, j, &start);
        let seconds = (2.0 * size / speed)
            .max((TAU * size / (PACE * job.acceleration)).sqrt())
            .max((TAU * TAU * size / (PACE * job.jerk)).cbrt());
        let setpoint = |seq: u64| {
            let (t, mut q) = (seq as f64 * PERIOD.as_secs_f64(), start);
            let share = ((t - SETTLING) / seconds).clamp(0.0, 1.0);
            q[j] += way * (share - (TAU * share).sin() / TAU);
            Message::Setpoint(Setpoint { seq, t, q, claims: Claims::default() })
        };
        let (began, mut sent, mut loads) = (Instant::now(), 0, Vec::new());
        loop {
            let t = began.elapsed().as_secs_f64();
            let due = ((t + LEAD) / PERIOD.as_secs_f64()) as u64;
            client.send((std::mem::replace(&mut sent, due)..due).map(setpoint)).await?;
            let State { q, tau, .. } = next_state(client).await?;
            if t > seconds + 2.0 * SETTLING {
                return Ok(Load::mean(&loads).filter(|_| cell.drives.torque && !cell.kinematic_only));
            }
            if let Some((q, tau)) =
                q.zip(tau).filter(|(q, _)| (0.1..0.9).contains(&((q[j] - start[j]) / way)))
            {
                loads.push(Load { measured: tau[j], expected: cell.model.gravity(&padded(&q))[j] });
            }
        }
    }
}

/// The arm's pose, once the supervisor is in `mode` and every drive reports.
async fn pose_in(client: &mut Client, mode: Mode) -> Result<Joints> {
    let reached = async {
        loop {
            client.send(std::iter::empty()).await?;
            let state = next_state(client).await?;
            if let Some(q) = state.q.filter(|_| state.mode == mode) {
                return Ok(padded(&q));
            }
        }
    };
    timeout(MOVE_TIMEOUT, reached)
        .await
        .with_context(|| format!("the arm did not become {mode}; see `armwarden status`"))?
}

async fn next_state(client: &mut Client) -> Result<State> {
    loop {
        match client.receive().await? {
            Reply::State(State { reason: Some(reason), .. }) => {
                bail!("the supervisor has stopped the arm: {reason}")
            }
            Reply::State(state) => return Ok(state),
            _ => {}
        }
    }
}
