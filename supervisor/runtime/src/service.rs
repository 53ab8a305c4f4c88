//! Starts the control thread, and does for it all that may block.

use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use armwarden_config::{Cell, MonitorKind};
use armwarden_recorder::Folder;
use armwarden_supervisor::{Event, Input, JointStatus, Memory, Mode, Order, Severity, Supervisor};
use tokio::sync::watch;
use tokio::task::{self, LocalSet};
use tokio::time::{sleep, timeout};

use super::control::{Control, Remote, Snapshot};
use super::feed::Feed;
use super::host::SuspendKey;
use super::journal::Entry;
use super::log::{Log, LogFormat};
use super::operator::{self, Operated, Request};
use super::planner::Planner;
use super::port::Listener;
use super::recorder::RecorderThread;
use super::report::{Caveats, Report};
use super::scrape::{self, MetricsPort};
use super::standby::{self, StandbyProcess, StandbyState};
use super::tracker::Tracker;
use super::{Detectors, DriveBus, Interrupt, StateDir, Supervision, systemd};

/// How often the control thread's rings are emptied. It cannot wake us without a system call.
const POLL_PERIOD: Duration = Duration::from_millis(5);
/// How long an answer waits for its order to take effect.
const LONGEST_STOP: Duration = Duration::from_secs(15);
const LONGEST_RELEASE: Duration = Duration::from_secs(2);
/// How long the answer to a stop then waits for the latch to be on the disk.
const LONGEST_STORE: Duration = Duration::from_secs(2);
const STORE_RETRY: Duration = Duration::from_secs(1);

/// All that a supervisor stands between, opened.
pub struct Sides {
    /// The planner's bus or port.
    pub planner: Planner,
    /// None in a cell that has none.
    pub tracker: Option<Tracker>,
    /// The drives' bus.
    pub drives: DriveBus,
}

/// Where a supervisor tells what it does.
pub struct Outputs {
    /// The form of the log on stderr.
    pub log: LogFormat,
    /// Where Prometheus finds the metrics.
    pub metrics: MetricsPort,
    /// Where it records, if it does.
    pub recordings: Option<Folder>,
}

/// What a supervisor is started for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To guard the planner's work.
    Work,
    /// To prove the drives' settings, which may still be guesses. Reduced mode holds throughout.
    Commissioning,
}

/// Refuses a cell for which no drive may be enabled.
pub fn admit(cell: &Cell, purpose: Purpose) -> Result<()> {
    let refusals = cell.refusals();
    ensure!(refusals.is_empty(), "this cell cannot be kept safe:\n  {}", refusals.join("\n  "));
    ensure!(
        purpose == Purpose::Commissioning || cell.guesses().is_empty(),
        "no drive is enabled on a guess, since a wrong scale or zero voids every limit; {}:\n  {}",
        Caveats::REMEDY,
        cell.guesses().join("\n  ")
    );
    Ok(())
}

/// What the service's tasks share. They all run on one thread.
struct Service<D: Detectors> {
    cell: Cell,
    purpose: Purpose,
    state: Arc<StateDir>,
    remote: RefCell<Remote>,
    latest: watch::Sender<Option<Snapshot>>,
    /// What the latch file says.
    stored: watch::Sender<Memory>,
    /// Orders passed to the control thread so far.
    orders: std::cell::Cell<u64>,
    standby: std::cell::Cell<StandbyState>,
    planner_port: Option<Listener>,
    tracker_port: Option<Listener>,
    detectors: D,
    log: Log,
    feed: Feed<D::Status>,
    recorder: RecorderThread,
}

