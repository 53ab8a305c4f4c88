//! A running supervisor's status, as the operator is shown it.

use std::fmt;

use armwarden_config::Cell;
use armwarden_monitors::cell::Glance;
use armwarden_supervisor::{Counters, JointStatus, Mode};
use serde::{Deserialize, Serialize};

use super::RealTime;
use super::control::Snapshot;
use super::journal::{Alarms, Entry};
use super::link::Traffic;
use super::timing::Timing;
use super::watch::NetworkReport;
use crate::output::table;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub cell: String,
    pub fingerprint: String,
    pub uptime_s: f64,
    pub mode: Mode,
    /// Why it is stopping or latched: a short name, and then in words.
    pub cause: Option<String>,
    pub reason: Option<String>,
    pub reduced: bool,
    /// The narrowest gap around the arm, in m and in words, if the cell guards its body.
    pub clearance_m: Option<f64>,
    pub clearance: Option<String>,
    /// The estimated force on the tool, in N along the world's axes; and that and its load in words.
    pub tool_force: Option<[f64; 3]>,
    pub tool: Option<String>,
    /// Violations in a row.
    pub run: u32,
    #[serde(flatten)]
    pub counters: Counters,
    pub unacknowledged: Alarms,
    pub lost_events: u64,
    pub host: RealTime,
    pub timing: Timing,
    /// Of both buses, in bit/s.
    pub bitrate: u32,
    pub planner_bus: Traffic,
    pub drive_bus: Traffic,
    pub network: NetworkReport,
    pub monitors: Vec<Glance>,
    pub joints: Vec<JointReport>,
}

#[derive(Serialize, Deserialize)]
pub struct JointReport {
    pub name: String,
    #[serde(flatten)]
    pub status: JointStatus,
}

impl Report {
    pub fn new(cell: &Cell, snapshot: &Snapshot, unacknowledged: Alarms, mut network: NetworkReport) -> Self {
        let Snapshot { uptime, status, host, planner_bus, drive_bus, lost_events, .. } = snapshot.clone();
        let nearest = status.nearest(cell);
        let (tool_force, tool) = (status.tool_force(cell), status.describe_tool(cell));
        let joints = cell.joints.iter().zip(status.joints);
        Self {
            cell: cell.name.clone(),
            fingerprint: cell.fingerprint(),
            uptime_s: uptime.as_secs_f64(),
            mode: status.mode,
            cause: status.cause.map(|cause| cause.name().into()),
            reason: status.cause.map(|cause| cause.describe(cell)),
            reduced: status.reduced,
            clearance_m: nearest.map(|gap| gap.metres),
            clearance: nearest.map(|gap| cell.describe_clearance(gap)),
            tool_force,
            tool,
            run: status.run,
            counters: status.counters,
            unacknowledged,
            lost_events,
            host,
            timing: snapshot.timing,
            bitrate: cell.drives.bitrate,
            planner_bus,
            drive_bus,
            monitors: std::mem::take(&mut network.monitors),
            network,
            joints: joints.map(|(joint, status)| JointReport { name: joint.name.clone(), status }).collect(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} is {}: {}", self.cell, self.mode, self.mode.meaning())?;
        self.reason.iter().try_for_each(|reason| writeln!(f, "cause: {reason}"))?;
        if self.reduced {
            writeln!(f, "reduced mode: the tool and the elbow may move at 250 mm/s")?;
        }
        self.clearance.iter().try_for_each(|gap| writeln!(f, "clearance: {gap}"))?;
        self.tool.iter().try_for_each(|tool| writeln!(f, "tool: {tool}"))?;
        if self.unacknowledged.count > 0 {
            writeln!(f, "\n{} alarm(s) wait for `armwarden acknowledge`:", self.unacknowledged.count)?;
        }
        for Entry { t, text, .. } in &self.unacknowledged.latest {
            writeln!(f, "{t:8.3} s  {text}")?;
        }

        let row = |JointReport { name, status }: &JointReport| match status.measured {
            Some(now) => [
                name.clone(),
                now.state.to_string(),
                format!("{:.4}", now.position),
                format!("{:.3}", now.speed),
                format!("{:.0}", now.effort),
            ],
            None => [name.as_str(), "not reporting", "-", "-", "-"].map(String::from),
        };
        writeln!(
            f,
            "\n{}",
            table(["joint", "drive", "position", "speed", "effort"], self.joints.iter().map(row))
        )?;
        for JointReport { name, status } in &self.joints {
            status.fault.iter().try_for_each(|fault| writeln!(f, "the drive of {name}: {fault}"))?;
        }

        let Counters { cycles, missed_deadlines, setpoints, violations, late_setpoints, altered, .. } =
            self.counters;
        let Counters { alarms, shutdowns, denied_frames, .. } = self.counters;
        writeln!(f, "setpoints  {setpoints}: {violations} bad, {late_setpoints} late, {altered} altered")?;
        writeln!(f, "alarms     {alarms}, with {shutdowns} shutdown(s) and {denied_frames} frame(s) denied")?;
        writeln!(f, "cycles     {cycles}, with {missed_deadlines} missed; {}", self.host)?;
        writeln!(f, "  cost     {}\n  late by  {}", self.timing.cost, self.timing.lateness)?;
        for (side, bus) in [("planner", self.planner_bus), ("drives", self.drive_bus)] {
            let down = if bus.down { "; the bus is DOWN" } else { "" };
            let load = 100.0 * bus.bits_per_s / f64::from(self.bitrate);
            writeln!(
                f,
                "{side:<11}{load:.0} % load, {} frames in, {} out, {} unsent{down}",
                bus.received, bus.sent, bus.unsent
            )?;
        }
        for glance in &self.monitors {
            writeln!(f, "{:<11}{}, with {} alarm(s) so far", glance.kind, glance.state(), glance.alarms)?;
        }
        let NetworkReport { coverage, overview, .. } = &self.network;
        writeln!(f, "network    {coverage}")?;
        if coverage.is_watching() { writeln!(f, "           {overview}") } else { Ok(()) }
    }
}
