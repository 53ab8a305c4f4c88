//! A running supervisor's status, as `run` and the operator's commands print it.

use std::fmt;

use armwarden_detectors::{NetworkReport, Report};
use armwarden_runtime::standby::StandbyState;
use armwarden_runtime::{Entry, JointReport};
use armwarden_supervisor::Counters;
use itertools::Itertools;
use serde::Serialize;

use crate::output::table;

#[derive(Serialize)]
pub struct StatusReport(pub Report);

impl StatusReport {
    fn write_safeguards(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Report { safeguards: Some(safeguards), restraint_reason, counters, .. } = &self.0 else {
            return Ok(());
        };
        if let Some(reason) = restraint_reason {
            writeln!(f, "{}{reason}", if safeguards.protective_stop.is_some() { "" } else { "slowed: " })?;
        }
        match (safeguards.tracker.as_deref(), safeguards.person_distance_m) {
            (None, _) => {}
            (Some("lost"), _) => writeln!(f, "people: unknown, since the tracker is LOST")?,
            (_, None) => writeln!(f, "people: nobody is seen")?,
            (_, Some(metres)) => writeln!(f, "people: the nearest is {:.1} m from the arm", metres.max(0.0))?,
        }
        let lists = [
            ("inputs", &safeguards.inputs),
            ("outputs", &safeguards.outputs),
            ("switched zones", &safeguards.zones),
        ];
        for (label, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            writeln!(
                f,
                "{label}: {}",
                list.iter().map(|it| format!("{} is {}", it.name, it.state)).join("; ")
            )?;
        }
        safeguards.node_fault.iter().try_for_each(|fault| writeln!(f, "{fault}"))?;
        writeln!(f, "protective stops so far: {}", counters.protective_stops)
    }
}

impl fmt::Display for StatusReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let report = &self.0;
        writeln!(f, "{} is {}: {}", report.cell, report.mode, report.mode.meaning())?;
        if let Some(reason) = &report.reason {
            writeln!(f, "cause: {reason}")?;
        }
        if report.reduced {
            writeln!(f, "reduced mode: the tool and the elbow may move at 250 mm/s")?;
        }
        if report.speed_scale < 1.0 {
            writeln!(
                f,
                "speed: {:.0} %, with the operator's override at {} %",
                100.0 * report.speed_scale,
                report.speed_override
            )?;
        }
        self.write_safeguards(f)?;
        if let Some(trajectory) = &report.trajectory {
            writeln!(f, "trajectory: {trajectory}")?;
        }
        if let Some(clearance) = &report.clearance {
            writeln!(f, "clearance: {clearance}")?;
        }
        if let Some(tool) = &report.tool {
            writeln!(f, "tool: {tool}")?;
        }
        report.caveats.lines().try_for_each(|line| writeln!(f, "{line}"))?;
        report.problems.iter().try_for_each(|problem| writeln!(f, "PROBLEM: {problem}"))?;
        if report.unacknowledged.count > 0 {
            writeln!(f, "\n{} alarm(s) wait for `armwarden acknowledge`:", report.unacknowledged.count)?;
        }
        for Entry { t, text, .. } in &report.unacknowledged.latest {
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
            table(["joint", "drive", "position", "speed", "effort"], report.joints.iter().map(row))
        )?;
        for JointReport { name, status } in &report.joints {
            if let Some(fault) = &status.fault {
                writeln!(f, "the drive of {name}: {fault}")?;
            }
        }

        let Counters { cycles, missed_deadlines, setpoints, violations, late_setpoints, altered, .. } =
            report.counters;
        let Counters { alarms, shutdowns, denied_frames, .. } = report.counters;
        writeln!(f, "setpoints  {setpoints}: {violations} bad, {late_setpoints} late, {altered} altered")?;
        writeln!(f, "alarms     {alarms}, with {shutdowns} shutdown(s) and {denied_frames} frame(s) denied")?;
        writeln!(f, "cycles     {cycles}, with {missed_deadlines} missed; {}", report.host)?;
        writeln!(f, "  cost     {}\n  late by  {}", report.timing.cost, report.timing.lateness)?;
        let standby = match report.standby {
            StandbyState::Ready => "ready",
            StandbyState::Down => "DOWN",
            StandbyState::Off => "none",
        };
        writeln!(f, "standby    {standby}, with {} cycle(s) sent", report.counters.standby_cycles)?;
        for (side, bus) in [("planner", report.planner_bus), ("drives", report.drive_bus)] {
            let down = if bus.down { "; the bus is DOWN" } else { "" };
            let load = 100.0 * bus.bits_per_s / f64::from(report.bitrate);
            writeln!(
                f,
                "{side:<11}{load:.0} % load, {} frames in, {} out, {} unsent{down}",
                bus.received, bus.sent, bus.unsent
            )?;
        }
        if let Some(place) = &report.ring_break {
            writeln!(f, "           their ring is BROKEN {place}")?;
        }
        for monitor in &report.detectors.monitors {
            writeln!(f, "{:<11}{}, with {} alarm(s) so far", monitor.kind, monitor.state(), monitor.alarms)?;
        }
        let NetworkReport { coverage, overview } = &report.detectors.network;
        writeln!(f, "network    {coverage}")?;
        if coverage.is_watching() { writeln!(f, "           {overview}") } else { Ok(()) }
    }
}
