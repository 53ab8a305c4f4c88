//! The defaults and the valid ranges of the settings that concern the whole cell.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use crate::cell::{DriveSettings, GuardSettings, NetworkSettings, PlannerSettings};
use crate::key::{Fault, Key};
use crate::schema::{CellFile, DrivesTable, GuardTable, NetworkTable, PlannerTable};

/// The most objects that `allow-writes` may list.
pub const MAX_ALLOWED_WRITES: usize = 32;

const MAX_BUFFER_CYCLES: f64 = 8.0;
const MAX_TIMEOUT_MS: f64 = 10_000.0;

/// Everything but the arm and its joints.
pub(crate) struct Settings {
    pub cycle: Duration,
    /// How long braking takes to build up in a joint that has no jerk limit.
    pub ramp_time: Duration,
    pub guard: GuardSettings,
    pub planner: PlannerSettings,
    pub drives: DriveSettings,
    pub network: NetworkSettings,
}

impl Settings {
    pub fn new(file: &CellFile) -> Result<Self, Fault> {
        let cycle_ms = file.cycle_ms.unwrap_or(4.0);
        let ramp_time_ms = file.guard.ramp_time_ms.unwrap_or(100.0);
        let settings = Self {
            cycle: Key::top("cycle-ms").millis(cycle_ms, 0.5..=100.0)?,
            ramp_time: Key::top("guard").key("ramp-time-ms").millis(ramp_time_ms, 1.0..=2000.0)?,
            guard: guard(&file.guard)?,
            planner: planner(&file.planner, cycle_ms)?,
            drives: drives(&file.drives, cycle_ms)?,
            network: network(&file.network)?,
        };
        if settings.planner.bus == settings.drives.bus {
            let table = if file.drives.bus.is_some() { "drives" } else { "planner" };
            return Err(Key::top(table).key("bus").fault(
                "the planner and the drives share a bus, which bypasses the guard; give each its own",
            ));
        }
        Ok(settings)
    }
}

fn guard(table: &GuardTable) -> Result<GuardSettings, Fault> {
    let at = Key::top("guard");
    let count = |key, value: Option<i64>, default, most: u32| {
        at.key(key).within(value.unwrap_or(default), 1..=most.into()).map(|count| count as u32)
    };
    let stop_after = count("stop-after", table.stop_after, 5, 16)?;
    let window = count("window", table.window, 50, 128)?;
    Ok(GuardSettings {
        alarm_after: count("alarm-after", table.alarm_after, 3, stop_after)
            .map_err(|fault| fault.because("the alarm cannot come later than `stop-after`"))?,
        stop_after,
        window,
        window_violations: count("window-violations", table.window_violations, 28, window)
            .map_err(|fault| fault.because("they must fit in the `window`"))?,
        hold_deviation: at.key("hold-deviation").within(table.hold_deviation.unwrap_or(0.02), 0.0..=1.0)?,
        effort_margin: at.key("effort-margin").within(table.effort_margin.unwrap_or(0.1), 0.0..=0.9)?,
        ringing: at.key("ringing").within(table.ringing.unwrap_or(0.4), 0.01..=1.0)?,
        damping: at.key("damping").within(table.damping.unwrap_or(0.015), 0.001..=0.5)?,
    })
}

fn planner(table: &PlannerTable, cycle_ms: f64) -> Result<PlannerSettings, Fault> {
    let at = Key::top("planner");
    let buffer_ms = table.buffer_ms.unwrap_or(1.5 * cycle_ms);
    let buffer = at.key("buffer-ms").millis(buffer_ms, 0.0..=MAX_BUFFER_CYCLES * cycle_ms)?;
    let silence_ms = table.silence_ms.unwrap_or(timeout_ms(cycle_ms));
    let silence = at.key("silence-ms").millis(silence_ms, buffer_ms + 2.0 * cycle_ms..=MAX_TIMEOUT_MS);
    Ok(PlannerSettings {
        bus: at.key("bus").name(table.bus.as_deref().unwrap_or("can0"))?,
        synchronised: table.synchronised.unwrap_or(true),
        buffer,
        jitter: at.key("jitter-ms").millis(table.jitter_ms.unwrap_or(50.0), 0.0..=500.0)?,
        silence: silence.map_err(|fault| fault.because("it must outlast the buffer by two cycles"))?,
        allow_writes: objects(&at.key("allow-writes"), &table.allow_writes)?,
    })
}

