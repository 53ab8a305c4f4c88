//! Starts the control thread, and does for it all that may block.

use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use armwarden_config::{Cell, MonitorKind};
use armwarden_monitors::cell::Sign;
use armwarden_recorder::Folder;
use armwarden_supervisor::{Event, Input, JointStatus, Memory, Mode, Order, Severity, Supervisor};
use tokio::sync::watch;
use tokio::task::{self, LocalSet};
use tokio::time::{sleep, timeout};

use super::control::{Control, Remote, Snapshot};
use super::feed::Feed;
use super::journal::Entry;
use super::log::{Log, LogFormat};
use super::operator::{self, Request};
use super::recorder::RecorderThread;
use super::report::Report;
use super::scrape::{self, MetricsOption};
use super::signs::Signs;
use super::switchboard::{self, Operated};
use super::watch::{NetworkReport, Watch, Watched};
use super::{Interrupt, Link, Planner, StateDir, overload, systemd};
use crate::detectors::Models;
use crate::network::{InControl, Notices};

/// How often the control thread's rings are emptied. It cannot wake us without a system call.
const POLL_PERIOD: Duration = Duration::from_millis(5);
/// How long an answer waits for its order to take effect.
const LONGEST_STOP: Duration = Duration::from_secs(15);
const LONGEST_RELEASE: Duration = Duration::from_secs(2);
const STORE_RETRY: Duration = Duration::from_secs(1);

/// How the supervisor reports to those who watch many.
#[derive(clap::Args)]
pub struct FleetOptions {
    #[command(flatten)]
    metrics: MetricsOption,
    /// The form of the log on stderr
    #[arg(long, env = "ARMWARDEN_LOG", value_name = "FORMAT", value_enum, default_value_t)]
    log: LogFormat,
}

/// What the service's tasks share. They all run on one thread.
struct Service {
    cell: Cell,
    state: Arc<StateDir>,
    remote: RefCell<Remote>,
    signs: RefCell<Option<rtrb::Consumer<Sign>>>,
    latest: watch::Sender<Option<Snapshot>>,
    /// Orders passed to the control thread so far.
    orders: std::cell::Cell<u64>,
    notices: Option<Notices>,
    in_control: Option<InControl>,
    watch: Watch,
    log: Log,
    feed: Feed,
    recorder: RecorderThread,
}

