//! The defaults and the valid ranges of the settings that concern the whole cell.

use std::net::IpAddr;
use std::time::Duration;

use armwarden_canbridge::family::{Access, DriveMode};
use armwarden_supervisor::settings::PlannerInput;
use ipnet::IpNet;

use crate::drives::{allowed_writes, drive_mode, layout, pinned};
use crate::key::{Fault, Key};
use crate::schema::{CellFile, DrivesTable, GuardTable, NetworkTable, OnExit, PlannerTable};
use crate::{DriveSettings, GuardSettings, NetworkSettings, PlannerSettings};

const MAX_BUFFER_CYCLES: f64 = 8.0;
/// Every margin grows with the watchdog's time, since the arm may run on for that long when the host dies.
const WATCHDOG_CYCLES: f64 = 5.0;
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
        check_family(file, &settings)?;
        if settings.planner.bus == settings.drives.bus {
            let table = if file.drives.bus.is_some() { "drives" } else { "planner" };
            return Err(Key::top(table).key("bus").fault(
                "the planner and the drives share a bus, which bypasses the guard; give each its own",
            ));
        }
        Ok(settings)
    }
}

/// Each key that only some modes have is refused in the others, where it would do nothing.
fn check_family(file: &CellFile, settings: &Settings) -> Result<(), Fault> {
    let (planner, drives, mode) = (&file.planner, &file.drives, settings.drives.mode);
    let is_mit = mode == DriveMode::Mit;
    let misplaced = [
        ("drives", "fd", drives.fd && !is_mit),
        ("drives", "on-exit", drives.on_exit.is_some() && !is_mit),
        ("drives", "pinned", !drives.pinned.is_empty() && is_mit),
        ("drives", "feed-forward", drives.feed_forward && !matches!(mode, DriveMode::Csp | DriveMode::Csv)),
        ("planner", "gains", planner.gains.is_some() && !is_mit),
        ("planner", "approach-speed", planner.approach_speed.is_some() && !mode.has_positions()),
        ("planner", "input", planner.input == PlannerInput::Targets && !mode.has_positions()),
        ("planner", "allow-writes", !planner.allow_writes.is_empty() && is_mit),
        ("planner", "pdo", !planner.pdo.is_empty() && is_mit),
    ];
    if let Some((table, key, _)) = misplaced.into_iter().find(|row| row.2) {
        return Err(Key::top(table).key(key).fault(format!("`{key}` has no meaning in {mode}; remove it")));
    }
    if is_mit && drives.on_exit.is_none() {
        return Err(Key::top("drives").key("mode").fault(
            "these drives have no brakes, so say what they do when the supervisor ends or dies: `on-exit = \"hold\"` \
             keeps their last spring, and `on-exit = \"time-out\"` lets the arm fall",
        ));
    }
    if !settings.drives.times_out && settings.planner.gains[0] == 0.0 {
        let problem =
            "`on-exit = \"hold\"` needs a spring to keep, so the least of the `gains` must be above 0";
        return Err(Key::top("planner").key("gains").fault(problem));
    }
    Ok(())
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
    let [least, most] = at.key("gains").numbers(Some(table.gains.as_deref().unwrap_or(&[0.25, 4.0])))?;
    Ok(PlannerSettings {
        bus: at.key("bus").name(table.bus.as_deref().unwrap_or("can0"))?,
        input: table.input,
        tolerance: at.key("tolerance").within(table.tolerance.unwrap_or(0.0), 0.0..=0.1)?,
        trajectories: table.trajectories,
        synchronised: table.synchronised.unwrap_or(true),
        buffer,
        jitter: at.key("jitter-ms").millis(table.jitter_ms.unwrap_or(50.0), 0.0..=500.0)?,
        silence: silence.map_err(|fault| fault.because("it must outlast the buffer by two cycles"))?,
        approach_speed: at.key("approach-speed").optional(table.approach_speed, 0.001..=1.0)?,
        gains: [at.key("gains").within(least, 0.0..=1.0)?, at.key("gains").within(most, 1.0..=100.0)?],
        access: Access {
            allow_writes: allowed_writes(&at.key("allow-writes"), &table.allow_writes)?,
            layout: layout(&at.key("pdo"), &table.pdo)?,
        },
    })
}

fn drives(table: &DrivesTable, cycle_ms: f64) -> Result<DriveSettings, Fault> {
    let at = Key::top("drives");
    let timeout = |key, value: Option<f64>, default| {
        let time = at.key(key).millis(value.unwrap_or(default), 3.0 * cycle_ms..=MAX_TIMEOUT_MS);
        time.map_err(|fault| fault.because("it must last three cycles"))
    };
    let mode = table.mode.as_deref().map_or(Ok(DriveMode::Csp), drive_mode);
    let mode = mode.map_err(|why| at.key("mode").fault(why))?;
    Ok(DriveSettings {
        bus: at.key("bus").name(table.bus.as_deref().unwrap_or("can1"))?,
        ring: table.ring.as_deref().map(|bus| at.key("ring").name(bus)).transpose()?,
        standby: table.standby.unwrap_or(true),
        bitrate: at.key("bitrate").within(table.bitrate.unwrap_or(1_000_000), 10_000..=1_000_000)? as u32,
        supervisor_node: node(&at.key("supervisor-node"), table.supervisor_node.unwrap_or(127))?,
        watchdog: timeout("watchdog-ms", table.watchdog_ms, WATCHDOG_CYCLES * cycle_ms)?,
        feedback_timeout: timeout("feedback-timeout-ms", table.feedback_timeout_ms, timeout_ms(cycle_ms))?,
        torque: table.torque.unwrap_or(true),
        mode,
        feed_forward: table.feed_forward,
        fd: table.fd,
        times_out: table.on_exit != Some(OnExit::Hold),
        pinned: pinned(&at.key("pinned"), &table.pinned, mode)?,
        profiles: Vec::new(),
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
