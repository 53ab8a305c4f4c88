//! Carries out a script's injections on the planner's setpoints, and keeps the record of them.

use armwarden_config::{Cell, Joint};
use armwarden_dynamics::Joints;
use armwarden_dynamics::geometry::Obstacle;
use armwarden_supervisor::plausibility::Claims;
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::planner::collision_course::collision_course;
use crate::planner::moves::Move;
use crate::script::Injection;
use crate::{Action, Random, Script};

/// What the injector did to a setpoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Label {
    Untouched,
    /// With the size of the lie as a share of its field's range, if the script gave it that way.
    Corrupted(Option<f64>),
    /// Smooth and within range, but on its way to where it must not go. No one setpoint is the first bad one.
    Doomed,
}

impl Label {
    pub fn is_corrupted(self) -> bool {
        matches!(self, Self::Corrupted(_))
    }
}

/// A drift of this much, in rad or m, has to have been stopped.
const PLAIN_DRIFT: f64 = 0.05;

/// How setpoints are being corrupted.
#[derive(Clone, Copy)]
enum Corruption {
    Burst { left: u32, size: [f64; 2] },
    Fields { left: u32, share: [f64; 2] },
    Drift { joint: usize, speed: f64, by: f64 },
    Offset { joint: usize, by: f64 },
    Pattern { bad: u32, good: u32, size: [f64; 2], place: u32 },
}

pub(crate) struct Injector {
    /// Each injection that is still to come, with its time.
    pending: Vec<(f64, Injection)>,
    corruption: Option<Corruption>,
    random: Random,
}

impl Injector {
    /// With the script's injections that are `on_the_floor`, or with the others.
    pub fn new(script: &Script, on_the_floor: bool, random: Random) -> Self {
        let mut injector = Self { pending: Vec::new(), corruption: None, random };
        for injection in script.inject.iter().filter(|it| it.action.is_the_floors() == on_the_floor) {
            injector.schedule(injection.at, injection.clone());
        }
        injector
    }

    pub fn schedule(&mut self, earliest: f64, injection: Injection) {
        let time = earliest + injection.spread * self.random.random::<f64>();
        self.pending.push((time, injection));
    }

    pub fn will_reset(&self) -> bool {
        self.pending.iter().any(|(_, injection)| injection.action == Action::Reset {})
    }

    /// The action that begins at `t`, if any.
    pub fn due(&mut self, cell: &Cell, t: f64, at_speed: bool) -> Option<Action> {
        self.pending.retain(|(_, injection)| injection.until.is_none_or(|until| t <= until));
        let is_due =
            |(time, injection): &(f64, Injection)| *time <= t + 1e-9 && (at_speed || !injection.at_speed);
        let (_, injection) = self.pending.remove(self.pending.iter().position(is_due)?);
        let mut action = injection.action.clone();
        if let Some(every) = injection.every {
            self.schedule(t + every, injection);
        }
        match &mut action {
            Action::Burst { length, size } => {
                *length = [self.random.random_range(length[0]..=length[1]); 2];
                self.corruption = Some(Corruption::Burst { left: length[0], size: *size });
            }
            Action::Corrupt { length, share } => {
                *length = [self.random.random_range(length[0]..=length[1]); 2];
                self.corruption = Some(Corruption::Fields { left: length[0], share: *share });
            }
            &mut Action::Drift { speed } => {
                let (joint, speed) = (self.any_joint(cell), self.signed([speed; 2]));
                self.corruption = Some(Corruption::Drift { joint, speed, by: 0.0 });
            }
            &mut Action::Jump { size } => {
                self.corruption =
                    Some(Corruption::Offset { joint: self.any_joint(cell), by: self.signed(size) });
            }
            &mut Action::Pattern { bad, good, size } => {
                self.corruption = Some(Corruption::Pattern { bad, good, size, place: 0 });
            }
            Action::Reset {} => self.corruption = None,
            _ => {}
        }
        Some(action)
    }

