//! `check`: is this cell sound, does it fit its bus, and can this host run it?

mod page;
mod safeguards;

use std::fmt;

use anyhow::Result;
use armwarden_canbridge::bus::{self, BusAddress};
use armwarden_canbridge::family::DriveMode;
use armwarden_config::{Cell, Provenance};
use armwarden_detectors::{Coverage, Models, Scope};
use armwarden_dynamics::{Motion, Stop};
use armwarden_runtime::planner::{Certificates, Endpoint, PlannerAddress};
use armwarden_runtime::tracker::TrackerAddress;
use armwarden_runtime::{Caveats, RealTime, bus_address};
use armwarden_supervisor::Rules;
use itertools::Itertools;
use serde::Serialize;

use self::safeguards::Safeguards;
use crate::incident::ReportOption;
use crate::output::{Finding, Format, table};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    #[command(flatten)]
    report: ReportOption,
}

#[derive(Serialize)]
struct Report {
    name: String,
    fingerprint: String,
    cycle_s: f64,
    /// The drives' mode, and what they do without the supervisor.
    drives: String,
    /// Which of their settings were measured.
    settings: Vec<Provenance>,
    synchronised: bool,
    thresholds: String,
    model: String,
    /// The lowest natural frequency, if the arm is elastic.
    first_mode_hz: Option<f64>,
    /// Where a network planner connects.
    network: Option<String>,
    /// The hosts that the supervisor's certificate is for, and until when.
    certificate: Option<String>,
    /// How the host's network would be watched.
    watch: Coverage,
    /// The worst case on the drives' bus, as a share of its bit rate.
    bus_load: f64,
    stops: Vec<JointStop>,
    /// Empty unless the cell guards its body.
    bodies: Vec<Body>,
    /// The least clearance at the home pose, in words.
    clearance: Option<String>,
    safeguards: Option<Safeguards>,
    vector_width: String,
    host: RealTime,
    notes: Vec<String>,
    #[serde(flatten)]
    caveats: Caveats,
    problems: Vec<String>,
}

/// What the guard takes one moving body for.
#[derive(Serialize)]
struct Body {
    link: String,
    joint: String,
    /// Its shapes, each of which has a bounding sphere, and their convex pieces.
    #[serde(rename = "balls")]
    shapes: usize,
    pieces: usize,
    /// The most that those stand out from the shapes' convex hulls, and that tracking errors add to that.
    excess_m: f64,
    margin_m: f64,
}