/// Supervise until a signal has come and the arm is put down, and return the last status.
pub fn supervise<D: Detectors>(
    cell: Cell,
    purpose: Purpose,
    mut detectors: D,
    Sides { planner, tracker, mut drives }: Sides,
    state: StateDir,
    outputs: Outputs,
) -> Result<Report<D::Status>> {
    admit(&cell, purpose)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let listener = operator::listen(&state)?;
    let log = Log::start(outputs.log, &cell);
    let mut opening = Vec::new();
    let mut at_start = |severity, text: &str| opening.push(Entry::new(Duration::ZERO, severity, text));

    let memory = state.latch().recall().unwrap_or_else(|error| {
        at_start(Severity::Alarm, &format!("{error:#}; starting latched"));
        Memory::Powered
    });
    state.latch().store(memory)?;
    let supervisor = Supervisor::new(&cell, memory);
    let (interrupt, suspend_key) = (Interrupt::catch()?, SuspendKey::catch()?);
    let (name, fingerprint) = (&cell.name, cell.fingerprint());
    at_start(Severity::Info, &format!("supervising {name} ({fingerprint})"));
    at_start(Severity::Info, &cell.job_note());
    at_start(Severity::Info, &cell.model_note());
    at_start(Severity::Info, &format!("planner on {}", planner.address));
    let (tracker_port, reports) = tracker.map(|it| (it.listener, it.reports)).unzip();
    if let Some(port) = &tracker_port {
        at_start(Severity::Info, &format!("tracker on {}", port.address));
    }
    for (link, end) in drives.links().zip(["drives", "the far end of their ring"]) {
        at_start(Severity::Info, &format!("{end} on {}", link.address()));
    }
    cell.problems().iter().for_each(|problem| at_start(Severity::Warning, problem));
    Caveats::of(&cell).lines().for_each(|line| at_start(Severity::Info, &line));
    for (severity, text) in detectors.opening_notes() {
        at_start(severity, &text);
    }
    let scrapes = outputs.metrics.listen(&mut at_start)?;
    if let Some(cause) = supervisor.status().cause {
        at_start(Severity::Alarm, &format!("still latched: {}", cause.describe(&cell)));
    }

    let mut standby = match cell.drives.standby {
        true => StandbyProcess::start(&cell, &drives, &state)?,
        false => None,
    };
    if standby.is_none() {
        let why = if cell.drives.standby {
            "a socketcand server of ours would die with us"
        } else {
            "the cell wants none"
        };
        at_start(
            Severity::Warning,
            &format!("there is no standby, since {why}; a crash would stop the arm dead"),
        );
    }

    let (recorder, tap) = RecorderThread::start(outputs.recordings, &supervisor, &cell, memory)?;
    opening.iter().for_each(|entry| recorder.note(entry));
    let probe = detectors.probe();
    // Last of all, since nobody commands the drives from then until the control thread does.
    if standby::relieve(&state)? {
        std::thread::sleep(cell.cycle);
        drives.discard();
    }
    let turns = standby.as_ref().map(|standby| standby.turns(cell.cycle));
    let (mut control, mut remote) =
        Control::new(supervisor, planner.side, drives, turns, interrupt, tap, probe);
    if let Some(reports) = reports {
        control.track(reports);
    }
    // People may be in the cell, so a restart must not end it.
    let reduced = state.is_reduced() || purpose == Purpose::Commissioning;
    let slowed = Some(state.speed_override()).filter(|&percent| percent < 100).map(Order::Override);
    let orders = reduced.then_some(Order::Reduce(true)).into_iter().chain(slowed);
    let orders = orders.filter(|&order| remote.inputs.push(Input::Operator(order)).is_ok()).count() as u64;
    let control = crate::host::helper_thread("control").stack_size(1 << 20).spawn(move || control.run())?;
    let service = Rc::new(Service {
        feed: Feed::new(cell.source.clone()),
        cell,
        purpose,
        remote: remote.into(),
        latest: Default::default(),
        stored: watch::Sender::new(memory),
        state: state.into(),
        orders: orders.into(),
        standby: standby.as_ref().map_or(StandbyState::Off, |_| StandbyState::Ready).into(),
        planner_port: planner.listener,
        tracker_port,
        detectors,
        log,
        recorder,
    });
    opening.into_iter().for_each(|entry| service.post_entry(entry, None));
    LocalSet::new().block_on(&runtime, async {
        task::spawn_local(operator::serve(listener, service.clone()));
        task::spawn_local(service.clone().store_memories());
        task::spawn_local(service.clone().run_detectors());
        task::spawn_local(systemd::notify(service.latest.subscribe()));
        if let Some(listener) = scrapes {
            let service = service.clone();
            task::spawn_local(scrape::serve(listener, async move || service.answer(Request::Status).await));
        }
        tokio::select! {
            () = service.attend(&control, &suspend_key) => {}
            () = service.keep_standby(standby.as_mut()) => {}
        }
    });

    let last = control
        .join()
        .map_err(|_| anyhow!("the control thread died; the standby or the drives stop the arm"));
    if let (Ok(_), Some(standby)) = (&last, &mut standby) {
        standby.end();
    }
    let Service { cell, log, feed, recorder, detectors, standby, state: _claimed, .. } =
        Rc::into_inner(service).context("a task outlived the service")?;
    let uptime = last.as_ref().map(|last| last.uptime).unwrap_or_default();
    recorder.finish().for_each(|(severity, text)| log.write(&Entry::new(uptime, severity, text), None));
    log.finish();
    runtime.shutdown_background();
    Ok(Report::new(&cell, &last?, standby.get(), feed.unacknowledged(), detectors.status()))
}

impl<D: Detectors> Service<D> {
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

    /// Serve the `control` thread until it has ended.
    async fn attend(&self, control: &JoinHandle<Snapshot>, suspend_key: &SuspendKey) {
        while !control.is_finished() {
            self.empty_rings();
            if suspend_key.was_pressed() {
                self.post(
                    Severity::Warning,
                    "a supervisor is not suspended; Ctrl-C stops the arm and ends it",
                );
            }
            sleep(POLL_PERIOD).await;
        }
        self.empty_rings();
    }

