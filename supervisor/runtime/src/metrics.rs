//! A status as Prometheus metrics.

use std::fmt;

use armwarden_supervisor::{Counters, Measured, Mode};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::link::Traffic;
use super::report::{NamedState, Report};
use super::timing::Spread;
use super::{DetectorStatus, NetworkTotals};

const MODES: [Mode; 8] = [
    Mode::Idle,
    Mode::Approaching,
    Mode::Running,
    Mode::Holding,
    Mode::Braking,
    Mode::Stopping,
    Mode::Latched,
    Mode::Maintenance,
];

use super::standby::StandbyState;
type Labels = Vec<(&'static str, String)>;

/// The metrics of one scrape.
struct Sheet(Registry);

impl Sheet {
    fn counters(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
    }

    fn gauges(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, std::sync::atomic::AtomicU64>>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
        self.0.register(name, help, family);
    }

    fn gauge(&mut self, name: &str, help: &str, value: f64) {
        self.gauges(name, help, [(Labels::new(), value)]);
    }
}

fn label(key: &'static str, value: impl ToString) -> Labels {
    vec![(key, value.to_string())]
}

/// In Prometheus's text format, version 0.0.4.
pub fn encode(report: &Report<impl DetectorStatus>) -> Result<String, fmt::Error> {
    let mut sheet = Sheet(Registry::with_prefix("armwarden"));
    for part in [state, safeguards, totals, host, buses, network, joints] {
        part(&mut sheet, report);
    }
    let mut text = String::new();
    prometheus_text::encode(&mut text, &sheet.0).map(|()| text)
}

fn state(sheet: &mut Sheet, report: &Report<impl DetectorStatus>) {
    let Report { cell, fingerprint, mode, cause, .. } = report;
    let identity =
        [label("cell", cell), label("fingerprint", fingerprint), label("version", env!("CARGO_PKG_VERSION"))];
    sheet.gauges("info", "Names the cell and the program", [(identity.concat(), 1.0)]);
    sheet.gauge("uptime_seconds", "Time since the supervisor started", report.uptime_s);
    let modes = MODES.map(|each| (label("mode", each), f64::from(each == *mode)));
    sheet.gauges("mode", "1 for the mode that the supervisor is in", modes);
    let cause = cause.iter().map(|cause| (label("cause", cause), 1.0));
    sheet.gauges("shutdown_cause", "Why it is stopping or latched; absent otherwise", cause);
    sheet.gauge("violations_in_a_row", "The present run of bad setpoints", report.run.into());
    sheet.gauge(
        "unacknowledged_alarms",
        "Alarms that the operator has not acknowledged",
        report.unacknowledged.count as f64,
    );
}

fn safeguards(sheet: &mut Sheet, report: &Report<impl DetectorStatus>) {
    let reason = |name: &Option<String>| name.as_ref().map(|name| (label("reason", name), 1.0));
    sheet.gauge("speed_scale_ratio", "The share of its speed at which the arm is to go", report.speed_scale);
    sheet.gauges("restraint", "Why the arm is held or slowed; absent otherwise", reason(&report.restraint));
    let Some(it) = &report.safeguards else { return };
    sheet.gauges(
        "protective_stop",
        "Why the arm may not move; absent otherwise",
        reason(&it.protective_stop),
    );
    let stops = [(Labels::new(), report.counters.protective_stops)];
    sheet.counters("protective_stops", "Stops that an input or the tracker demanded", stops);
    let mut flags = |name, help, key, all: &[NamedState], states: &[&str]| {
        let flag = |it: &NamedState| (label(key, &it.name), f64::from(states.contains(&&*it.state)));
        sheet.gauges(name, help, all.iter().map(flag));
    };
    flags("input_high", "1 while the safety input is high", "input", &it.inputs, &["high"]);
    flags("input_faulty", "1 while it is stale or discrepant", "input", &it.inputs, &["stale", "discrepant"]);
    flags("output_high", "1 while the safety output is high", "output", &it.outputs, &["high"]);
    flags("zone_on", "1 while the switched zone holds", "zone", &it.zones, &["on"]);
    let seen = it.tracker.as_ref().map(|state| (Labels::new(), f64::from(state == "seen")));
    sheet.gauges("tracker_up", "0 while the tracker is silent, frozen or blind", seen);
    let distance = it.person_distance_m.map(|metres| (Labels::new(), metres));
    sheet.gauges(
        "person_distance_meters",
        "From the arm to the nearest person; absent if none is seen",
        distance,
    );
}

fn totals(sheet: &mut Sheet, report: &Report<impl DetectorStatus>) {
    let Counters { cycles, missed_deadlines, setpoints, violations, late_setpoints, altered, .. } =
        report.counters;
    let Counters { alarms, shutdowns, denied_frames, overruled_writes, .. } = report.counters;
    let totals = [
        ("cycles", "Cycles run", cycles),
        ("missed_deadlines", "Cycles skipped because the host was late", missed_deadlines),
        ("standby_cycles", "Cycles that the standby sent", report.counters.standby_cycles),
        ("setpoints", "Setpoints judged", setpoints),
        ("violations", "Setpoints found bad", violations),
        ("late_setpoints", "Cycles in motion for which no setpoint had come", late_setpoints),
        ("altered_setpoints", "Cycles in which the supervisor steered", altered),
        ("alarms", "Bad setpoints that raised an alarm", alarms),
        ("shutdowns", "Controlled shutdowns", shutdowns),
        ("denied_frames", "Frames from the planner's side that were refused", denied_frames),
        (
            "overruled_writes",
            "The planner's writes that were acknowledged and not passed on",
            overruled_writes,
        ),
        ("lost_events", "Events that did not reach the log", report.lost_events),
    ];
    totals.into_iter().for_each(|(name, help, total)| sheet.counters(name, help, [(Labels::new(), total)]));
}

fn host(sheet: &mut Sheet, Report { timing, host, standby, ring_break, .. }: &Report<impl DetectorStatus>) {
    let percentiles = |Spread { p50_ns, p99_ns, p999_ns, max_ns }| {
        let all = [("50", p50_ns), ("99", p99_ns), ("99.9", p999_ns), ("100", max_ns)];
        all.map(|(percentile, ns)| (label("percentile", percentile), ns as f64 / 1e9))
    };
    sheet.gauges(
        "cycle_cost_seconds",
        "From frames in to frames out, since the start",
        percentiles(timing.cost),
    );
    sheet.gauges(
        "cycle_lateness_seconds",
        "How late cycles began, since the start",
        percentiles(timing.lateness),
    );
    sheet.gauge(
        "standby_ready",
        "1 if a standby would take the arm over",
        (*standby == StandbyState::Ready).into(),
    );
    sheet.gauge("ring_broken", "1 if the drives' ring has a break", ring_break.is_some().into());
    sheet.gauge("real_time_priority", "1 if the control thread has it", host.priority.into());
    sheet.gauge("locked_memory", "1 if the control thread has it", host.locked_memory.into());
}

fn buses(sheet: &mut Sheet, report: &Report<impl DetectorStatus>) {
    fn each<T>(report: &Report<impl DetectorStatus>, value: impl Fn(Traffic) -> T) -> [(Labels, T); 2] {
        [("planner", report.planner_bus), ("drives", report.drive_bus)]
            .map(|(bus, it)| (label("bus", bus), value(it)))
    }
    sheet.counters("bus_received_frames", "Frames taken in", each(report, |bus| bus.received));
    sheet.counters("bus_sent_frames", "Frames sent", each(report, |bus| bus.sent));
    sheet.counters(
        "bus_unsent_frames",
        "Frames that found no room, or no bus",
        each(report, |bus| bus.unsent),
    );
    let load = each(report, |bus| bus.bits_per_s / f64::from(report.bitrate));
    sheet.gauges("bus_load_ratio", "The share of the bit rate in use, with the worst bit stuffing", load);
    sheet.gauges("bus_up", "0 while the bus is down", each(report, |bus| f64::from(!bus.down)));
}

fn network(sheet: &mut Sheet, report: &Report<impl DetectorStatus>) {
    let NetworkTotals { watched, blocked_hosts, flows, alarms } = report.detectors.network_totals();
    sheet.gauge("network_watched", "1 while packets are captured", watched.into());
    sheet.gauge("network_blocked_hosts", "Hosts that are cut off", blocked_hosts as f64);
    sheet.counters("network_flows", "Flows scored", [(Labels::new(), flows)]);
    sheet.counters("network_alarms", "Attacks found", [(Labels::new(), alarms)]);
}

fn joints(sheet: &mut Sheet, report: &Report<impl DetectorStatus>) {
    let all = || report.joints.iter().map(|joint| (label("joint", &joint.name), joint.status.measured));
    let measured =
        |value: fn(Measured) -> f64| all().filter_map(move |(name, now)| Some((name, value(now?))));
    sheet.gauges(
        "drive_reporting",
        "1 while the joint's drive reports",
        all().map(|(name, now)| (name, now.is_some().into())),
    );
    let states = all().filter_map(|(name, now)| Some(([name, label("state", now?.state)].concat(), 1.0)));
    sheet.gauges("drive_state", "The drive's CiA 402 state", states);
    sheet.gauges("joint_position", "Measured, in rad or m", measured(|now| now.position));
    sheet.gauges("joint_speed", "Measured, in rad/s or m/s", measured(|now| now.speed));
    sheet.gauges("joint_effort", "Measured, in N m or N", measured(|now| now.effort));
}
