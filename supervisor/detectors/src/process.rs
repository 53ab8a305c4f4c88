//! The supervisor's end of the detectors' process: it starts it, keeps it informed, and starts it again.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::net::{IpAddr, ToSocketAddrs};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use armwarden_canbridge::bus::BusAddress;
use armwarden_monitors::Kind;
use armwarden_monitors::cell::{self, Observation};
use armwarden_runtime::planner::PlannerAddress;
use armwarden_runtime::{Detectors, NetworkOrder, Probe, StateDir, Supervision, ssh_client};
use armwarden_supervisor::Severity;
use rtrb::Consumer;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, sleep, timeout};

use super::probe::MonitorProbe;
use super::protocol::{FromChild, Setup, Situation, ToChild};
use super::{Coverage, DetectorReport, Models, NetworkReport, Scope};

const POLL_PERIOD: Duration = Duration::from_millis(20);
/// Twenty of its signs of life.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_ORDER: Duration = Duration::from_secs(5);
/// In bytes; twenty times a full overview.
const LONGEST_LINE: u64 = 1 << 20;
/// The pause before a restart doubles, up to this. A child that lasted as long is restarted promptly.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// Of the hosts that planners and operators have come from.
const MOST_TRUSTED: usize = 256;

/// The detectors in a child process: this program again, whose command `detectors` must call [`serve`](crate::serve).
pub struct DetectorProcess {
    /// None if there is nothing to watch, or no right to.
    setup: Option<Setup>,
    folder: PathBuf,
    report: RefCell<DetectorReport>,
    /// The other end of the probe, if there are monitors.
    observations: Option<RefCell<Consumer<Observation>>>,
    /// The one that was heard from last comes last.
    trusted: RefCell<Vec<IpAddr>>,
    unsent: RefCell<Vec<ToChild>>,
    /// Orders given, and done.
    orders: (Cell<u64>, Cell<u64>),
}

impl DetectorProcess {
    /// Find out what this host lets them do. The child starts only with the supervisor.
    pub fn new(
        cell: &armwarden_config::Cell,
        models: &Models,
        planner: &PlannerAddress,
        drives: &[BusAddress],
        state: &StateDir,
    ) -> Result<Self> {
        let settings = &cell.network;
        let scope = Scope::of(settings, planner);
        let coverage = Coverage::probe(settings, scope.as_ref());
        let (planner_port, planner_bus) = match planner {
            PlannerAddress::Network(endpoint) => (Some(endpoint.port), None),
            PlannerAddress::Bus(bus) => (None, Some(bus)),
        };
        let servers = planner_bus.into_iter().chain(drives).flat_map(servers).map(Into::into);
        // Named for the folder, so that a restart finds the table and another supervisor does not.
        let table = format!("armwarden_{}", state.path().metadata()?.ino());
        let scope = scope.filter(|_| coverage.no_capture.is_none());
        let (has_work, file) =
            (scope.is_some() || !models.monitors.is_empty(), |it: &armwarden_monitors::Model| {
                Ok((it.kind, it.to_file().to_bytes()?))
            });
        let setup = || -> Result<_> {
            Ok(Setup {
                scope,
                table: coverage.can_block().then_some(table),
                planner_port,
                protect: settings.protect.iter().copied().chain(servers).collect(),
                model: models.network.to_bytes()?,
                earlier_alarms: 0,
                monitors: models.monitors.iter().map(file).collect::<Result<_>>()?,
                cell: cell::Setup::of(cell),
                stop: cell.monitors.stop.clone(),
            })
        };
        let setup = has_work.then(setup).transpose()?;
        let network = NetworkReport { coverage, ..NetworkReport::default() };
        Ok(Self {
            setup,
            folder: state.path().into(),
            report: DetectorReport { network, monitors: Vec::new() }.into(),
            observations: None,
            trusted: Vec::from_iter(ssh_client()).into(),
            unsent: RefCell::default(),
            orders: Default::default(),
        })
    }

    fn coverage(&self) -> Coverage {
        self.report.borrow().network.coverage.clone()
    }

    fn monitors(&self) -> impl Iterator<Item = Kind> {
        self.setup.iter().flat_map(|setup| &setup.monitors).map(|(kind, _)| *kind)
    }

    /// What the probe has copied since the last call.
    fn take_observations(&self) -> Vec<Observation> {
        let Some(ring) = &self.observations else { return Vec::new() };
        let mut ring = ring.borrow_mut();
        let waiting = ring.slots();
        ring.read_chunk(waiting).map(Vec::from_iter).unwrap_or_default()
    }

