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
use armwarden_idbn::Overview;
use armwarden_monitors::Kind;
use armwarden_monitors::cell::{self, Glance, Sign};
use armwarden_supervisor::Severity;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, sleep, timeout};

use super::StateDir;
use crate::detectors::{Coverage, Errand, Models, News, Scope, Setup, Situation, Word};
use crate::network::PlannerAddress;

const POLL_PERIOD: Duration = Duration::from_millis(20);
/// Twenty of its signs of life.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_ERRAND: Duration = Duration::from_secs(5);
/// In bytes; twenty times a full overview.
const LONGEST_LINE: u64 = 1 << 20;
/// The pause before a restart doubles, up to this. A child that lasted as long is restarted promptly.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// Of the hosts that planners and operators have come from.
const MOST_TRUSTED: usize = 256;

/// The network, as the operator is shown it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NetworkReport {
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(flatten)]
    pub overview: Overview,
    /// The same process runs these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub monitors: Vec<Glance>,
}

/// What the watch needs of the supervisor.
pub trait Watched {
    fn post(&self, severity: Severity, text: String);
    fn show(&self, report: &NetworkReport);
    async fn stop(&self, monitor: Option<Kind>);
    /// What the control thread has shown the monitors since the last call.
    fn signs(&self) -> Vec<Sign>;
    /// The address of the network planner that is in control.
    fn planner(&self) -> Option<IpAddr>;
    /// How long the moving arm has waited for setpoints in all.
    fn waited(&self) -> Duration;
}

pub struct Watch {
    /// None if there is nothing to watch, or no right to.
    setup: Option<Setup>,
    folder: PathBuf,
    report: RefCell<NetworkReport>,
    /// The one that was heard from last comes last.
    trusted: RefCell<Vec<IpAddr>>,
    unsent: RefCell<Vec<Word>>,
    /// Errands given, and done.
    errands: (Cell<u64>, Cell<u64>),
}

impl Watch {
    pub fn new(
        cell: &armwarden_config::Cell,
        models: &Models,
        planner: &PlannerAddress,
        drives: &BusAddress,
        state: &StateDir,
    ) -> Result<Self> {
        let settings = &cell.network;
        let scope = Scope::of(settings, planner);
        let coverage = Coverage::probe(settings, scope.as_ref());
        let (planner_port, planner_bus) = match planner {
            PlannerAddress::Network(endpoint) => (Some(endpoint.port), None),
            PlannerAddress::Bus(bus) => (None, Some(bus)),
        };
        let servers = planner_bus.into_iter().chain([drives]).flat_map(servers).map(Into::into);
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
        Ok(Self {
            setup: has_work.then(setup).transpose()?,
            folder: state.path().into(),
            report: NetworkReport { coverage, ..NetworkReport::default() }.into(),
            trusted: Vec::from_iter(super::operator::ssh_client()).into(),
            unsent: RefCell::default(),
            errands: Default::default(),
        })
    }

    pub fn report(&self) -> NetworkReport {
        self.report.borrow().clone()
    }

    /// Never block this host from now on.
    pub fn trust(&self, host: IpAddr) {
        let (mut trusted, host) = (self.trusted.borrow_mut(), host.to_canonical());
        trusted.retain(|&known| known != host);
        trusted.push(host);
        let surplus = trusted.len().saturating_sub(MOST_TRUSTED);
        trusted.drain(..surplus);
    }

    /// Pass an errand on, and wait until the report shows what came of it.
    pub async fn run_errand(&self, errand: Errand) {
        let (given, done) = &self.errands;
        if self.report.borrow().coverage.no_capture.is_some() {
            return;
        }
        given.update(|given| given + 1);
        let (number, start) = (given.get(), Instant::now());
        self.unsent.borrow_mut().push(Word::Errand(number, errand));
        while done.get() < number && start.elapsed() < LONGEST_ERRAND {
            sleep(POLL_PERIOD).await;
        }
    }

    /// Keep the detectors running for ever, if there is work for them.
    pub async fn keep(&self, supervisor: &impl Watched) {
        supervisor.show(&self.report());
        let Some(setup) = &self.setup else { return };
        let mut pause = FIRST_PAUSE;
        loop {
            let (started, earlier_alarms) = (Instant::now(), self.report.borrow().overview.alarms);
            let Err(error) = self.attend(Setup { earlier_alarms, ..setup.clone() }, supervisor).await;
            pause = if started.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
            let why = format!("the detectors' process failed ({error:#}), and is started again");
            if !std::mem::take(&mut self.report.borrow_mut().monitors).is_empty() || setup.scope.is_none() {
                supervisor.post(Severity::Alarm, format!("the monitors are NOT on watch: {why}"));
            }
            if setup.scope.is_some() {
                supervisor.post(Severity::Alarm, format!("the network is NOT watched: {why}"));
                self.report.borrow_mut().coverage.no_capture = Some(why);
            }
            supervisor.show(&self.report());
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Run one child until it fails. If we are dropped instead, it sees its input end, and tidies up.
    async fn attend(&self, setup: Setup, supervisor: &impl Watched) -> Result<Infallible> {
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
        supervisor: &impl Watched,
    ) -> Result<Infallible> {
        input.write_all(&line(&setup)?).await?;
        let (mut told, mut waited) = (None, supervisor.waited());
        loop {
            let mut words = self.unsent.take();
            supervisor.planner().into_iter().for_each(|planner| self.trust(planner));
            let mut trusted = self.trusted.borrow().clone();
            trusted.sort();
            let situation = Situation { trusted, planner_in_control: supervisor.planner().is_some() };
            if told.as_ref() != Some(&situation) {
                words.push(Word::Situation(told.insert(situation).clone()));
            }
            let longer = supervisor.waited().saturating_sub(waited);
            waited += longer;
            words.extend((!longer.is_zero()).then_some(Word::Waited(longer)));
            words.extend(Some(supervisor.signs()).filter(|signs| !signs.is_empty()).map(Word::Signs));
            for word in words {
                input.write_all(&line(&word)?).await?;
            }
            sleep(POLL_PERIOD).await;
        }
    }

    async fn listen(&self, output: ChildStdout, supervisor: &impl Watched) -> Result<Infallible> {
        let mut output = BufReader::new(output);
        loop {
            let mut line = String::new();
            let mut bounded = (&mut output).take(LONGEST_LINE);
            timeout(LONGEST_SILENCE, bounded.read_line(&mut line)).await.ok().context("it hangs")??;
            ensure!(line.ends_with('\n'), "it has ended");
            match serde_json::from_str(&line)? {
                News::Say(severity, text) => supervisor.post(severity, text),
                News::Stop(monitor) => supervisor.stop(monitor).await,
                News::Overview { overview, interfaces, refusal, errands, monitors } => {
                    let old = self.report().coverage;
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
                        supervisor.post(coverage.severity(), format!("the network is {coverage}"));
                    }
                    self.report.replace(NetworkReport { coverage, overview, monitors });
                    self.errands.1.set(errands);
                    supervisor.show(&self.report());
                }
            }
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