/// One joint's stop from the job's full speed, from the first braking setpoint on.
#[derive(Serialize)]
struct JointStop {
    joint: String,
    unit: &'static str,
    speed: f64,
    time_s: f64,
    distance: f64,
    /// How far that takes the tool, with the other joints at their home positions.
    tool_distance_m: f64,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    Models::of(&args.cell, &cell)?;
    let mut notes = cell.notes();
    let mut problems = cell.problems();
    let planner = PlannerAddress::of(&cell)?;
    let drives = PlannerAddress::Bus(bus_address("drives", &cell.drives.bus)?);
    for (side, address) in [("planner", &planner), ("drives", &drives)] {
        // Only interfaces are tried: a server that `check` opened or joined would disturb a running cell.
        if let PlannerAddress::Bus(address @ BusAddress::Interface(_)) = address {
            notes.extend(bus::open(address).err().map(|error| format!("[{side}] bus: {error}")));
        }
    }
    let mut certificate = None;
    if let PlannerAddress::Network(endpoint @ Endpoint { tls: true, .. }) = &planner {
        match Certificates::of(&args.cell).and_then(|certificates| certificates.for_server(endpoint)) {
            Ok(tls) => {
                certificate = Some(tls.summary);
                notes.extend(tls.warnings);
            }
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    // A preset has no certificates, and is only there to be simulated.
    if let Some(address) = TrackerAddress::of(&cell)?.filter(|_| Cell::folder(&args.cell).is_some()) {
        match Certificates::of_tracker(&args.cell).and_then(|it| it.for_server(address.endpoint())) {
            Ok(tls) => notes.extend(tls.warnings),
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    let nearest =
        cell.geometry.as_ref().and_then(|geometry| geometry.nearest(Default::default(), &cell.home()));
    if let Some(clearance) = nearest.filter(|_| !Rules::new(&cell).can_stop(&cell.home().map(Motion::rest))) {
        notes.push(format!(
            "At the home pose, where a simulated arm starts, {}. If that link belongs there, let the \
             zone `ignore` it.",
            cell.describe_clearance(clearance)
        ));
    }
    let report = Report {
        name: cell.name.clone(),
        fingerprint: cell.fingerprint(),
        cycle_s: cell.cycle.as_secs_f64(),
        drives: drives_note(&cell),
        settings: cell.provenance().into(),
        synchronised: cell.planner.synchronised,
        thresholds: cell.job_note(),
        model: cell.model_note(),
        first_mode_hz: cell.lowest_mode(),
        network: matches!(planner, PlannerAddress::Network(_)).then(|| planner.to_string()),
        certificate,
        watch: Coverage::probe(&cell.network, Scope::of(&cell.network, &planner).as_ref()),
        bus_load: cell.bus_load(),
        stops: stops(&cell),
        bodies: bodies(&cell),
        clearance: nearest.map(|clearance| cell.describe_clearance(clearance)),
        safeguards: Safeguards::of(&cell),
        vector_width: cell.model.vector_width().to_string(),
        host: RealTime::probe(),
        notes,
        caveats: Caveats::of(&cell),
        problems,
    };
    if let Some(path) = &args.report.page {
        crate::page::write(path, page::render(&cell, &report))?;
    }
    format.print(&report)?;
    Ok(Finding::when(!report.problems.is_empty()))
}

fn drives_note(cell: &Cell) -> String {
    let (mode, watchdog) = (cell.drives.mode, cell.drives.watchdog.as_millis());
    let abandoned = match mode {
        DriveMode::Mit if cell.drives.times_out => format!("fall limp after {watchdog} ms"),
        DriveMode::Mit => "keep their last spring".into(),
        DriveMode::Csv | DriveMode::Cst => format!("run on for {watchdog} ms, and then stop by themselves"),
        DriveMode::Csp | DriveMode::Ip => {
            format!("keep their last target or run on, and stop by themselves after {watchdog} ms")
        }
    };
    let delays = (0..cell.joints.len()).filter(|&j| cell.delay(j) > 0);
    let delays = delays.map(|j| format!("{} by {}", cell.joints[j].name, cell.delay(j))).join(", ");
    let matched = if delays.is_empty() {
        delays
    } else {
        format!(". To match the slowest, targets are delayed, in cycles: {delays}")
    };
    match cell.drives.standby {
        true => format!("{mode}; without the supervisor and its standby they {abandoned}{matched}"),
        false => format!("{mode}; there is NO standby, and without the supervisor they {abandoned}{matched}"),
    }
}

fn bodies(cell: &Cell) -> Vec<Body> {
    let Some(geometry) = cell.geometry.as_deref() else { return Vec::new() };
    let body = |body: &armwarden_dynamics::Body| {
        let solids = geometry.collision.solids(Some(body.number));
        Body {
            link: cell.body_name(Some(body.number)),
            joint: cell.joints[body.joint].name.clone(),
            shapes: solids.len(),
            pieces: solids.iter().map(|solid| solid.pieces().len()).sum(),
            excess_m: geometry.excess(body.number),
            margin_m: geometry.collision.zone_margin(body.number, &cell.resting_error()),
        }
    };
    let mut bodies: Vec<_> = cell.model.bodies().iter().collect();
    bodies.sort_by_key(|body| body.number);
    bodies.into_iter().map(body).collect()
}

fn stops(cell: &Cell) -> Vec<JointStop> {
    let levers = cell.model.jacobian(cell.tool, &cell.home());
    let kernel = cell.kernel_settings();
    let stop = |(j, (joint, braking)): (usize, (&armwarden_config::Joint, _))| {
        let stop = Stop::quickest(Motion { q: 0.0, v: joint.job.speed, a: 0.0 }, braking);
        JointStop {
            joint: joint.name.clone(),
            unit: joint.unit(),
            speed: joint.job.speed,
            time_s: stop.duration(),
            distance: stop.end(),
            tool_distance_m: stop.end() * levers.column(j).norm(),
        }
    };
    cell.joints.iter().zip(kernel.joints.iter().map(|joint| joint.braking())).enumerate().map(stop).collect()
}

/// A bound in m, rounded up to a tenth of a millimetre.
fn length_bound(metres: f64) -> String {
    format!("{:.1} mm", (1e4 * metres).ceil() / 10.0)
}

/// Rounded up to so many `decimals`, so that no figure is understated.
fn upward(value: f64, decimals: i32) -> f64 {
    (value * 10_f64.powi(decimals)).ceil() / 10_f64.powi(decimals)
}

impl Report {
    /// One line for each group of joints of which the same was measured.
    fn measured_lines(&self) -> Vec<String> {
        let groups = self.settings.chunk_by(|one, next| one.measured == next.measured);
        let line = |group: &[Provenance]| {
            let names = group.iter().map(|it| it.joint.as_str()).join(", ");
            let names = if group.len() == self.settings.len() { "every joint" } else { &names };
            match (&group[0].measured[..], &group[0].stated[..]) {
                ([], _) => format!(
                    "{names}: only stated, and nothing measured (see `armwarden commission --measure`)"
                ),
                (_, []) => {
                    format!("{names}: scale, zero, units, lag, following error and stops are measured")
                }
                (measured, stated) => {
                    format!("{names}: measured {}; only stated {}", measured.join(", "), stated.join(", "))
                }
            }
        };
        groups.map(line).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "cell         {}: {} joints, a cycle of {} ms",
            self.name,
            self.stops.len(),
            1e3 * self.cycle_s
        )?;
        writeln!(f, "fingerprint  {}", self.fingerprint)?;
        writeln!(f, "drives       {}", self.drives)?;
        self.measured_lines().iter().try_for_each(|line| writeln!(f, "             {line}"))?;
        writeln!(f, "bus load     at most {:.0} % on the drives' side", 100.0 * self.bus_load)?;
        let planner = match (&self.network, self.synchronised) {
            (Some(address), _) => &format!("connects to {address}"),
            (None, true) => {
                "must send the next sample in each cycle; if it repeats or skips samples, as\n             \
                     ros2_canopen does by default, set `synchronised = false` under [planner]"
            }
            (None, false) => {
                "may repeat or skip a sample (`synchronised = false`), so a lie smaller than a few\n             \
                      cycles of travel goes unreported; the hard limits hold all the same"
            }
        };
        writeln!(f, "planner      {planner}")?;
        writeln!(f, "job          {}", self.thresholds)?;
        writeln!(f, "model        {}", self.model)?;
        if let Some(hertz) = &self.first_mode_hz {
            writeln!(f, "first mode   {hertz:.1} Hz at its lowest")?;
        }
        if let Some(certificate) = &self.certificate {
            writeln!(f, "certificate  {certificate}")?;
        }
        writeln!(f, "network      {}", self.watch)?;
        writeln!(f, "host         {}; {} vectors\n", self.host, self.vector_width)?;

        writeln!(f, "Stops from full speed, where the effort limits allow the quickest:")?;
        let row = |stop: &JointStop| {
            [
                stop.joint.clone(),
                format!("{:.2} {}/s", stop.speed, stop.unit),
                format!("{:.2} s", stop.time_s),
                format!("{:.3} {}", stop.distance, stop.unit),
                format!("{:.2} m", stop.tool_distance_m),
            ]
        };
        writeln!(
            f,
            "{}",
            table(["joint", "speed", "time", "distance", "tool, at home"], self.stops.iter().map(row))
        )?;
        if self.bodies.is_empty() {
            writeln!(f, "The body is NOT guarded: the cell has no [geometry] table and no [[zone]].\n")?;
        } else {
            writeln!(
                f,
                "A link at rest is kept from a flat face of a zone by at most its margin and its excess:"
            )?;
            let row = |body: &Body| {
                [
                    body.link.clone(),
                    body.pieces.to_string(),
                    length_bound(body.excess_m),
                    length_bound(body.margin_m),
                ]
            };
            write!(f, "{}", table(["link", "pieces", "excess", "margin"], self.bodies.iter().map(row)))?;
            if let Some(clearance) = &self.clearance {
                writeln!(f, "At home {clearance}.")?;
            }
            writeln!(f)?;
        }
        self.safeguards.iter().try_for_each(|safeguards| writeln!(f, "{safeguards}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))?;
        self.caveats.lines().try_for_each(|line| writeln!(f, "{line}"))?;
        if !self.caveats.guesses.is_empty() {
            writeln!(f, "`run` enables no drive on a guess: {}.", Caveats::REMEDY)?;
        }
        self.problems.iter().try_for_each(|problem| writeln!(f, "PROBLEM: {problem}"))
    }
}
