//! What the drives would be sent for a log's commands, taken as one kind of input.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_supervisor::network::{Message, PERIODS, Setpoint};
use armwarden_supervisor::plausibility::Claims;
use armwarden_supervisor::trajectory::{Action, Feeder, Phase, Waypoint};
use armwarden_supervisor::{DryRun, Verdict};
use armwarden_tables::{Sample, TableWriter, cannot_write};

use super::Input;
use super::report::{Played, Report};

/// After its last command, the arm has rested once it has stood for these seconds, which outlasts an extrapolation.
const REST: f64 = 0.4;
/// It is given no more than these seconds for that.
const LONGEST_END: f64 = 60.0;
/// No more cycles than this are run between two commands. By then the arm rests.
const LONGEST_GAP: u32 = 100_000;

/// The commands so far, played on an arm that began at rest on the first.
pub struct Playing<'a> {
    cell: &'a Cell,
    input: Input,
    run: DryRun<'a>,
    is_on_the_bus: bool,
    /// The log's time at the start and now, in s.
    start: f64,
    now: f64,
    seq: u64,
    has_shut_down: bool,
    /// A trajectory's waypoints, and the line of each.
    waypoints: Vec<Waypoint>,
    lines: Vec<u64>,
    /// The time and the pose of each cycle, if they are to be kept.
    sent: Option<Sent>,
}

pub type Sent = Vec<(f64, Joints)>;

impl<'a> Playing<'a> {
    /// For commands that begin at time `t` and pose `q`, and usually are a `step` apart. None for setpoints at a rate that
    /// no port takes.
    pub fn new(cell: &'a Cell, input: Input, (t, q): (f64, Joints), step: f64, keeps: bool) -> Option<Self> {
        let is_on_the_bus = input == Input::Setpoints && (step / cell.cycle.as_secs_f64() - 1.0).abs() < 0.01;
        let period = match input {
            Input::Setpoints => Duration::try_from_secs_f64((step * 1e6).round() / 1e6).ok()?,
            Input::Trajectory | Input::Targets => *PERIODS.end(),
        };
        let run = DryRun::new(cell, &q, (!is_on_the_bus).then_some(period)).ok()?;
        let (seq, has_shut_down, waypoints, lines) = Default::default();
        let sent = keeps.then(Vec::new);
        Some(Self {
            cell,
            input,
            run,
            is_on_the_bus,
            start: t,
            now: t,
            seq,
            has_shut_down,
            waypoints,
            lines,
            sent,
        })
    }

    /// Take in the command `q` of a `sample` that is due at `t`, and give any verdict on it.
    pub fn take(&mut self, t: f64, q: Joints, sample: &Sample, claims: Claims) -> Result<Option<Verdict>> {
        let verdict = match self.input {
            Input::Trajectory => {
                let waypoint = Waypoint {
                    t: t - self.start,
                    q,
                    v: claims.speed,
                    a: claims.speed.and(sample.acceleration),
                };
                waypoint
                    .can_follow(&self.waypoints)
                    .map_err(|problem| anyhow!("line {}: {problem}", sample.line))?;
                self.waypoints.push(waypoint);
                self.lines.push(sample.line);
                None
            }
            _ if self.has_shut_down => None,
            _ if self.is_on_the_bus => {
                let verdict = self.run.take_positions(q);
                self.now = t - self.cell.cycle.as_secs_f64();
                self.cycle();
                Some(verdict)
            }
            _ => {
                let cycles = ((t - self.now) / self.cell.cycle.as_secs_f64() - 1e-6).ceil();
                (0..(cycles as u32).min(LONGEST_GAP)).for_each(|_| _ = self.cycle());
                (self.now, self.seq) = (self.now.max(t), self.seq + 1);
                // One that is refused counts as lost, as it does on the port.
                self.run.take(&Message::Setpoint(Setpoint { seq: self.seq, t, q, claims })).ok().flatten()
            }
        };
        self.has_shut_down |= verdict.is_some_and(|verdict| verdict.shutdown.is_some());
        Ok(verdict)
    }

    pub fn has_shut_down(&self) -> bool {
        self.has_shut_down
    }

    /// Tells whether the arm stands still.
    fn cycle(&mut self) -> bool {
        let before = self.run.view().sent;
        self.run.cycle(!self.has_shut_down);
        self.now += self.cell.cycle.as_secs_f64();
        let (t, q) = (self.now - self.run.delay(), self.run.view().sent);
        self.sent.iter_mut().filter(|_| t >= self.start - 1e-9).for_each(|sent| sent.push((t, q)));
        before.iter().zip(q).all(|(before, q)| (q - before).abs() < 1e-9)
    }

    /// Go on until the arm rests, and give what was kept.
    pub fn finish(mut self, report: &mut Report) -> Sent {
        if self.input == Input::Trajectory {
            self.play_trajectory(report);
        } else {
            let (ends, mut moved_at) = (self.now + LONGEST_END, self.now + self.run.delay());
            while self.now < ends.min(moved_at + REST) {
                moved_at = if self.cycle() { moved_at } else { self.now };
            }
        }
        let mut sent = self.sent.unwrap_or_default();
        let stands = |[(_, before), (_, last)]: &[(f64, Joints); 2]| {
            before.iter().zip(last).all(|(a, b)| (a - b).abs() < 1e-9)
        };
        while sent.last_chunk().is_some_and(stands) {
            sent.pop();
        }
        sent
    }

    fn play_trajectory(&mut self, report: &mut Report) {
        let mut feeder = Feeder::default();
        feeder.submit(0, self.waypoints.as_slice().into());
        self.sent.iter_mut().for_each(|sent| sent.push((self.start, self.run.view().sent)));
        loop {
            feeder.see(self.run.view());
            while let Some(action) = feeder.poll() {
                match action {
                    Action::Send(message) => _ = self.run.take(&message),
                    Action::Check(check) => feeder.checked(check.run(self.run.rules())),
                    Action::Accepted(..) => {}
                    Action::Rejected(_, rejection) => {
                        let index =
                            self.waypoints.partition_point(|it| it.t < rejection.t).min(self.lines.len() - 1);
                        return report.list(
                            self.cell,
                            rejection.violation,
                            self.start + rejection.t,
                            self.lines[index],
                        );
                    }
                    Action::Ended(..) | Action::Refused(..) => {
                        let is_whole = matches!(action, Action::Ended(_, Phase::Done));
                        let planned_s = self.waypoints.last().map_or(0.0, |last| last.t);
                        report.played = Some(Played { planned_s, seconds: self.now - self.start, is_whole });
                        return;
                    }
                }
            }
            self.cycle();
        }
    }
}

pub fn write(path: &Path, cell: &Cell, sent: &Sent) -> Result<()> {
    let write = || {
        let titles = cell.joints.iter().map(|joint| format!("q:{}", joint.name));
        let mut table = TableWriter::new(File::create(path)?, ["t".into()].into_iter().chain(titles))?;
        let row = |(t, q): &(f64, Joints)| [&[super::report::shown(*t)], &q[..cell.joints.len()]].concat();
        sent.iter().try_for_each(|cycle| table.write_row(&row(cycle)))?;
        table.finish()
    };
    write().with_context(|| cannot_write(path))
}