    /// Run one child until it fails. If we are dropped instead, it sees its input end, and tidies up.
    async fn attend(
        &self,
        setup: Setup,
        supervisor: &impl Supervision<DetectorReport>,
    ) -> Result<Infallible> {
        // This path is the running program even after an upgrade. Ctrl-C must not reach the child first.
        let mut child = (Command::new("/proc/self/exe").arg0("armwarden").arg("detectors"))
            .current_dir(&self.folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let Err(error) =
            tokio::try_join!(self.inform(setup, input, supervisor), self.listen(output, supervisor));
        _ = child.kill().await;
        Err(error)
    }

    async fn inform(
        &self,
        setup: Setup,
        mut input: ChildStdin,
        supervisor: &impl Supervision<DetectorReport>,
    ) -> Result<Infallible> {
        input.write_all(&line(&setup)?).await?;
        let (mut told, mut waited) = (None, supervisor.waited());
        loop {
            let mut messages = self.unsent.take();
            if let Some(planner) = supervisor.planner() {
                self.trust(planner);
            }
            let mut trusted = self.trusted.borrow().clone();
            trusted.sort();
            let situation = Situation { trusted, planner_in_control: supervisor.planner().is_some() };
            if told.as_ref() != Some(&situation) {
                messages.push(ToChild::Situation(told.insert(situation).clone()));
            }
            let longer = supervisor.waited().saturating_sub(waited);
            waited += longer;
            messages.extend((!longer.is_zero()).then_some(ToChild::Waited(longer)));
            messages.extend(
                Some(self.take_observations())
                    .filter(|observations| !observations.is_empty())
                    .map(ToChild::Observations),
            );
            for message in messages {
                input.write_all(&line(&message)?).await?;
            }
            sleep(POLL_PERIOD).await;
        }
    }

    async fn listen(
        &self,
        output: ChildStdout,
        supervisor: &impl Supervision<DetectorReport>,
    ) -> Result<Infallible> {
        let mut output = BufReader::new(output);
        loop {
            let mut line = String::new();
            let mut bounded = (&mut output).take(LONGEST_LINE);
            timeout(LONGEST_SILENCE, bounded.read_line(&mut line)).await.ok().context("it hangs")??;
            ensure!(line.ends_with('\n'), "it has ended");
            match serde_json::from_str(&line)? {
                FromChild::Say(severity, text) => supervisor.post(severity, text),
                FromChild::Stop(monitor) => supervisor.stop(monitor).await,
                FromChild::Overview { overview, interfaces, refusal, orders, monitors } => {
                    let old = self.coverage();
                    let coverage = match &self.setup {
                        Some(Setup { scope: None, .. }) | None => old.clone(),
                        Some(Setup { table: Some(_), .. }) => Coverage {
                            interfaces,
                            no_capture: None,
                            hampered: refusal.is_some(),
                            no_blocking: refusal,
                        },
                        Some(_) => Coverage { interfaces, no_capture: None, ..old.clone() },
                    };
                    if coverage != old {
                        let (severity, text) = coverage.note();
                        supervisor.post(severity, text);
                    }
                    self.report
                        .replace(DetectorReport { network: NetworkReport { coverage, overview }, monitors });
                    self.orders.1.set(orders);
                    supervisor.show(self.status());
                }
            }
        }
    }
}

impl Detectors for DetectorProcess {
    type Status = DetectorReport;

    fn opening_notes(&self) -> Vec<(Severity, String)> {
        let monitors =
            self.monitors().map(|kind| (Severity::Info, format!("the {kind} monitor is on watch")));
        [self.coverage().note()].into_iter().chain(monitors).collect()
    }

    fn probe(&mut self) -> Option<Box<dyn Probe>> {
        let (probe, observations) = MonitorProbe::new(&Vec::from_iter(self.monitors()))?;
        self.observations = Some(observations.into());
        Some(Box::new(probe))
    }

    fn status(&self) -> DetectorReport {
        self.report.borrow().clone()
    }

    fn trust(&self, host: IpAddr) {
        let (mut trusted, host) = (self.trusted.borrow_mut(), host.to_canonical());
        trusted.retain(|&known| known != host);
        trusted.push(host);
        let surplus = trusted.len().saturating_sub(MOST_TRUSTED);
        trusted.drain(..surplus);
    }

    async fn carry_out(&self, order: NetworkOrder) {
        let (given, done) = &self.orders;
        if self.coverage().no_capture.is_some() {
            return;
        }
        given.update(|given| given + 1);
        let (number, start) = (given.get(), Instant::now());
        self.unsent.borrow_mut().push(ToChild::Order(number, order));
        while done.get() < number && start.elapsed() < LONGEST_ORDER {
            sleep(POLL_PERIOD).await;
        }
    }

    async fn run(&self, supervisor: &impl Supervision<DetectorReport>) {
        supervisor.show(self.status());
        let Some(setup) = &self.setup else { return };
        let mut pause = FIRST_PAUSE;
        loop {
            let (started, earlier_alarms) = (Instant::now(), self.report.borrow().network.overview.alarms);
            let Err(error) = self.attend(Setup { earlier_alarms, ..setup.clone() }, supervisor).await;
            pause = if started.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
            let why = format!("the detectors' process failed ({error:#}), and is started again");
            if !std::mem::take(&mut self.report.borrow_mut().monitors).is_empty() || setup.scope.is_none() {
                supervisor.post(Severity::Alarm, format!("the monitors are NOT on watch: {why}"));
            }
            if setup.scope.is_some() {
                supervisor.post(Severity::Alarm, format!("the network is NOT watched: {why}"));
                self.report.borrow_mut().network.coverage.no_capture = Some(why);
            }
            supervisor.show(self.status());
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

fn line(message: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(message)? + "\n").into())
}

/// The addresses of a bus that is reached over the network.
fn servers(bus: &BusAddress) -> Vec<IpAddr> {
    let BusAddress::Socketcand { host, port, .. } = bus else { return Vec::new() };
    (host.as_str(), *port).to_socket_addrs().into_iter().flatten().map(|server| server.ip()).collect()
}