/// Supervise until a signal has come and the arm is put down, and return the last status.
pub fn supervise(
    cell: Cell,
    models: &Models,
    planner: Planner,
    drives: Link,
    state: StateDir,
    recordings: Option<Folder>,
    fleet: FleetOptions,
) -> Result<Report> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let listener = operator::listen(&state)?;
    let log = Log::start(fleet.log, &cell);
    let mut opening = Vec::new();
    let mut at_start = |severity, text: &str| opening.push(Entry::new(Duration::ZERO, severity, text));

    let memory = state.recall().unwrap_or_else(|error| {
        at_start(Severity::Alarm, &format!("{error:#}; starting latched"));
        Memory::Powered
    });
    state.store(memory)?;
    let supervisor = Supervisor::new(cell.clone(), memory);
    let interrupt = Interrupt::catch()?;
    let (name, fingerprint) = (&cell.name, cell.fingerprint());
    at_start(Severity::Info, &format!("supervising {name} ({fingerprint})"));
    at_start(Severity::Info, &cell.job_note());
    at_start(Severity::Info, &cell.model_note());
    at_start(Severity::Info, &format!("planner on {}", planner.address));
    at_start(Severity::Info, &format!("drives on {}", drives.address()));
    overload(&cell).inspect(|overload| at_start(Severity::Warning, overload));
    let watch = Watch::new(&cell, models, &planner.address, &drives.address(), &state)?;
    let coverage = watch.report().coverage;
    at_start(coverage.severity(), &format!("the network is {coverage}"));
    models
        .monitors
        .iter()
        .for_each(|model| at_start(Severity::Info, &format!("the {} monitor is on watch", model.kind)));
    let scrapes = fleet.metrics.listen(&mut at_start)?;
    if let Some(cause) = supervisor.status().cause {
        at_start(Severity::Alarm, &format!("still latched: {}", cause.describe(&cell)));
    }

    let (recorder, tap) = RecorderThread::start(recordings, &supervisor, memory)?;
    opening.iter().for_each(|entry| recorder.note(entry));
    let (signs, shown) = Signs::new(&models.monitors).unzip();
    let (mut control, mut remote) = Control::new(supervisor, planner.side, drives, interrupt, tap, signs);
    // People may be in the cell, so a restart must not end it.
    let reduced = state.is_reduced() && remote.inputs.push(Input::Operator(Order::Reduce(true))).is_ok();
    let control = super::helper_thread("control").stack_size(1 << 20).spawn(move || control.run())?;
    let service = Rc::new(Service {
        feed: Feed::new(cell.source.clone()),
        cell,
        remote: remote.into(),
        signs: shown.into(),
        latest: Default::default(),
        state: state.into(),
        orders: u64::from(reduced).into(),
        notices: planner.notices,
        in_control: planner.in_control,
        watch,
        log,
        recorder,
    });
    opening.into_iter().for_each(|entry| service.post_entry(entry, None));
    LocalSet::new().block_on(&runtime, async {
        task::spawn_local(switchboard::serve(listener, service.clone()));
        task::spawn_local(service.clone().store_memories());
        task::spawn_local(service.clone().keep_watch());
        task::spawn_local(systemd::notify(service.latest.subscribe()));
        if let Some(listener) = scrapes {
            let service = service.clone();
            task::spawn_local(scrape::serve(listener, async move || service.answer(Request::Status).await));
        }
        while !control.is_finished() {
            service.empty_rings();
            sleep(POLL_PERIOD).await;
        }
        service.empty_rings();
    });

    let last =
        control.join().map_err(|_| anyhow!("the control thread died; the drives' watchdogs stop the arm"));
    let Service { cell, log, feed, recorder, watch, state: _claimed, .. } =
        Rc::into_inner(service).context("a task outlived the service")?;
    let uptime = last.as_ref().map(|last| last.uptime).unwrap_or_default();
    recorder.finish().for_each(|(severity, text)| log.write(&Entry::new(uptime, severity, text), None));
    log.finish();
    runtime.shutdown_background();
    Ok(Report::new(&cell, &last?, feed.unacknowledged(), watch.report()))
}

impl Service {
    /// Tell the log and the consoles. An alarm stays listed until the operator acknowledges it.
    fn post(&self, severity: Severity, text: impl Into<String>) {
        let uptime = self.latest.borrow().as_ref().map(|latest| latest.uptime).unwrap_or_default();
        let entry = Entry::new(uptime, severity, text);
        self.recorder.note(&entry);
        self.post_entry(entry, None);
    }

    fn post_entry(&self, entry: Entry, event: Option<&Event>) {
        self.log.write(&entry, event);
        self.feed.post(entry);
    }

    fn empty_rings(&self) {
        let mut remote = self.remote.borrow_mut();
        while let Ok(snapshot) = remote.snapshots.pop() {
            if self.latest.borrow().is_none() {
                let severity = if snapshot.host.priority && snapshot.host.locked_memory {
                    Severity::Info
                } else {
                    Severity::Warning
                };
                self.post(severity, format!("the control thread has {}", snapshot.host));
            }
            self.recorder
                .news(snapshot.recorder_is_dropping)
                .for_each(|(severity, text)| self.post(severity, text));
            self.feed.publish(&snapshot);
            self.latest.send_replace(Some(snapshot));
        }
        self.notices
            .iter()
            .flat_map(Notices::try_iter)
            .for_each(|(severity, text)| self.post(severity, text));
        while let Ok((time, event)) = remote.events.pop() {
            self.post_entry(Entry::of(time, &event, &self.cell), Some(&event));
        }
    }

    async fn keep_watch(self: Rc<Self>) {
        self.watch.keep(&*self).await;
    }