fn drives(table: &DrivesTable, cycle_ms: f64) -> Result<DriveSettings, Fault> {
    let at = Key::top("drives");
    let timeout = |key, value: Option<f64>, default| {
        let time = at.key(key).millis(value.unwrap_or(default), 3.0 * cycle_ms..=MAX_TIMEOUT_MS);
        time.map_err(|fault| fault.because("it must last three cycles"))
    };
    Ok(DriveSettings {
        bus: at.key("bus").name(table.bus.as_deref().unwrap_or("can1"))?,
        bitrate: at.key("bitrate").within(table.bitrate.unwrap_or(1_000_000), 10_000..=1_000_000)? as u32,
        supervisor_node: node(&at.key("supervisor-node"), table.supervisor_node.unwrap_or(127))?,
        watchdog: timeout("watchdog-ms", table.watchdog_ms, 2.0 * timeout_ms(cycle_ms))?,
        feedback_timeout: timeout("feedback-timeout-ms", table.feedback_timeout_ms, timeout_ms(cycle_ms))?,
        torque: table.torque.unwrap_or(true),
    })
}

fn network(table: &NetworkTable) -> Result<NetworkSettings, Fault> {
    let at = Key::top("network");
    let hosts = |(place, entry): (usize, &String)| {
        let entry = entry.trim();
        entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
            let remedy = "write one such as \"10.20.0.20\", or a range such as \"10.20.0.0/28\"";
            at.key("protect").key(place).fault(format!("{entry:?} is not an IP address; {remedy}"))
        })
    };
    let interfaces = table.interfaces.iter().map(|name| at.key("interfaces").name(name.trim()));
    Ok(NetworkSettings {
        watch: table.watch.unwrap_or(true),
        interfaces: interfaces.collect::<Result<_, _>>()?,
        block: table.block.unwrap_or(true),
        protect: table.protect.iter().enumerate().map(hosts).collect::<Result<_, _>>()?,
    })
}

/// Long enough for a busy host's hiccup at any cycle.
fn timeout_ms(cycle_ms: f64) -> f64 {
    f64::max(100.0, 5.0 * cycle_ms)
}

/// A CANopen node id (CiA 301).
pub(crate) fn node(at: &Key, id: i64) -> Result<u8, Fault> {
    Ok(at.within(id, 1..=127)? as u8)
}

/// The listed objects, sorted and without repeats.
fn objects(at: &Key, entries: &[String]) -> Result<Vec<(u16, u8)>, Fault> {
    if entries.len() > MAX_ALLOWED_WRITES {
        let count = entries.len();
        return Err(
            at.fault(format!("`allow-writes` lists {count} objects, and the most is {MAX_ALLOWED_WRITES}"))
        );
    }
    let parse = |(place, entry): (usize, &String)| {
        object(entry).ok_or_else(|| {
            let remedy = "write its index and sub-index in hexadecimal, such as \"6081:0\"";
            at.key(place).fault(format!("{entry:?} is not an object; {remedy}"))
        })
    };
    let mut objects = entries.iter().enumerate().map(parse).collect::<Result<Vec<_>, _>>()?;
    objects.sort_unstable();
    objects.dedup();
    Ok(objects)
}

fn object(entry: &str) -> Option<(u16, u8)> {
    let hex = |digits: &str| u16::from_str_radix(digits.trim().trim_start_matches("0x"), 16).ok();
    let entry = entry.to_lowercase();
    let (index, sub) = entry.split_once(':')?;
    Some((hex(index)?, hex(sub)?.try_into().ok()?))
}