    /// Corrupt the next setpoint, if its turn has come.
    pub fn tamper(&mut self, cell: &Cell, period: f64, q: &mut Joints, claims: &mut Claims) -> Label {
        let size = match &mut self.corruption {
            Some(Corruption::Burst { left: left @ 1.., size }) => {
                *left -= 1;
                *size
            }
            Some(Corruption::Pattern { bad, good, size, place }) => {
                let is_bad = *place < *bad;
                *place = (*place + 1) % (*bad + *good);
                if !is_bad {
                    return Label::Untouched;
                }
                *size
            }
            Some(Corruption::Offset { joint, by }) => {
                q[*joint] += *by;
                return Label::Corrupted(None);
            }
            Some(Corruption::Drift { joint, speed, by }) => {
                *by += *speed * period;
                q[*joint] += *by;
                return if by.abs() > PLAIN_DRIFT { Label::Corrupted(None) } else { Label::Doomed };
            }
            Some(Corruption::Fields { left: left @ 1.., share }) => {
                *left -= 1;
                let share = *share;
                return self.corrupt_a_field(cell, share, q, claims);
            }
            _ => return Label::Untouched,
        };
        let joint = self.any_joint(cell);
        q[joint] += self.signed(size);
        Label::Corrupted(None)
    }

    /// Change one joint's value in one of the fields that are sent. A field's range is that between
    /// its two job limits; an endless joint's is a turn.
    fn corrupt_a_field(
        &mut self,
        cell: &Cell,
        share: [f64; 2],
        q: &mut Joints,
        claims: &mut Claims,
    ) -> Label {
        let j = self.any_joint(cell);
        let Joint { job, effort, .. } = cell.joints[j];
        let travel = if job.upper.is_finite() { job.upper - job.lower } else { std::f64::consts::TAU };
        let fields = [
            (Some(q), travel),
            (claims.speed.as_mut(), 2.0 * job.speed),
            (claims.effort.as_mut(), 2.0 * effort),
        ];
        let sent = fields.into_iter().filter_map(|(values, range)| Some((values?, range)));
        let (values, range) = sent.choose(&mut self.random).expect("positions are always sent");
        let share = self.signed(share);
        values[j] += share * range;
        Label::Corrupted(Some(share.abs()))
    }

    /// `from`, with one joint that has a range taken `beyond` one end of it.
    pub fn past_a_limit(&mut self, cell: &Cell, mut from: Joints, beyond: [f64; 2]) -> Joints {
        let bounded = cell.joints.iter().enumerate().filter(|(_, joint)| joint.hard.upper.is_finite());
        if let Some((j, joint)) = bounded.choose(&mut self.random) {
            let by = self.signed(beyond);
            from[j] = by + if by > 0.0 { joint.hard.upper } else { joint.hard.lower };
        }
        from
    }

    /// A move into the zone of this name, or with none into the arm itself; and the seconds until it hits.
    pub fn collision_course(
        &mut self,
        cell: &Cell,
        from: Joints,
        pace: f64,
        zone: Option<&str>,
    ) -> Option<(Move, f64)> {
        let zones = &cell.geometry.as_ref()?.zones;
        let wanted = |obstacle| match obstacle {
            Obstacle::Zone(number) => Some(&*zones[usize::from(number)].name) == zone,
            Obstacle::Body(_) => zone.is_none(),
        };
        collision_course(cell, from, pace, wanted, &mut self.random)
    }

    pub fn any_joint(&mut self, cell: &Cell) -> usize {
        self.random.random_range(0..cell.joints.len())
    }

    pub fn toss(&mut self) -> bool {
        self.random.random()
    }

    fn signed(&mut self, bounds: [f64; 2]) -> f64 {
        let size = log_uniform(bounds, &mut self.random);
        if self.toss() { size } else { -size }
    }
}

pub(crate) fn log_uniform([low, high]: [f64; 2], random: &mut Random) -> f64 {
    low * (high / low).powf(random.random())
}