    /// No drive is enabled until the disk says that a crash would be remembered.
    async fn store_memories(self: Rc<Self>) {
        loop {
            let Ok(memory) = self.remote.borrow().memories.peek().copied() else {
                sleep(POLL_PERIOD).await;
                continue;
            };
            let state = self.state.clone();
            match task::spawn_blocking(move || state.store(memory)).await.map_err(Into::into).flatten() {
                Ok(()) => {
                    _ = self.remote.borrow_mut().memories.pop();
                    self.tell(Input::Remembered).await;
                }
                Err(error) => {
                    self.post(Severity::Alarm, format!("{error:#}; no drive is enabled until it can be"));
                    sleep(STORE_RETRY).await;
                }
            }
        }
    }

    async fn tell(&self, input: Input) {
        while self.remote.borrow_mut().inputs.push(input.clone()).is_err() {
            sleep(POLL_PERIOD).await;
        }
    }

    fn has_order_underway(&self) -> bool {
        self.latest.borrow().as_ref().is_none_or(|latest| latest.orders < self.orders.get())
    }
}

impl Watched for Service {
    fn post(&self, severity: Severity, text: String) {
        Service::post(self, severity, text);
    }

    fn show(&self, report: &NetworkReport) {
        self.feed.show(report);
    }

    async fn stop(&self, monitor: Option<MonitorKind>) {
        // The detectors are not trusted to keep to the cell's list.
        if monitor.is_none_or(|kind| self.cell.monitors.stop.contains(&kind)) {
            self.tell(monitor.map_or(Input::NetworkAttack, Input::Monitor)).await;
        }
    }

    fn signs(&self) -> Vec<Sign> {
        let mut ring = self.signs.borrow_mut();
        ring.iter_mut().flat_map(|ring| ring.read_chunk(ring.slots())).flatten().collect()
    }

    fn planner(&self) -> Option<IpAddr> {
        *self.in_control.as_ref()?.borrow()
    }

    fn waited(&self) -> Duration {
        self.latest
            .borrow()
            .as_ref()
            .map(|now| now.status.counters.waited(self.cell.cycle))
            .unwrap_or_default()
    }
}

impl Operated for Service {
    fn trust(&self, host: IpAddr) {
        self.watch.trust(host);
    }

    fn feed(&self) -> &Feed {
        &self.feed
    }

    async fn answer(&self, request: Request) -> Result<Report> {
        // Lesser orders go one at a time, so a flood of them leaves the ring free for a stop.
        while !matches!(request, Request::Stop | Request::Status | Request::Watch | Request::Network { .. })
            && self.has_order_underway()
        {
            sleep(POLL_PERIOD).await;
        }
        let order = match request {
            Request::Status | Request::Watch => None,
            Request::Network { errand } => {
                self.watch.run_errand(errand).await;
                None
            }
            Request::Stop => Some(Order::Stop),
            Request::Reduce { on } => Some(Order::Reduce(on)),
            Request::Maintain { seconds } => Some(Order::Maintain(Duration::from_secs(seconds))),
            Request::Release => Some(Order::Release),
            Request::Reset => Some(Order::Reset),
            Request::Acknowledge => (self.feed.unacknowledged().count > 0).then_some(Order::Acknowledge),
        };
        if let Some(order) = order {
            self.tell(Input::Operator(order)).await;
            self.orders.update(|orders| orders + 1);
        }
        if let Request::Reduce { on } = request {
            let state = self.state.clone();
            if let Err(error) = task::spawn_blocking(move || state.store_reduced(on)).await? {
                self.post(Severity::Alarm, format!("{error:#}; a restart will not keep this mode"));
            }
        }
        let orders = self.orders.get();
        let took_effect = |now: &Snapshot| {
            now.orders >= orders
                && match order {
                    Some(Order::Stop) => now.status.mode != Mode::Stopping,
                    Some(Order::Release) => !now.status.joints.iter().any(JointStatus::is_powered),
                    _ => true,
                }
        };
        let mut latest = self.latest.subscribe();
        // A fresh snapshot proves that the control thread is alive.
        latest.changed().await?;
        let patience = if order == Some(Order::Release) { LONGEST_RELEASE } else { LONGEST_STOP };
        _ = timeout(patience, latest.wait_for(|now| now.as_ref().is_some_and(took_effect))).await;
        latest
            .borrow()
            .as_ref()
            .map(|now| Report::new(&self.cell, now, self.feed.unacknowledged(), self.watch.report()))
            .context("the control thread has not started")
    }
}
