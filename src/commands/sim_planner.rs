//! `sim planner`: the simulated planner, as a master on a CAN bus or on the network.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use armwarden_canbridge::bus::BusAddress;
use armwarden_config::Cell;
use armwarden_runtime::planner::{Certificates, Client, Endpoint, PlannerAddress, Reply, State, padded};
use armwarden_runtime::{Deadline, Interrupt, Link};
use armwarden_scenarios::{Action, Input, Job, Network, NetworkPlanner, Planner, Routine, Script, View};
use armwarden_supervisor::network::PERIODS;
use serde::Serialize;

use super::sim::Common;
use crate::output::{Finding, Format, note};

/// How long the planner waits for drives to answer and enable.
const ENABLE_TIMEOUT: Duration = Duration::from_secs(30);

/// A cycle is still sent this share of one late, which the supervisor's buffer absorbs. They may share a processor.
const LATEST: f64 = 0.9;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// can0, socketcand://HOST:PORT/NAME, socketcand-listen://HOST:PORT, tls://HOST:PORT or tcp://HOST:PORT
    #[arg(long)]
    bus: PlannerAddress,
    /// A scenario whose job, injections and network to follow [default: pick and place, with no attack]
    #[arg(long, value_name = "NAME-OR-FILE")]
    scenario: Option<String>,
}

#[derive(Serialize)]
struct Report {
    job_s: f64,
    /// The drives, or the supervisor in their place, reported a fault, or the connection went down.
    stopped: bool,
}

/// One run of the planner, which ends with its job, with a fault, or when it is told to.
struct Run<'a> {
    args: &'a Args,
    cell: Cell,
    script: Script,
    started: Instant,
    interrupt: Interrupt,
}

pub fn run(args: &Args, format: Format) -> Result<Finding> {
    let cell = Cell::load(&args.common.cell)?;
    let plain = Script::plain(Job::PickAndPlace, f64::INFINITY);
    let script = args.scenario.as_deref().map_or(Ok(plain), Script::load)?;
    if let Some(injection) = script.inject.iter().find(|injection| !injection.action.is_the_planners()) {
        bail!("a planner by itself cannot see to it that {}; use `armwarden scenario run`", injection.action);
    }
    if script.input == Some(Input::Trajectories) {
        bail!("this planner sends only streams; use `armwarden scenario run`");
    }
    let run = Run { args, cell, script, started: Instant::now(), interrupt: Interrupt::catch()? };
    let report = match &args.bus {
        PlannerAddress::Bus(bus) => run.on_bus(bus)?,
        PlannerAddress::Network(endpoint) => tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(run.on_network(endpoint))?,
    };
    format.print(&report)?;
    Ok(Finding::when(report.stopped))
}

impl Run<'_> {
    fn on_bus(&self, bus: &BusAddress) -> Result<Report> {
        let cycle = self.cell.cycle;
        let mut planner = Planner::new(&self.cell, &self.script, self.args.common.seed, true);
        let mut link = Link::open(bus)?;
        note(&format!("simulating the planner of {} on {}", self.cell.name, link.address()));

        let mut deadline = Deadline::now();
        loop {
            link.flush();
            Link::wait([&link], false, deadline.instant());
            while let Some(frame) = link.receive() {
                planner.handle_frame(&frame, &mut |frame| link.send(frame));
            }
            if deadline.missed(cycle, LATEST).is_none() {
                continue;
            }
            deadline.advance(cycle);
            link.allow(cycle);
            let began = planner.cycle(&mut |frame| link.send(frame)).began;
            let fault = planner.sees_fault() || link.traffic().down;
            if let Some(report) = self.cycled(&mut planner.routine, began, fault)? {
                link.flush();
                return Ok(report);
            }
        }
    }

    async fn on_network(&self, endpoint: &Endpoint) -> Result<Report> {
        let Self { cell, script, args, .. } = self;
        let period = cell.cycle.clamp(*PERIODS.start(), *PERIODS.end());
        let network = script.network.unwrap_or(Network::every(period.as_secs_f64()));
        let mut cloud = NetworkPlanner::new(cell, script, network, args.common.seed);
        let mut client = Client::connect(cell, endpoint, || Certificates::of(&args.common.cell)).await?;
        note(&format!("simulating the planner of {} on {endpoint}", cell.name));

        // Setpoints are timed, so after a stall it catches up with a burst.
        let mut cycles = tokio::time::interval(Duration::from_secs_f64(network.period));
        let mut view = None;
        let lost = loop {
            tokio::select! {
                biased;
                reply = client.receive() => match reply {
                    Ok(Reply::State(state)) => view = view_of(&state).or(view),
                    Ok(_) => {}
                    Err(error) => break error,
                },
                _ = cycles.tick() => {
                    let now = self.started.elapsed();
                    let turns = view.map(|view| cloud.cycle(now, view)).unwrap_or_default();
                    let began = turns.into_iter().filter_map(|turn| turn.began);
                    if let Some(report) = self.cycled(&mut cloud.routine, began, view.is_some_and(|view| view.fault))? {
                        return Ok(report);
                    }
                    // It sends once a cycle, so the script's delays are rounded to whole cycles.
                    let due = now + cycles.period() / 2;
                    if let Err(error) = client.send(std::iter::from_fn(|| cloud.arrived(due))).await {
                        break error;
                    }
                }
            }
        };
        note(&format!("lost the supervisor: {lost:#}"));
        Ok(Report { job_s: cloud.routine.job_time(), stopped: true })
    }

    /// After each cycle: say what began, and give the report if the run is over.
    fn cycled(
        &self,
        routine: &mut Routine,
        began: impl IntoIterator<Item = Action>,
        fault: bool,
    ) -> Result<Option<Report>> {
        let job_s = routine.job_time();
        for action in began {
            note(&format!("{job_s:8.3} s  {action}"));
        }
        if self.interrupt.came() || job_s >= self.args.common.seconds.unwrap_or(self.script.seconds) {
            routine.finish();
        }
        let waiting = job_s == 0.0;
        let timed_out = waiting && self.started.elapsed() > ENABLE_TIMEOUT;
        let stopped = fault && (!waiting || timed_out);
        ensure!(
            stopped || !timed_out,
            "the drives on {} did not enable in {ENABLE_TIMEOUT:?}; start `armwarden run` and the drives first",
            self.args.bus
        );
        Ok((stopped || routine.has_finished()).then_some(Report { job_s, stopped }))
    }
}

/// What a state tells the simulated planner, once every drive reports.
fn view_of(state: &State) -> Option<View> {
    Some(View::new(state.mode, state.cause.is_some(), padded(state.q.as_ref()?)))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let end = if self.stopped { "was stopped by a fault (see `armwarden status`)" } else { "finished" };
        write!(f, "The job {end} after {:.1} s.", self.job_s)
    }
}
