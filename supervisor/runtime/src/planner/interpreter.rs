//! What a planner's lines mean in one cell. A trajectory may take many of them.

use std::sync::Arc;
use std::time::Duration;

use armwarden_canbridge::family::AccessoryOrder;
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::{self, Message, PERIODS, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::settings::PlannerInput;
use armwarden_supervisor::targets::LONGEST_CHUNK;
use armwarden_supervisor::trajectory::Waypoint;

use super::protocol::{Part, Point, Request, padded};
use crate::port::refusal::{Code, Refusal};

/// What a line asks for.
#[derive(Debug)]
pub enum Intent {
    /// Something of the core.
    Message(Message),
    /// A whole trajectory, with its `seq`.
    Trajectory(u64, Arc<[Waypoint]>),
}

/// Reads the lines of one connection.
pub struct Interpreter<'a> {
    cell: &'a Cell,
    /// The trajectory whose last part has yet to come.
    unfinished: Option<(u64, Vec<Waypoint>)>,
}

impl<'a> Interpreter<'a> {
    /// For a new connection.
    pub fn new(cell: &'a Cell) -> Self {
        Self { cell, unfinished: None }
    }

    /// What the next line asks for, in order.
    pub fn interpret(&mut self, request: Request) -> Result<Vec<Intent>, Refusal> {
        let message = match request {
            Request::Hello { .. } => return Err(Code::Hello.because("only the first line is a hello")),
            Request::Ping {} => return Ok(Vec::new()),
            // The core refuses a period of zero as it does any other that is out of range.
            Request::Enable { period: Some(period) } => {
                Message::Enable { period: Duration::try_from_secs_f64(period).unwrap_or_default() }
            }
            Request::Enable { period: None } => {
                Message::Enable { period: self.cell.cycle.max(*PERIODS.start()) }
            }
            Request::Setpoint { seq, t, q, v, tau } => {
                self.setpoint(seq, t, q, [v, tau]).map_err(|it| it.of(seq))?
            }
            Request::Targets { seq, t, period, q } => {
                return self.targets(seq, t, period, q).map_err(|it| it.of(seq));
            }
            Request::Trajectory(part) => {
                let seq = part.seq;
                return self.part(part).map(Vec::from_iter).map_err(|it| it.of(seq));
            }
            Request::Grip { seq, name, closed } => {
                self.order(seq, &name, Some(AccessoryOrder::Grip(closed)))?
            }
            Request::Output { seq, name, rpdo, data } => self.order(
                seq,
                &name,
                data.as_slice().try_into().ok().map(|data| AccessoryOrder::Output(rpdo, data)),
            )?,
            Request::Finish {} => Message::Finish,
            Request::Disable {} => Message::Disable,
            Request::Pause {} => Message::Pause(true),
            Request::Resume {} => Message::Pause(false),
            Request::Cancel {} => Message::Cancel,
            Request::Override { scale } if (0.0..=1.0).contains(&scale) => Message::Override(scale),
            Request::Override { .. } => {
                return Err(Code::MALFORMED.because("`scale` is a share, from 0 to 1"));
            }
        };
        Ok(vec![Intent::Message(message)])
    }

    fn order(&self, seq: u64, name: &str, order: Option<AccessoryOrder>) -> Result<Message, Refusal> {
        let index = self.cell.accessories.iter().position(|accessory| accessory.name == name);
        let (index, order) =
            index.zip(order).ok_or_else(|| Refusal::from(network::Refusal::Accessory).of(seq))?;
        Ok(Message::Accessory { seq, index, order })
    }

    fn per_joint(&self, field: &str, values: Vec<f64>) -> Result<Joints, Refusal> {
        let (count, joints) = (values.len(), self.cell.joints.len());
        let problem = || {
            Code::Length.because(format!("`{field}` has {count} values, and the cell has {joints} joints"))
        };
        (count == joints).then(|| padded(&values)).ok_or_else(problem)
    }

    fn optional(&self, field: &str, values: Option<Vec<f64>>) -> Result<Option<Joints>, Refusal> {
        values.map(|values| self.per_joint(field, values)).transpose()
    }

    fn setpoint(
        &self,
        seq: u64,
        t: f64,
        q: Vec<f64>,
        [v, tau]: [Option<Vec<f64>>; 2],
    ) -> Result<Message, Refusal> {
        let q = self.per_joint("q", q)?;
        let claims = Claims { speed: self.optional("v", v)?, effort: self.optional("tau", tau)? };
        Ok(Message::Setpoint(Setpoint { seq, t, q, claims }))
    }

    /// The later ones go first, so that the core judges the chunk as one.
    fn targets(
        &self,
        seq: u64,
        t: f64,
        period: Option<f64>,
        q: Vec<Vec<f64>>,
    ) -> Result<Vec<Intent>, Refusal> {
        if self.cell.planner.input != PlannerInput::Targets {
            return Err(network::Refusal::Kind.into());
        }
        if !(1..=LONGEST_CHUNK).contains(&q.len()) {
            return Err(Code::Length.because(format!("`q` is a list of 1 to {LONGEST_CHUNK} poses")));
        }
        let period = period.filter(|period| (0.001..=1.0).contains(period)).or((q.len() == 1).then_some(0.0));
        let period = period
            .ok_or_else(|| Code::MALFORMED.because("several targets need a `period`, from 0.001 to 1 s"))?;
        let message = |(index, q)| {
            let (t, q) = (t + f64::from(index) * period, self.per_joint("q", q)?);
            Ok(Intent::Message(match index {
                0 => Message::Setpoint(Setpoint { seq, t, q, claims: Claims::default() }),
                _ => Message::FutureTarget { t, q },
            }))
        };
        let mut intents = (0..).zip(q).map(message).collect::<Result<Vec<_>, Refusal>>()?;
        intents.rotate_left(1);
        Ok(intents)
    }

    /// A part that is refused takes those before it along, and those after it then have nothing to go on from.
    fn part(&mut self, Part { seq, points, from, more }: Part) -> Result<Option<Intent>, Refusal> {
        let earlier = self.unfinished.take().filter(|(begun, _)| *begun == seq && from > 0);
        let mut waypoints = earlier.map(|(_, waypoints)| waypoints).unwrap_or_default();
        if !self.cell.planner.trajectories {
            return Err(network::Refusal::Kind.into());
        }
        if waypoints.len() != from {
            let count = waypoints.len();
            return Err(Code::Part
                .because(format!("`from` is {from}, and {count} waypoints of it have been taken in")));
        }
        for Point { t, q, v, a } in points {
            let waypoint = Waypoint {
                t,
                q: self.per_joint("q", q)?,
                v: self.optional("v", v)?,
                a: self.optional("a", a)?,
            };
            let problem =
                |problem| Code::MALFORMED.because(format!("waypoint {}: {problem}", waypoints.len()));
            waypoint.can_follow(&waypoints).map_err(problem)?;
            waypoints.push(waypoint);
        }
        if more {
            self.unfinished = Some((seq, waypoints));
            return Ok(None);
        }
        if waypoints.is_empty() {
            return Err(Code::MALFORMED.because("a trajectory needs a waypoint; to stop one, send `cancel`"));
        }
        Ok(Some(Intent::Trajectory(seq, waypoints.into())))
    }
}
