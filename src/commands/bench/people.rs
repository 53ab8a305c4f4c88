//! What `bench` adds for a cell with a tracker: someone near the arm, and the covering of a scan.

use std::f32::consts::TAU;
use std::fmt;

use anyhow::Result;
use armwarden_dynamics::geometry::People;
use armwarden_runtime::thread_cpu_time;
use armwarden_scenarios::{Action, Input, Script, Sensor};
use armwarden_supervisor::Status;
use armwarden_supervisor::tracker::{ReportFilter, Seen};
use hdrhistogram::Histogram;
use serde::Serialize;

use super::{histogram, micros};

const SCAN_POINTS: u16 = 1000;
const SCANS: u16 = 200;

/// The cycles in which someone was in sight.
#[derive(Serialize)]
pub struct Report {
    capsules: usize,
    /// The shares of them in which the arm was sent on, and in which it was so at a speed that people limited.
    moving: f64,
    slowed: f64,
    /// The cost of the latter alone.
    slowed_p50_ns: u64,
    slowed_p999_ns: u64,
    /// That of covering a scan by capsules, which no cycle includes.
    scan_points: u16,
    cover_p50_ns: u64,
    cover_max_ns: u64,
}

/// Sorts those cycles by what the arm did.
pub struct Tally {
    moving: u64,
    slowed: Histogram<u64>,
    /// Where the joints were last sent.
    sent: Vec<f64>,
}

/// The script of a `job`, with someone walking about on the floor: as trajectories under a scanner, and as targets
/// under cameras. A timed stream cannot be slowed.
pub fn work(job: &Script) -> Result<Vec<Script>> {
    let floor = Script::load("shared-floor")?;
    let script = |(input, sensor)| {
        let mut script = job.clone();
        (script.input, script.tracker, script.network) = (Some(input), Some(sensor), floor.network);
        script.inject.clone_from(&floor.inject);
        script
    };
    Ok([(Input::Trajectories, Sensor::Scanner), (Input::Targets, Sensor::Cameras)].map(script).into())
}

pub fn brings_someone(action: &Action) -> bool {
    matches!(action, Action::WalkIn { .. } | Action::Wander { .. } | Action::Walk(_))
}

/// Repeat the capsules until there is no room for more. That changes no decision, and each is as near as the person.
pub fn fill(people: &mut People) {
    people.capsules = people.capsules.iter().copied().cycle().take(People::MAX_CAPSULES).collect();
}

impl Tally {
    pub fn new() -> Result<Self> {
        Ok(Self { moving: 0, slowed: histogram()?, sent: Vec::new() })
    }

    /// Count a cycle that took `ns`, if someone was in sight. Says whether they were.
    pub fn count(&mut self, status: &Status, ns: u64) -> bool {
        let sent: Vec<_> = status.joints.iter().map(|joint| joint.sent).collect();
        let is_watched = status.safeguards.distance.is_some();
        if is_watched && sent != self.sent {
            self.moving += 1;
            if status.safeguards.separation_scale.is_some() {
                self.slowed.saturating_record(ns);
            }
        }
        self.sent = sent;
        is_watched
    }

    /// `cycles` were counted in all.
    pub fn report(&self, cycles: u64) -> Result<Report> {
        let (share, covers) = (|count: u64| count as f64 / cycles.max(1) as f64, cover_costs()?);
        Ok(Report {
            capsules: People::MAX_CAPSULES,
            moving: share(self.moving),
            slowed: share(self.slowed.len()),
            slowed_p50_ns: self.slowed.value_at_quantile(0.5),
            slowed_p999_ns: self.slowed.value_at_quantile(0.999),
            scan_points: SCAN_POINTS,
            cover_p50_ns: covers.value_at_quantile(0.5),
            cover_max_ns: covers.max(),
        })
    }
}

/// Of scans in which every beam meets something, 2 to 6 m away. Each takes all the capsules that there are.
fn cover_costs() -> Result<Histogram<u64>> {
    let (mut filter, mut costs) = (ReportFilter::default(), histogram()?);
    for number in 0..SCANS {
        let point = |beam: u16| {
            let angle = TAU * f32::from(beam) / f32::from(SCAN_POINTS);
            let range = 4.0 + 2.0 * (17.0 * angle + f32::from(number)).sin();
            [range * angle.cos(), range * angle.sin()]
        };
        let scan = Seen::Scan((0..SCAN_POINTS).map(point).collect());
        let start = thread_cpu_time();
        filter.take(number.into(), &scan)?;
        costs.saturating_record((thread_cpu_time() - start).as_nanos() as u64);
    }
    Ok(costs)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "In each, someone was in sight as {} capsules. The arm moved in {:.0} % of them.",
            self.capsules,
            100.0 * self.moving
        )?;
        writeln!(
            f,
            "In {:.0} % it moved and was slowed for them: {:.1} µs at the median, and {:.1} µs at 99.9 %.",
            100.0 * self.slowed,
            micros(self.slowed_p50_ns),
            micros(self.slowed_p999_ns)
        )?;
        writeln!(
            f,
            "Covering a scan of {} points, off the control thread: {:.1} µs at the median, and {:.1} µs at worst.",
            self.scan_points,
            micros(self.cover_p50_ns),
            micros(self.cover_max_ns)
        )
    }
}