    /// It never returns.
    async fn keep_standby(&self, standby: Option<&mut StandbyProcess>) {
        let Some(standby) = standby else { return std::future::pending().await };
        let tell = |state, severity, text| {
            self.standby.set(state);
            self.post(severity, text);
        };
        standby.keep_running(tell).await;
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
        for port in self.planner_port.iter().chain(&self.tracker_port) {
            port.notices.try_iter().for_each(|(severity, text)| self.post(severity, text));
        }
        // To cut the tracker off would stop the arm.
        if let Some(host) = self.tracker_port.as_ref().and_then(|port| *port.in_control.borrow()) {
            self.detectors.trust(host);
        }
        while let Ok((time, event)) = remote.events.pop() {
            self.post_entry(Entry::of(time, &event, &self.cell), Some(&event));
        }
    }

    async fn run_detectors(self: Rc<Self>) {
        self.detectors.run(&*self).await;
    }

    /// No drive is enabled until the disk says that a crash would be remembered.
    async fn store_memories(self: Rc<Self>) {
        loop {
            let Ok(memory) = self.remote.borrow().memories.peek().copied() else {
                sleep(POLL_PERIOD).await;
                continue;
            };
            let latch = self.state.latch();
            match task::spawn_blocking(move || latch.store(memory)).await.map_err(Into::into).flatten() {
                Ok(()) => {
                    self.stored.send_replace(memory);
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

impl<D: Detectors> Supervision<D::Status> for Service<D> {
    fn post(&self, severity: Severity, text: String) {
        Service::post(self, severity, text);
    }

    fn show(&self, status: D::Status) {
        self.feed.show(status);
    }

    async fn stop(&self, monitor: Option<MonitorKind>) {
        // The detectors are not trusted to keep to the cell's list.
        if monitor.is_none_or(|kind| self.cell.monitors.stop.contains(&kind)) {
            self.tell(monitor.map_or(Input::NetworkAttack, Input::Monitor)).await;
        }
    }

    fn planner(&self) -> Option<IpAddr> {
        *self.planner_port.as_ref()?.in_control.borrow()
    }

    fn waited(&self) -> Duration {
        self.latest
            .borrow()
            .as_ref()
            .map(|now| now.status.counters.waited(self.cell.cycle))
            .unwrap_or_default()
    }
}

impl<D: Detectors> Operated for Service<D> {
    type Status = D::Status;

    fn trust(&self, host: IpAddr) {
        self.detectors.trust(host);
    }

    fn feed(&self) -> &Feed<D::Status> {
        &self.feed
    }

    async fn answer(&self, mut request: Request) -> Result<Report<D::Status>> {
        if self.purpose == Purpose::Commissioning && request == (Request::Reduce { on: false }) {
            request = Request::Status;
        }
        // Lesser orders go one at a time, so a flood of them leaves the ring free for a stop.
        while !matches!(request, Request::Stop | Request::Status | Request::Watch | Request::Network { .. })
            && self.has_order_underway()
        {
            sleep(POLL_PERIOD).await;
        }
        let order = match request {
            Request::Status | Request::Watch => None,
            Request::Network { order } => {
                self.detectors.carry_out(order).await;
                None
            }
            Request::Stop => Some(Order::Stop),
            Request::Reduce { on } => Some(Order::Reduce(on)),
            Request::Override { percent } => Some(Order::Override(percent)),
            Request::Maintain { seconds } => Some(Order::Maintain(Duration::from_secs(seconds))),
            Request::Release => Some(Order::Release),
            Request::Reset => Some(Order::Reset),
            Request::Restart => Some(Order::Restart),
            Request::Acknowledge => (self.feed.unacknowledged().count > 0).then_some(Order::Acknowledge),
        };
        if let Some(order) = order {
            self.tell(Input::Operator(order)).await;
            self.orders.update(|orders| orders + 1);
        }
        if let Request::Reduce { .. } | Request::Override { .. } = request {
            let state = self.state.clone();
            let store = move || match request {
                Request::Override { percent } => state.store_override(percent),
                _ => state.store_reduced(request == Request::Reduce { on: true }),
            };
            if let Err(error) = task::spawn_blocking(store).await? {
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
        let longest = if order == Some(Order::Release) { LONGEST_RELEASE } else { LONGEST_STOP };
        _ = timeout(longest, latest.wait_for(|now| now.as_ref().is_some_and(took_effect))).await;
        if request == Request::Stop {
            // Whoever has the answer may cut the power next.
            let mut stored = self.stored.subscribe();
            _ = timeout(LONGEST_STORE, stored.wait_for(|memory| matches!(memory, Memory::Latched(_)))).await;
        }
        latest
            .borrow()
            .as_ref()
            .map(|now| {
                Report::new(
                    &self.cell,
                    now,
                    self.standby.get(),
                    self.feed.unacknowledged(),
                    self.detectors.status(),
                )
            })
            .context("the control thread has not started")
    }
}
