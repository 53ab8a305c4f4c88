//! `run`: supervise.

use anyhow::{Context, Result};
use armwarden_canbridge::bus::BusAddress;
use armwarden_config::Cell;
use armwarden_detectors::{DetectorProcess, Models};
use armwarden_runtime::planner::{Certificates, Endpoint, Planner, PlannerAddress};
use armwarden_runtime::tracker::{Tracker, TrackerAddress};
use armwarden_runtime::{DriveBus, Link, Purpose, Sides, StateDir, admit, bus_address, supervise};

use super::commission;
use super::status_report::StatusReport;
use crate::options::{FleetOptions, RecordOptions, StateOption};
use crate::output::{Finding, Format};

#[derive(clap::Args)]
pub struct Args {
    /// A cell.toml, its folder, or a preset's name
    cell: String,
    /// The planner's bus, like the drives'; or where a network planner connects: tls://HOST:PORT, or
    /// tcp://HOST:PORT on loopback
    #[arg(long, value_name = "BUS")]
    planner: Option<PlannerAddress>,
    /// Where the tracker of people connects, in a cell that has one: tls://HOST:PORT
    #[arg(long, value_name = "ADDRESS", conflicts_with = "observe")]
    tracker: Option<TrackerAddress>,
    /// The drives' bus: can1, socketcand://HOST:PORT/NAME or socketcand-listen://HOST:PORT
    #[arg(long, value_name = "BUS")]
    drives: Option<BusAddress>,
    /// A second adapter, at the far end of the drives' bus
    #[arg(long, value_name = "BUS", conflicts_with = "observe")]
    ring: Option<BusAddress>,
    /// Only listen on the drives' bus, where the planner still is, and tell what a supervisor would do; log for `learn`
    #[arg(long, conflicts_with = "planner")]
    observe: bool,
    /// Serve `armwarden commission`, in reduced mode and on loopback; only so is a drive enabled whose counts, zero or
    /// brake are guesses
    #[arg(long, conflicts_with = "observe")]
    commission: bool,
    /// Refuse to start unless the cell has this fingerprint, which `check` prints
    #[arg(long, value_name = "FINGERPRINT")]
    expect: Option<String>,
    #[command(flatten)]
    state: StateOption,
    #[command(flatten)]
    record: RecordOptions,
    #[command(flatten)]
    fleet: FleetOptions,
}

pub fn run(args: Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.cell)?;
    anyhow::ensure!(
        args.expect.as_ref().is_none_or(|expected| expected.trim().eq_ignore_ascii_case(&cell.fingerprint())),
        "{} has the fingerprint {}, and not the one that --expect gives: its cell.toml, URDF, meshes or learned \
         files have changed; restore them, or review the change and pass the new one",
        args.cell,
        cell.fingerprint()
    );
    let drives = args.drives.map_or_else(|| bus_address("drives", &cell.drives.bus), Ok)?;
    if args.observe {
        let logs = args.record.folder(&args.state.path()?.join("observed"));
        return super::observe::run(&cell, &drives, logs, format);
    }
    let models = Models::of(&args.cell, &cell)?;
    let purpose = if args.commission { Purpose::Commissioning } else { Purpose::Work };
    // Before any bus is joined.
    admit(&cell, purpose)?;
    let usual = || if args.commission { commission::ADDRESS.parse() } else { PlannerAddress::of(&cell) };
    let planner = args.planner.map_or_else(usual, Ok)?;
    anyhow::ensure!(
        !args.commission || matches!(planner, PlannerAddress::Network(Endpoint { tls: false, .. })),
        "--commission takes no planner from outside this host, as {planner} would; leave --planner out, or give {}",
        commission::ADDRESS
    );
    let stated_ring =
        cell.drives.ring.as_deref().map(|bus| bus.parse().context("`ring` under [drives] in the cell"));
    let ring = args.ring.map(Ok).or(stated_ring).transpose()?;
    let is_apart = |bus: &BusAddress| {
        planner != PlannerAddress::Bus(bus.clone())
            || matches!(bus, BusAddress::SocketcandListen { port: 0, .. })
    };
    anyhow::ensure!(
        is_apart(&drives) && ring.iter().all(is_apart),
        "the planner and the drives are both on {planner}, where nothing stands between them; give each its own bus"
    );
    let tracker = tracker_address(&cell, args.tracker, &planner)?;
    // First, so that a second supervisor never joins the buses of one that runs.
    let state = StateDir::claim(args.state.path()?)?;
    let planner = Planner::open(&cell, &planner, || Certificates::of(&args.cell))?;
    let open_tracker = |address| Tracker::open(&cell, &address, Certificates::of_tracker(&args.cell)?);
    let tracker = tracker.map(open_tracker).transpose().context("the tracker's port")?;
    let recordings = args.record.claim(&state)?;
    let drives = DriveBus::open(&cell, &drives, ring.as_ref())?;
    let buses: Vec<_> = drives.links().map(Link::address).collect();
    let detectors = DetectorProcess::new(&cell, &models, &planner.address, &buses, &state)?;
    let sides = Sides { planner, tracker, drives };
    let last = supervise(cell, purpose, detectors, sides, state, args.fleet.outputs(recordings))?;
    format.print(&StatusReport(last))?;
    Ok(Finding::None)
}

/// The one that is `given`, or else the cell's; None in a cell without a tracker.
fn tracker_address(
    cell: &Cell,
    given: Option<TrackerAddress>,
    planner: &PlannerAddress,
) -> Result<Option<TrackerAddress>> {
    anyhow::ensure!(
        given.is_none() || cell.safeguards.tracker.is_some(),
        "{} has no [tracker], so its arm would heed nobody whom one saw; add that table, or leave --tracker out",
        cell.name
    );
    let address = given.map_or_else(|| TrackerAddress::of(cell), |given| Ok(Some(given)))?;
    if let (Some(tracker), PlannerAddress::Network(Endpoint { port: port @ 1.., .. })) = (&address, planner) {
        anyhow::ensure!(
            tracker.endpoint().port != *port,
            "the planner and the tracker are both on port {port}; give each its own"
        );
    }
    Ok(address)
}
