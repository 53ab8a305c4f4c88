//! What stands between a network planner and the drives when the supervisor does not: a plain
//! interpolator, by itself or behind the paper's thresholds. It is for comparison only.
//!
//! The paper's method (its section 4.3) trusts a command while each joint's position, angle and
//! torque lie within 98 % to 102 % of the range of 100 healthy runs. It replaces any other by an
//! estimate, and shuts down at five in a row. To be fair to it, it gets the same runs and the same
//! interpolator as the supervisor, a band for the speeds as well, and a little room around zero,
//! where 2 % is nothing.

use std::sync::Arc;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::{Command, Goal};
use armwarden_config::{Cell, JobThresholds, Range};
use armwarden_dynamics::{Joints, Motion};
use armwarden_supervisor::job::{Places, band};
use armwarden_supervisor::network::{Knot, Message, Setpoint, Timeline};

use crate::planner::CellMaster;
use crate::planner::routine::View;

/// That room, as a share of the range.
const ROOM_AT_ZERO: f64 = 0.001;

pub(crate) struct Baseline {
    cell: Cell,
    pub drives: CellMaster,
    thresholds: Option<(Arc<JobThresholds>, Places)>,
    timeline: Timeline,
    goal: Goal,
    target: Joints,
    run: u32,
}

impl Baseline {
    pub fn new(cell: &Cell, thresholds: Option<Arc<JobThresholds>>) -> Self {
        Self {
            cell: cell.clone(),
            drives: CellMaster::new(cell, false),
            thresholds: thresholds.map(|thresholds| (thresholds, Places::new(cell))),
            timeline: Timeline::default(),
            goal: Goal::Disabled,
            target: cell.home(),
            run: 0,
        }
    }

    pub fn has_shut_down(&self) -> bool {
        self.goal == Goal::QuickStop
    }

    pub fn view(&self) -> View {
        let view = self.drives.view(self.target);
        View { fault: view.fault || self.has_shut_down(), ..view }
    }

    /// Take in a message. For a setpoint, returns its number and whether it was trusted.
    pub fn hear(&mut self, message: &Message) -> Option<(u64, bool)> {
        match *message {
            _ if self.has_shut_down() => {}
            Message::Enable { period } => {
                self.goal = Goal::Enabled;
                self.timeline.restart(period, self.cell.planner.jitter);
            }
            Message::Finish | Message::Disable => self.goal = Goal::Disabled,
            Message::Setpoint(setpoint) => {
                let good = self.trusts(&setpoint);
                let time = Duration::from_secs_f64(setpoint.t).as_nanos() as i64;
                self.timeline.push(Knot { time, q: setpoint.q, v: None, good });
                self.run = if good { 0 } else { self.run + 1 };
                if self.run >= self.cell.guard.stop_after {
                    self.goal = Goal::QuickStop;
                }
                return Some((setpoint.seq, good));
            }
            _ => {}
        }
        None
    }

    fn trusts(&self, Setpoint { q, claims, .. }: &Setpoint) -> bool {
        let Some((thresholds, places)) = &self.thresholds else { return true };
        let fits = |value: f64, range: Range| {
            let ((low, high), room) = (band(range), ROOM_AT_ZERO * (range[1] - range[0]) + 1e-9);
            (low.min(range[0] - room)..=high.max(range[1] + room)).contains(&value)
        };
        thresholds.joints.iter().zip(places.at(q)).enumerate().all(|(j, (learned, place))| {
            fits(q[j], learned.angle)
                && place.into_iter().zip(learned.place).all(|(x, range)| fits(x, range))
                && claims.speed.is_none_or(|speed| fits(speed[j], learned.speed))
                && claims.effort.zip(learned.effort).is_none_or(|(effort, range)| fits(effort[j], range))
        })
    }

    pub fn tick(&mut self, send: &mut impl FnMut(Frame)) {
        let view = self.view();
        if !view.enabled {
            self.target = view.measured;
        } else if self.timeline.newest().is_some() {
            self.timeline.advance(self.cell.cycle);
            self.target = self
                .timeline
                .motion(i64::MAX, false)
                .map_or(self.target, |motion| motion.map(|motion| motion.q));
        }
        let targets = self.drives.targets(&self.target.map(Motion::rest), view.enabled);
        self.drives.command(Command { goal: self.goal, ..Command::default() }, &targets, send);
    }
}
